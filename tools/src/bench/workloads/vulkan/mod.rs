//! What plain Vulkan reaches, with nothing of Clinker's: one dispatch, recorded beforehand, and a polled wait.
//!
//! Nothing is destroyed: the measurement has a process of its own.

mod shaders;

use std::mem::ManuallyDrop;

use anyhow::{Context, Result, ensure};
use ash::vk;

use super::Bench;
use super::kernels::{RESIDENT_GROUPS, resident_groups};
use crate::bench::row::Samples;

/// A dispatch whose shader gets the address of two words, at first 0.
struct Dispatch {
    device: ash::Device,
    queue: vk::Queue,
    commands: vk::CommandBuffer,
    timeline: vk::Semaphore,
    words: *const [u32; 2],
    runs: u64,
}

impl Bench {
    pub(super) fn vulkan_wait(&self) -> Result<Option<Samples>> {
        self.on_best_queue(&shaders::increment(), 1, |dispatch| {
            let seconds = self.sample(|| dispatch.run())?;
            let ([count, _], runs) = (dispatch.words(), dispatch.runs);
            ensure!(u64::from(count) == runs, "wrong result: {count} of {runs} dispatches ran");
            Ok(Samples::per_call(seconds))
        })
    }

    pub(super) fn vulkan_resident(&self) -> Result<Option<Samples>> {
        self.on_best_queue(&shaders::resident(), self.by_speed(RESIDENT_GROUPS) as u32, |dispatch| {
            (0..3).try_for_each(|_| dispatch.run())?;
            resident_groups(dispatch.words())
        })
    }

    /// On the Vulkan device of the same name, if there is one, and on the best of its kinds of queue.
    fn on_best_queue(
        &self,
        shader: &[u32],
        groups: u32,
        measure: impl Fn(&mut Dispatch) -> Result<Samples>,
    ) -> Result<Option<Samples>> {
        // SAFETY: the loader stays loaded for good, and each call gets handles that it returned.
        unsafe {
            let Ok(entry) = ash::Entry::load().map(ManuallyDrop::new) else { return Ok(None) };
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
                return Ok(None);
            };
            let families = (0..).zip(instance.get_physical_device_queue_family_properties(device));
            let computing = families.filter(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
            let results =
                computing.map(|(family, _)| measure(&mut Dispatch::new(&instance, device, family, shader, groups)?));
            let results = results.collect::<Result<Vec<_>>>()?;
            Ok(results.into_iter().min_by(|a, b| a.quantile(0.5).total_cmp(&b.quantile(0.5))))
        }
    }
}

impl Dispatch {
    fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        family: u32,
        shader: &[u32],
        groups: u32,
    ) -> Result<Self> {
        let mut features =
            vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true).timeline_semaphore(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: the device has these features and this queue, and every handle is its own.
        unsafe {
            let device = instance.create_device(physical, &wanted, None)?;
            let (address, words) = counters(&device, &instance.get_physical_device_memory_properties(physical))?;
            Ok(Self {
                queue: device.get_device_queue(family, 0),
                commands: record(&device, family, shader, groups, address)?,
                timeline: device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)?,
                device,
                words,
                runs: 0,
            })
        }
    }

    fn run(&mut self) -> Result<()> {
        self.runs += 1;
        let (commands, timeline, value) = ([self.commands], [self.timeline], [self.runs]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&value);
        let submission = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline);
        // SAFETY: every handle is this device's, and the last run has ended.
        unsafe {
            self.device.queue_submit(self.queue, &[submission.push_next(&mut values)], vk::Fence::null())?;
            while self.device.get_semaphore_counter_value(self.timeline)? < self.runs {}
        }
        Ok(())
    }

    fn words(&self) -> [u32; 2] {
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        unsafe { self.words.read_volatile() }
    }
}

/// Two words that are 0, by their device and host addresses: in the device's own memory if the host can map that.
fn counters(device: &ash::Device, memories: &vk::PhysicalDeviceMemoryProperties) -> Result<(u64, *const [u32; 2])> {
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    // SAFETY: the memory is of a type and size that the buffer accepts, and stays mapped.
    unsafe {
        let buffer = device.create_buffer(&vk::BufferCreateInfo::default().size(8).usage(usage), None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let find = |wanted| {
            let mut usable = (0..memories.memory_type_count).filter(|index| needs.memory_type_bits >> index & 1 == 1);
            usable.find(|&index| memories.memory_types[index as usize].property_flags.contains(wanted))
        };
        let kind =
            find(mappable | vk::MemoryPropertyFlags::DEVICE_LOCAL).or(find(mappable)).context("no mappable memory")?;
        let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
        let memory = device.allocate_memory(&allocation.push_next(&mut flags), None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;
        let words = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast::<[u32; 2]>();
        words.write([0; 2]);
        Ok((device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer)), words))
    }
}

/// The dispatch, and the barrier that shows its writes to the next and to the host.
fn record(device: &ash::Device, family: u32, shader: &[u32], groups: u32, address: u64) -> Result<vk::CommandBuffer> {
    let compute = vk::ShaderStageFlags::COMPUTE;
    let pushed = [vk::PushConstantRange::default().stage_flags(compute).size(8)];
    let barrier = vk::MemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::SHADER_WRITE)
        .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE | vk::AccessFlags::HOST_READ);
    let (shaders, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
    // SAFETY: the shader is valid and matches the layout, and every handle is this device's.
    unsafe {
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(shader), None)?;
        let layout = device
            .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed), None)?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"run");
        let wanted = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
        let pipelines =
            device.create_compute_pipelines(vk::PipelineCache::null(), &wanted, None).map_err(|(_, error)| error)?;
        let pool =
            device.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)?;
        let one = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&one)?[0];
        device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
        device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipelines[0]);
        device.cmd_push_constants(commands, layout, compute, 0, &address.to_ne_bytes());
        device.cmd_dispatch(commands, groups, 1, 1);
        device.cmd_pipeline_barrier(
            commands,
            shaders,
            shaders | host,
            vk::DependencyFlags::empty(),
            &[barrier],
            &[],
            &[],
        );
        device.end_command_buffer(commands)?;
        Ok(commands)
    }
}
