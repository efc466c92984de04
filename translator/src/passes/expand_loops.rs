//! Unrolls a short loop if the source asks for that, or if its rounds load the same place or walk through a private
//! array. `merge-loads` then finds the repeats, and the array becomes values. A driver that unrolls such loops itself
//! may be too late for either. None unrolls a loop around one of unknown length, so for an array every driver gets that.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  reducible flow stays so.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Tuning;
use crate::analysis::counted::Counted;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Edge, Function, Inst, Lanes, Op, Space, Terminator, Unroll, Value};

/// How deep a nest is unrolled. Each run takes one level.
pub const LEVELS: usize = 6;
/// A loop with more rounds counts as of unknown length.
const LONGEST_INNER: usize = 64;

/// What unrolling would do away with.
struct Gains {
    array: bool,
    loads: bool,
}

/// A loop of constant rounds, which only its header leaves. The loops inside it, if any, hold no others.
struct ShortLoop {
    before: Block,
    /// The header, then the others, each after its dominators.
    blocks: Vec<Block>,
    rounds: usize,
    /// The index of the header's edge into the loop.
    inward: usize,
}

/// Tells whether anything changed. The loops around those may then be short too.
pub fn run(func: &mut Function, tuning: &Tuning) -> bool {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut members: IndexVec<Block, Vec<Block>> = func.blocks.iter().map(|_| Vec::new()).collect();
    for &block in &cfg.order {
        let own = loops.innermost[block];
        own.into_iter().chain(own.and_then(|at| loops.parent[at])).for_each(|at| members[at].push(block));
    }
    let mut chosen: Vec<_> =
        members.into_iter().filter_map(|blocks| ShortLoop::of(func, &cfg, &loops, blocks, tuning)).collect();
    let waiting: FxHashSet<_> = chosen.iter().filter_map(|short| loops.parent[short.blocks[0]]).collect();
    chosen.retain(|short| !waiting.contains(&short.blocks[0]));
    chosen.iter().for_each(|short| short.unroll(func));
    !chosen.is_empty()
}

impl ShortLoop {
    fn of(func: &Function, cfg: &Cfg, loops: &Loops, blocks: Vec<Block>, tuning: &Tuning) -> Option<Self> {
        let (&header, body) = blocks.split_first()?;
        let counted = Counted::at(func, cfg, header)?;
        let rounds = counted.rounds(func, loops, tuning.unrolled_rounds as usize)?;
        let stays =
            |edge: &Edge| loops.innermost[edge.to].is_some_and(|at| at == header || loops.parent[at] == Some(header));
        let ways = func.blocks[header].terminator.edges();
        let inward = ways.iter().position(stays).filter(|&inward| !loops.contains(header, ways[1 - inward].to))?;
        // An edge back to any block but a header belongs to a cycle with several entries.
        let goes_on = |&block: &Block| {
            let is_onward =
                |edge: &Edge| stays(edge) && (cfg.rank[edge.to] > cfg.rank[block] || cfg.dominates(edge.to, block));
            func.blocks[block].terminator.edges().iter().all(is_onward)
        };
        let size: usize = blocks.iter().map(|&block| func.blocks[block].insts.len()).sum();
        let is_open = |&block: &Block| {
            let rounds = |inner: Counted| inner.rounds(func, loops, LONGEST_INNER);
            loops.is_header(block) && Counted::at(func, cfg, block).and_then(rounds).is_none()
        };
        let may_unroll = matches!(func.blocks[header].unroll, None | Some(Unroll::Full));
        let fits = |budget: u32| rounds * size <= budget as usize && budget > 0;
        let is_small = fits(tuning.expanded_instructions);
        let is_around_open = fits(tuning.unrolled_instructions / 2) && body.iter().any(is_open);
        if !(may_unroll && (is_small || is_around_open) && body.iter().all(goes_on)) {
            return None;
        }
        let this = Self { before: counted.before, blocks, rounds, inward };
        let gains = this.gains(func);
        (gains.array || is_small && (gains.loads || rounds < 2 || this.is_asked_for(func))).then_some(this)
    }

    fn is_asked_for(&self, func: &Function) -> bool {
        func.blocks[self.blocks[0]].unroll == Some(Unroll::Full)
    }

    fn gains(&self, func: &Function) -> Gains {
        let mut varying = FxHashSet::default();
        let (mut repeats, mut disturbs, mut walks) = (false, false, false);
        for data in self.blocks.iter().map(|&block| &func.blocks[block]) {
            varying.extend(data.params.iter().copied());
            for &value in &data.insts {
                let Inst { op, args, .. } = &func[value];
                match op {
                    _ if op.space() == Some(Space::Private) => walks |= varying.contains(&args[0]),
                    _ if op.has_effect() => disturbs = true,
                    Op::Load(_) => repeats |= !varying.contains(&args[0]),
                    _ => {}
                }
                if !op.is_pure() || args.iter().any(|arg| varying.contains(arg)) {
                    varying.insert(value);
                }
            }
        }
        Gains { array: walks, loads: repeats && !disturbs }
    }

    /// The copies come first, and the header itself then only leaves, so its values still serve what follows.
    fn unroll(&self, func: &mut Function) {
        let header = self.blocks[0];
        let first = (0..self.rounds).fold(header, |next, _| self.copy_round(func, next));
        let entries = func.blocks[self.before].terminator.edges_mut().iter_mut();
        entries.filter(|edge| edge.to == header).for_each(|edge| edge.to = first);
        let data = &mut func.blocks[header];
        data.terminator = Terminator::Jump(data.terminator.edges()[1 - self.inward].clone());
        data.unroll = None;
    }

    /// Gives the start of a round that goes on to `next`.
    fn copy_round(&self, func: &mut Function, next: Block) -> Block {
        let header = self.blocks[0];
        let blocks: FxHashMap<Block, Block> = self.blocks.iter().map(|&block| (block, func.add_block())).collect();
        let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
        for &block in &self.blocks {
            let (data, copy) = (func.blocks[block].clone(), blocks[&block]);
            for param in data.params {
                copies.insert(param, func.add_param(copy, func[param].ty));
            }
            for value in data.insts {
                let args: Lanes = func[value].args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)).collect();
                copies.insert(value, func.append(copy, func[value].op, func[value].ty, &args));
            }
            let mut terminator = match data.terminator {
                test if block == header => Terminator::Jump(test.edges()[self.inward].clone()),
                other => other,
            };
            terminator.values_mut().for_each(|value| *value = *copies.get(value).unwrap_or(value));
            for edge in terminator.edges_mut() {
                edge.to = if edge.to == header { next } else { blocks[&edge.to] };
            }
            func.blocks[copy].terminator = terminator;
            func.blocks[copy].unroll = data.unroll.filter(|_| block != header);
        }
        blocks[&header]
    }
}
