//! Runs the application's callbacks, never under one of our locks.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::sync::{self, Worker};

static THREAD: Worker = Worker::new("clinker-callback");

/// The most nanoseconds that a call waits for callbacks. All calls together get as much, and a hundredth of the time since.
const PATIENCE: u64 = 100_000_000;
static DUE: AtomicUsize = AtomicUsize::new(0);
/// The nanoseconds that calls have waited so far.
static WAITED: Mutex<u64> = Mutex::new(0);
static NONE_DUE: Condvar = Condvar::new();

thread_local! {
    /// Whether this thread is in a `clRelease*` call, and so holds no lock.
    static RELEASING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `callback` on the callback thread, after those posted before it.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    let due = Due::begin();
    THREAD.post(move || {
        callback();
        drop(due);
    });
}

/// Stands for callbacks that have yet to be posted or to return.
pub struct Due(());

impl Due {
    pub fn begin() -> Self {
        DUE.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Due {
    fn drop(&mut self) {
        if DUE.fetch_sub(1, SeqCst) == 1 {
            let _waited = WAITED.lock();
            NONE_DUE.notify_all();
        }
    }
}

/// Ends a blocking call. OpenCL lets callbacks come later, but applications free what theirs use once a wait returns.
/// The wait is bounded, since a callback may be slow, or need a lock that the caller holds.
#[inline]
pub fn catch_up() {
    if DUE.load(SeqCst) > 0 && !sync::is_worker() {
        let (mut waited, start) = (WAITED.lock(), sync::now());
        let patience = (PATIENCE + start / 100).saturating_sub(*waited).min(PATIENCE);
        NONE_DUE.wait_while_for(&mut waited, |_| DUE.load(SeqCst) > 0, Duration::from_nanos(patience));
        *waited += (sync::now() - start).min(patience);
    }
}

/// Drops the application's `reference`. Destructor callbacks that this sets off run before it returns.
pub fn release<T>(reference: T) {
    RELEASING.set(true);
    drop(reference);
    RELEASING.set(false);
}

/// Callbacks that run, newest first, when their owner is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn is_empty(&self) -> bool {
        self.0.lock().is_empty()
    }

    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(self.0.get_mut());
        if callbacks.is_empty() {
            return;
        }
        let run = move || callbacks.into_iter().rev().for_each(|callback| callback());
        if RELEASING.replace(false) {
            run();
            RELEASING.set(true);
        } else {
            post(run);
        }
    }
}
