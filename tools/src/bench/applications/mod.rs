//! Packaged applications, each with its own settings. One runs twice in a new home folder. The first run meets empty
//! caches, and has its kernels profiled. The second goes on to the steady state, and checks the results.

pub mod hashcat;
pub mod python;

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::platforms::Platform;
use super::profile::{self, Profiler};
use super::programs::scratch_folder;
use super::samples::{Kind, Samples};

/// How often a profiled run does each part. It is the same on every platform, since one name can serve several kernels.
pub const PROFILED_ROUNDS: usize = 10;

/// Where drivers and applications keep what they have compiled, if not in the home folder.
const CACHES: [&str; 6] = [
    "XDG_CACHE_HOME",
    "CLINKER_CACHE_DIR",
    "CUDA_CACHE_PATH",
    "__GL_SHADER_DISK_CACHE_PATH",
    "MESA_SHADER_CACHE_DIR",
    "POCL_CACHE_DIR",
];

/// What one run of an application has measured.
#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// The seconds until it had done each part once.
    pub run: f64,
    pub parts: Vec<Samples>,
}

/// One application on one platform.
pub struct Setting<'a> {
    pub platform: &'a Platform,
    pub quick: bool,
    hides_vendor: bool,
    home: TempDir,
}

impl<'a> Setting<'a> {
    pub fn new(platform: &'a Platform, quick: bool, hides_vendor: bool) -> Result<Self> {
        Ok(Self { platform, quick, hides_vendor, home: scratch_folder()? })
    }

    pub fn folder(&self) -> &Path {
        self.home.path()
    }

    /// Gives `command` the platform as its first, and the setting's caches.
    pub fn prepare(&self, command: &mut Command) -> Result<()> {
        self.platform.offer_first(command)?;
        for variable in CACHES {
            let folder = self.folder().join(variable);
            std::fs::create_dir_all(&folder)?;
            command.env(variable, folder);
        }
        // Some applications discard CPU devices.
        command.env("CLINKER_CPU_AS_GPU", "1");
        if self.hides_vendor { profile::hide_vendor(command) } else { Ok(()) }
    }

    /// `command` starts a program that prints an [`Answer`], and takes `--rounds` for a run that is to be profiled.
    pub fn measure(&self, command: impl Fn() -> Result<Command>) -> Result<Vec<Samples>> {
        let (mut first, mut second, profiler) = (command()?, command()?, Profiler::new()?);
        [&mut first, &mut second].into_iter().try_for_each(|command| self.prepare(command))?;
        profiler.watch(first.args(["--rounds", &if self.quick { 1 } else { PROFILED_ROUNDS }.to_string()]))?;
        let (first, second): (Answer, Answer) = (super::worker::ask(&mut first)?, super::worker::ask(&mut second)?);
        let runs = [Samples::of_run(Kind::FirstRun, first.run), Samples::of_run(Kind::SecondRun, second.run)];
        let kernels = profiler.finish()?.kernels.into_iter().map(|(name, total)| Samples::of_kernel(&name, total));
        Ok(second.parts.into_iter().chain(runs).chain(kernels).collect())
    }
}
