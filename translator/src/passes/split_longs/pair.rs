//! Arithmetic on the two words of a 64-bit integer. A high word that is known to be zero folds away.

use crate::builtins::integer::sign_mask;
use crate::ir::{Expr, Op, Ty};

#[derive(Clone, Copy)]
pub struct Pair<'b> {
    pub low: Expr<'b>,
    pub high: Expr<'b>,
}

impl<'b> Pair<'b> {
    pub fn of(x: Expr<'b>) -> Self {
        Self { low: x.to(Ty::I32), high: x.high() }
    }

    pub fn extend(x: Expr<'b>, signed: bool) -> Self {
        let low = x.resize(Ty::I32, signed);
        Self { low, high: if signed { sign_mask(low) } else { low.lit(0) } }
    }

    pub fn zip(self, other: Self, join: impl Fn(Expr<'b>, Expr<'b>) -> Expr<'b>) -> Self {
        Self { low: join(self.low, other.low), high: join(self.high, other.high) }
    }

    pub fn sum(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { low, high: self.high + other.high + low.ult(self.low).to(Ty::I32) }
    }

    pub fn difference(self, other: Self) -> Self {
        Self { low: self.low - other.low, high: self.high - other.high - self.low.ult(other.low).to(Ty::I32) }
    }

    pub fn product(self, other: Self) -> Self {
        let factor = other.low.constant().zip(other.high.constant()).map(|(low, high)| high << 32 | low);
        if let Some(factor) = factor.filter(|factor| factor.is_power_of_two()) {
            return self.shift_left(self.low.lit(factor.ilog2()));
        }
        let high = match self.is_signed_word() && other.is_signed_word() {
            true => self.low.binary(Op::SMulHigh, other.low),
            false => self.low.binary(Op::UMulHigh, other.low) + self.low * other.high + self.high * other.low,
        };
        Self { low: self.low * other.low, high }
    }

    pub fn is_less(self, other: Self, signed: bool) -> Expr<'b> {
        if signed && self.is_signed_word() && other.is_signed_word() {
            return self.low.lt(other.low);
        }
        let by_high = if signed { self.high.lt(other.high) } else { self.high.ult(other.high) };
        self.high.eq(other.high).select(self.low.ult(other.low), by_high)
    }

    pub fn shift_left(self, count: Expr<'b>) -> Self {
        let (within, is_far) = (count & 31, (count & 32).ne(0));
        let low = self.low << within;
        let high = match within.constant() {
            // An `int` that indexes an array.
            Some(within @ 1..) if self.is_signed_word() => self.low.shift_right(32 - within, true),
            _ => self.high << within | crossing(self.low, Op::LShr, within),
        };
        Self { low: is_far.select(low.lit(0), low), high: is_far.select(low, high) }
    }

    pub fn shift_right(self, count: Expr<'b>, signed: bool) -> Self {
        let (within, is_far) = (count & 31, (count & 32).ne(0));
        let (low, high) =
            (self.low >> within | crossing(self.high, Op::Shl, within), self.high.shift_right(within, signed));
        let beyond = if signed { sign_mask(self.high) } else { high.lit(0) };
        Self { low: is_far.select(high, low), high: is_far.select(beyond, high) }
    }

    /// Whether it is the sign extension of its low word.
    fn is_signed_word(self) -> bool {
        match (self.low.constant(), self.high.constant()) {
            (Some(low), Some(high)) => high == if low >> 31 == 0 { 0 } else { Ty::I32.mask() },
            _ => {
                self.high.op() == Op::AShr
                    && (self.high.arg(0).id, self.high.arg(1).constant()) == (self.low.id, Some(31))
            }
        }
    }
}

/// `word` shifted by 32 less `count`: the bits that cross into the other word. Vulkan has no shift by 32.
fn crossing<'b>(word: Expr<'b>, shift: Op, count: Expr<'b>) -> Expr<'b> {
    match count.constant() {
        _ if word.constant() == Some(0) => word,
        Some(0) => word.lit(0),
        Some(count) => word.binary(shift, 32 - count),
        None => word.binary(shift, 1).binary(shift, count ^ 31),
    }
}
