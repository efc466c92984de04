//! Semaphores within one program.

use crate::harness::*;

const BINARY: [u64; 2] = [CL_SEMAPHORE_TYPE_KHR as u64, CL_SEMAPHORE_TYPE_BINARY_KHR as u64];

/// `more` follows the type.
pub fn semaphore(s: &Session, more: &[u64]) -> Result<*mut c_void, cl_int> {
    let (properties, mut code) = ([&BINARY[..], more, &[0]].concat(), 1);
    let semaphore =
        extension!(clCreateSemaphoreWithPropertiesKHR(s.context, properties.as_ptr(), &mut code) -> *mut c_void);
    if code == CL_SUCCESS { Ok(semaphore) } else { Err(code) }
}

pub fn signal(queue: cl_command_queue, semaphore: *mut c_void) -> cl_int {
    extension!(clEnqueueSignalSemaphoresKHR(queue, 1, &semaphore, NONE, 0, NONE, NONE))
}

pub fn wait(queue: cl_command_queue, semaphore: *mut c_void) -> cl_int {
    extension!(clEnqueueWaitSemaphoresKHR(queue, 1, &semaphore, NONE, 0, NONE, NONE))
}

pub fn is_signalled(semaphore: *mut c_void) -> bool {
    let name = CL_SEMAPHORE_PAYLOAD_KHR;
    answer(|capacity, value, size| extension!(clGetSemaphoreInfoKHR(semaphore, name, capacity, value, size))).unwrap()
        != [0; 8]
}

#[test]
fn a_wait_holds_only_its_own_queue_until_the_signal() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (ready, buffer, waiter) = (semaphore(s, &[]).unwrap(), s.buffer(&[0u32]), s.other_queue(0));
        let [add, double] =
            ["*p += 1", "*p *= 2"].map(|body| s.kernel(&format!("kernel void k(global uint *p) {{ {body}; }}"), ""));
        [add, double].into_iter().for_each(|kernel| set(kernel, 0, &buffer));
        assert_eq!([wait(waiter, ready), launch(waiter, double, &[1], None), cl!(clFlush(waiter))], [0; 3]);
        assert_eq!((launch(s.queue, add, &[1], None), s.read::<u32>(buffer)), (0, vec![1]));
        assert_eq!([signal(s.queue, ready), cl!(clFinish(waiter))], [0; 2]);
        assert_eq!((is_signalled(ready), s.read::<u32>(buffer)), (false, vec![2]));

        assert_eq!([launch(s.queue, add, &[1], None), signal(s.queue, ready), cl!(clFinish(s.queue))], [0; 3]);
        assert!(is_signalled(ready));
        assert_eq!([wait(waiter, ready), launch(waiter, double, &[1], None), cl!(clFinish(waiter))], [0; 3]);
        assert_eq!((is_signalled(ready), s.read::<u32>(buffer)), (false, vec![6]));
    });
}

#[test]
fn a_semaphore_belongs_to_one_device() {
    in_modes(&[TWO_DEVICES], |s| {
        let (list, [first, second]) =
            (CL_SEMAPHORE_DEVICE_HANDLE_LIST_KHR.into(), [0, 1].map(|at| s.devices[at].addr() as u64));
        assert_eq!(semaphore(s, &[]), Err(CL_INVALID_PROPERTY));
        assert_eq!(semaphore(s, &[list, first, second, 0]), Err(CL_INVALID_DEVICE));
        assert_eq!(semaphore(s, &BINARY), Err(CL_INVALID_PROPERTY));
        let on_first = semaphore(s, &[list, first, 0]).unwrap();
        assert_eq!(
            [signal(s.other_queue(0), on_first), signal(s.queue, on_first)],
            [CL_INVALID_COMMAND_QUEUE, CL_SUCCESS]
        );
        assert_eq!(wait(s.queue, s.queue), CL_INVALID_SEMAPHORE_KHR);
    });
}
