//! Vulkan's own allocations, of which a device may have as few as 4,096.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use crate::vk::{Error, Gpu, Result};

/// What an allocation is for, which decides how much of the device's count it must leave to others.
#[derive(Clone, Copy)]
pub enum Claim {
    /// A block of the allocator.
    Block,
    /// An object that cannot live in a block.
    Object,
    /// An import of host memory, for which a copy can stand in.
    ShortCut,
}

/// The caller keeps it alive until the device has finished with it.
pub struct Whole {
    gpu: &'static Gpu,
    pub handle: vk::DeviceMemory,
}

impl Whole {
    /// What `info` imports must stay valid while the device uses the memory.
    pub fn new(
        gpu: &'static Gpu,
        info: vk::MemoryAllocateInfo<'_>,
        size: u64,
        memory_type: u32,
        claim: Claim,
    ) -> Result<Self> {
        let all = gpu.caps.max_allocations;
        let most = match claim {
            Claim::Block => all,
            Claim::Object => all - all / 8,
            Claim::ShortCut => all / 2,
        };
        let counted = gpu.allocations.fetch_update(Relaxed, Relaxed, |count| (count < most).then(|| count + 1));
        counted.map_err(|_| Error::TooManyAllocations)?;
        let mut this = Self { gpu, handle: vk::DeviceMemory::null() };
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = info.allocation_size(size).memory_type_index(memory_type).push_next(&mut flags);
        // SAFETY: the type is one of the device's, and what `info` imports is valid by this function's contract.
        this.handle = unsafe { gpu.device.allocate_memory(&info, None) }?;
        Ok(this)
    }
}

impl Drop for Whole {
    fn drop(&mut self) {
        if !crate::os::exit::has_begun() {
            // SAFETY: the device has finished with it, by this type's contract. A null one is ignored.
            unsafe { self.gpu.device.free_memory(self.handle, None) };
        }
        self.gpu.allocations.fetch_sub(1, Relaxed);
    }
}
