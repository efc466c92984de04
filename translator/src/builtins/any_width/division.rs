//! Division, in the cheapest of three ways that the operands' values allow.

use super::Integer;
use crate::builtins::integer::{highest_bit, operate, signed_remainder};
use crate::ir::{Expr, Op, Ty};

/// A quotient and a remainder.
type Division<'b> = (Integer<'b>, Integer<'b>);

impl<'b> Integer<'b> {
    /// The remainder has the sign of the dividend.
    pub fn divide(&self, divisor: &Self, signed: bool) -> Division<'b> {
        if let (&[x], &[y]) = (&self.extended(signed)[..], &divisor.extended(signed)[..]) {
            let quotient = operate(if signed { Op::SDiv } else { Op::UDiv }, x, y);
            let remainder = if signed { signed_remainder(x, y) } else { operate(Op::URem, x, y) };
            return (Self::new([quotient], self.bits), Self::new([remainder], self.bits));
        }
        let ((x, x_negative), (y, y_negative)) = (self.magnitude(signed), divisor.magnitude(signed));
        let [x, y] = [x, y].map(|size| size.resize(self.bits + self.spare_bits(), false));
        let natively = || {
            let (quotient, remainder) = Self::from(x.low()).divide(&y.low().into(), false);
            (quotient.resize(x.bits, false), remainder.resize(x.bits, false))
        };
        let by_one_limb = || choose(x.fits_a_limb(false), natively, || by_words(&x, y.low()));
        let (quotient, remainder) = choose(y.fits_a_limb(false), by_one_limb, || by_bits(&x, &y));
        let signed_as = |size: Self, negative| size.resize(self.bits, false).negate_if(negative);
        (signed_as(quotient, x_negative ^ y_negative), signed_as(remainder, x_negative))
    }
}

fn choose<'b>(
    condition: Expr<'b>,
    yes: impl FnOnce() -> Division<'b>,
    no: impl FnOnce() -> Division<'b>,
) -> Division<'b> {
    match condition.constant() {
        Some(0) => no(),
        Some(_) => yes(),
        None => unpack(&condition.b.choose(condition, || pack(yes()), || pack(no()))),
    }
}

fn pack((quotient, remainder): Division) -> Vec<Expr> {
    [quotient.limbs, remainder.limbs].concat()
}

fn unpack<'b>(limbs: &[Expr<'b>]) -> Division<'b> {
    let (quotient, remainder) = limbs.split_at(limbs.len() / 2);
    let whole = |limbs: &[Expr<'b>]| Integer { limbs: limbs.to_vec(), bits: 64 * limbs.len() as u32 };
    (whole(quotient), whole(remainder))
}

/// Long division with digits of 32 bits, by a divisor of two digits.
fn by_words<'b>(x: &Integer<'b>, divisor: Expr<'b>) -> Division<'b> {
    let divisor = divisor.max(1, false);
    // With the divisor's top bit set, an estimate from its high digit is at most 2 too large.
    let scale = (highest_bit(divisor) ^ 63).to(Ty::I64);
    let (divisor, scaled) = (divisor << scale, x.resize(x.bits + 64, false).shift_left(scale));
    let (high, low) = (divisor >> 32, divisor & u32::MAX);
    let mut remainder = scaled.limbs[x.limbs.len()];
    let mut next_digit = |digit: Expr<'b>| {
        let estimate = operate(Op::UDiv, remainder, high);
        let (owed, left) = (estimate * low, (remainder - estimate * high) << 32 | digit);
        let excess = owed.ugt(left).select((owed - left).ugt(divisor).to(Ty::I64) + 1, 0);
        remainder = (remainder << 32 | digit) - (estimate - excess) * divisor;
        estimate - excess
    };
    let limbs = scaled.limbs[..x.limbs.len()].iter().rev();
    let quotient: Vec<Expr> = limbs.map(|&limb| next_digit(limb >> 32) << 32 | next_digit(limb & u32::MAX)).collect();
    (Integer::new(quotient.into_iter().rev(), x.bits), Integer::from(remainder >> scale).resize(x.bits, false))
}

/// One bit a round. The divisor has more than one limb, so the quotient's highest limb is zero.
fn by_bits<'b>(x: &Integer<'b>, divisor: &Integer<'b>) -> Division<'b> {
    let (b, rounds) = (x.low().b, x.bits - 64);
    let start = pack((x.shift_left(b.u32(64)), x.shift_right(b.u32(rounds), false)));
    let last = b.repeat_with(&[&[b.u32(rounds)], &start[..]].concat(), |state| {
        // The dividend's bits leave at the top as the quotient's enter at the bottom.
        let (shared, remainder) = unpack(&state[1..]);
        let shift_in = |into: &Integer<'b>, bit: Expr<'b>| into.shift_left(b.u32(1)).operate(Op::Or, &bit.into());
        let remainder = shift_in(&remainder, shared.is_negative());
        let goes = !remainder.lt(divisor, false);
        let next = (shift_in(&shared, goes), Integer::select(goes, &remainder.sub(divisor), &remainder));
        let left = state[0] - 1;
        (left.ne(0), [vec![left], pack(next)].concat())
    });
    unpack(&last[1..])
}
