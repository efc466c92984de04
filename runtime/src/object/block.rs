//! Launches of the blocks that kernels enqueue.

use std::sync::Arc;

use clinker_translator::abi::enqueue::handle;
use clinker_translator::abi::{Argument, ArgumentKind, KernelInfo};

use super::image::BoundImages;
use super::{Executable, Image, NdRange, Plan, QueueSet, Site, Snapshot};
use crate::compile::Code;
use crate::error::Result;

/// What a launch from the host hands down to its descendants.
pub struct Inheritance {
    pub queues: QueueSet,
    pub handles: Handles,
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
pub struct Block {
    pub kernel: usize,
    pub range: NdRange,
    /// The start of its parameter block, with a size for each `local` argument.
    pub arguments: Vec<u8>,
    pub handles: Handles,
}

/// The plan of the last block, with what it depends on beside its range: the kernel and the local sizes.
pub type LastPlan = Option<((usize, Vec<u64>), Arc<Plan>)>;

impl Block {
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

    pub fn snapshot(&self, site: &Site, executable: &Arc<Executable>, last: &mut LastPlan) -> Result<Snapshot> {
        let image_of = |index: u32| match &self.handles[index as usize] {
            Handle::Image { image, .. } => Some(image.clone()),
            _ => None,
        };
        let sampler_of = |index: u32| if let Handle::Sampler(bits) = self.handles[index as usize] { bits } else { 0 };
        let must_filter = |code: &Code| BoundImages::need_shader_filter(site.device, code, image_of, sampler_of);
        let key = (self.kernel, self.local_sizes(&executable.linked.info.kernels[self.kernel]));
        let serves = |(other, plan): &(_, Arc<Plan>)| {
            *other == key && plan.serves(site.device, &self.range) && plan.filters_in_shader == must_filter(&plan.code)
        };
        let plan = match last.take().filter(serves) {
            Some((_, plan)) => plan,
            None => Arc::new(Plan::new(site, executable, self.kernel, &self.range, &key.1, must_filter)?),
        };
        *last = Some((key, plan.clone()));
        let bind = || BoundImages::new(site, &plan.code, image_of, sampler_of, plan.filters_in_shader).map(Arc::new);
        let images = plan.code.takes_images.then(bind).transpose()?;
        Ok(Snapshot::new(plan, &self.arguments, images))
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
