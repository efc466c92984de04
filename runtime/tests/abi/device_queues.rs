//! Kernels that enqueue blocks.

use crate::harness::*;

const DEFAULT: u64 = CL_QUEUE_ON_DEVICE_DEFAULT;
const COMMON: &str = "#define Q get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL\n#define ONE ndrange_1D(1)\n";

fn device_queue(s: &Session, device: cl_device_id, more: u64, bytes: u64) -> Result<cl_command_queue, cl_int> {
    let properties = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | more;
    let list = [CL_QUEUE_PROPERTIES.into(), properties, CL_QUEUE_SIZE.into(), bytes, 0];
    create!(clCreateCommandQueueWithProperties(s.context, device, list.as_ptr()))
}

/// The kernel `k`, with `words` zeros as its first argument.
fn prepare(s: &Session, source: &str, options: &str, words: usize) -> (cl_kernel, cl_mem) {
    let kernel = s.kernel(&format!("{COMMON}{source}"), &format!("-cl-std=CL3.0 {options}"));
    let out = s.buffer(&vec![0i32; words]);
    set(kernel, 0, &out);
    (kernel, out)
}

fn results(s: &Session, source: &str, options: &str, items: usize, words: usize) -> Vec<i32> {
    let (kernel, out) = prepare(s, source, options, words);
    assert_eq!(launch(s.queue, kernel, &[items], None), CL_SUCCESS);
    s.read(out)
}

fn start(queue: cl_command_queue, kernel: cl_kernel, waits: &[cl_event]) -> cl_event {
    let (mut event, list) = (null_mut(), if waits.is_empty() { null() } else { waits.as_ptr() });
    ok!(clEnqueueTask(queue, kernel, waits.len() as u32, list, &mut event));
    event
}

#[test]
fn a_launch_completes_with_all_of_its_descendants() {
    in_modes(&[PLAIN, TWO_DISCRETE, MASKED], |s| {
        // A merge sort: each block enqueues its two halves, and a merge that waits for both.
        let source = "
            void sort(global int *data, global int *spare, int count) {
                if (count < 2) return;
                int split = count / 2;
                clk_event_t halves[2];
                enqueue_kernel(Q, ONE, 0, NULL, &halves[0], ^{ sort(data, spare, split); });
                enqueue_kernel(Q, ONE, 0, NULL, &halves[1], ^{ sort(data + split, spare + split, count - split); });
                enqueue_kernel(Q, ONE, 2, halves, NULL, ^{
                    for (int to = 0, a = 0, b = split; to < count; to++)
                        spare[to] = b == count || (a < split && data[a] <= data[b]) ? data[a++] : data[b++];
                    enqueue_kernel(Q, ndrange_1D(count), ^{ data[get_global_id(0)] = spare[get_global_id(0)]; });
                });
                release_event(halves[0]);
                release_event(halves[1]);
            }
            kernel void k(global int *spare, global int *data, int count) { sort(data, spare, count); }";
        let mut numbers: Vec<i32> = (0..300).scan(Random(9), |random, _| Some(random.next() as i32)).collect();
        let ((kernel, spare), data) = (prepare(s, source, "", numbers.len()), s.buffer(&numbers));
        set(kernel, 1, &data);
        set(kernel, 2, &(numbers.len() as i32));
        let on_device = device_queue(s, *s.devices.last().unwrap(), DEFAULT, 1 << 20).unwrap();
        let (queue, gate) = (s.other_queue(CL_QUEUE_PROFILING_ENABLE), s.user_event());
        let event = start(queue, kernel, &[gate]);
        // The launch needs none of these any more.
        ok!(clReleaseCommandQueue(on_device));
        ok!(clReleaseMemObject(spare));
        ok!(clReleaseKernel(kernel));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clWaitForEvents(1, &event));
        numbers.sort_unstable();
        assert_eq!(s.read::<i32>(data), numbers);
        let moments = [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_COMPLETE];
        let [started, ended, complete] = moments.map(|name| get!(u64, clGetEventProfilingInfo(event, name)));
        assert!(started <= ended && ended < complete, "{started} {ended} {complete}");
    });
}

#[test]
fn a_block_has_its_range_its_captures_and_its_local_memory() {
    in_modes(&[PLAIN, MASKED], |s| {
        device_queue(s, s.device, DEFAULT, 1 << 16).unwrap();
        let source = "
            typedef struct { char tag; long16 wide; short rest[70]; } Large;
            global int bias = 1000;
            kernel void k(global int *out) {
                Large large = {3, (long16)(20), {0}};
                large.rest[69] = 100;
                size_t offset[] = {5, 7}, size[] = {10, 2}, group[] = {4, 1};
                enqueue_kernel(Q, ndrange_2D(offset, size, group), ^(local void *first, local void *second) {
                    local char *bytes = first;
                    local int *words = second;
                    int own = get_local_id(0), other = get_local_size(0) - 1 - own;
                    bytes[own] = get_global_id(0), words[own] = get_global_id(1) * 10000;
                    barrier(CLK_LOCAL_MEM_FENCE);
                    out[get_global_linear_id()] = bytes[other] + words[other] + large.tag * large.wide.sf + large.rest[69] + bias;
                }, 4u, 16u);
            }";
        let row = |y: i32| [8, 7, 6, 5, 12, 11, 10, 9, 14, 13].map(|x| x + y * 10_000 + 1160);
        assert_eq!(results(s, source, "", 1, 20), [row(7), row(8)].concat());
    });
}

#[test]
fn blocks_hand_down_images_samplers_and_pipes() {
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        use crate::images::{PLANE, WORDS};
        device_queue(s, *s.devices.last().unwrap(), DEFAULT, 4096).unwrap();
        let source =
            "kernel void k(global int *out, read_only image2d_t unused, read_only image2d_t from, sampler_t given,
                                    write_only image2d_t to, write_only pipe int widths) {
            sampler_t declared = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
            enqueue_kernel(Q, ONE, ^{
                int width = get_image_width(from);
                *out = write_pipe(widths, &width) + get_pipe_num_packets(widths) * width;
                enqueue_kernel(Q, ndrange_1D(width), ^{
                    int2 at = (int2)(get_global_id(0), 0), next = at + (int2)(1, 0);
                    write_imageui(to, at, 100 * read_imageui(from, given, next) + read_imageui(from, declared, next));
                });
            });
        }";
        let (kernel, out) = prepare(s, source, "", 1);
        let [unused, from, to] = [[9u32; 3], [1, 2, 3], [0; 3]].map(|texels| s.image(PLANE, WORDS, [3, 1, 1], &texels));
        let sampler = create!(clCreateSampler(s.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST));
        let pipe = create!(clCreatePipe(s.context, 0, 4, 1, null()));
        for (index, object) in (1..).zip([unused, from, sampler.unwrap(), to, pipe.unwrap()]) {
            set(kernel, index, &object);
        }
        let event = start(s.other_queue(0), kernel, &[]);
        ok!(clReleaseMemObject(from));
        ok!(clWaitForEvents(1, &event));
        assert_eq!((s.read::<i32>(out), s.read_image::<u32>(to, [3, 1, 1])), (vec![3], vec![202, 303, 300]));
    });
}

#[test]
fn a_full_queue_refuses_blocks_and_runs_the_others() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        let source = "kernel void k(global int *out) {
            global int *own = out + 2 * get_global_id(0);
            clk_event_t event = CLK_NULL_EVENT;
            own[0] = enqueue_kernel(Q, ONE, 0, NULL, &event, ^{ own[1]++; });
            if (is_valid_event(event) != (own[0] == CLK_SUCCESS)) own[0] = 1;
        }";
        for (options, failure) in [("", -101), ("-g", -161)] {
            let words = results(s, source, options, 500, 1000);
            let count = |outcome: [i32; 2]| words.as_chunks().0.iter().filter(|&&one| one == outcome).count();
            assert!(count([0, 1]) >= 16 && count([failure, 0]) > 400, "{words:?}");
            assert_eq!(count([0, 1]) + count([failure, 0]), 500);
        }
        // The room and the events come back, however long the chain.
        let source = "
            void step(global int *out) {
                if (++out[0] == 40) return;
                for (int i = 0; i < 1000; i++) {
                    clk_event_t event = create_user_event();
                    out[1] += is_valid_event(event);
                    release_event(event);
                }
                enqueue_kernel(Q, ONE, ^{ step(out); });
            }
            kernel void k(global int *out) { step(out); }";
        assert_eq!(results(s, source, "", 1, 2), [40, 39_000]);
    });
}

#[test]
fn a_block_gets_the_sub_groups_that_its_parent_was_told_of() {
    in_modes(&[PLAIN], |s| {
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        let source = "kernel void k(global int *out) {
            out += 2 * get_global_id(0);
            ndrange_t range = ndrange_1D((int[]){1, 64, 96, 1000}[get_global_id(0)]);
            void (^block)(void) = ^{ if (get_global_id(0) == 0) out[1] = get_num_sub_groups() + sub_group_broadcast(0, 0); };
            out[0] = get_kernel_sub_group_count_for_ndrange(range, block);
            enqueue_kernel(Q, range, block);
        }";
        for options in ["", "-cl-uniform-work-group-size", "-cl-std=CL2.0"].iter().filter(|_| !is_masked("sub_groups"))
        {
            let counts = results(s, source, options, 4, 8);
            assert!(counts.chunks(2).all(|pair| pair[0] == pair[1] && pair[0] > 0), "{options}: {counts:?}");
        }
    });
}

#[test]
fn an_endless_chain_lets_other_queues_work() {
    in_modes(&[DISCRETE], |s| {
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        let source = "
            void spin(volatile global int *out) { if (!out[0]) enqueue_kernel(Q, ONE, ^{ spin(out); }); }
            kernel void k(global int *out) { spin(out); }";
        // A write this large needs a thread of the driver's too.
        let (ones, mut written) = (vec![1i32; 4 << 20], null_mut());
        let (kernel, out) = prepare(s, source, "", ones.len());
        let (chain, bytes) = (start(s.other_queue(0), kernel, &[]), size_of_val(&ones[..]));
        ok!(clEnqueueWriteBuffer(s.queue, out, CL_FALSE, 0, bytes, ones.as_ptr().cast(), 0, null(), &mut written));
        ok!(clWaitForEvents(2, [written, chain].as_ptr()));
    });
}

#[test]
fn a_bad_enqueue_names_its_cause() {
    in_modes(&[PLAIN], |s| {
        let source = "kernel void k(global int *out) {
            void (^block)(void) = ^{ out[9] = 1; };
            void (^with_local)(local void *) = ^(local void *memory) { out[9] = 1; };
            clk_event_t released = create_user_event(), event;
            release_event(released);
            out[0] = get_default_queue() == CLK_NULL_QUEUE;
            out[1] = enqueue_kernel(CLK_NULL_QUEUE, 0, ONE, block);
            out[2] = enqueue_kernel(Q, ndrange_1D(1 << 20, get_kernel_work_group_size(block) * 2), block);
            out[3] = enqueue_kernel(Q, ndrange_1D(10, 4), block);
            out[4] = enqueue_kernel(Q, ONE, 1, NULL, NULL, block);
            out[5] = enqueue_kernel(Q, ONE, 1, &released, NULL, block);
            out[6] = enqueue_kernel(Q, ONE, with_local, 0u);
            out[7] = enqueue_kernel(Q, ONE, ^(local void *a, local void *b) { out[9] = 1; }, LOCAL - 4u, 4u);
            out[8] = enqueue_marker(get_default_queue(), 0, NULL, &event);
        }";
        let local_bytes = get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_LOCAL_MEM_SIZE));
        let run = || results(s, source, &format!("-g -cl-uniform-work-group-size -DLOCAL={local_bytes}"), 1, 10);
        assert_eq!(run(), [1, -102, -102, -102, -102, -102, -102, -102, -102, 0]);
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        assert_eq!(run(), [0, -102, -160, -160, -57, -57, -51, -5, -57, 0]);
    });
}

#[test]
fn an_event_that_fails_or_is_never_set_fails_the_launch() {
    in_modes(&[PLAIN], |s| {
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        let source = "kernel void k(global int *out, int status) {
            clk_event_t gate = create_user_event(), marker;
            enqueue_marker(get_default_queue(), 1, &gate, &marker);
            enqueue_kernel(Q, ONE, 1, &marker, NULL, ^{ out[0] = out[1]; });
            enqueue_kernel(Q, ONE, ^{ out[1] = 5; if (status <= 0) set_user_event_status(gate, status); });
        }";
        for (set_to, ends_as, waiter_saw) in
            [(0, CL_COMPLETE, 5), (-3, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, 0), (1, CL_OUT_OF_RESOURCES, 0)]
        {
            let (kernel, out) = prepare(s, source, "", 2);
            set(kernel, 1, &set_to);
            let event = start(s.other_queue(0), kernel, &[]);
            assert_eq!(cl!(clWaitForEvents(1, &event)) == CL_SUCCESS, ends_as == CL_COMPLETE);
            assert_eq!((status(event), s.read::<i32>(out)), (ends_as, vec![waiter_saw, 5]));
        }
    });
}

#[test]
fn the_times_of_a_block_are_captured_before_or_after_it_runs() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        device_queue(s, s.device, DEFAULT | CL_QUEUE_PROFILING_ENABLE, 4096).unwrap();
        let source = "kernel void k(global ulong *out) {
            clk_event_t events[2];
            for (int i = 0; i < 2; i++)
                enqueue_kernel(Q, ONE, 0, NULL, &events[i], ^{ enqueue_kernel(Q, ONE, ^{ out[4 + i] = 1; }); });
            capture_event_profiling_info(events[0], CLK_PROFILING_COMMAND_EXEC_TIME, out);
            clk_event_t second = events[1];
            enqueue_kernel(Q, ONE, 2, events, NULL, ^{
                capture_event_profiling_info(second, CLK_PROFILING_COMMAND_EXEC_TIME, out + 2);
                out[6] = out[1] > 0 && out[3] > 0;
            });
        }";
        let (kernel, out) = prepare(s, source, "", 14);
        start(s.queue, kernel, &[]);
        let out = s.read::<u64>(out);
        assert!(out[..4].chunks(2).all(|times| 0 < times[0] && times[0] < times[1] && times[1] < 1 << 36), "{out:?}");
        assert_eq!(out[4..], [1; 3]);
    });
}

#[test]
fn the_default_queue_is_shared_and_can_be_replaced() {
    in_modes(&[PLAIN], |s| {
        let default_queue = || get!(usize, clGetCommandQueueInfo(s.queue, CL_QUEUE_DEVICE_DEFAULT)) as cl_command_queue;
        assert_eq!(default_queue(), null_mut());
        assert_eq!(device_queue(s, s.device, 0, u32::MAX.into()), Err(CL_INVALID_VALUE));
        let [first, again, second] = [DEFAULT, DEFAULT, 0].map(|more| device_queue(s, s.device, more, 4096).unwrap());
        assert_eq!([again, default_queue()], [first; 2]);
        assert_eq!(get!(u32, clGetCommandQueueInfo(first, CL_QUEUE_REFERENCE_COUNT)), 2);
        assert_eq!(cl!(clSetDefaultDeviceCommandQueue(s.context, s.device, s.queue)), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(cl!(clFinish(first)), CL_INVALID_COMMAND_QUEUE);

        let source = "kernel void k(global int *out, queue_t queue) {
            int is_default = queue == get_default_queue();
            enqueue_kernel(queue, CLK_ENQUEUE_FLAGS_NO_WAIT, ONE, ^{ *out = 10 + is_default; });
        }";
        let (kernel, out) = prepare(s, source, "", 1);
        let program = get!(usize, clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) as cl_program;
        assert_eq!(text!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)), "k");
        assert_eq!(cl!(clSetKernelArg(kernel, 1, 8, std::ptr::from_ref(&s.queue).cast())), CL_INVALID_DEVICE_QUEUE);
        set(kernel, 1, &second);
        for (queue, expected) in [(first, 10), (second, 11)] {
            ok!(clSetDefaultDeviceCommandQueue(s.context, s.device, queue));
            start(s.queue, kernel, &[]);
            assert_eq!((default_queue(), s.read::<i32>(out)), (queue, vec![expected]));
        }
    });
}

#[test]
fn opencl_c_2_is_compiled_where_all_of_it_is_there() {
    in_modes(&[PLAIN, MASKED], |s| {
        let program =
            s.source("kernel void k(global uint *out) { *out = ^(uint x) { return x + 1; }(__OPENCL_C_VERSION__); }");
        if text!(clGetDeviceInfo(s.device, CL_DEVICE_OPENCL_C_VERSION)).starts_with("OpenCL C 2.0") {
            assert_eq!(build(program, "-cl-std=CL2.0"), CL_SUCCESS, "{}", s.log(program));
            assert_eq!(s.results(program, 1), [201]);
        } else {
            assert!(is_masked("sub_groups"));
            assert_eq!(build(program, "-cl-std=CL2.0"), CL_BUILD_PROGRAM_FAILURE);
            assert!(s.log(program).contains("does not support OpenCL C 2.0"));
        }
    });
}

/// Only IL brings most of SPIR-V's own instructions, a range as a value, and a literal of any shape.
#[test]
fn spirv_enqueue_instructions_run() {
    const TEXT: &str = r#"
        OpCapability Addresses OpCapability Kernel OpCapability DeviceEnqueue OpCapability GenericPointer
        OpCapability Int8 OpCapability Int64
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"  OpEntryPoint Kernel %block "block"
        %void = OpTypeVoid  %byte = OpTypeInt 8 0  %int = OpTypeInt 32 0  %long = OpTypeInt 64 0
        %zero = OpConstant %int 0  %one = OpConstant %int 1  %three = OpConstant %int 3  %eight = OpConstant %int 8
        %none = OpConstant %long 0  %seven = OpConstant %long 7  %device = OpConstant %int 1
        %queue = OpTypeQueue  %event = OpTypeDeviceEvent
        %sizes = OpTypeArray %long %three  %ndrange = OpTypeStruct %int %sizes %sizes %sizes
        %global = OpTypePointer CrossWorkgroup %int  %bytes = OpTypePointer Generic %byte
        %own_literal = OpTypePointer Function %global  %literal = OpTypePointer Generic %global
        %own_event = OpTypePointer Function %event  %events = OpTypePointer Generic %event
        %no_events = OpConstantNull %events
        %k_type = OpTypeFunction %void %global  %block_type = OpTypeFunction %void %bytes

        %block = OpFunction %void None %block_type
        %captures = OpFunctionParameter %bytes
        %block_entry = OpLabel
        %typed = OpBitcast %literal %captures  %counter = OpLoad %global %typed
        %before = OpAtomicIIncrement %int %counter %device %zero
        OpReturn OpFunctionEnd

        %k = OpFunction %void None %k_type
        %out = OpFunctionParameter %global
        %entry = OpLabel
        %captured = OpVariable %own_literal Function  %kept = OpVariable %own_event Function
        OpStore %captured %out
        %generic = OpPtrCastToGeneric %literal %captured  %param = OpBitcast %bytes %generic
        %gate = OpCreateUserEvent %event  OpStore %kept %gate  %waits = OpPtrCastToGeneric %events %kept
        %q = OpGetDefaultQueue %queue  %range = OpBuildNDRange %ndrange %seven %none %none
        %code = OpEnqueueKernel %int %q %zero %range %one %waits %no_events %block %param %eight %eight
        OpSetUserEventStatus %gate %code  OpReleaseEvent %gate
        OpReturn OpFunctionEnd"#;
    in_modes(&[PLAIN], |s| {
        device_queue(s, s.device, DEFAULT, 4096).unwrap();
        let (kernel, out) = (s.assemble(TEXT), s.buffer(&[0]));
        set(kernel, 0, &out);
        start(s.queue, kernel, &[]);
        assert_eq!(s.read::<i32>(out), [7]);
    });
}
