//! Semaphores.

use std::sync::Arc;

use super::prelude::*;
use super::queue::{Events, enqueue_for_event, refuse_failed};
use crate::command::SemaphoreOperation;
use crate::command::{Command, External};
use crate::device::Device;
use crate::ffi::properties::Properties;
use crate::object::Context;
use crate::queue::{Event, Queue, Semaphore};
use crate::vk::SharedSemaphore;

const TYPE: u32 = CL_SEMAPHORE_TYPE_KHR;
const DEVICES: u32 = CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR;
const EXPORTS: u32 = CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR as u32;
const DESCRIPTOR: u32 = CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR;

/// # Safety
/// The devices in `properties` are as for [`handle::borrow`].
unsafe fn create(context: &Arc<Context>, properties: Properties) -> Result<Arc<Semaphore>> {
    let kind = properties.value(TYPE).ok_or_else(|| error!(CL_INVALID_VALUE, "the semaphore's type is not given"))?;
    ensure!(kind == u64::from(CL_SEMAPHORE_TYPE_BINARY_KHR), CL_INVALID_PROPERTY, "the semaphore's type is unknown");
    let device = match (properties.list(DEVICES), &context.devices[..]) {
        (None, &[only]) => only,
        (None, _) => return Err(error!(CL_INVALID_PROPERTY, "the context has several devices, and none is named")),
        // SAFETY: by this function's contract.
        (Some(&[device]), _) => unsafe { handle::borrow::<Device>(device as *mut c_void) }?,
        (Some(_), _) => return Err(error!(CL_INVALID_DEVICE, "a semaphore has one device")),
    };
    let executor = context.executor(device)?;
    let (exports, imported) = (properties.list(EXPORTS).unwrap_or_default(), properties.value(DESCRIPTOR));
    let (exportable, shares) = (!exports.is_empty(), device.caps().shares_semaphores);
    ensure!(!exportable || imported.is_none(), CL_INVALID_OPERATION, "an imported semaphore cannot be exported");
    ensure!(exports.len() <= 1, CL_INVALID_VALUE, "a semaphore has one type of handle");
    let known = exports.iter().all(|&kind| shares && kind == u64::from(DESCRIPTOR));
    ensure!(known, CL_INVALID_PROPERTY, "the device cannot export this type of handle");
    ensure!(shares || imported.is_none(), CL_INVALID_DEVICE, "the device cannot import semaphores");
    let shared = (exportable || imported.is_some())
        .then(|| SharedSemaphore::new(executor.stream.gpu, imported.map(|descriptor| descriptor as i32)))
        .transpose()
        .map_err(|why| error!(CL_INVALID_PROPERTY, format!("the driver refuses the semaphore: {why}")))?;
    Ok(Semaphore::new(executor, properties.into_words(), shared, exportable))
}

/// Checks a signal or a wait, and gives its semaphores and its command.
///
/// # Safety
/// The parameters are as OpenCL demands.
unsafe fn prepare<'a>(
    queue: &Queue,
    (count, list): (cl_uint, *const cl_semaphore_khr),
    &Events(waits, wait_list, _): &Events,
    operation: SemaphoreOperation,
) -> Result<(Vec<&'a Semaphore>, Command)> {
    // SAFETY: by this function's contract.
    let (semaphores, events) =
        unsafe { (lists::objects::<Semaphore>(lists::required(count, list)?)?, lists::wait_list(waits, wait_list)?) };
    semaphores.iter().try_for_each(|semaphore| semaphore.check_executor(&queue.executor))?;
    refuse_failed(events)?;
    let all: Vec<_> = semaphores.iter().filter_map(|semaphore| semaphore.shared.clone()).collect();
    let command =
        if all.is_empty() { Command::Marker } else { Command::External(External::Semaphores { all, operation }) };
    Ok((semaphores.into_vec(), command))
}

entry_points!(
    fn clCreateSemaphoreWithPropertiesKHR(context: cl_context, list: *const cl_properties) -> Created {
        let context = trusted!(handle::shared::<Context>(context))?;
        trusted!(create(&context, Properties::read(list, &[TYPE, DESCRIPTOR], &[DEVICES, EXPORTS])?))
            .map(handle::publish)
    }

    fn clRetainSemaphoreKHR(semaphore: cl_semaphore_khr) -> Status {
        trusted!(handle::retain::<Semaphore>(semaphore))
    }

    fn clReleaseSemaphoreKHR(semaphore: cl_semaphore_khr) -> Status {
        trusted!(handle::release::<Semaphore>(semaphore, |_| ()))
    }

    fn clEnqueueSignalSemaphoresKHR(
        queue: cl_command_queue,
        count: cl_uint,
        list: *const cl_semaphore_khr,
        _payloads: *const cl_ulong,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        let (semaphores, command) = trusted!(prepare(&queue, (count, list), &events, SemaphoreOperation::Signal))?;
        let signal = trusted!(enqueue_for_event(&queue, CL_COMMAND_SEMAPHORE_SIGNAL_KHR, command, &[], events))?;
        semaphores.into_iter().for_each(|semaphore| semaphore.note_signal(&signal));
        Ok(())
    }

    fn clEnqueueWaitSemaphoresKHR(
        queue: cl_command_queue,
        count: cl_uint,
        list: *const cl_semaphore_khr,
        _payloads: *const cl_ulong,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, events) = (trusted!(handle::shared::<Queue>(queue))?, Events(waits, wait_list, event));
        let (semaphores, command) = trusted!(prepare(&queue, (count, list), &events, SemaphoreOperation::Wait))?;
        let taken: Vec<_> = semaphores.into_iter().filter_map(|one| Some((one, one.take_signal()?))).collect();
        let signals: Vec<&Event> = taken.iter().map(|(_, signal)| &**signal).collect();
        let wait = trusted!(enqueue_for_event(&queue, CL_COMMAND_SEMAPHORE_WAIT_KHR, command, &signals, events));
        taken.into_iter().for_each(|(semaphore, signal)| semaphore.note_wait(signal, wait.as_ref().ok()));
        wait.map(drop)
    }

    fn clGetSemaphoreInfoKHR(
        semaphore: cl_semaphore_khr,
        name: cl_uint,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let semaphore = trusted!(handle::borrow::<Semaphore>(semaphore))?;
        let answer = match name {
            CL_SEMAPHORE_CONTEXT_KHR => info::object(Some(&*semaphore.executor.context)),
            CL_SEMAPHORE_REFERENCE_COUNT_KHR => info::uint(semaphore.header.reference_count()),
            CL_SEMAPHORE_PROPERTIES_KHR => info::array(&semaphore.properties),
            CL_SEMAPHORE_PAYLOAD_KHR => info::ulong(semaphore.is_signalled().into()),
            CL_SEMAPHORE_EXPORTABLE_KHR => info::boolean(semaphore.exportable),
            TYPE => info::uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
            DEVICES => info::object(Some(semaphore.executor.device)),
            EXPORTS => info::array(semaphore.exportable.then_some(DESCRIPTOR).as_slice()),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clGetSemaphoreHandleForTypeKHR(
        semaphore: cl_semaphore_khr,
        device: cl_device_id,
        kind: cl_uint,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let (semaphore, device) =
            (trusted!(handle::borrow::<Semaphore>(semaphore))?, trusted!(handle::borrow::<Device>(device))?);
        ensure!(device == semaphore.executor.device, CL_INVALID_DEVICE, "the semaphore is of another device");
        let shared = semaphore.shared.as_ref().filter(|_| semaphore.exportable && kind == DESCRIPTOR);
        let shared = shared.ok_or_else(|| error!(CL_INVALID_VALUE, "the semaphore was not made for this export"))?;
        // Each export opens a descriptor, so there is none that the application would not receive.
        let received = !value.is_null() && capacity >= size_of::<i32>();
        trusted!(info::int(if received { shared.export()? } else { -1 }).write(capacity, value, size))
    }
);
