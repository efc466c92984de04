//! Measures one row on one platform, in the child processes that it takes.

use std::cell::OnceCell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;

use super::applications::{Setting, hashcat, python};
use super::clpeak;
use super::platforms::Platform;
use super::programs::scratch_folder;
use super::row::Row;
use super::samples::Samples;
use super::vkfft::BackEnd;
use super::worker::{ask, worker_command};
use crate::libraries::loader;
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
    hides_vendor: bool,
    vkfft: OnceCell<(TempDir, PathBuf)>,
    vulkan_vkfft: OnceCell<(TempDir, PathBuf)>,
}

impl Runner {
    pub fn new(quick: bool, hides_vendor: bool) -> Self {
        Self { quick, hides_vendor, vkfft: OnceCell::new(), vulkan_vkfft: OnceCell::new() }
    }

    pub fn measure(&self, row: Row, platform: &Platform) -> Result<Measured> {
        let setting = || Setting::new(platform, self.quick, self.hides_vendor);
        let parts = match (row, row.clpeak_test()) {
            (Row::Opencv, _) => python::OPENCV.measure(&setting()?)?,
            (Row::Openmm, _) => python::OPENMM.measure(&setting()?)?,
            (Row::Tinygrad, _) => python::TINYGRAD.measure(&setting()?)?,
            (Row::Pyopencl, _) => python::PYOPENCL.measure(&setting()?)?,
            (Row::Darktable, _) => python::DARKTABLE.measure(&setting()?)?,
            (Row::Hashcat, _) => hashcat::measure(&setting()?)?,
            (Row::Vkfft | Row::Clblast, _) => setting()?.measure(|| self.worker(row, platform))?,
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
        let library = if row.is_foreign() { Path::new(loader()) } else { platform.library() };
        let mut command = worker_command(library)?;
        if library == loader() {
            platform.offer_through_loader(&mut command)?;
        }
        command.args(["--row", &row.name(), "--platform", &platform.index.to_string()]);
        command.args(self.quick.then_some("--quick"));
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
    let folder = scratch_folder()?;
    let library = back_end.build(folder.path())?;
    Ok(&built.get_or_init(|| (folder, library)).1)
}
