//! Moving data between buffers and the host.

use std::ptr::{null, null_mut};

use anyhow::Result;
use bytemuck::Pod;
use opencl_sys::*;

use super::{Buffer, Queue, check, create};

impl Queue {
    pub fn write<T: Pod>(&self, buffer: &Buffer, from: &[T]) -> Result<()> {
        self.write_at(buffer, 0, from)
    }

    pub fn write_at<T: Pod>(&self, buffer: &Buffer, offset: usize, from: &[T]) -> Result<()> {
        let (write, bytes, from) = (self.device.api.clEnqueueWriteBuffer, size_of_val(from), from.as_ptr().cast());
        // SAFETY: the call blocks, so the slice outlives its use.
        check("clEnqueueWriteBuffer", unsafe {
            write(self.handle, buffer.0, CL_TRUE, offset, bytes, from, 0, null(), null_mut())
        })
    }

    pub fn read<T: Pod>(&self, buffer: &Buffer, to: &mut [T]) -> Result<()> {
        self.read_at(buffer, 0, to)
    }

    pub fn read_at<T: Pod>(&self, buffer: &Buffer, offset: usize, to: &mut [T]) -> Result<()> {
        let (read, bytes, to) = (self.device.api.clEnqueueReadBuffer, size_of_val(to), to.as_mut_ptr().cast());
        // SAFETY: the call blocks, so the slice outlives its use.
        check("clEnqueueReadBuffer", unsafe {
            read(self.handle, buffer.0, CL_TRUE, offset, bytes, to, 0, null(), null_mut())
        })
    }

    pub fn contents<T: Pod>(&self, buffer: &Buffer, length: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); length];
        self.read(buffer, &mut values)?;
        Ok(values)
    }

    /// Each end is a buffer and an offset.
    pub fn copy(&self, from: (&Buffer, usize), to: (&Buffer, usize), bytes: usize) -> Result<()> {
        let copy = self.device.api.clEnqueueCopyBuffer;
        // SAFETY: the handles are live.
        let status = unsafe { copy(self.handle, from.0.0, to.0.0, from.1, to.1, bytes, 0, null(), null_mut()) };
        check("clEnqueueCopyBuffer", status)
    }

    /// Copies `rows` of `width` bytes, which start `pitch` apart in both buffers.
    pub fn copy_rows(
        &self,
        from: (&Buffer, usize),
        to: (&Buffer, usize),
        [width, rows, pitch]: [usize; 3],
    ) -> Result<()> {
        let (copy, region) = (self.device.api.clEnqueueCopyBufferRect, [width, rows, 1]);
        let corners = [from.1, to.1].map(|offset| [offset % pitch, offset / pitch, 0]);
        let [source, target, region] = [&corners[0], &corners[1], &region].map(|triple| triple.as_ptr());
        // SAFETY: the handles are live, and each triple outlives the call.
        check("clEnqueueCopyBufferRect", unsafe {
            copy(self.handle, from.0.0, to.0.0, source, target, region, pitch, 0, pitch, 0, 0, null(), null_mut())
        })
    }

    pub fn fill(&self, buffer: &Buffer, offset: usize, bytes: usize, pattern: &[u8]) -> Result<()> {
        let (fill, start) = (self.device.api.clEnqueueFillBuffer, pattern.as_ptr().cast());
        // SAFETY: the handles are live, and the call copies the pattern.
        let status = unsafe { fill(self.handle, buffer.0, start, pattern.len(), offset, bytes, 0, null(), null_mut()) };
        check("clEnqueueFillBuffer", status)
    }

    /// Calls `visit` with the first `length` floats of `buffer` mapped, to read and to write.
    pub fn mapped<T>(&self, buffer: &Buffer, length: usize, visit: impl FnOnce(&mut [f32]) -> Result<T>) -> Result<T> {
        self.mapped_at(buffer, 0, 4 * length, |bytes| visit(bytemuck::cast_slice_mut(bytes)))
    }

    pub fn mapped_at<T>(
        &self,
        buffer: &Buffer,
        offset: usize,
        bytes: usize,
        visit: impl FnOnce(&mut [u8]) -> Result<T>,
    ) -> Result<T> {
        let (api, flags) = (self.device.api, CL_MAP_READ | CL_MAP_WRITE);
        // SAFETY: the map blocks and checks the length, and the slice ends before the unmap.
        unsafe {
            let start = create("clEnqueueMapBuffer", |status| {
                let map = api.clEnqueueMapBuffer;
                map(self.handle, buffer.0, CL_TRUE, flags, offset, bytes, 0, null(), null_mut(), status)
            })?;
            let outcome = visit(std::slice::from_raw_parts_mut(start.cast(), bytes));
            let status = (api.clEnqueueUnmapMemObject)(self.handle, buffer.0, start, 0, null(), null_mut());
            check("clEnqueueUnmapMemObject", status).and(outcome)
        }
    }

    /// Calls `visit` with host memory that the driver may have pinned.
    pub fn pinned<T>(&self, length: usize, visit: impl FnOnce(&mut [f32]) -> Result<T>) -> Result<T> {
        self.mapped(&self.buffer_with(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, 4 * length)?, length, visit)
    }
}
