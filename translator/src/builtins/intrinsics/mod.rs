//! The LLVM intrinsics that clang emits for C's own constructs and for `__builtin_*`.

mod floats;
mod reduce;

pub use floats::{as_int, extreme};

use super::any_width::functions as any_width;
use super::{Argument, Call, Context, Expansion, integer};
use crate::error::{Result, unsupported};
use crate::ir::{Access, Expr, Op, Ty};

/// The maths functions that LLVM and OpenCL name alike.
const MATHS: &str = "fabs copysign floor ceil trunc rint round fma sqrt pow sin cos tan asin acos atan atan2 sinh cosh \
    tanh exp exp2 exp10 log log2 log10";

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let Some(name) = call.name.strip_prefix("llvm.") else { return Ok(None) };
    let stem = name.split('.').next().unwrap_or(name);
    let lanes = match built_in(name, stem) {
        Some((name, count, signed)) => {
            let args = call.args.iter().take(count).map(|arg| Argument { signed, ..arg.clone() }).collect();
            cx.try_expand(&Call { name, args, ..*call })?
        }
        None => compute(cx, name, stem, call)?,
    };
    if lanes.is_none() {
        unsupported!("the intrinsic `{}`", call.name);
    }
    Ok(lanes)
}

/// The built-in that does the same, how many of the arguments it takes, and whether they are signed.
fn built_in<'n>(name: &str, stem: &'n str) -> Option<(&'n str, usize, bool)> {
    Some(match stem {
        _ if name.contains(".with.overflow") => return None,
        "fmuladd" => ("mad", 3, false),
        "ctlz" => ("clz", 1, false),
        "cttz" => ("ctz", 1, false),
        "ctpop" => ("popcount", 1, false),
        "bitreverse" => ("bit_reverse", 1, false),
        "abs" => ("abs", 1, true),
        "smax" | "smin" | "umax" | "umin" => (&stem[1..], 2, stem.starts_with('s')),
        "sadd" | "uadd" => ("add_sat", 2, stem.starts_with('s')),
        "ssub" | "usub" => ("sub_sat", 2, stem.starts_with('s')),
        "minnum" => ("fmin", 2, false),
        "maxnum" => ("fmax", 2, false),
        "nearbyint" | "roundeven" => ("rint", 1, false),
        _ => (MATHS.split(' ').find(|known| *known == stem)?, 3, false),
    })
}

fn compute<'b>(cx: Context<'b>, name: &str, stem: &str, call: &Call<'_, 'b>) -> Expansion<'b> {
    let is_plain = !call.has_odd_widths() && call.operand_type().is_int();
    match stem {
        "memcpy" | "memmove" | "memset" => transfer(cx, stem, call).map(|()| Some(Vec::new())),
        // A GPU has no trap; carrying on is one of the behaviours that reaching one allows.
        "trap" | "debugtrap" | "ubsantrap" | "donothing" | "prefetch" | "assume" => Ok(Some(Vec::new())),
        "bswap" if is_plain => call.lanewise(|args| Ok(args.first().map(|&x| integer::swap_bytes(x)))),
        "fshl" | "fshr" if is_plain => call.lanewise(|args| {
            let &[high, low, count] = args else { return Ok(None) };
            Ok(Some(integer::funnel_shift(high, low, count, stem == "fshl")))
        }),
        "bswap" | "fshl" | "fshr" | "scmp" | "ucmp" | "sshl" | "ushl" => {
            any_width::lanewise(call, |args| any_width::intrinsic(stem, args))
        }
        // The answer for an unknown object, which depends on whether a lower or an upper bound is asked for.
        "objectsize" => Ok(Some(vec![call.scalar(1)?.select(cx.b.constant(call.ty, 0), -1)])),
        "ptrmask" => {
            let pointer = call.scalar(0)?;
            Ok(Some(vec![pointer.offset(-(pointer & !call.scalar(1)?.resize(Ty::I64, true)))]))
        }
        // `FLT_ROUNDS`: to nearest.
        _ if name == "get.rounding" => Ok(Some(vec![cx.b.u32(1)])),
        _ if name.contains(".with.overflow") => with_overflow(stem, call),
        _ if let Some(kind) = name.strip_prefix("vector.reduce.") => {
            reduce::expand(cx, kind.split('.').next().unwrap_or(kind), call)
        }
        _ => floats::expand(cx, stem, call),
    }
}

/// Gives all of the wrapped results, then for each whether it overflowed.
fn with_overflow<'b>(stem: &str, call: &Call<'_, 'b>) -> Expansion<'b> {
    let op = match stem {
        "sadd" | "uadd" => Op::Add,
        "ssub" | "usub" => Op::Sub,
        "smul" | "umul" => Op::Mul,
        _ => return Ok(None),
    };
    let (signed, mut results, mut flags) = (stem.starts_with('s'), Vec::new(), Vec::new());
    for (x, y) in call.arg(0)?.integers()?.iter().zip(&call.arg(1)?.integers()?) {
        if call.has_odd_widths() {
            let (result, overflows) = x.overflowing(op, y, signed);
            results.extend(result.limbs);
            flags.push(overflows);
        } else {
            results.push(x.low().binary(op, y.low()));
            flags.push(overflows(op, x.low(), y.low(), signed));
        }
    }
    Ok(Some([results, flags].concat()))
}

fn overflows<'b>(op: Op, x: Expr<'b>, y: Expr<'b>, signed: bool) -> Expr<'b> {
    match (op, signed) {
        (Op::Add, false) => (x + y).ult(x),
        (Op::Add, true) => (((x + y) ^ x) & ((x + y) ^ y)).lt(0),
        (Op::Sub, false) => x.ult(y),
        (Op::Sub, true) => ((x ^ y) & ((x - y) ^ x)).lt(0),
        (_, false) => integer::mul_high(x, y, false).ne(0),
        (_, true) => integer::mul_high(x, y, true).ne(integer::sign_mask(x * y)),
    }
}

fn transfer<'b>(cx: Context<'b>, name: &str, call: &Call<'_, 'b>) -> Result<()> {
    let b = cx.b;
    let access = |index: usize| call.arg(index).map(|arg| Access::new(arg.space, arg.align));
    let (to, from, length) = (call.scalar(0)?, call.scalar(1)?, call.scalar(2)?.to(Ty::I64));
    let (to_access, from_access) = (access(0)?, access(1)?);
    match name {
        "memset" => drop(b.emit(Op::Fill(to_access), Ty::Void, &[to, from, length])),
        "memcpy" => drop(b.emit(Op::Copy(to_access, from_access), Ty::Void, &[to, from, length])),
        _ => b.for_range(b.u64(0), length, b.u64(1), |step| {
            let index = to.ult(from).select(step, length - 1 - step);
            b.store(to_access.at(1), to.offset(index), b.load(from_access.at(1), Ty::I8, from.offset(index)));
        }),
    }
    Ok(())
}
