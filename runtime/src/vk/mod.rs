//! Safe wrappers for the part of Vulkan that Clinker uses. Nothing here knows of OpenCL.

mod caps;
mod descriptors;
mod drivers;
mod encoder;
mod end_mark;
mod external;
mod features;
mod fences;
mod format;
mod gpu;
mod hand_over;
mod instance;
mod journal;
mod memory;
mod models;
mod pipeline;
mod properties;
mod queue;
mod shader_fma;
mod shared_semaphore;
mod target;
mod texture;
mod texture_commands;
mod version;

use ash::vk;

pub use caps::{Capabilities, DeviceKind};
pub use descriptors::{Addressing, DescriptorKind, DescriptorLayout, Descriptors, Sampling};
pub use encoder::{CopyRegion, Encoder, Stages};
pub use external::Handle;
pub use features::Feature;
pub use format::{Abilities, Encoding, ImageCapabilities, TexelFormat};
pub use gpu::Gpu;
pub use hand_over::Handover;
pub use instance::{Adapter, adapters, close};
pub use memory::{ALIGNMENT, Export, Memory, Placement, Sharing, Unified};
pub use pipeline::{Pipeline, Specialisation};
pub use queue::Queue;
pub use shared_semaphore::{SemaphoreExport, SharedSemaphore};
pub use texture::{TexelBox, Texture, View};
pub use texture_commands::TexelCopy;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of host memory")]
    OutOfHostMemory,
    #[error("out of device memory")]
    OutOfDeviceMemory,
    #[error("the device has no memory of the kind that is needed")]
    NoSuchMemory,
    #[error("the device allows no more separate allocations; make fewer and larger ones")]
    TooManyAllocations,
    #[error("the kernel uses more images and samplers than the device can bind")]
    TooManyImages,
    #[error("the host cannot have memory at the device's address")]
    NoSharedAddress,
    #[error("the device was reset or lost; only a new context can use it again")]
    DeviceLost,
    #[error("the Vulkan driver failed with {0:?}")]
    Driver(vk::Result),
}

impl From<vk::Result> for Error {
    fn from(result: vk::Result) -> Self {
        match result {
            vk::Result::ERROR_OUT_OF_HOST_MEMORY => Self::OutOfHostMemory,
            vk::Result::ERROR_OUT_OF_DEVICE_MEMORY => Self::OutOfDeviceMemory,
            vk::Result::ERROR_DEVICE_LOST => Self::DeviceLost,
            other => Self::Driver(other),
        }
    }
}

impl From<crate::os::OutOfMemory> for Error {
    fn from(_: crate::os::OutOfMemory) -> Self {
        Self::OutOfHostMemory
    }
}

pub type Result<T> = std::result::Result<T, Error>;
