//! VkFFT's Vulkan back end, whose shaders come from its own GLSL.

use std::path::Path;

use anyhow::Result;
use ash::vk::{self, Handle, MemoryPropertyFlags as Flags, PipelineStageFlags as Stages};

use super::queue::{Buffer, Queue, READABLE};
use crate::bench::vkfft::{Plan, Transforms};

pub struct VulkanTransforms<'a> {
    queue: &'a Queue,
    plan: Plan,
    buffer: Buffer<'a>,
    staging: Buffer<'a>,
    bytes: usize,
}

impl<'a> VulkanTransforms<'a> {
    pub fn new(queue: &'a Queue, library: &Path, shape: [usize; 3], bytes: usize) -> Result<Self> {
        let buffer = queue.buffer(bytes, &[Flags::DEVICE_LOCAL])?;
        let staging = queue.buffer(bytes, READABLE)?;
        // SAFETY: a plain fence needs nothing of the device.
        let fence = unsafe { queue.device.create_fence(&vk::FenceCreateInfo::default(), None) }?;
        let handles = [
            queue.physical.as_raw(),
            queue.device.handle().as_raw(),
            queue.handle.as_raw(),
            queue.pool.as_raw(),
            fence.as_raw(),
            buffer.handle.as_raw(),
        ];
        // SAFETY: the handles are in the order of the Vulkan back end, and last as long as the plan.
        let plan = unsafe { Plan::new(library, &handles, shape) }?;
        Ok(Self { queue, plan, buffer, staging, bytes })
    }

    fn copy(&self, from: &Buffer<'_>, to: &Buffer<'_>) -> Result<()> {
        self.queue.run(self.queue.record_copy(from, to, 0..self.bytes)?)
    }
}

impl Transforms for VulkanTransforms<'_> {
    fn write(&self, values: &[f32]) -> Result<()> {
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        unsafe { std::slice::from_raw_parts_mut(self.staging.mapped.cast(), self.bytes / 4) }.copy_from_slice(values);
        self.copy(&self.staging, &self.buffer)
    }

    fn read(&self, length: usize) -> Result<Vec<f32>> {
        self.copy(&self.buffer, &self.staging)?;
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        Ok(unsafe { std::slice::from_raw_parts(self.staging.mapped.cast(), self.bytes / 4) }[..length].to_vec())
    }

    fn sequence(&self, inverses: Vec<bool>) -> Result<impl Fn() -> Result<()>> {
        let commands = self.queue.record(Stages::COMPUTE_SHADER | Stages::TRANSFER, |commands| {
            // SAFETY: `commands` is open.
            inverses.iter().try_for_each(|&inverse| unsafe { self.plan.append(commands.as_raw(), inverse) })
        })?;
        Ok(move || self.queue.run(commands))
    }
}
