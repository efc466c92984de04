//! Events, callbacks, profiling and the lifetimes of objects in use.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use crate::harness::*;

fn fill(queue: cl_command_queue, buffer: cl_mem, value: u32, after: &[cl_event]) -> cl_event {
    let (mut event, list) = (null_mut(), if after.is_empty() { null() } else { after.as_ptr() });
    let size = get!(usize, clGetMemObjectInfo(buffer, CL_MEM_SIZE));
    ok!(clEnqueueFillBuffer(
        queue,
        buffer,
        (&raw const value).cast(),
        4,
        0,
        size,
        after.len() as u32,
        list,
        &mut event
    ));
    event
}

/// User data for the callbacks below, which send its label and their status.
fn signal(sender: &Sender<(u32, cl_int)>, label: u32) -> *mut c_void {
    Box::into_raw(Box::new((sender.clone(), label))).cast()
}

unsafe extern "C" fn on_event(_: cl_event, status: cl_int, data: *mut c_void) {
    let (sender, label) = *unsafe { Box::from_raw(data.cast::<(Sender<(u32, cl_int)>, u32)>()) };
    sender.send((label, status)).unwrap();
}

unsafe extern "C" fn on_destruction(object: *mut c_void, data: *mut c_void) {
    unsafe { on_event(object, 0, data) }
}

fn next(receiver: &Receiver<(u32, cl_int)>) -> (u32, cl_int) {
    receiver.recv_timeout(Duration::from_secs(60)).expect("a callback")
}

#[test]
fn a_user_event_holds_only_what_waits_for_it() {
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        let (held, free, gate) = (s.buffer(&[0u32]), s.buffer(&[0u32]), s.user_event());
        let unordered = s.other_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let first = fill(unordered, held, 1, &[gate]);
        ok!(clWaitForEvents(1, &fill(unordered, free, 2, &[])));
        let mut marker = null_mut();
        ok!(clEnqueueMarkerWithWaitList(unordered, 0, null(), &mut marker));
        ok!(clWaitForEvents(1, &fill(unordered, free, 3, &[])));
        ok!(clEnqueueBarrier(unordered));
        let last = fill(unordered, held, 4, &[]);
        assert_eq!((s.read::<u32>(held), s.read::<u32>(free)), (vec![0], vec![3]));
        assert!([first, marker, last].iter().all(|&event| status(event) > CL_RUNNING));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(unordered));
        assert_eq!([first, marker, last].map(status), [CL_COMPLETE; 3]);
        assert_eq!(s.read::<u32>(held), [4]);
    });
}

#[test]
fn a_failure_reaches_dependants_and_leaves_the_queue_usable() {
    in_modes(&[PLAIN, TWO_DEVICES], |s| {
        let (buffer, gate, (sender, receiver)) = (s.buffer(&[0u32]), s.user_event(), channel());
        let direct = fill(s.queue, buffer, 1, &[gate]);
        let behind = fill(s.queue, buffer, 2, &[]);
        let across = fill(s.other_queue(0), buffer, 3, &[behind]);
        ok!(clSetEventCallback(across, CL_COMPLETE, Some(on_event), signal(&sender, 0)));
        ok!(clSetUserEventStatus(gate, -77));
        let failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        assert_eq!(cl!(clWaitForEvents(1, &across)), failed);
        assert_eq!([gate, direct, behind, across].map(status), [-77, failed, failed, failed]);
        assert_eq!(next(&receiver), (0, failed));
        assert_eq!(
            cl!(clEnqueueReadBuffer(s.queue, buffer, CL_TRUE, 0, 4, [0u32].as_mut_ptr().cast(), 1, &gate, null_mut())),
            failed
        );
        assert_eq!(s.read::<u32>(buffer), [0]);
    });
}

#[test]
fn callbacks_run_in_order_without_any_wait() {
    in_modes(&[PLAIN, TWO_DEVICES], |s| {
        let (buffer, gate, (sender, receiver)) = (s.buffer(&[0u32]), s.user_event(), channel());
        let event = fill(s.other_queue(0), buffer, 2, &[fill(s.queue, buffer, 1, &[gate])]);
        for awaited in [CL_COMPLETE, CL_SUBMITTED, CL_RUNNING] {
            ok!(clSetEventCallback(event, awaited, Some(on_event), signal(&sender, awaited as u32)));
        }
        assert!(receiver.try_recv().is_err());
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!([(); 3].map(|()| next(&receiver)), [(2, CL_SUBMITTED), (1, CL_RUNNING), (0, CL_COMPLETE)]);
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(on_event), signal(&sender, 9)));
        assert_eq!(next(&receiver), (9, CL_COMPLETE));
    });
}

#[test]
fn a_wait_returns_after_the_short_callbacks_that_it_makes_due() {
    unsafe extern "C" fn count(_: cl_event, _: cl_int, calls: *mut c_void) {
        std::thread::sleep(Duration::from_millis(2));
        unsafe { &*calls.cast::<AtomicUsize>() }.fetch_add(1, SeqCst);
    }
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (buffer, calls) = (s.buffer(&[0u32]), AtomicUsize::new(0));
        let waits: [&dyn Fn(cl_event); 3] =
            [&|event| ok!(clWaitForEvents(1, &event)), &|_| ok!(clFinish(s.queue)), &|_| {
                assert_eq!(s.read::<u32>(buffer), [7])
            }];
        for (before, wait) in waits.into_iter().enumerate() {
            let gate = s.user_event();
            let event = fill(s.queue, buffer, 7, &[gate]);
            ok!(clSetEventCallback(event, CL_COMPLETE, Some(count), (&raw const calls).cast_mut().cast()));
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            wait(event);
            assert_eq!(calls.load(SeqCst), before + 1);
        }
    });
}

#[test]
fn callbacks_that_need_the_waiting_threads_lock_cost_it_little() {
    static LOCK: Mutex<()> = Mutex::new(());
    unsafe extern "C" fn take_lock(_: cl_event, _: cl_int, _: *mut c_void) {
        drop(LOCK.lock());
    }
    in_modes(&[PLAIN], |s| {
        let (buffer, start) = (s.buffer(&[0u32]), Instant::now());
        for value in 0..200 {
            let (_held, gate) = (LOCK.lock(), s.user_event());
            ok!(clSetEventCallback(fill(s.queue, buffer, value, &[gate]), CL_COMPLETE, Some(take_lock), null_mut()));
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            assert_eq!(s.read::<u32>(buffer), [value]);
        }
        // A tenth of a second in each round would be twice this.
        assert!(start.elapsed() < Duration::from_secs(10));
    });
}

#[test]
fn a_callback_may_release_other_work() {
    unsafe extern "C" fn open_gate(event: cl_event, _: cl_int, gate: *mut c_void) {
        ok!(clReleaseEvent(event));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    }
    in_modes(&[PLAIN], |s| {
        let (buffer, gate) = (s.buffer(&[0u32]), s.user_event());
        let first = fill(s.queue, buffer, 1, &[]);
        fill(s.queue, buffer, 2, &[gate]);
        ok!(clSetEventCallback(first, CL_COMPLETE, Some(open_gate), gate));
        assert_eq!(s.read::<u32>(buffer), [2]);
    });
}

#[test]
fn a_long_held_chain_needs_no_deep_stack() {
    in_modes(&[&[("CLINKER_VALIDATE", "0")]], |s| {
        for outcome in [CL_COMPLETE, -1] {
            let (buffer, gate) = (s.buffer(&[0u32]), s.user_event());
            fill(s.queue, buffer, 0, &[gate]);
            (1..=100_000).for_each(|value| ok!(clReleaseEvent(fill(s.queue, buffer, value, &[]))));
            ok!(clSetUserEventStatus(gate, outcome));
            assert_eq!(s.read::<u32>(buffer), [if outcome == CL_COMPLETE { 100_000 } else { 0 }]);
        }
    });
}

#[test]
fn destructors_wait_for_commands_and_run_newest_first() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (buffer, gate, (sender, receiver)) = (s.buffer(&[0u32; 4096]), s.user_event(), channel());
        let idle = s.buffer(&[0u32]);
        ok!(clSetMemObjectDestructorCallback(idle, Some(on_destruction), signal(&sender, 0)));
        ok!(clReleaseMemObject(idle));
        assert_eq!(receiver.try_recv(), Ok((0, 0)));

        ok!(clSetContextDestructorCallback(s.context, Some(on_destruction), signal(&sender, 3)));
        [2, 1].into_iter().for_each(|label| {
            ok!(clSetMemObjectDestructorCallback(buffer, Some(on_destruction), signal(&sender, label)))
        });
        ok!(clReleaseEvent(fill(s.queue, buffer, 1, &[gate])));
        ok!(clReleaseMemObject(buffer));
        ok!(clReleaseCommandQueue(s.queue));
        ok!(clReleaseContext(s.context));
        assert!(receiver.try_recv().is_err());
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!([(); 2].map(|()| next(&receiver).0), [1, 2]);
        ok!(clReleaseEvent(gate));
        assert_eq!(next(&receiver).0, 3);
    });
}

#[test]
fn profiling_times_are_ordered_and_on_the_host_timer() {
    in_modes(&[PLAIN, DISCRETE, MASKED, &[("CLINKER_MASK_FEATURES", "calibrated_timestamps")]], |s| {
        let (queue, buffer) = (s.other_queue(CL_QUEUE_PROFILING_ENABLE), s.buffer(&vec![0u32; 1 << 20]));
        let time = |event, name| {
            query!(clGetEventProfilingInfo(event, name)).map(|bytes| bytemuck::pod_read_unaligned::<u64>(&bytes))
        };
        let (mut before, mut after, mut device_time, mut host) = (0, 0, 0, vec![0u8; 4 << 20]);
        ok!(clGetHostTimer(s.device, &mut before));
        let (gate, small) = (s.user_event(), s.buffer(&[0u32]));
        let mut events = vec![fill(queue, buffer, 1, &[gate])];
        events.extend((0..300).map(|value| fill(queue, small, value, &[])));
        for len in [64, host.len()] {
            let mut event = null_mut();
            ok!(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, len, host.as_mut_ptr().cast(), 0, null(), &mut event));
            events.extend([event, fill(queue, small, 0, &[])]);
        }
        assert_eq!(time(events[0], CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(queue));
        ok!(clGetDeviceAndHostTimer(s.device, &mut device_time, &mut after));
        let mut last_end = before;
        for (at, &event) in events.iter().enumerate() {
            let [queued, submitted, start, end] =
                [0, 1, 2, 3].map(|step| time(event, CL_PROFILING_COMMAND_QUEUED + step).unwrap());
            assert!([before, queued, submitted, start, end, after].is_sorted() && last_end <= start, "command {at}");
            assert!(at > 0 || end > start, "filling 4 MiB takes time");
            last_end = end;
        }
        let unprofiled = fill(s.queue, buffer, 1, &[]);
        ok!(clFinish(s.queue));
        assert_eq!(time(unprofiled, CL_PROFILING_COMMAND_END), Err(CL_PROFILING_INFO_NOT_AVAILABLE));
    });
}

#[test]
fn commands_that_end_while_nobody_waits_keep_their_durations() {
    let masks = ["calibrated_timestamps", "timestamps"].map(|feature| [("CLINKER_MASK_FEATURES", feature)]);
    in_modes(&[PLAIN, &masks[0], &masks[1]], |s| {
        let (queue, items) = (s.other_queue(CL_QUEUE_PROFILING_ENABLE), 1 << 14);
        let kernel = s.kernel(
            "kernel void k(global uint *p) {
                 uint x = p[get_global_id(0)];
                 for (int i = 0; i < 10000; i++) x = x * x + i;
                 p[get_global_id(0)] = x;
             }",
            "",
        );
        set(kernel, 0, &s.buffer(&vec![1u32; items]));
        let events = [(); 4].map(|()| {
            let mut event = null_mut();
            ok!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &items, null(), 0, null(), &mut event));
            ok!(clFlush(queue));
            event
        });
        std::thread::sleep(Duration::from_millis(300));
        ok!(clFinish(queue));
        for event in events {
            let [start, end] = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END]
                .map(|name| get!(u64, clGetEventProfilingInfo(event, name)));
            assert!(end - start > 5000, "no device takes 10,000 steps in {} ns", end - start);
        }
    });
}
