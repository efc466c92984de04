//! OpenCL's image formats. Each is kept as a Vulkan format of as many lanes, and a swizzle puts the lanes in order.

use clinker_translator::abi::ImageShape;

use crate::error::{Result, ensure, error};
use crate::sys::*;
use crate::vk::{Abilities, Encoding, ImageCapabilities, TexelFormat};

/// In a swizzle, after the four lanes.
const ZERO: u8 = 4;
const ONE: u8 = 5;
const IDENTITY: [u8; 4] = [0, 1, 2, 3];

const TYPES: [(cl_channel_type, Encoding); 13] = [
    (CL_UNORM_INT8, Encoding::Unorm8),
    (CL_UNORM_INT16, Encoding::Unorm16),
    (CL_SNORM_INT8, Encoding::Snorm8),
    (CL_SNORM_INT16, Encoding::Snorm16),
    (CL_UNSIGNED_INT8, Encoding::Uint8),
    (CL_UNSIGNED_INT16, Encoding::Uint16),
    (CL_UNSIGNED_INT32, Encoding::Uint32),
    (CL_SIGNED_INT8, Encoding::Sint8),
    (CL_SIGNED_INT16, Encoding::Sint16),
    (CL_SIGNED_INT32, Encoding::Sint32),
    (CL_HALF_FLOAT, Encoding::Half),
    (CL_FLOAT, Encoding::Float),
    (CL_UNORM_INT_101010, Encoding::Packed101010),
];

/// The channel types that an order takes.
#[derive(Clone, Copy)]
enum Types {
    Unpacked,
    Bytes,
    NotIntegers,
    Depth,
    Srgb,
    Packed,
}

/// An order's name, lanes and types, its swizzle from a texel to a colour, and the one back.
type Order = (cl_channel_order, u32, Types, [u8; 4], [u8; 4]);

const ORDERS: [Order; 14] = [
    (CL_RGBA, 4, Types::Unpacked, IDENTITY, IDENTITY),
    (CL_BGRA, 4, Types::Bytes, [2, 1, 0, 3], [2, 1, 0, 3]),
    (CL_ARGB, 4, Types::Bytes, [1, 2, 3, 0], [3, 0, 1, 2]),
    (CL_ABGR, 4, Types::Bytes, [3, 2, 1, 0], [3, 2, 1, 0]),
    (CL_R, 1, Types::Unpacked, IDENTITY, IDENTITY),
    (CL_A, 1, Types::Unpacked, [ZERO, ZERO, ZERO, 0], [3, 1, 2, 3]),
    (CL_RG, 2, Types::Unpacked, IDENTITY, IDENTITY),
    (CL_RA, 2, Types::Unpacked, [0, ZERO, ZERO, 1], [0, 3, 2, 3]),
    (CL_LUMINANCE, 1, Types::NotIntegers, [0, 0, 0, ONE], IDENTITY),
    (CL_INTENSITY, 1, Types::NotIntegers, [0; 4], IDENTITY),
    (CL_DEPTH, 1, Types::Depth, IDENTITY, IDENTITY),
    (CL_sRGBA, 4, Types::Srgb, IDENTITY, IDENTITY),
    (CL_sBGRA, 4, Types::Srgb, [2, 1, 0, 3], [2, 1, 0, 3]),
    (CL_RGB, 1, Types::Packed, [0, 1, 2, ONE], [0, 1, 2, ZERO]),
];

const ORDERS_WITHOUT_FORMATS: [cl_channel_order; 5] = [CL_Rx, CL_RGx, CL_RGBx, CL_sRGB, CL_sRGBx];

/// Drivers widen the channels of the first two to 8 bits before they convert them, which misses OpenCL's bounds by far.
const PACKED_RGB_TYPES: [cl_channel_type; 3] = [CL_UNORM_SHORT_565, CL_UNORM_SHORT_555, CL_UNORM_INT_101010];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub order: cl_channel_order,
    pub channel_type: cl_channel_type,
    pub texel: TexelFormat,
    /// As [`clinker_translator::abi::ImageValue::ReadSwizzle`] and its inverse.
    pub read_swizzle: [u8; 4],
    pub write_swizzle: [u8; 4],
}

/// A colour as an image holds it.
pub struct Texel {
    pub bytes: Vec<u8>,
    /// The value that makes Vulkan's clear store those bytes, where that is certain.
    pub clear_value: Option<[u32; 4]>,
}

impl Format {
    /// Every format that some device may have.
    pub fn all() -> impl Iterator<Item = Self> {
        ORDERS.iter().flat_map(|order| TYPES.iter().filter_map(|&channel| Self::combine(order, channel)))
    }

    pub fn new(order: cl_channel_order, channel_type: cl_channel_type) -> Result<Self> {
        let (row, channel) = (ORDERS.iter().find(|row| row.0 == order), TYPES.iter().find(|row| row.0 == channel_type));
        let packed = PACKED_RGB_TYPES.contains(&channel_type);
        let valid = (row.is_some() || ORDERS_WITHOUT_FORMATS.contains(&order))
            && (channel.is_some() || packed || (order, channel_type) == (CL_RGBA, CL_UNORM_INT_101010_2))
            && if packed { order == CL_RGB || order == CL_RGBx } else { order != CL_RGB };
        ensure!(valid, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "OpenCL has no such image format");
        let format = row.zip(channel).and_then(|(row, &channel)| Self::combine(row, channel));
        format.ok_or_else(|| error!(CL_IMAGE_FORMAT_NOT_SUPPORTED, "no device has this image format"))
    }

    fn combine(order: &Order, (channel_type, encoding): (cl_channel_type, Encoding)) -> Option<Self> {
        let (&(order, lanes, types, read_swizzle, write_swizzle), packed) = (order, encoding == Encoding::Packed101010);
        let allowed = match types {
            Types::Unpacked => !packed,
            Types::Bytes => encoding.lane_bytes() == 1,
            Types::NotIntegers => !packed && !encoding.is_integer(),
            Types::Depth => matches!(encoding, Encoding::Unorm16 | Encoding::Float),
            Types::Srgb => encoding == Encoding::Unorm8,
            Types::Packed => packed,
        };
        let texel =
            TexelFormat { encoding: if matches!(types, Types::Srgb) { Encoding::Srgb8 } else { encoding }, lanes };
        allowed.then_some(Self { order, channel_type, texel, read_swizzle, write_swizzle })
    }

    /// What kernels can do with an image of this format.
    pub fn abilities(&self, device: &ImageCapabilities, shape: ImageShape) -> Abilities {
        match self.order != CL_DEPTH || matches!(shape, ImageShape::Plane | ImageShape::PlaneArray) {
            true => device.abilities(self.texel, shape == ImageShape::Buffer),
            false => Abilities::default(),
        }
    }

    /// Whether an image of this format may share the texels of one of the format `other`.
    pub fn can_view(&self, other: &Self) -> bool {
        let twins = [(CL_RGBA, CL_sRGBA), (CL_BGRA, CL_sBGRA), (CL_DEPTH, CL_R), (other.order, other.order)];
        self.channel_type == other.channel_type
            && twins.iter().any(|&pair| pair == (self.order, other.order) || pair == (other.order, self.order))
    }

    /// Whether a sampler's border must supply an alpha of one. A swizzle supplies it for the other orders that need it,
    /// and Vulkan leaves an opaque border undefined under a swizzle.
    pub fn has_opaque_border(&self) -> bool {
        self.order == CL_R || self.order == CL_RG
    }

    /// `colour` holds integers for a format of integers, and otherwise the bits of floats.
    pub fn pack(&self, colour: [u32; 4]) -> Texel {
        let TexelFormat { encoding, lanes } = self.texel;
        if encoding == Encoding::Packed101010 {
            let word =
                colour[..3].iter().fold(0, |word, &lane| word << 10 | normalise(f32::from_bits(lane), 0.0, 1023).0);
            return Texel { bytes: word.to_le_bytes().into(), clear_value: None };
        }
        let encode = |lane: u8| match encoding {
            Encoding::Srgb8 if lane == 3 => encode(Encoding::Unorm8, colour[3]),
            _ => encode(encoding, colour[usize::from(lane)]),
        };
        let encoded = self.write_swizzle.map(encode);
        let used = &encoded[..lanes as usize];
        let bytes = used.iter().flat_map(|lane| lane.0.to_le_bytes().into_iter().take(encoding.lane_bytes() as usize));
        let certain = used.iter().all(|lane| lane.1.is_some());
        Texel { bytes: bytes.collect(), clear_value: certain.then(|| encoded.map(|lane| lane.1.unwrap_or(0))) }
    }
}

/// Like [`encode`], for a value between `lowest` and 1 in `steps` steps from 0 to 1.
fn normalise(value: f32, lowest: f32, steps: u32) -> (u32, Option<u32>) {
    let stored = (value.clamp(lowest, 1.0) * steps as f32).round_ties_even() as i32;
    (stored as u32, Some((stored as f32 / steps as f32).to_bits()))
}

/// The bits that store one lane, and the clear value that is sure to give them.
fn encode(encoding: Encoding, lane: u32) -> (u32, Option<u32>) {
    let (value, unused) = (f32::from_bits(lane), 32 - 8 * encoding.lane_bytes());
    let exact = |bits: u32| (bits, Some(bits));
    match encoding {
        Encoding::Uint8 | Encoding::Uint16 | Encoding::Uint32 => exact(lane.min(u32::MAX >> unused)),
        Encoding::Sint8 | Encoding::Sint16 | Encoding::Sint32 => {
            exact((lane as i32).clamp(i32::MIN >> unused, i32::MAX >> unused) as u32)
        }
        Encoding::Snorm8 | Encoding::Snorm16 => normalise(value, -1.0, (i32::MAX >> unused) as u32),
        Encoding::Half => {
            let half = half::f16::from_f32(value);
            (half.to_bits().into(), (half.is_normal() || half.to_bits() == 0).then(|| half.to_f32().to_bits()))
        }
        Encoding::Float => (lane, (value.is_normal() || lane == 0).then_some(lane)),
        Encoding::Srgb8 if value <= 0.003_130_8 => normalise(12.92 * value, 0.0, 255),
        Encoding::Srgb8 => normalise((1.055 * f64::from(value).powf(1.0 / 2.4) - 0.055) as f32, 0.0, 255),
        _ => normalise(value, 0.0, u32::MAX >> unused),
    }
}
