//! Simplifies the quotients and remainders of values that are known to be small, as those of a work-item's id are.
//! Shader compilers make no use of the work-group's size there, where those for OpenCL do.
//! Requires: memory lowered.
//! Ensures:  what was replaced is unused.

use crate::analysis::bounds::{Bounds, Dispatches};
use crate::ir::{Expr, Function, Op};

/// Tells whether anything changed.
pub fn run(func: &mut Function, dispatches: Dispatches) -> bool {
    let (bounds, mut changed) = (Bounds::of(func, dispatches), false);
    func.rewrite(|b, value, _| {
        let whole = b.expr(value);
        let (dividend, divisor) = divisor_of(whole).map(|divisor| (whole.arg(0), divisor))?;
        let is_remainder = matches!(whole.op(), Op::URem | Op::And);
        let simpler = if bounds.most(dividend.id) < divisor {
            if is_remainder { dividend } else { dividend.lit(0) }
        } else {
            // Indices at constant distances then share one division.
            let (rest, addend) = separate_addend(&bounds, dividend, divisor)?;
            rest.binary(whole.op(), whole.arg(1)) + if is_remainder { addend % divisor } else { addend / divisor }
        };
        changed = true;
        Some(simpler)
    });
    changed
}

/// The positive constant that `x` is a quotient or a remainder by.
fn divisor_of(x: Expr) -> Option<u64> {
    let divisor = match x.op() {
        Op::UDiv | Op::SDiv | Op::URem => x.arg(1).constant()?,
        Op::LShr => 1_u64.checked_shl(x.arg(1).constant()?.try_into().ok()?)?,
        Op::And => x.arg(1).constant()?.checked_add(1).filter(|divisor| divisor.is_power_of_two())?,
        _ => return None,
    };
    (x.ty().is_int() && (1..x.ty().sign_bit()).contains(&divisor)).then_some(divisor)
}

/// `x` as a sum with a constant, if the remainders of the two never add up to `divisor`.
fn separate_addend<'b>(bounds: &Bounds, x: Expr<'b>, divisor: u64) -> Option<(Expr<'b>, u64)> {
    let is_natural_sum = x.op() == Op::Add && bounds.most(x.id) < x.ty().sign_bit();
    let (rest, addend) = is_natural_sum.then(|| Some((x.arg(0), x.arg(1).constant()?)))??;
    let even_bits = match rest.op() {
        Op::Mul => rest.arg(1).constant().map_or(0, u64::trailing_zeros),
        Op::Shl => rest.arg(1).constant().map_or(0, |count| count as u32),
        _ => 0,
    };
    (addend % divisor < 1 << even_bits.min(divisor.trailing_zeros())).then_some((rest, addend))
}
