//! Arithmetic, comparisons and conversions, lane by lane.

use spirv::Op;

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use crate::builtins::convert::{Conversion, Rounding};
use crate::builtins::integer;
use crate::error::Result;
use crate::ir::{self, Expr, Ty};

/// The IR operation for a two-operand integer instruction.
pub fn integer_op(op: Op) -> Option<ir::Op> {
    Some(match op {
        Op::IAdd => ir::Op::Add,
        Op::ISub => ir::Op::Sub,
        Op::IMul => ir::Op::Mul,
        Op::UDiv => ir::Op::UDiv,
        Op::SDiv => ir::Op::SDiv,
        Op::UMod => ir::Op::URem,
        Op::BitwiseAnd | Op::LogicalAnd => ir::Op::And,
        Op::BitwiseOr | Op::LogicalOr => ir::Op::Or,
        Op::BitwiseXor | Op::LogicalNotEqual => ir::Op::Xor,
        Op::ShiftLeftLogical => ir::Op::Shl,
        Op::ShiftRightLogical => ir::Op::LShr,
        Op::ShiftRightArithmetic => ir::Op::AShr,
        _ => return None,
    })
}

/// Whether the operand and the result are signed, and whether the result saturates.
fn conversion_kind(op: Op) -> Option<(bool, bool, bool)> {
    Some(match op {
        Op::UConvert | Op::ConvertPtrToU | Op::ConvertUToPtr | Op::ConvertUToF | Op::ConvertFToU => {
            (false, false, false)
        }
        Op::SConvert | Op::ConvertSToF | Op::ConvertFToS | Op::FConvert => (true, true, false),
        Op::SatConvertSToU => (true, false, true),
        Op::SatConvertUToS => (false, true, true),
        _ => return None,
    })
}

pub fn is_conversion(op: Op) -> bool {
    conversion_kind(op).is_some()
}

type Lanewise<'b> = fn(Expr<'b>, Expr<'b>) -> Expr<'b>;

/// Instructions on one or two operands that need nothing else. One operand is passed as both.
fn simple<'b>(op: Op) -> Option<Lanewise<'b>> {
    Some(match op {
        Op::SNegate | Op::FNegate => |x, _| -x,
        Op::Not | Op::LogicalNot => |x, _| !x,
        Op::SRem => |x, y| integer::signed_remainder(x, y),
        Op::SMod => |x, y| {
            let remainder = integer::signed_remainder(x, y);
            (remainder.ne(0) & (remainder ^ y).lt(0)).select(remainder + y, remainder)
        },
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual | Op::FOrdEqual => |x, y| x.eq(y),
        Op::INotEqual | Op::PtrNotEqual | Op::FUnordNotEqual => |x, y| x.ne(y),
        Op::SLessThan | Op::FOrdLessThan => |x, y| x.lt(y),
        Op::SGreaterThan | Op::FOrdGreaterThan => |x, y| x.gt(y),
        Op::SLessThanEqual | Op::FOrdLessThanEqual => |x, y| x.le(y),
        Op::SGreaterThanEqual | Op::FOrdGreaterThanEqual => |x, y| x.ge(y),
        Op::ULessThan => |x, y| x.ult(y),
        Op::UGreaterThan => |x, y| x.ugt(y),
        Op::ULessThanEqual => |x, y| !x.ugt(y),
        Op::UGreaterThanEqual => |x, y| !x.ult(y),
        Op::FUnordLessThan => |x, y| !x.ge(y),
        Op::FUnordGreaterThan => |x, y| !x.le(y),
        Op::FUnordLessThanEqual => |x, y| !x.gt(y),
        Op::FUnordGreaterThanEqual => |x, y| !x.lt(y),
        Op::FOrdNotEqual | Op::LessOrGreater => |x, y| x.lt(y) | x.gt(y),
        Op::FUnordEqual => |x, y| !(x.lt(y) | x.gt(y)),
        _ => return None,
    })
}

/// The built-in function that an instruction is another spelling of.
fn built_in_name(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::FDiv => "divide",
        Op::FRem => "fmod",
        Op::Dot => "dot",
        Op::IsNan => "isnan",
        Op::IsInf => "isinf",
        Op::IsFinite => "isfinite",
        Op::IsNormal => "isnormal",
        Op::SignBitSet => "signbit",
        Op::Ordered => "isordered",
        Op::Unordered => "isunordered",
        Op::BitCount => "popcount",
        Op::BitReverse => "bit_reverse",
        Op::BitFieldInsert => "bitfield_insert",
        Op::BitFieldSExtract => "bitfield_extract_signed",
        Op::BitFieldUExtract => "bitfield_extract_unsigned",
        _ => return None,
    })
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn arithmetic(&mut self, inst: Instruction) -> Outcome<'b> {
        let cx = self.cx;
        if let Some(op) = integer_op(inst.op) {
            return self.lanewise(inst, |x, y| integer::operate(op, x, y)).map(Some);
        }
        if let Some(compute) = simple(inst.op) {
            return self.lanewise(inst, compute).map(Some);
        }
        if let Some(name) = built_in_name(inst.op) {
            return self.built_in(name, inst.word(0)?, inst.rest(2), |_| false).map(Some);
        }
        let loose = |exact, loose| if cx.math.mad_enable || cx.math.relaxed { loose } else { exact };
        Ok(Some(match inst.op {
            Op::FAdd => self.lanewise(inst, |x, y| x.binary(loose(ir::Op::FAdd, ir::Op::LooseAdd), y))?,
            Op::FSub => self.lanewise(inst, |x, y| x.binary(loose(ir::Op::FSub, ir::Op::LooseSub), y))?,
            Op::FMul | Op::VectorTimesScalar => {
                self.lanewise(inst, |x, y| x.binary(loose(ir::Op::FMul, ir::Op::LooseMul), y))?
            }
            Op::FMod => {
                let remainders = self.built_in("fmod", inst.word(0)?, inst.rest(2), |_| false)?;
                let with_divisors = remainders.into_iter().zip(self.value(inst.word(3)?)?);
                let signs_differ = |r: Expr<'b>, y: Expr<'b>| (r.bits() ^ y.bits()).lt(0);
                with_divisors.map(|(r, y)| signs_differ(r, y).select(r.eq(0.0).select(-r, r + y), r)).collect()
            }
            Op::Select => {
                let (conditions, yes) = (self.vector(inst.word(2)?)?, self.value(inst.word(3)?)?);
                let pairs = yes.into_iter().zip(self.value(inst.word(4)?)?);
                pairs.zip(conditions.iter().cycle()).map(|((yes, no), condition)| condition.select(yes, no)).collect()
            }
            Op::Any => self.value(inst.word(2)?)?.into_iter().reduce(|x, y| x | y).into_iter().collect(),
            Op::All => self.value(inst.word(2)?)?.into_iter().reduce(|x, y| x & y).into_iter().collect(),
            Op::IAddCarry => {
                [self.lanewise(inst, |x, y| x + y)?, self.lanewise(inst, |x, y| (x + y).ult(x).to(x.ty()))?].concat()
            }
            Op::ISubBorrow => {
                [self.lanewise(inst, |x, y| x - y)?, self.lanewise(inst, |x, y| x.ult(y).to(x.ty()))?].concat()
            }
            Op::UMulExtended | Op::SMulExtended => {
                let high = self.lanewise(inst, |x, y| integer::mul_high(x, y, inst.op == Op::SMulExtended))?;
                [self.lanewise(inst, |x, y| x * y)?, high].concat()
            }
            Op::SDot | Op::UDot | Op::SUDot => self.integer_dot(inst, false)?,
            Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => self.integer_dot(inst, true)?,
            _ => return self.conversion(inst),
        }))
    }

    /// A scalar second operand serves every lane.
    fn lanewise(
        &mut self,
        inst: Instruction,
        compute: impl Fn(Expr<'b>, Expr<'b>) -> Expr<'b>,
    ) -> Result<Vec<Expr<'b>>> {
        let first = self.value(inst.word(2)?)?;
        let second = self.value(inst.word(3).or_else(|_| inst.word(2))?)?;
        Ok(first.into_iter().zip(second.iter().cycle()).map(|(x, &y)| compute(x, y)).collect())
    }

    fn integer_dot(&mut self, inst: Instruction, accumulates: bool) -> Result<Vec<Expr<'b>>> {
        let signed = [!matches!(inst.op, Op::UDot | Op::UDotAccSat), matches!(inst.op, Op::SDot | Op::SDotAccSat)];
        let (x, y) = (self.vector(inst.word(2)?)?, self.vector(inst.word(3)?)?);
        let accumulator = accumulates.then(|| self.scalar(inst.word(4)?)).transpose()?;
        Ok(vec![integer::dot([&x, &y], signed, accumulator, self.unit.types.lane_type(inst.word(0)?)?)])
    }

    pub fn conversion_of(&self, inst: Instruction) -> Result<Option<Conversion>> {
        let Some((from_signed, to_signed, saturate)) = conversion_kind(inst.op) else { return Ok(None) };
        let decorations = self.unit.index.decorations(inst.word(1)?);
        let to: Ty = self.unit.types.lane_type(inst.word(0)?)?;
        let rounding = decorations.rounding.and_then(Rounding::from_spirv);
        Ok(Some(Conversion { from_signed, to, to_signed, saturate: saturate || decorations.saturated, rounding }))
    }

    fn conversion(&mut self, inst: Instruction) -> Outcome<'b> {
        let Some(conversion) = self.conversion_of(inst)? else { return Ok(None) };
        self.value(inst.word(2)?)?
            .into_iter()
            .map(|lane| conversion.apply(self.cx, lane))
            .collect::<Result<_>>()
            .map(Some)
    }
}
