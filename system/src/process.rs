//! What the process knows of itself.

use std::path::{Path, PathBuf};
use std::{env, io};

use crate::variable;

/// The running program's file.
pub fn program() -> io::Result<PathBuf> {
    let program = env::current_exe()?;
    match env::consts::OS {
        "android" => Ok(behind_linker(program, variable("TERMUX_EXEC__PROC_SELF_EXE"))),
        // There it may be the link through which it was started.
        "macos" => program.canonicalize(),
        _ => Ok(program),
    }
}

/// Where Android forbids an app to run its own files, Termux has the system's linker run them.
fn behind_linker(program: PathBuf, named_by_termux: Option<PathBuf>) -> PathBuf {
    let is_linker = ["linker", "linker64"].iter().any(|name| program.ends_with(Path::new(name)));
    named_by_termux.filter(|_| is_linker).unwrap_or(program)
}

/// The file that this code was loaded from.
#[cfg(not(target_os = "android"))]
pub fn own_library() -> Option<PathBuf> {
    process_path::get_dylib_path()
}

/// The same. `process_path` does not build for Android.
#[cfg(target_os = "android")]
#[allow(unsafe_code)]
pub fn own_library() -> Option<PathBuf> {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    // SAFETY: zeroes are a valid `Dl_info`, any address may be asked about, and the name lives as long as this code.
    let name = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_library as *const _, &mut found);
        (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))
    };
    Some(OsStr::from_bytes(name?.to_bytes()).into())
}

/// The user's id and the process's name.
#[cfg(target_os = "android")]
#[allow(unsafe_code)]
pub(crate) fn android_identity() -> Option<(u32, String)> {
    let command = std::fs::read_to_string("/proc/self/cmdline").unwrap_or_default();
    // SAFETY: the call has no preconditions.
    Some((unsafe { libc::getuid() }, command.split('\0').next().unwrap_or_default().into()))
}

#[cfg(not(target_os = "android"))]
pub(crate) fn android_identity() -> Option<(u32, String)> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn termux_names_the_program_only_when_the_linker_runs_it() {
        let found = |program: &str| behind_linker(program.into(), Some("/usr/bin/named".into()));
        assert_eq!(found("/apex/com.android.runtime/bin/linker64"), Path::new("/usr/bin/named"));
        assert_eq!(found("/usr/bin/clinker"), Path::new("/usr/bin/clinker"));
    }
}
