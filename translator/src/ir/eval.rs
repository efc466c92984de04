//! What each arithmetic operation computes, for the constant folder and the reference interpreter.

use half::f16;

use super::{Op, Ty};

pub fn float_value(ty: Ty, bits: u64) -> f64 {
    match ty {
        Ty::F16 => f16::from_bits(bits as u16).to_f64(),
        Ty::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// `value` rounded once, to nearest, to `ty`.
pub fn float_bits(ty: Ty, value: f64) -> u64 {
    match ty {
        Ty::F16 => {
            // Rounding to odd first keeps the second rounding from seeing a false tie.
            let near = value as f32;
            let error = f64::from(near).abs() - value.abs();
            let odd = if error.abs() > 0.0 { (near.to_bits() - u32::from(error > 0.0)) | 1 } else { near.to_bits() };
            f16::from_f32(f32::from_bits(odd)).to_bits().into()
        }
        Ty::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The result, of type `ty`, of `op` on `args`, the first of which has type `from`.
pub fn evaluate(op: Op, ty: Ty, from: Ty, args: &[u64]) -> Option<u64> {
    let arg = |index: usize| args.get(index).copied().unwrap_or(0);
    let (x, y) = (arg(0), arg(1));
    let (signed_x, signed_y) = (from.sign_extend(x), from.sign_extend(y));
    let count = y % u64::from(from.bits().max(1));
    let bits = match op {
        Op::Add | Op::PtrAdd => x.wrapping_add(y),
        Op::Index(stride) => x.wrapping_add(y * u64::from(stride)),
        Op::Sub => x.wrapping_sub(y),
        Op::Mul => x.wrapping_mul(y),
        Op::UMulHigh => ((u128::from(x) * u128::from(y)) >> ty.bits()) as u64,
        Op::SMulHigh => ((i128::from(signed_x) * i128::from(signed_y)) >> ty.bits()) as u64,
        Op::UDiv => x.checked_div(y).unwrap_or(x),
        Op::SDiv => signed_x.checked_div(signed_y).unwrap_or(signed_x) as u64,
        Op::URem => x.checked_rem(y).unwrap_or(0),
        Op::And => x & y,
        Op::Or => x | y,
        Op::Xor => x ^ y,
        Op::Shl => x << count,
        Op::LShr => x >> count,
        Op::AShr => (signed_x >> count) as u64,
        Op::UMin => x.min(y),
        Op::UMax => x.max(y),
        Op::SMin => signed_x.min(signed_y) as u64,
        Op::SMax => signed_x.max(signed_y) as u64,
        Op::PopCount => x.count_ones().into(),
        Op::FindMsb => x.checked_ilog2().map_or(u64::MAX, u64::from),
        Op::FindLsb if x == 0 => u64::MAX,
        Op::FindLsb => x.trailing_zeros().into(),
        Op::BitReverse => (x as u32).reverse_bits().into(),
        Op::Eq => (x == y).into(),
        Op::ULt => (x < y).into(),
        Op::SLt => (signed_x < signed_y).into(),
        Op::Select => arg(if x == 0 { 2 } else { 1 }),
        Op::Trunc | Op::ZExt | Op::Bitcast | Op::HalfFromBits | Op::HalfBits => x,
        Op::SExt => signed_x as u64,
        Op::Concat => x | y << 32,
        Op::High => x >> 32,
        Op::FNeg => x ^ ty.sign_bit(),
        Op::FAbs => x & !ty.sign_bit(),
        Op::SToF if ty == Ty::F32 => (signed_x as f32).to_bits().into(),
        Op::UToF if ty == Ty::F32 => (x as f32).to_bits().into(),
        Op::SToF => float_bits(ty, signed_x as f64),
        Op::UToF => float_bits(ty, x as f64),
        _ => evaluate_float(op, ty, [0, 1, 2].map(|index| float_value(from, arg(index))))?,
    };
    Some(bits & ty.mask())
}

/// An `f64` has enough bits that rounding to it first never changes a narrower sum, product, quotient or root.
fn evaluate_float(op: Op, ty: Ty, [x, y, z]: [f64; 3]) -> Option<u64> {
    let value = match op {
        Op::FEq => return Some((x == y).into()),
        Op::FLt => return Some((x < y).into()),
        Op::FLe => return Some((x <= y).into()),
        Op::IsNan => return Some(x.is_nan().into()),
        Op::FToS => return Some(x as i64 as u64),
        Op::FToU => return Some(x as u64),
        Op::FConvert => x,
        Op::FAdd | Op::LooseAdd => x + y,
        Op::FSub | Op::LooseSub => x - y,
        Op::FMul | Op::LooseMul => x * y,
        Op::FDiv => x / y,
        Op::Fma | Op::Mad if ty == Ty::F32 => (x as f32).mul_add(y as f32, z as f32).into(),
        Op::Fma | Op::Mad => x.mul_add(y, z),
        Op::Floor => x.floor(),
        Op::Ceil => x.ceil(),
        Op::FTrunc => x.trunc(),
        Op::Rint => x.round_ties_even(),
        Op::FMin => x.min(y),
        Op::FMax => x.max(y),
        Op::Sqrt => x.sqrt(),
        Op::Rsqrt => x.sqrt().recip(),
        Op::Exp2 => x.exp2(),
        Op::Log2 => x.log2(),
        Op::Sin => x.sin(),
        Op::Cos => x.cos(),
        _ => return None,
    };
    Some(float_bits(ty, value))
}
