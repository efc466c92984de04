//! Recording commands into a command buffer.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use super::image_transfer::{fill_colour, origin_in};
use super::launch::nd_range;
use super::prelude::*;
use super::svm::bytes;
use super::transfer::layout;
use crate::command::Runs;
use crate::command::{Command, Region};
use crate::launch::{Kernel, Life};
use crate::memory::Image;
use crate::object::Executor;
use crate::queue::{CommandBuffer, SyncPoints};
use crate::stream::Direction;

pub(super) const UPDATABLE_FIELDS: cl_mutable_dispatch_fields_khr = CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
    | CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
    | CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
    | CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

/// The first three parameters of a recording call: the command buffer, a queue and properties.
struct Target(cl_command_buffer_khr, cl_command_queue, *const cl_properties);

/// The last four: the wait list's length, the list, and where the sync point and the handle go.
struct Links(cl_uint, *const cl_sync_point_khr, *mut cl_sync_point_khr, *mut cl_mutable_command_khr);

/// Checks what all recording calls share. Gives the properties, which must be among the `known`.
///
/// # Safety
/// The parameters are as OpenCL demands.
unsafe fn open<'a>(
    &Target(buffer, queue, properties): &Target,
    &Links(count, list, point, _): &Links,
    known: &[cl_properties],
) -> Result<(ManuallyDrop<Arc<CommandBuffer>>, SyncPoints<'a>, Vec<cl_properties>)> {
    // SAFETY: by this function's contract.
    let (buffer, waits, properties) = unsafe {
        (handle::shared(buffer)?, lists::optional(count, list), lists::properties(properties, known, CL_INVALID_VALUE))
    };
    ensure!(queue.is_null(), CL_INVALID_COMMAND_QUEUE, "a command buffer has one queue, so none may be named");
    let waits = waits.map_err(|error| error.with_code(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR))?;
    Ok((buffer, SyncPoints { waits, wanted: !point.is_null() }, properties?))
}

/// # Safety
/// As for [`open`].
unsafe fn record(target: Target, links: Links, make: impl FnOnce(&Executor) -> Result<Command>) -> Result<()> {
    // SAFETY: by this function's contract.
    let (buffer, points, _) = unsafe { open(&target, &links, &[]) }?;
    ensure!(links.3.is_null(), CL_INVALID_VALUE, "only a kernel launch has a handle");
    let point = buffer.record(&points, make)?;
    // SAFETY: by this function's contract.
    unsafe { lists::store(links.2, point) };
    Ok(())
}

pub(super) fn check_asserts(asserts: Option<cl_properties>) -> Result<()> {
    let known = asserts.unwrap_or(0) & !CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR == 0;
    ensure!(known, CL_INVALID_VALUE, "an assertion is unknown");
    Ok(())
}

entry_points!(
    fn clCommandNDRangeKernelKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        kernel: cl_kernel,
        dimensions: cl_uint,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        let known @ [fields, asserts] =
            [CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR, CL_MUTABLE_DISPATCH_ASSERTS_KHR].map(cl_properties::from);
        let (buffer, points, properties) =
            trusted!(open(&Target(buffer, queue, properties), &Links(waits, wait_list, point, mutable), &known))?;
        let (kernel, range) =
            (trusted!(handle::owned::<Kernel>(kernel))?, trusted!(nd_range(dimensions, offset, global, local))?);
        let updatable = lists::property(&properties, fields).unwrap_or(UPDATABLE_FIELDS);
        ensure!(updatable & !UPDATABLE_FIELDS == 0, CL_INVALID_VALUE, "an updatable field is unknown");
        let assertions = [
            lists::property(&properties, asserts),
            lists::property(&buffer.properties, super::command_buffer::DISPATCH_ASSERTS),
        ];
        check_asserts(assertions[0])?;
        let counts_groups = assertions.into_iter().flatten().any(|bits| bits != 0);
        ensure!(range.local.is_some() || !counts_groups, CL_INVALID_VALUE, "the assertion needs a local size");
        if mutable.is_null() {
            trusted!(lists::store(
                point,
                buffer.record(&points, |executor| Command::dispatch(executor, &kernel, &range, Life::Kept))?
            ));
        } else {
            let (sync_point, command) = buffer.record_mutable(&points, (kernel, range), properties, updatable)?;
            trusted!(lists::store(point, sync_point));
            trusted!(lists::store(mutable, handle::of(&*command)));
        }
        Ok(())
    }

    fn clCommandBarrierWithWaitListKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,

        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |_| Ok(
            Command::Marker
        )))
    }

    fn clCommandCopyBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        source: cl_mem,
        target: cl_mem,
        source_offset: usize,
        target_offset: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let from = Region::linear(executor, handle::owned(source)?, source_offset as u64, size as u64)?;
            Command::copy(
                executor,
                from,
                Region::linear(executor, handle::owned(target)?, target_offset as u64, size as u64)?,
            )
        }))
    }

    fn clCommandCopyBufferRectKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        source: cl_mem,
        target: cl_mem,
        source_origin: *const usize,
        target_origin: *const usize,
        extent: *const usize,
        source_row: usize,
        source_slice: usize,
        target_row: usize,
        target_slice: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let from = Region::new(
                executor,
                handle::owned(source)?,
                layout(source_origin, extent, source_row, source_slice)?,
            )?;
            let to = Region::new(
                executor,
                handle::owned(target)?,
                layout(target_origin, extent, target_row, target_slice)?,
            )?;
            Command::copy(executor, from, to)
        }))
    }

    fn clCommandFillBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        target: cl_mem,
        pattern: *const u8,
        pattern_size: usize,
        offset: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            Command::fill(
                executor,
                handle::owned(target)?,
                lists::required(pattern_size, pattern)?,
                offset as u64,
                size as u64,
            )
        }))
    }

    fn clCommandCopyImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        source: cl_mem,
        target: cl_mem,
        source_origin: *const usize,
        target_origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let (source, target) = (handle::shared::<Image>(source)?, handle::shared::<Image>(target)?);
            let (from, to) = (origin_in(&source, source_origin)?, origin_in(&target, target_origin)?);
            Command::copy_image(executor, (&source, from), (&target, to), lists::triple(extent)?)
        }))
    }

    fn clCommandCopyBufferToImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        source: cl_mem,
        target: cl_mem,
        offset: usize,
        origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let (bytes, image) = ((handle::owned(source)?, offset as u64), handle::shared::<Image>(target)?);
            let (origin, extent) = (origin_in(&image, origin)?, lists::triple(extent)?);
            Command::copy_image_and_buffer(executor, Direction::ToDevice, (&image, origin), bytes, extent)
        }))
    }

    fn clCommandCopyImageToBufferKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        source: cl_mem,
        target: cl_mem,
        origin: *const usize,
        extent: *const usize,
        offset: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let (image, bytes) = (handle::shared::<Image>(source)?, (handle::owned(target)?, offset as u64));
            let (origin, extent) = (origin_in(&image, origin)?, lists::triple(extent)?);
            Command::copy_image_and_buffer(executor, Direction::ToHost, (&image, origin), bytes, extent)
        }))
    }

    fn clCommandFillImageKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        image: cl_mem,
        colour: *const c_void,
        origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            let image = handle::shared::<Image>(image)?;
            Command::fill_image(
                executor,
                &image,
                fill_colour(&image, colour)?,
                origin_in(&image, origin)?,
                lists::triple(extent)?,
            )
        }))
    }

    fn clCommandSVMMemcpyKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        target: *mut c_void,
        source: *const c_void,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            Command::copy_shared(executor, bytes(executor, target, size)?, bytes(executor, source, size)?, Runs::Later)
        }))
    }

    fn clCommandSVMMemFillKHR(
        buffer: cl_command_buffer_khr,
        queue: cl_command_queue,
        properties: *const cl_properties,
        target: *mut c_void,
        pattern: *const u8,
        pattern_size: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_sync_point_khr,
        point: *mut cl_sync_point_khr,
        mutable: *mut cl_mutable_command_khr,
    ) -> Status {
        trusted!(record(Target(buffer, queue, properties), Links(waits, wait_list, point, mutable), |executor| {
            Command::fill_shared(
                executor,
                bytes(executor, target, size)?,
                lists::required(pattern_size, pattern)?,
                Runs::Later,
            )
        }))
    }
);
