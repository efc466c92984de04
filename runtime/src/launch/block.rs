//! Launches of the blocks that kernels enqueue.

use std::sync::Arc;

use clinker_translator::abi::enqueue::{DEFAULT_GROUP_ITEMS, handle};
use clinker_translator::abi::{Aliasing, Argument, ArgumentKind, KernelInfo, Launch};

use super::images::{BoundImages, ImageNeeds};
use super::{Life, NdRange, Plan, Snapshot, signature};
use crate::compile::Code;
use crate::error::Result;
use crate::memory::Image;
use crate::object::{Executable, Executor, QueueSet};

/// What a launch from the host hands down to its descendants.
pub struct EnqueueContext {
    pub queues: QueueSet,
    pub handles: Handles,
    /// Whether it may both read and write one pipe, so that its descendants must not overlap.
    pub has_both_pipe_ends: bool,
}

/// For each argument of a launch, what a block gets by capturing it.
pub type Handles = Arc<[Handle]>;

#[derive(Clone)]
pub enum Handle {
    Image {
        image: Arc<Image>,
        writes: bool,
    },
    Sampler(u32),
    /// The value itself.
    Plain,
}

/// A block as a kernel has enqueued it.
pub struct EnqueuedBlock {
    pub kernel: usize,
    pub range: NdRange,
    /// The start of its parameter block, with a size for each `local` argument.
    pub arguments: Vec<u8>,
    pub handles: Handles,
}

/// The plan of the last block, with what it depends on beside its range: the kernel and the local sizes.
pub type LastPlan = Option<((usize, Vec<u64>), Arc<Plan>)>;

impl EnqueuedBlock {
    /// `parent` has the handles of the launch that enqueued it.
    pub fn new(kernel: usize, info: &KernelInfo, range: NdRange, mut arguments: Vec<u8>, parent: &[Handle]) -> Self {
        let resolve = |argument: &Argument| {
            if !matches!(argument.kind, ArgumentKind::Image { .. } | ArgumentKind::Sampler) {
                return Handle::Plain;
            }
            let place = &mut arguments[argument.offset as usize..][..8];
            let bits = u64::from_le_bytes(std::array::from_fn(|byte| place[byte]));
            let found = parent.get((bits ^ handle::ARGUMENT) as usize).cloned().unwrap_or(Handle::Sampler(bits as u32));
            if let Handle::Sampler(bits) = found {
                place[..4].copy_from_slice(&bits.to_le_bytes());
            }
            found
        };
        let handles = info.arguments.iter().map(resolve).collect();
        Self { kernel, range, arguments, handles }
    }

    pub fn snapshot(
        &self,
        executor: &Executor,
        executable: &Arc<Executable>,
        last: &mut LastPlan,
    ) -> Result<Box<Snapshot>> {
        let image_of = |index: u32| match &self.handles[index as usize] {
            Handle::Image { image, .. } => Some(image.clone()),
            _ => None,
        };
        let sampler_of = |index: u32| if let Handle::Sampler(bits) = self.handles[index as usize] { bits } else { 0 };
        let needs_of = |code: &Code| ImageNeeds::of(executor.device, code, image_of, sampler_of);
        let key = (self.kernel, self.local_sizes(&executable.linked.info.kernels[self.kernel]));
        let range = self.settled_range(executable)?;
        let serves = |(other, plan): &(_, Arc<Plan>)| *other == key && plan.serves(executor.device, &range, needs_of);
        let plan = match last.take().filter(serves) {
            Some((_, plan)) => plan,
            None => Arc::new(Plan::new(
                executor,
                executable,
                self.kernel,
                &range,
                &key.1,
                (Life::Kept, Aliasing::Possible),
                needs_of,
            )?),
        };
        *last = Some((key, plan.clone()));
        let bind = || {
            BoundImages::new(executor, &plan.code, image_of, sampler_of, plan.image_needs.filters_in_shader)
                .map(Arc::new)
        };
        let images = plan.code.takes_images.then(bind).transpose()?;
        let signature = signature::of_arguments(&executable.linked.info.kernels[self.kernel], &self.arguments);
        Ok(Snapshot::new(plan, &self.arguments, signature, images))
    }

    /// A kernel may have asked how many sub-groups the block gets, so their number is not the host's to choose.
    fn settled_range(&self, executable: &Executable) -> Result<NdRange> {
        if self.range.local.is_some() || !executable.code(self.kernel, Launch::Plain)?.shader.uses_sub_groups {
            return Ok(self.range);
        }
        let global = self.range.global[0];
        let most = if executable.linked.uniform_work_groups { 1 << global.trailing_zeros() } else { global };
        Ok(NdRange { local: Some([most.min(DEFAULT_GROUP_ITEMS.into()), 1, 1]), ..self.range })
    }

    /// Per argument; 0 for those of other kinds.
    fn local_sizes(&self, info: &KernelInfo) -> Vec<u64> {
        let size = |argument: &Argument| match argument.kind {
            ArgumentKind::Local { .. } => {
                u32::from_le_bytes(std::array::from_fn(|byte| self.arguments[argument.offset as usize + byte])).into()
            }
            _ => 0,
        };
        info.arguments.iter().map(size).collect()
    }
}
