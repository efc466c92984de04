//! Reading, writing, copying, filling, mapping and migrating buffers.

use std::sync::Arc;

use super::image_transfer;
use super::prelude::*;
use super::queue::{Events, enqueue};
use crate::command::{Area, Command, Region, rectangle};
use crate::memory::{Buffer, Intent, Mapping, MemoryObject, Pipe, check_host_access};
use crate::object::Executor;
use crate::os::HostSpan;
use crate::queue::Queue;
use crate::stream::{Direction, Layout};

/// `flags` are those of the memory object.
///
/// # Safety
/// `host` is null, or the bytes of `layout` in it stay valid until the command completes.
pub(super) unsafe fn host_copy(
    executor: &Executor,
    direction: Direction,
    (area, flags): (Area, cl_mem_flags),
    host: *const c_void,
    layout: Layout,
) -> Result<Command> {
    ensure!(!host.is_null(), CL_INVALID_VALUE, "the host pointer is null");
    ensure!(
        host.addr().checked_add(layout.span().end as usize).is_some(),
        CL_INVALID_VALUE,
        "the host region overflows"
    );
    check_host_access(flags, direction == Direction::ToHost, direction == Direction::ToDevice)?;
    // SAFETY: by this function's contract.
    let host = unsafe { HostSpan::new(host, layout.span().end as usize) };
    Command::host_copy(executor, direction, area, host, layout)
}

fn with_flags(region: Region) -> (Area, cl_mem_flags) {
    let flags = region.owner.buffer().map_or(0, |buffer| buffer.flags);
    (Area::Bytes(region), flags)
}

/// Checks a map's flags against its object's, and says which way the map moves data, if it does.
pub(super) fn map_direction(flags: cl_map_flags, objects: cl_mem_flags) -> Result<Option<Direction>> {
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    ensure!(discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0, CL_INVALID_VALUE, "the map flags are not valid");
    check_host_access(objects, flags & CL_MAP_READ != 0, flags & !CL_MAP_READ != 0)?;
    Ok((!discards).then_some(Direction::ToHost))
}

/// # Safety
/// `origin` and `region` are null or point at three sizes.
pub(super) unsafe fn layout(
    origin: *const usize,
    region: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
) -> Result<Layout> {
    // SAFETY: by this function's contract.
    let (origin, extent) = unsafe { (lists::triple(origin)?, lists::triple(region)?) };
    rectangle(origin, extent, row_pitch as u64, slice_pitch as u64)
}

/// One end of a map, which moves the mapped bytes in `direction` if it has one.
fn map_end(
    executor: &Executor,
    direction: Option<Direction>,
    buffer: &Arc<Buffer>,
    mapping: Mapping<u64>,
) -> Result<Command> {
    let direction = direction.filter(|_| buffer.mappings.may_update(buffer.host));
    let Some(direction) = direction else { return Command::keep(executor, MemoryObject::Buffer(buffer.clone())) };
    let region = Region::linear(executor, buffer.clone(), mapping.part, mapping.host.len())?;
    Ok(Command::map_end(executor, direction, Area::Bytes(region), mapping.host, Layout::linear(0, mapping.host.len())))
}

pub(super) fn check_migration_flags(flags: cl_mem_migration_flags) -> Result<()> {
    let known = CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED;
    ensure!(flags & !known == 0, CL_INVALID_VALUE, "unknown migration flags");
    Ok(())
}

entry_points!(
    fn clEnqueueReadBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        offset: usize,
        size: usize,
        host: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let region = Region::linear(&queue.executor, trusted!(handle::owned(buffer))?, offset as u64, size as u64)?;
        let command = trusted!(host_copy(
            &queue.executor,
            Direction::ToHost,
            with_flags(region),
            host,
            Layout::linear(0, size as u64)
        ))?;
        trusted!(enqueue(&queue, CL_COMMAND_READ_BUFFER, command, blocking.into(), Events(waits, wait_list, event)))
    }

    fn clEnqueueWriteBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        offset: usize,
        size: usize,
        host: *const c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let region = Region::linear(&queue.executor, trusted!(handle::owned(buffer))?, offset as u64, size as u64)?;
        let command = trusted!(host_copy(
            &queue.executor,
            Direction::ToDevice,
            with_flags(region),
            host,
            Layout::linear(0, size as u64)
        ))?;
        trusted!(enqueue(&queue, CL_COMMAND_WRITE_BUFFER, command, blocking.into(), Events(waits, wait_list, event)))
    }

    fn clEnqueueReadBufferRect(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        buffer_origin: *const usize,
        host_origin: *const usize,
        extent: *const usize,
        buffer_row: usize,
        buffer_slice: usize,
        host_row: usize,
        host_slice: usize,
        host: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let region = Region::new(
            &queue.executor,
            trusted!(handle::owned(buffer))?,
            trusted!(layout(buffer_origin, extent, buffer_row, buffer_slice))?,
        )?;
        let command = trusted!(host_copy(
            &queue.executor,
            Direction::ToHost,
            with_flags(region),
            host,
            layout(host_origin, extent, host_row, host_slice)?,
        ))?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_READ_BUFFER_RECT,
            command,
            blocking.into(),
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueWriteBufferRect(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        buffer_origin: *const usize,
        host_origin: *const usize,
        extent: *const usize,
        buffer_row: usize,
        buffer_slice: usize,
        host_row: usize,
        host_slice: usize,
        host: *const c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let region = Region::new(
            &queue.executor,
            trusted!(handle::owned(buffer))?,
            trusted!(layout(buffer_origin, extent, buffer_row, buffer_slice))?,
        )?;
        let command = trusted!(host_copy(
            &queue.executor,
            Direction::ToDevice,
            with_flags(region),
            host,
            layout(host_origin, extent, host_row, host_slice)?,
        ))?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_WRITE_BUFFER_RECT,
            command,
            blocking.into(),
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueCopyBuffer(
        queue: cl_command_queue,
        source: cl_mem,
        target: cl_mem,
        source_offset: usize,
        target_offset: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let from =
            Region::linear(&queue.executor, trusted!(handle::owned(source))?, source_offset as u64, size as u64)?;
        let to = Region::linear(&queue.executor, trusted!(handle::owned(target))?, target_offset as u64, size as u64)?;
        let command = Command::copy(&queue.executor, from, to)?;
        trusted!(enqueue(&queue, CL_COMMAND_COPY_BUFFER, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueCopyBufferRect(
        queue: cl_command_queue,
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
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let from = Region::new(
            &queue.executor,
            trusted!(handle::owned(source))?,
            trusted!(layout(source_origin, extent, source_row, source_slice))?,
        )?;
        let to = Region::new(
            &queue.executor,
            trusted!(handle::owned(target))?,
            trusted!(layout(target_origin, extent, target_row, target_slice))?,
        )?;
        let command = Command::copy(&queue.executor, from, to)?;
        trusted!(enqueue(&queue, CL_COMMAND_COPY_BUFFER_RECT, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueFillBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        pattern: *const u8,
        pattern_size: usize,
        offset: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, buffer) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::owned(buffer))?);
        let command = Command::fill(
            &queue.executor,
            buffer,
            trusted!(lists::required(pattern_size, pattern))?,
            offset as u64,
            size as u64,
        )?;
        trusted!(enqueue(&queue, CL_COMMAND_FILL_BUFFER, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueMapBuffer(
        queue: cl_command_queue,
        buffer: cl_mem,
        blocking: cl_bool,
        flags: cl_map_flags,
        offset: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Created {
        let (queue, buffer) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::shared::<Buffer>(buffer))?);
        let (executor, offset, size) = (&queue.executor, offset as u64, size as u64);
        buffer.check_context(executor)?;
        buffer.check_range(offset, size)?;
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        let direction = map_direction(flags, buffer.flags)?;
        // Other drivers take no flags to mean both.
        let host = buffer.host_view(executor, Layout::linear(offset, size), flags == 0 || flags & CL_MAP_READ != 0)?;
        let mapping = Mapping { host, part: offset, writes: flags != CL_MAP_READ };
        let command = map_end(executor, direction, &buffer, mapping)?;
        trusted!(enqueue(&queue, CL_COMMAND_MAP_BUFFER, command, blocking.into(), Events(waits, wait_list, event)))?;
        buffer.mappings.add(executor, mapping);
        Ok(mapping.host.pointer())
    }

    fn clEnqueueUnmapMemObject(
        queue: cl_command_queue,
        object: cl_mem,
        host: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let (executor, start) = (&queue.executor, host.addr() as u64);
        let unmap = |command| {
            trusted!(enqueue(
                &queue,
                CL_COMMAND_UNMAP_MEM_OBJECT,
                command,
                Blocking::No,
                Events(waits, wait_list, event)
            ))
        };
        match trusted!(handle::memory_object(object))? {
            MemoryObject::Buffer(buffer) => {
                buffer.check_context(executor)?;
                let mapping = buffer.mappings.take(start)?;
                let command = map_end(executor, mapping.writes.then_some(Direction::ToDevice), &buffer, mapping);
                command.and_then(unmap).inspect_err(|_| buffer.mappings.add(executor, mapping))
            }
            MemoryObject::Image(image) => {
                image.check_executor(executor)?;
                let mapping = image.mappings.take(start)?;
                let command =
                    image_transfer::map_end(executor, mapping.writes.then_some(Direction::ToDevice), &image, mapping);
                command.and_then(unmap).inspect_err(|_| image.mappings.add(executor, mapping))
            }
        }
    }

    fn clEnqueueMigrateMemObjects(
        queue: cl_command_queue,
        count: cl_uint,
        objects: *const cl_mem,
        flags: cl_mem_migration_flags,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let objects = trusted!(lists::required(count, objects))?.iter().map(|&object| {
            match trusted!(handle::find::<Pipe>(object)) {
                Some(pipe) => Ok((MemoryObject::Buffer(pipe.buffer.clone()), true)),
                None => trusted!(handle::memory_object(object)).map(|object| (object, false)),
            }
        });
        let (objects, are_pipes): (Vec<_>, Vec<_>) = objects.collect::<Result<_>>()?;
        check_migration_flags(flags)?;
        // A pipe's counters must survive.
        let keeps = flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0 || are_pipes.contains(&true);
        let intent = if keeps { Intent::Read } else { Intent::Overwrite };
        let command = Command::migrate(&queue.executor, objects, intent, flags & CL_MIGRATE_MEM_OBJECT_HOST != 0)?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_MIGRATE_MEM_OBJECTS,
            command,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }
);
