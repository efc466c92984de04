//! What a long kernel on one queue does not hold up.

use crate::harness::*;

/// Runs for about a second, which is far longer than the calls beside it.
fn keep_busy(s: &Session, buffer: cl_mem) -> cl_event {
    let source = "kernel void k(global uint *p) { uint x = *p; for (uint i = 0; i < 1 << 28; i++) x = x * x + i; p[1] = x | 1; }";
    let (kernel, mut event) = (s.kernel(source, ""), null_mut());
    set(kernel, 0, &buffer);
    ok!(clEnqueueNDRangeKernel(s.queue, kernel, 1, null(), &1, null(), 0, null(), &mut event));
    ok!(clFlush(s.queue));
    event
}

#[test]
fn unrelated_memory_is_read_written_and_mapped_beside_a_long_kernel() {
    in_modes(&[PLAIN, STREAMS], |s| {
        let same_context = Session { devices: s.devices.clone(), queue: s.other_queue(0), ..*s };
        let others = [same_context, Session::new()].map(|other| (other.buffer(&[5u32; 1024]), other));
        others.iter().for_each(|(buffer, other)| assert_eq!(other.read::<u32>(*buffer), [5; 1024]));
        let busy = keep_busy(s, s.buffer(&[3u32, 0]));
        for (buffer, other) in &others {
            let (buffer, queue) = (*buffer, other.queue);
            // A model may need flushes, and then the device writes parts of cache lines.
            let words = if is_model() { 32 } else { 1 };
            let sixes = [6u32; 32].as_ptr().cast();
            ok!(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 4 * words, sixes, 0, null(), null_mut()));
            assert_eq!(other.read::<u32>(buffer)[words - 1..][..2], [6, 5]);
            let mapped = create!(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, null(), null_mut()));
            assert_eq!(unsafe { *mapped.unwrap().cast::<u32>() }, 6);
            ok!(clEnqueueUnmapMemObject(queue, buffer, mapped.unwrap(), 0, null(), null_mut()));
            ok!(clFinish(queue));
        }
        assert!(status(busy) > CL_COMPLETE, "the calls waited for the kernel");
        ok!(clFinish(s.queue));
    });
}

#[test]
fn another_queue_waits_for_the_kernel_whose_event_it_is_given() {
    in_modes(&[PLAIN, STREAMS, DISCRETE_STREAMS], |s| {
        let (other, buffer, copy) = (s.other_queue(0), s.buffer(&[3u32, 0]), s.buffer(&[0u32; 2]));
        let (busy, mut words) = (keep_busy(s, buffer), [0u32; 2]);
        ok!(clEnqueueCopyBuffer(other, buffer, copy, 0, 0, 8, 1, &busy, null_mut()));
        assert!(status(busy) > CL_COMPLETE, "the enqueue waited for the kernel");
        ok!(clEnqueueReadBuffer(other, copy, CL_TRUE, 0, 8, words.as_mut_ptr().cast(), 0, null(), null_mut()));
        assert_eq!((status(busy), words[1] & 1), (CL_COMPLETE, 1));
    });
}

/// The streams take turns on one Vulkan queue here, so only the log shows the difference.
#[test]
fn a_read_leaves_a_stream_that_another_queue_keeps_busy() {
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let [_second, third] = [(); 2].map(|()| s.other_queue(0));
            let reader = Session { devices: s.devices.clone(), queue: third, ..s };
            let buffer = s.buffer(&[5u32; 333]);
            assert_eq!(reader.read::<u32>(buffer), [5; 333]);
            keep_busy(&s, s.buffer(&[3u32, 0]));
            assert_eq!(reader.read::<u32>(buffer), [5; 333]);
            ok!(clFinish(s.queue));
        });
    }
    let log = logged(DISCRETE_STREAMS);
    let busy = &log.lines().find(|line| line.contains(" dispatch k ")).unwrap()[..2];
    let reads: Vec<_> = log.lines().filter(|line| line.contains(" copy ") && line.ends_with(" 534")).collect();
    let [.., before, beside] = reads[..] else { panic!("{log}") };
    assert!(before.starts_with(busy) && !beside.starts_with(busy), "{log}");
}

#[test]
fn large_transfers_beside_a_kernel_take_the_stream_that_only_copies() {
    const WORDS: usize = (5 << 20) / 4;
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let mover = Session { devices: s.devices.clone(), queue: s.other_queue(0), ..s };
            let (buffer, queue) = (s.buffer(&vec![1u32; WORDS]), mover.queue);
            let pinned = create!(clCreateBuffer(s.context, CL_MEM_ALLOC_HOST_PTR, 4 * WORDS, null_mut())).unwrap();
            let flags = CL_MAP_WRITE_INVALIDATE_REGION;
            let host = create!(clEnqueueMapBuffer(queue, pinned, CL_TRUE, flags, 0, 4 * WORDS, 0, null(), null_mut()));
            let host = unsafe { std::slice::from_raw_parts_mut(host.unwrap().cast::<u32>(), WORDS) };
            host.iter_mut().zip(0..).for_each(|(word, value)| *word = value);
            keep_busy(&s, s.buffer(&[3u32, 0]));
            ok!(clEnqueueWriteBuffer(
                queue,
                buffer,
                CL_FALSE,
                0,
                4 * WORDS,
                host.as_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            ok!(clEnqueueFillBuffer(queue, buffer, [7u32].as_ptr().cast(), 4, 0, 4, 0, null(), null_mut()));
            assert!(mover.read::<u32>(buffer).into_iter().eq([7].into_iter().chain(1..WORDS as u32)));
            ok!(clFinish(s.queue));
        });
    }
    let log = logged(DISCRETE_STREAMS);
    let stream_of =
        |command, end| &log.lines().rfind(|line| line.contains(command) && line.ends_with(end)).expect(&log)[..2];
    let (write, queues) = (stream_of(" copy ", " 500000"), [stream_of(" dispatch k ", ""), stream_of(" copy ", " 4")]);
    let has_one_queue = is_masked("timelines") || is_model();
    assert!(!queues.contains(&write) || has_one_queue, "{log}");
}

fn queue_with(s: &Session, bits: cl_command_queue_properties, priority: u32) -> Result<cl_command_queue, cl_int> {
    let list = [CL_QUEUE_PROPERTIES.into(), bits, CL_QUEUE_PRIORITY_KHR, priority.into(), 0];
    create!(clCreateCommandQueueWithProperties(s.context, s.device, list.as_ptr()))
}

#[test]
fn priorities_decide_which_queues_share_a_stream() {
    let [high, medium, low] = [CL_QUEUE_PRIORITY_HIGH_KHR, CL_QUEUE_PRIORITY_MED_KHR, CL_QUEUE_PRIORITY_LOW_KHR];
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
            assert_eq!(queue_with(&s, 0, high | low), Err(CL_INVALID_VALUE));
            assert_eq!(queue_with(&s, on_device, low), Err(CL_INVALID_QUEUE_PROPERTIES));
            let program = s.source("kernel void k(global uint *p) { *p = 7; }");
            assert_eq!(build(program, ""), CL_SUCCESS);
            for priority in [high, low, low, medium, medium, medium, medium] {
                let queue = queue_with(&s, 0, priority).unwrap();
                assert_eq!(Session { devices: s.devices.clone(), queue, ..s }.results(program, 1), [7]);
            }
        });
    }
    let log = logged(&[("CLINKER_DUPLICATE_QUEUES", "1"), ("CLINKER_QUEUES", "4")]);
    let streams: Vec<_> = log.lines().filter(|line| line.contains(" dispatch k ")).map(|line| &line[..2]).collect();
    let has_one_queue = is_masked("timelines") || is_model();
    assert!((!streams[1..].contains(&streams[0]) || has_one_queue) && streams[1] == streams[2], "{log}");
}
