//! Kernel objects.

use clinker_translator::abi::{Argument, ArgumentKind};

use super::arguments::{set_argument, set_execution_info, set_svm_argument};
use super::prelude::*;
use crate::device::Device;
use crate::launch::{ArgumentValue, Kernel};
use crate::object::Origin;

fn attributes(kernel: &Kernel) -> String {
    let info = kernel.info();
    let size = |name: &str, size: Option<[u32; 3]>| size.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let all = [
        size("reqd_work_group_size", info.required_local_size),
        size("work_group_size_hint", info.local_size_hint),
        info.required_sub_group_size.map(|size| format!("intel_reqd_sub_group_size({size})")),
        info.vector_type_hint.as_ref().map(|name| format!("vec_type_hint({name})")),
    ];
    let from_source = matches!(kernel.program.origin, Origin::Source(_));
    all.into_iter().flatten().filter(|_| from_source).collect::<Vec<_>>().join(" ")
}

fn query_argument(argument: &Argument, name: cl_kernel_arg_info) -> Result<info::Info> {
    let missing = || error!(CL_KERNEL_ARG_INFO_NOT_AVAILABLE, "the program does not describe its arguments");
    let qualifier = |word: &str| match word {
        "const" => CL_KERNEL_ARG_TYPE_CONST,
        "restrict" => CL_KERNEL_ARG_TYPE_RESTRICT,
        "volatile" => CL_KERNEL_ARG_TYPE_VOLATILE,
        "pipe" => CL_KERNEL_ARG_TYPE_PIPE,
        _ => CL_KERNEL_ARG_TYPE_NONE,
    };
    Ok(match name {
        CL_KERNEL_ARG_ADDRESS_QUALIFIER => info::uint(match argument.kind {
            ArgumentKind::Global | ArgumentKind::Image { .. } | ArgumentKind::Pipe { .. } => {
                CL_KERNEL_ARG_ADDRESS_GLOBAL
            }
            ArgumentKind::Constant => CL_KERNEL_ARG_ADDRESS_CONSTANT,
            ArgumentKind::Local { .. } => CL_KERNEL_ARG_ADDRESS_LOCAL,
            _ => CL_KERNEL_ARG_ADDRESS_PRIVATE,
        }),
        CL_KERNEL_ARG_ACCESS_QUALIFIER => info::uint(match argument.kind {
            ArgumentKind::Image { access, .. } if !access.writes => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ArgumentKind::Image { access, .. } if !access.reads => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            ArgumentKind::Image { .. } => CL_KERNEL_ARG_ACCESS_READ_WRITE,
            ArgumentKind::Pipe { writes: false } => CL_KERNEL_ARG_ACCESS_READ_ONLY,
            ArgumentKind::Pipe { writes: true } => CL_KERNEL_ARG_ACCESS_WRITE_ONLY,
            _ => CL_KERNEL_ARG_ACCESS_NONE,
        }),
        CL_KERNEL_ARG_TYPE_NAME => info::string(argument.type_name.as_ref().ok_or_else(missing)?),
        CL_KERNEL_ARG_TYPE_QUALIFIER => {
            info::ulong(argument.qualifiers.split(' ').map(qualifier).fold(0, |bits, bit| bits | u64::from(bit)))
        }
        CL_KERNEL_ARG_NAME => info::string(argument.name.as_ref().ok_or_else(missing)?),
        _ => return Err(info::unknown(name)),
    })
}

fn query_work_groups(kernel: &Kernel, device: &Device, name: cl_kernel_work_group_info) -> Result<info::Info> {
    let (caps, required) = (device.caps(), kernel.info().required_local_size);
    Ok(match name {
        CL_KERNEL_WORK_GROUP_SIZE => info::size(kernel.max_group_items(device)?.into()),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE => info::sizes(required.unwrap_or_default()),
        CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => info::size(caps.simd_width.into()),
        CL_KERNEL_LOCAL_MEM_SIZE => info::ulong(kernel.local_bytes(device)?),
        CL_KERNEL_PRIVATE_MEM_SIZE => info::ulong(kernel.code(device)?.shader.private_bytes.into()),
        // Vulkan does not tell what the driver spills.
        CL_KERNEL_SPILL_MEM_SIZE_INTEL => info::ulong(0),
        _ => return Err(info::unknown(name)),
    })
}

/// `input` is a local size or a number of sub-groups, and `dimensions` is how many sizes the answer has room for.
fn query_sub_groups(
    kernel: &Kernel,
    device: &Device,
    name: cl_kernel_sub_group_info,
    input: &[usize],
    dimensions: usize,
) -> Result<info::Info> {
    let whole = device.sub_group_size().ok_or_else(|| error!(CL_INVALID_OPERATION, "the device has no sub-groups"))?;
    let width = u64::from(kernel.narrow_sub_group_size(device).unwrap_or(whole));
    let caps = device.caps();
    let product = |most: usize| -> Result<u64> {
        ensure!((1..=most).contains(&input.len()), CL_INVALID_VALUE, "the input does not suit the query");
        Ok(input.iter().fold(1u64, |items, &size| items.saturating_mul(size as u64)))
    };
    Ok(match name {
        CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE => product(3).map(|_| info::size(width))?,
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE => info::size(product(3)?.div_ceil(width)),
        CL_KERNEL_LOCAL_SIZE_FOR_SUB_GROUP_COUNT => {
            let (count, dimensions) = (product(1)?, dimensions.clamp(1, 3));
            let size = kernel
                .info()
                .required_local_size
                .map_or([count.saturating_mul(width), 1, 1], |size| size.map(u64::from));
            let items: u64 = size[..dimensions].iter().product();
            let possible = count > 0
                && items.div_ceil(width) == count
                && items <= kernel.max_group_items(device)?.into()
                && size[0] <= caps.max_group_size[0].into();
            info::sizes(size[..dimensions].iter().map(|&size| if possible { size } else { 0 }))
        }
        CL_KERNEL_MAX_NUM_SUB_GROUPS => info::size(u64::from(kernel.max_group_items(device)?).div_ceil(width)),
        CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL => info::size(kernel.info().required_sub_group_size.unwrap_or(0).into()),
        CL_KERNEL_COMPILE_NUM_SUB_GROUPS => info::size(kernel.info().required_sub_groups.unwrap_or(0).into()),
        _ => return Err(info::unknown(name)),
    })
}

/// # Safety
/// As for [`handle::borrow`].
unsafe fn kernel_on<'a>(kernel: cl_kernel, device: cl_device_id) -> Result<(&'a Kernel, &'static Device)> {
    // SAFETY: by this function's contract; devices are never destroyed.
    let (kernel, device) =
        unsafe { (handle::borrow::<Kernel>(kernel)?, (!device.is_null()).then(|| handle::borrow(device))) };
    Ok((kernel, kernel.queried_device(device.transpose()?)?))
}

entry_points!(
    fn clCreateKernel(program: cl_program, name: *const c_char) -> Created {
        Kernel::new(&*trusted!(handle::shared(program))?, trusted!(lists::bytes(name))?).map(handle::publish)
    }

    fn clCreateKernelsInProgram(
        program: cl_program,
        capacity: cl_uint,
        kernels: *mut cl_kernel,
        count: *mut cl_uint,
    ) -> Status {
        let all = Kernel::all(&*trusted!(handle::shared(program))?)?;
        ensure!(
            kernels.is_null() || capacity as usize >= all.len(),
            CL_INVALID_VALUE,
            "there is no room for every kernel"
        );
        trusted!(lists::store(count, all.len() as cl_uint));
        if !kernels.is_null() {
            all.into_iter()
                .enumerate()
                .for_each(|(at, kernel)| trusted!(lists::store(kernels.add(at), handle::publish(kernel))));
        }
        Ok(())
    }

    fn clCloneKernel(kernel: cl_kernel) -> Created {
        Ok(handle::publish(trusted!(handle::borrow::<Kernel>(kernel))?.duplicate()))
    }

    fn clRetainKernel(kernel: cl_kernel) -> Status {
        trusted!(handle::retain::<Kernel>(kernel))
    }

    fn clReleaseKernel(kernel: cl_kernel) -> Status {
        trusted!(handle::release::<Kernel>(kernel, |_| ()))
    }

    fn clSetKernelArg(kernel: cl_kernel, index: cl_uint, size: usize, value: *const c_void) -> Status {
        let kernel = trusted!(handle::borrow::<Kernel>(kernel))?;
        trusted!(set_argument(kernel, index, size, value))
    }

    fn clSetKernelArgSVMPointer(kernel: cl_kernel, index: cl_uint, pointer: *const c_void) -> Status {
        set_svm_argument(trusted!(handle::borrow(kernel))?, index, pointer)
    }

    fn clSetKernelArgDevicePointerEXT(kernel: cl_kernel, index: cl_uint, address: cl_ulong) -> Status {
        let kernel = trusted!(handle::borrow::<Kernel>(kernel))?;
        ensure!(kernel.argument(index)?.kind == ArgumentKind::Global, CL_INVALID_ARG_INDEX, "not a global pointer");
        kernel.set_argument(index, ArgumentValue::Pointer(address))
    }

    fn clSetKernelExecInfo(kernel: cl_kernel, name: cl_kernel_exec_info, size: usize, value: *const c_void) -> Status {
        trusted!(set_execution_info(handle::borrow(kernel)?, name, size, value))
    }

    fn clGetKernelInfo(
        kernel: cl_kernel,
        name: cl_kernel_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let kernel = trusted!(handle::borrow::<Kernel>(kernel))?;
        let answer = match name {
            CL_KERNEL_FUNCTION_NAME => info::string(&kernel.info().name),
            CL_KERNEL_NUM_ARGS => info::uint(kernel.info().arguments.len() as u32),
            CL_KERNEL_REFERENCE_COUNT => info::uint(kernel.header.reference_count()),
            CL_KERNEL_CONTEXT => info::object(Some(&*kernel.program.context)),
            CL_KERNEL_PROGRAM => info::object(Some(&*kernel.program)),
            CL_KERNEL_ATTRIBUTES => info::string(attributes(kernel)),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clGetKernelArgInfo(
        kernel: cl_kernel,
        index: cl_uint,
        name: cl_kernel_arg_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        trusted!(query_argument(handle::borrow::<Kernel>(kernel)?.argument(index)?, name)?.write(capacity, value, size))
    }

    fn clGetKernelWorkGroupInfo(
        kernel: cl_kernel,
        device: cl_device_id,
        name: cl_kernel_work_group_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let (kernel, device) = trusted!(kernel_on(kernel, device))?;
        trusted!(query_work_groups(kernel, device, name)?.write(capacity, value, size))
    }

    fn clGetKernelSubGroupInfo(
        kernel: cl_kernel,
        device: cl_device_id,
        name: cl_kernel_sub_group_info,
        input_size: usize,
        input: *const usize,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let (kernel, device) = trusted!(kernel_on(kernel, device))?;
        let whole = input_size.is_multiple_of(size_of::<usize>());
        let input = trusted!(lists::optional(input_size / size_of::<usize>(), input))
            .ok()
            .filter(|_| whole)
            .unwrap_or_default();
        trusted!(
            query_sub_groups(kernel, device, name, input, capacity / size_of::<usize>())?.write(capacity, value, size)
        )
    }
);
