//! A function's part of the stack. The stack grows upwards, and a frame is addressed from its top.

use crate::ir::{Access, Expr, Space, Ty};

/// Memory at this depth below a frame's top.
#[derive(Clone, Copy)]
pub struct Field {
    depth: u32,
    ty: Ty,
}

pub struct Frame {
    /// Every frame's size and top is a multiple of it.
    pub unit: u32,
    used: u32,
}

impl Frame {
    pub fn new(unit: u32) -> Self {
        Self { unit, used: 0 }
    }

    /// Past 4 GiB, sizes stop growing. Such a kernel is refused for its private memory.
    pub fn bytes(&self) -> u32 {
        self.round_up(self.used, self.unit)
    }

    fn round_up(&self, bytes: u32, align: u32) -> u32 {
        bytes.checked_next_multiple_of(align).unwrap_or(u32::MAX)
    }

    /// Gives the depth of new memory.
    pub fn allocate(&mut self, size: u32, align: u32) -> u32 {
        self.used = self.round_up(self.used.saturating_add(size), align.max(4));
        self.used
    }

    /// A narrow value gets a whole word, so that storing it reads nothing.
    pub fn field(&mut self, ty: Ty) -> Field {
        let size = ty.bytes().max(4);
        Field { depth: self.allocate(size, size), ty }
    }
}

pub fn below(top: Expr, depth: u32) -> Expr {
    top.offset(-i64::from(depth))
}

impl Field {
    fn access(self) -> Access {
        Access::new(Space::Private, self.ty.bytes().max(4))
    }

    pub fn load(self, top: Expr) -> Expr {
        let read = |ty| top.b.load(self.access(), ty, below(top, self.depth));
        match self.ty {
            Ty::Bool => read(Ty::I32).ne(0),
            ty if ty.bytes() < 4 => read(Ty::I32).slice(0, ty),
            ty => read(ty),
        }
    }

    pub fn store(self, top: Expr, value: Expr) {
        let whole = match self.ty {
            Ty::Bool => value.to(Ty::I32),
            ty if ty.bytes() < 4 => value.bits().to(Ty::I32),
            _ => value,
        };
        top.b.store(self.access(), below(top, self.depth), whole);
    }
}
