//! `cl_khr_d3d10_sharing`.

use super::graphics::{self, Call};
use super::prelude::*;
use super::queue::Events;
use crate::device::Platform;
use crate::error::ClError;
use crate::graphics::Handover;
use crate::graphics::d3d10::{self, Kind, Shared};
use crate::memory::{Graphics, MemoryObject, Resource};
use crate::object::Context;
use crate::queue::Queue;
use crate::sys::cl_d3d10::*;

pub(super) const DEVICE: cl_context_properties = CL_CONTEXT_D3D10_DEVICE_KHR as _;

/// Answers `CL_MEM_D3D10_RESOURCE_KHR` or `CL_IMAGE_D3D10_SUBRESOURCE_KHR`.
pub(super) fn query(object: &MemoryObject, name: cl_uint) -> Result<info::Info> {
    let Some(Resource::Direct3d(shared)) = object.link().map(|link| &link.resource) else {
        return Err(ClError::new(CL_INVALID_D3D10_RESOURCE_KHR, "the object was not made from a Direct3D resource"));
    };
    Ok(if name == CL_MEM_D3D10_RESOURCE_KHR { info::array(&[shared.address]) } else { info::uint(shared.subresource) })
}

/// # Safety
/// The parameters are as OpenCL demands.
unsafe fn create(
    context: cl_context,
    flags: cl_mem_flags,
    kind: Kind,
    resource: *mut c_void,
    subresource: u32,
) -> Result<cl_mem> {
    // SAFETY: by this function's contract.
    let context = unsafe { handle::shared::<Context>(context) }?;
    let describe = || match &context.graphics {
        // SAFETY: by this function's contract.
        Some(Graphics::Direct3d(device)) => {
            unsafe { Shared::new(device, kind, resource, subresource) }.map(Resource::Direct3d)
        }
        _ => Err(ClError::new(CL_INVALID_D3D10_RESOURCE_KHR, "the context was not made from a Direct3D device")),
    };
    MemoryObject::linked((*context).clone(), flags, describe).map(graphics::publish)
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
    let queue = unsafe { handle::shared::<Queue>(queue) }?;
    let context = &queue.executor.context;
    let Some(Graphics::Direct3d(device)) = &context.graphics else {
        return Err(error!(CL_INVALID_CONTEXT, "the context was not made from a Direct3D device"));
    };
    let (command_type, repeated) = match handover {
        Handover::Acquire => (CL_COMMAND_ACQUIRE_D3D10_OBJECTS_KHR, CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR),
        Handover::Release => (CL_COMMAND_RELEASE_D3D10_OBJECTS_KHR, CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR),
    };
    // Only waiting here keeps the application's next Direct3D call behind our copy.
    let user_syncs = lists::property(&context.properties, CL_CONTEXT_INTEROP_USER_SYNC) == Some(1);
    let must_block = count > 0 && (!device.is_thread_safe() || (handover == Handover::Release && !user_syncs));
    let blocking = if must_block { Blocking::Yes } else { Blocking::No };
    let call = Call { handover, command_type, blocking, not_linked: CL_INVALID_MEM_OBJECT, repeated: Some(repeated) };
    // SAFETY: by this function's contract.
    unsafe { call.enqueue(&queue, count, list, events) }
}

entry_points!(
    fn clGetDeviceIDsFromD3D10KHR(
        platform: cl_platform_id,
        source: cl_d3d10_device_source_khr,
        object: *mut c_void,
        set: cl_d3d10_device_set_khr,
        capacity: cl_uint,
        devices: *mut cl_device_id,
        count: *mut cl_uint,
    ) -> Status {
        let all = trusted!(handle::borrow::<Platform>(platform))?.devices();
        let known = [CL_D3D10_DEVICE_KHR, CL_D3D10_DXGI_ADAPTER_KHR].contains(&source)
            && [CL_PREFERRED_DEVICES_FOR_D3D10_KHR, CL_ALL_DEVICES_FOR_D3D10_KHR].contains(&set);
        ensure!(known, CL_INVALID_VALUE, "unknown source or set of devices");
        ensure!(capacity > 0 || devices.is_null(), CL_INVALID_VALUE, "there is no room for a device");
        ensure!(!devices.is_null() || !count.is_null(), CL_INVALID_VALUE, "nothing is asked for");
        let luid = trusted!(d3d10::adapter_luid(object, source == CL_D3D10_DEVICE_KHR)).filter(|_| !all.is_empty());
        let luid = luid.ok_or_else(|| error!(CL_DEVICE_NOT_FOUND, "no device corresponds to the object"))?;
        let renders = all.iter().find(|device| device.caps().luid.is_some_and(|own| own.0 == luid));
        let found =
            if set == CL_ALL_DEVICES_FOR_D3D10_KHR { all } else { std::slice::from_ref(renders.unwrap_or(&all[0])) };
        for (at, device) in found.iter().take(if devices.is_null() { 0 } else { capacity as usize }).enumerate() {
            trusted!(lists::store(devices.add(at), handle::of(device)));
        }
        trusted!(lists::store(count, found.len() as cl_uint));
        Ok(())
    }

    fn clCreateFromD3D10BufferKHR(context: cl_context, flags: cl_mem_flags, resource: *mut c_void) -> Created {
        trusted!(create(context, flags, Kind::Buffer, resource, 0))
    }

    fn clCreateFromD3D10Texture2DKHR(
        context: cl_context,
        flags: cl_mem_flags,
        resource: *mut c_void,
        subresource: u32,
    ) -> Created {
        trusted!(create(context, flags, Kind::Texture2D, resource, subresource))
    }

    fn clCreateFromD3D10Texture3DKHR(
        context: cl_context,
        flags: cl_mem_flags,
        resource: *mut c_void,
        subresource: u32,
    ) -> Created {
        trusted!(create(context, flags, Kind::Texture3D, resource, subresource))
    }

    fn clEnqueueAcquireD3D10ObjectsKHR(
        queue: cl_command_queue,
        count: cl_uint,
        objects: *const cl_mem,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(hand_over(queue, count, objects, Events(waits, wait_list, event), Handover::Acquire))
    }

    fn clEnqueueReleaseD3D10ObjectsKHR(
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
