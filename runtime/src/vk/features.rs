//! Which Vulkan features and extensions Clinker enables on a device.

use std::ffi::{CStr, CString};

use ash::{ext, khr, vk};

use crate::config;

/// The features to enable: those that the device has, that Clinker can use and that are not masked.
#[derive(Clone)]
pub(super) struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub v11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub v12: vk::PhysicalDeviceVulkan12Features<'static>,
    pub local_views: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub float32_atomic_add: bool,
    pub float_controls2: bool,
    pub maximal_reconvergence: bool,
    pub sub_group_size_control: bool,
    pub full_sub_groups: bool,
    pub push_descriptors: bool,
    pub host_import: bool,
    pub placed_maps: bool,
    pub imports_memory: bool,
    pub shares_semaphores: bool,
    pub calibrated_timestamps: bool,
    /// Every extension of the device, enabled or not.
    extensions: Vec<CString>,
}

impl Features {
    pub fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<Self, &'static str> {
        // SAFETY: the device belongs to the instance.
        let (properties, listed) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.enumerate_device_extension_properties(physical),
            )
        };
        if properties.api_version < vk::API_VERSION_1_2 {
            return Err("it lacks Vulkan 1.2");
        }
        let listed = listed.unwrap_or_default();
        let extensions: Vec<CString> =
            listed.iter().filter_map(|item| Some(item.extension_name_as_c_str().ok()?.to_owned())).collect();
        let has = |name: &CStr| extensions.iter().any(|known| **known == *name);

        let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
        let mut views = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default();
        let mut float_atomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default();
        let mut controls = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR::default();
        let mut reconvergence = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default();
        let mut size_control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default();
        let mut placed = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut v11).push_next(&mut v12);
        if has(khr::workgroup_memory_explicit_layout::NAME) {
            all = all.push_next(&mut views);
        }
        if has(ext::shader_atomic_float::NAME) {
            all = all.push_next(&mut float_atomics);
        }
        if has(khr::shader_float_controls2::NAME) {
            all = all.push_next(&mut controls);
        }
        if has(khr::shader_maximal_reconvergence::NAME) {
            all = all.push_next(&mut reconvergence);
        }
        if has(ext::subgroup_size_control::NAME) {
            all = all.push_next(&mut size_control);
        }
        if has(ext::map_memory_placed::NAME) && has(khr::map_memory2::NAME) {
            all = all.push_next(&mut placed);
        }
        // SAFETY: every chained structure belongs to the device's version or to one of its extensions.
        unsafe { instance.get_physical_device_features2(physical, &mut all) };
        let core = all.features;
        for (present, reason) in [
            (v12.buffer_device_address, "it lacks buffer device addresses"),
            (v12.timeline_semaphore, "it lacks timeline semaphores"),
            (core.shader_int64, "it lacks 64-bit integers"),
        ] {
            if present == vk::FALSE {
                return Err(reason);
            }
        }

        let allows = |name| config::get().allows(name);
        let usable = |name, present: vk::Bool32| present != vk::FALSE && allows(name);
        let int64_atomics = usable("int64_atomics", v12.shader_buffer_int64_atomics & v12.shader_shared_int64_atomics);
        let memory_model = usable("memory_model", v12.vulkan_memory_model & v12.vulkan_memory_model_device_scope);
        let local_views = usable("local_views", views.workgroup_memory_explicit_layout);
        let narrow = views.workgroup_memory_explicit_layout8_bit_access
            & views.workgroup_memory_explicit_layout16_bit_access
            & v12.shader_int8
            & core.shader_int16;
        let narrow = local_views && usable("narrow_local_views", narrow);
        Ok(Self {
            core: vk::PhysicalDeviceFeatures::default()
                .shader_int64(true)
                .shader_int16(core.shader_int16 != vk::FALSE)
                .shader_storage_image_extended_formats(core.shader_storage_image_extended_formats != vk::FALSE)
                .shader_storage_image_read_without_format(core.shader_storage_image_read_without_format != vk::FALSE)
                .shader_storage_image_write_without_format(core.shader_storage_image_write_without_format != vk::FALSE)
                .shader_float64(usable("fp64", core.shader_float64)),
            v11: vk::PhysicalDeviceVulkan11Features::default()
                .storage_buffer16_bit_access(usable("storage16", v11.storage_buffer16_bit_access)),
            v12: vk::PhysicalDeviceVulkan12Features::default()
                .buffer_device_address(true)
                .timeline_semaphore(true)
                .shader_int8(v12.shader_int8 != vk::FALSE)
                .scalar_block_layout(v12.scalar_block_layout != vk::FALSE)
                .shader_float16(usable("fp16", v12.shader_float16))
                .storage_buffer8_bit_access(usable("storage8", v12.storage_buffer8_bit_access))
                .shader_buffer_int64_atomics(int64_atomics)
                .shader_shared_int64_atomics(int64_atomics)
                .vulkan_memory_model(memory_model)
                .vulkan_memory_model_device_scope(memory_model)
                .shader_subgroup_extended_types(usable("sub_groups", v12.shader_subgroup_extended_types))
                .subgroup_broadcast_dynamic_id(usable("sub_groups", v12.subgroup_broadcast_dynamic_id)),
            local_views: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR::default()
                .workgroup_memory_explicit_layout(local_views)
                .workgroup_memory_explicit_layout8_bit_access(narrow)
                .workgroup_memory_explicit_layout16_bit_access(narrow),
            float32_atomic_add: usable("float32_atomic_add", float_atomics.shader_buffer_float32_atomic_add),
            float_controls2: usable("float_controls2", controls.shader_float_controls2),
            maximal_reconvergence: usable("maximal_reconvergence", reconvergence.shader_maximal_reconvergence),
            sub_group_size_control: size_control.subgroup_size_control != vk::FALSE,
            full_sub_groups: size_control.subgroup_size_control & size_control.compute_full_subgroups != vk::FALSE,
            push_descriptors: has(khr::push_descriptor::NAME) && allows("push_descriptors"),
            host_import: has(ext::external_memory_host::NAME) && allows("host_import"),
            placed_maps: usable("placed_maps", placed.memory_map_placed),
            imports_memory: allows("external_descriptors")
                && has(khr::external_memory_fd::NAME)
                && super::external::imports_memory(instance, physical),
            shares_semaphores: allows("external_descriptors")
                && has(khr::external_semaphore_fd::NAME)
                && super::external::shares_semaphores(instance, physical),
            calibrated_timestamps: has(ext::calibrated_timestamps::NAME) && allows("calibrated_timestamps"),
            extensions,
        })
    }

    pub fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|known| **known == *name)
    }

    /// Creates a device with these features and `queue_count` queues of `family`.
    pub fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        family: u32,
        queue_count: u32,
    ) -> super::Result<ash::Device> {
        let (mut v11, mut v12, mut views) = (self.v11, self.v12, self.local_views);
        let mut float_atomics =
            vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT::default().shader_buffer_float32_atomic_add(true);
        let mut controls = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR::default().shader_float_controls2(true);
        let mut reconvergence =
            vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR::default().shader_maximal_reconvergence(true);
        let mut size_control = vk::PhysicalDeviceSubgroupSizeControlFeatures::default()
            .subgroup_size_control(true)
            .compute_full_subgroups(self.full_sub_groups);
        let mut placed = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT::default().memory_map_placed(true);
        let priorities = vec![1.0; queue_count as usize];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&priorities)];
        let mut info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_features(&self.core);
        info = info.push_next(&mut v11).push_next(&mut v12);
        let mut names = Vec::new();
        if views.workgroup_memory_explicit_layout != vk::FALSE {
            names.push(khr::workgroup_memory_explicit_layout::NAME.as_ptr());
            info = info.push_next(&mut views);
        }
        if self.float32_atomic_add {
            names.push(ext::shader_atomic_float::NAME.as_ptr());
            info = info.push_next(&mut float_atomics);
        }
        if self.float_controls2 {
            names.push(khr::shader_float_controls2::NAME.as_ptr());
            info = info.push_next(&mut controls);
        }
        if self.maximal_reconvergence {
            names.push(khr::shader_maximal_reconvergence::NAME.as_ptr());
            info = info.push_next(&mut reconvergence);
        }
        if self.sub_group_size_control {
            names.push(ext::subgroup_size_control::NAME.as_ptr());
            info = info.push_next(&mut size_control);
        }
        if self.placed_maps {
            names.extend([khr::map_memory2::NAME.as_ptr(), ext::map_memory_placed::NAME.as_ptr()]);
            info = info.push_next(&mut placed);
        }
        let plain = [
            (self.host_import, ext::external_memory_host::NAME),
            (self.calibrated_timestamps, ext::calibrated_timestamps::NAME),
            (self.push_descriptors, khr::push_descriptor::NAME),
            (self.imports_memory, khr::external_memory_fd::NAME),
            (self.shares_semaphores, khr::external_semaphore_fd::NAME),
        ];
        names.extend(plain.into_iter().filter(|row| row.0).map(|row| row.1.as_ptr()));
        // SAFETY: the device has every feature and extension named, and `info` points only at live values.
        Ok(unsafe { instance.create_device(physical, &info.enabled_extension_names(&names), None) }?)
    }
}
