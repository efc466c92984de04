//! The libraries that lead to Vulkan's drivers and to OpenCL's.

use std::env;
use std::path::{Path, PathBuf};

use crate::{System, variable};

/// Lists the libraries to try in place of the system's, separated as in `PATH`.
pub const VULKAN_LOADER_VARIABLE: &str = "CLINKER_VULKAN_LOADER";

/// Where LunarG's SDK and MacPorts install.
const OTHER_MACOS_PREFIXES: [&str; 2] = ["/usr/local", "/opt/local"];

/// The libraries to try, the preferred one first. There is at least one.
pub fn vulkan_loaders() -> Vec<PathBuf> {
    System::current().vulkan_loaders(variable)
}

impl System {
    fn vulkan_loaders(&self, variable: impl Fn(&str) -> Option<PathBuf>) -> Vec<PathBuf> {
        let chosen = variable(VULKAN_LOADER_VARIABLE).unwrap_or_default();
        let chosen: Vec<_> = env::split_paths(&chosen).filter(|path| !path.as_os_str().is_empty()).collect();
        if !chosen.is_empty() {
            return chosen;
        }
        match self {
            Self::Linux => vec!["libvulkan.so.1".into()],
            Self::Windows => vec!["vulkan-1.dll".into()],
            Self::Android => vec!["libvulkan.so".into()],
            // Termux's loader knows only Termux's drivers, and hides the system's from a search by name.
            Self::Termux(prefix) => {
                let system = if cfg!(target_pointer_width = "64") { "/system/lib64" } else { "/system/lib" };
                vec![prefix.join("lib/libvulkan.so.1"), Path::new(system).join("libvulkan.so")]
            }
            // macOS searches none of these by itself. `@rpath` finds a copy that the application carries.
            Self::MacOs | Self::Homebrew(_) => {
                let mut prefixes = Vec::from_iter(variable("VULKAN_SDK"));
                if let Self::Homebrew(prefix) = self {
                    prefixes.push(prefix.clone());
                }
                let others = OTHER_MACOS_PREFIXES.map(PathBuf::from).into_iter();
                prefixes.extend(others.filter(|other| !prefixes.contains(other)).collect::<Vec<_>>());
                let folders = || ["@rpath".into()].into_iter().chain(prefixes.iter().map(|prefix| prefix.join("lib")));
                let everywhere = |name| folders().map(move |folder: PathBuf| folder.join(name));
                everywhere("libvulkan.1.dylib").chain(everywhere("libMoltenVK.dylib")).collect()
            }
        }
    }

    /// The ICD loaders to try, the preferred one first. There is at least one.
    ///
    /// Neither Apple's `OpenCL.framework` nor a phone's own `libOpenCL.so` is among them: those are drivers.
    pub fn opencl_loaders(&self) -> Vec<PathBuf> {
        let in_prefix = |prefix: &Path| prefix.join("lib/libOpenCL.1.dylib");
        let others = OTHER_MACOS_PREFIXES.map(|prefix| in_prefix(Path::new(prefix)));
        match self {
            Self::Linux | Self::Android => vec!["libOpenCL.so.1".into()],
            Self::Windows => vec!["OpenCL.dll".into()],
            Self::Termux(prefix) => vec![prefix.join("lib/libOpenCL.so")],
            Self::MacOs => others.into(),
            // Homebrew links neither into its `lib`.
            Self::Homebrew(prefix) => {
                let formulas = ["opt/opencl-icd-loader", "opt/ocl-icd"].map(|folder| in_prefix(&prefix.join(folder)));
                [formulas, others].concat()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::variables;

    fn vulkan(system: &System, set: &[(&str, &str)]) -> Vec<String> {
        system.vulkan_loaders(variables(set)).iter().map(|path| path.display().to_string()).collect()
    }

    #[test]
    fn termux_has_two_vulkan_loaders_and_an_app_one() {
        let termux = System::Termux("/usr".into());
        assert_eq!(vulkan(&termux, &[]), ["/usr/lib/libvulkan.so.1", "/system/lib64/libvulkan.so"]);
        assert_eq!(vulkan(&System::Android, &[]), ["libvulkan.so"]);
        assert_eq!(vulkan(&termux, &[(VULKAN_LOADER_VARIABLE, "/a.so::b.so")]), ["/a.so", "b.so"]);
        assert_eq!(vulkan(&System::Linux, &[(VULKAN_LOADER_VARIABLE, ":")]), ["libvulkan.so.1"]);
    }

    #[test]
    fn macos_tries_every_loader_before_moltenvk_and_each_once() {
        let folders = ["@rpath", "/sdk/lib", "/usr/local/lib", "/opt/local/lib"];
        let expected = ["libvulkan.1", "libMoltenVK"].map(|name| folders.map(|at| format!("{at}/{name}.dylib")));
        for system in [System::MacOs, System::Homebrew("/usr/local".into())] {
            assert_eq!(vulkan(&system, &[("VULKAN_SDK", "/sdk")]), expected.concat());
        }
        assert_eq!(vulkan(&System::Homebrew("/opt/homebrew".into()), &[])[1], "/opt/homebrew/lib/libvulkan.1.dylib");
    }

    #[test]
    fn the_icd_loader_is_the_package_managers() {
        let first = |system: System| system.opencl_loaders().remove(0);
        assert_eq!(first(System::Termux("/usr".into())), Path::new("/usr/lib/libOpenCL.so"));
        assert_eq!(first(System::Homebrew("/b".into())), Path::new("/b/opt/opencl-icd-loader/lib/libOpenCL.1.dylib"));
    }
}
