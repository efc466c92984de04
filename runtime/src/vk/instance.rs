//! The process's one Vulkan instance, and its physical devices.
//!
//! Only a fork destroys it: at exit the driver may be gone before the application's last release.

use std::ffi::{CStr, c_void};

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
        empty => Ok(empty.insert(Box::leak(Box::new(create_instance()?)))),
    }
}

/// Every logical device has been closed.
pub fn close() {
    let Some(Instance { entry, raw, messenger, .. }) = INSTANCE.lock().take() else { return };
    // SAFETY: the messenger is the instance's last child, and nothing can find the instance any more.
    unsafe {
        if *messenger != vk::DebugUtilsMessengerEXT::null() {
            ext::debug_utils::Instance::new(entry, raw).destroy_debug_utils_messenger(*messenger, None);
        }
        raw.destroy_instance(None);
    }
}

/// Lists the usable devices. The log says why any other was left out.
pub fn adapters() -> Vec<Adapter> {
    #[cfg(windows)]
    crate::os::exit::stay_loaded();
    super::features::check_masks();
    let Instance { entry, raw: instance, highest_minor, devices, .. } = match open() {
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
        let features = Features::query(instance, physical, Version::query(instance, physical, *highest_minor))?;
        let caps = Capabilities::query(entry, instance, physical, features)?;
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

fn create_instance() -> Result<Instance, String> {
    // SAFETY: loading the system's Vulkan loader runs only its own initialisers.
    let entry = unsafe { ash::Entry::load() }.map_err(|error| format!("there is no Vulkan loader: {error}"))?;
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
