//! Devices.

use clinker_translator::Fma;

use super::platform::{self, version_number};
use super::prelude::*;
use crate::device::SvmSupport;
use crate::device::advertised::Kind as FeatureKind;
use crate::device::advertised::Name;
use crate::device::profile;
use crate::device::{Device, Platform};
use crate::memory::Pipe;
use crate::object::DeviceQueue;
use crate::queue::Queue;
use crate::sync;
use crate::vk::{ALIGNMENT, DeviceKind, ImageCapabilities};

/// From `cl_ext_float_atomics`, which `opencl-sys` lacks.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;
/// Addition, minimum and maximum, in global and in local memory.
const FLOAT_ATOMIC_ARITHMETIC: u64 = 0b110 | 0b110 << 16;

/// No hardware vendor's, because applications choose vendor-specific source code by it.
pub(super) const VENDOR_ID: u32 = 0x1_C11A;
const SPIRV_MINOR_VERSIONS: std::ops::RangeInclusive<u32> = 0..=4;
const MAX_PARAMETER_BYTES: u64 = 4096;
const MAX_VARIABLE_BYTES: u64 = 16 << 20;

/// The devices of a type.
pub(super) fn select(platform: &'static Platform, wanted: cl_device_type) -> Result<Vec<&'static Device>> {
    let types = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    let valid = wanted == CL_DEVICE_TYPE_ALL || (wanted != 0 && wanted & !types == 0);
    ensure!(valid, CL_INVALID_DEVICE_TYPE, "unknown device type");
    let matches = |&(at, device): &(usize, &Device)| {
        wanted & (device.device_type() | if at == 0 { CL_DEVICE_TYPE_DEFAULT } else { 0 }) != 0
    };
    let devices: Vec<_> = platform.devices().iter().enumerate().filter(matches).map(|(_, device)| device).collect();
    ensure!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of that type");
    Ok(devices)
}

fn identity(device: &Device, name: cl_device_info) -> Option<info::Info> {
    let caps = device.caps();
    Some(match name {
        CL_DEVICE_TYPE => info::ulong(device.device_type()),
        CL_DEVICE_NAME => info::string(&caps.name),
        CL_DEVICE_VENDOR => info::string(platform::NAME),
        CL_DEVICE_VENDOR_ID => info::uint(VENDOR_ID),
        CL_DRIVER_VERSION => info::string(format!("{} ({})", env!("CARGO_PKG_VERSION"), caps.driver)),
        CL_DEVICE_PROFILE => info::string(if profile::is_full(caps) { "FULL_PROFILE" } else { "EMBEDDED_PROFILE" }),
        CL_DEVICE_VERSION => platform::version_text(device.advertised.version),
        CL_DEVICE_NUMERIC_VERSION => info::uint(version_number(device.advertised.version)),
        CL_DEVICE_PLATFORM => info::object(Some(super::icd::platform())),
        // The format that the specification demands, with a date on which no version existed.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => info::string("v0000-01-01-00"),
        CL_DEVICE_UUID => info::array(&caps.device_uuid),
        CL_DRIVER_UUID => info::array(&caps.driver_uuid),
        CL_DEVICE_LUID_VALID => info::boolean(caps.luid.is_some()),
        CL_DEVICE_LUID => info::array(&caps.luid.unwrap_or_default().0),
        CL_DEVICE_NODE_MASK => info::uint(caps.luid.unwrap_or_default().1),
        CL_DEVICE_PCI_BUS_INFO_KHR => info::array(&caps.pci_address?),
        CL_DEVICE_AVAILABLE | CL_DEVICE_COMPILER_AVAILABLE | CL_DEVICE_LINKER_AVAILABLE => info::boolean(true),
        _ => return None,
    })
}

fn hardware(device: &Device, name: cl_device_info) -> Option<info::Info> {
    let (caps, has) = (device.caps(), |name| device.advertised.has(name));
    Some(match name {
        // Vulkan does not tell, and applications divide by it.
        CL_DEVICE_MAX_CLOCK_FREQUENCY => info::uint(1000),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => info::uint(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => info::sizes(caps.max_group_size.map(|size| size.min(caps.max_group_items))),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => info::size(caps.max_group_items.into()),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info::size(caps.simd_width.into()),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            info::uint(device.sub_group_sizes().next().map_or(0, |size| caps.max_group_items.div_ceil(size)))
        }
        CL_DEVICE_SUB_GROUP_SIZES_INTEL if has(Name::cl_intel_required_subgroup_size) => {
            info::sizes(device.sub_group_sizes())
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG
        | CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_INT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => info::uint(1),
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            info::uint(has(Name::cl_khr_fp64).into())
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            info::uint(has(Name::cl_khr_fp16).into())
        }
        CL_DEVICE_ADDRESS_BITS => info::uint(64),
        CL_DEVICE_ENDIAN_LITTLE => info::boolean(true),
        CL_DEVICE_GLOBAL_MEM_SIZE => info::ulong(caps.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => info::ulong(caps.max_allocation_bytes),
        CL_DEVICE_HOST_UNIFIED_MEMORY => info::boolean(caps.unified.is_some()),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => info::uint(8 * caps.buffer_alignment() as u32),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => info::uint(ALIGNMENT as u32),
        // Nor does Vulkan describe caches. These are typical.
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => info::uint(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => info::uint(if caps.kind == DeviceKind::Cpu { 64 } else { 128 }),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => info::ulong(u64::from(caps.compute_units) << 15),
        CL_DEVICE_LOCAL_MEM_TYPE => info::uint(if caps.kind == DeviceKind::Cpu { CL_GLOBAL } else { CL_LOCAL }),
        CL_DEVICE_LOCAL_MEM_SIZE => info::ulong(caps.local_memory_bytes.into()),
        // Constant memory is global memory.
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => info::ulong(caps.max_allocation_bytes.min(MAX_VARIABLE_BYTES)),
        CL_DEVICE_MAX_CONSTANT_ARGS => info::uint(64),
        CL_DEVICE_MAX_PARAMETER_SIZE => info::size(MAX_PARAMETER_BYTES),
        CL_DEVICE_PRINTF_BUFFER_SIZE => info::size(Device::PRINTF_BYTES),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => info::size((caps.tick_nanoseconds.ceil() as u64).max(1)),
        CL_DEVICE_EXECUTION_CAPABILITIES => info::ulong(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => info::ulong(Queue::SUPPORTED_PROPERTIES),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => info::boolean(true),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => info::uint(0),
        _ => return None,
    })
}

#[allow(non_upper_case_globals, reason = "OpenCL spells a constant with `4x8`")]
fn language(device: &Device, name: cl_device_info) -> Option<info::Info> {
    let advertised = &device.advertised;
    let has = |name| advertised.has(name);
    let bits_if = |name, bits: u64| if has(name) { bits } else { 0 };
    let basic_float = CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN;
    // Only conversions can ask for a rounding mode, and they have all four.
    let directed = CL_FP_ROUND_TO_ZERO | CL_FP_ROUND_TO_INF;
    let fma = if device.target.features.single.fma == Fma::None { 0 } else { CL_FP_FMA };
    let denormals = if device.double_denormals { CL_FP_DENORM } else { 0 };
    let atomics = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | bits_if(Name::__opencl_c_atomic_order_acq_rel, CL_DEVICE_ATOMIC_ORDER_ACQ_REL)
        | bits_if(Name::__opencl_c_atomic_order_seq_cst, CL_DEVICE_ATOMIC_ORDER_SEQ_CST)
        | bits_if(Name::__opencl_c_atomic_scope_device, CL_DEVICE_ATOMIC_SCOPE_DEVICE)
        | bits_if(Name::__opencl_c_atomic_scope_all_devices, CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES);
    let addresses = |names: &mut dyn Iterator<Item = &'static std::ffi::CStr>| {
        info::array(&names.map(|name| name.as_ptr().expose_provenance()).collect::<Vec<_>>())
    };
    Some(match name {
        CL_DEVICE_EXTENSIONS => info::names(advertised.extensions()),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => info::name_versions(advertised.extensions()),
        CL_DEVICE_OPENCL_C_VERSION => {
            info::string(format!("OpenCL C {} {}", advertised.compatible_c(), platform::NAME))
        }
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => info::uint(version_number(advertised.compatible_c())),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => info::name_versions(
            advertised.for_compiler.c_versions.iter().map(|&version| ("OpenCL C", version_number(version))),
        ),
        CL_DEVICE_OPENCL_C_FEATURES => info::name_versions(advertised.of_kinds(&[FeatureKind::Feature])),
        // That of `-cl-std=CLC++`.
        CL_DEVICE_CXX_FOR_OPENCL_NUMERIC_VERSION_EXT if has(Name::cl_ext_cxx_for_opencl) => {
            info::uint(make_version(1, 0, 0))
        }
        CL_DEVICE_IL_VERSION => {
            info::string(SPIRV_MINOR_VERSIONS.map(|minor| format!("SPIR-V_1.{minor}")).collect::<Vec<_>>().join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            info::name_versions(SPIRV_MINOR_VERSIONS.map(|minor| ("SPIR-V", make_version(1, minor, 0))))
        }
        CL_DEVICE_SPIRV_EXTENDED_INSTRUCTION_SETS => addresses(&mut [c"OpenCL.std"].into_iter()),
        CL_DEVICE_SPIRV_EXTENSIONS => addresses(&mut advertised.spirv_extensions()),
        CL_DEVICE_SPIRV_CAPABILITIES => info::array(&advertised.spirv_capabilities()),
        CL_DEVICE_SINGLE_FP_CONFIG => info::ulong(basic_float | fma | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        CL_DEVICE_DOUBLE_FP_CONFIG => {
            info::ulong(bits_if(Name::cl_khr_fp64, basic_float | directed | CL_FP_FMA | denormals))
        }
        CL_DEVICE_HALF_FP_CONFIG => info::ulong(bits_if(Name::cl_khr_fp16, basic_float)),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => info::ulong(atomics),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => info::ulong(atomics | CL_DEVICE_ATOMIC_ORDER_ACQ_REL),
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT => {
            info::ulong(bits_if(Name::cl_ext_float_atomics, FLOAT_ATOMIC_ARITHMETIC))
        }
        CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
            info::ulong(bits_if(Name::__opencl_c_ext_fp64_global_atomic_add, FLOAT_ATOMIC_ARITHMETIC))
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => info::ulong(0),
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES => info::ulong(bits_if(
            Name::cl_khr_integer_dot_product,
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED,
        )),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT
        | CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED => info::array(&[CL_FALSE; 6]),
        CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR => info::ulong(
            bits_if(Name::__opencl_c_kernel_clock_scope_device, CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR)
                | bits_if(Name::__opencl_c_kernel_clock_scope_work_group, CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR)
                | bits_if(Name::__opencl_c_kernel_clock_scope_sub_group, CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
        ),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            info::size(bits_if(Name::__opencl_c_program_scope_global_variables, MAX_VARIABLE_BYTES))
        }
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => info::boolean(true),
        CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT => info::boolean(has(Name::__opencl_c_generic_address_space)),
        CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => {
            info::boolean(has(Name::__opencl_c_work_group_collective_functions))
        }
        _ => return None,
    })
}

fn images(device: &Device, name: cl_device_info) -> Option<info::Info> {
    let limit = |of: fn(&ImageCapabilities) -> u32| device.images().map_or(0, of);
    Some(match name {
        CL_DEVICE_IMAGE_SUPPORT => info::boolean(device.images().is_some()),
        CL_DEVICE_MAX_READ_IMAGE_ARGS => info::uint(limit(profile::read_arguments)),
        CL_DEVICE_MAX_WRITE_IMAGE_ARGS | CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS => {
            info::uint(limit(profile::write_arguments))
        }
        CL_DEVICE_MAX_SAMPLERS => info::uint(limit(|can| profile::read_arguments(can).min(32))),
        // In texels: an image over a buffer may have any pitch and start anywhere.
        CL_DEVICE_IMAGE_PITCH_ALIGNMENT | CL_DEVICE_IMAGE_BASE_ADDRESS_ALIGNMENT => info::uint(limit(|_| 1)),
        CL_DEVICE_IMAGE2D_MAX_WIDTH | CL_DEVICE_IMAGE2D_MAX_HEIGHT => info::size(limit(|can| can.max_side).into()),
        CL_DEVICE_IMAGE3D_MAX_WIDTH | CL_DEVICE_IMAGE3D_MAX_HEIGHT | CL_DEVICE_IMAGE3D_MAX_DEPTH => {
            info::size(limit(|can| can.max_volume_side).into())
        }
        CL_DEVICE_IMAGE_MAX_BUFFER_SIZE => info::size(limit(|can| can.max_buffer_texels).into()),
        CL_DEVICE_IMAGE_MAX_ARRAY_SIZE => info::size(limit(|can| can.max_layers).into()),
        _ => return None,
    })
}

/// Command buffers, semaphores, and memory that others share.
fn sharing(device: &Device, name: cl_device_info) -> Option<info::Info> {
    Some(match name {
        CL_DEVICE_SVM_CAPABILITIES => info::ulong(device.svm.capabilities()),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL | CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            info::ulong(device.svm.host_capabilities())
        }
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => info::ulong(device.svm.own.map_or(0, |_| SvmSupport::ACCESS)),
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => info::ulong(0),
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            info::ulong(if device.svm.system { device.svm.host_capabilities() } else { 0 })
        }
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => info::ulong(
            CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_DEVICE_SIDE_ENQUEUE_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR,
        ),
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => info::ulong(Queue::SUPPORTED_PROPERTIES),
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => info::ulong(0),
        CL_DEVICE_MUTABLE_DISPATCH_CAPABILITIES_KHR => info::ulong(super::recording::UPDATABLE_FIELDS),
        CL_DEVICE_SEMAPHORE_TYPES_KHR => info::uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_DEVICE_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR => info::array(&super::semaphore::imports(device)),
        CL_DEVICE_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => info::array(&super::semaphore::exports(device)),
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => info::array(&super::external::handles(device)),
        CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR => info::array(
            device.advertised.has(Name::cl_khr_external_memory_dma_buf).then_some(super::external::DMA_BUF).as_slice(),
        ),
        _ => return None,
    })
}

/// Pipes, and queues on the device.
fn queues(name: cl_device_info) -> Option<info::Info> {
    Some(match name {
        CL_DEVICE_PIPE_SUPPORT => info::boolean(true),
        CL_DEVICE_MAX_PIPE_ARGS => info::uint(Pipe::MAX_ARGUMENTS),
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => info::uint(Pipe::MAX_ACTIVE_RESERVATIONS),
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => info::uint(Pipe::MAX_PACKET_BYTES),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE => info::uint(DeviceQueue::PREFERRED_BYTES),
        CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE => info::uint(DeviceQueue::MAX_BYTES),
        CL_DEVICE_MAX_ON_DEVICE_QUEUES => info::uint(DeviceQueue::MAX_COUNT),
        CL_DEVICE_MAX_ON_DEVICE_EVENTS => info::uint(clinker_translator::abi::enqueue::EVENT_COUNT),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES => info::ulong(Queue::SUPPORTED_PROPERTIES),
        CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            info::ulong(CL_DEVICE_QUEUE_SUPPORTED | CL_DEVICE_QUEUE_REPLACEABLE_DEFAULT)
        }
        _ => return None,
    })
}

/// The answers for what no device has.
fn absent(name: cl_device_info) -> Option<info::Info> {
    Some(match name {
        CL_DEVICE_ERROR_CORRECTION_SUPPORT | CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => info::boolean(false),
        CL_DEVICE_BUILT_IN_KERNELS => info::string(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => info::array::<u8>(&[]),
        _ => return None,
    })
}

entry_points!(
    fn clGetDeviceIDs(
        platform: cl_platform_id,
        wanted: cl_device_type,
        capacity: cl_uint,
        devices: *mut cl_device_id,
        count: *mut cl_uint,
    ) -> Status {
        let platform = trusted!(platform::or_default(platform))?;
        ensure!(capacity > 0 || devices.is_null(), CL_INVALID_VALUE, "there is no room for a device");
        ensure!(!devices.is_null() || !count.is_null(), CL_INVALID_VALUE, "nothing is asked for");
        // Applications often read the count without looking at the error.
        let none = |error: &crate::error::ClError| {
            if error.code == CL_DEVICE_NOT_FOUND {
                trusted!(lists::store(count, 0))
            }
        };
        let found = select(platform, wanted).inspect_err(none)?;
        for (at, device) in found.iter().take(if devices.is_null() { 0 } else { capacity as usize }).enumerate() {
            trusted!(lists::store(devices.add(at), handle::of(*device)));
        }
        trusted!(lists::store(count, found.len() as cl_uint));
        Ok(())
    }

    fn clGetDeviceInfo(
        device: cl_device_id,
        name: cl_device_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let device = trusted!(handle::borrow::<Device>(device))?;
        let answer = [identity, hardware, language, images, sharing, super::sub_device::query]
            .iter()
            .find_map(|group| group(device, name))
            .or_else(|| queues(name))
            .or_else(|| absent(name));
        trusted!(answer.ok_or_else(|| info::unknown(name))?.write(capacity, value, size))
    }

    /// Profiling moves device timestamps onto the host's clock, so the two timers are one.
    fn clGetDeviceAndHostTimer(device: cl_device_id, device_time: *mut cl_ulong, host_time: *mut cl_ulong) -> Status {
        trusted!(handle::borrow::<Device>(device))?;
        ensure!(!device_time.is_null() && !host_time.is_null(), CL_INVALID_VALUE, "a result pointer is null");
        let now = sync::now();
        trusted!(lists::store(device_time, now));
        trusted!(lists::store(host_time, now));
        Ok(())
    }

    fn clGetHostTimer(device: cl_device_id, host_time: *mut cl_ulong) -> Status {
        trusted!(handle::borrow::<Device>(device))?;
        ensure!(!host_time.is_null(), CL_INVALID_VALUE, "the result pointer is null");
        trusted!(lists::store(host_time, sync::now()));
        Ok(())
    }
);
