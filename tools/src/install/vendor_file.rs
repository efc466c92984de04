//! Registration on all but Windows: a file that names the library, in the ICD loader's folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clinker_system::System;

use super::files::{self, Staged};
use crate::manifest::MANIFEST;

/// What to do about a lack of permission.
pub fn as_administrator() -> &'static str {
    match System::current() {
        System::Android | System::Termux(_) => "choose a folder of your own with --prefix",
        _ => "run it with sudo, or choose a folder of your own with --prefix",
    }
}

pub fn default_prefix() -> PathBuf {
    default_prefix_on(System::current())
}

fn default_prefix_on(system: &System) -> PathBuf {
    match system {
        System::Termux(prefix) | System::Homebrew(prefix) => prefix.clone(),
        // The one place where `adb`'s shell may both write and run.
        System::Android => "/data/local/tmp/clinker".into(),
        _ => "/usr/local".into(),
    }
}

/// The folder that the ICD loader reads unless it is told otherwise. Android has no such loader of its own.
pub fn system_folder(system: &System) -> PathBuf {
    let base = match system {
        System::Termux(_) | System::Homebrew(_) | System::Android => default_prefix_on(system),
        _ => "/".into(),
    };
    base.join(&MANIFEST.system.vendors_folder)
}

pub struct Registry {
    file: PathBuf,
    is_system: bool,
}

impl Registry {
    /// The system's for the system's prefixes, and otherwise the prefix's own, as a conda environment has.
    pub fn of(root: &Path, prefix: &Path) -> Self {
        Self::on(System::current(), root, prefix)
    }

    fn on(system: &System, root: &Path, prefix: &Path) -> Self {
        let is_system =
            prefix == default_prefix_on(system) || (*system == System::Linux && prefix == Path::new("/usr"));
        let folder = if is_system { system_folder(system) } else { prefix.join(&MANIFEST.system.vendors_folder) };
        Self { file: super::below(root, &folder).join(&MANIFEST.system.vendor_file), is_system }
    }

    pub fn place(&self) -> String {
        self.file.display().to_string()
    }

    /// The command that the user must run before programs see the registration.
    pub fn advice(&self) -> Option<String> {
        let folder = self.file.parent().filter(|_| !self.is_system)?.to_string_lossy();
        Some(format!("export OCL_ICD_VENDORS='{}'", folder.replace('\'', r"'\''")))
    }

    pub fn libraries(&self) -> Vec<PathBuf> {
        fs::read_to_string(&self.file).unwrap_or_default().lines().take(1).map(PathBuf::from).collect()
    }

    /// Fails now if it cannot register. The result makes `library` the one registered Clinker.
    pub fn prepare(&self, library: &Path) -> Result<impl FnOnce() -> Result<()>> {
        let staged = Staged::new(&self.file, &[library.as_os_str().as_encoded_bytes(), b"\n"].concat(), false)?;
        Ok(|| staged.commit())
    }

    pub fn remove(&self, _library: &Path) -> Result<()> {
        files::remove(&self.file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_prefix_is_registered_where_the_systems_loader_looks() {
        let termux = System::Termux("/termux/usr".into());
        for (system, expected) in [
            (&System::Linux, "/root/etc/OpenCL/vendors/clinker.icd"),
            (&System::MacOs, "/root/etc/OpenCL/vendors/clinker.icd"),
            (&termux, "/root/termux/usr/etc/OpenCL/vendors/clinker.icd"),
            (&System::Homebrew("/usr/local".into()), "/root/usr/local/etc/OpenCL/vendors/clinker.icd"),
        ] {
            let registry = Registry::on(system, Path::new("/root"), &default_prefix_on(system));
            assert_eq!((registry.place().as_str(), registry.advice()), (expected, None));
        }
        let elsewhere = Registry::on(&termux, Path::new("/"), Path::new("/usr/local"));
        assert_eq!(elsewhere.advice().unwrap(), "export OCL_ICD_VENDORS='/usr/local/etc/OpenCL/vendors'");
    }
}
