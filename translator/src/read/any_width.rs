//! The instructions that take or give integers of an odd width.

use spirv::Op;

use super::arithmetic::integer_op;
use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::types::MOST_LANES;
use crate::builtins::any_width::{Integer, limb_count};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{self, Expr, Ty};

/// Whether `op` only moves scalars about, or hands them to a reader that knows about widths.
fn ignores_width(op: Op) -> bool {
    use Op::*;
    matches!(op, Load | Undef | CopyObject | ExpectKHR | CompositeConstruct | CompositeExtract | CompositeInsert)
        || matches!(op, FunctionCall | ExtInst | BitCount | BitReverse)
}

type Comparison<'b> = fn(&Integer<'b>, &Integer<'b>) -> Expr<'b>;

fn comparison<'b>(op: Op) -> Option<Comparison<'b>> {
    Some(match op {
        Op::IEqual => |x, y| x.eq(y),
        Op::INotEqual => |x, y| !x.eq(y),
        Op::SLessThan => |x, y| x.lt(y, true),
        Op::SGreaterThan => |x, y| y.lt(x, true),
        Op::SLessThanEqual => |x, y| !y.lt(x, true),
        Op::SGreaterThanEqual => |x, y| !x.lt(y, true),
        Op::ULessThan => |x, y| x.lt(y, false),
        Op::UGreaterThan => |x, y| y.lt(x, false),
        Op::ULessThanEqual => |x, y| !y.lt(x, false),
        Op::UGreaterThanEqual => |x, y| !x.lt(y, false),
        _ => return None,
    })
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn any_width(&mut self, inst: Instruction) -> Outcome<'b> {
        if !self.involves_odd_width(inst)? {
            return Ok(None);
        }
        if let Some(op) = integer_op(inst.op) {
            return self.pairwise(inst, |x, y| x.operate(op, y).limbs);
        }
        if let Some(compare) = comparison(inst.op) {
            return self.pairwise(inst, |x, y| vec![compare(x, y)]);
        }
        match inst.op {
            Op::SNegate => self.pairwise(inst, |x, _| x.negate().limbs),
            Op::Not => self.pairwise(inst, |x, _| x.not().limbs),
            Op::SRem => self.pairwise(inst, |x, y| x.divide(y, true).1.limbs),
            Op::SMod => self.pairwise(inst, |x, y| {
                let remainder = x.divide(y, true).1;
                let wraps = !remainder.eq(&x.lit(0)) & (remainder.is_negative() ^ y.is_negative());
                Integer::select(wraps, &remainder.add(y), &remainder).limbs
            }),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => self.with_high_part(inst),
            Op::Bitcast => self.regroup_bits(inst).map(Some),
            Op::Select | Op::VectorShuffle | Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
                self.choose_elements(inst).map(Some)
            }
            _ => self.convert_elements(inst).map(Some),
        }
    }

    fn involves_odd_width(&mut self, inst: Instruction) -> Result<bool> {
        let types = &self.unit.types;
        if !types.has_odd_widths() || ignores_width(inst.op) {
            return Ok(false);
        }
        let operands = match inst.op {
            op if integer_op(op).is_some() || comparison(op).is_some() => 2,
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => 2,
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => 2,
            op => usize::from(op == Op::Bitcast || super::arithmetic::is_conversion(op)),
        };
        let mut is_odd = inst.word(0).is_ok_and(|ty| types.odd_bits(ty).is_some());
        for &id in inst.rest(2).iter().take(operands) {
            is_odd |= types.odd_bits(self.type_of(id)?).is_some();
        }
        Ok(is_odd)
    }

    /// The elements of an integer scalar or vector.
    fn integers(&mut self, id: u32) -> Result<Vec<Integer<'b>>> {
        Integer::elements(&self.vector(id)?, self.unit.types.odd_bits(self.type_of(id)?))
    }

    /// An index or length of any width, as one scalar.
    pub fn index(&mut self, id: u32, signed: bool) -> Result<Expr<'b>> {
        match self.unit.types.odd_bits(self.type_of(id)?) {
            Some(_) => Ok(self.integers(id)?[0].resize(64, signed).low()),
            None => self.scalar(id),
        }
    }

    /// The width of the elements of the instruction's result.
    fn result_bits(&self, inst: Instruction) -> Result<u32> {
        let (types, ty) = (&self.unit.types, inst.word(0)?);
        match types.odd_bits(ty).unwrap_or(types.lane_type(ty)?.bits()) {
            0 => invalid!("Op{:?} has no result", inst.op),
            bits => Ok(bits),
        }
    }

    /// One operand is passed as both.
    fn pairwise(
        &mut self,
        inst: Instruction,
        compute: impl Fn(&Integer<'b>, &Integer<'b>) -> Vec<Expr<'b>>,
    ) -> Outcome<'b> {
        let first = self.integers(inst.word(2)?)?;
        let second = self.integers(inst.word(3).or_else(|_| inst.word(2))?)?;
        Ok(Some(first.iter().zip(&second).flat_map(|(x, y)| compute(x, &y.resize(x.bits, false))).collect()))
    }

    fn with_high_part(&mut self, inst: Instruction) -> Outcome<'b> {
        let (b, signed) = (self.b, inst.op == Op::SMulExtended);
        let op = match inst.op {
            Op::IAddCarry => ir::Op::Add,
            Op::ISubBorrow => ir::Op::Sub,
            _ => ir::Op::Mul,
        };
        let low = self.pairwise(inst, |x, y| x.operate(op, y).limbs)?;
        let high = self.pairwise(inst, |x, y| {
            let whole = x.resize(2 * x.bits, signed).operate(op, &y.resize(2 * x.bits, signed));
            let high = whole.shift_right(b.u32(x.bits), false).resize(x.bits, false);
            if op == ir::Op::Sub { high.negate() } else { high }.limbs
        })?;
        Ok(low.zip(high).map(|(low, high)| [low, high].concat()))
    }

    fn convert_elements(&mut self, inst: Instruction) -> Result<Vec<Expr<'b>>> {
        let Some(conversion) = self.conversion_of(inst)? else {
            unsupported!("Op{:?} on integers that do not have 8, 16, 32 or 64 bits", inst.op)
        };
        let (bits, lanes) = (self.result_bits(inst)?, self.vector(inst.word(2)?)?);
        let converted: Result<Vec<Vec<Expr>>> = if lanes[0].ty().is_float() {
            lanes.iter().map(|&x| Ok(Integer::from_float(self.cx, x, bits, &conversion)?.limbs)).collect()
        } else {
            let elements = self.integers(inst.word(2)?)?;
            let convert = |x: &Integer<'b>| match conversion.to.is_float() {
                true => Ok(vec![x.to_float(self.cx, &conversion)?]),
                false if conversion.saturate => {
                    Ok(x.saturate(conversion.from_signed, bits, conversion.to_signed).limbs)
                }
                false => Ok(x.resize(bits, conversion.from_signed).limbs),
            };
            elements.iter().map(convert).collect()
        };
        Ok(converted?.concat())
    }

    pub fn regroup_bits(&mut self, inst: Instruction) -> Result<Vec<Expr<'b>>> {
        let (b, types, operand) = (self.b, &self.unit.types, inst.word(2)?);
        let as_integer = |lane: Expr<'b>| if lane.ty().is_float() { lane.bits() } else { lane };
        let lanes: Vec<Expr> = self.vector(operand)?.into_iter().map(as_integer).collect();
        let parts = Integer::elements(&lanes, types.odd_bits(self.type_of(operand)?))?;
        let (total, bits) = (parts[0].bits * parts.len() as u32, self.result_bits(inst)?);
        if parts.len() > MOST_LANES as usize || total > MOST_LANES * bits || !total.is_multiple_of(bits) {
            invalid!("OpBitcast cannot regroup {total} bits into elements of {bits}");
        }
        let whole = parts.iter().rev().fold(Integer::constant(b, [], total), |higher, part| {
            higher.shift_left(b.u32(part.bits)).operate(ir::Op::Or, part)
        });
        let elements = (0..total / bits).map(|index| whole.shift_right(b.u32(index * bits), false).resize(bits, false));
        let ty = types.lane_type(inst.word(0)?)?;
        let as_lane = |limb: Expr<'b>| if ty == Ty::Bool { limb.ne(0) } else { limb.bitcast(ty) };
        Ok(elements.flat_map(|element| element.limbs).map(as_lane).collect())
    }

    fn choose_elements(&mut self, inst: Instruction) -> Result<Vec<Expr<'b>>> {
        let first = self.integers(inst.word(if inst.op == Op::Select { 3 } else { 2 })?)?;
        let elements: Vec<Integer> = match inst.op {
            Op::Select => {
                let (conditions, no) = (self.vector(inst.word(2)?)?, self.integers(inst.word(4)?)?);
                let choices = first.iter().zip(&no).zip(conditions.iter().cycle());
                choices.map(|((yes, no), &condition)| Integer::select(condition, yes, no)).collect()
            }
            Op::VectorShuffle => {
                let both = [first, self.integers(inst.word(3)?)?].concat();
                inst.rest(4).iter().map(|&index| both.get(index as usize).unwrap_or(&both[0]).clone()).collect()
            }
            Op::VectorExtractDynamic => {
                let index = self.index(inst.word(3)?, false)?;
                let pick = |found, (element, at): (&Integer<'b>, u32)| Integer::select(index.eq(at), element, &found);
                vec![first.iter().zip(0..).fold(first[0].clone(), pick)]
            }
            _ => {
                let (new, index) = (self.integers(inst.word(3)?)?, self.index(inst.word(4)?, false)?);
                first.iter().zip(0_u32..).map(|(old, at)| Integer::select(index.eq(at), &new[0], old)).collect()
            }
        };
        Ok(elements.into_iter().flat_map(|element| element.limbs).collect())
    }

    /// A scalar to switch on in place of the integer `id` of several limbs, and the value of it for each of `cases`.
    pub fn wide_selector(&mut self, id: u32, cases: &[&[u32]]) -> Result<(Expr<'b>, Vec<u64>)> {
        let (b, on) = (self.b, self.integers(id)?.swap_remove(0));
        let cases: Vec<Integer> = cases.iter().map(|words| self.literal_integer(words, on.bits)).collect();
        if cases.iter().all(|case| case.fits_a_limb(false).constant() == Some(1)) {
            let values: Vec<u64> = cases.iter().filter_map(|case| case.low().constant()).collect();
            let taken: rustc_hash::FxHashSet<u64> = values.iter().copied().collect();
            let unused = (0..=values.len() as u64).find(|value| !taken.contains(value)).unwrap_or(0);
            return Ok((on.fits_a_limb(false).select(on.low(), unused), values));
        }
        let number = |found, (case, number): (&Integer<'b>, u32)| on.eq(case).select(b.u32(number), found);
        Ok((cases.iter().zip(1..).fold(b.u32(0), number), (1..=cases.len() as u64).collect()))
    }

    pub fn literal_integer(&self, words: &[u32], bits: u32) -> Integer<'b> {
        Integer::constant(self.b, words.chunks(2).take(limb_count(bits)).map(super::binary::literal), bits)
    }
}
