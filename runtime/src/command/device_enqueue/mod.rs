//! A launch that may enqueue blocks, with all of its descendants.
//!
//! Vulkan cannot launch from a shader, so a launch and its descendants run in waves: the host launches all that is ready, waits, and
//! reads what those launches have enqueued. The launches of a wave overlap.

mod mailbox;
mod tree;

use std::sync::{Arc, OnceLock};

use clinker_translator::abi::{Access, SystemValue};
use rustc_hash::FxHashMap;

use super::{Command, dispatch};
use crate::error::Result;
use crate::launch::{EnqueueContext, Handle, LastPlan, Snapshot};
use crate::memory::Intent;
use crate::object::{Executable, Executor};
use crate::stream::{Observer, Use};
use crate::sync::Wait;
use crate::{sync, vk};
use mailbox::Mailbox;
use tree::{ROOT, Tree};

/// Bounds what one wave can add to the queues.
const MAX_WAVE: usize = 1024;

/// Calls `on_own_end` when the root itself has ended.
pub fn run(
    executor: &Executor,
    root: &Snapshot,
    enqueue_context: &EnqueueContext,
    on_own_end: impl FnOnce(),
) -> Result<()> {
    for handle in enqueue_context.handles.iter() {
        if let Handle::Image { image, writes } = handle {
            image.check_executor(executor)?;
            image.make_resident(executor, if *writes { Intent::Modify } else { Intent::Read }, Wait::Allowed)?;
        }
    }
    let executable = &root.plan.executable;
    let tree = Tree::new(Mailbox::new(executor, &enqueue_context.queues, &executable.linked)?);
    let mut waves = Waves { executor, executable, enqueue_context, tree, last_plan: None };
    let outcome = waves.run(root, on_own_end);
    // Even after a failure, launches may be using the root's memory objects.
    executor.stream.finish()?;
    waves.tree.mailbox.give_back(executor);
    outcome
}

struct Waves<'a> {
    executor: &'a Executor,
    executable: &'a Arc<Executable>,
    enqueue_context: &'a EnqueueContext,
    tree: Tree,
    /// Most of a wave are the same block over the same range.
    last_plan: LastPlan,
}

/// How a launch takes its place in a wave.
enum Start {
    /// After all that it conflicts with. A block counts as touching everything.
    Ordered,
    Beside,
}

/// The device's times of one launch.
#[derive(Default)]
struct Stopwatch(OnceLock<[u64; 2]>);

impl Observer for Stopwatch {
    fn settle(&self, outcome: vk::Result<Option<[u64; 2]>>) {
        outcome.into_iter().flatten().for_each(|interval| _ = self.0.set(interval));
    }

    fn announce(self: Arc<Self>) {}
}

impl Waves<'_> {
    fn run(&mut self, root: &Snapshot, on_own_end: impl FnOnce()) -> Result<()> {
        let (mut running, mut started) = (vec![(ROOT, None)], sync::now());
        let mut parents = FxHashMap::from_iter([(ROOT, self.enqueue_context.handles.clone())]);
        self.launch(root.clone().into(), ROOT, Start::Ordered, None)?;
        self.executor.stream.finish()?;
        on_own_end();
        while !running.is_empty() {
            let whole_wave = [started, sync::now()];
            let interval = |watch: Option<Arc<Stopwatch>>| watch.and_then(|watch| watch.0.get().copied());
            let runs = running.drain(..).map(|(number, watch)| (number, interval(watch).unwrap_or(whole_wave)));
            self.tree.advance(self.tree.mailbox.take_records(&self.executable.linked.info, &parents)?, runs);
            parents.clear();

            started = sync::now();
            let wave = self.tree.start(MAX_WAVE, started);
            self.capture_times()?;
            for (number, record) in wave {
                let block = record.block.expect("a marker does not start");
                let launch = block.snapshot(self.executor, self.executable, &mut self.last_plan)?;
                parents.insert(number, block.handles);
                let is_timed = record.event.is_some() && self.enqueue_context.queues.shares[record.queue].profiled;
                let watch = is_timed.then(Arc::<Stopwatch>::default);
                let may_overlap = launch.images.is_none() && !self.enqueue_context.has_both_pipe_ends;
                let start = if running.is_empty() || !may_overlap { Start::Ordered } else { Start::Beside };
                self.launch(launch, number, start, watch.clone())?;
                running.push((number, watch));
            }
            self.executor.stream.finish()?;
        }
        self.tree.outcome()
    }

    fn launch(
        &self,
        mut launch: Box<Snapshot>,
        number: u32,
        start: Start,
        watch: Option<Arc<Stopwatch>>,
    ) -> Result<()> {
        let (stream, mailbox) = (self.executor.stream, self.tree.mailbox.memory());
        for &(name, offset) in &launch.plan.code.shader.system_values {
            let place = &mut launch.parameters[offset as usize..][..name.size() as usize];
            match name {
                SystemValue::EnqueueArea => place.copy_from_slice(&mailbox.address().to_le_bytes()),
                SystemValue::LaunchNumber => place.copy_from_slice(&number.to_le_bytes()),
                _ => {}
            }
        }
        launch.anywhere = Access { reads: true, writes: true };
        let command = Command::Dispatch(launch);
        let (mut recorder, space) = command.begin(stream, Wait::Allowed)?.expect("a command that may wait begins");
        let timer = watch.as_ref().and_then(|_| recorder.start_timer());
        match (&command, start) {
            (Command::Dispatch(launch), Start::Beside) => dispatch::encode_using(launch, &[], &mut recorder, space),
            _ => command.encode(&mut recorder, space),
        }
        command.keep_alive(&mut recorder);
        watch.into_iter().for_each(|watch| recorder.observe(watch, timer));
        recorder.keep(mailbox.clone());
        recorder.show_to_host();
        recorder.end();
        Ok(())
    }

    fn capture_times(&mut self) -> Result<()> {
        const WORDS: u64 = 4;
        if !self.tree.captures.is_empty() {
            let copier = self.executor.transfer_kernel("fill_words")?;
            for [from, to] in self.tree.captures.drain(..) {
                let mut recorder = self.executor.stream.record()?;
                let arguments = [to, from, WORDS, WORDS - 1, copier.work_items(WORDS)];
                copier.record(&mut recorder, WORDS, &arguments, &[Use::write(to..to + 4 * WORDS)]);
                recorder.end();
            }
        }
        Ok(())
    }
}
