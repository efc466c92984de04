//! The last few small buffers that were freed, for programs that make and release one for every launch.

use std::collections::VecDeque;

use parking_lot::Mutex;

use super::{Backing, Memory, Placement};

/// Few, since each keeps a whole block of the allocator from going back to the system.
const MAX_COUNT: usize = 4;
const MAX_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Spares(Mutex<VecDeque<(Placement, Memory)>>);

impl Spares {
    pub(super) fn take(&self, len: u64, placement: Placement) -> Option<Memory> {
        let mut spares = self.0.lock();
        let index = spares.iter().rposition(|(place, memory)| (*place, memory.len) == (placement, len))?;
        spares.remove(index).map(|(_, memory)| memory)
    }

    /// Takes the buffer and the allocation out of `dropped`, if they can serve again.
    pub(super) fn salvage(&self, dropped: &mut Memory) {
        let Some(placement) = dropped.reusable_as.take().filter(|_| dropped.len <= MAX_BYTES) else { return };
        let (buffer, backing) =
            (std::mem::take(&mut dropped.buffer), std::mem::replace(&mut dropped.backing, Backing::None));
        let mut spares = self.0.lock();
        spares.push_back((placement, Memory { buffer, backing, source: None, ..*dropped }));
        if spares.len() > MAX_COUNT {
            spares.pop_front();
        }
    }

    /// Tells whether there were any.
    pub(in crate::vk) fn clear(&self) -> bool {
        self.0.lock().drain(..).count() > 0
    }
}
