//! How many registers a function needs, roughly.

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Function, Op, Ty, Value};

/// The most bytes that are live at once, if each value lives until the last of its uses in the order of the blocks.
pub fn live_bytes(func: &Function) -> u32 {
    let order = reverse_postorder(func);
    // A tuple is counted by its parts, and the parameter block can be read again.
    let bytes = |value: Value| match (func[value].op, func[value].ty) {
        (op, _) if op.is_leaf() => 0,
        (Op::Parameter(_), _) | (_, Ty::Tuple | Ty::Bool | Ty::Void) => 0,
        (_, ty) => ty.bytes().max(4),
    };
    let mut is_live: IndexVec<Value, bool> = index_vec![false; func.values.len()];
    let (mut live, mut most) = (0, 0);
    let mut set = |value: Value, now: bool| {
        if std::mem::replace(&mut is_live[value], now) != now {
            live = if now { live + bytes(value) } else { live - bytes(value) };
            most = most.max(live);
        }
    };
    for data in order.into_iter().rev().map(|block| &func.blocks[block]) {
        data.terminator.values().for_each(|value| set(value, true));
        for &value in data.params.iter().chain(&data.insts).rev() {
            set(value, false);
            func[value].args.iter().for_each(|&arg| set(arg, true));
        }
    }
    most
}
