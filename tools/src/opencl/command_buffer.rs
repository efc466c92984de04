//! `cl_khr_command_buffer` and its mutable dispatch.

use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use opencl_sys::*;

use super::{Address, Buffer, Handle, Kernel, Queue, check, create, text};

/// `cl_name_version`: a version, then the name.
const NAME_VERSION_BYTES: usize = 68;

/// `cl_mutable_dispatch_arg_khr`
#[repr(C)]
struct NewArgument {
    index: u32,
    size: usize,
    value: Address,
}

/// `cl_mutable_dispatch_config_khr`
#[repr(C)]
struct Update {
    command: Handle,
    argument_count: u32,
    other_counts: [u32; 3],
    arguments: *const NewArgument,
    other_lists: [Address; 5],
}

#[rustfmt::skip]
type RecordLaunch = unsafe extern "system" fn(
    Handle, Handle, *const u64, Handle, u32, Address, &usize, &usize, u32, Address, Address, *mut Handle,
) -> i32;

/// The extension's functions, for one queue.
pub struct CommandBuffers<'a> {
    queue: &'a Queue,
    create: unsafe extern "system" fn(u32, &Handle, *const u64, *mut i32) -> Handle,
    record: RecordLaunch,
    finalize: unsafe extern "system" fn(Handle) -> i32,
    release: unsafe extern "system" fn(Handle) -> i32,
    enqueue: unsafe extern "system" fn(u32, Address, Handle, u32, Address, Address) -> i32,
    update: Option<unsafe extern "system" fn(Handle, u32, &u32, &&Update) -> i32>,
}

pub struct CommandBuffer {
    handle: Handle,
    /// Null unless the commands are mutable.
    commands: Vec<Handle>,
}

impl Queue {
    /// None if the device lacks the extension, or has a revision before 0.9.5, whose calls differ.
    pub fn command_buffers(&self, mutable: bool) -> Result<Option<CommandBuffers<'_>>> {
        let extensions = self.device.info(CL_DEVICE_EXTENSIONS_WITH_VERSION).unwrap_or_default();
        let has = |name: &str, patch: u32| {
            extensions.chunks_exact(NAME_VERSION_BYTES).any(|entry| {
                let version: u32 = bytemuck::pod_read_unaligned(&entry[..4]);
                text(&entry[4..]).split('\0').next() == Some(name) && version >= (9 << 12 | patch)
            })
        };
        if !has("cl_khr_command_buffer", 5) || mutable && !has("cl_khr_command_buffer_mutable_dispatch", 5) {
            return Ok(None);
        }
        // SAFETY: the fields' types are the extension's.
        unsafe {
            Ok(Some(CommandBuffers {
                queue: self,
                create: self.function(c"clCreateCommandBufferKHR")?,
                record: self.function(c"clCommandNDRangeKernelKHR")?,
                finalize: self.function(c"clFinalizeCommandBufferKHR")?,
                release: self.function(c"clReleaseCommandBufferKHR")?,
                enqueue: self.function(c"clEnqueueCommandBufferKHR")?,
                update: mutable.then(|| self.function(c"clUpdateMutableCommandsKHR")).transpose()?,
            }))
        }
    }
}

impl CommandBuffers<'_> {
    /// Records and finalises one work-group of `items` for each buffer, which becomes the kernel's first argument.
    pub fn record<'b>(
        &self,
        kernel: &Kernel,
        items: usize,
        buffers: impl Iterator<Item = &'b Buffer>,
    ) -> Result<CommandBuffer> {
        let mutable = self.update.is_some();
        let flags = if mutable {
            const { &[CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_MUTABLE_KHR, 0] }.as_ptr()
        } else {
            null()
        };
        // SAFETY: the handles are live, and the property list ends in 0.
        unsafe {
            let handle =
                create("clCreateCommandBufferKHR", |status| (self.create)(1, &self.queue.handle, flags, status))?;
            let mut commands = Vec::new();
            for buffer in buffers {
                self.queue.set_argument(kernel, 0, &super::Argument::Buffer(buffer))?;
                let mut command = null_mut();
                let out = if mutable { &raw mut command } else { null_mut() };
                let status = (self.record)(
                    handle,
                    null_mut(),
                    null(),
                    kernel.0,
                    1,
                    null(),
                    &items,
                    &items,
                    0,
                    null(),
                    null(),
                    out,
                );
                check("clCommandNDRangeKernelKHR", status)?;
                commands.push(command);
            }
            check("clFinalizeCommandBufferKHR", (self.finalize)(handle))?;
            Ok(CommandBuffer { handle, commands })
        }
    }

    pub fn enqueue(&self, recording: &CommandBuffer) -> Result<()> {
        // SAFETY: the command buffer is live, and the optional parameters are null.
        check("clEnqueueCommandBufferKHR", unsafe { (self.enqueue)(0, null(), recording.handle, 0, null(), null()) })
    }

    /// Gives one command another buffer as its first argument.
    pub fn update(&self, recording: &CommandBuffer, command: usize, buffer: &Buffer) -> Result<()> {
        let call = self.update.context("the commands are not mutable")?;
        let argument = NewArgument { index: 0, size: size_of::<Handle>(), value: (&raw const buffer.0).cast() };
        let command = recording.commands[command];
        let update =
            Update { command, argument_count: 1, other_counts: [0; 3], arguments: &argument, other_lists: [null(); 5] };
        // SAFETY: the handles are live, and each list has as many entries as its count says.
        let status = unsafe { call(recording.handle, 1, &CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR, &&update) };
        check("clUpdateMutableCommandsKHR", status)
    }

    pub fn release(&self, recording: CommandBuffer) -> Result<()> {
        // SAFETY: the command buffer is live, and is given up.
        check("clReleaseCommandBufferKHR", unsafe { (self.release)(recording.handle) })
    }
}
