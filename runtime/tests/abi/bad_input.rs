//! Each bad argument gets the specification's error and changes nothing.

use crate::harness::*;

const ORIGIN: *const usize = [0usize; 3].as_ptr();

#[test]
fn null_and_mistyped_handles() {
    in_modes(&[PLAIN], |s| {
        let (buffer, event, program) = (s.buffer(&[0]), s.user_event(), s.source("x"));
        for bad in [null_mut(), platform(), s.device, s.context, s.queue, buffer, event, program] {
            let expect = |good, code, outcome: &dyn Fn() -> cl_int| assert!(bad == good || outcome() == code, "{code}");
            expect(s.device, CL_INVALID_DEVICE, &|| cl!(clRetainDevice(bad)));
            expect(s.device, CL_INVALID_DEVICE, &|| create!(clCreateCommandQueue(s.context, bad, 0)).unwrap_err());
            expect(s.context, CL_INVALID_CONTEXT, &|| cl!(clReleaseContext(bad)));
            expect(s.context, CL_INVALID_CONTEXT, &|| create!(clCreateBuffer(bad, 0, 4, null_mut())).unwrap_err());
            expect(s.queue, CL_INVALID_COMMAND_QUEUE, &|| cl!(clFinish(bad)));
            expect(buffer, CL_INVALID_MEM_OBJECT, &|| cl!(clReleaseMemObject(bad)));
            expect(buffer, CL_INVALID_MEM_OBJECT, &|| {
                cl!(clEnqueueCopyBuffer(s.queue, buffer, bad, 0, 0, 4, 0, null(), null_mut()))
            });
            expect(event, CL_INVALID_EVENT, &|| cl!(clWaitForEvents(1, &bad)));
            expect(event, CL_INVALID_EVENT_WAIT_LIST, &|| {
                cl!(clEnqueueMarkerWithWaitList(s.queue, 1, &bad, null_mut()))
            });
            expect(program, CL_INVALID_PROGRAM, &|| build(bad, ""));
            assert_eq!(launch(s.queue, bad, &[1], None), CL_INVALID_KERNEL);
            assert_eq!(cl!(clRetainSampler(bad)), CL_INVALID_SAMPLER);
        }
    });
}

#[test]
fn contexts_and_queues() {
    in_modes(&[PLAIN], |s| {
        let context =
            |list: &[isize], count, data| create!(clCreateContext(list.as_ptr(), count, &s.device, None, data));
        let ours = platform() as isize;
        assert_eq!(context(&[0], 0, null_mut()), Err(CL_INVALID_VALUE));
        assert_eq!(context(&[0], 1, s.queue), Err(CL_INVALID_VALUE));
        assert_eq!(context(&[0x7777, 1, 0], 1, null_mut()), Err(CL_INVALID_PROPERTY));
        assert_eq!(
            context(&[CL_CONTEXT_PLATFORM, ours, CL_CONTEXT_PLATFORM, ours, 0], 1, null_mut()),
            Err(CL_INVALID_PROPERTY)
        );
        assert_eq!(context(&[CL_CONTEXT_PLATFORM, 0, 0], 1, null_mut()), Err(CL_INVALID_PLATFORM));
        assert_eq!(create!(clCreateContextFromType(null(), 1 << 20, None, null_mut())), Err(CL_INVALID_DEVICE_TYPE));
        assert_eq!(create!(clCreateCommandQueue(s.context, s.device, 1 << 20)), Err(CL_INVALID_VALUE));
        let in_order_on_device = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_ON_DEVICE, 0];
        assert_eq!(
            create!(clCreateCommandQueueWithProperties(s.context, s.device, in_order_on_device.as_ptr())),
            Err(CL_INVALID_VALUE)
        );

        let other = Session::new();
        let (buffer, event) = (other.buffer(&[0]), other.user_event());
        assert_eq!(cl!(clEnqueueMigrateMemObjects(s.queue, 1, &buffer, 0, 0, null(), null_mut())), CL_INVALID_CONTEXT);
        assert_eq!(cl!(clEnqueueBarrierWithWaitList(s.queue, 1, &event, null_mut())), CL_INVALID_CONTEXT);
        assert_eq!(cl!(clEnqueueBarrierWithWaitList(s.queue, 1, null(), null_mut())), CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(cl!(clSetUserEventStatus(event, CL_RUNNING)), CL_INVALID_VALUE);
        ok!(clSetUserEventStatus(event, CL_COMPLETE));
        assert_eq!(cl!(clSetUserEventStatus(event, -1)), CL_INVALID_OPERATION);
    });
}

#[test]
fn buffers_and_transfers() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let mut host = [7u8; 512];
        let at: *mut c_void = host.as_mut_ptr().cast();
        for (flags, size, pointer, code) in [
            (0, 0, null_mut(), CL_INVALID_BUFFER_SIZE),
            (0, usize::MAX, null_mut(), CL_INVALID_BUFFER_SIZE),
            (1 << 40, 4, null_mut(), CL_INVALID_VALUE),
            (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, 4, null_mut(), CL_INVALID_VALUE),
            (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR, 4, at, CL_INVALID_VALUE),
            (CL_MEM_COPY_HOST_PTR, 4, null_mut(), CL_INVALID_HOST_PTR),
            (0, 4, at, CL_INVALID_HOST_PTR),
        ] {
            assert_eq!(create!(clCreateBuffer(s.context, flags, size, pointer)), Err(code), "{flags:#x} {size}");
        }
        let contents = Random(1).bytes(512);
        let buffer = s.buffer(&contents);
        let part = sub_buffer(buffer, CL_MEM_HOST_READ_ONLY, s.alignment(), 256).unwrap();
        assert_eq!(sub_buffer(buffer, 0, 4, 4), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
        assert_eq!(sub_buffer(buffer, 0, s.alignment(), usize::MAX), Err(CL_INVALID_VALUE));
        assert_eq!(sub_buffer(buffer, 0, 0, 0), Err(CL_INVALID_BUFFER_SIZE));
        assert_eq!(sub_buffer(part, 0, 0, 4), Err(CL_INVALID_MEM_OBJECT));

        let write = |target, offset, size, from| {
            cl!(clEnqueueWriteBuffer(s.queue, target, CL_TRUE, offset, size, from, 0, null(), null_mut()))
        };
        assert_eq!(write(buffer, 1, 512, at), CL_INVALID_VALUE);
        assert_eq!(write(buffer, usize::MAX, 2, at), CL_INVALID_VALUE);
        assert_eq!(write(buffer, 0, 4, null_mut()), CL_INVALID_VALUE);
        assert_eq!(write(part, 0, 4, at), CL_INVALID_OPERATION);
        let copy =
            |target, from, to| cl!(clEnqueueCopyBuffer(s.queue, buffer, target, from, to, 64, 0, null(), null_mut()));
        assert_eq!(copy(buffer, 0, 63), CL_MEM_COPY_OVERLAP);
        assert_eq!(copy(part, s.alignment(), 0), CL_MEM_COPY_OVERLAP);
        assert_eq!(copy(part, 0, 200), CL_INVALID_VALUE);
        for (pattern, offset, size) in [(3, 0, 6), (256, 0, 256), (4, 2, 4), (4, 0, 6), (4, 512, 4), (0, 0, 4)] {
            assert_eq!(
                cl!(clEnqueueFillBuffer(s.queue, buffer, at, pattern, offset, size, 0, null(), null_mut())),
                CL_INVALID_VALUE
            );
        }
        for (extent, row, slice) in
            [([0, 1, 1], 0, 0), ([8, 2, 1], 4, 0), ([8, 2, 2], 8, 8), ([8, 2, 1], 508, 0), ([2, usize::MAX, 2], 0, 0)]
        {
            let code = cl!(clEnqueueWriteBufferRect(
                s.queue,
                buffer,
                CL_TRUE,
                ORIGIN,
                ORIGIN,
                extent.as_ptr(),
                row,
                slice,
                0,
                0,
                at,
                0,
                null(),
                null_mut()
            ));
            assert_eq!(code, CL_INVALID_VALUE, "{extent:?}");
        }
        let map = |target, flags, size| {
            create!(clEnqueueMapBuffer(s.queue, target, CL_TRUE, flags, 0, size, 0, null(), null_mut()))
        };
        assert_eq!(map(buffer, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION, 4), Err(CL_INVALID_VALUE));
        assert_eq!(map(buffer, CL_MAP_READ, 0), Err(CL_INVALID_VALUE));
        assert_eq!(map(part, CL_MAP_WRITE, 4), Err(CL_INVALID_OPERATION));
        let mapped = map(buffer, CL_MAP_READ, 4).unwrap();
        assert_eq!(cl!(clEnqueueUnmapMemObject(s.queue, buffer, at, 0, null(), null_mut())), CL_INVALID_VALUE);
        assert_eq!(
            cl!(clEnqueueUnmapMemObject(s.queue, buffer, mapped, 1, null(), null_mut())),
            CL_INVALID_EVENT_WAIT_LIST
        );
        assert_eq!(get!(u32, clGetMemObjectInfo(buffer, CL_MEM_MAP_COUNT)), 1);
        assert_eq!(s.read::<u8>(buffer), contents);
    });
}

#[test]
fn kernels_and_ranges() {
    in_modes(&[PLAIN], |s| {
        let kernel = s.kernel("kernel void k(global int *p, local int *l, int n) { l[0] = n; p[0] = l[n & 1]; }", "");
        let program = get!(usize, clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) as cl_program;
        assert_eq!(create!(clCreateKernel(program, c"other".as_ptr())), Err(CL_INVALID_KERNEL_NAME));
        assert_eq!(create!(clCreateKernel(s.source("x"), c"k".as_ptr())), Err(CL_INVALID_PROGRAM_EXECUTABLE));
        assert_eq!(build(program, ""), CL_INVALID_OPERATION);
        let buffer = s.buffer(&[5]);
        let (as_buffer, as_queue): (*const c_void, *const c_void) =
            ((&raw const buffer).cast(), (&raw const s.queue).cast());
        for (index, size, value, code) in [
            (3, 4, as_buffer, CL_INVALID_ARG_INDEX),
            (0, 4, as_buffer, CL_INVALID_ARG_SIZE),
            (0, 8, as_queue, CL_INVALID_MEM_OBJECT),
            (1, 4, as_buffer, CL_INVALID_ARG_VALUE),
            (2, 8, as_buffer, CL_INVALID_ARG_SIZE),
            (2, 4, null(), CL_INVALID_ARG_VALUE),
        ] {
            assert_eq!(cl!(clSetKernelArg(kernel, index, size, value)), code);
        }
        set(kernel, 0, &buffer);
        set(kernel, 2, &2);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_INVALID_KERNEL_ARGS);
        ok!(clSetKernelArg(kernel, 1, usize::MAX, null()));
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_OUT_OF_RESOURCES);
        ok!(clSetKernelArg(kernel, 1, 8, null()));
        assert_eq!(launch(s.queue, kernel, &[1; 4], None), CL_INVALID_WORK_DIMENSION);
        assert_eq!(launch(s.queue, kernel, &[10], Some(&[4])), CL_INVALID_WORK_GROUP_SIZE);
        assert_eq!(launch(s.queue, kernel, &[10], Some(&[0])), CL_INVALID_WORK_GROUP_SIZE);
        assert_eq!(launch(s.queue, kernel, &[64, 64], Some(&[64, 64])), CL_INVALID_WORK_GROUP_SIZE);
        assert_eq!(launch(s.queue, kernel, &[usize::MAX; 3], None), CL_OUT_OF_RESOURCES);
        assert_eq!(
            cl!(clEnqueueNDRangeKernel(s.queue, kernel, 1, &usize::MAX, &2, null(), 0, null(), null_mut())),
            CL_INVALID_GLOBAL_OFFSET
        );
        assert_eq!(launch(s.queue, kernel, &[0], None), CL_SUCCESS);
        assert_eq!(s.read::<i32>(buffer), [5]);
        ok!(clReleaseMemObject(buffer));
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_INVALID_KERNEL_ARGS);
    });
}

#[test]
fn the_contexts_callback_hears_why_a_call_failed() {
    static HEARD: std::sync::Mutex<Vec<String>> = std::sync::Mutex::new(Vec::new());
    unsafe extern "C" fn hear(reason: *const std::ffi::c_char, _: *const c_void, _: usize, _: *mut c_void) {
        HEARD.lock().unwrap().push(unsafe { CStr::from_ptr(reason) }.to_str().unwrap().to_owned());
    }
    in_modes(&[PLAIN], |s| {
        let context = create!(clCreateContext(null(), 1, &s.device, Some(hear), null_mut())).unwrap();
        let buffer = create!(clCreateBuffer(context, 0, 256, null_mut())).unwrap();
        for context in [context, s.context] {
            assert_eq!(create!(clCreateBuffer(context, 1 << 40, 4, null_mut())), Err(CL_INVALID_VALUE));
        }
        assert_eq!(sub_buffer(buffer, 0, 4, 4), Err(CL_MISALIGNED_SUB_BUFFER_OFFSET));
        let expected = [
            "clCreateBuffer: unknown memory flags (error -30)",
            "clCreateSubBuffer: the origin is misaligned (error -13)",
        ];
        assert_eq!(*HEARD.lock().unwrap(), expected);
    });
}
