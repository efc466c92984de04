//! When batches go to the device, as `CLINKER_COMMAND_LOG` shows it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use crate::harness::*;

/// Takes far longer than a few hundred calls.
const SLOW: &str = "kernel void k(global uint *p, uint rounds) {
    uint x = *p;
    for (uint i = 0; i < rounds; i++) x = x * x + i;
    *p = x;
}";
const FILLS: u32 = 100;

fn with_log(body: impl FnOnce(&Session, &dyn Fn() -> String)) {
    if is_child() {
        let log = || std::fs::read_to_string(std::env::var_os("CLINKER_COMMAND_LOG").unwrap()).unwrap();
        return run_child(|| body(&Session::new(), &log));
    }
    logged(PLAIN);
}

fn fill(queue: cl_command_queue, buffer: cl_mem, value: u32) {
    ok!(clEnqueueFillBuffer(queue, buffer, (&raw const value).cast(), 4, 0, 8, 0, null(), null_mut()));
}

fn fill_and_flush(s: &Session, buffer: cl_mem, value: u32) {
    fill(s.queue, buffer, value);
    ok!(clFlush(s.queue));
}

fn ends_with_submission(log: &str) -> bool {
    log.rsplit_once("fill").unwrap().1.contains("submit")
}

#[test]
fn a_flush_on_an_idle_device_submits_at_once() {
    with_log(|s, log| {
        let buffer = s.buffer(&[0u32; 2]);
        for value in 0..FILLS {
            fill_and_flush(s, buffer, value);
            assert!(ends_with_submission(&log()));
            ok!(clFinish(s.queue));
        }
    });
}

/// Keeps the device busy, and gives a buffer whose last fill has been flushed behind that.
fn build_backlog(s: &Session) -> cl_mem {
    let (kernel, busy, buffer) = (s.kernel(SLOW, ""), s.buffer(&[3u32]), s.buffer(&[0u32; 2]));
    set(kernel, 0, &busy);
    set(kernel, 1, &(1u32 << 27));
    assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
    ok!(clFlush(s.queue));
    (1..=FILLS).for_each(|value| fill_and_flush(s, buffer, value));
    buffer
}

#[test]
fn flushes_behind_a_backlog_share_a_submission_that_needs_no_further_call() {
    with_log(|s, log| {
        let buffer = build_backlog(s);
        eventually("the last fill is submitted", || ends_with_submission(&log()));
        let submissions = log().split_once("dispatch k ").unwrap().1.matches("submit").count();
        assert!(submissions < FILLS as usize / 4, "{submissions} submissions");
        assert_eq!(s.read::<u32>(buffer), [FILLS; 2]);
    });
}

#[test]
fn no_later_command_joins_a_flushed_one_whose_end_can_be_seen() {
    with_log(|s, log| {
        let (other, mut event, mut word) = (s.other_queue(0), null_mut(), 0u32);
        let buffer = build_backlog(s);
        let ends_its_batch = |what: &str, queue, act: &mut dyn FnMut()| {
            fill_and_flush(s, buffer, 7);
            let before = log().rfind("fill").unwrap() + 1;
            act();
            fill(queue, buffer, 8);
            let added = log().split_off(before);
            assert!(added.split_once("fill").unwrap().0.contains("submit"), "{what}:\n{added}");
            ok!(clFlush(queue));
        };
        ends_its_batch("an event", s.queue, &mut || {
            ok!(clEnqueueMarker(s.queue, &mut event));
            ok!(clFlush(s.queue));
        });
        ends_its_batch("a read", s.queue, &mut || {
            ok!(clEnqueueReadBuffer(s.queue, buffer, CL_FALSE, 0, 4, (&raw mut word).cast(), 0, null(), null_mut()));
            ok!(clFlush(s.queue));
        });
        ends_its_batch("another queue", other, &mut || {});
        ok!(clFinish(other));
        assert_eq!((word, s.read::<u32>(buffer)[0]), (7, 8));
    });
}

#[test]
fn launches_do_not_share_the_batch_of_a_read_that_has_an_event() {
    with_log(|s, log| {
        let (kernel, buffer, mut event, mut word) = (s.kernel(SLOW, ""), s.buffer(&[3u32]), null_mut(), 0u32);
        set(kernel, 0, &buffer);
        set(kernel, 1, &(1u32 << 27));
        let other = s.buffer(&[0u32; 2]);
        fill(s.queue, other, 9);
        ok!(clEnqueueReadBuffer(s.queue, other, CL_FALSE, 0, 4, (&raw mut word).cast(), 0, null(), &mut event));
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        ok!(clWaitForEvents(1, &event));
        let log = log();
        let between = log.rsplit_once("fill").unwrap().1.split_once("dispatch k ").unwrap().0;
        assert!(word == 9 && between.contains("submit"), "{log}");
        ok!(clFinish(s.queue));
    });
}

/// Whether a flush is deferred depends on the time since the last, so some rounds take each way.
#[test]
fn flushed_launches_and_their_callbacks_need_no_further_call() {
    extern "C" fn count(_: cl_event, _: cl_int, calls: *mut c_void) {
        unsafe { &*calls.cast::<AtomicU32>() }.fetch_add(1, SeqCst);
    }
    in_modes(&[PLAIN, &[("CLINKER_VALIDATE", "0")]], |s| {
        let (kernel, buffer, calls) =
            (s.kernel("kernel void k(global uint *p) { ++*p; }", ""), s.buffer(&[0u32]), AtomicU32::new(0));
        let mut launches = 0;
        set(kernel, 0, &buffer);
        for round in 0..100 {
            for _ in 0..=round % 9 {
                let mut event = null_mut();
                ok!(clEnqueueNDRangeKernel(s.queue, kernel, 1, null(), &1, null(), 0, null(), &mut event));
                ok!(clSetEventCallback(event, CL_COMPLETE, Some(count), (&raw const calls).cast_mut().cast()));
                ok!(clReleaseEvent(event));
                ok!(clFlush(s.queue));
                launches += 1;
            }
            eventually("every launch has called back", || calls.load(SeqCst) == launches);
        }
        assert_eq!(s.read::<u32>(buffer), [launches]);
    });
}

#[test]
fn a_resting_clock_is_raised_while_there_is_work_and_only_then() {
    if is_child() {
        return with_log(|s, log| {
            let (buffer, raised) = (s.buffer(&[0u32; 2]), || log().matches("raise clock").count());
            eventually("the clock is raised", || {
                fill(s.queue, buffer, 1);
                ok!(clFinish(s.queue));
                std::thread::sleep(Duration::from_millis(20));
                raised() > 0
            });
            std::thread::sleep(Duration::from_secs(3));
            assert_eq!((raised(), s.read::<u32>(buffer)), (1, vec![1; 2]));
        });
    }
    logged(&[("CLINKER_QUIRKS", "resting-clock")]);
}

#[test]
fn small_copies_become_kernels_once_there_have_been_some() {
    if is_child() {
        return with_log(|s, log| {
            let (mut random, mut model) = (Random(1), [Random(2).bytes(1 << 17), vec![0; 1 << 17]]);
            let buffers = [s.buffer(&model[0]), s.buffer(&model[1])];
            for round in 0..300 {
                let unit = if round % 3 == 0 { 1 } else { 4 };
                let [from, to, len] = [(); 3].map(|()| unit * (1 + random.below(1000)));
                let (source, target, mut bytes) = (round % 2, 1 - round % 2, random.bytes(len));
                let at = bytes.as_mut_ptr().cast();
                ok!(clEnqueueWriteBuffer(s.queue, buffers[source], CL_TRUE, to, len, at, 0, null(), null_mut()));
                ok!(clEnqueueCopyBuffer(
                    s.queue,
                    buffers[source],
                    buffers[target],
                    from,
                    to,
                    len,
                    0,
                    null(),
                    null_mut()
                ));
                model[source][to..][..len].copy_from_slice(&bytes);
                let moved = model[source][from..][..len].to_vec();
                model[target][to..][..len].copy_from_slice(&moved);
                ok!(clEnqueueReadBuffer(s.queue, buffers[target], CL_TRUE, from, len, at, 0, null(), null_mut()));
                assert_eq!(bytes, model[target][from..][..len]);
            }
            assert_eq!(buffers.map(|buffer| s.read::<u8>(buffer)), model);
            let log = log();
            assert!(log.find(" copy ") < log.find("dispatch fill_words") && log.matches("fill_words").count() > 400);
        });
    }
    logged(&[DISCRETE[0], ("CLINKER_TUNING", "kernel-copy-bytes=4096")]);
}
