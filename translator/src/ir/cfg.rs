//! Block orders, predecessors and dominators.

use index_vec::{IndexVec, index_vec};
use smallvec::SmallVec;

use super::{Block, Function, Merge, Value};

pub type Blocks = SmallVec<[Block; 2]>;

/// `successor(block, n)` gives the block to visit `n`th. What is visited first comes last in the result.
fn depth_first(func: &Function, successor: impl Fn(Block, usize) -> Option<Block>) -> Vec<Block> {
    let mut seen: IndexVec<Block, bool> = index_vec![false; func.blocks.len()];
    seen[Function::ENTRY] = true;
    let mut stack = vec![(Function::ENTRY, 0)];
    let mut order = Vec::new();
    while let Some((block, visited)) = stack.pop() {
        let Some(next) = successor(block, visited) else {
            order.push(block);
            continue;
        };
        stack.push((block, visited + 1));
        if !std::mem::replace(&mut seen[next], true) {
            stack.push((next, 0));
        }
    }
    order.reverse();
    order
}

/// The reached blocks, each after its dominators.
pub fn reverse_postorder(func: &Function) -> Vec<Block> {
    depth_first(func, |block, n| func.blocks[block].terminator.edges().iter().nth_back(n).map(|edge| edge.to))
}

/// A reverse postorder in which each construct comes before its merge block, reached or not.
pub fn structured_order(func: &Function) -> Vec<Block> {
    depth_first(func, |block, n| {
        let data = &func.blocks[block];
        let ends: &[Block] = match data.merge {
            Some(Merge::Selection(merge)) => &[merge],
            Some(Merge::Loop { exit, latch }) => &[exit, latch],
            None => &[],
        };
        ends.get(n).copied().or_else(|| data.terminator.edges().iter().nth_back(n - ends.len()).map(|edge| edge.to))
    })
}

pub struct Cfg {
    /// The reached blocks in reverse postorder.
    pub order: Vec<Block>,
    /// Each block's index in `order`.
    pub rank: IndexVec<Block, u32>,
    /// One entry per edge, in the order of `order`.
    pub preds: IndexVec<Block, Blocks>,
    /// The entry is its own.
    pub idom: IndexVec<Block, Block>,
    /// Each block's position in a preorder of the dominator tree.
    first: IndexVec<Block, u32>,
    /// The number of blocks that each dominates, itself included.
    pub dominated: IndexVec<Block, u32>,
}

impl Cfg {
    pub fn of(func: &Function) -> Self {
        let count = func.blocks.len();
        let mut cfg = Self {
            order: reverse_postorder(func),
            rank: index_vec![u32::MAX; count],
            preds: index_vec![Blocks::new(); count],
            idom: index_vec![Function::ENTRY; count],
            first: index_vec![0; count],
            dominated: index_vec![1; count],
        };
        for (&block, rank) in cfg.order.iter().zip(0..) {
            cfg.rank[block] = rank;
            func.blocks[block].terminator.edges().iter().for_each(|edge| cfg.preds[edge.to].push(block));
        }
        cfg.find_dominators();
        cfg.number_dominator_tree();
        cfg
    }

    /// Cooper, Harvey and Kennedy's iteration. Taking the latest predecessor first keeps a ladder of exits linear.
    fn find_dominators(&mut self) {
        let (mut first_round, mut changed) = (true, true);
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known =
                    self.preds[block].iter().rev().filter(|&&pred| !first_round || self.rank[pred] < self.rank[block]);
                let idom = known.copied().reduce(|x, y| self.common_dominator(x, y)).unwrap_or(Function::ENTRY);
                changed |= std::mem::replace(&mut self.idom[block], idom) != idom;
            }
            changed |= std::mem::take(&mut first_round);
        }
    }

    pub fn common_dominator(&self, mut x: Block, mut y: Block) -> Block {
        while x != y {
            if self.rank[x] > self.rank[y] { x = self.idom[x] } else { y = self.idom[y] }
        }
        x
    }

    fn number_dominator_tree(&mut self) {
        for &block in self.order[1..].iter().rev() {
            self.dominated[self.idom[block]] += self.dominated[block];
        }
        let mut taken: IndexVec<Block, u32> = index_vec![1; self.rank.len()];
        for &block in &self.order[1..] {
            let parent = self.idom[block];
            self.first[block] = self.first[parent] + taken[parent];
            taken[parent] += self.dominated[block];
        }
    }

    /// Both blocks must be reached.
    pub fn dominates(&self, outer: Block, inner: Block) -> bool {
        self.first[inner].wrapping_sub(self.first[outer]) < self.dominated[outer]
    }

    pub fn dominator_preorder(&self) -> Vec<Block> {
        let mut order = self.order.clone();
        self.order.iter().for_each(|&block| order[self.first[block] as usize] = block);
        order
    }

    pub fn dominance_frontiers(&self) -> IndexVec<Block, Blocks> {
        let mut frontiers: IndexVec<Block, Blocks> = index_vec![Blocks::new(); self.rank.len()];
        for &join in &self.order {
            for &(mut runner) in &self.preds[join] {
                while runner != self.idom[join] && frontiers[runner].last() != Some(&join) {
                    frontiers[runner].push(join);
                    runner = self.idom[runner];
                }
            }
        }
        frontiers
    }

    /// The block that defines each value.
    pub fn homes(&self, func: &Function) -> IndexVec<Value, Option<Block>> {
        let mut homes = index_vec![None; func.values.len()];
        for &block in &self.order {
            let data = &func.blocks[block];
            data.params.iter().chain(&data.insts).for_each(|&value| homes[value] = Some(block));
        }
        homes
    }
}

/// The values that edges pass to each block parameter.
pub struct Incoming {
    /// An index into `values` for each parameter; entry 0 is empty, and serves all other values.
    index: IndexVec<Value, u32>,
    values: Vec<SmallVec<[Value; 2]>>,
}

impl Incoming {
    pub fn of(func: &Function, order: &[Block]) -> Self {
        let mut incoming = Self { index: index_vec![0; func.values.len()], values: vec![SmallVec::new()] };
        for edge in order.iter().flat_map(|&block| func.blocks[block].terminator.edges()) {
            for (&param, &arg) in func.blocks[edge.to].params.iter().zip(&edge.args) {
                if incoming.index[param] == 0 {
                    incoming.index[param] = incoming.values.len() as u32;
                    incoming.values.push(SmallVec::new());
                }
                incoming.values[incoming.index[param] as usize].push(arg);
            }
        }
        incoming
    }

    pub fn to(&self, param: Value) -> &[Value] {
        &self.values[self.index[param] as usize]
    }
}
