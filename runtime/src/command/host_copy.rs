//! Copies between a buffer or an image and host memory: reads, writes, and the two ends of a map.

use std::sync::Arc;

use super::copier::Copier;
use super::{Access, Area};
use crate::error::Result;
use crate::object::Executor;
use crate::os::HostSpan;
use crate::ranges::Span;
use crate::stream::{Direction, Layout, Place, Recorder, Scratch, Stream, Transfer, Use, copy_on_host};
use crate::sync::Wait;
use crate::vk::Memory;

/// A shorter copy gains less from running beside kernels than it loses by having the host start it.
const MIN_BESIDE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct HostCopy {
    direction: Direction,
    area: Area,
    /// From the first byte that is copied to the last.
    host: HostSpan,
    host_layout: Layout,
    route: Route,
    copier: Option<Copier>,
}

#[derive(Clone)]
enum Route {
    /// The host memory is the buffer's own, so nothing moves.
    InPlace,
    /// The device copies to or from this pinned memory, at this offset.
    Pinned(Arc<Memory>, u64),
    /// Through the staging ring, as part of a batch.
    Staged,
    /// By the host's threads, once the commands before it have retired.
    Bulk,
    /// Like `Pinned`, but then, and by the stream that only copies.
    Beside(&'static Stream, Arc<Memory>, u64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Transfer,
    /// Means the host's own pages, even where they are the shadow of shared virtual memory.
    Map,
}

impl HostCopy {
    /// `host_layout` counts from the start of `host`.
    pub(super) fn new(
        executor: &Executor,
        direction: Direction,
        area: Area,
        host: HostSpan,
        host_layout: Layout,
        purpose: Purpose,
    ) -> Self {
        let span = host_layout.span();
        let (host, host_layout) = (host.part(span.start, span.end - span.start), Layout { offset: 0, ..host_layout });
        let is_host = |(mapped, own): (HostSpan, Layout)| {
            mapped.addresses().start + own.offset == host.addresses().start
                && host_layout == (Layout { offset: 0, ..own })
        };
        let reachable = |&(_, offset): &(_, u64)| area.place().accepts(Layout { offset, ..host_layout });
        // The host's end may be shared virtual memory, which kernels write. A buffer over it is read into its shadow.
        let elsewhere = |(memory, offset): &(Arc<Memory>, u64)| !matches!(area.place(), Place::Bytes(own, at) if Arc::ptr_eq(own, memory) && at.offset == *offset);
        let on_device = || {
            executor
                .shared_memory(host)
                .filter(|shared| purpose == Purpose::Transfer && elsewhere(shared))
                .or_else(|| executor.stream.all.find_pinned(host))
        };
        let route = if area.place().mapped().is_some_and(is_host) {
            Route::InPlace
        } else if let Some((memory, offset)) = on_device().filter(reachable) {
            Route::Pinned(memory, offset)
        // Staging uses the host's memory out of turn, which a kernel that shares all of it would notice.
        } else if host_layout.packed_len() <= Stream::MAX_STAGED_BYTES && !executor.device.svm.system {
            Route::Staged
        } else {
            Route::Bulk
        };
        let copier = match (&route, area.place()) {
            (Route::Pinned(..) | Route::Staged, Place::Bytes(_, layout)) => Copier::for_copy(executor, layout),
            _ => None,
        };
        Self { direction, area, host, host_layout, route, copier }
    }

    pub(super) fn make_resident(&self, executor: &Executor, wait: Wait) -> Result<bool> {
        self.area.make_resident(
            executor,
            if self.direction == Direction::ToDevice { Access::Write } else { Access::Read },
            wait,
        )
    }

    /// Takes a copy out of a stream in which it would wait only for other queues, or for their kernels to leave it room.
    pub fn overtake(&mut self, executor: &Executor, is_due: impl FnOnce() -> bool) {
        let stream = executor.stream;
        if let Route::Pinned(memory, offset) = &self.route
            && self.host_layout.packed_len() >= MIN_BESIDE_BYTES
            && memory.suits_copy_queue
            && let Some(copying) = stream.all.copy_stream(stream, self.area.place())
        {
            self.route = Route::Beside(copying, memory.clone(), *offset);
        }
        if matches!(self.route, Route::Staged)
            && stream.all.is_shared()
            && !stream.is_idle()
            && self.fast_view(executor).is_none()
            && is_due()
            && stream.all.is_untouched(&[self.device_use()], &self.host.addresses())
            && executor.idle_stream() != stream
        {
            self.route = Route::Bulk;
        }
    }

    /// The device's end, if the host can copy it quickly itself.
    fn fast_view(&self, executor: &Executor) -> Option<(HostSpan, Layout)> {
        self.area.place().mapped_for(self.direction, executor.device.caps())
    }

    /// For a pinned copy, whether it writes a small buffer of a discrete GPU from memory that no kernel can reach.
    fn is_shadow_upload(&self, executor: &Executor) -> bool {
        self.direction == Direction::ToDevice
            && executor.device.caps().unified.is_none()
            && self.host_layout.packed_len() <= Stream::MAX_STAGED_BYTES
            && executor.shared_memory(self.host).is_none()
    }

    /// The memory and the offsets of a copy that moves nothing, yet must pass the host's caches.
    fn in_place(&self) -> Option<(&Arc<Memory>, Span)> {
        match (&self.route, self.area.place()) {
            (Route::InPlace, Place::Bytes(memory, layout)) => Some((memory, layout.span())),
            _ => None,
        }
    }

    pub fn is_read(&self) -> bool {
        self.direction == Direction::ToHost
    }

    /// Whether the copy takes long and waits for the device, so that it must not hold up an enqueue.
    pub fn is_bulk(&self) -> bool {
        matches!(self.route, Route::Bulk | Route::Beside(..))
    }

    /// Whether the command is done with the application's memory, the buffer's own too, as soon as it is recorded.
    pub fn frees_host_at_once(&self) -> bool {
        matches!(self.route, Route::Staged)
            && self.direction == Direction::ToDevice
            && !matches!(&self.area, Area::Bytes(region) if region.owner.has_host_memory())
    }

    fn transfer(&self) -> Transfer<'_> {
        Transfer { direction: self.direction, place: self.area.place(), host: self.host, host_layout: self.host_layout }
    }

    /// A map in place lets the host write, whichever its direction.
    pub(super) fn device_use(&self) -> Use {
        let used = self.transfer().device_use();
        Use { writes: used.writes || matches!(self.route, Route::InPlace), ..used }
    }

    pub(super) fn host_addresses(&self) -> Span {
        self.host.addresses()
    }

    /// Does the copy on the host, if it is bulk or the device need not be involved. Returns whether it did.
    pub fn run_on_host(&self, executor: &Executor, is_due: impl FnOnce() -> bool) -> Result<bool> {
        let transfer = self.transfer();
        let is_free = || is_due() && executor.stream.all.is_untouched(&[self.device_use()], &self.host.addresses());
        match (&self.route, self.fast_view(executor)) {
            (Route::Bulk, _) => {
                let copying = executor.stream.all.copy_stream(executor.stream, transfer.place);
                copying.unwrap_or_else(|| executor.idle_stream()).transfer(transfer)?
            }
            (Route::Beside(stream, memory, offset), _) => stream.transfer_pinned(transfer, memory, *offset)?,
            (Route::InPlace, _) => match self.in_place().filter(|_| is_free()) {
                Some((memory, offsets)) if self.direction == Direction::ToDevice => memory.flush(offsets)?,
                Some((memory, offsets)) => memory.invalidate(offsets)?,
                None => return Ok(false),
            },
            (route, Some(mapped)) if matches!(route, Route::Staged) || self.is_shadow_upload(executor) => {
                match is_free() {
                    true => transfer.copy_directly(mapped)?,
                    false => return Ok(false),
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Whether an earlier command has yet to write the host memory. Only the host steps of reads keep their order.
    pub(super) fn must_wait(&self, recorder: &Recorder<'_>) -> bool {
        let in_order = self.direction == Direction::ToHost && !matches!(self.route, Route::Pinned(..));
        !in_order && recorder.host_is_stale(&self.host.addresses())
    }

    pub(super) fn describe(&self) -> String {
        let verb = if self.direction == Direction::ToHost { "read" } else { "write" };
        format!("{verb} {} bytes", self.host_layout.packed_len())
    }

    pub(super) fn staging_bytes(&self) -> u64 {
        if matches!(self.route, Route::Staged) { self.host_layout.packed_len() } else { 0 }
    }

    pub(super) fn encode(&self, recorder: &mut Recorder<'_>, staging: Option<Scratch>) {
        let (host, host_layout) = (self.host, self.host_layout);
        let packed = Layout::linear(0, host_layout.packed_len());
        let other = match (&self.route, &staging) {
            (Route::Pinned(memory, offset), _) => Some((&**memory, Layout { offset: *offset, ..host_layout })),
            (_, staging) => staging.as_ref().map(|scratch| (&*scratch.memory, scratch.layout())),
        };
        let staged = staging.as_ref().map(|scratch| scratch.host);
        if let (Direction::ToDevice, Some(staged)) = (self.direction, staged) {
            copy_on_host(host, staged, host_layout.regions_to(packed));
        }
        match staging.as_ref().map(|scratch| (&scratch.memory, scratch.offsets())).or_else(|| self.in_place()) {
            Some((memory, offsets)) if self.direction == Direction::ToDevice => recorder.publish(memory, offsets),
            Some((memory, offsets)) => recorder.fetch(memory, offsets),
            None => {}
        }
        match (other, self.area.place()) {
            (Some(other), Place::Bytes(own, at)) if self.direction == Direction::ToDevice => {
                Copier::copy(self.copier, recorder, other, (own, at))
            }
            (Some(other), Place::Bytes(own, at)) => Copier::copy(self.copier, recorder, (own, at), other),
            (Some(other), place) => recorder.exchange(self.direction, place, other),
            (None, _) => recorder.follow_uses(&[self.device_use()]),
        }
        if self.direction == Direction::ToHost {
            recorder.writes_host(host.addresses());
            if let Some(staged) = staged {
                recorder.then_on_host(move || copy_on_host(staged, host, packed.regions_to(host_layout)));
            }
        }
    }

    pub(super) fn keep_alive(self, recorder: &mut Recorder<'_>) {
        self.area.keep_alive(recorder);
        if let Route::Pinned(memory, _) = self.route {
            recorder.keep(memory);
        }
    }
}
