//! CLBlast's matrix product. The library calls the ICD loader, so the queue must come from there too.

use std::ffi::{CStr, c_char};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use anyhow::Result;
use libloading::Library;

use super::{Buffer, Handle, Queue, check};

const SINGLE_PRECISION: i32 = 32;
const ROW_MAJOR: i32 = 101;
const NOT_TRANSPOSED: i32 = 111;

type Override = unsafe extern "C" fn(Handle, *const c_char, i32, usize, *const *const c_char, *const usize) -> i32;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    i32, i32, i32, usize, usize, usize, f32, Handle, usize, usize, Handle, usize, usize, f32, Handle, usize, usize,
    *const Handle, *mut Handle, Handle,
) -> i32;

pub struct ClBlast {
    override_parameters: Override,
    sgemm: Sgemm,
}

impl ClBlast {
    pub const LIBRARY: &str = if cfg!(windows) { "clblast.dll" } else { "libclblast.so.1" };

    pub fn open() -> Result<Self> {
        // SAFETY: the library stays loaded for good, and the types are those of `clblast_c.h`.
        unsafe {
            let library = ManuallyDrop::new(Library::new(Self::LIBRARY)?);
            Ok(Self {
                override_parameters: *library.get(b"CLBlastOverrideParameters")?,
                sgemm: *library.get(b"CLBlastSgemmWithTempBuffer")?,
            })
        }
    }

    /// Replaces the tuning parameters that CLBlast has for `kernel` on the queue's device.
    pub fn tune(&self, queue: &Queue, kernel: &CStr, parameters: &[(&CStr, usize)]) -> Result<()> {
        let (names, values): (Vec<_>, Vec<_>) = parameters.iter().map(|(name, value)| (name.as_ptr(), value)).unzip();
        let (device, kernel) = (queue.device.handle, kernel.as_ptr());
        // SAFETY: the device is live, and both lists have the given length.
        check("CLBlastOverrideParameters", unsafe {
            (self.override_parameters)(device, kernel, SINGLE_PRECISION, names.len(), names.as_ptr(), values.as_ptr())
        })
    }

    /// Enqueues c = a b for row-major matrices of `n` × `n`, with `scratch` for the rearranged ones.
    #[rustfmt::skip]
    pub fn multiply(&self, queue: &Queue, n: usize, [a, b, c, scratch]: &[Buffer; 4]) -> Result<()> {
        // SAFETY: the handles are live, and CLBlast checks the buffers' sizes.
        check("CLBlastSgemm", unsafe {
            (self.sgemm)(
                ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n, 1.0, a.0, 0, n, b.0, 0, n, 0.0, c.0, 0, n,
                &raw const queue.handle, null_mut(), scratch.0,
            )
        })
    }
}
