//! One dispatch, whose shader gets the address of two words that are 0 at first.

use anyhow::Result;
use ash::vk;

use super::queue::{Buffer, MAPPED, Queue};

pub struct Dispatch<'a> {
    queue: &'a Queue,
    commands: vk::CommandBuffer,
    buffer: Buffer<'a>,
}

impl<'a> Dispatch<'a> {
    pub fn new(queue: &'a Queue, shader: &[u32], groups: u32) -> Result<Self> {
        let buffer = queue.buffer(8, &[MAPPED | vk::MemoryPropertyFlags::DEVICE_LOCAL, MAPPED])?;
        let (device, compute, words) = (&queue.device, vk::ShaderStageFlags::COMPUTE, buffer.mapped.cast::<[u32; 2]>());
        let pushed = [vk::PushConstantRange::default().stage_flags(compute).size(8)];
        // SAFETY: the words are mapped, the shader is valid and matches the layout, and every handle is this device's.
        unsafe {
            words.write([0; 2]);
            let address =
                device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer.handle));
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(shader), None)?;
            let layout = device
                .create_pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&pushed), None)?;
            let stage = vk::PipelineShaderStageCreateInfo::default().stage(compute).module(module).name(c"run");
            let wanted = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout)];
            let pipelines = device
                .create_compute_pipelines(vk::PipelineCache::null(), &wanted, None)
                .map_err(|(_, error)| error)?;
            let commands = queue.record(vk::PipelineStageFlags::COMPUTE_SHADER, |commands| {
                device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipelines[0]);
                device.cmd_push_constants(commands, layout, compute, 0, &address.to_ne_bytes());
                device.cmd_dispatch(commands, groups, 1, 1);
                Ok(())
            })?;
            Ok(Self { queue, commands, buffer })
        }
    }

    pub fn run(&self) -> Result<()> {
        self.queue.run(self.commands)
    }

    pub fn words(&self) -> [u32; 2] {
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        unsafe { self.buffer.mapped.cast::<[u32; 2]>().read_volatile() }
    }
}
