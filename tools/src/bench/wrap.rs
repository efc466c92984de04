//! `clinker bench -- PROGRAM`: any program on each platform in turn, compared kernel by kernel and call by call.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use super::platforms::Platform;
use super::profile::{Profile, Profiler, Total, Totals, hide_vendor};
use super::record::{Figure, Record};
use super::report::Report;
use super::samples::{Kind, Samples};

struct Run {
    seconds: f64,
    profile: Profile,
}

pub fn compare(program: &[OsString], platforms: &[Platform], hides_vendor: bool, report: &mut Report) {
    let runs: Vec<Result<Run>> = platforms.iter().map(|platform| run(program, platform, hides_vendor)).collect();
    report.begin();
    let mut add = |title: &str, kind: Kind, samples_of: &dyn Fn(&Run) -> Option<Samples>| {
        let record = |(platform, run): (&Platform, &Result<Run>)| {
            let samples = run.as_ref().ok().and_then(samples_of);
            let problem = run.as_ref().err().filter(|_| kind == Kind::FirstRun);
            Record::new(title, kind, platform, samples.map(|samples| Figure::new(&samples, kind.scale())), problem)
        };
        report.add(platforms.iter().zip(&runs).map(record).collect());
    };
    add("program", Kind::FirstRun, &|run| Some(Samples::per_call(vec![run.seconds])));
    for name in slowest_first(&runs, |profile| &profile.kernels) {
        let samples = |run: &Run| run.profile.kernels.get(name).map(|&total| Samples::of_kernel(name, total));
        add(&format!("kernel/{name}"), Kind::Kernel, &samples);
    }
    for name in slowest_first(&runs, |profile| &profile.calls) {
        let samples = |total: &Total| Samples::new(1.0, format!("{} calls", total.count), vec![total.seconds()]);
        add(&format!("call/{name}"), Kind::Call, &|run| run.profile.calls.get(name).map(samples));
    }
}

/// By the most time that any platform spent.
fn slowest_first(runs: &[Result<Run>], totals: fn(&Profile) -> &Totals) -> Vec<&String> {
    let all = || runs.iter().flatten().map(|run| totals(&run.profile));
    let most = |name: &String| all().filter_map(|totals| Some(totals.get(name)?.seconds())).fold(0.0, f64::max);
    let mut names = Vec::from_iter(all().flat_map(Totals::keys).collect::<BTreeSet<_>>());
    names.sort_by(|first, second| most(second).total_cmp(&most(first)));
    names
}

fn run(program: &[OsString], platform: &Platform, hides_vendor: bool) -> Result<Run> {
    let (mut command, profiler, name) = (Command::new(&program[0]), Profiler::new()?, program[0].display());
    platform.offer_first(&mut command)?;
    profiler.watch(&mut command)?;
    if hides_vendor {
        hide_vendor(&mut command)?;
    }
    eprintln!("clinker: running {name} on {}", platform.name);
    let start = Instant::now();
    // The standard output is the report's, and the platforms could not share the input.
    let status = command.args(&program[1..]).stdin(Stdio::null()).stdout(io::stderr()).status();
    let (seconds, status) = (start.elapsed().as_secs_f64(), status.with_context(|| format!("cannot run {name}"))?);
    ensure!(status.success(), "{name} failed ({status})");
    let profile = profiler.finish()?;
    ensure!(!profile.calls.is_empty(), "{name} made no OpenCL call, or its ICD loader is too old to have layers");
    Ok(Run { seconds, profile })
}
