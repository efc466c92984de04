//! Turns a wide switch into a binary search that ends in narrow ones.
//!
//! Mesa tests a switch's arms one by one, each nested in the failure of the one before.
//! Requires: switches are on 32 or 64 bits.
//! Ensures:  no switch is wider than the driver takes. Edges keep their targets, so reducible flow stays so.

use rustc_hash::FxHashSet;

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Edge, Function, Op, Terminator, Ty};
use crate::{Quirk, Quirks};

/// An instruction's length must fit 16 bits.
const MOST_CASES: usize = 4096;
/// For a driver that nests them.
const MOST_NESTED_ARMS: usize = 16;

pub fn run(func: &mut Function, quirks: Quirks) {
    let most_arms = if quirks.has(Quirk::NestedExits) { MOST_NESTED_ARMS } else { usize::MAX };
    let mut work = reverse_postorder(func);
    while let Some(block) = work.pop() {
        let Terminator::Switch(on, cases, edges) = &func.blocks[block].terminator else { continue };
        let arms: FxHashSet<_> = edges.iter().map(|edge| (edge.to, &edge.args)).collect();
        if arms.len() <= most_arms && cases.len() <= MOST_CASES {
            continue;
        }
        let (on, default) = (*on, edges[cases.len()].clone());
        let mut low: Vec<(u64, Edge)> = cases.iter().copied().zip(edges.iter().cloned()).collect();
        low.sort_by_key(|&(case, _)| case);
        let high = low.split_off(low.len() / 2);
        let pivot = func.constant(func[on].ty, high[0].0);
        let halves = [low, high].map(|half| {
            let (cases, mut edges): (Vec<u64>, Vec<Edge>) = half.into_iter().unzip();
            edges.push(default.clone());
            let narrower = func.add_block();
            func.blocks[narrower].terminator = Terminator::Switch(on, cases, edges);
            narrower
        });
        let is_low = func.append(block, Op::ULt, Ty::Bool, &[on, pivot]);
        func.blocks[block].terminator = Terminator::Branch(is_low, halves.map(Edge::from));
        work.extend(halves);
    }
}
