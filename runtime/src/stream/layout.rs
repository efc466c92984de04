//! How the bytes of a transfer lie in memory.

use crate::os::HostSpan;
use crate::ranges::Span;
use crate::vk::CopyRegion;

/// Bytes per row, rows per slice, slices.
pub type Extent = [u64; 3];

/// A box of bytes inside some memory. Its *packed* positions count those bytes row by row, without the gaps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub offset: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    pub extent: Extent,
}

impl Layout {
    pub fn linear(offset: u64, len: u64) -> Self {
        Self { offset, row_pitch: len, slice_pitch: len, extent: [len, 1, 1] }
    }

    pub fn packed_len(&self) -> u64 {
        self.extent.iter().product()
    }

    /// From the first byte to the last, gaps included.
    pub fn span(&self) -> Span {
        let [width, rows, slices] = self.extent;
        self.offset..self.offset + (slices - 1) * self.slice_pitch + (rows - 1) * self.row_pitch + width
    }

    pub fn is_contiguous(&self) -> bool {
        self.span().end - self.offset == self.packed_len()
    }

    /// How many separate runs of bytes there are.
    pub fn runs(&self) -> u64 {
        if self.is_contiguous() { 1 } else { self.extent[1] * self.extent[2] }
    }

    /// The offset of the byte at a packed position, and how many bytes follow on from there without a gap.
    fn locate(&self, position: u64) -> (u64, u64) {
        if self.is_contiguous() {
            return (self.offset + position, self.packed_len() - position);
        }
        let [width, rows, _] = self.extent;
        let (row, column) = (position / width, position % width);
        (self.offset + row / rows * self.slice_pitch + row % rows * self.row_pitch + column, width - column)
    }

    /// The copies that move the `packed` positions of this layout to consecutive ones of `target` from `position`.
    pub fn regions(self, mut packed: Span, target: Self, mut position: u64) -> impl Iterator<Item = CopyRegion> {
        std::iter::from_fn(move || {
            if packed.is_empty() {
                return None;
            }
            let ((from, source_run), (to, target_run)) = (self.locate(packed.start), target.locate(position));
            let len = source_run.min(target_run).min(packed.end - packed.start);
            packed.start += len;
            position += len;
            Some(CopyRegion { from, to, len })
        })
    }

    /// The copies that move all of this layout to `target`.
    pub fn regions_to(self, target: Self) -> impl Iterator<Item = CopyRegion> {
        self.regions(0..self.packed_len(), target, 0)
    }
}

/// Does on the host what [`crate::vk::Encoder::copy`] does on the device.
pub fn copy_on_host(from: HostSpan, to: HostSpan, regions: impl Iterator<Item = CopyRegion>) {
    regions.for_each(|region| to.part(region.to, region.len).copy_from(from.part(region.from, region.len)));
}
