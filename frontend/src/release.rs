//! The releases of clang that Clinker works with.

use std::ops::RangeInclusive;

/// The major versions that the tests run with. Older ones are refused, and newer ones are tried.
pub const TESTED: RangeInclusive<u32> = 16..=23;
/// The version that the packages carry, and with which every test runs.
pub(crate) const BEST: u32 = 22;
/// The version that must be asked for typed pointers.
pub(crate) const TYPED_POINTERS: u32 = 16;
pub(crate) const TYPED_POINTERS_ARGUMENT: &str = "-no-opaque-pointers";

/// Lower is better: the best, then the tested ones from the newest down, then those to come.
pub(crate) fn rank(major: u32) -> (bool, bool, u32) {
    (major != BEST, !TESTED.contains(&major), major.abs_diff(*TESTED.end()))
}

/// The version, such as `22.1.8`, of the clang that printed `module`.
pub(crate) fn version_of(module: &str) -> Option<&str> {
    let node = module.rsplit_once("\n!llvm.ident = !{")?.1.split(['}', ',']).next()?;
    let identity = module.rsplit_once(&format!("\n{node} = "))?.1.lines().next()?;
    identity.split_once("version ")?.1.split(|c: char| !c.is_ascii_digit() && c != '.').next()
}

pub(crate) fn major_of(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// What to add to the log of a failure that a later clang might not have had.
pub(crate) fn note(major: Option<u32>) -> String {
    match major {
        Some(major) if major < BEST => format!("note: this is clang {major}, and clang {BEST} can compile more\n"),
        Some(major) if !TESTED.contains(&major) => format!("note: Clinker has not been tested with clang {major}\n"),
        _ => String::new(),
    }
}
