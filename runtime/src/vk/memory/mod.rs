//! Buffers with their memory.

mod allocator;
mod caches;
mod export;
mod holes;
mod idle;
mod shared;
mod spares;
mod types;
mod whole;

use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use smallvec::{SmallVec, smallvec};

pub(super) use allocator::{Allocation, Allocator, Tenant};
pub use export::Export;
pub use shared::Sharing;
pub(super) use spares::Spares;
pub(super) use types::MemoryTypes;
pub use types::Unified;
use whole::{Claim, Whole};

use super::external::{MEMORY_FD, RawHandle};
use super::{Error, Gpu, Handle, Result};
use crate::os::HostSpan;
use crate::ranges::Span;

/// The alignment of OpenCL's largest type. Parts of memory that start at it also share no cache line that needs flushing.
pub const ALIGNMENT: u64 = 128;
pub(super) const HOST_MEMORY: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT;
const BAD_HANDLE: Error = Error::Driver(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);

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
    /// Memory that host and device share without further calls. It is cached if the device has such memory.
    Host,
    /// The same, except that it is cached even if it then needs [`Memory::flush`] and [`Memory::invalidate`].
    Cached,
}

impl Placement {
    /// The flags that would do, the best first.
    fn wishes(self, unified: Option<Unified>) -> SmallVec<[Flags; 3]> {
        let mapped = Flags::HOST_VISIBLE | Flags::HOST_COHERENT;
        let (local, cached) = (Flags::DEVICE_LOCAL, Flags::HOST_CACHED);
        match (self, unified) {
            (Self::Device, _) => smallvec![local],
            (Self::HostWritable, _) => smallvec![mapped | local],
            (Self::Cached, Some(Unified::Flushed)) => smallvec![Flags::HOST_VISIBLE | local | cached],
            (_, Some(_)) => smallvec![mapped | local | cached, mapped | cached, mapped | local],
            (_, None) => smallvec![mapped | cached, mapped],
        }
    }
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
    needs_flushes: bool,
    /// Whether the queue that only copies may use it.
    pub suits_copy_queue: bool,
    pub(super) is_dma_buf: bool,
    /// The host's addresses that are kept for an allocation that it cannot reach.
    shadow: Option<HostSpan>,
    backing: Backing,
    /// For plain memory in use, which may become a spare.
    reusable_as: Option<Placement>,
    /// Another device's memory, whose pages this has imported. It is dropped after `backing`.
    source: Option<Arc<Memory>>,
}

pub(super) enum Backing {
    None,
    Allocated(Allocation),
    /// Not from the allocator.
    Own(Whole),
}

impl Backing {
    /// Where a buffer or an image is bound.
    pub(super) fn location(&self) -> (vk::DeviceMemory, u64) {
        match self {
            Self::None => unreachable!("memory is allocated before it is bound"),
            Self::Allocated(allocation) => (allocation.memory, allocation.offset()),
            Self::Own(whole) => (whole.handle, 0),
        }
    }

    /// Follows the end of its buffer or image.
    pub(super) fn free(&mut self, gpu: &'static Gpu) {
        if let Self::Allocated(allocation) = std::mem::replace(self, Self::None) {
            gpu.allocator.lock().free(gpu, allocation);
        }
    }
}

impl Memory {
    pub fn new(gpu: &'static Gpu, len: u64, placement: Placement) -> Result<Self> {
        let mut this = gpu.spares.take(len, placement).map_or_else(|| Self::fresh(gpu, len, placement), Ok)?;
        this.reusable_as = Some(placement);
        Ok(this)
    }

    fn fresh(gpu: &'static Gpu, len: u64, placement: Placement) -> Result<Self> {
        let (mut this, allocation) = Self::suballocated(gpu, len, &placement.wishes(gpu.caps.unified), Tenant::Buffer)?;
        this.host = allocation.host.filter(|_| placement != Placement::Device).map(|host| host.part(0, len));
        this.needs_flushes = this.host.is_some() && !allocation.flags().contains(Flags::HOST_COHERENT);
        this.bind(Backing::Allocated(allocation))
    }

    /// An unbound buffer, and the part of a block that it is to be bound to.
    fn suballocated(gpu: &'static Gpu, len: u64, wishes: &[Flags], tenant: Tenant) -> Result<(Self, Allocation)> {
        // Kernels update narrow values through whole words, and may load a last three-lane vector as four.
        let this = Self::unbound(gpu, len, len.next_multiple_of(16), None)?;
        // SAFETY: the buffer is live.
        let mut requirements = unsafe { gpu.device.get_buffer_memory_requirements(this.buffer) };
        requirements.alignment = requirements.alignment.max(ALIGNMENT);
        Ok((this, suballocate(gpu, requirements, wishes, tenant)?))
    }

    /// Whether unified memory has room to map a buffer of `len` bytes. An APU's mapped memory is a heap of its own, and
    /// the smaller one. Drivers let it overflow, and fail a later submission; and staging needs some of it too.
    pub fn has_mapped_room(gpu: &Gpu, len: u64) -> bool {
        let kind = gpu.caps.memory_types.choose(!0, &Placement::Cached.wishes(gpu.caps.unified));
        let apart = kind.filter(|kind| !kind.flags.contains(Flags::DEVICE_LOCAL));
        apart.is_none_or(|kind| gpu.allocator.lock().host_bytes() + len <= kind.heap_bytes / 4 * 3)
    }

    /// Whether `host` is aligned for [`Self::import`].
    pub fn may_import(gpu: &Gpu, host: HostSpan) -> bool {
        let Span { start, end } = host.addresses();
        // Rounding outwards is safe only within the system's pages.
        let fits = |page: usize| page <= 4096 || (start | end).is_multiple_of(page as u64);
        start.is_multiple_of(gpu.caps.buffer_alignment()) && gpu.caps.import_alignment.is_some_and(fits)
    }

    /// Lets the device use `host`, which is writable, in place, if the driver can.
    pub fn import(gpu: &'static Gpu, host: HostSpan) -> Option<Self> {
        let page = gpu.caps.import_alignment.filter(|_| Self::may_import(gpu, host))? as u64;
        let start = host.addresses().start % page;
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
        let allowed = properties.memory_type_bits & requirements.memory_type_bits;
        let kind =
            gpu.caps.memory_types.choose(allowed, &[Flags::HOST_COHERENT]).filter(|_| requirements.size <= size)?;
        let mut import = vk::ImportMemoryHostPointerInfoEXT::default().handle_type(HOST_MEMORY).host_pointer(first);
        // The pages hold `host`, which by its contract outlives this memory's use.
        let info = vk::MemoryAllocateInfo::default().push_next(&mut import);
        let whole = Whole::new(gpu, info, size, kind.index, Claim::ShortCut).ok()?;
        (this.start, this.host) = (start, Some(host));
        this.bind(Backing::Own(whole)).ok()
    }

    /// Memory that another program has exported.
    pub fn import_handle(gpu: &'static Gpu, handle: &Handle, len: u64) -> Result<Self> {
        let mut this = Self::unbound(gpu, len, len, Some(handle.memory_kind()))?;
        this.is_dma_buf = handle.dma_buf().is_some();
        let backing = import_handle(gpu, handle, vk::MemoryDedicatedAllocateInfo::default().buffer(this.buffer))?;
        this.bind(backing)
    }

    fn unbound(
        gpu: &'static Gpu,
        len: u64,
        size: u64,
        handles: Option<vk::ExternalMemoryHandleTypeFlags>,
    ) -> Result<Self> {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(handles.unwrap_or_default());
        let mut info = vk::BufferCreateInfo::default().size(size.max(1)).usage(USAGE);
        let families = gpu.caps.copy_family.map(|copying| [gpu.caps.queue_family, copying]);
        if handles.is_some() {
            info = info.push_next(&mut external);
        } else if let Some(families) = &families {
            info = info.sharing_mode(vk::SharingMode::CONCURRENT).queue_family_indices(families);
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
            needs_flushes: false,
            suits_copy_queue: handles.is_none(),
            is_dma_buf: false,
            shadow: None,
            backing: Backing::None,
            reusable_as: None,
            source: None,
        })
    }

    fn bind(mut self, backing: Backing) -> Result<Self> {
        let (memory, offset) = backing.location();
        self.backing = backing;
        self.bind_at(memory, offset)?;
        Ok(self)
    }

    fn bind_at(&mut self, memory: vk::DeviceMemory, offset: u64) -> Result<()> {
        let info = vk::BufferDeviceAddressInfo::default().buffer(self.buffer);
        // SAFETY: the buffer is unbound, and the memory at `offset` meets its requirements.
        self.address = unsafe {
            self.gpu.device.bind_buffer_memory(self.buffer, memory, offset)?;
            self.gpu.device.get_buffer_device_address(&info) + self.start
        };
        Ok(())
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

/// A part of one of the allocator's blocks. `wishes` are the flags that would do, the best first.
pub(super) fn suballocate(
    gpu: &'static Gpu,
    needs: vk::MemoryRequirements,
    wishes: &[Flags],
    tenant: Tenant,
) -> Result<Allocation> {
    let attempt = || gpu.allocator.lock().allocate(gpu, needs, wishes, tenant);
    giving_way(gpu, attempt, |error| *error != Error::NoSuchMemory)
}

/// If `allocate` runs out of memory, frees what is kept for reuse and tries once more.
fn giving_way<T, E>(
    gpu: &Gpu,
    mut allocate: impl FnMut() -> std::result::Result<T, E>,
    is_shortage: impl Fn(&E) -> bool,
) -> std::result::Result<T, E> {
    let make_room = || {
        let had_spares = gpu.spares.clear();
        gpu.allocator.lock().idle.shrink_to(0) || had_spares
    };
    match allocate() {
        Err(error) if is_shortage(&error) && make_room() => allocate(),
        outcome => outcome,
    }
}

/// An allocation for one object.
fn allocate(gpu: &'static Gpu, info: vk::MemoryAllocateInfo<'_>, size: u64, memory_type: u32) -> Result<Whole> {
    let attempt = || Whole::new(gpu, info, size, memory_type, Claim::Object);
    giving_way(gpu, attempt, |error| *error != BAD_HANDLE)
}

/// Imports memory for the unbound buffer or image that `owner` names.
///
/// Vulkan wants the exporter's size, type and dedication, which OpenCL does not pass on. These are what an exporter
/// gets that asks for no more than the object needs; `docs/sharing.md` says so to its author.
pub(super) fn import_handle(
    gpu: &'static Gpu,
    handle: &Handle,
    owner: vk::MemoryDedicatedAllocateInfo<'_>,
) -> Result<Backing> {
    let mut dedication = vk::MemoryDedicatedRequirements::default();
    let mut all = vk::MemoryRequirements2::default().push_next(&mut dedication);
    let of_buffer = vk::BufferMemoryRequirementsInfo2::default().buffer(owner.buffer);
    let of_image = vk::ImageMemoryRequirementsInfo2::default().image(owner.image);
    // SAFETY: the one that is not null is live.
    unsafe {
        match owner.image == vk::Image::null() {
            true => gpu.device.get_buffer_memory_requirements2(&of_buffer, &mut all),
            false => gpu.device.get_image_memory_requirements2(&of_image, &mut all),
        }
    }
    let needs = all.memory_requirements;
    let mut types: Vec<_> =
        gpu.caps.memory_types.among(needs.memory_type_bits & handle.memory_types(gpu)?, Flags::empty()).collect();
    types.sort_by_key(|kind| !kind.flags.contains(Flags::DEVICE_LOCAL));
    let attempt = |memory_type| {
        let (kind, mut owner) = (handle.memory_kind(), owner);
        let (mut of_unix, mut of_windows);
        let info = match handle.raw() {
            RawHandle::Descriptor(descriptor) => {
                of_unix = vk::ImportMemoryFdInfoKHR::default().handle_type(kind).fd(descriptor);
                vk::MemoryAllocateInfo::default().push_next(&mut of_unix)
            }
            RawHandle::Windows(raw, name) => {
                of_windows = vk::ImportMemoryWin32HandleInfoKHR::default().handle_type(kind).handle(raw).name(name);
                vk::MemoryAllocateInfo::default().push_next(&mut of_windows)
            }
        };
        let info =
            if dedication.requires_dedicated_allocation == vk::FALSE { info } else { info.push_next(&mut owner) };
        allocate(gpu, info, needs.size, memory_type)
    };
    // Only a refusal of the handle suggests another type.
    let outcome = types.into_iter().map(|kind| attempt(kind.index)).find(|outcome| !matches!(outcome, Err(BAD_HANDLE)));
    outcome.unwrap_or(Err(BAD_HANDLE)).map(Backing::Own)
}

impl Drop for Memory {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        self.gpu.spares.salvage(self);
        // SAFETY: the device has finished with the buffer, since commands keep their memory alive. A null one is ignored.
        unsafe { self.gpu.device.destroy_buffer(self.buffer, None) };
        self.backing.free(self.gpu);
    }
}
