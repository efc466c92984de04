//! When private arrays are in use, so that those whose lives do not overlap can share memory.

use std::ops::Range;

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Block, Function, Value};

/// Two views of a life. Either can show that two are apart.
#[derive(Clone)]
pub struct Life {
    /// The inlined calls to which its slots belong, as in [`crate::ir::Slot::calls`].
    pub calls: Range<u32>,
    /// The positions from its first access to its last.
    pub positions: Range<u32>,
}

impl Life {
    pub fn overlaps(&self, other: &Self) -> bool {
        let meet = |x: &Range<u32>, y: &Range<u32>| x.start < y.end && y.start < x.end;
        meet(&self.calls, &other.calls) && meet(&self.positions, &other.positions)
    }
}

pub fn hull(ranges: impl Iterator<Item = Range<u32>>) -> Range<u32> {
    ranges.reduce(|x, y| x.start.min(y.start)..x.end.max(y.end)).unwrap_or(0..u32::MAX)
}

/// Positions that only grow as the function runs: all instructions within a cycle have the same.
pub fn positions(func: &Function) -> IndexVec<Value, u32> {
    let order = reverse_postorder(func);
    let mut ranks: IndexVec<Block, usize> = index_vec![0; func.blocks.len()];
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);
    // For each block, the rank after the last one with an edge to it.
    let mut reentered_until = vec![0; order.len()];
    for (rank, &block) in order.iter().enumerate() {
        func.blocks[block].terminator.edges().iter().for_each(|edge| reentered_until[ranks[edge.to]] = rank + 1);
    }
    let (mut positions, mut position, mut cycle_end) = (index_vec![0; func.values.len()], 0, 0);
    for (rank, &block) in order.iter().enumerate() {
        position += u32::from(rank >= cycle_end);
        cycle_end = cycle_end.max(reentered_until[rank]);
        for &value in &func.blocks[block].insts {
            positions[value] = position;
            position += u32::from(rank >= cycle_end);
        }
    }
    positions
}
