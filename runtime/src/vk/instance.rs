//! The process's one Vulkan instance, and its physical devices.
//!
//! Only a fork destroys it: at exit the driver may be gone before the application's last release.

use std::ffi::{CStr, c_void};
use std::path::Path;

use ash::{ext, khr, vk};
use parking_lot::Mutex;

use super::Capabilities;
use super::features::Features;
use super::version::{self, Version};
use crate::config;

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// Each is enabled where the loader has it. A device of Vulkan 1.0 needs the first four, whatever the loader's version.
const EXTENSIONS: [&CStr; 5] = [
    khr::get_physical_device_properties2::NAME,
    khr::device_group_creation::NAME,
    khr::external_memory_capabilities::NAME,
    khr::external_semaphore_capabilities::NAME,
    khr::portability_enumeration::NAME,
];

static INSTANCE: Mutex<Option<&'static Instance>> = Mutex::new(None);

struct Instance {
    entry: ash::Entry,
    raw: ash::Instance,
    /// No device is used as more than Vulkan 1 and this.
    highest_minor: u32,
    devices: Vec<vk::PhysicalDevice>,
    /// Null without validation.
    messenger: vk::DebugUtilsMessengerEXT,
}

/// The best device of an instance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Offer {
    Nothing,
    /// It is kept so that the log can say why.
    Unusable,
    Cpu,
    Gpu,
}

impl Instance {
    fn features(&self, physical: vk::PhysicalDevice) -> Result<Features, &'static str> {
        Features::query(&self.raw, physical, Version::query(&self.raw, physical, self.highest_minor))
    }

    fn offer(&self) -> Offer {
        let of_device = |&physical: &vk::PhysicalDevice| {
            // SAFETY: the device belongs to the instance.
            match unsafe { self.raw.get_physical_device_properties(physical) }.device_type {
                _ if self.features(physical).is_err() => Offer::Unusable,
                vk::PhysicalDeviceType::CPU => Offer::Cpu,
                _ => Offer::Gpu,
            }
        };
        self.devices.iter().map(of_device).max().unwrap_or(Offer::Nothing)
    }

    /// It has no logical device, and is never used again.
    fn destroy(&self) {
        // SAFETY: by this function's contract; the messenger is the instance's last child.
        unsafe {
            if self.messenger != vk::DebugUtilsMessengerEXT::null() {
                let debug = ext::debug_utils::Instance::new(&self.entry, &self.raw);
                debug.destroy_debug_utils_messenger(self.messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

/// A physical device that can run Clinker.
#[derive(Clone)]
pub struct Adapter {
    /// Its place among the physical devices. A handle would not outlive a fork.
    position: usize,
    pub caps: Capabilities,
}

impl Adapter {
    /// Finds the physical device, in a new instance if a fork has closed the one that listed it.
    pub(super) fn locate(&self) -> super::Result<(&'static ash::Instance, vk::PhysicalDevice)> {
        let gone = super::Error::Driver(vk::Result::ERROR_INITIALIZATION_FAILED);
        let Instance { raw: instance, devices, .. } = open().inspect_err(|why| config::log(why)).map_err(|_| gone)?;
        let is_same = |&physical: &vk::PhysicalDevice| {
            let mut ids = vk::PhysicalDeviceIDProperties::default();
            let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
            // SAFETY: the device belongs to the instance, and a driver skips a structure that it does not know.
            unsafe { instance.get_physical_device_properties2(physical, &mut all) };
            (ids.device_uuid, ids.driver_uuid) == (self.caps.device_uuid, self.caps.driver_uuid)
        };
        Ok((instance, devices.get(self.position).into_iter().chain(devices).copied().find(is_same).ok_or(gone)?))
    }
}

fn open() -> Result<&'static Instance, String> {
    match &mut *INSTANCE.lock() {
        Some(instance) => Ok(instance),
        empty => Ok(empty.insert(Box::leak(Box::new(choose_instance()?)))),
    }
}

/// Every logical device has been closed.
pub fn close() {
    let instance = INSTANCE.lock().take();
    instance.into_iter().for_each(Instance::destroy);
}

/// Lists the usable devices. The log says why any other was left out.
pub fn adapters() -> Vec<Adapter> {
    #[cfg(any(windows, target_os = "macos"))]
    crate::os::exit::stay_loaded();
    super::features::check_masks();
    let all @ Instance { entry, raw: instance, devices, .. } = match open() {
        Ok(instance) => instance,
        Err(reason) if config::get().validate => {
            config::say(format_args!("CLINKER_VALIDATE is set, but {reason}"));
            return Vec::new();
        }
        Err(reason) => {
            config::log(reason);
            return Vec::new();
        }
    };
    let describe = |physical, position| {
        let caps = Capabilities::query(entry, instance, physical, all.features(physical)?)?;
        Ok(Adapter { position, caps })
    };
    let skip = |physical, reason: &&str| {
        // SAFETY: the device belongs to the instance.
        let properties = unsafe { instance.get_physical_device_properties(physical) };
        config::log(format_args!("skipping {:?}: {reason}", properties.device_name_as_c_str().unwrap_or_default()));
    };
    let usable = |(physical, position)| describe(physical, position).inspect_err(|why| skip(physical, why)).ok();
    devices.iter().copied().zip(0..).filter_map(usable).collect()
}

/// Of the first loader that has a usable GPU, or else of the first that has the most to offer. In Termux, the one that
/// knows the phone's driver comes after one that may have only lavapipe.
fn choose_instance() -> Result<Instance, String> {
    let loaders = &config::get().vulkan_loaders;
    if let [only] = &loaders[..] {
        return create_instance(load(only)?);
    }
    let (mut best, mut not_loaded, mut not_started) = (None, None, None);
    for path in loaders {
        let Ok(entry) = load(path).map_err(|why| not_loaded.get_or_insert(why)) else { continue };
        // A driver that has started may have left threads or exit handlers behind.
        std::mem::forget(entry.clone());
        let Ok(instance) = create_instance(entry).map_err(|why| not_started.get_or_insert(why)) else { continue };
        let offer = instance.offer();
        if best.as_ref().is_some_and(|&(most, _, _)| most >= offer) {
            instance.destroy();
        } else if let Some((_, _, worse)) = best.replace((offer, path, instance)) {
            worse.destroy();
        }
        if offer == Offer::Gpu {
            break;
        }
    }
    let (_, path, instance) = best.ok_or_else(|| not_started.or(not_loaded).unwrap_or_default())?;
    config::log(format_args!("using the loader {}", path.display()));
    Ok(instance)
}

fn load(path: &Path) -> Result<ash::Entry, String> {
    // SAFETY: loading a Vulkan loader runs only its own initialisers.
    unsafe { ash::Entry::load_from(path) }.map_err(|error| format!("there is no Vulkan loader: {error}"))
}

fn create_instance(entry: ash::Entry) -> Result<Instance, String> {
    let highest_minor = version::highest_minor(&entry);
    let api_version = vk::make_api_version(0, 1, highest_minor, 0);
    let application = vk::ApplicationInfo::default().engine_name(c"Clinker").api_version(api_version);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);

    // SAFETY: the function takes nothing of ours.
    let listed = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
    let is_listed = |name: &CStr| listed.iter().any(|item| item.extension_name_as_c_str() == Ok(name));
    let mut extensions: Vec<_> = EXTENSIONS.into_iter().filter(|name| is_listed(name)).map(CStr::as_ptr).collect();
    if is_listed(khr::portability_enumeration::NAME) {
        info = info.flags(vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR);
    }

    let validate = config::get().validate;
    let layers = [VALIDATION_LAYER.as_ptr()];
    let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
    let mut validation = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
    if validate {
        extensions.extend([ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()]);
        info = info.enabled_layer_names(&layers).push_next(&mut validation);
    }
    let info = info.enabled_extension_names(&extensions);
    // SAFETY: `info` points only at locals that outlive the call.
    let instance = unsafe { entry.create_instance(&info, None) }.map_err(|result| match result {
        vk::Result::ERROR_LAYER_NOT_PRESENT => "the Vulkan validation layers could not be loaded".to_owned(),
        other => format!("no Vulkan driver answered: {other:?}"),
    })?;
    // SAFETY: the instance is live, and a promoted function has the signature of its extension's.
    let instance = unsafe {
        let find = |name: &CStr| entry.get_instance_proc_addr(instance.handle(), name.as_ptr());
        ash::Instance::load_with(|name| version::find_function(name, find), instance.handle())
    };
    let mut messenger = vk::DebugUtilsMessengerEXT::null();
    if validate {
        use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
            .pfn_user_callback(Some(abort_with_message));
        let debug = ext::debug_utils::Instance::new(&entry, &instance);
        // SAFETY: the extension was enabled above, and the callback is static.
        messenger = unsafe { debug.create_debug_utils_messenger(&info, None) }
            .map_err(|result| format!("validation messages cannot be received: {result:?}"))?;
    }
    // SAFETY: the instance is live.
    let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
    Ok(Instance { entry, raw: instance, highest_minor, devices, messenger })
}

unsafe extern "system" fn abort_with_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes valid callback data.
    let message = unsafe { (*data).message_as_c_str() }.unwrap_or_default();
    config::say(format_args!("Vulkan validation: {}", message.to_string_lossy()));
    std::process::abort()
}
