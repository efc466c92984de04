//! Contexts.

use std::ffi::CString;
use std::sync::Arc;

use super::graphics;
use super::prelude::*;
use crate::device::{Device, Platform};
use crate::ffi::Opaque;
use crate::object::Context;

type Notify = Option<unsafe extern "system" fn(*const c_char, *const c_void, usize, *mut c_void)>;
/// Takes the object and the application's data.
pub(super) type ObjectCallback = Option<unsafe extern "system" fn(*mut c_void, *mut c_void)>;

/// Binds a required callback to its arguments.
///
/// # Safety
/// `callback` may be called once with these arguments, from any thread.
pub(super) unsafe fn bind(
    callback: ObjectCallback,
    object: *mut c_void,
    data: *mut c_void,
) -> Result<impl FnOnce() + Send> {
    let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
    let (object, data) = (Opaque::new(object), Opaque::new(data));
    // SAFETY: by this function's contract.
    Ok(move || unsafe { callback(object.get(), data.get()) })
}

/// A name that is unknown or repeated gets the error `code`.
///
/// # Safety
/// `list` is as `clCreateContext` demands.
pub(super) unsafe fn read_properties(
    list: *const cl_context_properties,
    code: cl_int,
) -> Result<Vec<cl_context_properties>> {
    let known = [&[CL_CONTEXT_PLATFORM, CL_CONTEXT_INTEROP_USER_SYNC], graphics::PROPERTIES].concat();
    // SAFETY: by this function's contract.
    let properties = unsafe { lists::properties(list, &known, code) }?;
    if let Some(platform) = lists::property(&properties, CL_CONTEXT_PLATFORM) {
        // SAFETY: the value of this property is a handle.
        unsafe { handle::borrow::<Platform>(platform as cl_platform_id) }?;
    }
    Ok(properties)
}

/// # Safety
/// The arguments are those of `clCreateContext`.
unsafe fn create(
    properties: *const cl_context_properties,
    devices: impl FnOnce() -> Result<Vec<&'static Device>>,
    notify: Notify,
    data: *mut c_void,
) -> Result<cl_context> {
    // SAFETY: by this function's contract.
    let properties = unsafe { read_properties(properties, CL_INVALID_PROPERTY) }?;
    let user_sync = lists::property(&properties, CL_CONTEXT_INTEROP_USER_SYNC);
    ensure!(
        matches!(user_sync, None | Some(0 | 1)),
        CL_INVALID_PROPERTY,
        "CL_CONTEXT_INTEROP_USER_SYNC is not a boolean"
    );
    ensure!(notify.is_some() || data.is_null(), CL_INVALID_VALUE, "there is user data but no callback");
    let data = Opaque::new(data);
    let notify = notify.map(|notify| {
        Arc::new(move |reason: &str| {
            let reason = CString::new(reason).unwrap_or_default();
            // SAFETY: the application gave this callback for the context's life.
            unsafe { notify(reason.as_ptr(), std::ptr::null(), 0, data.get()) }
        }) as Arc<_>
    });
    // SAFETY: by this function's contract.
    let (devices, graphics) = (devices()?, unsafe { graphics::from_properties(&properties) }?);
    Ok(handle::publish(Context::new(&devices, properties, notify, graphics)))
}

entry_points!(
    fn clCreateContext(
        properties: *const cl_context_properties,
        count: cl_uint,
        devices: *const cl_device_id,
        notify: Notify,
        data: *mut c_void,
    ) -> Created {
        trusted!(create(properties, || Ok(lists::objects(lists::required(count, devices)?)?.to_vec()), notify, data))
    }

    fn clCreateContextFromType(
        properties: *const cl_context_properties,
        wanted: cl_device_type,
        notify: Notify,
        data: *mut c_void,
    ) -> Created {
        trusted!(create(properties, || super::device::select(super::icd::platform(), wanted), notify, data))
    }

    fn clRetainContext(context: cl_context) -> Status {
        trusted!(handle::retain::<Context>(context))
    }

    fn clReleaseContext(context: cl_context) -> Status {
        trusted!(handle::release::<Context>(context, |context| {
            context.watch_devices();
            context.leave_share_group();
        }))
    }

    fn clGetContextInfo(
        context: cl_context,
        name: cl_context_info,
        capacity: usize,
        value: *mut c_void,
        size: *mut usize,
    ) -> Status {
        let context = trusted!(handle::borrow::<Context>(context))?;
        let answer = match name {
            CL_CONTEXT_REFERENCE_COUNT => info::uint(context.header.reference_count()),
            CL_CONTEXT_NUM_DEVICES => info::uint(context.devices.len() as u32),
            CL_CONTEXT_DEVICES => info::objects(context.devices.iter().copied()),
            CL_CONTEXT_PROPERTIES => info::array(&context.properties),
            #[cfg(windows)]
            cl_d3d10::CL_CONTEXT_D3D10_PREFER_SHARED_RESOURCES_KHR
            | cl_d3d11::CL_CONTEXT_D3D11_PREFER_SHARED_RESOURCES_KHR => info::boolean(false),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size))
    }

    fn clSetContextDestructorCallback(context: cl_context, callback: ObjectCallback, data: *mut c_void) -> Status {
        trusted!(handle::borrow::<Context>(context))?.destructors.push(trusted!(bind(callback, context, data))?);
        Ok(())
    }
);
