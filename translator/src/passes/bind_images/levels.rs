//! Sampled reads at a level of detail. The shader picks the levels, since it must know their sizes to pick the texels.

use super::sampling::Sampler;
use crate::abi::sampler::{DETAIL_MASK, DETAIL_SHIFTS, DETAIL_STEPS, LEVELS_LINEAR};
use crate::ir::{Colour, Expr, Op, Ty};

/// `detail` is a level or two gradients. The image has `count` levels, and the first has `sizes` along its axes.
pub fn sample<'b>(
    sampler: Sampler<'b>,
    position: &[Expr<'b>],
    detail: &[Expr<'b>],
    sizes: &[Expr<'b>],
    count: Expr<'b>,
) -> Vec<Expr<'b>> {
    let (b, bits) = (count.b, sampler.bits);
    let wanted = if let [level] = *detail { level } else { of_gradients(detail, sizes) };
    let bound = |field: Expr<'b>| (field & DETAIL_MASK).cast(Op::SToF, Ty::F32) * f64::from(DETAIL_STEPS.recip());
    let (least, greatest) = (bound(bits >> DETAIL_SHIFTS[0]), bound(!bits >> DETAIL_SHIFTS[1]));
    let greatest = greatest.binary(Op::FMin, (count - 1).cast(Op::SToF, Ty::F32));
    let level = wanted.binary(Op::FMax, least).binary(Op::FMin, greatest);

    let at = |level: Expr<'b>| {
        let halvings = level.cast(Op::FToS, Ty::I32) & 31;
        Sampler { level: Some(level), ..sampler }.sample(position, &mut |axis| (sizes[axis] >> halvings).max(1, false))
    };
    let blends = if sampler.colour == Colour::Float { (bits & LEVELS_LINEAR).ne(0) } else { b.constant(Ty::Bool, 0) };
    // Half-way between two levels, the nearest is the larger.
    let first = blends.select(level.unary(Op::Floor), (level + 0.5).unary(Op::Ceil) - 1.0);
    let colour = at(first);
    if blends.constant() == Some(0) {
        return colour;
    }
    let (weight, rest) = (level - first, first + 1.0 - level);
    let mix = |(next, &own): (Expr<'b>, &Expr<'b>)| next.ternary(Op::Mad, weight, own * rest);
    b.choose(blends & weight.gt(0.0), || at(first + 1.0).into_iter().zip(&colour).map(mix).collect(), || colour.clone())
}

/// The level at which the longer gradient spans one texel, or 0 if it is shorter than that in the first.
fn of_gradients<'b>(gradients: &[Expr<'b>], sizes: &[Expr<'b>]) -> Expr<'b> {
    let b = sizes[0].b;
    let squared_length = |gradient: &[Expr<'b>]| {
        let texels = gradient.iter().zip(sizes).map(|(&along, size)| along * size.cast(Op::SToF, Ty::F32));
        texels.fold(b.float(Ty::F32, 0.0), |sum, along| along.ternary(Op::Mad, along, sum))
    };
    let longest = gradients.chunks(3).map(squared_length).fold(b.float(Ty::F32, 1.0), |x, y| x.binary(Op::FMax, y));
    longest.unary(Op::Log2) * 0.5
}
