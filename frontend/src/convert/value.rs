//! Operands: local values, symbols, constants and constant expressions.

use spirv::Op;

use super::builder::Builder;
use super::cursor::{Cursor, unescape};
use super::types::Type;
use super::{Converter, Id, Result, float};

/// Longer arrays are split into a structure of arrays, which has the same layout and fits SPIR-V's instructions.
const LONGEST_ARRAY: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub ty: Id,
    pub id: Id,
}

impl Builder {
    pub fn integer(&mut self, bits: u32, value: u64) -> Id {
        let ty = self.ty(Type::Int(bits));
        self.scalar(ty, value)
    }

    /// The constant whose encoding is the low bits of `encoding`.
    pub fn scalar(&mut self, ty: Id, encoding: u64) -> Id {
        match *self.kind(ty) {
            Type::Int(bits) | Type::Float(bits) => self.shared_value(Op::Constant, ty, &literal(bits, encoding)),
            _ => self.shared_value(if encoding & 1 == 1 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[]),
        }
    }

    /// A scalar or vector constant with `encoding` in every lane.
    pub fn splat(&mut self, ty: Id, encoding: u64) -> Id {
        let lane = self.scalar(self.lane(ty), encoding);
        match *self.kind(ty) {
            Type::Vector(_, count) => self.shared_value(Op::ConstantComposite, ty, &vec![lane; count as usize]),
            _ => lane,
        }
    }

    pub fn zero(&mut self, ty: Id) -> Id {
        self.shared_value(Op::ConstantNull, ty, &[])
    }
}

/// The words of a literal number that is `bits` wide. Past 64 bits, `encoding` counts as signed.
fn literal(bits: u32, encoding: u64) -> Vec<u32> {
    let word = |index: u32| (encoding.cast_signed() >> (32 * index).min(63)) as u32;
    cut((0..bits.div_ceil(32)).map(word).collect(), bits)
}

fn cut(mut words: Vec<u32>, bits: u32) -> Vec<u32> {
    if let Some(last) = words.last_mut() {
        *last &= u32::MAX >> (bits.wrapping_neg() % 32);
    }
    words
}

/// Reads an integer of any width as the words of its literal.
pub(super) fn parse_literal(at: &mut Cursor<'_>, bits: u32) -> Result<Vec<u32>> {
    let before = *at;
    let word = at.word();
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    if digits.is_empty() || !digits.bytes().all(|digit| digit.is_ascii_digit()) {
        return Err(before.unexpected("an integer"));
    }
    let mut words = vec![0; bits.div_ceil(32) as usize];
    for digit in digits.bytes() {
        let mut carry = sign * i64::from(digit - b'0');
        for word in &mut words {
            carry += i64::from(*word) * 10;
            (*word, carry) = (carry as u32, carry >> 32);
        }
    }
    Ok(cut(words, bits))
}

pub(super) fn parse_integer(at: &mut Cursor<'_>) -> Result<u64> {
    let before = *at;
    match at.word() {
        "true" => Ok(1),
        "false" => Ok(0),
        digits => digits.parse::<i64>().map(i64::cast_unsigned).map_err(|_| before.unexpected("an integer")),
    }
}

impl<'a> Converter<'a> {
    /// Reads a type and a value.
    pub(super) fn parse_typed(&mut self, at: &mut Cursor<'a>) -> Result<Value> {
        let ty = self.parse_type(at)?;
        self.parse_value(at, ty)
    }

    /// Reads a comma, a type and a value.
    pub(super) fn parse_next(&mut self, at: &mut Cursor<'a>) -> Result<Value> {
        at.expect(",")?;
        self.parse_typed(at)
    }

    /// Reads a value of type `ty`. Only a long array comes back with another type.
    pub(super) fn parse_value(&mut self, at: &mut Cursor<'a>, ty: Id) -> Result<Value> {
        let id = match (at.peek(), at.peek_word()) {
            (b'%', _) => self.local(at.name("%")?),
            (b'@', _) => self.variable(at.name("@")?)?,
            (b'[' | b'{' | b'<', _) | (_, "c" | "splat") => return self.nested(|this| this.parse_aggregate(at, ty)),
            (_, "zeroinitializer" | "null") => {
                at.word();
                self.out.zero(ty)
            }
            (_, "undef" | "poison") => {
                at.word();
                self.out.shared_value(Op::Undef, ty, &[])
            }
            (_, word) if is_expression(word) => self.nested(|this| this.parse_expression(at))?,
            _ => match *self.out.kind(ty) {
                Type::Float(bits) => self.out.scalar(ty, float::parse(at, bits)?),
                Type::Int(bits) => self.out.shared_value(Op::Constant, ty, &parse_literal(at, bits)?),
                Type::Bool => self.out.scalar(ty, parse_integer(at)?),
                _ => return Err(at.unexpected("a value")),
            },
        };
        Ok(Value { ty, id })
    }

    /// The id of a value or block of the current function, which may be defined later.
    pub(super) fn local(&mut self, name: &'a str) -> Id {
        *self.locals.entry(name).or_insert_with(|| self.out.id())
    }

    fn parse_aggregate(&mut self, at: &mut Cursor<'a>, ty: Id) -> Result<Value> {
        let mut members = Vec::new();
        if at.eat("c") {
            let byte = self.out.ty(Type::Int(8));
            members.extend(
                unescape(at.quoted()?).iter().map(|&b| Value { ty: byte, id: self.out.scalar(byte, b.into()) }),
            );
        } else {
            let brackets = [("<{", "}>"), ("{", "}"), ("[", "]"), ("<", ">"), ("splat (", ")")];
            let (_, close) =
                brackets.into_iter().find(|(open, _)| at.eat(open)).ok_or_else(|| at.unexpected("a list"))?;
            while at.list_continues(close)? {
                let mut member = self.parse_typed(at)?;
                if self.variable_ids.contains(&member.id) {
                    // A variable may initialise another, but is no constant until an operation makes it one.
                    member.id = self.expression(Op::Bitcast, member.ty, &[member.id]);
                }
                members.push(member);
            }
        }
        Ok(match *self.out.kind(ty) {
            Type::Vector(_, count) => {
                let lanes: Vec<Value> = members.iter().copied().cycle().take(count as usize).collect();
                self.composite(ty, &lanes)
            }
            Type::Struct { packed, .. } => self.structure(&members, packed),
            _ if members.len() <= LONGEST_ARRAY => self.array(&members),
            _ => {
                let pieces: Vec<Value> = members.chunks(LONGEST_ARRAY).map(|piece| self.array(piece)).collect();
                self.structure(&pieces, false)
            }
        })
    }

    fn array(&mut self, elements: &[Value]) -> Value {
        match elements {
            [first, rest @ ..] if rest.iter().all(|element| element.ty == first.ty) => {
                let ty = self.out.ty(Type::Array(first.ty, elements.len() as u64));
                self.composite(ty, elements)
            }
            _ => self.structure(elements, false),
        }
    }

    fn structure(&mut self, fields: &[Value], packed: bool) -> Value {
        let ty = self.out.ty(Type::Struct { fields: fields.iter().map(|field| field.ty).collect(), packed });
        self.composite(ty, fields)
    }

    fn composite(&mut self, ty: Id, members: &[Value]) -> Value {
        let ids: Vec<Id> = members.iter().map(|member| member.id).collect();
        let computed = ids.iter().any(|id| self.expression_ids.contains(id));
        let id =
            self.out.shared_value(if computed { Op::SpecConstantComposite } else { Op::ConstantComposite }, ty, &ids);
        if computed {
            self.expression_ids.insert(id);
        }
        Value { ty, id }
    }

    fn expression(&mut self, op: Op, ty: Id, operands: &[Id]) -> Id {
        let id = self.out.shared_value(Op::SpecConstantOp, ty, &[&[op as u32], operands].concat());
        self.expression_ids.insert(id);
        id
    }

    fn parse_expression(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        let name = at.word();
        let in_bounds = at.eat_word("inbounds");
        at.skip_words(&["nusw", "nuw", "nsw"]);
        if at.eat_word("inrange") {
            at.skip_parentheses();
        }
        at.expect("(")?;
        let (op, ty, operands) = match name {
            "getelementptr" => self.parse_address(at, in_bounds)?,
            "add" | "sub" | "xor" => {
                let (left, right) = (self.parse_typed(at)?, self.parse_next(at)?);
                let op = match name {
                    "add" => Op::IAdd,
                    "sub" => Op::ISub,
                    _ => Op::BitwiseXor,
                };
                (op, left.ty, vec![left.id, right.id])
            }
            _ => {
                let (from, to) = self.parse_cast_operands(at)?;
                // This is how clang spells NULL.
                if name == "addrspacecast" && from.id == self.out.zero(from.ty) {
                    at.expect(")")?;
                    return Ok(self.out.zero(to));
                }
                (self.cast_op(name, from.ty, to)?, to, vec![from.id])
            }
        };
        at.expect(")")?;
        Ok(self.expression(op, ty, &operands))
    }

    /// Reads the operands of `getelementptr`.
    pub(super) fn parse_address(&mut self, at: &mut Cursor<'a>, in_bounds: bool) -> Result<(Op, Id, Vec<Id>)> {
        let mut pointee = self.parse_type(at)?;
        if matches!(self.out.kind(pointee), Type::Pointer(_)) {
            // SPIR-V does not step over pointers, but only their size counts.
            pointee = self.out.ty(Type::Int(64));
        }
        let base = self.parse_next(at)?;
        let mut operands = vec![pointee, base.id];
        while at.peek() == b',' && !at.rest().starts_with(", !") {
            operands.push(self.parse_next(at)?.id);
        }
        let op = if in_bounds { Op::UntypedInBoundsPtrAccessChainKHR } else { Op::UntypedPtrAccessChainKHR };
        Ok((op, base.ty, operands))
    }
}

fn is_expression(word: &str) -> bool {
    matches!(
        word,
        "getelementptr"
            | "addrspacecast"
            | "ptrtoint"
            | "ptrtoaddr"
            | "inttoptr"
            | "bitcast"
            | "trunc"
            | "add"
            | "sub"
            | "xor"
    )
}
