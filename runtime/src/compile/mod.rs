//! From source, IL or a binary to pipelines, through the disk cache.

mod binary;
pub mod cache;
mod grid;
mod linked;
pub mod pool;
mod source;

pub use binary::{Binary, BinaryKind, Unit};
pub use grid::{Addresses, Grid};
pub use linked::{Code, Formats, Linked};
pub use source::compile_source;
