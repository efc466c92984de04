//! Square 2D images of four normalised bytes to a pixel.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};

use super::{CL_MEM_READ_WRITE, CL_TRUE, Handle, Queue, check, create};

const CL_DEVICE_IMAGE_SUPPORT: u32 = 0x1016;
const CL_RGBA: u32 = 0x10B5;
const CL_UNORM_INT8: u32 = 0x10D2;
const CL_MEM_OBJECT_IMAGE2D: u32 = 0x10F1;

/// `cl_image_desc`
#[repr(C)]
pub(super) struct Description {
    kind: u32,
    size: [usize; 3],
    layers: usize,
    pitches: [usize; 2],
    mip_levels: u32,
    samples: u32,
    memory: Handle,
}

pub struct Image {
    pub(super) handle: Handle,
    region: [usize; 3],
}

impl Image {
    fn check_length(&self, pixels: &[[u8; 4]]) -> Result<()> {
        ensure!(pixels.len() == self.region[0] * self.region[1], "the pixels do not match the image");
        Ok(())
    }
}

impl Queue {
    pub fn has_images(&self) -> Result<bool> {
        Ok(self.device.info(CL_DEVICE_IMAGE_SUPPORT)?.iter().any(|&byte| byte != 0))
    }

    pub fn image(&self, side: usize) -> Result<Image> {
        let (kind, size, format) = (CL_MEM_OBJECT_IMAGE2D, [side, side, 1], [CL_RGBA, CL_UNORM_INT8]);
        let description =
            Description { kind, size, layers: 0, pitches: [0; 2], mip_levels: 0, samples: 0, memory: null_mut() };
        // SAFETY: the context is live, and no host pointer is passed.
        let handle = create("clCreateImage", |status| unsafe {
            (self.device.api.clCreateImage)(self.context, CL_MEM_READ_WRITE, &format, &description, null(), status)
        })?;
        Ok(Image { handle, region: size })
    }

    pub fn write_image(&self, image: &Image, from: &[[u8; 4]]) -> Result<()> {
        image.check_length(from)?;
        let (write, from) = (self.device.api.clEnqueueWriteImage, from.as_ptr().cast());
        // SAFETY: the slice covers the image, and the call blocks.
        let status =
            unsafe { write(self.handle, image.handle, CL_TRUE, &[0; 3], &image.region, 0, 0, from, 0, null(), null()) };
        check("clEnqueueWriteImage", status)
    }

    pub fn read_image(&self, image: &Image, to: &mut [[u8; 4]]) -> Result<()> {
        image.check_length(to)?;
        let (read, to) = (self.device.api.clEnqueueReadImage, to.as_mut_ptr().cast());
        // SAFETY: the slice covers the image, and the call blocks.
        let status =
            unsafe { read(self.handle, image.handle, CL_TRUE, &[0; 3], &image.region, 0, 0, to, 0, null(), null()) };
        check("clEnqueueReadImage", status)
    }
}
