//! Barriers, atomics, clocks and group instructions, as the built-in functions that they are other spellings of.

use spirv::{GroupOperation, MemorySemantics, Op};

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use crate::builtins::Call;
use crate::builtins::atomic::{Operation, Target};
use crate::error::{Result, invalid};
use crate::ir::{self, AtomicOp, Barrier, Scope, Ty};

impl<'a: 'b, 'b> Reader<'a, 'b> {
    /// What is not a constant counts as the widest scope.
    pub fn scope(&mut self, id: u32) -> Result<Scope> {
        Ok(match self.scalar(id)?.constant().and_then(|scope| spirv::Scope::from_u32(scope as u32)) {
            Some(spirv::Scope::Workgroup) => Scope::WorkGroup,
            Some(spirv::Scope::Subgroup) => Scope::SubGroup,
            Some(spirv::Scope::Invocation) => Scope::WorkItem,
            _ => Scope::Device,
        })
    }

    /// What is not a constant counts as the strongest order on all memory.
    fn semantics(&mut self, id: u32) -> Result<MemorySemantics> {
        Ok(MemorySemantics::from_bits_retain(self.scalar(id)?.constant().map_or(u32::MAX, |bits| bits as u32)))
    }

    /// The pointer, scope and semantics that start at operand `first`.
    fn atomic_target(&mut self, inst: Instruction, first: usize) -> Result<Target<'b>> {
        let pointer = self.argument(inst.word(first)?)?;
        let order = self.semantics(inst.word(first + 2)?)?.into();
        Ok(Target { pointer: pointer.lane(0), space: pointer.space, order, scope: self.scope(inst.word(first + 1)?)? })
    }

    /// Reads the instructions of this kind that have no result.
    pub fn synchronising_statement(&mut self, inst: Instruction) -> Result<Option<()>> {
        let (execution, first) = match inst.op {
            Op::ControlBarrier => (self.scope(inst.word(0)?)?.min(Scope::WorkGroup), 1),
            Op::MemoryBarrier => (Scope::WorkItem, 0),
            Op::GroupWaitEvents => {
                self.cx.barrier(Barrier { execution: Scope::WorkGroup, memory: Scope::WorkGroup, global: true });
                return Ok(Some(()));
            }
            Op::SubgroupBlockWriteINTEL | Op::SubgroupImageBlockWriteINTEL => {
                let args = inst.rest(0).iter().map(|&id| self.argument(id)).collect::<Result<_>>()?;
                self.cx.expand(&Call {
                    name: "intel_sub_group_block_write",
                    args,
                    ty: Ty::Void,
                    lanes: 0,
                    odd_bits: None,
                })?;
                return Ok(Some(()));
            }
            Op::AtomicStore | Op::AtomicFlagClear => {
                let value = if inst.op == Op::AtomicStore { self.scalar(inst.word(3)?)? } else { self.b.u32(0) };
                self.atomic_target(inst, 0)?.apply(self.cx, Operation::Plain(AtomicOp::Store), value.ty(), &[value])?;
                return Ok(Some(()));
            }
            _ => return Ok(None),
        };
        let shared = MemorySemantics::CROSS_WORKGROUP_MEMORY | MemorySemantics::IMAGE_MEMORY;
        let global = self.semantics(inst.word(first + 1)?)?.intersects(shared);
        let memory = self.scope(inst.word(first)?)?;
        self.cx.check_meeting(execution)?;
        self.cx.barrier(Barrier { execution, memory, global });
        Ok(Some(()))
    }

    pub fn clock(&mut self, inst: Instruction) -> Outcome<'b> {
        if inst.op != Op::ReadClockKHR {
            return Ok(None);
        }
        let (scope, call) = (self.scope(inst.word(2)?)?, self.gather("OpReadClockKHR", inst.word(0)?, &[])?);
        crate::builtins::clock::read(self.cx, scope, &call).map(Some)
    }

    pub fn atomic(&mut self, inst: Instruction) -> Outcome<'b> {
        let op = match inst.op {
            Op::AtomicLoad => AtomicOp::Load,
            Op::AtomicExchange | Op::AtomicFlagTestAndSet => AtomicOp::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
            Op::AtomicIAdd | Op::AtomicISub | Op::AtomicIIncrement | Op::AtomicIDecrement => AtomicOp::Add,
            Op::AtomicSMin => AtomicOp::SignedMin,
            Op::AtomicSMax => AtomicOp::SignedMax,
            Op::AtomicUMin => AtomicOp::UnsignedMin,
            Op::AtomicUMax => AtomicOp::UnsignedMax,
            Op::AtomicAnd => AtomicOp::And,
            Op::AtomicOr => AtomicOp::Or,
            Op::AtomicXor => AtomicOp::Xor,
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => AtomicOp::FloatAdd,
            _ => return Ok(None),
        };
        let is_flag = inst.op == Op::AtomicFlagTestAndSet;
        let ty = if is_flag { Ty::I32 } else { self.unit.types.lane_type(inst.word(0)?)? };
        let operands = match inst.op {
            Op::AtomicLoad => Vec::new(),
            Op::AtomicIIncrement | Op::AtomicFlagTestAndSet => vec![self.b.constant(ty, 1)],
            Op::AtomicIDecrement => vec![self.b.constant(ty, u64::MAX)],
            Op::AtomicISub => vec![-self.scalar(inst.word(5)?)?],
            _ if op == AtomicOp::CompareExchange => vec![self.scalar(inst.word(6)?)?, self.scalar(inst.word(7)?)?],
            _ => vec![self.scalar(inst.word(5)?)?],
        };
        let operation = match inst.op {
            Op::AtomicFAddEXT => Operation::Float(ir::Op::FAdd),
            Op::AtomicFMinEXT => Operation::Float(ir::Op::FMin),
            Op::AtomicFMaxEXT => Operation::Float(ir::Op::FMax),
            _ => Operation::Plain(op),
        };
        let old = self.atomic_target(inst, 2)?.apply(self.cx, operation, ty, &operands)?;
        Ok(Some(vec![if is_flag { old.ne(0) } else { old }]))
    }

    pub fn group(&mut self, inst: Instruction) -> Outcome<'b> {
        if let Some(function) = intel_function(inst.op) {
            return self.built_in(function, inst.word(0)?, inst.rest(2), |_| false).map(Some);
        }
        let combining = combination(inst.op);
        let function = match inst.op {
            _ if combining.is_some() => "",
            Op::GroupAsyncCopy => {
                return self
                    .built_in("async_work_group_strided_copy", inst.word(0)?, inst.rest(3), |_| false)
                    .map(Some);
            }
            Op::GroupAll | Op::GroupNonUniformAll => "all",
            Op::GroupAny | Op::GroupNonUniformAny => "any",
            Op::GroupBroadcast | Op::GroupNonUniformBroadcast => "broadcast",
            Op::GroupNonUniformElect => "elect",
            Op::GroupNonUniformAllEqual => "all_equal",
            Op::GroupNonUniformBroadcastFirst => "broadcast_first",
            Op::GroupNonUniformBallot => "ballot",
            Op::GroupNonUniformInverseBallot => "inverse_ballot",
            Op::GroupNonUniformBallotBitExtract => "ballot_bit_extract",
            Op::GroupNonUniformBallotFindLSB => "ballot_find_lsb",
            Op::GroupNonUniformBallotFindMSB => "ballot_find_msb",
            Op::GroupNonUniformShuffle => "shuffle",
            Op::GroupNonUniformShuffleXor => "shuffle_xor",
            Op::GroupNonUniformShuffleUp => "shuffle_up",
            Op::GroupNonUniformShuffleDown => "shuffle_down",
            Op::GroupNonUniformRotateKHR => "rotate",
            Op::GroupNonUniformBallotBitCount => match GroupOperation::from_u32(inst.word(3)?) {
                Some(GroupOperation::InclusiveScan) => "ballot_inclusive_scan",
                Some(GroupOperation::ExclusiveScan) => "ballot_exclusive_scan",
                _ => "ballot_bit_count",
            },
            _ => return Ok(None),
        };
        let group = if self.scope(inst.word(2)?)? == Scope::SubGroup { "sub_group" } else { "work_group" };
        let Some((combine, signed)) = combining else {
            let operands = inst.rest(if inst.op == Op::GroupNonUniformBallotBitCount { 4 } else { 3 });
            return self.built_in(&format!("{group}_{function}"), inst.word(0)?, operands, |_| false).map(Some);
        };
        let scan = match GroupOperation::from_u32(inst.word(3)?) {
            Some(GroupOperation::Reduce | GroupOperation::ClusteredReduce) => "reduce",
            Some(GroupOperation::InclusiveScan) => "scan_inclusive",
            Some(GroupOperation::ExclusiveScan) => "scan_exclusive",
            _ => invalid!("Op{:?} has an unknown group operation", inst.op),
        };
        self.built_in(&format!("{group}_{scan}_{combine}"), inst.word(0)?, inst.rest(4), |_| signed).map(Some)
    }
}

fn intel_function(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::SubgroupShuffleINTEL => "intel_sub_group_shuffle",
        Op::SubgroupShuffleDownINTEL => "intel_sub_group_shuffle_down",
        Op::SubgroupShuffleUpINTEL => "intel_sub_group_shuffle_up",
        Op::SubgroupShuffleXorINTEL => "intel_sub_group_shuffle_xor",
        Op::SubgroupBlockReadINTEL | Op::SubgroupImageBlockReadINTEL => "intel_sub_group_block_read",
        _ => return None,
    })
}

/// How a reduction or scan joins values, and whether they are signed.
fn combination(op: Op) -> Option<(&'static str, bool)> {
    Some(match op {
        Op::GroupIAdd | Op::GroupFAdd | Op::GroupNonUniformIAdd | Op::GroupNonUniformFAdd => ("add", false),
        Op::GroupIMulKHR | Op::GroupFMulKHR | Op::GroupNonUniformIMul | Op::GroupNonUniformFMul => ("mul", false),
        Op::GroupSMin | Op::GroupFMin | Op::GroupNonUniformSMin | Op::GroupNonUniformFMin => ("min", true),
        Op::GroupSMax | Op::GroupFMax | Op::GroupNonUniformSMax | Op::GroupNonUniformFMax => ("max", true),
        Op::GroupUMin | Op::GroupNonUniformUMin => ("min", false),
        Op::GroupUMax | Op::GroupNonUniformUMax => ("max", false),
        Op::GroupBitwiseAndKHR | Op::GroupNonUniformBitwiseAnd => ("and", false),
        Op::GroupBitwiseOrKHR | Op::GroupNonUniformBitwiseOr => ("or", false),
        Op::GroupBitwiseXorKHR | Op::GroupNonUniformBitwiseXor => ("xor", false),
        Op::GroupLogicalAndKHR | Op::GroupNonUniformLogicalAnd => ("logical_and", false),
        Op::GroupLogicalOrKHR | Op::GroupNonUniformLogicalOr => ("logical_or", false),
        Op::GroupLogicalXorKHR | Op::GroupNonUniformLogicalXor => ("logical_xor", false),
        _ => return None,
    })
}
