//! The bytes behind a buffer and its sub-buffers: one copy on each device that uses them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rangemap::RangeSet;

use super::Import;
use super::memory_object::Shadow;
use crate::error::Result;
use crate::object::{Context, Executor};
use crate::os::{HostBlock, HostSpan};
use crate::ranges::Span;
use crate::stream::{Direction, Layout, Place, Transfer};
use crate::sync::Lazy;
use crate::sync::Wait;
use crate::vk::{self, Gpu, Memory, Placement, Unified};

/// On a discrete GPU, buffers up to this size go where the host can write them without a submission. That window
/// into device memory may be small.
const MAX_HOST_WRITABLE_BYTES: u64 = 64 << 10;
/// Moving data between devices needs this much host memory.
pub const MIGRATION_STEP: u64 = 64 << 20;

/// What a command does to a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Modify,
    /// Replaces every byte, so the old ones need not be fetched.
    Overwrite,
}

pub struct Storage {
    len: u64,
    /// By the device's slot in the context.
    copies: Box<[Lazy<Arc<Memory>>]>,
    /// Per device, the bytes of which another device has a newer value. Only with several devices.
    stale: Option<Mutex<Vec<RangeSet<u64>>>>,
    shadow: Shadow,
    /// Whether the application has had a pointer into a copy.
    is_lent: AtomicBool,
}

impl Storage {
    pub fn new(context: &Context, len: u64) -> Self {
        let devices = context.devices.len();
        Self {
            len,
            copies: (0..devices).map(|_| Lazy::new()).collect(),
            stale: (devices > 1).then(|| Mutex::new(vec![RangeSet::default(); devices])),
            shadow: Shadow::new(),
            is_lent: AtomicBool::new(false),
        }
    }

    /// That of an allocation: the devices that have a copy have the same memory.
    pub(super) fn of_copies(len: u64, copies: Vec<Option<Arc<Memory>>>) -> Self {
        let copies = copies.into_iter().map(|copy| copy.map_or_else(Lazy::new, Lazy::of)).collect();
        Self { len, copies, stale: None, shadow: Shadow::new(), is_lent: AtomicBool::new(false) }
    }

    #[inline]
    pub(super) fn copy(&self, slot: usize) -> Option<&Arc<Memory>> {
        self.copies[slot].get()
    }

    pub(super) fn is_on_every_device(&self) -> bool {
        self.copies.iter().all(|copy| copy.get().is_some())
    }

    pub(super) fn import(&self, Import { executor, handle }: &Import) -> Result<()> {
        let import = || Memory::import_handle(executor.stream.gpu, handle, self.len).map(Arc::new);
        self.copies[executor.slot].get_or_make(import).map(drop).map_err(Import::refused)
    }

    /// Gives new storage its copy on the executor's device.
    pub(super) fn provide(&self, executor: &Executor, memory: Memory) {
        let _ = self.copies[executor.slot].get_or_make(|| Ok::<_, ()>(Arc::new(memory)));
    }

    /// Uses `host` itself as the device's copy, if the device can at full speed. Some drivers take read-only pages, and
    /// lose the device when they come to pin them for writing.
    pub fn adopt(&self, executor: &Executor, host: HostSpan) -> bool {
        let import = || Memory::import(executor.stream.gpu, host).map(Arc::new).ok_or(());
        self.is_shared_with_host(executor)
            && Memory::may_import(executor.stream.gpu, host)
            && host.is_writable()
            && self.copies[executor.slot].get_or_make(import).is_ok()
    }

    fn is_shared_with_host(&self, executor: &Executor) -> bool {
        self.stale.is_none() && executor.device.caps().unified.is_some()
    }

    /// The copy on the executor's device, which is allocated on first use.
    #[inline]
    pub fn memory(&self, executor: &Executor) -> Result<&Arc<Memory>> {
        self.copies[executor.slot]
            .get_or_make(|| Ok(Arc::new(executor.stream.all.allocate(|gpu| allocate(gpu, self.len))?)))
    }

    /// Follows the application's last use. Unless it `is_held`, only commands that keep a copy itself are left.
    pub fn note_release(&self, context: &Context, is_held: bool) {
        for (slot, copy) in self.copies.iter().enumerate() {
            if let Some(memory) = copy.get().filter(|memory| is_held || Arc::strong_count(memory) > 1)
                && let Some(stream) = context.streams_in_use(slot)
            {
                stream.note_release(memory, self.len);
            }
        }
    }

    /// The host memory that a map of `part` points into, for the whole buffer. The map `reads`, or only writes. `pin`
    /// asks for memory that the device can reach.
    pub fn host_view(&self, executor: &Executor, part: Layout, reads: bool, pin: bool) -> Result<HostSpan> {
        let caps = executor.device.caps();
        // One wide copy out of uncached memory is far quicker than the application's own loads.
        let is_slow = reads && caps.unified == Some(Unified::Uncached);
        // Imported memory is not mapped.
        if self.is_shared_with_host(executor)
            && !is_slow
            && let Some((mapped, _)) = Place::Bytes(self.memory(executor)?, part).mapped_for(Direction::ToDevice, caps)
        {
            self.is_lent.store(true, Relaxed);
            return Ok(mapped);
        }
        self.shadow.span(executor, self.len, pin)
    }

    /// Brings the executor's copy of `span` up to date for a command that is about to be issued. Returns false if that
    /// would mean waiting and `wait` forbids it.
    pub fn make_resident(&self, executor: &Executor, span: Span, intent: Intent, wait: Wait) -> Result<bool> {
        let Some(stale) = self.stale.as_ref().filter(|_| !span.is_empty()) else { return Ok(true) };
        let Some(mut stale) = (if wait == Wait::Allowed { Some(stale.lock()) } else { stale.try_lock() }) else {
            return Ok(false);
        };
        if intent != Intent::Overwrite && stale[executor.slot].overlaps(&span) {
            if wait == Wait::Forbidden {
                return Ok(false);
            }
            for source in (0..stale.len()).filter(|&slot| slot != executor.slot) {
                let mut available = Vec::new();
                for missing in stale[executor.slot].overlapping(&span) {
                    available.extend(stale[source].gaps(&(missing.start.max(span.start)..missing.end.min(span.end))));
                }
                for part in available {
                    self.fetch(executor, source, part.clone())?;
                    stale[executor.slot].remove(part);
                }
            }
        }
        if intent != Intent::Read {
            stale.iter_mut().for_each(|ranges| ranges.insert(span.clone()));
            stale[executor.slot].remove(span);
        }
        Ok(true)
    }

    fn fetch(&self, executor: &Executor, source: usize, span: Span) -> Result<()> {
        let from = self.copies[source].get().expect("a device with current bytes has a copy");
        let (owner, theirs) = (executor.context.devices[source], executor.context.stream(source)?);
        // Sub-devices of one device reach each other's memory.
        if owner.root() == executor.device.root() {
            let (to, layout) = (self.memory(executor)?, Layout::linear(span.start, span.end - span.start));
            let mut recorder = executor.stream.record()?;
            recorder.copy((from, layout), (to, layout));
            [from, to].into_iter().for_each(|memory| recorder.keep(memory.clone()));
            return Ok(executor.stream.wait(recorder.end())?);
        }
        let block = HostBlock::new((span.end - span.start).min(MIGRATION_STEP))?;
        for offset in span.clone().step_by(MIGRATION_STEP as usize) {
            let host = block.span().part(0, (span.end - offset).min(MIGRATION_STEP));
            theirs.transfer(Transfer::linear(Direction::ToHost, from, offset, host))?;
            executor.stream.transfer(Transfer::linear(Direction::ToDevice, self.memory(executor)?, offset, host))?;
        }
        Ok(())
    }
}

impl Drop for Storage {
    /// What a map that never ended has left in the host's caches would later land in the memory's next owner.
    fn drop(&mut self) {
        for memory in self.copies.iter().filter_map(Lazy::get).filter(|_| self.is_lent.load(Relaxed)) {
            let _ = memory.flush(0..memory.len());
        }
    }
}

fn allocate(gpu: &'static Gpu, len: u64) -> vk::Result<Memory> {
    let at = |placement| Memory::new(gpu, len, placement);
    match gpu.caps.unified {
        Some(_) if Memory::has_mapped_room(gpu, len) => at(Placement::Cached).or_else(|_| at(Placement::Device)),
        None if len <= MAX_HOST_WRITABLE_BYTES => at(Placement::HostWritable).or_else(|_| at(Placement::Device)),
        _ => at(Placement::Device),
    }
}
