//! Orders streams among each other, and the host behind them, where they use the same memory.
//!
//! OpenCL asks for that only along events. But Clinker's own commands have none: the upload of a new buffer, or a
//! blocking write that has returned early.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use smallvec::SmallVec;

use super::hazards::Footprint;
use super::{Batch, Recorder, State, Stream, Streams, Tape, Use};
use crate::ranges::Span;
use crate::vk;

/// The device memory that a batch uses. Most are never asked, so adding only appends.
#[derive(Default)]
pub(super) struct Usage {
    unsorted: Vec<Use>,
    sorted: Footprint,
    pub plays: Vec<Arc<[Arc<Tape>]>>,
}

impl Usage {
    #[inline]
    pub fn add(&mut self, uses: &[Use]) {
        self.unsorted.extend(uses.iter().cloned());
    }

    pub fn clear(&mut self) {
        self.unsorted.clear();
        self.sorted.clear();
        self.plays.clear();
    }

    /// Without the tapes.
    pub fn sort(&mut self) -> &mut Footprint {
        self.unsorted.drain(..).for_each(|used| self.sorted.add(&used));
        &mut self.sorted
    }

    fn any(&mut self, conflicts: impl Fn(&Footprint) -> bool) -> bool {
        conflicts(self.sort())
            || self.plays.iter().flat_map(|tapes| tapes.iter()).any(|tape| conflicts(&tape.footprint))
    }
}

impl State {
    /// The ticket of the newest unretired batch after `floor` for which `conflicts` holds.
    fn newest(&mut self, floor: u64, mut conflicts: impl FnMut(&mut Batch) -> bool) -> Option<u64> {
        let batches = self.open.iter_mut().chain(self.in_flight.iter_mut().rev());
        batches.take_while(|batch| batch.ticket > floor).find_map(|batch| conflicts(batch).then_some(batch.ticket))
    }
}

impl Recorder<'_> {
    /// Puts the open batch behind those of other streams whose memory `conflicts`.
    #[inline]
    pub(super) fn follow_conflicts(&mut self, conflicts: impl Fn(&Footprint) -> bool) {
        // A tape has a state of its own, and no others.
        let count = self.stream.all.open_until.load(Acquire).min(self.states.len());
        let own = self.own;
        for other in (0..count).filter(|&other| other != own) {
            let followed = self.state().followed.get(other).copied().unwrap_or(0);
            if let Some(ticket) = self.states[other].newest(followed, |batch| batch.usage.any(&conflicts)) {
                self.follow(other, ticket);
            }
        }
    }

    /// For a command that records nothing, but completes only after all that conflicts with `uses`.
    pub fn follow_uses(&mut self, uses: &[Use]) {
        self.follow_conflicts(|footprint| footprint.blocks_any(uses));
    }

    /// A batch waits only for submitted ones, so waits never form a circle.
    fn follow(&mut self, other: usize, ticket: u64) {
        let stream = self.stream.all.member(other);
        if stream.submitted.load(Relaxed) < ticket {
            stream.submit(&mut self.states[other]);
        }
        let followed = &mut self.state().followed;
        followed.resize(followed.len().max(other + 1), 0);
        followed[other] = ticket;
        let batch = self.batch();
        batch.encoder.wait_for(stream.queue, ticket);
        batch.after.retain(|&(earlier, _)| earlier != other);
        batch.after.push((other, ticket));
    }

    /// Whether an unretired command is still to change the host memory at `addresses`.
    pub fn host_is_stale(&self, addresses: &Span) -> bool {
        self.states.iter().any(|State { open, in_flight, retiring_host_writes, .. }| {
            retiring_host_writes.overlaps(addresses)
                || open.iter().chain(in_flight).any(|batch| batch.host_writes.overlaps(addresses))
        })
    }
}

impl Stream {
    /// Puts later commands behind the batch `ticket` of another stream of the device. Gives a ticket of this stream that
    /// retires only after that one.
    pub fn follow(&self, other: &Self, ticket: u64) -> vk::Result<u64> {
        if self.lock().followed.get(other.index).is_some_and(|&followed| followed >= ticket) {
            return Ok(self.last_ticket());
        }
        // The wait holds up its whole batch.
        self.flush(self.last_ticket());
        let mut recorder = self.record()?;
        if recorder.state().followed.get(other.index).is_none_or(|&followed| followed < ticket) {
            recorder.follow(other.index, ticket);
        }
        Ok(recorder.end())
    }

    /// Keeps the batch `ticket` apart from later commands, if other queues may come to wait for it.
    pub fn flush_if_shared(&self, ticket: u64) {
        if self.all.is_shared() {
            self.flush(ticket);
        }
    }
}

impl Streams {
    /// For each stream, its newest batch that conflicts with `uses` or is still to change the host memory at `host`.
    fn conflicts(&self, uses: &[Use], host: &Span) -> SmallVec<[(&Stream, u64); 4]> {
        let newest = |stream: &Stream| {
            let mut state = stream.lock();
            let is_retiring = state.retiring_host_writes.overlaps(host);
            let conflicts =
                |batch: &mut Batch| batch.host_writes.overlaps(host) || batch.usage.any(|used| used.blocks_any(uses));
            state.newest(0, conflicts).or(is_retiring.then(|| stream.retired.load(Acquire) + 1))
        };
        self.in_use().filter(|stream| !stream.is_idle()).filter_map(|stream| Some((stream, newest(stream)?))).collect()
    }

    /// Whether the host may use that memory itself now.
    #[inline]
    pub fn is_untouched(&self, uses: &[Use], host: &Span) -> bool {
        let has_ended = |(stream, ticket): (&Stream, u64)| {
            stream.poll();
            stream.has_retired(ticket)
        };
        (self.in_use().all(Stream::is_idle) || self.conflicts(uses, host).into_iter().all(has_ended))
            && self.health().is_ok()
    }

    /// Returns when it may.
    pub fn wait_until_untouched(&self, uses: &[Use], host: &Span) -> vk::Result<()> {
        self.conflicts(uses, host).into_iter().try_for_each(|(stream, ticket)| stream.wait(ticket))?;
        self.health()
    }
}
