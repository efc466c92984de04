//! Buffers and sub-buffers.

use std::sync::Arc;

use super::callbacks::Destructors;
use super::memory_object::{self, Mappings};
use super::storage::{Intent, Storage};
use super::{Context, Header, Site, Tag};
use crate::error::{Result, ensure};
use crate::stream::{Direction, Transfer};
use crate::sys::*;
use crate::vk::HostSpan;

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
    pub storage: Arc<Storage>,
    /// Each with its offset.
    pub mappings: Mappings<u64>,
    pub destructors: Destructors,
    pub parent: Option<Arc<Buffer>>,
    pub context: Arc<Context>,
}

impl Buffer {
    /// In bytes: `CL_DEVICE_MEM_BASE_ADDR_ALIGN`.
    pub const ALIGNMENT: u64 = 128;

    pub fn new(
        context: Arc<Context>,
        properties: Vec<cl_mem_properties>,
        flags: cl_mem_flags,
        len: u64,
        host: Option<HostSpan>,
    ) -> Result<Arc<Self>> {
        memory_object::check_flags(flags)?;
        let fits = context.devices.iter().any(|device| len <= device.caps().max_allocation_bytes);
        ensure!(len > 0 && fits, CL_INVALID_BUFFER_SIZE, "the size is zero or past CL_DEVICE_MAX_MEM_ALLOC_SIZE");
        memory_object::check_host_pointer(flags, host.is_some())?;

        let used = host.filter(|_| flags & CL_MEM_USE_HOST_PTR != 0);
        let storage = Arc::new(Storage::new(&context, len));
        // With several devices and no contents, the first command decides where memory is needed.
        if host.is_some() || context.devices.len() == 1 {
            let home = context.devices.iter().find(|device| len <= device.caps().max_allocation_bytes);
            let site = context.site(home.expect("the size was checked"))?;
            if !used.is_some_and(|host| storage.adopt(&site, host)) {
                let memory = storage.memory(&site)?;
                if let Some(host) = host {
                    storage.claim(&site, 0..len, Intent::Overwrite, true)?;
                    site.stream.initialise(Transfer::linear(Direction::ToDevice, memory, 0, host))?;
                }
            }
        }
        let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
        let (header, mappings, destructors) = (Header::new(Tag::Buffer), Mappings::new(), Destructors::default());
        let (origin, host, parent) = (0, used, None);
        Ok(Arc::new(Self {
            header,
            flags,
            properties,
            origin,
            len,
            host,
            storage,
            mappings,
            destructors,
            parent,
            context,
        }))
    }

    pub fn sub_buffer(self: &Arc<Self>, flags: cl_mem_flags, origin: u64, len: u64) -> Result<Arc<Self>> {
        ensure!(self.parent.is_none(), CL_INVALID_MEM_OBJECT, "a sub-buffer cannot be divided further");
        let flags = memory_object::inherit_flags(flags, self.flags)?;
        ensure!(len > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
        self.check_range(origin, len)?;
        ensure!(origin.is_multiple_of(Self::ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin is misaligned");
        Ok(Arc::new(Self {
            header: Header::new(Tag::Buffer),
            flags,
            properties: Vec::new(),
            origin,
            len,
            host: self.host.map(|host| host.part(origin, len)),
            storage: self.storage.clone(),
            mappings: Mappings::new(),
            destructors: Destructors::default(),
            parent: Some(self.clone()),
            context: self.context.clone(),
        }))
    }

    pub fn has_destructors(&self) -> bool {
        !self.destructors.is_empty() || self.parent.as_ref().is_some_and(|parent| parent.has_destructors())
    }

    pub fn check_range(&self, offset: u64, len: u64) -> Result<()> {
        ensure!(offset <= self.len && len <= self.len - offset, CL_INVALID_VALUE, "the range leaves the buffer");
        Ok(())
    }

    pub fn check_context(&self, site: &Site) -> Result<()> {
        ensure!(Arc::ptr_eq(&self.context, &site.context), CL_INVALID_CONTEXT, "the buffer is of another context");
        Ok(())
    }

    /// Claims all of the buffer in its storage.
    pub fn claim(&self, site: &Site, intent: Intent, may_wait: bool) -> Result<bool> {
        self.storage.claim(site, self.origin..self.origin + self.len, intent, may_wait)
    }

    /// The host memory that a map of this range returns.
    pub fn host_view(&self, site: &Site, offset: u64, len: u64) -> Result<HostSpan> {
        if let Some(host) = self.host {
            return Ok(host.part(offset, len));
        }
        let whole = self.parent.as_ref().map_or(self.len, |parent| parent.len);
        // Pinning is slow, so it must pay: by request, or because much of the buffer is mapped.
        let pin = self.flags & CL_MEM_ALLOC_HOST_PTR != 0 || len >= whole / 4;
        Ok(self.storage.host_view(site, pin)?.part(self.origin + offset, len))
    }
}
