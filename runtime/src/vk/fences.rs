//! What stands in for a timeline on a device without timeline semaphores: a fence for each submission.

use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use parking_lot::Mutex;

use super::{Gpu, Result};

/// Shared by its encoder, by its queue until it is seen to be signalled, and by each thread that sleeps on it.
pub(super) struct Fence {
    gpu: &'static Gpu,
    pub handle: vk::Fence,
}

impl Fence {
    /// One that is not signalled: `used` again, unless someone else still has it.
    pub fn renew(gpu: &'static Gpu, mut used: Option<Arc<Self>>) -> Result<Arc<Self>> {
        if let Some(fence) = used.take_if(|fence| Arc::get_mut(fence).is_some()) {
            // SAFETY: no submission and no other thread has the fence.
            unsafe { gpu.device.reset_fences(&[fence.handle]) }?;
            return Ok(fence);
        }
        // SAFETY: the default is a complete description.
        let handle = unsafe { gpu.device.create_fence(&vk::FenceCreateInfo::default(), None) }?;
        Ok(Arc::new(Self { gpu, handle }))
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        if !crate::os::exit::has_begun() {
            // SAFETY: its queue has let go of it, so the device has finished with it.
            unsafe { self.gpu.device.destroy_fence(self.handle, None) }
        }
    }
}

#[derive(Default)]
pub(super) struct Fences(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    reached: u64,
    /// The submissions after that one, with their values.
    pending: VecDeque<(u64, Arc<Fence>)>,
}

impl Fences {
    /// Follows the submission that signals `fence`.
    pub fn add(&self, value: u64, fence: Arc<Fence>) {
        self.0.lock().pending.push_back((value, fence));
    }

    /// The value of the last submission that has finished.
    pub fn reached(&self) -> Result<u64> {
        let mut progress = self.0.lock();
        while let Some((value, fence)) = progress.pending.front()
            // SAFETY: the list keeps the fence alive.
            && unsafe { fence.gpu.device.get_fence_status(fence.handle) }?
        {
            progress.reached = *value;
            progress.pending.pop_front();
        }
        Ok(progress.reached)
    }

    /// Sleeps until the submission `value` has finished, or times out.
    pub fn wait(&self, value: u64, nanoseconds: u64) -> ash::prelude::VkResult<()> {
        let progress = self.0.lock();
        if progress.reached >= value {
            return Ok(());
        }
        // Only a submission that has failed is missing, and the device was given up then.
        let (_, fence) =
            progress.pending.iter().find(|entry| entry.0 >= value).cloned().ok_or(vk::Result::ERROR_DEVICE_LOST)?;
        drop(progress);
        // SAFETY: our reference keeps the fence alive, and keeps it from being reset.
        unsafe { fence.gpu.device.wait_for_fences(&[fence.handle], true, nanoseconds) }
    }

    /// The queue is idle.
    pub fn clear(&self) {
        self.0.lock().pending.clear();
    }
}
