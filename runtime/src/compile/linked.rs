//! A linked program for one target. Its shaders and pipelines are made on first use.

use std::sync::Arc;

use clinker_translator::abi::{
    Access, ArgumentKind, ImageBinding, ImageShape, ImageUsage, KernelInfo, ProgramInfo, Shader, SystemValue, Variant,
};
use clinker_translator::{Error, Program, Target};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Unit;
use super::cache::{Bytes, Key};
use crate::error::ClError;
use crate::sync::Lazy;
use crate::sys::CL_OUT_OF_RESOURCES;
use crate::trace;
use crate::vk::{self, DescriptorKind, DescriptorLayout, Gpu, ImageCapabilities, Pipeline, Specialisation};

pub struct Linked {
    pub info: ProgramInfo,
    /// Whether the global size must be a multiple of the local size.
    pub uniform_work_groups: bool,
    pub debugging: bool,
    units: Vec<Unit>,
    target: Target,
    pub key: Key,
    /// Stays empty while the cache has all that is asked for.
    program: Lazy<Program>,
    /// Per kernel, by the kind of launch and the aliasing.
    codes: Vec<[[Lazy<Arc<Code>>; 2]; 4]>,
}

fn link(units: &[Unit], target: &Target) -> Result<Program, Error> {
    let link = || Program::link(&units.iter().map(Unit::read).collect::<Result<Vec<_>, _>>()?, target);
    trace::span("build", || "link", link)
}

impl Linked {
    pub fn new(units: Vec<Unit>, target: &Target) -> Result<Self, Error> {
        let key = Key::new("program", (env!("CLINKER_TRANSLATOR_FINGERPRINT"), &units, target));
        let program = Lazy::new();
        let info: ProgramInfo =
            key.load_or_make(|| program.get_or_make(|| link(&units, target)).map(|linked| linked.info().clone()))?;
        Ok(Self {
            codes: info.kernels.iter().map(|_| [const { [const { Lazy::new() }; 2] }; 4]).collect(),
            uniform_work_groups: units.iter().any(|unit| unit.uniform_work_groups),
            debugging: units.iter().any(|unit| unit.debugging),
            target: target.clone(),
            info,
            units,
            key,
            program,
        })
    }

    pub fn find_kernel(&self, name: &[u8]) -> Option<usize> {
        self.info.named_kernels().find(|(_, kernel)| kernel.name.as_bytes() == name).map(|(index, _)| index)
    }

    pub fn code(&self, kernel: usize, variant: Variant) -> Result<&Arc<Code>, Error> {
        self.codes[kernel][variant.launch as usize][variant.aliasing as usize].get_or_make(|| {
            let key = Key::new("shader", (self.key, kernel, variant));
            let program = || self.program.get_or_make(|| link(&self.units, &self.target));
            let label = || format!("translate {}", self.info.kernels[kernel].name);
            let shader: Shader =
                key.load_or_make(|| trace::span("build", label, || program()?.translate(kernel, variant)))?;
            let info = &self.info.kernels[kernel];
            let kinds = shader.images.iter().map(|binding| descriptor_kind(info, binding)).collect();
            Ok(Code::new(info.name.clone(), key.number(), shader, kinds))
        })
    }
}

fn descriptor_kind(kernel: &KernelInfo, binding: &ImageBinding) -> DescriptorKind {
    let kind = kernel.arguments[binding.argument as usize].kind;
    match (binding.usage, matches!(kind, ArgumentKind::Image { shape: ImageShape::Buffer, .. })) {
        (ImageUsage::Sampled(_), _) => DescriptorKind::ImageWithSampler,
        (ImageUsage::Fetched, false) => DescriptorKind::SampledImage,
        (ImageUsage::Fetched, true) => DescriptorKind::UniformTexels,
        (ImageUsage::Stored, false) => DescriptorKind::StorageImage,
        (ImageUsage::Stored, true) => DescriptorKind::StorageTexels,
    }
}

/// A shader with its pipelines, all on one device.
pub struct Code {
    pub shader: Shader,
    /// The same for the same kernel of the same program.
    pub identity: u64,
    pub prints: bool,
    /// Whether it uses queues or events on the device.
    pub enqueues: bool,
    /// Whether it uses an image, or asks about one.
    pub takes_images: bool,
    pub descriptor_kinds: Vec<DescriptorKind>,
    descriptor_layout: Lazy<Arc<DescriptorLayout>>,
    pub name: String,
    /// The lock is not held while one compiles, so several can at once.
    pipelines: Mutex<FxHashMap<Specialisation, Arc<Lazy<Arc<Pipeline>>>>>,
    with_formats: Mutex<FxHashMap<Formats, Arc<Self>>>,
}

/// The format of each of a shader's storage images, by binding.
pub type Formats = Vec<Option<spirv::ImageFormat>>;

impl Code {
    fn new(name: String, identity: u64, shader: Shader, descriptor_kinds: Vec<DescriptorKind>) -> Arc<Self> {
        let has = |wanted: fn(SystemValue) -> bool| shader.system_values.iter().any(|value| wanted(value.0));
        Arc::new(Self {
            prints: has(|value| value == SystemValue::PrintfAddress),
            enqueues: has(|value| value == SystemValue::EnqueueArea),
            takes_images: !shader.images.is_empty() || has(|value| matches!(value, SystemValue::Image(..))),
            descriptor_layout: Lazy::new(),
            pipelines: Mutex::default(),
            with_formats: Mutex::default(),
            descriptor_kinds,
            identity,
            name,
            shader,
        })
    }

    /// Whether the device can run only what [`Self::with_formats`] gives.
    pub fn needs_formats(&self, device: &ImageCapabilities) -> bool {
        let bindings = self.shader.images.iter().zip(&self.descriptor_kinds);
        bindings.filter(|(binding, _)| binding.usage == ImageUsage::Stored).any(|(binding, &kind)| {
            let Access { reads, writes } = self.shader.argument_access[binding.argument as usize];
            let place = usize::from(kind == DescriptorKind::StorageTexels);
            reads && !device.reads_without_format[place] || writes && !device.writes_without_format[place]
        })
    }

    pub fn with_formats(&self, formats: &Formats) -> Arc<Self> {
        let name = || {
            let shader = self.shader.with_formats(|binding| formats[binding as usize]);
            Self::new(self.name.clone(), self.identity, shader, self.descriptor_kinds.clone())
        };
        self.with_formats.lock().entry(formats.clone()).or_insert_with(name).clone()
    }

    /// The layout that all of the pipelines share, if the shader has descriptors.
    pub fn descriptor_layout(&self, gpu: &'static Gpu) -> vk::Result<Option<&Arc<DescriptorLayout>>> {
        let create = || DescriptorLayout::new(gpu, &self.descriptor_kinds).map(Arc::new);
        (!self.descriptor_kinds.is_empty()).then(|| self.descriptor_layout.get_or_make(create)).transpose()
    }

    pub fn pipeline(&self, gpu: &'static Gpu, specialisation: Specialisation) -> Result<Arc<Pipeline>, ClError> {
        if let Some(excess) = &self.shader.stack_excess {
            let cause = Error::Limit(excess.to_string());
            return Err(ClError::new(CL_OUT_OF_RESOURCES, format!("kernel {}: {cause}", self.name)));
        }
        let cell = self.pipelines.lock().entry(specialisation).or_insert_with(|| Arc::new(Lazy::new())).clone();
        Ok(cell.get_or_make(|| self.compile(gpu, specialisation))?.clone())
    }

    /// Whether [`Self::pipeline`] has been asked for this one.
    pub fn knows(&self, specialisation: Specialisation) -> bool {
        self.pipelines.lock().contains_key(&specialisation)
    }

    fn compile(&self, gpu: &'static Gpu, specialisation: Specialisation) -> vk::Result<Arc<Pipeline>> {
        let key = Key::new("pipeline", (&gpu.caps.driver_identity, &self.shader.words, specialisation));
        let saved = key.load::<Bytes>();
        let saved = saved.as_ref().map(|bytes| &bytes.0[..]);
        let create =
            || Pipeline::new(gpu, &self.name, &self.shader, self.descriptor_layout(gpu)?, specialisation, saved);
        let (pipeline, to_save) = trace::span("build", || format!("pipeline {}", self.name), create)?;
        // A driver that caches nothing still writes its 32-byte header.
        if let Some(bytes) = to_save.filter(|bytes| bytes.len() > 32) {
            key.store(&Bytes(bytes));
        }
        Ok(Arc::new(pipeline))
    }
}
