//! All of a launch that does not depend on its arguments' values: the shader, the pipelines and the dispatches.

use std::sync::Arc;

use clinker_translator::abi::{Aliasing, Launch, Variant};
use smallvec::SmallVec;

use super::images::ImageNeeds;
use super::{Life, NdRange, flexible, local_memory, local_size, signature, warm_up};
use crate::compile::{Addresses, Code, Grid};
use crate::device::Device;
use crate::error::{Result, ensure};
use crate::object::{Executable, Executor};
use crate::sys::CL_OUT_OF_RESOURCES;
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
    pub image_needs: ImageNeeds,
    pub work_items: u64,
    /// Its part of [`super::Snapshot::signature`].
    pub(super) signature: u64,
    pub dispatch_count: u64,
    /// Whether its pipeline serves many local sizes. The next launch then asks again.
    pub(super) is_borrowed: bool,
    pub(super) aliasing: Aliasing,
    boxes: SmallVec<[GroupBox; 1]>,
    range: NdRange,
}

/// A box of work-groups of one size.
struct GroupBox {
    pipeline: Arc<Pipeline>,
    first_group: [u64; 3],
    groups: [u64; 3],
}

impl Plan {
    pub(super) fn new(
        executor: &Executor,
        executable: &Arc<Executable>,
        kernel: usize,
        range: &NdRange,
        local_sizes: &[u64],
        (life, aliasing): (Life, Aliasing),
        needs_of: impl FnOnce(&Code) -> ImageNeeds,
    ) -> Result<Self> {
        let caps = executor.device.caps();
        let ((grid, launch), info) =
            (local_size::choose(range, executable, kernel)?, &executable.linked.info.kernels[kernel]);
        let own = executable.variant(kernel, Variant { launch, aliasing })?;
        let may_borrow = life == Life::RunOnce && launch != Launch::Padded;
        let borrowed =
            may_borrow.then(|| flexible::choose(executable, kernel, &grid, own, aliasing)).transpose()?.flatten();
        let (code, launch) = borrowed.map_or((own, launch), |(code, _)| (code, Launch::Flexible));
        let image_needs = needs_of(code);
        let code = image_needs.formats.as_ref().map_or_else(|| code.clone(), |formats| code.with_formats(formats));
        let (shader, filters_in_shader) = (&code.shader, image_needs.filters_in_shader);
        let (local_offsets, local_bytes) = local_memory::place(info, shader.local_bytes, local_sizes);
        let fits = local_bytes <= caps.local_memory_bytes.into();
        ensure!(fits, CL_OUT_OF_RESOURCES, format!("{local_bytes} bytes of local memory are past the device's limit"));
        let local_arena_bytes = local_memory::arena_size(local_bytes, caps.local_memory_bytes);

        // Along each axis there are the full work-groups, and perhaps one smaller.
        let [xs, ys, zs] = std::array::from_fn(|axis| {
            let (size, global) = (u64::from(grid.local[axis]), grid.global[axis]);
            let global = if launch == Launch::Padded { global.next_multiple_of(size) } else { global };
            let parts = [(0, global / size, size), (global / size, 1, global % size)];
            parts.into_iter().filter(|&(_, groups, size)| groups > 0 && size > 0)
        });
        let (mut boxes, mut dispatch_count) = (SmallVec::new(), 0u64);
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
                    let exact = Specialisation { local_size, local_arena_bytes, filters_in_shader };
                    let specialisation =
                        borrowed.map_or(exact, |(_, size)| flexible::widen(exact, size, caps.local_memory_bytes));
                    let is_new = !code.knows(specialisation);
                    let pipeline = code.pipeline(executor.stream.gpu, specialisation);
                    let pipeline = pipeline.map_err(|why| why.with_code(CL_OUT_OF_RESOURCES))?;
                    if is_new {
                        warm_up::remember(executable, kernel, (Variant { launch, aliasing }, specialisation));
                    }
                    boxes.push(GroupBox {
                        pipeline,
                        first_group: parts.map(|part| part.0),
                        groups: parts.map(|part| part.1),
                    });
                }
            }
        }

        let globals = executable.globals(executor.stream)?.cloned();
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
            image_needs,
            dispatch_count,
            is_borrowed: borrowed.is_some(),
            aliasing,
            boxes,
        })
    }

    /// Whether it suits another launch of its kernel with the same `local` arguments.
    #[inline]
    pub(super) fn serves(&self, device: &Device, range: &NdRange, needs_of: impl FnOnce(&Code) -> ImageNeeds) -> bool {
        self.range == *range && self.executable.device == device && self.image_needs == needs_of(&self.code)
    }

    /// The pipeline and group counts of a launch that is one dispatch.
    #[inline]
    pub fn only_dispatch(&self) -> Option<(&Pipeline, [u32; 3])> {
        let only = self.boxes.first().filter(|_| self.dispatch_count == 1)?;
        Some((&only.pipeline, only.groups.map(|count| count as u32)))
    }

    /// Calls `visit` with the pipeline, first work-group and group counts of each dispatch.
    pub fn for_each_dispatch(&self, mut visit: impl FnMut(&Pipeline, [u64; 3], [u32; 3])) {
        let limits = self.executable.device.caps().max_group_count;
        for GroupBox { pipeline, first_group, groups } in &self.boxes {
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
