//! Makes the guard of a signed division against `MIN / -1` look at the divisor alone. A divisor that all work-items
//! share then stays so, and the driver works out its reciprocal once.
//! Requires: simplified.
//! Ensures:  every quotient keeps its value.

use crate::ir::{Expr, Function, Op};

pub fn run(func: &mut Function) {
    func.rewrite(|b, _, inst| {
        let x = (inst.op == Op::SDiv).then(|| b.expr(inst.args[0]))?;
        let (y, [is_zero, negates]) = guarded(x, b.expr(inst.args[1]))?;
        Some(negates.select(-x, x.binary(Op::SDiv, (is_zero | negates).select(y.lit(1), y))))
    });
}

/// `y`, and its tests for 0 and for -1, if `divisor` is `y == 0 | y == -1 & x == MIN ? 1 : y`.
fn guarded<'b>(x: Expr<'b>, divisor: Expr<'b>) -> Option<(Expr<'b>, [Expr<'b>; 2])> {
    let operands = |whole: Expr<'b>, op| (whole.op() == op).then(|| [whole.arg(0), whole.arg(1)]);
    let is = |test, value: Expr, bits| {
        operands(test, Op::Eq).is_some_and(|[left, right]| left.id == value.id && right.constant() == Some(bits))
    };
    let [is_harmful, one] = operands(divisor, Op::Select)?;
    let [is_zero, overflows] = operands(is_harmful, Op::Or)?;
    let [negates, is_least] = operands(overflows, Op::And)?;
    let (y, ty) = (divisor.arg(2), x.ty());
    let tests_fit = is(is_zero, y, 0) && is(negates, y, ty.mask()) && is(is_least, x, ty.sign_bit());
    (tests_fit && one.constant() == Some(1)).then_some((y, [is_zero, negates]))
}
