//! Computes 8- and 16-bit integers in 32 bits, zero-extended. Small GPUs lack the narrow types, and large ones widen
//! them anyway.
//! Requires: memory lowered.
//! Ensures:  no value is `i8` or `i16`.

use index_vec::IndexVec;

use crate::ir::{Expr, Function, Op, Ty, Value};

fn is_narrow(ty: Ty) -> bool {
    matches!(ty, Ty::I8 | Ty::I16)
}

fn sign_extend(value: Expr, from: Ty) -> Expr {
    let unused = 32 - from.bits().min(32);
    (value << unused).shift_right(unused, true)
}

pub fn run(func: &mut Function) {
    let first_operand_types: IndexVec<Value, Ty> =
        func.values.iter().map(|inst| inst.args.first().map_or(Ty::Void, |&arg| func[arg].ty)).collect();
    func.values.iter_mut().filter(|inst| inst.op == Op::Param && is_narrow(inst.ty)).for_each(|inst| inst.ty = Ty::I32);
    func.replace_leaves(|op, ty| is_narrow(ty).then_some((op, Ty::I32)));
    func.rewrite(|b, value, inst| {
        let (op, from) = (inst.op, first_operand_types[value]);
        if !is_narrow(inst.ty) && !is_narrow(from) {
            return None;
        }
        let ty = if is_narrow(inst.ty) { Ty::I32 } else { inst.ty };
        let signed = matches!(op, Op::SExt | Op::SToF | Op::SLt | Op::SDiv | Op::SMin | Op::SMax | Op::AShr);
        let mut args: Vec<Expr> = inst.args.iter().map(|&arg| b.expr(arg)).collect();
        if signed && is_narrow(from) {
            let operands = if op == Op::AShr { 1 } else { 2 };
            args.iter_mut().take(operands).for_each(|arg| *arg = sign_extend(*arg, from));
        }
        let wide = match op {
            Op::Trunc | Op::ZExt | Op::SExt => args[0].resize(ty, signed),
            Op::Bitcast => args[0].cast(if ty == Ty::F16 { Op::HalfFromBits } else { Op::HalfBits }, ty),
            _ => b.emit(op, ty, &args),
        };
        let stays_in_range = matches!(op, Op::And | Op::Or | Op::Xor | Op::Select | Op::ZExt | Op::LShr)
            || matches!(op, Op::UDiv | Op::URem | Op::UMin | Op::UMax);
        Some(if is_narrow(inst.ty) && !stays_in_range { wide & inst.ty.mask() } else { wide })
    });
}
