//! Moves memory between our queue and another program's.

use ash::vk;

use super::texture::ALL_LAYERS;
use super::{Encoder, Memory, Stages, Texture};

impl Encoder {
    pub fn hand_over_memory(&mut self, memory: &Memory, acquires: bool) {
        let ([from, to], (_, reads, writes)) = (self.families(acquires), Stages::DEVICE.flags());
        let barrier = vk::BufferMemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(reads | writes)
            .src_queue_family_index(from)
            .dst_queue_family_index(to)
            .buffer(memory.buffer)
            .size(vk::WHOLE_SIZE);
        self.hand_over(&[barrier], &[]);
    }

    /// Both programs keep the image in the general layout.
    pub fn hand_over_texture(&mut self, texture: &Texture, acquires: bool) {
        let ([from, to], (_, reads, writes)) = (self.families(acquires), Stages::DEVICE.flags());
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(reads | writes)
            .old_layout(vk::ImageLayout::GENERAL)
            .new_layout(vk::ImageLayout::GENERAL)
            .src_queue_family_index(from)
            .dst_queue_family_index(to)
            .image(texture.image)
            .subresource_range(ALL_LAYERS);
        self.hand_over(&[], &[barrier]);
    }

    fn families(&self, acquires: bool) -> [u32; 2] {
        let ours = self.gpu.caps.queue_family;
        if acquires { [vk::QUEUE_FAMILY_EXTERNAL, ours] } else { [ours, vk::QUEUE_FAMILY_EXTERNAL] }
    }

    fn hand_over(&mut self, buffers: &[vk::BufferMemoryBarrier<'_>], images: &[vk::ImageMemoryBarrier<'_>]) {
        let (stages, none) = (Stages::DEVICE.flags().0, vk::DependencyFlags::empty());
        // SAFETY: the command buffer is recording, and the objects are bound to external memory.
        unsafe { self.gpu.device.cmd_pipeline_barrier(self.commands, stages, stages, none, &[], buffers, images) }
    }
}
