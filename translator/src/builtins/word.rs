//! A `u32` in global memory that the runtime has laid out.

use crate::ir::{Access, Atomic, AtomicOp, Expr, Op, Scope, Space, Ty};

#[derive(Clone, Copy)]
pub struct Word<'b>(Expr<'b>);

impl<'b> Word<'b> {
    pub fn at(base: Expr<'b>, offset: u32) -> Self {
        Self(base.offset(offset))
    }

    /// For a word that no other work-item changes.
    pub fn get(self) -> Expr<'b> {
        self.0.b.load(Access::new(Space::Global, 4), Ty::I32, self.0)
    }

    pub fn set(self, value: Expr<'b>) {
        self.0.b.store(Access::new(Space::Global, 4), self.0, value);
    }

    /// A relaxed atomic. Gives the old value.
    pub fn atomic(self, op: AtomicOp, operands: &[Expr<'b>]) -> Expr<'b> {
        let atomic = Atomic { op, space: Space::Global, scope: Scope::Device };
        self.0.b.emit(Op::Atomic(atomic), Ty::I32, &[&[self.0], operands].concat())
    }

    pub fn load(self) -> Expr<'b> {
        self.atomic(AtomicOp::Load, &[])
    }

    pub fn add(self, amount: Expr<'b>) -> Expr<'b> {
        self.atomic(AtomicOp::Add, &[amount])
    }
}
