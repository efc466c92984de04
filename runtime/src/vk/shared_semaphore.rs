//! Semaphores that another program shares.

use ash::khr;
use ash::vk::{self, ExternalSemaphoreHandleTypeFlags as Kind};
use parking_lot::Mutex;

use super::external::{Handle, RawHandle};
use super::{Error, Gpu, Result};
use crate::os::NtHandle;

#[derive(Clone, Copy)]
pub enum SemaphoreExport {
    Descriptor,
    /// Once, and after its signal has been submitted.
    SyncFile,
    Nt,
    Global,
}

/// A binary semaphore. The caller keeps it alive until the device has finished with it.
pub struct SharedSemaphore {
    gpu: &'static Gpu,
    pub(super) handle: vk::Semaphore,
    kind: Kind,
    /// Vulkan gives a semaphore's NT handle only once, so the application gets duplicates of it.
    nt_handle: Mutex<Option<NtHandle>>,
}

impl SharedSemaphore {
    pub fn to_export(gpu: &'static Gpu, how: SemaphoreExport) -> Result<Self> {
        let kind = match how {
            SemaphoreExport::Descriptor => Kind::OPAQUE_FD,
            SemaphoreExport::SyncFile => Kind::SYNC_FD,
            SemaphoreExport::Nt => Kind::OPAQUE_WIN32,
            SemaphoreExport::Global => Kind::OPAQUE_WIN32_KMT,
        };
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(kind);
        Self::new(gpu, kind, &vk::SemaphoreCreateInfo::default().push_next(&mut export))
    }

    pub fn import(gpu: &'static Gpu, handle: &Handle) -> Result<Self> {
        let kind = match handle {
            Handle::Descriptor(_) | Handle::DmaBuf(_) => Kind::OPAQUE_FD,
            Handle::Nt(_) | Handle::Name(_) => Kind::OPAQUE_WIN32,
            Handle::Global(_) => Kind::OPAQUE_WIN32_KMT,
        };
        let this = Self::new(gpu, kind, &vk::SemaphoreCreateInfo::default())?;
        match handle.raw() {
            RawHandle::Descriptor(fd) => {
                let info = vk::ImportSemaphoreFdInfoKHR::default().semaphore(this.handle).handle_type(kind).fd(fd);
                // SAFETY: the extension is enabled, and nothing uses the semaphore yet.
                unsafe { gpu.semaphore_descriptors.import_semaphore_fd(&info) }?;
            }
            RawHandle::Windows(raw, name) => {
                let info = vk::ImportSemaphoreWin32HandleInfoKHR::default().semaphore(this.handle).handle_type(kind);
                // SAFETY: as above, and `handle` holds the name.
                unsafe { this.windows().import_semaphore_win32_handle(&info.handle(raw).name(name)) }?;
            }
        }
        Ok(this)
    }

    fn new(gpu: &'static Gpu, kind: Kind, info: &vk::SemaphoreCreateInfo<'_>) -> Result<Self> {
        // SAFETY: `info` is complete.
        let handle = unsafe { gpu.device.create_semaphore(info, None) }?;
        Ok(Self { gpu, handle, kind, nt_handle: Mutex::default() })
    }

    fn windows(&self) -> khr::external_semaphore_win32::Device {
        khr::external_semaphore_win32::Device::new(self.gpu.instance, &self.gpu.device)
    }

    /// A new descriptor, which the caller owns.
    pub fn export(&self) -> Result<i32> {
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.handle).handle_type(self.kind);
        // SAFETY: the extension is enabled, and callers export only what was made for it.
        Ok(unsafe { self.gpu.semaphore_descriptors.get_semaphore_fd(&info) }?)
    }

    /// A new NT handle, which the caller owns, or the global one, which no one does.
    pub fn export_to_windows(&self) -> Result<isize> {
        let info = vk::SemaphoreGetWin32HandleInfoKHR::default().semaphore(self.handle).handle_type(self.kind);
        // SAFETY: the extension is enabled, and callers export only what was made for it.
        let export = || unsafe { self.windows().get_semaphore_win32_handle(&info) };
        if self.kind != Kind::OPAQUE_WIN32 {
            return Ok(export()?);
        }
        let mut kept = self.nt_handle.lock();
        if kept.is_none() {
            // SAFETY: an exported NT handle is its receiver's to close.
            *kept = Some(unsafe { NtHandle::adopt(export()?) });
        }
        kept.as_ref().and_then(NtHandle::duplicate).ok_or(Error::OutOfHostMemory)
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
