//! The library is also a layer of the ICD loader, through which `clinker bench` watches a program on any platform.
//! It touches none of Clinker's own objects, and does nothing unless `OPENCL_LAYERS` names it.

mod calls;
mod launches;
mod vendor;

use std::sync::OnceLock;

use super::prelude::*;
use crate::sys::cl_icd::cl_icd_dispatch as Dispatch;
use crate::sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use crate::{config, os, profile};

const SLOTS: usize = size_of::<Dispatch>() / size_of::<usize>();

/// What lies below the layer. A second loader in the process would lead to the same drivers.
static NEXT: OnceLock<Dispatch> = OnceLock::new();

/// Calls a function below the layer. Each that is named here is one that every loader has.
macro_rules! next {
    ($name:ident($($argument:expr),*)) => {
        match $crate::api::layer::NEXT.get().and_then(|next| next.$name) {
            Some(function) => function($($argument),*),
            None => $crate::api::layer::Outcome::FAILURE,
        }
    };
}
use next;

trait Outcome {
    const FAILURE: Self;
}

impl Outcome for cl_int {
    const FAILURE: Self = CL_INVALID_OPERATION;
}

impl Outcome for *mut c_void {
    const FAILURE: Self = std::ptr::null_mut();
}

entry_points!(
    fn clGetLayerInfo(name: cl_uint, capacity: usize, value: *mut c_void, size_ret: *mut usize) -> Status {
        let answer = match name {
            CL_LAYER_API_VERSION => info::uint(CL_LAYER_API_VERSION_100),
            CL_LAYER_NAME => info::string("Clinker's profiler"),
            _ => return Err(info::unknown(name)),
        };
        trusted!(answer.write(capacity, value, size_ret))
    }

    fn clInitLayer(
        slots: cl_uint,
        below: *const usize,
        slots_ret: *mut cl_uint,
        table_ret: *mut *const Dispatch,
    ) -> Status {
        trusted!(join(lists::required(slots, below)?, slots_ret, table_ret))
    }

    /// No property is defined yet.
    fn clInitLayerWithProperties(
        slots: cl_uint,
        below: *const usize,
        slots_ret: *mut cl_uint,
        table_ret: *mut *const Dispatch,
        _properties: *const cl_properties,
    ) -> Status {
        trusted!(join(lists::required(slots, below)?, slots_ret, table_ret))
    }

    fn clDeinitLayer() -> Status {
        profile::save();
        Ok(())
    }
);

/// Answers with the layer's table.
///
/// # Safety
/// `below` is the loader's table, and the pointers are null or writable.
unsafe fn join(below: &[usize], slots_ret: *mut cl_uint, table_ret: *mut *const Dispatch) -> Result<()> {
    let mut words = [0; SLOTS];
    words.iter_mut().zip(below).for_each(|(word, function)| *word = *function);
    // SAFETY: the table is made of functions that may be null, and the loader's has them in the same order.
    let mut table: Dispatch = unsafe { std::mem::transmute(words) };
    NEXT.get_or_init(|| table);
    if config::get().layer_folder.is_some() {
        calls::intercept(&mut table);
        launches::intercept(&mut table);
        os::exit::register(profile::save);
    }
    if config::get().layer_hides_vendor {
        vendor::intercept(&mut table);
    }
    // SAFETY: by this function's contract.
    unsafe {
        lists::store(slots_ret, below.len().min(SLOTS) as u32);
        lists::store(table_ret, Box::into_raw(Box::new(table)).cast_const());
    }
    Ok(())
}
