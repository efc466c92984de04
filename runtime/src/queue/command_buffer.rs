//! Command buffers, and the launches in them that may be updated.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use super::Queue;
use crate::command::{Command, Recording};
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::launch::{Kernel, Life, NdRange};
use crate::memory::MemoryObject;
use crate::object::Executor;
use crate::sys::*;

/// Sync points are numbered across command buffers, so that a foreign one is noticed.
static NEXT_SYNC_POINT: AtomicU32 = AtomicU32::new(1);

#[repr(C)]
pub struct CommandBuffer {
    pub header: Header,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    mutable: bool,
    state: Mutex<State>,
    pub queue: Arc<Queue>,
}

#[derive(Default)]
struct State {
    /// Until the buffer is finalised.
    commands: Vec<Command>,
    /// The order of recording already keeps to them, and hazards decide what overlaps. So they are only checked.
    sync_points: FxHashSet<u32>,
    recording: Option<Recording>,
    handles: Vec<Arc<MutableCommand>>,
    /// How many launches still lack an argument.
    incomplete: usize,
}

/// A launch whose handle the application has asked for.
#[repr(C)]
pub struct MutableCommand {
    pub header: Header,
    pub buffer: Weak<CommandBuffer>,
    pub kernel: Arc<Kernel>,
    /// As the application gave them.
    pub properties: Vec<cl_properties>,
    pub updatable: cl_mutable_dispatch_fields_khr,
    position: usize,
    launch: Mutex<RecordedLaunch>,
}

pub struct RecordedLaunch {
    /// A kernel of its own, which holds the arguments.
    pub arguments: Arc<Kernel>,
    pub range: NdRange,
    /// A kernel does not keep its arguments alive, but a command buffer must.
    objects: Vec<MemoryObject>,
}

impl RecordedLaunch {
    fn new(kernel: &Kernel, range: NdRange) -> Self {
        Self { arguments: kernel.duplicate(), range, objects: Vec::new() }
    }

    /// A marker stands in while arguments are missing.
    fn command(&mut self, executor: &Executor) -> Result<Command> {
        self.objects = self.arguments.memory_objects();
        match self.arguments.is_complete() {
            true => Command::dispatch(executor, &self.arguments, &self.range, Life::Kept),
            false => self.arguments.check_range(executor, &self.range).map(|_| Command::Marker),
        }
    }
}

impl MutableCommand {
    pub fn range(&self) -> NdRange {
        self.launch.lock().range
    }
}

impl State {
    fn check_recording(&self) -> Result<()> {
        ensure!(self.recording.is_none(), CL_INVALID_OPERATION, "the command buffer has been finalised");
        Ok(())
    }

    fn finalised(&self) -> Result<&Recording> {
        self.recording.as_ref().ok_or_else(|| error!(CL_INVALID_OPERATION, "the command buffer is not finalised"))
    }

    fn check_waits(&self, waits: &[u32]) -> Result<()> {
        let known = waits.iter().all(|point| self.sync_points.contains(point));
        ensure!(known, CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "a sync point is not of this command buffer");
        Ok(())
    }

    fn push(&mut self, command: Command, wants_sync_point: bool) -> u32 {
        self.commands.push(command);
        let point = wants_sync_point.then(|| NEXT_SYNC_POINT.fetch_add(1, Relaxed));
        self.sync_points.extend(point);
        point.unwrap_or_default()
    }
}

/// What a recorded command waits for, and whether others will wait for it.
pub struct SyncPoints<'a> {
    pub waits: &'a [u32],
    pub wanted: bool,
}

impl CommandBuffer {
    pub fn new(queue: Arc<Queue>, properties: Vec<cl_properties>, mutable: bool) -> Arc<Self> {
        Arc::new(Self { header: Header::new(Tag::CommandBuffer), properties, mutable, state: Mutex::default(), queue })
    }

    pub fn state(&self) -> cl_command_buffer_state_khr {
        match &*self.state.lock() {
            State { recording: None, .. } => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            State { incomplete: 0, .. } => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            _ => CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
        }
    }

    /// Gives the command's sync point.
    pub fn record(&self, points: &SyncPoints<'_>, make: impl FnOnce(&Executor) -> Result<Command>) -> Result<u32> {
        let mut state = self.state.lock();
        state.check_recording().and_then(|()| state.check_waits(points.waits))?;
        Ok(state.push(make(&self.queue.executor)?, points.wanted))
    }

    /// Records a launch that has a handle. Gives its sync point too.
    pub fn record_mutable(
        self: &Arc<Self>,
        points: &SyncPoints<'_>,
        (kernel, range): (Arc<Kernel>, NdRange),
        properties: Vec<cl_properties>,
        updatable: cl_mutable_dispatch_fields_khr,
    ) -> Result<(u32, Arc<MutableCommand>)> {
        let mut state = self.state.lock();
        state.check_recording().and_then(|()| state.check_waits(points.waits))?;
        let mut launch = RecordedLaunch::new(&kernel, range);
        let (command, complete) = (launch.command(&self.queue.executor)?, launch.arguments.is_complete());
        let may_follow = self.mutable && updatable & CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0;
        ensure!(complete || may_follow, CL_INVALID_KERNEL_ARGS, "an argument is not set, and cannot be updated");
        let handle = Arc::new(MutableCommand {
            header: Header::new(Tag::MutableCommand),
            buffer: Arc::downgrade(self),
            position: state.commands.len(),
            launch: Mutex::new(launch),
            kernel,
            properties,
            updatable,
        });
        state.handles.push(handle.clone());
        state.incomplete += usize::from(!complete);
        Ok((state.push(command, points.wanted), handle))
    }

    pub fn finalise(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.check_recording()?;
        let may_change = self.mutable && !state.handles.is_empty();
        state.recording = Some(Recording::new(&self.queue.executor, &state.commands, may_change)?);
        (state.commands, state.sync_points) = Default::default();
        Ok(())
    }

    /// The command that runs the buffer as it is now.
    pub fn replay(&self) -> Result<Command> {
        let state = self.state.lock();
        let recording = state.finalised()?;
        ensure!(state.incomplete == 0, CL_INVALID_OPERATION, "a launch in the command buffer lacks an argument");
        Ok(recording.replay(self.queue.executor.stream))
    }

    /// Makes all of the changes that `describe` asks for, or none.
    pub fn update<'a>(&'a self, describe: impl FnOnce(&mut Update<'a>) -> Result<()>) -> Result<()> {
        let (mut state, executor) = (self.state.lock(), &self.queue.executor);
        let recording = state.finalised()?;
        ensure!(self.mutable, CL_INVALID_OPERATION, "the command buffer was not created mutable");
        let mut update = Update { buffer: self, drafts: BTreeMap::new() };
        describe(&mut update)?;
        let changes = update.drafts.iter_mut().map(|(&position, (command, draft))| {
            let same = draft.range.is_uniform() == command.range().is_uniform();
            ensure!(same, CL_INVALID_OPERATION, "the update changes whether the work-groups are uniform");
            Ok((position, draft.command(executor)?))
        });
        state.recording = Some(recording.updated(executor, changes.collect::<Result<_>>()?)?);
        for (command, draft) in update.drafts.into_values() {
            let mut launch = command.launch.lock();
            state.incomplete -= usize::from(draft.arguments.is_complete() && !launch.arguments.is_complete());
            *launch = draft;
        }
        Ok(())
    }
}

/// Changes that have not taken effect yet.
pub struct Update<'a> {
    buffer: &'a CommandBuffer,
    drafts: BTreeMap<usize, (&'a MutableCommand, RecordedLaunch)>,
}

impl<'a> Update<'a> {
    pub fn draft(&mut self, command: &'a MutableCommand) -> Result<&mut RecordedLaunch> {
        let ours = std::ptr::eq(command.buffer.as_ptr(), self.buffer);
        ensure!(ours, CL_INVALID_MUTABLE_COMMAND_KHR, "the command is of another command buffer");
        Ok(match self.drafts.entry(command.position) {
            Entry::Occupied(draft) => &mut draft.into_mut().1,
            Entry::Vacant(place) => {
                let launch = command.launch.lock();
                &mut place.insert((command, RecordedLaunch::new(&launch.arguments, launch.range))).1
            }
        })
    }
}
