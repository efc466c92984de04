//! The operations whose operands have the type of their result. Each gives its exact value before the cast to that
//! type, or none where the specification leaves it open.

use super::Kind;
use super::Number::Real;

pub struct Operation<T> {
    pub name: &'static str,
    /// `U` is the unsigned type in which the arithmetic wraps.
    pub text: &'static str,
    pub compute: fn(Kind, [T; 3]) -> Option<T>,
}

macro_rules! operations {
    ($($name:literal $text:literal |$kind:pat_param, $($operand:ident),*| $value:expr;)*) => {
        &[$(Operation { name: $name, text: $text, compute: |$kind, [$($operand,)* ..]| $value.into() }),*]
    };
}

pub const OF_INTEGERS: &[Operation<i128>] = operations! {
    "add" "(U){} + (U){}" |_, x, y| x + y;
    "sub" "(U){} - (U){}" |_, x, y| x - y;
    "mul" "(U){} * (U){}" |_, x, y| x.wrapping_mul(y);
    "neg" "-(U){}" |_, x| -x;
    "div" "{} / {}" |kind, x, y| quotient(kind, x, y);
    "rem" "{} % {}" |kind, x, y| quotient(kind, x, y).map(|whole| x - whole * y);
    "and" "{} & {}" |_, x, y| x & y;
    "or" "{} | {}" |_, x, y| x | y;
    "xor" "{} ^ {}" |_, x, y| x ^ y;
    "not" "~{}" |_, x| !x;
    "shl" "(U){} << {}" |kind, x, y| x << y.rem_euclid(kind.bits().max(32).into());
    "shr" "{} >> {}" |kind, x, y| x >> y.rem_euclid(kind.bits().max(32).into());
    "min" "min({}, {})" |_, x, y| x.min(y);
    "max" "max({}, {})" |_, x, y| x.max(y);
    "abs" "abs({})" |kind, x| (x.abs() <= kind.greatest()).then_some(x.abs());
    "abs_diff" "abs_diff({}, {})" |kind, x, y| ((x - y).abs() <= kind.greatest()).then_some((x - y).abs());
    "add_sat" "add_sat({}, {})" |kind, x, y| kind.saturated(x + y);
    "sub_sat" "sub_sat({}, {})" |kind, x, y| kind.saturated(x - y);
    "hadd" "hadd({}, {})" |_, x, y| (x + y) >> 1;
    "mul_hi" "mul_hi({}, {})" |kind, x, y| x.wrapping_mul(y) >> kind.bits();
    "rotate" "rotate({}, {})" |kind, x, y| rotated(kind, kind.unsigned(x), y);
    "clz" "clz({})" |kind, x| i128::from(kind.unsigned(x).leading_zeros() + kind.bits() - 128);
    "popcount" "popcount({})" |kind, x| i128::from(kind.unsigned(x).count_ones());
    "bitselect" "bitselect({}, {}, {})" |_, x, y, mask| x & !mask | y & mask;
};

/// A double has over twice the bits of the narrower types, so rounding through it does no harm.
pub const OF_REALS: &[Operation<f64>] = operations! {
    "add" "{} + {}" |_, x, y| x + y;
    "sub" "{} - {}" |_, x, y| x - y;
    "mul" "{} * {}" |_, x, y| product(x, y);
    // A quotient or a root may be a little off, but not that of a zero, an infinity or NaN.
    "div" "{} / {}" |_, x, y| (!x.is_normal() || !y.is_normal()).then_some(x / y);
    "sqrt" "sqrt({})" |_, x| (x < 0.0 || !x.is_normal()).then_some(x.sqrt());
    "neg" "-{}" |_, x| -x;
    "mad" "mad({}, {}, {})" |kind, x, y, z| multiply_add(kind, x, y, z);
    "nmad" "mad(-{}, {}, {})" |kind, x, y, z| multiply_add(kind, -x, y, z);
    "msub" "mad({}, {}, -{})" |kind, x, y, z| multiply_add(kind, x, y, -z);
    "fabs" "fabs({})" |_, x| x.abs();
    "fmin" "fmin({}, {})" |_, x, y| bound(x, y, f64::min);
    "fmax" "fmax({}, {})" |_, x, y| bound(x, y, f64::max);
    "floor" "floor({})" |_, x| x.floor();
    "ceil" "ceil({})" |_, x| x.ceil();
    "trunc" "trunc({})" |_, x| x.trunc();
    "rint" "rint({})" |_, x| x.round_ties_even();
    "copysign" "copysign({}, {})" |_, x, y| (!y.is_nan()).then_some(x.copysign(y));
};

fn quotient(kind: Kind, x: i128, y: i128) -> Option<i128> {
    x.checked_div(y).filter(|&whole| whole <= kind.greatest())
}

fn rotated(kind: Kind, x: i128, count: i128) -> i128 {
    let bits = kind.bits().into();
    x << count.rem_euclid(bits) | x >> (-count).rem_euclid(bits)
}

fn product(x: f64, y: f64) -> Option<f64> {
    (x * y != 0.0 || x == 0.0 || y == 0.0).then_some(x * y)
}

/// Known only where the product is exact, so that fusing makes no difference.
fn multiply_add(kind: Kind, x: f64, y: f64, z: f64) -> Option<f64> {
    let product = kind.cast(Real(product(x, y)?))?.real();
    // The error of a tiny product would itself be lost.
    let is_exact = || product.abs() > 1e-280 && x.mul_add(y, -product) == 0.0;
    (!x.is_normal() || !y.is_normal() || is_exact()).then_some(product + z)
}

/// `fmin` and `fmax` may choose either of two zeros, and take no NaN for a signalling one.
fn bound(x: f64, y: f64, choose: fn(f64, f64) -> f64) -> Option<f64> {
    match (x.is_nan(), y.is_nan()) {
        (true, _) => Some(y),
        (_, true) => Some(x),
        _ => (x != y || x.to_bits() == y.to_bits()).then(|| choose(x, y)),
    }
}
