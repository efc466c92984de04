//! The check of the clang that compiles OpenCL C.

use std::path::Path;

use clinker_frontend::{TESTED_CLANGS, clang_install_command};

use super::{Check, fault, first_set, ok, unset, warning};
use crate::libraries;

pub(super) fn check(library: Option<&Path>) -> Check {
    let remedy = first_set(&["CLINKER_CLANG"]).map_or_else(clang_install_command, unset);
    let found = libraries::compiler(library).and_then(|compiler| Ok((compiler.version()?, compiler)));
    let ((major, version), compiler) = match found {
        Ok(found) => found,
        Err(error) => return fault("clang", error.to_string().lines().next().unwrap_or_default(), remedy),
    };
    let (detail, oldest, newest) =
        (format!("{version} at {}", compiler.path().display()), *TESTED_CLANGS.start(), *TESTED_CLANGS.end());
    if major < oldest {
        fault("clang", format!("{detail} is older than {oldest}"), remedy)
    } else if major > newest {
        let remedy = format!("if builds fail, install a clang from {oldest} to {newest} too, or a later Clinker");
        warning("clang", format!("{detail} is not tested"), remedy)
    } else {
        ok("clang", detail)
    }
}
