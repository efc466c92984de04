//! Sixteen threads make random calls on shared contexts, queues, programs and events, against a model of each buffer.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::{ADD, UNVALIDATED, short_or_full};
use crate::harness::*;

const THREADS: u64 = 16;
const WORDS: usize = 256;

static CALLBACKS_DUE: AtomicUsize = AtomicUsize::new(0);

extern "C" fn completed(event: cl_event, reported: cl_int, _: *mut c_void) {
    assert_eq!((reported, status(event)), (CL_COMPLETE, CL_COMPLETE));
    ok!(clReleaseEvent(event));
    CALLBACKS_DUE.fetch_sub(1, SeqCst);
}

/// One context, and what all threads use in it.
struct Shared {
    session: Session,
    queues: [cl_command_queue; 3],
    program: cl_program,
    /// All threads add to it, through the session's in-order queue.
    counter: cl_mem,
    counted: AtomicUsize,
    /// Recent events of any thread, each with a reference of its own.
    events: Mutex<Vec<cl_event>>,
}

unsafe impl Sync for Shared {}

impl Shared {
    fn new() -> Self {
        let session = Session::new();
        let program = session.source(ADD);
        assert_eq!(build(program, ""), CL_SUCCESS);
        let others =
            [CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CL_QUEUE_PROFILING_ENABLE].map(|kind| session.other_queue(kind));
        let (queues, counter) = ([session.queue, others[0], others[1]], session.buffer(&[0u32]));
        let mut first = null_mut();
        ok!(clEnqueueMarker(session.queue, &mut first));
        Self { session, queues, program, counter, counted: AtomicUsize::new(0), events: Mutex::new(vec![first]) }
    }

    /// The caller releases it.
    fn some_event(&self, random: &mut Random) -> cl_event {
        let events = self.events.lock().unwrap();
        let event = events[random.below(events.len())];
        ok!(clRetainEvent(event));
        event
    }

    fn publish(&self, event: cl_event) {
        ok!(clRetainEvent(event));
        let mut events = self.events.lock().unwrap();
        events.push(event);
        let oldest = (events.len() > 32).then(|| events.remove(0));
        drop(events);
        oldest.into_iter().for_each(|event| ok!(clReleaseEvent(event)));
    }
}

/// One thread's buffer in one context. Only events order its commands, which go to any queue.
struct Lane<'a> {
    shared: &'a Shared,
    kernel: cl_kernel,
    buffer: cl_mem,
    model: Vec<u32>,
    last: cl_event,
}

impl<'a> Lane<'a> {
    fn new(shared: &'a Shared, random: &mut Random) -> Self {
        let (model, kernel) = (vec![0; WORDS], create!(clCreateKernel(shared.program, c"k".as_ptr())).unwrap());
        Self { shared, kernel, buffer: shared.session.buffer(&model), model, last: shared.some_event(random) }
    }

    fn command(&mut self, random: &mut Random) {
        let Self { shared, kernel, buffer, .. } = *self;
        let queue = shared.queues[random.below(3)];
        let kind = random.below(9);
        let is_blocking = kind < 3;
        let gate = (!is_blocking && random.below(4) == 0).then(|| shared.session.user_event());
        let waits: Vec<cl_event> = [self.last, shared.some_event(random)].into_iter().chain(gate).collect();
        let (n, list, mut event) = (waits.len() as u32, waits.as_ptr(), null_mut());
        let start = random.below(WORDS);
        let (length, value) = (1 + random.below(WORDS - start), random.next() as u32);
        let (part, offset, size) = (&mut self.model[start..start + length], 4 * start, 4 * length);
        match kind {
            0 => {
                let mut read = vec![0u32; length];
                ok!(clEnqueueReadBuffer(
                    queue,
                    buffer,
                    CL_TRUE,
                    offset,
                    size,
                    read.as_mut_ptr().cast(),
                    n,
                    list,
                    &mut event
                ));
                assert_eq!(read, part);
            }
            1 => {
                part.fill_with(|| random.next() as u32);
                ok!(clEnqueueWriteBuffer(
                    queue,
                    buffer,
                    CL_TRUE,
                    offset,
                    size,
                    part.as_ptr().cast(),
                    n,
                    list,
                    &mut event
                ));
            }
            2 => {
                let access = CL_MAP_READ | CL_MAP_WRITE;
                let mapped =
                    create!(clEnqueueMapBuffer(queue, buffer, CL_TRUE, access, offset, size, n, list, null_mut()))
                        .unwrap();
                let words = unsafe { std::slice::from_raw_parts_mut(mapped.cast::<u32>(), length) };
                assert_eq!(words, part);
                (words[0], part[0]) = (value, value);
                ok!(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, null(), &mut event));
            }
            3 => {
                part.fill(value);
                ok!(clEnqueueFillBuffer(
                    queue,
                    buffer,
                    (&raw const value).cast(),
                    4,
                    offset,
                    size,
                    n,
                    list,
                    &mut event
                ));
            }
            4 => {
                self.buffer = create!(clCreateBuffer(shared.session.context, 0, 4 * WORDS, null_mut())).unwrap();
                ok!(clEnqueueCopyBuffer(queue, buffer, self.buffer, 0, 0, 4 * WORDS, n, list, &mut event));
                ok!(clReleaseMemObject(buffer));
            }
            5 => ok!(clEnqueueBarrierWithWaitList(queue, n, list, &mut event)),
            6 => {
                set(kernel, 0, &shared.counter);
                set(kernel, 1, &1u32);
                ok!(clEnqueueNDRangeKernel(shared.session.queue, kernel, 1, null(), &1, &1, n, list, &mut event));
                shared.counted.fetch_add(1, SeqCst);
            }
            _ => {
                part.iter_mut().for_each(|word| *word = word.wrapping_add(value));
                set(kernel, 0, &buffer);
                set(kernel, 1, &value);
                ok!(clEnqueueNDRangeKernel(queue, kernel, 1, &start, &length, &1, n, list, &mut event));
            }
        }
        shared.publish(event);
        if let Some(gate) = gate {
            assert!(status(event) > CL_RUNNING, "a command passed an unset user event");
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        }
        waits.into_iter().for_each(|event| ok!(clReleaseEvent(event)));
        self.last = event;
    }

    fn step(&mut self, random: &mut Random) {
        let shared = self.shared;
        match random.below(16) {
            0 => ok!(clFlush(shared.queues[random.below(3)])),
            1 => ok!(clFinish(shared.queues[random.below(3)])),
            2 => {
                let event = shared.some_event(random);
                ok!(clWaitForEvents(1, &event));
                assert_eq!(status(event), CL_COMPLETE);
                ok!(clReleaseEvent(event));
            }
            3 => {
                CALLBACKS_DUE.fetch_add(1, SeqCst);
                ok!(clSetEventCallback(shared.some_event(random), CL_COMPLETE, Some(completed), null_mut()));
            }
            4 => {
                ok!(clReleaseKernel(self.kernel));
                self.kernel = create!(clCreateKernel(shared.program, c"k".as_ptr())).unwrap();
            }
            5 => {
                let (queue, before) = (shared.session.other_queue(0), self.last);
                ok!(clEnqueueMarkerWithWaitList(queue, 1, &before, &mut self.last));
                ok!(clReleaseEvent(before));
                ok!(clReleaseCommandQueue(queue));
            }
            _ => self.command(random),
        }
    }
}

/// A step is about six calls.
#[test]
fn sixteen_threads_match_the_model() {
    if !is_child() {
        let long = short_or_full(10_000, 300_000).to_string();
        rerun(&[("STEPS", "2000")]);
        return MEMORY_KINDS
            .iter()
            .for_each(|mode| drop(rerun(&[mode, &[UNVALIDATED, ("STEPS", &long)][..]].concat())));
    }
    run_child(|| {
        let (contexts, steps) =
            (&[Shared::new(), Shared::new()], std::env::var("STEPS").unwrap().parse::<u64>().unwrap());
        std::thread::scope(|scope| {
            for seed in 0..THREADS {
                scope.spawn(move || {
                    let random = &mut Random(seed << 32);
                    let mut lanes = contexts.each_ref().map(|shared| Lane::new(shared, random));
                    (0..steps / THREADS).for_each(|_| lanes[random.below(2)].step(random));
                    for lane in lanes {
                        ok!(clWaitForEvents(1, &lane.last));
                        assert_eq!(lane.shared.session.read::<u32>(lane.buffer), lane.model);
                    }
                });
            }
        });
        for shared in contexts {
            assert_eq!(shared.session.read::<u32>(shared.counter), [shared.counted.load(SeqCst) as u32]);
        }
        eventually("each callback ran once", || CALLBACKS_DUE.load(SeqCst) == 0);
    });
}
