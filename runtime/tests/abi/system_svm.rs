//! Fine-grain system SVM: kernels use the host's own memory.

use crate::harness::*;

const SYSTEM: Mode = &[("CLINKER_SYSTEM_SVM", "1")];

fn is_advertised(s: &Session) -> bool {
    get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES)) & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM != 0
}

fn declare(kernel: cl_kernel) -> cl_int {
    cl!(clSetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM, 4, [CL_TRUE].as_ptr().cast()))
}

fn check_refused(s: &Session) {
    assert!(!is_advertised(s));
    assert_eq!(declare(s.kernel("kernel void k() {}", "")), CL_INVALID_OPERATION);
}

fn with_system_svm(body: impl FnOnce(&Session)) {
    in_modes(&[SYSTEM], |s| match get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_TYPE)) {
        CL_DEVICE_TYPE_CPU => {
            assert!(is_advertised(s));
            body(s)
        }
        _ => check_refused(s),
    });
}

#[test]
fn it_needs_the_switch_and_a_device_without_memory_of_its_own() {
    in_modes(&[PLAIN, &[SYSTEM, DISCRETE].concat()], check_refused);
}

#[test]
fn a_kernel_follows_pointers_into_the_heap_and_the_stack() {
    #[repr(C)]
    struct Node(Option<Box<Node>>, u8);
    with_system_svm(|s| {
        let kernel = s.kernel(
            "typedef struct Node { global struct Node *next; uchar value; } Node;
            kernel void k(global Node *node) { for (uchar sum = 0; node; node = node->next) node->value = sum += node->value; }",
            "",
        );
        let mut head = (0..50).fold(Node(None, 2), |next, _| Node(Some(Box::new(next)), 2));
        assert_eq!(declare(kernel), CL_SUCCESS);
        let start = (&raw mut head).cast_const().cast();
        ok!(clSetKernelArgSVMPointer(kernel, 0, start));
        ok!(clEnqueueSVMMigrateMem(s.queue, 1, &mut { start }, &16, 0, 0, null(), null_mut()));
        ok!(clEnqueueTask(s.queue, kernel, 0, null(), null_mut()));
        ok!(clFinish(s.queue));
        let values = std::iter::successors(Some(&head), |node| node.0.as_deref()).map(|node| node.1);
        assert!(values.eq((1..=51).map(|count| 2 * count)));
    });
}

#[test]
fn transfers_keep_their_order_with_kernels_that_use_the_same_host_memory() {
    with_system_svm(|s| {
        let kernel = s.kernel("kernel void k(global uint *p) { p[get_global_id(0)] *= 3; }", "");
        let mut words = vec![0u32; 2000];
        let (first, second) = (words.as_mut_ptr().cast::<c_void>(), words.as_mut_ptr().wrapping_add(1000).cast());
        let (buffer, queue) = (s.buffer(&[0u32; 1000]), s.queue);
        let triple = |words: *mut c_void| {
            ok!(clSetKernelArgSVMPointer(kernel, 0, words));
            assert_eq!(launch(queue, kernel, &[1000], None), CL_SUCCESS);
        };
        ok!(clEnqueueSVMMemFill(queue, first, [1u32].as_ptr().cast(), 4, 4000, 0, null(), null_mut()));
        for _ in 0..5 {
            triple(first);
            ok!(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 4000, first, 0, null(), null_mut()));
            ok!(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 4000, second, 0, null(), null_mut()));
            triple(second);
            ok!(clEnqueueSVMMemcpy(queue, CL_FALSE, first, second, 4000, 0, null(), null_mut()));
        }
        ok!(clFinish(queue));
        assert_eq!(words, [3u32.pow(10); 2000]);
    });
}
