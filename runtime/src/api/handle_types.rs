//! The types of handle through which other programs share memory and semaphores.

use smallvec::SmallVec;

use super::prelude::*;
use crate::device::Device;
use crate::os::NtHandle;
use crate::vk::{Feature, Handle, SemaphoreExport};

/// `opencl-sys` lacks the first, and has a sync file's number for the second.
const MEMORY_NAME: u32 = 0x2069;
const SEMAPHORE_NAME: u32 = 0x2068;

/// What the value of a property is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Descriptor,
    DmaBuf,
    SyncFile,
    Nt,
    Global,
    Name,
}

#[derive(Clone, Copy)]
pub(super) struct HandleType {
    /// OpenCL's number for it, which is also the name of its property.
    pub number: u32,
    pub form: Form,
    needs: Feature,
}

const fn row(number: u32, form: Form, needs: Feature) -> HandleType {
    HandleType { number, form, needs }
}

pub(super) const MEMORY: &[HandleType] = &[
    row(CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR, Form::DmaBuf, Feature::DmaBufs),
    row(CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, Form::Descriptor, Feature::MemoryDescriptors),
    row(CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KHR, Form::Nt, Feature::MemoryNtHandles),
    row(CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_WIN32_KMT_KHR, Form::Global, Feature::MemoryGlobalHandles),
    row(MEMORY_NAME, Form::Name, Feature::MemoryNtHandles),
];

pub(super) const SEMAPHORES: &[HandleType] = &[
    row(CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR, Form::Descriptor, Feature::SemaphoreDescriptors),
    row(CL_SEMAPHORE_HANDLE_SYNC_FD_KHR, Form::SyncFile, Feature::SyncFiles),
    row(CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KHR, Form::Nt, Feature::SemaphoreNtHandles),
    row(CL_SEMAPHORE_HANDLE_OPAQUE_WIN32_KMT_KHR, Form::Global, Feature::SemaphoreGlobalHandles),
    row(SEMAPHORE_NAME, Form::Name, Feature::SemaphoreNtHandles),
];

/// The names of the properties of `types`, and `others`. Windows's are unknown elsewhere.
pub(super) fn property_names(types: &[HandleType], others: &[u32]) -> SmallVec<[u32; 8]> {
    let known = types.iter().filter(|kind| cfg!(windows) || !kind.is_of_windows());
    known.map(|kind| kind.number).chain(others.iter().copied()).collect()
}

pub(super) fn on_device(types: &[HandleType], device: &Device) -> impl Iterator<Item = HandleType> {
    types.iter().copied().filter(|kind| kind.is_on(device))
}

impl HandleType {
    pub fn is_on(self, device: &Device) -> bool {
        device.caps().features.has(self.needs)
    }

    pub fn is_of_windows(self) -> bool {
        matches!(self.form, Form::Nt | Form::Global | Form::Name)
    }

    /// How Vulkan is to export a semaphore of this type. Our own sync files need no semaphore until then, and OpenCL
    /// has no way to give one a name.
    pub fn export(self) -> Option<SemaphoreExport> {
        match self.form {
            Form::Descriptor => Some(SemaphoreExport::Descriptor),
            Form::Nt => Some(SemaphoreExport::Nt),
            Form::Global => Some(SemaphoreExport::Global),
            Form::DmaBuf | Form::SyncFile | Form::Name => None,
        }
    }

    /// What Vulkan is to import for this value of the property. A sync file is left to the host.
    ///
    /// # Safety
    /// The value of a name is null, or points at UTF-16 that ends with a zero.
    pub unsafe fn read(self, value: cl_properties) -> Result<Option<Handle>> {
        ensure!(value != 0 || !self.is_of_windows(), CL_INVALID_PROPERTY, "the handle is null");
        Ok(Some(match self.form {
            Form::SyncFile => return Ok(None),
            Form::Descriptor => Handle::Descriptor(value as i32),
            Form::DmaBuf => Handle::DmaBuf(value as i32),
            Form::Global => Handle::Global(value as isize),
            Form::Nt => {
                ensure!(NtHandle::is_open(value as isize), CL_INVALID_PROPERTY, "the handle is not open");
                Handle::Nt(value as isize)
            }
            Form::Name => {
                let start = std::ptr::with_exposed_provenance::<u16>(value as usize);
                // SAFETY: by this function's contract, and nothing is read past the zero.
                let units = (0..).map(|at| unsafe { start.add(at).read_unaligned() });
                Handle::Name(units.take_while(|&unit| unit != 0).chain([0]).collect())
            }
        }))
    }
}
