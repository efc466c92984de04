//! The Vulkan device behind an OpenCL device. A context keeps the one that it was made with, even when that is lost;
//! later contexts get a new one.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use clinker_translator::Target;
use parking_lot::Mutex;

use super::internal::{self, InternalKernel};
use crate::compile::Linked;
use crate::error::Result;
use crate::stream::Streams;
use crate::sync::Lazy;
use crate::vk::Adapter;

/// So many copies come before the kernel for them is made.
const PLAIN_COPIES: u32 = 32;

static ALL_HARDWARE: Mutex<Vec<&'static Hardware>> = Mutex::new(Vec::new());

/// What a root device and all of its sub-devices have in common.
pub struct Hardware {
    pub adapter: &'static Adapter,
    current: Mutex<&'static Connection>,
}

/// One Vulkan device, which opens on first use.
pub struct Connection {
    adapter: &'static Adapter,
    streams: Lazy<&'static Streams>,
    transfer_kernels: Lazy<Linked>,
    copy_kernel: OnceLock<Option<InternalKernel>>,
    copies: AtomicU32,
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
        let is_lost = last.streams_in_use().is_some_and(Streams::is_lost);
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
            if let Some(streams) = current.streams_in_use() {
                streams.close();
                *current = Connection::new(adapter);
            }
        }
    }
}

impl Connection {
    fn new(adapter: &'static Adapter) -> &'static Self {
        let (copy_kernel, copies) = Default::default();
        Box::leak(Box::new(Self { adapter, streams: Lazy::new(), transfer_kernels: Lazy::new(), copy_kernel, copies }))
    }

    pub fn streams(&self) -> Result<&'static Streams> {
        Ok(self.streams.get_or_make(|| Streams::open(self.adapter))?)
    }

    pub fn streams_in_use(&self) -> Option<&'static Streams> {
        self.streams.get().copied()
    }

    pub fn copy_kernel(&self, make: impl FnOnce() -> Result<InternalKernel>) -> Option<&InternalKernel> {
        let is_due = self.copy_kernel.get().is_some() || self.copies.fetch_add(1, Relaxed) >= PLAIN_COPIES;
        is_due.then(|| self.copy_kernel.get_or_init(|| make().ok()))?.as_ref()
    }

    /// `target` is the same in every call.
    pub fn transfer_kernels(&self, target: &Target) -> Result<&Linked> {
        self.transfer_kernels.get_or_make(|| internal::link(internal::RUNTIME, target))
    }
}
