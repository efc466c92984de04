//! Lets submitted work finish when the process exits. Drivers and layers free their global state in exit handlers,
//! and crash if a thread is still inside them.

use std::sync::atomic::Ordering::Acquire;
use std::time::Duration;

use parking_lot::Mutex;

use super::Streams;
use crate::sync;

/// A kernel or a callback that never ends must not keep the process alive.
const PATIENCE: Duration = Duration::from_secs(2);

static DEVICES: Mutex<Vec<&'static Streams>> = Mutex::new(Vec::new());

pub(super) fn drain_at_exit(device: &'static Streams) {
    let mut devices = DEVICES.lock();
    if !devices.iter().any(|&known| std::ptr::eq(known, device)) {
        devices.push(device);
    }
    crate::os::exit::register(drain);
}

/// Handlers run newest first, and a driver registers more as it meets new kinds of work. So ours is registered anew
/// after a submission, ever more rarely.
pub(super) fn stay_first(ticket: u64) {
    if ticket.is_power_of_two() {
        crate::os::exit::register(drain);
    }
}

extern "C" fn drain() {
    if crate::os::fork::is_forked() {
        return;
    }
    // This handler may be the newer of the two.
    crate::compile::pool::wait_for_driver();
    let devices = DEVICES.try_lock_for(PATIENCE).map(|mut all| std::mem::take(&mut *all)).unwrap_or_default();
    devices.iter().for_each(|device| device.gpu.wait_for_allocator(PATIENCE));
    for stream in devices.iter().flat_map(|device| device.in_use()) {
        let (submitted, deferred) = (stream.submitted.load(Acquire), stream.deferred.load(Acquire));
        stream.watch(submitted);
        if deferred > submitted {
            // Not on this thread, which may have been interrupted with the stream locked.
            stream.flusher.post(move || stream.watch(deferred));
        }
    }
    if !devices.is_empty() {
        sync::wait_for_workers(PATIENCE);
    }
}
