//! The copy of this library that a Python wheel has installed. PyOpenCL's loader opens it after the system's drivers,
//! among which may be another Clinker.

use std::ffi::{CStr, c_int, c_void};

const LIBRARY: &[u8] = b"/libclinker.so";
const IN_WHEEL: &[u8] = b"/clinker_opencl/lib/clinker/libclinker.so";

/// Whether this is a wheel's copy, and the process has loaded another before it.
pub fn is_second_copy() -> bool {
    // SAFETY: all zeroes are a valid `Dl_info`, and the address is in this library, whose name lives as long.
    let own = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(is_second_copy as *const c_void, &mut found) != 0).then(|| CStr::from_ptr(found.dli_fname))
    };
    // SAFETY: the callback takes its last argument for the name that is passed here.
    let follows = |own: &CStr| unsafe { libc::dl_iterate_phdr(Some(compare), own.as_ptr().cast_mut().cast()) } == OTHER;
    own.is_some_and(|own| own.to_bytes().ends_with(IN_WHEEL) && follows(own))
}

const GO_ON: c_int = 0;
const OWN: c_int = 1;
const OTHER: c_int = 2;

/// Ends the walk at the first copy, and says whose it is.
unsafe extern "C" fn compare(object: *mut libc::dl_phdr_info, _: usize, own: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes a live object with a name, and `own` is the name from `is_second_copy`.
    let (name, own) = unsafe { (CStr::from_ptr((*object).dlpi_name), CStr::from_ptr(own.cast())) };
    match name {
        _ if name == own => OWN,
        _ if name.to_bytes().ends_with(LIBRARY) => OTHER,
        _ => GO_ON,
    }
}
