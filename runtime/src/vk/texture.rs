//! Vulkan images with their memory, and the views through which kernels use them.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ash::vk;
use clinker_translator::abi::{ImageShape, Levels};

use super::memory::{self, Backing, Tenant};
use super::{Encoding, Error, Feature, Gpu, Handle, Memory, Result, TexelFormat};
use crate::ranges::Span;

/// A box of texels. The layers of an array lie along the first axis that its shape leaves free.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexelBox {
    pub origin: [u32; 3],
    pub extent: [u32; 3],
    /// Of a mipmap.
    pub level: u32,
}

impl TexelBox {
    /// All of one level of an image of `size`.
    pub fn of_level(shape: ImageShape, size: [u32; 3], level: u32) -> Self {
        let side = |axis| if layer_axis(shape) == Some(axis) { size[axis] } else { (size[axis] >> level).max(1) };
        Self { origin: [0; 3], extent: std::array::from_fn(side), level }
    }

    pub fn texels(self) -> u64 {
        self.extent.into_iter().map(u64::from).product()
    }

    pub fn overlaps(self, other: Self) -> bool {
        let before = |a: Self, b: Self, axis: usize| a.origin[axis] + a.extent[axis] <= b.origin[axis];
        self.level == other.level && !(0..3).any(|axis| before(self, other, axis) || before(other, self, axis))
    }

    /// The few boxes that make up the texels at `positions`, which count row by row. Each comes with its first position.
    pub fn parts(self, mut positions: Span) -> impl Iterator<Item = (u64, Self)> {
        let [width, height, _] = self.extent.map(u64::from);
        std::iter::from_fn(move || {
            let (at, left) = (positions.start, positions.end.checked_sub(positions.start).filter(|&left| left > 0)?);
            let inside @ [x, y, _] = [at % width, at / width % height, at / width / height];
            let extent = match () {
                () if x > 0 || left < width => [left.min(width - x), 1, 1],
                () if y > 0 || left < width * height => [width, (left / width).min(height - y), 1],
                () => [width, height, left / width / height],
            };
            let origin = std::array::from_fn(|axis| self.origin[axis] + inside[axis] as u32);
            let part = Self { origin, extent: extent.map(|side| side as u32), ..self };
            positions.start += part.texels();
            Some((at, part))
        })
    }
}

/// An image in the device's own tiling. After [`super::Encoder::initialise`] it stays in the general layout.
/// The caller keeps it alive until the device has finished with it.
pub struct Texture {
    gpu: &'static Gpu,
    pub(super) image: vk::Image,
    pub shape: ImageShape,
    pub format: TexelFormat,
    pub size: [u32; 3],
    pub levels: u32,
    address: u64,
    backing: Backing,
}

pub(super) const EVERYTHING: vk::ImageSubresourceRange = vk::ImageSubresourceRange {
    aspect_mask: vk::ImageAspectFlags::COLOR,
    base_mip_level: 0,
    level_count: vk::REMAINING_MIP_LEVELS,
    base_array_layer: 0,
    layer_count: vk::REMAINING_ARRAY_LAYERS,
};

fn types(shape: ImageShape) -> (vk::ImageType, vk::ImageViewType) {
    use vk::{ImageType as Image, ImageViewType as View};
    match shape {
        ImageShape::Line | ImageShape::Buffer => (Image::TYPE_1D, View::TYPE_1D),
        ImageShape::LineArray => (Image::TYPE_1D, View::TYPE_1D_ARRAY),
        ImageShape::Plane => (Image::TYPE_2D, View::TYPE_2D),
        ImageShape::PlaneArray => (Image::TYPE_2D, View::TYPE_2D_ARRAY),
        ImageShape::Volume => (Image::TYPE_3D, View::TYPE_3D),
    }
}

fn layer_axis(shape: ImageShape) -> Option<usize> {
    match shape {
        ImageShape::LineArray => Some(1),
        ImageShape::PlaneArray => Some(2),
        _ => None,
    }
}

/// A block as Vulkan names it.
fn locate(shape: ImageShape, block: TexelBox) -> (vk::ImageSubresourceLayers, vk::Offset3D, vk::Extent3D) {
    let TexelBox { mut origin, mut extent, level } = block;
    let take = |axis: usize| (std::mem::take(&mut origin[axis]), std::mem::replace(&mut extent[axis], 1));
    let (base_array_layer, layer_count) = layer_axis(shape).map_or((0, 1), take);
    let ([x, y, z], [width, height, depth]) = (origin.map(|at| at as i32), extent);
    let aspect_mask = vk::ImageAspectFlags::COLOR;
    let layers = vk::ImageSubresourceLayers { aspect_mask, mip_level: level, base_array_layer, layer_count };
    (layers, vk::Offset3D { x, y, z }, vk::Extent3D { width, height, depth })
}

fn is_storable(gpu: &Gpu, format: TexelFormat) -> bool {
    gpu.caps.images.as_ref().is_some_and(|images| images.abilities(format, false).write)
}

impl Texture {
    /// The device must be able to read the format. With a `handle`, the memory is another program's.
    pub fn new(
        gpu: &'static Gpu,
        shape: ImageShape,
        format: TexelFormat,
        size: [u32; 3],
        levels: u32,
        handle: Option<&Handle>,
    ) -> Result<Self> {
        use vk::ImageUsageFlags as Usage;
        /// Far from the addresses that devices use.
        static NEXT_ADDRESS: AtomicU64 = AtomicU64::new(1 << 62);

        let (format, whole) = (format.linear(), TexelBox::of_level(shape, size, 0));
        let (layers, _, extent) = locate(shape, whole);
        let storage = if is_storable(gpu, format) { Usage::STORAGE } else { Usage::empty() };
        let mut info = vk::ImageCreateInfo::default()
            .image_type(types(shape).0)
            .format(format.raw())
            .extent(extent)
            .mip_levels(levels)
            .array_layers(layers.layer_count)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::TRANSFER_SRC | Usage::TRANSFER_DST | storage);
        let viewed_as = [format.raw(), vk::Format::R8G8B8A8_SRGB];
        let mut list = vk::ImageFormatListCreateInfo::default().view_formats(&viewed_as);
        if format == (TexelFormat { encoding: Encoding::Unorm8, lanes: 4 }) {
            info = info.flags(vk::ImageCreateFlags::MUTABLE_FORMAT);
            if gpu.caps.features.has(Feature::FormatLists) {
                info = info.push_next(&mut list);
            }
        }
        let mut external = vk::ExternalMemoryImageCreateInfo::default();
        if let Some(handle) = handle {
            external.handle_types = handle.memory_kind();
            super::external::check_image_import(gpu, &info, external.handle_types)?;
            info = info.push_next(&mut external);
        }
        let (limits, len) = (gpu.image_limits(&info)?, whole.texels() * format.bytes());
        let most = limits.max_extent;
        let fits = extent.width <= most.width && extent.height <= most.height && extent.depth <= most.depth;
        let fits = fits && layers.layer_count <= limits.max_array_layers && levels <= limits.max_mip_levels;
        if !fits || len > limits.max_resource_size {
            return Err(Error::OutOfDeviceMemory);
        }
        // SAFETY: the device has just agreed to these parameters.
        let image = unsafe { gpu.device.create_image(&info, None) }?;
        let address = NEXT_ADDRESS.fetch_add(len, Relaxed);
        let mut this = Self { gpu, image, shape, format, size, levels, address, backing: Backing::None };
        this.backing = match handle {
            Some(handle) => {
                memory::import_handle(gpu, handle, vk::MemoryDedicatedAllocateInfo::default().image(image))?
            }
            None => {
                // SAFETY: the image is live.
                let needs = unsafe { gpu.device.get_image_memory_requirements(image) };
                // Past `maxMemoryAllocationSize` a driver may refuse, but need not.
                let wishes = [vk::MemoryPropertyFlags::DEVICE_LOCAL];
                Backing::Allocated(memory::suballocate(gpu, needs, &wishes, Tenant::Image)?)
            }
        };
        let (memory, offset) = this.backing.location();
        // SAFETY: the image is unbound, the memory meets its requirements, and `drop` frees the two together.
        unsafe { gpu.device.bind_image_memory(image, memory, offset) }?;
        Ok(this)
    }

    /// The first level.
    pub fn whole(&self) -> TexelBox {
        TexelBox { origin: [0; 3], extent: self.size, level: 0 }
    }

    fn level(&self, level: u32) -> TexelBox {
        assert!(level < self.levels);
        TexelBox::of_level(self.shape, self.size, level)
    }

    /// Textures have no device addresses. These stand in for them, from the block's first texel to its last, so that
    /// hazards on textures are found like those on buffers. A block in a smaller level counts as all of the texture.
    pub fn addresses(&self, block: TexelBox) -> Span {
        let TexelBox { origin, extent, .. } = if block.level == 0 { block } else { self.whole() };
        let [width, height, _] = self.size.map(u64::from);
        let address = |[x, y, z]: [u32; 3]| {
            self.address + ((u64::from(z) * height + u64::from(y)) * width + u64::from(x)) * self.format.bytes()
        };
        address(origin)..address(std::array::from_fn(|axis| origin[axis] + extent[axis] - 1)) + self.format.bytes()
    }

    /// Whether the block is made of whole layers, which is all that Vulkan can clear.
    pub fn is_whole_layers(&self, block: TexelBox) -> bool {
        self.locate(block).2 == self.locate(self.level(block.level)).2
    }

    /// Vulkan copies between planes and volumes, but lines only to lines.
    pub fn can_copy_to(&self, other: &Self) -> bool {
        let is_line = |texture: &Self| types(texture.shape).0 == vk::ImageType::TYPE_1D;
        is_line(self) == is_line(other)
    }

    pub(super) fn locate(&self, block: TexelBox) -> (vk::ImageSubresourceLayers, vk::Offset3D, vk::Extent3D) {
        let size = self.level(block.level).extent;
        let inside = |axis: usize| (1..=size[axis].saturating_sub(block.origin[axis])).contains(&block.extent[axis]);
        assert!((0..3).all(inside), "a block lies inside its texture");
        locate(self.shape, block)
    }
}

impl Drop for Texture {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        // SAFETY: the device has finished with the image, since commands keep it alive, and so do its views.
        unsafe { self.gpu.device.destroy_image(self.image, None) };
        self.backing.free(self.gpu);
    }
}

/// A texture, or a part of a buffer, as kernels see it. The caller keeps it alive until the device has finished with it.
pub struct View {
    gpu: &'static Gpu,
    pub(super) sampled: vk::ImageView,
    pub(super) stored: vk::ImageView,
    pub(super) texels: vk::BufferView,
    _viewed: Arc<dyn Any + Send + Sync>,
}

impl View {
    fn empty(gpu: &'static Gpu, viewed: Arc<dyn Any + Send + Sync>) -> Self {
        let (sampled, stored, texels) = Default::default();
        Self { gpu, sampled, stored, texels, _viewed: viewed }
    }

    /// `format` is the texture's or its sRGB twin. `swizzle` is as [`clinker_translator::abi::ImageValue::ReadSwizzle`],
    /// and applies to all but storage accesses. The texture has the `levels`.
    pub fn of_texture(texture: &Arc<Texture>, format: TexelFormat, swizzle: [u8; 4], levels: Levels) -> Result<Self> {
        use vk::ComponentSwizzle as Lane;
        assert_eq!(format.linear(), texture.format);
        let gpu = texture.gpu;
        let range = match levels {
            Levels::One(level) => EVERYTHING.base_mip_level(texture.level(level.into()).level).level_count(1),
            Levels::All => EVERYTHING,
        };
        let create = |usage, swizzle: [u8; 4]| {
            let lanes = [Lane::R, Lane::G, Lane::B, Lane::A, Lane::ZERO, Lane::ONE];
            let pick =
                |at: usize| if usize::from(swizzle[at]) == at { Lane::IDENTITY } else { lanes[swizzle[at] as usize] };
            let mut usage = vk::ImageViewUsageCreateInfo::default().usage(usage);
            let info = vk::ImageViewCreateInfo::default()
                .image(texture.image)
                .view_type(types(texture.shape).1)
                .format(format.raw())
                .components(vk::ComponentMapping { r: pick(0), g: pick(1), b: pick(2), a: pick(3) })
                .subresource_range(range)
                .push_next(&mut usage);
            // SAFETY: the image is bound, and was created for this format and usage.
            unsafe { gpu.device.create_image_view(&info, None) }
        };
        let mut this = Self::empty(gpu, texture.clone());
        this.sampled = create(vk::ImageUsageFlags::SAMPLED, swizzle)?;
        if is_storable(gpu, format) && levels != Levels::All {
            this.stored = create(vk::ImageUsageFlags::STORAGE, [0, 1, 2, 3])?;
        }
        Ok(this)
    }

    /// The device must be able to read the format from buffers, and that many texels.
    pub fn of_bytes(gpu: &'static Gpu, memory: &Arc<Memory>, offsets: Span, format: TexelFormat) -> Result<Self> {
        assert!(offsets.start.is_multiple_of(gpu.caps.buffer_alignment()) && offsets.end <= memory.len());
        let info = vk::BufferViewCreateInfo::default()
            .buffer(memory.buffer)
            .format(format.raw())
            .offset(memory.start + offsets.start)
            .range(offsets.end - offsets.start);
        let mut this = Self::empty(gpu, memory.clone());
        // SAFETY: the range is aligned and inside the buffer, and the format has the view's usages.
        this.texels = unsafe { gpu.device.create_buffer_view(&info, None) }?;
        Ok(this)
    }
}

impl Drop for View {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        // SAFETY: the device has finished with the views, since commands keep them alive. Null ones are ignored.
        unsafe {
            self.gpu.device.destroy_image_view(self.sampled, None);
            self.gpu.device.destroy_image_view(self.stored, None);
            self.gpu.device.destroy_buffer_view(self.texels, None);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TexelBox;

    #[test]
    fn parts_cover_their_positions_in_order() {
        let block = TexelBox { origin: [7, 5, 3], extent: [3, 4, 5], level: 0 };
        let texels_of = |TexelBox { origin: [x, y, z], extent: [width, height, depth], .. }| {
            (0..width * height * depth)
                .map(move |at| [x + at % width, y + at / width % height, z + at / width / height])
        };
        let all: Vec<_> = texels_of(block).collect();
        for (start, end) in (0..=60).flat_map(|end| (0..=end).map(move |start| (start, end))) {
            let mut found = Vec::new();
            for (position, part) in block.parts(start as u64..end as u64) {
                assert_eq!(position as usize, start + found.len());
                found.extend(texels_of(part));
            }
            assert_eq!(found, all[start..end]);
            assert!(block.parts(start as u64..end as u64).count() <= 5);
        }
    }
}
