//! `cl_khr_d3d10_sharing` and `cl_khr_d3d11_sharing`, which differ only in their names and numbers.

use std::sync::Arc;

use super::graphics::{self, Call};
use super::prelude::*;
use super::queue::Events;
use crate::device::Platform;
use crate::graphics::Handover;
use crate::graphics::direct3d::{Device, Kind, Shared, Version};
use crate::memory::{Graphics, MemoryObject, Resource};
use crate::object::Context;
use crate::queue::Queue;
use crate::sys::cl_d3d10::*;
use crate::sys::cl_d3d11::*;

pub(super) struct Extension {
    version: Version,
    /// The context's property.
    pub device: cl_context_properties,
    /// A device, and an adapter.
    sources: [cl_uint; 2],
    /// The preferred devices, and all.
    sets: [cl_uint; 2],
    /// The resource, and the subresource.
    queries: [cl_uint; 2],
    /// The command's type, and the error for repeating it.
    acquire: (cl_command_type, cl_int),
    release: (cl_command_type, cl_int),
}

pub(super) const TEN: Extension = Extension {
    version: Version::Ten,
    device: CL_CONTEXT_D3D10_DEVICE_KHR as _,
    sources: [CL_D3D10_DEVICE_KHR, CL_D3D10_DXGI_ADAPTER_KHR],
    sets: [CL_PREFERRED_DEVICES_FOR_D3D10_KHR, CL_ALL_DEVICES_FOR_D3D10_KHR],
    queries: [CL_MEM_D3D10_RESOURCE_KHR, CL_IMAGE_D3D10_SUBRESOURCE_KHR],
    acquire: (CL_COMMAND_ACQUIRE_D3D10_OBJECTS_KHR, CL_D3D10_RESOURCE_ALREADY_ACQUIRED_KHR),
    release: (CL_COMMAND_RELEASE_D3D10_OBJECTS_KHR, CL_D3D10_RESOURCE_NOT_ACQUIRED_KHR),
};

pub(super) const ELEVEN: Extension = Extension {
    version: Version::Eleven,
    device: CL_CONTEXT_D3D11_DEVICE_KHR as _,
    sources: [CL_D3D11_DEVICE_KHR, CL_D3D11_DXGI_ADAPTER_KHR],
    sets: [CL_PREFERRED_DEVICES_FOR_D3D11_KHR, CL_ALL_DEVICES_FOR_D3D11_KHR],
    queries: [CL_MEM_D3D11_RESOURCE_KHR, CL_IMAGE_D3D11_SUBRESOURCE_KHR],
    acquire: (CL_COMMAND_ACQUIRE_D3D11_OBJECTS_KHR, CL_D3D11_RESOURCE_ALREADY_ACQUIRED_KHR),
    release: (CL_COMMAND_RELEASE_D3D11_OBJECTS_KHR, CL_D3D11_RESOURCE_NOT_ACQUIRED_KHR),
};

/// The device that the properties of a context name, if any.
pub(super) fn named_device(properties: &[cl_context_properties]) -> Result<Option<(Version, *mut c_void)>> {
    let mut named = [TEN, ELEVEN].into_iter().filter_map(|Extension { version, device, .. }| {
        Some((version, lists::property(properties, device).filter(|&device| device != 0)? as *mut c_void))
    });
    let first = named.next();
    ensure!(named.next().is_none(), CL_INVALID_OPERATION, "a context shares with one version of Direct3D");
    Ok(first)
}

/// Answers one of either extension's `queries`.
pub(super) fn query(object: &MemoryObject, name: cl_uint) -> Result<info::Info> {
    let Extension { version, queries: [resource, _], .. } = if TEN.queries.contains(&name) { TEN } else { ELEVEN };
    match object.link().map(|link| &link.resource) {
        Some(Resource::Direct3d(shared)) if shared.device.version == version => {
            Ok(if name == resource { info::array(&[shared.address]) } else { info::uint(shared.subresource) })
        }
        _ => Err(version.unfit("the object was not made from a resource of that version of Direct3D")),
    }
}

const OTHER_CONTEXT: &str = "the context was not made from a device of that version of Direct3D";

impl Extension {
    fn device_of<'a>(&self, context: &'a Context) -> Option<&'a Arc<Device>> {
        match &context.graphics {
            Some(Graphics::Direct3d(device)) if device.version == self.version => Some(device),
            _ => None,
        }
    }

    /// # Safety
    /// The parameters are as OpenCL demands.
    unsafe fn find_devices(
        &self,
        platform: cl_platform_id,
        (source, object): (cl_uint, *mut c_void),
        set: cl_uint,
        (capacity, devices, count): (cl_uint, *mut cl_device_id, *mut cl_uint),
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        let all = unsafe { handle::borrow::<Platform>(platform) }?.devices();
        let known = self.sources.contains(&source) && self.sets.contains(&set);
        ensure!(known, CL_INVALID_VALUE, "unknown source or set of devices");
        ensure!(capacity > 0 || devices.is_null(), CL_INVALID_VALUE, "there is no room for a device");
        ensure!(!devices.is_null() || !count.is_null(), CL_INVALID_VALUE, "nothing is asked for");
        // SAFETY: by this function's contract.
        let luid = unsafe { self.version.adapter_luid(object, source == self.sources[0]) }.filter(|_| !all.is_empty());
        let luid = luid.ok_or_else(|| error!(CL_DEVICE_NOT_FOUND, "no device corresponds to the object"))?;
        let renders = all.iter().find(|device| device.caps().luid.is_some_and(|own| own.0 == luid));
        let found = if set == self.sets[1] { all } else { std::slice::from_ref(renders.unwrap_or(&all[0])) };
        // SAFETY: by this function's contract.
        unsafe {
            for (at, device) in found.iter().take(if devices.is_null() { 0 } else { capacity as usize }).enumerate() {
                lists::store(devices.add(at), handle::of(device));
            }
            lists::store(count, found.len() as cl_uint);
        }
        Ok(())
    }

    /// # Safety
    /// The parameters are as OpenCL demands.
    unsafe fn create(
        &self,
        context: cl_context,
        flags: cl_mem_flags,
        kind: Kind,
        resource: *mut c_void,
        subresource: u32,
    ) -> Result<cl_mem> {
        // SAFETY: by this function's contract.
        let context = unsafe { handle::shared::<Context>(context) }?;
        let describe = || {
            let device = self.device_of(&context).ok_or_else(|| self.version.unfit(OTHER_CONTEXT))?;
            // SAFETY: by this function's contract.
            unsafe { Shared::new(device, kind, resource, subresource) }.map(Resource::Direct3d)
        };
        MemoryObject::linked((*context).clone(), flags, describe).map(graphics::publish)
    }

    /// # Safety
    /// The parameters are as OpenCL demands.
    unsafe fn hand_over(
        &self,
        queue: cl_command_queue,
        (count, list): (cl_uint, *const cl_mem),
        events: Events,
        handover: Handover,
    ) -> Result<()> {
        // SAFETY: by this function's contract.
        let queue = unsafe { handle::shared::<Queue>(queue) }?;
        let context = &queue.executor.context;
        let device = self.device_of(context).ok_or_else(|| error!(CL_INVALID_CONTEXT, OTHER_CONTEXT))?;
        let (command_type, repeated) = if handover == Handover::Acquire { self.acquire } else { self.release };
        // Only waiting here keeps the application's next Direct3D call behind our copy.
        let user_syncs = lists::property(&context.properties, CL_CONTEXT_INTEROP_USER_SYNC) == Some(1);
        let must_block = count > 0 && (!device.is_thread_safe() || (handover == Handover::Release && !user_syncs));
        let blocking = if must_block { Blocking::Yes } else { Blocking::No };
        let call =
            Call { handover, command_type, blocking, not_linked: CL_INVALID_MEM_OBJECT, repeated: Some(repeated) };
        // SAFETY: by this function's contract.
        unsafe { call.enqueue(&queue, count, list, events) }
    }
}

macro_rules! extension {
    ($extension:ident: $find:ident $buffer:ident $plane:ident $volume:ident $acquire:ident $release:ident) => {
        entry_points!(
            fn $find(
                platform: cl_platform_id,
                source: cl_uint,
                object: *mut c_void,
                set: cl_uint,
                capacity: cl_uint,
                devices: *mut cl_device_id,
                count: *mut cl_uint,
            ) -> Status {
                trusted!($extension.find_devices(platform, (source, object), set, (capacity, devices, count)))
            }

            fn $buffer(context: cl_context, flags: cl_mem_flags, resource: *mut c_void) -> Created {
                trusted!($extension.create(context, flags, Kind::Buffer, resource, 0))
            }

            fn $plane(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: u32) -> Created {
                trusted!($extension.create(context, flags, Kind::Texture2D, resource, subresource))
            }

            fn $volume(context: cl_context, flags: cl_mem_flags, resource: *mut c_void, subresource: u32) -> Created {
                trusted!($extension.create(context, flags, Kind::Texture3D, resource, subresource))
            }
        );
        extension!($extension: $acquire is Acquire);
        extension!($extension: $release is Release);
    };
    ($extension:ident: $name:ident is $handover:ident) => {
        entry_points!(
            fn $name(
                queue: cl_command_queue,
                count: cl_uint,
                objects: *const cl_mem,
                waits: cl_uint,
                wait_list: *const cl_event,
                event: *mut cl_event,
            ) -> Status {
                let events = Events(waits, wait_list, event);
                trusted!($extension.hand_over(queue, (count, objects), events, Handover::$handover))
            }
        );
    };
}

extension!(TEN:
    clGetDeviceIDsFromD3D10KHR clCreateFromD3D10BufferKHR clCreateFromD3D10Texture2DKHR clCreateFromD3D10Texture3DKHR
    clEnqueueAcquireD3D10ObjectsKHR clEnqueueReleaseD3D10ObjectsKHR
);

extension!(ELEVEN:
    clGetDeviceIDsFromD3D11KHR clCreateFromD3D11BufferKHR clCreateFromD3D11Texture2DKHR clCreateFromD3D11Texture3DKHR
    clEnqueueAcquireD3D11ObjectsKHR clEnqueueReleaseD3D11ObjectsKHR
);
