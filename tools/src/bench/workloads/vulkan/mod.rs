//! What plain Vulkan reaches, with nothing of Clinker's: commands that are recorded beforehand, and a polled wait.
//!
//! Only buffers are destroyed: the measurement has a process of its own.

mod dispatch;
mod download;
mod queue;
mod shaders;
mod transforms;

use std::mem::ManuallyDrop;

use anyhow::{Result, ensure};
use ash::vk;

use super::Bench;
use super::data::{compare, patterned};
use super::kernels::{RESIDENT_GROUPS, resident_groups};
use super::memory::transfer_samples;
use crate::bench::samples::Samples;
use dispatch::Dispatch;
use download::Download;
use queue::Queue;
pub use transforms::VulkanTransforms;

impl Bench {
    pub(super) fn vulkan_wait(&self) -> Result<Option<Samples>> {
        self.vulkan_queues(vk::QueueFlags::COMPUTE)?.best(|queue| {
            let dispatch = Dispatch::new(queue, &shaders::increment(), 1)?;
            let seconds = self.sample(|| dispatch.run())?;
            let ([count, _], runs) = (dispatch.words(), queue.runs.get());
            ensure!(u64::from(count) == runs, "wrong result: {count} of {runs} dispatches ran");
            Ok(Samples::per_call(seconds))
        })
    }

    pub(super) fn vulkan_resident(&self) -> Result<Option<Samples>> {
        self.vulkan_queues(vk::QueueFlags::COMPUTE)?.best(|queue| {
            let dispatch = Dispatch::new(queue, &shaders::resident(), self.by_speed(RESIDENT_GROUPS) as u32)?;
            (0..3).try_for_each(|_| dispatch.run())?;
            resident_groups(dispatch.words())
        })
    }

    /// With a thread for each core, or a half or a quarter as many.
    pub(super) fn vulkan_read(&self, length: usize) -> Result<Option<Samples>> {
        let (values, cores) = (patterned(1, length), std::thread::available_parallelism()?.get());
        self.vulkan_queues(vk::QueueFlags::COMPUTE | vk::QueueFlags::TRANSFER)?.best(|queue| {
            let download = Download::new(queue, &values)?;
            let measure = |share| {
                let (mut host, threads) = (patterned(2, length), cores.div_ceil(share));
                let seconds = self.sample(|| download.run(&mut host, threads))?;
                // What earlier runs left would hide a part that is copied too soon.
                download.spoil_staging();
                download.run(&mut host, threads)?;
                compare(&host, 0.0, |i| values[i])?;
                Ok(transfer_samples(length, seconds))
            };
            Ok(fastest([1, 2, 4].into_iter().map(measure))?.expect("three were measured"))
        })
    }

    /// One queue of each kind that has any of `abilities`, on the Vulkan device of the same name, if there is one.
    pub(super) fn vulkan_queues(&self, abilities: vk::QueueFlags) -> Result<Queues> {
        // SAFETY: the loader stays loaded for good, and each call gets handles that it returned.
        unsafe {
            let entry = clinker_system::vulkan_loaders().iter().find_map(|path| ash::Entry::load_from(path).ok());
            let Some(entry) = entry.map(ManuallyDrop::new) else { return Ok(Queues::default()) };
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None)?;
            let is_ours = |device: &vk::PhysicalDevice| {
                let properties = instance.get_physical_device_properties(*device);
                properties
                    .device_name_as_c_str()
                    .is_ok_and(|name| name.to_string_lossy().trim() == self.queue.device.name)
            };
            let Some(device) = instance.enumerate_physical_devices()?.into_iter().find(is_ours) else {
                return Ok(Queues::default());
            };
            let families = (0..).zip(instance.get_physical_device_queue_family_properties(device));
            let able = families.filter(|(_, family)| family.queue_flags.intersects(abilities));
            able.map(|(family, _)| Queue::new(&instance, device, family)).collect::<Result<_>>().map(Queues)
        }
    }
}

#[derive(Default)]
pub struct Queues(Vec<Queue>);

impl Queues {
    pub fn best(&self, measure: impl Fn(&Queue) -> Result<Samples>) -> Result<Option<Samples>> {
        fastest(self.0.iter().map(measure))
    }
}

fn fastest(results: impl Iterator<Item = Result<Samples>>) -> Result<Option<Samples>> {
    let results = results.collect::<Result<Vec<_>>>()?;
    Ok(results.into_iter().min_by(|a, b| a.quantile(0.5).total_cmp(&b.quantile(0.5))))
}
