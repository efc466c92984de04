//! Bounds the memory of objects that the application has released and commands still use. An application that never
//! waits could otherwise fill the machine with them.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{Seen, Stream, Streams};
use crate::sync;
use crate::vk::{self, Capabilities};

const MAX_BYTES: u64 = 256 << 20;
/// Any object counts as this much, which bounds their number.
const MIN_OBJECT_BYTES: u64 = 4096;
/// In nanoseconds, between two looks where there is no one timeline to sleep on.
const NAP: u64 = 200_000;
/// In nanoseconds. A device that finishes nothing for this long may be waiting for the application, through shared
/// memory or another program's semaphore.
const PATIENCE: u64 = 2_000_000_000;

pub(super) struct Released {
    limit: u64,
    /// Each with its size, oldest first. Some may be gone.
    objects: Mutex<VecDeque<(Weak<dyn Any + Send + Sync>, u64)>>,
    /// Their sum. It changes under the lock.
    bytes: AtomicU64,
    /// What the last wait could not free: a user event, a command buffer or a sub-buffer holds it.
    pinned: AtomicU64,
}

impl Released {
    pub fn new(caps: &Capabilities) -> Self {
        let (objects, bytes, pinned) = Default::default();
        Self { limit: MAX_BYTES.min(caps.memory_bytes / 8), objects, bytes, pinned }
    }

    #[inline]
    fn excess(&self) -> u64 {
        self.bytes.load(Relaxed).saturating_sub(self.pinned.load(Relaxed))
    }

    /// Forgets the objects that are gone, and gives the size of the newest.
    fn sweep(&self) -> u64 {
        let mut objects = self.objects.lock();
        objects.retain(|(object, _)| object.strong_count() > 0);
        self.set_bytes(objects.iter().map(|(_, len)| len).sum());
        objects.back().map_or(0, |(_, len)| *len)
    }

    fn set_bytes(&self, bytes: u64) {
        self.bytes.store(bytes, Relaxed);
        if bytes < self.pinned.load(Relaxed) {
            self.pinned.store(bytes, Relaxed);
        }
    }
}

impl Streams {
    /// Notes that the application is done with `object`, which has `len` bytes of this device.
    pub fn note_release<T: Any + Send + Sync>(&self, object: &Arc<T>, len: u64) {
        let (mut objects, len) = (self.released.objects.lock(), len.max(MIN_OBJECT_BYTES));
        let mut bytes = self.released.bytes.load(Relaxed) + len;
        while let Some((_, gone)) = objects.pop_front_if(|(object, _)| object.strong_count() == 0) {
            bytes -= gone;
        }
        objects.push_back((Arc::downgrade(object) as Weak<T>, len));
        self.released.set_bytes(bytes);
    }

    /// Comes before a new object, with no lock held.
    #[inline]
    pub fn make_room(&self) {
        if self.released.excess() > self.released.limit {
            // A failure reaches the application through its events and its next call.
            let _ = self.wait_for_room();
        }
    }

    #[cold]
    fn wait_for_room(&self) -> vk::Result<()> {
        let (released, mut deadline) = (&self.released, sync::now() + PATIENCE);
        let next = |stream: &Stream| stream.retired.load(Acquire) + 1;
        loop {
            // A callback that is due may free something.
            let is_calling = sync::awaits_workers();
            let is_issuing = Arc::strong_count(&self.issuing) > 1;
            let busy: Vec<_> =
                self.in_use().map(|one| (one, next(one))).filter(|(one, next)| *next <= one.last_ticket()).collect();
            // The newest is spared, so that the device has work while the next object is made.
            let newest = released.sweep();
            if released.excess() <= released.limit / 2 + newest {
                return Ok(());
            }
            self.health()?;
            let patience = deadline.saturating_sub(sync::now());
            if patience == 0 || (busy.is_empty() && !is_issuing && !is_calling) {
                released.pinned.store(released.bytes.load(Relaxed), Relaxed);
                return Ok(());
            }
            let before = released.bytes.load(Relaxed);
            busy.iter().for_each(|&(stream, ticket)| stream.flush(ticket));
            match busy[..] {
                [(only, ticket)] if !is_issuing => only.queue.sleep_at_most(ticket, patience)?,
                _ => std::thread::sleep(Duration::from_nanos(NAP)),
            }
            busy.iter()
                .for_each(|(stream, _)| stream.retire(self.retiring.lock(), stream.queue.reached(), Seen::Later));
            released.sweep();
            if busy.iter().any(|&(stream, ticket)| stream.has_retired(ticket)) || released.bytes.load(Relaxed) < before
            {
                deadline = sync::now() + PATIENCE;
            }
        }
    }
}

impl Stream {
    /// A long sleep would keep what the batches before `ticket` hold until its end.
    pub(super) fn retire_singly_before(&self, ticket: u64) -> vk::Result<()> {
        let released = &self.all.released;
        if released.bytes.load(Relaxed) > released.limit {
            for earlier in self.retired.load(Acquire) + 1..ticket {
                self.queue.sleep_until(earlier)?;
                self.poll();
            }
            released.sweep();
        }
        Ok(())
    }
}
