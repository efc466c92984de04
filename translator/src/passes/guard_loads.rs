//! Works around a driver that runs code with no work-item active, and then still loads from an address that all share.
//! `p ? *p : 0` would crash there. Each load takes a harmless address instead when no work-item is active.
//! Requires: memory lowered, and no pass after this one that moves instructions between blocks.
//! Ensures:  outside the entry block, each global load has a valid address whether or not a work-item is active.

use crate::Features;
use crate::abi::SystemValue;
use crate::ir::{Atomic, AtomicOp, Block, Element, Expr, Function, Op, Scope, Space, Ty, Value};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, features: &Features, parameters: &mut Parameters) {
    let mut guard: Option<(Block, Value, Value)> = None;
    func.rewrite(|b, _, inst| {
        if !matches!(inst.op, Op::Read(Element { space: Space::Global, .. })) || b.block() == Function::ENTRY {
            return None;
        }
        // Before SPIR-V 1.3 there is no ballot. The driver masks a load whose address depends on an atomic instead.
        // It also serves a fixed address, since behind a loop's exit the driver has made null of a choice between two.
        if features.spirv_minor_version < 3 || is_fixed(b.expr(inst.args[0]), 3) {
            let read = Op::Atomic(Atomic { op: AtomicOp::And, space: Space::Global, scope: Scope::Device });
            let zero = b.emit(read, Ty::I32, &[parameters.system(b, SystemValue::HarmlessAddress), b.u32(0)]);
            return Some((b.expr(inst.args[0]) + zero.to(Ty::I64)).cast(inst.op, inst.ty));
        }
        guard.take_if(|(block, ..)| *block != b.block());
        let &mut (_, active, harmless) = guard.get_or_insert_with(|| {
            // Such a driver's sub-groups fit the first word.
            let active = b.constant(Ty::Bool, 1).cast(Op::Ballot, Ty::Tuple).extract(0, Ty::I32).ne(0);
            (b.block(), active.id, parameters.system(b, SystemValue::HarmlessAddress).id)
        });
        Some(b.expr(active).select(b.expr(inst.args[0]), b.expr(harmless)).cast(inst.op, inst.ty))
    });
}

/// Whether `address` is made of the launch's parameters and constants, in a few steps.
fn is_fixed(address: Expr, steps: u32) -> bool {
    match address.op() {
        Op::Parameter(_) | Op::Const(_) => true,
        Op::Add | Op::Concat => steps > 0 && (0..2).all(|index| is_fixed(address.arg(index), steps - 1)),
        _ => false,
    }
}
