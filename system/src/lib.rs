//! Where each operating system keeps what Clinker needs. The driver and the `clinker` command must agree on that.
//!
//! The system is a value rather than a `cfg`, so that the choices for all of them are tested on any one.

#![deny(unsafe_code)]

mod cache;
mod loaders;
mod packages;
mod process;

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use cache::cache_folder;
pub use loaders::{VULKAN_LOADER_VARIABLE, vulkan_loaders};
pub use packages::Package;
pub use process::{own_library, program};

const TERMUX_PREFIX: &str = "/data/data/com.termux/files/usr";
/// Homebrew keeps each processor's libraries apart.
const HOMEBREW_PREFIX: &str = if cfg!(target_arch = "aarch64") { "/opt/homebrew" } else { "/usr/local" };

/// An operating system, with the prefix of a package manager that belongs to the user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum System {
    Linux,
    /// An app, or the shell of `adb`.
    Android,
    Termux(PathBuf),
    MacOs,
    Homebrew(PathBuf),
    Windows,
}

/// An environment variable that is not empty.
fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl System {
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<System> = LazyLock::new(|| System::detect(env::consts::OS, variable, Path::exists));
        &CURRENT
    }

    fn detect(os: &str, variable: impl Fn(&str) -> Option<PathBuf>, exists: impl Fn(&Path) -> bool) -> Self {
        // Build scripts set `PREFIX` for their own ends, so only the package manager's command proves a prefix.
        let prefix_with = |command: &str, variables: &[&str], usual: &str| {
            let mut candidates = variables.iter().filter_map(|name| variable(name)).chain([usual.into()]);
            candidates.find(|prefix| prefix.has_root() && exists(&prefix.join(command)))
        };
        match os {
            "android" => {
                prefix_with("bin/pkg", &["TERMUX__PREFIX", "PREFIX"], TERMUX_PREFIX).map_or(Self::Android, Self::Termux)
            }
            "macos" => {
                prefix_with("bin/brew", &["HOMEBREW_PREFIX"], HOMEBREW_PREFIX).map_or(Self::MacOs, Self::Homebrew)
            }
            "windows" => Self::Windows,
            _ => Self::Linux,
        }
    }

    pub fn is_macos(&self) -> bool {
        matches!(self, Self::MacOs | Self::Homebrew(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn variables<'a>(all: &'a [(&str, &str)]) -> impl Fn(&str) -> Option<PathBuf> + 'a {
        |wanted| all.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value.into())
    }

    fn detect(os: &str, set: &[(&str, &str)], files: &[&str]) -> System {
        System::detect(os, variables(set), |path| files.iter().any(|file| path == Path::new(file)))
    }

    #[test]
    fn a_prefix_counts_only_with_its_package_manager() {
        let (usual, fork) = ("/data/data/com.termux/files/usr/bin/pkg", "/data/data/fork/usr/bin/pkg");
        let set = [("PREFIX", "/data/data/fork/usr")];
        assert_eq!(detect("android", &set, &[usual, fork]), System::Termux("/data/data/fork/usr".into()));
        assert_eq!(detect("android", &set, &[usual]), System::Termux(TERMUX_PREFIX.into()));
        assert_eq!(detect("android", &set, &[]), System::Android);
        assert_eq!(detect("android", &[("PREFIX", "out")], &["out/bin/pkg"]), System::Android);
        assert_eq!(detect("linux", &set, &[usual, fork]), System::Linux);

        let (set, usual) = ([("HOMEBREW_PREFIX", "/brew")], format!("{HOMEBREW_PREFIX}/bin/brew"));
        assert_eq!(detect("macos", &set, &["/brew/bin/brew", &usual]), System::Homebrew("/brew".into()));
        assert_eq!(detect("macos", &[], &[&usual]), System::Homebrew(HOMEBREW_PREFIX.into()));
        assert_eq!(detect("macos", &set, &[]), System::MacOs);
    }
}
