//! The host's side of [`clinker_translator::abi::enqueue`]. It is used only while none of its kernels runs.

use std::sync::Arc;

use clinker_translator::abi::ProgramInfo;
use clinker_translator::abi::enqueue::*;
use rustc_hash::FxHashMap;

use crate::compile::Linked;
use crate::error::{Result, error};
use crate::launch::{EnqueuedBlock, Handles, NdRange};
use crate::object::{Executor, QueueSet};
use crate::os::HostSpan;
use crate::vk::{Memory, Placement};

pub struct Mailbox {
    memory: Arc<Memory>,
    host: HostSpan,
    /// What [`FREE_EVENT_COUNT`] was when the host last wrote it.
    free_events: u32,
}

/// A launch or a marker, as a kernel has enqueued it.
pub struct Record {
    pub parent: u32,
    /// Its place in the [`QueueSet`], and the room that it takes there.
    pub queue: usize,
    pub bytes: u32,
    pub event: Option<u32>,
    pub waits: Vec<u32>,
    pub block: Option<EnqueuedBlock>,
}

impl Mailbox {
    /// Empty queues and unused events, for the kernels of `program`.
    pub fn new(executor: &Executor, queues: &QueueSet, program: &Linked) -> Result<Self> {
        let len = u64::from(LOG) + queues.shares.iter().map(|share| u64::from(share.bytes)).sum::<u64>();
        let mut spares = executor.context.device_queues.spare_areas.lock();
        let spare = spares.iter().position(|(device, _)| *device == executor.device).map(|at| spares.swap_remove(at).1);
        drop(spares);
        let memory = match spare.filter(|memory| memory.len() >= len) {
            Some(memory) => memory,
            None => {
                let memory = executor.stream.all.allocate(|gpu| Memory::new(gpu, len, Placement::Host))?;
                memory.host().expect("host memory is mapped").write(0, &vec![0; LOG as usize]);
                Arc::new(memory)
            }
        };
        let this = Self { host: memory.host().expect("host memory is mapped"), memory, free_events: EVENT_COUNT };
        let caps = executor.device.caps();
        let words = [
            (DEFAULT_QUEUE, queues.default),
            (NAMES_CAUSES, program.debugging.into()),
            (UNIFORM_GROUPS, program.uniform_work_groups.into()),
            (PREFERRED_GROUP_MULTIPLE, caps.simd_width),
            (MAX_GROUP_ITEMS, caps.max_barrier_items),
            (MAX_LOCAL_BYTES, caps.local_memory_bytes),
            (LOG_BYTES, 0),
            (FREE_EVENT_COUNT, EVENT_COUNT),
        ];
        words.into_iter().for_each(|(offset, value)| this.set(offset, value));
        this.set_all(MAX_GROUP_SIZES, caps.max_group_size);
        this.set_all(QUEUES, queues.shares.iter().flat_map(|share| [0, share.bytes]));
        this.set_all(FREE_EVENTS, 1..=EVENT_COUNT);
        Ok(this)
    }

    /// Once no kernel uses it any more.
    pub fn give_back(self, executor: &Executor) {
        executor.context.device_queues.spare_areas.lock().push((executor.device, self.memory));
    }

    pub fn memory(&self) -> &Arc<Memory> {
        &self.memory
    }

    fn get(&self, offset: u32) -> u32 {
        word(&self.host.part(offset.into(), 4).to_vec(), 0).expect("a word was read")
    }

    fn set(&self, offset: u32, value: u32) {
        self.host.write(offset.into(), &value.to_le_bytes());
    }

    fn set_all(&self, offset: u32, values: impl IntoIterator<Item = u32>) {
        self.host.write(offset.into(), values.into_iter().map(u32::to_le_bytes).collect::<Vec<_>>().as_flattened());
    }

    /// Empties the log. Its records go on taking room in their queues. `parents` are the launches that have run.
    pub fn take_records(&self, program: &ProgramInfo, parents: &FxHashMap<u32, Handles>) -> Result<Vec<Record>> {
        let damaged = || error!(CL_OUT_OF_RESOURCES, "a kernel has overwritten the queues on the device");
        let len = Some(self.get(LOG_BYTES).into()).filter(|&len| len <= self.host.len() - u64::from(LOG));
        let log = self.host.part(LOG.into(), len.ok_or_else(damaged)?).to_vec();
        self.set(LOG_BYTES, 0);
        let (mut rest, mut records) = (&log[..], Vec::new());
        while !rest.is_empty() {
            let bytes = word(rest, record::BYTES).and_then(|len| rest.split_off(..len as usize));
            records.push(bytes.and_then(|bytes| Record::read(bytes, program, parents)).ok_or_else(damaged)?);
        }
        Ok(records)
    }

    pub fn leave_queue(&self, record: &Record) {
        let used = QUEUES + 8 * record.queue as u32;
        self.set(used, self.get(used).saturating_sub(record.bytes));
    }

    /// The events that kernels have taken since the last call.
    pub fn take_new_events(&mut self) -> Vec<u32> {
        let left = self.get(FREE_EVENT_COUNT).cast_signed().clamp(0, self.free_events.cast_signed()).cast_unsigned();
        let taken = left..std::mem::replace(&mut self.free_events, left);
        self.set(FREE_EVENT_COUNT, left);
        taken.map(|place| self.get(FREE_EVENTS + 4 * place)).filter(|&handle| is_event(handle)).collect()
    }

    pub fn recycle_event(&mut self, handle: u32) {
        self.set(FREE_EVENTS + 4 * self.free_events, handle);
        self.free_events += 1;
        self.set(FREE_EVENT_COUNT, self.free_events);
    }

    pub fn is_referenced(&self, handle: u32) -> bool {
        self.get(event_at(handle) + event::REFERENCES).cast_signed() > 0
    }

    pub fn status(&self, handle: u32) -> i32 {
        self.get(event_at(handle) + event::STATUS).cast_signed()
    }

    /// Returns the device addresses from and to which the times must be copied, if a kernel has asked for them.
    pub fn end_event(&self, handle: u32, status: i32, times: [u64; 2]) -> Option<[u64; 2]> {
        let start = event_at(handle);
        self.set(start + event::STATUS, status.cast_unsigned());
        self.host.write((start + event::TIMES).into(), times.map(u64::to_le_bytes).as_flattened());
        let target = long(&self.host.part((start + event::CAPTURE).into(), 8).to_vec(), 0);
        target.filter(|&target| target != 0).map(|to| [self.memory.address() + u64::from(start + event::TIMES), to])
    }
}

fn is_event(handle: u32) -> bool {
    (1..=EVENT_COUNT).contains(&handle)
}

fn event_at(handle: u32) -> u32 {
    EVENTS + (handle - 1) * event::BYTES
}

fn word(bytes: &[u8], offset: u32) -> Option<u32> {
    bytes.get(offset as usize..)?.first_chunk().copied().map(u32::from_le_bytes)
}

fn long(bytes: &[u8], offset: u32) -> Option<u64> {
    bytes.get(offset as usize..)?.first_chunk().copied().map(u64::from_le_bytes)
}

impl Record {
    fn read(bytes: &[u8], program: &ProgramInfo, parents: &FxHashMap<u32, Handles>) -> Option<Self> {
        let parent = word(bytes, record::PARENT)?;
        let block = match word(bytes, record::KERNEL)? {
            record::MARKER => None,
            kernel => Some(read_block(bytes, kernel as usize, program, parents.get(&parent)?)?),
        };
        let waits_at =
            block.as_ref().map_or(record::DIMENSIONS, |block| record::ARGUMENTS + block.arguments.len() as u32);
        let waits = (0..word(bytes, record::WAIT_COUNT)?).map(|index| word(bytes, waits_at + 4 * index));
        Some(Self {
            parent,
            queue: word(bytes, record::QUEUE)?.checked_sub(1).filter(|&place| place < QUEUE_COUNT)? as usize,
            bytes: bytes.len() as u32,
            event: Some(word(bytes, record::EVENT)?).filter(|&handle| is_event(handle)),
            waits: waits.collect::<Option<_>>()?,
            block,
        })
    }
}

fn read_block(bytes: &[u8], kernel: usize, program: &ProgramInfo, parent: &Handles) -> Option<EnqueuedBlock> {
    let info = program.kernels.get(kernel).filter(|kernel| kernel.is_block)?;
    let sizes = |at: u32| Some([long(bytes, at)?, long(bytes, at + 8)?, long(bytes, at + 16)?]);
    let range = NdRange {
        dimensions: word(bytes, record::DIMENSIONS)?,
        offset: sizes(record::OFFSET)?,
        global: sizes(record::GLOBAL_SIZE)?,
        local: Some(sizes(record::LOCAL_SIZE)?).filter(|local| local[0] != 0),
    };
    let arguments = bytes.get(record::ARGUMENTS as usize..)?.get(..info.argument_bytes as usize)?;
    Some(EnqueuedBlock::new(kernel, info, range, arguments.to_vec(), parent))
}
