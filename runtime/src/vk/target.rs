//! What the translator is told about a device.

use ash::vk;
use clinker_translator::{FloatControls, Fma, Quirk, Target};

use super::features::{Feature, Features};
use super::properties::Properties;
use crate::config;

impl Properties {
    /// The controls for 16, 32 and 64 bits.
    fn float_controls(&self, features: &Features) -> [FloatControls; 3] {
        use vk::ShaderFloatControlsIndependence as Independence;
        let p = &self.floats;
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
            // The translator computes a `half`'s in 32 bits.
            if [None, Some(Feature::Fma32), Some(Feature::Fma64)][width].is_some_and(|fma| features.has(fma)) {
                controls.fma = Fma::Instruction;
            }
            if features.has(Feature::FloatControls) {
                controls.preserve_specials = specials[width] != vk::FALSE;
                controls.round_to_nearest = granted(nearest, p.rounding_mode_independence, width);
                controls.preserve_denormals = granted(denormals, p.denorm_behavior_independence, width);
            }
            controls
        })
    }

    fn has_sub_group_operations(&self) -> bool {
        use vk::SubgroupFeatureFlags as Operations;
        let needed = Operations::BASIC
            | Operations::VOTE
            | Operations::BALLOT
            | Operations::ARITHMETIC
            | Operations::SHUFFLE
            | Operations::CLUSTERED;
        self.sub_groups.supported_stages.contains(vk::ShaderStageFlags::COMPUTE)
            && self.sub_groups.supported_operations.contains(needed)
    }

    /// With system SVM, a pointer may reach any of the host's memory.
    fn largest_buffer(&self) -> Option<u64> {
        let limits = [self.allocations.max_memory_allocation_size, self.buffers.max_buffer_size];
        limits.into_iter().filter(|&limit| limit > 0 && !config::get().system_svm).min()
    }

    pub fn target(&self, features: &Features) -> Target {
        let (has, [half, single, double]) = (|feature| features.has(feature), self.float_controls(features));
        let push_limit = if has(Feature::LargePushConstants) { 256 } else { 128 };
        let mut can = clinker_translator::Features::default();
        can.spirv_minor_version = features.spirv_minor_version();
        can.int64 = has(Feature::Int64);
        can.push_constant_bytes = self.core.limits.max_push_constants_size.min(push_limit);
        can.max_group_count = self.max_group_count(features);
        can.largest_buffer = self.largest_buffer();
        can.float_controls2 = has(Feature::FloatControls2);
        can.storage8 = has(Feature::Storage8);
        can.storage16 = has(Feature::Storage16);
        can.local_views = has(Feature::LocalViews);
        can.narrow_local_views = has(Feature::NarrowLocalViews);
        can.half = has(Feature::Fp16).then_some(half);
        can.single = single;
        can.double = has(Feature::Fp64).then_some(double);
        can.int64_atomics = has(Feature::Int64Atomics);
        can.local_int64_atomics = has(Feature::LocalInt64Atomics);
        can.float32_atomic_add = has(Feature::Float32AtomicAdd);
        can.vulkan_memory_model = has(Feature::MemoryModel);
        can.maximal_reconvergence = has(Feature::MaximalReconvergence);
        can.sub_group_clock = has(Feature::SubGroupClock);
        can.device_clock = has(Feature::DeviceClock);
        can.sub_group_size =
            (has(Feature::SubGroupTypes) && self.has_sub_group_operations()).then_some(self.sub_groups.subgroup_size);
        let mut quirks = self.driver().quirks();
        // The workaround leaves the mode to the other widths alone.
        if self.floats.rounding_mode_independence == vk::ShaderFloatControlsIndependence::NONE {
            quirks = quirks.without(Quirk::SlowRoundingMode);
        }
        can.extended_keeps_specials = can.float_controls2 && !quirks.has(Quirk::FastMathModes);
        Target { features: can, quirks, tuning: self.driver().tuning() }
    }
}
