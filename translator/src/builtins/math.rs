//! The maths functions: the library's accurate ones, and the hardware's approximations.

use std::f64::consts::{LN_2, LOG2_10, LOG2_E, LOG10_2};

use super::convert::{narrow_like, widen_half};
use super::{Call, Callee, Context, Expansion};
use crate::Fma;
use crate::error::{Result, invalid};
use crate::ir::{Access, Expr, Op, Space, Ty};

/// The functions that give a second result through a pointer.
const WITH_POINTER: [&str; 6] = ["fract", "modf", "sincos", "frexp", "remquo", "lgamma_r"];

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    match call.name {
        "__clinker_exact_hardware_f64" => Ok(Some(vec![cx.b.u32(cx.target.features.exact_double_divide_sqrt.into())])),
        "__clinker_accurate_exp2" => Ok(Some(vec![cx.b.u32(cx.target.features.accurate_exp2.into())])),
        "__clinker_accurate_sqrt" => Ok(Some(vec![cx.b.u32(cx.target.features.accurate_sqrt.into())])),
        _ if !call.operand_type().is_float() => Ok(None),
        name if WITH_POINTER.contains(&name) => with_pointer(cx, call),
        name => call.lanewise(|args| scalar(cx, name, args)),
    }
}

/// The built-in `name` on scalars, where it is known to exist.
pub fn call_function<'b>(cx: Context<'b>, name: &str, args: &[Expr<'b>]) -> Result<Expr<'b>> {
    let Some(result) = scalar(cx, name, args)? else { invalid!("`{name}` does not take these arguments") };
    Ok(result)
}

fn scalar<'b>(cx: Context<'b>, name: &str, args: &[Expr<'b>]) -> Result<Option<Expr<'b>>> {
    let ty = args[0].ty();
    if ty == Ty::F16 && library_function(cx, name, ty)?.is_none() {
        if let ("fma", &[x, y, z]) = (name, args) {
            return Ok(Some(half_fma(cx, x, y, z)));
        }
        let result = scalar(cx, name, &args.iter().map(|&arg| widen_half(arg)).collect::<Vec<_>>())?;
        return Ok(result.map(|result| narrow_like(cx, result, ty)));
    }
    if let Some(name) = name.strip_prefix("__clinker_") {
        return Ok(native(name.trim_end_matches("_f64"), args));
    }
    let plain = name.strip_prefix("native_").or(name.strip_prefix("half_")).unwrap_or(name);
    let exact = cx.math.exact_divide_sqrt && ty == Ty::F32 && matches!(name, "divide" | "sqrt");
    let relaxed = cx.math.relaxed && !exact && (cx.target.features.accurate_exp2 || !plain.starts_with("exp"));
    if ty == Ty::F32
        && (name.starts_with("native_") || relaxed)
        && let Some(result) = native(plain, args)
    {
        return Ok(Some(result));
    }
    let name = match (plain, args) {
        ("fma", &[x, y, z]) if cx.target.features.float_controls(ty).fma != Fma::None => {
            return Ok(Some(x.ternary(Op::Fma, y, z)));
        }
        ("recip", &[x]) => return scalar(cx, "divide", &[x.lit(1.0), x]),
        ("fma", _) => "soft_fma",
        ("divide", _) if exact => "exact_divide",
        ("sqrt", _) if exact => "exact_sqrt",
        _ => plain,
    };
    let Some(callee) = library_function(cx, name, ty)? else { return Ok(None) };
    Ok(callee.call(cx.b, args)?.first().copied())
}

fn native<'b>(name: &str, args: &[Expr<'b>]) -> Option<Expr<'b>> {
    Some(match (name, args) {
        ("divide", &[x, y]) => x.binary(Op::FDiv, y),
        ("recip", &[x]) => x.lit(1.0).binary(Op::FDiv, x),
        ("sqrt", &[x]) => x.unary(Op::Sqrt),
        ("rsqrt", &[x]) => x.unary(Op::Rsqrt),
        ("sin", &[x]) => x.unary(Op::Sin),
        ("cos", &[x]) => x.unary(Op::Cos),
        ("tan", &[x]) => x.unary(Op::Sin).binary(Op::FDiv, x.unary(Op::Cos)),
        ("exp2", &[x]) => x.unary(Op::Exp2),
        ("exp", &[x]) => (x * LOG2_E).unary(Op::Exp2),
        ("exp10", &[x]) => (x * LOG2_10).unary(Op::Exp2),
        ("log2", &[x]) => x.unary(Op::Log2),
        ("log", &[x]) => x.unary(Op::Log2) * LN_2,
        ("log10", &[x]) => x.unary(Op::Log2) * LOG10_2,
        ("powr", &[x, y]) => (x.unary(Op::Log2) * y).unary(Op::Exp2),
        _ => return None,
    })
}

/// In 32 bits the product is exact. The sum is rounded to odd, so that rounding it to 16 bits is rounding once.
fn half_fma<'b>(cx: Context<'b>, x: Expr<'b>, y: Expr<'b>, z: Expr<'b>) -> Expr<'b> {
    let (product, addend) = (widen_half(x) * widen_half(y), widen_half(z));
    let sum = product + addend;
    let addend_part = sum - product;
    let error = (product - (sum - addend_part)) + (addend - addend_part);
    let towards_zero = sum.bits() - ((error.bits() ^ sum.bits()) >> 31);
    narrow_like(cx, error.unary(Op::FAbs).gt(0.0).select((towards_zero | 1).bitcast(Ty::F32), sum), Ty::F16)
}

fn library_function(cx: Context, name: &str, ty: Ty) -> Result<Option<Callee>> {
    cx.linker.library_function(&format!("{name}_{ty}"))
}

/// The library's `name` for the type of the first argument. It has at least one result.
pub fn call_library<'b>(cx: Context<'b>, name: &str, args: &[Expr<'b>]) -> Result<Vec<Expr<'b>>> {
    match library_function(cx, name, args[0].ty())? {
        Some(callee) if !callee.results.is_empty() => callee.call(cx.b, args),
        _ => invalid!("`{name}` does not take {}", args[0].ty()),
    }
}

/// The library writes to private memory, from where the second result is copied to any address space.
fn with_pointer<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let b = cx.b;
    let second = if matches!(call.name, "frexp" | "remquo" | "lgamma_r") { Ty::I32 } else { call.ty };
    let target = call.arg(call.args.len().max(2) - 1)?;
    let mut offsets = (0_u32..).step_by(second.bytes().max(1) as usize);
    call.lanewise(|args| {
        let slot = b.slot(8, 8);
        let inputs = args[..args.len() - 1].iter().map(|&arg| widen_half(arg));
        let mut result = call_library(cx, call.name, &inputs.chain([slot]).collect::<Vec<_>>())?[0];
        let stored = b.load(Access::new(Space::Private, 8), if second == Ty::F16 { Ty::F32 } else { second }, slot);
        let pointer = target.lane(0).offset(offsets.next().unwrap_or(0));
        b.store(Access::new(target.space, second.bytes()), pointer, narrow_like(cx, stored, second));
        if (call.name, call.ty) == ("fract", Ty::F16) {
            let below_one = 1.0 - 0.5_f64.powi(11);
            result = result.gt(below_one).select(result.lit(below_one), result);
        }
        Ok(Some(narrow_like(cx, result, call.ty)))
    })
}
