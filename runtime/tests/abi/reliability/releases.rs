//! Releasing objects in any order, and the library itself.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{ADD, has_images, image, short_or_full};
use crate::harness::*;

type Release = Box<dyn FnOnce()>;

extern "C" fn release_all(_: cl_event, _: cl_int, releases: *mut c_void) {
    unsafe { Box::from_raw(releases.cast::<Vec<Release>>()) }.into_iter().for_each(|release| release());
}

extern "C" fn count(_: *mut c_void, counter: *mut c_void) {
    unsafe { &*counter.cast::<AtomicUsize>() }.fetch_add(1, SeqCst);
}

/// Enqueues work behind a user event, then releases each object while it waits, while it runs, or in its callback.
pub fn release_in_random_order(random: &mut Random, launches: bool) {
    let (s, destroyed) = (Session::new(), AtomicUsize::new(0));
    let counter = (&raw const destroyed).cast_mut().cast();
    let Session { context, queue, .. } = s;
    let (program, buffer, gate) = (s.source(ADD), s.buffer(&[1u32; 128]), s.user_event());
    assert_eq!(build(program, ""), CL_SUCCESS);
    let (kernel, part) =
        (create!(clCreateKernel(program, c"k".as_ptr())).unwrap(), sub_buffer(buffer, 0, 256, 256).unwrap());
    let mut memories = vec![buffer, part];
    let (mut launched, mut read, mut result) = (null_mut(), null_mut(), [0u32; 64]);
    let to = result.as_mut_ptr().cast();
    set(kernel, 0, &part);
    set(kernel, 1, &2u32);
    match launches {
        true => ok!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &64, null(), 1, &gate, &mut launched)),
        false => ok!(clEnqueueFillBuffer(queue, part, [3u32].as_ptr().cast(), 4, 0, 256, 1, &gate, &mut launched)),
    }
    if has_images(s.device) {
        let (picture, origin, region) = (image(context, 4).unwrap(), [0; 3], [4, 4, 1]);
        ok!(clEnqueueCopyBufferToImage(
            queue,
            part,
            picture,
            0,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            null(),
            null_mut()
        ));
        ok!(clEnqueueReadImage(
            queue,
            picture,
            CL_FALSE,
            origin.as_ptr(),
            region.as_ptr(),
            0,
            0,
            to,
            0,
            null(),
            &mut read
        ));
        memories.push(picture);
    } else {
        ok!(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 256, 256, to, 0, null(), &mut read));
    }
    ok!(clFlush(queue));
    ok!(clSetContextDestructorCallback(context, Some(count), counter));

    let mut releases: Vec<Release> = vec![
        Box::new(move || ok!(clReleaseContext(context))),
        Box::new(move || ok!(clReleaseCommandQueue(queue))),
        Box::new(move || ok!(clReleaseProgram(program))),
        Box::new(move || ok!(clReleaseKernel(kernel))),
        Box::new(move || ok!(clReleaseEvent(launched))),
        Box::new(move || ok!(clReleaseEvent(read))),
    ];
    for &memory in &memories {
        ok!(clSetMemObjectDestructorCallback(memory, Some(count), counter));
        releases.push(Box::new(move || ok!(clReleaseMemObject(memory))));
    }
    let mut groups: [Vec<Release>; 3] = Default::default();
    while !releases.is_empty() {
        groups[random.below(3)].push(releases.swap_remove(random.below(releases.len())));
    }
    let [waiting, running, in_callback] = groups;
    ok!(clSetEventCallback(read, CL_COMPLETE, Some(release_all), Box::into_raw(Box::new(in_callback)).cast()));
    waiting.into_iter().for_each(|release| release());
    assert_eq!(destroyed.load(SeqCst), 0, "an object was destroyed before the commands that use it ran");
    ok!(clSetUserEventStatus(gate, CL_COMPLETE));
    ok!(clReleaseEvent(gate));
    running.into_iter().for_each(|release| release());
    eventually("the context and its memory were destroyed", || destroyed.load(SeqCst) == memories.len() + 1);
    assert_eq!(unsafe { (&raw const result).read_volatile() }, [3; 64]);
}

#[test]
fn objects_may_be_released_in_any_order_and_in_callbacks() {
    in_modes(MEMORY_KINDS, |_| {
        let mut random = Random(1);
        (0..short_or_full(60, 600)).for_each(|_| release_in_random_order(&mut random, true));
    });
}

#[test]
fn the_library_may_be_closed_with_work_in_flight_and_opened_again() {
    static COMPLETED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn completed(_: cl_event, status: cl_int, _: *mut c_void) {
        COMPLETED.fetch_add((status == CL_COMPLETE).into(), SeqCst);
    }
    fn find<F: Copy>(library: &libloading::Library, name: &str, _: fn(&cl_icd::cl_icd_dispatch) -> Option<F>) -> F {
        *unsafe { library.get::<F>(name.as_bytes()) }.unwrap()
    }
    if !is_child() {
        return drop(rerun(PLAIN));
    }
    // The harness's own handle would keep the library open.
    run_child(|| {
        for round in 1..=5u32 {
            let library = unsafe { libloading::Library::new(library_path()) }.unwrap();
            macro_rules! call {
                ($name:ident $arguments:tt) => {{
                    let function = find(&library, stringify!($name), |table| table.$name);
                    unsafe { function $arguments }
                }};
            }
            let (mut platform, mut device, mut event, mut result) =
                (null_mut(), null_mut(), null_mut(), vec![0u32; 1 << 20]);
            let (bytes, pattern, to) = (4 * result.len(), (&raw const round).cast(), result.as_mut_ptr().cast());
            call!(clGetPlatformIDs(1, &mut platform, null_mut()));
            call!(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
            let context = call!(clCreateContext(null(), 1, &device, None, null_mut(), null_mut()));
            let queue = call!(clCreateCommandQueue(context, device, 0, null_mut()));
            let buffer = call!(clCreateBuffer(context, 0, bytes, null_mut(), null_mut()));
            call!(clEnqueueFillBuffer(queue, buffer, pattern, 4, 0, bytes, 0, null(), null_mut()));
            call!(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, to, 0, null(), &mut event));
            call!(clSetEventCallback(event, CL_COMPLETE, Some(completed), null_mut()));
            call!(clFlush(queue));
            library.close().unwrap();
            eventually("the read completed", || COMPLETED.load(SeqCst) == round as usize);
            assert!(result.iter().all(|&word| word == round));
        }
    });
}
