//! Semaphores from and to sync files. Only a driver can make those, so a pipe stands in: it too polls as readable.

use std::io::{PipeWriter, Write};
use std::os::fd::IntoRawFd;

use crate::harness::*;
use crate::semaphores::{is_signalled, semaphore, signal, wait};

const SYNC_FILE: u32 = CL_SEMAPHORE_HANDLE_SYNC_FD_KHR;

/// A descriptor, and what signals it.
fn fence() -> (i32, PipeWriter) {
    let (reader, writer) = std::io::pipe().unwrap();
    (reader.into_raw_fd(), writer)
}

fn import(s: &Session, descriptor: i32) -> Result<*mut c_void, cl_int> {
    semaphore(s, &[SYNC_FILE.into(), descriptor as u64])
}

fn import_again(semaphore: *mut c_void, descriptor: i32) -> cl_int {
    extension!(clReImportSemaphoreSyncFdKHR(semaphore, NONE, descriptor))
}

fn increment(s: &Session) -> (cl_kernel, cl_mem) {
    let (kernel, buffer) = (s.kernel("kernel void k(global uint *p) { *p += 1; }", ""), s.buffer(&[0u32]));
    set(kernel, 0, &buffer);
    (kernel, buffer)
}

#[test]
fn a_wait_holds_only_its_own_queue_until_the_file_is_signalled() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        if is_masked("external_descriptors") {
            return assert_eq!(import(s, -1), Err(CL_INVALID_DEVICE));
        }
        let ((kernel, buffer), waiter, frame) = (increment(s), s.other_queue(0), import(s, -1).unwrap());
        assert!(is_signalled(frame));
        assert_eq!([wait(waiter, frame), cl!(clFinish(waiter))], [0; 2]);
        for count in 0..3 {
            let (descriptor, mut camera) = fence();
            assert_eq!((import_again(frame, descriptor), is_signalled(frame)), (CL_SUCCESS, false));
            assert_eq!([wait(waiter, frame), launch(waiter, kernel, &[1], None), cl!(clFlush(waiter))], [0; 3]);
            assert_eq!(s.read::<u32>(buffer), [count]);
            camera.write_all(b"!").unwrap();
            ok!(clFinish(waiter));
            assert_eq!((s.read::<u32>(buffer), is_signalled(frame)), (vec![count + 1], false));
            assert!(camera.write_all(b"!").is_err(), "the descriptor is still open");
        }
    });
}

#[test]
fn bad_files_are_refused_or_fail_the_wait() {
    in_modes(&[PLAIN], |s| {
        if is_masked("external_descriptors") {
            return;
        }
        let (descriptor, camera) = fence();
        let (frame, mut event) = (import(s, descriptor).unwrap(), null_mut());
        assert_eq!([import(s, -2), import(s, i32::MAX)], [Err(CL_INVALID_PROPERTY); 2]);
        assert_eq!(import_again(frame, i32::MAX), CL_INVALID_VALUE);
        assert_eq!(import_again(semaphore(s, &[]).unwrap(), -1), CL_INVALID_SEMAPHORE_KHR);
        assert_eq!(extension!(clEnqueueWaitSemaphoresKHR(s.queue, 1, &frame, NONE, 0, NONE, &mut event)), CL_SUCCESS);
        assert_eq!(extension!(clReleaseSemaphoreKHR(frame)), CL_SUCCESS);
        drop(camera);
        assert_eq!(cl!(clWaitForEvents(1, &event)), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    });
}

#[test]
fn an_export_takes_a_signal_to_another_context() {
    in_modes(&[PLAIN, DISCRETE_STREAMS], |s| {
        let done = semaphore(s, &[CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, SYNC_FILE.into(), 0]);
        if is_masked("external_descriptors") {
            return assert_eq!(done, Err(CL_INVALID_PROPERTY));
        }
        let (done, other, mut event) = (done.unwrap(), Session::new(), null_mut());
        let export = || {
            let mut descriptor = i32::MIN;
            (
                extension!(clGetSemaphoreHandleForTypeKHR(done, s.device, SYNC_FILE, 4usize, &mut descriptor, NONE)),
                descriptor,
            )
        };
        let slow =
            s.kernel("kernel void k(global uint *p) { for (uint i = 0; i < 1 << 24; i++) *p = *p * *p + i; }", "");
        set(slow, 0, &s.buffer(&[3u32]));
        for _ in 0..2 {
            ok!(clEnqueueTask(s.queue, slow, 0, null(), &mut event));
            assert_eq!(signal(s.queue, done), CL_SUCCESS);
            let (code, descriptor) = export();
            assert_eq!((code, is_signalled(done), export().0), (CL_SUCCESS, false, CL_INVALID_OPERATION));
            assert_eq!([wait(other.queue, import(&other, descriptor).unwrap()), cl!(clFinish(other.queue))], [0; 2]);
            // A driver may signal the file a moment before the stream's timeline.
            std::thread::sleep(std::time::Duration::from_millis(5));
            assert_eq!(status(event), CL_COMPLETE);
        }
    });
}
