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
