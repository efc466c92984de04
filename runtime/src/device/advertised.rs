//! The one table of optional features. Device queries and the compiler's macros both come from it.

use std::ffi::CStr;

use clinker_frontend::{Features, Version};
use clinker_translator::Target;

use super::{SvmSupport, profile};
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
    DevicePointers,
    /// Earlier rows.
    All(&'static [Name]),
}

struct Row {
    name: Name,
    text: &'static str,
    version: u32,
    kind: Kind,
    needs: Needs,
    spirv_extensions: &'static [&'static CStr],
    spirv_capabilities: &'static [spirv::Capability],
}

const fn row(kind: Kind, name: Name, text: &'static str, needs: Needs) -> Row {
    let version = make_version(if matches!(kind, Kind::Feature) { 3 } else { 1 }, 0, 0);
    Row { name, text, version, kind, needs, spirv_extensions: &[], spirv_capabilities: &[] }
}

impl Row {
    const fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    const fn spirv(self, extensions: &'static [&'static CStr], capabilities: &'static [spirv::Capability]) -> Self {
        Self { spirv_extensions: extensions, spirv_capabilities: capabilities, ..self }
    }
}

/// Defines [`Name`] and `TABLE` from one list of `Kind(name, needs)`.
macro_rules! table {
    ($($(#[$when:meta])* $kind:ident($name:ident, $needs:expr) $(.$detail:ident $arguments:tt)*,)*) => {
        /// Spelled as the specifications spell them.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Name {
            $($(#[$when])* $name,)*
        }

        const TABLE: &[Row] = {
            use Name::*;
            use Needs::*;
            use spirv::Capability as C;
            &[$($(#[$when])* row(Kind::$kind, $name, stringify!($name), $needs)$(.$detail $arguments)*,)*]
        };
    };
}

const IMAGES: Needs = Needs::All(&[Name::__opencl_c_images]);
const SUB_GROUPS: Needs = Needs::All(&[Name::__opencl_c_subgroups]);
const INTEL_SUB_GROUPS: Needs = Needs::All(&[Name::cl_intel_subgroups]);
const FLOAT_ATOMICS: Needs = Needs::All(&[Name::cl_ext_float_atomics]);
const DOUBLE_ATOMICS: Needs =
    Needs::All(&[Name::cl_ext_float_atomics, Name::cl_khr_fp64, Name::cl_khr_int64_base_atomics]);
const DOT_PRODUCT: Needs = Needs::All(&[Name::cl_khr_integer_dot_product]);

table! {
    Core(opencl_3_0, Nothing)
        .spirv(&[], &[C::Addresses, C::Float16Buffer, C::Int8, C::Int16, C::Kernel, C::Linkage, C::Vector16]),
    Api(cl_khr_icd, Nothing).version(make_version(2, 0, 1)),
    Api(cl_ext_buffer_device_address, Nothing).version(make_version(1, 0, 2)),
    Api(cl_intel_unified_shared_memory, DevicePointers).version(make_version(1, 2, 0)),
    Api(cl_khr_command_buffer, Nothing).version(make_version(0, 9, 8)),
    Api(cl_khr_command_buffer_mutable_dispatch, Nothing).version(make_version(0, 9, 5)),
    Api(cl_khr_create_command_queue, Nothing),
    #[cfg(windows)]
    Api(cl_khr_d3d10_sharing, Nothing),
    #[cfg(windows)]
    Api(cl_khr_d3d11_sharing, Nothing),
    Api(cl_khr_device_uuid, Nothing),
    Api(cl_khr_extended_versioning, Nothing),
    Api(cl_khr_external_memory,
        Device(|_, caps| caps.imports_memory || caps.imports_dma_bufs || caps.imports_windows_memory))
        .version(make_version(1, 0, 1)),
    Api(cl_khr_external_memory_dma_buf, Device(|_, caps| caps.imports_dma_bufs)),
    Api(cl_khr_external_memory_opaque_fd, Device(|_, caps| caps.imports_memory)),
    Api(cl_khr_external_memory_win32, Device(|_, caps| caps.imports_windows_memory)).version(make_version(1, 1, 0)),
    Api(cl_khr_external_semaphore,
        Device(|_, caps| caps.shares_semaphores || caps.has_sync_files || caps.shares_windows_semaphores))
        .version(make_version(1, 0, 1)),
    Api(cl_khr_external_semaphore_opaque_fd, Device(|_, caps| caps.shares_semaphores)),
    Api(cl_khr_external_semaphore_sync_fd, Device(|_, caps| caps.has_sync_files)),
    Api(cl_khr_external_semaphore_win32, Device(|_, caps| caps.shares_windows_semaphores))
        .version(make_version(0, 9, 1)),
    // The window system there is CGL.
    #[cfg(not(target_os = "macos"))]
    Api(cl_khr_gl_sharing, Nothing),
    Api(cl_khr_il_program, Nothing),
    Api(cl_khr_pci_bus_info, Device(|_, caps| caps.pci_address.is_some())),
    Api(cl_khr_priority_hints, Nothing),
    Api(cl_khr_semaphore, Nothing),
    Api(cl_khr_spirv_linkonce_odr, Nothing).spirv(&[c"SPV_KHR_linkonce_odr"], &[]),
    Api(cl_khr_spirv_no_integer_wrap_decoration, Nothing)
        .spirv(&[c"SPV_KHR_no_integer_wrap_decoration"], &[]),
    Api(cl_khr_spirv_queries, Nothing),
    Api(cl_khr_suggested_local_work_size, Nothing),
    // The embedded profile must name `long`.
    Language(cles_khr_int64, Device(|_, caps| !profile::is_full(caps))),

    Feature(__opencl_c_int64, Nothing).spirv(&[], &[C::Int64]),
    Feature(__opencl_c_generic_address_space, Nothing).spirv(&[], &[C::GenericPointer]),
    Feature(__opencl_c_program_scope_global_variables, Nothing),
    Feature(__opencl_c_work_group_collective_functions, Nothing).spirv(&[], &[C::Groups]),
    Language(cl_khr_work_group_uniform_arithmetic, Nothing)
        .spirv(&[c"SPV_KHR_uniform_group_instructions"], &[C::GroupUniformArithmeticKHR]),
    Feature(__opencl_c_pipes, Nothing).spirv(&[], &[C::Pipes]),
    Feature(__opencl_c_device_enqueue, Nothing).spirv(&[], &[C::DeviceEnqueue]),
    Language(cl_khr_byte_addressable_store, Nothing),
    Language(cl_khr_fp16, Device(|target, _| target.features.half.is_some())).spirv(&[], &[C::Float16]),
    Language(cl_khr_fp64, Device(|target, _| target.features.double.is_some())).spirv(&[], &[C::Float64]),
    Feature(__opencl_c_fp64, All(&[cl_khr_fp64])),
    Language(cl_khr_expect_assume, Nothing).spirv(&[c"SPV_KHR_expect_assume"], &[C::ExpectAssumeKHR]),
    Language(cl_khr_extended_async_copies, Nothing),
    Language(cl_khr_extended_bit_ops, Nothing).spirv(&[c"SPV_KHR_bit_instructions"], &[C::BitInstructions]),
    Language(cl_khr_integer_dot_product, Nothing).version(make_version(2, 0, 0))
        .spirv(&[c"SPV_KHR_integer_dot_product"], &[C::DotProduct]),
    Feature(__opencl_c_integer_dot_product_input_4x8bit, DOT_PRODUCT)
        .spirv(&[], &[C::DotProductInput4x8Bit]),
    Feature(__opencl_c_integer_dot_product_input_4x8bit_packed, DOT_PRODUCT)
        .spirv(&[], &[C::DotProductInput4x8BitPacked]),
    Language(cl_khr_kernel_clock, Device(|target, _| target.features.sub_group_clock || target.features.device_clock))
        .spirv(&[c"SPV_KHR_shader_clock"], &[C::ShaderClockKHR]),
    Feature(__opencl_c_kernel_clock_scope_sub_group, All(&[cl_khr_kernel_clock])),
    Feature(__opencl_c_kernel_clock_scope_device, Device(|target, _| target.features.device_clock)),
    Feature(__opencl_c_kernel_clock_scope_work_group, All(&[__opencl_c_kernel_clock_scope_device])),

    Language(cl_khr_global_int32_base_atomics, Nothing),
    Language(cl_khr_global_int32_extended_atomics, Nothing),
    Language(cl_khr_local_int32_base_atomics, Nothing),
    Language(cl_khr_local_int32_extended_atomics, Nothing),
    Language(cl_khr_int64_base_atomics, Device(|target, _| target.features.has_long_atomics()))
        .spirv(&[], &[C::Int64Atomics]),
    Language(cl_khr_int64_extended_atomics, All(&[cl_khr_int64_base_atomics])),
    Feature(__opencl_c_atomic_order_acq_rel, Nothing),
    Feature(__opencl_c_atomic_order_seq_cst, All(&[__opencl_c_atomic_order_acq_rel])),
    Feature(__opencl_c_atomic_scope_device, All(&[__opencl_c_atomic_order_acq_rel])),
    // Without atomics on shared virtual memory, this scope means the device.
    Feature(__opencl_c_atomic_scope_all_devices, All(&[__opencl_c_atomic_scope_device])),
    Language(cl_ext_float_atomics, Nothing).spirv(
        &[c"SPV_EXT_shader_atomic_float_add", c"SPV_EXT_shader_atomic_float_min_max"],
        &[C::AtomicFloat32AddEXT, C::AtomicFloat32MinMaxEXT]),
    Feature(__opencl_c_ext_fp32_global_atomic_add, FLOAT_ATOMICS),
    Feature(__opencl_c_ext_fp32_local_atomic_add, FLOAT_ATOMICS),
    Feature(__opencl_c_ext_fp32_global_atomic_min_max, FLOAT_ATOMICS),
    Feature(__opencl_c_ext_fp32_local_atomic_min_max, FLOAT_ATOMICS),
    Feature(__opencl_c_ext_fp64_global_atomic_add, DOUBLE_ATOMICS)
        .spirv(&[], &[C::AtomicFloat64AddEXT, C::AtomicFloat64MinMaxEXT]),
    Feature(__opencl_c_ext_fp64_local_atomic_add, DOUBLE_ATOMICS),
    Feature(__opencl_c_ext_fp64_global_atomic_min_max, DOUBLE_ATOMICS),
    Feature(__opencl_c_ext_fp64_local_atomic_min_max, DOUBLE_ATOMICS),

    Feature(__opencl_c_images, Device(|_, caps| profile::has_images(caps)))
        .spirv(&[], &[C::ImageBasic, C::LiteralSampler, C::Sampled1D, C::Image1D, C::SampledBuffer, C::ImageBuffer]),
    Feature(__opencl_c_read_write_images, IMAGES).spirv(&[], &[C::ImageReadWrite]),
    Feature(__opencl_c_3d_image_writes, IMAGES),
    Language(cl_khr_3d_image_writes, IMAGES),
    Language(cl_khr_depth_images, Device(|_, caps| profile::has_depth_images(caps))),
    Language(cl_khr_mipmap_image, IMAGES),
    Language(cl_khr_mipmap_image_writes, Device(|_, caps| profile::has_mipmap_writes(caps))).spirv(&[], &[C::ImageMipmap]),
    Api(cl_khr_image2d_from_buffer, IMAGES),
    Api(cl_ext_image_from_buffer, IMAGES),
    Api(cl_ext_image_requirements_info, IMAGES).version(make_version(0, 5, 0)),

    // `cl_khr_subgroups` is left out: it also promises independent forward progress, and Vulkan does not.
    Feature(__opencl_c_subgroups, Device(|target, _| target.features.sub_group_size.is_some()))
        .spirv(&[], &[C::Groups, C::SubgroupDispatch]),
    Language(cl_khr_subgroup_ballot, SUB_GROUPS).spirv(&[], &[C::GroupNonUniform, C::GroupNonUniformBallot]),
    Language(cl_khr_subgroup_clustered_reduce, SUB_GROUPS).spirv(&[], &[C::GroupNonUniformClustered]),
    Language(cl_khr_subgroup_extended_types, SUB_GROUPS),
    Language(cl_khr_subgroup_non_uniform_arithmetic, SUB_GROUPS).spirv(&[], &[C::GroupNonUniformArithmetic]),
    Language(cl_khr_subgroup_non_uniform_vote, SUB_GROUPS).spirv(&[], &[C::GroupNonUniformVote]),
    Language(cl_khr_subgroup_rotate, SUB_GROUPS)
        .spirv(&[c"SPV_KHR_subgroup_rotate"], &[C::GroupNonUniformRotateKHR]),
    Language(cl_khr_subgroup_shuffle, SUB_GROUPS)
        .spirv(&[], &[C::GroupNonUniform, C::GroupNonUniformShuffle]),
    Language(cl_khr_subgroup_shuffle_relative, SUB_GROUPS).spirv(&[], &[C::GroupNonUniformShuffleRelative]),
    Language(cl_intel_required_subgroup_size, SUB_GROUPS),
    // Code for this extension takes sub-groups of eight for granted.
    Language(cl_intel_subgroups, Device(|target, _| target.features.sub_group_size >= Some(8))),
    Language(cl_intel_subgroups_char, INTEL_SUB_GROUPS),
    Language(cl_intel_subgroups_long, INTEL_SUB_GROUPS),
    Language(cl_intel_subgroups_short, INTEL_SUB_GROUPS),
    Api(cl_intel_spirv_subgroups, INTEL_SUB_GROUPS).spirv(
        &[c"SPV_INTEL_subgroups"],
        &[C::SubgroupShuffleINTEL, C::SubgroupBufferBlockIOINTEL, C::SubgroupImageBlockIOINTEL]),

    Core(opencl_c_2_0, All(&[cl_khr_depth_images])),
    // The language has macros of its own, and none for the extension.
    Api(cl_ext_cxx_for_opencl, All(&[opencl_c_2_0])),
    Core(opencl_3_1, All(&[
        cl_khr_extended_bit_ops, cl_khr_integer_dot_product, cl_khr_subgroup_extended_types,
        cl_khr_subgroup_rotate, cl_khr_subgroup_shuffle, cl_khr_subgroup_shuffle_relative,
    ])),
}

/// The extensions that need nothing of a device.
pub(super) fn on_every_device() -> impl Iterator<Item = (&'static str, u32)> {
    let universal = |row: &&Row| matches!((row.kind, &row.needs), (Kind::Api | Kind::Language, Needs::Nothing));
    TABLE.iter().filter(universal).map(|row| (row.text, row.version))
}

/// The rows that hold for one device.
pub struct Advertised {
    pub version: Version,
    /// The same, as the front end takes it.
    pub for_compiler: Features,
    rows: Vec<&'static Row>,
}

impl Advertised {
    pub(super) fn new(target: &Target, caps: &Capabilities, svm: SvmSupport) -> Self {
        let mut rows: Vec<&Row> = Vec::new();
        for row in TABLE {
            let holds = match row.needs {
                Needs::Nothing => true,
                Needs::Device(has) => has(target, caps),
                Needs::DevicePointers => svm.own.is_some(),
                Needs::All(names) => names.iter().all(|name| rows.iter().any(|earlier| earlier.name == *name)),
            };
            rows.extend(holds.then_some(row));
        }
        let names = |kind| rows.iter().filter(|row| row.kind == kind).map(|row| row.text.to_owned()).collect();
        let version = Version::new(3, rows.iter().any(|row| row.name == Name::opencl_3_1).into());
        let has_c_2 = rows.iter().any(|row| row.name == Name::opencl_c_2_0);
        let languages =
            [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)].map(|(major, minor)| Version::new(major, minor));
        let for_compiler = Features {
            version,
            c_versions: languages.into_iter().filter(|c| *c <= version && (c.major != 2 || has_c_2)).collect(),
            extensions: names(Kind::Language),
            c_features: names(Kind::Feature),
            images: rows.iter().any(|row| row.name == Name::__opencl_c_images),
        };
        Self { version, for_compiler, rows }
    }

    pub fn has(&self, name: Name) -> bool {
        self.rows.iter().any(|row| row.name == name)
    }

    /// The newest OpenCL C that has no optional features, and that the device compiles.
    pub fn compatible_c(&self) -> Version {
        if self.has(Name::opencl_c_2_0) { Version::new(2, 0) } else { Version::new(1, 2) }
    }

    /// The names and versions of the rows of these kinds.
    pub fn of_kinds(&self, kinds: &'static [Kind]) -> impl Iterator<Item = (&'static str, u32)> {
        self.rows.iter().filter(|row| kinds.contains(&row.kind)).map(|row| (row.text, row.version))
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
