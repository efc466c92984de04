//! Puts 64-bit atomics on local memory under a lock, for a device that has them only for global memory.
//! Requires: memory lowered; sub-groups, if there is such an atomic.
//! Ensures:  no local atomic has 64 bits.

use crate::ir::{Atomic, AtomicOp, Barrier, Builder, Element, Expr, Function, Inst, Op, Scope, Space, Ty};

/// The lock follows the `local_bytes` that the kernel's variables take. Gives the new size.
pub fn run(func: &mut Function, local_bytes: u32) -> u32 {
    if func.instructions().all(|value| needing_lock(func, &func[value]).is_none()) {
        return local_bytes;
    }
    let lock = local_bytes.div_ceil(4);
    func.rewrite(|b, _, inst| {
        let op = needing_lock(&b.func(), inst)?;
        Some(under_lock(b.u32(lock), || update(b, op, inst)))
    });
    let body = std::mem::take(&mut func.blocks[Function::ENTRY].insts);
    let b = Builder::new(std::mem::take(func));
    on_word(AtomicOp::Store, &[b.u32(lock), b.u32(0)]);
    fence(&b, Scope::WorkGroup);
    body.into_iter().for_each(|value| b.place(value));
    *func = b.finish();
    4 * (lock + 1)
}

fn needing_lock(func: &Function, inst: &Inst) -> Option<AtomicOp> {
    let Op::Atomic(Atomic { op, space: Space::Local, .. }) = inst.op else { return None };
    (inst.args.get(1).map_or(inst.ty, |&operand| func[operand].ty) == Ty::I64).then_some(op)
}

/// No work-item leaves the loop before its whole sub-group is done. Otherwise a driver could move the holder's part
/// behind the loop, where it would wait for those that wait for it.
fn under_lock<'b>(lock: Expr<'b>, work: impl FnOnce() -> Expr<'b>) -> Expr<'b> {
    let (b, [no, yes]) = (lock.b, [0, 1].map(|truth| lock.b.constant(Ty::Bool, truth)));
    let [_, result] = b.repeat([yes, b.u64(0)], |[waits, result]| {
        let try_lock = || vec![on_word(AtomicOp::Exchange, &[lock, b.u32(1)]).eq(0)];
        let hold = || {
            fence(b, Scope::WorkItem);
            let result = work();
            fence(b, Scope::WorkItem);
            on_word(AtomicOp::Store, &[lock, b.u32(0)]);
            vec![no, result]
        };
        let next = b.choose(b.choose(waits, try_lock, || vec![no])[0], hold, || vec![waits, result]);
        let waiting = next[0].cast(Op::Ballot, Ty::Tuple);
        ((0..4).fold(b.u32(0), |all, word| all | waiting.extract(word, Ty::I32)).ne(0), [next[0], next[1]])
    });
    result
}

/// Gives the old value.
fn update<'b>(b: &'b Builder, op: AtomicOp, inst: &Inst) -> Expr<'b> {
    let args: Vec<Expr> = inst.args.iter().map(|&arg| b.expr(arg)).collect();
    let word = Element { space: Space::Local, ty: Ty::I32, lanes: 1, ..Element::default() };
    let places = [args[0] << 1, (args[0] << 1) + 1];
    let [low, high] = places.map(|place| place.cast(Op::Read(word), Ty::I32));
    let old = low.concat(high);
    let Some(new) = op.stored(old, &args[1..]) else { return old };
    for (place, half) in places.into_iter().zip([new.to(Ty::I32), new.high()]) {
        b.emit(Op::Write(word), Ty::Void, &[place, half]);
    }
    old
}

fn on_word<'b>(op: AtomicOp, args: &[Expr<'b>]) -> Expr<'b> {
    let ty = if op == AtomicOp::Store { Ty::Void } else { Ty::I32 };
    args[0].b.emit(Op::Atomic(Atomic { op, space: Space::Local, scope: Scope::WorkGroup }), ty, args)
}

fn fence(b: &Builder, execution: Scope) {
    b.emit(Op::Barrier(Barrier { execution, memory: Scope::WorkGroup, global: false }), Ty::Void, &[]);
}
