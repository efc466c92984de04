//! Buffers and sub-buffers.

use std::sync::{Arc, OnceLock};

use super::mappings::Mappings;
use super::memory_object;
use super::storage::{Intent, Storage};
use super::{Import, Link};
use crate::callbacks::Destructors;
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::header::{Header, Tag};
use crate::object::{Context, Executor};
use crate::os::HostSpan;
use crate::stream::{Direction, Layout, Transfer};
use crate::sync::Wait;
use crate::sys::*;

/// The fields drop in order: the application may free its memory in a destructor, and the context outlives that.
#[repr(C)]
pub struct Buffer {
    pub header: Header,
    pub flags: cl_mem_flags,
    pub properties: Vec<cl_mem_properties>,
    /// Where the buffer starts in its storage.
    pub origin: u64,
    pub len: u64,
    /// This buffer's part of the memory given with `CL_MEM_USE_HOST_PTR`.
    pub host: Option<HostSpan>,
    /// Whether that is shared virtual memory.
    pub uses_svm: bool,
    /// Whether the application may ask for its device addresses.
    pub addressed: bool,
    pub imported_on: Option<&'static Device>,
    pub(super) link: OnceLock<Box<Link>>,
    pub storage: Arc<Storage>,
    /// Each with its offset.
    pub mappings: Mappings<u64>,
    pub destructors: Destructors,
    pub parent: Option<Arc<Buffer>>,
    pub context: Arc<Context>,
}

impl Buffer {
    pub fn new(context: &Arc<Context>, flags: cl_mem_flags, len: u64, host: Option<HostSpan>) -> Result<Self> {
        let this = Self::checked(context, flags, len, host)?;
        context.make_room();
        let allocation = host.and_then(|host| context.pointers.allocation(host.addresses().start));
        allocation.iter().try_for_each(|allocation| allocation.check_host_pointer())?;
        // One that some device lacks counts as any other memory of the host.
        if let Some((allocation, host)) =
            allocation.as_ref().filter(|one| one.storage.is_on_every_device()).zip(this.host)
        {
            let origin = allocation.offset_of(host.addresses().start);
            ensure!(len <= allocation.host.len() - origin, CL_INVALID_BUFFER_SIZE, "the buffer leaves its allocation");
            return Ok(Self { storage: allocation.storage.clone(), origin, uses_svm: true, ..this });
        }
        // With several devices and no contents, the first command decides where memory is needed.
        if host.is_some() || context.devices.len() == 1 {
            let home = context.devices.iter().find(|device| len <= device.caps().max_allocation_bytes);
            let (executor, storage) = (context.executor(home.expect("the size was checked"))?, &this.storage);
            if !this.host.is_some_and(|host| storage.adopt(&executor, host)) {
                let memory = storage.memory(&executor)?;
                if let Some(host) = host {
                    allocation.iter().try_for_each(|allocation| allocation.bring_to_host(&executor, host))?;
                    storage.make_resident(&executor, 0..len, Intent::Overwrite, Wait::Allowed)?;
                    executor.stream.initialise(Transfer::linear(Direction::ToDevice, memory, 0, host))?;
                }
            }
        }
        Ok(this)
    }

    pub fn import(import: &Import, flags: cl_mem_flags, len: u64) -> Result<Self> {
        let this = Self::checked(&import.executor.context, flags, len, None)?;
        let fits = import.handle.dma_buf().is_none_or(|file| crate::os::file_len(file).is_some_and(|own| len <= own));
        ensure!(fits, CL_INVALID_PROPERTY, "the descriptor is not that of a dma-buf of at least this size");
        this.storage.import(import)?;
        Ok(Self { imported_on: Some(import.executor.device), ..this })
    }

    /// The buffer that the application asks for, without memory.
    pub(super) fn checked(
        context: &Arc<Context>,
        flags: cl_mem_flags,
        len: u64,
        host: Option<HostSpan>,
    ) -> Result<Self> {
        memory_object::check_flags(flags)?;
        let fits = context.devices.iter().any(|device| len <= device.caps().max_allocation_bytes);
        ensure!(len > 0 && fits, CL_INVALID_BUFFER_SIZE, "the size is zero or past CL_DEVICE_MAX_MEM_ALLOC_SIZE");
        memory_object::check_host_pointer(flags, host.is_some())?;
        let host = host.filter(|_| flags & CL_MEM_USE_HOST_PTR != 0);
        let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
        Ok(Self { flags, host, ..Self::over(context, Arc::new(Storage::new(context, len)), len) })
    }

    fn over(context: &Arc<Context>, storage: Arc<Storage>, len: u64) -> Self {
        Self {
            header: Header::new(Tag::Buffer),
            flags: CL_MEM_READ_WRITE,
            properties: Vec::new(),
            origin: 0,
            len,
            host: None,
            uses_svm: false,
            addressed: false,
            imported_on: None,
            link: OnceLock::new(),
            storage,
            mappings: Mappings::new(),
            destructors: Destructors::default(),
            parent: None,
            context: context.clone(),
        }
    }

    pub fn sub_buffer(self: &Arc<Self>, flags: cl_mem_flags, origin: u64, len: u64) -> Result<Arc<Self>> {
        ensure!(self.parent.is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot be divided further");
        let flags = memory_object::inherit_flags(flags, self.flags)?;
        ensure!(len > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
        self.check_range(origin, len)?;
        let is_aligned =
            self.context.devices.iter().any(|device| origin.is_multiple_of(device.caps().buffer_alignment()));
        ensure!(is_aligned, CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin is misaligned");
        Ok(Arc::new(Self {
            flags,
            origin: self.origin + origin,
            host: self.host.map(|host| host.part(origin, len)),
            uses_svm: self.uses_svm,
            addressed: self.addressed,
            parent: Some(self.clone()),
            ..Self::over(&self.context, self.storage.clone(), len)
        }))
    }

    /// Whether the host, another API or another program has a way of its own to its memory.
    pub fn is_shared_with_others(&self) -> bool {
        let root = self.parent.as_deref().unwrap_or(self);
        root.uses_svm || root.imported_on.is_some() || root.link.get().is_some()
    }

    /// `CL_MEM_OFFSET`.
    pub fn offset(&self) -> u64 {
        self.parent.as_ref().map_or(0, |parent| self.origin - parent.origin)
    }

    /// On each device of the context. They never change.
    pub fn device_addresses(&self) -> Result<Vec<u64>> {
        let on = |device| Ok(self.storage.memory(&self.context.executor(device)?)?.address() + self.origin);
        self.context.devices.iter().copied().map(on).collect()
    }

    /// Follows the application's last release. Others own the memory of a sub-buffer, and of one over shared memory.
    pub fn note_release(self: &Arc<Self>) {
        if self.parent.is_none() && !self.uses_svm {
            self.storage.note_release(&self.context, Arc::strong_count(self) > 1);
        }
    }

    pub fn has_destructors(&self) -> bool {
        !self.destructors.is_empty() || self.parent.as_ref().is_some_and(|parent| parent.has_destructors())
    }

    pub fn check_range(&self, offset: u64, len: u64) -> Result<()> {
        ensure!(offset <= self.len && len <= self.len - offset, CL_INVALID_VALUE, "the range leaves the buffer");
        Ok(())
    }

    pub fn check_context(&self, executor: &Executor) -> Result<()> {
        ensure!(Arc::ptr_eq(&self.context, &executor.context), CL_INVALID_CONTEXT, "the buffer is of another context");
        Ok(())
    }

    /// As [`Storage::make_resident`], for all of the buffer.
    pub fn make_resident(&self, executor: &Executor, intent: Intent, wait: Wait) -> Result<bool> {
        self.storage.make_resident(executor, self.origin..self.origin + self.len, intent, wait)
    }

    /// The host memory that a map of `part` returns, from its first byte to its last. The map `reads`, or only writes.
    pub fn host_view(&self, executor: &Executor, part: Layout, reads: bool) -> Result<HostSpan> {
        let (offset, len) = (part.offset, part.span().end - part.offset);
        if let Some(host) = self.host {
            return Ok(host.part(offset, len));
        }
        let whole = self.parent.as_ref().map_or(self.len, |parent| parent.len);
        // Pinning is slow, so it must pay: by request, or because much of the buffer is mapped.
        let pin = self.flags & CL_MEM_ALLOC_HOST_PTR != 0 || len >= whole / 4;
        let part = Layout { offset: self.origin + offset, ..part };
        Ok(self.storage.host_view(executor, part, reads, pin)?.part(part.offset, len))
    }
}
