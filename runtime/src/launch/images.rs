//! The images of a launch, made ready for its shader.

use std::sync::Arc;

use clinker_translator::abi::{
    ImageBinding, ImageShape, ImageUsage, ImageValue, Levels, SamplerSource, SystemValue, sampler,
};
use smallvec::SmallVec;

use crate::compile::{Code, Formats};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::memory::Image;
use crate::object::Executor;
use crate::ranges::Span;
use crate::stream::Layout;
use crate::vk::{Addressing, Descriptors, Encoding, Memory, Placement, Sampling, Texture};

/// It never changes, so launches with the same arguments share it, and it can be recorded any number of times.
pub struct BoundImages {
    /// `None` if the shader only asks about its images.
    pub descriptors: Option<Descriptors>,
    /// What the shader asks about them, with the offsets in the parameter block.
    pub values: SmallVec<[(u32, u32); 8]>,
    pub images: SmallVec<[BoundImage; 4]>,
}

pub struct BoundImage {
    /// For an image over a buffer that is no texel buffer: the texture that the kernel uses, and the bytes that it stands for.
    pub mirror: Option<(Arc<Texture>, Arc<Memory>, Layout)>,
    /// For a kernel that uses the bytes of a texture: that texture, and the copy that stands for it.
    pub unpacked: Option<(Arc<Texture>, Arc<Memory>, Layout)>,
    pub image: Arc<Image>,
    pub addresses: Span,
    pub writes: bool,
}

/// What a launch's pipeline must know of its images.
#[derive(Default, PartialEq)]
pub struct ImageNeeds {
    /// Whether one needs better linear filtering than the device's samplers give.
    pub filters_in_shader: bool,
    /// `None` if the shader need not name them.
    pub formats: Option<Formats>,
}

impl ImageNeeds {
    /// `image_of` and `sampler_of` give the value of the argument with an index.
    #[inline]
    pub(super) fn of(
        device: &Device,
        code: &Code,
        image_of: impl Fn(u32) -> Option<Arc<Image>>,
        sampler_of: impl Fn(u32) -> u32,
    ) -> Self {
        let bindings = &code.shader.images;
        let Some(can) = device.images().filter(|_| !bindings.is_empty()) else { return Self::default() };
        let filters_in_shader = bindings.iter().any(|binding| {
            sampler_bits(binding.usage, &sampler_of).is_some_and(|bits| bits & sampler::FILTER_LINEAR != 0)
                && image_of(binding.argument).is_some_and(|image| !is_filtered_well(device, &image, binding.levels))
        });
        // Any format serves for an image that binding will refuse.
        let format_of = |binding: &ImageBinding| {
            let name = || image_of(binding.argument)?.format.texel.name_in_shaders();
            (binding.usage == ImageUsage::Stored).then(|| name().unwrap_or(spirv::ImageFormat::Rgba8))
        };
        Self { filters_in_shader, formats: code.needs_formats(can).then(|| bindings.iter().map(format_of).collect()) }
    }
}

impl BoundImages {
    /// `filters_in_shader` is that of the [`ImageNeeds`] for the same arguments.
    pub(super) fn new(
        executor: &Executor,
        code: &Code,
        image_of: impl Fn(u32) -> Option<Arc<Image>>,
        sampler_of: impl Fn(u32) -> u32,
        filters_in_shader: bool,
    ) -> Result<Self> {
        let shader = &code.shader;
        let image_of = |index| {
            image_of(index).ok_or_else(|| error!(CL_INVALID_KERNEL_ARGS, "an image argument has been released"))
        };
        let (mut values, mut as_bytes) = (SmallVec::new(), Vec::new());
        for &(value, offset) in &shader.system_values {
            let SystemValue::Image(index, value) = value else { continue };
            let image = image_of(index)?;
            if !matches!(value, ImageValue::AddressLow | ImageValue::AddressHigh | ImageValue::RowPitch) {
                values.push((offset, describe(&image, value)));
                continue;
            }
            if as_bytes.iter().all(|&(known, _)| known != index) {
                let writes = shader.argument_access[index as usize].writes;
                as_bytes.push((index, BoundImage::as_bytes(executor, image, writes)?));
            }
            let (_, (_, address, pitch)) = as_bytes.iter().find(|(known, _)| *known == index).expect("it was added");
            let word = match value {
                ImageValue::AddressLow => *address,
                ImageValue::AddressHigh => *address >> 32,
                _ => *pitch,
            };
            values.push((offset, word as u32));
        }
        let bind = |index| BoundImage::new(executor, image_of(index)?, shader.argument_access[index as usize].writes);
        let mut images: SmallVec<[_; 4]> =
            shader.images.iter().map(|binding| bind(binding.argument)).collect::<Result<_>>()?;
        let mut bindings = SmallVec::<[_; 8]>::new();
        for (binding, BoundImage { image, .. }) in shader.images.iter().zip(&images) {
            let can = executor.device.images().map(|device| image.format.abilities(device, image.geometry.shape));
            let usable = binding.usage != ImageUsage::Stored || can.is_some_and(|can| can.write);
            ensure!(usable, CL_IMAGE_FORMAT_NOT_SUPPORTED, "kernels cannot write an image's format");
            let sampling = sampler_bits(binding.usage, &sampler_of)
                .map(|bits| sampling(bits, image, binding.levels, filters_in_shader));
            bindings.push((image.view(executor, binding.levels)?, sampling));
        }
        let layout = code.descriptor_layout(executor.stream.gpu)?;
        let descriptors = layout.map(|layout| Descriptors::new(layout, &bindings)).transpose()?;
        drop(bindings);
        images.extend(as_bytes.into_iter().map(|(_, (image, ..))| image));
        Ok(Self { descriptors, values, images })
    }
}

impl BoundImage {
    fn new(executor: &Executor, image: Arc<Image>, writes: bool) -> Result<Self> {
        image.check_executor(executor)?;
        let (whole, mut mirror) = (image.geometry.whole(), None);
        let addresses = match &image.buffer {
            Some(buffer) if image.geometry.shape == ImageShape::Buffer => {
                buffer.storage.memory(executor)?.addresses(buffer.origin..buffer.origin + image.len())
            }
            buffer => {
                let texture = image.textures.texture(executor)?;
                if let Some(buffer) = buffer {
                    let layout = Layout { offset: buffer.origin, ..image.layout(whole) };
                    mirror = Some((texture.clone(), buffer.storage.memory(executor)?.clone(), layout));
                }
                texture.addresses(whole)
            }
        };
        Ok(Self { mirror, unpacked: None, image, addresses, writes })
    }

    /// Gives the address of the bytes and their row pitch too.
    fn as_bytes(executor: &Executor, image: Arc<Image>, writes: bool) -> Result<(Self, u64, u64)> {
        image.check_executor(executor)?;
        let layout = image.layout(image.geometry.whole());
        let (addresses, unpacked) = match &image.buffer {
            Some(buffer) => {
                (buffer.storage.memory(executor)?.addresses(buffer.origin..buffer.origin + image.len()), None)
            }
            None => {
                let texture = image.textures.texture(executor)?;
                let copy =
                    executor.stream.all.allocate(|gpu| Memory::new(gpu, layout.span().end, Placement::Device))?;
                (copy.addresses(layout.span()), Some((texture.clone(), Arc::new(copy), layout)))
            }
        };
        let start = addresses.start;
        Ok((Self { mirror: None, unpacked, image, addresses, writes }, start, layout.row_pitch))
    }
}

fn describe(image: &Image, value: ImageValue) -> u32 {
    let (geometry, format) = (&image.geometry, &image.format);
    match value {
        ImageValue::Width => geometry.size[0],
        ImageValue::Height => geometry.height().max(1),
        ImageValue::Depth => geometry.depth().max(1),
        ImageValue::Layers => geometry.layers().max(1),
        ImageValue::Levels => geometry.levels(),
        ImageValue::RowBytes => geometry.size[0] * format.texel.bytes() as u32,
        ImageValue::ChannelOrder => format.order,
        ImageValue::ChannelType => format.channel_type,
        ImageValue::ChannelBits => 8 * format.texel.encoding.lane_bytes(),
        ImageValue::ReadSwizzle => u32::from_le_bytes(format.read_swizzle),
        ImageValue::WriteSwizzle => u32::from_le_bytes(format.write_swizzle),
        unknown => unreachable!("the runtime does not supply {unknown:?}"),
    }
}

fn sampler_bits(usage: ImageUsage, sampler_of: impl Fn(u32) -> u32) -> Option<u32> {
    match usage {
        ImageUsage::Sampled(SamplerSource::Literal(bits)) => Some(bits),
        ImageUsage::Sampled(SamplerSource::Argument(index)) => Some(sampler_of(index)),
        ImageUsage::Fetched | ImageUsage::Stored => None,
    }
}

fn has_unnormalised_samplers(image: &Image, levels: Levels) -> bool {
    levels != Levels::All && matches!(image.geometry.shape, ImageShape::Line | ImageShape::Plane)
}

/// Whether the device's linear filtering of `image` keeps within a step of its format.
fn is_filtered_well(device: &Device, image: &Image, levels: Levels) -> bool {
    let in_software = device.target.quirks.has(clinker_translator::Quirk::CoarseFiltering);
    let precise = match image.format.texel.encoding {
        // Weights of 8 bits are too coarse for twice the range, or for the fine steps of dark sRGB.
        Encoding::Snorm8 | Encoding::Snorm16 | Encoding::Srgb8 => false,
        // Software samplers blend bytes as bytes.
        Encoding::Unorm8 => !in_software,
        // Nor do they round weights, so a rescaled coordinate misses the middle of its texel.
        _ if in_software => has_unnormalised_samplers(image, levels),
        // Hardware rounds the weight of each of eight corners, and the errors add up.
        _ => image.geometry.shape != ImageShape::Volume,
    };
    precise && device.images().is_some_and(|device| image.format.abilities(device, image.geometry.shape).filter)
}

/// The Vulkan sampler for OpenCL's `bits` on `image`. What OpenCL leaves undefined becomes something that Vulkan allows.
fn sampling(bits: u32, image: &Image, levels: Levels, filters_in_shader: bool) -> Sampling {
    let (normalised, integer) = (bits & sampler::NORMALIZED != 0, image.format.texel.encoding.is_integer());
    Sampling {
        normalised: normalised || !has_unnormalised_samplers(image, levels),
        has_levels: levels == Levels::All,
        linear: bits & sampler::FILTER_LINEAR != 0 && !integer && !filters_in_shader,
        addressing: match bits & sampler::ADDRESS_MASK {
            sampler::ADDRESS_CLAMP => Addressing::Border { opaque: image.format.has_opaque_border(), integer },
            sampler::ADDRESS_REPEAT if normalised => Addressing::Repeat,
            sampler::ADDRESS_MIRRORED_REPEAT if normalised => Addressing::Mirror,
            _ => Addressing::Edge,
        },
    }
}
