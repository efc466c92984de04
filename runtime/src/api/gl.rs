//! `cl_khr_gl_sharing`.

use clinker_translator::abi::ImageShape;

use super::graphics::{self, Call};
use super::prelude::*;
use super::queue::Events;
use crate::graphics::Handover;
use crate::graphics::gl::{Binding, Object, ShareGroup, Shared};
use crate::memory::{MemoryObject, Resource};
use crate::object::Context;
use crate::queue::Queue;

/// The OpenGL context that the properties of a context name, if any.
///
/// # Safety
/// The values of `properties` are as OpenCL demands.
pub(super) unsafe fn binding(properties: &[cl_context_properties]) -> Result<Option<Binding>> {
    let given = |name| Some((name, lists::property(properties, name).filter(|&value| value != 0)? as usize));
    ensure!(given(CL_CGL_SHAREGROUP_KHR).is_none(), CL_INVALID_OPERATION, "CGL is not supported");
    let displays: Vec<_> =
        [CL_EGL_DISPLAY_KHR, CL_GLX_DISPLAY_KHR, CL_WGL_HDC_KHR].into_iter().filter_map(given).collect();
    match (given(CL_GL_CONTEXT_KHR), &displays[..]) {
        (None, []) => Ok(None),
        // SAFETY: by this function's contract, and OpenCL demands that the context outlive the sharing.
        (Some((_, context)), &[(system, display)]) => Ok(Some(unsafe { Binding::new(system, display, context) })),
        (_, [_, _, ..]) => Err(error!(CL_INVALID_OPERATION, "displays of several window systems are given")),
        _ => Err(error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "the OpenGL context or its display is missing")),
    }
}

/// `shape` is the only one that the call allows.
///
/// # Safety
/// As for [`handle::borrow`].
unsafe fn create(
    context: cl_context,
    flags: cl_mem_flags,
    object: Object,
    shape: Option<ImageShape>,
) -> Result<cl_mem> {
    // SAFETY: by this function's contract.
    let context = unsafe { handle::owned::<Context>(context) }?;
    let group = context.gl_share_group()?;
    if let Object::Texture { target, .. } = object {
        let actual = Object::kind_of_target(target)?.0;
        ensure!(shape.is_none_or(|shape| shape == actual), CL_INVALID_VALUE, "the call does not take that target");
    }
    MemoryObject::linked(context, flags, || Shared::new(group, object, flags & CL_MEM_READ_ONLY != 0).map(Resource::Gl))
        .map(graphics::publish)
}

/// # Safety
/// As for [`handle::borrow`].
unsafe fn object_of(memory: cl_mem) -> Result<Object> {
    // SAFETY: by this function's contract.
    match unsafe { handle::memory_object(memory) }?.link().map(|link| &link.resource) {
        Some(Resource::Gl(shared)) => Ok(shared.object),
        _ => Err(error!(CL_INVALID_GL_OBJECT, "the memory object was not made from an OpenGL object")),
    }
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
    let group = queue.executor.context.gl_share_group()?;
    // The extension has no error for either repetition. Copying again would lose the newer contents, so a second
    // acquisition does nothing, and a second release is refused.
    let (command_type, repeated) = match handover {
        Handover::Acquire => {
            group.finish_current_context();
            (CL_COMMAND_ACQUIRE_GL_OBJECTS, None)
        }
        Handover::Release => (CL_COMMAND_RELEASE_GL_OBJECTS, Some(CL_INVALID_GL_OBJECT)),
    };
    let call = Call { handover, command_type, blocking: Blocking::No, not_linked: CL_INVALID_GL_OBJECT, repeated };
    // SAFETY: by this function's contract.
    unsafe { call.enqueue(&queue, count, list, events) }
}

entry_points!(
    fn clGetGLContextInfoKHR(
        properties: *const cl_context_properties,
        name: cl_gl_context_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let binding = trusted!(binding(&super::context::read_properties(properties, CL_INVALID_VALUE)?))?;
        let binding =
            binding.ok_or_else(|| error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, "no OpenGL context is given"))?;
        let (identity, devices) = (ShareGroup::open(binding)?.identity, super::icd::platform().devices());
        let renders = devices.iter().find(|device| identity.is_some_and(|gl| gl.device == device.caps().device_uuid));
        let answer = match name {
            CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR => info::objects(renders.or(devices.first())),
            CL_DEVICES_FOR_GL_CONTEXT_KHR => info::objects(devices),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clCreateFromGLBuffer(context: cl_context, flags: cl_mem_flags, name: u32) -> Created {
        trusted!(create(context, flags, Object::Buffer(name), None))
    }

    fn clCreateFromGLRenderbuffer(context: cl_context, flags: cl_mem_flags, name: u32) -> Created {
        trusted!(create(context, flags, Object::Renderbuffer(name), None))
    }

    fn clCreateFromGLTexture(context: cl_context, flags: cl_mem_flags, target: u32, level: i32, name: u32) -> Created {
        trusted!(create(context, flags, Object::Texture { name, target, level }, None))
    }

    fn clCreateFromGLTexture2D(
        context: cl_context,
        flags: cl_mem_flags,
        target: u32,
        level: i32,
        name: u32,
    ) -> Created {
        trusted!(create(context, flags, Object::Texture { name, target, level }, Some(ImageShape::Plane)))
    }

    fn clCreateFromGLTexture3D(
        context: cl_context,
        flags: cl_mem_flags,
        target: u32,
        level: i32,
        name: u32,
    ) -> Created {
        trusted!(create(context, flags, Object::Texture { name, target, level }, Some(ImageShape::Volume)))
    }

    fn clGetGLObjectInfo(memory: cl_mem, kind_ret: *mut cl_gl_object_type, name_ret: *mut u32) -> Status {
        let (kind, name) = match trusted!(object_of(memory))? {
            Object::Buffer(name) => (CL_GL_OBJECT_BUFFER, name),
            Object::Renderbuffer(name) => (CL_GL_OBJECT_RENDERBUFFER, name),
            Object::Texture { name, target, .. } => (Object::kind_of_target(target)?.1, name),
        };
        trusted!(lists::store(kind_ret, kind));
        trusted!(lists::store(name_ret, name));
        Ok(())
    }

    fn clGetGLTextureInfo(
        memory: cl_mem,
        name: cl_gl_texture_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let Object::Texture { target, level, .. } = trusted!(object_of(memory))? else {
            return Err(error!(CL_INVALID_GL_OBJECT, "the memory object was not made from a texture"));
        };
        ensure!(!value.is_null() || !size.is_null(), CL_INVALID_VALUE, "nothing is asked for");
        let answer = match name {
            CL_GL_TEXTURE_TARGET => info::uint(target),
            CL_GL_MIPMAP_LEVEL => info::int(level),
            CL_GL_NUM_SAMPLES => info::int(1),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clEnqueueAcquireGLObjects(
        queue: cl_command_queue,
        count: cl_uint,
        objects: *const cl_mem,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(hand_over(queue, count, objects, Events(waits, wait_list, event), Handover::Acquire))
    }

    fn clEnqueueReleaseGLObjects(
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
