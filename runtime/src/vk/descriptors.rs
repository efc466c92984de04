//! How images and samplers reach a shader: as push descriptors, or past their limit in sets that are used again.

use std::mem::offset_of;
use std::sync::Arc;

use ash::vk;
use clinker_translator::abi::Excess;
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Error, Gpu, ImageCapabilities, Result, View};

const SETS_PER_POOL: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addressing {
    Edge,
    Border { opaque: bool, integer: bool },
    Repeat,
    Mirror,
}

/// What a sampler does. One that is not `normalised` neither repeats nor mirrors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampling {
    pub normalised: bool,
    pub linear: bool,
    /// Whether it reaches past the first level. It is then `normalised`.
    pub has_levels: bool,
    pub addressing: Addressing,
}

impl Gpu {
    /// There are few kinds of sampler, so each lives as long as the device.
    fn sampler(&self, sampling: Sampling) -> Result<vk::Sampler> {
        use vk::{BorderColor as Border, SamplerAddressMode as Mode};
        let mut samplers = self.samplers.lock();
        if let Some(&sampler) = samplers.get(&sampling) {
            return Ok(sampler);
        }
        let (mode, border) = match sampling.addressing {
            Addressing::Edge => (Mode::CLAMP_TO_EDGE, Border::default()),
            Addressing::Repeat => (Mode::REPEAT, Border::default()),
            Addressing::Mirror => (Mode::MIRRORED_REPEAT, Border::default()),
            Addressing::Border { opaque, integer } => {
                let colours = [
                    [Border::FLOAT_TRANSPARENT_BLACK, Border::INT_TRANSPARENT_BLACK],
                    [Border::FLOAT_OPAQUE_BLACK, Border::INT_OPAQUE_BLACK],
                ];
                (Mode::CLAMP_TO_BORDER, colours[usize::from(opaque)][usize::from(integer)])
            }
        };
        assert!(
            sampling.normalised || !sampling.has_levels && matches!(mode, Mode::CLAMP_TO_EDGE | Mode::CLAMP_TO_BORDER)
        );
        let filter = if sampling.linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        let info = vk::SamplerCreateInfo::default()
            .mag_filter(filter)
            .min_filter(filter)
            .address_mode_u(mode)
            .address_mode_v(mode)
            .address_mode_w(mode)
            .border_color(border)
            .max_lod(if sampling.has_levels { vk::LOD_CLAMP_NONE } else { 0.0 })
            .unnormalized_coordinates(!sampling.normalised);
        // SAFETY: the defaults and the check above meet Vulkan's rules for unnormalised samplers.
        let sampler = unsafe { self.device.create_sampler(&info, None) }?;
        Ok(*samplers.entry(sampling).or_insert(sampler))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    ImageWithSampler,
    SampledImage,
    StorageImage,
    UniformTexels,
    StorageTexels,
}

impl DescriptorKind {
    fn raw(self) -> vk::DescriptorType {
        match self {
            Self::ImageWithSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
            Self::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
            Self::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
            Self::UniformTexels => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
            Self::StorageTexels => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        }
    }

    fn is_storage(self) -> bool {
        matches!(self, Self::StorageImage | Self::StorageTexels)
    }

    fn is_texels(self) -> bool {
        matches!(self, Self::UniformTexels | Self::StorageTexels)
    }
}

/// One binding, as the update template reads it.
#[repr(C)]
struct Descriptor {
    image: vk::DescriptorImageInfo,
    texels: vk::BufferView,
}

/// The bindings of one shader. The caller keeps it alive until the device has finished with it.
pub struct DescriptorLayout {
    gpu: &'static Gpu,
    kinds: Vec<DescriptorKind>,
    set: vk::DescriptorSetLayout,
    pub(super) pipeline: vk::PipelineLayout,
    template: vk::DescriptorUpdateTemplate,
    /// Unless the descriptors are pushed.
    sets: Option<Mutex<Sets>>,
}

/// There are as many sets as there ever were unfinished launches with different images.
#[derive(Default)]
struct Sets {
    pools: Vec<vk::DescriptorPool>,
    free: Vec<vk::DescriptorSet>,
}

impl ImageCapabilities {
    /// The first limit that a shader with these descriptors is past.
    pub fn excess(&self, kinds: &[DescriptorKind]) -> Option<Excess> {
        let count = |wanted: fn(DescriptorKind) -> bool| kinds.iter().filter(|kind| wanted(**kind)).count() as u64;
        let counts = [
            (count(DescriptorKind::is_storage), self.max_stored, "images to write"),
            (count(|kind| !kind.is_storage()), self.max_sampled, "images to read, each once for every sampler"),
            (count(|kind| kind == DescriptorKind::ImageWithSampler), self.max_samplers, "images with a sampler"),
            (count(|_| true), self.max_descriptors, "images"),
        ];
        counts.into_iter().find_map(|(count, limit, what)| Excess::of(count, limit, what))
    }
}

impl DescriptorLayout {
    pub fn new(gpu: &'static Gpu, kinds: &[DescriptorKind]) -> Result<Self> {
        if gpu.caps.images.as_ref().is_none_or(|limits| limits.excess(kinds).is_some()) {
            return Err(Error::TooManyImages);
        }
        let pushed = kinds.len() as u32 <= gpu.caps.max_push_descriptors;
        let (set, pipeline, template) = Default::default();
        let mut this =
            Self { gpu, kinds: kinds.to_vec(), set, pipeline, template, sets: (!pushed).then(Mutex::default) };

        let describe = |(binding, kind): (u32, &DescriptorKind)| {
            let field = if kind.is_texels() { offset_of!(Descriptor, texels) } else { offset_of!(Descriptor, image) };
            let declared = vk::DescriptorSetLayoutBinding::default().binding(binding).descriptor_type(kind.raw());
            let entry = vk::DescriptorUpdateTemplateEntry::default().dst_binding(binding).descriptor_type(kind.raw());
            (
                declared.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE),
                entry.descriptor_count(1).offset(binding as usize * size_of::<Descriptor>() + field),
            )
        };
        let (bindings, entries): (Vec<_>, Vec<_>) = (0..).zip(kinds).map(describe).unzip();
        let (flags, template_type) = match pushed {
            true => (
                vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR,
                vk::DescriptorUpdateTemplateType::PUSH_DESCRIPTORS_KHR,
            ),
            false => Default::default(),
        };
        let info = vk::DescriptorSetLayoutCreateInfo::default().flags(flags).bindings(&bindings);
        // SAFETY: the counts are within the device's limits.
        this.set = unsafe { gpu.device.create_descriptor_set_layout(&info, None) }?;
        this.pipeline = super::pipeline::create_layout(&gpu.device, &gpu.caps, &[this.set])?;
        let info = vk::DescriptorUpdateTemplateCreateInfo::default()
            .descriptor_update_entries(&entries)
            .template_type(template_type)
            .descriptor_set_layout(this.set)
            .pipeline_bind_point(vk::PipelineBindPoint::COMPUTE)
            .pipeline_layout(this.pipeline);
        // SAFETY: the entries are those of the two layouts.
        this.template = unsafe { gpu.device.create_descriptor_update_template(&info, None) }?;
        Ok(this)
    }

    fn take_set(&self, sets: &mut Sets) -> Result<vk::DescriptorSet> {
        if sets.free.is_empty() {
            let size =
                |kind: &DescriptorKind| vk::DescriptorPoolSize { ty: kind.raw(), descriptor_count: SETS_PER_POOL };
            let sizes: Vec<_> = self.kinds.iter().map(size).collect();
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(SETS_PER_POOL).pool_sizes(&sizes);
            // SAFETY: `info` is complete.
            let pool = unsafe { self.gpu.device.create_descriptor_pool(&info, None) }?;
            sets.pools.push(pool);
            super::journal::note_for_device("descriptor-pool");
            let layouts = [self.set; SETS_PER_POOL as usize];
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
            // SAFETY: the pool is ours alone, and has room for just these sets.
            sets.free = unsafe { self.gpu.device.allocate_descriptor_sets(&info) }?;
        }
        Ok(sets.free.pop().expect("a pool was just added"))
    }
}

impl Drop for DescriptorLayout {
    fn drop(&mut self) {
        if crate::os::exit::has_begun() {
            return;
        }
        let (device, sets) = (&self.gpu.device, self.sets.take().unwrap_or_default().into_inner());
        // SAFETY: the device has finished with all of these, since commands keep the layout alive.
        unsafe {
            sets.pools.into_iter().for_each(|pool| device.destroy_descriptor_pool(pool, None));
            device.destroy_descriptor_update_template(self.template, None);
            device.destroy_pipeline_layout(self.pipeline, None);
            device.destroy_descriptor_set_layout(self.set, None);
        }
    }
}

/// A value for each binding of a layout. It never changes, so it can be bound any number of times. The caller keeps
/// it and its views alive until the device has finished with them.
pub struct Descriptors {
    layout: Arc<DescriptorLayout>,
    values: SmallVec<[Descriptor; 4]>,
    set: Option<vk::DescriptorSet>,
}

impl Descriptors {
    /// `bindings` has a view for each binding, and a sampler for those that take one.
    pub fn new(layout: &Arc<DescriptorLayout>, bindings: &[(&View, Option<Sampling>)]) -> Result<Self> {
        assert_eq!(bindings.len(), layout.kinds.len());
        let describe = |(&kind, &(view, sampling)): (&DescriptorKind, &(&View, Option<Sampling>))| {
            let image_view = if kind.is_storage() { view.stored } else { view.sampled };
            let present =
                if kind.is_texels() { view.texels != Default::default() } else { image_view != Default::default() };
            assert!(
                present && sampling.is_some() == (kind == DescriptorKind::ImageWithSampler),
                "a binding gets its kind"
            );
            let sampler = sampling.map(|sampling| layout.gpu.sampler(sampling)).transpose()?.unwrap_or_default();
            let image = vk::DescriptorImageInfo { sampler, image_view, image_layout: vk::ImageLayout::GENERAL };
            Ok(Descriptor { image, texels: view.texels })
        };
        let values: SmallVec<[_; 4]> = layout.kinds.iter().zip(bindings).map(describe).collect::<Result<_>>()?;
        let set = layout.sets.as_ref().map(|sets| layout.take_set(&mut sets.lock())).transpose()?;
        if let Some(set) = set {
            // SAFETY: nothing uses a free set, and the values are laid out as the template says.
            unsafe {
                layout.gpu.device.update_descriptor_set_with_template(set, layout.template, values.as_ptr().cast())
            }
        }
        Ok(Self { layout: layout.clone(), values, set })
    }

    /// # Safety
    /// `commands` is recording.
    pub(super) unsafe fn bind(&self, commands: vk::CommandBuffer) {
        let DescriptorLayout { gpu, pipeline, template, .. } = *self.layout;
        let (point, values) = (vk::PipelineBindPoint::COMPUTE, self.values.as_ptr().cast());
        // SAFETY: the set or the values belong to this layout.
        unsafe {
            match self.set {
                Some(set) => gpu.device.cmd_bind_descriptor_sets(commands, point, pipeline, 0, &[set], &[]),
                None => {
                    gpu.push_descriptors.cmd_push_descriptor_set_with_template(commands, template, pipeline, 0, values)
                }
            }
        }
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        self.layout.sets.iter().for_each(|sets| sets.lock().free.extend(self.set));
    }
}
