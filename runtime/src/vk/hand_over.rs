//! Moves memory between our queue and another program's.

use ash::vk;

use super::texture::EVERYTHING;
use super::{Encoder, Memory, Stages, Texture};

/// Which way memory changes hands with another API or program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// To OpenCL.
    Acquire,
    Release,
}

impl Encoder {
    pub fn hand_over_memory(&mut self, memory: &Memory, handover: Handover) {
        let ([from, to], (_, reads, writes)) = (self.families(handover), Stages::DEVICE.flags());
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
    pub fn hand_over_texture(&mut self, texture: &Texture, handover: Handover) {
        let ([from, to], (_, reads, writes)) = (self.families(handover), Stages::DEVICE.flags());
        let barrier = vk::ImageMemoryBarrier::default()
            .src_access_mask(writes)
            .dst_access_mask(reads | writes)
            .old_layout(vk::ImageLayout::GENERAL)
            .new_layout(vk::ImageLayout::GENERAL)
            .src_queue_family_index(from)
            .dst_queue_family_index(to)
            .image(texture.image)
            .subresource_range(EVERYTHING);
        self.hand_over(&[], &[barrier]);
    }

    fn families(&self, handover: Handover) -> [u32; 2] {
        let ours = self.gpu.caps.queue_family;
        if handover == Handover::Acquire {
            [vk::QUEUE_FAMILY_EXTERNAL, ours]
        } else {
            [ours, vk::QUEUE_FAMILY_EXTERNAL]
        }
    }

    fn hand_over(&mut self, buffers: &[vk::BufferMemoryBarrier<'_>], images: &[vk::ImageMemoryBarrier<'_>]) {
        let (stages, none) = (Stages::DEVICE.flags().0, vk::DependencyFlags::empty());
        // SAFETY: the command buffer is recording, and the objects are bound to external memory.
        unsafe { self.gpu.device.cmd_pipeline_barrier(self.commands, stages, stages, none, &[], buffers, images) }
    }
}
