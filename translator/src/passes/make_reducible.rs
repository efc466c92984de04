//! Gives every cycle a single entry, by routing its entries through a new block that chooses between them.
//! Cycles that nest too deep for a driver, as the states of a machine do, become one loop around such a block.
//! Requires: no calls, and control flow is not yet structured.
//! Ensures:  the target of each cycle's back edge dominates its source. Only loops with convergent instructions lie
//!          more than one level below [`KEPT_NESTING`].
//! Never copies a block, because work-items must all meet at the same barrier.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Edge, Function, Op, Terminator, Ty, Value, ssa};

/// The levels of loops that stay as they are.
pub const KEPT_NESTING: usize = 11;

pub fn run(func: &mut Function) {
    keeping(func, KEPT_NESTING);
}

pub fn keeping(func: &mut Function, kept_nesting: usize) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let retreats = |from: Block, to: Block| cfg.rank[from] >= cfg.rank[to];
    let is_awkward = |block: Block| {
        cfg.preds[block].iter().any(|&pred| retreats(pred, block) && !cfg.dominates(block, pred))
            || loops.around(block).nth(kept_nesting + 1).is_some()
    };
    if !cfg.order.iter().any(|&block| is_awkward(block)) {
        return;
    }
    let mut graph = Graph { preds: cfg.order.iter().map(|&block| (block, cfg.preds[block].to_vec())).collect(), func };
    let mut regions = vec![(cfg.order.clone(), 0)];
    let mut flattened = false;
    while let Some((region, depth)) = regions.pop() {
        for mut cycle in graph.cycles(&region) {
            let inside: FxHashSet<Block> = cycle.iter().copied().collect();
            // In one loop, a work-item could pass a barrier rounds before another reached it.
            if depth >= kept_nesting && !cycle.iter().any(|&block| graph.is_convergent(block)) {
                let diverts = |from, to| !inside.contains(&from) || retreats(from, to);
                graph.funnel(&graph.targets(&cycle, diverts), diverts);
                flattened = true;
                continue;
            }
            let entries = graph.targets(&cycle, |from, _| !inside.contains(&from));
            let header = graph.choose_header(&entries, &inside);
            if entries.len() > 1 {
                graph.funnel(&entries, |from, to| to == header || !inside.contains(&from));
            }
            cycle.retain(|&block| block != header);
            regions.push((cycle, depth + 1));
        }
    }
    if flattened {
        ssa::repair(func, Vec::new());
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

    fn is_convergent(&self, block: Block) -> bool {
        self.func.blocks[block].insts.iter().any(|&value| self.func[value].op.is_convergent())
    }

    /// Those of `blocks` that have such an edge into them.
    fn targets(&self, blocks: &[Block], edge: impl Fn(Block, Block) -> bool) -> Vec<Block> {
        blocks.iter().copied().filter(|&to| self.preds[&to].iter().any(|&from| edge(from, to))).collect()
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
                if self.is_convergent(block) {
                    return true;
                }
                work.extend(self.successors(block).filter(|next| inside.contains(next) && seen.insert(*next)));
            }
            false
        };
        entries.iter().copied().find(|&entry| entries.len() == 1 || !reaches_barrier(entry)).unwrap_or(entries[0])
    }

    /// Sends the edges to `targets` for which `diverts` holds through one new block.
    fn funnel(&mut self, targets: &[Block], diverts: impl Fn(Block, Block) -> bool) {
        let func = &mut *self.func;
        let gate = func.add_block();
        let selector = func.add_param(gate, Ty::I32);
        // Only one target's values pass at a time, so they share the gate's parameters.
        let mut shared: FxHashMap<(Ty, usize), usize> = FxHashMap::default();
        let places = targets.iter().map(|&target| {
            let mut taken: FxHashMap<Ty, usize> = FxHashMap::default();
            let params = func.blocks[target].params.clone();
            let place = |param: Value| {
                let ty = func[param].ty;
                let nth = *taken.entry(ty).and_modify(|count| *count += 1).or_default();
                *shared.entry((ty, nth)).or_insert_with(|| {
                    func.add_param(gate, ty);
                    func.blocks[gate].params.len() - 1
                })
            };
            params.into_iter().map(place).collect::<Vec<usize>>()
        });
        let places: Vec<_> = places.collect();
        let passed = func.blocks[gate].params.clone();
        let blank: Vec<_> = passed.iter().map(|&param| func.leaf(Op::Undef, func[param].ty)).collect();
        let (mut gate_preds, mut onward) = (Vec::new(), Vec::new());
        for ((&target, places), number) in targets.iter().zip(places).zip(0..) {
            let number = func.constant(Ty::I32, number);
            let preds = self.preds.entry(target).or_default();
            for pred in preds.extract_if(.., |pred| diverts(*pred, target)) {
                for edge in func.blocks[pred].terminator.edges_mut().iter_mut().filter(|edge| edge.to == target) {
                    let mut args = blank.clone();
                    args[0] = number;
                    places.iter().zip(&edge.args).for_each(|(&place, &arg)| args[place] = arg);
                    *edge = Edge { to: gate, args: args.into() };
                }
                gate_preds.push(pred);
            }
            preds.push(gate);
            onward.push(Edge { to: target, args: places.iter().map(|&place| passed[place]).collect() });
        }
        func.blocks[gate].terminator = Terminator::Switch(selector, (0..targets.len() as u64 - 1).collect(), onward);
        self.preds.insert(gate, gate_preds);
    }
}
