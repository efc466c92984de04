//! Lays out the parameter block past the kernel's arguments.

use crate::abi::SystemValue;
use crate::ir::{Builder, Expr, Op, Ty};

pub struct Parameters {
    pub system_values: Vec<(SystemValue, u32)>,
    pub bytes: u32,
}

impl Parameters {
    pub fn new(argument_bytes: u32) -> Self {
        Self { system_values: Vec::new(), bytes: argument_bytes }
    }

    /// `value` as an `i64`. Its first use gives it a place.
    pub fn system<'b>(&mut self, b: &'b Builder, value: SystemValue) -> Expr<'b> {
        let placed = self.system_values.iter().find(|(other, _)| *other == value).map(|&(_, offset)| offset);
        let offset = placed.unwrap_or_else(|| {
            let offset = self.bytes.next_multiple_of(value.size());
            self.system_values.push((value, offset));
            self.bytes = offset + value.size();
            offset
        });
        read(b, offset, Ty::int(value.size())).to(Ty::I64)
    }
}

/// The `ty` at `offset` of the parameter block, which is naturally aligned or at least on a word.
pub fn read(b: &Builder, offset: u32, ty: Ty) -> Expr<'_> {
    let word = |offset: u32| b.emit(Op::Parameter(offset & !3), Ty::I32, &[]);
    match ty {
        Ty::Bool => read(b, offset, Ty::I8).ne(0),
        _ if ty.bytes() == 8 => word(offset).concat(word(offset + 4)).bitcast(ty),
        _ => word(offset).slice(offset % 4, ty),
    }
}
