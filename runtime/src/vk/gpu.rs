//! A logical device with one of its queues and a timeline.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use ash::{ext, khr, vk};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::journal::Journal;
use super::memory::{Allocator, Spares};
use super::{Adapter, Capabilities, Encoder, Result, Sampling};

/// Lives as long as the process, even when it is lost or closed.
pub struct Gpu {
    pub caps: Capabilities,
    pub(super) device: ash::Device,
    pub(super) allocator: Mutex<Allocator>,
    /// How many the logical device has.
    pub(super) allocations: &'static AtomicU32,
    /// The layout of every pipeline without images: push constants and nothing else.
    pub(super) layout: vk::PipelineLayout,
    pub(super) host_import: ext::external_memory_host::Device,
    pub(super) push_descriptors: khr::push_descriptor::Device,
    pub(super) placed_maps: khr::map_memory2::Device,
    pub(super) semaphore_descriptors: khr::external_semaphore_fd::Device,
    pub(super) spares: Spares,
    pub(super) samplers: Mutex<FxHashMap<Sampling, vk::Sampler>>,
    pub(super) journal: Option<Journal>,
    pub(super) instance: &'static ash::Instance,
    pub(super) physical: vk::PhysicalDevice,
    clock: ext::calibrated_timestamps::Device,
    /// All of the logical device's.
    queues: &'static [Mutex<vk::Queue>],
    queue: &'static Mutex<vk::Queue>,
    timeline: vk::Semaphore,
    /// The value of the last submission that the driver took.
    accepted: AtomicU64,
}

impl Gpu {
    pub fn open(adapter: &Adapter) -> Result<&'static Self> {
        let (Adapter { features, caps, joins, .. }, (instance, physical)) = (adapter, adapter.locate()?);
        let (device, queues, index) = match *joins {
            Some((first, index)) => (first.device.clone(), first.queues, index),
            None => {
                let device = features.create_device(instance, physical, caps.queue_family, caps.real_queue_count)?;
                // SAFETY: the device was just created with these queues.
                let queue = |index| Mutex::new(unsafe { device.get_device_queue(caps.queue_family, index) });
                let queues = &*Vec::leak((0..caps.real_queue_count).map(queue).collect());
                (device, queues, 0)
            }
        };
        let layout = super::pipeline::create_layout(&device, caps, &[])?;
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the device has timeline semaphores.
        let timeline =
            unsafe { device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None) }?;
        Ok(Box::leak(Box::new(Self {
            caps: caps.clone(),
            allocator: Mutex::default(),
            allocations: joins.map_or_else(|| &*Box::leak(Box::default()), |(first, _)| first.allocations),
            layout,
            host_import: ext::external_memory_host::Device::new(instance, &device),
            push_descriptors: khr::push_descriptor::Device::new(instance, &device),
            placed_maps: khr::map_memory2::Device::new(instance, &device),
            semaphore_descriptors: khr::external_semaphore_fd::Device::new(instance, &device),
            spares: Spares::default(),
            samplers: Mutex::default(),
            instance,
            physical,
            journal: Journal::open(),
            clock: ext::calibrated_timestamps::Device::new(instance, &device),
            queues,
            queue: &queues[index as usize % queues.len()],
            timeline,
            accepted: AtomicU64::new(0),
            device,
        })))
    }

    /// Runs what `encoder` holds, then sets the timeline to `value`, which must exceed every earlier one.
    pub fn submit(&self, encoder: &mut Encoder, value: u64) -> Result<()> {
        encoder.end_with_mark()?;
        let Encoder { ended, waits, signals, .. } = encoder;
        signals.push(self.timeline);
        // Binary semaphores ignore their values.
        let values: SmallVec<[_; 2]> = smallvec![value; signals.len()];
        let stages: SmallVec<[_; 2]> = smallvec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()];
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&values);
        let submit = vk::SubmitInfo::default()
            .wait_semaphores(waits)
            .wait_dst_stage_mask(&stages)
            .command_buffers(ended)
            .signal_semaphores(signals)
            .push_next(&mut timeline);
        self.note(format_args!("submit {value}"));
        // SAFETY: the lock makes the queue ours, and the command buffer has ended.
        let send = || unsafe { self.device.queue_submit(*self.queue.lock(), &[submit], vk::Fence::null()) };
        let attempt = || send().inspect(|()| self.accepted.store(value, Release));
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
        // SAFETY: the semaphore lives as long as the device.
        let value = unsafe { self.device.get_semaphore_counter_value(self.timeline) }?;
        if let Some(journal) = &self.journal {
            journal.reached(value);
        }
        Ok(value)
    }

    /// Sleeps until the timeline has reached `value`.
    pub fn sleep_until(&self, value: u64) -> Result<()> {
        self.sleep_at_most(value, u64::MAX)
    }

    /// The same, but for no longer than `nanoseconds`.
    pub fn sleep_at_most(&self, value: u64, nanoseconds: u64) -> Result<()> {
        let (semaphores, values) = ([self.timeline], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        // SAFETY: the semaphore lives as long as the device.
        match unsafe { self.device.wait_semaphores(&info, nanoseconds) } {
            Err(vk::Result::TIMEOUT) => return Ok(()),
            outcome => outcome?,
        }
        if let Some(journal) = &self.journal {
            journal.reached(value);
        }
        Ok(())
    }

    /// Returns when the device uses nothing that was submitted. A lost one does so in finite time.
    pub fn drain(&self) {
        let _ = self.sleep_until(self.accepted.load(Acquire));
    }

    /// Destroys the logical device. It has no other `Gpu`, its objects are gone, and it is never used again.
    pub fn close(&self) {
        self.spares.clear();
        *self.allocator.lock() = Allocator::default();
        // SAFETY: by this function's contract.
        unsafe {
            let _ = self.device.device_wait_idle();
            self.device.destroy_semaphore(self.timeline, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device.destroy_device(None);
        }
    }

    /// The device's timestamp counter, if the host can read it.
    pub fn ticks(&self) -> Option<u64> {
        if !self.caps.calibrated_timestamps {
            return None;
        }
        let domain = [vk::CalibratedTimestampInfoKHR::default().time_domain(vk::TimeDomainKHR::DEVICE)];
        // SAFETY: the extension is enabled and lists this domain.
        unsafe { self.clock.get_calibrated_timestamps(&domain) }.ok()?.0.first().copied()
    }

    /// How large an image like that of `info` may be.
    pub(super) fn image_limits(&self, info: &vk::ImageCreateInfo<'_>) -> Result<vk::ImageFormatProperties> {
        let vk::ImageCreateInfo { format, image_type, tiling, usage, flags, .. } = *info;
        // SAFETY: the device belongs to the instance.
        Ok(unsafe {
            self.instance.get_physical_device_image_format_properties(
                self.physical,
                format,
                image_type,
                tiling,
                usage,
                flags,
            )
        }?)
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
