//! Moves arithmetic that every round of a loop repeats in front of the loop. Shader compilers leave it there to save
//! registers, where those for OpenCL move it.
//! Requires: memory lowered.
//! Ensures:  only pure instructions move, and only out of blocks that every round runs.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::Tuning;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Op, Ty, Value};

pub fn run(func: &mut Function, tuning: &Tuning) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut homes = cfg.homes(func);
    let mut uses: IndexVec<Value, u32> = index_vec![0; func.values.len()];
    func.uses().for_each(|value| uses[value] += 1);
    // From the inside out, so that a value may leave several loops.
    for &header in cfg.order.iter().rev().filter(|&&block| loops.is_header(block)) {
        let before = cfg.idom[header];
        if loops.innermost[before] != loops.parent[header] {
            continue;
        }
        let blocks = in_every_round(&cfg, &loops, header);
        // Each invariant, with how many of its uses move.
        let mut invariants: FxHashMap<Value, u32> = FxHashMap::default();
        let mut in_order = Vec::new();
        for &value in blocks.iter().flat_map(|&block| &func.blocks[block].insts) {
            let is_fixed = |arg: &Value| {
                invariants.contains_key(arg) || homes[*arg].is_none_or(|home| !cfg.dominates(header, home))
            };
            if func[value].op.is_pure() && func[value].args.iter().all(is_fixed) {
                invariants.insert(value, 0);
                in_order.push(value);
            }
        }
        let (mut moving, mut results) = (Vec::new(), 0);
        for &value in in_order.iter().rev() {
            if invariants[&value] > 0 || (results < tuning.hoisted_values && is_worth_a_register(func, value)) {
                results += u32::from(invariants[&value] < uses[value] && is_worth_a_register(func, value));
                func[value].args.iter().for_each(|&arg| _ = invariants.entry(arg).and_modify(|moved| *moved += 1));
                homes[value] = Some(before);
                moving.push(value);
            }
        }
        for block in blocks {
            func.blocks[block].insts.retain(|&value| homes[value] == Some(block));
        }
        func.blocks[before].insts.extend(moving.into_iter().rev());
    }
}

/// The loop's own blocks on every way from its header back to it, in order.
fn in_every_round(cfg: &Cfg, loops: &Loops, header: Block) -> Vec<Block> {
    let latches = cfg.preds[header].iter().copied().filter(|&pred| cfg.dominates(header, pred));
    let last = latches.reduce(|x, y| cfg.common_dominator(x, y));
    let chain = std::iter::successors(last, |&block| (block != header).then(|| cfg.idom[block]));
    let mut blocks: Vec<Block> = chain.filter(|&block| loops.innermost[block] == Some(header)).collect();
    blocks.reverse();
    blocks
}

/// Not what a GPU gets for nothing as part of the instruction that uses it, and not a condition: they have few registers.
fn is_worth_a_register(func: &Function, value: Value) -> bool {
    use Op::*;
    let inst = &func[value];
    match inst.op {
        Add | PtrAdd => func.as_constant(inst.args[1]).is_none(),
        Parameter(_) | Input(..) | Extract(_) | Bitcast | Trunc | ZExt | SExt | Concat | High | FNeg | FAbs => false,
        _ => inst.ty != Ty::Bool,
    }
}
