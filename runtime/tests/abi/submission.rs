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
    let log = tempfile::NamedTempFile::new().unwrap();
    rerun(&[("CLINKER_COMMAND_LOG", log.path().to_str().unwrap())]);
}

fn fill_and_flush(s: &Session, buffer: cl_mem, value: u32) {
    ok!(clEnqueueFillBuffer(s.queue, buffer, (&raw const value).cast(), 4, 0, 4, 0, null(), null_mut()));
    ok!(clFlush(s.queue));
}

fn ends_with_submission(log: &str) -> bool {
    log.rfind("submit") > log.rfind("fill")
}

#[test]
fn a_flush_on_an_idle_device_submits_at_once() {
    with_log(|s, log| {
        let buffer = s.buffer(&[0u32]);
        for value in 0..FILLS {
            fill_and_flush(s, buffer, value);
            assert!(ends_with_submission(&log()));
            ok!(clFinish(s.queue));
        }
    });
}

#[test]
fn flushes_behind_a_backlog_share_a_submission_that_needs_no_further_call() {
    with_log(|s, log| {
        let (kernel, busy, buffer) = (s.kernel(SLOW, ""), s.buffer(&[3u32]), s.buffer(&[0u32]));
        set(kernel, 0, &busy);
        set(kernel, 1, &(1u32 << 27));
        let before = log().matches("submit").count();
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        ok!(clFlush(s.queue));
        (1..=FILLS).for_each(|value| fill_and_flush(s, buffer, value));
        eventually("the last fill is submitted", || ends_with_submission(&log()));
        let submissions = log().matches("submit").count() - before;
        assert!(submissions < FILLS as usize / 4, "{submissions} submissions");
        assert_eq!(s.read::<u32>(buffer), [FILLS]);
    });
}
