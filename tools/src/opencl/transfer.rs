//! Moving data between buffers and the host.

use std::ptr::{null, null_mut};

use anyhow::Result;
use bytemuck::Pod;
use opencl_sys::*;

use super::{Buffer, Queue, check, create};

impl Queue {
    pub fn write<T: Pod>(&self, buffer: &Buffer, from: &[T]) -> Result<()> {
        let (write, bytes, from) = (self.device.api.clEnqueueWriteBuffer, size_of_val(from), from.as_ptr().cast());
        // SAFETY: the call blocks, so the slice outlives its use.
        check("clEnqueueWriteBuffer", unsafe {
            write(self.handle, buffer.0, CL_TRUE, 0, bytes, from, 0, null(), null_mut())
        })
    }

    pub fn read<T: Pod>(&self, buffer: &Buffer, to: &mut [T]) -> Result<()> {
        let (read, bytes, to) = (self.device.api.clEnqueueReadBuffer, size_of_val(to), to.as_mut_ptr().cast());
        // SAFETY: the call blocks, so the slice outlives its use.
        check("clEnqueueReadBuffer", unsafe {
            read(self.handle, buffer.0, CL_TRUE, 0, bytes, to, 0, null(), null_mut())
        })
    }

    pub fn contents<T: Pod>(&self, buffer: &Buffer, length: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); length];
        self.read(buffer, &mut values)?;
        Ok(values)
    }

    /// Calls `visit` with the first `length` floats of `buffer` mapped, to read and to write.
    pub fn mapped<T>(&self, buffer: &Buffer, length: usize, visit: impl FnOnce(&mut [f32]) -> Result<T>) -> Result<T> {
        let (api, flags) = (self.device.api, CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the map blocks and checks the length, and the slice ends before the unmap.
        unsafe {
            let start = create("clEnqueueMapBuffer", |status| {
                (api.clEnqueueMapBuffer)(
                    self.handle,
                    buffer.0,
                    CL_TRUE,
                    flags,
                    0,
                    4 * length,
                    0,
                    null(),
                    null_mut(),
                    status,
                )
            })?;
            let outcome = visit(std::slice::from_raw_parts_mut(start.cast(), length));
            let status = (api.clEnqueueUnmapMemObject)(self.handle, buffer.0, start, 0, null(), null_mut());
            check("clEnqueueUnmapMemObject", status).and(outcome)
        }
    }

    /// Calls `visit` with host memory that the driver may have pinned.
    pub fn pinned<T>(&self, length: usize, visit: impl FnOnce(&mut [f32]) -> Result<T>) -> Result<T> {
        self.mapped(&self.buffer_with(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, 4 * length)?, length, visit)
    }
}
