//! Builds the C libraries that inject faults, and controls the one that stands in for the Vulkan loader.

use std::ffi::{CStr, c_char};
use std::process::Command;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{LazyLock, OnceLock};

use ash::vk;
use libloading::Library;

pub const OUT_OF_HOST_MEMORY: i64 = -1;
pub const OUT_OF_DEVICE_MEMORY: i64 = -2;
pub const DEVICE_LOST: i64 = -4;
/// From a submission on, the device runs nothing, yet signals its semaphores and reports no error.
pub const SILENT_RESET: i64 = -1000;

pub static DISK: LazyLock<String> = LazyLock::new(|| compile("disk_shim", &[]));

pub fn real_loader() -> String {
    let path = Command::new("cc").arg("-print-file-name=libvulkan.so.1").output().unwrap().stdout;
    String::from_utf8(path).unwrap().trim().into()
}

/// The variable that tells a child where the Vulkan shim is.
pub fn vulkan_variable() -> (&'static str, &'static str) {
    static PATH: LazyLock<String> = LazyLock::new(|| {
        let loader = format!("-DLOADER={:?}", real_loader());
        compile("vulkan_shim", &[&loader, "-Wl,-soname,libvulkan.so.1"])
    });
    ("VULKAN_SHIM", &PATH)
}

fn compile(name: &str, options: &[&str]) -> String {
    let source = format!("{}/tests/abi/reliability/{name}.c", env!("CARGO_MANIFEST_DIR"));
    let library = format!("{}/{name}.so", env!("CARGO_TARGET_TMPDIR"));
    let partial = format!("{library}.{}", std::process::id());
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-Wall", "-Werror", &source, "-o", &partial, "-ldl"]).args(options);
    assert!(compiler.status().unwrap().success());
    std::fs::rename(partial, &library).unwrap();
    library
}

/// The structure of type `T` in the chain that starts at the address `first`.
pub fn chained<'a, T: vk::TaggedStructure>(first: usize) -> Option<&'a mut T> {
    let link = unsafe { (first as *const vk::BaseOutStructure<'_>).as_ref() }?;
    if link.s_type == T::STRUCTURE_TYPE {
        Some(unsafe { &mut *(first as *mut T) })
    } else {
        chained(link.p_next as usize)
    }
}

/// Whether `holds` is true of each device of the real driver.
pub fn every_device(holds: impl Fn(&ash::Instance, vk::PhysicalDevice) -> bool) -> bool {
    static VULKAN: LazyLock<(ash::Instance, Vec<vk::PhysicalDevice>)> = LazyLock::new(|| unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
        let instance = entry.create_instance(&vk::InstanceCreateInfo::default(), None).unwrap();
        let devices = instance.enumerate_physical_devices().unwrap();
        (instance, devices)
    });
    VULKAN.1.iter().all(|&device| holds(&VULKAN.0, device))
}

type Watcher = Box<dyn Fn(&str, [usize; 6]) + Send + Sync>;

pub struct Vulkan(&'static Library);

impl Vulkan {
    /// Must come before the first OpenCL call, which then finds a `libvulkan.so.1` already loaded.
    pub fn interpose() -> Self {
        Self(Box::leak(Box::new(unsafe { Library::new(std::env::var("VULKAN_SHIM").unwrap()) }.unwrap())))
    }

    fn variable(&self, name: &str) -> &AtomicI64 {
        unsafe { &**self.0.get::<*const AtomicI64>(name.as_bytes()).unwrap() }
    }

    /// After `calls` more calls that can fail with `result`, the next `count` do.
    pub fn fail(&self, calls: i64, count: i64, result: i64) {
        for (name, value) in [("failure", result), ("failing_calls", count), ("calls_before_failure", calls)] {
            self.variable(name).store(value, SeqCst);
        }
    }

    pub fn stop_failing(&self) {
        self.variable("calls_before_failure").store(-1, SeqCst);
    }

    pub fn has_failed(&self) -> bool {
        self.variable("failures").load(SeqCst) > 0
    }

    /// `watcher` sees the name and the first arguments of each call that the shim knows, after it. Only one can be set.
    pub fn watch(&self, watcher: impl Fn(&str, [usize; 4]) + Send + Sync + 'static) {
        self.watch_in_full(move |name, [a, b, c, d, ..]| watcher(name, [a, b, c, d]));
    }

    /// The same, with more of the arguments.
    pub fn watch_in_full(&self, watcher: impl Fn(&str, [usize; 6]) + Send + Sync + 'static) {
        self.hook::<0>("watcher", Box::new(watcher));
    }

    /// The same, before each call.
    pub fn preview(&self, watcher: impl Fn(&str, [usize; 6]) + Send + Sync + 'static) {
        self.hook::<1>("previewer", Box::new(watcher));
    }

    fn hook<const SLOT: usize>(&self, variable: &str, watcher: Watcher) {
        static WATCHERS: [OnceLock<Watcher>; 2] = [const { OnceLock::new() }; 2];
        extern "C" fn relay<const SLOT: usize>(name: *const c_char, arguments: &[usize; 6]) {
            WATCHERS[SLOT].get().unwrap()(unsafe { CStr::from_ptr(name) }.to_str().unwrap(), *arguments);
        }
        assert!(WATCHERS[SLOT].set(watcher).is_ok());
        self.variable(variable).store(relay::<SLOT> as *const () as i64, SeqCst);
    }

    /// Has every device describe itself otherwise.
    pub fn disguise(&self, change: fn(&mut vk::PhysicalDeviceProperties2<'_>)) {
        self.watch(move |name, [_, properties, ..]| {
            if name == "vkGetPhysicalDeviceProperties2" {
                change(unsafe { &mut *(properties as *mut _) });
            }
        });
    }

    pub fn live_objects(&self) -> i64 {
        self.variable("live_objects").load(SeqCst)
    }
}
