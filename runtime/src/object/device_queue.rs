//! Queues on the device. One has no memory of its own: it is a share of the area that a launch's descendants use.

use std::sync::{Arc, Weak};

use clinker_translator::abi::enqueue::QUEUE_COUNT;
use parking_lot::Mutex;

use super::{Context, Executor};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::sys::*;
use crate::vk::Memory;

#[repr(C)]
pub struct DeviceQueue {
    pub header: Header,
    pub properties: cl_command_queue_properties,
    /// As the application gave them.
    pub property_list: Vec<cl_queue_properties>,
    pub bytes: u32,
    /// What kernels know it by.
    pub handle: u32,
    pub device: &'static Device,
    pub context: Arc<Context>,
}

impl DeviceQueue {
    /// Room for some 25,000 blocks: few kernels look at the result of an enqueue.
    pub const PREFERRED_BYTES: u32 = 4 << 20;
    pub const MAX_BYTES: u32 = 16 << 20;
    /// For each device. A context has room for more, but for no more than [`QUEUE_COUNT`] in all.
    pub const MAX_COUNT: u32 = 8;

    /// Asking for a default queue gives the device's present one, if it has one.
    pub fn new(
        executor: &Executor,
        properties: cl_command_queue_properties,
        bytes: Option<u64>,
        property_list: Vec<cl_queue_properties>,
    ) -> Result<Arc<Self>> {
        let bytes = bytes.unwrap_or(Self::PREFERRED_BYTES.into());
        let fits = (1..=Self::MAX_BYTES.into()).contains(&bytes);
        ensure!(fits, CL_INVALID_VALUE, "the size is zero or past CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE");
        let is_default = properties & CL_QUEUE_ON_DEVICE_DEFAULT != 0;
        let mut table = executor.context.device_queues.table.lock();
        if let Some(present) = table.default_of(executor.device).filter(|_| is_default) {
            return Ok(present);
        }
        let place = table.queues.iter().position(|queue| queue.strong_count() == 0).unwrap_or(table.queues.len());
        ensure!(place < QUEUE_COUNT as usize, CL_OUT_OF_RESOURCES, "the context has too many queues on its devices");
        let queue = Arc::new(Self {
            header: Header::new(Tag::DeviceQueue),
            properties,
            property_list,
            bytes: bytes as u32,
            handle: place as u32 + 1,
            device: executor.device,
            context: executor.context.clone(),
        });
        let end = table.queues.len().max(place + 1);
        table.queues.resize(end, Weak::new());
        table.queues[place] = Arc::downgrade(&queue);
        if is_default {
            table.set_default(&queue);
        }
        Ok(queue)
    }

    pub fn make_default(self: &Arc<Self>, context: &Context, device: &Device) -> Result<()> {
        if !std::ptr::eq(context, &*self.context) || device != self.device {
            return Err(error!(CL_INVALID_COMMAND_QUEUE, "the queue is of another context or device"));
        }
        context.device_queues.table.lock().set_default(self);
        Ok(())
    }
}

/// Those of one context.
#[derive(Default)]
pub struct DeviceQueues {
    table: Mutex<Table>,
    /// Areas that earlier launches have finished with.
    pub spare_areas: Mutex<Vec<(&'static Device, Arc<Memory>)>>,
}

#[derive(Default)]
struct Table {
    /// By handle, less one.
    queues: Vec<Weak<DeviceQueue>>,
    defaults: Vec<(&'static Device, Weak<DeviceQueue>)>,
}

impl Table {
    fn default_of(&self, device: &Device) -> Option<Arc<DeviceQueue>> {
        self.defaults.iter().find(|(owner, _)| *owner == device)?.1.upgrade()
    }

    fn set_default(&mut self, queue: &Arc<DeviceQueue>) {
        self.defaults.retain(|(owner, _)| *owner != queue.device);
        self.defaults.push((queue.device, Arc::downgrade(queue)));
    }
}

/// A device's queues as they were when a launch was enqueued. It keeps none of them alive.
pub struct QueueSet {
    /// A handle, or 0.
    pub default: u32,
    /// By handle, less one.
    pub shares: [QueueShare; QUEUE_COUNT as usize],
}

#[derive(Clone, Copy, Default)]
pub struct QueueShare {
    /// 0 where the device has no queue.
    pub bytes: u32,
    pub profiled: bool,
}

impl DeviceQueues {
    pub fn default_of(&self, device: &Device) -> Option<Arc<DeviceQueue>> {
        self.table.lock().default_of(device)
    }

    pub fn snapshot(&self, device: &Device) -> QueueSet {
        let queues: Vec<_> = self.table.lock().queues.iter().filter_map(Weak::upgrade).collect();
        let mut shares = [QueueShare::default(); QUEUE_COUNT as usize];
        for queue in queues.iter().filter(|queue| queue.device == device) {
            let profiled = queue.properties & CL_QUEUE_PROFILING_ENABLE != 0;
            shares[queue.handle as usize - 1] = QueueShare { bytes: queue.bytes, profiled };
        }
        QueueSet { default: self.default_of(device).map_or(0, |queue| queue.handle), shares }
    }
}
