//! Translates OpenCL's Kernel SPIR-V into Vulkan compute SPIR-V.
//!
//! [`Program::link`] reads, checks and reflects modules; [`Program::translate`] optimises one kernel and emits it.

#![forbid(unsafe_code)]

pub mod abi;
mod error;
mod program;
mod target;

pub use error::Error;
pub use program::{Module, Program};
pub use target::{FloatControls, MathOptions, Target};
