//! The check of the clang that compiles OpenCL C.

use std::path::Path;

use super::{Check, fault, first_set, ok, unset};
use crate::libraries;

pub(super) fn check(library: Option<&Path>) -> Check {
    match libraries::compiler(library) {
        Ok(compiler) => ok("clang", compiler.path().display().to_string()),
        Err(error) => {
            let install =
                if cfg!(windows) { r"set CLINKER_CLANG=C:\path\to\clang.exe" } else { "sudo apt install clang-22" };
            let remedy = first_set(&["CLINKER_CLANG"]).map_or(install.into(), unset);
            fault("clang", error.to_string().lines().next().unwrap_or_default(), remedy)
        }
    }
}
