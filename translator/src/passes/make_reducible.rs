//! Gives every cycle a single entry, by routing its entries through a new block that chooses between them.
//! Ensures: the target of each cycle's back edge dominates its source.
//! Never copies a block, because work-items must all meet at the same barrier.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::cfg::Cfg;
use crate::ir::{Block, Edge, Function, Op, Terminator, Ty};

pub fn run(func: &mut Function) {
    let cfg = Cfg::of(func);
    let enters_late = |block: Block| {
        cfg.preds[block].iter().any(|&pred| cfg.rank[pred] >= cfg.rank[block] && !cfg.dominates(block, pred))
    };
    if !cfg.order.iter().any(|&block| enters_late(block)) {
        return;
    }
    let mut graph = Graph { preds: cfg.order.iter().map(|&block| (block, cfg.preds[block].to_vec())).collect(), func };
    let mut regions = vec![cfg.order];
    while let Some(region) = regions.pop() {
        for mut cycle in graph.cycles(&region) {
            let inside: FxHashSet<Block> = cycle.iter().copied().collect();
            let from_outside = |block: &Block| graph.preds[block].iter().any(|pred| !inside.contains(pred));
            let entries: Vec<Block> = cycle.iter().copied().filter(from_outside).collect();
            let header = graph.choose_header(&entries, &inside);
            if entries.len() > 1 {
                graph.funnel(&entries, header, &inside);
            }
            cycle.retain(|&block| block != header);
            regions.push(cycle);
        }
    }
}

struct Graph<'f> {
    func: &'f mut Function,
    preds: FxHashMap<Block, Vec<Block>>,
}

impl Graph<'_> {
    fn successors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.func.blocks[block].terminator.edges().iter().map(|edge| edge.to)
    }

    /// The strongly connected components of `region` that have several blocks, by Kosaraju's two searches.
    fn cycles(&self, region: &[Block]) -> Vec<Vec<Block>> {
        let mut unseen: FxHashSet<Block> = region.iter().copied().collect();
        let mut unassigned = unseen.clone();
        let mut finished = Vec::new();
        let mut stack: Vec<(Block, bool)> = region.iter().rev().map(|&block| (block, false)).collect();
        while let Some((block, done)) = stack.pop() {
            if done {
                finished.push(block);
            } else if unseen.remove(&block) {
                stack.push((block, true));
                stack.extend(self.successors(block).map(|next| (next, false)));
            }
        }
        let components = finished.into_iter().rev().map(|root| {
            let (mut component, mut work) = (Vec::new(), vec![root]);
            while let Some(block) = work.pop() {
                if unassigned.remove(&block) {
                    component.push(block);
                    work.extend(&self.preds[&block]);
                }
            }
            component
        });
        components.filter(|component| component.len() > 1).collect()
    }

    /// The entry where each round of the cycle begins. If no barrier lies between it and the other entries, work-items
    /// that came in by different entries reach the next barrier in the same round.
    fn choose_header(&self, entries: &[Block], inside: &FxHashSet<Block>) -> Block {
        let reaches_barrier = |entry: Block| {
            let mut seen: FxHashSet<Block> = entries.iter().copied().collect();
            let mut work = vec![entry];
            while let Some(block) = work.pop() {
                if self.func.blocks[block].insts.iter().any(|&value| self.func[value].op.is_convergent()) {
                    return true;
                }
                work.extend(self.successors(block).filter(|next| inside.contains(next) && seen.insert(*next)));
            }
            false
        };
        entries.iter().copied().find(|&entry| entries.len() == 1 || !reaches_barrier(entry)).unwrap_or(entries[0])
    }

    /// Sends the edges from outside to any entry, and those from inside to `header`, through one new block.
    fn funnel(&mut self, entries: &[Block], header: Block, inside: &FxHashSet<Block>) {
        let func = &mut *self.func;
        let gate = func.add_block();
        let selector = func.add_param(gate, Ty::I32);
        let mut onward = Vec::new();
        for &entry in entries {
            let args = func.blocks[entry].params.clone().into_iter().map(|param| func.add_param(gate, func[param].ty));
            onward.push(Edge { to: entry, args: args.collect() });
        }
        let blank: Vec<_> =
            func.blocks[gate].params.clone().into_iter().map(|p| func.leaf(Op::Undef, func[p].ty)).collect();
        let (mut gate_preds, mut first_arg) = (Vec::new(), 1);
        for (&entry, number) in entries.iter().zip(0..) {
            let number = func.constant(Ty::I32, number);
            let preds = self.preds.entry(entry).or_default();
            for pred in preds.extract_if(.., |pred| entry == header || !inside.contains(pred)) {
                for edge in func.blocks[pred].terminator.edges_mut().iter_mut().filter(|edge| edge.to == entry) {
                    let mut args = blank.clone();
                    args[0] = number;
                    args[first_arg..][..edge.args.len()].copy_from_slice(&edge.args);
                    *edge = Edge { to: gate, args: args.into() };
                }
                gate_preds.push(pred);
            }
            preds.push(gate);
            first_arg += func.blocks[entry].params.len();
        }
        func.blocks[gate].terminator = Terminator::Switch(selector, (0..entries.len() as u64 - 1).collect(), onward);
        self.preds.insert(gate, gate_preds);
    }
}
