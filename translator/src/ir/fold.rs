//! Algebraic simplification of single instructions, applied whenever one is built.
//!
//! Each rule looks a bounded way into its operands and gives something strictly simpler or more canonical: constants
//! go to the right and to the outside.

use smallvec::SmallVec;

use super::{Builder, Expr, Op, Range, Ty, Value, eval};

/// Ill-typed instructions, which invalid input can ask for, are left for the verifier to report.
pub fn simplify<'b>(b: &'b Builder, op: Op, ty: Ty, args: &[Value]) -> Option<Expr<'b>> {
    if args.is_empty() || !op.is_pure() {
        return None;
    }
    let args: SmallVec<[Expr; 3]> = args.iter().map(|&id| b.expr(id)).collect();
    let types: SmallVec<[Ty; 3]> = args.iter().map(|arg| arg.ty()).collect();
    if !super::signature::arithmetic_fits(op, ty, &types) {
        return None;
    }
    if op == Op::Select {
        return select(args[0], args[1], args[2]);
    }
    if let Some(index) = args.iter().position(|arg| arg.op() == Op::Undef) {
        if args.len() == 1 && op == Op::Bitcast {
            return Some(b.leaf(Op::Undef, ty));
        }
        // Drivers let an undefined operand poison the whole result, though C may use just the defined bits of it.
        let mut args = args;
        args[index] = b.constant(types[index], 0);
        return Some(b.emit(op, ty, &args));
    }
    if let Some(bits) = args.iter().map(|arg| arg.constant()).collect::<Option<SmallVec<[u64; 3]>>>() {
        return eval::evaluate(op, ty, types[0], &bits).map(|bits| b.constant(ty, bits));
    }
    match args[..] {
        [x] => unary(op, ty, x),
        [x, y] if op.is_commutative() && x.constant().is_some() => Some(b.emit(op, ty, &[y, x])),
        [x, y] => y.constant().and_then(|constant| with_constant(op, x, constant)).or_else(|| binary(op, x, y)),
        _ => None,
    }
}

/// The operands of `x`, if it is `op` with a constant on the right.
fn split(x: Expr, op: Op) -> Option<(Expr, u64)> {
    let left = (x.op() == op).then(|| x.arg(0))?;
    Some((left, x.arg(1).constant().filter(|_| left.ty() == x.ty())?))
}

fn operand_of(x: Expr, op: Op) -> Option<Expr> {
    (x.op() == op).then(|| x.arg(0))
}

/// The bits of `x` that may be set.
fn possible_bits(x: Expr, depth: u32) -> u64 {
    Range::within(&x.b.func(), x.id, depth).bits
}

fn unary(op: Op, ty: Ty, x: Expr) -> Option<Expr> {
    match (op, x.op()) {
        (Op::Bitcast | Op::FConvert, _) if x.ty() == ty => Some(x),
        (Op::Bitcast, Op::Bitcast) => Some(x.arg(0).bitcast(ty)),
        (Op::FNeg, Op::FNeg) | (Op::HalfFromBits, Op::HalfBits) => Some(x.arg(0)),
        (Op::Trunc, Op::ZExt | Op::Trunc | Op::Concat) | (Op::ZExt | Op::SExt, Op::ZExt) => Some(x.arg(0).to(ty)),
        (Op::Trunc | Op::SExt, Op::SExt) => Some(x.arg(0).resize(ty, true)),
        (Op::SExt, Op::Input(..)) => Some(x.to(ty)),
        (Op::High, Op::Concat) => Some(x.arg(1)),
        (Op::High, Op::ZExt) => Some(x.b.u32(0)),
        _ => None,
    }
}

fn with_constant(op: Op, x: Expr, constant: u64) -> Option<Expr> {
    let (b, ty) = (x.b, x.ty());
    let boolean = |value: bool| b.constant(Ty::Bool, value.into());
    match (op, constant) {
        (Op::Add | Op::PtrAdd | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr, 0) => return Some(x),
        (Op::Mul | Op::SDiv, 1) => return Some(x),
        (Op::Mul, 0) => return Some(x.lit(0)),
        (Op::Sub, _) => return Some(x + constant.wrapping_neg()),
        (Op::UDiv, _) if constant.is_power_of_two() => return Some(x >> constant.trailing_zeros()),
        (Op::URem, _) if constant.is_power_of_two() => return Some(x & (constant - 1)),
        (Op::Or, _) if constant == ty.mask() => return Some(x.lit(constant)),
        (Op::And, _) => match possible_bits(x, 3) {
            possible if possible & constant == 0 => return Some(x.lit(0)),
            possible if possible & !constant == 0 => return Some(x),
            _ => {}
        },
        (Op::LShr, 1..64) if possible_bits(x, 3) >> constant == 0 => return Some(x.lit(0)),
        (Op::LShr, 32) if ty == Ty::I64 => return Some(x.high().to(ty)),
        (Op::Eq, _) if ty == Ty::Bool => return Some(x ^ (constant ^ 1)),
        (Op::ULt, _) if possible_bits(x, 2) < constant => return Some(boolean(true)),
        (Op::Eq, 0) if matches!(x.op(), Op::Slot(_) | Op::Variable(_)) => return Some(boolean(false)),
        (Op::FMul | Op::LooseMul | Op::FDiv, _) if eval::float_value(ty, constant) == 1.0 => return Some(x),
        _ => {}
    }
    if let (Op::Add | Op::PtrAdd | Op::Mul | Op::And | Op::Or | Op::Xor, Some((inner, first))) = (op, split(x, op)) {
        return Some(inner.binary(op, eval::evaluate(op, ty, ty, &[first, constant])?));
    }
    // An index's constant part moves out to the end of the address, where neighbouring accesses show as such.
    if let (Op::Mul, Ty::I64, Some((inner, addend))) = (op, ty, split(x, Op::Add)) {
        return (inner.op() != Op::Add).then(|| inner * constant + addend.wrapping_mul(constant));
    }
    if matches!(op, Op::Eq | Op::SLt | Op::ULt) {
        let (condition, yes, no) = two_valued(x)?;
        let [yes, no] = [yes, no].map(|bits| eval::evaluate(op, Ty::Bool, ty, &[bits, constant]) == Some(1));
        return Some(condition.select(boolean(yes), boolean(no)));
    }
    None
}

/// The condition that chooses `x`, and its values for true and false.
fn two_valued(x: Expr) -> Option<(Expr, u64, u64)> {
    match x.op() {
        Op::ZExt if x.arg(0).ty() == Ty::Bool => Some((x.arg(0), 1, 0)),
        Op::SExt if x.arg(0).ty() == Ty::Bool => Some((x.arg(0), x.ty().mask(), 0)),
        Op::Select => Some((x.arg(0), x.arg(1).constant()?, x.arg(2).constant()?)),
        _ => None,
    }
}

fn binary<'b>(op: Op, x: Expr<'b>, y: Expr<'b>) -> Option<Expr<'b>> {
    if x.id == y.id {
        match op {
            Op::And | Op::Or => return Some(x),
            Op::Sub | Op::Xor => return Some(x.lit(0)),
            Op::Eq | Op::ULt | Op::SLt | Op::FLt => return Some(x.b.constant(Ty::Bool, (op == Op::Eq).into())),
            _ => {}
        }
    }
    let is_nan = |x: Expr| x.constant().is_some_and(|bits| eval::float_value(x.ty(), bits).is_nan());
    match op {
        Op::FEq | Op::FLt | Op::FLe if is_nan(x) || is_nan(y) => Some(x.b.constant(Ty::Bool, 0)),
        // A 64-bit division is a subroutine, and small values often have 64 bits only because `size_t` does.
        Op::UDiv | Op::URem if x.ty() == Ty::I64 && (possible_bits(x, 4) | possible_bits(y, 4)) >> 32 == 0 => {
            Some(x.to(Ty::I32).binary(op, y.to(Ty::I32)).to(Ty::I64))
        }
        Op::Concat if y.constant() == Some(0) => Some(x.to(Ty::I64)),
        Op::Concat => operand_of(x, Op::Trunc).filter(|whole| Some(whole.id) == operand_of(y, Op::High).map(|e| e.id)),
        Op::PtrAdd => {
            let (index, constant) = split(y, Op::Add).filter(|(index, _)| index.op() != Op::Add)?;
            Some(x.offset(index).offset(constant))
        }
        Op::Eq | Op::ULt | Op::SLt if x.op() == y.op() && matches!(x.op(), Op::ZExt | Op::SExt) => {
            let (narrow_x, narrow_y) = (x.arg(0), y.arg(0));
            let op = if op == Op::SLt && x.op() == Op::ZExt { Op::ULt } else { op };
            let both_words = narrow_x.ty() == Ty::I32 && narrow_y.ty() == Ty::I32;
            both_words.then(|| x.b.emit(op, Ty::Bool, &[narrow_x, narrow_y]))
        }
        // C's conditions are integers; joined as booleans they stay in the device's predicate registers.
        Op::And | Op::Or | Op::Xor if x.op() == y.op() && matches!(x.op(), Op::ZExt | Op::SExt) => {
            let both_boolean = x.arg(0).ty() == Ty::Bool && y.arg(0).ty() == Ty::Bool;
            both_boolean.then(|| x.arg(0).binary(op, y.arg(0)).cast(x.op(), x.ty()))
        }
        Op::Or => vector_select(x, y).or_else(|| vector_select(y, x)),
        _ => None,
    }
}

/// Clang spells `?:` on vectors as `yes & mask | no & ~mask`.
fn vector_select<'b>(chosen: Expr<'b>, other: Expr<'b>) -> Option<Expr<'b>> {
    let (yes, no) = (operand_of(chosen, Op::And)?, operand_of(other, Op::And)?);
    let (mask, inverse) = (chosen.arg(1), split(other.arg(1), Op::Xor)?);
    let condition = operand_of(mask, Op::SExt).filter(|condition| condition.ty() == Ty::Bool)?;
    (inverse.0.id == mask.id && inverse.1 == mask.ty().mask()).then(|| condition.select(yes, no))
}

fn select<'b>(condition: Expr<'b>, yes: Expr<'b>, no: Expr<'b>) -> Option<Expr<'b>> {
    if condition.constant() == Some(1) || yes.id == no.id || no.op() == Op::Undef {
        return Some(yes);
    }
    if condition.constant() == Some(0) || condition.op() == Op::Undef || yes.op() == Op::Undef {
        return Some(no);
    }
    if let Some((inverse, 1)) = split(condition, Op::Xor) {
        return Some(inverse.select(no, yes));
    }
    match (yes.ty(), yes.constant(), no.constant()) {
        (Ty::Bool, Some(1), _) => Some(condition | no),
        (Ty::Bool, Some(_), _) => Some(!condition & no),
        (Ty::Bool, _, Some(1)) => Some(!condition | yes),
        (Ty::Bool, _, Some(_)) => Some(condition & yes),
        _ => None,
    }
}
