//! Clinker adds little to the Vulkan driver's memory, and takes no processor time while it has nothing to do.

use std::time::Duration;

use ash::vk;

use super::{ADD, UNVALIDATED};
use crate::harness::*;

const MOST_KIBIBYTES: u64 = 64 << 10;

/// What the process has written, and Clinker's own code. The pages of other libraries' files are not Clinker's.
fn resident_kibibytes() -> u64 {
    let figure = |line: &str| line.split_whitespace().nth(1).unwrap().parse::<u64>().unwrap();
    let [status, maps] = ["status", "smaps"].map(|name| std::fs::read_to_string(format!("/proc/self/{name}")).unwrap());
    let written = status.lines().filter(|line| line.starts_with("RssAnon:") || line.starts_with("RssShmem:"));
    let code =
        maps.split("libclinker.so\n").skip(1).filter_map(|map| map.lines().find(|line| line.starts_with("Rss:")));
    written.chain(code).map(figure).sum()
}

/// Loads the Vulkan drivers and opens the first device, for good.
fn open_vulkan() {
    let entry = Box::leak(Box::new(unsafe { ash::Entry::load() }.unwrap()));
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    unsafe {
        let instance = entry.create_instance(&vk::InstanceCreateInfo::default(), None).unwrap();
        let physical = instance.enumerate_physical_devices().unwrap()[0];
        instance.create_device(physical, &vk::DeviceCreateInfo::default().queue_create_infos(&queues), None).unwrap();
    }
}

/// Builds a kernel, launches it often, and checks the result.
fn work(s: &Session) -> cl_kernel {
    let (kernel, buffer) = (s.kernel(ADD, ""), s.buffer(&[0u32; 64]));
    set(kernel, 0, &buffer);
    set(kernel, 1, &1u32);
    (0..2000).for_each(|_| assert_eq!(launch(s.queue, kernel, &[64], None), CL_SUCCESS));
    assert_eq!(s.read::<u32>(buffer), [2000; 64]);
    kernel
}

/// Clinker's second Vulkan device, and the heap of the driver's compiler, count against it.
#[test]
fn resident_memory_is_within_64_mib_of_the_vulkan_drivers() {
    if !is_child() {
        return [PLAIN, DISCRETE]
            .iter()
            .for_each(|mode| print!("{}", rerun(&[mode, &[UNVALIDATED, ("CLINKER_CACHE", "0")][..]].concat())));
    }
    run_child(|| {
        open_vulkan();
        let driver = resident_kibibytes();
        work(&Session::new());
        let added = resident_kibibytes() - driver;
        println!("resident: {added} KiB above the driver's {driver} KiB");
        assert!((1024..MOST_KIBIBYTES).contains(&added));
    });
}

fn assert_idle(state: &str) {
    const SPAN: Duration = Duration::from_millis(300);
    let used = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    // The quietest of a few spans, since a driver's threads may still be tidying up in the first.
    let spans = (0..3).map(|_| {
        let before = used();
        std::thread::sleep(SPAN);
        (used() - before).as_secs_f64() / SPAN.as_secs_f64()
    });
    let share =
        spans.inspect(|share| println!("{state}: {:.3}% of a core", 100.0 * share)).find(|&share| share < 0.002);
    assert!(share.is_some(), "the process is busy {state}");
}

#[test]
fn an_idle_queue_takes_no_processor_time() {
    extern "C" fn on_complete(_: cl_event, _: cl_int, _: *mut c_void) {}
    if !is_child() {
        return print!("{}", rerun(&[UNVALIDATED]));
    }
    run_child(|| {
        let s = Session::new();
        let (kernel, gate, mut event) = (work(&s), s.user_event(), null_mut());
        assert_idle("after work");

        ok!(clEnqueueNDRangeKernel(s.queue, kernel, 1, null(), &64, null(), 1, &gate, &mut event));
        ok!(clSetEventCallback(event, CL_COMPLETE, Some(on_complete), null_mut()));
        let queue = s.queue as usize;
        let waiter = std::thread::spawn(move || ok!(clFinish(queue as cl_command_queue)));
        assert_idle("while clFinish waits for a user event");

        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        waiter.join().unwrap();
        assert_idle("after a callback");
    });
}
