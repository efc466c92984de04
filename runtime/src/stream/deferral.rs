//! Flushes that leave their batch open until the device is about to need it. The device idles between two submissions,
//! which a flush after every launch would otherwise pay each time.
//!
//! A batch completes as a whole, so the flushed commands then end with those that join them. No one may be able to
//! tell: they must have no event and no result for the host, and only their own queue may add to them.

use std::sync::atomic::Ordering::{Acquire, Release};

use super::Stream;

/// With this many batches unfinished, the device has work for as long as a thread takes to wake and submit the next.
const BACKLOG: u64 = 3;

/// Tells one queue from the others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueueKey(pub usize);

impl Stream {
    /// Like [`Self::flush`], but behind a backlog it defers the submission.
    pub fn flush_in_time(&'static self, ticket: u64, queue: QueueKey) {
        if self.submitted.load(Acquire) >= ticket {
            return;
        }
        let awaited = ticket.saturating_sub(BACKLOG);
        let is_behind = !self.has_retired(awaited) && self.queue.reached().is_ok_and(|reached| reached < awaited);
        let mut state = self.lock();
        let Some(batch) = state.open.as_mut().filter(|batch| batch.ticket == ticket) else { return };
        let is_unseen = batch.observers.is_empty() && !batch.read_by_host;
        if !(is_behind && is_unseen && batch.deferred_for.is_none_or(|other| other == queue)) {
            self.submit(&mut state);
        } else if batch.deferred_for.replace(queue).is_none() {
            self.deferred.store(ticket, Release);
            drop(state);
            self.flusher.post(move || {
                // After a failure the submission fails too, and reports it.
                let _ = self.queue.sleep_until(awaited);
                self.flush(ticket);
            });
        }
    }

    /// Submits a deferred batch now, unless the next command is `joining` it from the queue that has deferred it.
    #[inline]
    pub fn submit_deferred(&self, joining: Option<QueueKey>) {
        if self.deferred.load(Acquire) > self.submitted.load(Acquire) {
            let mut state = self.lock();
            if state.open.as_ref().and_then(|batch| batch.deferred_for).is_some_and(|queue| Some(queue) != joining) {
                self.submit(&mut state);
            }
        }
    }
}
