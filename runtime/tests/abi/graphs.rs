//! Random graphs of kernels, transfers, maps and user events over overlapping buffers, against a model on the host.
//!
//! `CLINKER_TEST_GRAPHS` sets how many graphs each mode runs.

use std::collections::VecDeque;
use std::ops::Range;

use crate::barrier_audit::{COMPUTE, TRANSFER, races};
use crate::harness::*;

const WORDS: usize = 4096;
const ROOTS: usize = 3;
const COMMANDS: usize = 150;
/// `barrier_audit` knows this signature. Some work-items dawdle, to give a missing barrier time to show.
const SOURCE: &str =
    "kernel void mix_words(global uint *out, global const uint *in, uint to, uint from, uint count, uint salt) {
    uint i = get_global_id(0), noise = salt;
    if (i >= count) return;
    for (uint round = 0; round < (i % 64 == 0 ? salt % 512 : 0); round++) noise = noise * 5 + (noise >> 9);
    out[to + i] = out[to + i] * 3 + in[from + i] + noise;
}";

fn noise(item: usize, salt: u32) -> u32 {
    let rounds = if item.is_multiple_of(64) { salt % 512 } else { 0 };
    (0..rounds).fold(salt, |noise, _| noise.wrapping_mul(5).wrapping_add(noise >> 9))
}

/// What `mix_words` does.
pub fn mix(model: &mut [u32], written: Range<usize>, from: usize, salt: u32) {
    for (item, to) in written.enumerate() {
        model[to] = model[to].wrapping_mul(3).wrapping_add(model[from + item]).wrapping_add(noise(item, salt));
    }
}

/// A buffer or a sub-buffer, as words of the model.
#[derive(Clone)]
struct View {
    buffer: cl_mem,
    words: Range<usize>,
}

struct Past {
    event: cl_event,
    queue: usize,
    uses: Vec<(Range<usize>, bool)>,
}

/// What the host still has to do before some commands can run.
enum Chore {
    Open(cl_event),
    /// Once the map has completed: check the words, add one to each, and let the unmap go.
    Edit {
        map: cl_event,
        words: *mut u32,
        expected: Vec<u32>,
        gate: cl_event,
    },
}

struct Graph<'a> {
    s: &'a Session,
    /// With whether each is in order.
    queues: &'a [(cl_command_queue, bool)],
    kernel: cl_kernel,
    random: Random,
    model: Vec<u32>,
    views: Vec<View>,
    past: Vec<Past>,
    chores: VecDeque<Chore>,
    /// The host memory of writes, and of reads with what they must get.
    sources: Vec<Vec<u32>>,
    reads: Vec<(Vec<u32>, Vec<u32>)>,
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

impl Graph<'_> {
    fn words(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.random.next() as u32).collect()
    }

    fn view(&mut self) -> View {
        self.views[self.random.below(self.views.len())].clone()
    }

    /// The events that OpenCL needs for a command to follow those it conflicts with, and sometimes a user event.
    fn wait_list(&mut self, queue: usize, uses: &[(Range<usize>, bool)]) -> Vec<cl_event> {
        let conflicts = |past: &&Past| {
            past.uses.iter().any(|old| uses.iter().any(|new| (old.1 || new.1) && overlap(&old.0, &new.0)))
        };
        let explicit = self.past.iter().filter(conflicts).filter(|past| past.queue != queue || !self.queues[queue].1);
        let mut events: Vec<_> = explicit.map(|past| past.event).collect();
        if self.random.below(25) == 0 {
            let gate = self.s.user_event();
            self.chores.push_back(Chore::Open(gate));
            events.push(gate);
        }
        events
    }

    fn add_command(&mut self, queue_index: usize) {
        let (target, source, kind) = (self.view(), self.view(), self.random.below(16));
        let count = 1 + self.random.below(target.words.len().min(source.words.len()));
        let [to, from] = [&target, &source].map(|view| self.random.below(view.words.len() - count + 1));
        let (written, read) = (
            target.words.start + to..target.words.start + to + count,
            source.words.start + from..source.words.start + from + count,
        );
        let uses = match kind {
            0..=9 if overlap(&written, &read) => return,
            0..=9 => vec![(target.words, true), (source.words, false)],
            10..=11 => vec![(source.words, false)],
            _ => vec![(target.words, true)],
        };
        let events = self.wait_list(queue_index, &uses);
        let (waits, list) = (events.len() as u32, if events.is_empty() { null() } else { events.as_ptr() });
        let (queue, mut event, salt) = (self.queues[queue_index].0, null_mut(), self.random.next() as u32);
        match kind {
            0..=7 => {
                set(self.kernel, 0, &target.buffer);
                set(self.kernel, 1, &source.buffer);
                (2..)
                    .zip([to as u32, from as u32, count as u32, salt])
                    .for_each(|(index, value)| set(self.kernel, index, &value));
                ok!(clEnqueueNDRangeKernel(
                    queue,
                    self.kernel,
                    1,
                    null(),
                    &count.next_multiple_of(64),
                    &64,
                    waits,
                    list,
                    &mut event
                ));
                mix(&mut self.model, written, read.start, salt);
            }
            8..=9 => {
                ok!(clEnqueueCopyBuffer(
                    queue,
                    source.buffer,
                    target.buffer,
                    4 * from,
                    4 * to,
                    4 * count,
                    waits,
                    list,
                    &mut event
                ));
                self.model.copy_within(read, written.start);
            }
            10..=11 => {
                let mut got = vec![0; count];
                ok!(clEnqueueReadBuffer(
                    queue,
                    source.buffer,
                    CL_FALSE,
                    4 * from,
                    4 * count,
                    got.as_mut_ptr().cast(),
                    waits,
                    list,
                    &mut event
                ));
                self.reads.push((got, self.model[read].to_vec()));
            }
            12 => {
                let words = self.words(count);
                ok!(clEnqueueWriteBuffer(
                    queue,
                    target.buffer,
                    CL_FALSE,
                    4 * to,
                    4 * count,
                    words.as_ptr().cast(),
                    waits,
                    list,
                    &mut event
                ));
                self.model[written].copy_from_slice(&words);
                self.sources.push(words);
            }
            13..=14 => {
                let pattern = self.words(if (to | count).is_multiple_of(2) { 2 } else { 1 });
                ok!(clEnqueueFillBuffer(
                    queue,
                    target.buffer,
                    pattern.as_ptr().cast(),
                    4 * pattern.len(),
                    4 * to,
                    4 * count,
                    waits,
                    list,
                    &mut event
                ));
                self.model[written].copy_from_slice(&pattern.repeat(count / pattern.len()));
            }
            _ => {
                let (access, gate, mut map) = (CL_MAP_READ | CL_MAP_WRITE, self.s.user_event(), null_mut());
                let at = create!(clEnqueueMapBuffer(
                    queue,
                    target.buffer,
                    CL_FALSE,
                    access,
                    4 * to,
                    4 * count,
                    waits,
                    list,
                    &mut map
                ))
                .unwrap();
                ok!(clEnqueueUnmapMemObject(queue, target.buffer, at, 1, &gate, &mut event));
                self.chores.push_back(Chore::Edit {
                    map,
                    words: at.cast(),
                    expected: self.model[written.clone()].to_vec(),
                    gate,
                });
                self.model[written].iter_mut().for_each(|word| *word = word.wrapping_add(1));
            }
        }
        self.past.push(Past { event, queue: queue_index, uses });
    }

    /// Does the oldest chore, which can depend on no other.
    fn do_chore(&mut self) -> Option<()> {
        let gate = match self.chores.pop_front()? {
            Chore::Open(gate) => gate,
            Chore::Edit { map, words, expected, gate } => {
                ok!(clWaitForEvents(1, &map));
                ok!(clReleaseEvent(map));
                let words = unsafe { std::slice::from_raw_parts_mut(words, expected.len()) };
                assert!(*words == expected, "a map shows wrong words");
                words.iter_mut().for_each(|word| *word = word.wrapping_add(1));
                gate
            }
        };
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clReleaseEvent(gate));
        Some(())
    }

    fn run(mut self) {
        self.model = self.words(ROOTS * WORDS);
        for start in (0..ROOTS).map(|root| root * WORDS) {
            let root = self.s.buffer(&self.model[start..][..WORDS]);
            self.views.push(View { buffer: root, words: start..start + WORDS });
            for _ in 0..5 {
                let step = self.s.alignment() / 4;
                let origin = step * self.random.below(WORDS / step);
                let len = 1 + self.random.below((WORDS - origin).min(WORDS / 2));
                self.views.push(View {
                    buffer: sub_buffer(root, 0, 4 * origin, 4 * len).unwrap(),
                    words: start + origin..start + origin + len,
                });
            }
        }
        let mut queue = 0;
        for _ in 0..COMMANDS {
            match self.random.below(24) {
                0..=2 => drop(self.do_chore()),
                3 => ok!(clFlush(self.queues[queue].0)),
                4..=9 => queue = self.random.below(self.queues.len()),
                _ => {}
            }
            self.add_command(queue);
        }
        while self.do_chore().is_some() {}
        self.queues.iter().for_each(|queue| ok!(clFinish(queue.0)));
        assert!(self.reads.iter().all(|(got, expected)| got == expected), "a read got wrong words");
        for View { buffer, words } in self.views {
            assert!(self.s.read::<u32>(buffer) == self.model[words], "a buffer ends with wrong words");
            ok!(clReleaseMemObject(buffer));
        }
        for past in self.past {
            assert_eq!(status(past.event), CL_COMPLETE);
            ok!(clReleaseEvent(past.event));
        }
    }
}

pub fn mix_kernel(s: &Session) -> cl_kernel {
    let program = s.source(SOURCE);
    assert_eq!(build(program, ""), CL_SUCCESS, "{}", s.log(program));
    create!(clCreateKernel(program, c"mix_words".as_ptr())).unwrap()
}

#[test]
fn random_graphs_match_the_model_and_pass_the_audit() {
    if is_child() {
        return run_child(|| {
            let s = &Session::new();
            let (kernel, unordered) = (mix_kernel(s), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
            let first_unordered = create!(clCreateCommandQueue(s.context, s.device, unordered)).unwrap();
            let queues = [
                (s.queue, true),
                (first_unordered, false),
                (s.other_queue(0), true),
                (s.other_queue(unordered), false),
            ];
            for seed in 0..std::env::var("CLINKER_TEST_GRAPHS").map_or(12, |count| count.parse().unwrap()) {
                eprintln!("graph {seed}");
                let (model, views, past, chores, sources, reads) = Default::default();
                Graph { s, queues: &queues, kernel, random: Random(seed), model, views, past, chores, sources, reads }
                    .run();
            }
        });
    }
    let everywhere = &[("CLINKER_BARRIER_EVERYWHERE", "1")];
    for mode in [PLAIN, DISCRETE, STREAMS, DISCRETE_STREAMS, TWO_DEVICES, TWO_DISCRETE, everywhere] {
        let log = logged(mode);
        // The audit would take the parts of one launch for commands that race.
        if is_masked("large_dispatches") {
            continue;
        }
        assert_eq!(races(&log), [], "with {mode:?}");
        if [STREAMS, DISCRETE_STREAMS].contains(&mode) {
            let without_waits: Vec<_> = log.lines().filter(|line| !line.contains(" wait ")).collect();
            assert_ne!(races(&without_waits.join("\n")), []);
            continue;
        }
        // The audit must notice each kind of barrier going missing.
        for (before, after) in [(COMPUTE, COMPUTE), (COMPUTE, TRANSFER), (TRANSFER, COMPUTE), (TRANSFER, TRANSFER)] {
            let barrier = format!(" barrier {before:x} {after:x}");
            let weakened: Vec<_> = log.lines().filter(|line| !line.ends_with(&barrier)).collect();
            assert_eq!(
                races(&weakened.join("\n")).is_empty(),
                mode.iter().any(|row| row.0.contains("EVERYWHERE")),
                "{barrier}"
            );
        }
    }
}

#[test]
fn only_dependent_launches_are_separated_and_submissions_are_few() {
    const LAUNCHES: usize = 200;
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let (kernel, source, gate) = (mix_kernel(&s), s.buffer(&[1u32]), s.user_event());
            let targets: Vec<_> = (0..LAUNCHES).map(|_| s.buffer(&[0u32])).collect();
            set(kernel, 1, &source);
            (2..).zip([0, 0, 1, 0]).for_each(|(index, value)| set(kernel, index, &value));
            // A launch whose time is not known yet gets short batches.
            set(kernel, 0, &targets[1]);
            for _ in 0..8 {
                assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
                ok!(clFinish(s.queue));
            }
            // Held back, so that the batches do not depend on the host's speed.
            ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
            for target in targets.iter().chain([&targets[0]; 9]) {
                set(kernel, 0, target);
                assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
            }
            ok!(clSetUserEventStatus(gate, CL_COMPLETE));
            assert_eq!(s.read::<u32>(targets[0]), [(3u32.pow(10) - 1) / 2]);
        });
    }
    let log = logged(PLAIN);
    let launches = &log[log.match_indices("mix_words").nth(8).unwrap().0..log.rfind("mix_words").unwrap()];
    let count = |text: &str| launches.matches(text).count();
    // Each submission ends with a barrier for the host.
    let between_launches = count("barrier") - count("submit");
    assert_eq!((count("mix_words"), between_launches, count("barrier 800 800")), (LAUNCHES + 8, 9, 9));
    assert!(count("submit") < LAUNCHES / 10);
}
