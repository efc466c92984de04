//! Memory that another program has exported.

use std::sync::Arc;

use super::handle_types::{self, MEMORY};
use super::prelude::*;
use super::queue::{Events, enqueue, refuse_failed};
use crate::command::{Area, Command, External};
use crate::device::Device;
use crate::ffi::properties::Properties;
use crate::memory::Import;
use crate::object::Context;
use crate::queue::Queue;
use crate::vk::Handover;

pub(super) const DMA_BUF: u32 = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR;
const DEVICES: u32 = CL_MEM_DEVICE_HANDLE_LIST_KHR as u32;

/// The types of handle that the device imports.
pub(super) fn handles(device: &Device) -> Vec<u32> {
    handle_types::on_device(MEMORY, device).map(|kind| kind.number).collect()
}

/// The properties of a new memory object: those of an import, and `others`.
///
/// # Safety
/// As for [`Properties::read`].
pub(super) unsafe fn read_properties(list: *const cl_mem_properties, others: &[u32]) -> Result<Properties> {
    // SAFETY: by this function's contract.
    unsafe { Properties::read(list, &handle_types::property_names(MEMORY, others), &[DEVICES]) }
}

/// The import that the properties of a new memory object ask for, if any.
///
/// # Safety
/// The devices in `properties` are as for [`handle::borrow`], and a name there is as OpenCL demands.
pub(super) unsafe fn import(
    context: &Arc<Context>,
    properties: &Properties,
    flags: cl_mem_flags,
    host: *const c_void,
) -> Result<Option<Import>> {
    let mut given = MEMORY.iter().filter_map(|kind| Some((kind, properties.value(kind.number)?)));
    let Some((kind, value)) = given.next() else {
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
        _ => return Err(error!(CL_INVALID_DEVICE, "a handle belongs to one device, which must be named")),
    };
    ensure!(kind.is_on(device), CL_INVALID_DEVICE, "the device cannot import this type of handle");
    let executor = context.executor(device)?;
    // SAFETY: by this function's contract.
    Ok(unsafe { kind.read(value) }?.map(|handle| Import { executor, handle }))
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
