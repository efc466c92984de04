//! Contexts, and the objects in them that are not memory, kernels, host queues or events.

mod build;
mod context;
mod device_queue;
mod executable;
mod limits;
mod program;
mod sampler;

pub use build::{Build, BuildTask};
pub use context::{Context, Executor, Notify};
pub use device_queue::{DeviceQueue, QueueSet};
pub use executable::Executable;
pub use program::{Origin, Program};
pub use sampler::{Mipmapping, Sampler};
