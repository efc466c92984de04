//! Checks an NDRange against a kernel and a device, and chooses a local size where none is given.

use clinker_translator::abi::Launch;

use crate::compile::Grid;
use crate::error::{Result, ensure};
use crate::object::Executable;
use crate::vk::Capabilities;

/// The size that suits most kernels on most GPUs.
const PREFERRED_ITEMS: u64 = 256;
/// So few work-items that idle ones beside them cost nothing.
const SMALL_LAUNCH_ITEMS: u64 = 4096;

/// An index space as the application asks for it. Unused dimensions have offset 0 and sizes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
}

impl NdRange {
    pub fn is_empty(&self) -> bool {
        self.global.contains(&0)
    }

    pub fn is_uniform(&self) -> bool {
        self.local.is_none_or(|local| (0..3).all(|axis| self.global[axis].is_multiple_of(local[axis])))
    }
}

/// The grid that runs, and the kind of shader that it needs.
pub(super) fn choose(range: &NdRange, executable: &Executable, kernel: usize) -> Result<(Grid, Launch)> {
    let (caps, info) = (executable.device.caps(), &executable.linked.info.kernels[kernel]);
    let exact = resolve(range, executable, kernel)?;
    let is_free = range.local.is_none() && info.required_local_size.is_none() && info.required_sub_groups.is_none();
    Ok(match is_free.then(|| padded(&exact, caps)).flatten() {
        Some(grid) if !executable.code(kernel, Launch::Padded)?.shader.sees_work_groups => (grid, Launch::Padded),
        _ if is_uniform(&exact) && is_one_dispatch(&exact, caps) => (exact, Launch::Plain),
        _ => (exact, Launch::General),
    })
}

/// The grid as a kernel that looks would see it.
pub(super) fn resolve(range: &NdRange, executable: &Executable, kernel: usize) -> Result<Grid> {
    let (caps, program) = (executable.device.caps(), &executable.linked);
    let NdRange { dimensions, offset, global, local } = *range;
    let fits = (0..3).all(|axis| offset[axis].checked_add(global[axis]).is_some());
    ensure!(fits, CL_INVALID_GLOBAL_OFFSET, "the offset and the global size overflow");
    let required = program.info.kernels[kernel].required_local_size.map(|size| size.map(u64::from));
    let limits = Limits {
        items: executable.max_group_items(kernel)?.into(),
        sizes: caps.max_group_size.map(u64::from),
        simd_width: caps.simd_width.into(),
        compute_units: caps.compute_units.into(),
    };
    let sub_groups = program.info.kernels[kernel].required_sub_groups.map(u64::from);
    let width = program.info.kernels[kernel].narrow_sub_group_size.map_or(limits.simd_width, u64::from);
    let local = local
        .or(required)
        .or(sub_groups.map(|count| [count * width, 1, 1]))
        .unwrap_or_else(|| limits.choose(global, program.uniform_work_groups));
    ensure!(!local.contains(&0), CL_INVALID_WORK_GROUP_SIZE, "a local size is zero");
    ensure!(
        required.is_none_or(|size| size == local),
        CL_INVALID_WORK_GROUP_SIZE,
        "the kernel requires another local size"
    );
    let items = local.iter().fold(1u64, |items, &size| items.saturating_mul(size));
    let sizes_fit = (0..3).all(|axis| local[axis] <= limits.sizes[axis]);
    ensure!(sizes_fit, CL_INVALID_WORK_ITEM_SIZE, "a local size is past CL_DEVICE_MAX_WORK_ITEM_SIZES");
    ensure!(items <= limits.items, CL_INVALID_WORK_GROUP_SIZE, "the work-group is past CL_KERNEL_WORK_GROUP_SIZE");
    let as_required = sub_groups.is_none_or(|count| count == items.div_ceil(width));
    ensure!(as_required, CL_INVALID_WORK_GROUP_SIZE, "the kernel requires another number of sub-groups");
    let divides = (0..3).all(|axis| global[axis].is_multiple_of(local[axis]));
    ensure!(
        divides || !program.uniform_work_groups,
        CL_INVALID_WORK_GROUP_SIZE,
        "the local size does not divide the global size"
    );
    Ok(Grid { dimensions, offset, global, local: local.map(|size| size as u32) })
}

/// Whether one Vulkan dispatch reaches every work-item of `grid`.
fn is_one_dispatch(grid: &Grid, caps: &Capabilities) -> bool {
    (0..3).all(|axis| {
        grid.offset[axis] == 0
            && grid.global[axis] < 1 << 31
            && grid.group_count(axis) <= caps.max_group_count[axis].into()
    })
}

fn is_uniform(grid: &Grid) -> bool {
    (0..3).all(|axis| grid.global[axis].is_multiple_of(grid.local[axis].into()))
}

/// A better grid than `exact` for a kernel that cannot see its work-groups, which may then reach past the range.
/// Local sizes that divide an awkward range leave most of the device idle, and each new one costs a pipeline.
fn padded(exact: &Grid, caps: &Capabilities) -> Option<Grid> {
    let items = exact.global.into_iter().fold(1, u64::saturating_mul);
    let (is_small, is_line) = (items <= SMALL_LAUNCH_ITEMS, exact.global[0] == items);
    let is_full = u64::from(exact.local.iter().product::<u32>()) >= items.min(2 * u64::from(caps.simd_width));
    if is_uniform(exact) && is_full && exact.local.iter().all(|size| size.is_power_of_two()) && (is_line || !is_small) {
        return None;
    }
    let mut room = caps.max_group_items.min(256);
    let local = match (is_small, is_line) {
        (true, true) => [64, 1, 1],
        (true, false) => [8, 8, 1],
        (false, _) => std::array::from_fn(|axis| {
            // Along a short axis, the padding of a long work-group would be much of the work.
            let most = if exact.global[axis] < SMALL_LAUNCH_ITEMS { room.min(64) } else { room };
            let size = 1
                << exact.global[axis]
                    .min(256)
                    .next_power_of_two()
                    .ilog2()
                    .min(most.min(caps.max_group_size[axis]).ilog2());
            room /= size;
            size
        }),
    };
    Some(Grid { local, ..*exact }).filter(|grid| items > 0 && is_one_dispatch(grid, caps))
}

struct Limits {
    items: u64,
    sizes: [u64; 3],
    simd_width: u64,
    compute_units: u64,
}

impl Limits {
    fn choose(&self, global: [u64; 3], must_divide: bool) -> [u64; 3] {
        let total = global.iter().fold(1u64, |total, &size| total.saturating_mul(size));
        // Smaller groups spread a small launch over the compute units.
        let spread = (total / self.compute_units).max(2 * self.simd_width);
        let budget = (1 << spread.ilog2()).min(PREFERRED_ITEMS).min(self.items);
        let items = |local: [u64; 3]| local.iter().product::<u64>();
        let enough = (2 * self.simd_width).min(budget).min(total);

        // Each local size costs a pipeline, so the few powers of two come first.
        let powers = self.fill(budget, global, |size, room| 1 << size.trailing_zeros().min(room.ilog2()));
        if items(powers) >= enough && powers[0] >= global[0].min(self.simd_width.min(8)) {
            return powers;
        }
        let largest_divisor =
            |size: u64, room: u64| (1..=room).rev().find(|&part| size.is_multiple_of(part)).unwrap_or(1);
        let divisors = self.fill(PREFERRED_ITEMS.min(self.items), global, largest_divisor);
        match items(divisors) >= enough.div_ceil(2) {
            true => divisors,
            false if must_divide => self.fill(self.items, global, largest_divisor),
            false => self.fill(budget, global, |size, room| size.min(room)),
        }
    }

    /// Gives each axis, the contiguous one first, what `pick` takes of the room that is left.
    fn fill(&self, mut budget: u64, global: [u64; 3], pick: impl Fn(u64, u64) -> u64) -> [u64; 3] {
        std::array::from_fn(|axis| {
            let size = pick(global[axis].max(1), budget.min(self.sizes[axis]));
            budget /= size;
            size
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Limits;

    const GPU: Limits = Limits { items: 1024, sizes: [1024, 1024, 64], simd_width: 32, compute_units: 100 };

    #[test]
    fn default_local_sizes() {
        assert_eq!(GPU.choose([1 << 20, 1, 1], true), [256, 1, 1]);
        assert_eq!(GPU.choose([4096, 1, 1], true), [64, 1, 1]);
        assert_eq!(GPU.choose([1920, 1080, 1], true), [128, 2, 1]);
        assert_eq!(GPU.choose([1, 1, 1 << 20], true), [1, 1, 64]);
        assert_eq!(GPU.choose([59049, 1, 1], true), [243, 1, 1]);
        assert_eq!(GPU.choose([509 * 509, 1, 1], true), [509, 1, 1]);
        assert_eq!(GPU.choose([1_000_003, 1, 1], true), [1, 1, 1]);
        assert_eq!(GPU.choose([1_000_003, 1, 1], false), [256, 1, 1]);
    }
}
