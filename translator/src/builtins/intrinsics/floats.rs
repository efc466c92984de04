//! The intrinsics on floats that are not just another name for a built-in.

use crate::builtins::any_width::Integer;
use crate::builtins::convert::{Conversion, Rounding};
use crate::builtins::relational::magnitude;
use crate::builtins::{Argument, Call, Context, Expansion};
use crate::error::{Result, invalid};
use crate::ir::{Access, Expr, Space, Ty};

pub fn expand<'b>(cx: Context<'b>, stem: &str, call: &Call<'_, 'b>) -> Expansion<'b> {
    if !call.operand_type().is_float() {
        return Ok(None);
    }
    let lanes = &call.arg(0)?.lanes;
    let each = |name: &str| lanes.iter().map(|&x| cx.call(name, &[x])).collect::<Result<Vec<_>>>();
    Ok(Some(match stem {
        "minimum" | "maximum" | "minimumnum" | "maximumnum" => {
            lanes.iter().zip(&call.arg(1)?.lanes).map(|(&x, &y)| extreme(cx, stem, x, y)).collect::<Result<_>>()?
        }
        "is" => {
            let Some(classes) = call.scalar(1)?.constant() else { invalid!("`{}` needs a constant", call.name) };
            lanes.iter().map(|&x| is_in_classes(x, classes)).collect()
        }
        "canonicalize" => lanes.iter().map(|&x| is_nan(x).select(quieted(x), x)).collect(),
        "sincos" => [each("sin")?, each("cos")?].concat(),
        "sincospi" => [each("sinpi")?, each("cospi")?].concat(),
        "frexp" | "modf" => {
            let (ty, count) = (call.operand_type(), lanes.len());
            let second = if stem == "frexp" { Ty::I32 } else { ty };
            let slot = cx.b.slot(second.bytes() * count as u32, second.bytes());
            let args = vec![Argument::new(lanes.clone()), Argument::new(vec![slot])];
            let firsts = cx.expand(&Call { name: stem, args, ty, lanes: count, odd_bits: None })?;
            let access = Access::new(Space::Private, second.bytes());
            let seconds = (0..count as u32).map(|lane| cx.b.load(access, second, slot.offset(lane * second.bytes())));
            firsts.into_iter().chain(seconds).collect()
        }
        "ldexp" | "powi" => {
            let (name, powers) = (if stem == "powi" { "pown" } else { stem }, call.arg(1)?.integers()?);
            let pairs = lanes.iter().zip(powers.iter().cycle());
            pairs.map(|(&x, power)| cx.call(name, &[x, as_int(power)])).collect::<Result<_>>()?
        }
        "lround" | "llround" | "lrint" | "llrint" | "fptosi" | "fptoui" => {
            let conversion = Conversion {
                from_signed: true,
                to: call.ty,
                to_signed: stem != "fptoui",
                saturate: stem.starts_with("fpto"),
                rounding: stem.ends_with("rint").then_some(Rounding::Nearest),
            };
            let lanes = if stem.ends_with("round") { each("round")? } else { lanes.clone() };
            let convert = |x| Ok(Integer::from_float(cx, x, call.result_bits().max(1), &conversion)?.limbs);
            lanes.into_iter().map(convert).collect::<Result<Vec<_>>>()?.concat()
        }
        _ => return Ok(None),
    }))
}

/// The nearest `int`.
pub fn as_int<'b>(x: &Integer<'b>) -> Expr<'b> {
    if x.bits <= 32 { x.resize(32, true) } else { x.saturate(true, 32, true) }.low()
}

fn is_nan(x: Expr) -> Expr {
    magnitude(x).ugt(x.ty().infinity())
}

fn quiet_bit(ty: Ty) -> u64 {
    1 << (ty.fraction_bits() - 1)
}

fn quieted(nan: Expr) -> Expr {
    (nan.bits() | quiet_bit(nan.ty())).bitcast(nan.ty())
}

/// IEEE 754's `minimum` and `maximum`, which order -0 below +0. They pass a NaN on, unless `name` ends in `num`.
pub fn extreme<'b>(cx: Context<'b>, name: &str, x: Expr<'b>, y: Expr<'b>) -> Result<Expr<'b>> {
    let (plain, zero) =
        if name.starts_with("min") { ("fmin", x.bits() | y.bits()) } else { ("fmax", x.bits() & y.bits()) };
    let ordered = (magnitude(x) | magnitude(y)).eq(0).select(zero, cx.call(plain, &[x, y])?.bits());
    let nan = is_nan(x).select(x.bits(), y.bits()) | quiet_bit(x.ty());
    Ok(if name.ends_with("num") { ordered } else { (is_nan(x) | is_nan(y)).select(nan, ordered) }.bitcast(x.ty()))
}

/// The bits of `classes` are the signalling and the quiet NaNs, then the eight kinds of number from -∞ up to +∞.
fn is_in_classes(x: Expr, classes: u64) -> Expr {
    let (ty, size, negative) = (x.ty(), magnitude(x), x.bits().lt(0));
    let (normal, infinity) = (1 << ty.fraction_bits(), ty.infinity());
    let quiet = infinity | quiet_bit(ty);
    // The magnitudes of each kind, and its bits for the two signs.
    let kinds = [
        (0..1, 5, 6),
        (1..normal, 4, 7),
        (normal..infinity, 3, 8),
        (infinity..infinity + 1, 2, 9),
        (infinity + 1..quiet, 0, 0),
        (quiet..ty.sign_bit(), 1, 1),
    ];
    kinds.into_iter().fold(negative.lit(0), |any, (sizes, if_negative, if_positive)| {
        let is_wanted = negative.select(negative.lit(classes >> if_negative), classes >> if_positive);
        any | (size - sizes.start).ult(sizes.end - sizes.start) & is_wanted
    })
}
