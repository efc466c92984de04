//! Joins modules and the built-in library into one program, reading only what its kernels reach.

use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use spirv::LinkageType;

use super::declarations::{Declared, Unit, VariableDeclaration};
use super::{Module, body, constants, kernel};
use crate::abi::{KernelInfo, PrintfArgument};
use crate::builtins::{Callee, Linker};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Function, FunctionId, Space, Ty, Variable, VariableId, Variables};
use crate::verify::{Stage, verify};
use crate::{MathOptions, Target, limits};

static LIBRARY: LazyLock<Result<Module>> =
    LazyLock::new(|| Module::new(include_bytes!("../../../shaders/builtins.spv"), MathOptions::default()));

pub struct Linked {
    /// Each function with its name.
    pub functions: IndexVec<FunctionId, (Function, String)>,
    /// Each kernel with its entry function, which reads the parameter block and calls it.
    pub kernels: Vec<(KernelInfo, Function)>,
    pub variables: Variables,
    pub printf_calls: Vec<Vec<PrintfArgument>>,
    /// The name of the function in each [`crate::ir::Op::Missing`].
    pub missing_calls: Vec<String>,
}

/// A function or variable: the index of its unit, and its id there.
pub type Symbol = (usize, u32);

pub struct Symbols<'m> {
    /// The library is last.
    pub units: Vec<Unit<'m>>,
    pub target: &'m Target,
    exports: FxHashMap<&'m str, Symbol>,
    library_exports: FxHashMap<&'m str, Symbol>,
    function_ids: RefCell<FxHashMap<Symbol, FunctionId>>,
    functions: RefCell<IndexVec<FunctionId, Symbol>>,
    variable_ids: RefCell<FxHashMap<Symbol, VariableId>>,
    pub variables: RefCell<Variables>,
    /// The variables whose first contents are yet to be written, with the constants that give them.
    uninitialised: RefCell<Vec<(VariableId, Symbol)>>,
    kernels: RefCell<Vec<(KernelInfo, Function)>>,
    /// The place of each block among the kernels.
    blocks: RefCell<Vec<((Symbol, kernel::Literal), u32)>>,
    scratch: Cell<Option<VariableId>>,
    printf_calls: RefCell<Vec<Vec<PrintfArgument>>>,
    missing_calls: RefCell<Vec<String>>,
}

pub fn link(modules: &[Module], target: &Target) -> Result<Linked> {
    let library = LIBRARY.as_ref().map_err(Clone::clone)?;
    let units = modules.iter().chain([library]).map(Unit::new).collect::<Result<Vec<_>>>()?;
    let symbols = Symbols {
        exports: exports(&units, 0..modules.len())?,
        library_exports: exports(&units, modules.len()..units.len())?,
        units,
        target,
        function_ids: RefCell::default(),
        functions: RefCell::default(),
        variable_ids: RefCell::default(),
        variables: RefCell::default(),
        uninitialised: RefCell::default(),
        kernels: RefCell::default(),
        blocks: RefCell::default(),
        scratch: Cell::default(),
        printf_calls: RefCell::default(),
        missing_calls: RefCell::default(),
    };
    let mut names = rustc_hash::FxHashSet::default();
    for (number, unit) in symbols.units[..modules.len()].iter().enumerate() {
        for (id, name) in &unit.index.entry_points {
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
    let functions = symbols.read_functions()?;
    while let Some((variable, constant)) = { symbols.uninitialised.borrow_mut().pop() } {
        constants::initialise(&symbols, variable, constant)?;
    }
    let mut variables = symbols.variables.into_inner();
    variables.buffer.relocations.sort_unstable();
    let (kernels, printf_calls) = (symbols.kernels.into_inner(), symbols.printf_calls.into_inner());
    Ok(Linked { functions, kernels, variables, printf_calls, missing_calls: symbols.missing_calls.into_inner() })
}

fn exports<'m>(units: &[Unit<'m>], numbers: std::ops::Range<usize>) -> Result<FxHashMap<&'m str, Symbol>> {
    let mut all: Vec<_> = Vec::new();
    for number in numbers {
        let linked =
            units[number].index.decorations.iter().filter_map(|(&id, found)| Some((id, found.linkage.as_ref()?)));
        all.extend(linked.map(|(id, (name, kind))| (*kind != LinkageType::Export, (number, id), name.as_str(), *kind)));
    }
    // A plain definition wins over those that may be repeated.
    all.sort_unstable_by_key(|&(repeatable, symbol, ..)| (repeatable, symbol));
    let mut exports = FxHashMap::default();
    for (repeatable, symbol, name, _) in all.into_iter().filter(|&(.., kind)| kind != LinkageType::Import) {
        if *exports.entry(name).or_insert(symbol) != symbol && !repeatable {
            invalid!("`{}` is defined twice", units[symbol.0].index.describe(symbol.1));
        }
    }
    Ok(exports)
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
                Ty::F16 if self.target.half.is_none() => unsupported!("`half` arithmetic on this device"),
                Ty::F64 if self.target.double.is_none() => unsupported!("`double` on this device"),
                _ => {}
            }
        }
        Ok(func)
    }

    /// What `symbol` stands for: itself, or the program's definition of its name. `None` if it has none.
    pub fn definition(&self, symbol: Symbol) -> Option<Symbol> {
        let exports = if symbol.0 + 1 == self.units.len() { &self.library_exports } else { &self.exports };
        match &self.units[symbol.0].index.decorations(symbol.1).linkage {
            Some((name, _)) => exports.get(name.as_str()).copied(),
            None => Some(symbol),
        }
    }

    /// The function that `symbol` defines. It will be read in its turn.
    pub fn function(&self, symbol: Symbol) -> Result<Callee> {
        let unit = &self.units[symbol.0];
        let types = unit.function_type(symbol.1)?;
        let id =
            *self.function_ids.borrow_mut().entry(symbol).or_insert_with(|| self.functions.borrow_mut().push(symbol));
        Ok(Callee { id, results: unit.types.scalar_types(&types[..1])?, params: unit.types.scalar_types(&types[1..])? })
    }

    /// Notes a call of a function that nothing defines, and gives its index.
    pub fn add_missing_call(&self, name: &str) -> u32 {
        let mut calls = self.missing_calls.borrow_mut();
        calls.push(name.into());
        calls.len() as u32 - 1
    }

    /// The block whose function is `symbol`, and its place among the kernels.
    pub fn block(&self, symbol: Symbol, literal: kernel::Literal) -> Result<(u32, KernelInfo)> {
        let name = self.units[symbol.0].index.describe(symbol.1);
        let Some(symbol) = self.definition(symbol) else { invalid!("the block `{name}` is not defined") };
        let key = (symbol, literal);
        let known = self.blocks.borrow().iter().find(|(other, _)| *other == key).map(|&(_, index)| index);
        let index = known.unwrap_or(self.kernels.borrow().len() as u32);
        if known.is_none() {
            let block = kernel::read(self, symbol, &name, Some(&key.1))?;
            self.kernels.borrow_mut().push(block);
            self.blocks.borrow_mut().push((key, index));
        }
        Ok((index, self.kernels.borrow()[index as usize].0.clone()))
    }

    pub fn variable(&self, symbol: Symbol) -> Result<VariableId> {
        let name = || self.units[symbol.0].index.describe(symbol.1);
        let Some(symbol) = self.definition(symbol) else { invalid!("the variable `{}` is not defined", name()) };
        if let Some(&id) = self.variable_ids.borrow().get(&symbol) {
            return Ok(id);
        }
        let unit = &self.units[symbol.0];
        let Some(&(_, Declared::Variable(VariableDeclaration { space, data, initialiser }))) =
            unit.values.get(&symbol.1)
        else {
            invalid!("`{}` is not a variable", name())
        };
        let data = unit.types.get(data)?;
        let align = data.align.max(unit.index.decorations(symbol.1).align.unwrap_or(1));
        let id = self.allocate(space, data.size, align)?;
        self.variable_ids.borrow_mut().insert(symbol, id);
        let initialiser = initialiser.filter(|_| space != Space::Local);
        self.uninitialised.borrow_mut().extend(initialiser.map(|constant| (id, (symbol.0, constant))));
        Ok(id)
    }

    fn allocate(&self, space: Space, size: u32, align: u32) -> Result<VariableId> {
        let variables = &mut *self.variables.borrow_mut();
        let offset = match space {
            Space::Local => 0,
            Space::Global | Space::Constant => variables.buffer.bytes.len().next_multiple_of(align.max(4) as usize),
            Space::Private | Space::Generic => invalid!("a variable outside functions is private or generic"),
        };
        let end = (offset + size as usize).next_multiple_of(4);
        if end > limits::OBJECT_BYTES as usize {
            return Err(Error::Limit(format!("its variables take more than {} bytes", limits::OBJECT_BYTES)));
        }
        if space != Space::Local {
            variables.buffer.bytes.resize(end, 0);
            variables.buffer.variable_bytes += if space == Space::Global { size } else { 0 };
        }
        Ok(variables.list.push(Variable { space, size, align, offset: offset as u32 }))
    }
}

impl Linker for Symbols<'_> {
    fn library_function(&self, name: &str) -> Result<Option<Callee>> {
        self.library_exports.get(name).map(|&symbol| self.function(symbol)).transpose()
    }

    fn local_scratch(&self, bytes: u32) -> Result<VariableId> {
        let id = self.scratch.get().map_or_else(|| self.allocate(Space::Local, 0, 8), Ok)?;
        self.scratch.set(Some(id));
        let size = &mut self.variables.borrow_mut().list[id].size;
        *size = bytes.max(*size);
        Ok(id)
    }

    fn add_printf_call(&self, arguments: Vec<PrintfArgument>) -> u32 {
        let mut calls = self.printf_calls.borrow_mut();
        calls.push(arguments);
        calls.len() as u32 - 1
    }
}
