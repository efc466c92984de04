//! The kernels that the runtime itself launches, from `shaders`.

use std::sync::Arc;

use clinker_translator::Target;
use clinker_translator::abi::Launch;

use crate::compile::{Addresses, Code, Grid, Linked, Unit};
use crate::error::{ClError, Result, error};
use crate::stream::{Recorder, Stage, Stream, Use};
use crate::vk::{Pipeline, Specialisation};

pub(super) const RUNTIME: &[u8] = include_bytes!("../../../shaders/runtime.spv");
pub(super) const DOUBLE_PROBE: &[u8] = include_bytes!("../../../shaders/double_probe.spv");
const GROUP_SIZE: u32 = 128;
/// Enough to fill any GPU. The kernels loop over what is left.
const MAX_GROUPS: u32 = 16384;

fn untranslatable(error: clinker_translator::Error) -> ClError {
    error!(CL_OUT_OF_RESOURCES, format!("Clinker's own kernels failed to build: {error}"))
}

pub(super) fn link(module: &[u8], target: &Target) -> Result<Linked> {
    Linked::new(vec![Unit::plain(module.into())], target).map_err(untranslatable)
}

/// A one-dimensional kernel whose arguments fit in the push constants.
#[derive(Clone)]
pub struct InternalKernel {
    code: Arc<Code>,
    pipeline: Arc<Pipeline>,
    /// The offset and size of each argument.
    places: Vec<(usize, usize)>,
    max_groups: u32,
}

impl InternalKernel {
    pub fn new(program: &Linked, name: &str, stream: &Stream) -> Result<Self> {
        let index = program.find_kernel(name.as_bytes()).expect("an embedded kernel's name");
        let code = program.code(index, Launch::Plain.into()).map_err(untranslatable)?.clone();
        let specialisation =
            Specialisation { local_size: [GROUP_SIZE, 1, 1], local_arena_bytes: 16, filters_in_shader: false };
        let arguments = program.info.kernels[index].arguments.iter();
        Ok(Self {
            pipeline: code.pipeline(stream.gpu, specialisation)?,
            places: arguments.map(|argument| (argument.offset as usize, argument.size as usize)).collect(),
            max_groups: stream.gpu.caps.max_group_count[0].min(MAX_GROUPS),
            code,
        })
    }

    /// How many work-items [`Self::record`] starts for `items`.
    pub fn work_items(&self, items: u64) -> u64 {
        items.div_ceil(GROUP_SIZE.into()).min(self.max_groups.into()) * u64::from(GROUP_SIZE)
    }

    pub fn record(&self, recorder: &mut Recorder<'_>, items: u64, arguments: &[u64], uses: &[Use]) {
        assert_eq!(arguments.len(), self.places.len());
        let shader = &self.code.shader;
        let mut parameters = vec![0; shader.parameter_bytes as usize];
        for (value, &(offset, size)) in arguments.iter().zip(&self.places) {
            parameters[offset..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        let global = [self.work_items(items), 1, 1];
        let grid = Grid { dimensions: 1, offset: [0; 3], global, local: [GROUP_SIZE, 1, 1] };
        grid.describe(shader, [0; 3], Addresses::default(), &mut parameters);
        let groups = [grid.group_count(0) as u32, 1, 1];
        recorder.prepare(Stage::Compute, uses, items).dispatch(&self.pipeline, &parameters, groups);
        recorder.keep(self.pipeline.clone());
    }
}
