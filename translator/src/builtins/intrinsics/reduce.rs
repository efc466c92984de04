//! `llvm.vector.reduce`, which joins a vector's elements from the first to the last.

use super::floats::extreme;
use crate::builtins::any_width::Integer;
use crate::builtins::{Call, Context, Expansion};
use crate::ir::{Expr, Op, Ty};

pub fn expand<'b>(cx: Context<'b>, kind: &str, call: &Call<'_, 'b>) -> Expansion<'b> {
    if call.ty.is_float() {
        // A sum or product has a first value before the vector.
        let mut lanes = call.args.iter().flat_map(|arg| arg.lanes.iter().copied());
        let Some(first) = lanes.next().filter(|first| first.ty().is_float()) else { return Ok(None) };
        let join = |x: Expr<'b>, y| match kind {
            "fadd" => Ok(x + y),
            "fmul" => Ok(x * y),
            "fminimum" | "fmaximum" => extreme(cx, &kind[1..], x, y),
            _ => cx.call(kind, &[x, y]),
        };
        return lanes.try_fold(first, join).map(|all| Some(vec![all]));
    }
    let join: &dyn Fn(Integer<'b>, Integer<'b>) -> Integer<'b> = match kind {
        "add" => &|x, y| x.operate(Op::Add, &y),
        "mul" => &|x, y| x.operate(Op::Mul, &y),
        "and" => &|x, y| x.operate(Op::And, &y),
        "or" => &|x, y| x.operate(Op::Or, &y),
        "xor" => &|x, y| x.operate(Op::Xor, &y),
        "smin" | "umin" => &|x, y| x.min(&y, kind == "smin"),
        "smax" | "umax" => &|x, y| x.max(&y, kind == "smax"),
        _ => return Ok(None),
    };
    let all = call.arg(0)?.integers()?.into_iter().reduce(join);
    Ok(all.map(|all| if call.ty == Ty::Bool { vec![all.low().ne(0)] } else { all.limbs }))
}
