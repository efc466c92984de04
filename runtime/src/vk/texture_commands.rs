//! The encoder's commands on textures.

use ash::vk;
use clinker_translator::abi::ImageShape;
use smallvec::SmallVec;

use super::texture::EVERYTHING;
use super::{Descriptors, Encoder, Memory, Stages, TexelBox, Texture};

const GENERAL: vk::ImageLayout = vk::ImageLayout::GENERAL;

/// A block of a texture, and where its texels lie in a buffer.
#[derive(Clone, Copy, Debug)]
pub struct TexelCopy {
    pub block: TexelBox,
    /// In bytes, a multiple of the texel's size.
    pub offset: u64,
    /// The pitches: texels from one row to the next, and rows from one slice to the next.
    pub row_texels: u32,
    pub slice_rows: u32,
}

impl TexelCopy {
    pub fn packed(block: TexelBox, offset: u64) -> Self {
        Self { block, offset, row_texels: block.extent[0], slice_rows: block.extent[1] }
    }
}

impl Encoder {
    /// Puts a new texture into the general layout, before all later commands.
    pub fn initialise(&mut self, texture: &Texture) {
        let (after, reads, writes) = Stages::DEVICE.flags();
        let barrier = vk::ImageMemoryBarrier::default()
            .dst_access_mask(reads | writes)
            .new_layout(GENERAL)
            .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
            .image(texture.image)
            .subresource_range(EVERYTHING);
        let before = vk::PipelineStageFlags::TOP_OF_PIPE;
        // SAFETY: the command buffer is recording, and the image is bound.
        unsafe {
            self.gpu.device.cmd_pipeline_barrier(self.commands, before, after, Default::default(), &[], &[], &[barrier])
        }
    }

    /// Serves the following dispatches, whose pipelines have the descriptors' layout.
    pub fn bind(&mut self, descriptors: &Descriptors) {
        // SAFETY: the command buffer is recording.
        unsafe { descriptors.bind(self.commands) }
    }

    /// Copies between `memory` and `texture`: into the texture if `upload`, else out of it.
    pub fn copy_texels(
        &mut self,
        upload: bool,
        memory: &Memory,
        texture: &Texture,
        copies: impl Iterator<Item = TexelCopy>,
    ) {
        let convert = |TexelCopy { block, offset, row_texels, slice_rows }| {
            let ([width, rows, slices], texel) = (block.extent.map(u64::from), texture.format.bytes());
            let len = (((slices - 1) * u64::from(slice_rows) + rows - 1) * u64::from(row_texels) + width) * texel;
            let pitched = row_texels >= block.extent[0] && slice_rows >= block.extent[1];
            assert!(
                pitched && offset.is_multiple_of(texel) && offset + len <= memory.len(),
                "a copy stays in its buffer"
            );
            let ends = [memory.address() + offset, texture.addresses(block).start];
            let (from, to) = (ends[usize::from(!upload)], ends[usize::from(upload)]);
            self.queue.note(format_args!("copy {from:x} {to:x} {:x}", block.texels() * texel));
            let (image_subresource, image_offset, image_extent) = texture.locate(block);
            vk::BufferImageCopy {
                buffer_offset: memory.start + offset,
                buffer_row_length: row_texels,
                // The rows of an array of lines are Vulkan's slices.
                buffer_image_height: if texture.shape == ImageShape::LineArray { 1 } else { slice_rows },
                image_subresource,
                image_offset,
                image_extent,
            }
        };
        let (copies, device): (SmallVec<[_; 4]>, _) = (copies.map(convert).collect(), &self.gpu.device);
        for some in copies.chunks(64) {
            // SAFETY: the command buffer is recording, and the regions were checked above.
            unsafe {
                match upload {
                    true => device.cmd_copy_buffer_to_image(self.commands, memory.buffer, texture.image, GENERAL, some),
                    false => {
                        device.cmd_copy_image_to_buffer(self.commands, texture.image, GENERAL, memory.buffer, some)
                    }
                }
            }
        }
    }

    /// Copies between two blocks of the same extent that do not overlap.
    pub fn copy_block(&mut self, (from, source): (&Texture, TexelBox), (to, target): (&Texture, TexelBox)) {
        assert!(from.can_copy_to(to) && from.format == to.format && source.extent == target.extent);
        let ((src_subresource, src_offset, mut extent), (dst_subresource, dst_offset, other)) =
            (from.locate(source), to.locate(target));
        // Between layers and the slices of a volume, the depth is the volume's.
        extent.depth = extent.depth.max(other.depth);
        let (read, written) = (from.addresses(source).start, to.addresses(target).start);
        self.queue.note(format_args!("copy {read:x} {written:x} {:x}", source.texels() * from.format.bytes()));
        let region = vk::ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent };
        // SAFETY: the command buffer is recording, and the region was checked above.
        unsafe { self.gpu.device.cmd_copy_image(self.commands, from.image, GENERAL, to.image, GENERAL, &[region]) }
    }

    /// Sets whole layers to `lanes`: the bits of floats, unless the format is of integers.
    pub fn clear(&mut self, texture: &Texture, block: TexelBox, lanes: [u32; 4]) {
        assert!(texture.is_whole_layers(block));
        let (layers, written) = (texture.locate(block).0, texture.addresses(block));
        self.queue.note(format_args!("fill {:x} {:x}", written.start, written.end - written.start));
        let range = EVERYTHING.base_array_layer(layers.base_array_layer).layer_count(layers.layer_count);
        let range = range.base_mip_level(block.level).level_count(1);
        let colour = vk::ClearColorValue { uint32: lanes };
        // SAFETY: the command buffer is recording, and the layers are the image's.
        unsafe { self.gpu.device.cmd_clear_color_image(self.commands, texture.image, GENERAL, &colour, &[range]) }
    }
}
