//! The edge to OpenGL and Direct3D: describing the application's objects, and copying their contents.

#[cfg(windows)]
pub mod direct3d;
pub mod gl;

use clinker_translator::abi::ImageShape;

use crate::sys::{cl_channel_order, cl_channel_type};

/// What an object of another API holds, in OpenCL's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Bytes(u64),
    /// The layers of an array lie along the first axis that its shape leaves free.
    Texels {
        shape: ImageShape,
        size: [u32; 3],
        format: (cl_channel_order, cl_channel_type),
    },
}

pub use crate::vk::Handover;
