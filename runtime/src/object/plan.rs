//! All of a launch that does not depend on its arguments' values: the shader, the pipelines and the regions.

use std::sync::Arc;

use clinker_translator::abi::{ArgumentKind, KernelInfo, Launch};
use smallvec::SmallVec;

use super::{Device, Executable, NdRange, Site, work_groups};
use crate::compile::{Addresses, Code, Grid};
use crate::error::{Result, ensure, error};
use crate::vk::{Memory, Pipeline, Specialisation};

/// A launch that needs more Vulkan dispatches than this could neither be recorded nor finish.
const MAX_DISPATCHES: u64 = 1 << 22;

pub struct Plan {
    pub executable: Arc<Executable>,
    pub code: Arc<Code>,
    pub grid: Grid,
    pub globals: Option<Arc<Memory>>,
    /// The parameter block of the first dispatch, without the arguments.
    pub parameters: Vec<u8>,
    /// For each `local` argument, its offsets in the parameter block and in the local arena.
    pub local_offsets: SmallVec<[(u32, u32); 2]>,
    pub work_items: u64,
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

impl Plan {
    pub(super) fn new(
        site: &Site,
        executable: &Arc<Executable>,
        kernel: usize,
        range: &NdRange,
        local_sizes: &[u64],
    ) -> Result<Self> {
        let caps = site.device.caps();
        let grid = work_groups::resolve(range, caps, &executable.linked, kernel)?;
        let plain = (0..3).all(|axis| {
            grid.offset[axis] == 0
                && grid.global[axis] < 1 << 31
                && grid.global[axis].is_multiple_of(grid.local[axis].into())
                && grid.group_count(axis) <= caps.max_group_count[axis].into()
        });
        let code = code(executable, kernel, if plain { Launch::Plain } else { Launch::General })?.clone();
        let shader = &code.shader;
        let (local_offsets, local_bytes) =
            place_locals(&executable.linked.info.kernels[kernel], shader.local_bytes, local_sizes);
        let fits = local_bytes <= caps.local_memory_bytes.into();
        ensure!(fits, CL_OUT_OF_RESOURCES, format!("{local_bytes} bytes of local memory are past the device's limit"));
        let local_arena_bytes = arena_size(local_bytes, caps.local_memory_bytes);

        // Along each axis there are the full work-groups, and perhaps one smaller.
        let [xs, ys, zs] = std::array::from_fn(|axis| {
            let (size, global) = (u64::from(grid.local[axis]), grid.global[axis]);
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
                    let pipeline = code.pipeline(site.stream.gpu, Specialisation { local_size, local_arena_bytes });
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
            range: *range,
            code,
            grid,
            globals,
            parameters,
            local_offsets,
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
