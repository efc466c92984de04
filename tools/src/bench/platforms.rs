//! The platforms to measure, and how a program is given one of them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::Absent;
use super::worker::{Listed, ask, worker_command};
use crate::libraries::{self, loader};
use crate::opencl::can_open;
use crate::run::select_platform;

pub const CLINKER: &str = "Clinker";

/// A platform that has a device.
pub struct Platform {
    pub name: String,
    pub device: String,
    /// Its driver's library, unless only the loader knows that.
    driver: Option<PathBuf>,
    /// Among the platforms that the loader offers after [`Self::offer_through_loader`].
    pub index: usize,
}

impl Platform {
    pub fn is_clinker(&self) -> bool {
        self.name == CLINKER
    }

    /// What a worker opens that needs no loader.
    pub fn library(&self) -> &Path {
        self.driver.as_deref().filter(|_| self.is_clinker()).unwrap_or(Path::new(loader()))
    }

    /// Has the ICD loader of `command` offer this platform, and where it can, no other driver's.
    pub fn offer_through_loader(&self, command: &mut Command) -> Result<()> {
        can_open(loader()).map_err(|_| Absent("no ICD loader".into()))?;
        self.driver.iter().for_each(|driver| select_platform(command, driver));
        Ok(())
    }

    /// For a program that takes the first platform.
    pub fn offer_first(&self, command: &mut Command) -> Result<()> {
        ensure!(self.index == 0, Absent(format!("{} is not the loader's first platform", self.name)));
        self.offer_through_loader(command)
    }
}

/// The Clinker beside this program, then what the loader offers, less any installed Clinker.
pub fn find(filters: &[String]) -> Result<Vec<Platform>> {
    let wanted = |name: &str| {
        filters.is_empty() || filters.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
    };
    let mut platforms = Vec::new();
    if wanted(CLINKER) {
        let library = libraries::clinker()?;
        platforms = list(worker_command(&library)?, Some(library))?;
        ensure!(!platforms.is_empty(), "Clinker found no usable Vulkan device; `clinker doctor` says why");
    }
    for driver in installed_drivers().into_iter().filter(|_| can_open(loader()).is_ok()) {
        let mut worker = worker_command(Path::new(loader()))?;
        driver.iter().for_each(|driver| select_platform(&mut worker, driver));
        platforms.extend(list(worker, driver)?.into_iter().filter(|other| !other.is_clinker() && wanted(&other.name)));
    }
    ensure!(!platforms.is_empty(), "no platform with a device matches `{}`", filters.join("` or `"));
    Ok(platforms)
}

fn list(mut worker: Command, driver: Option<PathBuf>) -> Result<Vec<Platform>> {
    let describe = |Listed { index, name, device }| Platform { name, device, driver: driver.clone(), index };
    Ok(ask::<Vec<Listed>>(&mut worker)?.into_iter().map(describe).collect())
}

/// The loader offers all drivers together.
#[cfg(windows)]
fn installed_drivers() -> Vec<Option<PathBuf>> {
    vec![None]
}

/// The libraries that the vendor files name.
#[cfg(not(windows))]
fn installed_drivers() -> Vec<Option<PathBuf>> {
    use std::{env, fs};

    let system = crate::install::registration::system_folder(clinker_system::System::current());
    let place = env::var_os("OCL_ICD_VENDORS").filter(|place| !place.is_empty()).map_or(system, PathBuf::from);
    let is_vendor_file = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "icd");
    let named_in = |file: PathBuf| Some(PathBuf::from(fs::read_to_string(file).ok()?.trim()));
    let mut drivers: Vec<PathBuf> = match fs::read_dir(&place) {
        Ok(entries) => {
            entries.flatten().map(|entry| entry.path()).filter(is_vendor_file).filter_map(named_in).collect()
        }
        Err(_) if is_vendor_file(&place) => named_in(place).into_iter().collect(),
        // ocl-icd also takes a library here.
        Err(_) => vec![place],
    };
    drivers.extend(env::var_os("OCL_ICD_FILENAMES").iter().flat_map(env::split_paths));
    drivers.sort();
    drivers.dedup();
    drivers.into_iter().map(Some).collect()
}
