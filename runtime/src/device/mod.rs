//! The platform and its devices: what they offer, what their probes have found, and their Vulkan devices.

pub mod advertised;
mod connection;
pub mod image_format;
mod internal;
mod partition;
mod platform;
mod probe;
pub mod profile;
mod svm;

use clinker_translator::Target;

pub use advertised::Advertised;
use advertised::Name;
pub use connection::Connection;
use connection::Hardware;
pub use internal::InternalKernel;
use partition::Partition;
pub use partition::Scheme;
pub use platform::Platform;
pub use svm::SvmSupport;

use crate::config;
use crate::error::Result;
use crate::header::{Header, Tag};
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
    pub hardware: &'static Hardware,
}

impl Device {
    /// The size of `CL_DEVICE_PRINTF_BUFFER_SIZE`, which each launch gets anew.
    pub const PRINTF_BYTES: u64 = 1 << 20;

    /// Fails, with the reason, if the device would give wrong results.
    pub(super) fn new(adapter: Adapter) -> Result<Self, String> {
        let hardware = Hardware::new(adapter);
        let (adapter, connection) = (hardware.adapter, hardware.connection());
        let open = || Ok(connection.streams()?.stream(0)?);
        let (target, double_denormals) = probe::complete_target(&adapter.caps, open)?;
        let svm = SvmSupport::probe(&adapter.caps, open);
        Ok(Self {
            header: Header::new(Tag::Device),
            advertised: Advertised::new(&target, &adapter.caps, svm),
            svm,
            partition: Partition::whole(&adapter.caps),
            target,
            double_denormals,
            hardware,
        })
    }

    /// The same hardware, as a sub-device.
    pub(super) fn twin(&self, partition: Partition) -> Self {
        Self {
            header: Header::new(Tag::Device),
            target: self.target.clone(),
            advertised: Advertised::new(&self.target, self.caps(), self.svm),
            partition,
            ..*self
        }
    }

    pub fn caps(&self) -> &Capabilities {
        &self.hardware.adapter.caps
    }

    /// `None` unless the device advertises images.
    #[inline]
    pub fn images(&self) -> Option<&ImageCapabilities> {
        self.caps().images.as_ref().filter(|_| self.advertised.for_compiler.images)
    }

    /// The queues of the Vulkan device that it runs on.
    pub fn queues(&self) -> std::ops::Range<usize> {
        let queues =
            self.partition.parent().map_or(0..self.caps().queue_count, |_| self.partition.share.queues.clone());
        queues.start as usize..queues.end as usize
    }

    pub fn device_type(&self) -> cl_device_type {
        if self.caps().kind == DeviceKind::Cpu && !config::get().cpu_as_gpu {
            CL_DEVICE_TYPE_CPU
        } else {
            CL_DEVICE_TYPE_GPU
        }
    }

    /// Those that a kernel may require, ascending.
    pub fn sub_group_sizes(&self) -> impl Iterator<Item = u32> {
        self.target.features.sub_group_sizes()
    }

    pub fn sub_group_size(&self) -> Option<u32> {
        self.target.features.sub_group_size.filter(|_| self.advertised.has(Name::__opencl_c_subgroups))
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
