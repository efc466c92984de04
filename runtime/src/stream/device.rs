//! All the streams of one device, and which of them an OpenCL queue gets.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::clock::Clock;
use super::wakeful::Wakefulness;
use super::{Place, State, Stream, bulk, released};
use crate::sync::Lazy;
use crate::vk::{self, Gpu};

/// Lives as long as the process.
pub struct Streams {
    pub gpu: &'static Gpu,
    /// One for each Vulkan queue. Each opens on first use.
    members: Box<[Lazy<Stream>]>,
    /// The index after the last that is open.
    pub(super) open_until: AtomicUsize,
    /// One lock for all, since a command may have to submit another stream's batch, and wait for it.
    pub(super) states: Mutex<Vec<State>>,
    /// Held while batches retire, so that their host steps run in order.
    pub(super) retiring: Mutex<Vec<Clock>>,
    /// Whether the host may use some memory directly once its commands have retired.
    pub(super) host_shares_memory: AtomicBool,
    /// Why the device no longer works.
    pub(super) failure: OnceLock<vk::Error>,
    leases: AtomicU32,
    /// Each command that a thread is waiting to issue has a reference.
    pub issuing: Arc<()>,
    pub(super) bulk: bulk::Resources,
    pub(super) released: released::Released,
    pub(super) wakefulness: Wakefulness,
}

/// It decides only who shares a stream. Vulkan's own priorities are fixed when the device opens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Priority {
    High,
    Medium,
    Low,
}

/// Counts its holder among the users of a stream.
pub struct Lease(pub &'static Stream, Priority);

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leases[self.1 as usize].fetch_sub(1, AcqRel);
        self.0.all.leases.fetch_sub(1, AcqRel);
    }
}

impl Streams {
    pub fn open(adapter: &vk::Adapter) -> vk::Result<&'static Self> {
        let (gpu, count) =
            (Gpu::open(adapter)?, adapter.caps.queue_count as usize + usize::from(adapter.caps.has_copy_queue));
        Ok(Box::leak(Box::new(Self {
            gpu,
            members: (0..count).map(|_| Lazy::new()).collect(),
            open_until: AtomicUsize::new(0),
            states: Mutex::new((0..count).map(|_| State::new(gpu)).collect()),
            retiring: Mutex::new((0..count).map(|_| Clock::default()).collect()),
            host_shares_memory: AtomicBool::new(adapter.caps.unified.is_some()),
            failure: OnceLock::new(),
            leases: AtomicU32::new(0),
            issuing: Arc::default(),
            bulk: bulk::Resources::default(),
            released: released::Released::new(&adapter.caps),
            wakefulness: Wakefulness::new(gpu),
        })))
    }

    pub fn stream(&'static self, index: usize) -> vk::Result<&'static Stream> {
        self.members[index].get_or_make(|| {
            let stream = Stream::open(self, index)?;
            self.open_until.fetch_max(index + 1, AcqRel);
            Ok(stream)
        })
    }

    pub(super) fn in_use(&self) -> impl Iterator<Item = &Stream> {
        self.members[..self.open_until.load(Acquire)].iter().filter_map(Lazy::get)
    }

    pub(super) fn member(&self, index: usize) -> &Stream {
        self.members[index].get().expect("a stream that has batches is open")
    }

    /// The stream among `indices` that has the fewest users of high priority, and then the fewest in all. Users of low
    /// priority keep together, which leaves the other streams free.
    pub fn lease(&'static self, indices: Range<usize>, priority: Priority) -> vk::Result<Lease> {
        let load = |&index: &usize| {
            let stream = self.members[index].get();
            let [high, medium, low] = stream.map_or([0; 3], |one| one.leases.each_ref().map(|n| n.load(Acquire)));
            (high, priority == Priority::Low && low == 0, medium + low, stream.is_some_and(|one| !one.is_idle()))
        };
        let stream = self.stream(indices.min_by_key(load).expect("a device has a stream"))?;
        stream.leases[priority as usize].fetch_add(1, AcqRel);
        if self.leases.fetch_add(1, AcqRel) > 0 {
            self.in_use().for_each(|other| other.flush(other.last_ticket()));
        }
        Ok(Lease(stream, priority))
    }

    /// For work that belongs to no queue, and must not wait behind one's.
    pub fn idle_stream(&'static self, mut indices: Range<usize>) -> Option<&'static Stream> {
        let is_idle = |stream: &Stream| {
            stream.poll();
            stream.is_idle()
        };
        self.stream(indices.find(|&index| self.members[index].get().is_none_or(is_idle))?).ok()
    }

    /// The stream that only copies, if `place` suits it and kernels in streams other than `own` would be in the way.
    pub fn copy_stream(&'static self, own: &Stream, place: Place<'_>) -> Option<&'static Stream> {
        let (caps, index) = (&self.gpu.caps, self.gpu.caps.queue_count as usize);
        let suits = caps.has_copy_queue && matches!(place, Place::Bytes(memory, _) if memory.suits_copy_queue);
        let is_busy = |other: &Stream| other != own && other.index < index && !other.is_idle();
        (suits && self.in_use().any(is_busy)).then(|| self.stream(index).ok()).flatten()
    }

    /// Whether several queues or contexts use the device.
    pub fn is_shared(&self) -> bool {
        self.leases.load(Relaxed) > 1
    }

    pub(super) fn health(&self) -> vk::Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(*error))
    }

    /// Whether the device has stopped working, as far as anyone can tell without giving it more work.
    pub fn is_lost(&self) -> bool {
        self.in_use().for_each(Stream::poll);
        self.health().is_err()
    }

    /// Gives the device up. Every batch is then in flight, and the device uses none.
    #[cold]
    pub(super) fn fail(&self, error: vk::Error) {
        self.failure.get_or_init(|| error);
        for stream in self.in_use() {
            stream.submit(&mut stream.lock());
            stream.queue.drain();
        }
    }

    /// Tries again once released objects are gone, since they stay allocated until their commands retire.
    pub fn allocate<T>(&self, make: impl Fn(&'static Gpu) -> vk::Result<T>) -> vk::Result<T> {
        make(self.gpu).or_else(|_| self.in_use().try_for_each(Stream::finish).and_then(|()| make(self.gpu)))
    }

    /// From now on, the host sees all that a batch has written once it has retired.
    pub fn share_with_host(&self) {
        self.host_shares_memory.store(true, Relaxed);
    }

    /// Has the commands so far retire, and let go of their objects, without further calls.
    pub fn watch(&'static self) {
        self.in_use().for_each(|stream| stream.watch(stream.last_ticket()));
    }

    /// Frees all that the streams have of Vulkan. They are idle, no object uses their device, and it is never used again.
    pub fn close(&self) {
        self.failure.get_or_init(|| vk::Error::DeviceLost);
        self.in_use().for_each(|stream| stream.queue.close());
        self.states.lock().fill_with(|| State::new(self.gpu));
        self.gpu.close();
    }
}
