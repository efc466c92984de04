//! An index of one module, made in a single pass.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, BuiltIn, Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op};

use super::binary::{self, HEADER_WORDS, Instruction};
use crate::MathOptions;
use crate::error::{Result, invalid, unsupported};

/// A Kernel SPIR-V module whose structure has been checked. Clones share its words.
#[derive(Clone)]
pub struct Module {
    pub(super) index: Arc<Index>,
    pub(super) math: MathOptions,
    pub(super) specialised: FxHashMap<u32, u64>,
}

impl Module {
    /// Reads a module of either byte order.
    pub fn new(bytes: &[u8], math: MathOptions) -> Result<Self> {
        Ok(Self { index: Arc::new(Index::new(binary::words(bytes)?)?), math, specialised: FxHashMap::default() })
    }

    /// The size in bytes of the specialisation constant `id`, if the module has it.
    pub fn spec_constant_size(&self, id: u32) -> Option<usize> {
        self.index.spec_constant_sizes.get(&id).copied()
    }

    /// Overrides the specialisation constant `id` with the low bits of `value`.
    pub fn specialise(&mut self, id: u32, value: u64) {
        self.specialised.insert(id, value);
    }
}

#[derive(Clone, Default)]
pub struct Decorations {
    pub linkage: Option<(String, LinkageType)>,
    pub align: Option<u32>,
    pub built_in: Option<BuiltIn>,
    pub spec_id: Option<u32>,
    pub rounding: Option<u32>,
    pub saturated: bool,
    pub packed: bool,
    pub by_value: bool,
    pub no_alias: bool,
    pub no_write: bool,
    pub volatile: bool,
}

#[derive(Default)]
pub struct Index {
    pub words: Vec<u32>,
    pub names: FxHashMap<u32, usize>,
    pub strings: Vec<String>,
    pub instruction_sets: FxHashMap<u32, String>,
    pub decorations: FxHashMap<u32, Decorations>,
    /// Each kernel's function and name.
    pub entry_points: Vec<(u32, String)>,
    /// The positions of each function's execution modes.
    pub execution_modes: FxHashMap<u32, Vec<usize>>,
    /// The positions of the types, constants and variables.
    pub declarations: Vec<usize>,
    pub functions: FxHashMap<u32, Range<usize>>,
    pub uses_intel_sub_groups: bool,
    spec_constant_sizes: FxHashMap<u32, usize>,
    undecorated: Decorations,
}

impl Index {
    fn new(words: Vec<u32>) -> Result<Self> {
        let mut index = Self::default();
        let mut scalar_sizes = FxHashMap::default();
        let (mut at, mut open_function, mut has_memory_model) = (HEADER_WORDS, None, false);
        while at < words.len() {
            let inst = Instruction::at(&words, at)?;
            match (inst.op, open_function) {
                (Op::Function, None) => open_function = Some((inst.word(1)?, at)),
                (Op::FunctionEnd, Some((id, start))) => {
                    index.functions.insert(id, start..at);
                    open_function = None;
                }
                (Op::Function | Op::FunctionEnd, _) => invalid!("functions overlap at word {at}"),
                (_, Some(_)) => {}
                (Op::MemoryModel, None) => match AddressingModel::from_u32(inst.word(0)?) {
                    Some(AddressingModel::Physical64) => has_memory_model = true,
                    Some(AddressingModel::Physical32) => unsupported!("32-bit addresses; compile for spirv64"),
                    _ => invalid!("the module is not Kernel SPIR-V: it has no physical addresses"),
                },
                (_, None) => index.add(inst, at, &mut scalar_sizes)?,
            }
            at += inst.length();
        }
        if open_function.is_some() || !has_memory_model {
            invalid!("the module is cut short");
        }
        if let Some((_, name)) = index.entry_points.iter().find(|(id, _)| !index.functions.contains_key(id)) {
            invalid!("the module is cut short: the kernel `{name}` has no function");
        }
        let mut linked = index.decorations.values().filter_map(|found| found.linkage.as_ref());
        index.uses_intel_sub_groups |= linked.any(|(name, _)| name.contains("intel_sub_group_"));
        index.words = words;
        Ok(index)
    }

    fn add(&mut self, inst: Instruction, at: usize, scalar_sizes: &mut FxHashMap<u32, usize>) -> Result<()> {
        match inst.op {
            Op::Name => drop(self.names.insert(inst.word(0)?, at)),
            Op::String => self.strings.push(inst.string(1)?.0),
            Op::Extension => self.uses_intel_sub_groups |= inst.string(0)?.0 == "SPV_INTEL_subgroups",
            Op::ExtInstImport => drop(self.instruction_sets.insert(inst.word(0)?, inst.string(1)?.0)),
            Op::EntryPoint if inst.word(0)? != spirv::ExecutionModel::Kernel as u32 => {
                invalid!("an entry point is not a kernel")
            }
            Op::EntryPoint => self.entry_points.push((inst.word(1)?, inst.string(2)?.0)),
            Op::ExecutionMode | Op::ExecutionModeId => self.execution_modes.entry(inst.word(0)?).or_default().push(at),
            Op::Decorate => self.decorations.entry(inst.word(0)?).or_default().add(inst)?,
            Op::GroupDecorate => {
                let group = self.decorations(inst.word(0)?).clone();
                inst.rest(1).iter().for_each(|&id| self.decorations.entry(id).or_default().merge(&group));
            }
            Op::TypeInt | Op::TypeFloat | Op::TypeBool => {
                scalar_sizes.insert(inst.word(0)?, inst.word(1).map_or(1, |bits| bits.div_ceil(8) as usize));
                self.declarations.push(at);
            }
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                // An override has at most 64 bits.
                let size = scalar_sizes.get(&inst.word(0)?).copied().filter(|&size| size <= 8);
                self.spec_constant_sizes.extend(self.decorations(inst.word(1)?).spec_id.zip(size));
                self.declarations.push(at);
            }
            _ => self.declarations.push(at),
        }
        Ok(())
    }

    pub fn instruction(&self, at: usize) -> Result<Instruction<'_>> {
        Instruction::at(&self.words, at)
    }

    pub fn instructions(&self, Range { mut start, end }: Range<usize>) -> impl Iterator<Item = Instruction<'_>> {
        std::iter::from_fn(move || {
            let inst = self.instruction(start).ok().filter(|_| start < end)?;
            start += inst.length();
            Some(inst)
        })
    }

    pub fn decorations(&self, id: u32) -> &Decorations {
        self.decorations.get(&id).unwrap_or(&self.undecorated)
    }

    pub fn has_mode(&self, function: u32, mode: ExecutionMode) -> bool {
        let is_it = |&at: &usize| self.instruction(at).and_then(|inst| inst.word(1)) == Ok(mode as u32);
        self.execution_modes.get(&function).is_some_and(|modes| modes.iter().any(is_it))
    }

    pub fn name(&self, id: u32) -> Option<String> {
        Some(self.instruction(*self.names.get(&id)?).ok()?.string(1).ok()?.0)
    }

    /// What to call a function or variable in a message.
    pub fn describe(&self, id: u32) -> String {
        let linked = self.decorations(id).linkage.as_ref().map(|(name, _)| name.clone());
        let kernel = || self.entry_points.iter().find(|entry| entry.0 == id).map(|entry| entry.1.clone());
        let name = linked.or_else(kernel).or_else(|| self.name(id)).unwrap_or_else(|| format!("%{id}"));
        name.trim_start_matches("__clang_ocl_kern_imp_").into()
    }
}

impl Decorations {
    fn add(&mut self, inst: Instruction) -> Result<()> {
        match Decoration::from_u32(inst.word(1)?) {
            Some(Decoration::LinkageAttributes) => {
                let (name, next) = inst.string(2)?;
                let Some(kind) = LinkageType::from_u32(inst.word(next)?) else {
                    invalid!("`{name}` has no linkage type")
                };
                self.linkage = Some((name, kind));
            }
            Some(Decoration::Alignment) => self.align = Some(inst.word(2)?).filter(|align| align.is_power_of_two()),
            Some(Decoration::BuiltIn) => self.built_in = BuiltIn::from_u32(inst.word(2)?),
            Some(Decoration::SpecId) => self.spec_id = Some(inst.word(2)?),
            Some(Decoration::FPRoundingMode) => self.rounding = Some(inst.word(2)?),
            Some(Decoration::SaturatedConversion) => self.saturated = true,
            Some(Decoration::CPacked) => self.packed = true,
            Some(Decoration::Restrict) => self.no_alias = true,
            Some(Decoration::Volatile) => self.volatile = true,
            Some(Decoration::FuncParamAttr) => match FunctionParameterAttribute::from_u32(inst.word(2)?) {
                Some(FunctionParameterAttribute::ByVal) => self.by_value = true,
                Some(FunctionParameterAttribute::NoAlias) => self.no_alias = true,
                Some(FunctionParameterAttribute::NoWrite) => self.no_write = true,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn merge(&mut self, group: &Self) {
        let Self {
            linkage,
            align,
            built_in,
            spec_id,
            rounding,
            saturated,
            packed,
            by_value,
            no_alias,
            no_write,
            volatile,
        } = group;
        self.linkage = self.linkage.take().or_else(|| linkage.clone());
        self.align = self.align.max(*align);
        self.built_in = self.built_in.or(*built_in);
        self.spec_id = self.spec_id.or(*spec_id);
        self.rounding = self.rounding.or(*rounding);
        self.saturated |= saturated;
        self.packed |= packed;
        self.by_value |= by_value;
        self.no_alias |= no_alias;
        self.no_write |= no_write;
        self.volatile |= volatile;
    }
}
