//! Atomics, fences and barriers.

use super::pointers::LOCAL_FENCE;
use super::{Call, Context, Expansion};
use crate::error::{Result, unsupported};
use crate::ir::{Access, Atomic, AtomicOp, Barrier, Expr, Op, Scope, Space, Ty};

#[derive(Clone, Copy, Default)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// On the bits of any type.
    Plain(AtomicOp),
    Float(Op),
}

/// What an atomic works on.
pub struct Target<'b> {
    pub pointer: Expr<'b>,
    pub space: Space,
    pub order: Order,
    pub scope: Scope,
}

impl Context<'_> {
    pub fn barrier(self, barrier: Barrier) {
        if barrier.execution.max(barrier.memory) > Scope::WorkItem {
            let widest = if barrier.global { Scope::Device } else { Scope::WorkGroup };
            let memory = barrier.memory.clamp(barrier.execution, widest);
            self.b.emit(Op::Barrier(Barrier { memory, ..barrier }), Ty::Void, &[]);
        }
    }
}

impl<'b> Target<'b> {
    /// Gives the old value, of type `ty`. An order is kept by fences around a relaxed atomic; with both, that is also
    /// as near to sequential consistency as Vulkan comes.
    pub fn apply(&self, cx: Context<'b>, operation: Operation, ty: Ty, operands: &[Expr<'b>]) -> Result<Expr<'b>> {
        let has_64_bits = cx.target.int64_atomics && (cx.target.local_views || self.space == Space::Global);
        if ty.bytes() < 4 || ty.bytes() == 8 && !has_64_bits {
            unsupported!("{}-bit atomics on this device", ty.bits());
        }
        let fence = |wanted: bool| {
            wanted.then(|| cx.barrier(Barrier { execution: Scope::WorkItem, memory: self.scope, global: true }));
        };
        fence(self.order.release);
        let bits: Vec<Expr> = operands.iter().map(|operand| operand.bits()).collect();
        let old = match (operation, operands) {
            (Operation::Plain(AtomicOp::Store), _) => self.relaxed(AtomicOp::Store, Ty::Void, &bits),
            (Operation::Plain(op), _) => self.relaxed(op, ty.as_int(), &bits).bitcast(ty),
            (Operation::Float(Op::FAdd), _)
                if cx.target.float32_atomic_add && (ty, self.space) == (Ty::F32, Space::Global) =>
            {
                self.relaxed(AtomicOp::FloatAdd, ty, operands)
            }
            (Operation::Float(op), _) => {
                let [old] = cx.b.repeat([self.relaxed(AtomicOp::Load, ty.as_int(), &[])], |[expected]| {
                    let new = cx.b.emit(op, ty, &[&[expected.bitcast(ty)], operands].concat());
                    let found = self.relaxed(AtomicOp::CompareExchange, ty.as_int(), &[new.bits(), expected]);
                    (found.ne(expected), [found])
                });
                old.bitcast(ty)
            }
        };
        fence(self.order.acquire);
        Ok(old)
    }

    fn relaxed(&self, op: AtomicOp, ty: Ty, operands: &[Expr<'b>]) -> Expr<'b> {
        let atomic = Atomic { op, space: self.space, scope: self.scope.max(Scope::WorkGroup) };
        self.pointer.b.emit(Op::Atomic(atomic), ty, &[&[self.pointer], operands].concat())
    }
}

/// An argument that is missing or not a constant counts as sequentially consistent.
fn order(call: &Call, index: usize) -> Order {
    match constant(call, index) {
        Some(0) => Order::default(),
        Some(2) => Order { acquire: true, release: false },
        Some(3) => Order { acquire: false, release: true },
        _ => Order { acquire: true, release: true },
    }
}

fn scope(call: &Call, index: usize, missing: Scope) -> Scope {
    match constant(call, index) {
        _ if index >= call.args.len() => missing,
        Some(0) => Scope::WorkItem,
        Some(1) => Scope::WorkGroup,
        Some(4) => Scope::SubGroup,
        _ => Scope::Device,
    }
}

fn constant(call: &Call, index: usize) -> Option<u64> {
    call.args.get(index)?.lane(0).constant()
}

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let (execution, memory) = match call.name {
        "barrier" | "work_group_barrier" => (Scope::WorkGroup, scope(call, 1, Scope::WorkGroup)),
        "sub_group_barrier" => (Scope::SubGroup, scope(call, 1, Scope::SubGroup)),
        // These promise only the work-group, but programs use them between work-groups.
        "mem_fence" | "read_mem_fence" | "write_mem_fence" => (Scope::WorkItem, Scope::Device),
        "atomic_work_item_fence" => (Scope::WorkItem, scope(call, 2, Scope::Device)),
        name => {
            let Some(name) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) else { return Ok(None) };
            return atomic(cx, call, name.trim_end_matches("_explicit"));
        }
    };
    cx.barrier(Barrier { execution, memory, global: constant(call, 0).is_none_or(|flags| flags & !LOCAL_FENCE != 0) });
    Ok(Some(Vec::new()))
}

fn atomic<'b>(cx: Context<'b>, call: &Call<'_, 'b>, name: &str) -> Expansion<'b> {
    let (b, object) = (cx.b, call.arg(0)?);
    // `first` is the index of the order among the arguments.
    let ordered = |first: usize, orders: usize| Target {
        pointer: object.lane(0),
        space: object.space,
        order: order(call, first),
        scope: scope(call, first + orders, Scope::Device),
    };
    let relaxed = Target { order: Order::default(), ..ordered(usize::MAX / 2, 0) };
    let plain = Operation::Plain;
    let result = match name {
        "init" => {
            b.store(Access::new(object.space, call.scalar(1)?.ty().bytes()), object.lane(0), call.scalar(1)?);
            b.void()
        }
        "load" => ordered(1, 1).apply(cx, plain(AtomicOp::Load), call.ty, &[])?,
        "store" => ordered(2, 1).apply(cx, plain(AtomicOp::Store), call.scalar(1)?.ty(), &[call.scalar(1)?])?,
        "flag_clear" => ordered(1, 1).apply(cx, plain(AtomicOp::Store), Ty::I32, &[b.u32(0)])?,
        "flag_test_and_set" => {
            ordered(1, 1).apply(cx, plain(AtomicOp::Exchange), Ty::I32, &[b.u32(1)])?.ne(0).to(call.ty)
        }
        "inc" => relaxed.apply(cx, plain(AtomicOp::Add), call.ty, &[b.constant(call.ty, 1)])?,
        "dec" => relaxed.apply(cx, plain(AtomicOp::Add), call.ty, &[b.constant(call.ty, u64::MAX)])?,
        "cmpxchg" => {
            relaxed.apply(cx, plain(AtomicOp::CompareExchange), call.ty, &[call.scalar(2)?, call.scalar(1)?])?
        }
        "compare_exchange_strong" | "compare_exchange_weak" => {
            let (holder, desired) = (call.arg(1)?, call.scalar(2)?.bits());
            let access = Access::new(holder.space, desired.ty().bytes());
            let expected = b.load(access, desired.ty(), holder.lane(0));
            let mut target = ordered(3, 2);
            target.order.acquire |= order(call, 4).acquire;
            let found = target.apply(cx, plain(AtomicOp::CompareExchange), desired.ty(), &[desired, expected])?;
            b.when(found.ne(expected), || b.store(access, holder.lane(0), found));
            found.eq(expected).to(call.ty)
        }
        _ => {
            let is_c11 = name == "exchange" || name.starts_with("fetch_");
            let name = name.trim_start_matches("fetch_");
            let Some(operation) = read_modify_write(name, call.ty, object.signed) else { return Ok(None) };
            let operand = if name == "sub" { -call.scalar(1)? } else { call.scalar(1)? };
            if is_c11 { ordered(2, 1) } else { relaxed }.apply(cx, operation, call.ty, &[operand])?
        }
    };
    Ok(Some(if call.lanes == 0 { Vec::new() } else { vec![result] }))
}

fn read_modify_write(name: &str, ty: Ty, signed: bool) -> Option<Operation> {
    Some(Operation::Plain(match name {
        "xchg" | "exchange" => AtomicOp::Exchange,
        "add" | "sub" if ty.is_float() => return Some(Operation::Float(Op::FAdd)),
        "min" if ty.is_float() => return Some(Operation::Float(Op::FMin)),
        "max" if ty.is_float() => return Some(Operation::Float(Op::FMax)),
        "add" | "sub" => AtomicOp::Add,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "min" if signed => AtomicOp::SignedMin,
        "max" if signed => AtomicOp::SignedMax,
        "min" => AtomicOp::UnsignedMin,
        "max" => AtomicOp::UnsignedMax,
        _ => return None,
    }))
}
