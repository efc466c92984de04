//! One test in a process of its own.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::Result;

use super::results::{Outcome, Record};
use super::suites::Program;
use crate::run::select_platform;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Job<'a> {
    /// `suite/test`
    pub name: String,
    pub program: &'a Program,
    pub arguments: Vec<String>,
    pub sign_of_work: Option<&'static str>,
}

pub struct Setting<'a> {
    pub library: &'a Path,
    /// An absolute path.
    pub logs: &'a Path,
    pub time_limit: Duration,
    pub deadline: Option<Instant>,
}

impl Job<'_> {
    /// Gives no record if the whole run's deadline cuts the test short.
    pub fn run(&self, setting: &Setting<'_>) -> Result<Option<Record>> {
        let suite = self.program.suite;
        fs::create_dir_all(setting.logs.join(suite.name))?;
        let log_path = setting.logs.join(format!("{}.log", self.name));
        let log = File::create(&log_path)?;
        let verdict_file = tempfile::NamedTempFile::new_in(setting.logs)?.into_temp_path();

        let mut command = self.program.command();
        command.args(&self.arguments).envs(suite.environment.iter().copied());
        command.env("CL_WIMPY_MODE", "1").env("CL_CONFORMANCE_RESULTS_FILENAME", &verdict_file);
        select_platform(&mut command, setting.library);
        let started = Instant::now();
        let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
        let limit = started + setting.time_limit;
        let end = setting.deadline.map_or(limit, |deadline| deadline.min(limit));

        let (outcome, note) = match wait_until(&mut child, end)? {
            None if end < limit => return Ok(None),
            None => (Outcome::Fail, format!("not finished after {} s", setting.time_limit.as_secs())),
            Some(status) if !status.success() => (Outcome::Fail, status.to_string()),
            Some(_) => {
                let log_says = |sign| fs::read(&log_path).is_ok_and(|log| String::from_utf8_lossy(&log).contains(sign));
                let worked =
                    || self.sign_of_work.is_none_or(log_says) && !suite.signs_of_skipping.iter().copied().any(log_says);
                match read_verdict(&verdict_file) {
                    Some(Outcome::Pass) if !worked() => (Outcome::Skip, String::new()),
                    Some(outcome) => (outcome, String::new()),
                    None => (Outcome::Fail, "ended without a result".into()),
                }
            }
        };
        Ok(Some(Record { outcome, seconds: started.elapsed().as_secs_f64(), revision: String::new(), note }))
    }
}

/// Kills a child that is still running at `end`.
fn wait_until(child: &mut Child, end: Instant) -> io::Result<Option<ExitStatus>> {
    while Instant::now() < end {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(POLL_INTERVAL);
    }
    child.kill()?;
    child.wait().map(|_| None)
}

/// The exit status is 0 for a skip as for a pass; only the program's results file tells them apart.
/// It is read by lines, as its writer does not escape the paths in it.
fn read_verdict(path: &Path) -> Option<Outcome> {
    let text = fs::read_to_string(path).ok()?;
    let (_, results) = text.split_once("\"results\"")?;
    let outcomes: Vec<Outcome> =
        results.lines().filter_map(|line| Outcome::from_word(line.split('"').nth(3)?)).collect();
    [Outcome::Fail, Outcome::Pass, Outcome::Skip].into_iter().find(|outcome| outcomes.contains(outcome))
}
