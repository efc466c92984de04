//! Descriptors, and the instructions that use them.

use spirv::{Capability, Decoration, Dim, ImageFormat, ImageOperands, Op as Spv, StorageClass};

use super::Writer;
use crate::abi::{ArgumentKind, ImageShape, ImageUsage, Levels, Shader};
use crate::ir::{Colour, ImageOp, Inst, Op, Ty};
use crate::job::Job;

#[derive(Clone, Copy)]
struct Descriptor {
    shape: ImageShape,
    usage: ImageUsage,
    levels: Levels,
    /// Whether the kernel both reads and writes the image, so that work-items may see each other's writes.
    shared: bool,
    /// The variable and the type of its contents, once it has been used.
    declared: Option<(u32, u32)>,
}

pub struct Images(Vec<Descriptor>);

impl Images {
    pub fn new(job: &Job, shader: &Shader) -> Self {
        let descriptors = shader.images.iter().map(|binding| {
            let index = binding.argument as usize;
            let shape = match job.kernel.arguments[index].kind {
                ArgumentKind::Image { shape, .. } => shape,
                _ => ImageShape::default(),
            };
            let access = shader.argument_access[index];
            Descriptor {
                shape,
                usage: binding.usage,
                levels: binding.levels,
                shared: access.reads && access.writes,
                declared: None,
            }
        });
        Self(descriptors.collect())
    }

    pub fn any_shared(&self) -> bool {
        self.0.iter().any(|descriptor| descriptor.shared)
    }
}

impl Writer<'_> {
    /// A write gives 0.
    pub(super) fn texel(&mut self, inst: &Inst, args: &[u32]) -> Option<u32> {
        let Op::Texel(op, colour, index) = inst.op else { return None };
        let descriptor = self.images.0[index as usize];
        let (variable, contents) = descriptor.declared.unwrap_or_else(|| self.declare(index, colour, op));
        let (position, lanes) = args.split_at(args.len() - if op == ImageOp::Write { 4 } else { 0 });
        let (position, level) = position.split_at(position.len() - usize::from(descriptor.levels == Levels::All));
        let position = self.gather(self.func[inst.args[0]].ty, position);
        let (channel, plain) = (self.channel_type(colour), self.module.vector(colour.ty(), 4));
        let stored = self.module.shared_type(Spv::TypeVector, &[channel, 4]);
        let mut operands = vec![self.module.compute(Spv::Load, contents, &[variable]), position];
        if op == ImageOp::Write {
            let value = self.gather(colour.ty(), lanes);
            operands.push(self.convert(value, plain, stored));
        }
        let module = &mut self.module;
        let instruction = match (op, descriptor.usage) {
            (ImageOp::Sample, _) => {
                operands.extend([
                    ImageOperands::LOD.bits(),
                    level.first().copied().unwrap_or_else(|| module.constant(Ty::F32, 0)),
                ]);
                Spv::ImageSampleExplicitLod
            }
            (_, ImageUsage::Fetched) if descriptor.shape == ImageShape::Buffer => Spv::ImageFetch,
            (_, ImageUsage::Fetched) => {
                operands.extend([ImageOperands::LOD.bits(), level.first().copied().unwrap_or_else(|| module.u32(0))]);
                Spv::ImageFetch
            }
            (ImageOp::Read, _) => {
                module.require(Capability::StorageImageReadWithoutFormat);
                Spv::ImageRead
            }
            (ImageOp::Write, _) => {
                module.require(Capability::StorageImageWriteWithoutFormat);
                Spv::ImageWrite
            }
        };
        if descriptor.shared && self.job.target.features.vulkan_memory_model {
            operands.push(ImageOperands::NON_PRIVATE_TEXEL.bits());
        }
        if op == ImageOp::Write {
            module.statement(instruction, &operands);
            return Some(0);
        }
        let value = module.compute(instruction, stored, &operands);
        Some(self.convert(value, stored, plain))
    }

    fn gather(&mut self, ty: Ty, lanes: &[u32]) -> u32 {
        let vector = self.module.vector(ty, lanes.len() as u32);
        if let &[only] = lanes { only } else { self.module.compute(Spv::CompositeConstruct, vector, lanes) }
    }

    fn convert(&mut self, value: u32, from: u32, to: u32) -> u32 {
        if from == to { value } else { self.module.compute(Spv::Bitcast, to, &[value]) }
    }

    /// The only place where an integer type is signed: Vulkan extends narrow channels by it.
    fn channel_type(&mut self, colour: Colour) -> u32 {
        match colour {
            Colour::Signed => self.module.shared_type(Spv::TypeInt, &[32, 1]),
            _ => self.module.scalar(colour.ty()),
        }
    }

    fn declare(&mut self, index: u32, colour: Colour, first_use: ImageOp) -> (u32, u32) {
        let Descriptor { shape, usage, shared, .. } = self.images.0[index as usize];
        let (channel, stored) = (self.channel_type(colour), usage == ImageUsage::Stored);
        let module = &mut self.module;
        let (dimension, capabilities) = match shape {
            ImageShape::Line | ImageShape::LineArray => (Dim::Dim1D, [Capability::Sampled1D, Capability::Image1D]),
            ImageShape::Buffer => (Dim::DimBuffer, [Capability::SampledBuffer, Capability::ImageBuffer]),
            ImageShape::Plane | ImageShape::PlaneArray => (Dim::Dim2D, [Capability::Shader; 2]),
            ImageShape::Volume => (Dim::Dim3D, [Capability::Shader; 2]),
        };
        module.require(capabilities[usize::from(stored)]);
        let layered = matches!(shape, ImageShape::LineArray | ImageShape::PlaneArray);
        let operands =
            [channel, dimension as u32, 0, layered.into(), 0, 1 + u32::from(stored), ImageFormat::Unknown as u32];
        let mut contents = module.shared_type(Spv::TypeImage, &operands);
        if let ImageUsage::Sampled(_) = usage {
            contents = module.shared_type(Spv::TypeSampledImage, &[contents]);
        }
        let variable = module.variable(StorageClass::UniformConstant, contents);
        module.decorate(variable, Decoration::DescriptorSet, &[0]);
        module.decorate(variable, Decoration::Binding, &[index]);
        if shared {
            // One image may have a descriptor for each colour.
            module.decorate(variable, Decoration::Aliased, &[]);
            if !self.job.target.features.vulkan_memory_model {
                module.decorate(variable, Decoration::Coherent, &[]);
            }
        } else if stored {
            let unused = if first_use == ImageOp::Write { Decoration::NonReadable } else { Decoration::NonWritable };
            module.decorate(variable, unused, &[]);
        }
        self.images.0[index as usize].declared = Some((variable, contents));
        (variable, contents)
    }
}
