//! Drops the divisions of a value that is always below its divisor, as a work-item's id often is. Shader compilers
//! make no use of the work-group's size there, where those for OpenCL do.
//! Requires: inputs lowered.

use crate::analysis::bounds::{Bounds, Dispatches};
use crate::ir::{Function, Op};

pub fn run(func: &mut Function, dispatches: Dispatches) {
    let bounds = Bounds::of(func, dispatches);
    func.rewrite(|b, value, inst| {
        let whole = matches!(inst.op, Op::UDiv | Op::SDiv | Op::URem).then(|| b.expr(value))?;
        let (dividend, divisor) = (whole.arg(0), whole.arg(1).constant()?);
        let vanishes = bounds.most(dividend.id) < divisor && divisor < inst.ty.sign_bit();
        vanishes.then(|| if inst.op == Op::URem { dividend } else { dividend.lit(0) })
    });
}
