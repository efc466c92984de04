//! What can be recorded, how it is replayed, and what is refused.

use bytemuck::bytes_of;

use super::{Commands, adder};
use crate::harness::*;
use crate::images::{ORIGIN, PLANE, WORDS};
use crate::svm::Shared;

macro_rules! record {
    ($commands:expr, $name:ident($($argument:expr),*)) => {
        assert_eq!(extension!($name($commands.0, NONE, NONE, $($argument,)* 0, NONE, NONE, NONE)), CL_SUCCESS)
    };
}

#[test]
fn every_kind_of_command_replays() {
    in_modes(&[PLAIN, DISCRETE, MASKED, TWO_DISCRETE], |s| {
        if !crate::svm::has_one_address(s) {
            return;
        }
        let ([a, b, c], size) = ([(); 3].map(|()| s.buffer(&[0u32; 4])), [2usize, 2, 1]);
        let [first, second] = [(); 2].map(|()| s.image(PLANE, WORDS, size, &[0u32; 4]));
        let (shared, mut on_host) = (Shared::new(s, 0, 8), [0u32; 8]);
        let commands = Commands::try_new(s.queue, &[0]).unwrap();
        commands.launch(adder(s, a, 1), [4, 2]);
        record!(commands, clCommandCopyBufferKHR(a, b, 0usize, 0usize, 16usize));
        record!(commands, clCommandFillBufferKHR(b, &[7u32, 8], 8usize, 8usize, 8usize));
        record!(commands, clCommandBarrierWithWaitListKHR());
        record!(commands, clCommandCopyBufferToImageKHR(b, first, 0usize, &ORIGIN, &size));
        record!(commands, clCommandFillImageKHR(first, &[9u32; 4], &[1usize, 0, 0], &[1usize; 3]));
        record!(commands, clCommandCopyImageKHR(first, second, &ORIGIN, &ORIGIN, &size));
        record!(commands, clCommandCopyImageToBufferKHR(second, c, &ORIGIN, &size, 0usize));
        let (over_shared, column) = (shared.buffer(), [4usize, 4, 1]);
        record!(commands, clCommandSVMMemFillKHR(shared.start, &5u32, 4usize, 32usize));
        record!(
            commands,
            clCommandCopyBufferRectKHR(c, over_shared, &ORIGIN, &ORIGIN, &column, 4usize, 0usize, 8usize, 0usize)
        );
        record!(commands, clCommandSVMMemcpyKHR(shared.at(7), shared.start, 4usize));
        record!(commands, clCommandSVMMemcpyKHR(on_host.as_mut_ptr(), shared.start, 32usize));
        // The command buffer keeps them alive.
        [b, c, first, second].into_iter().for_each(|object| ok!(clReleaseMemObject(object)));
        commands.finalise();
        for round in 1..=3 {
            commands.enqueue();
            ok!(clFinish(s.queue));
            assert_eq!(std::hint::black_box(&mut on_host), &[round, 5, 9, 5, 7, 5, 8, round]);
        }
    });
}

#[test]
fn launches_that_print_or_take_large_arguments_replay() {
    if !is_child() {
        return [PLAIN, MASKED].into_iter().for_each(|mode| assert!(rerun(mode).contains("at 10\nat 20\nat 30\n")));
    }
    run_child(|| {
        let s = &Session::new();
        let (count, commands) = (s.buffer(&[0u32]), Commands::mutable(s.queue));
        let large =
            s.kernel("typedef struct { uint v[200]; } B; kernel void k(global uint *p, B b) { *p += b.v[199]; }", "");
        let printing = s.kernel(r#"kernel void k(global uint *p) { printf("at %d\n", *p); }"#, "");
        [large, printing].into_iter().for_each(|kernel| set(kernel, 0, &count));
        for amount in [3u32, 7] {
            set(large, 1, &[amount; 200]);
            commands.launch(large, [1, 1]);
        }
        commands.launch(printing, [1, 1]);
        commands.launch(adder(s, count, 0), [1, 1]);
        commands.finalise();
        let queue = create!(clCreateCommandQueue(s.context, s.device, CL_QUEUE_PROFILING_ENABLE)).unwrap();
        let events = [(); 3].map(|()| commands.enqueue_on(queue, &[]));
        commands.release();
        ok!(clFinish(queue));
        let names = [
            CL_PROFILING_COMMAND_QUEUED,
            CL_PROFILING_COMMAND_SUBMIT,
            CL_PROFILING_COMMAND_START,
            CL_PROFILING_COMMAND_END,
        ];
        for event in events {
            let times = names.map(|name| get!(u64, clGetEventProfilingInfo(event, name)));
            assert!(times.is_sorted() && times[2] < times[3], "{times:?}");
            assert_eq!(get!(u32, clGetEventInfo(event, CL_EVENT_COMMAND_TYPE)), CL_COMMAND_COMMAND_BUFFER_KHR);
        }
    });
}

#[test]
fn independent_launches_replay_without_barriers() {
    if is_child() {
        return run_child(|| {
            let s = &Session::new();
            let (buffers, commands) = ([(); 100].map(|()| s.buffer(&[0u32])), Commands::mutable(s.queue));
            let kernel = adder(s, buffers[0], 2);
            for buffer in buffers {
                set(kernel, 0, &buffer);
                commands.launch(kernel, [1, 1]);
            }
            commands.finalise();
            // The first replays go step by step, until they are known to be short.
            for _ in 0..6 {
                commands.enqueue();
                ok!(clFinish(s.queue));
            }
            assert!(buffers.into_iter().all(|buffer| s.read::<u32>(buffer) == [12]));
        });
    }
    let log = logged(PLAIN);
    let launches = &log[log.match_indices("dispatch k ").nth(500).unwrap().0..log.rfind("dispatch k ").unwrap()];
    assert_eq!(["dispatch", "barrier", "submit"].map(|word| launches.matches(word).count()), [99, 0, 0]);
}

#[test]
fn misuse_is_refused_and_leaves_the_buffer_usable() {
    in_modes(&[TWO_DEVICES], |s| {
        let (buffer, flags) = (s.buffer(&[0u32]), CL_COMMAND_BUFFER_FLAGS_KHR);
        for properties in [&[flags, 64, 0][..], &[flags, 0, flags, 0, 0], &[1, 1, 0]] {
            assert_eq!(Commands::try_new(s.queue, properties).err(), Some(CL_INVALID_VALUE));
        }
        let [commands, other] = [(); 2].map(|()| Commands::try_new(s.queue, &[flags, 0, 0]).unwrap());
        let barrier = |commands: Commands, queue: cl_command_queue, waits: &[u32], point: &mut u32| {
            let list = if waits.is_empty() { null() } else { waits.as_ptr() };
            extension!(clCommandBarrierWithWaitListKHR(commands.0, queue, NONE, waits.len() as u32, list, point, NONE))
        };
        let (mut own, mut foreign) = (0, 0);
        assert_eq!([barrier(commands, NONE, &[], &mut own), barrier(other, NONE, &[], &mut foreign)], [0; 2]);
        assert_eq!(barrier(commands, NONE, &[own, foreign], &mut 0), CL_INVALID_SYNC_POINT_WAIT_LIST_KHR);
        assert_eq!(barrier(commands, s.queue, &[], &mut 0), CL_INVALID_COMMAND_QUEUE);
        assert_eq!(barrier(Commands(buffer), NONE, &[], &mut 0), CL_INVALID_COMMAND_BUFFER_KHR);
        assert_eq!(barrier(commands, NONE, &[own], &mut 0), CL_SUCCESS);
        assert_eq!(commands.try_launch(s.kernel(super::ADD, ""), [1, 1], &[0]), Err(CL_INVALID_KERNEL_ARGS));
        let kernel = adder(s, buffer, 5);
        let command = commands.launch(kernel, [1, 1]);
        assert_eq!(
            (commands.try_enqueue(), commands.state()),
            (CL_INVALID_OPERATION, CL_COMMAND_BUFFER_STATE_RECORDING_KHR)
        );
        commands.finalise();
        assert_eq!(extension!(clFinalizeCommandBufferKHR(commands.0)), CL_INVALID_OPERATION);
        assert_eq!(commands.try_launch(kernel, [1, 1], &[0]), Err(CL_INVALID_OPERATION));
        assert_eq!(commands.update(&[(command, Default::default())]), CL_INVALID_OPERATION);
        let elsewhere = s.other_queue(0);
        assert_eq!(extension!(clEnqueueCommandBufferKHR(1, &elsewhere, commands.0, 0, NONE, NONE)), CL_INVALID_DEVICE);

        set(kernel, 1, &100u32);
        commands.enqueue();
        other.finalise().enqueue();
        assert_eq!(s.read::<u32>(buffer), [5]);
        for (name, expected) in [
            (CL_COMMAND_BUFFER_NUM_QUEUES_KHR, bytes_of(&1u32)),
            (CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR, bytes_of(&1u32)),
            (CL_COMMAND_BUFFER_QUEUES_KHR, bytes_of(&s.queue.addr())),
            (CL_COMMAND_BUFFER_CONTEXT_KHR, bytes_of(&s.context.addr())),
            (CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR, bytes_of(&[flags, 0, 0])),
        ] {
            assert_eq!(commands.query(name), expected, "{name:#x}");
        }
    });
}
