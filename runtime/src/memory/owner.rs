//! What the bytes of a command belong to.

use std::any::Any;
use std::sync::Arc;

use super::{Allocation, Buffer, Intent};
use crate::error::Result;
use crate::object::Executor;
use crate::ranges::Span;
use crate::sync::Wait;

/// A command keeps it alive.
#[derive(Clone)]
pub enum Owner {
    Buffer(Arc<Buffer>),
    Allocation(Arc<Allocation>),
}

impl Owner {
    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        if let Self::Buffer(buffer) = self { Some(buffer) } else { None }
    }

    /// Whether the application may use the memory itself.
    #[inline]
    pub fn has_host_memory(&self) -> bool {
        match self {
            Self::Buffer(buffer) => buffer.host.is_some(),
            Self::Allocation(allocation) => allocation.has_host_memory(),
        }
    }

    /// As `Storage::make_resident`, for `part` of the storage or for all that is owned. An allocation never moves.
    pub fn make_resident(&self, executor: &Executor, part: Option<Span>, intent: Intent, wait: Wait) -> Result<bool> {
        match (self, part) {
            (Self::Buffer(buffer), Some(part)) => buffer.storage.make_resident(executor, part, intent, wait),
            (Self::Buffer(buffer), None) => buffer.make_resident(executor, intent, wait),
            (Self::Allocation(_), _) => Ok(true),
        }
    }

    #[inline]
    pub fn into_any(self) -> Arc<dyn Any + Send + Sync> {
        match self {
            Self::Buffer(buffer) => buffer,
            Self::Allocation(allocation) => allocation,
        }
    }
}
