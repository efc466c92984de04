//! The last few small buffers that were freed, for programs that make and release one for every launch.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::{Backing, Memory, Placement, Sharing};

/// Few, since each keeps a whole block of the allocator from going back to the system.
const MAX_COUNT: usize = 4;
const MAX_BYTES: u64 = 4 << 20;
/// Placed memory is slow to make and holds no block. SYCL programs make some for each of many launches in flight.
const MAX_PLACED_COUNT: usize = 64;
pub(super) const MAX_PLACED_BYTES: u64 = 1 << 20;

/// How memory was made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Recipe {
    Plain(Placement),
    Shared(Sharing),
}

#[derive(Default)]
pub struct Spares {
    parts: Mutex<VecDeque<(Recipe, Memory)>>,
    placed: Mutex<VecDeque<(Recipe, Memory)>>,
}

impl Spares {
    /// With the most that it holds, and the most bytes of each.
    fn shelf(&self, recipe: Recipe) -> (&Mutex<VecDeque<(Recipe, Memory)>>, usize, u64) {
        match recipe {
            Recipe::Shared(Sharing::Placed) => (&self.placed, MAX_PLACED_COUNT, MAX_PLACED_BYTES),
            _ => (&self.parts, MAX_COUNT, MAX_BYTES),
        }
    }

    /// A spare, or else what `make` gives. Either may become a spare.
    pub(super) fn take_or<E>(
        &self,
        len: u64,
        recipe: Recipe,
        make: impl FnOnce() -> Result<Memory, E>,
    ) -> Result<Memory, E> {
        let mut spares = self.shelf(recipe).0.lock();
        let index = spares.iter().rposition(|(own, memory)| (*own, memory.len) == (recipe, len));
        let spare = index.and_then(|index| spares.remove(index));
        drop(spares);
        let mut memory = spare.map_or_else(make, |(_, memory)| Ok(memory))?;
        memory.reusable_as = Some(recipe);
        Ok(memory)
    }

    /// Takes the buffer and the allocation out of `dropped`, if they can serve again.
    pub(super) fn salvage(&self, dropped: &mut Memory) {
        let Some(recipe) = dropped.reusable_as.take() else { return };
        let (shelf, max_count, max_bytes) = self.shelf(recipe);
        if dropped.len > max_bytes {
            return;
        }
        let (buffer, backing) =
            (std::mem::take(&mut dropped.buffer), std::mem::replace(&mut dropped.backing, Backing::None));
        let mut spares = shelf.lock();
        spares.push_back((recipe, Memory { buffer, backing, shadow: dropped.shadow.take(), source: None, ..*dropped }));
        if spares.len() > max_count {
            spares.pop_front();
        }
    }

    /// Tells whether there were any.
    pub(in crate::vk) fn clear(&self) -> bool {
        [&self.parts, &self.placed].map(|shelf| shelf.lock().drain(..).count()) != [0; 2]
    }
}
