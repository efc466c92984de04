//! A launch with its arguments fixed, ready to be recorded.

use std::sync::Arc;

use clinker_translator::abi::Aliasing;
use smallvec::SmallVec;

use super::images::{BoundImages, ImageNeeds};
use super::{EnqueueContext, Life, NdRange, Plan};
use crate::compile::Code;
use crate::error::Result;
use crate::memory::Buffer;
use crate::object::{Executable, Executor};
use crate::ranges::Span;

/// A buffer that a launch uses.
#[derive(Clone)]
pub struct BoundBuffer {
    pub buffer: Arc<Buffer>,
    pub addresses: Span,
    pub writes: bool,
}

impl BoundBuffer {
    #[inline(always)]
    pub(super) fn new(executor: &Executor, buffer: Arc<Buffer>, writes: bool) -> Result<Self> {
        // Without narrow stores, a kernel rewrites the whole word around a byte.
        let end = (buffer.origin + buffer.len).next_multiple_of(4);
        Ok(Self { addresses: buffer.storage.memory(executor)?.addresses(buffer.origin..end), buffer, writes })
    }
}

/// A launch with the arguments as they were when it was enqueued.
#[derive(Clone)]
pub struct Snapshot {
    pub plan: Arc<Plan>,
    /// The same for launches that should take about as long.
    pub signature: u64,
    pub parameters: SmallVec<[u8; 128]>,
    pub buffers: SmallVec<[BoundBuffer; 4]>,
    pub images: Option<Arc<BoundImages>>,
    /// Whether it follows a pointer argument into memory that is no object of ours.
    pub uses_system_memory: bool,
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
        let ((parameters, buffers), signature) = (Default::default(), plan.signature.wrapping_add(signature));
        let mut this = Box::new(Self {
            plan,
            signature,
            parameters,
            buffers,
            images,
            uses_system_memory: false,
            enqueue_context: None,
        });
        let Self { plan, parameters, images, .. } = &mut *this;
        parameters.extend_from_slice(&plan.parameters);
        parameters[..arguments.len()].copy_from_slice(arguments);
        for &(offset, value) in plan.local_offsets.iter().chain(images.iter().flat_map(|images| &images.values)) {
            parameters[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        this
    }
}
