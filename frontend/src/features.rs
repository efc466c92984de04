//! What the device offers to kernels, and the clang arguments that make the predefined macros agree with it.

use std::fmt;

use crate::Language;

/// A version of OpenCL or of OpenCL C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// The form that version macros take: 310 for 3.1.
    fn macro_value(self) -> u32 {
        self.major * 100 + self.minor * 10
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

const C_3_0: Version = Version::new(3, 0);

/// What a device advertises.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Features {
    /// The device's OpenCL version, for `__OPENCL_VERSION__`.
    pub version: Version,
    /// `CL_DEVICE_OPENCL_C_ALL_VERSIONS`. A build for any other version fails.
    pub c_versions: Vec<Version>,
    /// `CL_DEVICE_EXTENSIONS`.
    pub extensions: Vec<String>,
    /// `CL_DEVICE_OPENCL_C_FEATURES`.
    pub c_features: Vec<String>,
    /// `CL_DEVICE_IMAGE_SUPPORT`.
    pub images: bool,
}

impl Features {
    /// The features of the most capable device, for compiling without one.
    pub fn all() -> Self {
        let names = |prefix: &str, list: &str| list.split_whitespace().map(|name| format!("{prefix}{name}")).collect();
        Self {
            version: Version::new(3, 1),
            c_versions: [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)].map(|(a, b)| Version::new(a, b)).into(),
            extensions: names(
                "cl_",
                "khr_byte_addressable_store khr_fp16 khr_fp64 khr_3d_image_writes khr_depth_images
                 khr_global_int32_base_atomics khr_global_int32_extended_atomics khr_local_int32_base_atomics
                 khr_local_int32_extended_atomics khr_int64_base_atomics khr_int64_extended_atomics ext_float_atomics
                 khr_extended_bit_ops khr_integer_dot_product khr_expect_assume khr_subgroups khr_subgroup_ballot
                 khr_subgroup_extended_types khr_subgroup_non_uniform_vote khr_subgroup_non_uniform_arithmetic
                 khr_subgroup_shuffle khr_subgroup_shuffle_relative khr_subgroup_clustered_reduce khr_subgroup_rotate
                 khr_extended_async_copies khr_kernel_clock khr_mipmap_image khr_mipmap_image_writes
                 khr_work_group_uniform_arithmetic intel_required_subgroup_size intel_subgroups intel_subgroups_char
                 intel_subgroups_long intel_subgroups_short",
            ),
            c_features: names(
                "__opencl_c_",
                "int64 fp64 images read_write_images 3d_image_writes generic_address_space subgroups pipes device_enqueue
                 program_scope_global_variables work_group_collective_functions atomic_order_acq_rel
                 atomic_order_seq_cst atomic_scope_device atomic_scope_all_devices integer_dot_product_input_4x8bit
                 integer_dot_product_input_4x8bit_packed ext_fp32_global_atomic_add ext_fp32_local_atomic_add
                 ext_fp32_global_atomic_min_max ext_fp32_local_atomic_min_max ext_fp64_global_atomic_add
                 ext_fp64_local_atomic_add ext_fp64_global_atomic_min_max ext_fp64_local_atomic_min_max
                 kernel_clock_scope_device kernel_clock_scope_work_group kernel_clock_scope_sub_group",
            ),
            images: true,
        }
    }

    /// The arguments that select `language` and define exactly this device's macros.
    pub(crate) fn clang_arguments(&self, language: Language) -> Vec<String> {
        // 3.1 only promotes extensions, so clang need not know it.
        let known = if let Language::C(version) = language { Language::C(version.min(C_3_0)) } else { language };
        let (mut arguments, language) = (vec![format!("-cl-std={}", known.standard())], language.c_version());
        if language > C_3_0 {
            arguments.push("-U__OPENCL_C_VERSION__".into());
            arguments.push(format!("-D__OPENCL_C_VERSION__={}", language.macro_value()));
        }
        arguments.push("-DCL_VERSION_3_1=310".into());
        arguments.push(format!("-D__OPENCL_VERSION__={}", self.version.macro_value()));
        arguments.push(if self.images { "-D__IMAGE_SUPPORT__=1" } else { "-U__IMAGE_SUPPORT__" }.into());

        let mut enabled: String =
            self.extensions.iter().chain(&self.c_features).map(|name| format!(",+{name}")).collect();
        let has = |names: &[String], name| names.iter().any(|other| other == name);
        // The embedded profile names `long` as an extension, and ours always has it.
        arguments.extend(has(&self.extensions, "cles_khr_int64").then(|| "-D__EMBEDDED_PROFILE__=1".into()));
        if language.major == 2
            && has(&self.c_features, "__opencl_c_subgroups")
            && !has(&self.extensions, "cl_khr_subgroups")
        {
            // In this version, clang ties the sub-group functions to an extension that promises more.
            enabled.push_str(",+cl_khr_subgroups");
            arguments.extend(["-Ucl_khr_subgroups", "-D__opencl_c_subgroups=1"].map(String::from));
        }
        arguments.push(format!("-cl-ext=-all{enabled}"));
        // Clang defines only the names it knows, and declares a built-in wherever its macro is defined.
        let features = if language >= C_3_0 { &self.c_features[..] } else { &[] };
        arguments.extend(self.extensions.iter().chain(features).map(|name| format!("-D{name}=1")));
        if language < C_3_0 {
            // The feature macros of these extensions guard their built-ins in every language version.
            let is_guard = |name: &&String| {
                name.contains("integer_dot_product")
                    || name.contains("kernel_clock")
                    || (language.major == 2 && name.starts_with("__opencl_c_ext_fp"))
            };
            arguments.extend(self.c_features.iter().filter(is_guard).map(|name| format!("-D{name}=1")));
        }
        arguments
    }
}
