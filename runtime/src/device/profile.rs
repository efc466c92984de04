//! Which of OpenCL's profiles a device's limits allow, and what it offers of images.

use clinker_translator::abi::{ImageShape, STORED_LEVELS};

use super::image_format::Format;
use crate::sys::*;
use crate::vk::{Capabilities, ImageCapabilities};

/// The least that the full profile allows, which is more than a kernel's source can sensibly name.
const READ_ARGUMENTS: u32 = 128;
const WRITE_ARGUMENTS: u32 = 64;

/// A device keeps its images even if they are too small or too few for the full profile.
pub fn is_full(caps: &Capabilities) -> bool {
    let has_full_images = |images: &ImageCapabilities| {
        images.max_side >= 16384
            && images.max_volume_side >= 2048
            && images.max_layers >= 2048
            && images.max_buffer_texels >= 65536
            && (read_arguments(images), write_arguments(images)) == (READ_ARGUMENTS, WRITE_ARGUMENTS)
    };
    caps.local_memory_bytes >= 32 << 10 && (!has_images(caps) || caps.images.as_ref().is_some_and(has_full_images))
}

/// Vulkan's least sizes are enough for the embedded profile, so only formats can be missing.
pub fn has_images(caps: &Capabilities) -> bool {
    writes_all(caps, |format| {
        format.order == CL_RGBA && ![CL_SNORM_INT8, CL_SNORM_INT16].contains(&format.channel_type)
    })
}

pub fn has_depth_images(caps: &Capabilities) -> bool {
    has_images(caps) && writes_all(caps, |format| format.order == CL_DEPTH)
}

/// A kernel may need a descriptor for every level of each of the images that the embedded profile lets it write.
pub fn has_mipmap_writes(caps: &Capabilities) -> bool {
    let suffices = |images: &ImageCapabilities| {
        images.max_stored >= 8 * u32::from(STORED_LEVELS)
            && images.max_side.max(images.max_volume_side) >> STORED_LEVELS == 0
    };
    has_images(caps) && caps.images.as_ref().is_some_and(suffices)
}

/// Each may have a sampler of its own.
pub fn read_arguments(images: &ImageCapabilities) -> u32 {
    READ_ARGUMENTS.min(images.max_sampled).min(images.max_samplers)
}

pub fn write_arguments(images: &ImageCapabilities) -> u32 {
    WRITE_ARGUMENTS.min(images.max_stored)
}

fn writes_all(caps: &Capabilities, is_wanted: fn(&Format) -> bool) -> bool {
    let writes =
        |images| Format::all().filter(is_wanted).all(|format| format.abilities(images, ImageShape::Plane).write);
    caps.images.as_ref().is_some_and(writes)
}
