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
        let (b, ty) = (position[0].b, colour.ty());
        let one = if ty.is_float() { b.float(ty, 1.0) } else { b.constant(ty, 1) };
        let sources = [&texel[..], &[b.constant(ty, 0), one]].concat();
        swizzle(self.value(b, image, ImageValue::ReadSwizzle), &texel, [&sources; 4])
    }

    /// `operands` are three coordinates and four lanes.
    pub fn write(&mut self, image: Image, colour: Colour, operands: &[Expr]) {
        let (b, (position, lanes)) = (operands[0].b, operands.split_at(operands.len() - 4));
        let or_zero = [lanes, &[b.constant(colour.ty(), 0)]].concat();
        let mut lanes = swizzle(self.value(b, image, ImageValue::WriteSwizzle), lanes, [lanes, lanes, lanes, &or_zero]);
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

/// `sources` has what each lane may become.
fn swizzle<'b>(selectors: Expr<'b>, lanes: &[Expr<'b>], sources: [&[Expr<'b>]; 4]) -> Vec<Expr<'b>> {
    let moved = || sources.iter().zip(0..).map(|(sources, lane)| pick(selectors, 8 * lane, sources)).collect();
    selectors.b.choose(selectors.eq(IDENTITY_SWIZZLE), || lanes.to_vec(), moved)
}

/// The source whose index starts at bit `first` of `selectors`. Going by bits takes fewer tests than going by values.
fn pick<'b>(selectors: Expr<'b>, first: u32, sources: &[Expr<'b>]) -> Expr<'b> {
    if let [only] = sources {
        return *only;
    }
    let is_even = (selectors & (1_u32 << first)).eq(0);
    let halved: Vec<Expr> = sources.chunks(2).map(|pair| is_even.select(pair[0], pair[pair.len() - 1])).collect();
    pick(selectors, first + 1, &halved)
}
