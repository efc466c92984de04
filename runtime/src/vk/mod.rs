//! Safe wrappers for the part of Vulkan that Clinker uses. Nothing here knows of OpenCL.

mod caps;
mod descriptors;
mod encoder;
mod external;
mod features;
mod format;
mod gpu;
mod hand_over;
mod host;
mod instance;
mod journal;
mod memory;
mod pipeline;
mod reservation;
#[cfg(target_arch = "x86_64")]
mod streaming;
mod target;
mod texture;
mod texture_commands;

use ash::vk;

pub use caps::{Capabilities, DeviceKind};
pub use descriptors::{Addressing, DescriptorKind, DescriptorLayout, Descriptors, Sampling};
pub use encoder::{CopyRegion, Encoder, Stages};
pub use external::SharedSemaphore;
pub use format::{Abilities, Encoding, ImageCapabilities, TexelFormat};
pub use gpu::Gpu;
pub use host::{HostBlock, HostSpan};
pub use instance::{Adapter, adapters, before_exit, is_forked, may_destroy, stop_destroying};
pub use memory::{Export, Memory, Placement, Sharing};
pub use pipeline::{Pipeline, Specialisation};
pub use texture::{Block, Texture, View};
pub use texture_commands::TexelCopy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of host memory")]
    OutOfHostMemory,
    #[error("out of device memory")]
    OutOfDeviceMemory,
    #[error("the kernel uses more images and samplers than the device can bind")]
    TooManyImages,
    #[error("the host cannot have memory at the device's address")]
    NoSharedAddress,
    #[error("the Vulkan driver failed with {0:?}")]
    Driver(vk::Result),
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfHostMemory,
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => Self::OutOfDeviceMemory,
            other => Self::Driver(other),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;
