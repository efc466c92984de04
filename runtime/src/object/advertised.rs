//! The one table of optional features. Device queries and the compiler's macros both come from it.

use std::ffi::CStr;

use clinker_frontend::{Features, Version};
use clinker_translator::Target;

use super::image;
use crate::sys::make_version;
use crate::vk::Capabilities;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An extension of the API alone. The compiler does not hear of it, so it does not split the cache.
    Api,
    /// An extension of the kernel language.
    Language,
    /// An optional feature of OpenCL C 3.
    Feature,
    Core,
}

enum Needs {
    Nothing,
    Device(fn(&Target, &Capabilities) -> bool),
    /// Earlier rows.
    All(&'static [&'static str]),
}

struct Row {
    name: &'static str,
    version: u32,
    kind: Kind,
    needs: Needs,
    spirv_extensions: &'static [&'static CStr],
    spirv_capabilities: &'static [spirv::Capability],
}

const fn row(kind: Kind, name: &'static str, needs: Needs) -> Row {
    let version = make_version(if matches!(kind, Kind::Feature) { 3 } else { 1 }, 0, 0);
    Row { name, version, kind, needs, spirv_extensions: &[], spirv_capabilities: &[] }
}

impl Row {
    const fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    const fn spirv(self, extensions: &'static [&'static CStr], capabilities: &'static [spirv::Capability]) -> Self {
        Self { spirv_extensions: extensions, spirv_capabilities: capabilities, ..self }
    }
}

#[rustfmt::skip]
const TABLE: &[Row] = {
    use Kind::*;
    use Needs::*;
    use spirv::Capability as C;
    const IMAGES: Needs = All(&["__opencl_c_images"]);
    const SUB_GROUPS: Needs = All(&["__opencl_c_subgroups"]);
    const FLOAT_ATOMICS: Needs = All(&["cl_ext_float_atomics"]);
    const DOUBLE_ATOMICS: Needs = All(&["cl_ext_float_atomics", "cl_khr_fp64", "cl_khr_int64_base_atomics"]);
    const DOT_PRODUCT: Needs = All(&["cl_khr_integer_dot_product"]);
    &[
        row(Core, "OpenCL 3.0", Nothing)
            .spirv(&[], &[C::Addresses, C::Float16Buffer, C::Int8, C::Int16, C::Kernel, C::Linkage, C::Vector16]),
        row(Api, "cl_khr_icd", Nothing).version(make_version(2, 0, 1)),
        row(Api, "cl_ext_buffer_device_address", Nothing).version(make_version(1, 0, 2)),
        row(Api, "cl_khr_command_buffer", Nothing).version(make_version(0, 9, 8)),
        row(Api, "cl_khr_command_buffer_mutable_dispatch", Nothing).version(make_version(0, 9, 5)),
        row(Api, "cl_khr_create_command_queue", Nothing),
        #[cfg(windows)]
        row(Api, "cl_khr_d3d10_sharing", Nothing),
        row(Api, "cl_khr_device_uuid", Nothing),
        row(Api, "cl_khr_extended_versioning", Nothing),
        row(Api, "cl_khr_external_memory", Device(|_, caps| caps.imports_memory)).version(make_version(1, 0, 1)),
        row(Api, "cl_khr_external_memory_opaque_fd", All(&["cl_khr_external_memory"])),
        row(Api, "cl_khr_external_semaphore", Device(|_, caps| caps.shares_semaphores)).version(make_version(1, 0, 1)),
        row(Api, "cl_khr_external_semaphore_opaque_fd", All(&["cl_khr_external_semaphore"])),
        row(Api, "cl_khr_gl_sharing", Nothing),
        row(Api, "cl_khr_il_program", Nothing),
        row(Api, "cl_khr_pci_bus_info", Device(|_, caps| caps.pci_address.is_some())),
        row(Api, "cl_khr_semaphore", Nothing),
        row(Api, "cl_khr_spirv_linkonce_odr", Nothing).spirv(&[c"SPV_KHR_linkonce_odr"], &[]),
        row(Api, "cl_khr_spirv_no_integer_wrap_decoration", Nothing)
            .spirv(&[c"SPV_KHR_no_integer_wrap_decoration"], &[]),
        row(Api, "cl_khr_spirv_queries", Nothing),
        row(Api, "cl_khr_suggested_local_work_size", Nothing),
        // Vulkan asks for 16 KiB of local memory, and OpenCL's full profile for 32. The embedded one must name `long`.
        row(Api, "cles_khr_int64", Device(|_, caps| caps.local_memory_bytes < 32 << 10)),

        row(Feature, "__opencl_c_int64", Nothing).spirv(&[], &[C::Int64]),
        row(Feature, "__opencl_c_generic_address_space", Nothing).spirv(&[], &[C::GenericPointer]),
        row(Feature, "__opencl_c_program_scope_global_variables", Nothing),
        row(Feature, "__opencl_c_work_group_collective_functions", Device(|target, _| target.features.sub_group_size.is_some()))
            .spirv(&[], &[C::Groups]),
        row(Feature, "__opencl_c_pipes", Nothing).spirv(&[], &[C::Pipes]),
        row(Feature, "__opencl_c_device_enqueue", Nothing).spirv(&[], &[C::DeviceEnqueue]),
        row(Language, "cl_khr_byte_addressable_store", Nothing),
        row(Language, "cl_khr_fp16", Device(|target, _| target.features.half.is_some())).spirv(&[], &[C::Float16]),
        row(Language, "cl_khr_fp64", Device(|target, _| target.features.double.is_some())).spirv(&[], &[C::Float64]),
        row(Feature, "__opencl_c_fp64", All(&["cl_khr_fp64"])),
        row(Language, "cl_khr_expect_assume", Nothing).spirv(&[c"SPV_KHR_expect_assume"], &[C::ExpectAssumeKHR]),
        row(Language, "cl_khr_extended_bit_ops", Nothing).spirv(&[c"SPV_KHR_bit_instructions"], &[C::BitInstructions]),
        row(Language, "cl_khr_integer_dot_product", Nothing).version(make_version(2, 0, 0))
            .spirv(&[c"SPV_KHR_integer_dot_product"], &[C::DotProduct]),
        row(Feature, "__opencl_c_integer_dot_product_input_4x8bit", DOT_PRODUCT)
            .spirv(&[], &[C::DotProductInput4x8Bit]),
        row(Feature, "__opencl_c_integer_dot_product_input_4x8bit_packed", DOT_PRODUCT)
            .spirv(&[], &[C::DotProductInput4x8BitPacked]),

        row(Language, "cl_khr_global_int32_base_atomics", Nothing),
        row(Language, "cl_khr_global_int32_extended_atomics", Nothing),
        row(Language, "cl_khr_local_int32_base_atomics", Nothing),
        row(Language, "cl_khr_local_int32_extended_atomics", Nothing),
        row(Language, "cl_khr_int64_base_atomics", Device(|target, _| target.features.int64_atomics && target.features.local_views))
            .spirv(&[], &[C::Int64Atomics]),
        row(Language, "cl_khr_int64_extended_atomics", All(&["cl_khr_int64_base_atomics"])),
        row(Feature, "__opencl_c_atomic_order_acq_rel", Nothing),
        row(Feature, "__opencl_c_atomic_order_seq_cst", All(&["__opencl_c_atomic_order_acq_rel"])),
        row(Feature, "__opencl_c_atomic_scope_device", All(&["__opencl_c_atomic_order_acq_rel"])),
        // Without atomics on shared virtual memory, this scope means the device.
        row(Feature, "__opencl_c_atomic_scope_all_devices", All(&["__opencl_c_atomic_scope_device"])),
        row(Language, "cl_ext_float_atomics", Nothing).spirv(
            &[c"SPV_EXT_shader_atomic_float_add", c"SPV_EXT_shader_atomic_float_min_max"],
            &[C::AtomicFloat32AddEXT, C::AtomicFloat32MinMaxEXT]),
        row(Feature, "__opencl_c_ext_fp32_global_atomic_add", FLOAT_ATOMICS),
        row(Feature, "__opencl_c_ext_fp32_local_atomic_add", FLOAT_ATOMICS),
        row(Feature, "__opencl_c_ext_fp32_global_atomic_min_max", FLOAT_ATOMICS),
        row(Feature, "__opencl_c_ext_fp32_local_atomic_min_max", FLOAT_ATOMICS),
        row(Feature, "__opencl_c_ext_fp64_global_atomic_add", DOUBLE_ATOMICS)
            .spirv(&[], &[C::AtomicFloat64AddEXT, C::AtomicFloat64MinMaxEXT]),
        row(Feature, "__opencl_c_ext_fp64_local_atomic_add", DOUBLE_ATOMICS),
        row(Feature, "__opencl_c_ext_fp64_global_atomic_min_max", DOUBLE_ATOMICS),
        row(Feature, "__opencl_c_ext_fp64_local_atomic_min_max", DOUBLE_ATOMICS),

        row(Feature, "__opencl_c_images", Device(|_, caps| caps.images.as_ref().is_some_and(image::meets_minimums)))
            .spirv(&[], &[C::ImageBasic, C::LiteralSampler, C::Sampled1D, C::Image1D, C::SampledBuffer, C::ImageBuffer]),
        row(Feature, "__opencl_c_read_write_images",
            Device(|_, caps| caps.images.as_ref().is_some_and(|can| image::meets_minimums(can) && can.reads_stored)))
            .spirv(&[], &[C::ImageReadWrite]),
        row(Feature, "__opencl_c_3d_image_writes", IMAGES),
        row(Language, "cl_khr_3d_image_writes", IMAGES),
        row(Language, "cl_khr_depth_images", IMAGES),
        row(Api, "cl_khr_image2d_from_buffer", IMAGES),

        // `cl_khr_subgroups` is left out: it also promises independent forward progress, and Vulkan does not.
        row(Feature, "__opencl_c_subgroups", Device(|target, _| target.features.sub_group_size.is_some()))
            .spirv(&[], &[C::Groups, C::SubgroupDispatch]),
        row(Language, "cl_khr_subgroup_ballot", SUB_GROUPS).spirv(&[], &[C::GroupNonUniform, C::GroupNonUniformBallot]),
        row(Language, "cl_khr_subgroup_clustered_reduce", SUB_GROUPS).spirv(&[], &[C::GroupNonUniformClustered]),
        row(Language, "cl_khr_subgroup_extended_types", SUB_GROUPS),
        row(Language, "cl_khr_subgroup_non_uniform_arithmetic", SUB_GROUPS).spirv(&[], &[C::GroupNonUniformArithmetic]),
        row(Language, "cl_khr_subgroup_non_uniform_vote", SUB_GROUPS).spirv(&[], &[C::GroupNonUniformVote]),
        row(Language, "cl_khr_subgroup_rotate", SUB_GROUPS)
            .spirv(&[c"SPV_KHR_subgroup_rotate"], &[C::GroupNonUniformRotateKHR]),
        row(Language, "cl_khr_subgroup_shuffle", SUB_GROUPS)
            .spirv(&[], &[C::GroupNonUniform, C::GroupNonUniformShuffle]),
        row(Language, "cl_khr_subgroup_shuffle_relative", SUB_GROUPS).spirv(&[], &[C::GroupNonUniformShuffleRelative]),

        row(Core, "OpenCL C 2.0", All(&["__opencl_c_read_write_images", "__opencl_c_work_group_collective_functions"])),
        row(Core, "OpenCL 3.1", All(&[
            "cl_khr_extended_bit_ops", "cl_khr_integer_dot_product", "cl_khr_subgroup_extended_types",
            "cl_khr_subgroup_rotate", "cl_khr_subgroup_shuffle", "cl_khr_subgroup_shuffle_relative",
        ])),
    ]
};

/// The extensions that need nothing of a device.
pub(super) fn on_every_device() -> impl Iterator<Item = (&'static str, u32)> {
    let universal = |row: &&Row| matches!((row.kind, &row.needs), (Kind::Api | Kind::Language, Needs::Nothing));
    TABLE.iter().filter(universal).map(|row| (row.name, row.version))
}

/// The rows that hold for one device.
pub struct Advertised {
    pub version: Version,
    /// The same, as the front end takes it.
    pub for_compiler: Features,
    rows: Vec<&'static Row>,
}

impl Advertised {
    pub(super) fn new(target: &Target, caps: &Capabilities) -> Self {
        let mut rows: Vec<&Row> = Vec::new();
        for row in TABLE {
            let holds = match row.needs {
                Needs::Nothing => true,
                Needs::Device(has) => has(target, caps),
                Needs::All(names) => names.iter().all(|name| rows.iter().any(|earlier| earlier.name == *name)),
            };
            rows.extend(holds.then_some(row));
        }
        let names = |kind| rows.iter().filter(|row| row.kind == kind).map(|row| row.name.to_owned()).collect();
        let version = Version::new(3, rows.iter().any(|row| row.name == "OpenCL 3.1").into());
        let has_c_2 = rows.iter().any(|row| row.name == "OpenCL C 2.0");
        let languages =
            [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)].map(|(major, minor)| Version::new(major, minor));
        let for_compiler = Features {
            version,
            c_versions: languages.into_iter().filter(|c| *c <= version && (c.major != 2 || has_c_2)).collect(),
            extensions: names(Kind::Language),
            c_features: names(Kind::Feature),
            images: rows.iter().any(|row| row.name == "__opencl_c_images"),
        };
        Self { version, for_compiler, rows }
    }

    pub fn has(&self, name: &str) -> bool {
        debug_assert!(TABLE.iter().any(|row| row.name == name));
        self.rows.iter().any(|row| row.name == name)
    }

    /// The newest OpenCL C that has no optional features, and that the device compiles.
    pub fn compatible_c(&self) -> Version {
        if self.has("OpenCL C 2.0") { Version::new(2, 0) } else { Version::new(1, 2) }
    }

    /// The names and versions of the rows of these kinds.
    pub fn of_kinds(&self, kinds: &'static [Kind]) -> impl Iterator<Item = (&'static str, u32)> {
        self.rows.iter().filter(|row| kinds.contains(&row.kind)).map(|row| (row.name, row.version))
    }

    pub fn extensions(&self) -> impl Iterator<Item = (&'static str, u32)> {
        self.of_kinds(&[Kind::Api, Kind::Language])
    }

    pub fn spirv_extensions(&self) -> impl Iterator<Item = &'static CStr> {
        self.rows.iter().flat_map(|row| row.spirv_extensions).copied()
    }

    pub fn spirv_capabilities(&self) -> Vec<u32> {
        let all = self.rows.iter().flat_map(|row| row.spirv_capabilities).map(|&capability| capability as u32);
        all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}
