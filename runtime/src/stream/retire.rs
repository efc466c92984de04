//! Waiting for batches, and what the host does once they have finished.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use parking_lot::MutexGuard;
use smallvec::{SmallVec, smallvec};

use super::clock::Clock;
use super::{Batch, Observer, Stream};
use crate::sync;
use crate::vk::{self, DeviceKind};

/// An application that runs further ahead of the device than this is made to wait.
const MAX_BATCHES_IN_FLIGHT: u64 = 64;
const MAX_SPARE_BATCHES: usize = 16;
/// Waking from a sleep in the driver can take 100 µs. A wait polls for this many nanoseconds first, after which that is
/// about one percent of it. After a wait that took longer, the next is expected to, and polls only for `SPIN_TIME`.
const POLL_TIME: u64 = 8_000_000;
/// After this long, polling gives way to other threads.
const SPIN_TIME: u64 = 100_000;

/// When the caller saw the timeline's value.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Seen {
    OnArrival,
    Later,
}

/// What a stream has to retire next.
enum Next {
    Own(Box<Batch>),
    /// The stream and ticket of a batch that its own has waited for.
    Awaited(usize, u64),
}

impl Stream {
    /// Retires the batches that have finished, unless another thread is retiring some.
    pub fn poll(&self) {
        self.retire_finished(Seen::Later);
    }

    fn retire_finished(&self, seen: Seen) {
        if !self.has_retired(self.submitted.load(Acquire))
            && let Some(clocks) = self.all.retiring.try_lock()
        {
            self.retire(clocks, self.all.health().and_then(|()| self.queue.reached()), seen);
        }
    }

    /// Keeps the number of unretired batches bounded. Costs nothing unless there was a submission since the last call.
    #[inline]
    pub fn throttle(&self) {
        if self.has_new_submission.load(Relaxed) {
            self.has_new_submission.store(false, Relaxed);
            let submitted = self.submitted.load(Acquire);
            if !self.has_retired(submitted.saturating_sub(MAX_BATCHES_IN_FLIGHT)) {
                // A failure reaches the application through its events and its next call.
                let _ = self.wait_for_device(submitted - MAX_BATCHES_IN_FLIGHT / 2, 0);
            } else if !self.has_retired(submitted.saturating_sub(2)) {
                self.poll();
            }
        }
    }

    /// Returns when the batch `ticket` has retired.
    pub fn wait(&self, ticket: u64) -> vk::Result<()> {
        if self.has_retired(ticket) {
            return self.all.health();
        }
        self.flush(ticket);
        self.begin_ahead();
        let poll_time = match self.last_wait.load(Relaxed) {
            // It needs the core more than we do.
            _ if self.gpu.caps.kind == DeviceKind::Cpu => 0,
            0..POLL_TIME => POLL_TIME,
            _ => SPIN_TIME,
        };
        let (start, outcome) = (sync::now(), self.wait_for_device(ticket, poll_time));
        let waited = sync::now() - start;
        self.last_wait.store(waited, Relaxed);
        self.all.wakefulness.note_wait(waited);
        outcome
    }

    /// Returns when every command so far has retired.
    pub fn finish(&self) -> vk::Result<()> {
        self.wait(self.last_ticket())
    }

    /// Has the batch `ticket` retire as soon as it can, even if no thread of the application waits for it.
    pub fn watch(&'static self, ticket: u64) {
        self.flush(ticket);
        if !self.has_retired(ticket) && self.watched.fetch_max(ticket, AcqRel) != ticket {
            self.watcher.post(move || {
                if !self.has_retired(ticket) {
                    let _ = self.wait_for_device(ticket, 0);
                }
            });
        }
    }

    fn wait_for_device(&self, ticket: u64, poll_time: u64) -> vk::Result<()> {
        let mut seen = Seen::Later;
        let mut reach = || {
            self.all.health()?;
            let (start, mut waited) = (sync::now(), 0);
            while waited < poll_time {
                match self.queue.reached()? {
                    reached if reached >= ticket => return Ok(reached),
                    // Retiring earlier batches now leaves less to do at the end.
                    reached if !self.has_retired(reached) => self.retire_finished(seen),
                    _ if waited < SPIN_TIME => std::hint::spin_loop(),
                    _ => std::thread::yield_now(),
                }
                (waited, seen) = (sync::now() - start, Seen::OnArrival);
            }
            self.retire_singly_before(ticket)?;
            seen = if self.queue.reached()? < ticket { Seen::OnArrival } else { Seen::Later };
            self.queue.sleep_until(ticket)?;
            Ok(self.queue.reached()?.max(ticket))
        };
        let reached = reach();
        self.retire(self.all.retiring.lock(), reached, seen);
        self.all.health()
    }

    /// Retires the batches up to `reached`, or after a failure all of them. Those of other streams that one has waited
    /// for retire before it.
    pub(super) fn retire(&self, mut clocks: MutexGuard<'_, Vec<Clock>>, reached: vk::Result<u64>, seen: Seen) {
        match reached {
            Ok(reached) => self.lock().pacer.observe(reached, sync::now(), seen),
            Err(error) => self.all.fail(error),
        }
        let (mut outcome, mut settled) = (reached.map(drop), Vec::new());
        let mut goals: SmallVec<[_; 4]> = smallvec![(self, reached.unwrap_or(0))];
        while let Some(&(stream, goal)) = goals.last() {
            match stream.take_finished(if outcome.is_ok() { goal } else { u64::MAX }) {
                Some(Next::Own(batch)) => {
                    // A reset signals the timeline too.
                    outcome = outcome.and_then(|()| batch.encoder.check_end().inspect_err(|&why| self.all.fail(why)));
                    stream.complete(batch, outcome, &mut clocks, &mut settled);
                }
                Some(Next::Awaited(other, ticket)) => {
                    let other = self.all.member(other);
                    other.lock().pacer.observe(ticket, sync::now(), Seen::Later);
                    goals.push((other, ticket));
                }
                None => goals.truncate(goals.len() - 1),
            }
        }
        drop(clocks);
        settled.into_iter().for_each(Observer::announce);
    }

    fn take_finished(&self, reached: u64) -> Option<Next> {
        let mut state = self.lock();
        let first = state.in_flight.front().filter(|batch| batch.ticket <= reached)?;
        let is_unretired = |&&(other, ticket): &&(usize, u64)| !self.all.member(other).has_retired(ticket);
        if let Some(&(other, ticket)) = first.after.iter().find(is_unretired) {
            return Some(Next::Awaited(other, ticket));
        }
        let mut batch = state.in_flight.pop_front()?;
        std::mem::swap(&mut state.retiring_host_writes, &mut batch.host_writes);
        Some(Next::Own(batch))
    }

    fn complete(
        &self,
        mut batch: Box<Batch>,
        mut outcome: vk::Result<()>,
        clocks: &mut [Clock],
        settled: &mut Vec<Arc<dyn Observer>>,
    ) {
        let awaited = batch.after.iter().map(|&(other, ticket)| clocks[other].end_of(ticket)).max().unwrap_or(0);
        let clock = &mut clocks[self.index];
        clock.follow(awaited);
        for (memory, offsets) in batch.fetched.drain(..) {
            // A blocking read may have no event, so only the loss of the device tells it.
            outcome =
                outcome.and_then(|()| memory.invalidate(offsets).map_err(|why| *self.all.failure.get_or_init(|| why)));
        }
        let stamps = outcome.and_then(|()| batch.encoder.read_timestamps());
        let times = stamps.map(|stamps| clock.convert(self.gpu, batch.ticket, batch.submitted_at, stamps));
        let estimate = batch.timed_by_host.then(|| clock.estimate(batch.ticket, batch.submitted_at));
        batch.host_steps.drain(..).filter(|_| times.is_ok()).for_each(|step| step());
        // Before the observers hear, so that a release after a wait frees the object at once.
        batch.resources.clear();
        batch.usage.clear();
        for (observer, stamps) in batch.observers.drain(..) {
            let interval = |times: &Vec<u64>| stamps.map(|pair| pair.map(|index| times[index as usize])).or(estimate);
            observer.settle(times.as_ref().map(interval).map_err(|error| *error));
            settled.push(observer);
        }
        let mut state = self.lock();
        state.retiring_host_writes.clear();
        self.retired.store(batch.ticket, Release);
        if state.in_flight.is_empty() && state.open.is_none() {
            state.gathering.note_idle();
        }
        if state.spare.len() < MAX_SPARE_BATCHES {
            state.spare.push_back(batch);
        }
    }
}
