//! Commands as validated data. They know no queue or event, so a command buffer can hold them too.

mod addresses;
mod area;
mod copier;
mod device_enqueue;
mod dispatch;
mod external;
mod fill;
mod graphics;
mod host_copy;
mod image;
mod initialiser;
mod printf;
mod recording;
mod region;
mod shared;

use std::sync::Arc;

pub use addresses::Spans;
pub use area::Area;
pub use external::{External, SemaphoreOperation, sync_file_after};
use fill::Fill;
use host_copy::{HostCopy, Purpose};
use image::{ImageCopy, ImageFill};
pub use recording::Recording;
use recording::Run;
use region::{Access, DeviceCopy};
pub use region::{Region, rectangle};
pub use shared::Runs;

use crate::error::{Result, ensure};
use crate::launch::{Kernel, Life, NdRange, Snapshot};
use crate::memory::{Buffer, Intent, MemoryObject};
use crate::object::Executor;
use crate::os::HostSpan;
use crate::ranges::Span;
use crate::stream::{Direction, Layout, Recorder, Scratch, Stream, Use, Work};
use crate::sync::Wait;

/// The large kinds are boxed: a command is moved several times on its way, which costs more than an allocation.
#[derive(Clone)]
pub enum Command {
    /// Does nothing, but completes after the commands before it.
    Marker,
    /// A marker that keeps memory objects alive: a map, an unmap or a migration that moves nothing. The host may then
    /// use the memory that it names.
    Keep(Vec<MemoryObject>, Option<Use>),
    Dispatch(Box<Snapshot>),
    Copy(Box<DeviceCopy>),
    Fill(Box<Fill>),
    CopyImage(Box<ImageCopy>),
    FillImage(Box<ImageFill>),
    /// A read, a write, a map or an unmap.
    HostCopy(Box<HostCopy>),
    Migrate(Vec<MemoryObject>, Intent),
    /// Work on host memory alone, once the commands before it have retired, with the addresses that it uses.
    OnHost(Arc<dyn Fn() -> Result<()> + Send + Sync>, Vec<Span>),
    External(External),
    /// Recorded commands of a command buffer.
    Play(Arc<Run>),
    /// Counts the next command's time towards a run that is replayed step by step.
    Tally(Work),
    /// What takes several steps, such as some command buffers. The queue issues them one by one, so it is never recorded itself.
    Sequence {
        steps: Arc<[Command]>,
        done: usize,
    },
}

/// The ring memory that one run of a command has borrowed.
#[derive(Default)]
pub struct RingSpace {
    staging: Option<Scratch>,
    parameters: Option<Scratch>,
}

/// Stops at the first object that fails to move, or must wait.
fn all_resident(mut outcomes: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    outcomes.find(|outcome| !matches!(outcome, Ok(true))).unwrap_or(Ok(true))
}

impl Command {
    #[inline(always)]
    pub fn dispatch(executor: &Executor, kernel: &Kernel, range: &NdRange, life: Life) -> Result<Self> {
        let snapshot = kernel.snapshot(executor, range, life)?;
        if snapshot.plan.globals.is_some() {
            initialiser::run_once(executor, &snapshot.plan.executable)?;
        }
        Ok(if range.is_empty() { Self::Marker } else { Self::Dispatch(snapshot) })
    }

    pub fn copy(executor: &Executor, from: Region, to: Region) -> Result<Self> {
        if from.owner.buffer().zip(to.owner.buffer()).is_some_and(|(from, to)| Arc::ptr_eq(from, to)) {
            let agree =
                from.layout.row_pitch == to.layout.row_pitch && from.layout.slice_pitch == to.layout.slice_pitch;
            ensure!(agree, CL_INVALID_VALUE, "the pitches differ within one buffer");
        }
        if from.is_empty() {
            Ok(Self::Marker)
        } else {
            DeviceCopy::new(executor, from, to).map(Box::new).map(Self::Copy)
        }
    }

    /// `layout` counts from the start of `host`.
    pub fn host_copy(
        executor: &Executor,
        direction: Direction,
        area: Area,
        host: HostSpan,
        layout: Layout,
    ) -> Result<Self> {
        if layout.packed_len() == 0 {
            return Ok(Self::Marker);
        }
        shared::check_host_end(executor, host)?;
        match (shared::out_of_reach(executor, &area, host, layout)?, direction) {
            (Some(shared), Direction::ToDevice) => image::copy(executor, Area::Bytes(shared), area),
            (Some(shared), Direction::ToHost) => image::copy(executor, area, Area::Bytes(shared)),
            (None, _) => {
                Ok(Self::HostCopy(HostCopy::new(executor, direction, area, host, layout, Purpose::Transfer).into()))
            }
        }
    }

    /// One end of a map that is not empty. `layout` counts from the start of `host`.
    pub fn map_end(executor: &Executor, direction: Direction, area: Area, host: HostSpan, layout: Layout) -> Self {
        Self::HostCopy(HostCopy::new(executor, direction, area, host, layout, Purpose::Map).into())
    }

    /// One end of a map that moves nothing.
    pub fn keep(executor: &Executor, object: MemoryObject) -> Result<Self> {
        let in_place = executor.context.devices.len() == 1 && executor.device.caps().unified.is_some();
        let area = in_place.then(|| Area::whole(executor, &object)).transpose()?;
        Ok(Self::Keep(vec![object], area.map(|area| Use::write(area.place().addresses()))))
    }

    pub fn fill(executor: &Executor, buffer: Arc<Buffer>, pattern: &[u8], offset: u64, len: u64) -> Result<Self> {
        buffer.check_context(executor)?;
        fill::check_pattern(pattern, offset, len)?;
        // Only a buffer over an allocation can start inside a word.
        let aligned = buffer.origin.is_multiple_of(pattern.len().min(4) as u64);
        ensure!(aligned, CL_INVALID_VALUE, "the buffer's host pointer is misaligned for the pattern");
        Self::fill_region(executor, Region::linear(executor, buffer, offset, len)?, pattern)
    }

    fn fill_region(executor: &Executor, target: Region, pattern: &[u8]) -> Result<Self> {
        Ok(if target.is_empty() { Self::Marker } else { Self::Fill(Fill::new(executor, target, pattern)?.into()) })
    }

    pub fn migrate(executor: &Executor, objects: Vec<MemoryObject>, intent: Intent, to_host: bool) -> Result<Self> {
        objects.iter().try_for_each(|object| object.allocate(executor))?;
        // Memory objects have no home on the host to move to.
        Ok(if to_host { Self::Keep(objects, None) } else { Self::Migrate(objects, intent) })
    }

    /// Brings the command's memory objects to the executor's device. Returns false if that needs a wait and may not have one.
    #[inline]
    pub fn make_resident(&self, executor: &Executor, wait: Wait) -> Result<bool> {
        if executor.context.devices.len() == 1 {
            return Ok(true);
        }
        let intent = |writes| if writes { Intent::Modify } else { Intent::Read };
        match self {
            Self::Marker | Self::Keep(..) | Self::OnHost(..) | Self::Tally(_) | Self::Sequence { .. } => Ok(true),
            Self::External(external) => external.make_resident(executor, wait),
            Self::Play(run) => all_resident(run.commands().map(|command| command.make_resident(executor, wait))),
            Self::Dispatch(launch) => {
                let buffers = launch.memories.iter();
                let buffers =
                    buffers.map(|bound| bound.owner.make_resident(executor, None, intent(bound.writes), wait));
                let images = launch.images.iter().flat_map(|bound| &bound.images);
                all_resident(
                    buffers.chain(images.map(|bound| bound.image.make_resident(executor, intent(bound.writes), wait))),
                )
            }
            Self::Copy(copy) => Ok(copy.from.make_resident(executor, Access::Read, wait)?
                && copy.to.make_resident(executor, Access::Write, wait)?),
            Self::Fill(fill) => fill.target.make_resident(executor, Access::Write, wait),
            Self::HostCopy(copy) => copy.make_resident(executor, wait),
            Self::CopyImage(copy) => Ok(copy.from.make_resident(executor, Access::Read, wait)?
                && copy.to.make_resident(executor, Access::Write, wait)?),
            Self::FillImage(fill) => fill.target.make_resident(executor, Access::Write, wait),
            Self::Migrate(objects, intent) => {
                all_resident(objects.iter().map(|object| object.make_resident(executor, *intent, wait)))
            }
        }
    }

    /// How much staging and parameter memory one run takes.
    #[inline]
    fn ring_bytes(&self) -> (u64, u64) {
        match self {
            Self::Dispatch(launch) => dispatch::ring_bytes(&launch.plan),
            Self::Fill(fill) => (0, fill.ring_bytes()),
            Self::HostCopy(copy) => (copy.staging_bytes(), 0),
            _ => (0, 0),
        }
    }

    /// Whether each run needs the host, so that the command cannot go on a tape.
    fn needs_host(&self) -> bool {
        self.prints() || self.enqueues() || matches!(self, Self::HostCopy(_) | Self::OnHost(..))
    }

    /// Whether the host does the command itself after waiting for the device, so that it must not hold up an enqueue.
    pub fn occupies_host(&self) -> bool {
        self.enqueues() || matches!(self, Self::OnHost(..)) || matches!(self, Self::HostCopy(copy) if copy.is_bulk())
    }

    /// Does the command without the device, if that is possible now. Returns whether it did.
    /// `is_due` tells whether the commands that it must follow have retired. A launch that has descendants calls
    /// `on_own_end` before it starts them.
    #[inline]
    pub fn run_on_host(
        &self,
        executor: &Executor,
        is_due: impl FnOnce() -> bool,
        on_own_end: impl FnOnce(),
    ) -> Result<bool> {
        match self {
            Self::Dispatch(launch) if let Some(enqueue_context) = &launch.enqueue_context => {
                device_enqueue::run(executor, launch, enqueue_context, on_own_end).map(|()| true)
            }
            Self::HostCopy(copy) => copy.run_on_host(executor, is_due),
            Self::OnHost(work, _) => work().map(|()| true),
            Self::Keep(_, used) => Ok(is_due() && executor.stream.all.is_untouched(used.as_slice(), &(0..0))),
            Self::Marker | Self::Migrate(..) => Ok(is_due() && executor.stream.all.is_untouched(&[], &(0..0))),
            _ => Ok(false),
        }
    }

    /// The category and the name in a trace, for a command that does any work.
    #[cold]
    pub fn label(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Dispatch(launch) => ("kernel", launch.plan.code.name.clone()),
            Self::Play(_) => ("kernel", "command buffer".into()),
            Self::HostCopy(copy) => ("transfer", copy.describe()),
            Self::Copy(_) | Self::CopyImage(_) | Self::OnHost(..) => ("transfer", "copy".into()),
            Self::Fill(_) | Self::FillImage(_) => ("transfer", "fill".into()),
            _ => return None,
        })
    }

    /// The work of a launch that shares no memory with the host, and so cannot be waiting for it, and that
    /// takes about as long whatever its buffers hold.
    pub fn independent_launch(&self) -> Option<Work> {
        let Self::Dispatch(launch) = self else { return None };
        let shares = launch.anywhere.reads || launch.memories.iter().any(|bound| bound.owner.has_host_memory());
        (!shares && !launch.plan.code.shader.loops_on_memory).then_some(Work { signature: launch.signature, steps: 1 })
    }

    fn work_items(&self) -> u64 {
        if let Self::Dispatch(launch) = self { launch.plan.work_items } else { 0 }
    }

    /// Locks the stream with all that [`Self::encode`] needs. Gives nothing if that takes a wait and may not have one.
    #[inline(always)]
    pub fn begin<'s>(&self, stream: &'s Stream, wait: Wait) -> Result<Option<(Recorder<'s>, RingSpace)>> {
        loop {
            let mut recorder = stream.record()?;
            if let Some(space) = self.borrow(&mut recorder)? {
                return Ok(Some((recorder, space)));
            }
            drop(recorder);
            if wait == Wait::Forbidden {
                return Ok(None);
            }
            stream.finish()?;
            if let Self::HostCopy(copy) = self {
                stream.all.wait_until_untouched(&[], &copy.host_addresses())?;
            }
        }
    }

    /// `None` means that the stream must drain first.
    #[inline(always)]
    fn borrow(&self, recorder: &mut Recorder<'_>) -> Result<Option<RingSpace>> {
        if matches!(self, Self::HostCopy(copy) if copy.must_wait(recorder)) {
            return Ok(None);
        }
        if let Self::Play(_) = self {
            recorder.prepare_play()?;
        }
        let (staging, parameters) = self.ring_bytes();
        let mut space = RingSpace::default();
        if staging > 0 {
            let Some(scratch) = recorder.staging(staging)? else { return Ok(None) };
            space.staging = Some(scratch);
        }
        if parameters > 0 {
            let Some(scratch) = recorder.parameters(parameters)? else { return Ok(None) };
            space.parameters = Some(scratch);
        }
        Ok(Some(space))
    }

    /// Records the command. Nothing can fail from here on.
    #[inline]
    pub fn encode(&self, recorder: &mut Recorder<'_>, space: RingSpace) {
        match self {
            Self::Marker | Self::Migrate(..) | Self::OnHost(..) | Self::Sequence { .. } => {}
            Self::Keep(_, used) => recorder.follow_uses(used.as_slice()),
            Self::External(external) => external.encode(recorder),
            Self::Play(run) => recorder.play(&run.tapes, run.work),
            Self::Tally(work) => recorder.tally_step(*work),
            Self::Dispatch(launch) => dispatch::encode(launch, recorder, space),
            Self::Copy(copy) => copy.encode(recorder),
            Self::Fill(fill) => fill.encode(recorder, space.parameters),
            Self::CopyImage(copy) => copy.encode(recorder),
            Self::FillImage(fill) => fill.encode(recorder),
            Self::HostCopy(copy) => copy.encode(recorder, space.staging),
        }
    }

    /// Hands the objects that the command uses to the batch, which keeps them until it retires.
    #[inline]
    pub fn keep_alive(self, recorder: &mut Recorder<'_>) {
        match self {
            Self::Marker | Self::OnHost(..) | Self::Tally(_) | Self::Sequence { .. } => {}
            Self::External(external) => recorder.keep(Arc::new(external)),
            Self::Play(run) => recorder.keep(run),
            Self::Dispatch(mut launch) => {
                while let Some(bound) = launch.memories.pop() {
                    recorder.keep(bound.owner.into_any());
                }
                recorder.keep(launch.plan);
                launch.images.into_iter().for_each(|images| recorder.keep(images));
            }
            Self::Copy(copy) => [copy.from, copy.to].into_iter().for_each(|region| region.keep_alive(recorder)),
            Self::Fill(fill) => fill.target.keep_alive(recorder),
            Self::CopyImage(copy) => copy.keep_alive(recorder),
            Self::FillImage(fill) => fill.keep_alive(recorder),
            Self::HostCopy(copy) => copy.keep_alive(recorder),
            Self::Keep(objects, _) | Self::Migrate(objects, _) => {
                objects.into_iter().for_each(|object| recorder.keep(object.into_any()))
            }
        }
    }

    /// Whether the host must stand by to launch the command's descendants.
    pub fn enqueues(&self) -> bool {
        match self {
            Self::Dispatch(launch) => launch.enqueue_context.is_some(),
            Self::Sequence { steps, .. } => steps.iter().any(Self::enqueues),
            _ => false,
        }
    }

    /// Whether the application sees an effect of the command without asking for it.
    pub fn prints(&self) -> bool {
        matches!(self, Self::Dispatch(launch) if launch.plan.code.prints)
    }
}
