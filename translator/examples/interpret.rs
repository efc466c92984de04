//! The oracle of the random kernels. Reads OpenCL C 3.0, runs each kernel in the interpreter as `tests/cases/README.md`
//! describes, and prints its name and its output's words on a line.

use std::error::Error;
use std::io;

use clinker_frontend::{Compiler, Features, Options};
use clinker_translator::{MathOptions, Module, Program, Target};

fn main() -> Result<(), Box<dyn Error>> {
    let source = io::read_to_string(io::stdin())?;
    let options = Options::parse("-cl-std=CL3.0 -w")?;
    let compiled = Compiler::find()?.compile(source.as_bytes(), &[], &options, &Features::all())?;
    let program = Program::link(&[Module::new(&compiled.spirv, MathOptions::default())?], &Target::default())?;
    for (index, kernel) in program.info().kernels.iter().enumerate() {
        let output = program.interpret_case(index);
        let words: Vec<_> = output.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).to_string()).collect();
        println!("{} {}", kernel.name, words.join(" "));
    }
    Ok(())
}
