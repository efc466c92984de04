//! The one platform.

use std::sync::LazyLock;

use clinker_frontend::Version;

use super::Device;
use super::connection::Hardware;
use crate::header::{Header, Tag};
use crate::{config, vk};

#[repr(C)]
pub struct Platform {
    pub header: Header,
    devices: LazyLock<Vec<Device>>,
}

impl Platform {
    pub fn new() -> Self {
        Self {
            header: Header::new(Tag::Platform),
            devices: LazyLock::new(|| crate::os::fork::list(find_devices, close_devices)),
        }
    }

    /// Starts Vulkan on first use.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// The newest version among the devices.
    pub fn version(&self) -> Version {
        self.devices().iter().map(|device| device.advertised.version).max().unwrap_or(Version::new(3, 0))
    }

    /// The extensions that any device has. Loaders ask this of every platform, so it must not start Vulkan.
    pub fn extensions(&self) -> impl Iterator<Item = (&'static str, u32)> {
        super::advertised::on_every_device()
    }
}

fn close_devices() {
    Hardware::close_all();
    vk::close();
}

fn find_devices() -> Vec<Device> {
    let config = config::get();
    crate::compile::pool::close_driver_first_at_exit();
    let mut adapters = vk::adapters();
    adapters.sort_by_key(|adapter| adapter.caps.kind);
    if !config.devices.is_empty() {
        let rank = |adapter: &vk::Adapter| {
            config.devices.iter().position(|wanted| adapter.caps.name.to_lowercase().contains(wanted))
        };
        for adapter in adapters.iter().filter(|adapter| rank(adapter).is_none()) {
            config::log(format_args!("skipping {:?}: CLINKER_DEVICES does not name it", adapter.caps.name));
        }
        if !adapters.is_empty() && adapters.iter().all(|adapter| rank(adapter).is_none()) {
            config::say(format_args!("`{}` in CLINKER_DEVICES names no device", config.devices.join(",")));
        }
        adapters.retain(|adapter| rank(adapter).is_some());
        adapters.sort_by_key(rank);
    }
    let copies = if config.duplicate_devices { 2 } else { 1 };
    let open = |adapter: vk::Adapter| {
        let name = adapter.caps.name.clone();
        config::log(format_args!("workarounds for {name:?}: {}", adapter.caps.target.quirks));
        Device::new(adapter).inspect_err(|reason| config::log(format_args!("skipping {name:?}: {reason}"))).ok()
    };
    adapters.into_iter().flat_map(|adapter| std::iter::repeat_n(adapter, copies)).filter_map(open).collect()
}
