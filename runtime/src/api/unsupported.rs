//! The entry points of optional features that no device has. Each checks its first handle, then answers as the
//! specification says of a device without the feature.

use super::prelude::*;
use crate::error::ClError;
use crate::object::{Buffer, Context, Device, Kernel, Program};
use crate::queue::Queue;

type Pointer = *mut c_void;

/// Each line reads `name(the first handle's type, the other parameters) -> kind = error;`.
macro_rules! refusals {
    ($($feature:literal {
        $($name:ident($object:ty $(, $parameter:ident: $type:ty)*) -> $kind:ident = $code:ident;)*
    })*) => {
        $($(entry_points!(
            fn $name(first: Pointer $(, $parameter: $type)*) -> $kind {
                let _ = ($($parameter,)*);
                handle::borrow::<$object>(first).and(Err(ClError::new($code, concat!("no device supports ", $feature))))
            }
        );)*)*
    };
}

refusals! {
    "images" {
        clCreateImage(Context, flags: u64, format: Pointer, shape: Pointer, host: Pointer)
            -> Created = CL_INVALID_OPERATION;
        clCreateImageWithProperties(Context, list: Pointer, flags: u64, format: Pointer, shape: Pointer, host: Pointer)
            -> Created = CL_INVALID_OPERATION;
        clCreateImage2D(Context, flags: u64, format: Pointer, width: usize, height: usize, row: usize, host: Pointer)
            -> Created = CL_INVALID_OPERATION;
        clCreateImage3D(Context, flags: u64, format: Pointer, width: usize, height: usize, depth: usize, row: usize,
            slice: usize, host: Pointer) -> Created = CL_INVALID_OPERATION;
        clGetImageInfo(Buffer, name: u32, capacity: usize, value: Pointer, size: Pointer)
            -> Status = CL_INVALID_MEM_OBJECT;
        clCreateSampler(Context, normalised: u32, addressing: u32, filter: u32) -> Created = CL_INVALID_OPERATION;
        clCreateSamplerWithProperties(Context, list: Pointer) -> Created = CL_INVALID_OPERATION;
        clEnqueueReadImage(Queue, image: Pointer, blocking: u32, origin: Pointer, extent: Pointer, row: usize,
            slice: usize, host: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Status = CL_INVALID_OPERATION;
        clEnqueueWriteImage(Queue, image: Pointer, blocking: u32, origin: Pointer, extent: Pointer, row: usize,
            slice: usize, host: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Status = CL_INVALID_OPERATION;
        clEnqueueFillImage(Queue, image: Pointer, colour: Pointer, origin: Pointer, extent: Pointer, waits: u32,
            wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueCopyImage(Queue, source: Pointer, target: Pointer, from: Pointer, to: Pointer, extent: Pointer,
            waits: u32, wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueCopyImageToBuffer(Queue, source: Pointer, target: Pointer, from: Pointer, extent: Pointer, to: usize,
            waits: u32, wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueCopyBufferToImage(Queue, source: Pointer, target: Pointer, from: usize, to: Pointer, extent: Pointer,
            waits: u32, wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueMapImage(Queue, image: Pointer, blocking: u32, flags: u64, origin: Pointer, extent: Pointer,
            row: Pointer, slice: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Created = CL_INVALID_OPERATION;
    }
    "shared virtual memory" {
        clSVMAlloc(Context, flags: u64, size: usize, alignment: u32) -> Address = CL_INVALID_OPERATION;
        clSVMFree(Context, memory: Pointer) -> Nothing = CL_INVALID_OPERATION;
        clSetKernelArgSVMPointer(Kernel, index: u32, memory: Pointer) -> Status = CL_INVALID_OPERATION;
        clSetKernelExecInfo(Kernel, name: u32, size: usize, value: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMFree(Queue, count: u32, memories: Pointer, callback: Pointer, data: Pointer, waits: u32,
            wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMMemcpy(Queue, blocking: u32, target: Pointer, source: Pointer, size: usize, waits: u32,
            wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMMemFill(Queue, memory: Pointer, pattern: Pointer, pattern_size: usize, size: usize, waits: u32,
            wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMMap(Queue, blocking: u32, flags: u64, memory: Pointer, size: usize, waits: u32, wait_list: Pointer,
            event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMUnmap(Queue, memory: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Status = CL_INVALID_OPERATION;
        clEnqueueSVMMigrateMem(Queue, count: u32, memories: Pointer, sizes: Pointer, flags: u64, waits: u32,
            wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "pipes" {
        clCreatePipe(Context, flags: u64, packet_size: u32, packets: u32, list: Pointer)
            -> Created = CL_INVALID_OPERATION;
        clGetPipeInfo(Buffer, name: u32, capacity: usize, value: Pointer, size: Pointer)
            -> Status = CL_INVALID_MEM_OBJECT;
    }
    "queues on the device" {
        clSetDefaultDeviceCommandQueue(Context, device: Pointer, queue: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "partitioning" {
        clCreateSubDevices(Device, list: Pointer, capacity: u32, devices: Pointer, count: Pointer)
            -> Status = CL_INVALID_VALUE;
    }
    "native kernels" {
        clEnqueueNativeKernel(Queue, function: Pointer, arguments: Pointer, size: usize, count: u32, buffers: Pointer,
            places: Pointer, waits: u32, wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "program-scope destructors" {
        clSetProgramReleaseCallback(Program, callback: Pointer, data: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "sharing with OpenGL" {
        clCreateFromGLBuffer(Context, flags: u64, name: u32) -> Created = CL_INVALID_CONTEXT;
        clCreateFromGLRenderbuffer(Context, flags: u64, name: u32) -> Created = CL_INVALID_CONTEXT;
        clCreateFromGLTexture(Context, flags: u64, target: u32, level: i32, name: u32) -> Created = CL_INVALID_CONTEXT;
        clCreateFromGLTexture2D(Context, flags: u64, target: u32, level: i32, name: u32)
            -> Created = CL_INVALID_CONTEXT;
        clCreateFromGLTexture3D(Context, flags: u64, target: u32, level: i32, name: u32)
            -> Created = CL_INVALID_CONTEXT;
        clCreateEventFromGLsyncKHR(Context, sync: Pointer) -> Created = CL_INVALID_CONTEXT;
        clGetGLObjectInfo(Buffer, kind: Pointer, name: Pointer) -> Status = CL_INVALID_GL_OBJECT;
        clGetGLTextureInfo(Buffer, name: u32, capacity: usize, value: Pointer, size: Pointer)
            -> Status = CL_INVALID_GL_OBJECT;
        clEnqueueAcquireGLObjects(Queue, count: u32, objects: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Status = CL_INVALID_CONTEXT;
        clEnqueueReleaseGLObjects(Queue, count: u32, objects: Pointer, waits: u32, wait_list: Pointer, event: Pointer)
            -> Status = CL_INVALID_CONTEXT;
    }
    "sharing with EGL" {
        clCreateFromEGLImageKHR(Context, display: Pointer, image: Pointer, flags: u64, list: Pointer)
            -> Created = CL_INVALID_OPERATION;
        clCreateEventFromEGLSyncKHR(Context, sync: Pointer, display: Pointer) -> Created = CL_INVALID_OPERATION;
        clEnqueueAcquireEGLObjectsKHR(Queue, count: u32, objects: Pointer, waits: u32, wait_list: Pointer,
            event: Pointer) -> Status = CL_INVALID_OPERATION;
        clEnqueueReleaseEGLObjectsKHR(Queue, count: u32, objects: Pointer, waits: u32, wait_list: Pointer,
            event: Pointer) -> Status = CL_INVALID_OPERATION;
    }
}

fn no_sampler() -> Result<()> {
    Err(error!(CL_INVALID_SAMPLER, "no device supports samplers"))
}

entry_points!(
    fn clGetSupportedImageFormats(
        context: cl_context,
        _flags: cl_mem_flags,
        kind: cl_mem_object_type,
        capacity: cl_uint,
        formats: Pointer,
        count: *mut cl_uint,
    ) -> Status {
        handle::borrow::<Context>(context)?;
        ensure!(
            (CL_MEM_OBJECT_IMAGE2D..=CL_MEM_OBJECT_IMAGE1D_BUFFER).contains(&kind),
            CL_INVALID_VALUE,
            "unknown image type"
        );
        ensure!(capacity > 0 || formats.is_null(), CL_INVALID_VALUE, "there is no room for a format");
        lists::store(count, 0);
        Ok(())
    }

    fn clRetainSampler(_sampler: cl_sampler) -> Status {
        no_sampler()
    }

    fn clReleaseSampler(_sampler: cl_sampler) -> Status {
        no_sampler()
    }

    fn clGetSamplerInfo(_sampler: cl_sampler, _name: u32, _capacity: usize, _value: Pointer, _size: Pointer) -> Status {
        no_sampler()
    }

    fn clGetGLContextInfoKHR(
        _list: *const isize,
        _name: u32,
        _capacity: usize,
        _value: Pointer,
        _size: Pointer,
    ) -> Status {
        Err(error!(CL_INVALID_OPERATION, "no device supports sharing with OpenGL"))
    }
);
