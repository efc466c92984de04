//! Reads and writes of single texels, with the swizzles and saturation that Vulkan leaves to the shader.

use super::{Binder, Image, axes, fetch};
use crate::abi::{IDENTITY_SWIZZLE, ImageShape, ImageUsage, ImageValue};
use crate::ir::{Colour, Expr, ImageOp, Op, Ty};

impl Binder<'_> {
    pub fn read<'b>(&mut self, image: Image, colour: Colour, position: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let usage = if image.access.writes { ImageUsage::Stored } else { ImageUsage::Fetched };
        let texel = fetch(ImageOp::Read, colour, self.descriptor(image, usage, colour), used(image, position));
        if usage == ImageUsage::Fetched && image.shape != ImageShape::Buffer {
            return texel;
        }
        swizzle(self.value(position[0].b, image, ImageValue::ReadSwizzle), texel)
    }

    /// `operands` are three coordinates and four lanes.
    pub fn write(&mut self, image: Image, colour: Colour, operands: &[Expr]) {
        let (b, (position, lanes)) = (operands[0].b, operands.split_at(operands.len() - 4));
        let mut lanes = swizzle(self.value(b, image, ImageValue::WriteSwizzle), lanes.to_vec());
        if colour != Colour::Float {
            let all = b.u32(u32::MAX) >> (b.u32(32) - self.value(b, image, ImageValue::ChannelBits));
            for lane in &mut lanes {
                *lane = match colour {
                    Colour::Signed => lane.min(all >> 1, true).max(!(all >> 1), true),
                    _ => lane.min(all, false),
                };
            }
        }
        let op = Op::Texel(ImageOp::Write, colour, self.descriptor(image, ImageUsage::Stored, colour));
        b.emit(op, Ty::Void, &[used(image, position), &lanes].concat());
    }
}

fn used<'p, 'b>(image: Image, position: &'p [Expr<'b>]) -> &'p [Expr<'b>] {
    let (spatial, layered) = axes(image.shape);
    &position[..position.len().min(spatial + usize::from(layered))]
}

fn swizzle<'b>(selectors: Expr<'b>, lanes: Vec<Expr<'b>>) -> Vec<Expr<'b>> {
    let (b, ty) = (selectors.b, lanes[0].ty());
    let one = if ty.is_float() { b.float(ty, 1.0) } else { b.constant(ty, 1) };
    let sources = [&lanes[..], &[b.constant(ty, 0), one]].concat();
    let moved = || (0..4).map(|lane| ((selectors >> (lane * 8)) & 0xff).pick(&sources)).collect();
    b.choose(selectors.eq(IDENTITY_SWIZZLE), || lanes.clone(), moved)
}
