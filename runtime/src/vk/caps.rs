//! What a device is and can do, probed once into plain data.

use ash::{ext, vk};
use clinker_translator::abi::MAX_GROUP_ITEMS;
use clinker_translator::{Quirk, Target};

use super::ImageCapabilities;
use super::features::{Feature, Features};
use super::memory::{MemoryTypes, Unified};
use super::properties::Properties;
use crate::config;

/// All waves of a work-group with a barrier must fit into Adreno's branch stack. Four of 64 fit at the greatest depth.
const ADRENO_BARRIER_ITEMS: u32 = 256;

/// In the order in which devices are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceKind {
    DiscreteGpu,
    IntegratedGpu,
    OtherGpu,
    Cpu,
}

#[derive(Clone, Debug)]
pub struct Capabilities {
    pub name: String,
    pub kind: DeviceKind,
    /// The Vulkan driver's name and version.
    pub driver: String,
    /// Changes whenever the driver's compiled code may.
    pub driver_identity: String,
    pub device_uuid: [u8; 16],
    pub driver_uuid: [u8; 16],
    /// The Windows adapter's identifier and node mask.
    pub luid: Option<([u8; 8], u32)>,
    /// Domain, bus, device and function.
    pub pci_address: Option<[u32; 4]>,
    pub compute_units: u32,
    /// Whether the system resets the device when one submission runs for too long.
    pub has_watchdog: bool,
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
    /// How buffers are mapped, if the device's memory is the host's.
    pub unified: Option<Unified>,
    /// The alignment at which host memory can be imported.
    pub import_alignment: Option<usize>,
    /// The alignment at which memory can be mapped to an address of our choosing.
    pub placed_alignment: Option<u64>,
    /// Through opaque file descriptors.
    pub imports_memory: bool,
    pub shares_semaphores: bool,
    pub imports_dma_bufs: bool,
    pub has_sync_files: bool,
    /// Through either kind of Windows's handles.
    pub imports_windows_memory: bool,
    pub shares_windows_semaphores: bool,
    pub local_memory_bytes: u32,
    pub max_group_items: u32,
    /// The same, for a kernel that has a barrier.
    pub max_barrier_items: u32,
    pub max_group_size: [u32; 3],
    pub max_group_count: [u32; 3],
    /// How many work-items run in step.
    pub simd_width: u32,
    pub tick_nanoseconds: f64,
    /// The valid bits of a timestamp; 0 if the queue has none.
    pub timestamp_bits: u32,
    pub features: Features,
    /// What the driver promises. Probes of the device add to it.
    pub target: Target,
    pub images: Option<ImageCapabilities>,
    pub(super) max_allocations: u32,
    pub(super) max_push_descriptors: u32,
    pub(super) queue_family: u32,
    /// How many queues of the family are created.
    pub(super) real_queue_count: u32,
    /// How many [`super::Queue`]s the device can have. In tests, several take turns on one queue.
    pub queue_count: u32,
    /// Whether one more, after those, copies buffers while kernels fill the device.
    pub has_copy_queue: bool,
    /// That one's own family. In tests it has none.
    pub(super) copy_family: Option<u32>,
    pub(super) calibrated_timestamps: bool,
    /// Whether a pipeline must ask for its sub-group size.
    pub(super) sub_group_size_varies: bool,
    /// The unit in which the host's caches are flushed.
    pub(super) atom_bytes: u64,
    pub(super) memory_types: MemoryTypes,
}

impl Capabilities {
    pub(super) fn query(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        features: Features,
    ) -> Result<Self, &'static str> {
        let properties = Properties::query(instance, physical, &features);
        let target = properties.target(&features);
        let Properties { core, ids, allocations, buffers, pci, sizes, .. } = &properties;
        // SAFETY: the device belongs to the instance.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        // A family without graphics leaves the desktop responsive, and on NVIDIA starts work-groups faster.
        let computing = (0..families.len()).filter(|&at| families[at].queue_flags.contains(vk::QueueFlags::COMPUTE));
        let drawbacks = |&at: &usize| {
            (families[at].timestamp_valid_bits == 0, families[at].queue_flags.contains(vk::QueueFlags::GRAPHICS))
        };
        let family = computing.min_by_key(drawbacks).ok_or("it has no compute queue")?;

        let kind = match core.device_type {
            vk::PhysicalDeviceType::DISCRETE_GPU => DeviceKind::DiscreteGpu,
            vk::PhysicalDeviceType::INTEGRATED_GPU => DeviceKind::IntegratedGpu,
            vk::PhysicalDeviceType::CPU => DeviceKind::Cpu,
            _ => DeviceKind::OtherGpu,
        };
        let (memory_types, model) = (MemoryTypes::query(instance, physical), super::models::chosen());
        let memory_bytes = memory_types.device_bytes();
        let atom_bytes = core.limits.non_coherent_atom_size.max(1);
        let unified = memory_types.unified(kind == DeviceKind::IntegratedGpu || model.is_some(), atom_bytes);
        let unified =
            unified.filter(|_| (kind != DeviceKind::DiscreteGpu || model.is_some()) && !config::get().force_discrete);
        let limits = [allocations.max_memory_allocation_size, buffers.max_buffer_size, memory_bytes / 2];
        let text = |name: Result<&std::ffi::CStr, _>| name.unwrap_or_default().to_string_lossy().into_owned();
        let name = text(core.device_name_as_c_str());
        let driver =
            match [properties.driver.driver_name_as_c_str(), properties.driver.driver_info_as_c_str()].map(text) {
                [name, release] if release.is_empty() => format!("{name} {}", properties.driver().version()),
                both => both.join(" "),
            };
        let most_queues = if config::get().sub_devices { u32::MAX } else { properties.driver().queue_count() };
        // Only a timeline lets one queue wait for any submission of another. The models have one queue too.
        let is_single = !features.has(Feature::Timelines) || model.is_some();
        let usable_queues = if is_single { 1 } else { families[family].queue_count };
        let real_queue_count = usable_queues.min(most_queues);
        let duplicates = if config::get().duplicate_queues && usable_queues == 1 { 4 } else { 1 };
        // Such a queue cannot set the event that shows a reset.
        let wants_copy_queue = real_queue_count > 1 && unified.is_none() && !target.quirks.has(Quirk::SilentReset);
        let only_copies = |family: &vk::QueueFamilyProperties| {
            family.queue_flags & !vk::QueueFlags::SPARSE_BINDING == vk::QueueFlags::TRANSFER
        };
        let copy_family = families.iter().position(only_copies).filter(|_| wants_copy_queue).map(|at| at as u32);
        let max_group_items = core.limits.max_compute_work_group_invocations.min(MAX_GROUP_ITEMS);
        Ok(Self {
            driver_identity: format!("{name} {driver} {} {:?}", core.driver_version, core.pipeline_cache_uuid),
            name,
            kind,
            driver,
            device_uuid: ids.device_uuid,
            driver_uuid: ids.driver_uuid,
            luid: (ids.device_luid_valid != vk::FALSE).then_some((ids.device_luid, ids.device_node_mask)),
            pci_address: features.has_extension(ext::pci_bus_info::NAME).then_some([
                pci.pci_domain,
                pci.pci_bus,
                pci.pci_device,
                pci.pci_function,
            ]),
            compute_units: properties.compute_units(kind) * duplicates,
            has_watchdog: kind != DeviceKind::Cpu && properties.driver().has_watchdog(),
            memory_bytes,
            max_allocation_bytes: limits.into_iter().filter(|&limit| limit > 0).min().unwrap_or(0) & !0xFFFF,
            unified,
            import_alignment: features
                .has(Feature::HostImport)
                .then_some(properties.import.min_imported_host_pointer_alignment as _),
            placed_alignment: features
                .has(Feature::PlacedMaps)
                .then_some(properties.placed.min_placed_memory_map_alignment),
            imports_memory: features.has(Feature::MemoryDescriptors),
            shares_semaphores: features.has(Feature::SemaphoreDescriptors),
            imports_dma_bufs: features.has(Feature::DmaBufs),
            has_sync_files: features.has(Feature::SyncFiles),
            imports_windows_memory: features.has(Feature::MemoryNtHandles)
                || features.has(Feature::MemoryGlobalHandles),
            shares_windows_semaphores: features.has(Feature::SemaphoreNtHandles)
                || features.has(Feature::SemaphoreGlobalHandles),
            local_memory_bytes: core.limits.max_compute_shared_memory_size,
            max_group_items,
            max_barrier_items: match target.quirks.has(Quirk::LargeBarrierGroups) {
                true => max_group_items.min(ADRENO_BARRIER_ITEMS),
                false => max_group_items,
            },
            max_group_size: core.limits.max_compute_work_group_size,
            max_group_count: properties.max_group_count(&features),
            simd_width: properties.simd_width(),
            tick_nanoseconds: core.limits.timestamp_period.into(),
            timestamp_bits: if features.has(Feature::Timestamps) { families[family].timestamp_valid_bits } else { 0 },
            target,
            // OpenCL demands channel orders that only a swizzle gives.
            images: features
                .has(Feature::Swizzles)
                .then(|| ImageCapabilities::query(instance, physical, &features, &core.limits)),
            max_allocations: core.limits.max_memory_allocation_count,
            max_push_descriptors: if features.has(Feature::PushDescriptors) {
                properties.push.max_push_descriptors
            } else {
                0
            },
            queue_family: family as u32,
            real_queue_count,
            queue_count: (real_queue_count * duplicates).min(most_queues),
            has_copy_queue: copy_family.is_some() || (duplicates > 1 && unified.is_none() && !is_single),
            copy_family,
            calibrated_timestamps: features.has(Feature::CalibratedTimestamps)
                && has_device_clock(entry, instance, physical),
            sub_group_size_varies: features.has(Feature::SubGroupSizeControl)
                && sizes.min_subgroup_size != sizes.max_subgroup_size
                && sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE),
            atom_bytes,
            memory_types,
            features,
        })
    }
}

fn has_device_clock(entry: &ash::Entry, instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    let functions = ext::calibrated_timestamps::Instance::new(entry, instance);
    // SAFETY: the caller has seen that the device has the extension.
    let domains = unsafe { functions.get_physical_device_calibrateable_time_domains(physical) };
    domains.is_ok_and(|domains| domains.contains(&vk::TimeDomainKHR::DEVICE))
}
