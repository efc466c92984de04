//! The C entry points. Each converts its arguments, delegates and returns.

#![allow(non_snake_case, clippy::too_many_arguments)]

/// Marks one operation on the application's arguments. The rest of an entry point is safe code.
macro_rules! trusted {
    ($operation:expr) => {
        // SAFETY: the application keeps OpenCL's contract for this call: each handle is null or live, each pointer is
        // null or has the stated size, and each callback has the stated type. `$operation` relies on nothing else.
        unsafe { $operation }
    };
}

/// Defines entry points. Each becomes a private function, which the dispatch table names, and an exported one that
/// calls it. So a loader's symbol of the same name can never take its place in the table.
///
/// The return type says what the body yields and what C sees:
///
/// | Written | The body yields | C sees |
/// |---|---|---|
/// | `Status` | `Result<()>` | the code |
/// | `Created` | `Result<pointer>` | the pointer, and the code in an added last parameter |
/// | `Attempted` | `Result<(pointer, Result<()>)>` | the same, with a pointer even after a failure |
/// | `Address` | `Result<pointer>` | the pointer or null |
/// | `Nothing` | `Result<()>` | `void` |
macro_rules! entry_points {
    ($($(#[$note:meta])* fn $name:ident($($parameter:ident: $type:ty),* $(,)?) -> $kind:ident $body:block)*) => {
        $(entry_points!(@$kind $name($($parameter: $type),*) $body);)*
    };
    (@Status $name:ident $parameters:tt $body:block) => {
        entry_points!(@define $name $parameters -> cl_int {
            crate::ffi::guard(&entry_points!(@call $name $parameters), || -> Result<()> { $body }).err().unwrap_or(CL_SUCCESS)
        });
    };
    (@Created $name:ident $parameters:tt $body:block) => {
        entry_points!(@Attempted $name $parameters {
            let created: Result<*mut c_void> = $body;
            created.map(|object| (object, Ok(())))
        });
    };
    (@Attempted $name:ident($($parameter:ident: $type:ty),*) $body:block) => {
        entry_points!(@define $name($($parameter: $type,)* errcode_ret: *mut cl_int) -> *mut c_void {
            let (call, attempt) = (&entry_points!(@call $name($($parameter: $type),*)), || $body);
            trusted!(crate::ffi::guard_creation(call, errcode_ret, attempt))
        });
    };
    (@Address $name:ident $parameters:tt $body:block) => {
        entry_points!(@define $name $parameters -> *mut c_void {
            crate::ffi::guard(&entry_points!(@call $name $parameters), || $body).unwrap_or(std::ptr::null_mut())
        });
    };
    (@Nothing $name:ident $parameters:tt $body:block) => {
        entry_points!(@define $name $parameters -> () {
            crate::ffi::guard(&entry_points!(@call $name $parameters), || $body).unwrap_or(())
        });
    };
    (@call $name:ident()) => {
        crate::ffi::Call { name: stringify!($name), listener: None }
    };
    (@call $name:ident($first:ident $($rest:tt)*)) => {
        crate::ffi::Call { name: stringify!($name), listener: trusted!(crate::ffi::handle::listener(&$first)) }
    };
    (@define $name:ident($($parameter:ident: $type:ty),*) -> $result:ty $body:block) => {
        pub(super) unsafe extern "system" fn $name($($parameter: $type),*) -> $result $body

        const _: () = {
            #[unsafe(export_name = stringify!($name))]
            unsafe extern "system" fn exported($($parameter: $type),*) -> $result {
                // SAFETY: the two functions have the same contract.
                unsafe { $name($($parameter),*) }
            }
        };
    };
}

mod arguments;
mod buffer;
mod command_buffer;
mod context;
mod device;
#[cfg(windows)]
mod direct3d;
mod event;
mod external;
mod gl;
mod graphics;
mod handle_types;
mod icd;
mod image;
mod image_requirements;
mod image_transfer;
mod kernel;
mod launch;
mod layer;
mod pipe;
mod platform;
mod program;
mod queue;
mod recording;
mod sampler;
mod semaphore;
mod sub_device;
mod svm;
mod transfer;
mod unsupported;
mod usm;

/// What every file of entry points uses.
mod prelude {
    pub use std::ffi::{c_char, c_void};

    pub(crate) use crate::error::{Result, ensure, error};
    pub use crate::ffi::{handle, info, lists};
    pub use crate::queue::Blocking;
    pub use crate::sys::*;
}
