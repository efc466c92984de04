//! Lets a load of global or local memory stand for its repeats in the same block.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  no load passes a store to its address space, an atomic, a fence or a volatile access.

use rustc_hash::FxHashMap;

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Access, Function, Inst, Mutability, Op, Space, Value};

pub fn run(func: &mut Function) {
    for block in reverse_postorder(func) {
        // For global and for local memory.
        let mut loaded: [FxHashMap<Inst, Value>; 2] = Default::default();
        let of = |access: Access| usize::from(access.space == Space::Local);
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.retain(|&value| {
            func.resolve_args(value);
            match func[value].op {
                op if op.space() == Some(Space::Private) => {}
                Op::Load(access) if access.mutability != Mutability::Volatile => {
                    let first = *loaded[of(access)].entry(func[value].clone()).or_insert(value);
                    if first != value {
                        func.alias(value, first);
                        return false;
                    }
                }
                Op::Store(access) if access.mutability != Mutability::Volatile => {
                    loaded[of(access)] = Default::default()
                }
                op if op.has_effect() => loaded = Default::default(),
                _ => {}
            }
            true
        });
        func.blocks[block].insts = insts;
    }
    func.resolve_aliases();
}
