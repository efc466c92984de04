//! Unified shared memory: `cl_intel_unified_shared_memory`.

use super::arguments::set_pointer_argument;
use super::prelude::*;
use super::queue::{Events, enqueue};
use super::svm::span;
use super::transfer::check_migration_flags;
use crate::command::{Command, Runs};
use crate::device::Device;
use crate::ffi::properties::Properties;
use crate::memory::{Allocation, Kind};
use crate::object::Context;
use crate::queue::{Queue, wait_for_users};

/// It names both a property and a query.
const FLAGS: u32 = CL_MEM_ALLOC_FLAGS_INTEL as u32;
const PLACEMENTS: u64 = CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

/// # Safety
/// `context` is as for [`handle::shared`], and `properties` as for [`Properties::read`].
unsafe fn allocate(
    context: cl_context,
    kind: impl FnOnce() -> Result<Kind>,
    properties: *const cl_properties,
    size: usize,
    alignment: cl_uint,
) -> Result<*mut c_void> {
    // SAFETY: by this function's contract.
    let (context, kind) = (unsafe { handle::shared::<Context>(context) }?, kind()?);
    // SAFETY: by this function's contract.
    let properties = unsafe { Properties::read(properties, &[FLAGS], &[]) }?;
    let flags = properties.value(FLAGS).unwrap_or(0);
    let known = CL_MEM_ALLOC_WRITE_COMBINED_INTEL | if matches!(kind, Kind::Shared(_)) { PLACEMENTS } else { 0 };
    let are_valid = flags & !known == 0 && flags & PLACEMENTS != PLACEMENTS;
    ensure!(are_valid, CL_INVALID_PROPERTY, "the flags are unknown, or do not suit the allocation or each other");
    Ok(context.allocate(kind, flags, size as u64, alignment.into())?.pointer())
}

fn type_of(allocation: &Allocation) -> Option<cl_unified_shared_memory_type_intel> {
    match allocation.kind {
        Kind::Host => Some(CL_MEM_TYPE_HOST_INTEL),
        Kind::Device(_) => Some(CL_MEM_TYPE_DEVICE_INTEL),
        Kind::Shared(_) => Some(CL_MEM_TYPE_SHARED_INTEL),
        Kind::CoarseGrain | Kind::FineGrain => None,
    }
}

fn free(context: &std::sync::Arc<Context>, memory: *mut c_void, blocking: Blocking) -> Result<()> {
    if memory.is_null() {
        return Ok(());
    }
    let allocation = context.pointers.allocation(memory.addr() as u64);
    let allocation = allocation.filter(|one| one.host.pointer() == memory && type_of(one).is_some());
    let allocation = allocation.ok_or_else(|| error!(CL_INVALID_VALUE, "the pointer is not that of an allocation"))?;
    let waited = if blocking == Blocking::Yes { wait_for_users(context, &allocation) } else { Ok(()) };
    context.free_allocation(memory.addr() as u64);
    waited
}

fn query(allocation: Option<&Allocation>, name: cl_mem_info_intel) -> Result<info::Info> {
    Ok(match name {
        CL_MEM_ALLOC_TYPE_INTEL => info::uint(allocation.and_then(type_of).unwrap_or(CL_MEM_TYPE_UNKNOWN_INTEL)),
        CL_MEM_ALLOC_BASE_PTR_INTEL => info::pointer(allocation.map_or(std::ptr::null_mut(), |one| one.host.pointer())),
        CL_MEM_ALLOC_SIZE_INTEL => info::size(allocation.map_or(0, |one| one.host.len())),
        CL_MEM_ALLOC_DEVICE_INTEL => info::object(allocation.and_then(|one| one.kind.device())),
        FLAGS => info::ulong(allocation.map_or(0, |one| one.flags)),
        _ => return Err(info::unknown(name)),
    })
}

entry_points!(
    fn clHostMemAllocINTEL(
        context: cl_context,
        properties: *const cl_properties,
        size: usize,
        alignment: cl_uint,
    ) -> Created {
        trusted!(allocate(context, || Ok(Kind::Host), properties, size, alignment))
    }

    fn clDeviceMemAllocINTEL(
        context: cl_context,
        device: cl_device_id,
        properties: *const cl_properties,
        size: usize,
        alignment: cl_uint,
    ) -> Created {
        trusted!(allocate(context, || handle::borrow::<Device>(device).map(Kind::Device), properties, size, alignment))
    }

    fn clSharedMemAllocINTEL(
        context: cl_context,
        device: cl_device_id,
        properties: *const cl_properties,
        size: usize,
        alignment: cl_uint,
    ) -> Created {
        let device = || (!device.is_null()).then(|| trusted!(handle::borrow::<Device>(device))).transpose();
        trusted!(allocate(context, || device().map(Kind::Shared), properties, size, alignment))
    }

    fn clMemFreeINTEL(context: cl_context, memory: *mut c_void) -> Status {
        free(&*trusted!(handle::shared::<Context>(context))?, memory, Blocking::No)
    }

    fn clMemBlockingFreeINTEL(context: cl_context, memory: *mut c_void) -> Status {
        free(&*trusted!(handle::shared::<Context>(context))?, memory, Blocking::Yes)
    }

    fn clGetMemAllocInfoINTEL(
        context: cl_context,
        memory: *const c_void,
        name: cl_mem_info_intel,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let allocation = trusted!(handle::borrow::<Context>(context))?.pointers.allocation(memory.addr() as u64);
        trusted!(query(allocation.as_deref().filter(|one| type_of(one).is_some()), name)?.write(capacity, value, size))
    }

    fn clSetKernelArgMemPointerINTEL(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> Status {
        set_pointer_argument(trusted!(handle::borrow(kernel))?, index, pointer)
    }

    fn clEnqueueMemFillINTEL(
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
        let (target, pattern) = (trusted!(span(target, size))?, trusted!(lists::required(pattern_size, pattern))?);
        let command = Command::fill_shared(&queue.executor, target, pattern, Runs::Now)?;
        trusted!(enqueue(&queue, CL_COMMAND_MEMFILL_INTEL, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueMemsetINTEL(
        queue: cl_command_queue,
        target: *mut c_void,
        value: cl_int,
        size: usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let queue = trusted!(handle::shared::<Queue>(queue))?;
        let command = Command::fill_shared(&queue.executor, trusted!(span(target, size))?, &[value as u8], Runs::Now)?;
        trusted!(enqueue(&queue, CL_COMMAND_MEMFILL_INTEL, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueMemcpyINTEL(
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
        let (target, source) = (trusted!(span(target, size))?, trusted!(span(source, size))?);
        let command = Command::copy_shared(&queue.executor, target, source, Runs::Now)?;
        trusted!(enqueue(&queue, CL_COMMAND_MEMCPY_INTEL, command, blocking.into(), Events(waits, wait_list, event)))
    }

    /// An allocation has one home, so this hint moves nothing.
    fn clEnqueueMigrateMemINTEL(
        queue: cl_command_queue,
        memory: *const c_void,
        size: usize,
        flags: cl_mem_migration_flags,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        trusted!(span(memory, size)).and(check_migration_flags(flags))?;
        trusted!(enqueue(&queue, CL_COMMAND_MIGRATEMEM_INTEL, Command::Marker, Blocking::No, events))
    }

    fn clEnqueueMemAdviseINTEL(
        queue: cl_command_queue,
        memory: *const c_void,
        size: usize,
        advice: cl_uint,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        trusted!(span(memory, size))?;
        ensure!(advice == 0, CL_INVALID_VALUE, "the extension defines no advice");
        trusted!(enqueue(&queue, CL_COMMAND_MEMADVISE_INTEL, Command::Marker, Blocking::No, events))
    }
);
