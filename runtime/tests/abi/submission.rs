//! When batches go to the device, as `CLINKER_COMMAND_LOG` shows it.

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
