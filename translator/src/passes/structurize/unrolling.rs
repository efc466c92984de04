//! Keeps a driver from unrolling loops past the nesting that it can run.
//!
//! Where a round may be a loop's last, Mesa nests the next one inside it. So a loop that it unrolls gets as many levels
//! as it has rounds, unless its counter is its only way out.

use index_vec::{IndexVec, index_vec};

use crate::analysis::counted::Counted;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Unroll};

/// The most rounds that a driver unrolls without a hint.
const UNHINTED_ROUNDS: usize = 32;
/// The most rounds that are counted.
const COUNTED_ROUNDS: usize = 4096;

#[derive(Clone, Copy)]
enum Rounds {
    Exactly,
    AtMost(usize),
    /// The driver may still find a bound, or guess one from the length of an array.
    Unknown,
}

pub struct Unrolling {
    rounds: IndexVec<Block, Rounds>,
    pub most_depth: u32,
}

impl Unrolling {
    pub fn of(func: &Function, most_depth: u32) -> Self {
        let cfg = Cfg::of(func);
        let loops = Loops::of(&cfg);
        let mut exits: IndexVec<Block, u32> = index_vec![0; func.blocks.len()];
        for &block in &cfg.order {
            for edge in func.blocks[block].terminator.edges() {
                let left = loops.around(block).take_while(|&header| !loops.contains(header, edge.to));
                left.for_each(|header| exits[header] += 1);
            }
        }
        let rounds = func.blocks.indices().map(|block| {
            match Counted::at(func, &cfg, block).and_then(|counted| counted.rounds(func, &loops, COUNTED_ROUNDS)) {
                Some(_) if exits[block] == 1 => Rounds::Exactly,
                Some(rounds) => Rounds::AtMost(rounds),
                None => Rounds::Unknown,
            }
        });
        Self { rounds: rounds.collect(), most_depth }
    }

    /// The hint for a loop that asks for `wanted` and reaches `depth`, and the levels that unrolling may add.
    pub fn hint(&self, header: Block, wanted: Option<Unroll>, depth: u32) -> (Option<Unroll>, u32) {
        let (hint, levels) = match (self.rounds[header], wanted) {
            (Rounds::Exactly, _) | (_, Some(Unroll::Never)) => (wanted, 0),
            (Rounds::AtMost(rounds), Some(Unroll::Full)) => (wanted, rounds),
            (Rounds::AtMost(rounds), _) => (None, rounds.min(UNHINTED_ROUNDS)),
            (Rounds::Unknown, _) => (None, UNHINTED_ROUNDS),
        };
        let levels = levels as u32;
        if levels > 0 && depth + levels > self.most_depth { (Some(Unroll::Never), 0) } else { (hint, levels) }
    }
}
