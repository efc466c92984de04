//! A read into ordinary memory: the device fills mapped memory part by part, and threads copy each part as it arrives.

use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::thread;

use anyhow::Result;
use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::queue::{Buffer, Queue, READABLE};

const PART_WORDS: usize = 1 << 19;

pub struct Download<'a> {
    queue: &'a Queue,
    _source: Buffer<'a>,
    staging: Buffer<'a>,
    parts: Vec<vk::CommandBuffer>,
    length: usize,
}

impl<'a> Download<'a> {
    pub fn new(queue: &'a Queue, values: &[f32]) -> Result<Self> {
        let (length, bytes) = (values.len(), size_of_val(values));
        let (source, staging) = (queue.buffer(bytes, &[Flags::DEVICE_LOCAL])?, queue.buffer(bytes, READABLE)?);
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        let staged = || unsafe { std::slice::from_raw_parts_mut(staging.mapped.cast::<f32>(), length) };
        staged().copy_from_slice(values);
        queue.run(queue.record_copy(&staging, &source, 0..bytes)?)?;
        staged().fill(f32::NAN);
        let part = |start| queue.record_copy(&source, &staging, start..bytes.min(start + 4 * PART_WORDS));
        let parts = (0..bytes).step_by(4 * PART_WORDS).map(part).collect::<Result<_>>()?;
        Ok(Self { queue, _source: source, staging, parts, length })
    }

    pub fn run(&self, host: &mut [f32], threads: usize) -> Result<()> {
        let (wait, first_run) = (self.queue.waiter(), self.queue.runs.get() + 1);
        let staged = AtomicPtr::new(self.staging.mapped.cast::<f32>());
        let copy = |(index, part): (usize, &mut [f32])| {
            wait(first_run + index as u64)?;
            // SAFETY: the part lies in the mapped memory, and the device has finished writing it.
            let arrived =
                unsafe { std::slice::from_raw_parts(staged.load(Relaxed).add(index * PART_WORDS), part.len()) };
            part.copy_from_slice(arrived);
            Ok(())
        };
        let mut shares: Vec<Vec<_>> = (0..threads).map(|_| Vec::new()).collect();
        for (index, part) in host[..self.length].chunks_mut(PART_WORDS).enumerate() {
            shares[index % threads].push((index, part));
        }
        // The threads start afterwards, since a failed submission would leave them waiting.
        self.parts.iter().try_for_each(|&part| self.queue.submit(part).map(drop))?;
        thread::scope(|scope| {
            let start = |share: Vec<_>| scope.spawn(|| share.into_iter().try_for_each(&copy));
            let started: Vec<_> = shares.into_iter().map(start).collect();
            started.into_iter().try_for_each(|thread| thread.join().expect("a copy does not panic"))
        })
    }
}
