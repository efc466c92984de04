//! Finds the image and sampler that each image operation uses, and gives it a descriptor.
//! Requires: no calls, and private memory promoted.
//! Ensures:  no `Image` or `ImageValue`.

mod levels;
mod sampling;
mod texels;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::{
    Access, ArgumentKind, ImageBinding, ImageShape, ImageUsage, ImageValue, Levels, SamplerSource, SystemValue,
};
use crate::error::{Result, invalid, unsupported};
use crate::ir::cfg::{Incoming, reverse_postorder};
use crate::ir::{ARGUMENT_HANDLE, Builder, Colour, Expr, Function, ImageOp, Inst, Op, Ty, Value};
use crate::job::Job;
use crate::parameters::{self, Parameters};

const EXTENTS: [ImageValue; 3] = [ImageValue::Width, ImageValue::Height, ImageValue::Depth];

/// An image argument.
#[derive(Clone, Copy)]
struct Image {
    argument: u32,
    shape: ImageShape,
    access: Access,
}

/// One image, and sampler, that an instruction may be given, with their handles.
#[derive(Clone)]
struct Choice {
    handles: Vec<u64>,
    image: Image,
    sampler: Option<SamplerSource>,
}

struct Binder<'a> {
    job: &'a Job<'a>,
    parameters: &'a mut Parameters,
    descriptors: Vec<(ImageBinding, Colour)>,
}

/// Gives the descriptors.
pub fn run(func: &mut Function, job: &Job, parameters: &mut Parameters) -> Result<Vec<ImageBinding>> {
    let is_image = |value: &Value| matches!(func[*value].op, Op::Image(..) | Op::ImageValue(_));
    let uses: Vec<Value> = func.instructions().filter(is_image).collect();
    if uses.is_empty() {
        return Ok(Vec::new());
    }
    let incoming = Incoming::of(func, &reverse_postorder(func));
    let choices = uses.into_iter().map(|value| Ok((value, choices(func, &incoming, &func[value], job)?)));
    let choices = choices.collect::<Result<FxHashMap<Value, Vec<Choice>>>>()?;
    let binder = std::cell::RefCell::new(Binder { job, parameters, descriptors: Vec::new() });
    let mut colours: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    func.rewrite(|b, value, inst| {
        if let Op::Extract(lane) = inst.op {
            return colours.get(&inst.args[0]).map(|lanes| b.expr(lanes[lane as usize]));
        }
        let args: Vec<Expr> = inst.args.iter().map(|&arg| b.expr(arg)).collect();
        let results =
            dispatch(b, &args, choices.get(&value)?, &|choice| binder.borrow_mut().lower(inst.op, choice, &args));
        if inst.ty != Ty::Tuple {
            return Some(results.first().copied().unwrap_or(b.void()));
        }
        let tuple = b.func_mut().create(Op::Undef, Ty::Tuple, &[]);
        colours.insert(tuple, results.iter().map(|lane| lane.id).collect());
        Some(b.expr(tuple))
    });
    let Binder { descriptors, parameters, .. } = binder.into_inner();
    let has_bytes = |index| {
        parameters.system_values.iter().any(|found| found.0 == SystemValue::Image(index, ImageValue::AddressLow))
    };
    if descriptors.iter().any(|(binding, _)| binding.usage == ImageUsage::Stored && has_bytes(binding.argument)) {
        unsupported!("both sub-group blocks and single texels of an image that is not read-only");
    }
    Ok(descriptors.into_iter().map(|(binding, _)| binding).collect())
}

/// OpenCL C cannot choose between images at run time, but an optimiser may have merged two uses into one.
fn dispatch<'b>(
    b: &'b Builder,
    handles: &[Expr<'b>],
    choices: &[Choice],
    lower: &dyn Fn(&Choice) -> Vec<Expr<'b>>,
) -> Vec<Expr<'b>> {
    let [first, rest @ ..] = choices else { return Vec::new() };
    if rest.is_empty() {
        return lower(first);
    }
    let matches = handles.iter().zip(&first.handles).map(|(handle, &bits)| handle.eq(bits));
    let all = matches.fold(b.constant(Ty::Bool, 1), |all, one| all & one);
    b.choose(all, || lower(first), || dispatch(b, handles, rest, lower))
}

/// The most pairs of an image and a sampler that one instruction may choose between.
const MOST_CHOICES: usize = 64;

fn choices(func: &Function, incoming: &Incoming, inst: &Inst, job: &Job) -> Result<Vec<Choice>> {
    let argument = |handle: u64| {
        let index = u32::try_from(handle ^ ARGUMENT_HANDLE).ok()?;
        Some((index, job.kernel.arguments.get(index as usize)?.kind))
    };
    let op = if let Op::Image(op, _) = inst.op { Some(op) } else { None };
    let mut choices = Vec::new();
    for handle in constants(func, incoming, inst.args[0])? {
        let Some((index, ArgumentKind::Image { shape, access })) = argument(handle) else {
            invalid!("it uses an image that is not one of its arguments")
        };
        let image = Image { argument: index, shape, access };
        match op {
            Some(ImageOp::Write) if !access.writes => invalid!("it writes to a read-only image"),
            Some(ImageOp::Read) if !access.reads => invalid!("it reads a write-only image"),
            Some(ImageOp::Sample) if access.writes || shape == ImageShape::Buffer => {
                invalid!("it uses a sampler with an image that cannot have one")
            }
            Some(ImageOp::Sample) => {
                for bits in constants(func, incoming, inst.args[1])? {
                    let sampler = match argument(bits) {
                        Some((index, ArgumentKind::Sampler)) => SamplerSource::Argument(index),
                        _ => SamplerSource::Literal(bits as u32),
                    };
                    choices.push(Choice { handles: vec![handle, bits], image, sampler: Some(sampler) });
                }
            }
            _ => choices.push(Choice { handles: vec![handle], image, sampler: None }),
        }
        if choices.len() > MOST_CHOICES {
            unsupported!("a choice between more than {MOST_CHOICES} images and samplers");
        }
    }
    Ok(choices)
}

/// The values that a handle may have. Never empty.
fn constants(func: &Function, incoming: &Incoming, handle: Value) -> Result<Vec<u64>> {
    let (mut found, mut visited, mut work) = (Vec::new(), FxHashSet::default(), vec![handle]);
    while let Some(value) = work.pop() {
        match func[value].op {
            _ if !visited.insert(value) => {}
            Op::Const(bits) => found.push(bits),
            Op::Select => work.extend(&func[value].args[1..]),
            Op::Param => work.extend(incoming.to(value)),
            Op::Undef => {}
            _ => unsupported!("an image or sampler that is computed, or kept in memory"),
        }
    }
    if found.is_empty() {
        invalid!("it uses an image or sampler that has no value");
    }
    Ok(found)
}

impl Binder<'_> {
    fn lower<'b>(&mut self, op: Op, choice: &Choice, args: &[Expr<'b>]) -> Vec<Expr<'b>> {
        let (b, image, operands) = (args[0].b, choice.image, &args[choice.handles.len()..]);
        match (op, choice.sampler) {
            (Op::ImageValue(which), _) => vec![self.value(b, image, which)],
            (Op::Image(_, colour), Some(source)) => {
                let bits = match source {
                    SamplerSource::Literal(bits) => b.u32(bits),
                    SamplerSource::Argument(index) => {
                        parameters::read(b, self.job.kernel.arguments[index as usize].offset, Ty::I32)
                    }
                };
                let (position, detail) = operands.split_at(3);
                let levels = if detail.is_empty() { Levels::One(0) } else { Levels::All };
                let descriptor = self.descriptor(image, ImageUsage::Sampled(source), levels, colour);
                let sampler = sampling::Sampler { bits, descriptor, colour, shape: image.shape, level: None };
                if detail.is_empty() {
                    return sampler.sample(position, &mut |axis| self.value(b, image, EXTENTS[axis]));
                }
                let sizes: Vec<_> =
                    EXTENTS[..axes(image.shape).0].iter().map(|&axis| self.value(b, image, axis)).collect();
                levels::sample(sampler, position, detail, &sizes, self.value(b, image, ImageValue::Levels))
            }
            (Op::Image(ImageOp::Write, colour), _) => {
                self.write(image, colour, operands);
                Vec::new()
            }
            (Op::Image(_, colour), _) => self.read(image, colour, operands),
            _ => Vec::new(),
        }
    }

    fn value<'b>(&mut self, b: &'b Builder, image: Image, which: ImageValue) -> Expr<'b> {
        self.parameters.system(b, SystemValue::Image(image.argument, which)).to(Ty::I32)
    }

    /// A descriptor's type in the shader includes its colour.
    fn descriptor(&mut self, image: Image, usage: ImageUsage, levels: Levels, colour: Colour) -> u32 {
        let wanted = (ImageBinding { argument: image.argument, usage, levels }, colour);
        let index = self.descriptors.iter().position(|&known| known == wanted).unwrap_or_else(|| {
            self.descriptors.push(wanted);
            self.descriptors.len() - 1
        });
        index as u32
    }
}

/// How many coordinates an image has in space, and whether a layer follows them.
fn axes(shape: ImageShape) -> (usize, bool) {
    match shape {
        ImageShape::Line | ImageShape::Buffer => (1, false),
        ImageShape::LineArray => (1, true),
        ImageShape::Plane => (2, false),
        ImageShape::PlaneArray => (2, true),
        ImageShape::Volume => (3, false),
    }
}

fn fetch<'b>(op: ImageOp, colour: Colour, descriptor: u32, position: &[Expr<'b>]) -> Vec<Expr<'b>> {
    let texel = position[0].b.emit(Op::Texel(op, colour, descriptor), Ty::Tuple, position);
    (0..4).map(|lane| texel.extract(lane, colour.ty())).collect()
}
