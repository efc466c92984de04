//! CLBlast's routines, on row-major floats. The library calls the ICD loader, so the queue must come from there too.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use anyhow::Result;
use libloading::Library;

use super::{Buffer, Handle, Queue, check};

const ROW_MAJOR: i32 = 101;
const NOT_TRANSPOSED: i32 = 111;

pub struct ClBlast<'a> {
    library: ManuallyDrop<Library>,
    queue: &'a Queue,
}

/// Calls a routine with these arguments, the queue and no event.
macro_rules! call {
    ($this:ident.$name:ident($($argument:expr => $type:ty),*)) => {
        // SAFETY: the types are those of `clblast_c.h`, the handles are live, and CLBlast checks the buffers' sizes.
        check(stringify!($name), unsafe {
            type Routine = unsafe extern "C" fn($($type,)* *const Handle, *mut Handle) -> i32;
            let routine: Routine = *$this.library.get(stringify!($name).as_bytes())?;
            routine($($argument,)* &raw const $this.queue.handle, null_mut())
        })
    };
}

#[rustfmt::skip]
impl<'a> ClBlast<'a> {
    pub const LIBRARY: &'static str = cfg_select! {
        windows => "clblast.dll",
        target_os = "macos" => "libclblast.1.dylib",
        target_os = "android" => "libclblast.so",
        _ => "libclblast.so.1",
    };

    pub fn open(queue: &'a Queue) -> Result<Self> {
        // SAFETY: the library stays loaded for good.
        Ok(Self { library: ManuallyDrop::new(unsafe { Library::new(Self::LIBRARY) }?), queue })
    }

    /// y += x, for vectors of `n`.
    pub fn axpy(&self, n: usize, x: &Buffer, y: &Buffer) -> Result<()> {
        call!(self.CLBlastSaxpy(
            n => usize, 1.0 => f32, x.0 => Handle, 0 => usize, 1 => usize, y.0 => Handle, 0 => usize, 1 => usize
        ))
    }

    pub fn dot(&self, n: usize, x: &Buffer, y: &Buffer, result: &Buffer) -> Result<()> {
        call!(self.CLBlastSdot(
            n => usize, result.0 => Handle, 0 => usize,
            x.0 => Handle, 0 => usize, 1 => usize, y.0 => Handle, 0 => usize, 1 => usize
        ))
    }

    /// y = a x, for a matrix of `n` × `n`.
    pub fn gemv(&self, n: usize, a: &Buffer, x: &Buffer, y: &Buffer) -> Result<()> {
        call!(self.CLBlastSgemv(
            ROW_MAJOR => i32, NOT_TRANSPOSED => i32, n => usize, n => usize,
            1.0 => f32, a.0 => Handle, 0 => usize, n => usize, x.0 => Handle, 0 => usize, 1 => usize,
            0.0 => f32, y.0 => Handle, 0 => usize, 1 => usize
        ))
    }

    /// Adds the outer product of x and y to a.
    pub fn ger(&self, n: usize, x: &Buffer, y: &Buffer, a: &Buffer) -> Result<()> {
        call!(self.CLBlastSger(
            ROW_MAJOR => i32, n => usize, n => usize, 1.0 => f32, x.0 => Handle, 0 => usize, 1 => usize,
            y.0 => Handle, 0 => usize, 1 => usize, a.0 => Handle, 0 => usize, n => usize
        ))
    }

    /// c = a b.
    pub fn gemm(&self, n: usize, a: &Buffer, b: &Buffer, c: &Buffer) -> Result<()> {
        call!(self.CLBlastSgemm(
            ROW_MAJOR => i32, NOT_TRANSPOSED => i32, NOT_TRANSPOSED => i32, n => usize, n => usize, n => usize,
            1.0 => f32, a.0 => Handle, 0 => usize, n => usize, b.0 => Handle, 0 => usize, n => usize,
            0.0 => f32, c.0 => Handle, 0 => usize, n => usize
        ))
    }
}
