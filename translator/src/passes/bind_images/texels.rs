//! Reads and writes of single texels, with the swizzles and saturation that Vulkan leaves to the shader.

use super::{Binder, Image, axes, fetch};
use crate::abi::{IDENTITY_SWIZZLE, ImageShape, ImageUsage, ImageValue, Levels, STORED_LEVELS};
use crate::ir::{Colour, Expr, ImageOp, Op, Ty};

impl Binder<'_> {
    /// `place` is three coordinates and any level.
    pub fn read<'b>(&mut self, image: Image, colour: Colour, place: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let (position, level) = used(image, place);
        let read = |descriptor| fetch(ImageOp::Read, colour, descriptor, position);
        let texel = match level {
            _ if image.access.writes => self.at_stored_level(image, colour, level, &read),
            Some(level) => {
                let descriptor = self.descriptor(image, ImageUsage::Fetched, Levels::All, colour);
                fetch(ImageOp::Read, colour, descriptor, &[position, &[level]].concat())
            }
            None => read(self.descriptor(image, ImageUsage::Fetched, Levels::One(0), colour)),
        };
        if !image.access.writes && image.shape != ImageShape::Buffer {
            return texel;
        }
        let (b, ty) = (position[0].b, colour.ty());
        let one = if ty.is_float() { b.float(ty, 1.0) } else { b.constant(ty, 1) };
        let sources = [&texel[..], &[b.constant(ty, 0), one]].concat();
        swizzle(self.value(b, image, ImageValue::ReadSwizzle), &texel, [&sources; 4])
    }

    /// `operands` are three coordinates, any level, and four lanes.
    pub fn write(&mut self, image: Image, colour: Colour, operands: &[Expr]) {
        let (b, (place, lanes)) = (operands[0].b, operands.split_at(operands.len() - 4));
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
        let (position, level) = used(image, place);
        self.at_stored_level(image, colour, level, &|descriptor| {
            b.emit(Op::Texel(ImageOp::Write, colour, descriptor), Ty::Void, &[position, &lanes].concat());
            Vec::new()
        });
    }

    /// Gives what `access` does with the storage descriptor of `level`.
    fn at_stored_level<'b>(
        &mut self,
        image: Image,
        colour: Colour,
        level: Option<Expr<'b>>,
        access: Access<'_, 'b>,
    ) -> Vec<Expr<'b>> {
        let mut descriptor = |level| self.descriptor(image, ImageUsage::Stored, Levels::One(level), colour);
        match level.map(|level| (level, level.constant())) {
            None => access(descriptor(0)),
            Some((_, Some(known))) => access(descriptor((known % u64::from(STORED_LEVELS)) as u8)),
            Some((level, None)) => search(level, &(0..STORED_LEVELS).map(descriptor).collect::<Vec<_>>(), access),
        }
    }
}

type Access<'a, 'b> = &'a dyn Fn(u32) -> Vec<Expr<'b>>;

/// Branches on the low bits of `index`. The number of `descriptors` is a power of two.
fn search<'b>(index: Expr<'b>, descriptors: &[u32], access: Access<'_, 'b>) -> Vec<Expr<'b>> {
    if let [only] = *descriptors {
        return access(only);
    }
    let (low, high) = descriptors.split_at(descriptors.len() / 2);
    index.b.choose((index & low.len() as u32).eq(0), || search(index, low, access), || search(index, high, access))
}

/// The coordinates that the image has, and the level if there is one.
fn used<'p, 'b>(image: Image, place: &'p [Expr<'b>]) -> (&'p [Expr<'b>], Option<Expr<'b>>) {
    let (spatial, layered) = axes(image.shape);
    let level = place.get(3).copied().filter(|_| image.shape != ImageShape::Buffer);
    (&place[..place.len().min(spatial + usize::from(layered))], level)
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
