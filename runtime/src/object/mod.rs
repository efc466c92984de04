//! OpenCL's objects, apart from queues and events.

mod advertised;
mod buffer;
pub mod callbacks;
mod context;
mod device;
mod header;
pub mod image;
mod internal;
mod kernel;
mod memory_object;
mod partition;
mod plan;
mod platform;
mod pointers;
mod probe;
mod program;
mod sampler;
mod storage;
mod work_groups;

pub use advertised::{Advertised, Kind as FeatureKind};
pub use buffer::Buffer;
pub use context::{Context, Notify, Site};
pub use device::Device;
pub use header::{Header, Tag};
pub use image::Image;
pub use internal::InternalKernel;
pub use kernel::{Indirect, Kernel, Snapshot, Value};
pub use memory_object::{Import, Mapping, MemoryObject, check_flags, check_host_access};
pub use partition::Scheme;
pub use plan::Plan;
pub use platform::Platform;
pub use pointers::Allocation;
pub use program::{Build, Executable, Origin, Program};
pub use sampler::Sampler;
pub use storage::Intent;
pub use work_groups::NdRange;
