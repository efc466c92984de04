//! Conversions at the C boundary.

pub mod handle;
pub mod info;
pub mod lists;
pub mod properties;

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::error::{ClError, Result, error};
use crate::object::Notify;
use crate::sys::{CL_SUCCESS, cl_int};
use crate::{config, trace};

/// A call of an entry point.
pub struct Call {
    pub name: &'static str,
    /// Found before the body runs, which may release the object that leads to it.
    pub listener: Option<Notify>,
}

/// Runs an entry point's body. A panic becomes an error, and each error's reason goes to the log and the listener.
#[inline]
pub fn guard<T>(call: &Call, body: impl FnOnce() -> Result<T>) -> Result<T, cl_int> {
    if crate::os::fork::is_forked() {
        return Err(answer_in_fork(call));
    }
    let outcome = catch_unwind(AssertUnwindSafe(|| trace::span("call", || call.name, body)));
    outcome
        .unwrap_or_else(|_| Err(error!(CL_OUT_OF_HOST_MEMORY, "internal error in Clinker")))
        .map_err(|error| report(call, &error))
}

/// Counting references does nothing and succeeds, so that a child's destructors pass.
#[cold]
fn answer_in_fork(call: &Call) -> cl_int {
    if call.name.starts_with("clRetain") || call.name.starts_with("clRelease") {
        return CL_SUCCESS;
    }
    const REASON: &str = "this process was forked after its parent had made an OpenCL context; fork first, or spawn";
    // The code alone would send the user looking for a lack of memory.
    static EXPLAINED: AtomicBool = AtomicBool::new(false);
    if !EXPLAINED.swap(true, Relaxed) && !config::get().log {
        config::say(REASON);
    }
    report(call, &error!(CL_OUT_OF_RESOURCES, REASON))
}

#[cold]
fn report(call: &Call, error: &ClError) -> cl_int {
    config::log(format_args!("{}: {error}", call.name));
    call.listener.iter().for_each(|notify| notify(&format!("{}: {error}", call.name)));
    error.code
}

/// Like [`guard`], for a call that returns an object and, separately, an outcome.
///
/// # Safety
/// `errcode_ret` is null or writable.
pub unsafe fn guard_creation(
    call: &Call,
    errcode_ret: *mut cl_int,
    body: impl FnOnce() -> Result<(*mut c_void, Result<()>)>,
) -> *mut c_void {
    let (object, code) = match guard(call, body) {
        Ok((object, outcome)) => (object, outcome.map_or_else(|error| report(call, &error), |()| CL_SUCCESS)),
        Err(code) => (std::ptr::null_mut(), code),
    };
    // SAFETY: by this function's contract.
    unsafe { lists::store(errcode_ret, code) };
    object
}

/// The application's `user_data`, which we only ever hand back, on any thread.
#[derive(Clone, Copy)]
pub struct Opaque(usize);

impl Opaque {
    pub fn new(pointer: *mut c_void) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn get(self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}
