//! SPIR-V's image instructions, as the built-in functions that they are other spellings of.

use spirv::{ImageOperands, Op};

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::types::Kind;
use crate::abi::{ImageShape, ImageValue, sampler};
use crate::builtins::image::{place, query, read, read_op, write};
use crate::error::{Result, invalid};
use crate::ir::{Colour, Expr, Ty};

/// SPIR-V counts channel orders and types from zero; OpenCL starts at `CL_R` and `CL_SNORM_INT8`.
const FIRST_CHANNEL_ORDER: u32 = 0x10b0;
const FIRST_CHANNEL_TYPE: u32 = 0x10d0;
/// `CL_SIGNED_INT8` to `CL_SIGNED_INT32`.
const SIGNED_CHANNEL_TYPES: std::ops::Range<u32> = 0x10d7..0x10da;

/// The bits of an `OpConstantSampler`.
pub fn sampler_bits(inst: Instruction) -> Result<u32> {
    let &[addressing @ 0..=4, normalized @ 0..=1, linear @ 0..=1] = inst.rest(2) else {
        invalid!("OpConstantSampler is malformed")
    };
    Ok(addressing << 1 | normalized | sampler::FILTER_NEAREST << linear)
}

/// Gives what `access` does with the colour that suits `ty`. Integers are signed if the image's format is, unless an
/// operand says so, which none can before SPIR-V 1.4.
fn with_colour<'b>(
    image: Expr<'b>,
    ty: Ty,
    operands: &[u32],
    access: impl Fn(Colour) -> Vec<Expr<'b>>,
) -> Vec<Expr<'b>> {
    let has = |operand: ImageOperands| operands.first().is_some_and(|&mask| mask & operand.bits() != 0);
    match () {
        () if ty.is_float() => access(Colour::Float),
        () if has(ImageOperands::SIGN_EXTEND) => access(Colour::Signed),
        () if has(ImageOperands::ZERO_EXTEND) => access(Colour::Unsigned),
        () => {
            let kind = query(image, &[ImageValue::ChannelType], Ty::I32, 1)[0];
            let signed = (kind - SIGNED_CHANNEL_TYPES.start).ult(SIGNED_CHANNEL_TYPES.len() as u32);
            image.b.choose(signed, || access(Colour::Signed), || access(Colour::Unsigned))
        }
    }
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    /// From the coordinate's id and the image operands. Producers spell an access without a level as one at level 0.
    fn place(&mut self, position: u32, operands: &[u32]) -> Result<Vec<Expr<'b>>> {
        let has = |operand: ImageOperands| operands.first().is_some_and(|&mask| mask & operand.bits() != 0);
        let count = if has(ImageOperands::LOD) { 1 } else { 2 * usize::from(has(ImageOperands::GRAD)) };
        let detail = operands.iter().skip(1).take(count).map(|&id| self.argument(id)).collect::<Result<Vec<_>>>()?;
        let is_first = matches!(&detail[..], [level] if level.lane(0).constant() == Some(0));
        Ok(place(&self.argument(position)?, if is_first { &[] } else { &detail }))
    }

    pub fn image_write(&mut self, inst: Instruction) -> Result<()> {
        let image = self.scalar(inst.word(0)?)?;
        let (place, value) = (self.place(inst.word(1)?, inst.rest(3))?, self.argument(inst.word(2)?)?);
        with_colour(image, value.lane(0).ty(), inst.rest(3), |colour| {
            write(self.b, image, &place, &value, colour);
            Vec::new()
        });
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
                let (handles, place) = (self.value(inst.word(2)?)?, self.place(inst.word(3)?, inst.rest(4))?);
                let op = read_op(&handles, lanes)?;
                let access = |colour| read(op, &handles, &place, colour, ty, lanes);
                return Ok(Some(with_colour(handles[0], ty, inst.rest(4), access)));
            }
            Op::ImageQueryOrder => (&[ChannelOrder], FIRST_CHANNEL_ORDER),
            Op::ImageQueryFormat => (&[ChannelType], FIRST_CHANNEL_TYPE),
            Op::ImageQueryLevels => (&[Levels], 0),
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
        let level = (inst.op == Op::ImageQuerySizeLod).then(|| self.scalar(inst.word(3)?)).transpose()?;
        let level = level.filter(|level| level.constant() != Some(0));
        let at_level = |(lane, value): (usize, Expr<'b>)| match (level, values.get(lane)) {
            (Some(level), Some(Width | Height | Depth)) => (value >> (level.to(ty) & 31)).max(1, false),
            _ => value - first,
        };
        Ok(Some(query(image, values, ty, lanes).into_iter().enumerate().map(at_level).collect()))
    }
}
