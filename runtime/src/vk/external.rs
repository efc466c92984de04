//! Sharing with other programs through file descriptors and Windows's handles: what the driver allows.

use ash::vk::{self, ExternalMemoryHandleTypeFlags as MemoryKind, ExternalSemaphoreHandleTypeFlags as SemaphoreKind};

use super::{Error, Gpu, Result};

pub(super) const MEMORY_FD: MemoryKind = MemoryKind::OPAQUE_FD;
const DMA_BUF: MemoryKind = MemoryKind::DMA_BUF_EXT;

/// What another program has exported. All but a dma-buf are opaque, and from the same driver.
///
/// An import that succeeds gives a descriptor to the driver, but leaves Windows's handles with the application.
pub enum Handle {
    Descriptor(i32),
    DmaBuf(i32),
    Nt(isize),
    /// A global share handle, which holds no reference.
    Global(isize),
    /// Of an NT handle's object, with the final zero.
    Name(Box<[u16]>),
}

/// A [`Handle`] as Vulkan's structures take it.
pub(super) enum RawHandle {
    Descriptor(i32),
    /// One of the two is null.
    Windows(vk::HANDLE, vk::LPCWSTR),
}

impl Handle {
    pub fn dma_buf(&self) -> Option<i32> {
        if let Self::DmaBuf(descriptor) = *self { Some(descriptor) } else { None }
    }

    pub(super) fn raw(&self) -> RawHandle {
        match *self {
            Self::Descriptor(descriptor) | Self::DmaBuf(descriptor) => RawHandle::Descriptor(descriptor),
            Self::Nt(handle) | Self::Global(handle) => RawHandle::Windows(handle, std::ptr::null()),
            Self::Name(ref name) => RawHandle::Windows(0, name.as_ptr()),
        }
    }

    pub(super) fn memory_kind(&self) -> MemoryKind {
        match self {
            Self::Descriptor(_) => MEMORY_FD,
            Self::DmaBuf(_) => DMA_BUF,
            Self::Nt(_) | Self::Name(_) => MemoryKind::OPAQUE_WIN32,
            Self::Global(_) => MemoryKind::OPAQUE_WIN32_KMT,
        }
    }

    /// The bits of the memory types that it may be imported as. Vulkan does not tell those of an opaque one.
    pub(super) fn memory_types(&self, gpu: &Gpu) -> Result<u32> {
        let mut found = vk::MemoryFdPropertiesKHR::default().memory_type_bits(!0);
        if let Some(descriptor) = self.dma_buf() {
            let functions = ash::khr::external_memory_fd::Device::new(gpu.instance, &gpu.device);
            // SAFETY: the extension is enabled, and the driver checks the descriptor.
            unsafe { functions.get_memory_fd_properties(DMA_BUF, descriptor, &mut found) }?;
        }
        Ok(found.memory_type_bits)
    }
}

/// The device has the extension of that kind of handle, which need not serve buffers.
pub(super) fn imports_memory(instance: &ash::Instance, physical: vk::PhysicalDevice, kind: MemoryKind) -> bool {
    memory_features(instance, physical, kind).contains(vk::ExternalMemoryFeatureFlags::IMPORTABLE)
}

/// The device has `VK_KHR_external_memory_fd`. This is for allocations that are not dedicated to their buffer.
pub(super) fn exports_memory(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    use vk::ExternalMemoryFeatureFlags as Can;
    memory_features(instance, physical, MEMORY_FD) & (Can::EXPORTABLE | Can::DEDICATED_ONLY) == Can::EXPORTABLE
}

fn memory_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    kind: MemoryKind,
) -> vk::ExternalMemoryFeatureFlags {
    let info = vk::PhysicalDeviceExternalBufferInfo::default().usage(super::memory::USAGE).handle_type(kind);
    let mut found = vk::ExternalBufferProperties::default();
    // SAFETY: the device belongs to the instance.
    unsafe { instance.get_physical_device_external_buffer_properties(physical, &info, &mut found) };
    found.external_memory_properties.external_memory_features
}

/// Fails unless an image like that of `info` can have imported memory.
pub(super) fn check_image_import(gpu: &Gpu, info: &vk::ImageCreateInfo<'_>, kind: MemoryKind) -> Result<()> {
    let mut handle = vk::PhysicalDeviceExternalImageFormatInfo::default().handle_type(kind);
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

/// The device has the extension of that kind of handle.
pub(super) fn shares_semaphores(instance: &ash::Instance, physical: vk::PhysicalDevice, kind: SemaphoreKind) -> bool {
    use vk::ExternalSemaphoreFeatureFlags as Can;
    semaphore_features(instance, physical, kind).contains(Can::IMPORTABLE | Can::EXPORTABLE)
}

/// The device has `VK_KHR_external_semaphore_fd`.
pub(super) fn exports_sync_files(instance: &ash::Instance, physical: vk::PhysicalDevice) -> bool {
    semaphore_features(instance, physical, SemaphoreKind::SYNC_FD)
        .contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE)
}

fn semaphore_features(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    kind: SemaphoreKind,
) -> vk::ExternalSemaphoreFeatureFlags {
    let info = vk::PhysicalDeviceExternalSemaphoreInfo::default().handle_type(kind);
    let mut found = vk::ExternalSemaphoreProperties::default();
    // SAFETY: the device belongs to the instance.
    unsafe { instance.get_physical_device_external_semaphore_properties(physical, &info, &mut found) };
    found.external_semaphore_features
}
