//! The Vulkan device behind an OpenCL device. A context keeps the one that it was made with, even when that is lost;
//! later contexts get a new one.

use clinker_translator::Target;
use parking_lot::Mutex;

use super::internal;
use crate::compile::Linked;
use crate::error::Result;
use crate::stream::Stream;
use crate::sync::Lazy;
use crate::vk::Adapter;

static ALL_HARDWARE: Mutex<Vec<&'static Hardware>> = Mutex::new(Vec::new());

/// What a root device and all of its sub-devices have in common.
pub(super) struct Hardware {
    pub adapter: &'static Adapter,
    current: Mutex<&'static Connection>,
}

/// One Vulkan device, which opens on first use.
pub(super) struct Connection {
    adapter: &'static Adapter,
    /// One for each of its queues.
    streams: Box<[Lazy<&'static Stream>]>,
    transfer_kernels: Lazy<Linked>,
}

impl Hardware {
    pub fn new(adapter: Adapter) -> &'static Self {
        let adapter = &*Box::leak(Box::new(adapter));
        let this = &*Box::leak(Box::new(Self { adapter, current: Mutex::new(Connection::new(adapter)) }));
        ALL_HARDWARE.lock().push(this);
        this
    }

    /// One that is not known to be lost.
    pub fn connection(&self) -> &'static Connection {
        let last = *self.current.lock();
        let is_lost = last.streams.iter().filter_map(Lazy::get).any(|stream| stream.is_lost());
        let mut current = self.current.lock();
        if is_lost && std::ptr::eq(*current, last) {
            *current = Connection::new(self.adapter);
        }
        *current
    }

    /// Closes the Vulkan devices that probes have opened. No context has been made.
    pub fn close_all() {
        for Self { adapter, current } in ALL_HARDWARE.lock().iter() {
            let mut current = current.lock();
            if let Some(stream) = current.stream_in_use(0) {
                stream.close();
                *current = Connection::new(adapter);
            }
        }
    }
}

impl Connection {
    fn new(adapter: &'static Adapter) -> &'static Self {
        let streams = (0..adapter.caps.queue_count).map(|_| Lazy::new()).collect();
        Box::leak(Box::new(Self { adapter, streams, transfer_kernels: Lazy::new() }))
    }

    pub fn stream(&self, queue: u32) -> Result<&'static Stream> {
        let first = *self.streams[0].get_or_make(|| Stream::open(self.adapter))?;
        Ok(*self.streams[queue as usize].get_or_make(|| Stream::open(&self.adapter.joining(first.gpu, queue)))?)
    }

    pub fn stream_in_use(&self, queue: u32) -> Option<&'static Stream> {
        self.streams[queue as usize].get().copied()
    }

    /// `target` is the same in every call.
    pub fn transfer_kernels(&self, target: &Target) -> Result<&Linked> {
        self.transfer_kernels.get_or_make(|| internal::link(internal::RUNTIME, target))
    }
}
