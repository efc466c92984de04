//! The symbol table of a program: what each function or variable stands for, and which are still to be read.

use std::cell::{Cell, RefCell};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use spirv::LinkageType;

use super::declarations::{Declared, Unit, VariableDeclaration};
use crate::abi::{ArgumentKind, KernelInfo, PrintfArgument};
use crate::builtins::{Callee, Linker};
use crate::error::{Error, Result, invalid};
use crate::ir::{Function, FunctionId, Space, Variable, VariableId, Variables};
use crate::{Target, limits};

/// What a block has captured.
#[derive(PartialEq)]
pub struct Literal {
    pub bytes: u32,
    /// The images and samplers among that, with their offsets.
    pub handles: Vec<(u32, ArgumentKind)>,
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
    pub functions: RefCell<IndexVec<FunctionId, Symbol>>,
    variable_ids: RefCell<FxHashMap<Symbol, VariableId>>,
    pub variables: RefCell<Variables>,
    /// The variables whose first contents are yet to be written, with the constants that give them.
    pub uninitialised: RefCell<Vec<(VariableId, Symbol)>>,
    pub kernels: RefCell<Vec<(KernelInfo, Function)>>,
    /// The place of each block among the kernels.
    pub blocks: RefCell<Vec<((Symbol, Literal), u32)>>,
    scratch: Cell<Option<VariableId>>,
    pub printf_calls: RefCell<Vec<Vec<PrintfArgument>>>,
    pub missing_calls: RefCell<Vec<String>>,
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

impl<'m> Symbols<'m> {
    pub fn new(units: Vec<Unit<'m>>, target: &'m Target) -> Result<Self> {
        let library = units.len() - 1;
        Ok(Self {
            exports: exports(&units, 0..library)?,
            library_exports: exports(&units, library..units.len())?,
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
        })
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
