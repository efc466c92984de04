//! Atomics, fences and barriers.

use spirv::MemorySemantics;

use super::intrinsics::extreme;
use super::pointers::LOCAL_FENCE;
use super::{Call, Context, Expansion};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{Access, Atomic, AtomicOp, Barrier, Expr, Op, Scope, Space, Ty};

#[derive(Clone, Copy, Default)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
}

impl From<MemorySemantics> for Order {
    fn from(semantics: MemorySemantics) -> Self {
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        Self {
            acquire: semantics.intersects(both | MemorySemantics::ACQUIRE),
            release: semantics.intersects(both | MemorySemantics::RELEASE),
        }
    }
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
    pub fn check_meeting(self, execution: Scope) -> Result<()> {
        if execution == Scope::SubGroup && self.target.features.sub_group_size.is_none() {
            unsupported!("a sub-group's barrier on this device");
        }
        Ok(())
    }

    pub fn barrier(self, barrier: Barrier) {
        if barrier.execution.max(barrier.memory) > Scope::WorkItem {
            let widest = if barrier.global { Scope::Device } else { Scope::WorkGroup };
            let narrowest =
                if self.target.features.sub_group_size.is_some() { barrier.execution } else { Scope::WorkGroup };
            let memory = barrier.memory.clamp(narrowest, widest);
            self.b.emit(Op::Barrier(Barrier { memory, ..barrier }), Ty::Void, &[]);
        }
    }
}

impl<'b> Target<'b> {
    /// Gives the old value, of type `ty`.
    pub fn apply(&self, cx: Context<'b>, operation: Operation, ty: Ty, operands: &[Expr<'b>]) -> Result<Expr<'b>> {
        let bits: Vec<Expr> = operands.iter().map(|operand| operand.bits()).collect();
        let adds_floats = cx.target.features.float32_atomic_add && (ty, self.space) == (Ty::F32, Space::Global);
        self.ordered(cx, ty, || match operation {
            Operation::Plain(op) if ty.bytes() < 4 => self.narrow(op, ty, &bits),
            Operation::Plain(AtomicOp::Store) => Ok(self.relaxed(AtomicOp::Store, Ty::Void, &bits)),
            Operation::Plain(op) => Ok(self.relaxed(op, ty.as_int(), &bits).bitcast(ty)),
            Operation::Float(Op::FAdd) if adds_floats => Ok(self.relaxed(AtomicOp::FloatAdd, ty, operands)),
            Operation::Float(op) => self.update(ty, |old| Ok(cx.b.emit(op, ty, &[&[old], operands].concat()))),
        })
    }

    /// An order is kept by fences around a relaxed atomic; with both, that is also as near to sequential consistency as
    /// Vulkan comes.
    fn ordered(&self, cx: Context<'b>, ty: Ty, relaxed: impl FnOnce() -> Result<Expr<'b>>) -> Result<Expr<'b>> {
        let features = &cx.target.features;
        let has_64_bits =
            if self.space == Space::Global { features.int64_atomics } else { features.has_long_atomics() };
        if ty.bits() < 8 || ty.bytes() == 8 && !has_64_bits {
            unsupported!("{}-bit atomics on this device", ty.bits());
        }
        let fence = |wanted: bool| {
            wanted.then(|| cx.barrier(Barrier { execution: Scope::WorkItem, memory: self.scope, global: true }));
        };
        fence(self.order.release);
        let old = relaxed()?;
        fence(self.order.acquire);
        Ok(old)
    }

    /// The word that holds a value of 8 or 16 bits, and the value's first bit in it.
    fn word_around(&self) -> (Self, Expr<'b>) {
        let byte = self.pointer & 3;
        (Self { pointer: self.pointer.offset(-byte), ..*self }, byte.to(Ty::I32) << 3)
    }

    fn narrow(&self, op: AtomicOp, ty: Ty, operands: &[Expr<'b>]) -> Result<Expr<'b>> {
        if op == AtomicOp::Load {
            let (word, shift) = self.word_around();
            return Ok((word.relaxed(op, Ty::I32, &[]) >> shift).to(ty.as_int()).bitcast(ty));
        }
        let old = self.update(ty.as_int(), |old| match op.stored(old, operands) {
            Some(new) => Ok(new),
            None => invalid!("an atomic has the wrong number of operands"),
        });
        Ok(old?.bitcast(ty))
    }

    /// Replaces the value by `compute` of it, in a compare-and-swap loop. Gives the old one.
    fn update(&self, ty: Ty, compute: impl FnOnce(Expr<'b>) -> Result<Expr<'b>>) -> Result<Expr<'b>> {
        if ty.bytes() < 4 {
            let (word, shift) = self.word_around();
            let part = |whole: Expr<'b>| (whole >> shift).to(ty.as_int()).bitcast(ty);
            let others = !(shift.lit(ty.mask()) << shift);
            let old =
                word.update_word(Ty::I32, |old| Ok(old & others | compute(part(old))?.bits().to(Ty::I32) << shift));
            return old.map(part);
        }
        self.update_word(ty, compute)
    }

    fn update_word(&self, ty: Ty, compute: impl FnOnce(Expr<'b>) -> Result<Expr<'b>>) -> Result<Expr<'b>> {
        let mut outcome = Ok(());
        let [old] = self.pointer.b.repeat([self.relaxed(AtomicOp::Load, ty.as_int(), &[])], |[expected]| {
            let new = compute(expected.bitcast(ty)).map_err(|error| outcome = Err(error)).map_or(expected, Expr::bits);
            let found = self.relaxed(AtomicOp::CompareExchange, ty.as_int(), &[new, expected]);
            (found.ne(expected), [found])
        });
        outcome.map(|()| old.bitcast(ty))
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
        name if let Some(name) = name.strip_prefix("__clinker_atomic_") => {
            return llvm_operation(cx, call, name).map(|old| Some(vec![old]));
        }
        name => {
            let Some(name) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) else { return Ok(None) };
            return atomic(cx, call, name.trim_end_matches("_explicit"));
        }
    };
    cx.check_meeting(execution)?;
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

/// The forms of LLVM's `atomicrmw` that the front end has no instruction for.
fn llvm_operation<'b>(cx: Context<'b>, call: &Call<'_, 'b>, name: &str) -> Result<Expr<'b>> {
    let (object, y) = (call.arg(0)?, call.scalar(1)?);
    let semantics = MemorySemantics::from_bits_retain(constant(call, 2).unwrap_or(u64::MAX) as u32);
    let target = Target { pointer: object.lane(0), space: object.space, order: semantics.into(), scope: Scope::Device };
    if let "fadd" | "fsub" = name {
        return target.apply(cx, Operation::Float(Op::FAdd), y.ty(), &[if name == "fsub" { -y } else { y }]);
    }
    let compute = |x: Expr<'b>| match name {
        "nand" => Ok(!(x & y)),
        "fmin" | "fmax" => cx.call(name, &[x, y]),
        "fminimum" | "fmaximum" => extreme(cx, &name[1..], x, y),
        "uinc_wrap" => Ok(x.ult(y).select(x + 1, 0)),
        "udec_wrap" => Ok((x.eq(0) | x.ugt(y)).select(y, x - 1)),
        "usub_cond" => Ok(x.ult(y).select(x, x - y)),
        "usub_sat" => Ok(x.max(y, false) - y),
        _ => unsupported!("the atomic operation `{name}`"),
    };
    target.ordered(cx, y.ty(), || target.update(y.ty(), compute))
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
