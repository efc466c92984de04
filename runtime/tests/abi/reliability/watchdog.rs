//! Slow kernels do not pile up in one submission, and quick ones still do. `CLINKER_COMMAND_LOG` shows it.

use std::time::{Duration, Instant};

use ash::vk;

use super::UNVALIDATED;
use super::shims::{self, Vulkan};
use crate::harness::*;

/// Only the last work-item of a range that reaches `from` has work to do.
const SPIN: &str = "kernel void k(global uint *p, uint rounds, uint from) {
    if (get_global_id(0) != from) return;
    uint x = *p;
    for (uint i = 0; i < rounds; i++) x = x * x + i;
    *p = x;
}";
const SLOW: Duration = Duration::from_millis(30);
const SLOW_LAUNCHES: usize = 32;
/// Half a second of them.
const MOST_TOGETHER: usize = 16;

fn with_log(body: impl FnOnce(&Vulkan)) {
    if is_child() {
        run_child(|| body(&Vulkan::interpose()))
    } else {
        drop(logged(&[UNVALIDATED, shims::vulkan_variable()]))
    }
}

/// The most launches in one submission, of those that `enqueue` makes. They are held until all are there, so that the
/// speed of this thread has no say.
fn most_together(s: &Session, enqueue: impl FnOnce()) -> usize {
    let log = || std::fs::read_to_string(std::env::var_os("CLINKER_COMMAND_LOG").unwrap()).unwrap();
    let (before, gate) = (log().len(), s.user_event());
    ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
    enqueue();
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    ok!(clFinish(s.queue));
    log()[before..].split("submit").map(|batch| batch.matches("dispatch k ").count()).max().unwrap()
}

fn launches(s: &Session, kernel: cl_kernel, items: usize, count: usize) -> usize {
    most_together(s, || (0..count).for_each(|_| assert_eq!(launch(s.queue, kernel, &[items], None), CL_SUCCESS)))
}

/// Each `name` gives a program that was never run.
fn spinner(s: &Session, name: &str, rounds: u32, from: u32) -> cl_kernel {
    let kernel = s.kernel(&format!("{SPIN} kernel void {name}(global uint *p) {{ *p = 1; }}"), "");
    set(kernel, 0, &s.buffer(&[3u32]));
    set(kernel, 1, &rounds);
    set(kernel, 2, &from);
    kernel
}

/// Enough to take [`SLOW`] even when the machine is at its quickest.
fn slow_rounds(s: &Session) -> u32 {
    const ROUNDS: u32 = 1 << 18;
    let kernel = spinner(s, "calibration", ROUNDS, 0);
    let time = |_| {
        let start = Instant::now();
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        ok!(clFinish(s.queue));
        start.elapsed()
    };
    (f64::from(ROUNDS) * SLOW.div_duration_f64((0..50).map(time).min().unwrap())) as u32
}

#[test]
fn slow_kernels_are_submitted_a_few_at_a_time() {
    with_log(|_| {
        let s = Session::new();
        let kernel = spinner(&s, "new", slow_rounds(&s), 0);
        for state in ["never seen", "measured"] {
            assert!((1..=MOST_TOGETHER).contains(&launches(&s, kernel, 1, SLOW_LAUNCHES)), "{state}");
        }
    });
}

#[test]
fn a_quick_kernel_is_not_trusted_with_another_argument_or_range() {
    with_log(|_| {
        let s = Session::new();
        let rounds = slow_rounds(&s);
        let (by_argument, by_range) = (spinner(&s, "by_argument", 1, 0), spinner(&s, "by_range", rounds, 255));
        for kernel in [by_argument, by_range] {
            eventually("quick launches share a submission", || launches(&s, kernel, 64, 200) > 100);
        }
        set(by_argument, 1, &rounds);
        assert!(launches(&s, by_argument, 64, SLOW_LAUNCHES) <= MOST_TOGETHER);
        assert!(launches(&s, by_range, 256, SLOW_LAUNCHES) <= MOST_TOGETHER);
    });
}

#[test]
fn a_command_buffer_is_submitted_whole_only_if_it_is_quick() {
    with_log(|_| {
        let s = Session::new();
        let record = |kernel: cl_kernel, count| {
            let buffer = extension!(clCreateCommandBufferKHR(1u32, &s.queue, NONE, NONE) -> *mut c_void);
            let add = || {
                extension!(clCommandNDRangeKernelKHR(
                    buffer, NONE, NONE, kernel, 1u32, NONE, &1usize, NONE, 0u32, NONE, NONE, NONE
                ))
            };
            (0..count).for_each(|_| assert_eq!(add(), CL_SUCCESS));
            assert_eq!(extension!(clFinalizeCommandBufferKHR(buffer)), CL_SUCCESS);
            buffer
        };
        let replay = |buffer: *mut c_void| {
            let enqueue = || extension!(clEnqueueCommandBufferKHR(0u32, NONE, buffer, 0u32, NONE, NONE));
            most_together(&s, || assert_eq!(enqueue(), CL_SUCCESS))
        };
        // More than a batch of separate commands has.
        let quick = record(spinner(&s, "quick", 1, 0), 1100);
        eventually("the tape is played", || replay(quick) == 1100);
        let slow = record(spinner(&s, "slow", slow_rounds(&s), 0), SLOW_LAUNCHES);
        for state in ["never seen", "measured"] {
            assert!((1..=MOST_TOGETHER).contains(&replay(slow)), "{state}");
        }
    });
}

#[test]
fn with_a_watchdog_even_quick_launches_are_few_since_their_data_may_change() {
    with_log(|vulkan| {
        vulkan.disguise(|all| {
            all.properties.device_type = vk::PhysicalDeviceType::INTEGRATED_GPU;
            if let Some(driver) = shims::chained::<vk::PhysicalDeviceDriverProperties<'_>>(all.p_next as usize) {
                driver.driver_id = vk::DriverId::MESA_RADV;
            }
        });
        let s = Session::new();
        let kernel = spinner(&s, "quick", 1, 0);
        eventually("the batches are as long as they get", || launches(&s, kernel, 1, 200) >= 64);
        assert!(launches(&s, kernel, 1, 200) <= 64);
    });
}
