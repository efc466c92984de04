//! Translates OpenCL's Kernel SPIR-V into Vulkan compute SPIR-V.
//!
//! [`Program::link`] reads, checks and reflects modules; [`Program::translate`] optimises one kernel and emits it.

#![forbid(unsafe_code)]

pub mod abi;
mod analysis;
mod builtins;
mod error;
mod formats;
mod inliner;
#[cfg(feature = "interpreter")]
mod interpreter;
mod ir;
mod job;
mod limits;
mod parameters;
mod passes;
mod pipeline;
mod program;
mod read;
mod simplify;
mod target;
#[cfg(test)]
mod tests;
mod verify;
mod write;

pub use error::Error;
pub use program::Program;
pub use read::Module;
pub use target::{Features, FloatControls, Fma, MathOptions, Quirk, Quirks, Target, Tuning};
