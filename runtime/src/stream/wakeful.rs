//! Keeps the clock of a driver with [`Quirk::RestingClock`] up while the application gives it work. Such a driver
//! raises the clock for about three seconds whenever a logical device is created, so now and then a thread creates one
//! and destroys it. The GPU is given no work for that, and nothing happens while the application gives it none.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use clinker_translator::Quirk;

use crate::compile::pool::{self, Pool};
use crate::sync;
use crate::vk::Gpu;

/// In nanoseconds.
const PERIOD: u64 = 2_500_000_000;
/// A device for which the application has waited this many hundredths of the time keeps its clock up by itself.
const BUSY: u64 = 97;

static WAKER: Pool = Pool::new("clinker-clock", || 1);

pub(super) struct Wakefulness {
    /// When the period began; the end of time for other drivers.
    since: AtomicU64,
    waited: AtomicU64,
}

impl Wakefulness {
    pub fn new(gpu: &Gpu) -> Self {
        let since = if gpu.caps.target.quirks.has(Quirk::RestingClock) { sync::now() } else { u64::MAX };
        Self { since: since.into(), waited: 0.into() }
    }

    pub fn note_wait(&self, time: u64) {
        self.waited.fetch_add(time, Relaxed);
    }

    /// The streams are locked.
    #[inline]
    pub fn note_submission(&self, gpu: &'static Gpu, now: u64) {
        let passed = now.saturating_sub(self.since.load(Relaxed));
        if passed > PERIOD {
            self.since.store(now, Relaxed);
            if self.waited.swap(0, Relaxed) < passed / 100 * BUSY {
                WAKER.post(|| pool::in_driver(|| gpu.raise_clock()));
            }
        }
    }
}
