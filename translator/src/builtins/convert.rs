//! Conversions, with saturation and all four rounding modes. Vulkan rounds to nearest or not at all.

use super::integer::highest_bit;
use super::relational::magnitude;
use super::{Call, Context, Expansion};
use crate::error::{Result, invalid};
use crate::ir::{Expr, Op, Ty};

#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum Rounding {
    #[strum(serialize = "rte")]
    Nearest,
    #[strum(serialize = "rtz")]
    TowardZero,
    #[strum(serialize = "rtp")]
    Up,
    #[strum(serialize = "rtn")]
    Down,
}

impl Rounding {
    pub fn from_spirv(mode: u32) -> Option<Self> {
        [Self::Nearest, Self::TowardZero, Self::Up, Self::Down].get(mode as usize).copied()
    }

    /// The mode that a function's name ends in.
    pub fn of_name(name: &str) -> Option<Self> {
        name.rsplit('_').next()?.parse().ok()
    }

    /// Whether a directed mode moves an inexact value of this sign away from zero.
    fn away(self, negative: Expr) -> Expr {
        match self {
            Self::Up => !negative,
            Self::Down => negative,
            Self::Nearest | Self::TowardZero => negative.lit(0),
        }
    }
}

pub struct Conversion {
    pub from_signed: bool,
    pub to: Ty,
    pub to_signed: bool,
    pub saturate: bool,
    pub rounding: Option<Rounding>,
}

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let Some(name) = call.name.strip_prefix("convert_").filter(|name| starts_with_type(name)) else { return Ok(None) };
    let conversion = Conversion {
        from_signed: call.signed(),
        to: call.ty,
        to_signed: !name.starts_with('u'),
        saturate: name.contains("_sat"),
        rounding: Rounding::of_name(name),
    };
    call.lanewise(|args| args.first().map(|&x| conversion.apply(cx, x)).transpose())
}

fn starts_with_type(name: &str) -> bool {
    let word = name.split('_').next().unwrap_or(name).trim_end_matches(|c: char| c.is_ascii_digit());
    matches!(word.strip_prefix('u').unwrap_or(word), "char" | "short" | "int" | "long" | "half" | "float" | "double")
}

impl Conversion {
    pub fn apply<'b>(&self, cx: Context<'b>, x: Expr<'b>) -> Result<Expr<'b>> {
        let (from, to) = (x.ty(), self.to);
        let rounding = self.rounding.unwrap_or(Rounding::Nearest);
        Ok(match (from.is_float(), to.is_float()) {
            _ if !(from.is_int() || from.is_float()) || !(to.is_int() || to.is_float()) => {
                invalid!("{from} cannot be converted to {to}")
            }
            (false, false) => self.integer_to_integer(x),
            (true, false) => self.float_to_integer(widen_half(x)),
            // What is not exact in 32 bits is beyond the range of 16.
            (false, true) if to == Ty::F16 => {
                float_to_float(cx, self.integer_to_float(x, Ty::F32, Rounding::Nearest), to, rounding)
            }
            (false, true) => self.integer_to_float(x, to, rounding),
            (true, true) => float_to_float(cx, x, to, rounding),
        })
    }

    fn limits(&self) -> (i64, u64) {
        if self.to_signed {
            (self.to.sign_extend(self.to.sign_bit()), self.to.mask() >> 1)
        } else {
            (0, self.to.mask())
        }
    }

    fn integer_to_integer<'b>(&self, mut x: Expr<'b>) -> Expr<'b> {
        let ((least, greatest), from) = (self.limits(), x.ty());
        if self.saturate && self.from_signed && least > from.sign_extend(from.sign_bit()) {
            x = x.max(least, true);
        }
        if self.saturate && greatest < from.mask() >> u32::from(self.from_signed) {
            x = x.min(greatest, self.from_signed);
        }
        x.resize(self.to, self.from_signed)
    }

    fn float_to_integer<'b>(&self, x: Expr<'b>) -> Expr<'b> {
        let x = round_to_whole(x, self.rounding);
        let converted = match self.to {
            Ty::I8 | Ty::I16 => x.cast(Op::FToS, Ty::I32).to(self.to),
            _ => x.cast(if self.to_signed { Op::FToS } else { Op::FToU }, self.to),
        };
        if !self.saturate {
            return converted;
        }
        let (least, greatest) = self.limits();
        let bounded = x.le(least as f64).select(converted.lit(least), converted);
        x.is_nan().select(converted.lit(0), x.ge(greatest as f64 + 1.0).select(converted.lit(greatest), bounded))
    }

    /// A directed mode drops the bits that do not fit, converts exactly, and steps away from zero if it must.
    fn integer_to_float<'b>(&self, x: Expr<'b>, to: Ty, rounding: Rounding) -> Expr<'b> {
        if rounding == Rounding::Nearest || x.ty().bits() <= to.fraction_bits() {
            return x.cast(if self.from_signed { Op::SToF } else { Op::UToF }, to);
        }
        let negative = x.lt(0) & u32::from(self.from_signed);
        let size = negative.select(-x, x);
        let dropped = (highest_bit(size) - to.fraction_bits()).max(0, true).to(x.ty());
        let kept = size >> dropped << dropped;
        let bits = kept.cast(Op::UToF, to).bits() + (kept.ne(size) & rounding.away(negative)).to(to.as_int());
        (bits | negative.to(to.as_int()) << (to.bits() - 1)).bitcast(to)
    }
}

/// Leaves rounding toward zero to the conversion that follows.
pub fn round_to_whole(x: Expr, rounding: Option<Rounding>) -> Expr {
    match rounding {
        Some(Rounding::Nearest) => x.unary(Op::Rint),
        Some(Rounding::Up) => x.unary(Op::Ceil),
        Some(Rounding::Down) => x.unary(Op::Floor),
        Some(Rounding::TowardZero) | None => x,
    }
}

fn float_to_float<'b>(cx: Context<'b>, x: Expr<'b>, to: Ty, rounding: Rounding) -> Expr<'b> {
    let in_hardware = match (x.ty(), to) {
        (Ty::F16, Ty::F64) => return widen_half(x).cast(Op::FConvert, to),
        (from, _) if from.bits() <= to.bits() => true,
        (Ty::F64, Ty::F32) => rounding == Rounding::Nearest,
        (Ty::F32, _) => {
            rounding == Rounding::Nearest && cx.target.features.half.is_some_and(|half| half.round_to_nearest)
        }
        // Drivers go through 32 bits, which rounds twice.
        _ => false,
    };
    if in_hardware { x.cast(Op::FConvert, to) } else { narrowed_bits(x, to, rounding).bitcast(to) }
}

/// `half` as `float`; anything else as it is.
pub fn widen_half(x: Expr) -> Expr {
    if x.ty() == Ty::F16 { x.cast(Op::FConvert, Ty::F32) } else { x }
}

/// Undoes [`widen_half`], if `ty` is `half`.
pub fn narrow_like<'b>(cx: Context<'b>, x: Expr<'b>, ty: Ty) -> Expr<'b> {
    if (x.ty(), ty) == (Ty::F32, Ty::F16) { float_to_float(cx, x, ty, Rounding::Nearest) } else { x }
}

pub fn bias(ty: Ty) -> u64 {
    ty.infinity() >> (ty.fraction_bits() + 1)
}

/// The 16 bits of the `half` that `x` rounds to, denormals kept.
pub fn half_bits<'b>(cx: Context<'b>, x: Expr<'b>, rounding: Rounding) -> Expr<'b> {
    let is_exact = cx
        .target
        .features
        .half
        .is_some_and(|half| half.round_to_nearest && half.preserve_denormals && half.preserve_specials);
    match (x.ty(), rounding) {
        (Ty::F32, Rounding::Nearest) if is_exact => x.cast(Op::FConvert, Ty::F16).bits(),
        _ => narrowed_bits(x, Ty::F16, rounding),
    }
}

/// The bits of `x` rounded to the narrower `to`, denormals kept, by integer arithmetic alone.
fn narrowed_bits(x: Expr, to: Ty, rounding: Rounding) -> Expr {
    let (from, size, negative) = (x.ty(), magnitude(x), x.bits().lt(0));
    let (fraction, kept) = (from.fraction_bits(), to.fraction_bits());
    let exponent = size >> fraction;
    let significand = size & ((1_u64 << fraction) - 1) | exponent.min(1, false) << fraction;
    // Negative for a result that is denormal.
    let above_denormal = exponent - (bias(from) - bias(to) + 1);
    let dropped = (size.lit(fraction - kept) - above_denormal.min(0, true)).min(fraction + 2, false);
    let truncated = (above_denormal.max(0, true) << kept) + (significand >> dropped);
    let (rest, half) = (significand & ((size.lit(1) << dropped) - 1), size.lit(1) << (dropped - 1));
    let (step, reaches_infinity) = match rounding {
        Rounding::Nearest => ((rest + (truncated & 1)).ugt(half), negative.lit(1)),
        _ => (rest.ne(0) & rounding.away(negative), rounding.away(negative)),
    };
    let finite = (truncated + step.to(size.ty())).min(reaches_infinity.to(size.ty()) + (to.infinity() - 1), false);
    let special = size.ugt(from.infinity()).select(size.lit(to.infinity() | 1 << (kept - 1)), to.infinity());
    size.ult(from.infinity()).select(finite, special).to(to.as_int()) | negative.to(to.as_int()) << (to.bits() - 1)
}

/// The `float` that the 16 bits of a `half` stand for, denormals kept.
pub fn float_from_half_bits<'b>(cx: Context<'b>, bits: Expr<'b>) -> Expr<'b> {
    if cx.target.features.half.is_some_and(|half| half.preserve_denormals && half.preserve_specials) {
        return widen_half(bits.bitcast(Ty::F16));
    }
    let bits = bits.to(Ty::I32);
    let size = bits & 0x7fff;
    let denormal = (size.cast(Op::UToF, Ty::F32) * 0.5_f64.powi(24)).bits();
    let rebias = size.ult(0x7c00).select(size.lit((127 - 15) << 23), (255 - 31) << 23);
    (size.ult(0x400).select(denormal, (size << 13) + rebias) | (bits & 0x8000) << 16).bitcast(Ty::F32)
}
