//! A module's types, laid out by OpenCL C's rules.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{AccessQualifier, Dim, Op, StorageClass};

use super::binary::Instruction;
use crate::abi::{Access, ArgumentKind, ImageShape};
use crate::builtins::any_width::{limb_count, limb_type};
use crate::error::{Error, Result, invalid, unsupported};
use crate::ir::{Space, Ty};
use crate::limits;

/// OpenCL C has 16. An optimiser may take the bits of a `long long` for a vector of truths.
pub const MOST_LANES: u32 = 128;

#[derive(Clone)]
pub enum Kind {
    Void,
    Scalar(Ty),
    /// An integer that does not have 8, 16, 32 or 64 bits. Its scalars are its limbs.
    Odd(u32),
    Pointer {
        space: Space,
        pointee: Option<u32>,
    },
    Image {
        shape: ImageShape,
        access: Access,
    },
    Sampler,
    Pipe {
        writes: bool,
    },
    Queue,
    /// An image's handle, then a sampler's.
    SampledImage,
    /// A vector or an array.
    Sequence {
        element: u32,
        count: u32,
    },
    Struct(Vec<Member>),
    /// The result, then the parameters.
    Function(Vec<u32>),
    /// A type that may be declared, but has no values here. The text says why.
    Unusable(String),
}

impl Kind {
    /// How an image or a sampler is passed.
    pub fn as_handle(&self) -> Option<ArgumentKind> {
        match *self {
            Self::Image { shape, access } => Some(ArgumentKind::Image { shape, access }),
            Self::Sampler => Some(ArgumentKind::Sampler),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Member {
    pub ty: u32,
    pub offset: u32,
    /// The index of its first scalar among those of the whole.
    pub lane: u32,
}

#[derive(Clone)]
pub struct Type {
    pub kind: Kind,
    pub size: u32,
    pub align: u32,
    /// How many scalars it holds.
    pub lanes: u32,
    depth: u32,
}

impl Type {
    fn simple(kind: Kind, size: u32) -> Self {
        Self { kind, size, align: size.max(1), lanes: size.min(1), depth: 0 }
    }

    /// Laid out as LLVM does for this target.
    fn odd(bits: u32) -> Self {
        let (limb, lanes) = (limb_type(bits).bytes(), limb_count(bits) as u32);
        Self { size: limb * lanes, lanes, ..Self::simple(Kind::Odd(bits), limb) }
    }

    fn aggregate(kind: Kind, size: u64, align: u32, lanes: u64, inner_depth: u32) -> Result<Self> {
        if size > limits::OBJECT_BYTES.into() {
            return Err(Error::Limit(format!("a type is larger than {} bytes", limits::OBJECT_BYTES)));
        }
        if inner_depth >= limits::TYPE_NESTING {
            return Err(Error::Limit(format!("types nest more than {} deep", limits::TYPE_NESTING)));
        }
        Ok(Self { kind, size: size as u32, align, lanes: lanes as u32, depth: inner_depth + 1 })
    }
}

/// The offset and type of each scalar in a value.
pub type Scalars = SmallVec<[(u32, Ty); 4]>;

/// A scalar in memory. It has fewer bits than its type only as the last limb of an odd integer.
#[derive(Clone, Copy)]
pub struct Field {
    pub offset: u32,
    pub ty: Ty,
    pub bits: u32,
}

pub fn space(storage_class: u32) -> Result<Space> {
    Ok(match StorageClass::from_u32(storage_class) {
        // A built-in variable is read from a private copy.
        Some(StorageClass::Function | StorageClass::Input) => Space::Private,
        Some(StorageClass::CrossWorkgroup) => Space::Global,
        Some(StorageClass::UniformConstant) => Space::Constant,
        Some(StorageClass::Workgroup) => Space::Local,
        Some(StorageClass::Generic) => Space::Generic,
        _ => unsupported!("storage class {storage_class}"),
    })
}

fn image(operands: &[u32]) -> Kind {
    let &[_, dimension, _, arrayed, 0, _, _, ref qualifier @ ..] = operands else {
        return Kind::Unusable("multi-sample images".into());
    };
    let shape = match (Dim::from_u32(dimension), arrayed) {
        (Some(Dim::Dim1D), 0) => ImageShape::Line,
        (Some(Dim::Dim1D), _) => ImageShape::LineArray,
        (Some(Dim::Dim2D), 0) => ImageShape::Plane,
        (Some(Dim::Dim2D), _) => ImageShape::PlaneArray,
        (Some(Dim::Dim3D), 0) => ImageShape::Volume,
        (Some(Dim::DimBuffer), 0) => ImageShape::Buffer,
        _ => return Kind::Unusable("images of a kind that OpenCL does not have".into()),
    };
    let qualifier = qualifier.first().and_then(|&word| AccessQualifier::from_u32(word));
    let qualifier = qualifier.unwrap_or(AccessQualifier::ReadOnly);
    let access =
        Access { reads: qualifier != AccessQualifier::WriteOnly, writes: qualifier != AccessQualifier::ReadOnly };
    Kind::Image { shape, access }
}

#[derive(Default)]
pub struct Types {
    by_id: FxHashMap<u32, Type>,
    /// The width of each odd integer type, and of the elements of each vector of one.
    odd_bits: FxHashMap<u32, u32>,
}

impl Types {
    /// Adds the type that `inst` declares, if it declares one. `length` gives the value of an integer constant.
    pub fn declare(&mut self, inst: Instruction, packed: bool, length: impl Fn(u32) -> Result<u64>) -> Result<()> {
        let scalar = |ty: Ty| Type::simple(Kind::Scalar(ty), ty.bytes());
        let unusable = |what: String| Type::simple(Kind::Unusable(what), 8);
        let pointer = |pointee| Ok(Type::simple(Kind::Pointer { space: space(inst.word(1)?)?, pointee }, 8));
        let ty = match (inst.op, inst.rest(1)) {
            (Op::TypeVoid, _) => Type::simple(Kind::Void, 0),
            (Op::TypeBool, _) => scalar(Ty::Bool),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => scalar(Ty::int(bits / 8)),
            (Op::TypeInt, &[bits @ 1..=limits::INTEGER_BITS, _]) => {
                self.odd_bits.insert(inst.word(0)?, bits);
                Type::odd(bits)
            }
            (Op::TypeFloat, [16]) => scalar(Ty::F16),
            (Op::TypeFloat, [32]) => scalar(Ty::F32),
            (Op::TypeFloat, [64]) => scalar(Ty::F64),
            (Op::TypeInt | Op::TypeFloat, _) => unusable(format!("{}-bit numbers of this kind", inst.word(1)?)),
            // Asynchronous copies finish at once, so their events carry nothing.
            (Op::TypeEvent, _) => scalar(Ty::I64),
            (Op::TypeImage, operands) => Type::simple(image(operands), 8),
            (Op::TypeSampler, _) => Type::simple(Kind::Sampler, 8),
            (Op::TypeSampledImage, _) => Type { lanes: 2, ..Type::simple(Kind::SampledImage, 16) },
            (Op::TypePipe, access) => {
                Type::simple(Kind::Pipe { writes: access == [AccessQualifier::WriteOnly as u32] }, 8)
            }
            (Op::TypeQueue, _) => Type::simple(Kind::Queue, 8),
            (Op::TypeReserveId | Op::TypeDeviceEvent, _) => scalar(Ty::I64),
            (Op::TypePipeStorage, _) => unusable("pipes at program scope".into()),
            (Op::TypeOpaque | Op::TypeNamedBarrier, _) => unusable("values of an opaque type".into()),
            (Op::TypePointer, _) => pointer(Some(inst.word(2)?))?,
            (Op::TypeForwardPointer | Op::TypeUntypedPointerKHR, _) => pointer(None)?,
            (Op::TypeVector, &[element, count @ 1..=MOST_LANES]) => {
                self.odd_bits.extend(inst.word(0).ok().zip(self.odd_bits(element)));
                self.sequence(element, count.into(), true)?
            }
            (Op::TypeArray, &[element, count]) => self.sequence(element, length(count)?, false)?,
            (Op::TypeVector | Op::TypeArray, _) => invalid!("Op{:?} is malformed", inst.op),
            (Op::TypeStruct, members) => self.structure(members, packed)?,
            (Op::TypeFunction, [_, ..]) => Type::simple(Kind::Function(inst.rest(1).to_vec()), 0),
            _ => return Ok(()),
        };
        let is_pointer = |ty: &Type| matches!(ty.kind, Kind::Pointer { .. });
        let completes_pointer = is_pointer(&ty);
        match self.by_id.insert(inst.word(0)?, ty) {
            Some(old) if !(completes_pointer && is_pointer(&old)) => invalid!("a type is declared twice"),
            _ => Ok(()),
        }
    }

    fn sequence(&self, element: u32, count: u64, is_vector: bool) -> Result<Type> {
        let inner = self.get(element)?;
        if is_vector && inner.depth > 0 || inner.size == 0 && inner.depth == 0 {
            invalid!("a vector or array has elements that it cannot hold");
        }
        let size = u64::from(inner.size).saturating_mul(if is_vector { count.next_power_of_two() } else { count });
        let kind = Kind::Sequence { element, count: count.try_into().unwrap_or(u32::MAX) };
        let align = if is_vector { (size as u32).next_power_of_two() } else { inner.align };
        Type::aggregate(kind, size, align, u64::from(inner.lanes).saturating_mul(count), inner.depth)
    }

    fn structure(&self, member_types: &[u32], packed: bool) -> Result<Type> {
        let (mut members, mut size, mut align, mut lanes, mut depth) = (Vec::new(), 0_u64, 1, 0_u64, 0);
        for &ty in member_types {
            let member = self.get(ty)?;
            let member_align = if packed { 1 } else { member.align };
            size = size.next_multiple_of(member_align.into());
            members.push(Member { ty, offset: size as u32, lane: lanes as u32 });
            size += u64::from(member.size);
            lanes += u64::from(member.lanes);
            (align, depth) = (align.max(member_align), depth.max(member.depth));
        }
        Type::aggregate(Kind::Struct(members), size.next_multiple_of(align.into()), align, lanes, depth)
    }

    pub fn get(&self, id: u32) -> Result<&Type> {
        let Some(ty) = self.by_id.get(&id) else { invalid!("%{id} is not a type") };
        Ok(ty)
    }

    pub fn has_odd_widths(&self) -> bool {
        !self.odd_bits.is_empty()
    }

    pub fn odd_bits(&self, id: u32) -> Option<u32> {
        self.odd_bits.get(&id).copied()
    }

    pub fn pointer(&self, id: u32) -> Result<(Space, Option<u32>)> {
        let Kind::Pointer { space, pointee } = self.get(id)?.kind else { invalid!("%{id} is not a pointer type") };
        Ok((space, pointee))
    }

    pub fn pointee(&self, id: u32) -> Result<u32> {
        let Some(pointee) = self.pointer(id)?.1 else { invalid!("%{id} is a pointer to no type") };
        Ok(pointee)
    }

    /// The result type, then the parameter types.
    pub fn function(&self, id: u32) -> Result<&[u32]> {
        let Kind::Function(types) = &self.get(id)?.kind else { invalid!("%{id} is not a function type") };
        Ok(types)
    }

    /// Part `index` of a composite type.
    pub fn member(&self, id: u32, index: u64) -> Result<Member> {
        match &self.get(id)?.kind {
            &Kind::Sequence { element, count } if index < count.into() => {
                let (inner, index) = (self.get(element)?, index as u32);
                Ok(Member { ty: element, offset: index * inner.size, lane: index * inner.lanes })
            }
            Kind::Struct(members) if index < members.len() as u64 => Ok(members[index as usize]),
            _ => invalid!("type %{id} has no part {index}"),
        }
    }

    pub fn scalars(&self, id: u32) -> Result<Scalars> {
        let mut scalars = Scalars::new();
        self.for_each_field(id, |field| scalars.push((field.offset, field.ty)))?;
        Ok(scalars)
    }

    pub fn for_each_field(&self, id: u32, mut visit: impl FnMut(Field)) -> Result<()> {
        if self.get(id)?.lanes > limits::VALUE_LANES {
            return Err(Error::Limit(format!("a value has more than {} scalars", limits::VALUE_LANES)));
        }
        let whole = |offset, ty: Ty| Field { offset, ty, bits: ty.bits() };
        let mut work: SmallVec<[(u32, u32); 4]> = smallvec::smallvec![(id, 0)];
        while let Some((id, offset)) = work.pop() {
            let ty = self.get(id)?;
            match &ty.kind {
                _ if ty.lanes == 0 => {}
                Kind::Scalar(scalar) => visit(whole(offset, *scalar)),
                &Kind::Odd(bits) => (0..ty.lanes).for_each(|limb| {
                    visit(Field { offset: offset + 8 * limb, ty: limb_type(bits), bits: (bits - 64 * limb).min(64) })
                }),
                Kind::Pointer { .. } | Kind::Image { .. } | Kind::Sampler | Kind::Pipe { .. } | Kind::Queue => {
                    visit(whole(offset, Ty::I64))
                }
                Kind::SampledImage => [offset, offset + 8].into_iter().for_each(|at| visit(whole(at, Ty::I64))),
                &Kind::Sequence { element, count } => {
                    let stride = self.get(element)?.size;
                    work.extend((0..count).rev().map(|index| (element, offset + index * stride)));
                }
                Kind::Struct(members) => {
                    work.extend(members.iter().rev().map(|member| (member.ty, offset + member.offset)))
                }
                Kind::Unusable(what) => unsupported!("{what}"),
                Kind::Void | Kind::Function(_) => {}
            }
        }
        Ok(())
    }

    /// The types of the scalars of several values, one after the other.
    pub fn scalar_types(&self, ids: &[u32]) -> Result<Vec<Ty>> {
        let mut types = Vec::new();
        for &id in ids {
            types.extend(self.scalars(id)?.iter().map(|&(_, ty)| ty));
        }
        Ok(types)
    }

    /// The type of the first scalar, or void.
    pub fn lane_type(&self, id: u32) -> Result<Ty> {
        Ok(self.scalars(id)?.first().map_or(Ty::Void, |&(_, ty)| ty))
    }
}
