//! Where Clinker's library, its clang and the system's OpenCL loader are.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result};
use clinker_frontend::Compiler;
use clinker_system::System;

use crate::cache;
use crate::manifest::MANIFEST;

/// Where an installation keeps the command, and the library with all that belongs to it, below its prefix.
pub const COMMAND_FOLDER: &str = if cfg!(windows) { "" } else { "bin" };
pub const LIBRARY_FOLDER: &str = if cfg!(windows) { "" } else { "lib/clinker" };
/// Empty, unless `cargo install` built this program.
pub static EMBEDDED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/driver"));

/// The ICD loader's name, or its path where the system does not search. It may be missing.
pub fn loader() -> &'static str {
    static LOADER: LazyLock<String> = LazyLock::new(|| {
        let all = System::current().opencl_loaders();
        all.iter().find(|path| path.is_file()).unwrap_or(&all[0]).to_string_lossy().into()
    });
    &LOADER
}

/// Clinker's library: beside this program, in the same prefix, or unpacked from the program.
pub fn clinker() -> Result<PathBuf> {
    let (program, name) = (clinker_system::program()?, &MANIFEST.system.library);
    if !EMBEDDED.is_empty() {
        return cache::keep("driver", name, EMBEDDED).context("cannot unpack the driver");
    }
    let installed = program.ancestors().nth(2).map(|prefix| prefix.join(LIBRARY_FOLDER).join(name));
    let found = [program.with_file_name(name)].into_iter().chain(installed).find(|path| path.is_file());
    found.with_context(|| format!("{name} is not beside {}; `cargo build --release` makes both", program.display()))
}

/// The clang that `library` would use.
pub fn compiler(library: Option<&Path>) -> Result<Compiler, clinker_frontend::Error> {
    Compiler::find_from(library.and_then(Path::parent))
}
