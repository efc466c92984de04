//! Contexts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::device_queue::DeviceQueues;
use crate::callbacks::{self, Destructors};
use crate::config;
use crate::device::Connection;
use crate::device::{Device, InternalKernel};
use crate::error::{ClError, Result, ensure, error};
use crate::header::{Header, Tag};
use crate::memory::Graphics;
use crate::memory::Pointers;
use crate::stream::{Lease, Priority, Stream, Streams};
use crate::sync::Lazy;
use crate::sys::cl_context_properties;

/// The application's callback for errors.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub devices: Vec<&'static Device>,
    /// By the device's slot.
    connections: Vec<&'static Connection>,
    /// The stream on each device for the context's own work, and for its first queue.
    homes: Vec<Lazy<Arc<Lease>>>,
    has_several_queues: AtomicBool,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub notify: Option<Notify>,
    pub pointers: Pointers,
    pub device_queues: DeviceQueues,
    pub graphics: Option<Graphics>,
    pub destructors: Destructors,
}

/// Where commands run: one device of a context, and one of its streams.
#[derive(Clone)]
pub struct Executor {
    pub context: Arc<Context>,
    pub device: &'static Device,
    pub stream: &'static Stream,
    /// The device's index in the context.
    pub slot: usize,
}

impl Executor {
    /// Its own stream, unless that is busy with several queues' work and another is not.
    pub fn idle_stream(&self) -> &'static Stream {
        let own = self.stream;
        let is_in_the_way = own.all.is_shared() && !own.is_idle();
        is_in_the_way.then(|| own.all.idle_stream(self.device.queues())).flatten().unwrap_or(own)
    }
}

impl Context {
    pub fn new(
        listed: &[&'static Device],
        properties: Vec<cl_context_properties>,
        notify: Option<Notify>,
        graphics: Option<Graphics>,
    ) -> Arc<Self> {
        let firsts = listed.iter().enumerate().filter(|&(at, device)| !listed[..at].contains(device));
        let devices: Vec<_> = firsts.map(|(_, device)| *device).collect();
        crate::os::fork::keep_open();
        // Sub-devices of one device reach each other's memory, so they must not straddle a loss.
        let mut connections: Vec<&Connection> = Vec::new();
        for device in &devices {
            let sibling = devices.iter().zip(&connections).find(|(other, _)| other.root() == device.root());
            connections.push(sibling.map_or_else(|| device.hardware.connection(), |(_, shared)| *shared));
        }
        Arc::new(Self {
            header: Header::new(Tag::Context),
            homes: devices.iter().map(|_| Lazy::new()).collect(),
            has_several_queues: AtomicBool::new(false),
            devices,
            connections,
            properties,
            notify,
            pointers: Pointers::default(),
            device_queues: DeviceQueues::default(),
            graphics,
            destructors: Default::default(),
        })
    }

    pub fn slot_of(&self, device: &Device) -> Result<usize> {
        let slot = self.devices.iter().position(|member| *member == device);
        slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not in the context"))
    }

    pub fn connection(&self, device: &Device) -> Result<&'static Connection> {
        Ok(self.connections[self.slot_of(device)?])
    }

    /// For work that belongs to no queue.
    pub fn executor(self: &Arc<Self>, device: &'static Device) -> Result<Executor> {
        let slot = self.slot_of(device)?;
        Ok(Executor { context: self.clone(), device, stream: self.stream(slot)?, slot })
    }

    /// For a new queue, which keeps the lease.
    pub fn executor_for_queue(
        self: &Arc<Self>,
        device: &'static Device,
        priority: Priority,
    ) -> Result<(Executor, Arc<Lease>)> {
        let slot = self.slot_of(device)?;
        let mut lease = self.home(slot)?.clone();
        if Arc::strong_count(&lease) > 2 || priority != Priority::Medium {
            self.has_several_queues.store(true, Relaxed);
            lease = Arc::new(lease.0.all.lease(device.queues(), priority)?);
        }
        Ok((Executor { context: self.clone(), device, stream: lease.0, slot }, lease))
    }

    fn home(&self, slot: usize) -> Result<&Arc<Lease>> {
        let lease = || {
            self.connections[slot]
                .streams()?
                .lease(self.devices[slot].queues(), Priority::Medium)
                .map_err(ClError::from)
        };
        self.homes[slot].get_or_make(|| lease().map(Arc::new))
    }

    /// With several queues, the one that will need the work may not be the one that is busy.
    pub fn stream(&self, slot: usize) -> Result<&'static Stream> {
        let home = self.home(slot)?.0;
        let is_in_the_way = self.has_several_queues.load(Relaxed) && !home.is_idle();
        Ok(is_in_the_way.then(|| home.all.idle_stream(self.devices[slot].queues())).flatten().unwrap_or(home))
    }

    /// The device's streams, if anything has used it.
    pub fn streams_in_use(&self, slot: usize) -> Option<&'static Streams> {
        self.connections[slot].streams_in_use()
    }

    pub fn check_image_support(&self) -> Result<()> {
        let any = self.devices.iter().any(|device| device.images().is_some());
        ensure!(any, CL_INVALID_OPERATION, "no device of the context has images");
        Ok(())
    }

    /// Tells the application of an error that no call returns.
    pub fn report(self: &Arc<Self>, error: &ClError) {
        config::log(error);
        if self.notify.is_some() {
            let (this, reason) = (self.clone(), error.to_string());
            callbacks::post(move || this.notify.iter().for_each(|notify| notify(&reason)));
        }
    }

    /// Waits, before a new object, while released ones hold too much memory. The caller holds no lock.
    #[inline]
    pub fn make_room(&self) {
        (0..self.devices.len()).filter_map(|slot| self.streams_in_use(slot)).for_each(Streams::make_room);
    }

    /// Has the commands so far retire, and let go of their objects, without further calls.
    pub fn watch_devices(&self) {
        (0..self.devices.len()).filter_map(|slot| self.streams_in_use(slot)).for_each(Streams::watch);
    }
}

impl Executor {
    /// `fill_words`, for copies that Vulkan could do as well. A program that makes few never pays for its pipeline.
    pub fn copy_kernel(&self) -> Option<&'static InternalKernel> {
        self.context.connections[self.slot].copy_kernel(|| self.transfer_kernel("fill_words"))
    }

    /// A kernel from `shaders/runtime/transfer.cl`.
    pub fn transfer_kernel(&self, name: &str) -> Result<InternalKernel> {
        InternalKernel::new(
            self.context.connections[self.slot].transfer_kernels(&self.device.target)?,
            name,
            self.stream,
        )
    }
}
