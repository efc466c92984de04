//! The common functions, and the maths functions that are one exact instruction or a few bit operations.

use super::math::call_function;
use super::relational::magnitude;
use super::{Call, Context, Expansion};
use crate::error::Result;
use crate::ir::{Expr, Op, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    if !call.ty.is_float() {
        return Ok(None);
    }
    call.lanewise(|args| scalar(cx, call.name, args, call.ty))
}

fn scalar<'b>(cx: Context<'b>, name: &str, args: &[Expr<'b>], ty: Ty) -> Result<Option<Expr<'b>>> {
    Ok(Some(match (name, args) {
        ("fabs", &[x]) => x.unary(Op::FAbs),
        ("floor", &[x]) => x.unary(Op::Floor),
        ("ceil", &[x]) => x.unary(Op::Ceil),
        ("trunc", &[x]) => x.unary(Op::FTrunc),
        ("rint", &[x]) => x.unary(Op::Rint),
        ("fmin" | "min", &[x, y]) => extreme(cx, Op::FMin, x, y),
        ("fmax" | "max", &[x, y]) => extreme(cx, Op::FMax, x, y),
        ("clamp", &[x, low, high]) => x.binary(Op::FMax, low).binary(Op::FMin, high),
        ("mad", &[x, y, z]) => x.ternary(Op::Mad, y, z),
        ("copysign", &[x, sign]) => copy_sign(x, sign),
        ("nan", &[code]) => {
            let quiet = 1_u64 << (ty.fraction_bits() - 1);
            (code.to(ty.as_int()) & (quiet - 1) | (ty.infinity() | quiet)).bitcast(ty)
        }
        ("degrees", &[x]) => x * 1_f64.to_degrees(),
        ("radians", &[x]) => x * 1_f64.to_radians(),
        ("mix", &[x, y, weight]) => (y - x).ternary(Op::Mad, weight, x),
        ("step", &[edge, x]) => x.lt(edge).select(x.lit(0.0), 1.0),
        ("smoothstep", &[low, high, x]) => {
            let t = call_function(cx, "divide", &[x - low, high - low])?.binary(Op::FMax, 0.0).binary(Op::FMin, 1.0);
            t * t * t.ternary(Op::Mad, -2.0, 3.0)
        }
        ("sign", &[x]) => x.is_nan().select(x.lit(0.0), copy_sign(x.eq(0.0).select(x.lit(0.0), 1.0), x)),
        _ => return Ok(None),
    }))
}

/// A device that compares denormals as zeros may return the wrong one of two, unflushed.
fn extreme<'b>(cx: Context<'b>, op: Op, x: Expr<'b>, y: Expr<'b>) -> Expr<'b> {
    let chosen = x.binary(op, y);
    if cx.target.features.orders_denormals || chosen.ty() != Ty::F32 {
        return chosen;
    }
    let bits = chosen.bits();
    (bits & Ty::F32.infinity()).eq(0).select(bits & Ty::F32.sign_bit(), bits).bitcast(Ty::F32)
}

fn copy_sign<'b>(x: Expr<'b>, sign: Expr<'b>) -> Expr<'b> {
    (magnitude(x) | sign.bits() & sign.ty().sign_bit()).bitcast(x.ty())
}
