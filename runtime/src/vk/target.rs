//! What the translator is told about a device.

use ash::vk;
use clinker_translator::{FloatControls, Target};

use super::caps::Properties;
use super::features::Features;
use crate::config;

impl Properties {
    /// The controls for 16, 32 and 64 bits.
    fn float_controls(&self) -> [FloatControls; 3] {
        use vk::ShaderFloatControlsIndependence as Independence;
        let p = &self.v12;
        let specials = [
            p.shader_signed_zero_inf_nan_preserve_float16,
            p.shader_signed_zero_inf_nan_preserve_float32,
            p.shader_signed_zero_inf_nan_preserve_float64,
        ];
        let nearest = [
            p.shader_rounding_mode_rte_float16,
            p.shader_rounding_mode_rte_float32,
            p.shader_rounding_mode_rte_float64,
        ];
        let denormals = [p.shader_denorm_preserve_float16, vk::FALSE, p.shader_denorm_preserve_float64];
        // Widths that are not independent get a mode together or not at all.
        let granted = |has: [vk::Bool32; 3], independence, width: usize| match independence {
            Independence::ALL => has[width] != vk::FALSE,
            Independence::TYPE_32_ONLY if width == 1 => has[1] != vk::FALSE,
            Independence::TYPE_32_ONLY => has[0] & has[2] != vk::FALSE,
            _ => has[0] & has[1] & has[2] != vk::FALSE,
        };
        std::array::from_fn(|width| {
            let mut controls = FloatControls::default();
            if config::get().allows("float_controls") {
                controls.preserve_specials = specials[width] != vk::FALSE;
                controls.round_to_nearest = granted(nearest, p.rounding_mode_independence, width);
                controls.preserve_denormals = granted(denormals, p.denorm_behavior_independence, width);
            }
            controls
        })
    }

    pub fn target(&self, features: &Features) -> Target {
        use vk::SubgroupFeatureFlags as Operations;
        let on = |feature: vk::Bool32| feature != vk::FALSE;
        let [half, single, double] = self.float_controls();
        let needed = Operations::BASIC
            | Operations::VOTE
            | Operations::BALLOT
            | Operations::ARITHMETIC
            | Operations::SHUFFLE
            | Operations::CLUSTERED;
        let sub_groups = on(features.v12.shader_subgroup_extended_types)
            && self.v11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && self.v11.subgroup_supported_operations.contains(needed);
        let push_limit = if config::get().allows("large_push_constants") { 256 } else { 128 };
        let mut target = Target::default();
        target.features.push_constant_bytes = self.core.limits.max_push_constants_size.min(push_limit);
        target.features.max_group_count = self.max_group_count();
        target.loads_when_idle = self.v12.driver_id == vk::DriverId::MESA_LLVMPIPE;
        target.rounds_unasked = self.v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY
            && self.v12.rounding_mode_independence != vk::ShaderFloatControlsIndependence::NONE;
        target.keeps_exits_flat = self.v12.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
        // Gallivm's stack of execution masks, `LP_MAX_TGSI_NESTING`.
        target.max_nesting = (self.v12.driver_id == vk::DriverId::MESA_LLVMPIPE).then_some(80);
        target.features.float_controls2 = features.float_controls2;
        target.features.extended_keeps_specials = features.float_controls2;
        target.features.storage8 = on(features.v12.storage_buffer8_bit_access);
        target.features.storage16 = on(features.v11.storage_buffer16_bit_access);
        target.features.local_views = on(features.local_views.workgroup_memory_explicit_layout);
        target.features.narrow_local_views = on(features.local_views.workgroup_memory_explicit_layout8_bit_access);
        target.features.half = on(features.v12.shader_float16).then_some(half);
        target.features.single = single;
        target.features.double = on(features.core.shader_float64).then_some(double);
        target.features.int64_atomics = on(features.v12.shader_buffer_int64_atomics);
        target.features.float32_atomic_add = features.float32_atomic_add;
        target.features.vulkan_memory_model = on(features.v12.vulkan_memory_model);
        target.features.maximal_reconvergence = features.maximal_reconvergence;
        target.features.sub_group_size = sub_groups.then_some(self.v11.subgroup_size);
        target
    }
}
