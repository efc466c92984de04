//! Hides the patterns that some driver's optimiser rewrites wrongly, mostly behind a zero that only the launch supplies.
//! Every device gets this, since it costs little and other drivers may share the faults.
//! Requires: memory lowered, and no pass after this one that simplifies.

use index_vec::{IndexVec, index_vec};

use crate::abi::SystemValue;
use crate::ir::{Expr, Function, Op, Ty, Value, eval};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, parameters: &mut Parameters) {
    let numbers = used_as_numbers(func);
    func.rewrite(|b, value, inst| {
        let (old, mut hide) = (b.expr(value), |x| hidden(x, parameters));
        // NVIDIA's driver takes `-x` for `x` in a nested minimum or maximum. It must still see a rotation's count,
        // and an index that unrolling makes constant.
        if let Some(x) = negated(old).filter(|_| numbers[value]) {
            return Some(hide(x.lit(0)) - x);
        }
        // NVIDIA's driver takes the low half from a conversion to 32 bits, which saturates.
        if (inst.op, inst.ty) == (Op::FToU, Ty::I64) {
            return Some(through_signed(old.arg(0)));
        }
        let indices = 0..inst.args.len();
        let new = indices.clone().any(|index| is_risky_operand(old, old.arg(index))).then(|| {
            let args = indices.map(|index| old.arg(index)).map(|x| if is_risky_operand(old, x) { hide(x) } else { x });
            b.emit(inst.op, inst.ty, &args.collect::<Vec<_>>())
        });
        match is_risky_result(old) {
            true => Some(hide(new.unwrap_or_else(|| b.emit_ids(inst.op, inst.ty, &inst.args)))),
            false => new,
        }
    });
}

/// Each rule says what the driver, NVIDIA's unless named, would do with the operand `x` of `user`.
fn is_risky_operand(user: Expr, x: Expr) -> bool {
    let (ty, is) = (x.ty(), |bits: u64| x.constant() == Some(bits));
    let is_negative = x.constant().is_some_and(|bits| bits & ty.sign_bit() != 0);
    let has_magnitude = |bits: u64| is(bits) || is(bits | ty.sign_bit());
    let has_operand = |op| (0..2).any(|index| user.arg(index).op() == op);
    let is_unit = |x: Expr| x.constant().is_some_and(|bits| eval::float_value(x.ty(), bits).abs() == 1.0);
    match user.op() {
        // Compute with the choice as with an integer, which has no negative zero.
        Op::Select if ty.is_float() => is(ty.sign_bit()) || is(0) && (1..3).any(|index| is_unit(user.arg(index))),
        Op::FNeg => matches!(x.op(), Op::SToF | Op::UToF),
        // Saturate a sum or a difference at 32 bits.
        Op::Select => ty == Ty::I64 && (is(0) || is(u64::MAX)),
        // Take a long's lowest bit for 1 if any bit is, where only that one counts.
        Op::Mul if ty == Ty::I64 && keeps_lowest_bit(x, 2) => true,
        Op::Mul | Op::And if ty == Ty::I64 && is_truth_value(x, 3) => true,
        // Multiply by a signed word.
        Op::Mul | Op::Shl => ty == Ty::I64 && x.constant().is_some() && has_factor(user, 1 << 31),
        // Fail to compile a test of whether a product overflows, such as `UINT_MAX / a < b` or `(ulong)a * b >> 32`.
        Op::UDiv => is(ty.mask()),
        Op::Eq | Op::ULt | Op::SLt if is_product(x, 3) && (0..2).any(|index| is_limit(user.arg(index))) => true,
        // Compare a multiple of a value wrongly with anything that it finds to be constant.
        Op::SLt if ty == Ty::I64 => may_be_multiple(x),
        // Miss the carry out of a narrow sum.
        Op::ULt | Op::SLt | Op::UMin | Op::UMax | Op::SMin | Op::SMax => {
            matches!(mask(x), Some(0xff | 0xffff)) && x.arg(0).op() == Op::Add
        }
        // Extend the sign first, if a computation comes down to a negation.
        Op::AShr if x.op() == Op::Shl => {
            !matches!(unmasked(x.arg(0)).op(), Op::Read(_) | Op::Extract(_) | Op::Parameter(_) | Op::LShr)
        }
        // Make a rotation of the two shifts.
        Op::Add | Op::Or | Op::Xor if x.op() == Op::AShr && has_operand(Op::Shl) => true,
        Op::Sub => x.op() == Op::LShr && has_operand(Op::Shl),
        // Give 0 for a 16-bit value with its bytes swapped.
        Op::Add | Op::Or | Op::Xor => {
            moves_a_byte(x, Op::LShr) && (0..2).any(|index| moves_a_byte(user.arg(index), Op::Shl))
        }
        // Count the sign extension of a narrow value.
        Op::PopCount => true,
        // Take a magnitude for at least zero, though it is NaN.
        Op::FLt | Op::FLe => (is(0) || is_negative) && (0..2).any(|index| may_be_magnitude(user.arg(index), 2)),
        // Saturate, which makes NaN 0.
        Op::FMax if is(0) => has_operand(Op::FMin) || has_operand(Op::Select),
        // Mesa: lose the sign of a zero, this one or one that is chosen as the other operand.
        Op::FMin | Op::FMax => x.constant().is_some_and(|bits| bits != 0),
        // Lavapipe: leave a quotient by zero undefined, and lose the sign of what can only be a zero or an infinity.
        Op::FMul | Op::FDiv => has_magnitude(0) || has_magnitude(ty.infinity()),
        Op::FAdd | Op::FSub | Op::Mad | Op::Fma => has_magnitude(ty.infinity()),
        _ => false,
    }
}

fn mask(x: Expr) -> Option<u64> {
    (x.op() == Op::And).then(|| x.arg(1).constant())?
}

fn unmasked(x: Expr) -> Expr {
    if x.op() == Op::And { x.arg(0) } else { x }
}

/// Whether a mask among the last few steps to `x` keeps its lowest bit without the next.
fn keeps_lowest_bit(x: Expr, steps: u32) -> bool {
    let within = |index| steps > 0 && keeps_lowest_bit(x.arg(index), steps - 1);
    mask(x).is_some_and(|mask| mask & 3 == 1) || matches!(x.op(), Op::And | Op::Or | Op::Xor) && (0..2).any(within)
}

/// Whether `x` is the first number that does not fit 0, 8, 16 or 32 bits, or the last that does.
fn is_limit(x: Expr) -> bool {
    x.constant().is_some_and(|bits| [0, 8, 16, 32].iter().any(|width| (1_u64 << width).wrapping_sub(bits) <= 1))
}

/// Whether `x` is some bits of a product of two variables.
fn is_product(x: Expr, steps: u32) -> bool {
    match x.op() {
        Op::Mul | Op::UMulHigh => x.arg(1).constant().is_none(),
        Op::And | Op::LShr | Op::AShr | Op::High | Op::ZExt => steps > 0 && is_product(x.arg(0), steps - 1),
        _ => false,
    }
}

/// Whether `x` is a condition as a number.
fn is_truth_value(x: Expr, steps: u32) -> bool {
    let within = |index| steps > 0 && is_truth_value(x.arg(index), steps - 1);
    match x.op() {
        Op::ZExt if x.arg(0).ty() == Ty::Bool => true,
        Op::ZExt | Op::SExt => within(0),
        Op::Select => (1..3).all(|index| within(index) || matches!(x.arg(index).constant(), Some(0 | 1))),
        Op::Or | Op::Xor => within(0) && (within(1) || x.arg(1).constant() == Some(1)),
        _ => false,
    }
}

fn may_be_magnitude(x: Expr, choices: u32) -> bool {
    let within = |index| choices > 0 && may_be_magnitude(x.arg(index), choices - 1);
    x.op() == Op::FAbs || x.op() == Op::Select && (1..3).any(within)
}

fn moves_a_byte(x: Expr, shift: Op) -> bool {
    unmasked(x).op() == shift && unmasked(x).arg(1).constant() == Some(8)
}

/// Whether the driver may find `x` to be a multiple of some value. A loop's counter, whose end it must see, is not.
fn may_be_multiple(x: Expr) -> bool {
    match x.op() {
        Op::Add if x.arg(1).constant().is_some() => may_be_multiple(x.arg(0)),
        op => matches!(op, Op::Mul | Op::Shl | Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Select),
    }
}

/// Whether `x` ends a chain of constant shifts and multiplications that comes to `factor`.
fn has_factor(x: Expr, factor: u64) -> bool {
    let step = match x.op() {
        Op::Mul => x.arg(1).constant(),
        Op::Shl => x.arg(1).constant().and_then(|count| 1_u64.checked_shl(count as u32)),
        _ => None,
    };
    let divides = |step: &u64| *step > 1 && factor.is_multiple_of(*step);
    step.filter(divides).is_some_and(|step| step == factor || has_factor(x.arg(0), factor / step))
}

fn is_risky_result(x: Expr) -> bool {
    match (x.op(), x.ty()) {
        // NVIDIA's driver skips a round trip through `half`, and mixes up long quotients in nested differences.
        (Op::FConvert, Ty::F16) | (Op::SDiv | Op::UDiv | Op::URem, Ty::I64) => true,
        // Lavapipe rounds once on the way through `double` to `float`, even with a `floor` or a `fabs` between.
        (Op::SToF | Op::UToF, Ty::F64) => x.arg(0).ty() == Ty::I64,
        _ => false,
    }
}

/// `x`, which the driver cannot know. A second hiding would cancel the first.
fn hidden<'b>(x: Expr<'b>, parameters: &mut Parameters) -> Expr<'b> {
    let zero = parameters.system(x.b, SystemValue::Zero).to(Ty::I32);
    if is_hidden(x, zero) { x } else { x.xor_word(zero) }
}

fn is_hidden(x: Expr, zero: Expr) -> bool {
    let bits = if matches!(x.op(), Op::Bitcast | Op::HalfFromBits) { x.arg(0) } else { x };
    let word = |x: Expr| if x.op() == Op::Concat { x.arg(0).op() } else { x.op() };
    bits.op() == Op::Xor && word(bits.arg(1)) == zero.op()
}

/// The values that serve for more than an index, or a count that is masked as that of a shift is.
fn used_as_numbers(func: &Function) -> IndexVec<Value, bool> {
    let is_index_step = |op| matches!(op, Op::Add | Op::Mul | Op::Shl | Op::LShr | Op::SExt);
    let mut pending: Vec<Value> = func.blocks.iter().flat_map(|block| block.terminator.values()).collect();
    for inst in func.instructions().map(|value| &func[value]) {
        match inst.op {
            Op::And if func.as_constant(inst.args[1]).is_some_and(|mask| mask < 64) => {}
            Op::Read(_) | Op::Write(_) => pending.extend(&inst.args[1..]),
            op if is_index_step(op) => {}
            _ => pending.extend(&inst.args),
        }
    }
    let mut numbers = index_vec![false; func.values.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut numbers[value], true) && is_index_step(func[value].op) {
            pending.extend(&func[value].args);
        }
    }
    numbers
}

/// The integer that `x` is the negation of.
fn negated(x: Expr) -> Option<Expr> {
    let has_all_ones = |x: Expr| x.arg(1).constant() == Some(x.ty().mask());
    let is_complement = |x: Expr| x.op() == Op::Xor && has_all_ones(x);
    match x.op() {
        Op::Sub if x.arg(0).constant() == Some(0) => Some(x.arg(1)),
        Op::Mul | Op::SDiv if has_all_ones(x) => Some(x.arg(0)),
        Op::Add if x.arg(1).constant() == Some(1) && is_complement(x.arg(0)) => Some(x.arg(0).arg(0)),
        _ => None,
    }
}

fn through_signed(x: Expr) -> Expr {
    let top_bit = 2_f64.powi(63);
    let is_large = x.ge(top_bit);
    is_large.select(x - top_bit, x).cast(Op::FToS, Ty::I64) | is_large.to(Ty::I64) << 63
}
