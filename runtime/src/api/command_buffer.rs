//! Command buffers: their life, their replay, and updates of their launches.

use std::sync::Arc;

use super::arguments::{set_argument, set_execution_info, set_svm_argument};
use super::launch::nd_range;
use super::prelude::*;
use super::queue::{Events, enqueue};
use super::recording::check_asserts;
use crate::queue::{CommandBuffer, MutableCommand, Queue, RecordedLaunch};

/// `CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR`, which `opencl_sys` has wrong.
pub(super) const DISPATCH_ASSERTS: cl_properties = 0x12B7;

/// A `cl_mutable_dispatch_arg_khr` or a `cl_mutable_dispatch_exec_info_khr`.
#[repr(C)]
struct Setting {
    key: cl_uint,
    size: usize,
    value: *const c_void,
}

/// A `cl_mutable_dispatch_config_khr`.
#[repr(C)]
pub(super) struct DispatchConfig {
    command: cl_mutable_command_khr,
    counts: [cl_uint; 3],
    dimensions: cl_uint,
    /// Arguments, SVM arguments and execution information.
    lists: [*const Setting; 3],
    offset: *const usize,
    global: *const usize,
    local: *const usize,
}

impl DispatchConfig {
    /// # Safety
    /// The fields are as OpenCL demands.
    unsafe fn apply(&self, updatable: cl_mutable_dispatch_fields_khr, launch: &mut RecordedLaunch) -> Result<()> {
        let &Self { counts, dimensions, lists, offset, global, local, .. } = self;
        let changed = [
            (CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, !offset.is_null()),
            (CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR, !global.is_null()),
            (CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR, !local.is_null()),
            (CL_MUTABLE_DISPATCH_ARGUMENTS_KHR, counts[0] > 0 || counts[1] > 0),
            (CL_MUTABLE_DISPATCH_EXEC_INFO_KHR, counts[2] > 0),
        ];
        let allowed = changed.into_iter().all(|(field, changes)| !changes || updatable & field != 0);
        ensure!(allowed, CL_INVALID_OPERATION, "the update changes a field that was not declared updatable");
        let RecordedLaunch { arguments: kernel, range, .. } = launch;
        ensure!([0, range.dimensions].contains(&dimensions), CL_INVALID_OPERATION, "the dimensions cannot change");
        // SAFETY: by this function's contract.
        let given = unsafe {
            for &Setting { key, size, value } in lists::optional(counts[0], lists[0])? {
                set_argument(kernel, key, size, value)?;
            }
            for &Setting { key, value, .. } in lists::optional(counts[1], lists[1])? {
                set_svm_argument(kernel, key, value)?;
            }
            for &Setting { key, size, value } in lists::optional(counts[2], lists[2])? {
                set_execution_info(kernel, key, size, value)?;
            }
            nd_range(range.dimensions, offset, global, local)?
        };
        if !offset.is_null() {
            range.offset = given.offset;
        }
        if !global.is_null() {
            range.global = given.global;
        }
        range.local = given.local.or(range.local);
        Ok(())
    }
}

fn query_command(command: &MutableCommand, name: cl_mutable_command_info_khr) -> Result<info::Info> {
    let buffer = command.buffer.upgrade();
    let range = command.range();
    let used = |sizes: [u64; 3]| info::sizes(sizes.into_iter().take(range.dimensions as usize));
    Ok(match name {
        CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR => info::object(buffer.as_ref().map(|buffer| &*buffer.queue)),
        CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR => info::object(buffer.as_deref()),
        CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR => info::uint(CL_COMMAND_NDRANGE_KERNEL),
        CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR => info::array(&command.properties),
        CL_MUTABLE_DISPATCH_KERNEL_KHR => info::object(Some(&*command.kernel)),
        CL_MUTABLE_DISPATCH_DIMENSIONS_KHR => info::uint(range.dimensions),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR => used(range.offset),
        CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR => used(range.global),
        CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR => used(range.local.unwrap_or_default()),
        _ => return Err(info::unknown(name)),
    })
}

entry_points!(
    fn clCreateCommandBufferKHR(
        count: cl_uint,
        queues: *const cl_command_queue,
        list: *const cl_properties,
    ) -> Created {
        let &[queue] = trusted!(lists::required(count, queues))? else {
            return Err(error!(CL_INVALID_VALUE, "a command buffer has one queue"));
        };
        let (queue, flags_name) = (trusted!(handle::owned(queue))?, CL_COMMAND_BUFFER_FLAGS_KHR);
        let properties = trusted!(lists::properties(list, &[flags_name, DISPATCH_ASSERTS], CL_INVALID_VALUE))?;
        let flags = lists::property(&properties, flags_name).unwrap_or(0);
        let known = CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR | CL_COMMAND_BUFFER_MUTABLE_KHR;
        ensure!(flags & !known == 0, CL_INVALID_VALUE, "unknown command-buffer flags");
        check_asserts(lists::property(&properties, DISPATCH_ASSERTS))?;
        Ok(handle::publish(CommandBuffer::new(queue, properties, flags & CL_COMMAND_BUFFER_MUTABLE_KHR != 0)))
    }

    fn clRetainCommandBufferKHR(buffer: cl_command_buffer_khr) -> Status {
        trusted!(handle::retain::<CommandBuffer>(buffer))
    }

    fn clReleaseCommandBufferKHR(buffer: cl_command_buffer_khr) -> Status {
        trusted!(handle::release::<CommandBuffer>(buffer, |_| ()))
    }

    fn clFinalizeCommandBufferKHR(buffer: cl_command_buffer_khr) -> Status {
        trusted!(handle::borrow::<CommandBuffer>(buffer))?.finalise()
    }

    fn clEnqueueCommandBufferKHR(
        count: cl_uint,
        queues: *const cl_command_queue,
        buffer: cl_command_buffer_khr,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let buffer = trusted!(handle::borrow::<CommandBuffer>(buffer))?;
        let substitute = match *trusted!(lists::optional(count, queues))? {
            [] => None,
            [queue] => Some(trusted!(handle::shared::<Queue>(queue))?),
            _ => return Err(error!(CL_INVALID_VALUE, "a command buffer has one queue")),
        };
        let (queue, own) = (substitute.as_deref().unwrap_or(&buffer.queue), &buffer.queue.executor);
        ensure!(queue.executor.device == own.device, CL_INVALID_DEVICE, "the queue is of another device");
        ensure!(
            Arc::ptr_eq(&queue.executor.context, &own.context),
            CL_INVALID_CONTEXT,
            "the queue is of another context"
        );
        trusted!(enqueue(
            queue,
            CL_COMMAND_COMMAND_BUFFER_KHR,
            buffer.replay()?,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }

    fn clGetCommandBufferInfoKHR(
        buffer: cl_command_buffer_khr,
        name: cl_command_buffer_info_khr,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let buffer = trusted!(handle::borrow::<CommandBuffer>(buffer))?;
        let answer = match name {
            CL_COMMAND_BUFFER_NUM_QUEUES_KHR => info::uint(1),
            CL_COMMAND_BUFFER_QUEUES_KHR => info::object(Some(&*buffer.queue)),
            CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => info::uint(buffer.header.reference_count()),
            CL_COMMAND_BUFFER_STATE_KHR => info::uint(buffer.state()),
            CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => info::array(&buffer.properties),
            CL_COMMAND_BUFFER_CONTEXT_KHR => info::object(Some(&*buffer.queue.executor.context)),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clUpdateMutableCommandsKHR(
        buffer: cl_command_buffer_khr,
        count: cl_uint,
        kinds: *const cl_uint,
        configs: *const *const DispatchConfig,
    ) -> Status {
        trusted!(handle::borrow::<CommandBuffer>(buffer))?.update(|update| {
            for (&kind, &config) in
                trusted!(lists::optional(count, kinds))?.iter().zip(trusted!(lists::optional(count, configs))?)
            {
                let config =
                    trusted!(config.as_ref()).filter(|_| kind == CL_STRUCTURE_TYPE_MUTABLE_DISPATCH_CONFIG_KHR);
                let config =
                    config.ok_or_else(|| error!(CL_INVALID_VALUE, "an update is null or of an unknown type"))?;
                let command = trusted!(handle::borrow::<MutableCommand>(config.command))?;
                trusted!(config.apply(command.updatable, update.draft(command)?))?;
            }
            Ok(())
        })
    }

    fn clGetMutableCommandInfoKHR(
        command: cl_mutable_command_khr,
        name: cl_mutable_command_info_khr,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        trusted!(query_command(handle::borrow(command)?, name)?.write(capacity, value, size))
    }
);
