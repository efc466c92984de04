//! A kernel's signature and attributes, and the entry function that feeds it from the parameter block.

use spirv::{ExecutionMode, Op};

use super::declarations::Unit;
use super::symbols::{Literal, Symbol, Symbols};
use super::types::Kind;
use crate::abi::{Argument, ArgumentKind, KernelInfo};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{self, Access, Builder, Expr, Function, Space, Terminator, Ty};
use crate::{limits, parameters};

/// Kernels cast `local float*` to `local float4*` freely, and other drivers let them.
const LEAST_LOCAL_ALIGN: u32 = 16;
/// That of `long16`, for a pointer that does not say.
const GREATEST_ALIGN: u32 = 128;

/// Whether an entry point is that of a block, which takes a generic pointer to its literal.
pub fn is_block(unit: &Unit, id: u32) -> Result<bool> {
    let first = unit.function_type(id)?.get(1);
    Ok(first.is_some_and(|&ty| matches!(unit.types.pointer(ty), Ok((Space::Generic, _)))))
}

impl Symbols<'_> {
    /// The block whose function is `symbol`, and its place among the kernels.
    pub fn block(&self, symbol: Symbol, literal: Literal) -> Result<(u32, KernelInfo)> {
        let name = self.units[symbol.0].index.describe(symbol.1);
        let Some(symbol) = self.definition(symbol) else { invalid!("the block `{name}` is not defined") };
        let key = (symbol, literal);
        let known = self.blocks.borrow().iter().find(|(other, _)| *other == key).map(|&(_, index)| index);
        let index = known.unwrap_or(self.kernels.borrow().len() as u32);
        if known.is_none() {
            let block = read(self, symbol, &name, Some(&key.1))?;
            self.kernels.borrow_mut().push(block);
            self.blocks.borrow_mut().push((key, index));
        }
        Ok((index, self.kernels.borrow()[index as usize].0.clone()))
    }
}

/// Adds one kernel that calls each of `functions` in turn, and gives its place among the kernels.
pub fn add_initialiser(symbols: &Symbols, functions: &[Symbol]) -> Result<usize> {
    let (b, name) = (Builder::new(Function::default()), "<initialiser>");
    for &symbol in functions {
        symbols.function(symbol)?.call(&b, &[]).map_err(|error| error.within(name))?;
    }
    b.terminate(Terminator::Return(Vec::new()));
    let mut kernels = symbols.kernels.borrow_mut();
    kernels.push((KernelInfo { name: name.into(), ..KernelInfo::default() }, b.finish()));
    Ok(kernels.len() - 1)
}

/// A block has a `literal`, and takes it by value.
pub fn read(
    symbols: &Symbols,
    symbol: Symbol,
    name: &str,
    literal: Option<&Literal>,
) -> Result<(KernelInfo, Function)> {
    let unit = &symbols.units[symbol.0];
    let mut info = KernelInfo { name: name.into(), is_block: literal.is_some(), ..KernelInfo::default() };
    read_attributes(unit, symbol.1, &mut info)?;
    info.narrow_sub_group_size = narrow_sub_group_size(symbols, &info)?;
    if let Some(hint) = &mut info.vector_type_hint {
        hint.insert_str(0, &source_strings(unit, &format!("vec_type_hint_prefix.{name}.")).concat());
    }
    let mut type_names = source_strings(unit, &format!("kernel_arg_type.{name}.")).into_iter();
    let mut qualifiers = source_strings(unit, &format!("kernel_arg_type_qual.{name}.")).into_iter();
    let b = Builder::new(Function::default());
    let mut values: Vec<Expr> = Vec::new();
    for param in unit.function(symbol.1)?.filter(|inst| inst.op == Op::FunctionParameter) {
        let (ty, id) = (param.word(0)?, param.word(1)?);
        let literal = literal.filter(|_| info.arguments.is_empty()).map(|literal| literal.bytes);
        let (kind, size, align) =
            literal.map_or_else(|| classify(unit, ty, id), |size| Ok((ArgumentKind::Value, size, 8)))?;
        if info.is_block && literal.is_none() && !matches!(kind, ArgumentKind::Local { .. }) {
            invalid!("an enqueued block takes an argument that is not a `local` pointer");
        }
        let offset = info.argument_bytes.next_multiple_of(align);
        info.argument_bytes = offset.saturating_add(size);
        if info.argument_bytes > limits::ARGUMENT_BYTES {
            return Err(Error::Limit(format!("the arguments take more than {} bytes", limits::ARGUMENT_BYTES)));
        }
        match kind {
            ArgumentKind::Value if literal.is_some() || unit.index.decorations(id).by_value => {
                values.push(private_copy(&b, offset, size))
            }
            ArgumentKind::Value => {
                let whole = private_copy(&b, offset & !3, size + offset % 4).offset(offset % 4);
                values.extend(super::memory::load(&unit.types, ty, Access::new(Space::Private, align), whole)?);
            }
            ArgumentKind::Image { .. } | ArgumentKind::Sampler => {
                values.push(b.u64(ir::ARGUMENT_HANDLE | info.arguments.len() as u64));
            }
            ArgumentKind::Queue => values.push(parameters::read(&b, offset, Ty::I64)),
            _ => values.push(b.emit(ir::Op::Argument(info.arguments.len() as u32), Ty::I64, &[])),
        }
        let qualifiers = qualifiers.next().unwrap_or_else(|| decorated_qualifiers(unit, id));
        info.arguments.push(Argument {
            kind,
            offset,
            size,
            name: unit.index.name(id),
            type_name: type_names.next(),
            qualifiers,
        });
    }
    if info.is_block && info.arguments.is_empty() {
        invalid!("an enqueued block does not take its literal");
    }
    for &(offset, kind) in literal.iter().flat_map(|literal| &literal.handles) {
        let handle = b.u64(ir::ARGUMENT_HANDLE | info.arguments.len() as u64);
        b.store(Access::new(Space::Private, 8), values[0].offset(offset), handle);
        let size = if kind == ArgumentKind::Sampler { 4 } else { 0 };
        info.arguments.push(Argument { kind, offset, size, name: None, type_name: None, qualifiers: String::new() });
    }
    info.argument_bytes = info.argument_bytes.next_multiple_of(4);
    symbols.function(symbol)?.call(&b, &values)?;
    b.terminate(Terminator::Return(Vec::new()));
    Ok((info, b.finish()))
}

/// Intel's compiler fits the sub-groups to the rows of a required work-group, and code for its extension relies on that.
fn narrow_sub_group_size(symbols: &Symbols, info: &KernelInfo) -> Result<Option<u32>> {
    let features = &symbols.target.features;
    let is_offered = |size: &u32| features.sub_group_sizes().any(|offered| offered == *size);
    if let Some(size) = info.required_sub_group_size.filter(|size| !is_offered(size)) {
        let offered: Vec<_> = features.sub_group_sizes().collect();
        unsupported!("sub-groups of {size} on this device, which has the sizes {offered:?}");
    }
    let is_for_intel = || symbols.units.iter().any(|unit| unit.index.uses_intel_sub_groups);
    let row =
        info.required_local_size.map(|[row, ..]| row).filter(|row| *row >= 8 && is_offered(row) && is_for_intel());
    Ok(info.required_sub_group_size.or(row).filter(|&size| Some(size) != features.sub_group_size))
}

/// How a parameter is passed, and its size and alignment in the parameter block.
fn classify(unit: &Unit, ty: u32, id: u32) -> Result<(ArgumentKind, u32, u32)> {
    let (declared, decorations) = (unit.types.get(ty)?, unit.index.decorations(id));
    let (space, pointee) = match declared.kind {
        Kind::Pointer { space, pointee } => (space, pointee),
        Kind::Image { shape, access } => return Ok((ArgumentKind::Image { shape, access }, 0, 1)),
        Kind::Sampler => return Ok((ArgumentKind::Sampler, 4, 4)),
        Kind::Pipe { writes } => return Ok((ArgumentKind::Pipe { writes }, 8, 8)),
        Kind::Queue => return Ok((ArgumentKind::Queue, 8, 8)),
        _ => return Ok((ArgumentKind::Value, declared.size, declared.align.min(8))),
    };
    let pointee = pointee.map(|pointee| unit.types.get(pointee)).transpose()?;
    Ok(match (space, pointee) {
        (Space::Global, _) => (ArgumentKind::Global, 8, 8),
        (Space::Constant, _) => (ArgumentKind::Constant, 8, 8),
        (Space::Local, _) => {
            let align = decorations.align.or(pointee.map(|pointee| pointee.align)).unwrap_or(GREATEST_ALIGN);
            (ArgumentKind::Local { align: align.max(LEAST_LOCAL_ALIGN) }, 4, 4)
        }
        (Space::Private, Some(pointee)) if decorations.by_value => {
            (ArgumentKind::Value, pointee.size, pointee.align.clamp(4, 8))
        }
        _ => invalid!("a kernel cannot take a private or generic pointer"),
    })
}

/// Private memory that holds `size` bytes from the word at `offset` of the parameter block.
fn private_copy(b: &Builder, offset: u32, size: u32) -> Expr<'_> {
    let slot = b.slot(size.next_multiple_of(4), 8);
    for at in (0..size).step_by(4) {
        b.store(Access::new(Space::Private, 4), slot.offset(at), parameters::read(b, offset + at, Ty::I32));
    }
    slot
}

fn decorated_qualifiers(unit: &Unit, id: u32) -> String {
    let found = unit.index.decorations(id);
    let all = [(found.no_write, "const"), (found.no_alias, "restrict"), (found.volatile, "volatile")];
    all.iter().filter(|(present, _)| *present).map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}

/// Producers keep what the source said of the arguments in a string: a prefix, then one item and a comma for each.
fn source_strings(unit: &Unit, prefix: &str) -> Vec<String> {
    let list = unit.index.strings.iter().find_map(|text| text.strip_prefix(prefix));
    // The commas between a template's arguments end no item.
    let mut depth = 0;
    let ends_item = |c: char| {
        depth += i32::from("<(".contains(c)) - i32::from(">)".contains(c));
        c == ',' && depth <= 0
    };
    list.unwrap_or_default().split_terminator(ends_item).map(String::from).collect()
}

fn read_attributes(unit: &Unit, id: u32, info: &mut KernelInfo) -> Result<()> {
    for &at in unit.index.execution_modes.get(&id).into_iter().flatten() {
        let inst = unit.index.instruction(at)?;
        let extent = |index: usize| match inst.op {
            Op::ExecutionModeId => unit.integer(inst.word(index)?).map(|extent| extent as u32),
            _ => inst.word(index),
        };
        let size = || Ok::<_, Error>([extent(2)?, extent(3)?, extent(4)?]);
        match ExecutionMode::from_u32(inst.word(1)?) {
            Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId) if size()?.contains(&0) => {
                invalid!("the required work-group size is empty")
            }
            Some(ExecutionMode::LocalSize | ExecutionMode::LocalSizeId) => info.required_local_size = Some(size()?),
            Some(ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId) => info.local_size_hint = Some(size()?),
            Some(ExecutionMode::SubgroupSize) => info.required_sub_group_size = Some(extent(2)?),
            Some(ExecutionMode::SubgroupsPerWorkgroup | ExecutionMode::SubgroupsPerWorkgroupId) => {
                info.required_sub_groups = Some(extent(2)?);
            }
            Some(ExecutionMode::VecTypeHint) => {
                let (scalar, lanes) = (inst.word(2)? & 0xffff, inst.word(2)? >> 16);
                let name = ["char", "short", "int", "long", "half", "float", "double"].get(scalar as usize);
                info.vector_type_hint =
                    name.map(|name| if lanes > 1 { format!("{name}{lanes}") } else { name.to_string() });
            }
            _ => {}
        }
    }
    Ok(())
}
