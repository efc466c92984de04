//! Kernel arguments as the application passes them, to a kernel or in an update of a command buffer.

use clinker_translator::abi::ArgumentKind;

use super::prelude::*;
use crate::device::Device;
use crate::launch::{ArgumentValue, Indirect, Kernel};
use crate::memory::{Buffer, Pipe};
use crate::vk::Sharing;

/// # Safety
/// `value` is null or holds `size` bytes, and a handle there is as for [`handle::borrow`].
#[inline]
pub(super) unsafe fn set_argument(kernel: &Kernel, index: cl_uint, size: usize, value: *const c_void) -> Result<()> {
    let argument = kernel.argument(index)?;
    // SAFETY: by this function's contract.
    unsafe {
        match argument.kind {
            ArgumentKind::Global | ArgumentKind::Constant => {
                ensure!(size == size_of::<cl_mem>(), CL_INVALID_ARG_SIZE, "the size is not that of a cl_mem");
                let buffer =
                    if value.is_null() { std::ptr::null_mut() } else { value.cast::<cl_mem>().read_unaligned() };
                let buffer = (!buffer.is_null()).then(|| handle::shared::<Buffer>(buffer)).transpose()?;
                kernel.set_argument(index, ArgumentValue::Buffer(buffer.as_deref()))
            }
            ArgumentKind::Image { .. } | ArgumentKind::Sampler | ArgumentKind::Pipe { .. } | ArgumentKind::Queue => {
                ensure!(size == size_of::<cl_mem>(), CL_INVALID_ARG_SIZE, "the size is not that of a handle");
                let object = (!value.is_null()).then(|| value.cast::<*mut c_void>().read_unaligned());
                let memory = object.ok_or_else(|| error!(CL_INVALID_ARG_VALUE, "the value is null"));
                match argument.kind {
                    ArgumentKind::Sampler => {
                        kernel.set_argument(index, ArgumentValue::Sampler(handle::borrow(object.unwrap_or_default())?))
                    }
                    ArgumentKind::Queue => {
                        kernel.set_argument(index, ArgumentValue::Queue(handle::borrow(object.unwrap_or_default())?))
                    }
                    ArgumentKind::Pipe { .. } => kernel
                        .set_argument(index, ArgumentValue::Buffer(Some(&handle::borrow::<Pipe>(memory?)?.buffer))),
                    _ => kernel.set_argument(index, ArgumentValue::Image(&*handle::shared(memory?)?)),
                }
            }
            ArgumentKind::Local { .. } => {
                ensure!(value.is_null(), CL_INVALID_ARG_VALUE, "a local argument takes no value");
                kernel.set_argument(index, ArgumentValue::Local(size as u64))
            }
            _ => {
                ensure!(!value.is_null(), CL_INVALID_ARG_VALUE, "the value is null");
                ensure!(size == argument.size as usize, CL_INVALID_ARG_SIZE, "the size is not the argument's");
                kernel.set_argument(index, ArgumentValue::Bytes(std::slice::from_raw_parts(value.cast(), size)))
            }
        }
    }
}

pub(super) fn set_svm_argument(kernel: &Kernel, index: cl_uint, pointer: *const c_void) -> Result<()> {
    kernel.program.context.check_svm()?;
    set_pointer_argument(kernel, index, pointer)
}

pub(super) fn set_pointer_argument(kernel: &Kernel, index: cl_uint, pointer: *const c_void) -> Result<()> {
    let is_pointer = matches!(kernel.argument(index)?.kind, ArgumentKind::Global | ArgumentKind::Constant);
    ensure!(is_pointer, CL_INVALID_ARG_VALUE, "the argument is not a global or constant pointer");
    kernel.set_argument(index, ArgumentValue::Pointer(pointer.addr() as u64))
}

fn check_unified(kernel: &Kernel, sharing: fn(&Device) -> Option<Sharing>) -> Result<()> {
    let any = kernel.program.context.devices.iter().any(|device| sharing(device).is_some());
    ensure!(any, CL_INVALID_OPERATION, "no device of the context has this kind of unified shared memory");
    Ok(())
}

/// # Safety
/// `value` is null or holds `size` bytes.
pub(super) unsafe fn set_execution_info(
    kernel: &Kernel,
    name: cl_uint,
    size: usize,
    value: *const c_void,
) -> Result<()> {
    // SAFETY: by this function's contract.
    let bytes = if size == 0 { &[] } else { unsafe { lists::required(size, value.cast::<u8>()) }? };
    let check_boolean = || {
        ensure!(size == size_of::<cl_bool>(), CL_INVALID_VALUE, "the size is not that of a cl_bool");
        Ok(())
    };
    let set = match name {
        CL_KERNEL_EXEC_INFO_SVM_PTRS => kernel.program.context.check_svm().map(|()| Indirect::Shared)?,
        CL_KERNEL_EXEC_INFO_DEVICE_PTRS_EXT => Indirect::Addressed,
        CL_KERNEL_EXEC_INFO_USM_PTRS_INTEL => {
            check_unified(kernel, |device| device.svm.own).map(|()| Indirect::Unified)?
        }
        // Allocations never leave their device, and a launch that follows unknown pointers is ordered against all.
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL => {
            return check_boolean().and(check_unified(kernel, |one| one.svm.own));
        }
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL | CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL => {
            return check_boolean().and(check_unified(kernel, |device| device.svm.fine));
        }
        CL_KERNEL_EXEC_INFO_SVM_FINE_GRAIN_SYSTEM => {
            check_boolean()?;
            let possible = bytes == [0; 4] || kernel.program.devices.iter().any(|device| device.svm.system);
            ensure!(possible, CL_INVALID_OPERATION, "no device of the context shares all of the host's memory");
            return Ok(());
        }
        _ => return Err(info::unknown(name)),
    };
    let (addresses, []) = bytes.as_chunks() else {
        return Err(error!(CL_INVALID_VALUE, "the size is not that of whole pointers"));
    };
    kernel.set_indirect(set, addresses.iter().map(|&address| u64::from_ne_bytes(address)).collect());
    Ok(())
}
