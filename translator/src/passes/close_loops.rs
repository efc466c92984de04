//! Works around a driver that goes on computing a loop's values for work-items that have left it. It keeps only the
//! parameters of the loop's exit apart, so each value leaves through one.
//! Requires: structured, and no pass after this one that simplifies.
//! Ensures:  outside a loop, only the edges to its exit use a value of it.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Merge, Value};

#[derive(Clone, Copy)]
pub struct Loop {
    header: Block,
    exit: Block,
}

pub fn run(func: &mut Function) {
    let cfg = Cfg::of(func);
    let (homes, innermost) = (cfg.homes(func), innermost_loops(func, &cfg));
    let mut carried: FxHashMap<(Block, Value), Value> = FxHashMap::default();
    let mut handed_over = Vec::new();
    for &block in &cfg.order {
        let mut as_seen_here = |func: &mut Function, mut value: Value| {
            let mut around = homes.get(value).copied().flatten().and_then(|home| innermost[home]);
            while let Some(Loop { header, exit }) = around.filter(|around| cfg.dominates(around.exit, block)) {
                value = *carried.entry((exit, value)).or_insert_with(|| {
                    handed_over.push((exit, value));
                    func.add_param(exit, func[value].ty)
                });
                around = innermost[cfg.idom[header]];
            }
            value
        };
        for value in func.blocks[block].insts.clone() {
            for index in 0..func[value].args.len() {
                func.values[value].args[index] = as_seen_here(func, func[value].args[index]);
            }
        }
        let mut terminator = func.take_terminator(block);
        terminator.values_mut().for_each(|value| *value = as_seen_here(func, *value));
        func.blocks[block].terminator = terminator;
    }
    for (exit, value) in handed_over {
        for &from in &cfg.preds[exit] {
            let edges = func.blocks[from].terminator.edges_mut().iter_mut();
            edges.filter(|edge| edge.to == exit).for_each(|edge| edge.args.push(value));
        }
    }
}

/// A loop has the blocks that its header dominates and its exit does not.
pub fn innermost_loops(func: &Function, cfg: &Cfg) -> IndexVec<Block, Option<Loop>> {
    let mut innermost: IndexVec<Block, Option<Loop>> = index_vec![None; func.blocks.len()];
    for &block in &cfg.order[1..] {
        innermost[block] = match (func.blocks[block].merge, innermost[cfg.idom[block]]) {
            (Some(Merge::Loop { exit, .. }), _) => Some(Loop { header: block, exit }),
            (_, Some(left)) if left.exit == block => innermost[cfg.idom[left.header]],
            (_, around) => around,
        };
    }
    innermost
}
