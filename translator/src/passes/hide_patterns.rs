//! Hides the patterns that the driver's optimiser rewrites wrongly, mostly behind a zero that only the launch supplies.
//! Each rule serves one [`Quirk`], which tells the fault.
//! Requires: memory lowered, and no pass after this one that simplifies.
//! Ensures:  without those quirks, nothing changes.

use index_vec::{IndexVec, index_vec};

use crate::Quirk::*;
use crate::Quirks;
use crate::abi::SystemValue;
use crate::ir::cfg::Cfg;
use crate::ir::{Builder, Expr, Function, Op, Ty, Value, eval};
use crate::parameters::Parameters;
use crate::write::arithmetic::extended_instruction;

pub fn run(func: &mut Function, quirks: Quirks, parameters: &mut Parameters) {
    // The driver must still see a rotation's count, and an index that unrolling makes constant.
    let numbers = quirks.has(NegationInMinMax).then(|| used_as_numbers(func));
    func.rewrite(|b, value, inst| {
        let (old, mut hide) = (b.expr(value), |x| hidden(x, parameters));
        if let Some(x) = numbers.as_ref().filter(|numbers| numbers[value]).and_then(|_| negated(old)) {
            return Some(hide(x.lit(0)) - x);
        }
        match (inst.op, inst.ty) {
            (Op::FToU, Ty::I64) if quirks.has(FloatToUlong) => return Some(through_signed(old.arg(0))),
            (Op::FTrunc | Op::Rint, Ty::F64) if quirks.has(DoubleRounding) => {
                return Some(rounded(inst.op, old.arg(0)));
            }
            (Op::UToF, Ty::F32) if quirks.has(UnsignedToFloat) && old.arg(0).ty() == Ty::I32 => {
                let [high, low] = [old.arg(0) >> 16, old.arg(0) & 0xffff].map(|half| half.cast(Op::SToF, Ty::F32));
                return Some(high * 65536.0 + low);
            }
            (Op::Log2, _) if quirks.has(LogarithmOfZero) => {
                let (x, is_tiny) = (old.arg(0), old.arg(0).unary(Op::FAbs).lt(f64::from(f32::MIN_POSITIVE)));
                return Some(is_tiny.select(x.lit(f64::NEG_INFINITY), x.unary(Op::Log2)));
            }
            (Op::FDiv, _) if quirks.has(ZeroOrInfiniteOperand) => return Some(blind_quotient(old, parameters)),
            _ => {}
        }
        let (args, is_risky) = ((0..inst.args.len()).map(|index| old.arg(index)), |x| is_risky_operand(quirks, old, x));
        let new = args.clone().any(is_risky).then(|| {
            b.emit(inst.op, inst.ty, &args.map(|x| if is_risky(x) { hide(x) } else { x }).collect::<Vec<_>>())
        });
        match is_risky_result(quirks, old) {
            true => Some(hide(new.unwrap_or_else(|| b.emit_ids(inst.op, inst.ty, &inst.args)))),
            false => new,
        }
    });
    if quirks.has(AddedZero) {
        zeros_on_edges(func, parameters);
    }
}

/// A sum's first zero is hidden once, before its loop.
fn zeros_on_edges(func: &mut Function, parameters: &mut Parameters) {
    let blocks = Cfg::of(func).order;
    let b = Builder::new(std::mem::take(func));
    for block in blocks {
        let mut terminator = b.func_mut().take_terminator(block);
        b.switch_to(block);
        for value in terminator.values_mut().filter(|value| is_float_zero(b.expr(**value))) {
            *value = hidden(b.expr(*value), parameters).id;
        }
        b.func_mut().blocks[block].terminator = terminator;
    }
    *func = b.finish();
}

fn is_float_zero(x: Expr) -> bool {
    x.ty().is_float() && x.constant().is_some_and(|bits| bits & !x.ty().sign_bit() == 0)
}

/// Whether the driver may find `x` to be a zero, once it knows a condition or an integer.
fn may_be_zero(x: Expr, steps: u32) -> bool {
    let within = |index| steps > 0 && may_be_zero(x.arg(index), steps - 1);
    match x.op() {
        Op::SToF | Op::UToF | Op::Bitcast => true,
        Op::Select => (1..3).any(within),
        Op::FMin | Op::FMax | Op::FMul => (0..2).any(within),
        Op::FNeg | Op::FAbs | Op::FConvert => within(0),
        _ => is_float_zero(x),
    }
}

/// One operand that is no constant is enough. It runs after the other rules, some of which make such instructions.
pub fn in_extended_instructions(func: &mut Function, parameters: &mut Parameters) {
    func.rewrite(|b, _, inst| {
        extended_instruction(inst.op)?;
        let mut args: Vec<Expr> = inst.args.iter().map(|&arg| b.expr(arg)).collect();
        args[0] = hidden(args[0], parameters);
        Some(b.emit(inst.op, inst.ty, &args))
    });
}

/// Whether the driver must not know the operand `x` of `user`.
fn is_risky_operand(quirks: Quirks, user: Expr, x: Expr) -> bool {
    let (ty, is) = (x.ty(), |bits: u64| x.constant() == Some(bits));
    let is_negative = x.constant().is_some_and(|bits| bits & ty.sign_bit() != 0);
    let has_magnitude = |bits: u64| is(bits) || is(bits | ty.sign_bit());
    let either = |holds: fn(Expr) -> bool| (0..2).any(|index| holds(user.arg(index)));
    let has_operand = |op| (0..2).any(|index| user.arg(index).op() == op);
    let is_unit = |x: Expr| x.constant().is_some_and(|bits| eval::float_value(x.ty(), bits).abs() == 1.0);
    let (op, is_long) = (user.op(), ty == Ty::I64);
    macro_rules! rules {
        ($($quirk:ident: $ops:pat => $holds:expr,)*) => { $(matches!(op, $ops) && quirks.has($quirk) && $holds)||* };
    }
    rules! {
        ChosenNegativeZero: Op::Select =>
            ty.is_float() && (is(ty.sign_bit()) || is(0) && (1..3).any(|index| is_unit(user.arg(index)))),
        NegatedConversion: Op::FNeg => matches!(x.op(), Op::SToF | Op::UToF),
        LongSaturation: Op::Select => is_long && (is(0) || is(u64::MAX)),
        LongLowestBit: Op::Mul => is_long && keeps_lowest_bit(x, 2),
        LongLowestBit: Op::And => is_long && is(1) && !matches!(user.arg(0).op(), Op::ZExt | Op::SExt | Op::Concat),
        LongTruthValue: Op::Mul | Op::And => is_long && is_truth_value(x, 3),
        LongTimesSignBit: Op::Mul | Op::Shl => is_long && x.constant().is_some() && has_factor(user, 1 << 31),
        OverflowTestByQuotient: Op::UDiv => is(ty.mask()),
        OverflowTestByProduct: Op::Eq | Op::ULt | Op::SLt => is_product(x, 3) && either(is_limit),
        LongMultipleComparison: Op::SLt => is_long && may_be_multiple(x),
        NarrowCarry: Op::ULt | Op::SLt | Op::UMin | Op::UMax | Op::SMin | Op::SMax =>
            matches!(mask(x), Some(0xff | 0xffff)) && x.arg(0).op() == Op::Add,
        NarrowSignExtension: Op::AShr => x.op() == Op::Shl
            && !matches!(unmasked(x.arg(0)).op(), Op::Read(_) | Op::Extract(_) | Op::Parameter(_) | Op::LShr),
        SignedRotation: Op::Add | Op::Or | Op::Xor => x.op() == Op::AShr && has_operand(Op::Shl),
        SubtractedRotation: Op::Sub => x.op() == Op::LShr && has_operand(Op::Shl),
        SwappedBytes: Op::Add | Op::Or | Op::Xor => moves_a_byte(x, Op::LShr) && either(|x| moves_a_byte(x, Op::Shl)),
        NarrowPopcount: Op::PopCount => true,
        NanMagnitude: Op::FLt | Op::FLe => (is(0) || is_negative) && either(|x| may_be_magnitude(x, 2)),
        NanSaturation: Op::FMax => is(0) && (has_operand(Op::FMin) || has_operand(Op::Select)),
        MinMaxZeroSign: Op::FMin | Op::FMax => x.constant().is_some_and(|bits| bits != 0) || may_be_negative_zero(x, 2),
        SignBitLogic: Op::Bitcast => user.ty() == Ty::F32 && changes_sign(x, 2),
        AddedZero: Op::FAdd | Op::FSub | Op::Mad | Op::Fma => may_be_zero(x, 3),
        MagnitudeOfZero: Op::FAbs => !matches!(x.op(), Op::Read(_) | Op::Extract(_) | Op::FSub),
        ChosenLogic: Op::Select => ty != Ty::Bool && (1..3).any(|arm| is_logic_of(user.arg(arm), x, 3)),
        DoubleMagnitude: Op::And => is(i64::MAX as u64),
        DoubleMagnitude: Op::FMin | Op::FMax => ty == Ty::F64 && x.op() == Op::FNeg,
        ZeroOrInfiniteOperand: Op::FMul => has_magnitude(0) || has_magnitude(ty.infinity()),
        ZeroOrInfiniteOperand: Op::FAdd | Op::FSub | Op::Mad | Op::Fma => has_magnitude(ty.infinity()),
    }
}

/// Whether `x` clears, sets or flips the sign bit of a computed `float`, in a few steps.
fn changes_sign(x: Expr, steps: u32) -> bool {
    let is_computed = |bits: Expr| {
        bits.op() == Op::Bitcast && !matches!(bits.arg(0).op(), Op::Read(_) | Op::Extract(_) | Op::Parameter(_))
    };
    matches!(x.op(), Op::And | Op::Or | Op::Xor)
        && matches!(x.arg(1).constant(), Some(0x8000_0000 | 0x7fff_ffff))
        && (is_computed(x.arg(0)) || steps > 1 && changes_sign(x.arg(0), steps - 1))
}

/// Whether `operand` enters the last few bitwise steps to `x`.
fn is_logic_of(x: Expr, operand: Expr, steps: u32) -> bool {
    let enters = |index| x.arg(index).id == operand.id || steps > 1 && is_logic_of(x.arg(index), operand, steps - 1);
    matches!(x.op(), Op::And | Op::Or | Op::Xor) && (0..2).any(enters)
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

/// Whether the driver may find `x` to be a negative zero, once it knows a condition or an integer.
fn may_be_negative_zero(x: Expr, choices: u32) -> bool {
    match x.op() {
        Op::Select => choices > 0 && (1..3).any(|index| may_be_negative_zero(x.arg(index), choices - 1)),
        Op::FNeg => matches!(x.arg(0).op(), Op::SToF | Op::UToF | Op::Select | Op::Bitcast),
        _ => x.constant() == Some(x.ty().sign_bit()),
    }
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

fn is_risky_result(quirks: Quirks, x: Expr) -> bool {
    match (x.op(), x.ty()) {
        (Op::FAbs, Ty::F64) => quirks.has(DoubleMagnitude),
        (Op::FConvert, Ty::F16) => quirks.has(HalfRoundTrip),
        (Op::SDiv | Op::UDiv | Op::URem, Ty::I64) => quirks.has(LongQuotient),
        // It does so even with a `floor` or a `fabs` between.
        (Op::SToF | Op::UToF, Ty::F64) => quirks.has(LongThroughDouble) && x.arg(0).ty() == Ty::I64,
        _ => false,
    }
}

/// `x`, which the driver cannot know. A second hiding would cancel the first.
pub(super) fn hidden<'b>(x: Expr<'b>, parameters: &mut Parameters) -> Expr<'b> {
    let zero = parameters.system(x.b, SystemValue::Zero).to(Ty::I32);
    if is_hidden(x, zero) { x } else { x.xor_word(zero) }
}

/// The driver finds zeros that we do not, by unrolling or from the local size, so it sees only normal constants.
fn blind_quotient<'b>(quotient: Expr<'b>, parameters: &mut Parameters) -> Expr<'b> {
    // A multiple that nothing else uses: it would cancel an earlier hiding once the driver drops a factor of 1.
    let zero = parameters.system(quotient.b, SystemValue::Zero).to(Ty::I32) * 9_u32;
    let hide = |x: Expr<'b>| if x.is_normal_constant() { x } else { x.xor_word(zero) };
    hide(quotient.arg(0)).binary(Op::FDiv, hide(quotient.arg(1)))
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

/// `FTrunc` or `Rint` of a double, without that instruction.
fn rounded(op: Op, x: Expr) -> Expr {
    // Doubles from here on are whole, so adding it rounds.
    let (whole, size) = (2_f64.powi(52), x.unary(Op::FAbs));
    let size = if op == Op::Rint { size.lt(whole).select(size + whole - whole, size) } else { size.unary(Op::Floor) };
    (size.bits() & i64::MAX | x.bits() & Ty::F64.sign_bit()).bitcast(Ty::F64)
}
