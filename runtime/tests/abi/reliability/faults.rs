//! Out-of-memory at each Vulkan allocation of a varied workload, and device loss at each of its submissions.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::JoinHandle;

use super::shims::{self, DEVICE_LOST, OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY, SILENT_RESET, Vulkan};
use super::{ADD, UNVALIDATED, has_images, image, short_or_full};
use crate::harness::*;

/// Past the staging ring's limit, so that the bulk path runs too.
const WORDS: usize = 3 << 18;
const SIDE: usize = 16;
const FROM_IMAGE: &str = "kernel void k(global uint4 *p, read_only image2d_t from) {
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    int i = get_global_id(0);
    p[i] += read_imageui(from, nearest, (int2)(i % 16, i / 16));
}";

static CALLBACKS: AtomicUsize = AtomicUsize::new(0);

extern "C" fn count_callback(_: cl_event, _: cl_int, _: *mut c_void) {
    CALLBACKS.fetch_add(1, SeqCst);
}

fn check(code: cl_int) -> Result<(), cl_int> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// Every event so far. Each has a callback, and a thread that waits for it.
#[derive(Default)]
struct Workload {
    events: Vec<cl_event>,
    waiters: Vec<JoinHandle<cl_int>>,
    gate: Option<cl_event>,
}

impl Workload {
    /// Enqueues a command that waits for the one before, as an application must to learn of its failure.
    fn then(
        &mut self,
        first: usize,
        enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> cl_int,
    ) -> Result<(), cl_int> {
        let before: Vec<cl_event> = self.events[first..].last().copied().into_iter().chain(self.gate).collect();
        let mut event = null_mut();
        check(enqueue(before.len() as u32, if before.is_empty() { null() } else { before.as_ptr() }, &mut event))?;
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(count_callback), null_mut()));
        let address = event as usize;
        self.waiters.push(std::thread::spawn(move || cl!(clWaitForEvents(1, &(address as cl_event)))));
        self.events.push(event);
        Ok(())
    }

    fn open_gate(&mut self) {
        self.gate.take().into_iter().for_each(|gate| ok!(clSetUserEventStatus(gate, CL_COMPLETE)));
    }

    /// Stops at the first error. Whatever a successful call returns must be right.
    fn run(&mut self, s: &Session) -> Result<(), cl_int> {
        let (first, bytes) = (self.events.len(), 4 * WORDS);
        let kernel = |source| {
            let program = s.source(source);
            check(build(program, "")).and_then(|()| create!(clCreateKernel(program, c"k".as_ptr())))
        };
        let timed = create!(clCreateCommandQueue(s.context, *s.devices.last().unwrap(), CL_QUEUE_PROFILING_ENABLE))?;
        // Commands may outlive this call if it fails.
        let input = (0..WORDS as u32).collect::<Vec<_>>().leak();
        let output = vec![0u32; WORDS].leak();
        let a = create!(clCreateBuffer(s.context, CL_MEM_READ_WRITE, bytes, null_mut()))?;
        let b = create!(clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, bytes, input.as_mut_ptr().cast()))?;
        let add = kernel(ADD)?;
        check(cl!(clSetKernelArg(add, 0, size_of::<cl_mem>(), (&raw const a).cast())))?;
        set(add, 1, &5u32);
        let (from, to) = (input.as_ptr().cast(), output.as_mut_ptr().cast());
        let mut expected: Vec<u32> = input.iter().map(|value| value + 10).collect();

        self.then(first, |n, list, event| {
            cl!(clEnqueueWriteBuffer(s.queue, a, CL_FALSE, 0, bytes, from, n, list, event))
        })?;
        self.then(first, |n, list, event| {
            cl!(clEnqueueNDRangeKernel(s.queue, add, 1, null(), &WORDS, null(), n, list, event))
        })?;
        // What follows is issued later, by the call that opens the gate.
        self.gate = Some(s.user_event());
        self.then(first, |n, list, event| {
            cl!(clEnqueueNDRangeKernel(timed, add, 1, null(), &WORDS, null(), n, list, event))
        })?;
        self.then(first, |n, list, event| cl!(clEnqueueCopyBuffer(timed, a, b, 0, 0, bytes, n, list, event)))?;
        self.then(first, |n, list, event| cl!(clEnqueueFillBuffer(s.queue, b, from, 16, 0, 64, n, list, event)))?;
        (0..16).for_each(|index| expected[index] = index as u32 % 4);
        self.open_gate();
        if has_images(s.device) {
            let (picture, sample, origin, region) =
                (image(s.context, SIDE)?, kernel(FROM_IMAGE)?, [0; 3], [SIDE, SIDE, 1]);
            for (index, memory) in (0..).zip([b, picture]) {
                check(cl!(clSetKernelArg(sample, index, size_of::<cl_mem>(), (&raw const memory).cast())))?;
            }
            self.then(first, |n, list, event| {
                cl!(clEnqueueWriteImage(
                    s.queue,
                    picture,
                    CL_FALSE,
                    origin.as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    from.cast_mut(),
                    n,
                    list,
                    event
                ))
            })?;
            self.then(first, |n, list, event| {
                cl!(clEnqueueNDRangeKernel(s.queue, sample, 1, null(), &(SIDE * SIDE), null(), n, list, event))
            })?;
            (0..4 * SIDE * SIDE).for_each(|index| expected[index] += index as u32);
        }
        self.replay(first, s, add, b)?;
        expected[..64].iter_mut().for_each(|value| *value += 5 + 7);
        self.share(first, s, add)?;
        for length in [4096, bytes] {
            self.then(first, |n, list, event| {
                cl!(clEnqueueReadBuffer(s.queue, b, CL_TRUE, 0, length, to, n, list, event))
            })?;
            assert!(output[..length / 4] == expected[..length / 4], "a read succeeded with wrong values");
        }
        let mapped = create!(clEnqueueMapBuffer(timed, b, CL_TRUE, CL_MAP_READ, 0, bytes, 0, null(), null_mut()))?;
        assert!(
            unsafe { std::slice::from_raw_parts(mapped.cast::<u32>(), WORDS) } == expected,
            "a map shows wrong values"
        );
        self.then(first, |n, list, event| cl!(clEnqueueUnmapMemObject(timed, b, mapped, n, list, event)))?;
        check(cl!(clFinish(timed)))
    }

    /// Adds 5 to the first 64 words of `buffer` from a command buffer, then updates that and adds 7.
    fn replay(&mut self, first: usize, s: &Session, add: cl_kernel, buffer: cl_mem) -> Result<(), cl_int> {
        let (mut code, mut command) = (CL_SUCCESS, NONE);
        let flags = [CL_COMMAND_BUFFER_FLAGS_KHR, CL_COMMAND_BUFFER_MUTABLE_KHR, 0];
        let recording = extension!(clCreateCommandBufferKHR(1u32, &s.queue, &flags, &raw mut code) -> *mut c_void);
        check(code)?;
        check(cl!(clSetKernelArg(add, 0, size_of::<cl_mem>(), (&raw const buffer).cast())))?;
        let out = &raw mut command;
        check(extension!(clCommandNDRangeKernelKHR(
            recording, NONE, NONE, add, 1u32, NONE, &64usize, NONE, 0u32, NONE, NONE, out
        )))?;
        check(extension!(clFinalizeCommandBufferKHR(recording)))?;
        self.then(first, |n, list, event| {
            extension!(clEnqueueCommandBufferKHR(0u32, NONE, recording, n, list, event))
        })?;
        let amount =
            cl_mutable_dispatch_arg_khr { arg_index: 1, arg_size: 4, arg_value: std::ptr::from_ref(&7u32).cast() };
        let update =
            cl_mutable_dispatch_config_khr { command, num_args: 1, arg_list: &amount, ..unsafe { std::mem::zeroed() } };
        check(extension!(clUpdateMutableCommandsKHR(recording, 1u32, &0u32, &&update)))?;
        self.then(first, |n, list, event| {
            extension!(clEnqueueCommandBufferKHR(0u32, NONE, recording, n, list, event))
        })?;
        check(extension!(clReleaseCommandBufferKHR(recording)))
    }

    /// A context of two devices may have no shared virtual memory.
    fn share(&mut self, first: usize, s: &Session, add: cl_kernel) -> Result<(), cl_int> {
        if s.devices.len() > 1 || get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES)) == 0 {
            return Ok(());
        }
        let shared = cl!(clSVMAlloc(s.context, CL_MEM_READ_WRITE, 256, 0));
        check(if shared.is_null() { CL_OUT_OF_RESOURCES } else { cl!(clSetKernelArgSVMPointer(add, 0, shared)) })?;
        let one = std::ptr::from_ref(&1u32).cast();
        self.then(first, |n, list, event| cl!(clEnqueueSVMMemFill(s.queue, shared, one, 4, 256, n, list, event)))?;
        self.then(first, |n, list, event| {
            cl!(clEnqueueNDRangeKernel(s.queue, add, 1, null(), &64, null(), n, list, event))
        })?;
        self.then(first, |n, list, event| {
            cl!(clEnqueueSVMMap(s.queue, CL_TRUE, CL_MAP_READ, shared, 256, n, list, event))
        })?;
        assert_eq!(unsafe { shared.cast::<[u32; 64]>().read() }, [6; 64]);
        self.then(first, |n, list, event| cl!(clEnqueueSVMUnmap(s.queue, shared, n, list, event)))
    }

    /// Every waiter wakes with the code that fits its event's final status, and every callback runs.
    fn settle(&mut self) {
        self.open_gate();
        for (waiter, &event) in self.waiters.drain(..).rev().zip(self.events.iter().rev()) {
            match (waiter.join().unwrap(), status(event)) {
                (CL_SUCCESS, CL_COMPLETE) => {}
                (code, status) => assert!(is_fitting(code) && is_fitting(status), "{code} for status {status}"),
            }
        }
        eventually("each callback ran once", || CALLBACKS.load(SeqCst) == self.events.len());
    }
}

fn is_fitting(code: cl_int) -> bool {
    [
        CL_OUT_OF_HOST_MEMORY,
        CL_OUT_OF_RESOURCES,
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
    ]
    .contains(&code)
}

/// Runs the current test with the first call failing, then the second, and so on until the workload has no more.
fn at_each_call(mode: Mode<'_>, failure: i64, count: i64, at_least: usize) {
    let fails_at = |call: &usize| {
        let fault = format!("{call} {count} {failure}");
        rerun(&[mode, &[UNVALIDATED, shims::vulkan_variable(), ("FAULT", &fault)]].concat()).contains("injected\n")
    };
    let calls = (0..).take_while(fails_at).count();
    assert!(calls >= at_least, "only {calls} calls could fail");
}

fn inject(vulkan: &Vulkan) {
    let fault: Vec<i64> = std::env::var("FAULT").unwrap().split(' ').map(|number| number.parse().unwrap()).collect();
    vulkan.fail(fault[0], fault[1], fault[2]);
}

#[test]
fn out_of_memory_is_an_error_that_passes() {
    if !is_child() {
        // Memory runs out for one call, or until the application has seen an error.
        let faults = [(DISCRETE, OUT_OF_DEVICE_MEMORY, i64::MAX), (PLAIN, OUT_OF_HOST_MEMORY, 1)];
        let more = MEMORY_KINDS
            .iter()
            .flat_map(|&mode| [(mode, OUT_OF_DEVICE_MEMORY, 1), (mode, OUT_OF_HOST_MEMORY, i64::MAX)]);
        let chosen = faults.into_iter().chain(more).take(short_or_full(2, usize::MAX));
        return chosen.for_each(|(mode, failure, count)| at_each_call(mode, failure, count, 25));
    }
    run_child(|| {
        let (vulkan, s, mut workload) = (Vulkan::interpose(), Session::new(), Workload::default());
        let (mut values, mut kept) = (Random(1).bytes(4096), None);
        let mut keep = || create!(clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, 4096, values.as_mut_ptr().cast()));
        inject(&vulkan);
        let outcome = keep().and_then(|buffer| {
            kept = Some(buffer);
            check(cl!(clEnqueueMigrateMemObjects(s.queue, 1, &buffer, 0, 0, null(), null_mut())))?;
            workload.run(&s)
        });
        vulkan.stop_failing();
        assert!(outcome.err().is_none_or(|code| is_fitting(code) && vulkan.has_failed()), "{outcome:?}");
        workload.settle();
        let kept = kept.unwrap_or_else(|| keep().unwrap());
        assert_eq!(s.read::<u8>(kept), values);
        assert_eq!(workload.run(&s), Ok(()));
        workload.settle();
        println!("{}", if vulkan.has_failed() { "injected" } else { "" });
    });
}

#[test]
fn a_lost_device_fails_its_work_and_wakes_every_waiter() {
    survives(DEVICE_LOST);
}

#[test]
fn a_reset_that_the_driver_does_not_report_is_a_loss_too() {
    survives(SILENT_RESET);
}

/// The old context keeps failing, and a new one works.
fn survives(loss: i64) {
    if !is_child() {
        return MEMORY_KINDS.iter().take(short_or_full(2, usize::MAX)).for_each(|mode| at_each_call(mode, loss, 1, 3));
    }
    run_child(|| {
        let (vulkan, s, mut workload) = (Vulkan::interpose(), Session::new(), Workload::default());
        inject(&vulkan);
        let outcome = workload.run(&s);
        workload.settle();
        assert!(outcome.err().is_none_or(is_fitting), "{outcome:?}");
        if vulkan.has_failed() {
            assert!(workload.run(&s).is_err_and(is_fitting), "work succeeded on a lost device");
            workload.settle();
            assert_eq!(workload.run(&Session::new()), Ok(()));
            assert!(workload.run(&s).is_err_and(is_fitting), "the old context works again");
            workload.settle();
            println!("injected");
        } else {
            assert_eq!(outcome, Ok(()));
        }
        workload.events.iter().for_each(|&event| ok!(clReleaseEvent(event)));
        ok!(clReleaseCommandQueue(s.queue));
        ok!(clReleaseContext(s.context));
    });
}

#[test]
fn polling_never_shows_dropped_work_as_complete() {
    super::with_shim(&[PLAIN, &[("CLINKER_MASK_FEATURES", "events,timelines")]], |vulkan| {
        let (s, mut event) = (Session::new(), null_mut());
        let kernel = s.kernel(ADD, "");
        set(kernel, 0, &s.buffer(&[0u32; 64]));
        set(kernel, 1, &1u32);
        vulkan.fail(0, 1, SILENT_RESET);
        ok!(clEnqueueNDRangeKernel(s.queue, kernel, 1, null(), &64, null(), 0, null(), &mut event));
        eventually("the launch ends", || status(event) <= CL_COMPLETE);
        assert_eq!((status(event), cl!(clFinish(s.queue))), (CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES));
    });
}

#[test]
fn a_late_failure_without_an_event_reaches_the_next_call_that_waits() {
    if !is_child() {
        return drop(rerun(&[DISCRETE[0], UNVALIDATED, shims::vulkan_variable()]));
    }
    run_child(|| {
        let (vulkan, s, values) = (Vulkan::interpose(), Session::new(), vec![7u32; WORDS]);
        let (buffer, gate) = (create!(clCreateBuffer(s.context, 0, 4 * WORDS, null_mut())).unwrap(), s.user_event());
        let write = || {
            cl!(clEnqueueWriteBuffer(
                s.queue,
                buffer,
                CL_FALSE,
                0,
                4 * WORDS,
                values.as_ptr().cast(),
                1,
                &gate,
                null_mut()
            ))
        };
        assert_eq!(write(), CL_SUCCESS);
        vulkan.fail(0, i64::MAX, OUT_OF_DEVICE_MEMORY);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(cl!(clFinish(s.queue)), CL_MEM_OBJECT_ALLOCATION_FAILURE);
        vulkan.stop_failing();
        assert_eq!(write(), CL_SUCCESS);
        assert!(s.read::<u32>(buffer) == values);
    });
}

#[test]
fn freed_buffers_that_were_kept_give_way_when_memory_runs_out() {
    if !is_child() {
        return drop(rerun(&[UNVALIDATED, shims::vulkan_variable()]));
    }
    run_child(|| {
        let (vulkan, s) = (Vulkan::interpose(), Session::new());
        let place = |bytes: usize| {
            let buffer = create!(clCreateBuffer(s.context, 0, bytes, null_mut()))?;
            let code = cl!(clEnqueueMigrateMemObjects(s.queue, 1, &buffer, 0, 0, null(), null_mut()));
            ok!(clFinish(s.queue));
            ok!(clReleaseMemObject(buffer));
            check(code)
        };
        // Each is larger than any block, so the call after the buffer's creation allocates.
        let bytes = std::cell::Cell::new(300 << 20);
        let place_after = |refusals, shortage| {
            bytes.update(|bytes| bytes + 4096);
            vulkan.fail(1, refusals, shortage);
            let outcome = place(bytes.get());
            vulkan.stop_failing();
            outcome
        };
        for shortage in [OUT_OF_DEVICE_MEMORY, OUT_OF_HOST_MEMORY] {
            let with_nothing_kept = |refusals| place_after(99, shortage).or_else(|_| place_after(refusals, shortage));
            // The allocator may have another type of memory to try.
            let too_many = (1..8).find(|&refusals| with_nothing_kept(refusals).is_err()).unwrap();
            assert_eq!(place(4096), Ok(()));
            assert_eq!(place_after(too_many, shortage), Ok(()));
            // Now the block that has just become empty is all that is kept.
            assert_eq!(place_after(too_many, shortage), Ok(()));
        }
    });
}
