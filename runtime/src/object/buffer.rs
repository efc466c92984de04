//! Buffers and sub-buffers.

use std::sync::Arc;

use parking_lot::Mutex;

use super::callbacks::Destructors;
use super::storage::{Intent, Storage};
use super::{Context, Header, Site, Tag};
use crate::error::{Result, ensure, error};
use crate::stream::{Direction, Transfer};
use crate::sys::*;
use crate::vk::HostSpan;

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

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
    mappings: Mutex<Vec<Mapping>>,
    pub destructors: Destructors,
    pub parent: Option<Arc<Buffer>>,
    pub context: Arc<Context>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping {
    pub host: HostSpan,
    pub offset: u64,
    pub writes: bool,
}

fn check_flags(flags: cl_mem_flags) -> Result<()> {
    ensure!(flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0, CL_INVALID_VALUE, "unknown memory flags");
    let exclusive = (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR);
    ensure!(exclusive, CL_INVALID_VALUE, "the memory flags contradict each other");
    Ok(())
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
        check_flags(flags)?;
        let fits = context.devices.iter().any(|device| len <= device.caps().max_allocation_bytes);
        ensure!(len > 0 && fits, CL_INVALID_BUFFER_SIZE, "the size is zero or past CL_DEVICE_MAX_MEM_ALLOC_SIZE");
        let takes_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
        ensure!(host.is_some() == takes_pointer, CL_INVALID_HOST_PTR, "the host pointer does not go with the flags");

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
        let (header, mappings, destructors) = (Header::new(Tag::Buffer), Mutex::default(), Destructors::default());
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
        check_flags(flags)?;
        ensure!(flags & HOST_POINTER == 0, CL_INVALID_VALUE, "a sub-buffer inherits the host-pointer flags");
        let narrows = |group, open, closed| {
            let (own, parents) = (flags & group, self.flags & group);
            own == 0 || own == parents || own == closed || parents == 0 || parents == open
        };
        let allowed = narrows(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0) && narrows(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS);
        ensure!(allowed, CL_INVALID_VALUE, "a sub-buffer cannot allow what its buffer forbids");
        ensure!(len > 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
        self.check_range(origin, len)?;
        ensure!(origin.is_multiple_of(Self::ALIGNMENT), CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin is misaligned");
        let inherited = [KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER].into_iter().filter(|group| flags & group == 0);
        Ok(Arc::new(Self {
            header: Header::new(Tag::Buffer),
            flags: inherited.fold(flags, |flags, group| flags | self.flags & group),
            properties: Vec::new(),
            origin,
            len,
            host: self.host.map(|host| host.part(origin, len)),
            storage: self.storage.clone(),
            mappings: Mutex::default(),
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

    pub fn check_host_access(&self, reads: bool, writes: bool) -> Result<()> {
        let forbids = |only| self.flags & (only | CL_MEM_HOST_NO_ACCESS) != 0;
        let forbidden = (reads && forbids(CL_MEM_HOST_WRITE_ONLY)) || (writes && forbids(CL_MEM_HOST_READ_ONLY));
        ensure!(!forbidden, CL_INVALID_OPERATION, "the buffer's flags forbid this access by the host");
        Ok(())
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

    pub fn add_mapping(&self, mapping: Mapping) {
        self.mappings.lock().push(mapping);
    }

    /// Ends the newest mapping that starts at the host address `start`.
    pub fn take_mapping(&self, start: u64) -> Result<Mapping> {
        let mut mappings = self.mappings.lock();
        let found = mappings.iter().rposition(|mapping| mapping.host.addresses().start == start);
        Ok(mappings
            .remove(found.ok_or_else(|| error!(CL_INVALID_VALUE, "the pointer is not from a map of this buffer"))?))
    }

    pub fn map_count(&self) -> u32 {
        self.mappings.lock().len() as u32
    }
}
