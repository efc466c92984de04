//! What a driver must survive in other people's processes. `CLINKER_TEST_FULL=1` selects the long forms.

mod disk;
mod faults;
mod footprint;
mod leaks;
mod releases;
mod shims;
mod threads;

use crate::harness::*;

/// The layers would multiply the time of the long runs, and keep records of their own.
const UNVALIDATED: (&str, &str) = ("CLINKER_VALIDATE", "0");
const ADD: &str = "kernel void k(global uint *p, uint amount) { p[get_global_id(0)] += amount; }";

fn short_or_full(short: usize, full: usize) -> usize {
    if std::env::var_os("CLINKER_TEST_FULL").is_some() { full } else { short }
}

fn has_images(device: cl_device_id) -> bool {
    get!(u32, clGetDeviceInfo(device, CL_DEVICE_IMAGE_SUPPORT)) == CL_TRUE
}

/// A square image of four unsigned words to a pixel.
fn image(context: cl_context, side: usize) -> Result<cl_mem, cl_int> {
    let mut format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT32 };
    create!(clCreateImage2D(context, CL_MEM_READ_WRITE, &raw mut format, side, side, 0, null_mut()))
}
