//! The maps of one memory object that have not ended.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::allocation::HostAccess;
use crate::error::{Result, error};
use crate::object::Executor;
use crate::os::HostSpan;

/// One map, of the `part` of its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mapping<Part> {
    pub host: HostSpan,
    pub part: Part,
    pub writes: bool,
}

pub struct Mappings<Part> {
    state: Mutex<State<Part>>,
    host_is_writable: OnceLock<bool>,
    /// Spares a launch the lock.
    has_spares: AtomicBool,
}

/// A host address and a length.
type Bytes = (u64, u64);

/// Maps are numbered as they are made.
struct State<Part> {
    next_number: u64,
    /// By host address and number. The access tells shared virtual memory that the host has the bytes.
    by_start: BTreeMap<(u64, u64), (Mapping<Part>, Option<HostAccess>)>,
    by_bytes: BTreeSet<(Bytes, u64)>,
    /// Where a map has ended and others of the same bytes remain: those below this number are spare.
    spare_below: BTreeMap<Bytes, u64>,
}

impl<Part> Mappings<Part> {
    pub(super) fn new() -> Self {
        let (next_number, by_start, by_bytes, spare_below) = Default::default();
        Self {
            state: Mutex::new(State { next_number, by_start, by_bytes, spare_below }),
            host_is_writable: OnceLock::new(),
            has_spares: AtomicBool::new(false),
        }
    }

    /// Whether a map may copy into `host`, the memory that came with the object. Read-only memory is up to date
    /// anyway, since nothing may change such an object.
    pub fn may_update(&self, host: Option<HostSpan>) -> bool {
        host.is_none_or(|host| *self.host_is_writable.get_or_init(|| host.is_writable()))
    }

    pub fn add(&self, executor: &Executor, mapping: Mapping<Part>) {
        let allocation = executor.context.pointers.holding(mapping.host);
        let access = allocation.and_then(|allocation| allocation.begin_host_access(mapping.host));
        let start = mapping.host.addresses().start;
        let state = &mut *self.state.lock();
        state.by_bytes.insert(((start, mapping.host.len()), state.next_number));
        state.by_start.insert((start, state.next_number), (mapping, access));
        state.next_number += 1;
    }

    /// Ends the newest mapping that starts at the host address `start`.
    pub fn take(&self, start: u64) -> Result<Mapping<Part>> {
        let state = &mut *self.state.lock();
        let newest = state.by_start.range((start, 0)..(start, u64::MAX)).next_back().map(|(key, _)| *key);
        let found = newest.and_then(|key| state.by_start.remove_entry(&key));
        let ((_, number), (ended, _)) =
            found.ok_or_else(|| error!(CL_INVALID_VALUE, "the pointer is not from a map of this object"))?;
        let bytes = (start, ended.host.len());
        state.by_bytes.remove(&(bytes, number));
        match state.by_bytes.range((bytes, 0)..(bytes, number)).next() {
            Some(_) => state.spare_below.insert(bytes, number),
            None => state.spare_below.remove(&bytes),
        };
        self.has_spares.store(!state.spare_below.is_empty(), Relaxed);
        Ok(ended)
    }

    /// Before a kernel uses shared virtual memory. The C++ allocator maps what it allocates, so its users often map
    /// twice and unmap once.
    #[inline]
    pub fn forget_spares(&self) {
        if !self.has_spares.load(Relaxed) {
            return;
        }
        let state = &mut *self.state.lock();
        self.has_spares.store(false, Relaxed);
        while let Some((bytes, end)) = state.spare_below.pop_first() {
            for (_, number) in state.by_bytes.extract_if((bytes, 0)..(bytes, end), |_| true) {
                state.by_start.remove(&(bytes.0, number));
            }
        }
    }

    pub fn count(&self) -> u32 {
        self.state.lock().by_start.len() as u32
    }
}
