//! Hides the first count of a short loop over vectors that are wider than one load, so that the driver cannot unroll
//! it whole. See [`crate::Quirk::ScatteredLoads`].
//! Requires: memory lowered, and no pass after this one that simplifies.
//! Ensures:  no value changes.

use index_vec::IndexVec;
use rustc_hash::FxHashSet;

use super::hide_patterns::hidden;
use crate::Tuning;
use crate::analysis::counted::Counted;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Builder, Element, Function, Op, Space, Value};
use crate::parameters::Parameters;

const WIDEST_LOAD: usize = 16;
/// The driver unrolls no longer loop whole.
const MOST_ROUNDS: usize = 64;

/// What one round of a loop holds.
#[derive(Clone, Default)]
struct Round {
    /// The addresses of its widest loads.
    addresses: FxHashSet<Value>,
    /// Whether it has an inner loop, or an array that unrolling may turn into registers.
    gains_by_unrolling: bool,
}

impl Round {
    fn splits_a_vector(&self, func: &Function) -> bool {
        self.addresses.iter().any(|&address| {
            let is_next = |args: &[Value]| func.as_constant(args[1]) == Some(WIDEST_LOAD as u64);
            func[address].op == Op::Add
                && is_next(&func[address].args)
                && self.addresses.contains(&func[address].args[0])
        })
    }
}

pub fn run(func: &mut Function, tuning: &Tuning, parameters: &mut Parameters) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut rounds: IndexVec<Block, Round> = func.blocks.iter().map(|_| Round::default()).collect();
    for &block in &cfg.order {
        let Some(header) = loops.innermost[block] else { continue };
        loops.parent[header].into_iter().for_each(|outer| rounds[outer].gains_by_unrolling = true);
        for inst in func.blocks[block].insts.iter().map(|&value| &func[value]) {
            match inst.op {
                Op::Read(Element { space: Space::Global, lanes: 4, .. }) => {
                    _ = rounds[header].addresses.insert(inst.args[0])
                }
                Op::Read(Element { space: Space::Private, .. }) | Op::Write(Element { space: Space::Private, .. }) => {
                    rounds[header].gains_by_unrolling = true
                }
                _ => {}
            }
        }
    }
    let scatters = |counted: &Counted| {
        let round = &rounds[counted.header];
        let is_large = |count| count * round.addresses.len() * WIDEST_LOAD > tuning.unrolled_load_bytes as usize;
        !round.gains_by_unrolling
            && round.splits_a_vector(func)
            && counted.rounds(func, &loops, MOST_ROUNDS).is_some_and(is_large)
    };
    let found: Vec<_> = cfg.order.iter().filter_map(|&block| Counted::at(func, &cfg, block)).filter(scatters).collect();
    for Counted { before, header, index, start, .. } in found {
        let b = Builder::new(std::mem::take(func));
        b.switch_to(before);
        let first = hidden(b.expr(start), parameters).id;
        *func = b.finish();
        let entries = func.blocks[before].terminator.edges_mut().iter_mut().filter(|edge| edge.to == header);
        entries.for_each(|edge| edge.args[index] = first);
        func.blocks[header].unroll = None;
    }
}
