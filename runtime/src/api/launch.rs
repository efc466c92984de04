//! Running kernels.

use super::prelude::*;
use super::queue::{Events, enqueue};
use crate::command::Command;
use crate::launch::{Kernel, Life, NdRange};
use crate::queue::Queue;

/// A null global size means an empty range.
///
/// # Safety
/// Each pointer is null or points at `dimensions` sizes.
#[inline]
pub(super) unsafe fn nd_range(
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
) -> Result<NdRange> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "a range has one to three dimensions");
    let read = |sizes: *const usize, unused: u64| {
        // SAFETY: by this function's contract.
        let size = |axis: usize| if axis < dimensions as usize { unsafe { *sizes.add(axis) as u64 } } else { unused };
        (!sizes.is_null()).then(|| std::array::from_fn(size))
    };
    Ok(NdRange {
        dimensions,
        offset: read(offset, 0).unwrap_or_default(),
        global: read(global, 1).unwrap_or_default(),
        local: read(local, 1),
    })
}

entry_points!(
    fn clEnqueueNDRangeKernel(
        queue: cl_command_queue,
        kernel: cl_kernel,
        dimensions: cl_uint,
        offset: *const usize,
        global: *const usize,
        local: *const usize,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, kernel) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::borrow(kernel))?);
        let command = Command::dispatch(
            &queue.executor,
            kernel,
            &trusted!(nd_range(dimensions, offset, global, local))?,
            Life::RunOnce,
        )?;
        trusted!(enqueue(&queue, CL_COMMAND_NDRANGE_KERNEL, command, Blocking::No, Events(waits, wait_list, event)))
    }

    fn clEnqueueTask(
        queue: cl_command_queue,
        kernel: cl_kernel,
        waits: cl_uint,
        wait_list: *const cl_event,
        event: *mut cl_event,
    ) -> Status {
        let (queue, kernel) = (trusted!(handle::shared::<Queue>(queue))?, trusted!(handle::borrow(kernel))?);
        let range = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        trusted!(enqueue(
            &queue,
            CL_COMMAND_TASK,
            Command::dispatch(&queue.executor, kernel, &range, Life::RunOnce)?,
            Blocking::No,
            Events(waits, wait_list, event),
        ))
    }

    fn clGetKernelSuggestedLocalWorkSize(
        queue: cl_command_queue,
        kernel: cl_kernel,
        dimensions: cl_uint,
        offset: *const usize,
        global: *const usize,
        suggestion: *mut usize,
    ) -> Status {
        let (queue, kernel) = (trusted!(handle::borrow::<Queue>(queue))?, trusted!(handle::borrow::<Kernel>(kernel))?);
        let range = trusted!(nd_range(dimensions, offset, global, std::ptr::null()))?;
        ensure!(!range.is_empty(), CL_INVALID_GLOBAL_WORK_SIZE, "the range is empty");
        ensure!(!suggestion.is_null(), CL_INVALID_VALUE, "the result pointer is null");
        let local = kernel.suggest_local_size(&queue.executor, &range)?;
        (0..dimensions as usize).for_each(|axis| trusted!(lists::store(suggestion.add(axis), local[axis] as usize)));
        Ok(())
    }
);
