//! The one ordered stream of work on a device, which all of its OpenCL queues feed.
//!
//! Commands gather in a batch. A batch has a *ticket*, the timeline value that it signals, and *retires* when the host
//! has seen that value and has run the batch's host steps. Batches retire in order, on whichever thread waits for them
//! or looks. The stream holds only work that can finish without the application's help, so waiting for it is safe.

mod batch;
mod bulk;
mod clock;
mod deferral;
mod exit;
mod hazards;
mod layout;
mod pace;
mod place;
mod released;
mod ring;
mod tape;

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};

use batch::{Batch, GATHER_TIMES};
pub use batch::{Observer, Recorder};
pub use bulk::{Direction, Transfer};
use clock::Clock;
pub use deferral::QueueKey;
use hazards::{Footprint, Hazards};
pub use hazards::{Stage, Use};
pub use layout::{Extent, Layout, copy_on_host};
use pace::Pacer;
pub use pace::Work;
pub use place::Place;
use ring::Ring;
pub use ring::Scratch;
pub use tape::Tape;

use crate::ranges::RangeSet;
use crate::sync::{self, Worker};
use crate::vk::{self, DeviceKind, Encoder, Gpu, Placement, Stages, Texture};

const STAGING_BYTES: u64 = 8 << 20;
const PARAMETER_BYTES: u64 = 4 << 20;
/// An application that runs further ahead of the device than this is made to wait.
const MAX_BATCHES_IN_FLIGHT: u64 = 64;
const MAX_SPARE_BATCHES: usize = 16;
const SMALL_GPU_UNITS: u32 = 4;
/// Waking from a sleep in the driver can take over 100 µs. A wait polls for this many nanoseconds first, after which
/// that is under one percent of it.
const POLL_TIME: u64 = 15_000_000;
/// After this long, polling gives way to other threads.
const SPIN_TIME: u64 = 100_000;

pub struct Stream {
    pub gpu: &'static Gpu,
    /// The device runs 2 to this power times as many work-items at once as a small GPU.
    size_shift: u32,
    state: Mutex<State>,
    /// Held while batches retire, so that their host steps run in order.
    retiring: Mutex<Clock>,
    /// The newest ticket that a command has, that was submitted, that has retired, that `watcher` waits for and
    /// that `flusher` will submit.
    recorded: AtomicU64,
    submitted: AtomicU64,
    retired: AtomicU64,
    watched: AtomicU64,
    promised: AtomicU64,
    /// Set by a submission: the next enqueue should look for finished batches.
    untended: AtomicBool,
    /// Whether the host may use some memory directly once the stream is idle.
    host_shares_memory: AtomicBool,
    /// Why the device no longer works.
    failure: OnceLock<vk::Error>,
    watcher: Worker,
    flusher: Worker,
    bulk: bulk::Resources,
    released: released::Released,
    tapes: tape::Resources,
}

struct State {
    open: Option<Box<Batch>>,
    /// One whose encoder has begun, to be opened next.
    next: Option<Box<Batch>>,
    in_flight: VecDeque<Box<Batch>>,
    spare: VecDeque<Box<Batch>>,
    /// The host writes of the batch that has left `in_flight` and not yet retired.
    retiring_host_writes: RangeSet,
    hazards: Hazards,
    pacer: Pacer,
    /// All that has been used, while a tape is recorded.
    footprint: Option<Footprint>,
    staging: Ring,
    parameters: Ring,
    gather_time: u64,
    gather_until: u64,
}

impl State {
    fn new(gpu: &Gpu) -> Self {
        Self {
            open: None,
            next: None,
            in_flight: VecDeque::new(),
            spare: VecDeque::new(),
            retiring_host_writes: RangeSet::default(),
            hazards: Hazards::default(),
            pacer: Pacer::new(&gpu.caps),
            footprint: None,
            staging: Ring::new(Placement::Host, STAGING_BYTES),
            parameters: Ring::new(Placement::HostWritable, PARAMETER_BYTES),
            gather_time: GATHER_TIMES[0],
            gather_until: 0,
        }
    }
}

impl Stream {
    /// Opens the device. The stream lives as long as the process.
    pub fn open(adapter: &vk::Adapter) -> vk::Result<&'static Self> {
        let gpu = Gpu::open(adapter)?;
        let stream = &*Box::leak(Box::new(Self {
            gpu,
            size_shift: (adapter.caps.compute_units / SMALL_GPU_UNITS).max(1).ilog2(),
            state: Mutex::new(State::new(gpu)),
            retiring: Mutex::default(),
            recorded: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            watched: AtomicU64::new(0),
            promised: AtomicU64::new(0),
            untended: AtomicBool::new(false),
            host_shares_memory: AtomicBool::new(adapter.caps.unified_memory),
            failure: OnceLock::new(),
            watcher: Worker::new("clinker-watch"),
            flusher: Worker::new("clinker-flush"),
            bulk: bulk::Resources::default(),
            released: released::Released::new(&adapter.caps),
            tapes: tape::Resources::new(),
        }));
        exit::drain_at_exit(stream);
        Ok(stream)
    }

    /// Locks the stream to add one command.
    #[inline]
    pub fn record(&self) -> vk::Result<Recorder<'_>> {
        self.health()?;
        let mut state = self.state.lock();
        if state.open.is_none() {
            self.open_batch(&mut state)?;
        }
        Ok(Recorder { stream: self, state })
    }

    /// Makes a new texture ready for all later commands.
    pub fn adopt(&self, texture: &Arc<Texture>) -> vk::Result<()> {
        let mut recorder = self.record()?;
        // The weight bounds the memory that images which were released unused can hold.
        recorder.prepare(Stage::Transfer, &[], texture.whole().texels() / 4).initialise(texture);
        recorder.keep(texture.clone());
        recorder.end(false);
        Ok(())
    }

    /// Tries again once released objects are gone, since they stay allocated until their commands retire.
    pub fn allocate<T>(&self, make: impl Fn(&'static Gpu) -> vk::Result<T>) -> vk::Result<T> {
        make(self.gpu).or_else(|_| self.finish().and_then(|()| make(self.gpu)))
    }

    /// From now on, the host sees all that a batch has written once it has retired.
    pub fn share_with_host(&self) {
        self.host_shares_memory.store(true, Relaxed);
    }

    fn begin_batch(&self, state: &mut State) -> vk::Result<Box<Batch>> {
        let mut batch = match state.spare.pop_back() {
            Some(batch) => batch,
            None => Box::new(Batch::new(Encoder::new(self.gpu)?)),
        };
        batch.begin().map(|()| batch)
    }

    /// Uses the time in which the device works to begin the next batch, which would otherwise delay the next command.
    fn begin_ahead(&self) {
        if let Some(mut state) = self.state.try_lock().filter(|state| state.next.is_none()) {
            state.next = self.begin_batch(&mut state).ok();
        }
    }

    fn open_batch(&self, state: &mut State) -> vk::Result<()> {
        let mut batch = state.next.take().map_or_else(|| self.begin_batch(state), Ok)?;
        batch.ticket = self.submitted.load(Relaxed) + 1;
        if state.in_flight.is_empty() {
            // The host has seen all earlier work finish, which orders it before the next submission.
            state.hazards.clear();
        }
        state.open = Some(batch);
        Ok(())
    }

    fn submit(&self, state: &mut State) {
        let Some(mut batch) = state.open.take() else { return };
        if batch.read_by_host || self.host_shares_memory.load(Relaxed) {
            batch.encoder.barrier(Stages::DEVICE, Stages::HOST);
        }
        batch.submitted_at = sync::now();
        if let Err(error) = self.health().and_then(|()| self.gpu.submit(&mut batch.encoder, batch.ticket)) {
            self.failure.get_or_init(|| error);
        }
        exit::stay_first(batch.ticket);
        self.submitted.store(batch.ticket, Release);
        self.untended.store(true, Relaxed);
        state.pacer.close(batch.ticket, batch.submitted_at);
        state.in_flight.push_back(batch);
        state.gather_until = sync::now() + state.gather_time;
        state.gather_time = (state.gather_time * 2).min(GATHER_TIMES[1]);
    }

    /// For a batch that is full by its expected time. Those before it may show by now that the estimates are too high.
    #[cold]
    fn submit_and_learn(&self, state: &mut State) {
        self.submit(state);
        if let Ok(reached) = self.gpu.reached() {
            state.pacer.observe(reached, sync::now(), false);
        }
    }

    /// Whether the device has stopped working, as far as anyone can tell without giving it more work.
    pub fn is_lost(&self) -> bool {
        self.poll();
        self.health().is_err()
    }

    /// Frees all that the stream has of Vulkan. It is idle, no object uses its device, and it is never used again.
    pub fn close(&self) {
        self.failure.get_or_init(|| vk::Error::DeviceLost);
        *self.state.lock() = State::new(self.gpu);
        self.gpu.close();
    }

    fn health(&self) -> vk::Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(*error))
    }

    /// The newest command's ticket.
    pub fn last_ticket(&self) -> u64 {
        self.recorded.load(Acquire)
    }

    pub fn has_retired(&self, ticket: u64) -> bool {
        self.retired.load(Acquire) >= ticket
    }

    /// Whether every command so far has retired.
    pub fn is_idle(&self) -> bool {
        self.has_retired(self.last_ticket()) && self.health().is_ok()
    }

    /// Makes sure that the device will reach `ticket`.
    pub fn flush(&self, ticket: u64) {
        if self.submitted.load(Acquire) < ticket {
            let mut state = self.state.lock();
            if self.submitted.load(Relaxed) < ticket {
                self.submit(&mut state);
            }
        }
    }

    /// Retires the batches that have finished, unless another thread is doing so.
    pub fn poll(&self) {
        self.retire_finished(false);
    }

    /// `fresh` is as for [`Self::retire`].
    fn retire_finished(&self, fresh: bool) {
        if !self.has_retired(self.submitted.load(Acquire))
            && let Some(clock) = self.retiring.try_lock()
        {
            self.retire(clock, self.health().and_then(|()| self.gpu.reached()), fresh);
        }
    }

    /// Keeps the number of unretired batches bounded. Costs nothing unless there was a submission since the last call.
    #[inline]
    pub fn tend(&self) {
        if self.untended.load(Relaxed) {
            self.untended.store(false, Relaxed);
            let submitted = self.submitted.load(Acquire);
            if !self.has_retired(submitted.saturating_sub(MAX_BATCHES_IN_FLIGHT)) {
                // A failure reaches the application through its events and its next call.
                let _ = self.wait_for_device(submitted - MAX_BATCHES_IN_FLIGHT / 2, 0);
            } else if !self.has_retired(submitted.saturating_sub(2)) {
                self.poll();
            }
        }
    }

    /// Returns when the batch `ticket` has retired.
    pub fn wait(&self, ticket: u64) -> vk::Result<()> {
        if self.has_retired(ticket) {
            return self.health();
        }
        self.flush(ticket);
        self.begin_ahead();
        // A CPU device needs the core more than we do.
        self.wait_for_device(ticket, if self.gpu.caps.kind == DeviceKind::Cpu { 0 } else { POLL_TIME })
    }

    /// Returns when every command so far has retired.
    pub fn finish(&self) -> vk::Result<()> {
        self.wait(self.last_ticket())
    }

    /// Has the batch `ticket` retire as soon as it can, even if no thread of the application waits for it.
    pub fn watch(&'static self, ticket: u64) {
        self.flush(ticket);
        if !self.has_retired(ticket) && self.watched.fetch_max(ticket, AcqRel) != ticket {
            self.watcher.post(move || {
                if !self.has_retired(ticket) {
                    let _ = self.wait_for_device(ticket, 0);
                }
            });
        }
    }

    fn wait_for_device(&self, ticket: u64, poll_time: u64) -> vk::Result<()> {
        let mut fresh = false;
        let mut reach = || {
            self.health()?;
            let (start, mut waited) = (sync::now(), 0);
            while waited < poll_time {
                match self.gpu.reached()? {
                    reached if reached >= ticket => return Ok(reached),
                    // Retiring earlier batches now leaves less to do at the end.
                    reached if !self.has_retired(reached) => self.retire_finished(fresh),
                    _ if waited < SPIN_TIME => std::hint::spin_loop(),
                    _ => std::thread::yield_now(),
                }
                (waited, fresh) = (sync::now() - start, true);
            }
            self.retire_singly_before(ticket)?;
            fresh = self.gpu.reached()? < ticket;
            self.gpu.sleep_until(ticket)?;
            Ok(self.gpu.reached()?.max(ticket))
        };
        let reached = reach();
        self.retire(self.retiring.lock(), reached, fresh);
        self.health()
    }

    /// Retires the batches up to `reached`, or after a failure all of them. The value is `fresh` if the caller has just
    /// seen it arrive.
    fn retire(&self, mut clock: MutexGuard<'_, Clock>, mut reached: vk::Result<u64>, fresh: bool) {
        match reached {
            Ok(reached) => self.state.lock().pacer.observe(reached, sync::now(), fresh),
            Err(error) => self.fail(error),
        }
        let mut settled = Vec::new();
        while let Some(mut batch) = self.take_finished(reached.unwrap_or(u64::MAX)) {
            // A reset signals the timeline too.
            reached = reached
                .and_then(|reached| batch.encoder.check_end().inspect_err(|&error| self.fail(error)).map(|()| reached));
            let stamps = reached.and_then(|_| batch.encoder.read_timestamps());
            let times = stamps.map(|stamps| clock.convert(self.gpu, batch.submitted_at, stamps));
            batch.host_steps.drain(..).filter(|_| times.is_ok()).for_each(|step| step());
            // Before the observers hear, so that a release after a wait frees the object at once.
            batch.resources.clear();
            for (observer, stamps) in batch.observers.drain(..) {
                let interval = |times: &Vec<u64>| stamps.map(|pair| pair.map(|index| times[index as usize]));
                observer.settle(times.as_ref().map(interval).map_err(|error| *error));
                settled.push(observer);
            }
            let mut state = self.state.lock();
            state.retiring_host_writes.clear();
            self.retired.store(batch.ticket, Release);
            if state.in_flight.is_empty() && state.open.is_none() {
                (state.gather_time, state.gather_until) = (GATHER_TIMES[0], 0);
            }
            if state.spare.len() < MAX_SPARE_BATCHES {
                state.spare.push_back(batch);
            }
        }
        drop(clock);
        settled.into_iter().for_each(Observer::announce);
    }

    /// Gives the device up. Every batch is then in flight, and the device uses none.
    #[cold]
    fn fail(&self, error: vk::Error) {
        self.failure.get_or_init(|| error);
        self.submit(&mut self.state.lock());
        self.gpu.drain();
    }

    fn take_finished(&self, reached: u64) -> Option<Box<Batch>> {
        let mut state = self.state.lock();
        let mut batch = state.in_flight.pop_front_if(|batch| batch.ticket <= reached)?;
        std::mem::swap(&mut state.retiring_host_writes, &mut batch.host_writes);
        Some(batch)
    }
}
