//! `VK_KHR_shader_fma`, which is newer than `ash`.

use std::ffi::{CStr, c_void};

use ash::vk;

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`.
#[repr(C)]
pub(super) struct ShaderFma {
    s_type: vk::StructureType,
    p_next: *mut c_void,
    float16: vk::Bool32,
    pub float32: vk::Bool32,
    pub float64: vk::Bool32,
}

impl ShaderFma {
    pub const NAME: &CStr = c"VK_KHR_shader_fma";
}

impl Default for ShaderFma {
    fn default() -> Self {
        let s_type = vk::StructureType::from_raw(1_000_579_000);
        Self { s_type, p_next: std::ptr::null_mut(), float16: vk::FALSE, float32: vk::FALSE, float64: vk::FALSE }
    }
}

// SAFETY: the layout is Vulkan's, which lets this structure extend that one.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for ShaderFma {}
