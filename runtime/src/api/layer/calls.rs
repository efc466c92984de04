//! Times the calls in which a program can spend long.

use super::{Dispatch, launches, next};
use crate::api::prelude::*;
use crate::{profile, sync};

pub(super) fn timed<T>(name: &'static str, call: impl FnOnce() -> T) -> T {
    let start = sync::now();
    let outcome = call();
    profile::add_call(name, sync::now() - start);
    outcome
}

type Handle = *mut c_void;
/// A pointer that is only passed on.
type Any = *const c_void;

/// Each function comes with its parameters as the C ABI sees them, and with what follows a call.
macro_rules! intercepted {
    ($($name:ident($($parameter:ident: $type:ty),*) -> $result:ty $(, then $after:expr)?;)*) => {
        pub(super) fn intercept(table: &mut Dispatch) {
            $(
                unsafe extern "C" fn $name($($parameter: $type),*) -> $result {
                    // SAFETY: the arguments are the application's own, and each keeps its bits.
                    #[allow(clippy::missing_transmute_annotations, clippy::useless_transmute)]
                    let call = || unsafe { next!($name($(std::mem::transmute($parameter)),*)) };
                    let outcome = timed(stringify!($name), call);
                    $($after;)?
                    outcome
                }
                // SAFETY: the two signatures differ only in what their pointers point at.
                #[allow(clippy::missing_transmute_annotations)]
                let function = unsafe { std::mem::transmute($name as *const c_void) };
                table.$name = table.$name.and(function);
            )*
        }
    };
}

intercepted! {
    clCreateContext(a: Any, b: u32, c: Any, d: Any, e: Any, f: Any) -> Handle;
    clCreateContextFromType(a: Any, b: u64, c: Any, d: Any, e: Any) -> Handle;
    clReleaseContext(a: Any) -> i32, then { launches::collect(); profile::save() };
    clReleaseCommandQueue(a: Any) -> i32, then launches::collect();
    clCreateBuffer(a: Any, b: u64, c: usize, d: Any, e: Any) -> Handle;
    clCreateImage(a: Any, b: u64, c: Any, d: Any, e: Any, f: Any) -> Handle;
    clCreateImage2D(a: Any, b: u64, c: Any, d: usize, e: usize, f: usize, g: Any, h: Any) -> Handle;
    clReleaseMemObject(a: Any) -> i32;
    clCreateProgramWithBinary(a: Any, b: u32, c: Any, d: Any, e: Any, f: Any, g: Any) -> Handle;
    clBuildProgram(a: Any, b: u32, c: Any, d: Any, e: Any, f: Any) -> i32;
    clCompileProgram(a: Any, b: u32, c: Any, d: Any, e: u32, f: Any, g: Any, h: Any, i: Any) -> i32;
    clLinkProgram(a: Any, b: u32, c: Any, d: Any, e: u32, f: Any, g: Any, h: Any, i: Any) -> Handle;
    clCreateKernel(a: Any, b: Any, c: Any) -> Handle;
    clReleaseKernel(a: Any) -> i32;
    clGetKernelWorkGroupInfo(a: Any, b: Any, c: u32, d: usize, e: Any, f: Any) -> i32;
    clSetKernelArg(a: Any, b: u32, c: usize, d: Any) -> i32;
    clSetEventCallback(a: Any, b: i32, c: Any, d: Any) -> i32;
    clGetEventInfo(a: Any, name: u32, c: usize, d: Any, e: Any) -> i32,
        then launches::collect_if((name == CL_EVENT_COMMAND_EXECUTION_STATUS).into());
    clFlush(a: Any) -> i32;
    clFinish(a: Any) -> i32, then launches::collect();
    clWaitForEvents(a: u32, b: Any) -> i32, then launches::collect();
    clEnqueueReadBuffer(a: Any, b: Any, blocks: u32, d: usize, e: usize, f: Any, g: u32, h: Any, i: Any) -> i32,
        then launches::collect_if(blocks);
    clEnqueueReadBufferRect(
        a: Any, b: Any, blocks: u32, d: Any, e: Any, f: Any, g: usize, h: usize, i: usize, j: usize, k: Any, l: u32,
        m: Any, n: Any
    ) -> i32, then launches::collect_if(blocks);
    clEnqueueReadImage(a: Any, b: Any, blocks: u32, d: Any, e: Any, f: usize, g: usize, h: Any, i: u32, j: Any, k: Any)
        -> i32, then launches::collect_if(blocks);
    clEnqueueMapBuffer(a: Any, b: Any, blocks: u32, d: u64, e: usize, f: usize, g: u32, h: Any, i: Any, j: Any)
        -> Handle, then launches::collect_if(blocks);
    clEnqueueMapImage(a: Any, b: Any, blocks: u32, d: u64, e: Any, f: Any, g: Any, h: Any, i: u32, j: Any, k: Any, l: Any)
        -> Handle, then launches::collect_if(blocks);
    clEnqueueSVMMap(a: Any, blocks: u32, c: u64, d: Any, e: usize, f: u32, g: Any, h: Any) -> i32,
        then launches::collect_if(blocks);
    clEnqueueSVMMemcpy(a: Any, blocks: u32, c: Any, d: Any, e: usize, f: u32, g: Any, h: Any) -> i32,
        then launches::collect_if(blocks);
    clEnqueueUnmapMemObject(a: Any, b: Any, c: Any, d: u32, e: Any, f: Any) -> i32;
    clEnqueueWriteBuffer(a: Any, b: Any, c: u32, d: usize, e: usize, f: Any, g: u32, h: Any, i: Any) -> i32;
    clEnqueueWriteImage(a: Any, b: Any, c: u32, d: Any, e: Any, f: usize, g: usize, h: Any, i: u32, j: Any, k: Any) -> i32;
    clEnqueueCopyBuffer(a: Any, b: Any, c: Any, d: usize, e: usize, f: usize, g: u32, h: Any, i: Any) -> i32;
    clEnqueueCopyImage(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: u32, h: Any, i: Any) -> i32;
    clEnqueueFillBuffer(a: Any, b: Any, c: Any, d: usize, e: usize, f: usize, g: u32, h: Any, i: Any) -> i32;
}
