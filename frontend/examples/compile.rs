//! Compiles one OpenCL C file to Kernel SPIR-V: `compile FILE.cl [-o FILE.spv] [BUILD OPTIONS...]`.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use clinker_frontend::{Compiler, Features, Options};

fn compile() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args().skip(1).peekable();
    let input = PathBuf::from(arguments.next().ok_or("usage: compile FILE.cl [-o FILE.spv] [BUILD OPTIONS...]")?);
    let output = match arguments.next_if_eq("-o") {
        Some(_) => PathBuf::from(arguments.next().ok_or("-o needs a file name")?),
        None => input.with_extension("spv"),
    };
    let options = Options::parse(&arguments.collect::<Vec<_>>().join(" "))?;
    let compiled = Compiler::find()?.compile(&fs::read(&input)?, &[], &options, &Features::all())?;
    eprint!("{}", compiled.log);
    Ok(fs::write(output, compiled.spirv)?)
}

fn main() -> ExitCode {
    compile().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
