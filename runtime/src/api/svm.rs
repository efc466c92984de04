//! Shared virtual memory.

use super::prelude::*;
use super::queue::{Events, enqueue, enqueue_for_event};
use super::transfer::{check_migration_flags, map_direction};
use crate::command::Command;
use crate::command::Runs;
use crate::ffi::Opaque;
use crate::memory::Mapping;
use crate::object::{Context, Executor};
use crate::os::HostSpan;
use crate::queue::{Event, Queue};
use crate::stream::Direction;

type FreeCallback = Option<unsafe extern "system" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

/// # Safety
/// `start` is null, or the bytes stay valid while commands use them.
pub(super) unsafe fn bytes(executor: &Executor, start: *const c_void, len: usize) -> Result<HostSpan> {
    executor.check_svm()?;
    // SAFETY: by this function's contract.
    unsafe { span(start, len) }
}

/// # Safety
/// As for [`bytes`].
pub(super) unsafe fn span(start: *const c_void, len: usize) -> Result<HostSpan> {
    ensure!(
        !start.is_null() && start.addr().checked_add(len).is_some(),
        CL_INVALID_VALUE,
        "a pointer is null or wraps"
    );
    // SAFETY: by this function's contract.
    Ok(unsafe { HostSpan::new(start, len) })
}

entry_points!(
    fn clSVMAlloc(context: cl_context, flags: cl_svm_mem_flags, size: usize, alignment: cl_uint) -> Address {
        Ok(trusted!(handle::shared::<Context>(context))?.allocate_svm(flags, size as u64, alignment.into())?.pointer())
    }

    fn clSVMFree(context: cl_context, memory: *mut c_void) -> Nothing {
        trusted!(handle::borrow::<Context>(context))?.free_allocation(memory.addr() as u64);
        Ok(())
    }

    fn clEnqueueSVMFree(
        queue: cl_command_queue,
        count: cl_uint,
        memories: *const *mut c_void,
        callback: FreeCallback,
        data: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::owned::<Queue>(queue))?;
        queue.executor.check_svm()?;
        let memories: Vec<_> =
            trusted!(lists::optional(count, memories))?.iter().map(|&memory| Opaque::new(memory)).collect();
        memories.iter().for_each(|memory| queue.executor.context.note_shared_release(memory.get().addr() as u64));
        let (data, events) = (Opaque::new(data), Events(waits, wait_list, event));
        let free = |events, more: &[&Event]| {
            trusted!(enqueue_for_event(&queue, CL_COMMAND_SVM_FREE, Command::Marker, more, events))
        };
        let Some(callback) = callback else {
            let context = queue.executor.context.clone();
            free(events, &[])?.on_status(CL_COMPLETE, move |_| {
                memories.into_iter().for_each(|memory| drop(context.pointers.remove(memory.get().addr() as u64)))
            });
            return Ok(());
        };
        // The command ends when the callback has returned, since the application may then free the callback's data.
        let (due, called) =
            (free(Events(waits, wait_list, std::ptr::null_mut()), &[])?, Event::user(queue.executor.context.clone()));
        free(Events(0, std::ptr::null(), event), &[&called])?;
        due.on_status(CL_COMPLETE, move |status| {
            let mut memories: Vec<_> = memories.into_iter().map(Opaque::get).collect();
            trusted!(callback(handle::of(&*queue), count, memories.as_mut_ptr(), data.get()));
            drop(called.set_user_status(status));
        });
        Ok(())
    }

    fn clEnqueueSVMMemcpy(
        queue: cl_command_queue,
        blocking: cl_bool,
        target: *mut c_void,
        source: *const c_void,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let executor = &queue.executor;
        let command = Command::copy_shared(
            executor,
            trusted!(bytes(executor, target, size))?,
            trusted!(bytes(executor, source, size))?,
            Runs::Now,
        )?;
        trusted!(enqueue(&queue, CL_COMMAND_SVM_MEMCPY, command, blocking.into(), Events(waits, wait_list, event)))
    }

    fn clEnqueueSVMMemFill(
        queue: cl_command_queue,
        target: *mut c_void,
        pattern: *const u8,
        pattern_size: usize,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let (target, pattern) =
            (trusted!(bytes(&queue.executor, target, size))?, trusted!(lists::required(pattern_size, pattern))?);
        let command = Command::fill_shared(&queue.executor, target, pattern, Runs::Now)?;
        trusted!(enqueue(&queue, CL_COMMAND_SVM_MEMFILL, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueSVMMap(
        queue: cl_command_queue,
        blocking: cl_bool,
        flags: cl_map_flags,
        memory: *mut c_void,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let (executor, events) = (&queue.executor, Events(waits, wait_list, event));
        let (host, direction) = (trusted!(bytes(executor, memory, size))?, map_direction(flags, CL_MEM_READ_WRITE)?);
        ensure!(size > 0, CL_INVALID_VALUE, "the size is zero");
        let Some(allocation) = executor.context.pointers.allocation(memory.addr() as u64) else {
            return trusted!(enqueue(&queue, CL_COMMAND_SVM_MAP, Command::Marker, blocking.into(), events));
        };
        // Fetching again would lose what the host has written since an earlier map.
        let command =
            Command::map_shared(executor, &allocation, host, direction.filter(|_| !allocation.is_on_host(host)))?;
        trusted!(enqueue(&queue, CL_COMMAND_SVM_MAP, command, blocking.into(), events))?;
        allocation.mappings.add(executor, Mapping { host, part: (), writes: flags != CL_MAP_READ });
        Ok(())
    }

    fn clEnqueueSVMUnmap(
        queue: cl_command_queue,
        memory: *mut c_void,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let (executor, events) = (&queue.executor, Events(waits, wait_list, event));
        let address = trusted!(bytes(executor, memory, 0))?.addresses().start;
        // The specification has no error for what is not mapped, and the C++ bindings unmap freely.
        let mapped =
            executor.context.pointers.allocation(address).and_then(|one| Some((one.mappings.take(address).ok()?, one)));
        let Some((mapping, allocation)) = mapped else {
            return trusted!(enqueue(&queue, CL_COMMAND_SVM_UNMAP, Command::Marker, Blocking::No, events));
        };
        Command::map_shared(executor, &allocation, mapping.host, mapping.writes.then_some(Direction::ToDevice))
            .and_then(|command| trusted!(enqueue(&queue, CL_COMMAND_SVM_UNMAP, command, Blocking::No, events)))
            .inspect_err(|_| allocation.mappings.add(executor, mapping))
    }

    fn clEnqueueSVMMigrateMem(
        queue: cl_command_queue,
        count: cl_uint,
        memories: *const *const c_void,
        sizes: *const usize,
        flags: cl_mem_migration_flags,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        queue.executor.check_svm()?;
        check_migration_flags(flags)?;
        for (index, &memory) in trusted!(lists::required(count, memories))?.iter().enumerate() {
            let range = trusted!(bytes(&queue.executor, memory, if sizes.is_null() { 0 } else { *sizes.add(index) }))?;
            let (pointers, system) = (&queue.executor.context.pointers, queue.executor.device.svm.system);
            let inside =
                pointers.holding(range).is_some() || (system && pointers.allocation(memory.addr() as u64).is_none());
            ensure!(inside, CL_INVALID_VALUE, "a range is not within an allocation");
        }
        // Shared memory has one home, where every device of its context reaches it.
        trusted!(enqueue(
            &queue,
            CL_COMMAND_SVM_MIGRATE_MEM,
            Command::Marker,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }
);
