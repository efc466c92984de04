//! Building and taking apart vectors and aggregates, which only rearranges scalars.

use std::ops::Range;

use spirv::Op;

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use crate::error::{Result, invalid};
use crate::ir::{self, Expr, Ty};

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn composite(&mut self, inst: Instruction) -> Outcome<'b> {
        let b = self.b;
        Ok(Some(match inst.op {
            Op::Undef => {
                self.unit.types.scalars(inst.word(0)?)?.iter().map(|&(_, ty)| b.leaf(ir::Op::Undef, ty)).collect()
            }
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => self.value(inst.word(2)?)?,
            Op::CompositeConstruct => self.concatenation(inst.word(0)?, inst.rest(2))?,
            Op::CompositeExtract => {
                let part = self.part(inst.word(2)?, inst.rest(3))?;
                self.value(inst.word(2)?)?[part].to_vec()
            }
            Op::CompositeInsert => {
                let (part, mut whole) = (self.part(inst.word(3)?, inst.rest(4))?, self.value(inst.word(3)?)?);
                whole.splice(part, self.value(inst.word(2)?)?);
                whole
            }
            Op::VectorShuffle => {
                let both = [self.vector(inst.word(2)?)?, self.vector(inst.word(3)?)?].concat();
                let undefined = b.leaf(ir::Op::Undef, both[0].ty());
                inst.rest(4).iter().map(|&index| both.get(index as usize).copied().unwrap_or(undefined)).collect()
            }
            Op::VectorExtractDynamic => vec![self.index(inst.word(3)?, false)?.pick(&self.vector(inst.word(2)?)?)],
            Op::VectorInsertDynamic => {
                let (new, index) = (self.scalar(inst.word(3)?)?, self.index(inst.word(4)?, false)?);
                self.value(inst.word(2)?)?
                    .into_iter()
                    .zip(0..)
                    .map(|(old, lane)| index.eq(lane).select(new, old))
                    .collect()
            }
            Op::Bitcast => {
                let (lanes, ty) = (self.vector(inst.word(2)?)?, self.unit.types.lane_type(inst.word(0)?)?);
                let from = lanes[0].ty();
                // LLVM packs and unpacks vectors of flags.
                if ty == Ty::Bool || from == Ty::Bool {
                    return self.regroup_bits(inst).map(Some);
                }
                let whole = ty.is_scalar() && (lanes.len() as u32 * from.bytes()).is_multiple_of(ty.bytes());
                if !whole || lanes.iter().any(|lane| lane.ty() != from) {
                    invalid!("OpBitcast cannot turn {} × {from} into {ty}", lanes.len());
                }
                Expr::reinterpret(&lanes, ty)
            }
            _ => return Ok(None),
        }))
    }

    /// A value that has at least one scalar.
    pub fn vector(&mut self, id: u32) -> Result<Vec<Expr<'b>>> {
        let lanes = self.value(id)?;
        if lanes.is_empty() {
            invalid!("%{id} is not a scalar or vector");
        }
        Ok(lanes)
    }

    /// The scalars of `parts`, which make up a value of type `ty`.
    pub fn concatenation(&mut self, ty: u32, parts: &[u32]) -> Result<Vec<Expr<'b>>> {
        let expected = self.unit.types.scalars(ty)?.len();
        let mut lanes = Vec::with_capacity(expected);
        for &part in parts {
            lanes.extend(self.value(part)?);
            if lanes.len() > expected {
                invalid!("a composite has more parts than its type %{ty}");
            }
        }
        Ok(lanes)
    }

    /// Which of the scalars of `composite` the indices select.
    fn part(&mut self, composite: u32, indices: &[u32]) -> Result<Range<usize>> {
        let (mut ty, mut first) = (self.type_of(composite)?, 0);
        for &index in indices {
            let member = self.unit.types.member(ty, index.into())?;
            (ty, first) = (member.ty, first + member.lane as usize);
        }
        Ok(first..first + self.unit.types.get(ty)?.lanes as usize)
    }
}
