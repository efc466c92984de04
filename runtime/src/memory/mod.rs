//! Memory objects and allocations, with their copies on a context's devices.

mod allocation;
mod buffer;
mod graphics;
pub mod image;
mod mappings;
mod memory_object;
mod owner;
mod pipe;
mod pointers;
mod storage;

pub use allocation::{Allocation, Kind};
pub use buffer::Buffer;
pub use graphics::{Graphics, Link, Resource, Route};
pub use image::Image;
pub use mappings::Mapping;
pub use memory_object::{Import, MemoryObject, check_flags, check_host_access};
pub use owner::Owner;
pub use pipe::Pipe;
pub use pointers::Pointers;
pub use storage::{Intent, MIGRATION_STEP};
