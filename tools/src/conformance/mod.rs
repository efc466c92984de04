//! `clinker conformance`: runs prebuilt programs of the Khronos CTS and compares their results with a baseline.

mod job;
mod report;
mod results;
mod suites;

use std::fs::{self, File};
use std::io::Write;
use std::num::NonZero;
use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clap::ValueHint;
use indicatif::{ProgressBar, ProgressStyle};
use wildmatch::WildMatch;

use crate::libraries;
use job::{Job, Setting};
use results::{Outcome, Record, Results, suite_of};
use suites::{Program, SMALL_IMAGES};

/// The exit code of a run that met its deadline with tests left and nothing wrong so far.
const UNFINISHED: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// A CTS build tree, or a flat folder of its programs
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath, required_unless_present_any = ["merge", "table"])]
    folder: Option<PathBuf>,
    /// Run only these: a suite, or suite/test; * matches anything
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Leave these out; may be repeated
    #[arg(short = 'x', long, value_name = "FILTER")]
    exclude: Vec<String>,
    /// Run only the short suites
    #[arg(long)]
    quick: bool,
    /// Give the image programs a few large images of random sizes instead of hundreds of small ones
    #[arg(long)]
    large_images: bool,
    /// Print the names of the tests, and run nothing
    #[arg(long)]
    list: bool,
    /// The expected results, whose times also put the slow tests first
    #[arg(short, long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Where results.txt, junit.xml and each test's log go
    #[arg(short, long, value_name = "DIR", default_value = "conformance-results")]
    output: PathBuf,
    /// Keep the results in the output folder, and run the other tests
    #[arg(long)]
    resume: bool,
    /// Like --resume, but run the failed and the skipped tests again
    #[arg(long)]
    retry: bool,
    /// How many tests run at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<usize>>,
    /// A test fails if it takes longer
    #[arg(long, value_name = "SECONDS", default_value_t = 900)]
    timeout: u32,
    /// Stop the whole run after this long; --resume goes on from there
    #[arg(long, value_name = "SECONDS")]
    deadline: Option<u32>,
    /// Test another OpenCL driver's library, to see whether a test itself is at fault
    #[arg(long, value_name = "FILE")]
    library: Option<PathBuf>,
    /// Run nothing: write these results into the baseline, keeping its other tests and its reasons
    #[arg(long, value_name = "RESULTS", num_args = 1.., requires = "baseline", conflicts_with = "folder")]
    merge: Vec<PathBuf>,
    /// Run nothing: print the counts of these baselines or results as a Markdown table
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["folder", "merge"])]
    table: Vec<PathBuf>,
    /// With --merge, the revision of Clinker that gave the results; with --table, the only one whose results count
    #[arg(long, value_name = "NAME", conflicts_with = "folder", value_parser = one_word)]
    revision: Option<String>,
}

fn one_word(text: &str) -> Result<String> {
    ensure!(
        !text.is_empty() && !text.contains(|letter: char| letter.is_whitespace() || letter == '#'),
        "it is no word"
    );
    Ok(text.into())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let revision = arguments.revision.as_deref();
    match (&arguments.folder, &arguments.baseline) {
        (Some(folder), _) => return run_tests(folder, arguments),
        (None, Some(baseline)) if !arguments.merge.is_empty() => {
            merge(&arguments.merge, baseline, revision.unwrap_or_default())?
        }
        (None, _) => {
            let title = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let devices = arguments.table.iter().map(|path| Ok((title(path), Results::read(path)?)));
            print!("{}", report::table(devices.collect::<Result<_>>()?, revision));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn merge(runs: &[PathBuf], path: &Path, revision: &str) -> Result<()> {
    let mut baseline = Results::read_if_present(path)?;
    for run in runs {
        baseline.merge(&Results::read(run)?, revision);
    }
    baseline.write(path).with_context(|| format!("cannot write {}", path.display()))?;
    for (name, record) in &baseline.0 {
        if record.outcome == Outcome::Fail && record.note.is_empty() {
            println!("{name} fails: mend it, or end its line with `# ` and the reason");
        }
    }
    Ok(())
}

fn run_tests(folder: &Path, arguments: &Arguments) -> Result<ExitCode> {
    let deadline = arguments.deadline.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    let programs = suites::find_programs(folder)?;
    let jobs = select_jobs(&programs, arguments)?;
    if arguments.list {
        jobs.iter().for_each(|job| println!("{}", job.name));
        return Ok(ExitCode::SUCCESS);
    }
    let baseline = arguments.baseline.as_deref().map(Results::read).transpose()?.unwrap_or_default();
    let library = arguments.library.as_deref().map_or_else(libraries::clinker, |path| Ok(path::absolute(path)?))?;
    let output = path::absolute(&arguments.output)?;
    let (logs, results_path) = (output.join("logs"), output.join("results.txt"));
    fs::create_dir_all(&logs).with_context(|| format!("cannot make {}", logs.display()))?;

    let earlier = Results::read_if_present(&results_path)?;
    let is_kept = |record: &Record| if arguments.retry { record.outcome == Outcome::Pass } else { arguments.resume };
    let mut pending: Vec<&Job> = jobs.iter().filter(|job| !earlier.0.get(&job.name).is_some_and(is_kept)).collect();
    let known_time = |job: &Job| earlier.0.get(&job.name).or(baseline.0.get(&job.name)).map_or(0.0, |r| r.seconds);
    pending.sort_by(|a, b| known_time(b).total_cmp(&known_time(a)));

    let goes_on = arguments.resume || arguments.retry;
    let mut journal =
        File::options().create(true).write(true).append(goes_on).truncate(!goes_on).open(&results_path)?;
    let mut results = if goes_on { earlier } else { Results::default() };
    results.0.retain(|name, record| is_kept(record) && jobs.iter().any(|job| job.name == *name));

    let style = ProgressStyle::with_template("{elapsed_precise} {bar:40} {pos}/{len} {wide_msg}")?;
    let progress = ProgressBar::new(pending.len() as u64).with_style(style);
    let time_limit = Duration::from_secs(arguments.timeout.into());
    let setting = Setting { library: &library, logs: &logs, time_limit, deadline };
    let threads = arguments.jobs.map_or_else(thread::available_parallelism, Ok)?;
    run_jobs(&pending, threads.get(), &setting, |job, record| {
        // One write, so that an interruption cannot leave half a line.
        journal.write_all(format!("{} {record}\n", job.name).as_bytes())?;
        results.0.insert(job.name.clone(), record);
        progress.set_message(format!("{} failed; {}", results.counts(None)[1], job.name));
        progress.inc(1);
        Ok(())
    })?;
    progress.finish_and_clear();

    fs::write(output.join("junit.xml"), report::junit(&results, &baseline))?;
    Ok(summarise(&results, &baseline, jobs.len() - results.0.len(), &logs))
}

fn select_jobs<'a>(programs: &'a [Program], arguments: &Arguments) -> Result<Vec<Job<'a>>> {
    let matches = |filter: &str, name: &str| {
        WildMatch::new(filter).matches(if filter.contains('/') { name } else { suite_of(name) })
    };
    let mut jobs = Vec::new();
    for program in programs.iter().filter(|program| program.suite.quick || !arguments.quick) {
        for mut part in program.parts()? {
            part.arguments.extend(program.suite.arguments.iter().map(|&mode| mode.into()));
            if arguments.large_images || part.needs_large_images {
                part.arguments.retain(|argument| argument != SMALL_IMAGES);
            }
            jobs.push(Job {
                name: format!("{}/{}", program.suite.name, part.name),
                program,
                arguments: part.arguments,
                sign_of_work: program.suite.sign_of_work.filter(|_| !part.reports_skipping),
            });
        }
    }
    for filter in &arguments.filters {
        ensure!(jobs.iter().any(|job| matches(filter, &job.name)), "no test matches `{filter}`; --list shows them");
    }
    jobs.retain(|job| {
        let any_matches = |filters: &[String]| filters.iter().any(|filter| matches(filter, &job.name));
        (arguments.filters.is_empty() || any_matches(&arguments.filters)) && !any_matches(&arguments.exclude)
    });
    ensure!(!jobs.is_empty(), "no test is left to run");
    Ok(jobs)
}

/// Starts the jobs in order, `threads` at a time, and hands each record to `finished` on this thread.
fn run_jobs(
    jobs: &[&Job],
    threads: usize,
    setting: &Setting<'_>,
    mut finished: impl FnMut(&Job, Record) -> Result<()>,
) -> Result<()> {
    let next = &AtomicUsize::new(0);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for sender in vec![sender; threads] {
            scope.spawn(move || {
                while setting.deadline.is_none_or(|deadline| Instant::now() < deadline)
                    && let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed))
                    && sender.send((job, job.run(setting))).is_ok()
                {}
            });
        }
        for (job, outcome) in receiver {
            if let Some(record) = outcome.with_context(|| format!("cannot run {}", job.name))? {
                finished(job, record)?;
            }
        }
        Ok(())
    })
}

fn summarise(results: &Results, baseline: &Results, unfinished: usize, logs: &Path) -> ExitCode {
    for suite in results.suites().into_iter().map(Some).chain([None]) {
        let [passed, failed, skipped] = results.counts(suite);
        println!("{:32}{passed:5} passed{failed:5} failed{skipped:5} skipped", suite.unwrap_or("all"));
    }
    let mut objections = 0;
    for (name, record) in &results.0 {
        if let Some(objection) = baseline.objection(name, record.outcome) {
            objections += 1;
            let detail = if record.note.is_empty() { String::new() } else { format!(" ({})", record.note) };
            println!("{name} {objection}{detail}");
        }
    }
    if unfinished > 0 {
        println!("The deadline left {unfinished} tests without a result; --resume runs them.");
    }
    if objections > 0 {
        println!("Unexpected results: {objections}. The logs are in {}.", logs.display());
        return ExitCode::FAILURE;
    }
    if unfinished > 0 { ExitCode::from(UNFINISHED) } else { ExitCode::SUCCESS }
}
