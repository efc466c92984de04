//! Reads and writes of global memory, the local arena and the private arrays.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Capability, Decoration, MemoryAccess, Op as Spv, StorageClass};

use super::Writer;
use crate::Quirk;
use crate::abi::{ArgumentKind, LOCAL_ARENA_SPEC_ID, Shader};
use crate::ir::{Element, Function, Inst, Mutability, Op, SlotId, Space, Ty, Value};
use crate::job::Job;

pub struct Memory {
    /// The variable of each private array, and of each view of the arena.
    arrays: FxHashMap<(Space, SlotId, Ty, u8), u32>,
    /// The block through which each type is reached in global memory, by its member's decoration and whether that is
    /// an array.
    blocks: FxHashMap<(u32, Option<Decoration>, bool), u32>,
    /// The arena's size, or its least if arguments add to it.
    arena_bytes: u32,
    arena_is_sized_at_launch: bool,
    /// Whether the arena is accessed as several types.
    arena_has_views: bool,
    /// Whether fences must order the accesses to local memory, and to global memory.
    orders_local: bool,
    orders_global: bool,
}

/// The element that an atomic works on.
pub fn atomic_element(func: &Function, inst: &Inst, space: Space) -> Element {
    Element { space, ty: inst.args.get(1).map_or(inst.ty, |&operand| func[operand].ty), lanes: 1, ..Element::default() }
}

impl Memory {
    pub fn new(func: &Function, job: &Job, shader: &Shader) -> Self {
        let mut views = FxHashSet::default();
        let (mut orders_local, mut orders_global) = (false, false);
        for inst in func.instructions().map(|value| &func[value]) {
            let element = match inst.op {
                Op::Read(element) | Op::Write(element) => element,
                Op::Atomic(atomic) => atomic_element(func, inst, atomic.space),
                Op::Barrier(barrier) => {
                    (orders_local, orders_global) = (true, orders_global || barrier.global);
                    continue;
                }
                _ => continue,
            };
            views.extend((element.space == Space::Local).then_some((element.ty, element.lanes)));
        }
        Self {
            arrays: FxHashMap::default(),
            blocks: FxHashMap::default(),
            arena_bytes: shader.local_bytes.max(1).next_multiple_of(16),
            arena_is_sized_at_launch: job
                .kernel
                .arguments
                .iter()
                .any(|arg| matches!(arg.kind, ArgumentKind::Local { .. })),
            arena_has_views: views.len() > 1 || views.iter().any(|(ty, _)| ty.bytes() < 4),
            orders_local,
            orders_global,
        }
    }
}

impl Writer<'_> {
    /// A write gives 0.
    pub(super) fn access(&mut self, inst: &Inst, args: &[u32]) -> Option<u32> {
        match inst.op {
            Op::Read(element) => Some(self.read(element, inst.args[0])),
            Op::Write(element) => {
                let ty = self.module.vector(element.ty, element.lanes.into());
                let value = match &args[1..] {
                    [word] if element.ty.bytes() < 4 => self.narrowed(*word, element.ty),
                    [value] => *value,
                    lanes => self.module.compute(Spv::CompositeConstruct, ty, lanes),
                };
                let pointer = self.pointer(element, inst.args[0]);
                let operands = self.memory_operands(element, MemoryAccess::MAKE_POINTER_AVAILABLE);
                self.module.statement(Spv::Store, &[vec![pointer, value], operands].concat());
                Some(0)
            }
            _ => None,
        }
    }

    fn narrowed(&mut self, mut word: u32, to: Ty) -> u32 {
        let module = &mut self.module;
        // The driver does not see through a field.
        if to == Ty::I16 && self.job.target.quirks.has(Quirk::ShortStore) {
            let (ty, field) = (module.scalar(Ty::I32), [word, module.u32(0), module.u32(16)]);
            word = module.compute(Spv::BitFieldUExtract, ty, &field);
        }
        let ty = module.scalar(to);
        module.compute(Spv::UConvert, ty, &[word])
    }

    fn read(&mut self, element: Element, position: Value) -> u32 {
        let (ty, word) = (self.module.vector(element.ty, element.lanes.into()), self.module.scalar(Ty::I32));
        let pointer = self.pointer(element, position);
        let operands = self.memory_operands(element, MemoryAccess::MAKE_POINTER_VISIBLE);
        let value = self.module.compute(Spv::Load, ty, &[vec![pointer], operands].concat());
        if element.ty.bytes() < 4 { self.module.compute(Spv::UConvert, word, &[value]) } else { value }
    }

    fn is_ordered(&self, element: Element) -> bool {
        match (element.mutability, element.space) {
            (Mutability::ReadOnly, _) | (_, Space::Private) => false,
            (Mutability::Volatile, _) => true,
            (_, Space::Local) => self.memory.orders_local,
            _ => self.memory.orders_global,
        }
    }

    /// `flush` is how a volatile access reaches other work-items at once.
    fn memory_operands(&mut self, element: Element, flush: MemoryAccess) -> Vec<u32> {
        let (mut flags, mut operands) = (MemoryAccess::NONE, Vec::new());
        let volatile = element.mutability == Mutability::Volatile && element.space != Space::Private;
        flags.set(MemoryAccess::VOLATILE, volatile);
        if element.space == Space::Global {
            flags |= MemoryAccess::ALIGNED;
            operands.push(element.bytes());
        }
        if self.job.target.features.vulkan_memory_model && self.is_ordered(element) {
            flags |= MemoryAccess::NON_PRIVATE_POINTER;
            if volatile {
                flags |= flush;
                let scope = if element.space == Space::Local { spirv::Scope::Workgroup } else { spirv::Scope::Device };
                operands.push(self.module.u32(scope as u32));
            }
        }
        if flags.is_empty() { operands } else { [vec![flags.bits()], operands].concat() }
    }

    /// `position` is an address or an index.
    pub(super) fn pointer(&mut self, element: Element, position: Value) -> u32 {
        let ty = self.module.vector(element.ty, element.lanes.into());
        if self.func[position].op == Op::Index(element.bytes()) {
            return self.indexed_pointer(element, ty, position);
        }
        let (zero, position) = (self.module.u32(0), self.id(position));
        let (class, chain) = match element.space {
            Space::Private => (StorageClass::Function, vec![self.array(element, ty), position]),
            Space::Local if self.memory.arena_has_views => {
                (StorageClass::Workgroup, vec![self.array(element, ty), zero, position])
            }
            Space::Local => (StorageClass::Workgroup, vec![self.array(element, ty), position]),
            _ => {
                let block = self.global_block(element, ty, false);
                (StorageClass::PhysicalStorageBuffer, vec![self.module.pointer_at(position, block), zero])
            }
        };
        let pointer = self.module.pointer(class, ty);
        self.module.compute(Spv::AccessChain, pointer, &chain)
    }

    /// Mesa keeps an index apart from its base only in an access chain, and as a word only if that is in bounds.
    fn indexed_pointer(&mut self, element: Element, ty: u32, address: Value) -> u32 {
        let [base, mut index] = [0, 1].map(|operand| self.id(self.func[address].args[operand]));
        let (block, module) = (self.global_block(element, ty, true), &mut self.module);
        // SPIR-V's indices are signed, and one of bytes may have all 32 bits.
        if element.bytes() == 1 {
            let long = module.scalar(Ty::I64);
            index = module.compute(Spv::UConvert, long, &[index]);
        }
        let chain = [module.pointer_at(base, block), module.u32(0), index];
        let pointer = module.pointer(StorageClass::PhysicalStorageBuffer, ty);
        module.compute(Spv::InBoundsAccessChain, pointer, &chain)
    }

    /// A pointer to a block of one `ty`, or of an array: only a member can say that it is read-only or coherent.
    fn global_block(&mut self, element: Element, ty: u32, is_array: bool) -> u32 {
        let decoration = match element.mutability {
            Mutability::ReadOnly => Some(Decoration::NonWritable),
            _ => (!self.job.target.features.vulkan_memory_model && self.is_ordered(element))
                .then_some(Decoration::Coherent),
        };
        let module = &mut self.module;
        match element.ty {
            Ty::I8 => module.require_from(Capability::StorageBuffer8BitAccess, "SPV_KHR_8bit_storage", 5),
            Ty::I16 => module.require_from(Capability::StorageBuffer16BitAccess, "SPV_KHR_16bit_storage", 3),
            _ => {}
        }
        *self.memory.blocks.entry((ty, decoration, is_array)).or_insert_with(|| {
            let (pointer, class) = (module.id(), StorageClass::PhysicalStorageBuffer as u32);
            // `spirv-val` takes a cast to any other pointer for arithmetic on the narrow type.
            if !module.int64 && element.ty.bytes() < 4 {
                module.globals.push(Spv::TypeForwardPointer, &[pointer, class]);
            }
            let mut member = ty;
            if is_array {
                member = module.new_type(Spv::TypeRuntimeArray, &[ty]);
                module.decorate(member, Decoration::ArrayStride, &[element.bytes()]);
            }
            let block = module.block(&[(member, 0)]);
            decoration.into_iter().for_each(|decoration| module.decorate_member(block, 0, decoration, &[]));
            module.globals.push(Spv::TypePointer, &[pointer, class, block]);
            pointer
        })
    }

    fn array(&mut self, element: Element, ty: u32) -> u32 {
        let key = (element.space, element.slot, element.ty, element.lanes);
        if let Some(&variable) = self.memory.arrays.get(&key) {
            return variable;
        }
        let variable = if element.space == Space::Local {
            self.arena_view(element, ty)
        } else {
            let length = self.module.u32(self.func.slots[element.slot].size / element.ty.bytes());
            let array = self.module.shared_type(Spv::TypeArray, &[ty, length]);
            self.module.variable(StorageClass::Function, array)
        };
        self.memory.arrays.insert(key, variable);
        variable
    }

    fn arena_view(&mut self, element: Element, ty: u32) -> u32 {
        let (module, memory) = (&mut self.module, &self.memory);
        let stride = element.bytes();
        let length = if memory.arena_is_sized_at_launch {
            let operands =
                [Spv::UDiv as u32, module.spec_constant(LOCAL_ARENA_SPEC_ID, memory.arena_bytes), module.u32(stride)];
            let word = module.scalar(Ty::I32);
            module.shared_value(Spv::SpecConstantOp, word, &operands)
        } else {
            module.u32(memory.arena_bytes / stride)
        };
        let array = module.new_type(Spv::TypeArray, &[ty, length]);
        if !memory.arena_has_views {
            return module.variable(StorageClass::Workgroup, array);
        }
        module.extension("SPV_KHR_workgroup_memory_explicit_layout");
        let capabilities: &[Capability] = match element.ty {
            Ty::I8 => &[Capability::WorkgroupMemoryExplicitLayout8BitAccessKHR, Capability::Int8],
            Ty::I16 => &[Capability::WorkgroupMemoryExplicitLayout16BitAccessKHR, Capability::Int16],
            _ => &[],
        };
        capabilities
            .iter()
            .chain([&Capability::WorkgroupMemoryExplicitLayoutKHR])
            .for_each(|&needed| module.require(needed));
        module.decorate(array, Decoration::ArrayStride, &[stride]);
        let block = module.block(&[(array, 0)]);
        let variable = module.variable(StorageClass::Workgroup, block);
        module.decorate(variable, Decoration::Aliased, &[]);
        variable
    }
}
