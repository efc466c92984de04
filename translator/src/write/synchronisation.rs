//! Atomics, barriers, clocks and sub-group operations.

use spirv::{Capability, GroupOperation, MemorySemantics, Op as Spv};

use super::Writer;
use super::arithmetic::REARRANGING;
use super::memory::atomic_element;
use crate::Quirk;
use crate::ir::{Atomic, AtomicOp, Barrier, Combine, Inst, Op, Scan, Scope, Space, Ty};

impl Writer<'_> {
    /// An instruction without a result gives 0.
    pub(super) fn synchronisation(&mut self, inst: &Inst, args: &[u32]) -> Option<u32> {
        let (op, capability, operands) = match inst.op {
            Op::Atomic(atomic) => return Some(self.atomic(atomic, inst, args)),
            Op::Barrier(barrier) => {
                self.barrier(barrier);
                return Some(0);
            }
            Op::Clock(scope) => return Some(self.clock(scope)),
            Op::Elect => (Spv::GroupNonUniformElect, Capability::GroupNonUniform, Vec::new()),
            Op::Ballot => (Spv::GroupNonUniformBallot, Capability::GroupNonUniformBallot, args.to_vec()),
            Op::BroadcastFirst => {
                (Spv::GroupNonUniformBroadcastFirst, Capability::GroupNonUniformBallot, args.to_vec())
            }
            Op::Shuffle => (Spv::GroupNonUniformShuffle, Capability::GroupNonUniformShuffle, args.to_vec()),
            Op::Reduce(combine, scan, 0) => {
                let operation = match scan {
                    Scan::Reduce => GroupOperation::Reduce,
                    Scan::Inclusive => GroupOperation::InclusiveScan,
                    Scan::Exclusive => GroupOperation::ExclusiveScan,
                };
                (reduction(combine, inst.ty), Capability::GroupNonUniformArithmetic, vec![operation as u32, args[0]])
            }
            Op::Reduce(combine, _, cluster) => {
                let operands = vec![GroupOperation::ClusteredReduce as u32, args[0], self.module.u32(cluster.into())];
                (reduction(combine, inst.ty), Capability::GroupNonUniformClustered, operands)
            }
            _ => return None,
        };
        self.module.require(capability);
        let ty = if inst.ty == Ty::Tuple { self.module.vector(Ty::I32, 4) } else { self.module.scalar(inst.ty) };
        let scope = self.scope(Scope::SubGroup);
        let id = self.module.compute(op, ty, &[vec![scope], operands].concat());
        self.preserve_specials(inst, id, REARRANGING);
        Some(id)
    }

    fn scope(&mut self, scope: Scope) -> u32 {
        if scope == Scope::SubGroup {
            self.module.require(Capability::GroupNonUniform);
        }
        self.module.u32(match scope {
            Scope::WorkItem => spirv::Scope::Invocation,
            Scope::SubGroup => spirv::Scope::Subgroup,
            Scope::WorkGroup => spirv::Scope::Workgroup,
            Scope::Device => spirv::Scope::Device,
        } as u32)
    }

    /// A sub-group's clock needs no sub-group operations.
    fn clock(&mut self, scope: Scope) -> u32 {
        let module = &mut self.module;
        module.extension("SPV_KHR_shader_clock");
        module.require(Capability::ShaderClockKHR);
        let scope = if scope == Scope::SubGroup { spirv::Scope::Subgroup } else { spirv::Scope::Device };
        let (words, scope) = (module.vector(Ty::I32, 2), module.u32(scope as u32));
        module.compute(Spv::ReadClockKHR, words, &[scope])
    }

    fn barrier(&mut self, barrier: Barrier) {
        let mut semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        semantics.set(MemorySemantics::UNIFORM_MEMORY, barrier.global);
        semantics.set(MemorySemantics::IMAGE_MEMORY, barrier.global && self.images.any_shared());
        semantics.set(
            MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE,
            self.job.target.features.vulkan_memory_model,
        );
        let (memory, semantics) = (self.scope(barrier.memory), self.module.u32(semantics.bits()));
        // That driver's lanes never part, so they need only the fence.
        let are_in_step = barrier.execution == Scope::SubGroup && self.job.target.quirks.has(Quirk::SubGroupBarrier);
        if barrier.execution == Scope::WorkItem || are_in_step {
            self.module.statement(Spv::MemoryBarrier, &[memory, semantics]);
        } else {
            self.has_barrier = true;
            let execution = self.scope(barrier.execution);
            self.module.statement(Spv::ControlBarrier, &[execution, memory, semantics]);
        }
    }

    fn atomic(&mut self, atomic: Atomic, inst: &Inst, args: &[u32]) -> u32 {
        let element = atomic_element(self.func, inst, atomic.space);
        let pointer = self.pointer(element, inst.args[0]);
        let scope = self.scope(if atomic.space == Space::Local { Scope::WorkGroup } else { atomic.scope });
        let module = &mut self.module;
        if element.ty == Ty::I64 {
            module.require(Capability::Int64Atomics);
        }
        let relaxed = module.u32(MemorySemantics::RELAXED.bits());
        let mut operands = [&[pointer, scope, relaxed], &args[1..]].concat();
        let op = match atomic.op {
            AtomicOp::Store => {
                module.statement(Spv::AtomicStore, &operands);
                return 0;
            }
            AtomicOp::CompareExchange => {
                operands.insert(3, relaxed);
                Spv::AtomicCompareExchange
            }
            AtomicOp::FloatAdd => {
                module.extension("SPV_EXT_shader_atomic_float_add");
                module.require(Capability::AtomicFloat32AddEXT);
                Spv::AtomicFAddEXT
            }
            AtomicOp::Load => Spv::AtomicLoad,
            AtomicOp::Exchange => Spv::AtomicExchange,
            AtomicOp::Add => Spv::AtomicIAdd,
            AtomicOp::And => Spv::AtomicAnd,
            AtomicOp::Or => Spv::AtomicOr,
            AtomicOp::Xor => Spv::AtomicXor,
            AtomicOp::SignedMin => Spv::AtomicSMin,
            AtomicOp::SignedMax => Spv::AtomicSMax,
            AtomicOp::UnsignedMin => Spv::AtomicUMin,
            AtomicOp::UnsignedMax => Spv::AtomicUMax,
        };
        let ty = module.scalar(inst.ty);
        module.compute(op, ty, &operands)
    }
}

fn reduction(combine: Combine, ty: Ty) -> Spv {
    match (combine, ty.is_float()) {
        (Combine::Add, true) => Spv::GroupNonUniformFAdd,
        (Combine::Mul, true) => Spv::GroupNonUniformFMul,
        (Combine::Min, true) => Spv::GroupNonUniformFMin,
        (Combine::Max, true) => Spv::GroupNonUniformFMax,
        (Combine::Add, false) => Spv::GroupNonUniformIAdd,
        (Combine::Mul, false) => Spv::GroupNonUniformIMul,
        (Combine::Min, false) => Spv::GroupNonUniformSMin,
        (Combine::Max, false) => Spv::GroupNonUniformSMax,
        (Combine::UnsignedMin, _) => Spv::GroupNonUniformUMin,
        (Combine::UnsignedMax, _) => Spv::GroupNonUniformUMax,
        (Combine::And, _) => Spv::GroupNonUniformBitwiseAnd,
        (Combine::Or, _) => Spv::GroupNonUniformBitwiseOr,
        (Combine::Xor, _) => Spv::GroupNonUniformBitwiseXor,
    }
}
