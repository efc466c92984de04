//! The one table of the Vulkan features that Clinker uses: what each needs of the device, and how it is masked.

use std::any::Any;
use std::ffi::{CStr, CString};

use ash::{ext, khr, vk};

use super::shader_fma::ShaderFma;
use crate::config;

type Flag = fn(&mut Structures) -> &mut vk::Bool32;
type Test = fn(&ash::Instance, vk::PhysicalDevice) -> bool;

/// A feature is on if the device has all that its row names, and it is not masked.
struct Row {
    /// Its name in `CLINKER_MASK_FEATURES`.
    mask: Option<&'static str>,
    /// Why a device without it is left out.
    refusal: Option<&'static str>,
    /// Earlier rows.
    needs: &'static [Feature],
    extensions: &'static [&'static CStr],
    flags: &'static [Flag],
    test: Test,
}

const OPTIONAL: Row = Row { mask: None, refusal: None, needs: &[], extensions: &[], flags: &[], test: |_, _| true };

const fn masked_as(name: &'static str) -> Row {
    Row { mask: Some(name), ..OPTIONAL }
}

const fn required(refusal: &'static str) -> Row {
    Row { refusal: Some(refusal), ..OPTIONAL }
}

impl Row {
    const fn needs(self, needs: &'static [Feature]) -> Self {
        Self { needs, ..self }
    }

    const fn extensions(self, extensions: &'static [&'static CStr]) -> Self {
        Self { extensions, ..self }
    }

    const fn flags(self, flags: &'static [Flag]) -> Self {
        Self { flags, ..self }
    }

    const fn test(self, test: Test) -> Self {
        Self { test, ..self }
    }
}

type V11 = vk::PhysicalDeviceVulkan11Features<'static>;
type V12 = vk::PhysicalDeviceVulkan12Features<'static>;
type Views = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>;
type FloatAtomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>;
type Controls = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR<'static>;
type Reconvergence = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>;
type Sizes = vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>;
type Placed = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT<'static>;

macro_rules! table {
    ($($name:ident: $row:expr,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Feature { $($name),* }
        const TABLE: &[(Feature, Row)] = { use Feature::*; &[$(($name, $row)),*] };
    };
}

table! {
    DeviceAddresses: required("it lacks buffer device addresses").flags(&[|s| &mut s.get::<V12>().buffer_device_address]),
    Timelines: required("it lacks timeline semaphores").flags(&[|s| &mut s.get::<V12>().timeline_semaphore]),

    Int64: masked_as("int64").flags(&[|s| &mut s.core.shader_int64]),
    Int8: OPTIONAL.flags(&[|s| &mut s.get::<V12>().shader_int8]),
    Int16: OPTIONAL.flags(&[|s| &mut s.core.shader_int16]),
    ScalarLayout: OPTIONAL.flags(&[|s| &mut s.get::<V12>().scalar_block_layout]),
    Fp16: masked_as("fp16").flags(&[|s| &mut s.get::<V12>().shader_float16]),
    Fp64: masked_as("fp64").flags(&[|s| &mut s.core.shader_float64]),
    Storage8: masked_as("storage8").flags(&[|s| &mut s.get::<V12>().storage_buffer8_bit_access]),
    Storage16: masked_as("storage16").flags(&[|s| &mut s.get::<V11>().storage_buffer16_bit_access]),
    FloatControls2: masked_as("float_controls2")
        .extensions(&[khr::shader_float_controls2::NAME])
        .flags(&[|s| &mut s.get::<Controls>().shader_float_controls2]),
    // Without the extension, a probe tells. This row lets both be masked.
    FusedFma: masked_as("fused_fma"),
    Fma32: masked_as("fma_instruction")
        .needs(&[FusedFma])
        .extensions(&[ShaderFma::NAME])
        .flags(&[|s| &mut s.get::<ShaderFma>().float32]),
    Fma64: masked_as("fma_instruction")
        .needs(&[FusedFma, Fp64])
        .extensions(&[ShaderFma::NAME])
        .flags(&[|s| &mut s.get::<ShaderFma>().float64]),
    LocalViews: masked_as("local_views")
        .extensions(&[khr::workgroup_memory_explicit_layout::NAME])
        .flags(&[|s| &mut s.get::<Views>().workgroup_memory_explicit_layout]),
    NarrowLocalViews: masked_as("narrow_local_views")
        .needs(&[LocalViews, Int8, Int16])
        .extensions(&[khr::workgroup_memory_explicit_layout::NAME])
        .flags(&[
            |s| &mut s.get::<Views>().workgroup_memory_explicit_layout8_bit_access,
            |s| &mut s.get::<Views>().workgroup_memory_explicit_layout16_bit_access,
        ]),

    Int64Atomics: masked_as("int64_atomics").needs(&[Int64]).flags(&[|s| &mut s.get::<V12>().shader_buffer_int64_atomics]),
    LocalInt64Atomics: masked_as("local_int64_atomics")
        .needs(&[Int64Atomics])
        .flags(&[|s| &mut s.get::<V12>().shader_shared_int64_atomics]),
    Float32AtomicAdd: masked_as("float32_atomic_add")
        .extensions(&[ext::shader_atomic_float::NAME])
        .flags(&[|s| &mut s.get::<FloatAtomics>().shader_buffer_float32_atomic_add]),
    MemoryModel: masked_as("memory_model").flags(&[
        |s| &mut s.get::<V12>().vulkan_memory_model,
        |s| &mut s.get::<V12>().vulkan_memory_model_device_scope,
    ]),

    SubGroupTypes: masked_as("sub_groups").flags(&[|s| &mut s.get::<V12>().shader_subgroup_extended_types]),
    DynamicBroadcast: masked_as("sub_groups").flags(&[|s| &mut s.get::<V12>().subgroup_broadcast_dynamic_id]),
    SubGroupSizeControl: OPTIONAL
        .extensions(&[ext::subgroup_size_control::NAME])
        .flags(&[|s| &mut s.get::<Sizes>().subgroup_size_control]),
    FullSubGroups: OPTIONAL
        .needs(&[SubGroupSizeControl])
        .extensions(&[ext::subgroup_size_control::NAME])
        .flags(&[|s| &mut s.get::<Sizes>().compute_full_subgroups]),
    MaximalReconvergence: masked_as("maximal_reconvergence")
        .extensions(&[khr::shader_maximal_reconvergence::NAME])
        .flags(&[|s| &mut s.get::<Reconvergence>().shader_maximal_reconvergence]),

    ExtendedImageFormats: OPTIONAL.flags(&[|s| &mut s.core.shader_storage_image_extended_formats]),
    ReadsWithoutFormat: masked_as("reads_without_format").flags(&[|s| &mut s.core.shader_storage_image_read_without_format]),
    WritesWithoutFormat: masked_as("writes_without_format").flags(&[|s| &mut s.core.shader_storage_image_write_without_format]),
    PushDescriptors: masked_as("push_descriptors").extensions(&[khr::push_descriptor::NAME]),

    HostImport: masked_as("host_import").extensions(&[ext::external_memory_host::NAME]),
    PlacedMaps: masked_as("placed_maps")
        .extensions(&[khr::map_memory2::NAME, ext::map_memory_placed::NAME])
        .flags(&[|s| &mut s.get::<Placed>().memory_map_placed]),
    MemoryDescriptors: masked_as("external_descriptors")
        .extensions(&[khr::external_memory_fd::NAME])
        .test(super::external::imports_memory),
    SemaphoreDescriptors: masked_as("external_descriptors")
        .extensions(&[khr::external_semaphore_fd::NAME])
        .test(super::external::shares_semaphores),
    CalibratedTimestamps: masked_as("calibrated_timestamps").extensions(&[ext::calibrated_timestamps::NAME]),

    // Properties and probes tell whether a device has these. The rows only let them be masked.
    AccurateSqrt: masked_as("accurate_sqrt"),
    FloatControls: masked_as("float_controls"),
    LargeDispatches: masked_as("large_dispatches"),
    LargePushConstants: masked_as("large_push_constants"),
    LinearFiltering: masked_as("linear_filtering"),
}

trait Chained: Any + vk::ExtendsPhysicalDeviceFeatures2 {}
impl<T: Any + vk::ExtendsPhysicalDeviceFeatures2> Chained for T {}

/// Vulkan's feature structures. Each joins when a flag of it is first named.
#[derive(Default)]
struct Structures {
    core: vk::PhysicalDeviceFeatures,
    others: Vec<Box<dyn Chained>>,
}

impl Structures {
    fn get<T: Chained + Default>(&mut self) -> &mut T {
        if !self.others.iter().any(|other| (&**other as &dyn Any).is::<T>()) {
            self.others.push(Box::new(T::default()));
        }
        self.others.iter_mut().find_map(|other| (&mut **other as &mut dyn Any).downcast_mut()).expect("it has joined")
    }

    /// Only once, since it links the structures.
    fn chain(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let first = vk::PhysicalDeviceFeatures2::default().features(self.core);
        self.others.iter_mut().fold(first, |all, other| all.push_next(&mut **other))
    }
}

/// The features that are on for one device.
#[derive(Clone, Debug)]
pub struct Features {
    on: u64,
    /// Every extension of the device, enabled or not.
    extensions: Vec<CString>,
}

/// Says which names in `CLINKER_MASK_FEATURES` mean nothing.
pub(super) fn check_masks() {
    let known: std::collections::BTreeSet<_> = TABLE.iter().filter_map(|(_, row)| row.mask).collect();
    for name in config::get().masked.iter().filter(|name| *name != "all" && !known.contains(name.as_str())) {
        let expected = format!("all, or some of {}", Vec::from_iter(known.iter().copied()).join(", "));
        config::complain("CLINKER_MASK_FEATURES", name, &expected);
    }
}

impl Features {
    pub(super) fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<Self, &'static str> {
        // SAFETY: the device belongs to the instance.
        let (properties, listed) = unsafe {
            (
                instance.get_physical_device_properties(physical),
                instance.enumerate_device_extension_properties(physical).unwrap_or_default(),
            )
        };
        if properties.api_version < vk::API_VERSION_1_2 {
            return Err("it lacks Vulkan 1.2");
        }
        let extensions = listed.iter().filter_map(|item| Some(item.extension_name_as_c_str().ok()?.to_owned()));
        let mut this = Self { on: 0, extensions: extensions.collect() };
        let is_listed = |this: &Self, row: &Row| row.extensions.iter().all(|name| this.has_extension(name));

        let mut found = Structures::default();
        for flag in TABLE.iter().filter(|(_, row)| is_listed(&this, row)).flat_map(|(_, row)| row.flags) {
            flag(&mut found);
        }
        let mut all = found.chain();
        // SAFETY: every chained structure belongs to the device's version or to one of its extensions.
        unsafe { instance.get_physical_device_features2(physical, &mut all) };
        found.core = all.features;

        for (feature, row) in TABLE {
            let is_masked = |mask| config::get().masked.iter().any(|name| name == mask || name == "all");
            let is_on = !row.mask.is_some_and(is_masked)
                && is_listed(&this, row)
                && row.needs.iter().all(|&needed| this.has(needed))
                && row.flags.iter().all(|flag| *flag(&mut found) != vk::FALSE)
                && (row.test)(instance, physical);
            if let (false, Some(refusal)) = (is_on, row.refusal) {
                return Err(refusal);
            }
            this.on |= u64::from(is_on) << *feature as u32;
        }
        Ok(this)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.on & 1 << feature as u32 != 0
    }

    pub(super) fn has_extension(&self, name: &CStr) -> bool {
        self.extensions.iter().any(|known| **known == *name)
    }

    /// Creates a device with these features and `queue_count` queues of `family`.
    pub(super) fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        family: u32,
        queue_count: u32,
    ) -> super::Result<ash::Device> {
        let (mut wanted, mut names) = (Structures::default(), std::collections::BTreeSet::new());
        for (_, row) in TABLE.iter().filter(|(feature, _)| self.has(*feature)) {
            names.extend(row.extensions.iter().copied());
            row.flags.iter().for_each(|flag| *flag(&mut wanted) = vk::TRUE);
        }
        let (names, mut all): (Vec<_>, _) = (names.into_iter().map(CStr::as_ptr).collect(), wanted.chain());
        let priorities = vec![1.0; queue_count as usize];
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&priorities)];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // SAFETY: the device has every feature and extension named, and `info` points only at live values.
        Ok(unsafe { instance.create_device(physical, &info.push_next(&mut all), None) }?)
    }
}
