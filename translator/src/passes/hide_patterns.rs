//! Hides the patterns that some driver's optimiser rewrites wrongly, mostly behind a zero that only the launch supplies.
//! Every device gets this, since it costs little and other drivers may share the faults.
//! Requires: memory lowered, and no pass after this one that simplifies.

use crate::abi::SystemValue;
use crate::ir::{Expr, Function, Op, Ty};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, parameters: &mut Parameters) {
    let mut is_only_a_count = index_vec::index_vec![true; func.values.len()];
    for inst in func.instructions().map(|value| &func[value]) {
        let masks_a_count = inst.op == Op::And && func.as_constant(inst.args[1]).is_some_and(|mask| mask < 64);
        inst.args.iter().for_each(|&arg| is_only_a_count[arg] &= masks_a_count);
    }
    func.blocks.iter().flat_map(|block| block.terminator.values()).for_each(|value| is_only_a_count[value] = false);

    func.rewrite(|b, value, inst| {
        let (op, ty, arg) = (inst.op, inst.ty, |index: usize| b.expr(inst.args[index]));
        let mut hide = |x| hidden(x, parameters);
        // NVIDIA's driver extends the sign before it negates, and takes `-x` for `x` in a nested minimum or maximum.
        // It still has to recognise the count of a rotation.
        if let Some(x) = negated(op, inst.args.len(), arg).filter(|_| !is_only_a_count[value]) {
            return Some(hide(x.lit(0)) - x);
        }
        let has_constant = |bits: u64| inst.args.iter().any(|&id| b.expr(id).constant() == Some(bits));
        let hidden_constants = match (op, ty) {
            // It saturates a sum at 32 bits.
            (Op::Select, Ty::I64) => has_constant(u64::MAX),
            // It multiplies by a signed word.
            (Op::Shl, Ty::I64) => arg(1).constant() == Some(31),
            (Op::Mul, Ty::I64) => has_constant(1 << 31),
            // Mesa loses the sign.
            (Op::FMin | Op::FMax, _) => has_constant(ty.sign_bit()),
            _ => false,
        };
        if hidden_constants {
            let args = inst.args.iter().map(|&id| b.expr(id)).map(|x| if x.constant().is_some() { hide(x) } else { x });
            return Some(b.emit(op, ty, &args.collect::<Vec<_>>()));
        }
        match (op, ty) {
            // NVIDIA's driver skips a round trip through `half`.
            (Op::FConvert, Ty::F16) => Some(hide(arg(0).cast(op, ty))),
            // Mesa rounds a long integer once on its way through `double`.
            (Op::FConvert, Ty::F32) if is_rounded_long(arg(0)) => Some(hide(arg(0)).cast(op, ty)),
            // NVIDIA's driver takes the low half from a conversion to 32 bits, which saturates.
            (Op::FToU, Ty::I64) if arg(0).ty() == Ty::F32 => Some(through_signed(arg(0))),
            _ => None,
        }
    });
}

/// `x`, which the driver cannot know.
fn hidden<'b>(x: Expr<'b>, parameters: &mut Parameters) -> Expr<'b> {
    let zero = parameters.system(x.b, SystemValue::Zero).to(Ty::I32);
    match x.ty() {
        Ty::F16 => (x.cast(Op::HalfBits, Ty::I32) ^ zero).cast(Op::HalfFromBits, Ty::F16),
        ty if ty.bytes() == 8 => (x.bits() ^ zero.concat(zero)).bitcast(ty),
        ty => (x.bits() ^ zero).bitcast(ty),
    }
}

/// The integer that an instruction negates.
fn negated<'b>(op: Op, operands: usize, arg: impl Fn(usize) -> Expr<'b>) -> Option<Expr<'b>> {
    let (x, y) = (operands == 2).then(|| (arg(0), arg(1)))?;
    let is_all_ones = |x: Expr| x.constant() == Some(x.ty().mask());
    match op {
        Op::Sub if x.constant() == Some(0) => Some(y),
        Op::Mul | Op::SDiv if is_all_ones(y) => Some(x),
        Op::Add if y.constant() == Some(1) && x.op() == Op::Xor && is_all_ones(x.arg(1)) => Some(x.arg(0)),
        _ => None,
    }
}

fn is_rounded_long(x: Expr) -> bool {
    matches!(x.op(), Op::SToF | Op::UToF) && (x.ty(), x.arg(0).ty()) == (Ty::F64, Ty::I64)
}

fn through_signed(x: Expr) -> Expr {
    let top_bit = 2_f64.powi(63);
    let is_large = x.ge(top_bit);
    is_large.select(x - top_bit, x).cast(Op::FToS, Ty::I64) | is_large.to(Ty::I64) << 63
}
