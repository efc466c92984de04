//! Converts the LLVM text that clang prints, before any pass has run, to Kernel SPIR-V.
//!
//! Each line is read once and turned straight into words. Opaque pointers become the untyped pointers of
//! `SPV_KHR_untyped_pointers`, and built-ins and LLVM's intrinsics stay imported functions.

mod arithmetic;
mod assembly;
mod atomic;
mod blocks;
mod builder;
mod call;
mod cursor;
mod enqueue;
mod float;
mod function;
mod kernel;
mod memory;
mod statics;
mod text;
mod types;
mod value;
mod variable;

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::LinkageType;

use blocks::Body;
use builder::Builder;
use cursor::Cursor;
pub(crate) use statics::has_static_destructors;
use text::Text;

type Id = u32;
type Result<T> = std::result::Result<T, String>;

/// Starts the name of the function that holds a kernel's code, which the entry point and other kernels call.
pub(crate) const KERNEL_BODY_PREFIX: &str = "__clang_ocl_kern_imp_";

/// How deeply types and constants may nest. They are read by recursion, on the application's stack.
const DEEPEST_NESTING: u32 = 200;

struct Symbol {
    id: Id,
    /// The symbols that this one's code or initialiser mentions.
    uses: Vec<usize>,
}

struct Converter<'a> {
    text: &'a Text<'a>,
    out: Builder,
    /// In the order of [`Text::symbols`].
    symbols: Vec<Symbol>,
    current_symbol: usize,
    named_types: FxHashMap<&'a str, Id>,
    variable_ids: FxHashSet<Id>,
    /// The constants that depend on an address.
    expression_ids: FxHashSet<Id>,
    locals: FxHashMap<&'a str, Id>,
    body: Body,
    depth: u32,
}

pub(crate) fn to_spirv(module: &str) -> Result<Vec<u32>> {
    let module = statics::lower_guards(module);
    let text = Text::index(&module)?;
    let mut out = Builder::default();
    let symbols: Vec<Symbol> = text.symbols.iter().map(|_| Symbol { id: out.id(), uses: Vec::new() }).collect();
    let variables = text.symbols.iter().zip(&symbols).filter(|(definition, _)| !definition.is_function);
    let mut converter = Converter {
        text: &text,
        out,
        variable_ids: variables.map(|(_, symbol)| symbol.id).collect(),
        symbols,
        current_symbol: 0,
        named_types: FxHashMap::default(),
        expression_ids: FxHashSet::default(),
        locals: FxHashMap::default(),
        body: Body::default(),
        depth: 0,
    };
    let functions = (0..text.symbols.len()).filter(|&number| text.symbols[number].is_function);
    let mut kernels = Vec::new();
    for number in variable::dependency_order(&text).into_iter().chain(functions) {
        converter.current_symbol = number;
        let definition = &text.symbols[number];
        let outcome = match definition.is_function {
            true => converter.convert_function(definition).map(|kernel| kernels.extend(kernel)),
            false => converter.convert_variable(definition),
        };
        let name = definition.name.trim_start_matches(KERNEL_BODY_PREFIX);
        outcome.map_err(|cause| format!("in `{name}`: {cause}"))?;
        let uses = &mut converter.symbols[number].uses;
        uses.sort_unstable();
        uses.dedup();
    }
    for kernel in &kernels {
        converter.declare_kernel(kernel)?;
    }
    converter.declare_initialisers();
    converter.out.finish()
}

impl Converter<'_> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST_NESTING {
            return Err(format!("a type or constant nests more than {DEEPEST_NESTING} deep"));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// The id of a function or variable, noting that the current symbol uses it.
    fn use_symbol(&mut self, name: &str) -> Result<Id> {
        let number = *self.text.symbol_numbers.get(name).ok_or_else(|| format!("`{name}` is not declared"))?;
        self.symbols[self.current_symbol].uses.push(number);
        Ok(self.symbols[number].id)
    }
}

/// Reads the linkage that may start a definition. `None` is for symbols that other modules cannot see.
fn parse_linkage(at: &mut Cursor<'_>) -> Option<LinkageType> {
    let linkage = match at.peek_word() {
        "private" | "internal" => None,
        "external" | "extern_weak" => Some(LinkageType::Import),
        "linkonce" | "linkonce_odr" | "weak" | "weak_odr" | "common" | "available_externally" => {
            Some(LinkageType::LinkOnceODR)
        }
        _ => return Some(LinkageType::Export),
    };
    at.word();
    linkage
}
