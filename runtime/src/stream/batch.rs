//! Commands that are submitted together, and the way to add to them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::MutexGuard;

use super::conflicts::Usage;
use super::hazards::{Stage, Use};
use super::layout::Layout;
use super::ring::{Ring, Scratch};
use super::{QueueKey, State, Stream, Work};
use crate::ranges::{RangeSet, Span};
use crate::vk::{self, Encoder, Memory, Stages};
use crate::{config, sync};

/// Told how a command ended.
pub trait Observer: Send + Sync {
    /// Takes the outcome, with the start and end of a timed command. Must not call the stream.
    fn settle(&self, outcome: vk::Result<Option<[u64; 2]>>);
    /// Follows `settle`, with no lock held.
    fn announce(self: Arc<Self>);
}

/// The indices of the timestamps around a timed command.
type Stamps = Option<[u32; 2]>;

pub(super) struct Batch {
    /// The timeline value that the batch signals.
    pub ticket: u64,
    pub encoder: Encoder,
    pub submitted_at: u64,
    commands: u32,
    pub weight: u64,
    /// The expected time of its longest launch or replay, in nanoseconds.
    longest: u64,
    /// Whether the host will look at memory that the batch writes.
    pub read_by_host: bool,
    /// Whether its last command is timed on a device without timestamps.
    pub timed_by_host: bool,
    /// The queue whose flush has left the batch open.
    pub deferred_for: Option<QueueKey>,
    /// Whether it then stays open until the device is about to need it.
    pub awaits_backlog: bool,
    /// The host addresses that are not up to date until the batch retires.
    pub host_writes: RangeSet,
    pub usage: Usage,
    /// The batches of other streams that it waits for, by stream and ticket.
    pub after: Vec<(usize, u64)>,
    /// What the host must invalidate before its steps.
    pub fetched: Vec<(Arc<Memory>, Span)>,
    pub host_steps: Vec<Box<dyn FnOnce() + Send>>,
    pub resources: Vec<Arc<dyn Any + Send + Sync>>,
    pub observers: Vec<(Arc<dyn Observer>, Stamps)>,
}

/// A submission costs as much as recording dozens of commands, so batches are long when commands come fast.
const MAX_COMMANDS: u32 = 1024;
/// Words, or work-items on a small GPU. This much keeps it busy for far longer than the few microseconds that it idles
/// between two submissions, and bounds the time of a batch's transfers.
const MAX_WEIGHT: u64 = 1 << 24;

impl Batch {
    pub fn new(encoder: Encoder) -> Self {
        let (host_writes, host_steps, resources, observers) = Default::default();
        Self {
            ticket: 0,
            encoder,
            submitted_at: 0,
            commands: 0,
            weight: 0,
            read_by_host: false,
            timed_by_host: false,
            longest: 0,
            deferred_for: None,
            awaits_backlog: false,
            host_writes,
            usage: Usage::default(),
            after: Vec::new(),
            fetched: Vec::new(),
            host_steps,
            resources,
            observers,
        }
    }

    pub fn begin(&mut self) -> vk::Result<()> {
        (self.commands, self.weight, self.read_by_host, self.deferred_for) = (0, 0, false, None);
        (self.longest, self.timed_by_host, self.awaits_backlog) = (0, false, false);
        self.host_writes.clear();
        self.after.clear();
        self.encoder.begin()
    }

    /// Whether the application can tell when it ends.
    pub fn is_seen(&self) -> bool {
        !self.observers.is_empty() || self.read_by_host
    }
}

/// The stream's open batch, locked while one command is added.
pub struct Recorder<'a> {
    pub(super) stream: &'a Stream,
    pub(super) states: MutexGuard<'a, Vec<State>>,
    /// The stream's place among them.
    pub(super) own: usize,
}

impl Recorder<'_> {
    #[inline]
    pub(super) fn state(&mut self) -> &mut State {
        &mut self.states[self.own]
    }

    #[inline]
    pub(super) fn batch(&mut self) -> &mut Batch {
        self.state().open.as_mut().expect("a recorder has an open batch")
    }

    /// Orders the next commands after earlier ones that conflict with `uses`, and returns where to record them.
    /// `weight` estimates their work.
    #[inline]
    pub fn prepare(&mut self, stage: Stage, uses: &[Use], weight: u64) -> &mut Encoder {
        self.follow_uses(uses);
        let wait_for = self.state().hazards.add(stage, uses);
        let everywhere = config::get().barrier_everywhere;
        let weight = if stage == Stage::Compute { weight >> self.stream.size_shift } else { weight };
        let batch = self.batch();
        batch.usage.add(uses);
        batch.weight = batch.weight.saturating_add(weight);
        if everywhere {
            batch.encoder.barrier(Stages::DEVICE, Stages::DEVICE);
        } else if wait_for != Stages::NONE {
            batch.encoder.barrier(wait_for, stage.mask());
        }
        &mut batch.encoder
    }

    /// Counts the time of a launch or a replay, which its weight does not tell.
    #[inline]
    pub fn charge(&mut self, work: Work) {
        let (time, batch) = (self.state().pacer.charge(work), self.batch());
        batch.longest = batch.longest.max(time);
    }

    /// Has a step of `work` measured. The step is charged on its own.
    pub fn tally_step(&mut self, work: Work) {
        self.state().pacer.tally(work, 1);
    }

    /// Copies the `packed` positions of `source` to consecutive ones of `target` from `position`.
    pub fn copy_part(&mut self, source: (&Memory, Layout), packed: Span, target: (&Memory, Layout), position: u64) {
        let len = packed.end - packed.start;
        let touched = |(memory, layout): (&Memory, Layout), first: u64| match layout.is_contiguous() {
            true => memory.addresses(layout.offset + first..layout.offset + first + len),
            false => memory.addresses(layout.span()),
        };
        let uses = [Use::read(touched(source, packed.start)), Use::write(touched(target, position))];
        self.prepare(Stage::Transfer, &uses, len / 4).copy(
            source.0,
            target.0,
            source.1.regions(packed, target.1, position),
        );
    }

    pub fn copy(&mut self, source: (&Memory, Layout), target: (&Memory, Layout)) {
        self.copy_part(source, 0..source.1.packed_len(), target, 0);
    }

    /// Borrows pinned host memory until the batch retires. `None` means that the stream must drain first.
    /// It needs [`Self::publish`] and [`Self::fetch`].
    pub fn staging(&mut self, len: u64) -> vk::Result<Option<Scratch>> {
        self.borrow(|state| &mut state.staging, len)
    }

    /// Like [`Self::staging`], for memory that the host only writes and kernels read quickly.
    pub fn parameters(&mut self, len: u64) -> vk::Result<Option<Scratch>> {
        self.borrow(|state| &mut state.parameters, len)
    }

    fn borrow(&mut self, ring: fn(&mut State) -> &mut Ring, len: u64) -> vk::Result<Option<Scratch>> {
        let (ticket, retired) = (self.batch().ticket, self.stream.retired.load(Acquire));
        let loan = ring(&mut self.states[self.own]).lend(self.stream.gpu, len, ticket, retired)?;
        // Draining the stream must bring the loan back even if its command is never recorded.
        Ok(loan.inspect(|_| self.stream.recorded.store(ticket, Release)))
    }

    /// Keeps `resource` alive until the batch retires.
    #[inline]
    pub fn keep(&mut self, resource: Arc<dyn Any + Send + Sync>) {
        self.batch().resources.push(resource);
    }

    /// Runs `step` after the device's part of the batch and before its observers hear of it.
    pub fn then_on_host(&mut self, step: impl FnOnce() + Send + 'static) {
        self.show_to_host();
        self.batch().host_steps.push(Box::new(step));
    }

    /// Makes the batch's writes visible to the host.
    pub fn show_to_host(&mut self) {
        self.batch().read_by_host = true;
    }

    /// Lets the batch see what the host has written to `memory` at `offsets`.
    pub fn publish(&mut self, memory: &Memory, offsets: Span) {
        self.batch().encoder.flush(memory, offsets);
    }

    /// Lets the host see what the batch leaves in `memory` at `offsets`, from its host steps on.
    pub fn fetch(&mut self, memory: &Arc<Memory>, offsets: Span) {
        self.show_to_host();
        if memory.needs_flushes() {
            self.batch().fetched.push((memory.clone(), offsets));
        }
    }

    /// Notes that the command changes the host memory at `addresses`.
    pub fn writes_host(&mut self, addresses: Span) {
        self.show_to_host();
        self.batch().host_writes.insert(addresses);
    }

    /// Starts to time a command, which then overlaps no other. Without timestamps, it ends its batch, and gets that one's time.
    pub fn start_timer(&mut self) -> Option<u32> {
        if self.stream.gpu.caps.timestamp_bits == 0 {
            self.batch().timed_by_host = true;
            self.close_batch();
        }
        self.state().hazards.clear();
        let encoder = &mut self.batch().encoder;
        encoder.barrier(Stages::DEVICE, Stages::DEVICE);
        encoder.timestamp()
    }

    /// Tells `observer` when the batch retires. `timer` is the result of [`Self::start_timer`].
    pub fn observe(&mut self, observer: Arc<dyn Observer>, timer: Option<u32>) {
        let batch = self.batch();
        let stamps = timer.and_then(|start| Some([start, batch.encoder.timestamp()?]));
        if stamps.is_some() {
            batch.encoder.barrier(Stages::DEVICE, Stages::DEVICE);
        }
        batch.observers.push((observer, stamps));
    }

    /// Has the batch submitted at the end of the command.
    pub fn close_batch(&mut self) {
        self.batch().weight = MAX_WEIGHT;
    }

    /// Ends the command and returns its ticket.
    #[inline]
    pub fn end(self) -> u64 {
        self.end_when(|_| false)
    }

    /// The same, for a command that is worth starting before the application asks.
    #[inline]
    pub fn end_eagerly(self) -> u64 {
        // In a long batch, look at the clock only now and then.
        self.end_when(|commands| commands < 8 || commands.is_multiple_of(8))
    }

    /// `may_go` gets the number of commands, and tells whether the batch is to go if it has gathered long enough.
    #[inline]
    fn end_when(mut self, may_go: impl FnOnce(u32) -> bool) -> u64 {
        let (stream, batch) = (self.stream, self.batch());
        batch.commands += 1;
        let (ticket, commands, longest) = (batch.ticket, batch.commands, batch.longest);
        let full = commands >= MAX_COMMANDS
            || batch.weight >= MAX_WEIGHT
            || batch.encoder.timestamp_count() + 2 > Encoder::MAX_TIMESTAMPS;
        stream.recorded.store(ticket, Release);
        let state = self.state();
        if state.pacer.is_full() {
            stream.submit_and_learn(state);
        } else if full || (may_go(commands) && state.gathering.is_due(sync::now(), longest)) {
            stream.submit(state);
        }
        ticket
    }
}
