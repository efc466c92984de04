//! What buffers and images have in common: flags, shadows, and a name for either.

use std::any::Any;
use std::sync::Arc;

use clinker_translator::abi::Levels;

use super::{Buffer, Image, Intent};
use crate::device::Device;
use crate::error::{ClError, Result, ensure, error};
use crate::object::Executor;
use crate::os::{HostBlock, HostSpan};
use crate::sync::Lazy;
use crate::sync::Wait;
use crate::sys::*;
use crate::vk::{Memory, Unified};

const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
const MAX_PINNED_SHADOW_BYTES: u64 = 1 << 30;

pub fn check_flags(flags: cl_mem_flags) -> Result<()> {
    ensure!(flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER) == 0, CL_INVALID_VALUE, "unknown memory flags");
    let exclusive = (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_POINTER == CL_MEM_USE_HOST_PTR);
    ensure!(exclusive, CL_INVALID_VALUE, "the memory flags contradict each other");
    Ok(())
}

pub(super) fn check_host_pointer(flags: cl_mem_flags, given: bool) -> Result<()> {
    let takes_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(given == takes_pointer, CL_INVALID_HOST_PTR, "the host pointer does not go with the flags");
    Ok(())
}

/// The flags of an object that asks for `flags` and shares the memory of one that has `parents`.
pub(super) fn inherit_flags(flags: cl_mem_flags, parents: cl_mem_flags) -> Result<cl_mem_flags> {
    check_flags(flags)?;
    ensure!(flags & HOST_POINTER == 0, CL_INVALID_VALUE, "the host-pointer flags are inherited");
    let narrows = |group, open, closed| {
        let (own, parents) = (flags & group, parents & group);
        own == 0 || own == parents || own == closed || parents == 0 || parents == open
    };
    let allowed = narrows(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0) && narrows(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS);
    ensure!(allowed, CL_INVALID_VALUE, "the flags allow what the underlying memory object forbids");
    let inherited = [KERNEL_ACCESS, HOST_ACCESS, HOST_POINTER].into_iter().filter(|group| flags & group == 0);
    Ok(inherited.fold(flags, |flags, group| flags | parents & group))
}

pub fn check_host_access(flags: cl_mem_flags, reads: bool, writes: bool) -> Result<()> {
    let forbids = |only| flags & (only | CL_MEM_HOST_NO_ACCESS) != 0;
    let forbidden = (reads && forbids(CL_MEM_HOST_WRITE_ONLY)) || (writes && forbids(CL_MEM_HOST_READ_ONLY));
    ensure!(!forbidden, CL_INVALID_OPERATION, "the memory object's flags forbid this access by the host");
    Ok(())
}

/// What maps point into, where neither the device's memory nor the application's serves. It is made on first use.
pub(super) struct Shadow(Lazy<ShadowMemory>);

enum ShadowMemory {
    Pinned(Arc<Memory>),
    Heap(HostBlock),
}

impl Shadow {
    pub fn new() -> Self {
        Self(Lazy::new())
    }

    /// `len` is the same in every call. `pin` asks for memory that the device can reach.
    pub fn span(&self, executor: &Executor, len: u64, pin: bool) -> Result<HostSpan> {
        // What the application has pointers into must be cached, and need no flushes.
        let pin = pin && matches!(executor.device.caps().unified, None | Some(Unified::Coherent));
        let memory = self.0.get_or_make(|| {
            match (pin && len <= MAX_PINNED_SHADOW_BYTES).then(|| executor.stream.all.allocate_pinned(len)) {
                Some(Ok(memory)) => Ok(ShadowMemory::Pinned(memory)),
                _ => HostBlock::new(len).map(ShadowMemory::Heap),
            }
        })?;
        Ok(match memory {
            ShadowMemory::Pinned(memory) => memory.host().expect("host memory is mapped"),
            ShadowMemory::Heap(block) => block.span(),
        })
    }
}

/// Memory that another program has exported.
pub struct Import {
    pub executor: Executor,
    pub handle: crate::vk::Handle,
}

impl Import {
    pub(super) fn refused(why: crate::vk::Error) -> ClError {
        error!(CL_INVALID_PROPERTY, format!("the driver cannot import the memory: {why}"))
    }
}

/// A `cl_mem`.
#[derive(Clone)]
pub enum MemoryObject {
    Buffer(Arc<Buffer>),
    Image(Arc<Image>),
}

impl MemoryObject {
    pub fn has_destructors(&self) -> bool {
        match self {
            Self::Buffer(buffer) => buffer.has_destructors(),
            Self::Image(image) => image.has_destructors(),
        }
    }

    /// Checks that the executor can use the object, and gives it memory there.
    pub fn allocate(&self, executor: &Executor) -> Result<()> {
        match self {
            Self::Buffer(buffer) => {
                buffer.check_context(executor).and_then(|()| buffer.storage.memory(executor)).map(drop)
            }
            Self::Image(image) => {
                image.check_executor(executor).and_then(|()| image.view(executor, Levels::One(0))).map(drop)
            }
        }
    }

    /// As [`super::storage::Storage::make_resident`], for all of the object.
    pub fn make_resident(&self, executor: &Executor, intent: Intent, wait: Wait) -> Result<bool> {
        match self {
            Self::Buffer(buffer) => buffer.make_resident(executor, intent, wait),
            Self::Image(image) => image.make_resident(executor, intent, wait),
        }
    }

    pub fn imported_on(&self) -> Option<&'static Device> {
        match self {
            Self::Buffer(buffer) => buffer.imported_on,
            Self::Image(image) => image.imported_on,
        }
    }

    pub fn into_any(self) -> Arc<dyn Any + Send + Sync> {
        match self {
            Self::Buffer(buffer) => buffer,
            Self::Image(image) => image,
        }
    }
}
