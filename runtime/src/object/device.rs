//! A device. Its Vulkan device opens on first use and stays open.

use clinker_translator::Target;

use super::internal::{self, InternalKernel};
use super::partition::Partition;
use super::pointers::SvmSupport;
use super::{Advertised, Header, Tag, probe};
use crate::compile::Linked;
use crate::config;
use crate::error::Result;
use crate::stream::Stream;
use crate::sync::{Lazy, Worker};
use crate::sys::*;
use crate::vk::{Adapter, Capabilities, DeviceKind, ImageCapabilities};

#[repr(C)]
pub struct Device {
    pub header: Header,
    /// What the driver promises, and what the probes add.
    pub target: Target,
    pub double_denormals: bool,
    pub advertised: Advertised,
    pub svm: SvmSupport,
    pub partition: Partition,
    /// Issues the commands that must wait for the device before they can be issued.
    pub worker: Worker,
    adapter: Adapter,
    /// One for each queue of the Vulkan device, which a root device and all of its sub-devices have in common.
    streams: &'static [Lazy<&'static Stream>],
    transfer_kernels: Lazy<Linked>,
}

impl Device {
    /// The size of `CL_DEVICE_PRINTF_BUFFER_SIZE`, which each launch gets anew.
    pub const PRINTF_BYTES: u64 = 1 << 20;

    /// Fails, with the reason, if the device would give wrong results.
    pub(super) fn new(adapter: Adapter) -> Result<Self, String> {
        let streams = &*Vec::leak((0..adapter.caps.queue_count).map(|_| Lazy::new()).collect());
        let open = || Ok(*streams[0].get_or_make(|| Stream::open(&adapter))?);
        let (target, double_denormals) = probe::complete_target(&adapter.caps, open)?;
        Ok(Self {
            header: Header::new(Tag::Device),
            advertised: Advertised::new(&target, &adapter.caps),
            svm: SvmSupport::probe(&adapter.caps, open),
            partition: Partition::whole(&adapter.caps),
            worker: Worker::new("clinker-issue"),
            transfer_kernels: Lazy::new(),
            target,
            double_denormals,
            adapter,
            streams,
        })
    }

    /// The same hardware, as a sub-device.
    pub(super) fn twin(&self, partition: Partition) -> Self {
        Self {
            header: Header::new(Tag::Device),
            target: self.target.clone(),
            advertised: Advertised::new(&self.target, self.caps()),
            partition,
            worker: Worker::new("clinker-issue"),
            adapter: self.adapter.clone(),
            transfer_kernels: Lazy::new(),
            ..*self
        }
    }

    pub fn caps(&self) -> &Capabilities {
        &self.adapter.caps
    }

    /// `None` unless the device advertises images.
    #[inline]
    pub fn images(&self) -> Option<&ImageCapabilities> {
        self.caps().images.as_ref().filter(|_| self.advertised.for_compiler.images)
    }

    pub fn stream(&self) -> Result<&'static Stream> {
        let (first, queue) =
            (*self.streams[0].get_or_make(|| Stream::open(&self.adapter))?, self.partition.share.queues.start);
        Ok(*self.streams[queue as usize].get_or_make(|| Stream::open(&self.adapter.joining(first.gpu, queue)))?)
    }

    /// The stream, if anything has used the device.
    pub fn stream_in_use(&self) -> Option<&'static Stream> {
        self.streams[self.partition.share.queues.start as usize].get().copied()
    }

    pub fn device_type(&self) -> cl_device_type {
        if self.caps().kind == DeviceKind::Cpu && !config::get().cpu_as_gpu {
            CL_DEVICE_TYPE_CPU
        } else {
            CL_DEVICE_TYPE_GPU
        }
    }

    pub fn sub_group_size(&self) -> Option<u32> {
        self.target.sub_group_size.filter(|_| self.advertised.has("__opencl_c_subgroups"))
    }

    /// A kernel from `shaders/runtime/transfer.cl`.
    pub fn transfer_kernel(&self, name: &str) -> Result<InternalKernel> {
        InternalKernel::new(
            self.transfer_kernels.get_or_make(|| internal::link(internal::RUNTIME, &self.target))?,
            name,
            self.stream()?,
        )
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
