//! Buffers with their memory.

mod export;
mod shared;
mod spares;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use gpu_allocator::vulkan::{Allocation, AllocationCreateDesc, AllocationScheme};
use gpu_allocator::{AllocationError, MemoryLocation};

pub use export::Export;
pub use shared::Sharing;
pub(super) use spares::Spares;

use super::external::MEMORY_FD;
use super::reservation::Reservation;
use super::{Error, Gpu, HostSpan, Result};
use crate::ranges::Span;

/// The alignment of OpenCL's largest type.
pub(super) const ALIGNMENT: u64 = 128;
const HOST_MEMORY: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;

pub(super) const USAGE: vk::BufferUsageFlags = {
    use vk::BufferUsageFlags as Usage;
    let transfers = Usage::TRANSFER_SRC.as_raw() | Usage::TRANSFER_DST.as_raw();
    let texels = Usage::UNIFORM_TEXEL_BUFFER.as_raw() | Usage::STORAGE_TEXEL_BUFFER.as_raw();
    Usage::from_raw(Usage::STORAGE_BUFFER.as_raw() | Usage::SHADER_DEVICE_ADDRESS.as_raw() | transfers | texels)
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// Device memory that the host never touches.
    Device,
    /// Device memory that the host may write; reading it is very slow. Not every device has it.
    HostWritable,
    /// Memory that the host reads and writes at full speed: pinned host memory, or unified memory.
    Host,
}

/// The caller keeps it alive until the device has finished with it.
pub struct Memory {
    gpu: &'static Gpu,
    pub(super) buffer: vk::Buffer,
    /// Where our bytes start in `buffer`, which for imported memory begins at a page boundary.
    pub(super) start: u64,
    address: u64,
    len: u64,
    host: Option<HostSpan>,
    /// Host pages at the device address, for shared virtual memory that the host cannot reach.
    shadow: Option<Reservation>,
    backing: Backing,
    /// For plain memory in use, which may become a spare.
    reusable_as: Option<Placement>,
}

enum Backing {
    None,
    Allocated(Allocation),
    /// Not from the allocator.
    Own(vk::DeviceMemory),
}

impl From<AllocationError> for Error {
    fn from(_: AllocationError) -> Self {
        Self::OutOfDeviceMemory
    }
}

impl Memory {
    pub fn new(gpu: &'static Gpu, len: u64, placement: Placement) -> Result<Self> {
        let spare = gpu.spares.take(len, placement);
        let mut this = spare.map_or_else(|| Self::aligned(gpu, len, placement, ALIGNMENT), Ok)?;
        this.reusable_as = Some(placement);
        Ok(this)
    }

    fn aligned(gpu: &'static Gpu, len: u64, placement: Placement, alignment: u64) -> Result<Self> {
        let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let (location, required) = match placement {
            Placement::Device => (MemoryLocation::GpuOnly, Flags::DEVICE_LOCAL),
            Placement::HostWritable => (MemoryLocation::CpuToGpu, mapped | Flags::DEVICE_LOCAL),
            Placement::Host if gpu.caps.unified_memory => (MemoryLocation::GpuToCpu, mapped | Flags::DEVICE_LOCAL),
            Placement::Host => (MemoryLocation::GpuToCpu, mapped),
        };
        // Kernels update narrow values through whole words, and may load a last three-lane vector as four.
        let mut this = Self::unbound(gpu, len, len.next_multiple_of(16), None)?;
        // SAFETY: the buffer is live.
        let mut requirements = unsafe { gpu.device.get_buffer_memory_requirements(this.buffer) };
        requirements.alignment = requirements.alignment.max(alignment);
        requirements.memory_type_bits &= types_with(gpu, required);
        let allocation = suballocate(gpu, requirements, location, true)?;
        let pointer = allocation.mapped_ptr().filter(|_| placement != Placement::Device);
        // SAFETY: the mapping and the memory last until `drop` frees the allocation, which `bind` does not outlast.
        let (host, memory) =
            unsafe { (pointer.map(|at| HostSpan::new(at.as_ptr(), len as usize)), allocation.memory()) };
        let offset = allocation.offset();
        (this.host, this.backing) = (host, Backing::Allocated(allocation));
        this.bind(memory, offset)
    }

    /// Lets the device use `host` in place, if the driver can.
    pub fn import(gpu: &'static Gpu, host: HostSpan) -> Option<Self> {
        let page = gpu.caps.import_alignment? as u64;
        let addresses = host.addresses();
        let start = addresses.start % page;
        // Rounding outwards is safe only within the system's pages.
        let whole_pages = start == 0 && addresses.end.is_multiple_of(page);
        if !addresses.start.is_multiple_of(ALIGNMENT) || (page > 4096 && !whole_pages) {
            return None;
        }
        let (first, size) =
            (host.pointer().wrapping_byte_sub(start as usize), (start + host.len()).next_multiple_of(page));
        let mut this = Self::unbound(gpu, host.len(), size, Some(HOST_MEMORY)).ok()?;
        let mut properties = vk::MemoryHostPointerPropertiesEXT::default();
        let query = gpu.host_import.fp().get_memory_host_pointer_properties_ext;
        // SAFETY: the extension is enabled, `first` is aligned as it demands, and the buffer is live.
        let requirements = unsafe {
            query(gpu.device.handle(), HOST_MEMORY, first, &mut properties).result().ok()?;
            gpu.device.get_buffer_memory_requirements(this.buffer)
        };
        let types = properties.memory_type_bits & requirements.memory_type_bits & types_with(gpu, Flags::HOST_COHERENT);
        if types == 0 || requirements.size > size {
            return None;
        }
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_MEMORY).host_pointer(first);
        // The pages hold `host`, which by its contract outlives this memory's use.
        let info = vk::MemoryAllocateInfo::default().push_next(&mut import);
        let memory = allocate(gpu, info, size, types.trailing_zeros()).ok()?;
        (this.start, this.host, this.backing) = (start, Some(host), Backing::Own(memory));
        this.bind(memory, 0).ok()
    }

    /// Memory that another program has exported. The driver owns `descriptor` if this succeeds.
    pub fn import_descriptor(gpu: &'static Gpu, descriptor: i32, len: u64) -> Result<Self> {
        let mut this = Self::unbound(gpu, len, len, Some(MEMORY_FD))?;
        // SAFETY: the buffer is live.
        let requirements = unsafe { gpu.device.get_buffer_memory_requirements(this.buffer) };
        let memory = import_descriptor(gpu, descriptor, requirements)?;
        this.backing = Backing::Own(memory);
        this.bind(memory, 0)
    }

    fn unbound(
        gpu: &'static Gpu,
        len: u64,
        size: u64,
        handles: Option<vk::ExternalMemoryHandleTypeFlags>,
    ) -> Result<Self> {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handles.unwrap_or_default());
        let mut info = vk::BufferCreateInfo::default().size(size.max(1)).usage(USAGE);
        if handles.is_some() {
            info = info.push_next(&mut external);
        }
        // SAFETY: `info` is complete and its size is not zero.
        let buffer = unsafe { gpu.device.create_buffer(&info, None) }?;
        Ok(Self {
            gpu,
            buffer,
            start: 0,
            address: 0,
            len,
            host: None,
            shadow: None,
            backing: Backing::None,
            reusable_as: None,
        })
    }

    fn bind(mut self, memory: vk::DeviceMemory, offset: u64) -> Result<Self> {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.buffer);
        // SAFETY: the buffer is unbound, and the memory at `offset` meets its requirements.
        self.address = unsafe {
            self.gpu.device.bind_buffer_memory(self.buffer, memory, offset)?;
            self.gpu.device.get_buffer_device_address(&info) + self.start
        };
        Ok(self)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    /// The device addresses of the bytes at `offsets`.
    pub fn addresses(&self, offsets: Span) -> Span {
        self.address + offsets.start..self.address + offsets.end
    }

    /// The host's view, unless the placement is [`Placement::Device`].
    pub fn host(&self) -> Option<HostSpan> {
        self.host
    }
}

/// A part of one of the allocator's blocks. Buffers are `linear`, and images are not.
pub(super) fn suballocate(
    gpu: &Gpu,
    requirements: vk::MemoryRequirements,
    location: MemoryLocation,
    linear: bool,
) -> Result<Allocation> {
    let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
    let wanted = AllocationCreateDesc { name: "", requirements, location, linear, allocation_scheme };
    let attempt = || gpu.allocator.lock().allocate(&wanted);
    // The allocator has other names for a lack of the host's memory or address space.
    Ok(gpu.spares.giving_way(attempt, |error| !matches!(error, AllocationError::NoCompatibleMemoryTypeFound))?)
}

fn allocate(gpu: &Gpu, info: vk::MemoryAllocateInfo<'_>, size: u64, memory_type: u32) -> Result<vk::DeviceMemory> {
    let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    let info = info.allocation_size(size).memory_type_index(memory_type).push_next(&mut flags);
    // SAFETY: the type is one of the device's, and what `info` imports is valid by the callers' contracts.
    let attempt = || unsafe { gpu.device.allocate_memory(&info, None) };
    Ok(gpu.spares.giving_way(attempt, |error| *error != vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)?)
}

/// OpenCL does not pass on the exporter's memory type. Device memory is the likeliest, and drivers refuse a wrong one.
pub(super) fn import_descriptor(gpu: &Gpu, descriptor: i32, needs: vk::MemoryRequirements) -> Result<vk::DeviceMemory> {
    let mut types: Vec<u32> = (0..32).filter(|index| needs.memory_type_bits >> index & 1 != 0).collect();
    types.sort_by_key(|&index| !gpu.caps.memory_types[index as usize].contains(Flags::DEVICE_LOCAL));
    let attempt = |memory_type| {
        let mut import = vk::ImportMemoryFdInfoKHR::default().handle_type(MEMORY_FD).fd(descriptor);
        allocate(gpu, vk::MemoryAllocateInfo::default().push_next(&mut import), needs.size, memory_type).ok()
    };
    types.into_iter().find_map(attempt).ok_or(Error::Driver(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE))
}

fn types_with(gpu: &Gpu, flags: Flags) -> u32 {
    gpu.caps.memory_types.iter().rev().fold(0, |bits, has| bits << 1 | u32::from(has.contains(flags)))
}

impl Drop for Memory {
    fn drop(&mut self) {
        if !super::instance::may_destroy() {
            return;
        }
        self.shadow = None;
        self.gpu.spares.salvage(self);
        // SAFETY: the device has finished with the buffer, since commands keep their memory alive. A null one is ignored.
        unsafe { self.gpu.device.destroy_buffer(self.buffer, None) };
        match std::mem::replace(&mut self.backing, Backing::None) {
            Backing::None => {}
            Backing::Allocated(allocation) => drop(self.gpu.allocator.lock().free(allocation)),
            // SAFETY: its only buffer is gone.
            Backing::Own(memory) => unsafe { self.gpu.device.free_memory(memory, None) },
        }
    }
}
