//! Commands as validated data. They know no queue or event, so a command buffer can hold them too.

mod dispatch;
mod fill;
mod host_copy;
mod printf;
mod region;

use std::sync::Arc;

use fill::Fill;
use host_copy::HostCopy;
use region::DeviceCopy;
pub use region::{Region, rectangle};

use crate::error::Result;
use crate::object::{Buffer, Intent, Kernel, NdRange, Site, Snapshot};
use crate::stream::{Direction, Layout, Recorder, Scratch};
use crate::vk::HostSpan;

#[derive(Clone)]
pub enum Command {
    /// Does nothing, but completes after the commands before it.
    Marker,
    /// A marker that keeps buffers alive: a map, an unmap or a migration that moves nothing.
    Keep(Vec<Arc<Buffer>>),
    Dispatch(Snapshot),
    Copy(DeviceCopy),
    Fill(Fill),
    /// A read, a write, a map or an unmap.
    HostCopy(HostCopy),
    Migrate(Vec<Arc<Buffer>>, Intent),
}

/// The ring memory that one run of a command has borrowed.
#[derive(Default)]
pub struct Loans {
    staging: Option<Scratch>,
    parameters: Option<Scratch>,
}

impl Command {
    #[inline]
    pub fn dispatch(site: &Site, kernel: &Kernel, range: &NdRange) -> Result<Self> {
        let snapshot = kernel.snapshot(site, range)?;
        Ok(if range.is_empty() { Self::Marker } else { Self::Dispatch(snapshot) })
    }

    pub fn copy(site: &Site, from: Region, to: Region) -> Result<Self> {
        if from.is_empty() { Ok(Self::Marker) } else { DeviceCopy::new(site, from, to).map(Self::Copy) }
    }

    /// `layout` counts from the start of `host`.
    pub fn host_copy(site: &Site, direction: Direction, region: Region, host: HostSpan, layout: Layout) -> Self {
        if region.is_empty() {
            Self::Marker
        } else {
            Self::HostCopy(HostCopy::new(site, direction, region, host, layout))
        }
    }

    pub fn fill(site: &Site, buffer: Arc<Buffer>, pattern: &[u8], offset: u64, len: u64) -> Result<Self> {
        Ok(Fill::new(site, buffer, pattern, offset, len)?.map_or(Self::Marker, Self::Fill))
    }

    pub fn migrate(site: &Site, buffers: Vec<Arc<Buffer>>, intent: Intent, to_host: bool) -> Result<Self> {
        for buffer in &buffers {
            buffer.check_context(site)?;
            buffer.storage.memory(site)?;
        }
        // Buffers have no home on the host to move to.
        Ok(if to_host { Self::Keep(buffers) } else { Self::Migrate(buffers, intent) })
    }

    /// Brings the command's buffers to the site's device. Returns false if that needs a wait and may not have one.
    #[inline]
    pub fn claim(&self, site: &Site, may_wait: bool) -> Result<bool> {
        if site.context.devices.len() == 1 {
            return Ok(true);
        }
        let whole = |so_far: bool, buffer: &Buffer, intent| -> Result<bool> {
            Ok(so_far && buffer.storage.claim(site, buffer.origin..buffer.origin + buffer.len, intent, may_wait)?)
        };
        match self {
            Self::Marker | Self::Keep(_) => Ok(true),
            Self::Dispatch(launch) => launch.buffers.iter().try_fold(true, |so_far, bound| {
                whole(so_far, &bound.buffer, if bound.writes { Intent::Modify } else { Intent::Read })
            }),
            Self::Copy(copy) => Ok(copy.from.claim(site, false, may_wait)? && copy.to.claim(site, true, may_wait)?),
            Self::Fill(fill) => fill.target.claim(site, true, may_wait),
            Self::HostCopy(copy) => copy.claim(site, may_wait),
            Self::Migrate(buffers, intent) => {
                buffers.iter().try_fold(true, |so_far, buffer| whole(so_far, buffer, *intent))
            }
        }
    }

    /// Borrows what [`Self::encode`] needs. `None` means that the stream must drain first.
    #[inline]
    pub fn borrow(&self, recorder: &mut Recorder<'_>) -> Result<Option<Loans>> {
        let (staging, parameters) = match self {
            Self::Dispatch(launch) => dispatch::ring_bytes(&launch.plan),
            Self::Fill(fill) => (0, fill.ring_bytes()),
            Self::HostCopy(copy) if copy.must_wait(recorder) => return Ok(None),
            Self::HostCopy(copy) => (copy.staging_bytes(), 0),
            Self::Marker | Self::Keep(_) | Self::Copy(_) | Self::Migrate(..) => (0, 0),
        };
        let mut loans = Loans::default();
        if staging > 0 {
            let Some(scratch) = recorder.staging(staging)? else { return Ok(None) };
            loans.staging = Some(scratch);
        }
        if parameters > 0 {
            let Some(scratch) = recorder.parameters(parameters)? else { return Ok(None) };
            loans.parameters = Some(scratch);
        }
        Ok(Some(loans))
    }

    /// Records the command. Nothing can fail from here on.
    #[inline]
    pub fn encode(&self, recorder: &mut Recorder<'_>, loans: Loans) {
        match self {
            Self::Marker | Self::Keep(_) | Self::Migrate(..) => {}
            Self::Dispatch(launch) => dispatch::encode(launch, recorder, loans),
            Self::Copy(copy) => copy.encode(recorder),
            Self::Fill(fill) => fill.encode(recorder, loans.parameters),
            Self::HostCopy(copy) => copy.encode(recorder, loans.staging),
        }
    }

    /// Hands the objects that the command uses to the batch, which keeps them until it retires.
    #[inline]
    pub fn leave_with(self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Marker => {}
            Self::Dispatch(launch) => {
                recorder.keep(launch.plan);
                launch.buffers.into_iter().for_each(|bound| recorder.keep(bound.buffer));
            }
            Self::Copy(copy) => [copy.from, copy.to].into_iter().for_each(|region| region.leave_with(recorder)),
            Self::Fill(fill) => fill.target.leave_with(recorder),
            Self::HostCopy(copy) => copy.leave_with(recorder),
            Self::Keep(buffers) | Self::Migrate(buffers, _) => {
                buffers.into_iter().for_each(|buffer| recorder.keep(buffer))
            }
        }
    }

    /// Whether the application sees an effect of the command without asking for it.
    pub fn prints(&self) -> bool {
        matches!(self, Self::Dispatch(launch) if launch.plan.code.prints)
    }
}
