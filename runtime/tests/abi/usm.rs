//! Unified shared memory.

use std::time::Duration;

use crate::harness::*;
use crate::svm::has_one_address;

const FLAGS: u64 = CL_MEM_ALLOC_FLAGS_INTEL;
const KINDS: [u32; 3] = [CL_MEM_TYPE_HOST_INTEL, CL_MEM_TYPE_DEVICE_INTEL, CL_MEM_TYPE_SHARED_INTEL];
const ADD: &str = "kernel void k(global uint *p) { p[get_global_id(0)] += get_global_id(0); }";
const THROUGH_STRUCT: &str = "typedef struct { uint step; global uint *from, *to; } Captured;
    kernel void k(Captured c) { c.to[get_global_id(0)] = c.from[get_global_id(0)] + c.step; }";

#[repr(C)]
struct Captured(u32, *mut u32, *mut u32);

fn try_allocate(s: &Session, kind: u32, properties: &[u64], size: usize, align: u32) -> Result<*mut u32, cl_int> {
    let (mut code, list) = (1, [properties, &[0]].concat());
    let (context, device, list, error) = (s.context, s.device, list.as_ptr(), &raw mut code);
    let start = match kind {
        CL_MEM_TYPE_HOST_INTEL => extension!(clHostMemAllocINTEL(context, list, size, align, error) -> *mut u32),
        CL_MEM_TYPE_DEVICE_INTEL => {
            extension!(clDeviceMemAllocINTEL(context, device, list, size, align, error) -> *mut u32)
        }
        _ => extension!(clSharedMemAllocINTEL(context, device, list, size, align, error) -> *mut u32),
    };
    assert_eq!(start.is_null(), code != CL_SUCCESS);
    if start.is_null() { Err(code) } else { Ok(start) }
}

fn allocate(s: &Session, kind: u32, words: &[u32]) -> *mut u32 {
    let start = try_allocate(s, kind, &[], size_of_val(words), 0).unwrap();
    assert!(start.addr().is_multiple_of(128));
    assert_eq!(copy(s.queue, start, words.as_ptr(), words.len()), CL_SUCCESS);
    start
}

fn copy(queue: cl_command_queue, to: *mut u32, from: *const u32, words: usize) -> cl_int {
    extension!(clEnqueueMemcpyINTEL(queue, CL_TRUE, to, from, 4 * words, 0u32, NONE, NONE))
}

fn read(queue: cl_command_queue, from: *mut u32, count: usize) -> Vec<u32> {
    let mut words = vec![0; count];
    assert_eq!(copy(queue, words.as_mut_ptr(), from, count), CL_SUCCESS);
    words
}

fn fill(queue: cl_command_queue, to: *mut u32, pattern: &[u32], size: usize) -> cl_int {
    extension!(clEnqueueMemFillINTEL(queue, to, pattern.as_ptr(), size_of_val(pattern), size, 0u32, NONE, NONE))
}

fn point(kernel: cl_kernel, index: u32, pointer: *mut u32) {
    assert_eq!(extension!(clSetKernelArgMemPointerINTEL(kernel, index, pointer)), CL_SUCCESS);
}

fn free(s: &Session, start: *mut u32) -> cl_int {
    extension!(clMemBlockingFreeINTEL(s.context, start))
}

/// The type, the base, the size, the device and the flags.
fn describe(s: &Session, pointer: *const u32) -> [u64; 5] {
    let names = [
        CL_MEM_ALLOC_TYPE_INTEL,
        CL_MEM_ALLOC_BASE_PTR_INTEL,
        CL_MEM_ALLOC_SIZE_INTEL,
        CL_MEM_ALLOC_DEVICE_INTEL,
        FLAGS as u32,
    ];
    names.map(|name| {
        let ask = |room, value, size| extension!(clGetMemAllocInfoINTEL(s.context, pointer, name, room, value, size));
        answer(ask).unwrap().iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
    })
}

/// Those that the first device has, in this context.
fn kinds(s: &Session) -> Vec<u32> {
    let names = [
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL,
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL,
        CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
    ];
    let has = |&(kind, name): &(u32, u32)| {
        let can = get!(u64, clGetDeviceInfo(s.device, name)) & CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL != 0;
        can && (kind != CL_MEM_TYPE_HOST_INTEL || has_one_address(s))
    };
    let found: Vec<_> = KINDS.into_iter().zip(names).filter(has).map(|(kind, _)| kind).collect();
    assert!(found.contains(&CL_MEM_TYPE_DEVICE_INTEL));
    found
}

fn in_usm_modes(body: impl FnOnce(&Session)) {
    in_modes(&[PLAIN, DISCRETE, TWO_DEVICES, TWO_DISCRETE], body);
}

#[test]
fn each_kind_is_filled_computed_on_and_copied_to_each() {
    in_usm_modes(|s| {
        let kernel = s.kernel(ADD, "");
        for (from, to) in kinds(s).into_iter().flat_map(|from| kinds(s).into_iter().map(move |to| (from, to))) {
            for words in [6, 300_002] {
                let [first, second] = [from, to].map(|kind| allocate(s, kind, &vec![9; words]));
                assert_eq!(fill(s.queue, first.wrapping_add(2), &[1, 2], 4 * (words - 4)), CL_SUCCESS);
                point(kernel, 0, first.wrapping_add(1));
                assert_eq!(launch(s.queue, kernel, &[words - 1], None), CL_SUCCESS);
                assert_eq!(copy(s.queue, second, first.wrapping_add(1), words - 1), CL_SUCCESS);
                let filled = |at: usize| if (2..words - 2).contains(&at) { 1 + at as u32 % 2 } else { 9 };
                let expected: Vec<_> = (1..words).map(|at| filled(at) + at as u32 - 1).chain([9]).collect();
                assert!(read(s.queue, second, words) == expected, "from {from:#x} to {to:#x}");
                assert!(
                    to == CL_MEM_TYPE_DEVICE_INTEL || unsafe { std::slice::from_raw_parts(second, words) } == expected
                );
                assert_eq!([first, second].map(|start| free(s, start)), [CL_SUCCESS; 2]);
            }
        }
    });
}

#[test]
fn a_query_describes_the_allocation_of_any_of_its_bytes() {
    in_usm_modes(|s| {
        let unknown = [CL_MEM_TYPE_UNKNOWN_INTEL.into(), 0, 0, 0, 0];
        for kind in kinds(s) {
            let start = try_allocate(s, kind, &[FLAGS, CL_MEM_ALLOC_WRITE_COMBINED_INTEL], 128, 64).unwrap();
            let device = if kind == CL_MEM_TYPE_HOST_INTEL { 0 } else { s.device.addr() as u64 };
            let expected = [kind.into(), start.addr() as u64, 128, device, CL_MEM_ALLOC_WRITE_COMBINED_INTEL];
            assert_eq!([0, 31, 32].map(|at| describe(s, start.wrapping_add(at))), [expected, expected, unknown]);
            assert_eq!(extension!(clMemFreeINTEL(s.context, start)), CL_SUCCESS);
            assert_eq!((describe(s, start), free(s, start)), (unknown, CL_INVALID_VALUE));
        }
        assert_eq!([null(), KINDS.as_ptr()].map(|pointer| describe(s, pointer)), [unknown; 2]);
    });
}

#[test]
fn bad_calls_get_the_extensions_errors() {
    in_modes(&[PLAIN], |s| {
        let most = get!(usize, clGetDeviceInfo(s.device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
        let (near, far) = (CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL, CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL);
        for kind in kinds(s) {
            let refusal = |properties: &[u64], size, align| try_allocate(s, kind, properties, size, align).err();
            assert_eq!([0, most + 1, usize::MAX].map(|size| refusal(&[], size, 0)), [Some(CL_INVALID_BUFFER_SIZE); 3]);
            assert_eq!([3, 256].map(|align| refusal(&[], 4, align)), [Some(CL_INVALID_VALUE); 2]);
            for properties in [&[7, 0][..], &[FLAGS, 1 << 40], &[FLAGS, near | far], &[FLAGS, 1, FLAGS, 1]] {
                assert_eq!(refusal(properties, 4, 0), Some(CL_INVALID_PROPERTY));
            }
            assert_eq!(
                refusal(&[FLAGS, near], 4, 0),
                (kind != CL_MEM_TYPE_SHARED_INTEL).then_some(CL_INVALID_PROPERTY)
            );

            let start = allocate(s, kind, &[0; 8]);
            assert_eq!(copy(s.queue, start, start.wrapping_add(1), 2), CL_MEM_COPY_OVERLAP);
            assert_eq!(copy(s.queue, start, [0; 9].as_ptr(), 9), CL_INVALID_VALUE);
            assert_eq!(copy(s.queue, start, null(), 1), CL_INVALID_VALUE);
            assert_eq!(copy(s.queue, start, start, 0), CL_SUCCESS);
            let fills = [(1, &[0, 0][..], 8), (0, &[0; 3], 12), (0, &[0], 6), (0, &[0], 36), (0, &[0; 64], 256)];
            assert_eq!(
                fills.map(|(at, with, size)| fill(s.queue, start.wrapping_add(at), with, size)),
                [CL_INVALID_VALUE; 5]
            );
            let migrate =
                |flags: u64| extension!(clEnqueueMigrateMemINTEL(s.queue, start, 4usize, flags, 0u32, NONE, NONE));
            let advise =
                |advice: u32| extension!(clEnqueueMemAdviseINTEL(s.queue, start, 4usize, advice, 0u32, NONE, NONE));
            assert_eq!([migrate(0), advise(0), migrate(64), advise(1)], [0, 0, CL_INVALID_VALUE, CL_INVALID_VALUE]);
            assert_eq!([start.wrapping_add(1), null_mut(), start].map(|at| free(s, at)), [CL_INVALID_VALUE, 0, 0]);
        }
        let elsewhere = Session { devices: Vec::new(), device: s.context.cast(), ..*s };
        assert_eq!(try_allocate(&elsewhere, CL_MEM_TYPE_DEVICE_INTEL, &[], 4, 0), Err(CL_INVALID_DEVICE));
        let takes_value = s.kernel("kernel void k(long x) {}", "");
        assert_eq!(extension!(clSetKernelArgMemPointerINTEL(takes_value, 0u32, NONE)), CL_INVALID_ARG_VALUE);
    });
}

#[test]
fn a_kernel_follows_pointers_that_lie_in_memory() {
    in_usm_modes(|s| {
        let kernel = s.kernel("kernel void k(global ulong *all) { *(global uint *)all[get_global_id(0)] += 3; }", "");
        let targets: Vec<_> = kinds(s).into_iter().map(|kind| allocate(s, kind, &[kind])).collect();
        let addresses: Vec<_> = targets.iter().map(|target| target.addr() as u64).collect();
        point(kernel, 0, allocate(s, CL_MEM_TYPE_DEVICE_INTEL, bytemuck::cast_slice(&addresses)));
        ok!(clSetKernelExecInfo(
            kernel,
            CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
            4,
            [CL_TRUE].as_ptr().cast()
        ));
        ok!(clSetKernelExecInfo(
            kernel,
            CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL,
            8 * targets.len(),
            targets.as_ptr().cast()
        ));
        assert_eq!([(); 2].map(|()| launch(s.queue, kernel, &[targets.len()], None)), [CL_SUCCESS; 2]);
        assert!(targets.iter().map(|&target| read(s.queue, target, 1)[0] - 6).eq(kinds(s)));
    });
}

#[test]
fn pointers_in_a_struct_order_only_the_launches_that_share_memory() {
    if !is_child() {
        let log = logged(PLAIN);
        let launches: Vec<_> = log.split("dispatch k ").skip(1).collect();
        let is_fenced = launches[launches.len() - 5..][..4].iter().map(|after| after.contains("barrier"));
        return assert_eq!(is_fenced.collect::<Vec<_>>(), [false, false, true, true], "{log}");
    }
    run_child(|| {
        let s = Session::new();
        let (kernel, [a, b, c, d]) =
            (s.kernel(THROUGH_STRUCT, ""), [1; 4].map(|one| allocate(&s, KINDS[1], &[one; 32])));
        // Held back, the launches are recorded together.
        let gate = s.user_event();
        ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
        for captured in [Captured(1, a, b), Captured(2, a, c), Captured(3, a, d), Captured(4, b, d), Captured(5, d, a)]
        {
            set(kernel, 0, &captured);
            assert_eq!(launch(s.queue, kernel, &[32], None), CL_SUCCESS);
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!([a, b, c, d].map(|start| read(s.queue, start, 32)[31]), [11, 2, 3, 6]);
    });
}

/// Runs `body`, and checks that a barrier follows its first launch of `k`.
fn with_ordered_launches(body: impl FnOnce()) {
    if !is_child() {
        let log = logged(PLAIN);
        return assert!(log.split("dispatch k ").nth(1).unwrap().contains("barrier"), "{log}");
    }
    run_child(body);
}

#[test]
fn a_pointer_to_the_end_belongs_to_its_allocation() {
    with_ordered_launches(|| {
        let s = Session::new();
        let kernel = s.kernel("kernel void k(global uint *p, int at) { p[at] *= 3; }", "");
        let (all, gate) = ([2; 8].map(|two| allocate(&s, KINDS[1], &[two; 1024])), s.user_event());
        ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
        for (pointer, at) in [(all[3], 1023), (all[3].wrapping_add(1024), -1)] {
            point(kernel, 0, pointer);
            set(kernel, 1, &at);
            assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(read(s.queue, all[3], 1024)[1023], 18);
    });
}

#[test]
fn a_pointer_in_a_struct_may_lie_before_its_allocation() {
    with_ordered_launches(|| {
        let s = Session::new();
        let source =
            "typedef struct { global uint *p; long first; } View; kernel void k(View v) { v.p[v.first] *= 3; }";
        let (kernel, all, gate) =
            (s.kernel(source, ""), [2; 8].map(|two| allocate(&s, KINDS[1], &[two; 1024])), s.user_event());
        ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
        for first in [0, 100] {
            set(kernel, 0, &[all[3].wrapping_sub(first).addr(), first]);
            assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(read(s.queue, all[3], 1), [18]);
    });
}

#[test]
fn a_buffer_may_use_one_devices_shared_allocation() {
    in_usm_modes(|s| {
        for kind in kinds(s).into_iter().filter(|&kind| kind != CL_MEM_TYPE_DEVICE_INTEL) {
            let (kernel, start) = (s.kernel(ADD, ""), allocate(s, kind, &[5; 3]));
            let buffer = create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 12, start.cast())).unwrap();
            let other = Session { devices: Vec::new(), queue: s.other_queue(0), ..*s };
            set(kernel, 0, &buffer);
            assert_eq!((launch(other.queue, kernel, &[3], None), other.read(buffer)), (CL_SUCCESS, vec![5u32, 6, 7]));
        }
    });
}

#[test]
fn arguments_in_one_allocation_see_each_others_writes() {
    in_modes(&[PLAIN], |s| {
        let source =
            "kernel void k(global uint *sum, global uint *p, int n) { for (int i = 0; i < n; i++) *sum += p[i]; }";
        let (kernel, [apart, both]) = (s.kernel(source, ""), [(); 2].map(|()| allocate(s, KINDS[1], &[1; 4])));
        for (sum, expected) in [(apart, 5), (both.wrapping_add(2), 7)] {
            point(kernel, 0, sum);
            point(kernel, 1, both);
            set(kernel, 2, &4);
            assert_eq!((launch(s.queue, kernel, &[1], None), read(s.queue, sum, 1)), (CL_SUCCESS, vec![expected]));
        }
    });
}

#[test]
fn a_blocking_free_waits_for_the_commands_that_use_the_memory_and_no_others() {
    in_modes(&[PLAIN, DISCRETE_STREAMS], |s| {
        let (kernel, [from, to, unused]) = (s.kernel(THROUGH_STRUCT, ""), [4; 3].map(|x| allocate(s, KINDS[1], &[x])));
        let (gate, mut launched) = (s.user_event(), NONE);
        set(kernel, 0, &Captured(1, from, to));
        ok!(clEnqueueTask(s.queue, kernel, 1, &gate, &mut launched));
        let (source, mut target) = (KINDS, [0u32; 3]);
        let (source, target) = (source.as_ptr(), target.as_mut_ptr());
        assert_eq!(extension!(clEnqueueMemcpyINTEL(s.queue, CL_FALSE, target, source, 12usize, 0u32, NONE, NONE)), 0);
        assert_eq!(free(s, unused), CL_SUCCESS);
        let gate = gate.expose_provenance();
        let opener = std::thread::spawn(move || {
            std::thread::sleep(Duration::from_millis(100));
            ok!(clSetUserEventStatus(std::ptr::with_exposed_provenance_mut(gate), CL_COMPLETE));
        });
        assert_eq!((free(s, from), status(launched)), (CL_SUCCESS, CL_COMPLETE));
        opener.join().unwrap();
        // This one is issued, and has not been submitted.
        let mut filled = NONE;
        let (pattern, event) = (KINDS.as_ptr(), &raw mut filled);
        assert_eq!(read(s.queue, to, 1), [5]);
        assert_eq!(extension!(clEnqueueMemFillINTEL(s.queue, to, pattern, 4usize, 4usize, 0u32, NONE, event)), 0);
        assert_eq!((free(s, to), status(filled)), (CL_SUCCESS, CL_COMPLETE));
    });
}

#[test]
fn another_device_copies_an_allocation_and_cannot_compute_on_it() {
    in_modes(&[TWO_DEVICES, TWO_DISCRETE], |s| {
        let other = Session { devices: s.devices.clone(), device: s.devices[1], queue: s.other_queue(0), ..*s };
        let (ours, theirs) = (allocate(s, KINDS[1], &[1, 2, 3]), allocate(&other, KINDS[1], &[0; 3]));
        assert_eq!(copy(other.queue, theirs, ours.wrapping_add(1), 2), CL_SUCCESS);
        assert_eq!([s.queue, other.queue].map(|queue| read(queue, theirs, 3)), [[2, 3, 0]; 2]);
        let kernel = s.kernel(ADD, "");
        point(kernel, 0, ours);
        assert_eq!(launch(other.queue, kernel, &[3], None), CL_INVALID_KERNEL_ARGS);
        assert_eq!([launch(s.queue, kernel, &[3], None), cl!(clFinish(s.queue))], [CL_SUCCESS; 2]);
    });
}

/// A GPU's addresses may lie where a program has its heap.
#[cfg(target_os = "linux")]
#[test]
fn allocations_avoid_the_addresses_that_the_host_uses() {
    in_modes(&[PLAIN], |s| {
        let next = allocate(s, KINDS[1], &[0]).addr().next_multiple_of(1 << 20);
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_FIXED_NOREPLACE;
        let take = |&at: &usize| {
            let start = std::ptr::without_provenance_mut(at);
            unsafe { libc::mmap(start, 1 << 20, libc::PROT_NONE, flags, -1, 0) == start }
        };
        let taken: Vec<_> = (next..).step_by(1 << 20).take(600).filter(take).collect();
        let words: Vec<u32> = (0..10 << 20).collect();
        for kind in kinds(s) {
            let start = allocate(s, kind, &words);
            assert!(!taken.iter().any(|at| (start.addr()..start.addr() + (40 << 20)).contains(at)));
            assert!(read(s.queue, start, words.len()) == words);
        }
    });
}
