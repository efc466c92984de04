//! OpenCL's objects, apart from queues and events.

mod advertised;
mod buffer;
pub mod callbacks;
mod context;
mod device;
mod header;
mod internal;
mod kernel;
mod plan;
mod platform;
mod probe;
mod program;
mod storage;
mod work_groups;

pub use advertised::{Advertised, Kind as FeatureKind};
pub use buffer::{Buffer, Mapping};
pub use context::{Context, Notify, Site};
pub use device::Device;
pub use header::{Header, Tag};
pub use internal::InternalKernel;
pub use kernel::{Kernel, Snapshot, Value};
pub use plan::Plan;
pub use platform::Platform;
pub use program::{Build, Executable, Origin, Program};
pub use storage::Intent;
pub use work_groups::NdRange;
