//! Memory, Vulkan objects, threads and file descriptors stay flat.

use super::releases::release_in_random_order;
use super::shims::{self, Vulkan};
use super::{ADD, UNVALIDATED, short_or_full};
use crate::command_buffers::Commands;
use crate::harness::*;

unsafe extern "C" {
    safe fn mallinfo2() -> HeapFigures;
}

#[repr(C)]
struct HeapFigures {
    _arena: [usize; 4],
    mapped: usize,
    _free_lists: [usize; 2],
    in_use: usize,
    _rest: [usize; 2],
}

/// Each figure, with how far it may move. Pools grow to the deepest backlog so far, which depends on timing.
fn usage(vulkan: &Vulkan, excused_bytes: i64) -> [(&'static str, i64, i64); 5] {
    let (heap, count) = (mallinfo2(), |folder| std::fs::read_dir(folder).unwrap().count() as i64);
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap().split(' ').nth(1).unwrap().parse::<i64>().unwrap();
    [
        ("heap bytes", (heap.in_use + heap.mapped) as i64, (32 << 10) + excused_bytes),
        ("resident pages", pages, 512 + excused_bytes / 4096),
        ("Vulkan objects", vulkan.live_objects(), 16),
        ("threads", count("/proc/self/task"), 1),
        ("file descriptors", count("/proc/self/fd"), 0),
    ]
}

/// Runs `work` for a warm-up, and then `count` times in four parts. A leak grows in every part; a pool does not.
fn stays_flat(count: usize, excused_bytes_each: usize, prepare: impl FnOnce() -> Box<dyn FnMut()>) {
    if !is_child() {
        // The small chunks that glibc keeps for each thread pin the free megabytes between them, for a long while.
        let variables = [UNVALIDATED, shims::vulkan_variable(), ("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")];
        return [PLAIN, DISCRETE].iter().for_each(|mode| print!("{}", rerun(&[mode, &variables[..]].concat())));
    }
    run_child(|| {
        let (vulkan, mut work) = (Vulkan::interpose(), prepare());
        let after_parts: [_; 5] = std::array::from_fn(|_| {
            (0..count / 4).for_each(|_| work());
            usage(&vulkan, (count * excused_bytes_each) as i64)
        });
        for (index, (name, _, allowance)) in after_parts[0].into_iter().enumerate() {
            let figures = after_parts.map(|usage| usage[index].1);
            let least_growth = figures.windows(2).map(|pair| pair[1] - pair[0]).min().unwrap();
            println!("{name}: {figures:?}");
            assert!(4 * least_growth <= allowance, "{name} keep growing");
        }
    });
}

#[test]
fn launches_leak_nothing() {
    stays_flat(short_or_full(400, 10_000), 0, || {
        let s = Session::new();
        let (kernel, buffer, mut launches) = (s.kernel(ADD, ""), s.buffer(&[0u32]), 0);
        set(kernel, 0, &buffer);
        set(kernel, 1, &1u32);
        Box::new(move || {
            for _ in 0..100 {
                let mut event = null_mut();
                ok!(clEnqueueNDRangeKernel(s.queue, kernel, 1, null(), &1, null(), 0, null(), &mut event));
                ok!(clReleaseEvent(event));
            }
            launches += 100;
            assert_eq!(s.read::<u32>(buffer), [launches]);
        })
    });
}

#[test]
fn updates_and_replays_leak_nothing() {
    stays_flat(short_or_full(40, 1000), 0, || {
        let s = Session::new();
        let (kernel, buffer, commands, mut sum) = (s.kernel(ADD, ""), s.buffer(&[0u32]), Commands::mutable(s.queue), 0);
        set(kernel, 0, &buffer);
        set(kernel, 1, &1u32);
        let [_, command, _] = [(); 3].map(|()| commands.launch(kernel, [1, 1]));
        commands.finalise();
        Box::new(move || {
            for amount in 0..100u32 {
                commands.set(command, 1, &amount);
                commands.enqueue();
                sum += amount + 2;
                if amount % 5 == 0 {
                    ok!(clFinish(s.queue));
                }
            }
            assert_eq!(s.read::<u32>(buffer), [sum]);
        })
    });
}

/// Each round has a context, queue, program, kernel, buffers, image and events of its own.
#[test]
fn contexts_and_programs_leak_nothing() {
    stays_flat(short_or_full(1000, 3000), 0, || {
        let mut random = Random(2);
        Box::new(move || release_in_random_order(&mut random, false))
    });
}

/// Lavapipe itself loses about 300 bytes with each pipeline that it compiles.
#[test]
fn pipelines_leak_nothing() {
    stays_flat(short_or_full(200, 1000), 400, || {
        let mut random = Random(3);
        Box::new(move || release_in_random_order(&mut random, true))
    });
}

#[test]
fn a_few_freed_buffers_serve_again_until_memory_runs_out() {
    if !is_child() {
        return [PLAIN, DISCRETE]
            .iter()
            .for_each(|mode| drop(rerun(&[mode, &[shims::vulkan_variable()][..]].concat())));
    }
    run_child(|| {
        let (vulkan, s) = (Vulkan::interpose(), Session::new());
        let make = |words: usize| create!(clCreateBuffer(s.context, 0, 4 * words, null_mut()));
        let held = make(1).unwrap();
        let before = vulkan.live_objects();
        (2..=100).for_each(|words| ok!(clReleaseMemObject(make(words).unwrap())));
        assert_eq!(vulkan.live_objects() - before, 4);

        vulkan.fail(0, i64::MAX, shims::OUT_OF_DEVICE_MEMORY);
        let reused = make(99).unwrap();
        assert_eq!(make(99), Err(CL_MEM_OBJECT_ALLOCATION_FAILURE));
        // The buffer is made, and the first attempt at its memory fails.
        vulkan.fail(1, 1, shims::OUT_OF_DEVICE_MEMORY);
        ok!(clReleaseMemObject(make(100 << 20).unwrap()));
        eventually("only the buffer that was reused is left", || vulkan.live_objects() - before == 1);

        let values: Vec<u32> = (0..99).collect();
        ok!(clEnqueueWriteBuffer(s.queue, reused, CL_TRUE, 0, 4 * 99, values.as_ptr().cast(), 0, null(), null_mut()));
        ok!(clEnqueueCopyBuffer(s.queue, reused, held, 4 * 98, 0, 4, 0, null(), null_mut()));
        assert_eq!((s.read::<u32>(reused), s.read::<u32>(held)), (values, vec![98]));
    });
}
