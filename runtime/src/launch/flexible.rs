//! Decides when a launch borrows a pipeline that serves many local sizes. It is slower than one made for the size, but
//! a new pipeline takes milliseconds, which a size that is used once or twice never earns back.

use std::sync::Arc;

use clinker_translator::abi::{Aliasing, Launch, Variant};

use crate::compile::{Code, Grid};
use crate::error::Result;
use crate::object::Executable;
use crate::vk::Specialisation;

/// So many of a kernel's first local sizes get their own pipelines at once.
const FIRST_SIZES: usize = 3;
/// A later one does after this many launches.
const BORROWINGS: u32 = 8;
/// A launch with more invocations for each compute unit could lose as much as a pipeline costs.
const MOST_INVOCATIONS: u64 = 1 << 18;
const GROUP_SIZES: [u32; 3] = [64, 256, 1024];

/// What becomes of a launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    RunOnce,
    /// It may run any number of times, so it never borrows.
    Kept,
}

/// The shader and the size of its work-groups, if the launch of `grid` is to borrow. Otherwise it would use `own`.
pub(super) fn choose<'a>(
    executable: &'a Executable,
    kernel: usize,
    grid: &Grid,
    own: &Code,
    aliasing: Aliasing,
) -> Result<Option<(&'a Arc<Code>, u32)>> {
    let (caps, items) = (executable.device.caps(), grid.local.iter().product::<u32>());
    let is_rigid = |code: &Code| code.shader.has_barrier || code.shader.uses_sub_groups;
    let largest = caps.max_group_items.min(caps.max_group_size[0]);
    let size = GROUP_SIZES.into_iter().map(|size| size.min(largest)).find(|&size| size >= items);
    let invocations =
        |size: u32| (0..3).fold(u64::from(size), |count, axis| count.saturating_mul(grid.group_count(axis)));
    let is_required = executable.linked.info.kernels[kernel].required_local_size.is_some();
    let Some(size) = size.filter(|_| !is_rigid(own) && !is_required) else { return Ok(None) };

    let last_group = std::array::from_fn(|axis| (grid.global[axis] % u64::from(grid.local[axis])) as u32);
    let mut known = executable.local_sizes[kernel].lock();
    let is_among_first = known.len() < FIRST_SIZES;
    let launches = known.entry([grid.local, last_group]).or_insert(if is_among_first { BORROWINGS } else { 0 });
    let borrows = *launches < BORROWINGS && invocations(size) <= MOST_INVOCATIONS * u64::from(caps.compute_units);
    *launches = if borrows { *launches + 1 } else { BORROWINGS };
    drop(known);
    let code =
        borrows.then(|| executable.variant(kernel, Variant { launch: Launch::Flexible, aliasing })).transpose()?;
    Ok(code.filter(|code| !is_rigid(code)).map(|code| (code, size)))
}

/// What stands in for `exact`. Its local arena has one of few sizes too, up to `limit`.
pub(super) fn widen(exact: Specialisation, group_size: u32, limit: u32) -> Specialisation {
    let arena = [1 << 12, 1 << 14].into_iter().find(|&bytes| bytes >= exact.local_arena_bytes).unwrap_or(u32::MAX);
    Specialisation { local_size: [group_size, 1, 1], local_arena_bytes: arena.min(limit & !15), ..exact }
}
