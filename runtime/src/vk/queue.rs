//! One of a device's queues, with a timeline that counts its submissions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use ash::vk;
use parking_lot::Mutex;
use smallvec::{SmallVec, smallvec};

use super::fences::Fences;
use super::journal::Journal;
use super::{Encoder, Error, Feature, Gpu, Result, Stages};

enum Timeline {
    Semaphore(vk::Semaphore),
    Fences(Fences),
}

/// Lives as long as the process.
pub struct Queue {
    pub gpu: &'static Gpu,
    /// In tests, several take turns on one.
    handle: &'static Mutex<vk::Queue>,
    pub(super) family: u32,
    /// Those that it has.
    pub(super) stages: Stages,
    timeline: Timeline,
    /// The value of the last submission that the driver took.
    accepted: AtomicU64,
    pub(super) journal: Option<Journal>,
}

impl Queue {
    pub fn open(gpu: &'static Gpu, index: usize) -> Result<&'static Self> {
        let (caps, computing) = (&gpu.caps, gpu.caps.real_queue_count as usize);
        let (family, stages, slot) = match caps.copy_family.filter(|_| index == caps.queue_count as usize) {
            Some(family) => (family, Stages::TRANSFER.with(Stages::HOST), computing),
            None => (caps.queue_family, Stages::DEVICE.with(Stages::HOST), index % computing),
        };
        // SAFETY: the device was created with this queue.
        let get = || Mutex::new(unsafe { gpu.device.get_device_queue(family, (slot % computing) as u32) });
        let timeline = if gpu.caps.features.has(Feature::Timelines) {
            let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
            let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
            // SAFETY: the device has timeline semaphores.
            Timeline::Semaphore(unsafe { gpu.device.create_semaphore(&info, None) }?)
        } else {
            Timeline::Fences(Fences::default())
        };
        let (handle, accepted) = (gpu.queues[slot].get_or_init(get), AtomicU64::new(0));
        Ok(Box::leak(Box::new(Self { gpu, handle, family, stages, timeline, accepted, journal: Journal::open(gpu) })))
    }

    /// The semaphore, on a device that has them.
    pub(super) fn timeline(&self) -> Option<vk::Semaphore> {
        if let Timeline::Semaphore(semaphore) = self.timeline { Some(semaphore) } else { None }
    }

    /// Runs what `encoder` holds, then sets the timeline to `value`, which must exceed every earlier one.
    pub fn submit(&self, encoder: &mut Encoder, value: u64) -> Result<()> {
        encoder.end_with_mark()?;
        let Encoder { ended, waits, wait_values, signals, fence, .. } = encoder;
        signals.extend(self.timeline());
        // Binary semaphores ignore their values.
        let values: SmallVec<[_; 2]> = smallvec![value; signals.len()];
        let stages: SmallVec<[_; 2]> = smallvec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(wait_values)
            .signal_semaphore_values(&values);
        let submit = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(ended)
            .signal_semaphores(signals);
        let submit = if fence.is_none() { submit.push_next(&mut timeline) } else { submit };
        let signalled = fence.as_ref().map_or(vk::Fence::null(), |fence| fence.handle);
        self.note(format_args!("submit {value}"));
        // SAFETY: the lock makes the queue ours, and the command buffer has ended.
        let send = || unsafe { self.gpu.device.queue_submit(*self.handle.lock(), &[submit], signalled) };
        let accept = || {
            if let (Timeline::Fences(fences), Some(fence)) = (&self.timeline, &fence) {
                fences.add(value, fence.clone());
            }
            self.accepted.store(value, Release);
        };
        let attempt = || send().inspect(|()| accept());
        // Running out of memory leaves a submission undone, and earlier work frees some as it ends. The device is
        // given up otherwise, so this waits for about a second in all.
        for pause in (0..10).map(|round| std::time::Duration::from_millis(1 << round)) {
            match attempt() {
                Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY | vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) => {
                    std::thread::sleep(pause)
                }
                outcome => return Ok(outcome?),
            }
        }
        Ok(attempt()?)
    }

    /// The timeline's value.
    pub fn reached(&self) -> Result<u64> {
        let value = match &self.timeline {
            // SAFETY: the semaphore lives as long as the device.
            Timeline::Semaphore(semaphore) => unsafe { self.gpu.device.get_semaphore_counter_value(*semaphore) }?,
            Timeline::Fences(fences) => fences.reached()?,
        };
        // A driver may release those who wait for a lost device in this way.
        if value == u64::MAX {
            return Err(Error::DeviceLost);
        }
        if let Some(journal) = &self.journal {
            journal.reached(value);
        }
        Ok(value)
    }

    /// Sleeps until the timeline has reached `value`, which has been submitted.
    pub fn sleep_until(&self, value: u64) -> Result<()> {
        self.sleep_at_most(value, u64::MAX)
    }

    /// The same, but for no longer than `nanoseconds`.
    pub fn sleep_at_most(&self, value: u64, nanoseconds: u64) -> Result<()> {
        let outcome = match &self.timeline {
            Timeline::Semaphore(semaphore) => {
                let (semaphores, values) = ([*semaphore], [value]);
                let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
                // SAFETY: the semaphore lives as long as the device.
                unsafe { self.gpu.device.wait_semaphores(&info, nanoseconds) }
            }
            Timeline::Fences(fences) => fences.wait(value, nanoseconds),
        };
        match outcome {
            Err(vk::Result::TIMEOUT) => return Ok(()),
            outcome => outcome?,
        }
        if let Some(journal) = &self.journal {
            journal.reached(value);
        }
        Ok(())
    }

    /// Returns when the device uses nothing that was submitted here. A lost one does so in finite time.
    pub fn drain(&self) {
        let _ = self.sleep_until(self.accepted.load(Acquire));
    }

    /// It is never used again.
    pub fn close(&self) {
        // SAFETY: nothing uses the timeline once the queue is idle.
        unsafe {
            let _ = self.gpu.device.queue_wait_idle(*self.handle.lock());
            match &self.timeline {
                Timeline::Semaphore(semaphore) => self.gpu.device.destroy_semaphore(*semaphore, None),
                Timeline::Fences(fences) => fences.clear(),
            }
        }
    }

    /// Gives the journal's lines for what `record` records, which then are written each time that it is submitted.
    pub fn withhold_notes(&self, record: impl FnOnce()) -> String {
        super::journal::withhold(record)
    }

    pub(super) fn note(&self, line: std::fmt::Arguments<'_>) {
        if let Some(journal) = &self.journal {
            journal.write(line);
        }
    }
}
