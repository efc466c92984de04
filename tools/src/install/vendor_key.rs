//! Registration on Windows: a value of 0, named by the library's path, under Khronos's key.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use winreg::RegKey;
use winreg::enums::HKEY_LOCAL_MACHINE;

use crate::manifest::MANIFEST;

const ENABLED: u32 = 0;

/// What to do about a lack of permission.
pub fn as_administrator() -> &'static str {
    "run it as an administrator"
}

pub fn default_prefix() -> PathBuf {
    PathBuf::from(env::var_os("ProgramFiles").unwrap_or(r"C:\Program Files".into())).join(&MANIFEST.platform)
}

pub struct Registry(RegKey);

impl Registry {
    /// The loader reads only the machine's key, whatever the prefix.
    pub fn of(_root: &Path, _prefix: &Path) -> Self {
        Self(RegKey::predef(HKEY_LOCAL_MACHINE))
    }

    pub fn place(&self) -> String {
        format!(r"HKEY_LOCAL_MACHINE\{}", MANIFEST.system.vendors_key)
    }

    pub fn advice(&self) -> Option<String> {
        None
    }

    pub fn libraries(&self) -> Vec<PathBuf> {
        let Ok(key) = self.0.open_subkey(&MANIFEST.system.vendors_key) else { return Vec::new() };
        let is_ours =
            |path: &PathBuf| path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(&MANIFEST.system.library));
        key.enum_values().flatten().map(|(name, _)| PathBuf::from(name)).filter(is_ours).collect()
    }

    /// Fails now if it cannot register. The result makes `library` the one registered Clinker.
    pub fn prepare(&self, library: &Path) -> Result<impl FnOnce() -> Result<()>> {
        let key = self.writable()?;
        Ok(move || {
            self.libraries().iter().try_for_each(|older| key.delete_value(older))?;
            Ok(key.set_value(library, &ENABLED)?)
        })
    }

    pub fn remove(&self, library: &Path) -> Result<()> {
        Ok(self.writable()?.delete_value(library)?)
    }

    fn writable(&self) -> Result<RegKey> {
        Ok(self
            .0
            .create_subkey(&MANIFEST.system.vendors_key)
            .with_context(|| format!("cannot write {}", self.place()))?
            .0)
    }
}
