//! Joins modules and the built-in library into one program, reading only what its kernels reach.

use std::sync::LazyLock;

use index_vec::IndexVec;
use spirv::ExecutionMode;

use super::declarations::Unit;
use super::symbols::Symbols;
use super::{Module, body, constants, kernel};
use crate::abi::{KernelInfo, PrintfArgument};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Function, FunctionId, Ty, Variables};
use crate::verify::{Stage, verify};
use crate::{MathOptions, Target, limits};

static LIBRARY: LazyLock<Result<Module>> =
    LazyLock::new(|| Module::new(include_bytes!("../../../shaders/builtins.spv"), MathOptions::default()));

pub struct Linked {
    /// Each function with its name.
    pub functions: IndexVec<FunctionId, (Function, String)>,
    /// Each kernel with its entry function, which reads the parameter block and calls it.
    pub kernels: Vec<(KernelInfo, Function)>,
    pub initialiser: Option<usize>,
    pub has_finaliser: bool,
    pub variables: Variables,
    pub printf_calls: Vec<Vec<PrintfArgument>>,
    /// The name of the function in each [`crate::ir::Op::Missing`].
    pub missing_calls: Vec<String>,
}

pub fn link(modules: &[Module], target: &Target) -> Result<Linked> {
    let library = LIBRARY.as_ref().map_err(Clone::clone)?;
    let units = modules.iter().chain([library]).map(Unit::new).collect::<Result<Vec<_>>>()?;
    let symbols = Symbols::new(units, target)?;
    let mut names = rustc_hash::FxHashSet::default();
    let (mut initialisers, mut has_finaliser) = (Vec::new(), false);
    for (number, unit) in symbols.units[..modules.len()].iter().enumerate() {
        for (id, name) in &unit.index.entry_points {
            if unit.index.has_mode(*id, ExecutionMode::Initializer) {
                initialisers.push((number, *id));
                continue;
            }
            if unit.index.has_mode(*id, ExecutionMode::Finalizer) {
                has_finaliser = true;
                continue;
            }
            if kernel::is_block(unit, *id)? {
                continue;
            }
            if !names.insert(name) {
                invalid!("the kernel `{name}` is defined twice");
            }
            let kernel = kernel::read(&symbols, (number, *id), name, None).map_err(|error| error.within(name))?;
            symbols.kernels.borrow_mut().push(kernel);
        }
        unit.global_variables.iter().try_for_each(|&id| symbols.variable((number, id)).map(drop))?;
    }
    let initialiser =
        (!initialisers.is_empty()).then(|| kernel::add_initialiser(&symbols, &initialisers)).transpose()?;
    let functions = symbols.read_functions()?;
    while let Some((variable, constant)) = { symbols.uninitialised.borrow_mut().pop() } {
        constants::initialise(&symbols, variable, constant)?;
    }
    let mut variables = symbols.variables.into_inner();
    variables.buffer.relocations.sort_unstable();
    let (kernels, printf_calls) = (symbols.kernels.into_inner(), symbols.printf_calls.into_inner());
    let missing_calls = symbols.missing_calls.into_inner();
    Ok(Linked { functions, kernels, initialiser, has_finaliser, variables, printf_calls, missing_calls })
}

impl Symbols<'_> {
    fn read_functions(&self) -> Result<IndexVec<FunctionId, (Function, String)>> {
        let mut functions: IndexVec<FunctionId, (Function, String)> = IndexVec::new();
        let mut instructions = 0;
        while let Some(symbol) = { self.functions.borrow().get(functions.next_idx()).copied() } {
            let name = self.units[symbol.0].index.describe(symbol.1);
            let func =
                body::read(self, symbol).and_then(|func| self.check(func)).map_err(|error| error.within(&name))?;
            instructions += func.values.len();
            if instructions > limits::INSTRUCTIONS {
                return Err(Error::Limit(format!("the program has more than {} instructions", limits::INSTRUCTIONS)));
            }
            functions.push((func, name));
        }
        Ok(functions)
    }

    fn check(&self, func: Function) -> Result<Function> {
        verify(&func, Stage::Read).map_err(Error::Invalid)?;
        for inst in func.values.iter().filter(|inst| !inst.op.is_leaf()) {
            match inst.ty {
                Ty::F16 if self.target.features.half.is_none() => unsupported!("`half` arithmetic on this device"),
                Ty::F64 if self.target.features.double.is_none() => unsupported!("`double` on this device"),
                _ => {}
            }
        }
        Ok(func)
    }
}
