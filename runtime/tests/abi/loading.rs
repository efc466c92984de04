//! The ways in which a process gets at the library, and the variables that choose devices.

use crate::harness::*;

fn device_count(kind: cl_device_type) -> Result<u32, cl_int> {
    let mut count = 99;
    match cl!(clGetDeviceIDs(platform(), kind, 0, null_mut(), &mut count)) {
        CL_SUCCESS => Ok(count),
        code => Err(code),
    }
}

#[test]
fn without_a_vulkan_device_there_is_a_platform_and_no_device() {
    if !is_child() {
        rerun(&[("VK_DRIVER_FILES", "/no/such/driver.json"), ("CLINKER_VALIDATE", "0")]);
        rerun(&[("CLINKER_DEVICES", "no such device")]);
        return;
    }
    assert_eq!(text!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME)), "Clinker");
    assert!(text!(clGetPlatformInfo(platform(), CL_PLATFORM_VERSION)).starts_with("OpenCL 3."));
    assert_eq!(device_count(CL_DEVICE_TYPE_ALL), Err(CL_DEVICE_NOT_FOUND));
    assert_eq!(
        create!(clCreateContextFromType(null(), CL_DEVICE_TYPE_DEFAULT, None, null_mut())),
        Err(CL_DEVICE_NOT_FOUND)
    );
}

#[test]
fn a_cpu_can_pass_for_a_gpu() {
    in_modes(&[&[("CLINKER_CPU_AS_GPU", "1")]], |_| {
        assert_eq!(device_count(CL_DEVICE_TYPE_CPU), Err(CL_DEVICE_NOT_FOUND));
        assert_eq!(device_count(CL_DEVICE_TYPE_GPU), device_count(CL_DEVICE_TYPE_ALL));
    });
}

#[test]
fn the_dispatch_table_serves_loaders_of_both_versions() {
    in_modes(&[PLAIN], |s| {
        let table = unsafe { &**s.queue.cast::<*const cl_icd::cl_icd_dispatch>() };
        for tagged in [table.clGetPlatformIDs.unwrap() as usize, table.clUnloadCompiler.unwrap() as usize] {
            assert_eq!(&tagged.to_be_bytes(), b"OPENCL31");
        }
        let mut references = 0u32;
        let (query, out) = (table.clGetContextInfo.unwrap(), (&raw mut references).cast());
        assert_eq!(unsafe { table.clRetainContext.unwrap()(s.context) }, CL_SUCCESS);
        assert_eq!(unsafe { query(s.context, CL_CONTEXT_REFERENCE_COUNT, 4, out, null_mut()) }, CL_SUCCESS);
        assert_eq!(references, 2);

        type Lookup = unsafe extern "system" fn(cl_platform_id, *const std::ffi::c_char) -> usize;
        type SetData = unsafe extern "system" fn(cl_platform_id, usize) -> cl_int;
        let extension = |name: &CStr| cl!(clGetExtensionFunctionAddress(name.as_ptr()));
        assert!(extension(c"clNoSuchFunctionKHR").is_null());
        let lookup: Lookup = unsafe { std::mem::transmute(extension(c"clIcdGetFunctionAddressForPlatformKHR")) };
        for (name, slot) in [
            (c"clFinish", table.clFinish.unwrap() as usize),
            (c"clEnqueueBarrierWithWaitList", table.clEnqueueBarrierWithWaitList.unwrap() as usize),
            (c"clCreatePipe", table.clCreatePipe.unwrap() as usize),
            (c"clGetKernelSuggestedLocalWorkSize", table.clGetKernelSuggestedLocalWorkSize.unwrap() as usize),
        ] {
            assert_eq!(unsafe { lookup(platform(), name.as_ptr()) }, slot, "{name:?}");
        }
        let set_data: SetData = unsafe { std::mem::transmute(extension(c"clIcdSetPlatformDispatchDataKHR")) };
        assert_eq!(unsafe { set_data(platform(), 0xDA7A) }, CL_SUCCESS);
        let later = Session::new();
        for object in [platform(), later.device, later.context, later.queue, later.buffer(&[0]), later.user_event()] {
            assert_eq!(unsafe { object.cast::<usize>().add(1).read() }, 0xDA7A);
        }
    });
}

#[test]
fn a_process_may_exit_with_work_in_flight() {
    if !is_child() {
        return (0..12).for_each(|launches| drop(rerun(&[("LAUNCHES", &(1 + 20 * launches).to_string())])));
    }
    let s = Session::new();
    let kernel = s.kernel("kernel void k(global uint *p) { p[get_global_id(0)] += 1; }", "");
    let (buffer, launches) = (s.buffer(&[0u32; 4096]), std::env::var("LAUNCHES").unwrap().parse::<usize>().unwrap());
    set(kernel, 0, &buffer);
    for _ in 0..launches {
        assert_eq!(launch(s.queue, kernel, &[4096], None), CL_SUCCESS);
        ok!(clFlush(s.queue));
    }
    // Releasing the queue sets a thread of ours waiting in the driver.
    if launches % 40 == 1 {
        ok!(clReleaseCommandQueue(s.queue));
    }
}

#[test]
fn an_exit_handler_may_release_objects_after_the_driver_is_gone() {
    static OBJECTS: std::sync::OnceLock<[usize; 2]> = std::sync::OnceLock::new();
    extern "C" fn release() {
        let [kernel, buffer] = *OBJECTS.get().unwrap();
        ok!(clReleaseKernel(kernel as cl_kernel));
        ok!(clReleaseMemObject(buffer as cl_mem));
        println!("released");
    }
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    if !is_child() {
        return assert!(rerun(PLAIN).contains("released\n"));
    }
    // Registered before Vulkan is loaded, as a static object's destructor is.
    atexit(release);
    let s = Session::new();
    let (kernel, buffer) = (s.kernel("kernel void k(global uint *p) { *p += 1; }", ""), s.buffer(&[0u32]));
    set(kernel, 0, &buffer);
    assert_eq!((launch(s.queue, kernel, &[1], None), s.read::<u32>(buffer)), (CL_SUCCESS, vec![1]));
    OBJECTS.set([kernel as usize, buffer as usize]).unwrap();
}

#[cfg(unix)]
#[test]
fn a_forked_child_gets_errors_and_leaves_its_parent_working() {
    unsafe extern "C" {
        fn fork() -> i32;
        fn waitpid(child: i32, status: *mut i32, options: i32) -> i32;
        safe fn alarm(seconds: u32) -> u32;
        safe fn _exit(code: i32) -> !;
    }
    in_modes(&[PLAIN], |s| {
        let (kernel, buffer) = (s.kernel("kernel void k(global uint *p) { *p += 1; }", ""), s.buffer(&[0u32]));
        set(kernel, 0, &buffer);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        let child = unsafe { fork() };
        if child == 0 {
            alarm(60);
            let codes =
                [launch(s.queue, kernel, &[1], None), cl!(clFinish(s.queue)), cl!(clReleaseCommandQueue(s.queue))];
            _exit((codes != [CL_OUT_OF_RESOURCES, CL_OUT_OF_RESOURCES, CL_SUCCESS]).into());
        }
        let mut status = -1;
        assert_eq!((unsafe { waitpid(child, &mut status, 0) }, status), (child, 0));
        assert_eq!(s.read::<u32>(buffer), [1]);
    });
}
