//! The device's end of a transfer, in a buffer or in a texture.

use std::any::Any;
use std::sync::Arc;

use super::{Direction, Layout, Recorder, Stage, Use};
use crate::os::HostSpan;
use crate::ranges::Span;
use crate::vk::{Capabilities, Memory, TexelBox, TexelCopy, Texture};

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Bytes(&'a Arc<Memory>, Layout),
    Texels(&'a Arc<Texture>, TexelBox),
}

impl Place<'_> {
    pub fn packed_len(self) -> u64 {
        match self {
            Self::Bytes(_, layout) => layout.packed_len(),
            Self::Texels(texture, block) => block.texels() * texture.format.bytes(),
        }
    }

    /// The host's view of the memory, and where the place lies in it.
    pub fn mapped(self) -> Option<(HostSpan, Layout)> {
        match self {
            Self::Bytes(memory, layout) => Some((memory.host()?, layout)),
            Self::Texels(..) => None,
        }
    }

    /// The same, if a copy in `direction` is best made through that view.
    pub fn mapped_for(self, direction: Direction, caps: &Capabilities) -> Option<(HostSpan, Layout)> {
        let Self::Bytes(memory, layout) = self else { return None };
        let writes = direction == Direction::ToDevice;
        // The device may be writing the bytes around the place, and the host those between its rows.
        let is_safe =
            !memory.needs_flushes() || (layout.is_contiguous() && (!writes || memory.has_own_atoms(layout.span())));
        // Where even unified memory is uncached, so is any that the device could copy to.
        self.mapped().filter(|_| is_safe && (writes || caps.unified.is_some()))
    }

    /// From its first byte to its last.
    pub fn addresses(self) -> Span {
        match self {
            Self::Bytes(memory, layout) => memory.addresses(layout.span()),
            Self::Texels(texture, block) => texture.addresses(block),
        }
    }

    pub fn owner(self) -> Arc<dyn Any + Send + Sync> {
        match self {
            Self::Bytes(memory, _) => memory.clone(),
            Self::Texels(texture, _) => texture.clone(),
        }
    }

    /// Whether the device can copy between here and bytes that lie like this. Vulkan measures in whole texels and rows.
    pub fn accepts(self, layout: Layout) -> bool {
        let Self::Texels(texture, _) = self else { return true };
        let Layout { offset, row_pitch, slice_pitch, extent: [_, _, slices] } = layout;
        let texel = texture.format.bytes();
        let whole_slices =
            || slices == 1 || (slice_pitch.is_multiple_of(row_pitch) && slice_pitch / row_pitch < 1 << 31);
        offset.is_multiple_of(texel)
            && (layout.is_contiguous() || (row_pitch.is_multiple_of(texel) && row_pitch < 1 << 31 && whole_slices()))
    }
}

impl Recorder<'_> {
    /// Copies between all of `place` and the bytes at `other`, which it accepts. [`Direction::ToDevice`] writes `place`.
    pub fn exchange(&mut self, direction: Direction, place: Place<'_>, other: (&Memory, Layout)) {
        let (memory, layout) = other;
        match place {
            Place::Bytes(own, at) if direction == Direction::ToDevice => self.copy(other, (own, at)),
            Place::Bytes(own, at) => self.copy((own, at), other),
            _ if layout.is_contiguous() => {
                self.exchange_part(direction, place, 0..place.packed_len(), memory, layout.offset)
            }
            Place::Texels(texture, block) => {
                let row_texels = (layout.row_pitch / texture.format.bytes()) as u32;
                let slice_rows =
                    if block.extent[2] == 1 { block.extent[1] } else { (layout.slice_pitch / layout.row_pitch) as u32 };
                let copy = TexelCopy { block, offset: layout.offset, row_texels, slice_rows };
                self.copy_texels(direction, (memory, layout.span()), texture, &[copy]);
            }
        }
    }

    /// Like [`Self::exchange`], for the `packed` positions of `place` and consecutive bytes of `memory` from `offset`.
    pub fn exchange_part(
        &mut self,
        direction: Direction,
        place: Place<'_>,
        packed: Span,
        memory: &Memory,
        offset: u64,
    ) {
        let (len, start) = (packed.end - packed.start, packed.start);
        let other = (memory, Layout::linear(offset, len));
        match place {
            Place::Bytes(own, at) if direction == Direction::ToDevice => {
                self.copy_part(other, 0..len, (own, at), start)
            }
            Place::Bytes(own, at) => self.copy_part((own, at), packed, other, 0),
            Place::Texels(texture, block) => {
                let texel = texture.format.bytes();
                let parts = block.parts(start / texel..packed.end / texel);
                let copies: Vec<_> =
                    parts.map(|(at, part)| TexelCopy::packed(part, offset + at * texel - start)).collect();
                self.copy_texels(direction, (memory, offset..offset + len), texture, &copies);
            }
        }
    }

    /// Makes `copies`, which ascend in the texture and stay within `offsets` of the memory.
    pub fn copy_texels(
        &mut self,
        direction: Direction,
        (memory, offsets): (&Memory, Span),
        texture: &Texture,
        copies: &[TexelCopy],
    ) {
        let (Some(first), Some(last)) = (copies.first(), copies.last()) else { return };
        let upload = direction == Direction::ToDevice;
        let texels = texture.addresses(first.block).start..texture.addresses(last.block).end;
        let uses =
            [Use { addresses: texels, writes: upload }, Use { addresses: memory.addresses(offsets), writes: !upload }];
        let words = copies.iter().map(|copy| copy.block.texels()).sum::<u64>() * texture.format.bytes() / 4;
        self.prepare(Stage::Transfer, &uses, words).copy_texels(upload, memory, texture, copies.iter().copied());
    }
}
