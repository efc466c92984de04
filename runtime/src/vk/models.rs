//! Small GPUs, to which `CLINKER_MASK_DEVICE` cuts a device down. The numbers are the answers of Mesa 26.2's drivers.

use std::sync::LazyLock;

use ash::vk::{self, MemoryPropertyFlags as Flags, SubgroupFeatureFlags as Operations};

use super::Feature::{self, *};
use super::properties::Properties;
use crate::config;

const GIB: u64 = 1 << 30;

pub(super) struct Model {
    name: &'static str,
    pub minor_version: u32,
    /// Besides those that its version rules out.
    pub lacks: &'static [Feature],
    group_items: u32,
    local_memory_bytes: u32,
    /// Along a line or a plane, along a volume, and in layers.
    image_sides: [u32; 3],
    buffer_texels: u32,
    /// Per kernel: samplers, sampled images, storage images, and all together.
    descriptors: [u32; 4],
    allocation_count: u32,
    allocation_bytes: u64,
    sub_group_operations: Operations,
    half_denormals: bool,
    /// Drivers derive it from the board's memory, so this is a small board's.
    pub heap_bytes: u64,
    pub memory_types: &'static [Flags],
}

const fn local(others: u32) -> Flags {
    Flags::from_raw(Flags::DEVICE_LOCAL.as_raw() | others)
}

const COHERENT: u32 = Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw();
const CACHED: u32 = Flags::HOST_VISIBLE.as_raw() | Flags::HOST_CACHED.as_raw();

const MODELS: &[Model] = &[
    Model {
        name: "pi4",
        minor_version: 3,
        lacks: &[
            Int64,
            Int8,
            Int16,
            ScalarLayout,
            Fp16,
            Fp64,
            FloatControls2,
            Fma32,
            Float32AtomicAdd,
            WritesWithoutFormat,
            PushDescriptors,
            HostImport,
            PlacedMaps,
            CalibratedTimestamps,
            SubGroupClock,
            DeviceClock,
        ],
        group_items: 256,
        local_memory_bytes: 32 << 10,
        image_sides: [4096, 4096, 2048],
        buffer_texels: 1 << 28,
        descriptors: [24, 16, 4, 128],
        allocation_count: 1 << 20,
        allocation_bytes: GIB,
        sub_group_operations: Operations::BASIC,
        half_denormals: true,
        heap_bytes: 2 * GIB,
        memory_types: &[local(COHERENT)],
    },
    Model {
        name: "mali-g52",
        minor_version: 0,
        lacks: &[
            Fp16,
            Fp64,
            Int64Atomics,
            Float32AtomicAdd,
            HostImport,
            CalibratedTimestamps,
            Timestamps,
            SubGroupClock,
            DeviceClock,
        ],
        group_items: 256,
        local_memory_bytes: 32 << 10,
        image_sides: [65536; 3],
        buffer_texels: 1 << 27,
        descriptors: [128, 256, 32, 712],
        allocation_count: u32::MAX,
        allocation_bytes: 4 * GIB - 1,
        sub_group_operations: Operations::empty(),
        half_denormals: true,
        heap_bytes: 2 * GIB,
        // The last needs a kernel that can map the GPU's memory with caching.
        memory_types: &[local(0), local(COHERENT), local(CACHED)],
    },
    Model {
        name: "adreno-610",
        minor_version: 0,
        lacks: &[Fp64, Storage8, Storage16, Fma32, Int64Atomics, Float32AtomicAdd, HostImport, CalibratedTimestamps],
        group_items: 1024,
        local_memory_bytes: 16 << 10,
        image_sides: [16384, 2048, 2048],
        buffer_texels: 1 << 27,
        descriptors: [1 << 24; 4],
        allocation_count: u32::MAX,
        allocation_bytes: 4 * GIB - 1,
        sub_group_operations: Operations::empty(),
        half_denormals: false,
        heap_bytes: 2 * GIB,
        memory_types: &[local(COHERENT), local(COHERENT | CACHED), local(CACHED)],
    },
];

/// The model that the user has named.
pub(super) fn chosen() -> Option<&'static Model> {
    static CHOSEN: LazyLock<Option<&Model>> = LazyLock::new(|| {
        let name = config::get().masked_device.as_deref()?;
        let model = MODELS.iter().find(|model| model.name == name);
        if model.is_none() {
            let names: Vec<_> = MODELS.iter().map(|model| model.name).collect();
            config::complain("CLINKER_MASK_DEVICE", name, &format!("one of {}", names.join(", ")));
        }
        model
    });
    *CHOSEN
}

impl Model {
    /// Lowers each limit that is above the model's.
    pub fn cut(&self, properties: &mut Properties) {
        let Properties { core, allocations, sub_groups, floats, push, .. } = properties;
        let (limits, [plane, volume, layers], [samplers, sampled, stored, resources]) =
            (&mut core.limits, self.image_sides, self.descriptors);
        // All the models agree on the numbers that stand here.
        let bounds = [
            (&mut limits.max_compute_work_group_invocations, self.group_items),
            (&mut limits.max_compute_shared_memory_size, self.local_memory_bytes),
            (&mut limits.max_push_constants_size, 256),
            (&mut limits.max_image_dimension1_d, plane),
            (&mut limits.max_image_dimension2_d, plane),
            (&mut limits.max_image_dimension3_d, volume),
            (&mut limits.max_image_array_layers, layers),
            (&mut limits.max_texel_buffer_elements, self.buffer_texels),
            (&mut limits.max_per_stage_descriptor_samplers, samplers),
            (&mut limits.max_per_stage_descriptor_sampled_images, sampled),
            (&mut limits.max_per_stage_descriptor_storage_images, stored),
            (&mut limits.max_per_stage_resources, resources),
            (&mut limits.max_memory_allocation_count, self.allocation_count),
            (&mut push.max_push_descriptors, 32),
        ];
        let sizes = limits.max_compute_work_group_size.iter_mut().map(|size| (size, self.group_items));
        let counts = limits.max_compute_work_group_count.iter_mut().map(|count| (count, 65535));
        bounds.into_iter().chain(sizes).chain(counts).for_each(|(limit, most)| *limit = most.min(*limit));
        allocations.max_memory_allocation_size = allocations.max_memory_allocation_size.min(self.allocation_bytes);
        sub_groups.supported_operations &= self.sub_group_operations;
        floats.shader_denorm_preserve_float16 &= vk::Bool32::from(self.half_denormals);
    }
}
