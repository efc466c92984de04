//! Random OpenCL C whose results are well defined, and the means to cut it down when a driver gets it wrong.

#![forbid(unsafe_code)]

mod chance;
pub mod expression;
pub mod kernel;
pub mod marks;

pub use chance::Chance;
