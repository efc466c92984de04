//! Compute pipelines.

use std::sync::Arc;

use ash::vk;
use clinker_translator::abi::{self, Shader};

use super::{Capabilities, DescriptorLayout, Feature, Gpu, Result};

/// What turns one shader into one pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Specialisation {
    pub local_size: [u32; 3],
    pub local_arena_bytes: u32,
    pub filters_in_shader: bool,
}

/// The caller keeps it alive until the device has finished with it.
pub struct Pipeline {
    gpu: &'static Gpu,
    pub(super) handle: vk::Pipeline,
    pub(super) layout: vk::PipelineLayout,
    pub(super) name: String,
    _descriptors: Option<Arc<DescriptorLayout>>,
}

/// A layout of all the push constants and of `sets`.
pub(super) fn create_layout(
    device: &ash::Device,
    caps: &Capabilities,
    sets: &[vk::DescriptorSetLayout],
) -> Result<vk::PipelineLayout> {
    let push = [vk::PushConstantRange::default()
        .stage_flags(vk::ShaderStageFlags::COMPUTE)
        .size(caps.target.features.push_constant_bytes)];
    let info = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&push).set_layouts(sets);
    // SAFETY: the range is within the device's limit, and the sets are the device's.
    Ok(unsafe { device.create_pipeline_layout(&info, None) }?)
}

impl Pipeline {
    /// Compiles `shader`. `saved` is what an earlier call returned for the same input; without it, this call returns
    /// the driver's code to save.
    pub fn new(
        gpu: &'static Gpu,
        name: &str,
        shader: &Shader,
        descriptors: Option<&Arc<DescriptorLayout>>,
        specialisation: Specialisation,
        saved: Option<&[u8]>,
    ) -> Result<(Self, Option<Vec<u8>>)> {
        let (device, layout) = (&gpu.device, descriptors.map_or(gpu.layout, |descriptors| descriptors.pipeline));
        let Specialisation { local_size: [x, y, z], local_arena_bytes, filters_in_shader } = specialisation;
        let values = [x, y, z, local_arena_bytes, filters_in_shader.into()];
        let [x_id, y_id, z_id] = abi::LOCAL_SIZE_SPEC_IDS;
        let ids = [x_id, y_id, z_id, abi::LOCAL_ARENA_SPEC_ID, abi::FILTERS_SPEC_ID];
        let entries: [_; 5] = std::array::from_fn(|at| vk::SpecializationMapEntry {
            constant_id: ids[at],
            offset: 4 * at as u32,
            size: 4,
        });
        let constants = vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::bytes_of(&values));
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .name(abi::ENTRY_POINT)
            .specialization_info(&constants);
        let mut sub_group = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(gpu.caps.simd_width);
        if shader.uses_sub_groups && gpu.caps.sub_group_size_varies {
            stage = stage.push_next(&mut sub_group);
        }
        // Sub-group sizes and counts are computed as if all but the last were full. Only some shapes may demand that.
        if shader.uses_sub_groups
            && gpu.caps.features.has(Feature::FullSubGroups)
            && x.is_multiple_of(gpu.caps.simd_width)
        {
            stage = stage.flags(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS);
        }
        let cache = vk::PipelineCacheCreateInfo::default().initial_data(saved.unwrap_or_default());
        // SAFETY: the translator's output is valid for the device's features, the driver checks that saved data is its
        // own, and the module and cache are not used after they are destroyed.
        let (created, to_save) = unsafe {
            let module =
                device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&shader.words), None)?;
            let cache = device.create_pipeline_cache(&cache, None).unwrap_or_default();
            let info = vk::ComputePipelineCreateInfo::default().stage(stage.module(module)).layout(layout);
            let created = device.create_compute_pipelines(cache, &[info], None);
            let fresh = saved.is_none() && cache != vk::PipelineCache::null();
            let to_save = fresh.then(|| device.get_pipeline_cache_data(cache).ok()).flatten();
            device.destroy_pipeline_cache(cache, None);
            device.destroy_shader_module(module, None);
            (created, to_save)
        };
        let handle = created.map_err(|(_, result)| result)?[0];
        Ok((Self { gpu, handle, layout, name: name.to_owned(), _descriptors: descriptors.cloned() }, to_save))
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        // SAFETY: the device has finished with the pipeline, since commands keep it alive.
        unsafe { self.gpu.device.destroy_pipeline(self.handle, None) }
    }
}
