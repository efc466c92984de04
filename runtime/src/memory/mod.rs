//! Memory objects and shared virtual memory, with their copies on a context's devices.

mod buffer;
mod graphics;
pub mod image;
mod mappings;
mod memory_object;
mod pipe;
mod storage;
mod svm;

pub use buffer::Buffer;
pub use graphics::{Graphics, Link, Resource, Route};
pub use image::Image;
pub use mappings::Mapping;
pub use memory_object::{Import, MemoryObject, check_flags, check_host_access};
pub use pipe::Pipe;
pub use storage::Intent;
pub use svm::{Allocation, Pointers};
