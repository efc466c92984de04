//! In a Python wheel, the loader and the registration that count are PyOpenCL's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::worker::Finding;
use super::{Check, fault, first_set, ok, unset, warning};
use crate::install::registration::{self, Registry};
use crate::manifest::MANIFEST;

const PACKAGE: &str = "clinker_opencl";
const REINSTALL: &str = "pip install --force-reinstall --no-deps clinker_opencl-*.whl";

/// None unless this command is a wheel's, and PyOpenCL has a loader of its own. Without one it uses the system's.
pub(super) fn checks() -> Option<Vec<Check>> {
    let program = env::current_exe().ok()?;
    let home = program.ancestors().nth(2).filter(|prefix| prefix.ends_with(PACKAGE))?.with_file_name("pyopencl");
    let is_loader =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libOpenCL"));
    let loader = home.join(".libs").read_dir().ok()?.flatten().map(|entry| entry.path()).find(is_loader)?;

    let mut worker = Command::new(&program);
    // PyOpenCL sets this when it is imported.
    let output = worker.arg("doctor-worker").arg(&loader).env("PYOPENCL_HOME", &home).stdin(Stdio::null()).output();
    let lines = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let is_listed = lines
        .lines()
        .any(|line| matches!(serde_json::from_str(line), Ok(Finding::Platform(name)) if name == MANIFEST.platform));
    let chosen = first_set(&["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"]);
    let system = Registry::of(Path::new("/"), &registration::default_prefix()).libraries();
    let registration = match system.first().filter(|library| library.is_file() && chosen.is_none()) {
        _ if !is_listed => {
            fault("registration", "PyOpenCL's loader does not list Clinker", chosen.map_or(REINSTALL.into(), unset))
        }
        Some(library) => warning(
            "registration",
            format!("PyOpenCL uses the system's Clinker, {}, and not this one", library.display()),
            "remove that one, or start Python with `clinker run -- python`",
        ),
        None => ok("registration", "PyOpenCL's loader lists Clinker"),
    };
    Some(vec![ok("OpenCL loader", loader.display().to_string()), registration])
}
