//! Commands on shared virtual memory. Where a pointer is the host's own, the host does the work.

use std::sync::Arc;

use super::{Area, Command, Region, fill};
use crate::error::{Result, ensure};
use crate::memory::{Allocation, Buffer};
use crate::object::Executor;
use crate::os::HostSpan;
use crate::stream::{Direction, Layout};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    Now,
    /// From a command buffer.
    Later,
}

fn region(executor: &Executor, allocation: &Allocation, bytes: HostSpan) -> Result<Region> {
    let buffer = Buffer::of_allocation(&executor.context, allocation);
    Region::linear(executor, buffer, allocation.offset_of(bytes.addresses().start), bytes.len())
}

/// `bytes` as the device has them, if that is where they are current. A map counts only for a command that runs now.
fn on_device(executor: &Executor, bytes: HostSpan, runs: Runs) -> Result<Option<Region>> {
    let allocation = executor.context.pointers.shared(bytes.addresses().start);
    allocation
        .filter(|one| !(runs == Runs::Now && one.is_on_host(bytes)))
        .map(|one| region(executor, &one, bytes))
        .transpose()
}

/// The host's end of a transfer, if it is shared virtual memory that Vulkan cannot copy to or from `area` in one step.
/// Staging it on the host would miss what kernels write there.
#[inline]
pub(super) fn out_of_reach(executor: &Executor, area: &Area, host: HostSpan, layout: Layout) -> Result<Option<Region>> {
    let Area::Texels { .. } = area else { return Ok(None) };
    let span = layout.span();
    let bytes = host.part(span.start, span.end - span.start);
    let Some(allocation) = executor.context.pointers.holding(bytes).filter(|one| !one.is_on_host(bytes)) else {
        return Ok(None);
    };
    let layout = Layout { offset: allocation.offset_of(bytes.addresses().start), ..layout };
    let region = || Region::new(executor, Buffer::of_allocation(&executor.context, &allocation), layout);
    (!area.place().accepts(layout)).then(region).transpose()
}

impl Command {
    pub fn copy_shared(executor: &Executor, target: HostSpan, source: HostSpan, runs: Runs) -> Result<Self> {
        let (to, from) = (target.addresses(), source.addresses());
        ensure!(to.end <= from.start || from.end <= to.start, CL_MEM_COPY_OVERLAP, "the two ranges overlap");
        let all = Layout::linear(0, target.len());
        Ok(match (on_device(executor, source, runs)?, on_device(executor, target, runs)?) {
            (Some(from), Some(to)) => Self::copy(executor, from, to)?,
            (Some(from), None) => Self::host_copy(executor, Direction::ToHost, Area::Bytes(from), target, all)?,
            (None, Some(to)) => Self::host_copy(executor, Direction::ToDevice, Area::Bytes(to), source, all)?,
            (None, None) => Self::OnHost(Arc::new(move || {
                target.copy_from(source);
                Ok(())
            })),
        })
    }

    pub fn fill_shared(executor: &Executor, target: HostSpan, pattern: &[u8], runs: Runs) -> Result<Self> {
        fill::check_pattern(pattern, target.addresses().start, target.len())?;
        if let Some(Region { buffer, layout, .. }) = on_device(executor, target, runs)? {
            return Self::fill(executor, buffer, pattern, layout.offset, target.len());
        }
        let pattern = pattern.to_vec();
        let fill = move || {
            (0..target.len()).step_by(pattern.len()).for_each(|at| target.write(at, &pattern));
            Ok(())
        };
        Ok(Self::OnHost(Arc::new(fill)))
    }

    /// One end of a map of `bytes`, which moves them in `direction` if it has one.
    pub fn map_shared(
        executor: &Executor,
        allocation: &Allocation,
        bytes: HostSpan,
        direction: Option<Direction>,
    ) -> Result<Self> {
        let Some(direction) = direction else { return Ok(Self::Marker) };
        let area = Area::Bytes(region(executor, allocation, bytes)?);
        Ok(Self::map_end(executor, direction, area, bytes, Layout::linear(0, bytes.len())))
    }
}
