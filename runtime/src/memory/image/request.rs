//! What the application asks of a new image, and the checks on it.

use clinker_translator::abi::ImageShape;

use super::{Format, Geometry, Image, Pitches};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::memory::{Buffer, Import, MemoryObject};
use crate::sys::*;

/// An image that the application asks for.
pub struct Request {
    pub properties: Vec<cl_mem_properties>,
    pub flags: cl_mem_flags,
    pub format: Format,
    pub geometry: Geometry,
    pub pitches: Pitches,
    pub parent: Option<MemoryObject>,
    pub import: Option<Import>,
}

/// Checks that `device` can hold such an image.
pub(super) fn check_device(device: &Device, format: &Format, geometry: &Geometry, flags: cl_mem_flags) -> Result<()> {
    let limits = device.images().ok_or_else(|| error!(CL_INVALID_OPERATION, "the device has no images"))?;
    ensure!(geometry.fits(limits), CL_INVALID_IMAGE_SIZE, "the image is past the device's largest size");
    let can = format.abilities(limits, geometry.shape);
    let usable = if flags & CL_MEM_WRITE_ONLY == 0 { can.read } else { can.write };
    ensure!(usable, CL_IMAGE_FORMAT_NOT_SUPPORTED, "the device does not support the format for such an image");
    Ok(())
}

impl Request {
    pub(super) fn dma_buf(&self) -> Option<&Import> {
        self.import.as_ref().filter(|import| import.handle.dma_buf().is_some())
    }

    pub(super) fn check_levels(&self, has_host: bool) -> Result<()> {
        let is_linear = has_host || self.dma_buf().is_some() || matches!(self.parent, Some(MemoryObject::Buffer(_)));
        let allowed = !is_linear || self.geometry.levels() == 1;
        ensure!(allowed, CL_INVALID_IMAGE_DESCRIPTOR, "a mipmap takes no host pointer, buffer or dma-buf");
        Ok(())
    }

    /// Checks the pitches, and completes them.
    pub(super) fn complete_pitches(&self, has_memory: bool) -> Result<Pitches> {
        let Self { geometry, pitches, .. } = self;
        let unused = pitches[0] == 0 && (pitches[1] == 0 || !geometry.has_slices());
        ensure!(has_memory || unused, CL_INVALID_IMAGE_DESCRIPTOR, "there are pitches, but no memory that has them");
        geometry.own_pitches(*pitches)
    }

    pub(super) fn pitches_in_buffer(&self, buffer: &Buffer) -> Result<Pitches> {
        let Geometry { shape, texel_bytes, .. } = self.geometry;
        let pitches = self.geometry.buffer_pitches(self.pitches)?;
        // A buffer over shared virtual memory can start at any byte, and a sub-buffer need suit only one device.
        let alignment =
            |device: &Device| if shape == ImageShape::Buffer { device.caps().buffer_alignment() } else { texel_bytes };
        let aligned = buffer.context.devices.iter().all(|device| buffer.origin.is_multiple_of(alignment(device)));
        ensure!(aligned, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the buffer's start is misaligned");
        ensure!(self.geometry.len(pitches) <= buffer.len, CL_INVALID_IMAGE_SIZE, "the image is larger than its buffer");
        Ok(pitches)
    }

    pub(super) fn check_view_of(&self, image: &Image) -> Result<()> {
        let same = self.geometry.shape == ImageShape::Plane
            && (self.geometry.shape, self.geometry.size) == (image.geometry.shape, image.geometry.size)
            && self.geometry.levels() == image.geometry.levels()
            && (self.pitches[0] == 0 || self.pitches[0] == image.pitches[0]);
        ensure!(same, CL_INVALID_IMAGE_DESCRIPTOR, "an image made from another is 2D, and of the same size");
        ensure!(
            self.format.can_view(&image.format),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "the formats are not compatible"
        );
        Ok(())
    }
}
