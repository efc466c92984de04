//! Reading, writing, copying, filling and mapping images.

use std::sync::Arc;

use super::prelude::*;
use super::queue::{Events, enqueue};
use super::transfer::{host_copy, map_direction};
use crate::command::{Area, Command};
use crate::memory::image::Origin;
use crate::memory::{Image, Mapping, MemoryObject};
use crate::object::Executor;
use crate::queue::Queue;
use crate::stream::{Direction, Layout};
use crate::vk::TexelBox;

/// # Safety
/// `given` is null or has three numbers, and a fourth if that is where `image` takes its level.
pub(super) unsafe fn origin_in(image: &Image, given: *const usize) -> Result<Origin> {
    // SAFETY: by this function's contract.
    unsafe {
        let [x, y, z] = lists::triple(given)?;
        Ok([x, y, z, if image.geometry.level_axis() == Some(3) { *given.add(3) as u64 } else { 0 }])
    }
}

/// # Safety
/// The arguments are those of `clEnqueueReadImage` or `clEnqueueWriteImage`.
unsafe fn read_or_write(
    executor: &Executor,
    direction: Direction,
    image: cl_mem,
    [origin, extent]: [*const usize; 2],
    pitches: [usize; 2],
    host: *const c_void,
) -> Result<Command> {
    // SAFETY: by this function's contract.
    let image = unsafe { handle::shared::<Image>(image) }?;
    // SAFETY: by this function's contract.
    let (origin, extent) = unsafe { (origin_in(&image, origin), lists::triple(extent)) };
    image.check_executor(executor)?;
    let block = image.geometry.block(origin?, extent?)?;
    let layout = image.geometry.host_layout(block.extent, pitches.map(|pitch| pitch as u64))?;
    // SAFETY: by this function's contract.
    unsafe { host_copy(executor, direction, (Area::of_image(executor, &image, block)?, image.flags), host, layout) }
}

/// One end of a map, which moves the mapped texels in `direction` if it has one.
pub(super) fn map_end(
    executor: &Executor,
    direction: Option<Direction>,
    image: &Arc<Image>,
    mapping: Mapping<TexelBox>,
) -> Result<Command> {
    let direction = direction.filter(|_| image.mappings.may_update(image.host));
    let Some(direction) = direction else { return Command::keep(executor, MemoryObject::Image(image.clone())) };
    let layout = Layout { offset: 0, ..image.layout(mapping.part) };
    Ok(Command::map_end(executor, direction, Area::of_image(executor, image, mapping.part)?, mapping.host, layout))
}

/// The colour of a fill, which for a depth image is a single value.
///
/// # Safety
/// `colour` is null or as `clEnqueueFillImage` demands for this image.
pub(super) unsafe fn fill_colour(image: &Image, colour: *const c_void) -> Result<[u32; 4]> {
    let mut lanes = [0; 4];
    // SAFETY: by this function's contract.
    let given = unsafe { lists::required(if image.format.order == CL_DEPTH { 4 } else { 16 }, colour.cast::<u8>()) }?;
    bytemuck::bytes_of_mut(&mut lanes)[..given.len()].copy_from_slice(given);
    Ok(lanes)
}

entry_points!(
    fn clEnqueueReadImage(
        queue: cl_command_queue,
        image: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        extent: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let command = trusted!(read_or_write(
            &queue.executor,
            Direction::ToHost,
            image,
            [origin, extent],
            [row_pitch, slice_pitch],
            host
        ))?;
        trusted!(enqueue(&queue, CL_COMMAND_READ_IMAGE, command, blocking.into(), Events(waits, wait_list, event)))
    }

    fn clEnqueueWriteImage(
        queue: cl_command_queue,
        image: cl_mem,
        blocking: cl_bool,
        origin: *const usize,
        extent: *const usize,
        row_pitch: usize,
        slice_pitch: usize,
        host: *const c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let command = trusted!(read_or_write(
            &queue.executor,
            Direction::ToDevice,
            image,
            [origin, extent],
            [row_pitch, slice_pitch],
            host
        ))?;
        trusted!(enqueue(&queue, CL_COMMAND_WRITE_IMAGE, command, blocking.into(), Events(waits, wait_list, event)))
    }

    fn clEnqueueCopyImage(
        queue: cl_command_queue,
        source: cl_mem,
        target: cl_mem,
        source_origin: *const usize,
        target_origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, source, target) = (
            trusted!(handle::shared::<Queue>(queue))?,
            trusted!(handle::shared::<Image>(source))?,
            trusted!(handle::shared::<Image>(target))?,
        );
        let (from, to) = (
            (&*source, trusted!(origin_in(&source, source_origin))?),
            (&*target, trusted!(origin_in(&target, target_origin))?),
        );
        let command = Command::copy_image(&queue.executor, from, to, trusted!(lists::triple(extent))?)?;
        trusted!(enqueue(&queue, CL_COMMAND_COPY_IMAGE, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueCopyImageToBuffer(
        queue: cl_command_queue,
        image: cl_mem,
        buffer: cl_mem,
        origin: *const usize,
        extent: *const usize,
        offset: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, image, buffer) = (
            trusted!(handle::shared::<Queue>(queue))?,
            trusted!(handle::shared::<Image>(image))?,
            trusted!(handle::owned(buffer))?,
        );
        let (from, to) = ((&*image, trusted!(origin_in(&image, origin))?), (buffer, offset as u64));
        let command = Command::copy_image_and_buffer(
            &queue.executor,
            Direction::ToHost,
            from,
            to,
            trusted!(lists::triple(extent))?,
        )?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_COPY_IMAGE_TO_BUFFER,
            command,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueCopyBufferToImage(
        queue: cl_command_queue,
        buffer: cl_mem,
        image: cl_mem,
        offset: usize,
        origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, buffer, image) = (
            trusted!(handle::shared::<Queue>(queue))?,
            trusted!(handle::owned(buffer))?,
            trusted!(handle::shared::<Image>(image))?,
        );
        let (from, to) = ((buffer, offset as u64), (&*image, trusted!(origin_in(&image, origin))?));
        let command = Command::copy_image_and_buffer(
            &queue.executor,
            Direction::ToDevice,
            to,
            from,
            trusted!(lists::triple(extent))?,
        )?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_COPY_BUFFER_TO_IMAGE,
            command,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueFillImage(
        queue: cl_command_queue,
        image: cl_mem,
        colour: *const c_void,
        origin: *const usize,
        extent: *const usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, image) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::shared::<Image>(image))?);
        let colour = trusted!(fill_colour(&image, colour))?;
        let command = Command::fill_image(
            &queue.executor,
            &image,
            colour,
            trusted!(origin_in(&image, origin))?,
            trusted!(lists::triple(extent))?,
        )?;
        trusted!(enqueue(&queue, CL_COMMAND_FILL_IMAGE, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueMapImage(
        queue: cl_command_queue,
        image: cl_mem,
        blocking: cl_bool,
        flags: cl_map_flags,
        origin: *const usize,
        extent: *const usize,
        row_pitch: *mut usize,
        slice_pitch: *mut usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Created {
        let (queue, image) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::shared::<Image>(image))?);
        image.check_executor(&queue.executor)?;
        let part = image.geometry.block(trusted!(origin_in(&image, origin))?, trusted!(lists::triple(extent))?)?;
        let answerable = !row_pitch.is_null() && (!slice_pitch.is_null() || !image.geometry.has_slices());
        ensure!(answerable, CL_INVALID_VALUE, "the pointer for a pitch is null");
        let direction = map_direction(flags, image.flags)?;
        let host = image.host_view(&queue.executor, part, flags == 0 || flags & CL_MAP_READ != 0)?;
        let mapping = Mapping { host, part, writes: flags != CL_MAP_READ };
        let command = map_end(&queue.executor, direction, &image, mapping)?;
        trusted!(enqueue(&queue, CL_COMMAND_MAP_IMAGE, command, blocking.into(), Events(waits, wait_list, event)))?;
        image.mappings.add(&queue.executor, mapping);
        let [row, slice] = image.reported_pitches(part.level);
        trusted!(lists::store(row_pitch, row as usize));
        trusted!(lists::store(slice_pitch, slice as usize));
        Ok(mapping.host.pointer())
    }
);
