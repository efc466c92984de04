//! From a kernel object and a range to a launch that can be recorded.
//!
//! `kernel` holds the `arguments`. At an enqueue, `local_size` settles the grid, a `plan` gets its pipelines, and a
//! `snapshot` adds the arguments' values and `images`. A `block` does the same for what a kernel has enqueued.

mod aliasing;
mod arguments;
mod block;
mod flexible;
mod images;
mod kernel;
mod local_memory;
mod local_size;
mod plan;
mod signature;
mod snapshot;
mod warm_up;

pub use arguments::{ArgumentValue, Indirect};
pub use block::{EnqueueContext, EnqueuedBlock, Handle, Handles, LastPlan};
pub use flexible::Life;
pub use kernel::Kernel;
pub use local_size::NdRange;
pub use plan::Plan;
pub use snapshot::Snapshot;
