//! The integer built-ins and intrinsics that optimisers and clang apply to odd widths.

use super::Integer;
use crate::builtins::integer::{reverse_bits, swap_bytes};
use crate::builtins::{Call, Context, Expansion};
use crate::ir::{Expr, Op};

pub fn expand<'b>(_: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if !call.operand_type().is_int() {
        return Ok(None);
    }
    lanewise(call, |args| scalar(call.name, args, call.signed()))
}

/// Computes each element of the result from that element of each argument. A narrower result counts as signed.
pub fn lanewise<'b>(call: &Call<'_, 'b>, compute: impl Fn(&[Integer<'b>]) -> Option<Integer<'b>>) -> Expansion<'b> {
    let Ok(args) = call.args.iter().map(|arg| arg.integers()).collect::<Result<Vec<_>, _>>() else { return Ok(None) };
    let Some(first) = args.first().filter(|_| call.ty.is_int()) else { return Ok(None) };
    let element = |(index, x): (usize, &Integer<'b>)| {
        let args: Vec<Integer> = args.iter().map(|arg| arg[index.min(arg.len() - 1)].resize(x.bits, false)).collect();
        Some(compute(&args)?.resize(call.result_bits(), true).limbs)
    };
    Ok(first.iter().enumerate().map(element).collect::<Option<Vec<_>>>().map(|elements| elements.concat()))
}

pub fn scalar<'b>(name: &str, args: &[Integer<'b>], signed: bool) -> Option<Integer<'b>> {
    let (b, bits) = (args[0].low().b, args[0].bits);
    let count = |count: Expr<'b>| Some(Integer::from(count));
    Some(match (name, args) {
        ("abs", [x]) => x.magnitude(signed).0,
        ("min", [x, y]) => x.min(y, signed),
        ("max", [x, y]) => x.max(y, signed),
        ("clamp", [x, low, high]) => x.max(low, signed).min(high, signed),
        ("clz", [x]) => count(b.u32(bits - 1) - x.highest_bit())?,
        ("ctz", [x]) => count(x.lowest_bit().min(bits, false))?,
        ("popcount", [x]) => count(x.words().into_iter().fold(b.u32(0), |sum, word| sum + word.unary(Op::PopCount)))?,
        ("bit_reverse", [x]) => x.reversed(reverse_bits),
        ("add_sat", [x, y]) => x.exactly(Op::Add, y, signed).saturate(true, bits, signed),
        ("sub_sat", [x, y]) => x.exactly(Op::Sub, y, signed).saturate(true, bits, signed),
        ("mul_hi", [x, y]) => x.exactly(Op::Mul, y, signed).shift_right(b.u32(bits), false).resize(bits, false),
        ("rotate", [x, count]) => x.funnel_shift(x, count, true),
        _ => return None,
    })
}

/// The intrinsics that are no built-in of OpenCL's.
pub fn intrinsic<'b>(stem: &str, args: &[Integer<'b>]) -> Option<Integer<'b>> {
    let signed = stem.starts_with('s');
    Some(match (stem, args) {
        ("bswap", [x]) => x.reversed(swap_bytes),
        ("fshl" | "fshr", [high, low, count]) => high.funnel_shift(low, count, stem == "fshl"),
        ("scmp" | "ucmp", [x, y]) => {
            let [less, greater] = [x.lt(y, signed), y.lt(x, signed)].map(|truth| Integer::from(truth).resize(8, false));
            greater.sub(&less)
        }
        ("sshl" | "ushl", [x, count]) => {
            x.resize(2 * x.bits, signed).shift_left(count.low()).saturate(signed, x.bits, signed)
        }
        _ => return None,
    })
}

impl<'b> Integer<'b> {
    /// The sum, difference or product as a signed integer that is wide enough for it.
    fn exactly(&self, op: Op, other: &Self, signed: bool) -> Self {
        let bits = if op == Op::Mul { 2 * self.bits + 1 } else { self.bits + 2 };
        self.resize(bits, signed).operate(op, &other.resize(bits, signed))
    }

    /// The wrapped sum, difference or product, and whether it differs from the true one.
    pub fn overflowing(&self, op: Op, other: &Self, signed: bool) -> (Self, Expr<'b>) {
        let exact = self.exactly(op, other, signed);
        let wrapped = exact.resize(self.bits, false);
        let overflows = !wrapped.resize(exact.bits, signed).eq(&exact);
        (wrapped, overflows)
    }

    fn reversed(&self, reverse_limb: fn(Expr<'b>) -> Expr<'b>) -> Self {
        let spare = self.spare_bits();
        let whole = Self::new(self.limbs.iter().rev().map(|&limb| reverse_limb(limb)), self.bits + spare);
        whole.shift_right(self.low().b.u32(spare), false).resize(self.bits, false)
    }

    /// The high half of `self:low << count`, or the low half of `self:low >> count`.
    fn funnel_shift(&self, low: &Self, count: &Self, left: bool) -> Self {
        let (b, bits) = (self.low().b, self.bits);
        let count = count.divide(&count.lit(bits.into()), false).1.resize(32, false).low();
        let both = self.resize(2 * bits, false).shift_left(b.u32(bits)).operate(Op::Or, low);
        both.shift_right(if left { b.u32(bits) - count } else { count }, false).resize(bits, false)
    }
}
