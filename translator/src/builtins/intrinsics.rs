//! The LLVM intrinsics that clang emits for C's own constructs and for `__builtin_*`.

use super::{Argument, Call, Context, Expansion, integer};
use crate::error::{Result, unsupported};
use crate::ir::{Access, Expr, Op, Ty};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let Some(name) = call.name.strip_prefix("llvm.") else { return Ok(None) };
    let stem = name.split('.').next().unwrap_or(name);
    let (name, count, signed) = match stem {
        "memcpy" | "memmove" | "memset" => return transfer(cx, stem, call).map(|()| Some(Vec::new())),
        // A GPU has no trap; carrying on is one of the behaviours that reaching one allows.
        "trap" | "debugtrap" | "ubsantrap" | "donothing" | "prefetch" => return Ok(Some(Vec::new())),
        "bswap" => return call.lanewise(|args| Ok(args.first().map(|&x| swap_bytes(x)))),
        "fshl" | "fshr" => {
            return call.lanewise(|args| {
                let &[high, low, count] = args else { return Ok(None) };
                Ok(Some(integer::funnel_shift(high, low, count, stem == "fshl")))
            });
        }
        _ if name.contains(".with.overflow") => return with_overflow(stem, call.scalar(0)?, call.scalar(1)?),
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
        "powi" => ("pown", 2, false),
        "fabs" | "copysign" | "floor" | "ceil" | "trunc" | "rint" | "round" | "fma" | "sqrt" | "ldexp" | "pow"
        | "sin" | "cos" | "tan" | "exp" | "exp2" | "exp10" | "log" | "log2" | "log10" => (stem, call.args.len(), false),
        _ => unsupported!("the intrinsic `{}`", call.name),
    };
    let args =
        call.args.iter().take(count).map(|arg| Argument { signed, ..Argument::new(arg.lanes.clone()) }).collect();
    cx.expand(&Call { name, args, ..*call }).map(Some)
}

fn swap_bytes(x: Expr) -> Expr {
    let mut bytes = Expr::reinterpret(&[x], Ty::I8);
    bytes.reverse();
    Expr::join(&bytes, x.ty())
}

fn with_overflow<'b>(stem: &str, x: Expr<'b>, y: Expr<'b>) -> Expansion<'b> {
    Ok(Some(match stem {
        "uadd" => vec![x + y, (x + y).ult(x)],
        "usub" => vec![x - y, x.ult(y)],
        "umul" => vec![x * y, integer::mul_high(x, y, false).ne(0)],
        "sadd" => vec![x + y, (((x + y) ^ x) & ((x + y) ^ y)).lt(0)],
        "ssub" => vec![x - y, ((x ^ y) & ((x - y) ^ x)).lt(0)],
        "smul" => vec![x * y, integer::mul_high(x, y, true).ne(integer::sign_mask(x * y))],
        _ => return Ok(None),
    }))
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
