//! How deep loops may nest once calls are inlined.

use index_vec::{IndexVec, index_vec};

use super::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Function, FunctionId, Op};

/// A bound on the nesting of the loops of `func`, given that of each of its callees.
pub fn loop_depth(func: &Function, callee: impl Fn(FunctionId) -> usize) -> usize {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut depths: IndexVec<_, usize> = index_vec![0; func.blocks.len()];
    let (mut deepest, mut tangled) = (0, 0);
    for &block in &cfg.order {
        let is_late = |&pred: &_| cfg.rank[pred] >= cfg.rank[block] && !cfg.dominates(block, pred);
        // Each entry of a cycle that has several may come to head a loop.
        tangled += usize::from(cfg.preds[block].iter().any(is_late));
        let outer = if loops.is_header(block) { loops.parent[block] } else { loops.innermost[block] };
        depths[block] = outer.map_or(0, |header| depths[header]) + usize::from(loops.is_header(block));
        let calls = func.blocks[block].insts.iter().map(|&value| match func[value].op {
            Op::Call(id) => callee(id),
            _ => 0,
        });
        deepest = deepest.max(depths[block] + calls.max().unwrap_or(0));
    }
    deepest + tangled
}
