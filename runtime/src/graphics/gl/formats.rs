//! OpenGL's internal formats that have an OpenCL format.

use crate::error::{Result, error};
use crate::sys::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Format {
    /// It always names a size, though the application may not have.
    pub internal: u32,
    pub named: u32,
    /// The format and the type with which OpenGL transfers texels unchanged.
    pub transfer: (u32, u32),
    pub opencl: (cl_channel_order, cl_channel_type),
    pub texel_bytes: u64,
}

/// Each order with its number of channels, and OpenGL's transfer formats for it: plain, and of integers.
const ORDERS: [(cl_channel_order, u64, [u32; 2]); 3] =
    [(CL_R, 1, [0x1903, 0x8D94]), (CL_RG, 2, [0x8227, 0x8228]), (CL_RGBA, 4, [RGBA, 0x8D99])];

/// Each type with its size, whether it is an integer, OpenGL's type, and the internal format for each of [`ORDERS`].
const TYPES: [(cl_channel_type, u64, bool, u32, [u32; 3]); 12] = [
    (CL_UNORM_INT8, 1, false, 0x1401, [0x8229, 0x822B, RGBA8]),
    (CL_UNORM_INT16, 2, false, 0x1403, [0x822A, 0x822C, 0x805B]),
    (CL_SNORM_INT8, 1, false, 0x1400, [0x8F94, 0x8F95, 0x8F97]),
    (CL_SNORM_INT16, 2, false, 0x1402, [0x8F98, 0x8F99, 0x8F9B]),
    (CL_HALF_FLOAT, 2, false, 0x140B, [0x822D, 0x822F, 0x881A]),
    (CL_FLOAT, 4, false, 0x1406, [0x822E, 0x8230, 0x8814]),
    (CL_SIGNED_INT8, 1, true, 0x1400, [0x8231, 0x8237, 0x8D8E]),
    (CL_SIGNED_INT16, 2, true, 0x1402, [0x8233, 0x8239, 0x8D88]),
    (CL_SIGNED_INT32, 4, true, 0x1404, [0x8235, 0x823B, 0x8D82]),
    (CL_UNSIGNED_INT8, 1, true, 0x1401, [0x8232, 0x8238, 0x8D7C]),
    (CL_UNSIGNED_INT16, 2, true, 0x1403, [0x8234, 0x823A, 0x8D76]),
    (CL_UNSIGNED_INT32, 4, true, 0x1405, [0x8236, 0x823C, 0x8D70]),
];

const RGBA: u32 = 0x1908;
const BGRA: u32 = 0x80E1;
const RGBA8: u32 = 0x8058;
const SRGB8_ALPHA8: u32 = 0x8C43;

#[allow(non_upper_case_globals, reason = "OpenCL spells a constant with `sRGBA`")]
impl Format {
    /// `red_bits` is what the driver chose, for a format that names no size. 4 is OpenGL 1.0's name for RGBA.
    pub fn new(internal: u32, red_bits: i32) -> Result<Self> {
        let stored = match internal {
            RGBA | BGRA | 4 if red_bits == 8 => RGBA8,
            SRGB8_ALPHA8 => RGBA8,
            sized => sized,
        };
        let format = TYPES.into_iter().find_map(|(channel_type, bytes, is_integer, transfer_type, internals)| {
            let (order, channels, transfers) = ORDERS[internals.iter().position(|&known| known == stored)?];
            Some(Self {
                internal: if internal == SRGB8_ALPHA8 { internal } else { stored },
                named: internal,
                transfer: (transfers[usize::from(is_integer)], transfer_type),
                opencl: (if internal == SRGB8_ALPHA8 { CL_sRGBA } else { order }, channel_type),
                texel_bytes: bytes * channels,
            })
        });
        format.ok_or_else(|| {
            error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, format!("OpenGL's format {internal:#x} has no OpenCL format"))
        })
    }

    /// Drivers may clamp what they read from a framebuffer to zero.
    pub fn survives_framebuffers(&self) -> bool {
        ![CL_SNORM_INT8, CL_SNORM_INT16].contains(&self.opencl.1)
    }

    /// Whether OpenGL ES transfers it both ways, from a framebuffer that it would rather read as `preferred`.
    pub fn suits_embedded(&self, preferred: (u32, u32)) -> bool {
        let always =
            matches!(self.opencl, (CL_RGBA | CL_sRGBA, CL_UNORM_INT8 | CL_FLOAT | CL_SIGNED_INT32 | CL_UNSIGNED_INT32));
        self.named != BGRA && (always || self.transfer == preferred)
    }
}
