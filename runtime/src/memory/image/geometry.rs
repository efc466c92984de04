//! The size of an image, and how its texels lie in the application's memory.

use clinker_translator::abi::ImageShape;

use crate::error::{ClError, Result, ensure, error};
use crate::stream::Layout;
use crate::sys::*;
use crate::vk::{ImageCapabilities, TexelBox};

const SHAPES: [(cl_mem_object_type, ImageShape); 6] = [
    (CL_MEM_OBJECT_IMAGE1D, ImageShape::Line),
    (CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageShape::Buffer),
    (CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageShape::LineArray),
    (CL_MEM_OBJECT_IMAGE2D, ImageShape::Plane),
    (CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageShape::PlaneArray),
    (CL_MEM_OBJECT_IMAGE3D, ImageShape::Volume),
];

pub fn shape_of(kind: cl_mem_object_type) -> Option<ImageShape> {
    SHAPES.iter().find(|row| row.0 == kind).map(|row| row.1)
}

/// The row pitch and the slice pitch, in bytes. As the application gives them, zero means no gap.
pub type Pitches = [u64; 2];

/// As the application gives it. The last is 0 unless it is the [`Geometry::level_axis`].
pub type Origin = [u64; 4];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub shape: ImageShape,
    /// In the coordinates of commands: the layers of an array lie along the first axis that its shape leaves free.
    pub size: [u32; 3],
    pub texel_bytes: u64,
    /// As the application gave it: 0 means 1.
    pub given_levels: u32,
}

impl Geometry {
    /// Ignores the sizes that the shape does not have.
    pub fn new(shape: ImageShape, [width, height, depth]: [u64; 3], layers: u64, texel_bytes: u64) -> Result<Self> {
        let size = match shape {
            ImageShape::Line | ImageShape::Buffer => [width, 1, 1],
            ImageShape::LineArray => [width, layers, 1],
            ImageShape::Plane => [width, height, 1],
            ImageShape::PlaneArray => [width, height, layers],
            ImageShape::Volume => [width, height, depth],
        };
        ensure!(!size.contains(&0), CL_INVALID_IMAGE_SIZE, "a size is zero");
        // No device takes the largest value.
        Ok(Self { shape, size: size.map(|side| side.min(u32::MAX.into()) as u32), texel_bytes, given_levels: 0 })
    }

    pub fn with_levels(self, given_levels: u32) -> Result<Self> {
        let longest = self.size[0].max(self.height()).max(self.depth());
        let most = if self.shape == ImageShape::Buffer { 1 } else { longest.ilog2() + 1 };
        ensure!(given_levels <= most, CL_INVALID_IMAGE_DESCRIPTOR, "an image of this size and type has fewer levels");
        Ok(Self { given_levels, ..self })
    }

    pub fn levels(&self) -> u32 {
        self.given_levels.max(1)
    }

    pub fn kind(&self) -> cl_mem_object_type {
        SHAPES.iter().find(|row| row.1 == self.shape).expect("every shape has a type").0
    }

    /// Zero where the shape has none, like [`Self::depth`] and [`Self::layers`].
    pub fn height(&self) -> u32 {
        if matches!(self.shape, ImageShape::Plane | ImageShape::PlaneArray | ImageShape::Volume) {
            self.size[1]
        } else {
            0
        }
    }

    pub fn depth(&self) -> u32 {
        if self.shape == ImageShape::Volume { self.size[2] } else { 0 }
    }

    pub fn layers(&self) -> u32 {
        match self.shape {
            ImageShape::LineArray => self.size[1],
            ImageShape::PlaneArray => self.size[2],
            _ => 0,
        }
    }

    pub fn has_slices(&self) -> bool {
        self.depth() > 0 || self.layers() > 0
    }

    /// The largest size of an image of `shape`, along the axes that it has.
    pub fn limits(shape: ImageShape, device: &ImageCapabilities) -> [u32; 3] {
        match shape {
            ImageShape::Buffer => [device.max_buffer_texels; 3],
            ImageShape::LineArray => [device.max_side, device.max_layers, 1],
            ImageShape::Volume => [device.max_volume_side; 3],
            _ => [device.max_side, device.max_side, device.max_layers],
        }
    }

    pub fn fits(&self, device: &ImageCapabilities) -> bool {
        let most = Self::limits(self.shape, device);
        (0..3).all(|axis| self.size[axis] <= most[axis])
    }

    /// The first level.
    pub fn whole(&self) -> TexelBox {
        TexelBox { origin: [0; 3], extent: self.size, level: 0 }
    }

    pub fn each_level(&self) -> impl Iterator<Item = TexelBox> {
        (0..self.levels()).map(|level| TexelBox::of_level(self.shape, self.size, level))
    }

    /// Where an origin names the level, if there are several: after the coordinates.
    pub fn level_axis(&self) -> Option<usize> {
        (self.levels() > 1).then(|| 1 + usize::from(self.height() > 0) + usize::from(self.has_slices()))
    }

    /// The texels that a command names.
    pub fn block(&self, mut origin: Origin, extent: [u64; 3]) -> Result<TexelBox> {
        let level = self.level_axis().map_or(0, |axis| std::mem::take(&mut origin[axis]));
        ensure!(level < self.levels().into(), CL_INVALID_MIP_LEVEL, "the image has no such level");
        let TexelBox { extent: size, level, .. } = TexelBox::of_level(self.shape, self.size, level as u32);
        let inside = |axis: usize| (1..=u64::from(size[axis]).saturating_sub(origin[axis])).contains(&extent[axis]);
        ensure!((0..3).all(inside), CL_INVALID_VALUE, "the region is empty or leaves the image");
        Ok(TexelBox {
            origin: std::array::from_fn(|axis| origin[axis] as u32),
            extent: extent.map(|side| side as u32),
            level,
        })
    }

    /// Completes the pitches of memory that holds `extent` texels. Bad ones get the error `code`.
    pub fn pitches(&self, extent: [u32; 3], [row, slice]: Pitches, code: cl_int) -> Result<Pitches> {
        let [width, rows, slices] = extent.map(u64::from);
        let (rows, slices) = if self.shape == ImageShape::LineArray { (1, rows) } else { (rows, slices) };
        let row = if row == 0 { width * self.texel_bytes } else { row };
        let slice = if slice == 0 || !self.has_slices() { row.saturating_mul(rows) } else { slice };
        if row < width * self.texel_bytes || slice < row.saturating_mul(rows) {
            return Err(ClError::new(code, "a pitch is too small"));
        }
        let addressable = slice.saturating_mul(slices) <= isize::MAX as u64;
        addressable.then_some([row, slice]).ok_or_else(|| ClError::new(code, "a pitch is impossibly large"))
    }

    /// Completes the pitches that an image is created with.
    pub(super) fn own_pitches(&self, given: Pitches) -> Result<Pitches> {
        let [row, slice] = self.pitches(self.size, given, CL_INVALID_IMAGE_DESCRIPTOR)?;
        let whole = row.is_multiple_of(self.texel_bytes) && slice.is_multiple_of(row);
        ensure!(whole, CL_INVALID_IMAGE_DESCRIPTOR, "a pitch is not made of whole texels or rows");
        Ok([row, slice])
    }

    /// The same for an image over a buffer, whose pitches Vulkan's copies must take.
    pub fn buffer_pitches(&self, given @ [row, slice]: Pitches) -> Result<Pitches> {
        if self.shape == ImageShape::Buffer {
            return self.pitches(self.size, [0; 2], CL_INVALID_IMAGE_SIZE);
        }
        let suits = |pitch: u64| pitch.is_multiple_of(self.texel_bytes) && pitch < 1 << 31;
        let whole = suits(row) && (suits(slice) || !self.has_slices());
        ensure!(whole, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "a pitch is misaligned or past 2 GiB");
        self.own_pitches(given)
    }

    /// The bytes that the image takes with these complete pitches. Smaller levels follow the first without gaps.
    pub fn len(&self, [_, slice]: Pitches) -> u64 {
        let smaller = self.each_level().skip(1).map(|level| level.texels().saturating_mul(self.texel_bytes));
        smaller.fold(slice * u64::from(self.depth().max(self.layers()).max(1)), u64::saturating_add)
    }

    /// Where `level` starts among those bytes, and its pitches.
    pub(super) fn place_of(&self, level: u32, first: Pitches) -> (u64, Pitches) {
        if level == 0 {
            return (0, first);
        }
        let [width, rows, _] = TexelBox::of_level(self.shape, self.size, level).extent.map(u64::from);
        let (row, rows) = (width * self.texel_bytes, if self.shape == ImageShape::LineArray { 1 } else { rows });
        (Self { given_levels: level, ..*self }.len(first), [row, row * rows])
    }

    /// Where `block` lies in memory that has these complete pitches.
    pub fn layout(&self, TexelBox { origin, extent, .. }: TexelBox, [row, slice_pitch]: Pitches) -> Layout {
        let row_pitch = if self.shape == ImageShape::LineArray { slice_pitch } else { row };
        let ([x, y, z], [width, rows, slices]) = (origin.map(u64::from), extent.map(u64::from));
        let offset = z * slice_pitch + y * row_pitch + x * self.texel_bytes;
        Layout { offset, row_pitch, slice_pitch, extent: [width * self.texel_bytes, rows, slices] }
    }

    /// How the texels of a read or a write lie in host memory.
    pub fn host_layout(&self, extent: [u32; 3], given: Pitches) -> Result<Layout> {
        if given[1] != 0 && !self.has_slices() {
            return Err(error!(CL_INVALID_VALUE, "the image has no slices, so the slice pitch must be zero"));
        }
        Ok(self.layout(TexelBox { origin: [0; 3], extent, level: 0 }, self.pitches(extent, given, CL_INVALID_VALUE)?))
    }
}
