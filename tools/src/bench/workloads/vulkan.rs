//! The least that a launch and a wait can cost through Vulkan: one dispatch, recorded beforehand, and a polled wait.
//!
//! Nothing is destroyed: the measurement has a process of its own.

use std::mem::ManuallyDrop;

use anyhow::{Context, Result, ensure};
use ash::vk;
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess, MemoryModel, Op, StorageClass,
};

use super::Bench;
use crate::bench::row::Samples;

impl Bench {
    /// On the Vulkan device of the same name, if there is one, and on the fastest of its kinds of queue.
    pub(super) fn vulkan_wait(&self) -> Result<Option<Samples>> {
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
            let results = computing.map(|(family, _)| self.submit_and_wait(&instance, device, family));
            let results = results.collect::<Result<Vec<_>>>()?;
            Ok(results.into_iter().min_by(|a, b| a.quantile(0.5).total_cmp(&b.quantile(0.5))))
        }
    }

    fn submit_and_wait(&self, instance: &ash::Instance, physical: vk::PhysicalDevice, family: u32) -> Result<Samples> {
        let mut features =
            vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true).timeline_semaphore(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        // SAFETY: every handle is this device's; the command buffer is submitted, and the counter read, only when idle.
        unsafe {
            let device = instance.create_device(physical, &wanted, None)?;
            let (address, count) = counter(&device, &instance.get_physical_device_memory_properties(physical))?;
            let (queue, commands) = (device.get_device_queue(family, 0), [record(&device, family, address)?]);
            let timeline = [device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)?];
            let mut submitted = [0];
            let seconds = self.sample(|| {
                submitted[0] += 1;
                let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&submitted);
                let submission = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline);
                device.queue_submit(queue, &[submission.push_next(&mut values)], vk::Fence::null())?;
                while device.get_semaphore_counter_value(timeline[0])? < submitted[0] {}
                Ok(())
            })?;
            let count = count.read_volatile();
            ensure!(u64::from(count) == submitted[0], "wrong result: {count} of {} dispatches ran", submitted[0]);
            Ok(Samples::per_call(seconds))
        }
    }
}

/// A word that is 0, by its device and host addresses: in the device's own memory if the host can map that.
fn counter(device: &ash::Device, memories: &vk::PhysicalDeviceMemoryProperties) -> Result<(u64, *const u32)> {
    let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS;
    let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
    let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
    // SAFETY: the memory is of a type and size that the buffer accepts, and stays mapped.
    unsafe {
        let buffer = device.create_buffer(&vk::BufferCreateInfo::default().size(4).usage(usage), None)?;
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
        let word = device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?.cast::<u32>();
        word.write(0);
        Ok((device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer)), word))
    }
}

/// One dispatch that adds 1 to the word at `address`, and the barrier that shows it to the next and to the host.
fn record(device: &ash::Device, family: u32, address: u64) -> Result<vk::CommandBuffer> {
    let (code, compute) = (increment_shader(), vk::ShaderStageFlags::COMPUTE);
    let pushed = [vk::PushConstantRange::default().stage_flags(compute).size(8)];
    let barrier = vk::MemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::SHADER_WRITE)
        .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE | vk::AccessFlags::HOST_READ);
    let (shaders, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
    // SAFETY: the shader is valid and matches the layout, and every handle is this device's.
    unsafe {
        let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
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
        device.cmd_dispatch(commands, 1, 1, 1);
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

/// Written out here, so that nothing of Clinker's is in the measurement.
fn increment_shader() -> Vec<u32> {
    const SPIRV_1_5: u32 = 0x0001_0500;
    let [
        main,
        void,
        signature,
        word,
        zero,
        one,
        pointer,
        block,
        to_block,
        to_pointer,
        pushed,
        entry,
        field,
        at,
        old,
        new,
        bound,
    ] = std::array::from_fn(|index| index as u32 + 1);
    let (push_constant, aligned) = (StorageClass::PushConstant as u32, MemoryAccess::ALIGNED.bits());
    let instructions: &[(Op, &[u32])] = &[
        (Op::Capability, &[Capability::Shader as u32]),
        (Op::Capability, &[Capability::PhysicalStorageBufferAddresses as u32]),
        (Op::MemoryModel, &[AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::GLSL450 as u32]),
        (Op::EntryPoint, &[ExecutionModel::GLCompute as u32, main, u32::from_le_bytes(*b"run\0"), pushed]),
        (Op::ExecutionMode, &[main, ExecutionMode::LocalSize as u32, 1, 1, 1]),
        (Op::Decorate, &[block, Decoration::Block as u32]),
        (Op::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0]),
        (Op::TypeVoid, &[void]),
        (Op::TypeFunction, &[signature, void]),
        (Op::TypeInt, &[word, 32, 0]),
        (Op::Constant, &[word, zero, 0]),
        (Op::Constant, &[word, one, 1]),
        (Op::TypePointer, &[pointer, StorageClass::PhysicalStorageBuffer as u32, word]),
        (Op::TypeStruct, &[block, pointer]),
        (Op::TypePointer, &[to_block, push_constant, block]),
        (Op::TypePointer, &[to_pointer, push_constant, pointer]),
        (Op::Variable, &[to_block, pushed, push_constant]),
        (Op::Function, &[void, main, 0, signature]),
        (Op::Label, &[entry]),
        (Op::AccessChain, &[to_pointer, field, pushed, zero]),
        (Op::Load, &[pointer, at, field]),
        (Op::Load, &[word, old, at, aligned, 4]),
        (Op::IAdd, &[word, new, old, one]),
        (Op::Store, &[at, new, aligned, 4]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let mut words = vec![spirv::MAGIC_NUMBER, SPIRV_1_5, 0, bound, 0];
    for &(op, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }
    words
}
