//! Memory that another program has exported.

use std::sync::Arc;

use super::prelude::*;
use super::queue::{Events, enqueue, refuse_failed};
use crate::command::{Area, Command, External};
use crate::device::Device;
use crate::device::advertised::Name;
use crate::ffi::properties::Properties;
use crate::memory::Import;
use crate::object::Context;
use crate::queue::Queue;
use crate::vk::{Handover, MemoryFile};

pub(super) const DMA_BUF: u32 = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR;
pub(super) const HANDLES: [u32; 2] = [DMA_BUF, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR];
pub(super) const DEVICES: u32 = CL_MEM_DEVICE_HANDLE_LIST_KHR as u32;

/// Those of [`HANDLES`] that the device imports.
pub(super) fn handles(device: &Device) -> Vec<u32> {
    let names = [Name::cl_khr_external_memory_dma_buf, Name::cl_khr_external_memory_opaque_fd];
    HANDLES.into_iter().zip(names).filter(|&(_, name)| device.advertised.has(name)).map(|(kind, _)| kind).collect()
}

/// The import that the properties of a new memory object ask for, if any.
///
/// # Safety
/// The devices in `properties` are as for [`handle::borrow`].
pub(super) unsafe fn import(
    context: &Arc<Context>,
    properties: &Properties,
    flags: cl_mem_flags,
    host: *const c_void,
) -> Result<Option<Import>> {
    let mut given = HANDLES.into_iter().filter_map(|kind| Some((kind, properties.value(kind)? as i32)));
    let Some((kind, descriptor)) = given.next() else {
        ensure!(properties.list(DEVICES).is_none(), CL_INVALID_PROPERTY, "devices are named, but nothing is imported");
        return Ok(None);
    };
    ensure!(given.next().is_none(), CL_INVALID_PROPERTY, "there are several handles");
    let uses_host = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR) != 0;
    ensure!(!uses_host, CL_INVALID_VALUE, "imported memory takes no host-pointer flag");
    ensure!(host.is_null(), CL_INVALID_HOST_PTR, "imported memory takes no host pointer");
    let device = match (properties.list(DEVICES), &context.devices[..]) {
        (None, &[only]) => only,
        // SAFETY: by this function's contract.
        (Some(&[device]), _) => unsafe { handle::borrow::<Device>(device as *mut c_void) }?,
        _ => return Err(error!(CL_INVALID_DEVICE, "a descriptor belongs to one device, which must be named")),
    };
    ensure!(handles(device).contains(&kind), CL_INVALID_DEVICE, "the device cannot import this type of handle");
    Ok(Some(Import {
        executor: context.executor(device)?,
        file: MemoryFile { descriptor, is_dma_buf: kind == DMA_BUF },
    }))
}

/// # Safety
/// The parameters are as OpenCL demands.
unsafe fn hand_over(
    queue: cl_command_queue,
    count: cl_uint,
    list: *const cl_mem,
    events: Events,
    handover: Handover,
) -> Result<()> {
    // SAFETY: by this function's contract.
    let (queue, objects, waits) = unsafe {
        let objects = lists::optional(count, list)?.iter().map(|&object| handle::memory_object(object));
        (handle::shared::<Queue>(queue)?, objects.collect::<Result<Vec<_>>>()?, lists::wait_list(events.0, events.1)?)
    };
    refuse_failed(waits)?;
    let areas = objects.iter().map(|object| {
        let device = object.imported_on().ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "the object is not imported"))?;
        ensure!(device == queue.executor.device, CL_INVALID_COMMAND_QUEUE, "the object was imported on another device");
        Area::whole(&queue.executor, object)
    });
    let command = Command::External(External::Memory { areas: areas.collect::<Result<_>>()?, objects, handover });
    let kind = if handover == Handover::Acquire {
        CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR
    } else {
        CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR
    };
    // SAFETY: by this function's contract.
    unsafe { enqueue(&queue, kind, command, Blocking::No, events) }
}

entry_points!(
    fn clEnqueueAcquireExternalMemObjectsKHR(
        queue: cl_command_queue,
        count: cl_uint,
        objects: *const cl_mem,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(hand_over(queue, count, objects, Events(waits, wait_list, event), Handover::Acquire))
    }

    fn clEnqueueReleaseExternalMemObjectsKHR(
        queue: cl_command_queue,
        count: cl_uint,
        objects: *const cl_mem,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(hand_over(queue, count, objects, Events(waits, wait_list, event), Handover::Release))
    }
);
