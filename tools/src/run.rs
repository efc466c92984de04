//! `clinker run`: starts a program so that Clinker is its OpenCL platform.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::Result;

use crate::opencl::Api;
use crate::{cache, libraries};

#[derive(clap::Args)]
pub struct Arguments {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let library = libraries::clinker()?;
    let mut command = Command::new(&arguments.command[0]);
    select_platform(command.args(&arguments.command[1..]), &library);
    let has_loader = Api::open(Path::new(libraries::LOADER)).is_ok();
    let outcome = if has_loader { replace_process(&mut command) } else { run_without_loader(&mut command, &library) };
    Ok(outcome.unwrap_or_else(|error| {
        eprintln!("clinker: cannot run {}: {error}", arguments.command[0].display());
        // A shell's codes for the same faults.
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }))
}

/// Makes `library` the only driver that the command's ICD loader offers.
pub fn select_platform(command: &mut Command, library: &Path) {
    // A folder of vendor files is the one way that every loader on Linux knows.
    let vendor_file = || cache::keep("vendors", "only.icd", library.as_os_str().as_encoded_bytes()).ok();
    match cfg!(unix).then(vendor_file).flatten().as_deref().and_then(Path::parent) {
        Some(folder) => command.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES"),
        // Old ocl-icd reads only the first, Khronos's loader only the second, and new ocl-icd lists the platform twice.
        None => command.env("OCL_ICD_VENDORS", library).env("OCL_ICD_FILENAMES", library),
    };
}

/// Clinker exports the whole API, so a copy under the loader's name stands in for it.
fn run_without_loader(command: &mut Command, library: &Path) -> io::Result<ExitCode> {
    let folder = tempfile::Builder::new().prefix("clinker-").tempdir()?;
    #[cfg(unix)]
    for name in [libraries::LOADER, "libOpenCL.so"] {
        std::os::unix::fs::symlink(fs::canonicalize(library)?, folder.path().join(name))?;
    }
    #[cfg(not(unix))]
    fs::copy(library, folder.path().join(libraries::LOADER))?;
    let variable = if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" };
    let others = env::var_os(variable).filter(|value| !value.is_empty());
    let search = [folder.path().to_owned()].into_iter().chain(others.iter().flat_map(env::split_paths));
    wait_for(command.env(variable, env::join_paths(search).map_err(io::Error::other)?))
}

fn replace_process(command: &mut Command) -> io::Result<ExitCode> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(command));
    #[cfg(not(unix))]
    return wait_for(command);
}

fn wait_for(command: &mut Command) -> io::Result<ExitCode> {
    let status = command.status()?;
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return Ok(ExitCode::from(128 + signal as u8));
    }
    Ok(ExitCode::from(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1)))
}
