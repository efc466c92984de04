//! Copies and fills of images. Each owns whatever memory it needs, so it can be recorded any number of times.

use std::sync::Arc;

use clinker_translator::abi::ImageShape;

use super::region::DeviceCopy;
use super::{Area, Command, Region};
use crate::error::{Result, ensure};
use crate::memory::image::Origin;
use crate::memory::{Buffer, Image};
use crate::object::Executor;
use crate::stream::{Direction, Layout, Place, Recorder, Stage, Use};
use crate::vk::{Memory, Placement, TexelBox, TexelCopy};

/// A fill copies from a tile of about this many bytes, or of one row if that is longer.
const TILE_BYTES: u64 = 256 << 10;

/// A region, as the application gives it.
type Triple = [u64; 3];

impl Command {
    pub fn copy_image(
        executor: &Executor,
        from: (&Arc<Image>, Origin),
        to: (&Arc<Image>, Origin),
        extent: Triple,
    ) -> Result<Self> {
        from.0.check_executor(executor).and(to.0.check_executor(executor))?;
        ensure!(from.0.format == to.0.format, CL_IMAGE_FORMAT_MISMATCH, "the images have different formats");
        let (source, target) = (from.0.geometry.block(from.1, extent)?, to.0.geometry.block(to.1, extent)?);
        let overlapping = Arc::ptr_eq(&from.0.textures, &to.0.textures) && source.overlaps(target);
        ensure!(!overlapping, CL_MEM_COPY_OVERLAP, "the source overlaps the destination");
        copy(executor, Area::of_image(executor, from.0, source)?, Area::of_image(executor, to.0, target)?)
    }

    /// The texels lie without gaps in `buffer`, from `offset`. [`Direction::ToDevice`] writes the image.
    pub fn copy_image_and_buffer(
        executor: &Executor,
        direction: Direction,
        (image, origin): (&Arc<Image>, Origin),
        (buffer, offset): (Arc<Buffer>, u64),
        extent: Triple,
    ) -> Result<Self> {
        image.check_executor(executor).and(buffer.check_context(executor))?;
        let own =
            image.geometry.shape == ImageShape::Buffer && image.buffer.iter().any(|own| Arc::ptr_eq(own, &buffer));
        ensure!(!own, CL_INVALID_MEM_OBJECT, "the image was made from this buffer");
        let block = image.geometry.block(origin, extent)?;
        let packed = image.geometry.host_layout(block.extent, [0; 2])?;
        buffer.check_range(offset, packed.packed_len())?;
        let bytes = Area::Bytes(Region::new(executor, buffer, Layout { offset, ..packed })?);
        let texels = Area::of_image(executor, image, block)?;
        if direction == Direction::ToDevice { copy(executor, bytes, texels) } else { copy(executor, texels, bytes) }
    }

    /// `colour` holds integers for a format of integers, and otherwise the bits of floats.
    pub fn fill_image(
        executor: &Executor,
        image: &Arc<Image>,
        colour: [u32; 4],
        origin: Origin,
        extent: Triple,
    ) -> Result<Self> {
        image.check_executor(executor)?;
        let (block, texel) = (image.geometry.block(origin, extent)?, image.format.pack(colour));
        let layout = image.layout(block);
        if let Some(buffer) = image.buffer.as_ref().filter(|_| layout.is_contiguous()) {
            return Self::fill(executor, buffer.clone(), &texel.bytes, layout.offset, layout.packed_len());
        }
        let target = Area::of_image(executor, image, block)?;
        let source = match (target.place(), texel.clear_value) {
            (Place::Texels(texture, block), Some(lanes)) if texture.is_whole_layers(block) => Source::Clear(lanes),
            _ => {
                let [row_bytes, rows, slices] = layout.extent;
                let len = (TILE_BYTES / row_bytes).clamp(1, rows * slices) * row_bytes;
                let at = |placement| Memory::new(executor.stream.gpu, len, placement);
                let tile = at(Placement::HostWritable).or_else(|_| at(Placement::Host))?;
                tile.host().expect("a tile is mapped").write(0, &texel.bytes.repeat(len as usize / texel.bytes.len()));
                Source::Tile(Arc::new(tile))
            }
        };
        Ok(Self::FillImage(Box::new(ImageFill { target, source })))
    }
}

pub(super) fn copy(executor: &Executor, from: Area, to: Area) -> Result<Command> {
    let direct = match (from.place(), to.place()) {
        (Place::Texels(source, _), Place::Texels(target, _)) => source.can_copy_to(target),
        (texels, Place::Bytes(_, layout)) | (Place::Bytes(_, layout), texels) => texels.accepts(layout),
    };
    let relay = (!direct).then(|| Memory::new(executor.stream.gpu, from.place().packed_len(), Placement::Device));
    match (from, to) {
        (Area::Bytes(from), Area::Bytes(to)) => DeviceCopy::new(executor, from, to).map(Box::new).map(Command::Copy),
        (from, to) => Ok(Command::CopyImage(Box::new(ImageCopy { from, to, relay: relay.transpose()?.map(Arc::new) }))),
    }
}

/// A copy with a texture at one end or both.
#[derive(Clone)]
pub struct ImageCopy {
    pub(super) from: Area,
    pub(super) to: Area,
    /// What the texels pass through, if Vulkan has no command for the copy.
    relay: Option<Arc<Memory>>,
}

impl ImageCopy {
    pub(super) fn encode(&self, recorder: &mut Recorder<'_>) {
        match (self.from.place(), self.to.place(), &self.relay) {
            (from, to, Some(relay)) => {
                recorder.exchange(Direction::ToHost, from, (relay, Layout::linear(0, relay.len())));
                recorder.exchange(Direction::ToDevice, to, (relay, Layout::linear(0, relay.len())));
            }
            (Place::Texels(from, source), Place::Texels(to, target), None) => {
                let uses = [Use::read(from.addresses(source)), Use::write(to.addresses(target))];
                let words = source.texels() * from.format.bytes() / 4;
                recorder.prepare(Stage::Transfer, &uses, words).copy_block((from, source), (to, target));
            }
            (Place::Bytes(memory, layout), to, None) => recorder.exchange(Direction::ToDevice, to, (memory, layout)),
            (from, Place::Bytes(memory, layout), None) => recorder.exchange(Direction::ToHost, from, (memory, layout)),
        }
    }

    pub(super) fn keep_alive(self, recorder: &mut Recorder<'_>) {
        [self.from, self.to].into_iter().for_each(|area| area.keep_alive(recorder));
        self.relay.into_iter().for_each(|relay| recorder.keep(relay));
    }
}

#[derive(Clone)]
pub struct ImageFill {
    pub(super) target: Area,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Clear([u32; 4]),
    /// Some rows of the colour.
    Tile(Arc<Memory>),
}

impl ImageFill {
    pub(super) fn encode(&self, recorder: &mut Recorder<'_>) {
        match (&self.source, self.target.place()) {
            (Source::Clear(lanes), Place::Texels(texture, block)) => {
                let uses = [Use::write(texture.addresses(block))];
                recorder.prepare(Stage::Transfer, &uses, block.texels()).clear(texture, block, *lanes);
            }
            (Source::Tile(tile), Place::Texels(texture, block)) => {
                let (all, step) = (block.texels(), tile.len() / texture.format.bytes());
                let parts = (0..all).step_by(step as usize).flat_map(|start| block.parts(start..all.min(start + step)));
                let copies: Vec<_> = parts.map(|(_, part): (_, TexelBox)| TexelCopy::packed(part, 0)).collect();
                recorder.copy_texels(Direction::ToDevice, (tile, 0..tile.len()), texture, &copies);
            }
            (Source::Tile(tile), Place::Bytes(memory, layout)) => {
                let first_row_again = Layout { offset: 0, row_pitch: 0, slice_pitch: 0, ..layout };
                recorder.copy((tile, first_row_again), (memory, layout));
            }
            (Source::Clear(_), Place::Bytes(..)) => unreachable!("only textures are cleared"),
        }
    }

    pub(super) fn keep_alive(self, recorder: &mut Recorder<'_>) {
        self.target.keep_alive(recorder);
        if let Source::Tile(tile) = self.source {
            recorder.keep(tile);
        }
    }
}
