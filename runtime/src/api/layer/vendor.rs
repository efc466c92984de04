//! Gives every platform Clinker's vendor, so that a program which picks its kernels by vendor picks the same on each.

use super::{Dispatch, next};
use crate::api::prelude::*;
use crate::api::{device, platform};

pub(super) fn intercept(table: &mut Dispatch) {
    table.clGetPlatformInfo = Some(platform_info);
    table.clGetDeviceInfo = Some(device_info);
}

unsafe extern "C" fn platform_info(
    platform: cl_platform_id,
    name: cl_platform_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let answer = match name {
        CL_PLATFORM_VENDOR => info::string(platform::NAME),
        _ => return trusted!(next!(clGetPlatformInfo(platform, name, capacity, value, size_ret))),
    };
    trusted!(answer.write(capacity, value, size_ret)).map_or_else(|error| error.code, |()| CL_SUCCESS)
}

unsafe extern "C" fn device_info(
    device: cl_device_id,
    name: cl_device_info,
    capacity: usize,
    value: *mut c_void,
    size_ret: *mut usize,
) -> cl_int {
    let answer = match name {
        CL_DEVICE_VENDOR => info::string(platform::NAME),
        CL_DEVICE_VENDOR_ID => info::uint(device::VENDOR_ID),
        _ => return trusted!(next!(clGetDeviceInfo(device, name, capacity, value, size_ret))),
    };
    trusted!(answer.write(capacity, value, size_ret)).map_or_else(|error| error.code, |()| CL_SUCCESS)
}
