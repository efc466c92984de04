//! Sampled reads. The hardware addresses and, as a rule, filters. The shader only moves a coordinate to the middle of the texel
//! that OpenCL's formulas select, since hardware rounds coordinates to a few fractional bits.

use super::{axes, fetch};
use crate::abi::{ImageShape, sampler};
use crate::ir::{Colour, Expr, ImageOp, Input, Op, Ty};

#[derive(Clone, Copy)]
pub struct Sampler<'b> {
    /// For a literal sampler this is a constant, and all but one way through the code folds away.
    pub bits: Expr<'b>,
    pub descriptor: u32,
    pub colour: Colour,
    pub shape: ImageShape,
    /// A whole number, if the descriptor has all levels.
    pub level: Option<Expr<'b>>,
}

/// Gives the image's size along an axis. Only what is asked for takes room in the parameter block.
type Extent<'e, 'b> = &'e mut dyn FnMut(usize) -> Expr<'b>;

impl<'b> Sampler<'b> {
    pub fn sample(&self, position: &[Expr<'b>], extent: Extent<'_, 'b>) -> Vec<Expr<'b>> {
        let (b, (spatial, layered)) = (self.bits.b, axes(self.shape));
        let whole = position[0].ty() == Ty::I32;
        let float = |value: Expr<'b>| value.cast(Op::SToF, Ty::F32);
        let layer = layered.then(|| if whole { float(position[spatial]) } else { position[spatial].unary(Op::Rint) });
        // Whole coordinates are defined only for a sampler that is nearest and not normalised.
        let flag = |bit: u32| if whole { b.constant(Ty::Bool, 0) } else { (self.bits & bit).ne(0) };
        let (normalized, linear) = (flag(sampler::NORMALIZED), flag(sampler::FILTER_LINEAR));
        let always_scaled = self.level.is_some() || !matches!(self.shape, ImageShape::Line | ImageShape::Plane);
        let sizes: Vec<Expr> = match always_scaled || normalized.constant() != Some(0) {
            true => (0..spatial).map(|axis| float(extent(axis))).collect(),
            false => vec![b.float(Ty::F32, 1.0); spatial],
        };
        let scaled =
            |texels: &[Expr<'b>]| texels.iter().zip(&sizes).map(|(at, &size)| at.binary(Op::FDiv, size)).collect();
        let at = |texels: Vec<Expr<'b>>| {
            let mut position: Vec<Expr> = match always_scaled {
                true => scaled(&texels),
                false => b.choose(normalized, || scaled(&texels), || texels.clone()),
            };
            position.extend(layer.into_iter().chain(self.level));
            fetch(ImageOp::Sample, self.colour, self.descriptor, &position)
        };
        let given = &position[..spatial];
        if whole {
            return at(given.iter().map(|&index| float(index) + 0.5).collect());
        }
        let in_texels = || given.iter().zip(&sizes).map(|(&along, &size)| self.wrap(along) * size).collect();
        let texels = b.choose(normalized, in_texels, || given.to_vec());
        let middle = |along: Expr<'b>| along.unary(Op::Floor) + 0.5;
        let by_hardware = || at(texels.iter().map(|&along| linear.select(along, middle(along))).collect());
        if self.colour != Colour::Float || linear.constant() == Some(0) {
            return by_hardware();
        }
        let filters = b.emit(Op::Input(Input::Filters, 0), Ty::I32, &[]).ne(0);
        b.choose(filters & linear, || blend(&texels, 0, &at), by_hardware)
    }

    /// A normalised coordinate, brought into the image if the sampler repeats it.
    fn wrap(&self, along: Expr<'b>) -> Expr<'b> {
        let addressing = self.bits & sampler::ADDRESS_MASK;
        let repeated = along - along.unary(Op::Floor);
        let mirrored = (along - (along * 0.5).unary(Op::Rint) * 2.0).unary(Op::FAbs);
        let otherwise = addressing.eq(sampler::ADDRESS_MIRRORED_REPEAT).select(mirrored, along);
        addressing.eq(sampler::ADDRESS_REPEAT).select(repeated, otherwise)
    }
}

/// Filters linearly along `axis` and those after it, from the nearest samples that `at` gives.
fn blend<'b>(texels: &[Expr<'b>], axis: usize, at: &dyn Fn(Vec<Expr<'b>>) -> Vec<Expr<'b>>) -> Vec<Expr<'b>> {
    let Some(&along) = texels.get(axis) else { return at(texels.to_vec()) };
    let first = (along - 0.5).unary(Op::Floor);
    let weight = along - 0.5 - first;
    let [low, high] = [0.5, 1.5].map(|offset| {
        let mut moved = texels.to_vec();
        moved[axis] = first + offset;
        blend(&moved, axis + 1, at)
    });
    let rest = weight.lit(1.0) - weight;
    low.into_iter().zip(high).map(|(low, high)| high.ternary(Op::Mad, weight, low * rest)).collect()
}
