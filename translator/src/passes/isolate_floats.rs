//! Keeps NaNs, infinities and the sign of zero where the driver does not promise to.
//!
//! The hardware's instructions keep them. They are lost when the driver's optimiser takes `x - x` or `x * 0` for 0, or
//! `!(x < y)` for `x >= y`. So it is shown each instruction alone, with operands of which it knows nothing.
//! Requires: memory lowered, and no pass after this one that simplifies.
//! Ensures:  with float controls that cover an instruction, it does not change.

use crate::Features;
use crate::abi::SystemValue;
use crate::ir::{Expr, Function, Op, Ty};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, features: &Features, parameters: &mut Parameters) {
    let is_unsafe = |op: Op, ty: Ty| {
        let preserves = features.float_controls(ty).preserve_specials;
        ty.is_float() && !(preserves && (op.keeps_specials_by_mode() || features.extended_keeps_specials))
    };
    func.rewrite(|b, _, inst| {
        let args = inst.args.iter().map(|&arg| b.expr(arg));
        let mut types = args.clone().map(Expr::ty).chain([inst.ty]);
        if !computes(inst.op) || !types.any(|ty| is_unsafe(inst.op, ty)) {
            return None;
        }
        let zero = parameters.system(b, SystemValue::Zero).to(Ty::I32);
        // A different multiple for each operand, or the driver could still see that two are equal. None is the zero
        // itself, which would cancel one that hides a pattern.
        let hide = |(x, factor): (_, u32)| if Expr::is_normal_constant(x) { x } else { x.xor_word(zero * factor) };
        let args: Vec<Expr> = args.zip((3..).step_by(2)).map(hide).collect();
        Some(match (inst.op, inst.ty) {
            (Op::IsNan, _) => magnitude_bits(args[0]).ugt(args[0].ty().infinity()),
            (_, Ty::Bool) => (b.emit(inst.op, inst.ty, &args).to(Ty::I32) ^ zero).ne(0),
            _ => b.emit(inst.op, inst.ty, &args),
        })
    });
}

/// As opposed to moving or choosing bits.
fn computes(op: Op) -> bool {
    let moves = matches!(op, Op::Select | Op::Bitcast | Op::HalfBits | Op::HalfFromBits | Op::Extract(_));
    op.is_pure() && !moves && !matches!(op, Op::SToF | Op::UToF) || matches!(op, Op::Reduce(..))
}

fn magnitude_bits(x: Expr) -> Expr {
    let bits = if x.ty() == Ty::F16 { x.cast(Op::HalfBits, Ty::I32) } else { x.bits() };
    bits & (x.ty().mask() >> 1)
}
