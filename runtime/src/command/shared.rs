//! Commands on allocations. Where a pointer is the host's own, the host does the work.

use std::sync::Arc;

use super::{Area, Command, Region, fill};
use crate::error::{Result, ensure};
use crate::memory::{Allocation, MIGRATION_STEP};
use crate::object::Executor;
use crate::os::{HostBlock, HostSpan};
use crate::stream::{Direction, Layout, Transfer};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    Now,
    /// From a command buffer.
    Later,
}

fn region(executor: &Executor, allocation: Arc<Allocation>, bytes: HostSpan) -> Result<Region> {
    let layout = Layout::linear(allocation.offset_of(bytes.addresses().start), bytes.len());
    Region::of_allocation(executor, allocation, layout)
}

/// `bytes` as the device has them, if that is where they are current. A map counts only for a command that runs now.
fn on_device(executor: &Executor, bytes: HostSpan, runs: Runs) -> Result<Option<Region>> {
    let is_hosts = |one: &Allocation| {
        (runs == Runs::Now && one.is_on_host(bytes)) || (one.memory(executor).is_none() && one.has_host_memory())
    };
    let allocation = executor.context.pointers.allocation(bytes.addresses().start);
    allocation.filter(|one| !is_hosts(one)).map(|one| region(executor, one, bytes)).transpose()
}

/// An executor that reaches `bytes`, if they are another device's alone.
fn other_device(executor: &Executor, bytes: HostSpan) -> Result<Option<Executor>> {
    let allocation = executor.context.pointers.allocation(bytes.addresses().start);
    let foreign = allocation.filter(|one| one.memory(executor).is_none() && !one.has_host_memory());
    foreign.and_then(|one| one.kind.device()).map(|device| executor.context.executor(device)).transpose()
}

/// Copies by way of the host's memory, between `ends` that different devices have: the source, then the target.
fn copy_between_devices(ends: [(&Executor, HostSpan); 2]) -> Result<Command> {
    let spans = ends.iter().map(|(_, bytes)| bytes.addresses()).collect();
    let [from, to] = ends.map(|(on, bytes)| on_device(on, bytes, Runs::Now).map(|region| (on.stream, region, bytes)));
    let (len, ends) = (ends[0].1.len(), [(Direction::ToHost, from?), (Direction::ToDevice, to?)]);
    let copy = move || {
        let block = HostBlock::new(len.min(MIGRATION_STEP))?;
        for offset in (0..len).step_by(MIGRATION_STEP as usize) {
            let step = block.span().part(0, (len - offset).min(MIGRATION_STEP));
            for (direction, (stream, region, bytes)) in &ends {
                match (region, direction) {
                    (Some(Region { memory, layout, .. }), _) => {
                        stream.transfer(Transfer::linear(*direction, memory, layout.offset + offset, step))?;
                    }
                    (None, Direction::ToHost) => step.copy_from(bytes.part(offset, step.len())),
                    (None, Direction::ToDevice) => bytes.part(offset, step.len()).copy_from(step),
                }
            }
        }
        Ok(())
    };
    Ok(Command::OnHost(Arc::new(copy), spans))
}

/// The host has no memory at a device allocation's addresses, so only the device can serve a transfer that names them.
#[inline]
pub(super) fn check_host_end(executor: &Executor, host: HostSpan) -> Result<()> {
    let is_apart =
        executor.context.pointers.allocation(host.addresses().start).is_some_and(|one| !one.has_host_memory());
    let is_served = !is_apart || executor.shared_memory(host).is_some();
    ensure!(is_served, CL_INVALID_VALUE, "the bytes leave their allocation, or it is another device's");
    Ok(())
}

/// The host's end of a transfer, if it is shared virtual memory that Vulkan cannot copy to or from `area` in one step.
/// Staging it on the host would miss what kernels write there.
#[inline]
pub(super) fn out_of_reach(executor: &Executor, area: &Area, host: HostSpan, layout: Layout) -> Result<Option<Region>> {
    let Area::Texels { .. } = area else { return Ok(None) };
    let span = layout.span();
    let bytes = host.part(span.start, span.end - span.start);
    let is_on_device = |one: &Arc<Allocation>| !one.is_on_host(bytes) && one.memory(executor).is_some();
    let Some(allocation) = executor.context.pointers.holding(bytes).filter(is_on_device) else { return Ok(None) };
    let layout = Layout { offset: allocation.offset_of(bytes.addresses().start), ..layout };
    let region = || Region::of_allocation(executor, allocation, layout);
    (!area.place().accepts(layout)).then(region).transpose()
}

impl Command {
    pub fn copy_shared(executor: &Executor, target: HostSpan, source: HostSpan, runs: Runs) -> Result<Self> {
        let (to, from) = (target.addresses(), source.addresses());
        ensure!(to.end <= from.start || from.end <= to.start, CL_MEM_COPY_OVERLAP, "the two ranges overlap");
        let (reader, writer) = (other_device(executor, source)?, other_device(executor, target)?);
        if reader.is_some() || writer.is_some() {
            let [reader, writer] = [&reader, &writer].map(|other| other.as_ref().unwrap_or(executor));
            return copy_between_devices([(reader, source), (writer, target)]);
        }
        let all = Layout::linear(0, target.len());
        Ok(match (on_device(executor, source, runs)?, on_device(executor, target, runs)?) {
            (Some(from), Some(to)) => Self::copy(executor, from, to)?,
            (Some(from), None) => Self::host_copy(executor, Direction::ToHost, Area::Bytes(from), target, all)?,
            (None, Some(to)) => Self::host_copy(executor, Direction::ToDevice, Area::Bytes(to), source, all)?,
            (None, None) => {
                let copy = move || {
                    target.copy_from(source);
                    Ok(())
                };
                Self::OnHost(Arc::new(copy), vec![from, to])
            }
        })
    }

    pub fn fill_shared(executor: &Executor, target: HostSpan, pattern: &[u8], runs: Runs) -> Result<Self> {
        fill::check_pattern(pattern, target.addresses().start, target.len())?;
        if let Some(region) = on_device(executor, target, runs)? {
            return Self::fill_region(executor, region, pattern);
        }
        let pattern = pattern.to_vec();
        let fill = move || {
            (0..target.len()).step_by(pattern.len()).for_each(|at| target.write(at, &pattern));
            Ok(())
        };
        Ok(Self::OnHost(Arc::new(fill), vec![target.addresses()]))
    }

    /// One end of a map of `bytes`, which moves them in `direction` if it has one.
    pub fn map_shared(
        executor: &Executor,
        allocation: &Arc<Allocation>,
        bytes: HostSpan,
        direction: Option<Direction>,
    ) -> Result<Self> {
        ensure!(allocation.has_host_memory(), CL_INVALID_VALUE, "a device allocation cannot be mapped");
        let Some(direction) = direction else { return Ok(Self::Marker) };
        let area = Area::Bytes(region(executor, allocation.clone(), bytes)?);
        Ok(Self::map_end(executor, direction, area, bytes, Layout::linear(0, bytes.len())))
    }
}
