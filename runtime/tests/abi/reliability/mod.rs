//! What a driver must survive in other people's processes. `CLINKER_TEST_FULL=1` selects the long forms.

mod disk;
mod dma_bufs;
mod drivers;
mod faults;
mod footprint;
mod forks;
mod leaks;
mod loaders;
mod memory_kinds;
mod releases;
mod resources;
mod shims;
mod small_gpus;
mod threads;
mod unified;
mod watchdog;

use crate::harness::*;

/// The layers would multiply the time of the long runs, and keep records of their own.
const UNVALIDATED: (&str, &str) = ("CLINKER_VALIDATE", "0");
/// For a test that needs the whole device, whatever `tools/test-masked` hides from the run.
const UNMASKED: Mode = &[("CLINKER_MASK_FEATURES", ""), ("CLINKER_MASK_DEVICE", "")];
const ADD: &str = "kernel void k(global uint *p, uint amount) { p[get_global_id(0)] += amount; }";

fn short_or_full(short: usize, full: usize) -> usize {
    if std::env::var_os("CLINKER_TEST_FULL").is_some() { full } else { short }
}

/// Runs `body` in each mode, with the Vulkan shim in place and OpenCL not yet started.
fn with_shim(modes: &[Mode<'_>], body: impl FnOnce(&shims::Vulkan)) {
    if is_child() {
        return run_child(|| body(&shims::Vulkan::interpose()));
    }
    modes.iter().for_each(|mode| print!("{}", rerun(&[mode, &[UNVALIDATED, shims::vulkan_variable()][..]].concat())));
}

fn has_images(device: cl_device_id) -> bool {
    get!(u32, clGetDeviceInfo(device, CL_DEVICE_IMAGE_SUPPORT)) == CL_TRUE
}

/// A square image of four unsigned words to a pixel.
fn image(context: cl_context, side: usize) -> Result<cl_mem, cl_int> {
    let mut format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNSIGNED_INT32 };
    create!(clCreateImage2D(context, CL_MEM_READ_WRITE, &raw mut format, side, side, 0, null_mut()))
}
