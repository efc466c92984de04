//! Samplers. One is only a few bits: the Vulkan sampler also depends on the image, so a launch chooses it.

use std::sync::Arc;

use clinker_translator::abi::sampler;

use super::Context;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::sys::*;

#[repr(C)]
pub struct Sampler {
    pub header: Header,
    pub normalised: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    pub mipmapping: Mipmapping,
    /// The same as a kernel sees it.
    pub bits: u32,
    /// As the application gave them.
    pub properties: Vec<cl_sampler_properties>,
    pub context: Arc<Context>,
}

/// How a sampler chooses among an image's levels.
#[derive(Clone, Copy)]
pub struct Mipmapping {
    pub filter: cl_filter_mode,
    /// The least and the greatest level of detail.
    pub bounds: [f32; 2],
}

impl Mipmapping {
    pub const DEFAULT: Self = Self { filter: CL_FILTER_NEAREST, bounds: [0.0, f32::MAX] };

    fn bits(self) -> Result<u32> {
        let is_known = [CL_FILTER_NEAREST, CL_FILTER_LINEAR].contains(&self.filter);
        ensure!(is_known, CL_INVALID_VALUE, "unknown filter mode");
        ensure!(!self.bounds.into_iter().any(f32::is_nan), CL_INVALID_VALUE, "a level of detail is not a number");
        let [least, greatest] =
            self.bounds.map(|bound| ((bound * sampler::DETAIL_STEPS).round() as u32).min(sampler::DETAIL_MASK));
        let bounds =
            least << sampler::DETAIL_SHIFTS[0] | (greatest ^ sampler::DETAIL_MASK) << sampler::DETAIL_SHIFTS[1];
        Ok(bounds | if self.filter == CL_FILTER_LINEAR { sampler::LEVELS_LINEAR } else { 0 })
    }
}

impl Sampler {
    /// `modes` are the values for normalised coordinates, addressing and filtering.
    pub fn new(
        context: Arc<Context>,
        modes: [u64; 3],
        mipmapping: Mipmapping,
        properties: Vec<cl_sampler_properties>,
    ) -> Result<Arc<Self>> {
        context.check_image_support()?;
        let [normalised, addressing, filter] = modes.map(|mode| u32::try_from(mode).unwrap_or(u32::MAX));
        ensure!(normalised <= CL_TRUE, CL_INVALID_VALUE, "the choice of coordinates is not a boolean");
        let address_bits = match addressing {
            CL_ADDRESS_NONE => sampler::ADDRESS_NONE,
            CL_ADDRESS_CLAMP_TO_EDGE => sampler::ADDRESS_CLAMP_TO_EDGE,
            CL_ADDRESS_CLAMP => sampler::ADDRESS_CLAMP,
            CL_ADDRESS_REPEAT => sampler::ADDRESS_REPEAT,
            CL_ADDRESS_MIRRORED_REPEAT => sampler::ADDRESS_MIRRORED_REPEAT,
            _ => return Err(error!(CL_INVALID_VALUE, "unknown addressing mode")),
        };
        let filter_bits = match filter {
            CL_FILTER_NEAREST => sampler::FILTER_NEAREST,
            CL_FILTER_LINEAR => sampler::FILTER_LINEAR,
            _ => return Err(error!(CL_INVALID_VALUE, "unknown filter mode")),
        };
        let normalised = normalised == CL_TRUE;
        let bits = address_bits | filter_bits | mipmapping.bits()? | if normalised { sampler::NORMALIZED } else { 0 };
        Ok(Arc::new(Self {
            header: Header::new(Tag::Sampler),
            normalised,
            addressing,
            filter,
            mipmapping,
            bits,
            properties,
            context,
        }))
    }
}
