//! The instructions for pipes and for queues on the device, as the built-in functions that they are other spellings of.

use spirv::Op;

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::symbols::Literal;
use super::types::Kind;
use crate::abi::ArgumentKind;
use crate::analysis::address::split_constant;
use crate::builtins::enqueue::{Block, Command};
use crate::error::{Result, invalid};
use crate::ir::{self, Access, Expr, Scope, Ty};

impl<'a: 'b, 'b> Reader<'a, 'b> {
    /// Reads the instructions of this kind that have no result.
    pub fn queue_statement(&mut self, inst: Instruction) -> Result<Option<()>> {
        let name = match inst.op {
            Op::CommitReadPipe | Op::CommitWritePipe | Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                return Ok(Some(()));
            }
            Op::RetainEvent => "retain_event",
            Op::ReleaseEvent => "release_event",
            Op::SetUserEventStatus => "set_user_event_status",
            Op::CaptureEventProfilingInfo => "capture_event_profiling_info",
            _ => return Ok(None),
        };
        let args = inst.operands.iter().map(|&id| self.argument(id)).collect::<Result<_>>()?;
        self.cx.expand(&crate::builtins::Call { name, args, ty: Ty::Void, lanes: 0, odd_bits: None }).map(|_| Some(()))
    }

    pub fn queue(&mut self, inst: Instruction) -> Outcome<'b> {
        let all = inst.rest(2);
        // The queries also name a block, on which their answers do not depend.
        let (none, first) = (&all[..0], &all[..all.len().min(1)]);
        let (name, operands) = match inst.op {
            Op::ReadPipe => ("__read_pipe_2", all),
            Op::WritePipe => ("__write_pipe_2", all),
            Op::ReservedReadPipe => ("__read_pipe_4", all),
            Op::ReservedWritePipe => ("__write_pipe_4", all),
            Op::ReserveReadPipePackets => ("__reserve_read_pipe", all),
            Op::ReserveWritePipePackets => ("__reserve_write_pipe", all),
            Op::GroupReserveReadPipePackets | Op::GroupReserveWritePipePackets => {
                let group = if self.scope(inst.word(2)?)? == Scope::SubGroup { "sub_group" } else { "work_group" };
                let access = if inst.op == Op::GroupReserveReadPipePackets { "read" } else { "write" };
                let name = format!("__{group}_reserve_{access}_pipe");
                return self.built_in(&name, inst.word(0)?, inst.rest(3), |_| false).map(Some);
            }
            Op::IsValidReserveId => ("is_valid_reserve_id", all),
            Op::GetNumPipePackets => ("__get_pipe_num_packets_ro", all),
            Op::GetMaxPipePackets => ("__get_pipe_max_packets_ro", all),
            Op::EnqueueKernel => return self.enqueue_kernel(inst).map(|result| Some(vec![result])),
            Op::EnqueueMarker => ("enqueue_marker", all),
            Op::CreateUserEvent => ("create_user_event", all),
            Op::IsValidEvent => ("is_valid_event", all),
            Op::GetDefaultQueue => ("get_default_queue", all),
            Op::BuildNDRange => {
                let (global, local, offset) = (inst.word(2)?, inst.word(3)?, inst.word(4)?);
                let name = format!("ndrange_{}D", self.value(global)?.len());
                return self.built_in(&name, inst.word(0)?, &[offset, global, local], |_| false).map(Some);
            }
            Op::GetKernelWorkGroupSize => ("__get_kernel_work_group_size_impl", none),
            Op::GetKernelPreferredWorkGroupSizeMultiple => {
                ("__get_kernel_preferred_work_group_size_multiple_impl", none)
            }
            Op::GetKernelNDrangeMaxSubGroupSize => ("__get_kernel_max_sub_group_size_for_ndrange_impl", none),
            Op::GetKernelNDrangeSubGroupCount => ("__get_kernel_sub_group_count_for_ndrange_impl", first),
            Op::GetKernelMaxNumSubgroups => ("__get_kernel_max_num_sub_groups_impl", none),
            Op::GetKernelLocalSizeForSubgroupCount => ("__get_kernel_local_size_for_sub_group_count_impl", first),
            _ => return Ok(None),
        };
        self.built_in(name, inst.word(0)?, operands, |_| false).map(Some)
    }

    fn enqueue_kernel(&mut self, inst: Instruction) -> Result<Expr<'b>> {
        let &[queue, _flags, range, count, waits, event, invoke, literal, bytes, _align, ref locals @ ..] =
            inst.rest(2)
        else {
            invalid!("OpEnqueueKernel needs more operands")
        };
        let [queue, range, count, waits, event, literal] =
            [queue, range, count, waits, event, literal].map(|id| self.argument(id));
        let (literal, waits, event) = (literal?, waits?, event?);
        let bytes = self.literal_bytes(literal.lane(0), bytes)?;
        let shape = Literal { bytes, handles: self.handles_in(literal.lane(0), bytes) };
        let (index, kernel) = self.symbols.block((self.unit_number, invoke), shape)?;
        let local_sizes = locals.iter().map(|&id| self.local_size(id)).collect::<Result<_>>()?;
        let block = Block { index, kernel: &kernel, literal: &literal, local_sizes };
        Command::new(&queue?, &count?, &waits, &event).launch(&range?, &block)
    }

    /// The operand `stated`, or where the front end could not tell, the size of the object at `literal`.
    fn literal_bytes(&mut self, literal: Expr<'b>, stated: u32) -> Result<u32> {
        Ok(match (self.scalar(stated)?.constant(), literal.op()) {
            (Some(bytes), _) => bytes as u32,
            (None, ir::Op::Slot(slot)) => self.b.func().slots[slot].size,
            (None, ir::Op::Variable(variable)) => self.symbols.variables.borrow().list[variable].size,
            _ => invalid!("the size of an enqueued block is not known"),
        })
    }

    /// The images and samplers that this function has stored in the `bytes` at `literal`.
    fn handles_in(&self, literal: Expr<'b>, bytes: u32) -> Vec<(u32, ArgumentKind)> {
        let inside = |&(pointer, kind): &(ir::Value, ArgumentKind)| {
            let (base, offset) = split_constant(&self.b.func(), pointer);
            let fits = base == literal.id && offset % 8 == 0 && (0..=i64::from(bytes) - 8).contains(&offset);
            fits.then_some((offset as u32, kind))
        };
        self.stored_handles.iter().filter_map(inside).collect()
    }

    /// Producers that start from clang pass a pointer to a `size_t`.
    fn local_size(&mut self, id: u32) -> Result<Expr<'b>> {
        let (size, ty) = (self.scalar(id)?, self.type_of(id)?);
        Ok(match self.unit.types.get(ty)?.kind {
            Kind::Pointer { space, .. } => self.b.load(Access::new(space, 8), Ty::I64, size),
            _ => size.to(Ty::I64),
        })
    }
}
