//! Commands that are recorded once and submitted any number of times.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::hazards::Footprint;
use super::{Batch, Recorder, State, Stream, Work};
use crate::config;
use crate::sync::Lazy;
use crate::vk::{self, Encoder, Stages};

/// Enough for an update of every part of a command buffer.
const MAX_SPARE_ENCODERS: usize = 64;

/// Each takes one more Vulkan command buffer, which the batch keeps for good.
const MAX_PLAYS_PER_BATCH: usize = 4;

/// It has the barriers that its commands need among themselves, and none for what comes before or after.
pub struct Tape {
    pub footprint: Footprint,
    pub weight: u64,
    /// The same for tapes that should take about as long.
    pub signature: u64,
    stream: &'static Stream,
    /// Until the drop.
    encoder: Option<Encoder>,
    _resources: Vec<Arc<dyn Any + Send + Sync>>,
}

pub(super) struct Resources {
    /// Making a command pool takes longer than recording dozens of commands into it.
    spare: Mutex<Vec<Encoder>>,
    barrier: Lazy<Arc<Tape>>,
}

impl Resources {
    pub fn new() -> Self {
        Self { spare: Mutex::default(), barrier: Lazy::new() }
    }
}

impl Stream {
    /// `record` may not borrow from the rings, nor leave work for the host.
    pub fn tape(&'static self, record: impl FnOnce(&mut Recorder<'_>)) -> vk::Result<Tape> {
        let spare = self.tapes.spare.lock().pop();
        let mut encoder = spare.map_or_else(|| Encoder::new(self.queue), Ok)?;
        encoder.begin_reusable()?;
        let open = Some(Box::new(Batch::new(encoder)));
        let states = Mutex::new(vec![State { open, ..State::new(self.gpu) }]);
        let notes = self.queue.withhold_notes(|| record(&mut Recorder { stream: self, states: states.lock(), own: 0 }));
        let Some(State { open: Some(batch), pacer, .. }) = states.into_inner().pop() else {
            unreachable!("only the end of a command closes a batch")
        };
        let Batch { mut encoder, weight, resources, mut usage, .. } = *batch;
        let footprint = std::mem::take(usage.sort());
        encoder.end_reusable(notes)?;
        let signature = Work::term(pacer.signature(), weight.leading_zeros().into());
        Ok(Tape { footprint, weight, signature, stream: self, encoder: Some(encoder), _resources: resources })
    }

    /// Whether tapes that do `work` may be played, which puts all of it into one submission.
    pub fn fits(&self, work: Work) -> bool {
        self.lock().pacer.fits(work)
    }

    /// A tape that puts all later commands after all earlier ones.
    pub fn barrier_tape(&'static self) -> vk::Result<&'static Arc<Tape>> {
        let record = |recorder: &mut Recorder<'_>| recorder.batch().encoder.barrier(Stages::DEVICE, Stages::DEVICE);
        self.tapes.barrier.get_or_make(|| self.tape(record).map(Arc::new))
    }
}

impl Recorder<'_> {
    /// Must come before each [`Self::play`].
    pub fn prepare_play(&mut self) -> vk::Result<()> {
        self.batch().encoder.prepare_splice()
    }

    /// Runs `tapes`. Within the stream they count as using all memory, so the cost is the same for any.
    pub fn play(&mut self, tapes: &Arc<[Arc<Tape>]>, work: Work) {
        self.follow_conflicts(|other| tapes.iter().any(|tape| tape.footprint.conflicts_with(other)));
        self.charge(work);
        let follows_work = !self.state().hazards.is_empty() || config::get().barrier_everywhere;
        self.state().hazards.saturate();
        let batch = self.batch();
        batch.usage.plays.push(tapes.clone());
        if follows_work {
            batch.encoder.barrier(Stages::DEVICE, Stages::DEVICE);
        }
        batch.weight = tapes.iter().fold(batch.weight, |sum, tape| sum.saturating_add(tape.weight));
        if batch.encoder.splice(tapes.iter().filter_map(|tape| tape.encoder.as_ref())) >= MAX_PLAYS_PER_BATCH {
            self.close_batch();
        }
    }
}

impl Drop for Tape {
    fn drop(&mut self) {
        let mut spare = self.stream.tapes.spare.lock();
        if spare.len() < MAX_SPARE_ENCODERS {
            spare.extend(self.encoder.take());
        }
    }
}
