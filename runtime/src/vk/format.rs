//! Texel formats, and what a device can do with images.

use ash::vk;
use spirv::ImageFormat;

use super::features::{Feature, Features};

/// How a texel's lanes are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    Unorm8,
    Unorm16,
    Snorm8,
    Snorm16,
    Uint8,
    Uint16,
    Uint32,
    Sint8,
    Sint16,
    Sint32,
    Half,
    Float,
    Srgb8,
    /// Red, green and blue in one word, red highest. They count as one lane.
    Packed101010,
}

/// For each encoding, in their order: the bytes of a lane, and the formats of one, two and four lanes.
#[rustfmt::skip]
const FORMATS: [(u8, [vk::Format; 3]); 14] = {
    use vk::Format as F;
    [
        (1, [F::R8_UNORM, F::R8G8_UNORM, F::R8G8B8A8_UNORM]),
        (2, [F::R16_UNORM, F::R16G16_UNORM, F::R16G16B16A16_UNORM]),
        (1, [F::R8_SNORM, F::R8G8_SNORM, F::R8G8B8A8_SNORM]),
        (2, [F::R16_SNORM, F::R16G16_SNORM, F::R16G16B16A16_SNORM]),
        (1, [F::R8_UINT, F::R8G8_UINT, F::R8G8B8A8_UINT]),
        (2, [F::R16_UINT, F::R16G16_UINT, F::R16G16B16A16_UINT]),
        (4, [F::R32_UINT, F::R32G32_UINT, F::R32G32B32A32_UINT]),
        (1, [F::R8_SINT, F::R8G8_SINT, F::R8G8B8A8_SINT]),
        (2, [F::R16_SINT, F::R16G16_SINT, F::R16G16B16A16_SINT]),
        (4, [F::R32_SINT, F::R32G32_SINT, F::R32G32B32A32_SINT]),
        (2, [F::R16_SFLOAT, F::R16G16_SFLOAT, F::R16G16B16A16_SFLOAT]),
        (4, [F::R32_SFLOAT, F::R32G32_SFLOAT, F::R32G32B32A32_SFLOAT]),
        (1, [F::UNDEFINED, F::UNDEFINED, F::R8G8B8A8_SRGB]),
        (4, [F::A2R10G10B10_UNORM_PACK32, F::UNDEFINED, F::UNDEFINED]),
    ]
};

/// As shaders name the first of [`FORMATS`]. They have no names for the last two.
#[rustfmt::skip]
const NAMES: [[ImageFormat; 3]; 12] = {
    use ImageFormat::*;
    [
        [R8, Rg8, Rgba8], [R16, Rg16, Rgba16], [R8Snorm, Rg8Snorm, Rgba8Snorm], [R16Snorm, Rg16Snorm, Rgba16Snorm],
        [R8ui, Rg8ui, Rgba8ui], [R16ui, Rg16ui, Rgba16ui], [R32ui, Rg32ui, Rgba32ui],
        [R8i, Rg8i, Rgba8i], [R16i, Rg16i, Rgba16i], [R32i, Rg32i, Rgba32i],
        [R16f, Rg16f, Rgba16f], [R32f, Rg32f, Rgba32f],
    ]
};

impl Encoding {
    pub fn lane_bytes(self) -> u32 {
        FORMATS[self as usize].0.into()
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Uint8 | Self::Uint16 | Self::Uint32 | Self::Sint8 | Self::Sint16 | Self::Sint32)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelFormat {
    pub encoding: Encoding,
    /// 1, 2 or 4.
    pub lanes: u32,
}

impl TexelFormat {
    /// A power of two.
    pub fn bytes(self) -> u64 {
        (self.encoding.lane_bytes() * self.lanes).into()
    }

    /// The format in which a texture is kept. sRGB is only a way to view it.
    pub fn linear(self) -> Self {
        if self.encoding == Encoding::Srgb8 { Self { encoding: Encoding::Unorm8, ..self } } else { self }
    }

    pub fn name_in_shaders(self) -> Option<ImageFormat> {
        NAMES.get(self.encoding as usize).map(|names| names[self.lanes.ilog2() as usize])
    }

    pub(super) fn raw(self) -> vk::Format {
        FORMATS[self.encoding as usize].1[self.lanes.ilog2() as usize]
    }
}

/// What kernels can do with a format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Abilities {
    pub read: bool,
    pub write: bool,
    /// Whether samplers can interpolate.
    pub filter: bool,
}

#[derive(Clone, Debug)]
pub struct ImageCapabilities {
    /// Of a line or a plane, along each axis.
    pub max_side: u32,
    pub max_volume_side: u32,
    pub max_layers: u32,
    pub max_buffer_texels: u32,
    /// Of the start of a buffer's texels.
    buffer_alignment: u64,
    /// Per kernel.
    pub max_samplers: u32,
    pub max_sampled: u32,
    pub max_stored: u32,
    pub(super) max_descriptors: u32,
    /// Whether shaders can read storage images without naming their format, and whether they can write them so. Each is
    /// for textures, and for texel buffers.
    pub reads_without_format: [bool; 2],
    pub writes_without_format: [bool; 2],
    /// As [`FORMATS`]: for textures, and for texel buffers.
    abilities: Vec<[[Abilities; 2]; 3]>,
}

/// What shaders can do with `format` in textures, and in texel buffers, if the driver says it in this detail.
fn detailed_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    features: &Features,
    format: vk::Format,
) -> Option<[vk::FormatFeatureFlags2; 2]> {
    (features.minor_version() >= 3 || features.has_extension(ash::khr::format_feature_flags2::NAME)).then(|| {
        let mut found = vk::FormatProperties3::default();
        let mut all = vk::FormatProperties2::default().push_next(&mut found);
        // SAFETY: the device belongs to the instance, and has the structure's version or extension.
        unsafe { instance.get_physical_device_format_properties2(physical, format, &mut all) };
        [found.optimal_tiling_features, found.buffer_features]
    })
}

impl super::Capabilities {
    /// Where a buffer must start, for every type and for an image over it.
    pub fn buffer_alignment(&self) -> u64 {
        self.images.as_ref().map_or(0, |images| images.buffer_alignment).max(super::memory::ALIGNMENT)
    }
}

impl ImageCapabilities {
    pub(super) fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        features: &Features,
        limits: &vk::PhysicalDeviceLimits,
    ) -> Self {
        use vk::FormatFeatureFlags as Can;
        use vk::FormatFeatureFlags2 as Detail;
        let details = |format| detailed_features(instance, physical, features, format);
        // The device's features cover a list of formats, which has all that shaders can name, and only for textures.
        let without_format = |feature, detail| {
            let in_buffers = FORMATS[..NAMES.len()].iter().flat_map(|row| row.1).filter_map(details).map(|can| can[1]);
            let all =
                in_buffers.filter(|can| can.contains(Detail::STORAGE_TEXEL_BUFFER)).all(|can| can.contains(detail));
            [features.has(feature), features.has(feature) && all]
        };
        let reads_without_format = without_format(Feature::ReadsWithoutFormat, Detail::STORAGE_READ_WITHOUT_FORMAT);
        let writes_without_format = without_format(Feature::WritesWithoutFormat, Detail::STORAGE_WRITE_WITHOUT_FORMAT);
        let never_names = reads_without_format[1] && writes_without_format[1];
        let may_filter = features.has(Feature::LinearFiltering);
        let examine = |encoding: usize, format: vk::Format| {
            if format == vk::Format::UNDEFINED {
                return Default::default();
            }
            // SAFETY: the device belongs to the instance, and the format is one of Vulkan 1.0.
            let found = unsafe { instance.get_physical_device_format_properties(physical, format) };
            let (texture, buffer) = (found.optimal_tiling_features, found.buffer_features);
            let read = texture.contains(Can::SAMPLED_IMAGE | Can::TRANSFER_SRC | Can::TRANSFER_DST);
            let filter = may_filter && texture.contains(Can::SAMPLED_IMAGE_FILTER_LINEAR);
            // Drivers differ on whether a store encodes sRGB.
            let linear = encoding != Encoding::Srgb8 as usize;
            // A buffer's view has both of its usages.
            let fetch = buffer.contains(Can::UNIFORM_TEXEL_BUFFER | Can::STORAGE_TEXEL_BUFFER);
            // It has no name, and a shader that names one format names all.
            let [stores, buffer_stores] = match encoding == Encoding::Packed101010 as usize {
                true => details(format).unwrap_or_default().map(|can| {
                    never_names
                        && can.contains(Detail::STORAGE_READ_WITHOUT_FORMAT | Detail::STORAGE_WRITE_WITHOUT_FORMAT)
                }),
                false => [linear; 2],
            };
            [
                Abilities { read, write: read && stores && texture.contains(Can::STORAGE_IMAGE), filter },
                Abilities { read: fetch, write: fetch && buffer_stores, filter: false },
            ]
        };
        let abilities = FORMATS.iter().enumerate().map(|(at, row)| row.1.map(|format| examine(at, format))).collect();
        Self {
            max_side: limits.max_image_dimension1_d.min(limits.max_image_dimension2_d),
            max_volume_side: limits.max_image_dimension3_d,
            max_layers: limits.max_image_array_layers,
            // Kernels give coordinates as `int`.
            max_buffer_texels: limits.max_texel_buffer_elements.min(i32::MAX as u32),
            buffer_alignment: limits.min_texel_buffer_offset_alignment,
            max_samplers: limits.max_per_stage_descriptor_samplers,
            max_sampled: limits.max_per_stage_descriptor_sampled_images,
            max_stored: limits.max_per_stage_descriptor_storage_images,
            max_descriptors: limits.max_per_stage_resources,
            reads_without_format,
            writes_without_format,
            abilities,
        }
    }

    pub fn abilities(&self, format: TexelFormat, in_buffer: bool) -> Abilities {
        self.abilities[format.encoding as usize][format.lanes.ilog2() as usize][usize::from(in_buffer)]
    }
}
