//! Whether memory decides how long a function runs.

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::Cfg;
use crate::ir::{Function, Terminator, Value};

/// True if there is a loop, and any branch depends on more than the arguments and the ids.
pub fn loops_on_memory(func: &Function) -> bool {
    let cfg = Cfg::of(func);
    let mut incoming: IndexVec<Value, Vec<Value>> = index_vec![Vec::new(); func.values.len()];
    let (mut has_loop, mut work) = (false, Vec::new());
    for &block in &cfg.order {
        let terminator = &func.blocks[block].terminator;
        if let &(Terminator::Branch(test, _) | Terminator::Switch(test, ..)) = terminator {
            work.push(test);
        }
        for edge in terminator.edges() {
            has_loop |= cfg.rank[edge.to] <= cfg.rank[block];
            func.blocks[edge.to].params.iter().zip(&edge.args).for_each(|(&param, &arg)| incoming[param].push(arg));
        }
    }
    let mut is_seen: IndexVec<Value, bool> = index_vec![false; func.values.len()];
    while let Some(value) = work.pop().filter(|_| has_loop) {
        if !func[value].op.is_pure() {
            return true;
        }
        if !std::mem::replace(&mut is_seen[value], true) {
            work.extend(func[value].args.iter().chain(&incoming[value]));
        }
    }
    false
}
