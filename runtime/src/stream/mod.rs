//! A stream is the ordered work on one Vulkan queue. OpenCL queues share one only when the device has too few.
//!
//! Commands gather in a batch. A batch has a *ticket*, the timeline value that it signals, and *retires* when the host
//! has seen that value and has run the batch's host steps. Batches retire in order, on whichever thread waits for them
//! or looks. A stream holds only work that can finish without the application's help, so waiting for it is safe.

mod batch;
mod bulk;
mod chunks;
mod clock;
mod conflicts;
mod deferral;
mod device;
mod exit;
mod gather;
mod hazards;
mod layout;
mod pace;
mod place;
mod released;
mod retire;
mod ring;
mod tape;
mod wakeful;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use parking_lot::{MappedMutexGuard, MutexGuard};

use batch::Batch;
pub use batch::{Observer, Recorder};
pub use bulk::{Direction, Transfer};
pub use deferral::{Joiner, QueueKey};
pub use device::{Lease, Priority, Streams};
use gather::Gathering;
use hazards::Hazards;
pub use hazards::{Stage, Use};
pub use layout::{Extent, Layout, copy_on_host};
use pace::Pacer;
pub use pace::Work;
pub use place::Place;
use retire::Seen;
use ring::Ring;
pub use ring::Scratch;
pub use tape::Tape;

use crate::ranges::RangeSet;
use crate::sync::{self, Worker};
use crate::vk::{self, Encoder, Gpu, Placement, Stages, Texture};

const STAGING_BYTES: u64 = 8 << 20;
const PARAMETER_BYTES: u64 = 4 << 20;
const SMALL_GPU_UNITS: u32 = 4;

pub struct Stream {
    pub gpu: &'static Gpu,
    /// The streams of its device.
    pub all: &'static Streams,
    /// Its place among them.
    index: usize,
    queue: &'static vk::Queue,
    /// By priority.
    leases: [AtomicU32; 3],
    /// The device runs 2 to this power times as many work-items at once as a small GPU.
    size_shift: u32,
    /// The newest ticket that a command has, that was submitted, that has retired, that `watcher` waits for,
    /// that `flusher` will submit, and that it will then hand to `watcher`.
    recorded: AtomicU64,
    submitted: AtomicU64,
    retired: AtomicU64,
    watched: AtomicU64,
    deferred: AtomicU64,
    watched_later: AtomicU64,
    /// The newest ticket with a read that has an event.
    awaited_read: AtomicU64,
    /// In nanoseconds, how long the application's last wait took.
    last_wait: AtomicU64,
    /// The next enqueue should look for finished batches.
    has_new_submission: AtomicBool,
    watcher: Worker,
    flusher: Worker,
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
    /// For each other stream, the newest ticket that this one waits for.
    followed: Vec<u64>,
    pacer: Pacer,
    staging: Ring,
    parameters: Ring,
    gathering: Gathering,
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
            followed: Vec::new(),
            pacer: Pacer::new(&gpu.caps),
            staging: Ring::new(Placement::Cached, STAGING_BYTES),
            parameters: Ring::new(Placement::HostWritable, PARAMETER_BYTES),
            gathering: Gathering::new(),
        }
    }
}

impl Stream {
    fn open(all: &'static Streams, index: usize) -> vk::Result<Self> {
        let queue = vk::Queue::open(all.gpu, index)?;
        exit::drain_at_exit(all);
        Ok(Self {
            gpu: all.gpu,
            all,
            index,
            queue,
            leases: Default::default(),
            size_shift: (all.gpu.caps.compute_units / SMALL_GPU_UNITS).max(1).ilog2(),
            recorded: AtomicU64::new(0),
            submitted: AtomicU64::new(0),
            retired: AtomicU64::new(0),
            watched: AtomicU64::new(0),
            deferred: AtomicU64::new(0),
            watched_later: AtomicU64::new(0),
            awaited_read: AtomicU64::new(0),
            last_wait: AtomicU64::new(0),
            has_new_submission: AtomicBool::new(false),
            watcher: Worker::new("clinker-watch"),
            flusher: Worker::new("clinker-flush"),
            tapes: tape::Resources::new(),
        })
    }

    fn lock(&self) -> MappedMutexGuard<'_, State> {
        MutexGuard::map(self.all.states.lock(), |states| &mut states[self.index])
    }

    /// Locks the stream to add one command.
    #[inline]
    pub fn record(&self) -> vk::Result<Recorder<'_>> {
        self.all.health()?;
        let mut states = self.all.states.lock();
        if states[self.index].open.is_none() {
            self.open_batch(&mut states[self.index])?;
        }
        Ok(Recorder { stream: self, states, own: self.index })
    }

    /// Makes a new texture ready for all later commands.
    pub fn adopt(&self, texture: &Arc<Texture>) -> vk::Result<()> {
        let (mut recorder, whole) = (self.record()?, texture.whole());
        // Other streams must see the use. The weight bounds the memory that images which were released unused can hold.
        recorder.batch().usage.add(&[Use::write(texture.addresses(whole))]);
        recorder.prepare(Stage::Transfer, &[], whole.texels() / 4).initialise(texture);
        recorder.keep(texture.clone());
        self.flush_if_shared(recorder.end());
        Ok(())
    }

    fn begin_batch(&self, state: &mut State) -> vk::Result<Box<Batch>> {
        let mut batch = match state.spare.pop_back() {
            Some(batch) => batch,
            None => Box::new(Batch::new(Encoder::new(self.queue)?)),
        };
        batch.begin().map(|()| batch)
    }

    /// Uses the time in which the device works to begin the next batch, which would otherwise delay the next command.
    fn begin_ahead(&self) {
        if let Some(mut states) = self.all.states.try_lock().filter(|states| states[self.index].next.is_none()) {
            states[self.index].next = self.begin_batch(&mut states[self.index]).ok();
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
        if batch.read_by_host || self.all.host_shares_memory.load(Relaxed) {
            batch.encoder.barrier(Stages::DEVICE, Stages::HOST);
        }
        batch.submitted_at = sync::now();
        if let Err(error) = self.all.health().and_then(|()| self.queue.submit(&mut batch.encoder, batch.ticket)) {
            self.all.failure.get_or_init(|| error);
        }
        self.all.wakefulness.note_submission(self.gpu, batch.submitted_at);
        exit::stay_first(batch.ticket);
        self.submitted.store(batch.ticket, Release);
        self.has_new_submission.store(true, Relaxed);
        state.pacer.close(batch.ticket, batch.submitted_at);
        state.gathering.note_submission([batch.submitted_at, sync::now()]);
        state.in_flight.push_back(batch);
    }

    /// For a batch that is full by its expected time. Those before it may show by now that the estimates are too high.
    #[cold]
    fn submit_and_learn(&self, state: &mut State) {
        self.submit(state);
        if let Ok(reached) = self.queue.reached() {
            state.pacer.observe(reached, sync::now(), Seen::Later);
        }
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
        self.has_retired(self.last_ticket())
    }

    /// A program that reads with an event and then launches more means to go on with the result while those run. So
    /// they must not share its batch.
    pub fn note_awaited_read(&self, ticket: u64) {
        self.awaited_read.store(ticket, Relaxed);
    }

    #[inline]
    pub fn flush_awaited_read(&self) {
        self.flush(self.awaited_read.load(Relaxed));
    }

    /// Makes sure that the device will reach `ticket`.
    pub fn flush(&self, ticket: u64) {
        if self.submitted.load(Acquire) < ticket {
            let mut state = self.lock();
            if self.submitted.load(Relaxed) < ticket {
                self.submit(&mut state);
            }
        }
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
