//! Proof that a submission has run to its end. After a reset, drivers signal the semaphores of the work that they have
//! dropped, and Vulkan lets waits succeed.

use ash::vk;

use super::{Feature, Gpu, Memory, Placement, Result, Stages};

/// Its encoder resets or drops it only after the device has finished with it.
pub(super) enum EndMark {
    Event(&'static Gpu, vk::Event),
    /// A portability driver may have no events.
    Word(&'static Gpu, Box<Memory>),
}

impl EndMark {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        if gpu.caps.features.has(Feature::Events) {
            // SAFETY: the device has events.
            return Ok(Self::Event(gpu, unsafe { gpu.device.create_event(&vk::EventCreateInfo::default(), None) }?));
        }
        let this = Self::Word(gpu, Box::new(Memory::new(gpu, 4, Placement::Host)?));
        this.reset().map(|()| this)
    }

    pub fn reset(&self) -> Result<()> {
        match self {
            // SAFETY: the device has finished with the event, by this type's contract.
            Self::Event(gpu, event) => unsafe { gpu.device.reset_event(*event) }?,
            Self::Word(_, word) => word.host().expect("host memory is mapped").write(0, &[0; 4]),
        }
        Ok(())
    }

    /// Has the mark set after all the work so far.
    ///
    /// # Safety
    /// `commands` is recording.
    pub unsafe fn record(&self, commands: vk::CommandBuffer) {
        // SAFETY: by this function's contract, and since the event or the word is ours.
        unsafe {
            match self {
                Self::Event(gpu, event) => gpu.device.cmd_set_event(commands, *event, Stages::DEVICE.flags().0),
                Self::Word(gpu, word) => {
                    Stages::DEVICE.record_barrier(Stages::TRANSFER, gpu, commands);
                    gpu.device.cmd_fill_buffer(commands, word.buffer, word.start, 4, !0);
                    Stages::TRANSFER.record_barrier(Stages::HOST, gpu, commands);
                }
            }
        }
    }

    pub fn is_set(&self) -> Result<bool> {
        match self {
            // SAFETY: the event is ours.
            Self::Event(gpu, event) => Ok(unsafe { gpu.device.get_event_status(*event) }?),
            Self::Word(_, word) => Ok(word.host().expect("host memory is mapped").to_vec() != [0; 4]),
        }
    }
}

impl Drop for EndMark {
    fn drop(&mut self) {
        if let Self::Event(gpu, event) = self
            && !crate::os::exit::has_begun()
        {
            // SAFETY: the device has finished with the event, by this type's contract.
            unsafe { gpu.device.destroy_event(*event, None) }
        }
    }
}
