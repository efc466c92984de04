//! Flushes that leave their batch open: behind a backlog until the device is about to need it, and right after another
//! submission until the batch has had its time to gather. A flush after every launch would otherwise pay for a
//! submission each time. A thread submits the batch if the application makes no further call.
//!
//! A batch completes as a whole, so the flushed commands then end with those that join them. Only their own queue may
//! add to them. If they have an event or a result for the host, it may add only launches that are known to be short.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

use super::{Stream, Work};
use crate::sync;

/// With this many batches unfinished, the device has work for as long as a thread takes to wake and submit the next.
const BACKLOG: u64 = 3;
/// In nanoseconds.
const SHORT_LAUNCH: u64 = 1_000_000;

/// Tells one queue from the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueueKey(pub usize);

/// The command that comes next.
#[derive(Clone, Copy)]
pub struct Joiner {
    pub queue: QueueKey,
    /// For a launch that cannot be waiting for the host, and whose time can be foretold.
    pub launch: Option<Work>,
}

impl Stream {
    /// Like [`Self::flush`], but the submission may come a little later. Tells whether it does.
    pub fn flush_in_time(&'static self, ticket: u64, queue: QueueKey) -> bool {
        if self.submitted.load(Acquire) >= ticket {
            return false;
        }
        let (awaited, is_new) = (ticket.saturating_sub(BACKLOG), self.deferred.load(Acquire) < ticket);
        let is_behind = !self.has_retired(awaited) && self.queue.reached().is_ok_and(|reached| reached < awaited);
        let mut state = self.lock();
        let (until, is_busy) = (state.gathering.until(), !state.in_flight.is_empty());
        let Some(batch) = state.open.as_mut().filter(|batch| batch.ticket == ticket) else { return false };
        let awaited = (is_behind && !batch.is_seen() && (is_new || batch.awaits_backlog)).then_some(awaited);
        // Once the thread waits for the backlog, it would be late for anyone who looks.
        let may_gather = is_busy && !batch.awaits_backlog && sync::now() < until;
        if !(awaited.is_some() || may_gather) || batch.deferred_for.is_some_and(|other| other != queue) {
            self.submit(&mut state);
            return false;
        }
        if batch.deferred_for.replace(queue).is_none() {
            batch.awaits_backlog = awaited.is_some();
            self.deferred.store(ticket, Release);
            drop(state);
            self.flusher.post(move || {
                match awaited {
                    // After a failure the submission fails too, and reports it.
                    Some(awaited) => _ = self.queue.sleep_until(awaited),
                    None => std::thread::sleep(Duration::from_nanos(until.saturating_sub(sync::now()))),
                }
                self.flush(ticket);
            });
        }
        true
    }

    /// Like [`Self::watch`], with [`Self::flush_in_time`].
    pub fn watch_in_time(&'static self, ticket: u64, queue: QueueKey) {
        if !self.flush_in_time(ticket, queue) {
            self.watch(ticket);
        } else if self.watched_later.fetch_max(ticket, AcqRel) != ticket {
            // Behind the job that submits it.
            self.flusher.post(move || self.watch(ticket));
        }
    }

    /// Submits a deferred batch now, unless the `joiner` may go into it.
    #[inline]
    pub fn submit_deferred(&self, joiner: impl FnOnce() -> Option<Joiner>) {
        if self.deferred.load(Acquire) > self.submitted.load(Acquire) {
            let (joiner, mut state) = (joiner(), self.lock());
            let Some((batch, owner)) = state.open.as_ref().and_then(|batch| Some((batch, batch.deferred_for?))) else {
                return;
            };
            let is_short = |launch| state.pacer.step_time(launch).is_some_and(|time| time < SHORT_LAUNCH);
            let may_join =
                |Joiner { queue, launch }| queue == owner && (!batch.is_seen() || launch.is_some_and(is_short));
            if !joiner.is_some_and(may_join) {
                self.submit(&mut state);
            }
        }
    }
}
