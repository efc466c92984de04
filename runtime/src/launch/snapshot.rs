//! A launch with its arguments fixed, ready to be recorded.

use std::sync::Arc;

use clinker_translator::abi::{Access, Aliasing};
use smallvec::SmallVec;

use super::images::{BoundImages, ImageNeeds};
use super::{EnqueueContext, Life, NdRange, Plan};
use crate::compile::Code;
use crate::error::{Result, error};
use crate::memory::Owner;
use crate::object::{Executable, Executor};
use crate::ranges::Span;

/// A buffer or an allocation that a launch uses.
#[derive(Clone)]
pub struct BoundMemory {
    pub owner: Owner,
    pub addresses: Span,
    pub writes: bool,
}

impl BoundMemory {
    #[inline(always)]
    pub(super) fn new(executor: &Executor, owner: Owner, writes: bool) -> Result<Self> {
        let (memory, offsets) = match &owner {
            Owner::Buffer(buffer) => (buffer.storage.memory(executor)?, buffer.origin..buffer.origin + buffer.len),
            Owner::Allocation(allocation) => {
                allocation.mappings.forget_spares();
                let elsewhere = || error!(CL_INVALID_KERNEL_ARGS, "a pointer is into another device's allocation");
                let memory = allocation.memory(executor).ok_or_else(elsewhere)?;
                // With its gap it touches its neighbours, and the hazards of all become one span.
                (memory, 0..memory.len())
            }
        };
        // Without narrow stores, a kernel rewrites the whole word around a byte.
        Ok(Self { addresses: memory.addresses(offsets.start..offsets.end.next_multiple_of(4)), owner, writes })
    }
}

/// A launch with the arguments as they were when it was enqueued.
#[derive(Clone)]
pub struct Snapshot {
    pub plan: Arc<Plan>,
    /// The same for launches that should take about as long.
    pub signature: u64,
    pub parameters: SmallVec<[u8; 128]>,
    pub memories: SmallVec<[BoundMemory; 4]>,
    pub images: Option<Arc<BoundImages>>,
    /// What it does through pointers whose objects are not known.
    pub anywhere: Access,
    /// For a launch from the host that may enqueue blocks.
    pub enqueue_context: Option<Arc<EnqueueContext>>,
}

impl Snapshot {
    /// One work-item of `kernel`, which takes no arguments.
    pub fn of_task(executor: &Executor, executable: &Arc<Executable>, kernel: usize) -> Result<Box<Self>> {
        let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        let needs_of = |code: &Code| ImageNeeds::of(executor.device, code, |_| None, |_| 0);
        let plan = Plan::new(executor, executable, kernel, &range, &[], (Life::Kept, Aliasing::Possible), needs_of)?;
        Ok(Self::new(Arc::new(plan), &[], 0, None))
    }

    /// A launch without buffers. `arguments` is the start of the parameter block, and has that `signature`.
    #[inline]
    pub(super) fn new(
        plan: Arc<Plan>,
        arguments: &[u8],
        signature: u64,
        images: Option<Arc<BoundImages>>,
    ) -> Box<Self> {
        let ((parameters, memories), signature) = (Default::default(), plan.signature.wrapping_add(signature));
        let anywhere = plan.code.shader.unknown_access;
        let mut this =
            Box::new(Self { plan, signature, parameters, memories, images, anywhere, enqueue_context: None });
        let Self { plan, parameters, images, .. } = &mut *this;
        parameters.extend_from_slice(&plan.parameters);
        parameters[..arguments.len()].copy_from_slice(arguments);
        for &(offset, value) in plan.local_offsets.iter().chain(images.iter().flat_map(|images| &images.values)) {
            parameters[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        this
    }
}
