//! 2D images of four normalised bytes to a pixel.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use opencl_sys::*;

use super::{Buffer, Handle, Queue, check, create};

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

    pub fn widest_image(&self) -> Result<usize> {
        Ok(usize::from_ne_bytes(self.device.info(CL_DEVICE_IMAGE2D_MAX_WIDTH)?[..].try_into()?))
    }

    pub fn release_image(&self, image: Image) -> Result<()> {
        self.release(Buffer(image.handle))
    }

    pub fn image(&self, [width, height]: [usize; 2]) -> Result<Image> {
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: CL_UNORM_INT8 };
        let description = cl_image_desc {
            image_type: CL_MEM_OBJECT_IMAGE2D,
            image_width: width,
            image_height: height,
            image_depth: 1,
            image_array_size: 0,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        // SAFETY: the context is live, and no host pointer is passed.
        let handle = create("clCreateImage", |status| unsafe {
            (self.device.api.clCreateImage)(self.context, CL_MEM_READ_WRITE, &format, &description, null_mut(), status)
        })?;
        Ok(Image { handle, region: [width, height, 1] })
    }

    pub fn write_image(&self, image: &Image, from: &[[u8; 4]]) -> Result<()> {
        image.check_length(from)?;
        let (write, from) = (self.device.api.clEnqueueWriteImage, from.as_ptr().cast());
        // SAFETY: the slice covers the image, and the call blocks.
        let status = unsafe {
            write(
                self.handle,
                image.handle,
                CL_TRUE,
                [0; 3].as_ptr(),
                image.region.as_ptr(),
                0,
                0,
                from,
                0,
                null(),
                null_mut(),
            )
        };
        check("clEnqueueWriteImage", status)
    }

    pub fn read_image(&self, image: &Image, to: &mut [[u8; 4]]) -> Result<()> {
        image.check_length(to)?;
        let (read, to) = (self.device.api.clEnqueueReadImage, to.as_mut_ptr().cast());
        // SAFETY: the slice covers the image, and the call blocks.
        let status = unsafe {
            read(
                self.handle,
                image.handle,
                CL_TRUE,
                [0; 3].as_ptr(),
                image.region.as_ptr(),
                0,
                0,
                to,
                0,
                null(),
                null_mut(),
            )
        };
        check("clEnqueueReadImage", status)
    }
}
