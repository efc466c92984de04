//! Shared virtual memory, and buffers whose device address is known.

use std::sync::mpsc;

use crate::harness::*;
use crate::images::{Format, LINE_BUFFER, ORIGIN, PLANE, description};

const FINE: cl_svm_mem_flags = CL_MEM_SVM_FINE_GRAIN_BUFFER;

pub struct Shared<'s> {
    s: &'s Session,
    pub start: *mut u32,
    words: usize,
}

impl<'s> Shared<'s> {
    pub fn new(s: &'s Session, flags: cl_svm_mem_flags, words: usize) -> Self {
        let start = cl!(clSVMAlloc(s.context, flags, 4 * words, 0)).cast::<u32>();
        assert!(!start.is_null() && start.addr().is_multiple_of(128));
        Self { s, start, words }
    }

    pub fn at(&self, index: usize) -> *mut c_void {
        self.start.wrapping_add(index).cast()
    }

    pub fn buffer(&self) -> cl_mem {
        create!(clCreateBuffer(self.s.context, CL_MEM_USE_HOST_PTR, 4 * self.words, self.at(0))).unwrap()
    }

    fn mapped<T>(&self, flags: cl_map_flags, body: impl FnOnce(&mut [u32]) -> T) -> T {
        ok!(clEnqueueSVMMap(self.s.queue, CL_TRUE, flags, self.at(0), 4 * self.words, 0, null(), null_mut()));
        let result = body(unsafe { std::slice::from_raw_parts_mut(self.start, self.words) });
        ok!(clEnqueueSVMUnmap(self.s.queue, self.at(0), 0, null(), null_mut()));
        result
    }

    pub fn write(&self, words: &[u32]) {
        self.mapped(CL_MAP_WRITE_INVALIDATE_REGION, |mapped| mapped.copy_from_slice(words));
    }

    pub fn read(&self) -> Vec<u32> {
        self.mapped(CL_MAP_READ, |mapped| mapped.to_vec())
    }
}

fn capabilities(s: &Session) -> u64 {
    get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES))
}

/// Several devices have one address only if they are CPUs that import the host's memory.
pub fn has_one_address(s: &Session) -> bool {
    s.devices.len() == 1 || (capabilities(s) & CL_DEVICE_SVM_ATOMICS != 0 && !is_masked("host_import"))
}

fn in_svm_modes(body: impl FnOnce(&Session)) {
    in_modes(&[PLAIN, DISCRETE, TWO_DEVICES], |s| match has_one_address(s) {
        false => assert!(cl!(clSVMAlloc(s.context, 0, 4, 0)).is_null()),
        true => body(s),
    });
}

#[test]
fn a_list_that_the_host_links_is_walked_by_the_device() {
    in_svm_modes(|s| {
        let kernel = s.kernel(
            "typedef struct Node { global struct Node *next; uint value; } Node;
            kernel void k(global Node *node) { for (uint sum = 0; node; node = node->next) node->value = sum += node->value; }",
            "",
        );
        for flags in [0, FINE] {
            let nodes: Vec<_> = (0..50).map(|_| Shared::new(s, flags, 8)).collect();
            for (index, node) in nodes.iter().enumerate() {
                let next = nodes.get(index + 1).map_or(0, |next| next.at(4).addr() as u64);
                node.write(&[0, 0, 0, 0, next as u32, (next >> 32) as u32, 0, 0]);
                ok!(clEnqueueSVMMemFill(s.queue, node.at(6), [2u32].as_ptr().cast(), 4, 4, 0, null(), null_mut()));
            }
            let starts: Vec<_> = nodes.iter().map(|node| node.start).collect();
            ok!(clSetKernelExecInfo(
                kernel,
                CL_KERNEL_EXEC_INFO_SVM_PTRS,
                size_of_val(&*starts),
                starts.as_ptr().cast()
            ));
            ok!(clSetKernelArgSVMPointer(kernel, 0, nodes[0].at(4)));
            let (queue, mut filled) = (s.other_queue(0), NONE);
            ok!(clEnqueueMarker(s.queue, &mut filled));
            ok!(clEnqueueTask(queue, kernel, 1, &filled, null_mut()));
            ok!(clFinish(queue));
            assert!(nodes.iter().map(|node| node.read()[6]).eq((1..=50).map(|count| 2 * count)));
            starts.into_iter().for_each(|start| cl!(clSVMFree(s.context, start.cast())));
        }
    });
}

#[test]
fn copies_and_buffers_see_what_kernels_wrote() {
    in_svm_modes(|s| {
        let kernel = s.kernel("kernel void k(global uint *p) { p[get_global_id(0)] += get_global_id(0); }", "");
        for (flags, words) in [(0, 64), (FINE, 64), (0, 1 << 20), (FINE, 1 << 20)] {
            let ([first, second], plain) =
                ([(); 2].map(|()| Shared::new(s, flags, words)), s.buffer(&vec![0u32; words]));
            let (ones, [mut fetched, mut moved]) = (vec![1u32; words], [(); 2].map(|()| vec![0u32; words]));
            let copy =
                |to, from| ok!(clEnqueueSVMMemcpy(s.queue, CL_FALSE, to, from, 4 * words, 0, null(), null_mut()));
            copy(first.at(0), ones.as_ptr().cast());
            ok!(clSetKernelArgSVMPointer(kernel, 0, first.at(0)));
            assert_eq!(launch(s.queue, kernel, &[words], None), CL_SUCCESS);
            ok!(clEnqueueWriteBuffer(s.queue, plain, CL_FALSE, 0, 4 * words, first.at(0), 0, null(), null_mut()));
            copy(second.at(0), first.at(0));
            let half =
                create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 2 * words, second.at(words / 2))).unwrap();
            assert_eq!(get!(u32, clGetMemObjectInfo(half, CL_MEM_USES_SVM_POINTER)), CL_TRUE);
            assert_eq!(get!(usize, clGetMemObjectInfo(half, CL_MEM_OFFSET)), 0);
            set(kernel, 0, &half);
            assert_eq!(launch(s.queue, kernel, &[words / 2], None), CL_SUCCESS);
            copy(fetched.as_mut_ptr().cast(), second.at(0));
            copy(moved.as_mut_ptr().cast(), fetched.as_ptr().cast());
            assert!(s.read::<u32>(plain).into_iter().eq(1..=words as u32));
            let expected: Vec<_> = (0..words).map(|at| (1 + at + at.saturating_sub(words / 2)) as u32).collect();
            let duplicate = create!(clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, 4 * words, second.at(0))).unwrap();
            assert!(moved == expected && s.read::<u32>(duplicate) == expected && second.read() == expected);
        }
    });
}

#[test]
fn a_map_that_was_never_undone_hides_no_result() {
    in_modes(&[PLAIN], |s| {
        let (memory, kernel) = (Shared::new(s, 0, 1), s.kernel("kernel void k(global uint *p) { *p += 5; }", ""));
        ok!(clEnqueueSVMMap(s.queue, CL_TRUE, CL_MAP_WRITE, memory.at(0), 4, 0, null(), null_mut()));
        memory.write(&[2]);
        ok!(clSetKernelArgSVMPointer(kernel, 0, memory.at(0)));
        assert_eq!((launch(s.queue, kernel, &[1], None), memory.read()), (CL_SUCCESS, vec![7]));
    });
}

#[test]
fn fine_grain_memory_needs_no_map() {
    in_svm_modes(|s| {
        let atomics = capabilities(s) & CL_DEVICE_SVM_ATOMICS != 0;
        assert_eq!(cl!(clSVMAlloc(s.context, FINE | CL_MEM_SVM_ATOMICS, 4, 0)).is_null(), !atomics);
        let shared = Shared::new(s, if atomics { FINE | CL_MEM_SVM_ATOMICS } else { FINE }, 1);
        let source = "kernel void k(global atomic_uint *p) { atomic_fetch_add_explicit(p, 1, memory_order_relaxed, memory_scope_all_devices); }";
        let (kernel, counter) =
            (s.kernel(source, "-cl-std=CL3.0"), unsafe { std::sync::atomic::AtomicU32::from_ptr(shared.start) });
        let add = |amount| counter.fetch_add(amount, std::sync::atomic::Ordering::Relaxed);
        counter.store(7, std::sync::atomic::Ordering::Relaxed);
        ok!(clSetKernelArgSVMPointer(kernel, 0, shared.at(0)));
        assert_eq!(launch(s.queue, kernel, &[100_000], None), CL_SUCCESS);
        ok!(clFlush(s.queue));
        let from_host = if atomics { 1_000_000 } else { 0 };
        (0..from_host).for_each(|_| _ = add(1));
        ok!(clFinish(s.queue));
        assert_eq!(add(0), 100_007 + from_host);
    });
}

#[test]
fn an_enqueued_free_waits_its_turn() {
    extern "C" fn freed(_: cl_command_queue, count: u32, memories: *mut *mut c_void, sender: *mut c_void) {
        unsafe { (*sender.cast::<mpsc::Sender<(u32, usize)>>()).send((count, (*memories).addr())) }.unwrap();
    }
    in_modes(&[PLAIN], |s| {
        let (memory, gate, (sender, receiver)) =
            (Shared::new(s, 0, 1), s.user_event(), mpsc::channel::<(u32, usize)>());
        // The callback may still be inside `send` when this test ends.
        let (list, data) = (&mut memory.at(0), Box::into_raw(Box::new(sender)).cast());
        ok!(clEnqueueSVMFree(s.queue, 1, list, Some(freed), data, 1, &gate, null_mut()));
        assert!(receiver.recv_timeout(std::time::Duration::from_millis(50)).is_err());
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(receiver.recv().unwrap(), (1, memory.start.addr()));
    });
}

#[test]
fn bad_requests_are_refused() {
    in_modes(&[PLAIN], |s| {
        let both = CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
        for (flags, size, alignment) in [
            (both, 4, 0),
            (CL_MEM_SVM_ATOMICS, 4, 0),
            (CL_MEM_USE_HOST_PTR, 4, 0),
            (0, 0, 0),
            (0, usize::MAX, 0),
            (0, 4, 3),
            (0, 4, 256),
        ] {
            assert!(cl!(clSVMAlloc(s.context, flags, size, alignment)).is_null());
        }
        let memory = Shared::new(s, 0, 4);
        memory.write(&[1, 2, 3, 4]);
        let copy = |to, from, size| cl!(clEnqueueSVMMemcpy(s.queue, CL_TRUE, to, from, size, 0, null(), null_mut()));
        assert_eq!(copy(memory.at(1), memory.at(0), 8), CL_MEM_COPY_OVERLAP);
        assert_eq!(copy(memory.at(3), memory.at(0), 8), CL_INVALID_VALUE);
        assert_eq!(copy(NONE, memory.at(0), 8), CL_INVALID_VALUE);
        let fill = cl!(clEnqueueSVMMemFill(s.queue, memory.at(1), [0u64].as_ptr().cast(), 8, 8, 0, null(), null_mut()));
        let migrate =
            cl!(clEnqueueSVMMigrateMem(s.queue, 1, &mut memory.at(1).cast_const(), &16, 0, 0, null(), null_mut()));
        assert_eq!([fill, migrate], [CL_INVALID_VALUE; 2]);
        assert_eq!(
            create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 16, memory.at(1))),
            Err(CL_INVALID_BUFFER_SIZE)
        );
        assert_eq!(memory.read(), [1, 2, 3, 4]);
    });
}

#[test]
fn kernels_follow_the_device_addresses_of_buffers() {
    in_modes(MEMORY_KINDS, |s| {
        let addressed = |words: &[u64]| {
            let (properties, host) = ([CL_MEM_DEVICE_PRIVATE_ADDRESS_EXT, 1, 0], words.as_ptr().cast_mut().cast());
            let buffer = create!(clCreateBufferWithProperties(
                s.context,
                properties.as_ptr(),
                CL_MEM_COPY_HOST_PTR,
                size_of_val(words),
                host
            ))
            .unwrap();
            let addresses = query!(clGetMemObjectInfo(buffer, CL_MEM_DEVICE_ADDRESS_EXT)).unwrap();
            assert_eq!(addresses.len(), 8 * s.devices.len());
            (buffer, bytemuck::pod_read_unaligned::<u64>(&addresses[addresses.len() - 8..]))
        };
        let (target, address) = addressed(&[1, 2]);
        let (_, link) = addressed(&[0, address + 8]);
        let (kernel, queue) =
            (s.kernel("kernel void k(global ulong *link) { *(global ulong *)*link += 40; }", ""), s.other_queue(0));
        assert_eq!(extension!(clSetKernelArgDevicePointerEXT(kernel, 0, link + 8)), CL_SUCCESS);
        ok!(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT, 8, (&raw const address).cast()));
        assert_eq!(launch(queue, kernel, &[1], None), CL_SUCCESS);
        ok!(clFinish(queue));
        assert_eq!(s.read::<u64>(target), [1, 42]);
        assert_eq!(query!(clGetMemObjectInfo(s.buffer(&[0u8]), CL_MEM_DEVICE_ADDRESS_EXT)), Err(CL_INVALID_OPERATION));
    });
}

/// Reads or writes all of a 2D image of `SIZE`, without blocking.
fn move_texels(s: &Session, image: cl_mem, writes: bool, host: *mut c_void, pitch: usize) {
    let (queue, origin, size) = (s.queue, ORIGIN.as_ptr(), SIZE.as_ptr());
    match writes {
        true => ok!(clEnqueueWriteImage(queue, image, CL_FALSE, origin, size, pitch, 0, host, 0, null(), null_mut())),
        false => ok!(clEnqueueReadImage(queue, image, CL_FALSE, origin, size, pitch, 0, host, 0, null(), null_mut())),
    }
}

const SIZE: [usize; 3] = [4, 3, 1];
const WIDE: Format = [CL_RGBA, CL_UNSIGNED_INT32];
const COUNT: &str = "kernel void k(global uint *p) { p[get_global_id(0)] += get_global_id(0); }";

#[test]
fn image_transfers_keep_their_order_with_kernels_at_any_offset_and_pitch() {
    in_svm_modes(|s| {
        let kernel = s.kernel(COUNT, "");
        for (flags, first, pitch) in [(0, 0, 16), (0, 1, 16), (0, 0, 17), (FINE, 1, 16), (FINE, 4, 19)] {
            let (shared, image) = (Shared::new(s, flags, 64), s.image(PLANE, WIDE, SIZE, &[0u32; 48]));
            shared.write(&[0; 64]);
            ok!(clSetKernelArgSVMPointer(kernel, 0, shared.at(0)));
            let gate = s.user_event();
            ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
            for writes in [true, false] {
                assert_eq!(launch(s.queue, kernel, &[64], None), CL_SUCCESS);
                move_texels(s, image, writes, shared.at(first), 4 * pitch);
            }
            assert_eq!(launch(s.queue, kernel, &[64], None), CL_SUCCESS);
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            let moved: Vec<_> = (0..48).map(|at| (first + at / 16 * pitch + at % 16) as u32).collect();
            assert_eq!(s.read_image::<u32>(image, SIZE), moved);
            let expected = (0..64).map(|at| at * if moved.contains(&at) { 2 } else { 3 });
            assert_eq!(shared.read(), expected.collect::<Vec<_>>());
        }
    });
}

#[test]
fn images_start_with_what_kernels_wrote_and_map_to_their_pointer() {
    in_svm_modes(|s| {
        let (kernel, shared) = (s.kernel(COUNT, ""), Shared::new(s, 0, 48));
        shared.write(&[0; 48]);
        ok!(clSetKernelArgSVMPointer(kernel, 0, shared.at(0)));
        assert_eq!(launch(s.queue, kernel, &[48], None), CL_SUCCESS);
        ok!(clFinish(s.queue));
        let [copy, user] = [CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR]
            .map(|flags| s.try_image(flags, WIDE, description(PLANE, SIZE), shared.at(0)).unwrap());
        assert!([copy, user].into_iter().all(|image| s.read_image::<u32>(image, SIZE).into_iter().eq(0..48)));

        let (queue, origin, size, flags, mut pitch) = (s.queue, ORIGIN.as_ptr(), SIZE.as_ptr(), CL_MAP_WRITE, 0);
        ok!(clEnqueueFillImage(queue, user, [7u32; 4].as_ptr().cast(), origin, size, 0, null(), null_mut()));
        let none = null_mut();
        let mapped = create!(clEnqueueMapImage(
            queue,
            user,
            CL_TRUE,
            flags,
            origin,
            size,
            &mut pitch,
            none,
            0,
            null(),
            null_mut()
        ));
        let texels = unsafe { std::slice::from_raw_parts_mut(mapped.unwrap().cast::<u32>(), 48) };
        assert_eq!(texels, [7; 48]);
        texels.fill(8);
        ok!(clEnqueueUnmapMemObject(queue, user, shared.at(0), 0, null(), null_mut()));
        assert_eq!(s.read_image::<u32>(user, SIZE), [8; 48]);
    });
}

#[test]
fn mapped_memory_is_copied_as_the_host_left_it() {
    in_svm_modes(|s| {
        let (shared, plain) = (Shared::new(s, 0, 64), s.buffer(&[0u32; 64]));
        shared.write(&[1; 64]);
        // One half through a buffer and the other directly.
        let (queue, buffer) = (s.queue, shared.buffer());
        create!(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE, 0, 128, 0, null(), null_mut())).unwrap();
        ok!(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, shared.at(32), 128, 0, null(), null_mut()));
        unsafe { std::slice::from_raw_parts_mut(shared.start, 64) }.fill(2);
        ok!(clEnqueueWriteBuffer(queue, plain, CL_TRUE, 0, 256, shared.at(0), 0, null(), null_mut()));
        assert_eq!(s.read::<u32>(plain), [2; 64]);
        ok!(clEnqueueUnmapMemObject(queue, buffer, shared.at(0), 0, null(), null_mut()));
        let copy = create!(clCreateBuffer(s.context, CL_MEM_COPY_HOST_PTR, 256, shared.at(0))).unwrap();
        ok!(clEnqueueSVMUnmap(queue, shared.at(32), 0, null(), null_mut()));
        assert!(s.read::<u32>(copy) == [2; 64] && shared.read() == [2; 64]);
    });
}

#[test]
fn a_misaligned_buffer_refuses_what_needs_alignment() {
    in_modes(&[PLAIN], |s| {
        let shared = Shared::new(s, 0, 64);
        let buffer = create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 192, shared.at(0).wrapping_byte_add(2)));
        let (buffer, pattern) = (buffer.unwrap(), [1u8, 2, 3, 4]);
        let fill = |len| {
            cl!(clEnqueueFillBuffer(s.queue, buffer, pattern.as_ptr().cast(), len, 0, 192, 0, null(), null_mut()))
        };
        assert_eq!([fill(2), fill(4)], [CL_SUCCESS, CL_INVALID_VALUE]);
        assert_eq!(s.read::<u8>(buffer), [1, 2].repeat(96));
        for kind in [PLANE, LINE_BUFFER] {
            let image = s.try_image(0, WIDE, cl_image_desc { buffer, ..description(kind, SIZE) }, null_mut());
            assert_eq!(image, Err(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR));
        }
    });
}

#[test]
fn an_enqueued_free_ends_after_its_callback() {
    extern "C" fn freed(_: cl_command_queue, _: u32, _: *mut *mut c_void, done: *mut c_void) {
        std::thread::sleep(std::time::Duration::from_millis(100));
        unsafe { &*done.cast::<std::sync::OnceLock<()>>() }.set(()).unwrap();
    }
    static DONE: std::sync::OnceLock<()> = std::sync::OnceLock::new();
    in_modes(&[PLAIN], |s| {
        let (list, gate, data) = (&mut Shared::new(s, 0, 1).at(0), s.user_event(), (&raw const DONE).cast_mut().cast());
        ok!(clEnqueueSVMFree(s.queue, 1, list, Some(freed), data, 1, &gate, null_mut()));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(s.queue));
        assert!(DONE.get().is_some());
    });
}
