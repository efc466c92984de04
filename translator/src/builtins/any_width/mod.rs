//! Integers of any width, as limbs of the IR's own types.
//!
//! A width other than 8, 16, 32 or 64 is called odd. `long long` has 128 bits in OpenCL C, and optimisers make others.
//! A limb never depends on a higher one needlessly, so that the high half of a truncated result is dead code.

mod division;
mod floats;
pub mod functions;

use super::integer::{highest_bit_of, lowest_bit_of, mul_high, sign_mask, words};
use crate::error::{Result, invalid};
use crate::ir::{Builder, Expr, Op, Ty};

/// The narrowest type that holds `bits`, or else the widest.
pub fn limb_type(bits: u32) -> Ty {
    Ty::int(bits.div_ceil(8).next_power_of_two())
}

pub fn limb_count(bits: u32) -> usize {
    bits.div_ceil(64) as usize
}

#[derive(Clone)]
pub struct Integer<'b> {
    /// The lowest first. The bits above the width are zero.
    pub limbs: Vec<Expr<'b>>,
    pub bits: u32,
}

impl<'b> From<Expr<'b>> for Integer<'b> {
    fn from(x: Expr<'b>) -> Self {
        let bits = x.ty().bits();
        Self { limbs: vec![x.to(limb_type(bits))], bits }
    }
}

impl<'b> Integer<'b> {
    /// Clears the bits above the width.
    fn new(limbs: impl IntoIterator<Item = Expr<'b>>, bits: u32) -> Self {
        let mut new = Self { limbs: limbs.into_iter().take(limb_count(bits)).collect(), bits };
        if let (spare @ 1.., Some(top)) = (new.spare_bits(), new.limbs.last_mut()) {
            *top = *top & (top.ty().mask() >> spare);
        }
        new
    }

    /// The elements of a scalar or vector, whose width is `odd_bits` or else that of its lanes.
    pub fn elements(lanes: &[Expr<'b>], odd_bits: Option<u32>) -> Result<Vec<Self>> {
        if lanes.iter().any(|lane| !lane.ty().is_int() && lane.ty() != Ty::Bool) {
            invalid!("an operand is not an integer");
        }
        Ok(match odd_bits {
            Some(bits) => {
                lanes.chunks_exact(limb_count(bits)).map(|limbs| Self { limbs: limbs.to_vec(), bits }).collect()
            }
            None => lanes.iter().map(|&lane| lane.into()).collect(),
        })
    }

    /// The limbs past those given are zero.
    pub fn constant(b: &'b Builder, limbs: impl IntoIterator<Item = u64>, bits: u32) -> Self {
        Self::new(limbs.into_iter().chain(std::iter::repeat(0)).map(|limb| b.constant(limb_type(bits), limb)), bits)
    }

    /// A constant of the same width.
    pub fn lit(&self, value: u64) -> Self {
        Self::constant(self.low().b, [value], self.bits)
    }

    /// The least and the greatest value of a width.
    fn limits(b: &'b Builder, bits: u32, signed: bool) -> [Self; 2] {
        let greatest = Self::constant(b, [], bits).not().shift_right(b.u32(signed.into()), false);
        [greatest.not(), greatest]
    }

    pub fn low(&self) -> Expr<'b> {
        self.limbs[0]
    }

    fn spare_bits(&self) -> u32 {
        limb_count(self.bits) as u32 * limb_type(self.bits).bits() - self.bits
    }

    /// The limbs, with the sign in the bits above the width if it is signed.
    fn extended(&self, signed: bool) -> Vec<Expr<'b>> {
        let (mut limbs, spare) = (self.limbs.clone(), self.spare_bits());
        if let (true, Some(top)) = (signed, limbs.last_mut()) {
            *top = (*top << spare).shift_right(spare, true);
        }
        limbs
    }

    pub fn resize(&self, bits: u32, signed: bool) -> Self {
        let limbs: Vec<Expr> = self.extended(signed).iter().map(|limb| limb.resize(limb_type(bits), signed)).collect();
        let fill = fill(&limbs, signed);
        Self::new(limbs.into_iter().chain(std::iter::repeat(fill)), bits)
    }

    /// The nearest value that the other width and signedness have.
    pub fn saturate(&self, signed: bool, bits: u32, to_signed: bool) -> Self {
        let wider = bits.max(self.bits) + 1;
        let [least, greatest] = Self::limits(self.low().b, bits, to_signed).map(|limit| limit.resize(wider, to_signed));
        self.resize(wider, signed).max(&least, true).min(&greatest, true).resize(bits, false)
    }

    fn limbwise(&self, other: &Self, mut compute: impl FnMut(Expr<'b>, Expr<'b>) -> Expr<'b>) -> Self {
        Self::new(self.limbs.iter().zip(&other.limbs).map(|(&x, &y)| compute(x, y)), self.bits)
    }

    /// A two-operand integer instruction.
    pub fn operate(&self, op: Op, other: &Self) -> Self {
        let other = &other.resize(self.bits, false);
        match op {
            Op::Add => self.add(other),
            Op::Sub => self.sub(other),
            Op::Mul => self.mul(other),
            Op::UDiv | Op::SDiv => self.divide(other, op == Op::SDiv).0,
            Op::URem => self.divide(other, false).1,
            Op::Shl => self.shift_left(other.low()),
            Op::LShr | Op::AShr => self.shift_right(other.low(), op == Op::AShr),
            _ => self.limbwise(other, |x, y| x.binary(op, y)),
        }
    }

    pub fn not(&self) -> Self {
        Self::new(self.limbs.iter().map(|&limb| !limb), self.bits)
    }

    pub fn negate(&self) -> Self {
        self.lit(0).sub(self)
    }

    pub fn add(&self, other: &Self) -> Self {
        let mut carry = self.low().lit(0);
        self.limbwise(other, |x, y| {
            let partial = x + y;
            let sum = partial + carry;
            carry = (partial.ult(x) | sum.ult(partial)).to(x.ty());
            sum
        })
    }

    pub fn sub(&self, other: &Self) -> Self {
        let mut borrow = self.low().lit(0);
        self.limbwise(other, |x, y| {
            let partial = x - y;
            let difference = partial - borrow;
            borrow = (x.ult(y) | partial.ult(difference)).to(x.ty());
            difference
        })
    }

    pub fn mul(&self, other: &Self) -> Self {
        let zeros = |count| std::iter::repeat_n(self.low().lit(0), count);
        other.limbs.iter().enumerate().fold(self.lit(0), |sum, (place, &y)| {
            let lows = Self::new(zeros(place).chain(self.limbs.iter().map(|&x| x * y)), self.bits);
            let highs = Self::new(zeros(place + 1).chain(self.limbs.iter().map(|&x| mul_high(x, y, false))), self.bits);
            sum.add(&lows).add(&highs)
        })
    }

    pub fn shift_left(&self, count: Expr<'b>) -> Self {
        let (zero, within) = (self.low().lit(0), self.count_within_limb(count));
        let lower = [None].into_iter().chain(self.limbs.iter().map(Some));
        let shift = |(&limb, lower): (&Expr<'b>, Option<&Expr<'b>>)| {
            limb << within | lower.map_or(zero, |&lower| lower >> 1 >> (within ^ 63))
        };
        let mut limbs: Vec<Expr> = self.limbs.iter().zip(lower).map(shift).collect();
        limbs.reverse();
        Self::new(drop_limbs(limbs, count, zero).into_iter().rev(), self.bits)
    }

    pub fn shift_right(&self, count: Expr<'b>, signed: bool) -> Self {
        let (limbs, within) = (self.extended(signed), self.count_within_limb(count));
        let shift = |(place, &limb): (usize, &Expr<'b>)| match limbs.get(place + 1) {
            Some(&higher) => limb >> within | higher << 1 << (within ^ 63),
            None => limb.shift_right(within, signed),
        };
        Self::new(drop_limbs(limbs.iter().enumerate().map(shift).collect(), count, fill(&limbs, signed)), self.bits)
    }

    fn count_within_limb(&self, count: Expr<'b>) -> Expr<'b> {
        count.to(self.low().ty()) & (self.low().ty().bits() - 1)
    }

    pub fn eq(&self, other: &Self) -> Expr<'b> {
        let yes = self.low().b.constant(Ty::Bool, 1);
        self.limbs.iter().zip(&other.limbs).fold(yes, |all, (x, &y)| all & x.eq(y))
    }

    pub fn lt(&self, other: &Self, signed: bool) -> Expr<'b> {
        let pairs = self.extended(signed).into_iter().zip(other.extended(signed)).enumerate();
        pairs.fold(self.low().b.constant(Ty::Bool, 0), |lower_is_less, (place, (x, y))| {
            let is_less = if signed && place + 1 == self.limbs.len() { x.lt(y) } else { x.ult(y) };
            is_less | x.eq(y) & lower_is_less
        })
    }

    pub fn is_negative(&self) -> Expr<'b> {
        self.extended(true)[self.limbs.len() - 1].lt(0)
    }

    pub fn select(condition: Expr<'b>, yes: &Self, no: &Self) -> Self {
        yes.limbwise(no, |yes, no| condition.select(yes, no))
    }

    pub fn min(&self, other: &Self, signed: bool) -> Self {
        Self::select(other.lt(self, signed), other, self)
    }

    pub fn max(&self, other: &Self, signed: bool) -> Self {
        Self::select(self.lt(other, signed), other, self)
    }

    pub fn negate_if(&self, condition: Expr<'b>) -> Self {
        Self::select(condition, &self.negate(), self)
    }

    /// Whether the lowest limb holds the whole value.
    pub fn fits_a_limb(&self, signed: bool) -> Expr<'b> {
        let (limbs, yes) = (self.extended(signed), self.low().b.constant(Ty::Bool, 1));
        limbs[1..].iter().fold(yes, |all, limb| all & limb.eq(fill(&limbs[..1], signed)))
    }

    /// The absolute value, and whether it is the negation.
    fn magnitude(&self, signed: bool) -> (Self, Expr<'b>) {
        let negative = self.is_negative() & u32::from(signed);
        let mut size = self.negate_if(negative);
        if signed {
            // This lets the folder see that the magnitude of an extended `long` has no higher limbs.
            let fits = self.fits_a_limb(true);
            size.limbs[1..].iter_mut().for_each(|limb| *limb = fits.select(limb.lit(0), *limb));
        }
        (size, negative)
    }

    fn words(&self) -> Vec<Expr<'b>> {
        self.limbs.iter().flat_map(|&limb| words(limb)).collect()
    }

    /// The index of the highest set bit as an `i32`, or -1.
    fn highest_bit(&self) -> Expr<'b> {
        highest_bit_of(&self.words())
    }

    fn lowest_bit(&self) -> Expr<'b> {
        lowest_bit_of(&self.words())
    }
}

/// What extends `limbs` upwards.
fn fill<'b>(limbs: &[Expr<'b>], signed: bool) -> Expr<'b> {
    let top = limbs[limbs.len() - 1];
    if signed { sign_mask(top) } else { top.lit(0) }
}

/// Drops one limb from the front for each 64 in `count`, and appends as many of `fill`.
fn drop_limbs<'b>(mut limbs: Vec<Expr<'b>>, count: Expr<'b>, fill: Expr<'b>) -> Vec<Expr<'b>> {
    for step in (0..limbs.len().next_power_of_two().ilog2()).map(|bit| 1_usize << bit) {
        let stays = (count & (64 * step as u64)).eq(0);
        let moved = limbs.iter().copied().skip(step).chain(std::iter::repeat(fill));
        limbs = limbs.iter().zip(moved).map(|(&limb, moved)| stays.select(limb, moved)).collect();
    }
    limbs
}
