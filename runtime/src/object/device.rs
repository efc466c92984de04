//! A device. Its Vulkan device opens on first use and stays open.

use clinker_translator::Target;

use super::internal::{self, InternalKernel};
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
    /// Issues the commands that must wait for the device before they can be issued.
    pub worker: Worker,
    adapter: Adapter,
    stream: Lazy<&'static Stream>,
    transfer_kernels: Lazy<Linked>,
}

impl Device {
    /// The size of `CL_DEVICE_PRINTF_BUFFER_SIZE`, which each launch gets anew.
    pub const PRINTF_BYTES: u64 = 1 << 20;

    /// Fails, with the reason, if the device would give wrong results.
    pub(super) fn new(adapter: Adapter) -> Result<Self, String> {
        let stream = Lazy::new();
        let open = || Ok(*stream.get_or_make(|| Stream::open(&adapter))?);
        let (target, double_denormals) = probe::complete_target(&adapter.caps, open)?;
        Ok(Self {
            header: Header::new(Tag::Device),
            advertised: Advertised::new(&target, &adapter.caps),
            svm: SvmSupport::probe(&adapter.caps, open),
            worker: Worker::new("clinker-issue"),
            transfer_kernels: Lazy::new(),
            target,
            double_denormals,
            adapter,
            stream,
        })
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
        Ok(*self.stream.get_or_make(|| Stream::open(&self.adapter))?)
    }

    /// The stream, if anything has used the device.
    pub fn stream_in_use(&self) -> Option<&'static Stream> {
        self.stream.get().copied()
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
