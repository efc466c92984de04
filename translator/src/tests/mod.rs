//! Tests that need the translator's insides.

mod calls;
mod file_tests;
mod hidden_patterns;
mod indexed_addresses;
mod passes_keep_meaning;
mod quirks;
mod rounding_mode;
mod shader_facts;

use clinker_frontend::{Compiler, Features, Options};

use crate::{MathOptions, Module};

/// `source` as compiled for the most capable device. A failure shows `name`.
fn module(name: &str, source: &str, options: &str) -> Module {
    let options = Options::parse(options).unwrap();
    let compiled = Compiler::find().unwrap().compile(source.as_bytes(), &[], &options, &Features::all());
    Module::new(&compiled.unwrap_or_else(|error| panic!("{name}: {error}")).spirv, MathOptions::default()).unwrap()
}
