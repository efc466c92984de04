//! Moves a load that a loop repeats in its header, such as its bound, in front of the loop. Drivers cannot tell that
//! nothing changes it, and do not unroll a loop whose bound they do not know.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  no load is made that would not have been.

use index_vec::{IndexVec, index_vec};

use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Access, Block, Function, Mutability, Op, Space, Terminator, Value};

pub fn run(func: &mut Function) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    // Barriers and atomics count too: they show other work-items' writes.
    let mut has_effects: IndexVec<Block, bool> = index_vec![false; func.blocks.len()];
    for &block in cfg.order.iter().rev() {
        let disturbs = |&value: &Value| func[value].op.has_effect() && func[value].op.space() != Some(Space::Private);
        if has_effects[block] || func.blocks[block].insts.iter().any(disturbs) {
            let outer = if loops.is_header(block) { loops.parent[block] } else { None };
            loops.innermost[block].into_iter().chain(outer).for_each(|header| has_effects[header] = true);
        }
    }
    let mut homes = cfg.homes(func);
    for &header in cfg.order.iter().filter(|&&block| loops.is_header(block)) {
        let mut entries = cfg.preds[header].iter().filter(|&&pred| !cfg.dominates(header, pred));
        let (Some(&before), None) = (entries.next(), entries.next()) else { continue };
        // The header runs whenever this block does, so no load is made that would not have been.
        if !matches!(func.blocks[before].terminator, Terminator::Jump(_)) {
            continue;
        }
        let mut insts = std::mem::take(&mut func.blocks[header].insts);
        insts.retain(|&value| {
            let unchanging = match func[value].op {
                Op::Load(Access { mutability: Mutability::ReadOnly, .. }) => true,
                Op::Load(Access { mutability: Mutability::Plain, space, .. }) => {
                    space != Space::Private && !has_effects[header]
                }
                op => op.is_pure(),
            };
            let moves = unchanging && func[value].args.iter().all(|&arg| homes[arg] != Some(header));
            if moves {
                homes[value] = Some(before);
                func.blocks[before].insts.push(value);
            }
            !moves
        });
        func.blocks[header].insts = insts;
    }
}
