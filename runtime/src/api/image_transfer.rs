//! Reading, writing, copying, filling and mapping images.

use std::sync::Arc;

use super::prelude::*;
use super::queue::{Events, enqueue};
use super::transfer::{host_copy, map_direction};
use crate::command::{Area, Command};
use crate::object::{Image, Mapping, MemoryObject, Site};
use crate::queue::Queue;
use crate::stream::{Direction, Layout};
use crate::vk::Block;

/// # Safety
/// The arguments are those of `clEnqueueReadImage` or `clEnqueueWriteImage`.
unsafe fn read_or_write(
    site: &Site,
    direction: Direction,
    image: cl_mem,
    [origin, extent]: [*const usize; 2],
    pitches: [usize; 2],
    host: *const c_void,
) -> Result<Command> {
    // SAFETY: by this function's contract.
    let (image, origin, extent) =
        unsafe { (handle::shared::<Image>(image)?, lists::triple(origin), lists::triple(extent)) };
    image.check_site(site)?;
    let block = image.geometry.block(origin?, extent?)?;
    let layout = image.geometry.host_layout(block.extent, pitches.map(|pitch| pitch as u64))?;
    // SAFETY: by this function's contract.
    unsafe { host_copy(site, direction, (Area::of_image(site, &image, block)?, image.flags), host, layout) }
}

/// One end of a map, which moves the mapped texels in `direction` if it has one.
pub(super) fn map_end(
    site: &Site,
    direction: Option<Direction>,
    image: &Arc<Image>,
    mapping: Mapping<Block>,
) -> Result<Command> {
    let direction = direction.filter(|_| image.mappings.may_update(image.host));
    let Some(direction) = direction else { return Command::keep(site, MemoryObject::Image(image.clone())) };
    let layout = Layout { offset: 0, ..image.layout(mapping.part) };
    Ok(Command::map_end(site, direction, Area::of_image(site, image, mapping.part)?, mapping.host, layout))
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
        let queue = handle::shared::<Queue>(queue)?;
        let command =
            read_or_write(&queue.site, Direction::ToHost, image, [origin, extent], [row_pitch, slice_pitch], host)?;
        enqueue(&queue, CL_COMMAND_READ_IMAGE, command, blocking != CL_FALSE, Events(waits, wait_list, event))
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
        let queue = handle::shared::<Queue>(queue)?;
        let command =
            read_or_write(&queue.site, Direction::ToDevice, image, [origin, extent], [row_pitch, slice_pitch], host)?;
        enqueue(&queue, CL_COMMAND_WRITE_IMAGE, command, blocking != CL_FALSE, Events(waits, wait_list, event))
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
        let (queue, source, target) =
            (handle::shared::<Queue>(queue)?, handle::shared(source)?, handle::shared(target)?);
        let (from, to) = ((&*source, lists::triple(source_origin)?), (&*target, lists::triple(target_origin)?));
        let command = Command::copy_image(&queue.site, from, to, lists::triple(extent)?)?;
        enqueue(&queue, CL_COMMAND_COPY_IMAGE, command, false, Events(waits, wait_list, event))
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
        let (queue, image, buffer) = (handle::shared::<Queue>(queue)?, handle::shared(image)?, handle::owned(buffer)?);
        let (from, to) = ((&*image, lists::triple(origin)?), (buffer, offset as u64));
        let command = Command::copy_image_and_buffer(&queue.site, Direction::ToHost, from, to, lists::triple(extent)?)?;
        enqueue(&queue, CL_COMMAND_COPY_IMAGE_TO_BUFFER, command, false, Events(waits, wait_list, event))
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
        let (queue, buffer, image) = (handle::shared::<Queue>(queue)?, handle::owned(buffer)?, handle::shared(image)?);
        let (from, to) = ((buffer, offset as u64), (&*image, lists::triple(origin)?));
        let command =
            Command::copy_image_and_buffer(&queue.site, Direction::ToDevice, to, from, lists::triple(extent)?)?;
        enqueue(&queue, CL_COMMAND_COPY_BUFFER_TO_IMAGE, command, false, Events(waits, wait_list, event))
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
        let (queue, image) = (handle::shared::<Queue>(queue)?, handle::shared::<Image>(image)?);
        let colour = fill_colour(&image, colour)?;
        let command = Command::fill_image(&queue.site, &image, colour, lists::triple(origin)?, lists::triple(extent)?)?;
        enqueue(&queue, CL_COMMAND_FILL_IMAGE, command, false, Events(waits, wait_list, event))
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
        let (queue, image) = (handle::shared::<Queue>(queue)?, handle::shared::<Image>(image)?);
        image.check_site(&queue.site)?;
        let part = image.geometry.block(lists::triple(origin)?, lists::triple(extent)?)?;
        let answerable = !row_pitch.is_null() && (!slice_pitch.is_null() || !image.geometry.has_slices());
        ensure!(answerable, CL_INVALID_VALUE, "the pointer for a pitch is null");
        let direction = map_direction(flags, image.flags)?;
        let mapping = Mapping { host: image.host_view(&queue.site, part)?, part, writes: flags != CL_MAP_READ };
        let command = map_end(&queue.site, direction, &image, mapping)?;
        enqueue(&queue, CL_COMMAND_MAP_IMAGE, command, blocking != CL_FALSE, Events(waits, wait_list, event))?;
        image.mappings.add(&queue.site, mapping);
        lists::store(row_pitch, image.pitches[0] as usize);
        lists::store(slice_pitch, image.slice_pitch() as usize);
        Ok(mapping.host.pointer())
    }
);
