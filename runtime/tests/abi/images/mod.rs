//! Images and samplers.

mod bad_input;
mod commands;
mod formats;
mod from_buffers;
mod launches;
mod mipmaps;
mod sampling;

use bytemuck::Pod;

use crate::harness::*;

pub const LINE: cl_mem_object_type = CL_MEM_OBJECT_IMAGE1D;
pub const LINE_BUFFER: cl_mem_object_type = CL_MEM_OBJECT_IMAGE1D_BUFFER;
pub const LINES: cl_mem_object_type = CL_MEM_OBJECT_IMAGE1D_ARRAY;
pub const PLANE: cl_mem_object_type = CL_MEM_OBJECT_IMAGE2D;
pub const PLANES: cl_mem_object_type = CL_MEM_OBJECT_IMAGE2D_ARRAY;
pub const VOLUME: cl_mem_object_type = CL_MEM_OBJECT_IMAGE3D;

/// A channel order and a channel type.
pub type Format = [u32; 2];
pub const WORDS: Format = [CL_R, CL_UNSIGNED_INT32];
pub const ORIGIN: [usize; 3] = [0; 3];

/// `size` is in the coordinates of commands.
pub fn description(image_type: cl_mem_object_type, size: [usize; 3]) -> cl_image_desc {
    cl_image_desc {
        image_type,
        image_width: size[0],
        image_height: size[1],
        image_depth: size[2],
        image_array_size: size[if image_type == LINES { 1 } else { 2 }],
        image_row_pitch: 0,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    }
}

impl Session {
    pub fn try_image(
        &self,
        flags: cl_mem_flags,
        format: Format,
        shape: cl_image_desc,
        host: *mut c_void,
    ) -> Result<cl_mem, cl_int> {
        create!(clCreateImage(self.context, flags, format.as_ptr().cast(), &shape, host))
    }

    pub fn image<T: Pod>(&self, kind: cl_mem_object_type, format: Format, size: [usize; 3], texels: &[T]) -> cl_mem {
        let (shape, host) = (description(kind, size), texels.as_ptr().cast_mut().cast());
        match kind {
            LINE_BUFFER => {
                self.try_image(0, format, cl_image_desc { buffer: self.buffer(texels), ..shape }, null_mut())
            }
            _ => self.try_image(CL_MEM_COPY_HOST_PTR, format, shape, host),
        }
        .unwrap()
    }

    pub fn read_image<T: Pod>(&self, image: cl_mem, size: [usize; 3]) -> Vec<T> {
        let bytes = size.iter().product::<usize>() * get!(usize, clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE));
        let mut texels = vec![T::zeroed(); bytes / size_of::<T>()];
        let host = texels.as_mut_ptr().cast();
        ok!(clEnqueueReadImage(
            self.queue,
            image,
            CL_TRUE,
            ORIGIN.as_ptr(),
            size.as_ptr(),
            0,
            0,
            host,
            0,
            null(),
            null_mut()
        ));
        texels
    }

    pub fn formats(&self, flags: cl_mem_flags, kind: cl_mem_object_type) -> Vec<Format> {
        let mut count = 0;
        ok!(clGetSupportedImageFormats(self.context, flags, kind, 0, null_mut(), &mut count));
        let mut formats = vec![[0; 2]; count as usize];
        ok!(clGetSupportedImageFormats(self.context, flags, kind, count, formats.as_mut_ptr().cast(), null_mut()));
        formats
    }
}

/// The OpenCL C type of an image, and the lanes of an `int4` or `float4` that are its coordinates.
pub fn spelling(kind: cl_mem_object_type) -> (&'static str, &'static str) {
    match kind {
        LINE => ("image1d_t", "x"),
        LINE_BUFFER => ("image1d_buffer_t", "x"),
        LINES => ("image1d_array_t", "xy"),
        PLANE => ("image2d_t", "xy"),
        PLANES => ("image2d_array_t", "xyzw"),
        _ => ("image3d_t", "xyzw"),
    }
}

/// The coordinates of a box, row by row.
pub fn positions([width, height, depth]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..width * height * depth).map(move |at| [at % width, at / width % height, at / width / height])
}
