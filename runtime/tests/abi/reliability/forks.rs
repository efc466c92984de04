//! A process that has only listed the devices may fork, as Python's `multiprocessing` does.

use super::ADD;
use crate::harness::*;

fn list_devices() {
    let mut device = null_mut();
    ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
    assert!(!text!(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS)).is_empty());
}

fn work() {
    let s = Session::new();
    let (kernel, buffer) = (s.kernel(ADD, ""), s.buffer(&[1u32; 4096]));
    set(kernel, 0, &buffer);
    set(kernel, 1, &2u32);
    assert_eq!(launch(s.queue, kernel, &[4096], None), CL_SUCCESS);
    assert_eq!(s.read::<u32>(buffer), [3; 4096]);
}

/// Gives what waits for the child, and checks that `body` has passed.
fn fork(body: fn()) -> impl FnOnce() {
    let child = unsafe { libc::fork() };
    if child == 0 {
        unsafe {
            libc::alarm(120);
            libc::_exit(std::panic::catch_unwind(body).is_err().into());
        }
    }
    move || {
        let mut status = -1;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    }
}

#[test]
fn the_parent_and_its_children_all_work() {
    if !is_child() {
        // The first run finds the cache cold, so listing opens the device to probe it.
        let cache = tempfile::tempdir().unwrap();
        let cache = [("CLINKER_CACHE_DIR", cache.path().to_str().unwrap())];
        return (0..2).for_each(|_| drop(rerun(&[TWO_DEVICES, &cache].concat())));
    }
    run_child(|| {
        list_devices();
        let first = fork(work);
        list_devices();
        let second = fork(|| {
            fork(work)();
            work();
        });
        work();
        first();
        second();
    });
}
