//! SPIR-V's image instructions, as the built-in functions that they are other spellings of.

use spirv::{ImageOperands, Op};

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::types::Kind;
use crate::abi::{ImageShape, ImageValue, sampler};
use crate::builtins::image::{query, read, write};
use crate::error::{Result, invalid};
use crate::ir::{Colour, Ty};

/// SPIR-V counts channel orders and types from zero; OpenCL starts at `CL_R` and `CL_SNORM_INT8`.
const FIRST_CHANNEL_ORDER: u32 = 0x10b0;
const FIRST_CHANNEL_TYPE: u32 = 0x10d0;

/// The bits of an `OpConstantSampler`.
pub fn sampler_bits(inst: Instruction) -> Result<u32> {
    let &[addressing @ 0..=4, normalized @ 0..=1, linear @ 0..=1] = inst.rest(2) else {
        invalid!("OpConstantSampler is malformed")
    };
    Ok(addressing << 1 | normalized | sampler::FILTER_NEAREST << linear)
}

/// Without an operand that says otherwise, integers count as unsigned.
fn colour(ty: Ty, operands: &[u32]) -> Colour {
    let signed = operands.first().is_some_and(|&mask| mask & ImageOperands::SIGN_EXTEND.bits() != 0);
    match (ty.is_float(), signed) {
        (true, _) => Colour::Float,
        (false, true) => Colour::Signed,
        (false, false) => Colour::Unsigned,
    }
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn image_write(&mut self, inst: Instruction) -> Result<()> {
        let image = self.scalar(inst.word(0)?)?;
        let (position, value) = (self.argument(inst.word(1)?)?, self.argument(inst.word(2)?)?);
        write(self.b, image, &position, &value, colour(value.lane(0).ty(), inst.rest(3)));
        Ok(())
    }

    pub fn image(&mut self, inst: Instruction) -> Outcome<'b> {
        use ImageValue::*;
        let result = || {
            let scalars = self.unit.types.scalars(inst.word(0)?)?;
            Result::Ok((scalars.first().map_or(Ty::Void, |&(_, ty)| ty), scalars.len()))
        };
        let (values, first): (&[ImageValue], u32) = match inst.op {
            Op::SampledImage => return Ok(Some(vec![self.scalar(inst.word(2)?)?, self.scalar(inst.word(3)?)?])),
            Op::Image => return Ok(Some(vec![self.argument(inst.word(2)?)?.lane(0)])),
            Op::ImageRead | Op::ImageFetch | Op::ImageSampleExplicitLod => {
                let (ty, lanes) = result()?;
                let (handles, position) = (self.value(inst.word(2)?)?, self.argument(inst.word(3)?)?);
                return read(self.b, &handles, &position, colour(ty, inst.rest(4)), ty, lanes).map(Some);
            }
            Op::ImageQueryOrder => (&[ChannelOrder], FIRST_CHANNEL_ORDER),
            Op::ImageQueryFormat => (&[ChannelType], FIRST_CHANNEL_TYPE),
            Op::ImageQuerySize | Op::ImageQuerySizeLod => (&[], 0),
            _ => return Ok(None),
        };
        let (ty, lanes) = result()?;
        let (image, image_type) = (self.scalar(inst.word(2)?)?, self.type_of(inst.word(2)?)?);
        let values = match self.unit.types.get(image_type)?.kind {
            _ if !values.is_empty() => values,
            Kind::Image { shape: ImageShape::LineArray, .. } => &[Width, Layers],
            Kind::Image { shape: ImageShape::PlaneArray, .. } => &[Width, Height, Layers],
            _ => &[Width, Height, Depth],
        };
        Ok(Some(query(image, values, ty, lanes).into_iter().map(|value| value - first).collect()))
    }
}
