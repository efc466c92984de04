//! Instructions that compute a value from values. LLVM's `i1` is an integer but SPIR-V's boolean is not, so most
//! kinds have a second form for it.

use spirv::{Op, StorageClass};

use super::cursor::Cursor;
use super::types::Type;
use super::value::{Value, parse_integer};
use super::{Converter, Id, Result};

/// A component of `OpVectorShuffle` that has no source.
const UNDEFINED_LANE: u32 = u32::MAX;

/// Promises and permissions that the translator has no use for.
const FLAGS: [&str; 14] = [
    "nsw", "nuw", "exact", "disjoint", "nneg", "samesign", "fast", "nnan", "ninf", "nsz", "arcp", "contract", "afn",
    "reassoc",
];

fn binary_op(name: &str, boolean: bool) -> Option<Op> {
    Some(match (name, boolean) {
        ("and" | "mul", true) => Op::LogicalAnd,
        ("or", true) => Op::LogicalOr,
        ("xor" | "add" | "sub", true) => Op::LogicalNotEqual,
        (_, true) => return None,
        ("add", _) => Op::IAdd,
        ("sub", _) => Op::ISub,
        ("mul", _) => Op::IMul,
        ("udiv", _) => Op::UDiv,
        ("sdiv", _) => Op::SDiv,
        ("urem", _) => Op::UMod,
        ("srem", _) => Op::SRem,
        ("shl", _) => Op::ShiftLeftLogical,
        ("lshr", _) => Op::ShiftRightLogical,
        ("ashr", _) => Op::ShiftRightArithmetic,
        ("and", _) => Op::BitwiseAnd,
        ("or", _) => Op::BitwiseOr,
        ("xor", _) => Op::BitwiseXor,
        ("fadd", _) => Op::FAdd,
        ("fsub", _) => Op::FSub,
        ("fmul", _) => Op::FMul,
        ("fdiv", _) => Op::FDiv,
        ("frem", _) => Op::FRem,
        _ => return None,
    })
}

fn comparison_op(instruction: &str, predicate: &str) -> Option<Op> {
    Some(match (instruction, predicate) {
        ("icmp", "eq") => Op::IEqual,
        ("icmp", "ne") => Op::INotEqual,
        ("icmp", "ugt") => Op::UGreaterThan,
        ("icmp", "uge") => Op::UGreaterThanEqual,
        ("icmp", "ult") => Op::ULessThan,
        ("icmp", "ule") => Op::ULessThanEqual,
        (_, "sgt") => Op::SGreaterThan,
        (_, "sge") => Op::SGreaterThanEqual,
        (_, "slt") => Op::SLessThan,
        (_, "sle") => Op::SLessThanEqual,
        (_, "oeq") => Op::FOrdEqual,
        (_, "one") => Op::FOrdNotEqual,
        (_, "ogt") => Op::FOrdGreaterThan,
        (_, "oge") => Op::FOrdGreaterThanEqual,
        (_, "olt") => Op::FOrdLessThan,
        (_, "ole") => Op::FOrdLessThanEqual,
        (_, "ueq") => Op::FUnordEqual,
        (_, "une") => Op::FUnordNotEqual,
        (_, "ugt") => Op::FUnordGreaterThan,
        (_, "uge") => Op::FUnordGreaterThanEqual,
        (_, "ult") => Op::FUnordLessThan,
        (_, "ule") => Op::FUnordLessThanEqual,
        (_, "ord") => Op::Ordered,
        (_, "uno") => Op::Unordered,
        _ => return None,
    })
}

impl<'a> Converter<'a> {
    pub(super) fn convert_operation(&mut self, name: &str, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        at.skip_words(&FLAGS);
        let (op, ty, operands) = match name {
            "icmp" | "fcmp" => self.parse_comparison(name, at)?,
            "trunc" | "zext" | "sext" | "fptrunc" | "fpext" | "fptoui" | "fptosi" | "uitofp" | "sitofp"
            | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "addrspacecast" => self.parse_cast(name, at)?,
            "fneg" | "freeze" => {
                let value = self.parse_typed(at)?;
                (if name == "fneg" { Op::FNegate } else { Op::CopyObject }, value.ty, vec![value.id])
            }
            "select" => {
                let (condition, yes, no) = (self.parse_typed(at)?, self.parse_next(at)?, self.parse_next(at)?);
                (Op::Select, yes.ty, vec![condition.id, yes.id, no.id])
            }
            "extractelement" | "insertelement" => self.parse_lane_access(name == "insertelement", at)?,
            "extractvalue" | "insertvalue" => self.parse_member_access(name == "insertvalue", at)?,
            "shufflevector" => self.parse_shuffle(at)?,
            _ => {
                let unsupported = || format!("the LLVM instruction `{name}` is not supported");
                binary_op(name, false).ok_or_else(unsupported)?;
                let [left, right] = self.parse_pair(at)?;
                let op = binary_op(name, self.out.is_boolean(left.ty)).ok_or_else(unsupported)?;
                (op, left.ty, vec![left.id, right.id])
            }
        };
        self.define(op, ty, result, &operands);
        Ok(())
    }

    /// Reads `type left, right`.
    fn parse_pair(&mut self, at: &mut Cursor<'a>) -> Result<[Value; 2]> {
        let left = self.parse_typed(at)?;
        at.expect(",")?;
        Ok([left, self.parse_value(at, left.ty)?])
    }

    fn parse_comparison(&mut self, name: &str, at: &mut Cursor<'a>) -> Result<(Op, Id, Vec<Id>)> {
        let predicate = at.word();
        let op =
            comparison_op(name, predicate).ok_or_else(|| format!("the comparison `{predicate}` is not supported"))?;
        let pair = self.parse_pair(at)?;
        let ty = pair[0].ty;
        let operands = if matches!(self.out.kind(ty), Type::Pointer(_)) {
            let address = self.out.ty(Type::Int(64));
            pair.map(|pointer| self.temporary(Op::ConvertPtrToU, address, &[pointer.id]))
        } else if self.out.is_boolean(ty) {
            let wide = self.out.with_lane(ty, Type::Int(32));
            let (all_ones, zero) = (self.out.splat(wide, u64::MAX), self.out.zero(wide));
            pair.map(|bit| self.temporary(Op::Select, wide, &[bit.id, all_ones, zero]))
        } else {
            pair.map(|value| value.id)
        };
        Ok((op, self.out.with_lane(ty, Type::Bool), operands.into()))
    }

    /// Reads `type value to type`.
    pub(super) fn parse_cast_operands(&mut self, at: &mut Cursor<'a>) -> Result<(Value, Id)> {
        let from = self.parse_typed(at)?;
        at.expect("to")?;
        Ok((from, self.parse_type(at)?))
    }

    fn parse_cast(&mut self, name: &str, at: &mut Cursor<'a>) -> Result<(Op, Id, Vec<Id>)> {
        let (mut from, to) = self.parse_cast_operands(at)?;
        let is_generic = |ty| *self.out.kind(ty) == Type::Pointer(StorageClass::Generic);
        let is_constant = |ty| *self.out.kind(ty) == Type::Pointer(StorageClass::UniformConstant);
        if name == "addrspacecast" && (is_generic(from.ty) == is_generic(to) || is_constant(from.ty) || is_constant(to))
        {
            // SPIR-V has no cast between disjoint spaces, which clang makes of a null pointer that is not a literal.
            let address = self.out.ty(Type::Int(64));
            return Ok((Op::ConvertUToPtr, to, vec![self.temporary(Op::ConvertPtrToU, address, &[from.id])]));
        }
        if self.out.is_boolean(from.ty) {
            let is_integer = matches!(name, "zext" | "sext");
            let wide = if is_integer { to } else { self.out.with_lane(to, Type::Int(32)) };
            let one = self.out.splat(wide, if matches!(name, "sext" | "sitofp") { u64::MAX } else { 1 });
            let operands = vec![from.id, one, self.out.splat(wide, 0)];
            if is_integer {
                return Ok((Op::Select, to, operands));
            } else if name != "bitcast" {
                from = Value { ty: wide, id: self.temporary(Op::Select, wide, &operands) };
            }
        }
        if name == "trunc" && self.out.is_boolean(to) {
            let one = self.out.splat(from.ty, 1);
            return Ok((Op::IEqual, to, vec![self.temporary(Op::BitwiseAnd, from.ty, &[from.id, one]), one]));
        }
        Ok((self.cast_op(name, from.ty, to)?, to, vec![from.id]))
    }

    pub(super) fn cast_op(&self, name: &str, from: Id, to: Id) -> Result<Op> {
        if self.out.is_boolean(from) || self.out.is_boolean(to) {
            return Err(format!("`{name}` of booleans is not supported"));
        }
        Ok(match name {
            "trunc" | "zext" => Op::UConvert,
            "sext" => Op::SConvert,
            "fptrunc" | "fpext" => Op::FConvert,
            "fptoui" => Op::ConvertFToU,
            "fptosi" => Op::ConvertFToS,
            "uitofp" => Op::ConvertUToF,
            "sitofp" => Op::ConvertSToF,
            "ptrtoint" | "ptrtoaddr" => Op::ConvertPtrToU,
            "inttoptr" => Op::ConvertUToPtr,
            "addrspacecast" if from == to => Op::Bitcast,
            "addrspacecast" if *self.out.kind(to) == Type::Pointer(StorageClass::Generic) => Op::PtrCastToGeneric,
            "addrspacecast" => Op::GenericCastToPtr,
            _ => Op::Bitcast,
        })
    }

    fn parse_lane_access(&mut self, inserts: bool, at: &mut Cursor<'a>) -> Result<(Op, Id, Vec<u32>)> {
        let vector = self.parse_typed(at)?;
        let Type::Vector(lane, count) = *self.out.kind(vector.ty) else { return Err(at.unexpected("a vector")) };
        let inserted = if inserts { Some(self.parse_next(at)?.id) } else { None };
        at.expect(",")?;
        let index_type = self.parse_type(at)?;
        let fixed = at.peek_word().parse::<u32>().ok().filter(|&index| index < count);
        Ok(match (inserted, fixed) {
            (None, Some(index)) => (Op::CompositeExtract, lane, vec![vector.id, index]),
            (Some(value), Some(index)) => (Op::CompositeInsert, vector.ty, vec![value, vector.id, index]),
            (None, None) => (Op::VectorExtractDynamic, lane, vec![vector.id, self.parse_value(at, index_type)?.id]),
            (Some(value), None) => {
                (Op::VectorInsertDynamic, vector.ty, vec![vector.id, value, self.parse_value(at, index_type)?.id])
            }
        })
    }

    fn parse_member_access(&mut self, inserts: bool, at: &mut Cursor<'a>) -> Result<(Op, Id, Vec<u32>)> {
        let whole = self.parse_typed(at)?;
        let mut operands = if inserts { vec![self.parse_next(at)?.id, whole.id] } else { vec![whole.id] };
        let mut member = whole.ty;
        while at.eat(",") && at.peek().is_ascii_digit() {
            let index = at.number()? as u32;
            member = match self.out.kind(member) {
                Type::Struct { fields, .. } if let Some(field) = fields.get(index as usize) => *field,
                Type::Array(element, _) => *element,
                _ => return Err(at.unexpected("a member's index")),
            };
            operands.push(index);
        }
        Ok(if inserts { (Op::CompositeInsert, whole.ty, operands) } else { (Op::CompositeExtract, member, operands) })
    }

    fn parse_shuffle(&mut self, at: &mut Cursor<'a>) -> Result<(Op, Id, Vec<u32>)> {
        let (first, second) = (self.parse_typed(at)?, self.parse_next(at)?);
        at.expect(",")?;
        let mask_type = self.parse_type(at)?;
        let Type::Vector(_, count) = *self.out.kind(mask_type) else { return Err(at.unexpected("a mask")) };
        let parse_lane = |at: &mut Cursor<'a>| match at.peek_word() {
            "undef" | "poison" | "zeroinitializer" => {
                Ok(if at.word() == "zeroinitializer" { 0 } else { UNDEFINED_LANE })
            }
            _ => parse_integer(at).map(|lane| lane as u32),
        };
        let mut operands = vec![first.id, second.id];
        if at.eat("<") {
            while at.list_continues(">")? {
                at.expect("i32")?;
                operands.push(parse_lane(at)?);
            }
        } else {
            at.eat("splat (i32");
            operands.resize(2 + count as usize, parse_lane(at)?);
        }
        let ty = self.out.ty(Type::Vector(self.out.lane(first.ty), count));
        Ok((Op::VectorShuffle, ty, operands))
    }
}
