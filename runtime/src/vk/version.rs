//! A device's Vulkan version and its extensions, which together say what it has.

use std::ffi::{CStr, CString, c_void};

use ash::{ext, khr, vk};

use crate::config;

/// The extensions that Clinker uses and that are part of Vulkan 1.1, and those that are part of 1.2.
const IN_1_1: &[&CStr] = &[
    khr::_16bit_storage::NAME,
    khr::dedicated_allocation::NAME,
    khr::descriptor_update_template::NAME,
    khr::device_group::NAME,
    khr::external_memory::NAME,
    khr::external_semaphore::NAME,
    khr::get_memory_requirements2::NAME,
    khr::maintenance1::NAME,
    khr::maintenance2::NAME,
    khr::maintenance3::NAME,
    khr::relaxed_block_layout::NAME,
    khr::storage_buffer_storage_class::NAME,
];
const IN_1_2: &[&CStr] = &[
    ext::scalar_block_layout::NAME,
    khr::_8bit_storage::NAME,
    khr::buffer_device_address::NAME,
    khr::driver_properties::NAME,
    khr::image_format_list::NAME,
    khr::shader_atomic_int64::NAME,
    khr::shader_float16_int8::NAME,
    khr::shader_float_controls::NAME,
    khr::shader_subgroup_extended_types::NAME,
    khr::spirv_1_4::NAME,
    khr::timeline_semaphore::NAME,
    khr::vulkan_memory_model::NAME,
];

/// The names in `CLINKER_MASK_FEATURES` that hide Vulkan 1.1 and 1.2, with all later versions. `all` spares them,
/// since a driver need not list the extensions that its version includes.
pub(super) const MASKS: [&str; 2] = ["vulkan_1_1", "vulkan_1_2"];

#[derive(Clone, Debug)]
pub(super) struct Version {
    /// Clinker may use Vulkan 1 and this.
    pub minor: u32,
    /// Every extension of the device, enabled or not.
    extensions: Vec<CString>,
}

/// The minor version to ask an instance for. A loader of 1.0 refuses any later one, and the others accept all.
pub(super) fn highest_minor(entry: &ash::Entry) -> u32 {
    // SAFETY: the function takes nothing of ours.
    let loader = unsafe { entry.try_enumerate_instance_version() }.ok().flatten().unwrap_or(vk::API_VERSION_1_0);
    let unmasked = (0..).zip(MASKS).find(|(_, mask)| config::get().masks(mask)).map_or(3, |(minor, _)| minor);
    let of_model = super::models::chosen().map_or(3, |model| model.minor_version);
    if loader < vk::API_VERSION_1_1 { 0 } else { unmasked.min(of_model) }
}

/// Finds the function `name` under its extension's name, or else under its own. Only one that has been promoted has
/// both, and only while its extension is enabled.
pub(super) fn find_function(name: &CStr, find: impl Fn(&CStr) -> vk::PFN_vkVoidFunction) -> *const c_void {
    let suffixed = CString::new([name.to_bytes(), b"KHR"].concat()).expect("a name has no zero in it");
    find(&suffixed).or_else(|| find(name)).map_or(std::ptr::null(), |function| function as _)
}

impl Version {
    /// `highest_minor` is what the instance was asked for.
    pub fn query(instance: &ash::Instance, physical: vk::PhysicalDevice, highest_minor: u32) -> Self {
        // SAFETY: the device belongs to the instance.
        let (properties, listed) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.enumerate_device_extension_properties(physical).unwrap_or_default(),
            )
        };
        let extensions = listed.iter().filter_map(|item| Some(item.extension_name_as_c_str().ok()?.to_owned()));
        Self {
            minor: vk::api_version_minor(properties.api_version).min(highest_minor),
            extensions: extensions.collect(),
        }
    }

    /// Whether the version itself has what `extension` brings, so that it need not be enabled, nor even listed.
    pub fn includes(&self, extension: &CStr) -> bool {
        (self.minor >= 1 && IN_1_1.contains(&extension)) || (self.minor >= 2 && IN_1_2.contains(&extension))
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.includes(extension) || self.extensions.iter().any(|listed| **listed == *extension)
    }
}
