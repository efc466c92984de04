//! Works around a driver that runs code with no work-item active, and then still loads from an address that all share.
//! `p ? *p : 0` would crash there. Each load takes a harmless address instead when no work-item is active.
//! Requires: memory lowered, and no pass after this one that moves instructions between blocks.
//! Ensures:  outside the entry block, each global load has a valid address whether or not a work-item is active.

use crate::Features;
use crate::abi::SystemValue;
use crate::ir::{Atomic, AtomicOp, Block, Builder, Element, Function, Op, Scope, Space, Ty, Value};
use crate::parameters::Parameters;

pub fn run(func: &mut Function, features: &Features, parameters: &mut Parameters) {
    let (mut harmless, mut guard): (_, Option<(Block, Value)>) = (None, None);
    func.rewrite(|b, _, inst| {
        if !matches!(inst.op, Op::Read(Element { space: Space::Global, .. })) || b.block() == Function::ENTRY {
            return None;
        }
        let harmless = b.expr(*harmless.get_or_insert_with(|| read_harmless_address(b, parameters)));
        // Before SPIR-V 1.3 there is no ballot. The driver masks a load whose address depends on an atomic instead.
        if features.spirv_minor_version < 3 {
            let read = Op::Atomic(Atomic { op: AtomicOp::And, space: Space::Global, scope: Scope::Device });
            let zero = b.emit(read, Ty::I32, &[harmless, b.u32(0)]);
            return Some((b.expr(inst.args[0]) + zero.to(Ty::I64)).cast(inst.op, inst.ty));
        }
        guard.take_if(|(block, _)| *block != b.block());
        let &mut (_, active) = guard.get_or_insert_with(|| {
            // Such a driver's sub-groups fit the first word.
            (b.block(), b.constant(Ty::Bool, 1).cast(Op::Ballot, Ty::Tuple).extract(0, Ty::I32).ne(0).id)
        });
        Some(b.expr(active).select(b.expr(inst.args[0]), harmless).cast(inst.op, inst.ty))
    });
}

/// In the entry block. What a loop reads, the driver may keep for its active work-items only, and null for the others.
fn read_harmless_address(b: &Builder, parameters: &mut Parameters) -> Value {
    let user = b.block();
    b.switch_to(Function::ENTRY);
    let address = parameters.system(b, SystemValue::HarmlessAddress).id;
    b.switch_to(user);
    address
}
