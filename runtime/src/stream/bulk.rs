//! Large transfers between ordinary host memory and the device.
//!
//! Several threads each fill and empty two pinned slots in turn while the device works on the other.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use super::chunks::{Chunks, MAX_THREADS};
use super::{Layout, Place, Stream, Streams, Use, copy_on_host};
use crate::os::HostSpan;
use crate::ranges::Span;
use crate::vk::{self, CopyRegion, Memory, Placement};

/// A read this large outgrows the caches, which `memcpy` cannot tell from one chunk of it.
const MIN_STREAMED_BYTES: u64 = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    ToDevice,
    ToHost,
}

#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    pub direction: Direction,
    pub place: Place<'a>,
    pub host: HostSpan,
    pub host_layout: Layout,
}

#[derive(Default)]
pub(super) struct Resources {
    /// Pinned memory of two slots each, which the device is not using.
    lanes: Mutex<Vec<Arc<Memory>>>,
    /// The pinned memory that applications hold pointers into, by host address.
    pinned: RwLock<BTreeMap<u64, Weak<Memory>>>,
}

impl<'a> Transfer<'a> {
    /// Between all of `host` and the bytes of `memory` from `offset`.
    pub fn linear(direction: Direction, memory: &'a Arc<Memory>, offset: u64, host: HostSpan) -> Self {
        let place = Place::Bytes(memory, Layout::linear(offset, host.len()));
        Self { direction, place, host, host_layout: Layout::linear(0, host.len()) }
    }

    pub fn device_use(&self) -> Use {
        Use { addresses: self.place.addresses(), writes: self.direction == Direction::ToDevice }
    }

    /// Copies on the host alone. The device must not be using the place, and `mapped` is from [`Place::mapped_for`].
    pub fn copy_directly(&self, mapped: (HostSpan, Layout)) -> vk::Result<()> {
        let Place::Bytes(memory, layout) = self.place else { unreachable!("only a buffer is mapped") };
        let [(from, source), (to, target)] = match self.direction {
            Direction::ToDevice => [(self.host, self.host_layout), mapped],
            Direction::ToHost => [mapped, (self.host, self.host_layout)],
        };
        let chunks = Chunks::of(source.packed_len());
        chunks.share(|| {
            while let Some(chunk) = chunks.take() {
                // A place that needs these is contiguous.
                let offsets = layout.offset + chunk.start..layout.offset + chunk.end;
                if self.direction == Direction::ToHost {
                    memory.invalidate(offsets.clone())?;
                }
                self.deliver(from, to, source.regions(chunk.clone(), target, chunk.start));
                if self.direction == Direction::ToDevice {
                    memory.flush(offsets)?;
                }
            }
            Ok(())
        })
    }

    /// Copies `regions` to where the transfer ends.
    fn deliver(&self, from: HostSpan, to: HostSpan, regions: impl Iterator<Item = CopyRegion>) {
        if self.direction == Direction::ToHost && self.place.packed_len() >= MIN_STREAMED_BYTES {
            regions.for_each(|region| to.part(region.to, region.len).stream_from(from.part(region.from, region.len)));
        } else {
            copy_on_host(from, to, regions);
        }
    }
}

impl Stream {
    /// The most that one command moves through the staging ring. More goes through [`Self::transfer`].
    pub const MAX_STAGED_BYTES: u64 = 1 << 20;

    /// Uploads into memory that no command has used yet, without waiting for the device if it can.
    pub fn initialise(&self, upload: Transfer<'_>) -> vk::Result<()> {
        if let Some(mapped) = upload.place.mapped_for(Direction::ToDevice, &self.gpu.caps) {
            return upload.copy_directly(mapped);
        }
        let packed = Layout::linear(0, upload.place.packed_len());
        if packed.packed_len() <= Self::MAX_STAGED_BYTES {
            let mut recorder = self.record()?;
            if !recorder.host_is_stale(&upload.host.addresses())
                && let Some(staging) = recorder.staging(packed.packed_len())?
            {
                copy_on_host(upload.host, staging.host, upload.host_layout.regions_to(packed));
                recorder.publish(&staging.memory, staging.offsets());
                recorder.exchange(Direction::ToDevice, upload.place, (&staging.memory, staging.layout()));
                recorder.keep(upload.place.owner());
                self.flush_if_shared(recorder.end());
                return Ok(());
            }
        }
        self.transfer(upload)
    }

    /// Carries out `transfer` after the commands so far that use its memory, and returns when it is complete.
    pub fn transfer(&self, transfer: Transfer<'_>) -> vk::Result<()> {
        if let Some(mapped) = transfer.place.mapped_for(transfer.direction, &self.gpu.caps) {
            self.all.wait_until_untouched(&[transfer.device_use()], &transfer.host.addresses())?;
            return transfer.copy_directly(mapped);
        }
        self.all.wait_until_untouched(&[], &transfer.host.addresses())?;
        let chunks = Chunks::of(transfer.place.packed_len());
        chunks.share(|| {
            let spare = self.all.bulk.lanes.lock().pop();
            // Pinning is slow, so a lane is no larger than transfers have needed.
            let lane = match spare.filter(|lane| lane.len() >= 2 * chunks.step) {
                Some(lane) => lane,
                None => Arc::new(Memory::new(self.gpu, 2 * chunks.step.next_power_of_two(), Placement::Cached)?),
            };
            match transfer.direction {
                Direction::ToDevice => self.upload(&transfer, &chunks, &lane)?,
                Direction::ToHost => self.download(&transfer, &chunks, &lane)?,
            }
            let mut lanes = self.all.bulk.lanes.lock();
            if lanes.len() < MAX_THREADS as usize {
                lanes.push(lane);
            }
            Ok(())
        })
    }

    /// The same, where the host's end is `pinned` memory from `offset`.
    pub fn transfer_pinned(&self, transfer: Transfer<'_>, pinned: &Arc<Memory>, offset: u64) -> vk::Result<()> {
        self.all.wait_until_untouched(&[], &transfer.host.addresses())?;
        let mut recorder = self.record()?;
        recorder.exchange(transfer.direction, transfer.place, (pinned, Layout { offset, ..transfer.host_layout }));
        recorder.show_to_host();
        self.wait(self.send(recorder, pinned, transfer.place))
    }

    fn upload(&self, transfer: &Transfer<'_>, chunks: &Chunks, lane: &Arc<Memory>) -> vk::Result<()> {
        let pinned = lane.host().expect("lanes are mapped");
        let (mut tickets, mut turn) = ([0; 2], 0);
        while let Some(chunk) = chunks.take() {
            let slot = Layout::linear(turn as u64 * chunks.step, chunk.end - chunk.start);
            self.wait(tickets[turn])?;
            copy_on_host(transfer.host, pinned, transfer.host_layout.regions(chunk.clone(), slot, 0));
            lane.flush(slot.span())?;
            let mut recorder = self.record()?;
            recorder.exchange_part(Direction::ToDevice, transfer.place, chunk, lane, slot.offset);
            tickets[turn] = self.send(recorder, lane, transfer.place);
            turn ^= 1;
        }
        self.wait(tickets[turn ^ 1])
    }

    fn download(&self, transfer: &Transfer<'_>, chunks: &Chunks, lane: &Arc<Memory>) -> vk::Result<()> {
        let pinned = lane.host().expect("lanes are mapped");
        let request = |turn: u64| -> vk::Result<_> {
            let Some(chunk) = chunks.take() else { return Ok(None) };
            let slot = Layout::linear(turn * chunks.step, chunk.end - chunk.start);
            let mut recorder = self.record()?;
            recorder.exchange_part(Direction::ToHost, transfer.place, chunk.clone(), lane, slot.offset);
            recorder.show_to_host();
            Ok(Some((self.send(recorder, lane, transfer.place), slot, chunk.start)))
        };
        let (mut arriving, mut turn) = (request(0)?, 0);
        while let Some((ticket, slot, position)) = arriving {
            turn ^= 1;
            arriving = request(turn)?;
            self.wait(ticket)?;
            lane.invalidate(slot.span())?;
            transfer.deliver(pinned, transfer.host, slot.regions(0..slot.packed_len(), transfer.host_layout, position));
        }
        Ok(())
    }

    fn send(&self, mut recorder: super::Recorder<'_>, lane: &Arc<Memory>, place: Place<'_>) -> u64 {
        recorder.keep(lane.clone());
        recorder.keep(place.owner());
        let ticket = recorder.end();
        self.flush(ticket);
        ticket
    }
}

impl Streams {
    /// Allocates host memory that the device can copy to and from without staging.
    pub fn allocate_pinned(&self, len: u64) -> vk::Result<Arc<Memory>> {
        let memory = Arc::new(Memory::new(self.gpu, len, Placement::Host)?);
        let Span { start, end } = memory.host().expect("host memory is mapped").addresses();
        let mut pinned = self.bulk.pinned.write();
        // Dead entries inside the new one would hide it. Clearing those that follow keeps the table short.
        pinned.extract_if(start..end, |_, _| true).for_each(drop);
        let after = pinned.range(end..).take_while(|(_, memory)| memory.strong_count() == 0);
        if let Some(last) = after.map(|(&at, _)| at).last() {
            pinned.extract_if(end..=last, |_, _| true).for_each(drop);
        }
        pinned.insert(start, Arc::downgrade(&memory));
        Ok(memory)
    }

    /// The memory from [`Self::allocate_pinned`] that holds `host`, and the offset in it.
    pub fn find_pinned(&self, host: HostSpan) -> Option<(Arc<Memory>, u64)> {
        let wanted = host.addresses();
        let pinned = self.bulk.pinned.read();
        let (start, memory) = pinned.range(..=wanted.start).next_back()?;
        let memory = memory.upgrade().filter(|memory| wanted.end <= start + memory.len())?;
        Some((memory, wanted.start - start))
    }
}
