//! `clinker run`: starts a program so that Clinker is its OpenCL platform.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::Result;
use clinker_system::System;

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
    let has_loader = Api::open(Path::new(libraries::loader())).is_ok();
    let outcome = match &stand_ins(System::current(), has_loader)[..] {
        [] => replace_process(&mut command),
        stand_ins => run_with(stand_ins, &mut command, &library),
    };
    Ok(outcome.unwrap_or_else(|error| {
        eprintln!("clinker: cannot run {}: {error}", arguments.command[0].display());
        // A shell's codes for the same faults.
        ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    }))
}

/// Makes `library` the only driver that the command's ICD loader offers.
pub fn select_platform(command: &mut Command, library: &Path) {
    // A folder of vendor files is the one way that every loader knows, except on Windows.
    let vendor_file = || cache::keep("vendors", "only.icd", library.as_os_str().as_encoded_bytes()).ok();
    match cfg!(unix).then(vendor_file).flatten().as_deref().and_then(Path::parent) {
        Some(folder) => command.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES"),
        // Old ocl-icd reads only the first, Khronos's loader only the second, and new ocl-icd lists the platform twice.
        None => command.env("OCL_ICD_VENDORS", library).env("OCL_ICD_FILENAMES", library),
    };
}

/// Says which programs no registration reaches.
pub fn who_needs_it(system: &System) -> Option<&'static str> {
    match system {
        System::Android => Some("Android has no ICD loader, so programs need `clinker run`"),
        _ if system.is_macos() => Some("Apple's OpenCL.framework is no ICD loader, so its programs need `clinker run`"),
        _ => None,
    }
}

/// Clinker exports the whole API, so it can stand in for a library that would not lead to it.
struct StandIn {
    /// The variable that lists folders to search first.
    search_path: &'static str,
    /// What programs look for in such a folder.
    names: &'static [&'static str],
}

fn stand_ins(system: &System, has_loader: bool) -> Vec<StandIn> {
    let (search_path, names): (_, &[_]) = match system {
        System::Windows => ("PATH", &["OpenCL.dll"]),
        _ if system.is_macos() => ("DYLD_LIBRARY_PATH", &["libOpenCL.1.dylib", "libOpenCL.dylib"]),
        _ => ("LD_LIBRARY_PATH", &["libOpenCL.so.1", "libOpenCL.so"]),
    };
    let framework = StandIn {
        search_path: "DYLD_FRAMEWORK_PATH",
        names: &["OpenCL.framework/Versions/A/OpenCL", "OpenCL.framework/OpenCL"],
    };
    let loader = (!has_loader).then_some(StandIn { search_path, names });
    loader.into_iter().chain(system.is_macos().then_some(framework)).collect()
}

fn run_with(stand_ins: &[StandIn], command: &mut Command, library: &Path) -> io::Result<ExitCode> {
    let folder = tempfile::Builder::new().prefix("clinker-").tempdir()?;
    for StandIn { search_path, names } in stand_ins {
        for place in names.iter().map(|name| folder.path().join(name)) {
            fs::create_dir_all(place.parent().unwrap_or(folder.path()))?;
            #[cfg(unix)]
            std::os::unix::fs::symlink(fs::canonicalize(library)?, place)?;
            #[cfg(not(unix))]
            fs::copy(library, place)?;
        }
        let others = env::var_os(search_path).filter(|value| !value.is_empty());
        let search = [folder.path().to_owned()].into_iter().chain(others.iter().flat_map(env::split_paths));
        command.env(search_path, env::join_paths(search).map_err(io::Error::other)?);
    }
    wait_for(command)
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    /// Whether a program finds the library under this name, in the first folder of this variable.
    fn finds(system: &System, has_loader: bool, variable: &str, name: &str) -> bool {
        let (library, mut shell) = (env::current_exe().unwrap(), Command::new("sh"));
        shell.args(["-c", &format!(r#"test "${{{variable}%%:*}}/{name}" -ef "$0""#)]).arg(&library);
        run_with(&stand_ins(system, has_loader), &mut shell, &library).unwrap() == ExitCode::SUCCESS
    }

    #[test]
    fn clinker_stands_in_for_apples_framework_and_for_a_missing_loader() {
        for has_loader in [false, true] {
            assert!(finds(&System::MacOs, has_loader, "DYLD_FRAMEWORK_PATH", "OpenCL.framework/Versions/A/OpenCL"));
            assert_eq!(finds(&System::MacOs, has_loader, "DYLD_LIBRARY_PATH", "libOpenCL.1.dylib"), !has_loader);
            assert_eq!(finds(&System::Android, has_loader, "LD_LIBRARY_PATH", "libOpenCL.so"), !has_loader);
        }
        assert!(stand_ins(&System::Linux, true).is_empty());
    }
}
