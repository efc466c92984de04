//! Times kernels on the device: every queue profiles, and every launch gets an event.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CStr;
use std::ptr::null_mut;

use parking_lot::Mutex;

use super::calls::timed;
use super::{Dispatch, next};
use crate::api::prelude::*;
use crate::ffi::Opaque;
use crate::profile;

/// Asking about an event can flush its queue, so that is done after waits, and otherwise only past this many.
const MAX_PENDING: usize = 4096;

struct Launch {
    event: Opaque,
    kernel: String,
    work_items: u64,
}

/// By the address of their queue.
static PENDING: Mutex<BTreeMap<usize, VecDeque<Launch>>> = Mutex::new(BTreeMap::new());

pub(super) fn intercept(table: &mut Dispatch) {
    table.clCreateCommandQueue = Some(create_queue);
    table.clCreateCommandQueueWithProperties = table.clCreateCommandQueueWithProperties.and(Some(create_queue_from));
    table.clEnqueueNDRangeKernel = Some(launch);
    table.clEnqueueTask = Some(launch_task);
}

unsafe extern "C" fn create_queue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    trusted!(next!(clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE, status)))
}

unsafe extern "C" fn create_queue_from(
    context: cl_context,
    device: cl_device_id,
    mut given: *const cl_queue_properties,
    status: *mut cl_int,
) -> cl_command_queue {
    let mut list = vec![CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE];
    while let Some(&name) = trusted!(given.as_ref()).filter(|&&name| name != 0) {
        let value = trusted!(*given.add(1));
        match name == u64::from(CL_QUEUE_PROPERTIES) {
            true => list[1] |= value,
            false => list.extend([name, value]),
        }
        given = given.wrapping_add(2);
    }
    list.push(0);
    trusted!(next!(clCreateCommandQueueWithProperties(context, device, list.as_ptr(), status)))
}

unsafe extern "C" fn launch(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    waits: cl_uint,
    wait_list: *const cl_event,
    wanted: *mut cl_event,
) -> cl_int {
    let mut event = null_mut();
    let status = timed("clEnqueueNDRangeKernel", || {
        trusted!(next!(clEnqueueNDRangeKernel(
            queue,
            kernel,
            dimensions,
            offset,
            global,
            local,
            waits,
            wait_list,
            &raw mut event
        )))
    });
    if status != CL_SUCCESS {
        return status;
    }
    if !wanted.is_null() {
        trusted!(lists::store(wanted, event));
        trusted!(next!(clRetainEvent(event)));
    }
    let sizes = trusted!(lists::required(dimensions, global)).unwrap_or(&[0]);
    let work_items = sizes.iter().fold(1u64, |items, &size| items.saturating_mul(size as u64));
    let launch = Launch { event: Opaque::new(event), kernel: trusted!(name_of(kernel)), work_items };
    let mut all = PENDING.lock();
    let pending = all.entry(queue.addr()).or_default();
    pending.push_back(launch);
    if pending.len().is_multiple_of(MAX_PENDING) {
        drop(all);
        collect();
    }
    status
}

unsafe extern "C" fn launch_task(
    queue: cl_command_queue,
    kernel: cl_kernel,
    waits: cl_uint,
    wait_list: *const cl_event,
    wanted: *mut cl_event,
) -> cl_int {
    trusted!(launch(queue, kernel, 1, std::ptr::null(), &1, &1, waits, wait_list, wanted))
}

/// # Safety
/// `kernel` is live.
unsafe fn name_of(kernel: cl_kernel) -> String {
    let mut size = 0;
    // SAFETY: each query has room for as much as it is told.
    let name = unsafe {
        next!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, null_mut(), &raw mut size));
        let mut name = vec![0u8; size];
        next!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, name.as_mut_ptr().cast(), null_mut()));
        name
    };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn collect_if(has_waited: cl_bool) {
    if has_waited != CL_FALSE {
        collect();
    }
}

pub(super) fn collect() {
    let mut all = PENDING.lock();
    all.retain(|_, pending| !pending.is_empty());
    let queues: Vec<usize> = all.keys().copied().collect();
    drop(all);
    queues.into_iter().for_each(collect_from);
    profile::save_if_due();
}

/// Counts the launches up to the first that has not ended. No lock is held in a driver, which may call the program back.
fn collect_from(queue: usize) {
    while let Some(launch) = { PENDING.lock().get_mut(&queue).and_then(VecDeque::pop_front) } {
        let (event, mut status) = (launch.event.get(), CL_COMPLETE);
        let time = |name| {
            let mut time = 0u64;
            // SAFETY: the layer holds the event, and the answer has this size.
            let found = unsafe { next!(clGetEventProfilingInfo(event, name, 8, (&raw mut time).cast(), null_mut())) };
            (found == CL_SUCCESS).then_some(time)
        };
        let query = CL_EVENT_COMMAND_EXECUTION_STATUS;
        // SAFETY: the same.
        unsafe { next!(clGetEventInfo(event, query, 4, (&raw mut status).cast(), null_mut())) };
        if status > CL_COMPLETE {
            return PENDING.lock().entry(queue).or_default().push_front(launch);
        }
        if let Some((start, end)) = time(CL_PROFILING_COMMAND_START).zip(time(CL_PROFILING_COMMAND_END)) {
            profile::add_launch(launch.kernel, end.saturating_sub(start), launch.work_items);
        }
        // SAFETY: this reference is the layer's own.
        unsafe { next!(clReleaseEvent(event)) };
    }
}
