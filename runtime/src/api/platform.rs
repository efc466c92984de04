//! The platform.

use clinker_frontend::Version;

use super::icd;
use super::prelude::*;
use crate::device::{Device, Platform};

pub(super) const NAME: &str = "Clinker";

pub(super) fn version_text(version: Version) -> info::Info {
    info::string(format!("OpenCL {}.{} {NAME} {}", version.major, version.minor, env!("CARGO_PKG_VERSION")))
}

pub(super) fn version_number(version: Version) -> cl_version {
    make_version(version.major, version.minor, 0)
}

/// Null stands for our platform.
///
/// # Safety
/// As for [`handle::borrow`].
pub(super) unsafe fn or_default(platform: cl_platform_id) -> Result<&'static Platform> {
    // SAFETY: by this function's contract; the platform is never destroyed.
    if platform.is_null() { Ok(icd::platform()) } else { unsafe { handle::borrow(platform) } }
}

fn query(platform: &Platform, name: cl_platform_info) -> Result<info::Info> {
    let of_all = |handles: fn(&Device) -> Vec<u32>| {
        let common = |ours: Vec<u32>, theirs: Vec<u32>| ours.into_iter().filter(|kind| theirs.contains(kind)).collect();
        info::array(&platform.devices().iter().map(handles).reduce(common).unwrap_or_default())
    };
    Ok(match name {
        // Whatever its devices have. Applications skip a platform with the embedded profile.
        CL_PLATFORM_PROFILE => info::string("FULL_PROFILE"),
        CL_PLATFORM_VERSION => version_text(platform.version()),
        CL_PLATFORM_NUMERIC_VERSION => info::uint(version_number(platform.version())),
        CL_PLATFORM_NAME | CL_PLATFORM_VENDOR => info::string(NAME),
        CL_PLATFORM_EXTENSIONS => info::names(platform.extensions()),
        CL_PLATFORM_EXTENSIONS_WITH_VERSION => info::name_versions(platform.extensions()),
        CL_PLATFORM_HOST_TIMER_RESOLUTION => info::ulong(1),
        CL_PLATFORM_ICD_SUFFIX_KHR => info::string("CLINKER"),
        CL_PLATFORM_SEMAPHORE_TYPES_KHR => info::uint(CL_SEMAPHORE_TYPE_BINARY_KHR),
        CL_PLATFORM_SEMAPHORE_IMPORT_HANDLE_TYPES_KHR => of_all(super::semaphore::imports),
        CL_PLATFORM_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR => of_all(super::semaphore::exports),
        CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR => of_all(super::external::handles),
        _ => return Err(info::unknown(name)),
    })
}

entry_points!(
    fn clGetPlatformIDs(capacity: cl_uint, platforms: *mut cl_platform_id, count: *mut cl_uint) -> Status {
        ensure!(capacity > 0 || platforms.is_null(), CL_INVALID_VALUE, "there is no room for a platform");
        ensure!(!platforms.is_null() || !count.is_null(), CL_INVALID_VALUE, "nothing is asked for");
        trusted!(lists::store(platforms, handle::of(icd::platform())));
        trusted!(lists::store(count, 1));
        Ok(())
    }

    fn clIcdGetPlatformIDsKHR(capacity: cl_uint, platforms: *mut cl_platform_id, count: *mut cl_uint) -> Status {
        #[cfg(target_os = "linux")]
        ensure!(!crate::os::wheel::is_second_copy(), CL_PLATFORM_NOT_FOUND_KHR, "another copy of Clinker is loaded");
        let code = trusted!(clGetPlatformIDs(capacity, platforms, count));
        ensure!(code == CL_SUCCESS, CL_INVALID_VALUE, "the platform cannot be returned");
        Ok(())
    }

    fn clGetPlatformInfo(
        platform: cl_platform_id,
        name: cl_platform_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        trusted!(query(or_default(platform)?, name)?.write(capacity, value, size))
    }

    /// The compiler is a process that ends with each build, so there is nothing to unload.
    fn clUnloadPlatformCompiler(platform: cl_platform_id) -> Status {
        trusted!(handle::borrow::<Platform>(platform)).map(drop)
    }

    fn clUnloadCompiler() -> Status {
        Ok(())
    }
);
