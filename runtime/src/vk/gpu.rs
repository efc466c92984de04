//! A logical device.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;

use ash::{ext, khr, vk};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::memory::{Allocator, Spares};
use super::{Adapter, Capabilities, Result, Sampling};

/// Lives as long as the process, even when it is lost or closed.
pub struct Gpu {
    pub caps: Capabilities,
    pub(super) device: ash::Device,
    pub(super) allocator: Mutex<Allocator>,
    pub(super) allocations: AtomicU32,
    /// The layout of every pipeline without images: push constants and nothing else.
    pub(super) layout: vk::PipelineLayout,
    pub(super) host_import: ext::external_memory_host::Device,
    pub(super) push_descriptors: khr::push_descriptor::Device,
    pub(super) placed_maps: khr::map_memory2::Device,
    pub(super) semaphore_descriptors: khr::external_semaphore_fd::Device,
    pub(super) spares: Spares,
    pub(super) samplers: Mutex<FxHashMap<Sampling, vk::Sampler>>,
    pub(super) instance: &'static ash::Instance,
    pub(super) physical: vk::PhysicalDevice,
    clock: ext::calibrated_timestamps::Device,
    /// Those that compute, and then the one that only copies.
    pub(super) queues: Box<[OnceLock<Mutex<vk::Queue>>]>,
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<&'static Self> {
        let (caps, (instance, physical)) = (&adapter.caps, adapter.locate()?);
        let copying = caps.copy_family.map(|family| (family, 1));
        let families = [(caps.queue_family, caps.real_queue_count)].into_iter().chain(copying);
        let device = caps.features.create_device(instance, physical, families)?;
        let layout = super::pipeline::create_layout(&device, caps, &[])?;
        Ok(Box::leak(Box::new(Self {
            caps: caps.clone(),
            allocator: Mutex::default(),
            allocations: AtomicU32::new(0),
            layout,
            host_import: ext::external_memory_host::Device::new(instance, &device),
            push_descriptors: khr::push_descriptor::Device::new(instance, &device),
            placed_maps: khr::map_memory2::Device::new(instance, &device),
            semaphore_descriptors: khr::external_semaphore_fd::Device::new(instance, &device),
            spares: Spares::default(),
            samplers: Mutex::default(),
            instance,
            physical,
            clock: ext::calibrated_timestamps::Device::new(instance, &device),
            queues: (0..=caps.real_queue_count).map(|_| OnceLock::new()).collect(),
            device,
        })))
    }

    /// Destroys the logical device. Its queues are closed, its objects are gone, and it is never used again.
    pub fn close(&self) {
        self.spares.clear();
        *self.allocator.lock() = Allocator::default();
        // SAFETY: by this function's contract.
        unsafe {
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device.destroy_device(None);
        }
    }

    /// Creates the least of logical devices, and destroys it. See [`clinker_translator::Quirk::RestingClock`].
    pub fn raise_clock(&self) {
        super::journal::note_for_device("raise clock");
        let family = self.caps.copy_family.unwrap_or(self.caps.queue_family);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        // SAFETY: the family is the device's, the instance stays open once there is a context, and nothing uses the device.
        unsafe {
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            self.instance
                .create_device(self.physical, &info, None)
                .iter()
                .for_each(|device| device.destroy_device(None));
        }
    }

    /// The device's timestamp counter, if the host can read it.
    pub fn ticks(&self) -> Option<u64> {
        if !self.caps.calibrated_timestamps {
            return None;
        }
        let domain = [vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE)];
        // SAFETY: the extension is enabled and lists this domain.
        unsafe { self.clock.get_calibrated_timestamps(&domain) }.ok()?.0.first().copied()
    }

    /// How large an image like that of `info` may be.
    pub(super) fn image_limits(&self, info: &vk::ImageCreateInfo<'_>) -> Result<vk::ImageFormatProperties> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        // SAFETY: the device belongs to the instance.
        Ok(unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        }?)
    }
}
