//! Command queues, markers and barriers, and the part that all `clEnqueue*` calls share.

use std::sync::Arc;

use super::prelude::*;
use crate::command::Command;
use crate::device::Device;
use crate::object::{Context, DeviceQueue};
use crate::queue::{Event, Queue, Submission};
use crate::stream::Priority;

/// The last three parameters of an enqueue: the wait list's length, the list, and where the event goes.
pub(super) struct Events(pub cl_uint, pub *const cl_event, pub *mut cl_event);

/// # Safety
/// `events` are as OpenCL demands.
#[inline]
pub(super) unsafe fn enqueue(
    queue: &Arc<Queue>,
    command_type: cl_command_type,
    command: Command,
    blocking: Blocking,
    events: Events,
) -> Result<()> {
    let Events(count, list, out) = events;
    // SAFETY: by this function's contract.
    let wait_list = &unsafe { lists::wait_list(count, list) }?;
    if let Some(event) =
        queue.enqueue(command, &Submission { command_type, wait_list, blocking, wants_event: !out.is_null() })?
    {
        // SAFETY: by this function's contract.
        unsafe { lists::store(out, handle::publish(event)) };
    }
    Ok(())
}

/// Like [`enqueue`], for a command that does not block, that also waits for `more`, and whose event we need ourselves.
///
/// # Safety
/// As for [`enqueue`].
pub(super) unsafe fn enqueue_for_event(
    queue: &Arc<Queue>,
    command_type: cl_command_type,
    command: Command,
    more: &[&Event],
    Events(count, list, out): Events,
) -> Result<Arc<Event>> {
    // SAFETY: by this function's contract.
    let wait_list = &[&unsafe { lists::wait_list(count, list) }?[..], more].concat();
    let how = Submission { command_type, wait_list, blocking: Blocking::No, wants_event: true };
    let event = queue.enqueue(command, &how)?.expect("an event was wanted");
    if !out.is_null() {
        // SAFETY: by this function's contract.
        unsafe { lists::store(out, handle::publish(event.clone())) };
    }
    Ok(event)
}

const ON_DEVICE: cl_command_queue_properties = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT;

/// `also` are the properties that the call knows beyond those of a host queue.
fn check_properties(bits: cl_command_queue_properties, also: cl_command_queue_properties) -> Result<()> {
    let known = Queue::SUPPORTED_PROPERTIES | also;
    let implies = |first, second| bits & first == 0 || bits & second != 0;
    let valid = bits & !known == 0
        && implies(CL_QUEUE_ON_DEVICE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
        && implies(CL_QUEUE_ON_DEVICE_DEFAULT, CL_QUEUE_ON_DEVICE);
    ensure!(valid, CL_INVALID_VALUE, "the queue properties are unknown or contradict each other");
    Ok(())
}

fn priority(hint: cl_queue_properties) -> Result<Priority> {
    match hint.try_into() {
        Ok(CL_QUEUE_PRIORITY_HIGH_KHR) => Ok(Priority::High),
        Ok(CL_QUEUE_PRIORITY_MED_KHR) => Ok(Priority::Medium),
        Ok(CL_QUEUE_PRIORITY_LOW_KHR) => Ok(Priority::Low),
        _ => Err(error!(CL_INVALID_VALUE, "unknown priority")),
    }
}

fn query_host_queue(queue: &Queue, name: cl_command_queue_info) -> Result<info::Info> {
    Ok(match name {
        CL_QUEUE_REFERENCE_COUNT => info::uint(queue.header.reference_count()),
        CL_QUEUE_PROPERTIES => info::ulong(queue.properties()),
        CL_QUEUE_PROPERTIES_ARRAY => info::array(&queue.property_list),
        CL_QUEUE_SIZE => return Err(error!(CL_INVALID_COMMAND_QUEUE, "a host queue has no size")),
        _ => query_owners(&queue.executor.context, queue.executor.device, name)?,
    })
}

fn query_device_queue(queue: &DeviceQueue, name: cl_command_queue_info) -> Result<info::Info> {
    Ok(match name {
        CL_QUEUE_REFERENCE_COUNT => info::uint(queue.header.reference_count()),
        CL_QUEUE_PROPERTIES => info::ulong(queue.properties),
        CL_QUEUE_PROPERTIES_ARRAY => info::array(&queue.property_list),
        CL_QUEUE_SIZE => info::uint(queue.bytes),
        _ => query_owners(&queue.context, queue.device, name)?,
    })
}

fn query_owners(context: &Context, device: &Device, name: cl_command_queue_info) -> Result<info::Info> {
    Ok(match name {
        CL_QUEUE_CONTEXT => info::object(Some(context)),
        CL_QUEUE_DEVICE => info::object(Some(device)),
        CL_QUEUE_DEVICE_DEFAULT => info::object(context.device_queues.default_of(device).as_deref()),
        _ => return Err(info::unknown(name)),
    })
}

/// For the commands that must refuse a failed event at once, rather than fail in their turn.
pub(super) fn refuse_failed<'a>(waits: impl IntoIterator<Item = &'a Event>) -> Result<()> {
    let sound = !waits.into_iter().any(Event::has_failed);
    ensure!(sound, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event in the wait list has failed");
    Ok(())
}

entry_points!(
    fn clCreateCommandQueueWithProperties(
        context: cl_context,
        device: cl_device_id,
        list: *const cl_queue_properties,
    ) -> Created {
        let (context, device) = (trusted!(handle::shared::<Context>(context))?, trusted!(handle::borrow(device))?);
        let executor = context.executor(device)?;
        let names = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_SIZE.into(), CL_QUEUE_PRIORITY_KHR];
        let list = trusted!(lists::properties(list, &names, CL_INVALID_VALUE))?;
        let priority = lists::property(&list, CL_QUEUE_PRIORITY_KHR).map(priority).transpose()?;
        let bits = lists::property(&list, CL_QUEUE_PROPERTIES.into()).unwrap_or(0);
        let bytes = lists::property(&list, CL_QUEUE_SIZE.into());
        check_properties(bits, ON_DEVICE)?;
        if bits & CL_QUEUE_ON_DEVICE != 0 {
            ensure!(priority.is_none(), CL_INVALID_QUEUE_PROPERTIES, "a queue on a device has no priority");
            DeviceQueue::new(&executor, bits, bytes, list).map(handle::publish)
        } else {
            ensure!(bytes.is_none(), CL_INVALID_VALUE, "a host queue has no size");
            Queue::new(&context, device, bits, priority.unwrap_or(Priority::Medium), list).map(handle::publish)
        }
    }

    fn clCreateCommandQueue(context: cl_context, device: cl_device_id, bits: cl_command_queue_properties) -> Created {
        let (context, device) = (trusted!(handle::shared::<Context>(context))?, trusted!(handle::borrow(device))?);
        context.slot_of(device)?;
        check_properties(bits, 0)?;
        Queue::new(&context, device, bits, Priority::Medium, Vec::new()).map(handle::publish)
    }

    fn clSetCommandQueueProperty(
        queue: cl_command_queue,
        bits: cl_command_queue_properties,
        enable: cl_bool,
        old: *mut cl_command_queue_properties,
    ) -> Status {
        let queue = trusted!(handle::borrow::<Queue>(queue))?;
        check_properties(bits, 0)?;
        trusted!(lists::store(old, queue.set_properties(bits, enable != CL_FALSE)?));
        Ok(())
    }

    fn clSetDefaultDeviceCommandQueue(context: cl_context, device: cl_device_id, queue: cl_command_queue) -> Status {
        let executor = trusted!(handle::shared::<Context>(context))?.executor(trusted!(handle::borrow(device))?)?;
        let queue = trusted!(handle::shared::<DeviceQueue>(queue));
        let queue = queue.map_err(|_| error!(CL_INVALID_COMMAND_QUEUE, "not a queue on a device"))?;
        queue.make_default(&executor.context, executor.device)
    }

    fn clRetainCommandQueue(queue: cl_command_queue) -> Status {
        match trusted!(handle::find::<DeviceQueue>(queue)) {
            Some(_) => trusted!(handle::retain::<DeviceQueue>(queue)),
            None => trusted!(handle::retain::<Queue>(queue)),
        }
    }

    fn clReleaseCommandQueue(queue: cl_command_queue) -> Status {
        if trusted!(handle::find::<DeviceQueue>(queue)).is_some() {
            return trusted!(handle::release::<DeviceQueue>(queue, |_| ()));
        }
        trusted!(handle::borrow::<Queue>(queue))?.flush();
        trusted!(handle::release::<Queue>(queue, |queue| queue.abandon()))
    }

    fn clGetCommandQueueInfo(
        queue: cl_command_queue,
        name: cl_command_queue_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let answer = match trusted!(handle::find(queue)) {
            Some(queue) => query_device_queue(queue, name)?,
            None => query_host_queue(trusted!(handle::borrow(queue))?, name)?,
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clFlush(queue: cl_command_queue) -> Status {
        trusted!(handle::borrow::<Queue>(queue)).map(Queue::flush)
    }

    fn clFinish(queue: cl_command_queue) -> Status {
        trusted!(handle::borrow::<Queue>(queue))?.finish()
    }

    fn clEnqueueMarkerWithWaitList(
        queue: cl_command_queue,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(enqueue(
            &*handle::shared(queue)?,
            CL_COMMAND_MARKER,
            Command::Marker,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueBarrierWithWaitList(
        queue: cl_command_queue,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        trusted!(enqueue(
            &*handle::shared(queue)?,
            CL_COMMAND_BARRIER,
            Command::Marker,
            Blocking::No,
            Events(waits, wait_list, event)
        ))
    }

    fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> Status {
        let queue = trusted!(handle::shared(queue))?;
        ensure!(!event.is_null(), CL_INVALID_VALUE, "the event pointer is null");
        trusted!(enqueue(&queue, CL_COMMAND_MARKER, Command::Marker, Blocking::No, Events(0, std::ptr::null(), event)))
    }

    fn clEnqueueBarrier(queue: cl_command_queue) -> Status {
        let events = Events(0, std::ptr::null(), std::ptr::null_mut());
        trusted!(enqueue(&*handle::shared(queue)?, CL_COMMAND_BARRIER, Command::Marker, Blocking::No, events))
    }

    fn clEnqueueWaitForEvents(queue: cl_command_queue, waits: cl_uint, wait_list: *const cl_event) -> Status {
        let queue = trusted!(handle::shared(queue))?;
        trusted!(lists::objects::<Event>(lists::required(waits, wait_list)?))?;
        trusted!(enqueue(
            &queue,
            CL_COMMAND_BARRIER,
            Command::Marker,
            Blocking::No,
            Events(waits, wait_list, std::ptr::null_mut())
        ))
    }
);
