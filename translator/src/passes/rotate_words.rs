//! Rotates a `long` by a constant with one funnel shift for each of its words. A driver that sees two 64-bit shifts
//! and their union takes twice as many instructions, and hashes such as SHA-512 consist of little else.
//! Requires: simplified for the last time.
//! Ensures:  every rotation keeps its value.

use crate::ir::{Expr, Function, Op, Ty};

pub fn run(func: &mut Function) {
    func.rewrite(|b, value, inst| {
        let joins = inst.ty == Ty::I64 && matches!(inst.op, Op::Or | Op::Xor | Op::Add);
        let whole = joins.then(|| b.expr(value))?;
        let (x, count) = rotation(whole.arg(0), whole.arg(1)).or_else(|| rotation(whole.arg(1), whole.arg(0)))?;
        let swapped = x.high().concat(x.to(Ty::I32));
        let [low, high] = if count < 32 { [x, swapped] } else { [swapped, x] }.map(|pair| pair >> (count % 32));
        Some(low.to(Ty::I32).concat(high.to(Ty::I32)))
    });
}

/// `x` and `count`, if `right` is `x >> count` and `left` has the bits that this drops.
fn rotation<'b>(right: Expr<'b>, left: Expr<'b>) -> Option<(Expr<'b>, u64)> {
    let count_of = |shift: Expr, op| (shift.op() == op).then(|| shift.arg(1).constant())?;
    let (count, rest) = (count_of(right, Op::LShr)?, count_of(left, Op::Shl)?);
    ((1..64).contains(&count) && rest == 64 - count && right.arg(0).id == left.arg(0).id).then(|| (right.arg(0), count))
}
