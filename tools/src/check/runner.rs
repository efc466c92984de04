//! Runs cases in a worker, and starts another when the driver takes one down.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use clinker_translator::Quirks;
use tempfile::NamedTempFile;

use super::cases::Case;
use super::worker::{Device, Reply};

/// A worker releases no programs, so it is replaced after so many.
const CASES_PER_WORKER: u32 = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Failure {
    Wrong,
    Error,
    Crash,
    SlowCompiler,
    /// Clinker refuses it as past a limit.
    TooLarge,
    Hang,
}

#[derive(Clone)]
pub struct Fault {
    pub failure: Failure,
    pub detail: String,
}

/// What all workers share.
#[derive(Default)]
pub struct Setting {
    pub library: PathBuf,
    /// For the cache and the logs, so that the user's cache neither answers nor fills.
    pub scratch: PathBuf,
    pub time_limit: Duration,
    /// The user has pressed Ctrl-C, which ends the workers too.
    pub is_interrupted: Arc<AtomicBool>,
    /// Each case holds it to read, and one that must run alone to write.
    pub device: RwLock<()>,
}

struct Worker {
    child: Option<Child>,
    requests: Sender<String>,
    replies: Receiver<Reply>,
    log: NamedTempFile,
    cases: u32,
}

impl Worker {
    /// `switches` follow the user's own in `CLINKER_QUIRKS`.
    fn start(setting: &Setting, switches: &str) -> Result<(Self, Device)> {
        let log = NamedTempFile::new_in(&setting.scratch)?;
        let mut command = Command::new(clinker_system::program()?);
        command.arg("check-worker").arg(&setting.library).env("CLINKER_CACHE_DIR", setting.scratch.join("cache"));
        command.env("CLINKER_QUIRKS", format!("{},{switches}", env::var("CLINKER_QUIRKS").unwrap_or_default()));
        command.envs([("CLINKER_LOG", "1"), ("MESA_SHADER_CACHE_DISABLE", "true"), ("__GL_SHADER_DISK_CACHE", "0")]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen()?).spawn()?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the worker has no pipes")?;
        let ((requests, to_write), (read, replies)) = (mpsc::channel::<String>(), mpsc::channel());
        // A worker that hangs would block whoever writes to it or reads from it.
        thread::spawn(move || to_write.iter().try_for_each(|line| input.write_all((line + "\n").as_bytes())));
        thread::spawn(move || {
            let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.filter_map(|line| serde_json::from_slice(&line).ok()).all(|reply| read.send(reply).is_ok())
        });
        let mut worker = Self { child: Some(child), requests, replies, log, cases: 0 };
        match worker.replies.recv_timeout(setting.time_limit.max(Duration::from_secs(120))) {
            Ok(Reply::Ready(device)) => Ok((worker, device)),
            Err(RecvTimeoutError::Timeout) => bail!("the driver hangs as it starts"),
            _ => bail!("the driver does not start: {}", worker.ending()),
        }
    }

    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).into()
    }

    /// How it ended, with its last words.
    fn ending(&mut self) -> String {
        let status = self.child.take().and_then(|mut child| child.wait().ok());
        let log = self.log();
        let said: Vec<_> = log.lines().filter(|line| !line.starts_with(WORKAROUNDS)).collect();
        let last = said[said.len().saturating_sub(5)..].iter().map(|&line| line.to_owned());
        status.map(|status| status.to_string()).into_iter().chain(last).collect::<Vec<_>>().join("\n")
    }

    fn try_case(&mut self, case: &dyn Case, time_limit: Duration) -> Result<Option<Fault>> {
        self.cases += 1;
        // If it has died, its replies end too.
        let _ = self.requests.send(serde_json::to_string(&case.request())?);
        let (end, seconds, mut is_launched) = (Instant::now() + time_limit, time_limit.as_secs(), false);
        let (failure, detail) = loop {
            match self.replies.recv_timeout(end.saturating_duration_since(Instant::now())) {
                Ok(Reply::Output(output)) => {
                    return Ok(case.objection(&output).map(|detail| Fault { failure: Failure::Wrong, detail }));
                }
                Ok(Reply::Error(error)) => {
                    // A refused launch has only a code, and its cause in the log. A worker has one error at most.
                    let log = self.log();
                    let refusal = error.lines().chain(log.lines()).find(|line| line.contains(TOO_LARGE));
                    break refusal.map_or((Failure::Error, error.clone()), |line| (Failure::TooLarge, line.into()));
                }
                Ok(_) => is_launched = true,
                Err(RecvTimeoutError::Disconnected) => {
                    break (Failure::Crash, format!("it crashes: {}", self.ending()));
                }
                Err(_) if is_launched => break (Failure::Hang, format!("it has not finished after {seconds} s")),
                Err(_) => break (Failure::SlowCompiler, format!("it has not started after {seconds} s")),
            }
        };
        Ok(Some(Fault { failure, detail }))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            // A process that is stuck in the kernel's driver may outlive that for long.
            thread::spawn(move || child.wait());
        }
    }
}

/// How the library's log begins the list of a device's workarounds.
const WORKAROUNDS: &str = "clinker: workarounds for ";
/// How the translator begins the cause of a refusal for size.
const TOO_LARGE: &str = "program too large: ";

pub struct Runner<'a> {
    pub setting: &'a Setting,
    switches: String,
    worker: Option<Worker>,
}

impl<'a> Runner<'a> {
    pub fn new(setting: &'a Setting, switches: impl Into<String>) -> Self {
        Self { setting, switches: switches.into(), worker: None }
    }

    /// The device, and the workarounds that it gets.
    pub fn describe(&mut self) -> Result<(Device, Quirks)> {
        let (worker, device) = Worker::start(self.setting, &self.switches)?;
        let (log, start) = (worker.log(), format!("{WORKAROUNDS}{:?}: ", device.name));
        log.lines().filter(|line| line.starts_with("clinker: ignoring")).for_each(|line| eprintln!("{line}"));
        let names = log.lines().find_map(|line| line.strip_prefix(&start));
        let names = names.with_context(|| format!("{} is of another version", Path::display(&self.setting.library)))?;
        self.worker = Some(worker);
        Ok((device, names.split(',').filter_map(|name| name.parse().ok()).collect()))
    }

    pub fn try_case(&mut self, case: &dyn Case) -> Result<Option<Fault>> {
        let _shared = self.setting.device.read();
        self.try_in_worker(case)
    }

    pub fn try_alone(&mut self, case: &dyn Case) -> Result<Option<Fault>> {
        let _alone = self.setting.device.write();
        self.try_in_worker(case)
    }

    /// An error ends the run: the user wants that, or the driver no longer starts.
    fn try_in_worker(&mut self, case: &dyn Case) -> Result<Option<Fault>> {
        let goes_on = || !self.setting.is_interrupted.load(Ordering::Relaxed);
        ensure!(goes_on(), "it was interrupted");
        let mut worker = match self.worker.take().filter(|worker| worker.cases < CASES_PER_WORKER) {
            Some(worker) => worker,
            None => match Worker::start(self.setting, &self.switches) {
                Ok((worker, _)) => worker,
                Err(error) if self.switches.is_empty() => return Err(error),
                Err(error) => return Ok(Some(Fault { failure: Failure::Error, detail: format!("{error:#}") })),
            },
        };
        let fault = worker.try_case(case, self.setting.time_limit)?;
        ensure!(goes_on(), "it was interrupted");
        // After anything else, the device may be lost.
        if fault.as_ref().is_none_or(|fault| fault.failure == Failure::Wrong) {
            self.worker = Some(worker);
        }
        Ok(fault)
    }
}
