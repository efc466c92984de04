//! Events and profiling.

use std::sync::Arc;

use super::prelude::*;
use crate::callbacks;
use crate::ffi::Opaque;
use crate::queue::Event;

type EventCallback = Option<unsafe extern "system" fn(cl_event, cl_int, *mut c_void)>;

entry_points!(
    fn clCreateUserEvent(context: cl_context) -> Created {
        Ok(handle::publish(Event::user(trusted!(handle::owned(context))?)))
    }

    fn clSetUserEventStatus(event: cl_event, status: cl_int) -> Status {
        // A callback may release the application's last reference.
        trusted!(handle::owned::<Event>(event))?.set_user_status(status)
    }

    fn clRetainEvent(event: cl_event) -> Status {
        trusted!(handle::retain::<Event>(event))
    }

    fn clReleaseEvent(event: cl_event) -> Status {
        trusted!(handle::release(event, Event::abandon))
    }

    fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> Status {
        let handles = trusted!(lists::required(count, events))?;
        let events = handles
            .iter()
            .map(|&event| trusted!(handle::owned::<Event>(event)))
            .collect::<Result<smallvec::SmallVec<[_; 4]>>>()?;
        let together = events.iter().all(|event| Arc::ptr_eq(&event.context, &events[0].context));
        ensure!(together, CL_INVALID_CONTEXT, "the events are of different contexts");
        // All devices start before we wait for the first.
        for event in &events[1..] {
            event.flush();
        }
        let failures = events.iter().filter(|event| event.wait() != CL_COMPLETE).count();
        callbacks::catch_up();
        ensure!(failures == 0, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, "an event has failed");
        Ok(())
    }

    fn clSetEventCallback(event: cl_event, awaited: cl_int, callback: EventCallback, data: *mut c_void) -> Status {
        let object = trusted!(handle::owned::<Event>(event))?;
        let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
        ensure!(
            [CL_SUBMITTED, CL_RUNNING, CL_COMPLETE].contains(&awaited),
            CL_INVALID_VALUE,
            "no callback can have that status"
        );
        let (event, data) = (Opaque::new(event), Opaque::new(data));
        object.on_status(awaited, move |status| trusted!(callback(event.get(), status, data.get())));
        Ok(())
    }

    fn clGetEventInfo(
        event: cl_event,
        name: cl_event_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let event = trusted!(handle::borrow::<Event>(event))?;
        let answer = match name {
            CL_EVENT_COMMAND_QUEUE => info::object(event.queue.as_deref()),
            CL_EVENT_CONTEXT => info::object(Some(&*event.context)),
            CL_EVENT_COMMAND_TYPE => info::uint(event.command_type),
            CL_EVENT_COMMAND_EXECUTION_STATUS => info::int(event.poll()),
            CL_EVENT_REFERENCE_COUNT => info::uint(event.header.reference_count()),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clGetEventProfilingInfo(
        event: cl_event,
        name: cl_profiling_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let event = trusted!(handle::borrow::<Event>(event))?;
        let moment = match name {
            CL_PROFILING_COMMAND_QUEUED => 0,
            CL_PROFILING_COMMAND_SUBMIT => 1,
            CL_PROFILING_COMMAND_START => 2,
            CL_PROFILING_COMMAND_END => 3,
            CL_PROFILING_COMMAND_COMPLETE => 4,
            _ => return Err(info::unknown(name)),
        };
        trusted!(info::ulong(event.times()?[moment]).write(capacity, value, size))
    }
);
