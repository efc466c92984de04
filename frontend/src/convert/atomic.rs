//! The instructions behind clang's `__sync` and `__atomic` built-ins. OpenCL's own atomic functions stay calls.

use spirv::{Capability, MemorySemantics, Op, Scope};

use super::cursor::Cursor;
use super::types::Type;
use super::value::Value;
use super::{Converter, Id, Result};

/// The operations that SPIR-V's core lacks. Each becomes a call of `__clinker_atomic_NAME`, with a pointer, the operand
/// and the semantics.
const CALLED: [&str; 11] =
    ["nand", "fadd", "fsub", "fmin", "fmax", "fminimum", "fmaximum", "uinc_wrap", "udec_wrap", "usub_cond", "usub_sat"];

impl<'a> Converter<'a> {
    pub(super) fn convert_atomic_load(&mut self, at: &mut Cursor<'a>, ty: Id, result: Id, pointer: Id) -> Result<()> {
        let [scope, order] = self.parse_synchronisation(at, ty)?;
        self.define_atomic(Op::AtomicLoad, ty, result, &[pointer, scope, order]);
        Ok(())
    }

    pub(super) fn convert_atomic_store(&mut self, at: &mut Cursor<'a>, value: Value, pointer: Id) -> Result<()> {
        let [scope, order] = self.parse_synchronisation(at, value.ty)?;
        let value = self.number_from(value);
        self.body.push(Op::AtomicStore, &[pointer, scope, order, value], &[]);
        Ok(())
    }

    pub(super) fn convert_read_modify_write(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        at.eat_word("volatile");
        let name = at.word();
        let (pointer, value) = (self.parse_typed(at)?, self.parse_next(at)?);
        let [scope, order] = self.parse_synchronisation(at, value.ty)?;
        let op = match name {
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
            _ if CALLED.contains(&name) => {
                let signature = [value.ty, pointer.ty, value.ty, self.out.ty(Type::Int(32))];
                let callee = self.out.import(&format!("__clinker_atomic_{name}"), &signature);
                self.define(Op::FunctionCall, value.ty, result, &[callee, pointer.id, value.id, order]);
                return Ok(());
            }
            _ => return Err(format!("the atomic operation `{name}` is not supported")),
        };
        let operand = self.number_from(value);
        self.define_atomic(op, value.ty, result, &[pointer.id, scope, order, operand]);
        Ok(())
    }

    pub(super) fn convert_compare_exchange(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        at.skip_words(&["weak", "volatile"]);
        let (pointer, expected, new) = (self.parse_typed(at)?, self.parse_next(at)?, self.parse_next(at)?);
        let [scope, on_success] = self.parse_synchronisation(at, new.ty)?;
        let on_failure = self.parse_order(at)?;
        let (ty, new, expected) = (new.ty, self.number_from(new), self.number_from(expected));
        let old = Value { ty, id: self.out.id() };
        self.define_atomic(
            Op::AtomicCompareExchange,
            ty,
            old.id,
            &[pointer.id, scope, on_success, on_failure, new, expected],
        );
        let (boolean, found) = (self.out.ty(Type::Bool), self.number_from(old));
        let exchanged = self.temporary(Op::IEqual, boolean, &[found, expected]);
        let pair = self.out.ty(Type::Struct { fields: vec![ty, boolean], packed: false });
        self.define(Op::CompositeConstruct, pair, result, &[old.id, exchanged]);
        Ok(())
    }

    pub(super) fn convert_fence(&mut self, at: &mut Cursor<'a>) -> Result<()> {
        let operands = [self.parse_scope(at), self.parse_order(at)?];
        self.body.push(Op::MemoryBarrier, &operands, &[]);
        Ok(())
    }

    /// SPIR-V's atomics take no pointers as values.
    fn number_from(&mut self, value: Value) -> Id {
        let Type::Pointer(_) = self.out.kind(value.ty) else { return value.id };
        let address = self.out.ty(Type::Int(64));
        self.temporary(Op::ConvertPtrToU, address, &[value.id])
    }

    fn define_atomic(&mut self, op: Op, ty: Id, result: Id, operands: &[Id]) {
        let Type::Pointer(_) = self.out.kind(ty) else { return self.define(op, ty, result, operands) };
        let address = self.out.ty(Type::Int(64));
        let number = self.temporary(op, address, operands);
        self.define(Op::ConvertUToPtr, ty, result, &[number]);
    }

    fn parse_synchronisation(&mut self, at: &mut Cursor<'a>, ty: Id) -> Result<[Id; 2]> {
        match self.out.kind(ty) {
            Type::Int(8 | 16 | 32) | Type::Float(16 | 32) => {}
            Type::Int(64) | Type::Float(64) | Type::Pointer(_) => self.out.require(Capability::Int64Atomics),
            _ => return Err("atomic operations need a number of 8, 16, 32 or 64 bits".into()),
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
        Ok(self.semantics(order))
    }

    /// The constant for `order` on local and global memory.
    pub(super) fn semantics(&mut self, order: MemorySemantics) -> Id {
        let memories = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
        self.out.integer(32, (order | memories).bits().into())
    }
}
