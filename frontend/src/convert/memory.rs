//! Private variables, addresses, loads and stores.

use spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::cursor::Cursor;
use super::types::Type;
use super::{Converter, Id, Result};

fn memory_operands(at: &Cursor<'_>, volatile: bool) -> Result<[u32; 2]> {
    let mut access = MemoryAccess::ALIGNED;
    access.set(MemoryAccess::VOLATILE, volatile);
    Ok([access.bits(), at.alignment()?.unwrap_or(1)])
}

impl<'a> Converter<'a> {
    pub(super) fn convert_alloca(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        let mut data_type = self.parse_type(at)?;
        if !at.rest().starts_with(", align") {
            at.expect(",")?;
            at.word();
            let count = at.number().map_err(|_| "arrays of variable length are not supported")?;
            data_type = self.out.ty(Type::Array(data_type, count));
        }
        let pointer = self.out.ty(Type::Pointer(StorageClass::Function));
        let id = self.private_pointer(result, |this, id| {
            this.body.variables.push(Op::UntypedVariableKHR, &[pointer, id, StorageClass::Function as u32, data_type]);
        });
        self.out.decorate(id, Decoration::Alignment, &[at.alignment()?.unwrap_or(1)]);
        Ok(())
    }

    /// Has `define` make the private pointer that LLVM calls `result`, and gives the id that it was told to use.
    pub(super) fn private_pointer(&mut self, result: Id, define: impl FnOnce(&mut Self, Id)) -> Id {
        let id = if self.text.is_cxx { self.out.id() } else { result };
        define(self, id);
        if id != result {
            let generic = self.out.ty(Type::Pointer(StorageClass::Generic));
            self.define(Op::PtrCastToGeneric, generic, result, &[id]);
        }
        id
    }

    pub(super) fn convert_address(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        let in_bounds = at.eat_word("inbounds");
        at.skip_words(&["nusw", "nuw"]);
        let (op, ty, operands) = self.parse_address(at, in_bounds)?;
        self.define(op, ty, result, &operands);
        Ok(())
    }

    pub(super) fn convert_load(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        let (atomic, volatile) = (at.eat_word("atomic"), at.eat_word("volatile"));
        let ty = self.parse_type(at)?;
        let pointer = self.parse_next(at)?.id;
        if atomic {
            return self.convert_atomic_load(at, ty, result, pointer);
        }
        let [access, alignment] = memory_operands(at, volatile)?;
        self.define(Op::Load, ty, result, &[pointer, access, alignment]);
        Ok(())
    }

    pub(super) fn convert_store(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let (atomic, volatile) = (at.eat_word("atomic"), at.eat_word("volatile"));
        let value = self.parse_typed(at)?;
        let pointer = self.parse_next(at)?.id;
        if atomic {
            return self.convert_atomic_store(at, value, pointer);
        }
        self.body.push(Op::Store, &[pointer, value.id], &memory_operands(at, volatile)?);
        Ok(())
    }
}
