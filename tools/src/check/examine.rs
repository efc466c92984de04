//! Tries one case. A failure is cut down, and then tried with the workarounds that the device does not get.

use std::env;
use std::time::Instant;

use anyhow::Result;
use clinker_translator::{Quirk, Quirks};

use super::cases::{Case, narrowed};
use super::plan::{Entry, Tools};
use super::runner::{Failure, Fault, Runner};

pub enum Verdict {
    Right,
    /// It shows nothing about the results, for this reason.
    Undecided(String),
    Failed(Finding),
}

pub struct Finding {
    pub fault: Fault,
    /// The case, cut down, as a `.cl` file.
    pub listing: String,
    /// The workarounds that together mend it.
    pub mended_by: Vec<Quirk>,
}

pub struct Outcome {
    pub name: String,
    pub verdict: Verdict,
    /// For a quirk's case, the fault when its workaround is switched the other way.
    pub switched: Option<(Quirk, Option<Fault>)>,
}

pub fn examine(entry: &Entry, tools: &Tools, runner: &mut Runner) -> Result<Outcome> {
    let outcome = |verdict, switched| Ok(Outcome { name: entry.name.clone(), verdict, switched });
    let case = match (entry.make)(tools) {
        Ok(case) => case,
        Err(error) => {
            return outcome(Verdict::Undecided(format!("its expected values are not known: {error:#}")), None);
        }
    };
    let verdict = verdict(entry, &*case, runner, tools.workarounds)?;
    let switched = entry.quirk.map(|quirk| {
        let switch = format!("{}{quirk}", if tools.workarounds.has(quirk) { "-" } else { "" });
        Runner::new(runner.setting, switch).try_case(&*case).map(|fault| (quirk, fault))
    });
    outcome(verdict, switched.transpose()?)
}

fn verdict(entry: &Entry, case: &dyn Case, runner: &mut Runner, workarounds: Quirks) -> Result<Verdict> {
    let Some(first) = runner.try_case(case)? else { return Ok(Verdict::Right) };
    let fault = match first.failure {
        Failure::Wrong => first,
        Failure::SlowCompiler | Failure::TooLarge if entry.may_be_large => return Ok(Verdict::Undecided(first.detail)),
        // Another case may have had the system reset the device, or run out of memory.
        _ => match runner.try_alone(case)? {
            Some(again) => again,
            None => return Ok(Verdict::Undecided(format!("it is right alone, but among others {}", first.detail))),
        },
    };
    let (smaller, fault) = shrunk(case, fault, runner);
    let case = smaller.as_deref().unwrap_or(case);
    let mended_by = remedy(case, &fault, entry.quirk, runner, workarounds);
    Ok(Verdict::Failed(Finding { fault, listing: case.listing(), mended_by }))
}

/// It keeps to one kind of failure, and stops after the time that one case may take.
fn shrunk(case: &dyn Case, mut fault: Fault, runner: &mut Runner) -> (Option<Box<dyn Case>>, Fault) {
    let end = Instant::now() + runner.setting.time_limit;
    let smaller = case.shrunk(&mut |make| {
        let found = (Instant::now() < end).then(make).flatten().and_then(|case| runner.try_case(&*case).ok()?);
        found.filter(|found| found.failure == fault.failure).map(|found| fault = found).is_some()
    });
    (smaller, fault)
}

/// With a hang, time may run out before it is down to the fewest workarounds.
fn remedy(case: &dyn Case, fault: &Fault, own: Option<Quirk>, runner: &mut Runner, workarounds: Quirks) -> Vec<Quirk> {
    let (setting, end) = (runner.setting, Instant::now() + 2 * runner.setting.time_limit);
    let mends = |quirks: &[Quirk]| {
        let switches = Quirks::from_iter(quirks.iter().copied()).to_string();
        Instant::now() < end && matches!(Runner::new(setting, switches).try_case(case), Ok(None))
    };
    // Another's workaround may hide the fault by chance, so those come first that were made for it or switched off.
    let users = env::var("CLINKER_QUIRKS").unwrap_or_default();
    let is_likely = |quirk: &Quirk| own == Some(*quirk) || users.contains(&format!("-{quirk}"));
    let (likely, others): (Vec<_>, Vec<_>) = Quirk::all().filter(|&quirk| !workarounds.has(quirk)).partition(is_likely);
    let mending = [likely, others].into_iter().find(|quirks| !quirks.is_empty() && mends(quirks));
    // A wrong result that comes and goes would seem mended by anything. Other faults have come twice already.
    let is_steady = |runner: &mut Runner| {
        fault.failure != Failure::Wrong || (0..3).all(|_| matches!(runner.try_case(case), Ok(Some(_))))
    };
    mending.filter(|_| is_steady(runner)).map_or_else(Vec::new, |quirks| narrowed(quirks, mends))
}
