//! Conversions between floats and 64-bit integers, from those of 32 bits.

use super::division::negated_if;
use crate::builtins::convert::widen_half;
use crate::builtins::integer::{highest_bit, sign_mask};
use crate::ir::{Expr, Op, Ty};

const WORD: f64 = 4_294_967_296.0;

/// Rounds once, to nearest.
pub fn to_float(x: Expr, signed: bool, to: Ty) -> Expr {
    if x.op() == Op::ZExt || x.op() == Op::SExt && signed {
        let is_signed = x.op() == Op::SExt;
        return x.arg(0).resize(Ty::I32, is_signed).cast(if is_signed { Op::SToF } else { Op::UToF }, to);
    }
    if to == Ty::F64 {
        return x.high().cast(if signed { Op::SToF } else { Op::UToF }, to) * WORD + x.to(Ty::I32).cast(Op::UToF, to);
    }
    let sign = if signed { sign_mask(x) } else { x.lit(0) };
    let size = negated_if(x, sign);
    // The top 31 bits round as the whole does, once the lowest of them stands for all that follow.
    let dropped = (highest_bit(size) - 30).max(0, true);
    let top = size >> dropped.to(Ty::I64);
    let rounded = (top.to(Ty::I32) | (top << dropped.to(Ty::I64)).ne(size).to(Ty::I32)).cast(Op::SToF, Ty::F32);
    let bits = (rounded.bits() + (dropped << Ty::F32.fraction_bits())) | sign.to(Ty::I32) & Ty::F32.sign_bit();
    // What a `float` cannot hold exactly is beyond a `half`'s range.
    bits.bitcast(Ty::F32).cast(Op::FConvert, to)
}

/// Rounds toward zero. Every step is exact.
pub fn from_float(x: Expr, signed: bool) -> Expr {
    let x = widen_half(x);
    let size = if signed { x.unary(Op::FAbs) } else { x };
    let high = (size * WORD.recip()).cast(Op::FToU, Ty::I32);
    let whole = (size - high.cast(Op::UToF, x.ty()) * WORD).cast(Op::FToU, Ty::I32).concat(high);
    if signed { negated_if(whole, x.lt(0.0).resize(Ty::I64, true)) } else { whole }
}
