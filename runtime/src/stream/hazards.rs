//! Decides which barriers a sequence of commands needs, from the device addresses that each reads and writes.

use crate::ranges::{RangeSet, Span};
use crate::vk::Stages;

/// Where a command runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Transfer,
}

impl Stage {
    pub fn mask(self) -> Stages {
        match self {
            Self::Compute => Stages::COMPUTE,
            Self::Transfer => Stages::TRANSFER,
        }
    }
}

/// Memory that a command uses. A write conflicts with everything, so it stands for reading too.
#[derive(Clone, Debug)]
pub struct Use {
    pub addresses: Span,
    pub writes: bool,
}

impl Use {
    pub const ANYWHERE: Span = 0..u64::MAX;

    pub fn read(addresses: Span) -> Self {
        Self { addresses, writes: false }
    }

    pub fn write(addresses: Span) -> Self {
        Self { addresses, writes: true }
    }
}

/// Past this many spans a set counts as all of memory, which bounds the cost of each command.
const MAX_SPANS: usize = 2048;

/// The memory that some commands use.
#[derive(Default, PartialEq, Eq)]
pub struct Footprint {
    reads: RangeSet,
    writes: RangeSet,
}

impl Footprint {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.writes.intersects(&other.writes)
            || self.writes.intersects(&other.reads)
            || self.reads.intersects(&other.writes)
    }

    pub(super) fn blocks_any(&self, uses: &[Use]) -> bool {
        uses.iter().any(|used| self.blocks(used))
    }

    fn blocks(&self, used: &Use) -> bool {
        self.writes.overlaps(&used.addresses) || (used.writes && self.reads.overlaps(&used.addresses))
    }

    pub(super) fn add(&mut self, used: &Use) {
        let set = if used.writes { &mut self.writes } else { &mut self.reads };
        set.insert(if set.span_count() < MAX_SPANS { used.addresses.clone() } else { Use::ANYWHERE });
    }

    pub(super) fn clear(&mut self) {
        self.reads.clear();
        self.writes.clear();
    }
}

/// A barrier names only the two stages that conflict, since a wider one takes longer. So each pair of stages has its
/// own account.
#[derive(Default)]
pub struct Hazards {
    /// `[later][earlier]`: the uses in stage `earlier` that no barrier has yet put before stage `later`.
    unordered: [[Footprint; 2]; 2],
}

impl Hazards {
    /// Adds a command, and returns the stages that a barrier in front of it must wait for.
    #[inline]
    pub fn add(&mut self, stage: Stage, uses: &[Use]) -> Stages {
        let mut wait_for = Stages::NONE;
        for earlier in [Stage::Compute, Stage::Transfer] {
            let unordered = &mut self.unordered[stage as usize][earlier as usize];
            if unordered.blocks_any(uses) {
                wait_for = wait_for.with(earlier.mask());
                unordered.clear();
            }
        }
        for accounts in &mut self.unordered {
            uses.iter().for_each(|used| accounts[stage as usize].add(used));
        }
        wait_for
    }

    pub fn is_empty(&self) -> bool {
        self.unordered.iter().flatten().all(|account| *account == Footprint::default())
    }

    /// Adds commands that may have done anything in any stage.
    pub fn saturate(&mut self) {
        self.unordered.iter_mut().flatten().for_each(|account| account.add(&Use::write(Use::ANYWHERE)));
    }

    /// Forgets all earlier commands, after a full barrier or when the host has seen them finish.
    pub fn clear(&mut self) {
        self.unordered.iter_mut().flatten().for_each(Footprint::clear);
    }
}

#[cfg(test)]
mod tests {
    use super::Stage::{Compute, Transfer};
    use super::*;

    #[test]
    fn only_conflicts_get_a_barrier() {
        let mut hazards = Hazards::default();
        assert_eq!(hazards.add(Compute, &[Use::read(0..8), Use::write(8..16)]), Stages::NONE);
        assert_eq!(hazards.add(Compute, &[Use::read(0..8), Use::write(16..24)]), Stages::NONE);
        assert_eq!(hazards.add(Compute, &[Use::write(7..8)]), Stages::COMPUTE);
        assert_eq!(hazards.add(Compute, &[Use::read(8..24)]), Stages::NONE);
    }

    #[test]
    fn a_barrier_between_kernels_does_not_cover_a_copy() {
        let mut hazards = Hazards::default();
        hazards.add(Compute, &[Use::write(0..8)]);
        assert_eq!(hazards.add(Compute, &[Use::read(0..8)]), Stages::COMPUTE);
        assert_eq!(hazards.add(Transfer, &[Use::read(0..8), Use::write(8..16)]), Stages::COMPUTE);
        assert_eq!(hazards.add(Compute, &[Use::read(Use::ANYWHERE)]), Stages::TRANSFER);
    }
}
