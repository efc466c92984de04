//! The choice among several Vulkan loaders, as Termux and macOS have them.

use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use ash::vk;

use super::{ADD, shims, with_shim};
use crate::harness::*;

#[test]
fn the_first_loader_with_a_gpu_is_taken_or_else_the_first_with_a_cpu() {
    static INSTANCES: AtomicIsize = AtomicIsize::new(0);
    // The shim passes a CPU off as something else, or leaves it. A real GPU is found by the first loader.
    let is_cpu = |instance: &ash::Instance, device| {
        unsafe { instance.get_physical_device_properties(device) }.device_type == vk::PhysicalDeviceType::CPU
    };
    let gpu_comes_late = if is_child() || shims::every_device(is_cpu) { "1" } else { "0" };
    let (shim, other) = (shims::vulkan_variable().1, shims::real_loader());
    let (first, later) = (format!("/missing.so:{shim}:{other}"), format!("/missing.so:{other}:{shim}"));
    let mode = |loaders, kind, taken| [("CLINKER_VULKAN_LOADER", loaders), ("KIND", kind), ("SHIM_IS_TAKEN", taken)];
    let modes = [mode(first.as_str(), "cpu", "1"), mode(&later, "cpu", "0"), mode(&later, "gpu", gpu_comes_late)];
    with_shim(&modes.each_ref().map(|mode| &mode[..]), |vulkan| {
        let is_gpu = std::env::var("KIND").unwrap() == "gpu";
        let is_taken = std::env::var("SHIM_IS_TAKEN").unwrap() == "1";
        vulkan.watch(move |name, [_, properties, ..]| match name {
            "vkCreateInstance" => drop(INSTANCES.fetch_add(1, SeqCst)),
            "vkDestroyInstance" => drop(INSTANCES.fetch_sub(1, SeqCst)),
            "vkGetPhysicalDeviceProperties" if is_gpu => unsafe {
                (*(properties as *mut vk::PhysicalDeviceProperties)).device_type = vk::PhysicalDeviceType::OTHER;
            },
            _ => {}
        });
        let s = Session::new();
        let (kernel, buffer) = (s.kernel(ADD, ""), s.buffer(&[1u32]));
        set(kernel, 0, &buffer);
        set(kernel, 1, &2u32);
        assert_eq!((launch(s.queue, kernel, &[1], None), s.read::<u32>(buffer)), (CL_SUCCESS, vec![3]));
        assert_eq!((vulkan.live_objects() > 0, INSTANCES.load(SeqCst)), (is_taken, is_taken.into()));
    });
}
