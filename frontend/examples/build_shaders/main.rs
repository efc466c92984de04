//! Rebuilds the embedded device code whose sources have changed, or all of it with `--force`.
//!
//! A folder's `.cl` files form one OpenCL C 3.0 program, in order of name, without the generic address space.

mod sources;

use std::error::Error;
use std::process::ExitCode;
use std::{env, fs};

use clinker_frontend::{Compiler, Features, Header, Options};
use sources::Library;

fn build() -> Result<(), Box<dyn Error>> {
    let force = env::args().any(|argument| argument == "--force");
    let options = Options::parse("-cl-std=CL3.0 -Werror")?;
    let mut features = Features::all();
    // Clang refuses pipes and enqueueing without it.
    let generic = ["generic_address_space", "pipes", "device_enqueue"];
    features.c_features.retain(|name| !generic.iter().any(|feature| name.ends_with(feature)));
    for library in Library::all()?.iter().filter(|library| force || !library.is_current()) {
        let headers: Vec<Header<'_>> = library.files.iter().map(|(name, source)| Header { name, source }).collect();
        let sources = headers.iter().filter(|header| header.name.ends_with(".cl"));
        let program: String = sources.map(|header| format!("#include \"{}\"\n", header.name)).collect();
        let spirv = Compiler::find()?.compile(program.as_bytes(), &headers, &options, &features)?.spirv;
        fs::write(library.spirv_path(), &spirv)?;
        fs::write(library.stamp_path(), library.stamp(&spirv))?;
        println!("{}: {} bytes", library.spirv_path().canonicalize()?.display(), spirv.len());
    }
    Ok(())
}

fn main() -> ExitCode {
    build().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
