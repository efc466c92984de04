//! The entry points of optional features that no device has. Each checks its first handle, then answers as the
//! specification says of a device without the feature.

use super::prelude::*;
use crate::error::ClError;
use crate::object::{Context, Program};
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
                trusted!(handle::borrow::<$object>(first)).and(Err(ClError::new($code, concat!("no device supports ", $feature))))
            }
        );)*)*
    };
}

refusals! {
    "native kernels" {
        clEnqueueNativeKernel(Queue, function: Pointer, arguments: Pointer, size: usize, count: u32, buffers: Pointer,
            places: Pointer, waits: u32, wait_list: Pointer, event: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "program-scope destructors" {
        clSetProgramReleaseCallback(Program, callback: Pointer, data: Pointer) -> Status = CL_INVALID_OPERATION;
    }
    "events from OpenGL's fences" {
        clCreateEventFromGLsyncKHR(Context, sync: Pointer) -> Created = CL_INVALID_CONTEXT;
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
