//! Deals the packed positions of a large transfer out to threads, since one core copies far slower than the bus.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::ranges::Span;
use crate::vk;

const MAX_STEP: u64 = 4 << 20;
/// Less than this is not worth the waking of a thread.
const BYTES_PER_THREAD: u64 = 1 << 20;
pub(super) const MAX_THREADS: u64 = 8;

/// Kept between transfers, since starting a thread can take longer than its share. A transfer has them to itself:
/// they may wait for its kernels, and no other must.
static IDLE_HELPERS: Mutex<Option<ThreadPool>> = Mutex::new(None);

fn most_threads() -> u64 {
    MAX_THREADS.min(crate::sync::cores() as u64)
}

pub(super) struct Chunks {
    len: u64,
    /// The most bytes in one.
    pub step: u64,
    threads: u64,
    next: AtomicU64,
}

impl Chunks {
    pub fn of(len: u64) -> Self {
        let threads = if len < 2 * BYTES_PER_THREAD { 1 } else { most_threads().min(len / BYTES_PER_THREAD) };
        let step = (len / threads / 4).next_multiple_of(4096).clamp(256 << 10, MAX_STEP);
        Self { len, step, threads, next: AtomicU64::new(0) }
    }

    pub fn take(&self) -> Option<Span> {
        let start = self.next.fetch_add(self.step, Relaxed);
        (start < self.len).then(|| start..self.len.min(start + self.step))
    }

    /// Runs `work` on each thread, or on this one alone if no others can start.
    pub fn share(&self, work: impl Fn() -> vk::Result<()> + Sync) -> vk::Result<()> {
        let start = || {
            let builder = ThreadPoolBuilder::new().num_threads(most_threads() as usize - 1);
            builder.thread_name(|_| "clinker-copy".into()).build().ok()
        };
        let idle = || IDLE_HELPERS.lock().take();
        let Some(helpers) = (self.threads > 1).then(|| idle().or_else(start)).flatten() else { return work() };
        let mut outcomes = vec![Ok(()); self.threads as usize - 1];
        let own = helpers.in_place_scope(|scope| {
            outcomes.iter_mut().for_each(|outcome| scope.spawn(|_| *outcome = work()));
            work()
        });
        IDLE_HELPERS.lock().get_or_insert(helpers);
        outcomes.into_iter().fold(own, Result::and)
    }
}
