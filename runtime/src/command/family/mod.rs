//! A launch that may enqueue blocks, with all of its descendants.
//!
//! Vulkan cannot launch from a shader, so the family runs in waves: the host launches all that is ready, waits, and
//! reads what those launches have enqueued. The launches of a wave overlap.

mod area;
mod tree;

use std::sync::{Arc, OnceLock};

use clinker_translator::abi::SystemValue;
use rustc_hash::FxHashMap;

use super::{Command, dispatch};
use crate::sync::Wait;
use crate::error::Result;
use crate::object::{Executable, Handle, Inheritance, Intent, LastPlan, Site, Snapshot};
use crate::stream::{Observer, Use};
use crate::{sync, vk};
use area::Area;
use tree::{ROOT, Tree};

/// Bounds what one wave can add to the queues.
const MAX_WAVE: usize = 1024;

/// Calls `on_own_end` when the root itself has ended.
pub fn run(site: &Site, root: &Snapshot, inheritance: &Inheritance, on_own_end: impl FnOnce()) -> Result<()> {
    for handle in inheritance.handles.iter() {
        if let Handle::Image { image, writes } = handle {
            image.check_site(site)?;
            image.claim(site, if *writes { Intent::Modify } else { Intent::Read }, Wait::Allowed)?;
        }
    }
    let executable = &root.plan.executable;
    let tree = Tree::new(Area::new(site, &inheritance.queues, &executable.linked)?);
    let mut family = Family { site, executable, inheritance, tree, last_plan: None };
    let outcome = family.run(root, on_own_end);
    // Even after a failure, launches may be using the root's memory objects.
    site.stream.finish()?;
    family.tree.area.give_back(site);
    outcome
}

struct Family<'a> {
    site: &'a Site,
    executable: &'a Arc<Executable>,
    inheritance: &'a Inheritance,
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

impl Family<'_> {
    fn run(&mut self, root: &Snapshot, on_own_end: impl FnOnce()) -> Result<()> {
        let (mut running, mut started) = (vec![(ROOT, None)], sync::now());
        let mut parents = FxHashMap::from_iter([(ROOT, self.inheritance.handles.clone())]);
        self.launch(root.clone().into(), ROOT, Start::Ordered, None)?;
        self.site.stream.finish()?;
        on_own_end();
        while !running.is_empty() {
            let whole_wave = [started, sync::now()];
            let interval = |watch: Option<Arc<Stopwatch>>| watch.and_then(|watch| watch.0.get().copied());
            let runs = running.drain(..).map(|(number, watch)| (number, interval(watch).unwrap_or(whole_wave)));
            self.tree.advance(self.tree.area.take_records(&self.executable.linked.info, &parents)?, runs);
            parents.clear();

            started = sync::now();
            let wave = self.tree.start(MAX_WAVE, started);
            self.capture_times()?;
            for (number, record) in wave {
                let block = record.block.expect("a marker does not start");
                let launch = block.snapshot(self.site, self.executable, &mut self.last_plan)?;
                parents.insert(number, block.handles);
                let is_timed = record.event.is_some() && self.inheritance.queues.shares[record.queue].profiled;
                let watch = is_timed.then(Arc::<Stopwatch>::default);
                let may_overlap = launch.images.is_none() && !self.inheritance.has_both_pipe_ends;
                let start = if running.is_empty() || !may_overlap { Start::Ordered } else { Start::Beside };
                self.launch(launch, number, start, watch.clone())?;
                running.push((number, watch));
            }
            self.site.stream.finish()?;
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
        let (stream, area) = (self.site.stream, self.tree.area.memory());
        for &(name, offset) in &launch.plan.code.shader.system_values {
            let place = &mut launch.parameters[offset as usize..][..name.size() as usize];
            match name {
                SystemValue::EnqueueArea => place.copy_from_slice(&area.address().to_le_bytes()),
                SystemValue::LaunchNumber => place.copy_from_slice(&number.to_le_bytes()),
                _ => {}
            }
        }
        launch.strays = true;
        let command = Command::Dispatch(launch);
        let (mut recorder, loans) = command.begin(stream, Wait::Allowed)?.expect("a command that may wait begins");
        let timer = watch.as_ref().and_then(|_| recorder.start_timer());
        match (&command, start) {
            (Command::Dispatch(launch), Start::Beside) => dispatch::encode_using(launch, &[], &mut recorder, loans),
            _ => command.encode(&mut recorder, loans),
        }
        command.leave_with(&mut recorder);
        watch.into_iter().for_each(|watch| recorder.observe(watch, timer));
        recorder.keep(area.clone());
        recorder.show_to_host();
        recorder.end();
        Ok(())
    }

    fn capture_times(&mut self) -> Result<()> {
        const WORDS: u64 = 4;
        if !self.tree.captures.is_empty() {
            let copier = self.site.transfer_kernel("fill_words")?;
            for [from, to] in self.tree.captures.drain(..) {
                let mut recorder = self.site.stream.record()?;
                let arguments = [to, from, WORDS, WORDS - 1, copier.work_items(WORDS)];
                copier.record(&mut recorder, WORDS, &arguments, &[Use::write(to..to + 4 * WORDS)]);
                recorder.end();
            }
        }
        Ok(())
    }
}
