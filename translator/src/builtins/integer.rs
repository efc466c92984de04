//! The integer functions, the extended bit operations and integer dot products.

use super::{Call, Context, Expansion};
use crate::ir::{Expr, Op, Ty};

pub fn expand<'b>(_: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if !call.operand_type().is_int() {
        return Ok(None);
    }
    if let Some(variant) = call.name.strip_prefix("dot")
        && (variant.is_empty() || variant.starts_with("_4x8packed_") || variant.starts_with("_acc_sat"))
    {
        let (x, y) = (call.arg(0)?, call.arg(1)?);
        let signed = match variant.split_once("4x8packed_") {
            Some((_, signs)) => [signs.starts_with('s'), signs.get(1..2) == Some("s")],
            None => [x.signed, y.signed],
        };
        let accumulator = call.args.get(2).map(|arg| arg.lane(0));
        return Ok(Some(vec![dot([&x.lanes, &y.lanes], signed, accumulator, call.ty)]));
    }
    call.lanewise(|args| Ok(scalar(call.name, args, call.signed(), call.ty)))
}

fn scalar<'b>(name: &str, args: &[Expr<'b>], signed: bool, ty: Ty) -> Option<Expr<'b>> {
    let bits = args[0].ty().bits();
    Some(match (name, args) {
        ("abs", &[x]) if signed => x.max(-x, true),
        ("abs", &[x]) => x,
        ("abs_diff", &[x, y]) => x.max(y, signed) - x.min(y, signed),
        ("add_sat", &[x, y]) => add_saturating(x, y, signed),
        ("sub_sat", &[x, y]) if signed => ((x ^ y) & ((x - y) ^ x)).lt(0).select(signed_limit(x), x - y),
        ("sub_sat", &[x, y]) => x.max(y, false) - y,
        ("hadd", &[x, y]) => (x & y) + (x ^ y).shift_right(1, signed),
        ("rhadd", &[x, y]) => (x | y) - (x ^ y).shift_right(1, signed),
        ("max", &[x, y]) => x.max(y, signed),
        ("min", &[x, y]) => x.min(y, signed),
        ("clamp", &[x, low, high]) => x.max(low, signed).min(high, signed),
        ("clz", &[x]) => (x.b.u32(bits - 1) - highest_bit(x)).to(ty),
        ("ctz", &[x]) => lowest_bit(x).min(bits, false).to(ty),
        ("popcount", &[x]) => words(x).into_iter().fold(x.b.u32(0), |sum, word| sum + word.unary(Op::PopCount)).to(ty),
        ("mul_hi", &[x, y]) => mul_high(x, y, signed),
        ("mad_hi", &[x, y, z]) => mul_high(x, y, signed) + z,
        ("mad_sat", &[x, y, z]) => mad_saturating(x, y, z, signed),
        ("mul24", &[x, y]) => x * y,
        ("mad24", &[x, y, z]) => x * y + z,
        ("rotate", &[x, count]) => funnel_shift(x, x, count, true),
        ("upsample", &[high, low]) if bits < 64 => Expr::join(&[low, high], Ty::int(bits / 4)),
        ("bit_reverse", &[x]) => reverse_bits(x),
        ("bitfield_insert", &[base, insert, offset, count]) => {
            let offset = offset.to(base.ty()) & (bits - 1);
            let field = low_mask(count.to(base.ty())) << offset;
            base & !field | insert << offset & field
        }
        ("bitfield_extract_signed" | "bitfield_extract_unsigned", &[base, offset, count]) => {
            let mask = low_mask(count.to(base.ty()));
            let field = base >> (offset.to(base.ty()) & (bits - 1)) & mask;
            let sign = if name.ends_with("_signed") { mask ^ mask >> 1 } else { base.lit(0) };
            (field ^ sign) - sign
        }
        _ => return None,
    })
}

/// A two-operand integer instruction. Vulkan leaves a division undefined where OpenCL only leaves its value open.
pub fn operate<'b>(op: Op, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    match op {
        Op::UDiv | Op::URem => x.binary(op, y.max(1, false)),
        Op::SDiv => x.binary(op, (y.eq(0) | y.eq(-1) & x.eq(x.ty().sign_bit())).select(y.lit(1), y)),
        Op::Shl | Op::LShr | Op::AShr => x.binary(op, y.to(x.ty())),
        _ => x.binary(op, y),
    }
}

/// Vulkan's own is undefined for negative operands.
pub fn signed_remainder<'b>(x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    x - operate(Op::SDiv, x, y) * y
}

/// The high half of `high:low << count`, or the low half of `high:low >> count`.
pub fn funnel_shift<'b>(high: Expr<'b>, low: Expr<'b>, count: Expr<'b>, left: bool) -> Expr<'b> {
    let last = high.ty().bits() - 1;
    let (near, far) = (count & last, -count & last);
    let (shifted, whole) = if left { (high << near | low >> far, high) } else { (low >> near | high << far, low) };
    if high.id == low.id { shifted } else { near.eq(0).select(whole, shifted) }
}

pub fn reverse_bits(x: Expr) -> Expr {
    match words(x)[..] {
        [low, high] => high.unary(Op::BitReverse).concat(low.unary(Op::BitReverse)),
        _ => (x.to(Ty::I32).unary(Op::BitReverse) >> (32 - x.ty().bits())).to(x.ty()),
    }
}

pub fn swap_bytes(x: Expr) -> Expr {
    let mut bytes = Expr::reinterpret(&[x], Ty::I8);
    bytes.reverse();
    Expr::join(&bytes, x.ty())
}

/// All ones if `x` is negative.
pub fn sign_mask(x: Expr) -> Expr {
    x.shift_right(x.ty().bits() - 1, true)
}

/// The lowest `count` bits set, for a count up to the width.
pub fn low_mask(count: Expr) -> Expr {
    let bits = count.ty().bits();
    count.ult(bits).select((count.lit(1) << (count & (bits - 1))) - 1, -1)
}

/// The least value if `x` is negative, else the greatest.
fn signed_limit(x: Expr) -> Expr {
    sign_mask(x) ^ (x.ty().mask() >> 1)
}

fn add_saturating<'b>(x: Expr<'b>, y: Expr<'b>, signed: bool) -> Expr<'b> {
    let sum = x + y;
    if signed { ((sum ^ x) & (sum ^ y)).lt(0).select(signed_limit(x), sum) } else { sum.ult(x).select(x.lit(-1), sum) }
}

fn mad_saturating<'b>(x: Expr<'b>, y: Expr<'b>, z: Expr<'b>, signed: bool) -> Expr<'b> {
    let low = x * y + z;
    let high = mul_high(x, y, signed) + low.ult(z).to(x.ty());
    if signed {
        let high = high + sign_mask(z);
        high.eq(sign_mask(low)).select(low, signed_limit(high))
    } else {
        high.eq(0).select(low, -1)
    }
}

/// Vulkan counts and finds bits in 32-bit words only.
pub fn words(x: Expr) -> Vec<Expr> {
    if x.ty() == Ty::I64 { vec![x.to(Ty::I32), x.high()] } else { vec![x.to(Ty::I32)] }
}

/// The index of the highest set bit as an `i32`, or -1.
pub fn highest_bit(x: Expr) -> Expr {
    highest_bit_of(&words(x))
}

pub fn highest_bit_of<'b>(words: &[Expr<'b>]) -> Expr<'b> {
    let found = |lower, (word, first): (&Expr<'b>, u32)| word.eq(0).select(lower, word.unary(Op::FindMsb) + first);
    words[1..].iter().zip((32..).step_by(32)).fold(words[0].unary(Op::FindMsb), found)
}

fn lowest_bit(x: Expr) -> Expr {
    lowest_bit_of(&words(x))
}

/// The index of the lowest set bit as an `i32`, or -1.
pub fn lowest_bit_of<'b>(words: &[Expr<'b>]) -> Expr<'b> {
    let each = words.iter().zip((0_u32..).step_by(32)).map(|(word, first)| word.unary(Op::FindLsb) | first);
    each.fold(words[0].b.u32(u32::MAX), |lowest, found| lowest.min(found, false))
}

pub fn mul_high<'b>(x: Expr<'b>, y: Expr<'b>, signed: bool) -> Expr<'b> {
    match x.ty() {
        Ty::I32 => x.binary(if signed { Op::SMulHigh } else { Op::UMulHigh }, y),
        Ty::I64 => {
            let [x0, x1, y0, y1] = [x.to(Ty::I32), x.high(), y.to(Ty::I32), y.high()].map(|half| half.to(Ty::I64));
            let first = x1 * y0 + ((x0 * y0) >> 32);
            let second = x0 * y1 + (first & u32::MAX);
            let unsigned = x1 * y1 + (first >> 32) + (second >> 32);
            if signed { unsigned - (sign_mask(x) & y) - (sign_mask(y) & x) } else { unsigned }
        }
        ty => ((x.resize(Ty::I32, signed) * y.resize(Ty::I32, signed)) >> ty.bits()).to(ty),
    }
}

/// A scalar operand holds four bytes.
pub fn dot<'b>(operands: [&[Expr<'b>]; 2], signed: [bool; 2], accumulator: Option<Expr<'b>>, ty: Ty) -> Expr<'b> {
    let [x, y] = operands.map(|lanes| if lanes.len() == 1 { Expr::reinterpret(lanes, Ty::I8) } else { lanes.to_vec() });
    let products = x.iter().zip(&y).map(|(x, y)| x.resize(ty, signed[0]) * y.resize(ty, signed[1]));
    let sum = products.fold(x[0].b.constant(ty, 0), |sum, product| sum + product);
    accumulator.map_or(sum, |accumulator| add_saturating(sum, accumulator, signed[0] || signed[1]))
}
