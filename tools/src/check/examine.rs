//! Tries one case. A failure is cut down, and then tried with the workarounds that the device does not get.

use std::env;
use std::time::Instant;

use anyhow::Result;
use clinker_translator::{Quirk, Quirks};

use super::cases::{Case, narrowed};
use super::plan::Entry;
use super::runner::{Failure, Fault, Runner};

pub enum Verdict {
    Right,
    /// A random kernel may be more than a driver can compile in time, which is no wrong result.
    GivenUp,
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

/// `workarounds` are those that `runner` has.
pub fn examine(entry: &Entry, case: &dyn Case, runner: &mut Runner, workarounds: Quirks) -> Result<Outcome> {
    let mut fault = runner.try_case(case)?;
    // The error may be from a reset of the device that another worker's hang has caused.
    if fault.as_ref().is_some_and(|fault| fault.failure == Failure::Error) {
        fault = runner.try_case(case)?;
    }
    let switched = entry.quirk.map(|quirk| {
        let switch = format!("{}{quirk}", if workarounds.has(quirk) { "-" } else { "" });
        Runner::new(runner.setting, switch).try_case(case).map(|fault| (quirk, fault))
    });
    let verdict = match fault {
        None => Verdict::Right,
        Some(fault) if fault.failure == Failure::SlowCompiler && entry.may_be_large => Verdict::GivenUp,
        Some(fault) => {
            let (smaller, fault) = shrunk(case, fault, runner);
            let case = smaller.as_deref().unwrap_or(case);
            let mended_by = remedy(case, entry.quirk, runner, workarounds);
            Verdict::Failed(Finding { fault, listing: case.listing(), mended_by })
        }
    };
    Ok(Outcome { name: entry.name.clone(), verdict, switched: switched.transpose()? })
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

fn remedy(case: &dyn Case, own: Option<Quirk>, runner: &mut Runner, workarounds: Quirks) -> Vec<Quirk> {
    let setting = runner.setting;
    let mends = |quirks: &[Quirk]| {
        let switches = Quirks::from_iter(quirks.iter().copied()).to_string();
        matches!(Runner::new(setting, switches).try_case(case), Ok(None))
    };
    // Another's workaround may hide the fault by chance, so those come first that were made for it or switched off.
    let users = env::var("CLINKER_QUIRKS").unwrap_or_default();
    let is_likely = |quirk: &Quirk| own == Some(*quirk) || users.contains(&format!("-{quirk}"));
    let (likely, others): (Vec<_>, Vec<_>) = Quirk::all().filter(|&quirk| !workarounds.has(quirk)).partition(is_likely);
    let mending = [likely, others].into_iter().find(|quirks| !quirks.is_empty() && mends(quirks));
    // A fault that comes and goes would seem mended by anything.
    let is_steady = |runner: &mut Runner| (0..3).all(|_| matches!(runner.try_case(case), Ok(Some(_))));
    mending.filter(|_| is_steady(runner)).map_or_else(Vec::new, |quirks| narrowed(quirks, mends))
}
