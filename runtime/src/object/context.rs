//! Contexts.

use std::sync::Arc;

use super::callbacks::{self, Destructors};
use super::connection::Connection;
use super::device_queue::DeviceQueues;
use super::pointers::Pointers;
use super::{Device, Graphics, Header, InternalKernel, Tag};
use crate::error::{ClError, Result, ensure, error};
use crate::stream::Stream;
use crate::sys::cl_context_properties;
use crate::{config, vk};

/// The application's callback for errors.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub devices: Vec<&'static Device>,
    /// By the device's slot.
    connections: Vec<&'static Connection>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    pub notify: Option<Notify>,
    pub pointers: Pointers,
    pub device_queues: DeviceQueues,
    pub graphics: Option<Graphics>,
    pub destructors: Destructors,
}

/// One device of a context: where commands run.
#[derive(Clone)]
pub struct Site {
    pub context: Arc<Context>,
    pub device: &'static Device,
    pub stream: &'static Stream,
    /// The device's index in the context.
    pub slot: usize,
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
        vk::fork::keep_open();
        // Sub-devices of one device reach each other's memory, so they must not straddle a loss.
        let mut connections: Vec<&Connection> = Vec::new();
        for device in &devices {
            let sibling = devices.iter().zip(&connections).find(|(other, _)| other.root() == device.root());
            connections.push(sibling.map_or_else(|| device.hardware.connection(), |(_, shared)| *shared));
        }
        Arc::new(Self {
            header: Header::new(Tag::Context),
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

    pub fn site(self: &Arc<Self>, device: &'static Device) -> Result<Site> {
        let slot = self.devices.iter().position(|member| *member == device);
        let slot = slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not in the context"))?;
        Ok(Site { context: self.clone(), device, stream: self.stream(slot)?, slot })
    }

    pub(super) fn stream(&self, slot: usize) -> Result<&'static Stream> {
        self.connections[slot].stream(self.devices[slot].queue())
    }

    /// The device's stream, if anything has used it.
    pub(super) fn stream_in_use(&self, slot: usize) -> Option<&'static Stream> {
        self.connections[slot].stream_in_use(self.devices[slot].queue())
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
    pub(super) fn make_room(&self) {
        for (slot, device) in self.devices.iter().enumerate() {
            if let Some(stream) = self.stream_in_use(slot) {
                stream.make_room(&device.worker);
            }
        }
    }

    /// Has the commands so far retire, and let go of their objects, without further calls.
    pub fn watch_devices(&self) {
        for stream in (0..self.devices.len()).filter_map(|slot| self.stream_in_use(slot)) {
            stream.watch(stream.last_ticket());
        }
    }
}

impl Site {
    /// A kernel from `shaders/runtime/transfer.cl`.
    pub fn transfer_kernel(&self, name: &str) -> Result<InternalKernel> {
        InternalKernel::new(
            self.context.connections[self.slot].transfer_kernels(&self.device.target)?,
            name,
            self.stream,
        )
    }
}
