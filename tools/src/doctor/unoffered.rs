//! GPUs that Linux drives and Vulkan does not offer. Lavapipe would take their place unnoticed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use clinker_system::Package;

use super::{Check, how_to_get, warning};

/// Modules whose GPUs may have a Vulkan driver. Virtual machines' displays have render nodes too.
const MODULES: [&str; 11] =
    ["amdgpu", "asahi", "i915", "msm", "nouveau", "nvidia", "panfrost", "panthor", "radeon", "v3d", "xe"];

/// A warning for each GPU of the system at `root`, given that Vulkan offers none.
pub fn gpus(root: &Path) -> Vec<Check> {
    let entries = fs::read_dir(root.join("sys/class/drm")).into_iter().flatten().flatten();
    let nodes = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("renderD"));
    let check = |node: fs::DirEntry| {
        let driver = fs::read_link(node.path().join("device/driver")).ok()?;
        let module = MODULES.into_iter().find(|module| driver.ends_with(module))?;
        let opened = File::options().read(true).write(true).open(root.join("dev/dri").join(node.file_name()));
        let detail = format!("Linux has a GPU under its `{module}` driver, and Vulkan does not offer it");
        Some(warning("GPU", detail, remedy(module, opened.err().map(|error| error.kind()))))
    };
    nodes.filter_map(check).collect()
}

fn remedy(module: &str, node_error: Option<ErrorKind>) -> String {
    match (node_error, module) {
        (Some(ErrorKind::PermissionDenied), _) => "sudo usermod --append --groups render $USER    # then log in again",
        (Some(ErrorKind::NotFound), _) => "give this container /dev/dri",
        (_, "panfrost") => "export PAN_I_WANT_A_BROKEN_VULKAN_DRIVER=1    # Mesa hides its driver for this Mali",
        (_, "radeon") => "start Linux with its `amdgpu` driver, which serves the Radeon HD 7700 and later",
        _ => return how_to_get(Package::VulkanDriver),
    }
    .into()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn remedies(module: &str, node: &str, has_file: bool) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let (device, files) = (root.path().join(format!("sys/class/drm/{node}/device")), root.path().join("dev/dri"));
        fs::create_dir_all(&device).unwrap();
        std::os::unix::fs::symlink(format!("../../../bus/platform/drivers/{module}"), device.join("driver")).unwrap();
        if has_file {
            fs::create_dir_all(&files).unwrap();
            fs::write(files.join(node), "").unwrap();
        }
        gpus(root.path()).into_iter().filter_map(|check| check.remedy).collect()
    }

    #[test]
    fn each_cause_has_its_remedy() {
        assert!(remedies("panfrost", "renderD128", true)[0].starts_with("export PAN_I_WANT"));
        assert!(remedies("radeon", "renderD129", true)[0].contains("amdgpu"));
        assert_eq!(remedies("v3d", "renderD128", true), [how_to_get(Package::VulkanDriver)]);
        assert_eq!(remedies("panfrost", "renderD128", false), ["give this container /dev/dri"]);
        assert!(remedy("panfrost", Some(ErrorKind::PermissionDenied)).contains("--groups render"));
    }

    #[test]
    fn displays_are_no_gpus() {
        assert!(remedies("vmwgfx", "renderD128", true).is_empty());
        assert!(remedies("i915", "card0", true).is_empty());
    }
}
