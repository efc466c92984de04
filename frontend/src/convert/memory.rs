//! Private variables, addresses, loads and stores, and the atomic instructions behind clang's `__sync` and `__atomic`
//! built-ins. OpenCL's own atomic functions stay calls.

use spirv::{Capability, Decoration, MemoryAccess, MemorySemantics, Op, Scope, StorageClass};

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
        let data_type = self.parse_type(at)?;
        if !at.rest().starts_with(", align") {
            return Err("arrays of variable length are not supported".into());
        }
        let pointer = self.out.ty(Type::Pointer(StorageClass::Function));
        self.body.variables.push(Op::UntypedVariableKHR, &[pointer, result, StorageClass::Function as u32, data_type]);
        self.out.decorate(result, Decoration::Alignment, &[at.alignment()?.unwrap_or(1)]);
        Ok(())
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
            let [scope, order] = self.parse_synchronisation(at, ty)?;
            self.define(Op::AtomicLoad, ty, result, &[pointer, scope, order]);
        } else {
            let [access, alignment] = memory_operands(at, volatile)?;
            self.define(Op::Load, ty, result, &[pointer, access, alignment]);
        }
        Ok(())
    }

    pub(super) fn convert_store(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let (atomic, volatile) = (at.eat_word("atomic"), at.eat_word("volatile"));
        let value = self.parse_typed(at)?;
        let pointer = self.parse_next(at)?.id;
        if atomic {
            let [scope, order] = self.parse_synchronisation(at, value.ty)?;
            self.body.push(Op::AtomicStore, &[pointer, scope, order, value.id], &[]);
        } else {
            self.body.push(Op::Store, &[pointer, value.id], &memory_operands(at, volatile)?);
        }
        Ok(())
    }

    pub(super) fn convert_read_modify_write(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        at.eat_word("volatile");
        let op = match at.word() {
            "xchg" => Op::AtomicExchange,
            "add" => Op::AtomicIAdd,
            "sub" => Op::AtomicISub,
            "and" => Op::AtomicAnd,
            "or" => Op::AtomicOr,
            "xor" => Op::AtomicXor,
            "min" => Op::AtomicSMin,
            "max" => Op::AtomicSMax,
            "umin" => Op::AtomicUMin,
            "umax" => Op::AtomicUMax,
            other => return Err(format!("the atomic operation `{other}` is not supported")),
        };
        let (pointer, value) = (self.parse_typed(at)?, self.parse_next(at)?);
        let [scope, order] = self.parse_synchronisation(at, value.ty)?;
        self.define(op, value.ty, result, &[pointer.id, scope, order, value.id]);
        Ok(())
    }

    pub(super) fn convert_compare_exchange(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        at.skip_words(&["weak", "volatile"]);
        let (pointer, expected, new) = (self.parse_typed(at)?, self.parse_next(at)?, self.parse_next(at)?);
        let [scope, on_success] = self.parse_synchronisation(at, new.ty)?;
        let on_failure = self.parse_order(at)?;
        let operands = [pointer.id, scope, on_success, on_failure, new.id, expected.id];
        let old = self.temporary(Op::AtomicCompareExchange, new.ty, &operands);
        let boolean = self.out.ty(Type::Bool);
        let exchanged = self.temporary(Op::IEqual, boolean, &[old, expected.id]);
        let pair = self.out.ty(Type::Struct { fields: vec![new.ty, boolean], packed: false });
        self.define(Op::CompositeConstruct, pair, result, &[old, exchanged]);
        Ok(())
    }

    pub(super) fn convert_fence(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let operands = [self.parse_scope(at), self.parse_order(at)?];
        self.body.push(Op::MemoryBarrier, &operands, &[]);
        Ok(())
    }

    fn parse_synchronisation(&mut self, at: &mut Cursor<'a>, ty: Id) -> Result<[Id; 2]> {
        match self.out.kind(ty) {
            Type::Int(32) | Type::Float(32) => {}
            Type::Int(64) | Type::Float(64) => self.out.require(Capability::Int64Atomics),
            _ => return Err("atomic operations need numbers of 32 or 64 bits".into()),
        }
        Ok([self.parse_scope(at), self.parse_order(at)?])
    }

    /// The device's scope includes every narrower one.
    fn parse_scope(&mut self, at: &mut Cursor<'a>) -> Id {
        at.eat_word("syncscope");
        at.skip_parentheses();
        self.out.integer(32, Scope::Device as u64)
    }

    fn parse_order(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        let order = match at.word() {
            "unordered" | "monotonic" => return Ok(self.out.integer(32, 0)),
            "acquire" => MemorySemantics::ACQUIRE,
            "release" => MemorySemantics::RELEASE,
            "acq_rel" => MemorySemantics::ACQUIRE_RELEASE,
            "seq_cst" => MemorySemantics::SEQUENTIALLY_CONSISTENT,
            _ => return Err(at.unexpected("a memory order")),
        };
        let memories = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        Ok(self.out.integer(32, (order | memories).bits().into()))
    }
}
