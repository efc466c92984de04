//! Runs the application's callbacks, never under one of our locks.

use std::cell::Cell;

use parking_lot::Mutex;

use crate::sync::Worker;

static THREAD: Worker = Worker::new("clinker-callback");

thread_local! {
    /// Whether this thread is in a `clRelease*` call, and so holds no lock.
    static RELEASING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `callback` on the callback thread, after those posted before it.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    THREAD.post(callback);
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
