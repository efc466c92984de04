//! Released objects hold little memory, and many objects cost no more each than few.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use ash::vk;

use super::shims::Vulkan;
use super::{has_images, image, with_shim};
use crate::harness::*;

const LARGE: usize = 32 << 20;
const ROUNDS: usize = 32;
const MOST_BYTES: u64 = 512 << 20;

#[derive(Default)]
struct Allocations {
    sizes: HashMap<u64, u64>,
    peak: u64,
}

fn track_allocations(vulkan: &Vulkan) -> &'static Mutex<Allocations> {
    let tracked: &Mutex<Allocations> = Box::leak(Box::default());
    vulkan.watch(|name, [_, subject, _, made]| {
        let all = &mut *tracked.lock().unwrap();
        match name {
            "vkAllocateMemory" => unsafe {
                all.sizes
                    .insert(*(made as *const u64), (*(subject as *const vk::MemoryAllocateInfo<'_>)).allocation_size);
                all.peak = all.peak.max(all.sizes.values().sum());
            },
            "vkFreeMemory" => _ = all.sizes.remove(&(subject as u64)),
            _ => {}
        }
    });
    tracked
}

fn fill_and_release(s: &Session, bytes: usize) {
    let buffer = create!(clCreateBuffer(s.context, 0, bytes, null_mut())).unwrap();
    ok!(clEnqueueFillBuffer(s.queue, buffer, [7u32].as_ptr().cast(), 4, 0, 4096, 0, null(), null_mut()));
    ok!(clReleaseMemObject(buffer));
}

/// The commands are too small to be submitted for their own sake.
#[test]
fn objects_that_are_released_without_a_wait_do_not_pile_up() {
    with_shim(&[PLAIN, DISCRETE], |vulkan| {
        let (allocations, s, pattern) = (track_allocations(vulkan), Session::new(), [7u32; 4]);
        let (pattern, source) = (pattern.as_ptr().cast(), vec![1u8; 2 << 20]);
        let stays_low = |kind: &str, round: &dyn Fn()| {
            (0..ROUNDS).for_each(|_| round());
            ok!(clFinish(s.queue));
            let all = &mut *allocations.lock().unwrap();
            let peak = std::mem::replace(&mut all.peak, all.sizes.values().sum());
            assert!((LARGE as u64..MOST_BYTES).contains(&peak), "{kind} took {} MiB", peak >> 20);
        };
        stays_low("buffers", &|| fill_and_release(&s, LARGE));
        stays_low("sub-buffers with large writes", &|| {
            let whole = create!(clCreateBuffer(s.context, 0, LARGE, null_mut())).unwrap();
            let (part, from) = (sub_buffer(whole, 0, 0, source.len()).unwrap(), source.as_ptr().cast());
            ok!(clReleaseMemObject(whole));
            ok!(clEnqueueWriteBuffer(s.queue, part, CL_FALSE, 0, source.len(), from, 0, null(), null_mut()));
            ok!(clReleaseMemObject(part));
        });
        if has_images(s.device) {
            stays_low("images", &|| ok!(clReleaseMemObject(image(s.context, 1448).unwrap())));
        }
        if get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES)) != 0 {
            stays_low("shared memory", &|| {
                // With the gap after it, it still fits a block that the buffers left idle.
                let mut shared = cl!(clSVMAlloc(s.context, CL_MEM_READ_WRITE, LARGE - 4096, 0));
                ok!(clEnqueueSVMMemFill(s.queue, shared, pattern, 4, 4096, 0, null(), null_mut()));
                ok!(clEnqueueSVMFree(s.queue, 1, &mut shared, None, null_mut(), 0, null(), null_mut()));
            });
        }
    });
}

#[test]
fn a_large_temporary_object_reuses_the_last_ones_memory_which_then_goes_back() {
    with_shim(&[PLAIN, DISCRETE], |vulkan| {
        let (allocations, s) = (track_allocations(vulkan), Session::new());
        let large =
            || Vec::from_iter(allocations.lock().unwrap().sizes.clone().into_iter().filter(|made| made.1 >= 64 << 20));
        let use_one = |bytes| {
            fill_and_release(&s, bytes);
            ok!(clFinish(s.queue));
            large()
        };
        let first = use_one(100 << 20);
        assert_eq!(first.len(), 1);
        [100 << 20, 70 << 20].into_iter().for_each(|bytes| assert_eq!(use_one(bytes), first));
        // Ever larger ones leave no more behind than the largest has needed.
        let kept = (101..120).map(|mebibytes| use_one(mebibytes << 20).len());
        assert!(kept.max() <= Some(2));
        eventually("the memory is freed with no further call", || large().is_empty());
    });
}

#[test]
fn released_objects_behind_a_user_event_block_no_one() {
    with_shim(&[PLAIN], |vulkan| {
        let (allocations, s) = (track_allocations(vulkan), Session::new());
        let gate = s.user_event();
        ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
        (0..ROUNDS).for_each(|_| fill_and_release(&s, LARGE));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(s.queue));
        // The bound holds again afterwards.
        allocations.lock().unwrap().peak = 0;
        (0..ROUNDS).for_each(|_| fill_and_release(&s, LARGE));
        assert!(allocations.lock().unwrap().peak < MOST_BYTES);
    });
}

/// Sixteen times the objects may take three times as long each. This thread's own time is not stretched by others'.
fn assert_near_linear(what: &str, work: impl Fn(usize)) {
    let now = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let time = |count, times| {
        let start = now();
        (0..times).for_each(|_| work(count));
        now() - start
    };
    let ratios = (0..3).map(|_| time(32_000, 1).div_duration_f64(time(2_000, 16)));
    assert!(
        ratios.inspect(|ratio| println!("{what}: {ratio:.2} times as long each")).any(|ratio| ratio < 3.0),
        "{what}"
    );
}

#[test]
fn allocating_among_many_holes_takes_linear_time() {
    with_shim(&[PLAIN], |_| {
        let s = Session::new();
        let make = |bytes| create!(clCreateBuffer(s.context, 0, bytes, null_mut())).unwrap();
        assert_near_linear("holes", |count| {
            let (kept, freed): (Vec<_>, Vec<_>) = (0..count / 2).map(|_| (make(256), make(256))).collect();
            freed.into_iter().for_each(|buffer| ok!(clReleaseMemObject(buffer)));
            let larger: Vec<_> = (0..count / 2).map(|_| make(512)).collect();
            kept.into_iter().chain(larger).for_each(|buffer| ok!(clReleaseMemObject(buffer)));
        });
    });
}

#[test]
fn many_live_maps_take_linear_time() {
    with_shim(&[PLAIN, TWO_DISCRETE], |_| {
        let (s, flags) = (Session::new(), CL_MAP_WRITE_INVALIDATE_REGION);
        let map =
            |buffer, at| create!(clEnqueueMapBuffer(s.queue, buffer, CL_FALSE, flags, at, 4, 0, null(), null_mut()));
        let unmap = |buffer, host| ok!(clEnqueueUnmapMemObject(s.queue, buffer, host, 0, null(), null_mut()));
        for (what, step) in [("maps apart", 8), ("maps of one word", 0)] {
            assert_near_linear(what, |count| {
                let buffer = create!(clCreateBuffer(s.context, 0, 8 * count, null_mut())).unwrap();
                let maps: Vec<_> = (0..count).rev().map(|at| map(buffer, step * at).unwrap()).collect();
                assert_eq!(get!(u32, clGetMemObjectInfo(buffer, CL_MEM_MAP_COUNT)) as usize, count);
                maps.into_iter().for_each(|host| unmap(buffer, host));
                ok!(clFinish(s.queue));
                ok!(clReleaseMemObject(buffer));
            });
        }
    });
}
