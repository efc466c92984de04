//! Memory that another API imports through an opaque file descriptor.

use ash::khr;
use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::{Backing, MEMORY_FD, Memory};
use crate::vk::{Error, Gpu, Result};

/// An importer may want room after its buffer, as llvmpipe does.
const SLACK: u64 = 4096;

/// A whole allocation. Its descriptor is closed unless an importer takes it.
pub struct Export {
    descriptor: Option<i32>,
    pub size: u64,
    /// How much of it is the buffer.
    pub len: u64,
}

impl Export {
    pub fn descriptor(&self) -> i32 {
        self.descriptor.expect("it has not been given away")
    }

    /// Follows an import that succeeded.
    pub fn give_away(&mut self) {
        self.descriptor = None;
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(descriptor) = self.descriptor {
            // SAFETY: it is ours.
            unsafe { libc::close(descriptor) };
        }
    }
}

impl Memory {
    /// Device memory in an allocation of its own.
    pub fn exported(gpu: &'static Gpu, len: u64) -> Result<(Self, Export)> {
        let unsupported = Error::Driver(vk::Result::ERROR_FEATURE_NOT_PRESENT);
        if !gpu.caps.imports_memory || !crate::vk::external::exports_memory(gpu.instance, gpu.physical) {
            return Err(unsupported);
        }
        let this = Self::unbound(gpu, len, len.next_multiple_of(16), Some(MEMORY_FD))?;
        // SAFETY: the buffer is live.
        let needs = unsafe { gpu.device.get_buffer_memory_requirements(this.buffer) };
        let kind = gpu.caps.memory_types.choose(needs.memory_type_bits, &[Flags::DEVICE_LOCAL]).ok_or(unsupported)?;
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_FD);
        let info = vk::MemoryAllocateInfo::default().push_next(&mut export);
        let size = needs.size + SLACK;
        let whole = super::allocate(gpu, info, size, kind.index)?;
        let info = vk::MemoryGetFdInfoKHR::default().memory(whole.handle).handle_type(MEMORY_FD);
        let this = this.bind(Backing::Own(whole))?;
        // SAFETY: the extension is enabled, and the memory was made to be exported.
        let descriptor =
            unsafe { khr::external_memory_fd::Device::new(gpu.instance, &gpu.device).get_memory_fd(&info) }?;
        Ok((this, Export { descriptor: Some(descriptor), size, len }))
    }
}
