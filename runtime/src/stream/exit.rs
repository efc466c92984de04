//! Lets submitted work finish when the process exits. Drivers and layers free their global state in exit handlers,
//! and crash if a thread is still inside them.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use parking_lot::Mutex;

use super::Stream;
use crate::{sync, vk};

/// A kernel or a callback that never ends must not keep the process alive.
const PATIENCE: Duration = Duration::from_secs(2);

static STREAMS: Mutex<Vec<&'static Stream>> = Mutex::new(Vec::new());

pub(super) fn drain_at_exit(stream: &'static Stream) {
    STREAMS.lock().push(stream);
    vk::before_exit(drain);
}

/// Handlers run newest first, and a driver registers more as it meets new kinds of work. So ours is registered anew
/// after a submission, ever more rarely.
pub(super) fn stay_first(ticket: u64) {
    if ticket.is_power_of_two() {
        vk::before_exit(drain);
    }
}

extern "C" fn drain() {
    if vk::is_forked() {
        return;
    }
    vk::stop_destroying();
    let streams = STREAMS.try_lock_for(PATIENCE).map(|mut all| std::mem::take(&mut *all)).unwrap_or_default();
    for &stream in &streams {
        let (submitted, promised) = (stream.submitted.load(Acquire), stream.promised.load(Acquire));
        stream.watch(submitted);
        if promised > submitted {
            // Not on this thread, which may have been interrupted with the stream locked.
            stream.flusher.post(move || stream.watch(promised));
        }
    }
    if !streams.is_empty() {
        sync::wait_for_workers(PATIENCE);
    }
}
