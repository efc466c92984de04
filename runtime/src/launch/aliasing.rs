//! Whether a launch's arguments share memory. Mostly they do not, and then its shader may keep values in registers and
//! move loads past stores, which a compiler that does not know the arguments cannot.

use clinker_translator::abi::Aliasing;
use smallvec::SmallVec;

use crate::memory::Buffer;
use crate::ranges::Span;

/// The memory that an argument gives a kernel.
#[derive(Clone)]
pub(super) enum Reach {
    /// These bytes of the storage at this address, or with 0 of the host's address space.
    Bytes(usize, Span),
    /// Memory that others may reach in ways that we cannot see, or write while the kernel runs.
    Shared,
}

impl Reach {
    #[inline]
    pub fn of(buffer: &Buffer) -> Self {
        match buffer.host {
            _ if buffer.is_shared_with_others() => Self::Shared,
            Some(host) => Self::Bytes(0, host.addresses()),
            None => {
                Self::Bytes(std::sync::Arc::as_ptr(&buffer.storage).addr(), buffer.origin..buffer.origin + buffer.len)
            }
        }
    }
}

pub(super) fn among<'a>(reaches: impl Iterator<Item = &'a Reach>) -> Aliasing {
    let mut all = SmallVec::<[_; 16]>::new();
    for reach in reaches {
        let Reach::Bytes(owner, span) = reach else { return Aliasing::Possible };
        all.push((*owner, span.start, span.end));
    }
    all.sort_unstable();
    let overlap =
        all.array_windows().any(|[(owner, _, end), (next_owner, start, _)]| owner == next_owner && start < end);
    if overlap { Aliasing::Possible } else { Aliasing::Absent }
}
