//! Checked parts of buffers, and copies between them.

use std::sync::Arc;

use super::copier::Copier;
use crate::device::InternalKernel;
use crate::error::{Result, ensure, error};
use crate::memory::{Allocation, Buffer, Intent, Owner};
use crate::object::Executor;
use crate::ranges::Span;
use crate::stream::{Extent, Layout, Recorder, Use};
use crate::sync::Wait;
use crate::vk::Memory;

/// A driver handles each row of a copy as a command of its own, so many short rows go through a kernel.
const MAX_ROWS_WITHOUT_KERNEL: u64 = 256;
const MAX_ROW_BYTES_FOR_KERNEL: u64 = 16 << 10;

/// The layout that OpenCL's rectangular commands describe. A pitch of zero means no gap.
pub fn rectangle(origin: [u64; 3], extent: Extent, row_pitch: u64, slice_pitch: u64) -> Result<Layout> {
    ensure!(!extent.contains(&0), CL_INVALID_VALUE, "the region is empty");
    let too_large = || error!(CL_INVALID_VALUE, "the region overflows");
    let row_pitch = if row_pitch == 0 { extent[0] } else { row_pitch };
    let full_slice = extent[1].checked_mul(row_pitch).ok_or_else(too_large)?;
    let slice_pitch = if slice_pitch == 0 { full_slice } else { slice_pitch };
    ensure!(
        row_pitch >= extent[0] && slice_pitch >= full_slice,
        CL_INVALID_VALUE,
        "a pitch is too small for the region"
    );
    ensure!(slice_pitch.is_multiple_of(row_pitch), CL_INVALID_VALUE, "the slice pitch is not a whole number of rows");
    let offset_of =
        |[x, y, z]: [u64; 3]| z.checked_mul(slice_pitch)?.checked_add(y.checked_mul(row_pitch)?)?.checked_add(x);
    let offset = offset_of(origin).ok_or_else(too_large)?;
    offset_of([extent[0], extent[1] - 1, extent[2] - 1])
        .and_then(|len| len.checked_add(offset))
        .ok_or_else(too_large)?;
    Ok(Layout { offset, row_pitch, slice_pitch, extent })
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// Bytes inside a buffer or an allocation, on one device.
#[derive(Clone)]
pub struct Region {
    /// First, so that it is dropped before the buffer's destructor callbacks run.
    pub memory: Arc<Memory>,
    pub owner: Owner,
    /// Counted from the start of the memory, also for a sub-buffer.
    pub layout: Layout,
}

impl Region {
    pub fn new(executor: &Executor, buffer: Arc<Buffer>, mut layout: Layout) -> Result<Self> {
        buffer.check_context(executor)?;
        buffer.check_range(0, layout.span().end)?;
        layout.offset += buffer.origin;
        Ok(Self { memory: buffer.storage.memory(executor)?.clone(), owner: Owner::Buffer(buffer), layout })
    }

    pub(super) fn of_allocation(executor: &Executor, allocation: Arc<Allocation>, layout: Layout) -> Result<Self> {
        ensure!(layout.span().end <= allocation.host.len(), CL_INVALID_VALUE, "the range leaves its allocation");
        let memory = allocation.memory(executor).cloned();
        let memory = memory.ok_or_else(|| error!(CL_INVALID_VALUE, "the allocation is another device's"))?;
        Ok(Self { memory, owner: Owner::Allocation(allocation), layout })
    }

    pub(super) fn addresses(&self) -> Span {
        self.memory.addresses(self.layout.span())
    }

    pub fn linear(executor: &Executor, buffer: Arc<Buffer>, offset: u64, len: u64) -> Result<Self> {
        buffer.check_context(executor)?;
        buffer.check_range(offset, len)?;
        Self::new(executor, buffer, Layout::linear(offset, len))
    }

    pub fn is_empty(&self) -> bool {
        self.layout.packed_len() == 0
    }

    pub(super) fn make_resident(&self, executor: &Executor, access: Access, wait: Wait) -> Result<bool> {
        let intent = match access {
            Access::Read => Intent::Read,
            Access::Write if self.layout.is_contiguous() => Intent::Overwrite,
            Access::Write => Intent::Modify,
        };
        self.owner.make_resident(executor, Some(self.layout.span()), intent, wait)
    }

    pub(super) fn keep_alive(self, recorder: &mut Recorder<'_>) {
        recorder.keep(self.owner.into_any());
    }

    pub(super) fn place(&self) -> (&Memory, Layout) {
        (&self.memory, self.layout)
    }
}

/// Whether two layouts in the same memory share a byte. The rows of each ascend, so one pass over both decides.
fn overlap(first: Layout, second: Layout) -> bool {
    let (a, b) = (first.span(), second.span());
    if a.end <= b.start || b.end <= a.start {
        return false;
    }
    let runs = |layout: Layout| layout.regions_to(layout).map(|run| run.from..run.from + run.len).peekable();
    let (mut firsts, mut seconds) = (runs(first), runs(second));
    while let (Some(a), Some(b)) = (firsts.peek(), seconds.peek()) {
        match (a.end <= b.start, b.end <= a.start) {
            (true, _) => firsts.next(),
            (_, true) => seconds.next(),
            _ => return true,
        };
    }
    false
}

#[derive(Clone)]
pub struct DeviceCopy {
    pub from: Region,
    pub to: Region,
    kernel: Option<InternalKernel>,
    copier: Option<Copier>,
}

impl DeviceCopy {
    pub(super) fn new(executor: &Executor, from: Region, to: Region) -> Result<Self> {
        let (source, target) = (from.layout, to.layout);
        let overlapping = Arc::ptr_eq(&from.memory, &to.memory) && overlap(source, target);
        ensure!(
            !overlapping,
            CL_MEM_COPY_OVERLAP,
            format!("the source, {source:?}, overlaps the destination, {target:?}")
        );
        let by_kernel =
            source.runs().max(target.runs()) > MAX_ROWS_WITHOUT_KERNEL && source.extent[0] <= MAX_ROW_BYTES_FOR_KERNEL;
        let kernel = by_kernel.then(|| executor.transfer_kernel("copy_box")).transpose()?;
        Ok(Self { from, to, kernel, copier: Copier::for_copy(executor, source) })
    }

    pub(super) fn encode(&self, recorder: &mut Recorder<'_>) {
        let Some(kernel) = &self.kernel else {
            return Copier::copy(self.copier, recorder, self.from.place(), self.to.place());
        };
        let (source, target) = (self.from.layout, self.to.layout);
        let (read, written) = (self.from.addresses(), self.to.addresses());
        let measures =
            [source, target].map(|layout| layout.offset | layout.row_pitch | layout.slice_pitch | layout.extent[0]);
        let unit = if measures.iter().all(|bits| bits.is_multiple_of(4)) { 4 } else { 1 };
        let count = source.packed_len() / unit;
        let [from, to] = [(read.start, source), (written.start, target)]
            .map(|(address, layout)| [address, layout.row_pitch / unit, layout.slice_pitch / unit]);
        let shape = [source.extent[0] / unit, source.extent[1], count, u64::from(unit == 4), kernel.work_items(count)];
        // Without narrow stores, a kernel rewrites the whole word around a byte.
        let uses = [Use::read(read), Use::write(written.start & !3..written.end.next_multiple_of(4))];
        kernel.record(recorder, count, &[&from[..], &to, &shape].concat(), &uses);
    }
}
