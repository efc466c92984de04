//! Merges and skips blocks, and turns small choices and short-circuit conditions into plain values.
//! Requires: control flow is not yet structured.
//! Ensures:  no effect moves, and two loops never become one.

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Block, Builder, Edge, Function, Op, Terminator, Value};

/// The most instructions that are run needlessly to save a branch.
const SPECULATION_LIMIT: usize = 4;
/// The most selections that replace a branch.
const SELECTION_LIMIT: usize = 4;

/// Tells whether anything changed.
pub fn run(func: &mut Function) -> bool {
    let order = reverse_postorder(func);
    let mut entries = index_vec![0; func.blocks.len()];
    let mut passed = index_vec![false; func.blocks.len()];
    let mut heads_cycle = passed.clone();
    for &block in &order {
        passed[block] = true;
        for edge in func.blocks[block].terminator.edges() {
            entries[edge.to] += 1;
            heads_cycle[edge.to] |= passed[edge.to];
        }
    }
    let mut cleaner = Cleaner { b: Builder::new(std::mem::take(func)), entries, heads_cycle, changed: false };
    // Merging goes forwards, so that each instruction moves once; choices collapse from the inside out.
    order.iter().for_each(|&block| cleaner.absorb_successors(block));
    for &block in order.iter().rev() {
        if block == Function::ENTRY || cleaner.entries[block] > 0 {
            cleaner.skip_empty_successors(block);
            while cleaner.flatten_choice(block).or_else(|| cleaner.join_conditions(block)).is_some() {
                cleaner.changed = true;
            }
        }
    }
    order.iter().for_each(|&block| cleaner.absorb_successors(block));
    let changed = cleaner.changed;
    *func = cleaner.b.finish();
    func.resolve_aliases();
    changed
}

struct Cleaner {
    b: Builder,
    /// The number of edges into each block.
    entries: IndexVec<Block, u32>,
    heads_cycle: IndexVec<Block, bool>,
    changed: bool,
}

impl Cleaner {
    fn absorb_successors(&mut self, block: Block) {
        // A block that was skipped still has its jump, which no longer counts as an entry.
        if block != Function::ENTRY && self.entries[block] == 0 {
            return;
        }
        let mut func = self.b.func_mut();
        while let Terminator::Jump(edge) = &func.blocks[block].terminator
            && self.entries[edge.to] == 1
            && edge.to != block
        {
            let Edge { to, args } = edge.clone();
            let next = std::mem::take(&mut func.blocks[to]);
            next.params.iter().zip(args).for_each(|(&param, arg)| func.alias(param, arg));
            func.blocks[block].insts.extend(next.insts);
            func.blocks[block].terminator = next.terminator;
            self.entries[to] = 0;
            self.changed = true;
        }
    }

    fn skip_empty_successors(&mut self, block: Block) {
        let mut func = self.b.func_mut();
        let mut terminator = func.take_terminator(block);
        for edge in terminator.edges_mut() {
            let next = &func.blocks[edge.to];
            // Skipping a header would make one loop of two, and work-items would not meet after the inner one.
            if let (Terminator::Jump(onward), [], []) = (&next.terminator, &*next.params, &*next.insts)
                && !self.heads_cycle[edge.to]
                && onward.to != edge.to
            {
                self.entries[edge.to] -= 1;
                self.entries[onward.to] += u32::from(self.entries[edge.to] > 0);
                *edge = onward.clone();
                self.changed = true;
            }
        }
        func.blocks[block].terminator = terminator;
    }

    /// The terminator of `block`, if its code may run in its only predecessor instead.
    fn speculable(&self, block: Block) -> Option<Terminator> {
        let func = self.b.func();
        let data = &func.blocks[block];
        let cheap =
            |&value: &Value| func[value].op.is_pure() && !matches!(func[value].op, Op::UDiv | Op::SDiv | Op::URem);
        let small = data.params.is_empty() && data.insts.len() <= SPECULATION_LIMIT && data.insts.iter().all(cheap);
        (self.entries[block] == 1 && small && data.terminator.edges().len() <= 2).then(|| data.terminator.clone())
    }

    fn hoist(&mut self, from: Block, into: Block) {
        let mut func = self.b.func_mut();
        let moved = std::mem::take(&mut func.blocks[from]).insts;
        func.blocks[into].insts.extend(moved);
        self.entries[from] = 0;
    }

    fn branch(&self, block: Block) -> Option<(Value, [Edge; 2])> {
        let Terminator::Branch(condition, edges) = &self.b.func().blocks[block].terminator else { return None };
        Some((*condition, edges.clone()))
    }

    fn can_merge(&self, first: &Edge, second: &Edge) -> bool {
        first.to == second.to && first.args.iter().zip(&second.args).filter(|(x, y)| x != y).count() <= SELECTION_LIMIT
    }

    /// One edge that does what `yes` does if `condition` holds, and else what `no` does.
    fn merge_edges(&mut self, condition: Value, yes: &Edge, no: &Edge) -> Edge {
        self.entries[yes.to] -= 1;
        let value = |id: Value| self.b.expr(self.b.func().resolve(id));
        let args = yes.args.iter().zip(&no.args).map(|(&x, &y)| value(condition).select(value(x), value(y)).id);
        Edge { to: yes.to, args: args.collect() }
    }

    /// `if c { small } else { small }` becomes selections.
    fn flatten_choice(&mut self, block: Block) -> Option<()> {
        let (condition, edges) = self.branch(block)?;
        let through = |edge: &Edge| match self.speculable(edge.to) {
            Some(Terminator::Jump(onward)) => Some((onward, Some(edge.to))),
            _ => None,
        };
        let routes = |edge: &Edge| [Some((edge.clone(), None)), through(edge)].into_iter().flatten();
        let pairs = routes(&edges[0]).flat_map(|yes| routes(&edges[1]).map(move |no| (yes.clone(), no)));
        let (yes, no) = { pairs }.find(|(yes, no)| self.can_merge(&yes.0, &no.0))?;
        [yes.1, no.1].into_iter().flatten().for_each(|arm| self.hoist(arm, block));
        self.b.switch_to(block);
        let edge = self.merge_edges(condition, &yes.0, &no.0);
        self.b.terminate(Terminator::Jump(edge));
        Some(())
    }

    /// `a && b` and `a || b` become one branch, where `b` is small.
    fn join_conditions(&mut self, block: Block) -> Option<()> {
        let (first, outer) = self.branch(block)?;
        let (inward, second, inner, shared) = (0..2).find_map(|inward| {
            let Terminator::Branch(second, inner) = self.speculable(outer[inward].to)? else { return None };
            let shared = inner.iter().position(|edge| self.can_merge(edge, &outer[1 - inward]))?;
            Some((inward, second, inner, shared))
        })?;
        self.hoist(outer[inward].to, block);
        self.b.switch_to(block);
        let takes = |condition: Value, side: usize| {
            let condition = self.b.func().resolve(condition);
            self.b.expr(condition) ^ side as u64
        };
        let enters = takes(first, inward);
        let (enters, passes) = (enters.id, (enters & takes(second, 1 - shared)).id);
        let merged = self.merge_edges(enters, &inner[shared], &outer[1 - inward]);
        self.b.terminate(Terminator::Branch(passes, [inner[1 - shared].clone(), merged]));
        Some(())
    }
}
