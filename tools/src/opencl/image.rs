//! Images, which move to and from the host as a whole.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use bytemuck::Pod;
use opencl_sys::*;
use serde::{Deserialize, Serialize};

use super::{Buffer, Handle, Queue, check, create};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Layout {
    pub shape: cl_mem_object_type,
    /// The order of the channels, and their type.
    pub format: [u32; 2],
    pub texel_bytes: usize,
    /// The last is the depth, or the layers of a 2D array.
    pub size: [usize; 3],
}

impl Layout {
    pub fn bytes(&self) -> usize {
        self.texel_bytes * self.size.iter().product::<usize>()
    }
}

pub struct Image {
    pub(super) handle: Handle,
    region: [usize; 3],
    bytes: usize,
}

impl Image {
    fn check_length<T>(&self, texels: &[T]) -> Result<()> {
        ensure!(size_of_val(texels) == self.bytes, "the texels do not match the image");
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

    /// The orders and types that kernels can read, and can write, in a 2D image.
    pub fn image_formats(&self) -> Result<Vec<[u32; 2]>> {
        let (list, mut formats, mut count) = (self.device.api.clGetSupportedImageFormats, vec![[0; 2]; 512], 0);
        // SAFETY: the context is live, and there is room for as many formats, of two words each, as it is told.
        check("clGetSupportedImageFormats", unsafe {
            list(
                self.context,
                CL_MEM_READ_WRITE,
                CL_MEM_OBJECT_IMAGE2D,
                512,
                formats.as_mut_ptr().cast(),
                &raw mut count,
            )
        })?;
        formats.truncate(count as usize);
        Ok(formats)
    }

    /// Of four normalised bytes to a pixel.
    pub fn image(&self, [width, height]: [usize; 2]) -> Result<Image> {
        let (shape, format) = (CL_MEM_OBJECT_IMAGE2D, [CL_RGBA, CL_UNORM_INT8]);
        self.image_with(Layout { shape, format, texel_bytes: 4, size: [width, height, 1] })
    }

    pub fn image_with(&self, layout: Layout) -> Result<Image> {
        let [width, height, depth] = layout.size;
        let format =
            cl_image_format { image_channel_order: layout.format[0], image_channel_data_type: layout.format[1] };
        let description = cl_image_desc {
            image_type: layout.shape,
            image_width: width,
            image_height: height,
            image_depth: depth,
            image_array_size: depth,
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
        Ok(Image { handle, region: layout.size, bytes: layout.bytes() })
    }

    pub fn write_image<T: Pod>(&self, image: &Image, from: &[T]) -> Result<()> {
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

    pub fn read_image<T: Pod>(&self, image: &Image, to: &mut [T]) -> Result<()> {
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
