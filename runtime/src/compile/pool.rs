//! The threads that compile while the application goes on.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::{Mutex, RwLock};

use crate::os::{exit, fork};
use crate::sync::cores;

const MAX_THREADS: usize = 8;

/// For builds with a callback.
pub static BUILDS: Pool = Pool::new("clinker-build", || cores().min(MAX_THREADS));
/// For those callbacks. One may wait for another, so none waits for a thread.
pub static CALLBACKS: Pool = Pool::new("clinker-built", || usize::MAX);
/// For what no one has asked for yet. It leaves the application a core, and never holds a build up.
pub static WARM_UPS: Pool = Pool::new("clinker-warm-up", || (cores() - 1).clamp(1, MAX_THREADS));

/// Threads start as jobs come, and end when there are none.
pub struct Pool {
    name: &'static str,
    most_threads: fn() -> usize,
    state: Mutex<State>,
}

struct State {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

impl Pool {
    pub const fn new(name: &'static str, most_threads: fn() -> usize) -> Self {
        Self { name, most_threads, state: Mutex::new(State { jobs: VecDeque::new(), threads: 0 }) }
    }

    /// If the system has no thread to give, the job runs here instead of being lost.
    pub fn post(&'static self, job: impl FnOnce() + Send + 'static) {
        let mut state = self.state.lock();
        state.jobs.push_back(Box::new(job));
        if state.threads < (self.most_threads)() {
            state.threads += 1;
            drop(state);
            let thread = std::thread::Builder::new().name(self.name.into()).stack_size(8 << 20);
            if thread.spawn(|| self.serve()).is_err() {
                self.serve();
            }
        }
    }

    fn serve(&self) {
        while let Some(job) = self.next_job() {
            let _ = catch_unwind(AssertUnwindSafe(job));
        }
    }

    fn next_job(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut state = self.state.lock();
        let job = state.jobs.pop_front();
        state.threads -= usize::from(job.is_none());
        job
    }
}

/// Whether optional work may enter the driver. Such work holds it to read.
static DRIVER_IS_OPEN: RwLock<bool> = RwLock::new(true);

/// Runs `work`, unless the process is exiting. An exit waits for it, since drivers crash if they are torn down meanwhile.
pub fn in_driver(work: impl FnOnce()) {
    static CALLS: AtomicU64 = AtomicU64::new(1);
    // Handlers run newest first, and a driver registers more as it compiles.
    let is_due = CALLS.fetch_add(1, Relaxed).is_power_of_two();
    let is_open = DRIVER_IS_OPEN.read();
    if !*is_open {
        // What it owns may be the driver's too.
        return std::mem::forget(work);
    }
    if is_due {
        exit::register(wait_for_driver);
    }
    work();
    if is_due {
        exit::register(wait_for_driver);
    }
}

pub extern "C" fn wait_for_driver() {
    if !fork::is_forked() {
        exit::begin();
    }
    close_driver();
}

/// For the application's threads, in the hope that one is the main thread. A handler that the driver registers in the
/// midst of work [`in_driver`] is newer than any of ours.
pub fn close_driver_first_at_exit() {
    exit::register_first(close_driver);
}

fn close_driver() {
    if !fork::is_forked() {
        *DRIVER_IS_OPEN.write() = false;
    }
}
