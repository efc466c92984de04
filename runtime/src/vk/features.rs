//! The one table of the Vulkan features that Clinker uses: what each needs of the device, and how it is masked.

use std::any::Any;
use std::ffi::CStr;

use ash::vk::{ExternalMemoryHandleTypeFlags as MemoryKind, ExternalSemaphoreHandleTypeFlags as SemaphoreKind};
use ash::{ext, khr, vk};

use super::external::{exports_sync_files, imports_memory, shares_semaphores};
use super::shader_fma::ShaderFma;
use super::version::{self, Version};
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
    /// The least minor version of Vulkan.
    since: u32,
    /// With those that they depend on. A version that includes one stands in for it.
    extensions: &'static [&'static CStr],
    flags: &'static [Flag],
    test: Test,
    /// Only a portability driver can lack it, and only there do the flags exist.
    in_subset: bool,
}

const OPTIONAL: Row = Row {
    mask: None,
    refusal: None,
    needs: &[],
    since: 0,
    extensions: &[],
    flags: &[],
    test: |_, _| true,
    in_subset: false,
};

const fn masked_as(name: &'static str) -> Row {
    Row { mask: Some(name), ..OPTIONAL }
}

const fn required(refusal: &'static str) -> Row {
    Row { refusal: Some(refusal), ..OPTIONAL }
}

impl Row {
    /// `all` leaves a device that is accepted, so it spares a feature that is required.
    fn is_masked(&self) -> bool {
        let config = config::get();
        self.mask.is_some_and(|mask| config.masks(mask) || (self.refusal.is_none() && config.masks("all")))
    }

    const fn needs(self, needs: &'static [Feature]) -> Self {
        Self { needs, ..self }
    }

    const fn since(self, since: u32) -> Self {
        Self { since, ..self }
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

    const fn in_subset(self, flags: &'static [Flag]) -> Self {
        Self { flags, in_subset: true, ..self }
    }

    /// Whether a device of `version` knows of the feature at all.
    fn is_known(&self, version: &Version) -> bool {
        version.minor >= self.since && self.extensions.iter().all(|name| version.has(name))
    }

    fn flags_in(&self, version: &Version) -> &'static [Flag] {
        if self.in_subset && !version.has(khr::portability_subset::NAME) { &[] } else { self.flags }
    }
}

type Addresses = vk::PhysicalDeviceBufferDeviceAddressFeatures<'static>;
type Timeline = vk::PhysicalDeviceTimelineSemaphoreFeatures<'static>;
type Subset = vk::PhysicalDevicePortabilitySubsetFeaturesKHR<'static>;
type Narrow = vk::PhysicalDeviceShaderFloat16Int8Features<'static>;
type Scalars = vk::PhysicalDeviceScalarBlockLayoutFeatures<'static>;
type Bytes = vk::PhysicalDevice8BitStorageFeatures<'static>;
type Shorts = vk::PhysicalDevice16BitStorageFeatures<'static>;
type LongAtomics = vk::PhysicalDeviceShaderAtomicInt64Features<'static>;
type Model = vk::PhysicalDeviceVulkanMemoryModelFeatures<'static>;
type Types = vk::PhysicalDeviceShaderSubgroupExtendedTypesFeatures<'static>;
type Views = vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>;
type FloatAtomics = vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>;
type Controls = vk::PhysicalDeviceShaderFloatControls2FeaturesKHR<'static>;
type Reconvergence = vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>;
type Sizes = vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>;
type Clocks = vk::PhysicalDeviceShaderClockFeaturesKHR<'static>;
type Placed = vk::PhysicalDeviceMapMemoryPlacedFeaturesEXT<'static>;

const WINDOWS_MEMORY: Row = masked_as("external_descriptors").extensions(&[
    khr::external_memory_win32::NAME,
    khr::external_memory::NAME,
    khr::dedicated_allocation::NAME,
    khr::get_memory_requirements2::NAME,
]);
const WINDOWS_SEMAPHORES: Row =
    masked_as("external_descriptors").extensions(&[khr::external_semaphore_win32::NAME, khr::external_semaphore::NAME]);

macro_rules! table {
    ($($name:ident: $row:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature { $($name),* }
        const TABLE: &[(Feature, Row)] = { use Feature::*; &[$(($name, $row)),*] };
    };
}

table! {
    // `clinker doctor` knows these words.
    DeviceAddresses: Row { mask: Some("device_addresses"), ..required("it lacks buffer device addresses") }
        .extensions(&[khr::buffer_device_address::NAME, khr::device_group::NAME])
        .flags(&[|s| &mut s.get::<Addresses>().buffer_device_address]),
    Basics: required("it has Vulkan 1.0 without the extensions that stand in for 1.1").extensions(&[
        khr::descriptor_update_template::NAME,
        khr::maintenance1::NAME,
        khr::maintenance2::NAME,
        khr::maintenance3::NAME,
        khr::relaxed_block_layout::NAME,
        khr::storage_buffer_storage_class::NAME,
    ]),
    Timelines: masked_as("timelines")
        .extensions(&[khr::timeline_semaphore::NAME])
        .flags(&[|s| &mut s.get::<Timeline>().timeline_semaphore]),

    // A device that has the extension must be told that we know.
    PortabilitySubset: OPTIONAL.extensions(&[khr::portability_subset::NAME]),
    Events: masked_as("events").in_subset(&[|s| &mut s.get::<Subset>().events]),
    Swizzles: OPTIONAL.in_subset(&[|s| &mut s.get::<Subset>().image_view_format_swizzle]),

    Spirv14: masked_as("spirv_1_4").since(1).extensions(&[khr::spirv_1_4::NAME, khr::shader_float_controls::NAME]),
    FloatControls: masked_as("float_controls").extensions(&[khr::shader_float_controls::NAME]),
    Int64: masked_as("int64").flags(&[|s| &mut s.core.shader_int64]),
    Int8: OPTIONAL
        .extensions(&[khr::shader_float16_int8::NAME])
        .flags(&[|s| &mut s.get::<Narrow>().shader_int8]),
    Int16: OPTIONAL.flags(&[|s| &mut s.core.shader_int16]),
    ScalarLayout: OPTIONAL
        .extensions(&[ext::scalar_block_layout::NAME])
        .flags(&[|s| &mut s.get::<Scalars>().scalar_block_layout]),
    Fp16: masked_as("fp16")
        .extensions(&[khr::shader_float16_int8::NAME])
        .flags(&[|s| &mut s.get::<Narrow>().shader_float16]),
    Fp64: masked_as("fp64").flags(&[|s| &mut s.core.shader_float64]),
    Storage8: masked_as("storage8")
        .extensions(&[khr::_8bit_storage::NAME])
        .flags(&[|s| &mut s.get::<Bytes>().storage_buffer8_bit_access]),
    Storage16: masked_as("storage16")
        .extensions(&[khr::_16bit_storage::NAME])
        .flags(&[|s| &mut s.get::<Shorts>().storage_buffer16_bit_access]),
    FloatControls2: masked_as("float_controls2")
        .since(1)
        .extensions(&[khr::shader_float_controls2::NAME, khr::shader_float_controls::NAME])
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
        .needs(&[Spirv14])
        .extensions(&[khr::workgroup_memory_explicit_layout::NAME])
        .flags(&[|s| &mut s.get::<Views>().workgroup_memory_explicit_layout]),
    NarrowLocalViews: masked_as("narrow_local_views")
        .needs(&[LocalViews, Int8, Int16])
        .extensions(&[khr::workgroup_memory_explicit_layout::NAME])
        .flags(&[
            |s| &mut s.get::<Views>().workgroup_memory_explicit_layout8_bit_access,
            |s| &mut s.get::<Views>().workgroup_memory_explicit_layout16_bit_access,
        ]),

    Int64Atomics: masked_as("int64_atomics").needs(&[Int64])
        .extensions(&[khr::shader_atomic_int64::NAME])
        .flags(&[|s| &mut s.get::<LongAtomics>().shader_buffer_int64_atomics]),
    LocalInt64Atomics: masked_as("local_int64_atomics")
        .needs(&[Int64Atomics])
        .extensions(&[khr::shader_atomic_int64::NAME])
        .flags(&[|s| &mut s.get::<LongAtomics>().shader_shared_int64_atomics]),
    Float32AtomicAdd: masked_as("float32_atomic_add")
        .extensions(&[ext::shader_atomic_float::NAME])
        .flags(&[|s| &mut s.get::<FloatAtomics>().shader_buffer_float32_atomic_add]),
    // Its SPIR-V extension needs 1.3.
    MemoryModel: masked_as("memory_model").since(1).extensions(&[khr::vulkan_memory_model::NAME]).flags(&[
        |s| &mut s.get::<Model>().vulkan_memory_model,
        |s| &mut s.get::<Model>().vulkan_memory_model_device_scope,
    ]),

    SubGroupTypes: masked_as("sub_groups")
        .since(1)
        .extensions(&[khr::shader_subgroup_extended_types::NAME])
        .flags(&[|s| &mut s.get::<Types>().shader_subgroup_extended_types]),
    SubGroupSizeControl: OPTIONAL
        .since(1)
        .extensions(&[ext::subgroup_size_control::NAME])
        .flags(&[|s| &mut s.get::<Sizes>().subgroup_size_control]),
    FullSubGroups: OPTIONAL
        .needs(&[SubGroupSizeControl])
        .extensions(&[ext::subgroup_size_control::NAME])
        .flags(&[|s| &mut s.get::<Sizes>().compute_full_subgroups]),
    MaximalReconvergence: masked_as("maximal_reconvergence")
        .since(1)
        .extensions(&[khr::shader_maximal_reconvergence::NAME])
        .flags(&[|s| &mut s.get::<Reconvergence>().shader_maximal_reconvergence]),
    SubGroupClock: masked_as("shader_clocks")
        .extensions(&[khr::shader_clock::NAME])
        .flags(&[|s| &mut s.get::<Clocks>().shader_subgroup_clock]),
    DeviceClock: masked_as("shader_clocks")
        .extensions(&[khr::shader_clock::NAME])
        .flags(&[|s| &mut s.get::<Clocks>().shader_device_clock]),

    ExtendedImageFormats: OPTIONAL.flags(&[|s| &mut s.core.shader_storage_image_extended_formats]),
    ReadsWithoutFormat: masked_as("reads_without_format").flags(&[|s| &mut s.core.shader_storage_image_read_without_format]),
    WritesWithoutFormat: masked_as("writes_without_format").flags(&[|s| &mut s.core.shader_storage_image_write_without_format]),
    FormatFlags: OPTIONAL.extensions(&[khr::format_feature_flags2::NAME]),
    FormatLists: OPTIONAL.extensions(&[khr::image_format_list::NAME]),
    PushDescriptors: masked_as("push_descriptors").extensions(&[khr::push_descriptor::NAME]),

    HostImport: masked_as("host_import").extensions(&[ext::external_memory_host::NAME, khr::external_memory::NAME]).test(|all, one| imports_memory(all, one, super::memory::HOST_MEMORY)),
    PlacedMaps: masked_as("placed_maps")
        .extensions(&[khr::map_memory2::NAME, ext::map_memory_placed::NAME])
        .flags(&[|s| &mut s.get::<Placed>().memory_map_placed]),
    MemoryDescriptors: masked_as("external_descriptors")
        .extensions(&[
            khr::external_memory_fd::NAME,
            khr::external_memory::NAME,
            khr::dedicated_allocation::NAME,
            khr::get_memory_requirements2::NAME,
        ])
        .test(|all, one| imports_memory(all, one, MemoryKind::OPAQUE_FD)),
    DmaBufs: masked_as("external_descriptors")
        .extensions(&[
            ext::external_memory_dma_buf::NAME,
            khr::external_memory_fd::NAME,
            khr::external_memory::NAME,
            khr::dedicated_allocation::NAME,
            khr::get_memory_requirements2::NAME,
        ])
        .test(|all, one| imports_memory(all, one, MemoryKind::DMA_BUF_EXT)),
    ForeignQueues: OPTIONAL.needs(&[DmaBufs]).extensions(&[ext::queue_family_foreign::NAME]),
    // The host waits for them, and needs nothing of the device.
    SyncFiles: masked_as("external_descriptors").test(|_, _| cfg!(any(target_os = "linux", target_os = "android"))),
    SyncFileExport: OPTIONAL
        .needs(&[SyncFiles])
        .extensions(&[khr::external_semaphore_fd::NAME, khr::external_semaphore::NAME])
        .test(exports_sync_files),
    SemaphoreDescriptors: masked_as("external_descriptors")
        .extensions(&[khr::external_semaphore_fd::NAME, khr::external_semaphore::NAME])
        .test(|all, one| shares_semaphores(all, one, SemaphoreKind::OPAQUE_FD)),
    MemoryNtHandles: WINDOWS_MEMORY.test(|all, one| imports_memory(all, one, MemoryKind::OPAQUE_WIN32)),
    MemoryGlobalHandles: WINDOWS_MEMORY.test(|all, one| imports_memory(all, one, MemoryKind::OPAQUE_WIN32_KMT)),
    SemaphoreNtHandles: WINDOWS_SEMAPHORES.test(|all, one| shares_semaphores(all, one, SemaphoreKind::OPAQUE_WIN32)),
    SemaphoreGlobalHandles: WINDOWS_SEMAPHORES
        .test(|all, one| shares_semaphores(all, one, SemaphoreKind::OPAQUE_WIN32_KMT)),
    CalibratedTimestamps: masked_as("calibrated_timestamps").extensions(&[ext::calibrated_timestamps::NAME]),

    // Properties and probes tell whether a device has these. The rows only let them be masked.
    AccurateSqrt: masked_as("accurate_sqrt"),
    LargeDispatches: masked_as("large_dispatches"),
    LargePushConstants: masked_as("large_push_constants"),
    LinearFiltering: masked_as("linear_filtering"),
    Timestamps: masked_as("timestamps"),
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
    version: Version,
}

/// Says which names in `CLINKER_MASK_FEATURES` mean nothing.
pub(super) fn check_masks() {
    let known: std::collections::BTreeSet<_> =
        TABLE.iter().filter_map(|(_, row)| row.mask).chain(version::MASKS).collect();
    for name in config::get().masked.iter().filter(|name| *name != "all" && !known.contains(name.as_str())) {
        let expected = format!("all, or some of {}", Vec::from_iter(known.iter().copied()).join(", "));
        config::complain("CLINKER_MASK_FEATURES", name, &expected);
    }
}

impl Features {
    pub(super) fn query(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        version: Version,
    ) -> Result<Self, &'static str> {
        // Without these, the device may not even have the query below.
        if let Some(refusal) = TABLE.iter().find_map(|(_, row)| row.refusal.filter(|_| !row.is_known(&version))) {
            return Err(refusal);
        }
        let mut found = Structures::default();
        for flag in TABLE.iter().filter(|(_, row)| row.is_known(&version)).flat_map(|(_, row)| row.flags_in(&version)) {
            flag(&mut found);
        }
        let mut all = found.chain();
        // SAFETY: every chained structure belongs to the device's version or to one of its extensions.
        unsafe { instance.get_physical_device_features2(physical, &mut all) };
        found.core = all.features;

        let (mut this, lacking) =
            (Self { on: 0, version }, super::models::chosen().map_or(&[][..], |model| model.lacks));
        for (feature, row) in TABLE {
            let is_on = !row.is_masked()
                && !lacking.contains(feature)
                && row.is_known(&this.version)
                && row.needs.iter().all(|&needed| this.has(needed))
                && row.flags_in(&this.version).iter().all(|flag| *flag(&mut found) != vk::FALSE)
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

    /// Or a version that includes it. It need not be enabled.
    pub(super) fn has_extension(&self, name: &CStr) -> bool {
        self.version.has(name)
    }

    pub(super) fn minor_version(&self) -> u32 {
        self.version.minor
    }

    /// The newest SPIR-V that the device reads is 1 and this, or a later one.
    pub(super) fn spirv_minor_version(&self) -> u8 {
        match (self.version.minor, self.has(Feature::Spirv14)) {
            (0, _) => 0,
            (_, false) => 3,
            (1, true) => 4,
            (_, true) => 5,
        }
    }

    /// Creates a device with these features and of each of `families` so many queues.
    pub(super) fn create_device(
        &self,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        families: impl Iterator<Item = (u32, u32)> + Clone,
    ) -> super::Result<ash::Device> {
        let (mut wanted, mut names) = (Structures::default(), std::collections::BTreeSet::new());
        for (_, row) in TABLE.iter().filter(|(feature, _)| self.has(*feature)) {
            names.extend(row.extensions.iter().copied().filter(|name| !self.version.includes(name)));
            row.flags_in(&self.version).iter().for_each(|flag| *flag(&mut wanted) = vk::TRUE);
        }
        let (names, mut all): (Vec<_>, _) = (names.into_iter().map(CStr::as_ptr).collect(), wanted.chain());
        let priorities = vec![1.0; families.clone().map(|(_, count)| count as usize).sum()];
        let describe = |(family, count): (u32, u32)| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&priorities[..count as usize])
        };
        let queues: Vec<_> = families.map(describe).collect();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        // SAFETY: the device has every feature and extension named, and `info` points only at live values.
        let device = unsafe { instance.create_device(physical, &info.push_next(&mut all), None) }?;
        if self.version.minor >= 2 {
            return Ok(device);
        }
        // SAFETY: the device is live, and a promoted function has the signature of its extension's.
        Ok(unsafe {
            let find = |name: &CStr| instance.get_device_proc_addr(device.handle(), name.as_ptr());
            ash::Device::load_with(|name| version::find_function(name, find), device.handle())
        })
    }
}
