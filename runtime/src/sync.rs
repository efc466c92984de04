//! Small tools for threads and time.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock, mpsc};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Nanoseconds on the one clock that profiling and both OpenCL timers use. Never zero.
pub fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64 + 1
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

/// A value made on first use by a function that may fail. After a failure the next use tries again.
pub struct Lazy<T> {
    value: OnceLock<T>,
    making: Mutex<()>,
}

impl<T> Lazy<T> {
    pub const fn new() -> Self {
        Self { value: OnceLock::new(), making: Mutex::new(()) }
    }

    pub fn of(value: T) -> Self {
        Self { value: value.into(), making: Mutex::new(()) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    #[inline]
    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        match self.value.get() {
            Some(value) => Ok(value),
            None => self.make(make),
        }
    }

    #[cold]
    fn make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        let _making = self.making.lock();
        if let Some(value) = self.value.get() {
            return Ok(value);
        }
        let value = make()?;
        Ok(self.value.get_or_init(|| value))
    }
}

type Job = Box<dyn FnOnce() + Send>;

/// The jobs of all workers that have not finished.
static UNFINISHED_JOBS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub fn is_worker() -> bool {
    IS_WORKER.get()
}

/// Whether a worker has a job that this thread can wait for.
pub fn awaits_workers() -> bool {
    !is_worker() && UNFINISHED_JOBS.load(SeqCst) > 0
}

/// Returns when every worker is idle, or after `patience`.
pub fn wait_for_workers(patience: Duration) {
    let start = Instant::now();
    while UNFINISHED_JOBS.load(SeqCst) > 0 && start.elapsed() < patience {
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn run(job: Job) {
    drop(catch_unwind(AssertUnwindSafe(job)));
    UNFINISHED_JOBS.fetch_sub(1, SeqCst);
}

/// A thread that starts with its first job, runs jobs in order and sleeps between them.
pub struct Worker {
    name: &'static str,
    jobs: Lazy<mpsc::Sender<Job>>,
}

impl Worker {
    pub const fn new(name: &'static str) -> Self {
        Self { name, jobs: Lazy::new() }
    }

    /// Queues `job`. If the system has no thread to give, the job runs here instead of being lost.
    pub fn post(&self, job: impl FnOnce() + Send + 'static) {
        UNFINISHED_JOBS.fetch_add(1, SeqCst);
        let started = self.jobs.get_or_make(|| {
            let (sender, receiver) = mpsc::channel::<Job>();
            let serve = move || {
                IS_WORKER.set(true);
                receiver.into_iter().for_each(run)
            };
            std::thread::Builder::new().name(self.name.into()).stack_size(8 << 20).spawn(serve).map(|_| sender)
        });
        match started {
            Ok(sender) => sender.send(Box::new(job)).unwrap_or_else(|unsent| run(unsent.0)),
            Err(_) => run(Box::new(job)),
        }
    }
}

/// Whether a call may block until a device has done something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Allowed,
    Forbidden,
}
