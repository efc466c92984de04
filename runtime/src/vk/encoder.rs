//! A reusable command buffer with its timestamp queries.

use std::sync::Arc;

use ash::vk;
use clinker_translator::Quirk;
use smallvec::SmallVec;

use super::end_mark::EndMark;
use super::fences::Fence;
use super::{Error, Gpu, Memory, Pipeline, Queue, Result, SharedSemaphore};
use crate::ranges::Span;

/// A set of pipeline stages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stages(u8);

impl Stages {
    pub const NONE: Self = Self(0);
    pub const COMPUTE: Self = Self(1);
    pub const TRANSFER: Self = Self(2);
    pub const HOST: Self = Self(4);
    pub const DEVICE: Self = Self::COMPUTE.with(Self::TRANSFER);

    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The stages with their reads and their writes.
    pub(super) fn flags(self) -> (vk::PipelineStageFlags, vk::AccessFlags, vk::AccessFlags) {
        use vk::{AccessFlags as Access, PipelineStageFlags as Stage};
        let all = [
            (Self::COMPUTE, Stage::COMPUTE_SHADER, Access::SHADER_READ, Access::SHADER_WRITE),
            (Self::TRANSFER, Stage::TRANSFER, Access::TRANSFER_READ, Access::TRANSFER_WRITE),
            (Self::HOST, Stage::HOST, Access::HOST_READ, Access::HOST_WRITE),
        ];
        let members = all.into_iter().filter(|row| self.0 & row.0.0 != 0);
        members.fold(Default::default(), |sum, row| (sum.0 | row.1, sum.1 | row.2, sum.2 | row.3))
    }

    /// Makes later work in the stages `after` wait for earlier work in these, and see its writes.
    ///
    /// # Safety
    /// `commands` is recording.
    #[inline]
    pub(super) unsafe fn record_barrier(self, after: Self, gpu: &Gpu, commands: vk::CommandBuffer) {
        let ((source, _, written), (target, reads, writes)) = (self.flags(), after.flags());
        let memory = [vk::MemoryBarrier::default().src_access_mask(written).dst_access_mask(reads | writes)];
        // SAFETY: by this function's contract, and since the accesses belong to the stages.
        unsafe { gpu.device.cmd_pipeline_barrier(commands, source, target, Default::default(), &memory, &[], &[]) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CopyRegion {
    pub from: u64,
    pub to: u64,
    pub len: u64,
}

/// Records between [`Encoder::begin`] and [`Queue::submit`]. Its owner begins it again, or drops it, only after the
/// device has finished with it, and keeps what the commands name alive until then.
pub struct Encoder {
    pub(super) gpu: &'static Gpu,
    pub(super) queue: &'static Queue,
    pool: vk::CommandPool,
    /// The one of `own` that is recording.
    pub(super) commands: vk::CommandBuffer,
    own: SmallVec<[vk::CommandBuffer; 2]>,
    in_use: usize,
    /// What a submission is made of.
    pub(super) ended: Vec<vk::CommandBuffer>,
    pub(super) waits: Vec<vk::Semaphore>,
    pub(super) wait_values: Vec<u64>,
    pub(super) signals: Vec<vk::Semaphore>,
    /// Begun for what follows the next splice.
    after_splice: Option<vk::CommandBuffer>,
    /// Recording goes on after it, and the submission fails.
    failure: Option<Error>,
    /// The journal's lines for reusable commands.
    notes: String,
    bound: vk::Pipeline,
    queries: vk::QueryPool,
    timestamps: u32,
    /// With [`Quirk::SilentReset`], the last command of a submission sets it.
    end_mark: Option<EndMark>,
    /// Without timelines, the submission signals it.
    pub(super) fence: Option<Arc<Fence>>,
}

impl Encoder {
    pub const MAX_TIMESTAMPS: u32 = 256;

    pub fn new(queue: &'static Queue) -> Result<Self> {
        let gpu = queue.gpu;
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(queue.family);
        // SAFETY: the family is the device's.
        let pool = unsafe { gpu.device.create_command_pool(&pool, None) }?;
        let (commands, own, in_use, ended, waits, signals, failure, notes, bound, queries) = Default::default();
        Ok(Self {
            gpu,
            queue,
            pool,
            commands,
            own,
            in_use,
            ended,
            waits,
            wait_values: Vec::new(),
            signals,
            after_splice: None,
            failure,
            notes,
            bound,
            queries,
            timestamps: 0,
            end_mark: None,
            fence: None,
        })
    }

    pub fn begin(&mut self) -> Result<()> {
        if let Some(mark) = &self.end_mark {
            mark.reset()?;
        } else if self.gpu.caps.target.quirks.has(Quirk::SilentReset) {
            self.end_mark = Some(EndMark::new(self.gpu)?);
        }
        if self.queue.timeline().is_none() {
            // The queue lets go of finished fences only when asked. A failure shows at the next wait.
            let _ = self.queue.reached();
            self.fence = Some(Fence::renew(self.gpu, self.fence.take())?);
        }
        self.restart(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)
    }

    /// Ends what [`Self::begin`] has begun.
    pub(super) fn end_with_mark(&mut self) -> Result<()> {
        if let Some(mark) = &self.end_mark {
            // SAFETY: the command buffer is recording.
            unsafe { mark.record(self.commands) };
        }
        self.end()
    }

    /// Fails unless a submission that the timeline has passed has really run to its end.
    pub fn check_end(&self) -> Result<()> {
        let Some(mark) = &self.end_mark else { return Ok(()) };
        if mark.is_set()? {
            return Ok(());
        }
        // A device is not given up for a mark that is merely late.
        self.queue.drain();
        mark.is_set()?.then_some(()).ok_or(Error::DeviceLost)
    }

    /// Begins commands for [`Self::splice`], which [`Self::end_reusable`] ends.
    pub fn begin_reusable(&mut self) -> Result<()> {
        self.restart(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
    }

    fn restart(&mut self, usage: vk::CommandBufferUsageFlags) -> Result<()> {
        (self.in_use, self.timestamps, self.after_splice, self.failure) = (0, 0, None, None);
        self.ended.clear();
        self.waits.clear();
        self.wait_values.clear();
        self.signals.clear();
        // SAFETY: the device has finished with the command buffers, by this type's contract.
        unsafe { self.gpu.device.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty()) }?;
        (self.commands, self.bound) = (self.begin_next(usage)?, vk::Pipeline::null());
        Ok(())
    }

    fn begin_next(&mut self, usage: vk::CommandBufferUsageFlags) -> Result<vk::CommandBuffer> {
        let device = &self.gpu.device;
        if self.in_use == self.own.len() {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
            // SAFETY: the pool is ours alone.
            self.own.extend(unsafe { device.allocate_command_buffers(&info) }?);
        }
        let next = self.own[self.in_use];
        // SAFETY: it is new, or has not been used since the pool was reset.
        unsafe { device.begin_command_buffer(next, &vk::CommandBufferBeginInfo::default().flags(usage)) }?;
        self.in_use += 1;
        Ok(next)
    }

    fn end(&mut self) -> Result<()> {
        // SAFETY: the command buffer is recording.
        unsafe { self.gpu.device.end_command_buffer(self.commands) }?;
        self.ended.push(self.commands);
        self.failure.map_or(Ok(()), Err)
    }

    pub fn end_reusable(&mut self, notes: String) -> Result<()> {
        self.notes = notes;
        self.end()
    }

    /// Allocates what [`Self::splice`] needs, while a shortage of memory can still fail the one command.
    pub fn prepare_splice(&mut self) -> Result<()> {
        if self.after_splice.is_none() {
            self.after_splice = Some(self.begin_next(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT)?);
        }
        Ok(())
    }

    /// Has the commands of `reusable` run at this point, without recording them again. Gives the number of
    /// splices so far.
    pub fn splice<'a>(&mut self, reusable: impl Iterator<Item = &'a Self>) -> usize {
        let next = self.after_splice.take().expect("a splice is prepared");
        (self.failure, self.commands, self.bound) = (self.end().err(), next, vk::Pipeline::null());
        for other in reusable {
            if let Some(journal) = &self.queue.journal {
                other.notes.lines().for_each(|line| journal.write(format_args!("{line}")));
            }
            self.ended.extend_from_slice(&other.ended);
        }
        self.in_use - 1
    }

    /// As [`Memory::flush`]. A failure is the submission's.
    #[inline]
    pub fn flush(&mut self, memory: &Memory, offsets: Span) {
        self.failure = self.failure.or(memory.flush(offsets).err());
    }

    /// Has the submission signal `semaphore` at its end.
    pub fn signal(&mut self, semaphore: &SharedSemaphore) {
        self.signals.push(semaphore.handle);
    }

    /// Has the submission wait for `semaphore` at its start.
    pub fn wait(&mut self, semaphore: &SharedSemaphore) {
        self.waits.push(semaphore.handle);
        self.wait_values.push(0);
    }

    /// Has the following commands, and perhaps the earlier ones, wait until the submission `value` of `other` has ended.
    pub fn wait_for(&mut self, other: &Queue, value: u64) {
        if let Some(journal) = &other.journal {
            self.queue.note(format_args!("wait {} {value}", journal.queue));
        }
        let Some(timeline) = other.timeline() else {
            // SAFETY: the command buffer is recording. The device has one Vulkan queue, which has that submission.
            return unsafe { Stages::DEVICE.record_barrier(Stages::DEVICE, self.gpu, self.commands) };
        };
        match self.waits.iter().position(|&awaited| awaited == timeline) {
            Some(at) => self.wait_values[at] = value.max(self.wait_values[at]),
            None => {
                self.waits.push(timeline);
                self.wait_values.push(value);
            }
        }
    }

    /// Makes later work in the stages `after` wait for earlier work in `before`, and see its writes.
    pub fn barrier(&mut self, before: Stages, after: Stages) {
        let [before, after] = [before, after].map(|stages| Stages(stages.0 & self.queue.stages.0));
        if let Some(journal) = &self.queue.journal {
            journal.write(format_args!("barrier {:x} {:x}", before.flags().0.as_raw(), after.flags().0.as_raw()));
        }
        // SAFETY: the command buffer is recording.
        unsafe { before.record_barrier(after, self.gpu, self.commands) }
    }

    pub fn dispatch(&mut self, pipeline: &Pipeline, push: &[u8], [x, y, z]: [u32; 3]) {
        let device = &self.gpu.device;
        if let Some(journal) = &self.queue.journal {
            let bytes: String = push.iter().map(|byte| format!("{byte:02x}")).collect();
            journal.write(format_args!("dispatch {} {bytes}", pipeline.name));
        }
        // SAFETY: the command buffer is recording; the translator keeps the parameters a multiple of 4 within the
        // layout's range; what the kernel does with its pointers is the application's responsibility.
        unsafe {
            if std::mem::replace(&mut self.bound, pipeline.handle) != pipeline.handle {
                device.cmd_bind_pipeline(self.commands, vk::PipelineBindPoint::COMPUTE, pipeline.handle);
            }
            if !push.is_empty() {
                device.cmd_push_constants(self.commands, pipeline.layout, vk::ShaderStageFlags::COMPUTE, 0, push);
            }
            device.cmd_dispatch(self.commands, x, y, z);
        }
    }

    pub fn copy(&mut self, from: &Memory, to: &Memory, regions: impl Iterator<Item = CopyRegion>) {
        let convert = |CopyRegion { from: source, to: target, len }| {
            assert!(len > 0 && source + len <= from.len() && target + len <= to.len(), "a copy stays in its buffers");
            self.queue.note(format_args!("copy {:x} {:x} {len:x}", from.address() + source, to.address() + target));
            vk::BufferCopy { src_offset: from.start + source, dst_offset: to.start + target, size: len }
        };
        let regions: SmallVec<[_; 4]> = regions.map(convert).collect();
        // Few regions at a time, since checking them for overlap takes some drivers and layers quadratic time.
        for some in regions.chunks(64) {
            // SAFETY: the command buffer is recording, and the regions were checked above.
            unsafe { self.gpu.device.cmd_copy_buffer(self.commands, from.buffer, to.buffer, some) }
        }
    }

    pub fn fill(&mut self, memory: &Memory, offset: u64, len: u64, word: u32) {
        assert!(len > 0 && (offset | len).is_multiple_of(4) && offset + len <= memory.len(), "a fill is whole words");
        self.queue.note(format_args!("fill {:x} {len:x}", memory.address() + offset));
        // SAFETY: the command buffer is recording, and the range was checked above.
        unsafe { self.gpu.device.cmd_fill_buffer(self.commands, memory.buffer, memory.start + offset, len, word) }
    }

    pub fn timestamp_count(&self) -> u32 {
        self.timestamps
    }

    /// Notes the time at which all earlier commands have finished, and returns that timestamp's index.
    pub fn timestamp(&mut self) -> Option<u32> {
        if self.gpu.caps.timestamp_bits == 0 || self.timestamps == Self::MAX_TIMESTAMPS {
            return None;
        }
        let (device, index) = (&self.gpu.device, self.timestamps);
        // SAFETY: the command buffer is recording, and each query is in range and reset before it is written.
        unsafe {
            if self.queries == vk::QueryPool::null() {
                let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
                self.queries = device.create_query_pool(&info.query_count(Self::MAX_TIMESTAMPS), None).ok()?;
            }
            if index == 0 {
                device.cmd_reset_query_pool(self.commands, self.queries, 0, Self::MAX_TIMESTAMPS);
            }
            device.cmd_write_timestamp(self.commands, vk::PipelineStageFlags::BOTTOM_OF_PIPE, self.queries, index);
        }
        self.timestamps += 1;
        Some(index)
    }

    /// The timestamps, in ticks, once the device has finished.
    pub fn read_timestamps(&self) -> Result<Vec<u64>> {
        let mut ticks = vec![0u64; self.timestamps as usize];
        if !ticks.is_empty() {
            let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
            // SAFETY: these queries were written by a finished submission.
            unsafe { self.gpu.device.get_query_pool_results(self.queries, 0, &mut ticks, flags) }?;
        }
        Ok(ticks)
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        // SAFETY: the device has finished with both, by this type's contract.
        unsafe {
            self.gpu.device.destroy_query_pool(self.queries, None);
            self.gpu.device.destroy_command_pool(self.pool, None);
        }
    }
}
