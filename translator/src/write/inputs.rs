//! The built-in variables and the parameter block.

use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, Decoration, MemoryAccess, Op as Spv, StorageClass};

use super::Writer;
use super::module::Module;
use crate::abi::{FILTERS_SPEC_ID, LOCAL_SIZE_SPEC_IDS, Shader};
use crate::ir::{Function, Input, Inst, Op, Ty};

pub struct Inputs {
    built_ins: FxHashMap<BuiltIn, u32>,
    local_size: [u32; 3],
    /// The variable of the push constants, if the shader reads parameters.
    push_constants: u32,
    /// The offsets of its members, which are the words that are read. Empty if it holds the block's address.
    words: Vec<u32>,
    /// The type of a pointer to the block, if it is in memory.
    spilled: u32,
}

impl Inputs {
    pub fn new(module: &mut Module, func: &Function, shader: &Shader) -> Self {
        let local_size = LOCAL_SIZE_SPEC_IDS.map(|spec_id| module.spec_constant(spec_id, 1));
        let extent = module.vector(Ty::I32, 3);
        let size = module.new_value(Spv::SpecConstantComposite, extent, &local_size);
        module.decorate(size, Decoration::BuiltIn, &[BuiltIn::WorkgroupSize as u32]);
        let offset = |value| if let Op::Parameter(offset) = func[value].op { Some(offset) } else { None };
        let mut words: Vec<u32> = func.instructions().filter_map(offset).collect();
        words.sort_unstable();
        words.dedup();
        let (mut push_constants, mut spilled) = (0, 0);
        if !words.is_empty() {
            let mut members: Vec<_> = words.iter().map(|&offset| (module.scalar(Ty::I32), offset)).collect();
            if shader.spilled {
                (members, words) = (vec![(module.scalar(Ty::I64), 0)], Vec::new());
                spilled = pointer_to_words(module, shader.parameter_bytes / 4);
            }
            let block = module.block(&members);
            push_constants = module.variable(StorageClass::PushConstant, block);
        }
        Self { built_ins: FxHashMap::default(), local_size, push_constants, words, spilled }
    }
}

fn pointer_to_words(module: &mut Module, count: u32) -> u32 {
    let operands = [module.scalar(Ty::I32), module.u32(count)];
    let array = module.new_type(Spv::TypeArray, &operands);
    module.decorate(array, Decoration::ArrayStride, &[4]);
    let block = module.block(&[(array, 0)]);
    module.decorate_member(block, 0, Decoration::NonWritable, &[]);
    module.pointer(StorageClass::PhysicalStorageBuffer, block)
}

impl Writer<'_> {
    pub(super) fn input(&mut self, inst: &Inst) -> Option<u32> {
        match inst.op {
            Op::Parameter(offset) => Some(self.parameter(offset)),
            Op::Input(which, dimension) => Some(self.built_in(which, dimension)),
            _ => None,
        }
    }

    fn parameter(&mut self, offset: u32) -> u32 {
        if let Ok(member) = self.inputs.words.binary_search(&offset) {
            return self.push_constant(member as u32, Ty::I32);
        }
        let address = self.push_constant(0, Ty::I64);
        let module = &mut self.module;
        let chain = [module.pointer_at(address, self.inputs.spilled), module.u32(0), module.u32(offset / 4)];
        let word = module.scalar(Ty::I32);
        let pointer_type = module.pointer(StorageClass::PhysicalStorageBuffer, word);
        let pointer = module.compute(Spv::AccessChain, pointer_type, &chain);
        module.compute(Spv::Load, word, &[pointer, MemoryAccess::ALIGNED.bits(), 4])
    }

    fn push_constant(&mut self, member: u32, ty: Ty) -> u32 {
        let module = &mut self.module;
        let (ty, member) = (module.scalar(ty), module.u32(member));
        let pointer_type = module.pointer(StorageClass::PushConstant, ty);
        let pointer = module.compute(Spv::AccessChain, pointer_type, &[self.inputs.push_constants, member]);
        module.compute(Spv::Load, ty, &[pointer])
    }

    fn built_in(&mut self, which: Input, dimension: u8) -> u32 {
        let (built_in, lanes) = match which {
            Input::LocalId | Input::GlobalId if self.job.target.tuning.computed_ids > 0 => {
                return self.computed_id(which, dimension);
            }
            Input::LocalSize => return self.inputs.local_size[usize::from(dimension)],
            Input::Filters => return self.module.spec_constant(FILTERS_SPEC_ID, 0),
            Input::GlobalId => (BuiltIn::GlobalInvocationId, 3),
            Input::LocalId => (BuiltIn::LocalInvocationId, 3),
            Input::GroupId => (BuiltIn::WorkgroupId, 3),
            Input::GroupCount => (BuiltIn::NumWorkgroups, 3),
            Input::SubGroupId => (BuiltIn::SubgroupId, 1),
            Input::SubGroupLocalId => (BuiltIn::SubgroupLocalInvocationId, 1),
        };
        let (whole, module) = (self.load_built_in(built_in, lanes), &mut self.module);
        if lanes == 1 {
            module.require(Capability::GroupNonUniform);
            return whole;
        }
        let word = module.scalar(Ty::I32);
        module.compute(Spv::CompositeExtract, word, &[whole, dimension.into()])
    }

    /// The sizes are constants to the driver, so it makes shifts or products of these divisions.
    fn computed_id(&mut self, which: Input, dimension: u8) -> u32 {
        let (word, sizes, axis) = (self.module.scalar(Ty::I32), self.inputs.local_size, usize::from(dimension));
        let index = self.load_built_in(BuiltIn::LocalInvocationIndex, 1);
        let rest = sizes[..axis].iter().fold(index, |rest, &size| self.module.compute(Spv::UDiv, word, &[rest, size]));
        let local = self.module.compute(Spv::UMod, word, &[rest, sizes[axis]]);
        if which == Input::LocalId {
            return local;
        }
        let group = self.built_in(Input::GroupId, dimension);
        let first = self.module.compute(Spv::IMul, word, &[group, sizes[axis]]);
        self.module.compute(Spv::IAdd, word, &[first, local])
    }

    fn load_built_in(&mut self, built_in: BuiltIn, lanes: u32) -> u32 {
        let module = &mut self.module;
        let ty = module.vector(Ty::I32, lanes);
        let variable = *self.inputs.built_ins.entry(built_in).or_insert_with(|| {
            let variable = module.variable(StorageClass::Input, ty);
            module.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
            variable
        });
        module.compute(Spv::Load, ty, &[variable])
    }
}
