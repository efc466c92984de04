//! Objects that the application lets go of while commands still need them.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

#[test]
fn an_unmap_keeps_the_mapped_memory_for_the_commands_before_it() {
    static DESTROYED: AtomicBool = AtomicBool::new(false);
    unsafe extern "C" fn note(_: cl_mem, _: *mut c_void) {
        DESTROYED.store(true, SeqCst);
    }
    in_modes(MEMORY_KINDS, |s| {
        let bytes = Random(1).bytes(4096);
        let (source, target, gate) = (s.buffer(&bytes), s.buffer(&[0u8; 4096]), s.user_event());
        ok!(clSetMemObjectDestructorCallback(source, Some(note), null_mut()));
        let mapped =
            create!(clEnqueueMapBuffer(s.queue, source, CL_TRUE, CL_MAP_READ, 0, 4096, 0, null(), null_mut())).unwrap();
        ok!(clEnqueueWriteBuffer(s.queue, target, CL_FALSE, 0, 4096, mapped, 1, &gate, null_mut()));
        ok!(clEnqueueUnmapMemObject(s.queue, source, mapped, 0, null(), null_mut()));
        ok!(clReleaseMemObject(source));
        assert!(!DESTROYED.load(SeqCst));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(s.read::<u8>(target), bytes);
    });
}

#[test]
fn the_applications_memory_is_its_own_again_after_a_blocking_write_and_a_release() {
    #[repr(align(4096))]
    struct Page([u8; 4096]);
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (mut page, other, busy) = (Box::new(Page([0; 4096])), s.other_queue(0), s.buffer(&[0u32; 4]));
        let host = page.0.as_mut_ptr();
        let buffer = create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 4096, host.cast())).unwrap();
        ok!(clEnqueueFillBuffer(other, busy, [1u32].as_ptr().cast(), 4, 0, 16, 0, null(), null_mut()));
        ok!(clEnqueueWriteBuffer(s.queue, buffer, CL_TRUE, 0, 64, [1u8; 64].as_ptr().cast(), 0, null(), null_mut()));
        ok!(clReleaseMemObject(buffer));
        unsafe { host.write_volatile(2) };
        ok!(clFinish(other));
        assert_eq!(unsafe { host.read_volatile() }, 2);
    });
}

#[test]
fn commands_go_on_waiting_for_a_released_user_event() {
    in_modes(&[&[("CLINKER_VALIDATE", "0")]], |s| {
        let (gate, mut last) = (s.user_event(), null_mut());
        ok!(clEnqueueMarkerWithWaitList(s.queue, 1, &gate, null_mut()));
        (0..50_000).for_each(|_| ok!(clEnqueueBarrier(s.queue)));
        ok!(clReleaseEvent(gate));
        ok!(clEnqueueMarker(s.queue, &mut last));
        assert_eq!(status(last), CL_QUEUED);
    });
}
