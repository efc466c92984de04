//! 64-bit division, from shifts, sums and products.

use crate::builtins::integer::{highest_bit, mul_high, sign_mask};
use crate::ir::{Expr, Op, Ty};

/// The quotient and the remainder.
pub fn unsigned<'b>(x: Expr<'b>, y: Expr<'b>) -> (Expr<'b>, Expr<'b>) {
    if let Some(divisor) = y.constant() {
        let quotient = by_constant(x, divisor);
        return (quotient, x - quotient * y);
    }
    let by_words = || {
        let (x, y) = (x.to(Ty::I32), y.to(Ty::I32));
        let quotient = x.binary(Op::UDiv, y);
        vec![quotient.to(Ty::I64), (x - quotient * y).to(Ty::I64)]
    };
    let both = x.b.choose((x.high() | y.high()).eq(0), by_words, || bit_by_bit(x, y));
    (both[0], both[1])
}

pub fn signed<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    let (quotient, _) = unsigned(negated_if(x, sign_mask(x)), negated_if(y, sign_mask(y)));
    negated_if(quotient, sign_mask(x ^ y))
}

/// `mask` has all bits or none.
pub fn negated_if<'b>(x: Expr<'b>, mask: Expr<'b>) -> Expr<'b> {
    (x ^ mask) - mask
}

/// Granlund and Montgomery's multiplication by a reciprocal of 65 bits, which is exact for every dividend.
fn by_constant(x: Expr, divisor: u64) -> Expr {
    let divisor = u128::from(divisor.max(1));
    let bits = divisor.next_power_of_two().ilog2();
    if divisor.is_power_of_two() {
        return x >> bits;
    }
    let reciprocal = ((((1 << bits) - divisor) << 64) / divisor + 1) as u64;
    let estimate = mul_high(x, x.lit(reciprocal), false);
    (estimate + ((x - estimate) >> 1)) >> (bits - 1)
}

/// Long division, with one round for each bit that the quotient can have.
fn bit_by_bit<'b>(x: Expr<'b>, y: Expr<'b>) -> Vec<Expr<'b>> {
    let first = (highest_bit(x) - highest_bit(y)).max(0, true);
    let start = [first, y << first.to(Ty::I64), x.lit(0), x];
    let [.., quotient, rest] = x.b.repeat(start, |[bit, step, quotient, rest]| {
        let fits = !rest.ult(step);
        (bit.ne(0), [bit - 1, step >> 1, quotient << 1 | fits.to(Ty::I64), fits.select(rest - step, rest)])
    });
    vec![quotient, rest]
}
