//! All of a launch that does not depend on its arguments' values: the shader, the pipelines and the regions.

use std::sync::Arc;

use clinker_translator::abi::{ArgumentKind, KernelInfo, Launch};
use smallvec::SmallVec;

use super::{Device, Executable, NdRange, Site, signature, work_groups};
use crate::compile::{Addresses, Code, Grid};
use crate::error::{Result, ensure, error};
use crate::vk::{Capabilities, Memory, Pipeline, Specialisation};

/// A launch that needs more Vulkan dispatches than this could neither be recorded nor finish.
const MAX_DISPATCHES: u64 = 1 << 22;
/// So few work-items that idle ones beside them cost nothing.
const SMALL_LAUNCH_ITEMS: u64 = 4096;

pub struct Plan {
    pub executable: Arc<Executable>,
    pub code: Arc<Code>,
    pub grid: Grid,
    pub globals: Option<Arc<Memory>>,
    /// The parameter block of the first dispatch, without the arguments.
    pub parameters: Vec<u8>,
    /// For each `local` argument, its offsets in the parameter block and in the local arena.
    pub local_offsets: SmallVec<[(u32, u32); 2]>,
    pub filters_in_shader: bool,
    pub work_items: u64,
    /// Its part of [`super::Snapshot::signature`].
    pub(super) signature: u64,
    pub dispatch_count: u64,
    regions: SmallVec<[Region; 1]>,
    range: NdRange,
}

/// A box of work-groups of one size.
struct Region {
    pipeline: Arc<Pipeline>,
    first_group: [u64; 3],
    groups: [u64; 3],
}

pub(super) fn code(executable: &Executable, kernel: usize, launch: Launch) -> Result<&Arc<Code>> {
    let name = &executable.linked.info.kernels[kernel].name;
    executable.linked.code(kernel, launch).map_err(|why| error!(CL_OUT_OF_RESOURCES, format!("kernel {name}: {why}")))
}

/// Lays the `local` arguments out after the kernel's `own` bytes. Returns their offsets and the arena's end.
pub(super) fn place_locals(kernel: &KernelInfo, own: u32, sizes: &[u64]) -> (SmallVec<[(u32, u32); 2]>, u64) {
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
fn arena_size(needed: u64, limit: u32) -> u32 {
    let step = (needed.next_power_of_two() / 8).max(1024);
    needed.max(1).next_multiple_of(step).min(u64::from(limit & !15)) as u32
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

impl Plan {
    pub(super) fn new(
        site: &Site,
        executable: &Arc<Executable>,
        kernel: usize,
        range: &NdRange,
        local_sizes: &[u64],
        must_filter: impl FnOnce(&Code) -> bool,
    ) -> Result<Self> {
        let caps = site.device.caps();
        let (exact, info) = (work_groups::resolve(range, executable, kernel)?, &executable.linked.info.kernels[kernel]);
        let is_free = range.local.is_none() && info.required_local_size.is_none() && info.required_sub_groups.is_none();
        let (grid, launch) = match is_free.then(|| padded(&exact, caps)).flatten() {
            Some(grid) if !code(executable, kernel, Launch::Padded)?.shader.sees_work_groups => (grid, Launch::Padded),
            _ if is_uniform(&exact) && is_one_dispatch(&exact, caps) => (exact, Launch::Plain),
            _ => (exact, Launch::General),
        };
        let code = code(executable, kernel, launch)?.clone();
        let (shader, filters_in_shader) = (&code.shader, must_filter(&code));
        let (local_offsets, local_bytes) = place_locals(info, shader.local_bytes, local_sizes);
        let fits = local_bytes <= caps.local_memory_bytes.into();
        ensure!(fits, CL_OUT_OF_RESOURCES, format!("{local_bytes} bytes of local memory are past the device's limit"));
        let local_arena_bytes = arena_size(local_bytes, caps.local_memory_bytes);

        // Along each axis there are the full work-groups, and perhaps one smaller.
        let [xs, ys, zs] = std::array::from_fn(|axis| {
            let (size, global) = (u64::from(grid.local[axis]), grid.global[axis]);
            let global = if launch == Launch::Padded { global.next_multiple_of(size) } else { global };
            let parts = [(0, global / size, size), (global / size, 1, global % size)];
            parts.into_iter().filter(|&(_, groups, size)| groups > 0 && size > 0)
        });
        let (mut regions, mut dispatch_count) = (SmallVec::new(), 0u64);
        for z in zs {
            for y in ys.clone() {
                for x in xs.clone() {
                    let (parts, limits) = ([x, y, z], caps.max_group_count);
                    let pieces = (0..3).map(|axis| parts[axis].1.div_ceil(limits[axis].into()));
                    dispatch_count = dispatch_count.saturating_add(pieces.fold(1, u64::saturating_mul));
                    ensure!(
                        dispatch_count <= MAX_DISPATCHES,
                        CL_OUT_OF_RESOURCES,
                        "the range has too many work-groups"
                    );
                    let local_size = parts.map(|part| part.2 as u32);
                    let pipeline = code
                        .pipeline(site.stream.gpu, Specialisation { local_size, local_arena_bytes, filters_in_shader });
                    let pipeline = pipeline.map_err(|why| error!(CL_OUT_OF_RESOURCES, why.to_string()))?;
                    regions.push(Region {
                        pipeline,
                        first_group: parts.map(|part| part.0),
                        groups: parts.map(|part| part.1),
                    });
                }
            }
        }

        let globals = executable.globals(site.stream)?.cloned();
        let mut parameters = vec![0; shader.parameter_bytes as usize];
        let addresses = Addresses { globals: globals.as_ref().map_or(0, |memory| memory.address()), printf: 0 };
        grid.describe(shader, [0; 3], addresses, &mut parameters);
        Ok(Self {
            executable: executable.clone(),
            work_items: grid.global.into_iter().fold(1, u64::saturating_mul),
            signature: signature::of_plan(&code, &grid),
            range: *range,
            code,
            grid,
            globals,
            parameters,
            local_offsets,
            filters_in_shader,
            dispatch_count,
            regions,
        })
    }

    #[inline]
    pub(super) fn serves(&self, device: &Device, range: &NdRange) -> bool {
        self.range == *range && self.executable.device == device
    }

    /// The pipeline and group counts of a launch that is one dispatch.
    #[inline]
    pub fn only_dispatch(&self) -> Option<(&Pipeline, [u32; 3])> {
        let region = self.regions.first().filter(|_| self.dispatch_count == 1)?;
        Some((&region.pipeline, region.groups.map(|count| count as u32)))
    }

    /// Calls `visit` with the pipeline, first work-group and group counts of each dispatch.
    pub fn for_each_dispatch(&self, mut visit: impl FnMut(&Pipeline, [u64; 3], [u32; 3])) {
        let limits = self.executable.device.caps().max_group_count;
        for Region { pipeline, first_group, groups } in &self.regions {
            let pieces = |axis: usize| {
                let piece =
                    move |done: u64| (first_group[axis] + done, (groups[axis] - done).min(limits[axis].into()) as u32);
                (0..groups[axis]).step_by(limits[axis] as usize).map(piece)
            };
            for z in pieces(2) {
                for y in pieces(1) {
                    pieces(0).for_each(|x| visit(pipeline, [x.0, y.0, z.0], [x.1, y.1, z.1]));
                }
            }
        }
    }
}
