//! What a device can do.

use crate::ir::Ty;

/// The optional Vulkan features that are enabled on the device, and what probes have found it to do well.
///
/// The default is the least device that Clinker accepts: Vulkan 1.0 with buffer device addresses. 8- and 16-bit
/// integers are computed in 32 bits, so they need no arithmetic feature.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Features {
    /// The newest SPIR-V that the device reads is 1 and this. Shaders use no later one than 1.5.
    pub spirv_minor_version: u8,
    /// `shaderInt64`. Otherwise a `long` is two words, and so is an address.
    pub int64: bool,
    /// `maxPushConstantsSize`. Less than Vulkan's minimum counts as that minimum.
    pub push_constant_bytes: u32,
    /// `maxComputeWorkGroupCount`, or any other bound that every dispatch keeps. 0 stands for none.
    pub max_group_count: [u32; 3],
    /// The most bytes that a pointer argument can reach, if there is a limit.
    pub largest_buffer: Option<u64>,
    /// `storageBuffer8BitAccess`.
    pub storage8: bool,
    /// `storageBuffer16BitAccess`.
    pub storage16: bool,
    /// `workgroupMemoryExplicitLayout`.
    pub local_views: bool,
    /// The 8- and 16-bit accesses of `VK_KHR_workgroup_memory_explicit_layout`, with `shaderInt8` and `shaderInt16`.
    pub narrow_local_views: bool,
    /// `shaderFloat16`.
    pub half: Option<FloatControls>,
    /// The controls for 32-bit floats.
    pub single: FloatControls,
    /// `shaderFloat64`.
    pub double: Option<FloatControls>,
    /// `shaderFloatControls2`.
    pub float_controls2: bool,
    /// Where a width preserves NaNs, infinities and signed zeros, so do the instructions of GLSL.std.450. Only
    /// `float_controls2` promises that. Otherwise their operands are hidden from the driver.
    pub extended_keeps_specials: bool,
    /// The device's own 64-bit division and square root are correctly rounded.
    pub exact_double_divide_sqrt: bool,
    /// Of two denormal floats, `NMin` and `NMax` give the right one or zero. Otherwise their results are flushed.
    pub orders_denormals: bool,
    /// `Exp2` is within 2.25 ULP everywhere, which Vulkan does not promise. The exponentials are then built on it.
    pub accurate_exp2: bool,
    /// The 32-bit `Sqrt` is within OpenCL's 3 ULP, which Vulkan does not promise. Otherwise roots are corrected.
    pub accurate_sqrt: bool,
    /// `shaderBufferInt64Atomics`.
    pub int64_atomics: bool,
    /// `shaderSharedInt64Atomics`. They also need `local_views`. Otherwise they take a lock.
    pub local_int64_atomics: bool,
    /// `shaderBufferFloat32AtomicAdd`. Otherwise, and for other float atomics, a compare-and-swap loop serves.
    pub float32_atomic_add: bool,
    /// `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`.
    pub vulkan_memory_model: bool,
    /// `shaderMaximalReconvergence`.
    pub maximal_reconvergence: bool,
    /// `shaderSubgroupClock`.
    pub sub_group_clock: bool,
    /// `shaderDeviceClock`.
    pub device_clock: bool,
    /// The size of a sub-group in compute pipelines, if they have the basic, ballot, arithmetic, shuffle and
    /// clustered operations and `shaderSubgroupExtendedTypes`.
    pub sub_group_size: Option<u32>,
}

impl Features {
    /// The sizes that a kernel may require, ascending.
    pub fn sub_group_sizes(&self) -> impl Iterator<Item = u32> {
        let narrow = crate::abi::NARROW_SUB_GROUPS.into_iter().filter(|&size| Some(size) < self.sub_group_size);
        narrow.chain(self.sub_group_size)
    }

    /// Whether OpenCL's 64-bit atomics work, in both kinds of memory. A lock in local memory needs sub-groups.
    pub fn has_long_atomics(&self) -> bool {
        self.int64_atomics && (self.has_local_long_atomics() || self.sub_group_size.is_some())
    }

    pub(crate) fn has_local_long_atomics(&self) -> bool {
        self.local_int64_atomics && self.local_views
    }

    pub(crate) fn float_controls(&self, ty: Ty) -> FloatControls {
        match ty {
            Ty::F16 => self.half.unwrap_or_default(),
            Ty::F64 => self.double.unwrap_or_default(),
            _ => self.single,
        }
    }
}

/// How the device multiplies and adds with one rounding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Fma {
    /// It may not, so `fma` is computed in software.
    #[default]
    None,
    /// GLSL.std.450's `Fma`, of which Vulkan does not promise it.
    Extended,
    /// `OpFmaKHR`, of `VK_KHR_shader_fma`.
    Instruction,
}

/// What one width of floats has: its `fma`, and the execution modes of `VK_KHR_shader_float_controls`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FloatControls {
    pub fma: Fma,
    /// `shaderSignedZeroInfNanPreserveFloat*`.
    pub preserve_specials: bool,
    /// `shaderRoundingModeRTEFloat*`.
    pub round_to_nearest: bool,
    /// `shaderDenormPreserveFloat*`, where `denormBehaviorIndependence` lets this width differ from 32 bits.
    pub preserve_denormals: bool,
}
