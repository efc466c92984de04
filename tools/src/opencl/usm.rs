//! `cl_intel_unified_shared_memory`.

use std::ptr::{null, null_mut};

use anyhow::Result;
use opencl_sys::CL_DEVICE_EXTENSIONS;

use super::{Address, Handle, Kernel, Queue, check, create, text};

/// The extension's functions, for one queue.
pub struct Unified<'a> {
    queue: &'a Queue,
    allocate: unsafe extern "system" fn(Handle, Handle, Address, usize, u32, *mut i32) -> Handle,
    copy: unsafe extern "system" fn(Handle, u32, Handle, Address, usize, u32, Address, Handle) -> i32,
    set_pointer: unsafe extern "system" fn(Handle, u32, Address) -> i32,
}

/// Floats on the device, until the process ends.
pub struct Allocation {
    start: Handle,
    count: usize,
}

impl Allocation {
    pub fn address(&self) -> u64 {
        self.start.addr() as u64
    }
}

impl Queue {
    /// None if the device lacks the extension.
    pub fn unified(&self) -> Result<Option<Unified<'_>>> {
        if !text(&self.device.info(CL_DEVICE_EXTENSIONS)?).contains("cl_intel_unified_shared_memory") {
            return Ok(None);
        }
        // SAFETY: the fields' types are the extension's.
        unsafe {
            Ok(Some(Unified {
                queue: self,
                allocate: self.function(c"clDeviceMemAllocINTEL")?,
                copy: self.function(c"clEnqueueMemcpyINTEL")?,
                set_pointer: self.function(c"clSetKernelArgMemPointerINTEL")?,
            }))
        }
    }
}

impl Unified<'_> {
    pub fn allocate(&self, contents: &[f32]) -> Result<Allocation> {
        let (queue, size) = (self.queue, size_of_val(contents));
        // SAFETY: the context and the device are live.
        let allocate = |status| unsafe { (self.allocate)(queue.context, queue.device.handle, null(), size, 0, status) };
        let start = create("clDeviceMemAllocINTEL", allocate)?;
        // SAFETY: both ends have `size` bytes, and the call blocks.
        let status =
            unsafe { (self.copy)(queue.handle, 1, start, contents.as_ptr().cast(), size, 0, null(), null_mut()) };
        check("clEnqueueMemcpyINTEL", status).map(|()| Allocation { start, count: contents.len() })
    }

    pub fn contents(&self, allocation: &Allocation) -> Result<Vec<f32>> {
        let mut floats = vec![0.0; allocation.count];
        let (to, size) = (floats.as_mut_ptr().cast(), size_of_val(&*floats));
        // SAFETY: both ends have `size` bytes, and the call blocks.
        let status = unsafe { (self.copy)(self.queue.handle, 1, to, allocation.start, size, 0, null(), null_mut()) };
        check("clEnqueueMemcpyINTEL", status).map(|()| floats)
    }

    pub fn set_argument(&self, kernel: &Kernel, index: u32, allocation: &Allocation) -> Result<()> {
        // SAFETY: the kernel and the allocation are live.
        check("clSetKernelArgMemPointerINTEL", unsafe { (self.set_pointer)(kernel.0, index, allocation.start) })
    }

    /// Lets `kernel` follow pointers that are not its arguments.
    pub fn allow_indirect_access(&self, kernel: &Kernel) -> Result<()> {
        let (name, yes) = (opencl_sys::CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, 1u32);
        // SAFETY: the value is a `cl_bool`.
        let status = unsafe { (self.queue.device.api.clSetKernelExecInfo)(kernel.0, name, 4, (&raw const yes).cast()) };
        check("clSetKernelExecInfo", status)
    }
}
