//! Where Clinker's library and the system's OpenCL loader are.

use std::env::{self, consts};
use std::path::PathBuf;

use anyhow::{Context, Result};

/// The name under which programs link to the ICD loader.
pub const LOADER: &str = if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" };

/// Clinker's library: beside this program, or in the `lib` folder of the same prefix.
pub fn clinker() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let name = format!("{}clinker{}", consts::DLL_PREFIX, consts::DLL_SUFFIX);
    let beside = program.with_file_name(&name);
    let installed = program.ancestors().nth(2).map(|prefix| prefix.join("lib").join(&name));
    let found = [beside].into_iter().chain(installed).find(|path| path.is_file());
    found.with_context(|| format!("{name} is not beside {}; `cargo build --release` makes both", program.display()))
}
