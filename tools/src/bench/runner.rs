//! Measures one row on one platform, in the child processes that it takes.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::programs::{clpeak, hashcat};
use super::row::{Row, Samples};
use super::vkfft::BackEnd;
use super::worker::Platform;
use crate::libraries::LOADER;
use crate::opencl::can_open;
use crate::opencl::clblast::ClBlast;

pub type Measured = Vec<(Row, Samples)>;

/// Something that a row needs is not installed. That is no failure.
#[derive(Debug)]
pub struct Absent(pub String);

impl fmt::Display for Absent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Absent {}

pub struct Runner {
    quick: bool,
    vkfft: OnceCell<(TempDir, PathBuf)>,
    vulkan_vkfft: OnceCell<(TempDir, PathBuf)>,
}

impl Runner {
    pub fn new(quick: bool) -> Self {
        Self { quick, vkfft: OnceCell::new(), vulkan_vkfft: OnceCell::new() }
    }

    pub fn measure(&self, row: Row, platform: &Platform) -> Result<Measured> {
        let parts = match (row, row.clpeak_test()) {
            (Row::Hashcat, _) => hashcat::measure(platform, self.quick)?,
            (_, Some(test)) => clpeak::measure(platform, test)?,
            _ => return self.measure_in_workers(row, platform),
        };
        Ok(parts.into_iter().map(|part| (row, part)).collect())
    }

    fn measure_in_workers(&self, row: Row, platform: &Platform) -> Result<Measured> {
        let new_variant = || RandomState::new().hash_one(()) as u32 >> 2;
        let shared_variant = new_variant();
        let run_once = || -> Result<Measured> {
            let variant = if row.needs_new_source() { new_variant() } else { shared_variant };
            ask(self.worker(row, platform)?.args(["--variant", &variant.to_string()]))
        };
        let mut rows = run_once()?;
        if row.needs_process_per_sample() {
            // The first process only loads the files and fills the caches.
            rows.iter_mut().for_each(|(_, samples)| samples.seconds.clear());
            for _ in 0..if self.quick { 1 } else { 5 } {
                rows.iter_mut()
                    .zip(run_once()?)
                    .for_each(|((_, samples), (_, more))| samples.seconds.extend(more.seconds));
            }
        }
        Ok(rows)
    }

    fn worker(&self, row: Row, platform: &Platform) -> Result<Command> {
        let mut command = worker_command(if row.is_application() { Path::new(LOADER) } else { &platform.library })?;
        let index = if row.is_application() { platform.offer_through_loader(&mut command)? } else { platform.index };
        command.args(["--row", &row.name(), "--platform", &index.to_string()]).args(self.quick.then_some("--quick"));
        if row == Row::Clblast {
            can_open(ClBlast::LIBRARY).map_err(|_| Absent(format!("no {}", ClBlast::LIBRARY)))?;
        } else if row == Row::Vkfft {
            command.arg("--built").arg(built_once(&self.vkfft, BackEnd::OpenCl)?);
        } else if row == Row::VulkanVkfft {
            command.arg("--built").arg(built_once(&self.vulkan_vkfft, BackEnd::Vulkan)?);
        }
        Ok(command)
    }
}

fn built_once(built: &OnceCell<(TempDir, PathBuf)>, back_end: BackEnd) -> Result<&Path> {
    if let Some((_, library)) = built.get() {
        return Ok(library);
    }
    let folder = tempfile::Builder::new().prefix("clinker-").tempdir()?;
    let library = back_end.build(folder.path())?;
    Ok(&built.get_or_init(|| (folder, library)).1)
}

pub fn worker_command(library: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("bench-worker").arg(library).stdin(Stdio::null());
    Ok(command)
}

pub fn ask<T: DeserializeOwned>(worker: &mut Command) -> Result<T> {
    let output = worker.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", errors.trim().trim_start_matches("clinker: "), output.status);
    eprint!("{errors}");
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().rev().find_map(|line| serde_json::from_str(line).ok()).context("the measurement gave no answer")
}
