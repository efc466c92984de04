//! Decides where each block goes in the structured function: the dominator tree, with the blocks after a loop moved
//! out of it.

use index_vec::{IndexVec, index_vec};

use crate::analysis::loops::Loops;
use crate::ir::cfg::{Blocks, Cfg};
use crate::ir::{Block, Function, Terminator};

pub struct Plan {
    pub loops: Loops,
    /// Whether a block goes into the arm of the only edge that leads to it.
    pub in_arm: IndexVec<Block, bool>,
    /// The blocks that go after each block's choice, in order.
    pub after_choice: IndexVec<Block, Blocks>,
    /// The blocks that go after each header's loop, in order.
    pub after_loop: IndexVec<Block, Blocks>,
    /// Whether a block only returns, so that each edge to it can return instead.
    pub only_returns: IndexVec<Block, bool>,
    /// The number of blocks that each dominates.
    pub weight: IndexVec<Block, u32>,
}

impl Plan {
    pub fn of(func: &Function) -> Self {
        let cfg = Cfg::of(func);
        let count = func.blocks.len();
        let mut plan = Self {
            loops: Loops::of(&cfg),
            in_arm: index_vec![false; count],
            after_choice: index_vec![Blocks::new(); count],
            after_loop: index_vec![Blocks::new(); count],
            only_returns: func
                .blocks
                .iter()
                .map(|data| data.insts.is_empty() && data.terminator.edges().is_empty())
                .collect(),
            weight: cfg.dominated.clone(),
        };
        plan.keep_last_steps_in_loops(func, &cfg);
        for &block in cfg.order[1..].iter().filter(|&&block| !plan.only_returns[block]) {
            let idom = cfg.idom[block];
            let forward_entries = cfg.preds[block].iter().filter(|&&pred| cfg.rank[pred] < cfg.rank[block]).count();
            match plan.loops.around(idom).take_while(|&header| !plan.loops.contains(header, block)).last() {
                Some(left) => plan.after_loop[left].push(block),
                None if forward_entries == 1 => plan.in_arm[block] = true,
                None => plan.after_choice[idom].push(block),
            }
        }
        plan
    }

    /// In `if (found) { last_steps(); break; }` the steps are no part of the cycle. Leaving them inside the loop saves a
    /// second choice after it, and is right as long as they do not care which work-items run them together.
    fn keep_last_steps_in_loops(&mut self, func: &Function, cfg: &Cfg) {
        for &block in &cfg.order {
            let data = &func.blocks[block];
            let &[pred] = &cfg.preds[block][..] else { continue };
            let Some(header) = self.loops.innermost[pred].filter(|&header| header != pred) else { continue };
            let ends_here =
                cfg.dominated[block] == 1 && matches!(data.terminator, Terminator::Jump(_) | Terminator::Return(_));
            let is_latch = func.blocks[pred].terminator.edges().iter().any(|edge| edge.to == header);
            if ends_here && !is_latch && !data.insts.iter().any(|&value| func[value].op.is_convergent()) {
                self.loops.innermost[block] = Some(header);
            }
        }
    }
}
