//! The images of a launch, made ready for its shader.

use std::sync::Arc;

use clinker_translator::abi::{ImageShape, ImageUsage, ImageValue, SamplerSource, SystemValue, sampler};
use smallvec::SmallVec;

use super::Image;
use crate::compile::Code;
use crate::error::{Result, ensure, error};
use crate::object::Site;
use crate::ranges::Span;
use crate::stream::Layout;
use crate::vk::{Addressing, Descriptors, Memory, Sampling, Texture};

/// It never changes, so launches with the same arguments share it, and it can be recorded any number of times.
pub struct BoundImages {
    /// `None` if the shader only asks about its images.
    pub descriptors: Option<Descriptors>,
    /// What the shader asks about them, with the offsets in the parameter block.
    pub values: SmallVec<[(u32, u32); 8]>,
    pub images: SmallVec<[BoundImage; 4]>,
}

pub struct BoundImage {
    /// For a 2D image over a buffer: the texture that the kernel uses, and the bytes that it stands for.
    pub mirror: Option<(Arc<Texture>, Arc<Memory>, Layout)>,
    pub image: Arc<Image>,
    pub addresses: Span,
    pub writes: bool,
}

impl BoundImages {
    /// `image_of` and `sampler_of` give the value of the argument with an index.
    pub(in crate::object) fn new(
        site: &Site,
        code: &Code,
        image_of: impl Fn(u32) -> Option<Arc<Image>>,
        sampler_of: impl Fn(u32) -> u32,
    ) -> Result<Self> {
        let shader = &code.shader;
        let image_of = |index| {
            image_of(index).ok_or_else(|| error!(CL_INVALID_KERNEL_ARGS, "an image argument has been released"))
        };
        let mut values = SmallVec::new();
        for &(value, offset) in &shader.system_values {
            if let SystemValue::Image(index, value) = value {
                values.push((offset, describe(&*image_of(index)?, value)));
            }
        }
        let bind = |index| BoundImage::new(site, image_of(index)?, shader.argument_access[index as usize].writes);
        let images: SmallVec<[_; 4]> =
            shader.images.iter().map(|binding| bind(binding.argument)).collect::<Result<_>>()?;
        let mut bindings = SmallVec::<[_; 8]>::new();
        for (binding, BoundImage { image, .. }) in shader.images.iter().zip(&images) {
            let bits = match binding.usage {
                ImageUsage::Sampled(SamplerSource::Literal(bits)) => Some(bits),
                ImageUsage::Sampled(SamplerSource::Argument(index)) => Some(sampler_of(index)),
                ImageUsage::Fetched => None,
                ImageUsage::Stored => {
                    let can = site.device.images().map(|device| image.format.abilities(device, image.geometry.shape));
                    ensure!(
                        can.is_some_and(|can| can.write),
                        CL_IMAGE_FORMAT_NOT_SUPPORTED,
                        "kernels cannot write an image's format"
                    );
                    None
                }
            };
            bindings.push((
                image.view(site)?,
                bits.map(|bits| sampling(bits, image, site.device.target.filters_in_shader)),
            ));
        }
        let layout = code.descriptor_layout(site.stream.gpu)?;
        let descriptors = layout.map(|layout| Descriptors::new(layout, &bindings)).transpose()?;
        drop(bindings);
        Ok(Self { descriptors, values, images })
    }
}

impl BoundImage {
    fn new(site: &Site, image: Arc<Image>, writes: bool) -> Result<Self> {
        image.check_site(site)?;
        let (whole, mut mirror) = (image.geometry.whole(), None);
        let addresses = match &image.buffer {
            Some(buffer) if image.geometry.shape == ImageShape::Buffer => {
                buffer.storage.memory(site)?.addresses(buffer.origin..buffer.origin + image.len())
            }
            buffer => {
                let texture = image.textures.texture(site)?;
                if let Some(buffer) = buffer {
                    let layout = Layout { offset: buffer.origin, ..image.layout(whole) };
                    mirror = Some((texture.clone(), buffer.storage.memory(site)?.clone(), layout));
                }
                texture.addresses(whole)
            }
        };
        Ok(Self { mirror, image, addresses, writes })
    }
}

fn describe(image: &Image, value: ImageValue) -> u32 {
    let (geometry, format) = (&image.geometry, &image.format);
    match value {
        ImageValue::Width => geometry.size[0],
        ImageValue::Height => geometry.height().max(1),
        ImageValue::Depth => geometry.depth().max(1),
        ImageValue::Layers => geometry.layers().max(1),
        ImageValue::ChannelOrder => format.order,
        ImageValue::ChannelType => format.channel_type,
        ImageValue::ChannelBits => 8 * format.texel.encoding.lane_bytes(),
        ImageValue::ReadSwizzle => u32::from_le_bytes(format.read_swizzle),
        ImageValue::WriteSwizzle => u32::from_le_bytes(format.write_swizzle),
        unknown => unreachable!("the runtime does not supply {unknown:?}"),
    }
}

/// The Vulkan sampler for OpenCL's `bits` on `image`. What OpenCL leaves undefined becomes something that Vulkan allows.
fn sampling(bits: u32, image: &Image, filters_in_shader: bool) -> Sampling {
    let (normalised, integer) = (bits & sampler::NORMALIZED != 0, image.format.texel.encoding.is_integer());
    Sampling {
        normalised: normalised || !matches!(image.geometry.shape, ImageShape::Line | ImageShape::Plane),
        linear: bits & sampler::FILTER_LINEAR != 0 && !integer && !filters_in_shader,
        addressing: match bits & sampler::ADDRESS_MASK {
            sampler::ADDRESS_CLAMP => Addressing::Border { opaque: image.format.has_opaque_border(), integer },
            sampler::ADDRESS_REPEAT if normalised => Addressing::Repeat,
            sampler::ADDRESS_MIRRORED_REPEAT if normalised => Addressing::Mirror,
            _ => Addressing::Edge,
        },
    }
}
