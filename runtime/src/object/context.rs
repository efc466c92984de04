//! Contexts.

use std::sync::Arc;

use super::callbacks::{self, Destructors};
use super::device_queue::DeviceQueues;
use super::pointers::Pointers;
use super::{Device, Graphics, Header, Tag};
use crate::config;
use crate::error::{ClError, Result, ensure, error};
use crate::stream::Stream;
use crate::sys::cl_context_properties;

/// The application's callback for errors.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[repr(C)]
pub struct Context {
    pub header: Header,
    pub devices: Vec<&'static Device>,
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
        let devices = firsts.map(|(_, device)| *device).collect();
        Arc::new(Self {
            header: Header::new(Tag::Context),
            devices,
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
        Ok(Site { context: self.clone(), device, stream: device.stream()?, slot })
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

    /// Has the commands so far retire, and let go of their objects, without further calls.
    pub fn watch_devices(&self) {
        for stream in self.devices.iter().filter_map(|device| device.stream_in_use()) {
            stream.watch(stream.last_ticket());
        }
    }
}
