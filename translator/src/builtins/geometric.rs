//! The geometric functions.

use super::convert::{narrow_like, widen_half};
use super::math::call_library;
use super::{Call, Context, Expansion};
use crate::error::Result;
use crate::ir::{Expr, Op};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let name = call.name.strip_prefix("fast_").unwrap_or(call.name);
    if !matches!(name, "dot" | "cross" | "length" | "distance" | "normalize") || !call.operand_type().is_float() {
        return Ok(None);
    }
    let fast = name != call.name;
    let operands: Vec<Vec<Expr>> =
        call.args.iter().map(|arg| arg.lanes.iter().map(|&lane| widen_half(lane)).collect()).collect();
    let lanes = match (name, &operands[..]) {
        ("dot", [x, y]) => vec![dot(x, y)],
        ("cross", [x, y]) if x.len() >= 3 && y.len() >= 3 => {
            let minor = |i: usize, j: usize| x[i].ternary(Op::Mad, y[j], -(x[j] * y[i]));
            [minor(1, 2), minor(2, 0), minor(0, 1), x[0].lit(0.0)].into_iter().take(x.len()).collect()
        }
        ("length", [x]) => vec![length(cx, x, fast)?],
        ("distance", [x, y]) => vec![length(cx, &x.iter().zip(y).map(|(&x, &y)| x - y).collect::<Vec<_>>(), fast)?],
        ("normalize", [x]) if fast || cx.math.relaxed => {
            let square = dot(x, x);
            let scale = square.eq(0.0).select(square.lit(1.0), square.unary(Op::Rsqrt));
            x.iter().map(|&lane| lane * scale).collect()
        }
        ("normalize", [x]) => on_four_lanes(cx, "normalize", x)?.into_iter().take(x.len()).collect(),
        _ => return Ok(None),
    };
    Ok(Some(lanes.into_iter().map(|lane| narrow_like(cx, lane, call.ty)).collect()))
}

fn dot<'b>(x: &[Expr<'b>], y: &[Expr<'b>]) -> Expr<'b> {
    x.iter().zip(y).skip(1).fold(x[0] * y[0], |sum, (&x, &y)| x.ternary(Op::Mad, y, sum))
}

fn length<'b>(cx: Context<'b>, x: &[Expr<'b>], fast: bool) -> Result<Expr<'b>> {
    Ok(match x {
        [single] => single.unary(Op::FAbs),
        _ if fast => dot(x, x).unary(Op::Sqrt),
        _ => on_four_lanes(cx, "length", x)?[0],
    })
}

fn on_four_lanes<'b>(cx: Context<'b>, name: &str, x: &[Expr<'b>]) -> Result<Vec<Expr<'b>>> {
    let padding = std::iter::repeat_n(x[0].lit(0.0), 4_usize.saturating_sub(x.len()));
    call_library(cx, name, &x.iter().copied().chain(padding).collect::<Vec<_>>())
}
