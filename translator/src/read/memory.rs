//! Variables, loads, stores and pointer arithmetic.

use spirv::{MemoryAccess, Op};

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::declarations::VariableDeclaration;
use super::types::{self, Field, Kind, Types};
use crate::builtins::pointers;
use crate::error::{Result, invalid};
use crate::ir::{self, Access, Expr, Mutability, Space, Ty};

/// The offsets and types of the accesses to a field. An odd integer may have neighbours in the rest of its last limb.
fn pieces(field: Field) -> impl Iterator<Item = (u32, Ty)> {
    let bytes = field.bits.div_ceil(8);
    let sizes = [8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), if size == field.ty.bytes() { field.ty } else { Ty::int(size) }))
}

/// The scalars of a value of type `ty`.
pub fn load<'b>(types: &Types, ty: u32, access: Access, pointer: Expr<'b>) -> Result<Vec<Expr<'b>>> {
    let (b, mut lanes) = (pointer.b, Vec::new());
    types.for_each_field(ty, |field| {
        let load =
            |at: u32, piece| b.load(access.at((field.offset + at).into()), piece, pointer.offset(field.offset + at));
        lanes.push(if field.bits == field.ty.bits() {
            load(0, field.ty)
        } else {
            let placed = pieces(field).map(|(at, piece)| load(at, piece).to(field.ty) << (8 * at));
            placed.fold(b.constant(field.ty, 0), |all, piece| all | piece) & (u64::MAX >> (64 - field.bits))
        });
    })?;
    Ok(lanes)
}

impl<'a: 'b, 'b> Reader<'a, 'b> {
    /// Reads the memory instructions that have no result.
    pub fn statement(&mut self, inst: Instruction) -> Result<Option<()>> {
        match inst.op {
            Op::Store => {
                let (pointer, value) = (inst.word(0)?, inst.word(1)?);
                let ty = self.type_of(value)?;
                let access = self.access(pointer, self.unit.types.get(ty)?.align, inst.rest(2))?.0;
                let pointer = self.scalar(pointer)?;
                self.store(access, pointer, value)?;
                self.stored_handles.extend(self.unit.types.get(ty)?.kind.as_handle().map(|kind| (pointer.id, kind)));
            }
            Op::CopyMemory => {
                let pointer_type = self.type_of(inst.word(0)?)?;
                let data = self.unit.types.get(self.unit.types.pointee(pointer_type)?)?;
                self.copy(inst, self.b.u64(data.size.into()), data.align, inst.rest(2))?;
            }
            Op::CopyMemorySized => {
                let length = self.index(inst.word(2)?, false)?.to(Ty::I64);
                self.copy(inst, length, 1, inst.rest(3))?;
            }
            _ => return Ok(None),
        }
        Ok(Some(()))
    }

    pub fn memory(&mut self, inst: Instruction) -> Outcome<'b> {
        let types = &self.unit.types;
        let operand = |reader: &mut Self, index: usize| reader.scalar(inst.word(index)?);
        let pointee = |reader: &mut Self| types.pointee(reader.type_of(inst.word(2)?)?);
        let result = match inst.op {
            Op::Load => {
                let (ty, pointer) = (inst.word(0)?, operand(self, 2)?);
                let access = self.access(inst.word(2)?, types.get(ty)?.align, inst.rest(3))?.0;
                return load(types, ty, access, pointer).map(Some);
            }
            Op::Variable | Op::UntypedVariableKHR => self.variable(inst)?,
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                let ty = pointee(self)?;
                self.access_chain(ty, inst.rest(2), matches!(inst.op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain))?
            }
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => {
                self.access_chain(inst.word(2)?, inst.rest(3), false)?
            }
            Op::UntypedPtrAccessChainKHR | Op::UntypedInBoundsPtrAccessChainKHR => {
                self.access_chain(inst.word(2)?, inst.rest(3), true)?
            }
            // A pointer has one representation in all address spaces.
            Op::PtrCastToGeneric | Op::GenericCastToPtr => operand(self, 2)?,
            Op::GenericCastToPtrExplicit => pointers::cast_or_null(operand(self, 2)?, types::space(inst.word(3)?)?),
            Op::GenericPtrMemSemantics => {
                let local = self.b.u32(spirv::MemorySemantics::WORKGROUP_MEMORY.bits());
                let global = spirv::MemorySemantics::CROSS_WORKGROUP_MEMORY.bits();
                pointers::points_into(operand(self, 2)?, Space::Local).select(local, global)
            }
            Op::PtrDiff => {
                let size = types.get(pointee(self)?)?.size;
                (operand(self, 2)? - operand(self, 3)?)
                    .binary(ir::Op::SDiv, size.max(1))
                    .to(types.lane_type(inst.word(0)?)?)
            }
            Op::SizeOf => self.b.u32(types.get(pointee(self)?)?.size),
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }

    /// The access that memory operands describe, and the operands after them.
    fn access<'o>(&mut self, pointer: u32, natural_align: u32, operands: &'o [u32]) -> Result<(Access, &'o [u32])> {
        let pointer_type = self.type_of(pointer)?;
        let mut access = Access::new(self.unit.types.pointer(pointer_type)?.0, natural_align);
        let [flags, rest @ ..] = operands else { return Ok((access, operands)) };
        let flags = MemoryAccess::from_bits_retain(*flags);
        if flags.contains(MemoryAccess::VOLATILE) {
            access.mutability = Mutability::Volatile;
        }
        match rest {
            _ if !flags.contains(MemoryAccess::ALIGNED) => Ok((access, rest)),
            [align, rest @ ..] if align.is_power_of_two() => Ok((Access { align: *align, ..access }, rest)),
            _ => invalid!("an alignment is not a power of two"),
        }
    }

    fn store(&mut self, access: Access, pointer: Expr, value: u32) -> Result<()> {
        let ty = self.type_of(value)?;
        let mut lanes = self.value(value)?.into_iter();
        self.unit.types.for_each_field(ty, |field| {
            let Some(lane) = lanes.next() else { return };
            for (at, piece) in pieces(field) {
                let (offset, part) = (field.offset + at, if piece == field.ty { lane } else { lane.slice(at, piece) });
                self.b.store(access.at(offset.into()), pointer.offset(offset), part);
            }
        })
    }

    /// One set of memory operands serves both pointers, unless a second follows.
    fn copy(&mut self, inst: Instruction, length: Expr, align: u32, operands: &[u32]) -> Result<()> {
        let (to, more) = self.access(inst.word(0)?, align, operands)?;
        let from = self.access(inst.word(1)?, align, if more.is_empty() { operands } else { more })?.0;
        let args = [self.scalar(inst.word(0)?)?, self.scalar(inst.word(1)?)?, length];
        self.b.emit(ir::Op::Copy(to, from), Ty::Void, &args);
        Ok(())
    }

    fn variable(&mut self, inst: Instruction) -> Result<Expr<'b>> {
        let VariableDeclaration { space: Space::Private, data, initialiser } =
            VariableDeclaration::new(inst, &self.unit.types)?
        else {
            invalid!("a variable inside a function is not private")
        };
        let data = self.unit.types.get(data)?;
        let align = data.align.max(self.unit.index.decorations(inst.word(1)?).align.unwrap_or(1));
        let slot = self.b.slot(data.size, align);
        initialiser.map_or(Ok(()), |value| self.store(Access::new(Space::Private, align), slot, value))?;
        Ok(slot)
    }

    /// `operands` are the base and the indices. With `steps`, the first index counts whole objects of type `ty`.
    fn access_chain(&mut self, mut ty: u32, operands: &[u32], steps: bool) -> Result<Expr<'b>> {
        let types = &self.unit.types;
        let [base, indices @ ..] = operands else { invalid!("an access chain has no base") };
        let mut pointer = self.scalar(*base)?;
        for (position, &index) in indices.iter().enumerate() {
            let index = self.index(index, true)?.resize(Ty::I64, true);
            ty = match types.get(ty)?.kind {
                _ if steps && position == 0 => ty,
                Kind::Sequence { element, .. } => element,
                _ => {
                    let member = types.member(ty, index.constant().unwrap_or(u64::MAX))?;
                    (pointer, ty) = (pointer.offset(member.offset), member.ty);
                    continue;
                }
            };
            pointer = pointer.offset(index * types.get(ty)?.size);
        }
        Ok(pointer)
    }
}
