//! Sharing with other programs through file descriptors: what the driver allows, and semaphores.

use ash::vk;

use super::{Error, Gpu, Result};

pub(super) const MEMORY_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const SEMAPHORE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
const DMA_BUF: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;
const SYNC_FILE: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::SYNC_FD;

/// Memory that another program has exported.
#[derive(Clone, Copy)]
pub struct MemoryFile {
    pub descriptor: i32,
    /// Otherwise it is opaque, and from the same driver.
    pub is_dma_buf: bool,
}

impl MemoryFile {
    pub(super) fn kind(self) -> vk::ExternalMemoryHandleTypeFlags {
        if self.is_dma_buf { DMA_BUF } else { MEMORY_FD }
    }

    /// The bits of the memory types that it may be imported as. Vulkan does not tell those of an opaque one.
    pub(super) fn memory_types(self, gpu: &Gpu) -> Result<u32> {
        let mut found = vk::MemoryFdPropertiesKHR::default().memory_type_bits(!0);
        if self.is_dma_buf {
            let functions = ash::khr::external_memory_fd::Device::new(gpu.instance, &gpu.device);
            // SAFETY: the extension is enabled, and the driver checks the descriptor.
            unsafe { functions.get_memory_fd_properties(DMA_BUF, self.descriptor, &mut found) }?;
        }
        Ok(found.memory_type_bits)
    }
}

/// The device has `VK_EXT_external_memory_dma_buf`.
pub(super) fn imports_dma_bufs(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    memory_features(instance, physical, DMA_BUF).contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
}

/// The device has `VK_KHR_external_memory_fd`.
pub(super) fn imports_memory(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    memory_features(instance, physical, MEMORY_FD).contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
}

/// The device has `VK_EXT_external_memory_host`, which need not serve buffers.
pub(super) fn imports_host_memory(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    memory_features(instance, physical, super::memory::HOST_MEMORY).contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
}

/// The device has `VK_KHR_external_memory_fd`. This is for allocations that are not dedicated to their buffer.
pub(super) fn exports_memory(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    use vk::ExternalMemoryFeatureFlags as Can;
    memory_features(instance, physical, MEMORY_FD) & (Can::EXPORTABLE | Can::DEDICATED_ONLY) == Can::EXPORTABLE
}

fn memory_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    kind: vk::ExternalMemoryHandleTypeFlags,
) -> vk::ExternalMemoryFeatureFlags {
    let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(super::memory::USAGE).handle_type(kind);
    let mut found = vk::ExternalBufferProperties::default();
    // SAFETY: the device belongs to the instance.
    unsafe { instance.get_physical_device_external_buffer_properties(physical, &info, &mut found) };
    found.external_memory_properties.external_memory_features
}

/// Fails unless an image like that of `info` can have imported memory.
pub(super) fn check_image_import(gpu: &Gpu, info: &vk::ImageCreateInfo<'_>) -> Result<()> {
    let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(MEMORY_FD);
    let wanted = vk::PhysicalDeviceImageFormatInfo2::default()
        .format(info.format)
        .ty(info.image_type)
        .tiling(info.tiling)
        .usage(info.usage)
        .flags(info.flags)
        .push_next(&mut handle);
    let mut found = vk::ExternalImageFormatProperties::default();
    let mut all = vk::ImageFormatProperties2::default().push_next(&mut found);
    // SAFETY: the device belongs to the instance.
    unsafe { gpu.instance.get_physical_device_image_format_properties2(gpu.physical, &wanted, &mut all) }?;
    let can = found.external_memory_properties.external_memory_features;
    let refusal = Error::Driver(vk::Result::ERROR_FORMAT_NOT_SUPPORTED);
    can.contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE).then_some(()).ok_or(refusal)
}

/// The device has `VK_KHR_external_semaphore_fd`.
pub(super) fn shares_semaphores(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    use vk::ExternalSemaphoreFeatureFlags as Can;
    semaphore_features(instance, physical, SEMAPHORE_FD).contains(Can::IMPORTABLE | Can::EXPORTABLE)
}

/// The device has `VK_KHR_external_semaphore_fd`.
pub(super) fn exports_sync_files(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    semaphore_features(instance, physical, SYNC_FILE).contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE)
}

fn semaphore_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    kind: vk::ExternalSemaphoreHandleTypeFlags,
) -> vk::ExternalSemaphoreFeatureFlags {
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(kind);
    let mut found = vk::ExternalSemaphoreProperties::default();
    // SAFETY: the device belongs to the instance.
    unsafe { instance.get_physical_device_external_semaphore_properties(physical, &info, &mut found) };
    found.external_semaphore_features
}

/// A binary semaphore that another program shares. The caller keeps it alive until the device has finished with it.
pub struct SharedSemaphore {
    gpu: &'static Gpu,
    pub(super) handle: vk::Semaphore,
    kind: vk::ExternalSemaphoreHandleTypeFlags,
}

impl SharedSemaphore {
    /// With a `descriptor`, which the driver then owns, it is that semaphore; without, a new one to export.
    pub fn new(gpu: &'static Gpu, descriptor: Option<i32>) -> Result<Self> {
        Self::of_kind(gpu, SEMAPHORE_FD, descriptor)
    }

    /// One to export as a sync file, once and after its signal has been submitted.
    pub fn for_sync_file(gpu: &'static Gpu) -> Result<Self> {
        Self::of_kind(gpu, SYNC_FILE, None)
    }

    fn of_kind(gpu: &'static Gpu, kind: vk::ExternalSemaphoreHandleTypeFlags, descriptor: Option<i32>) -> Result<Self> {
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(kind);
        let info = vk::SemaphoreCreateInfo::default();
        let info = if descriptor.is_none() { info.push_next(&mut export) } else { info };
        // SAFETY: `info` is complete.
        let this = Self { gpu, handle: unsafe { gpu.device.create_semaphore(&info, None) }?, kind };
        if let Some(fd) = descriptor {
            let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(this.handle).handle_type(kind).fd(fd);
            // SAFETY: the extension is enabled, and nothing uses the semaphore yet.
            unsafe { gpu.semaphore_descriptors.import_semaphore_fd(&info) }?;
        }
        Ok(this)
    }

    /// A new descriptor, which the caller owns.
    pub fn export(&self) -> Result<i32> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.handle).handle_type(self.kind);
        // SAFETY: the extension is enabled, and callers export only what was made for it.
        Ok(unsafe { self.gpu.semaphore_descriptors.get_semaphore_fd(&info) }?)
    }
}

impl Drop for SharedSemaphore {
    fn drop(&mut self) {
        if !crate::os::exit::has_begun() {
            // SAFETY: the device has finished with it, by this type's contract.
            unsafe { self.gpu.device.destroy_semaphore(self.handle, None) }
        }
    }
}
