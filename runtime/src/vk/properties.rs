//! The property structures that Clinker reads. Those of absent extensions stay zero.

use ash::{amd, ext, khr, nv, vk};

use super::DeviceKind;
use super::drivers::Driver;
use super::features::{Feature, Features};

#[derive(Default)]
pub(super) struct Properties {
    pub core: vk::PhysicalDeviceProperties,
    pub ids: vk::PhysicalDeviceIDProperties<'static>,
    pub sub_groups: vk::PhysicalDeviceSubgroupProperties<'static>,
    pub allocations: vk::PhysicalDeviceMaintenance3Properties<'static>,
    pub buffers: vk::PhysicalDeviceMaintenance4Properties<'static>,
    pub driver: vk::PhysicalDeviceDriverProperties<'static>,
    pub floats: vk::PhysicalDeviceFloatControlsProperties<'static>,
    pub import: vk::PhysicalDeviceExternalMemoryHostPropertiesEXT<'static>,
    pub placed: vk::PhysicalDeviceMapMemoryPlacedPropertiesEXT<'static>,
    pub pci: vk::PhysicalDevicePCIBusInfoPropertiesEXT<'static>,
    pub push: vk::PhysicalDevicePushDescriptorPropertiesKHR<'static>,
    pub sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    nvidia: vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV<'static>,
    amd: vk::PhysicalDeviceShaderCoreProperties2AMD<'static>,
    arm: vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM<'static>,
}

impl Properties {
    pub fn query(instance: &ash::Instance, physical: vk::PhysicalDevice, features: &Features) -> Self {
        let (mut this, has) = (Self::default(), |extension| features.has_extension(extension));
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut this.ids);
        let optional: [(_, &mut dyn vk::ExtendsPhysicalDeviceProperties2); _] = [
            (features.minor_version() >= 1, &mut this.sub_groups),
            (has(khr::maintenance3::NAME), &mut this.allocations),
            (has(khr::maintenance4::NAME), &mut this.buffers),
            (has(khr::driver_properties::NAME), &mut this.driver),
            (has(khr::shader_float_controls::NAME), &mut this.floats),
            (has(ext::external_memory_host::NAME), &mut this.import),
            (has(ext::map_memory_placed::NAME), &mut this.placed),
            (has(ext::pci_bus_info::NAME), &mut this.pci),
            (has(khr::push_descriptor::NAME), &mut this.push),
            (has(ext::subgroup_size_control::NAME), &mut this.sizes),
            (has(nv::shader_sm_builtins::NAME), &mut this.nvidia),
            (has(amd::shader_core_properties2::NAME), &mut this.amd),
            (has(ash::arm::shader_core_builtins::NAME), &mut this.arm),
        ];
        for (is_known, structure) in optional {
            if is_known {
                all = all.push_next(structure);
            }
        }
        // SAFETY: every chained structure belongs to the device's version or to one of its extensions.
        unsafe { instance.get_physical_device_properties2(physical, &mut all) };
        this.core = all.properties;
        if let Some(model) = super::models::chosen() {
            model.cut(&mut this);
        }
        this
    }

    pub fn compute_units(&self, kind: DeviceKind) -> u32 {
        let stated = [self.nvidia.shader_sm_count, self.amd.active_compute_unit_count, self.arm.shader_core_count];
        stated.into_iter().find(|&count| count > 0).unwrap_or_else(|| match kind {
            DeviceKind::Cpu => std::thread::available_parallelism().map_or(1, |count| count.get() as u32),
            DeviceKind::DiscreteGpu => 32,
            DeviceKind::IntegratedGpu | DeviceKind::OtherGpu => 8,
        })
    }

    /// Vulkan 1.0 does not tell. The width then only guides the choice of local sizes, and 32 is a common one.
    pub fn simd_width(&self) -> u32 {
        Some(self.sub_groups.subgroup_size).filter(|&size| size > 0).unwrap_or(32)
    }

    pub fn driver(&self) -> Driver {
        Driver::new(self.driver.driver_id, self.core.driver_version)
    }

    pub fn max_group_count(&self, features: &Features) -> [u32; 3] {
        // The translator takes every id to be below 2^31.
        let limit = if features.has(Feature::LargeDispatches) { i32::MAX as u32 } else { 7 };
        self.core.limits.max_compute_work_group_count.map(|count| count.min(limit))
    }
}
