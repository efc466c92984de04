//! Registration on Linux: a file that names the library, in the ICD loader's folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::{self, Staged};
use crate::manifest::MANIFEST;

pub const AS_ADMINISTRATOR: &str = "run it with sudo, or choose a folder of your own with --prefix";

pub fn default_prefix() -> PathBuf {
    "/usr/local".into()
}

pub struct Registry {
    file: PathBuf,
    is_system: bool,
}

impl Registry {
    /// The system's for the system's prefixes, and otherwise the prefix's own, as a conda environment has.
    pub fn of(root: &Path, prefix: &Path) -> Self {
        let is_system = prefix == default_prefix() || prefix == Path::new("/usr");
        let base = if is_system { root.into() } else { super::below(root, prefix) };
        Self { file: base.join(&MANIFEST.system.vendors_folder).join(&MANIFEST.system.vendor_file), is_system }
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
