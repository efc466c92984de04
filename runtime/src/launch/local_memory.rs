//! Where a launch's `local` arguments lie.

use clinker_translator::abi::{ArgumentKind, KernelInfo};
use smallvec::SmallVec;

/// Lays the `local` arguments out after the kernel's `own` bytes. Returns their offsets and the arena's end.
pub(super) fn place(kernel: &KernelInfo, own: u32, sizes: &[u64]) -> (SmallVec<[(u32, u32); 2]>, u64) {
    let (mut offsets, mut end) = (SmallVec::new(), u64::from(own));
    for (argument, &size) in kernel.arguments.iter().zip(sizes) {
        if let ArgumentKind::Local { align } = argument.kind {
            let start = end.checked_next_multiple_of(align.max(1).into()).unwrap_or(u64::MAX);
            offsets.push((argument.offset, start as u32));
            end = if size == 0 { end } else { start.saturating_add(size) };
        }
    }
    (offsets, end)
}

/// Rounds up to one of few sizes, since each costs a pipeline, but by at most a quarter, since each byte costs
/// occupancy.
pub(super) fn arena_size(needed: u64, limit: u32) -> u32 {
    let step = (needed.next_power_of_two() / 8).max(1024);
    needed.max(1).next_multiple_of(step).min(u64::from(limit & !15)) as u32
}
