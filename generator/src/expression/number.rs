//! The scalar types of OpenCL C, and their values.

use std::fmt;

use half::f16;
use strum::{Display, EnumString, VariantArray};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Char,
    Uchar,
    Short,
    Ushort,
    Int,
    Uint,
    Long,
    Ulong,
    Half,
    Float,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Real(f64),
}

use Kind::*;
use Number::*;

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::VARIANTS.iter().copied()
    }

    pub fn bits(self) -> u32 {
        match self {
            Char | Uchar => 8,
            Short | Ushort | Half => 16,
            Int | Uint | Float => 32,
            Long | Ulong | Double => 64,
        }
    }

    pub fn is_real(self) -> bool {
        matches!(self, Half | Float | Double)
    }

    /// What a device needs for it.
    pub fn extension(self) -> Option<&'static str> {
        [(Half, "cl_khr_fp16"), (Double, "cl_khr_fp64")].iter().find(|(kind, _)| *kind == self).map(|&(_, name)| name)
    }

    pub(super) fn least(self) -> i128 {
        if matches!(self, Char | Short | Int | Long) { -1 << (self.bits() - 1) } else { 0 }
    }

    pub(super) fn greatest(self) -> i128 {
        self.least() + (1 << self.bits()) - 1
    }

    pub(super) fn saturated(self, x: i128) -> i128 {
        x.clamp(self.least(), self.greatest())
    }

    pub(super) fn unsigned(self, x: i128) -> i128 {
        x.rem_euclid(1 << self.bits())
    }

    /// The bits after the point, and the exponent of the least normal number.
    pub fn precision(self) -> (i32, i32) {
        match self {
            Half => (10, -14),
            Float => (23, -126),
            _ => (52, -1022),
        }
    }

    pub fn least_normal(self) -> f64 {
        f64::from_bits(((1023 + self.precision().1) as u64) << 52)
    }

    pub fn rounded(self, x: f64) -> f64 {
        match self {
            // `f16::from_f64` may round twice.
            Half if x.is_finite() => {
                let step = 2_f64.powi(((x.to_bits() >> 52 & 0x7FF) as i32 - 1023).max(-14) - 10);
                f16::from_f64((x / step).round_ties_even() * step).into()
            }
            Float => (x as f32).into(),
            _ => x,
        }
    }

    /// As a cast gives it. There is none where that is undefined, or may have been a denormal, which a device may flush.
    pub fn cast(self, x: Number) -> Option<Number> {
        let (exact, rounded) = match x {
            Integer(x) if !self.is_real() => {
                return Some(Integer(self.unsigned(x.wrapping_sub(self.least())) + self.least()));
            }
            Real(x) if !self.is_real() => {
                return (x.is_finite() && self.saturated(x as i128) == x as i128).then_some(Integer(x as i128));
            }
            Integer(x) if self == Float => (x as f64, (x as f32).into()),
            Integer(x) => (x as f64, self.rounded(x as f64)),
            Real(x) => (x, self.rounded(x)),
        };
        (exact == 0.0 || exact.is_nan() || rounded.abs() > self.least_normal()).then_some(Real(rounded))
    }

    /// `x` must be of this type.
    pub fn encode(self, x: Number) -> u64 {
        match (x, self) {
            (Integer(x), _) => self.unsigned(x) as u64,
            (Real(x), Half) => f16::from_f64(x).to_bits().into(),
            (Real(x), Float) => (x as f32).to_bits().into(),
            (Real(x), _) => x.to_bits(),
        }
    }

    /// From the low bits of `cell`.
    pub fn decode(self, cell: u64) -> Number {
        match self {
            Half => Real(f16::from_bits(cell as u16).into()),
            Float => Real(f32::from_bits(cell as u32).into()),
            Double => Real(f64::from_bits(cell)),
            _ => Integer(self.unsigned(i128::from(cell) - self.least()) + self.least()),
        }
    }
}

impl Number {
    pub fn whole(self) -> i128 {
        match self {
            Integer(x) => x,
            Real(x) => x as i128,
        }
    }

    pub fn real(self) -> f64 {
        match self {
            Integer(x) => x as f64,
            Real(x) => x,
        }
    }

    /// One NaN is as good as another, and the two zeros differ.
    pub fn is_same(self, other: Self) -> bool {
        match (self, other) {
            (Real(x), Real(y)) => x.to_bits() == y.to_bits() || x.is_nan() && y.is_nan(),
            _ => self == other,
        }
    }

    /// As OpenCL C, for a cast to `kind`.
    pub(super) fn literal(self, kind: Kind) -> String {
        match self {
            Integer(x) if x.abs() < 1 << 31 => x.to_string(),
            Integer(x) => format!("{:#x}UL", x as u64),
            Real(x) if !x.is_finite() => x.to_string().replace("inf", "INFINITY").replace("NaN", "NAN"),
            Real(x) if kind == Double => format!("{x:?}"),
            Real(x) => format!("{:?}f", x as f32),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Integer(x) => write!(out, "{x}"),
            Real(x) => write!(out, "{x:?}"),
        }
    }
}
