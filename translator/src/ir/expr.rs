//! Values with operators, so that expansions read like the code that they emit.

use super::{Builder, Op, Ty, Value};

#[derive(Clone, Copy)]
pub struct Expr<'b> {
    pub b: &'b Builder,
    pub id: Value,
}

/// An expression, or a literal that takes the type of the other operand.
pub trait Operand<'b> {
    fn like(self, other: Expr<'b>) -> Expr<'b>;
}

impl<'b> Operand<'b> for Expr<'b> {
    fn like(self, _: Expr<'b>) -> Expr<'b> {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn like(self, other: Expr<'b>) -> Expr<'b> {
        other.b.float(other.ty(), self)
    }
}

macro_rules! integer_operands {
    ($($ty:ty),*) => {$(
        impl<'b> Operand<'b> for $ty {
            fn like(self, other: Expr<'b>) -> Expr<'b> {
                other.b.constant(other.ty(), i128::from(self) as u64)
            }
        }
    )*};
}
integer_operands!(i32, u32, i64, u64);

macro_rules! operators {
    ($($name:ident $method:ident $int:ident $float:ident;)*) => {$(
        impl<'b, T: Operand<'b>> std::ops::$name<T> for Expr<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.ty().is_float() { Op::$float } else { Op::$int }, other)
            }
        }
    )*};
}
operators! {
    Add add Add FAdd;
    Sub sub Sub FSub;
    Mul mul Mul FMul;
    BitAnd bitand And And;
    BitOr bitor Or Or;
    BitXor bitxor Xor Xor;
    Shl shl Shl Shl;
    Shr shr LShr LShr;
}

impl std::ops::Not for Expr<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}

impl std::ops::Neg for Expr<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(Op::FNeg) } else { self.lit(0) - self }
    }
}

impl<'b> Expr<'b> {
    pub fn ty(self) -> Ty {
        self.b.func()[self.id].ty
    }

    pub fn op(self) -> Op {
        self.b.func()[self.id].op
    }

    pub fn arg(self, index: usize) -> Self {
        let func = self.b.func();
        self.b.expr(func.resolve(func[self.id].args[index]))
    }

    pub fn constant(self) -> Option<u64> {
        self.b.func().as_constant(self.id)
    }

    /// A literal of this expression's type.
    pub fn lit(self, value: impl Operand<'b>) -> Self {
        value.like(self)
    }

    pub fn unary(self, op: Op) -> Self {
        self.cast(op, self.ty())
    }

    pub fn cast(self, op: Op, ty: Ty) -> Self {
        self.b.emit_ids(op, ty, &[self.id])
    }

    pub fn binary(self, op: Op, other: impl Operand<'b>) -> Self {
        self.b.emit_ids(op, self.ty(), &[self.id, other.like(self).id])
    }

    pub fn ternary(self, op: Op, second: impl Operand<'b>, third: impl Operand<'b>) -> Self {
        self.b.emit_ids(op, self.ty(), &[self.id, second.like(self).id, third.like(self).id])
    }

    fn compare(self, int: Op, float: Op, other: impl Operand<'b>) -> Self {
        self.b.emit_ids(if self.ty().is_float() { float } else { int }, Ty::Bool, &[self.id, other.like(self).id])
    }

    pub fn eq(self, other: impl Operand<'b>) -> Self {
        self.compare(Op::Eq, Op::FEq, other)
    }

    /// True for NaN.
    pub fn ne(self, other: impl Operand<'b>) -> Self {
        !self.eq(other)
    }

    /// Signed, or ordered.
    pub fn lt(self, other: impl Operand<'b>) -> Self {
        self.compare(Op::SLt, Op::FLt, other)
    }

    pub fn gt(self, other: impl Operand<'b>) -> Self {
        other.like(self).lt(self)
    }

    pub fn le(self, other: impl Operand<'b>) -> Self {
        if self.ty().is_float() { self.compare(Op::FLe, Op::FLe, other) } else { !self.gt(other) }
    }

    pub fn ge(self, other: impl Operand<'b>) -> Self {
        other.like(self).le(self)
    }

    pub fn ult(self, other: impl Operand<'b>) -> Self {
        self.compare(Op::ULt, Op::ULt, other)
    }

    pub fn ugt(self, other: impl Operand<'b>) -> Self {
        other.like(self).ult(self)
    }

    pub fn is_nan(self) -> Self {
        self.cast(Op::IsNan, Ty::Bool)
    }

    pub fn min(self, other: impl Operand<'b>, signed: bool) -> Self {
        self.binary(if signed { Op::SMin } else { Op::UMin }, other)
    }

    pub fn max(self, other: impl Operand<'b>, signed: bool) -> Self {
        self.binary(if signed { Op::SMax } else { Op::UMax }, other)
    }

    pub fn shift_right(self, count: impl Operand<'b>, signed: bool) -> Self {
        self.binary(if signed { Op::AShr } else { Op::LShr }, count)
    }

    /// `if self { yes } else { no }`.
    pub fn select(self, yes: Self, no: impl Operand<'b>) -> Self {
        self.b.emit_ids(Op::Select, yes.ty(), &[self.id, yes.id, no.like(yes).id])
    }

    /// The integer or boolean, extended or cut to `ty`.
    pub fn resize(self, ty: Ty, signed: bool) -> Self {
        match self.ty().bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Equal => self,
            std::cmp::Ordering::Greater => self.cast(Op::Trunc, ty),
            std::cmp::Ordering::Less => self.cast(if signed { Op::SExt } else { Op::ZExt }, ty),
        }
    }

    /// The unsigned integer, extended or cut to `ty`.
    pub fn to(self, ty: Ty) -> Self {
        self.resize(ty, false)
    }

    pub fn bitcast(self, ty: Ty) -> Self {
        self.cast(Op::Bitcast, ty)
    }

    pub fn bits(self) -> Self {
        self.bitcast(self.ty().as_int())
    }

    pub fn high(self) -> Self {
        self.cast(Op::High, Ty::I32)
    }

    pub fn concat(self, high: Self) -> Self {
        self.b.emit_ids(Op::Concat, Ty::I64, &[self.id, high.id])
    }

    /// The value of at least 32 bits, or the `f16`, with the bits of `word` flipped in each of its words.
    pub fn xor_word(self, word: Self) -> Self {
        match self.ty() {
            Ty::F16 => (self.cast(Op::HalfBits, Ty::I32) ^ word).cast(Op::HalfFromBits, Ty::F16),
            ty if ty.bytes() == 8 => (self.bits() ^ word.concat(word)).bitcast(ty),
            ty => (self.bits() ^ word).bitcast(ty),
        }
    }

    /// Whether this float is a constant other than a zero, a denormal, an infinity or NaN.
    pub fn is_normal_constant(self) -> bool {
        self.constant().is_some_and(|bits| super::eval::float_value(self.ty(), bits).is_normal())
    }

    /// The pointer, `bytes` further on.
    pub fn offset(self, bytes: impl Operand<'b>) -> Self {
        self.binary(Op::PtrAdd, bytes)
    }

    pub fn extract(self, index: u32, ty: Ty) -> Self {
        self.cast(Op::Extract(index), ty)
    }

    /// The value of type `ty` that lies `offset` bytes into this one.
    pub fn slice(self, offset: u32, ty: Ty) -> Self {
        let bits = self.bits();
        let (bits, offset) = match bits.ty() {
            Ty::I64 if offset >= 4 => (bits.high(), offset - 4),
            Ty::I64 if offset + ty.bytes() <= 4 => (bits.to(Ty::I32), offset),
            _ => (bits, offset),
        };
        (bits >> (offset * 8)).to(ty.as_int()).bitcast(ty)
    }

    /// The value of type `ty` whose bytes are those of `parts`, in order.
    pub fn join(parts: &[Self], ty: Ty) -> Self {
        if let [whole] = parts {
            return whole.bitcast(ty);
        }
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.ty().bytes();
            Some(*end)
        });
        if let (8, Some(last_low)) = (ty.bytes(), ends.clone().position(|end| end == 4)) {
            let (low, high) = parts.split_at(last_low + 1);
            return Self::join(low, Ty::I32).concat(Self::join(high, Ty::I32)).bitcast(ty);
        }
        let placed =
            parts.iter().zip(ends).map(|(part, end)| part.bits().to(ty.as_int()) << (end * 8 - part.ty().bits()));
        placed.fold(parts[0].b.constant(ty.as_int(), 0), |all, part| all | part).bitcast(ty)
    }

    /// The bytes of `lanes`, which are all of one type, as lanes of `ty`.
    pub fn reinterpret(lanes: &[Self], ty: Ty) -> Vec<Self> {
        let from = lanes[0].ty().bytes();
        if from <= ty.bytes() {
            return lanes.chunks((ty.bytes() / from) as usize).map(|parts| Self::join(parts, ty)).collect();
        }
        lanes.iter().flat_map(|lane| (0..from).step_by(ty.bytes() as usize).map(move |at| lane.slice(at, ty))).collect()
    }

    /// The value of type `ty` that has this byte in every position.
    pub fn repeat_byte(self, ty: Ty) -> Self {
        (self.to(ty.as_int()) * 0x0101_0101_0101_0101_u64).bitcast(ty)
    }

    /// `choices[self]`, or the last choice if the index is out of range.
    pub fn pick(self, choices: &[Self]) -> Self {
        let last = choices.len() - 1;
        (0..last).rev().fold(choices[last], |rest, index| self.eq(index as u64).select(choices[index], rest))
    }
}
