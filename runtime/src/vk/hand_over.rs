//! Moves memory between our queue and another program's.

use ash::vk;

use super::texture::EVERYTHING;
use super::{Encoder, Feature, Memory, Stages, Texture};

/// Which way memory changes hands with another API or program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handover {
    /// To OpenCL.
    Acquire,
    Release,
}

impl Encoder {
    pub fn hand_over_memory(&mut self, memory: &Memory, handover: Handover) {
        // A dma-buf's other user may be any device, such as a camera.
        let is_foreign = memory.is_dma_buf && self.gpu.caps.features.has(Feature::ForeignQueues);
        let theirs = if is_foreign { vk::QUEUE_FAMILY_FOREIGN_EXT } else { vk::QUEUE_FAMILY_EXTERNAL };
        let ([from, to], (_, reads, writes)) = (self.families(theirs, handover), Stages::DEVICE.flags());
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
        let ([from, to], (_, reads, writes)) =
            (self.families(vk::QUEUE_FAMILY_EXTERNAL, handover), Stages::DEVICE.flags());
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

    fn families(&self, theirs: u32, handover: Handover) -> [u32; 2] {
        let ours = self.gpu.caps.queue_family;
        if handover == Handover::Acquire { [theirs, ours] } else { [ours, theirs] }
    }

    fn hand_over(&mut self, buffers: &[vk::BufferMemoryBarrier<'_>], images: &[vk::ImageMemoryBarrier<'_>]) {
        let (stages, none) = (Stages::DEVICE.flags().0, vk::DependencyFlags::empty());
        // SAFETY: the command buffer is recording, and the objects are bound to external memory.
        unsafe { self.gpu.device.cmd_pipeline_barrier(self.commands, stages, stages, none, &[], buffers, images) }
    }
}
