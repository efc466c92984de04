//! `clinker check`: tests the results of the user's own device, and cuts each failure down to a file for a bug report.

mod cases;
mod examine;
mod plan;
mod privacy;
mod report;
mod runner;
pub mod worker;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::consts::SIGINT;
use signal_hook::flag;

use crate::libraries;
use examine::Outcome;
use plan::{Entry, Plan, Tools};
use report::Report;
use runner::{Runner, Setting};

const DEFAULT_SECONDS: u32 = 120;
/// More would gain little, and a small board would run out of memory.
const MOST_DEFAULT_JOBS: usize = 4;
const DOCTOR: &str = "cannot check anything (`clinker doctor` says how to mend that)";

#[derive(clap::Args)]
pub struct Arguments {
    /// Run only these: a group, or group/case; * matches anything
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// Start no case after this long [default: 120, if random cases would go on for ever]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    seconds: Option<u32>,
    /// Run this many cases of each random group, rather than as many as there is time for
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    count: Option<u64>,
    /// The seed of the first random case
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Where report.txt and each failure's .cl file go
    #[arg(short, long, value_name = "DIR", default_value = "clinker-check")]
    output: PathBuf,
    /// How many cases run at once [default: one for each processor, up to 4]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// A case hangs if it takes longer [default: 30, or more on a slow machine]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Print the names of the cases, and run none
    #[arg(long)]
    list: bool,
    /// Print the random kernel of this seed, and run nothing
    #[arg(long, value_name = "SEED", exclusive = true)]
    print_kernel: Option<u64>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(seed) = arguments.print_kernel {
        report::print(clinker_generator::kernel::source(seed));
        return Ok(ExitCode::SUCCESS);
    }
    let (started, scratch) = (Instant::now(), tempfile::Builder::new().prefix("clinker-check-").tempdir()?);
    let library = libraries::clinker()?;
    let compiler = libraries::compiler(Some(&library)).context(DOCTOR)?.into();
    let mut setting = Setting { library, scratch: scratch.path().into(), ..Setting::default() };
    // A second Ctrl-C does not wait for the report.
    flag::register_conditional_default(SIGINT, setting.is_interrupted.clone())?;
    flag::register(SIGINT, setting.is_interrupted.clone())?;
    let (device, workarounds) = Runner::new(&setting, "").describe().context(DOCTOR)?;
    // A start compiles and runs the probes, and so shows how slow the machine is.
    let patience = Duration::from_secs(30).max(20 * started.elapsed());
    setting.time_limit = arguments.timeout.map_or(patience, |seconds| Duration::from_secs(seconds.into()));

    let tools = Tools { device, workarounds, compiler };
    let plan = Plan::new(&tools, &arguments.filters, arguments.seed, arguments.count)?;
    if arguments.list {
        let mut names: Vec<_> = plan.names().collect();
        names.sort();
        report::print(names.join("\n") + "\n");
        return Ok(ExitCode::SUCCESS);
    }
    let mut report = Report::new(&arguments.output, &tools, &setting.library, &plan)?;
    let seconds = arguments.seconds.or(plan.is_endless().then_some(DEFAULT_SECONDS));
    let length = seconds.filter(|_| plan.is_endless()).map_or(plan.fixed.len() as u64, u64::from);
    let progress =
        ProgressBar::new(length).with_style(ProgressStyle::with_template("{elapsed_precise} {bar:40} {wide_msg}")?);
    let (by_time, started) = (plan.is_endless(), Instant::now());
    let has_time = |_: &Entry| seconds.is_none_or(|seconds| started.elapsed().as_secs() < seconds.into());
    let jobs = arguments.jobs.map_or(thread::available_parallelism()?.get().min(MOST_DEFAULT_JOBS), usize::from);
    let entries = plan.entries(arguments.seed).take_while(has_time);
    let ending = examine_all(entries, jobs, &setting, &tools, |outcome| {
        if let Some(failure) = outcome.map(|outcome| report.add(outcome)).transpose()?.flatten() {
            progress.suspend(|| report::print(failure));
        }
        let (tried, failed) = report.counts();
        progress.set_position(if by_time { started.elapsed().as_secs() } else { tried as u64 });
        progress.set_message(format!("{tried} cases, {failed} failed"));
        Ok(())
    });
    progress.finish_and_clear();
    report.finish(ending.err())
}

/// Hands each outcome to `observe` on this thread, which also gets none now and then while it waits.
fn examine_all(
    entries: impl Iterator<Item = Entry> + Send,
    jobs: usize,
    setting: &Setting,
    tools: &Tools,
    mut observe: impl FnMut(Option<Outcome>) -> Result<()>,
) -> Result<()> {
    let (entries, (sender, receiver)) = (&Mutex::new(entries), mpsc::channel());
    thread::scope(|scope| {
        for sender in vec![sender; jobs] {
            scope.spawn(move || {
                let mut runner = Runner::new(setting, "");
                let mut entries = std::iter::from_fn(|| entries.lock().ok()?.next());
                entries.all(|entry| sender.send(examine::examine(&entry, tools, &mut runner)).is_ok())
            });
        }
        // Moved in, so that an error ends the other threads too.
        let receiver = receiver;
        loop {
            match receiver.recv_timeout(Duration::from_millis(250)) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                outcome => observe(outcome.ok().transpose()?)?,
            }
        }
    })
}
