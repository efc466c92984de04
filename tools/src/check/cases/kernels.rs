//! Whole kernels against the translator's interpreter. They find the shapes of code that Clinker or a driver gets wrong.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use anyhow::{Result, anyhow};
use clinker_frontend::{Compiler, Features, Options};
use clinker_generator::{kernel, marks};
use clinker_translator::{MathOptions, Module, Program, Target};

use super::{Case, Fails, first_difference, usual_input};
use crate::check::plan::Tools;
use crate::check::worker::{Launch, Request};

pub struct Interpreted {
    marked: String,
    expected: Vec<u32>,
    compiler: Arc<Compiler>,
}

impl Interpreted {
    pub fn random(seed: u64, tools: &Tools) -> Result<Self> {
        Self::new(kernel::marked(seed), &tools.compiler)
    }

    pub fn new(marked: String, compiler: &Arc<Compiler>) -> Result<Self> {
        let options = Options::parse(&format!("{} -w", kernel::OPTIONS))?;
        let compiled = compiler.compile(marks::unmarked(&marked).as_bytes(), &[], &options, &Features::all())?;
        let program = Program::link(&[Module::new(&compiled.spirv, MathOptions::default())?], &Target::default())?;
        let expected = interpret(&program)?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Ok(Self { marked, expected, compiler: compiler.clone() })
    }
}

/// The interpreter panics at what is undefined, which a kernel may come to do as it loses parts.
fn interpret(program: &Program) -> Result<Vec<u8>> {
    thread_local!(static IS_INTERPRETING: Cell<bool> = const { Cell::new(false) });
    static QUIET_HOOK: Once = Once::new();
    QUIET_HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| _ = (!IS_INTERPRETING.get()).then(|| usual(info))));
    });
    IS_INTERPRETING.set(true);
    let output = panic::catch_unwind(AssertUnwindSafe(|| program.interpret_case(0)));
    IS_INTERPRETING.set(false);
    output.map_err(|_| anyhow!("the interpreter finds the kernel undefined"))
}

impl Case for Interpreted {
    fn request(&self) -> Request {
        Request::Launch(Launch {
            source: marks::unmarked(&self.marked),
            options: kernel::OPTIONS.into(),
            items: 64,
            group: Some(16),
            input: usual_input(1024),
            output_words: self.expected.len(),
            image: None,
        })
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        first_difference(output, &self.expected)
    }

    fn shrunk(&self, fails: Fails) -> Option<Box<dyn Case>> {
        let make = |marked: &str| Some(Box::new(Self::new(marked.into(), &self.compiler).ok()?) as _);
        make(&marks::shrunk(&self.marked, |smaller| fails(&|| make(smaller))))
    }
}
