//! Random command buffers, updated and replayed among plain commands, against a model and the barrier audit.

use super::{Change, Commands, Setting};
use crate::barrier_audit::{COMPUTE, TRANSFER, races};
use crate::graphs::{mix, mix_kernel};
use crate::harness::*;

const WORDS: usize = 64;

#[derive(Clone, Copy)]
struct Step {
    to: usize,
    from: usize,
    salt: u32,
}

impl Step {
    /// Among many buffers, conflicts are rare enough for most segments to need no barrier.
    fn random(random: &mut Random, buffers: usize) -> Self {
        let to = random.below(buffers);
        Self { to, from: (to + 1 + random.below(buffers - 1)) % buffers, salt: random.next() as u32 }
    }

    fn set(self, kernel: cl_kernel, buffers: &[cl_mem]) {
        set(kernel, 0, &buffers[self.to]);
        set(kernel, 1, &buffers[self.from]);
        set(kernel, 5, &self.salt);
    }

    fn apply(self, model: &mut [u32]) {
        mix(model, self.to * WORDS..(self.to + 1) * WORDS, self.from * WORDS, self.salt);
    }
}

fn run(s: &Session, kernel: cl_kernel, random: &mut Random, count: usize) {
    let mut model: Vec<u32> = (0..count * WORDS).map(|_| random.next() as u32).collect();
    let buffers: Vec<_> = model.chunks(WORDS).map(|words| s.buffer(words)).collect();
    let (commands, mut steps) = (Commands::mutable(s.queue), Vec::new());
    for _ in 0..1 + random.below(100) {
        let step = Step::random(random, count);
        step.set(kernel, &buffers);
        steps.push((commands.launch(kernel, [WORDS; 2]), step));
    }
    commands.finalise();
    for round in 0..8 {
        // A replay goes step by step until it has been timed.
        if round % 2 == 0 {
            commands.enqueue();
            steps.iter().for_each(|(_, step)| step.apply(&mut model));
            ok!(clFinish(s.queue));
        }
        commands.enqueue();
        steps.iter().for_each(|(_, step)| step.apply(&mut model));
        let Step { to, from, .. } = Step::random(random, count);
        ok!(clEnqueueCopyBuffer(s.queue, buffers[from], buffers[to], 0, 0, 4 * WORDS, 0, null(), null_mut()));
        model.copy_within(from * WORDS..(from + 1) * WORDS, to * WORDS);
        let plain = Step::random(random, count);
        plain.set(kernel, &buffers);
        assert_eq!(launch(s.queue, kernel, &[WORDS], None), CL_SUCCESS);
        plain.apply(&mut model);

        let changed: Vec<_> =
            (0..1 + random.below(4)).map(|_| (random.below(steps.len()), Step::random(random, count))).collect();
        let settings = changed.iter().map(|(_, step)| {
            [Setting::of(0, &buffers[step.to]), Setting::of(1, &buffers[step.from]), Setting::of(5, &step.salt)]
        });
        let settings: Vec<_> = settings.collect();
        let changes = changed
            .iter()
            .zip(&settings)
            .map(|(&(at, _), arguments)| (steps[at].0, Change { arguments, ..Change::default() }));
        assert_eq!(commands.update(&changes.collect::<Vec<_>>()), CL_SUCCESS);
        changed.iter().for_each(|&(at, step)| steps[at].1 = step);
    }
    commands.release();
    assert!(buffers.iter().flat_map(|&buffer| s.read::<u32>(buffer)).eq(model), "a buffer ends with wrong words");
}

#[test]
fn random_updates_match_the_model_and_pass_the_audit() {
    if is_child() {
        return run_child(|| {
            let s = &Session::new();
            let kernel = mix_kernel(s);
            (2..).zip([0, 0, WORDS as u32]).for_each(|(index, value)| set(kernel, index, &value));
            (0..9).for_each(|seed| run(s, kernel, &mut Random(seed), [3, 40, 600][seed as usize % 3]));
        });
    }
    for mode in [PLAIN, DISCRETE] {
        let (log, all) = (logged(mode), COMPUTE | TRANSFER);
        assert_eq!(races(&log), [], "with {mode:?}");
        let without_segment_barriers = log.replace(&format!("0 barrier {all:x} {all:x}\n"), "");
        assert_ne!(races(&without_segment_barriers), []);
    }
}
