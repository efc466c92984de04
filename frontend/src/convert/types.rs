//! LLVM's types and their SPIR-V declarations. Both lay out memory alike, since clang spells out unusual padding.

use clinker_assembler::MOST_OPERANDS;
use spirv::{AccessQualifier, Capability, Decoration, Dim, Op, StorageClass};

use super::builder::Builder;
use super::cursor::Cursor;
use super::{Converter, Id, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    Void,
    Bool,
    Int(u32),
    Float(u32),
    Pointer(StorageClass),
    /// The only typed pointer: `ByVal` needs a pointee.
    ByValue(Id),
    Vector(Id, u32),
    Array(Id, u64),
    Struct {
        fields: Vec<Id>,
        packed: bool,
    },
    /// A function, image, sampler, event, pipe or queue type, with its operands.
    Other(Op, Vec<u32>),
}

impl Builder {
    pub fn ty(&mut self, ty: Type) -> Id {
        if let Some(&id) = self.type_ids.get(&ty) {
            return id;
        }
        let (op, operands) = match &ty {
            Type::Void => (Op::TypeVoid, vec![]),
            Type::Bool => (Op::TypeBool, vec![]),
            Type::Int(bits) => (Op::TypeInt, vec![*bits, 0]),
            Type::Float(bits) => (Op::TypeFloat, vec![*bits]),
            Type::Pointer(class) => (Op::TypeUntypedPointerKHR, vec![*class as u32]),
            Type::ByValue(pointee) => (Op::TypePointer, vec![StorageClass::Function as u32, *pointee]),
            Type::Vector(lane, count) => (Op::TypeVector, vec![*lane, *count]),
            Type::Array(element, count) => (Op::TypeArray, vec![*element, self.integer(64, *count)]),
            Type::Struct { fields, .. } => (Op::TypeStruct, fields.clone()),
            Type::Other(op, operands) => (*op, operands.clone()),
        };
        let id = self.id();
        self.globals.push_parts(op, &[id], &operands);
        match ty {
            Type::Int(8) => self.require(Capability::Int8),
            Type::Int(16) => self.require(Capability::Int16),
            Type::Int(64) => self.require(Capability::Int64),
            Type::Int(bits) if bits != 32 => self.require(Capability::ArbitraryPrecisionIntegersINTEL),
            Type::Float(16) => self.require(Capability::Float16),
            Type::Float(64) => self.require(Capability::Float64),
            Type::Vector(_, 8 | 16) => self.require(Capability::Vector16),
            Type::Pointer(StorageClass::Generic) => self.require(Capability::GenericPointer),
            Type::Struct { packed: true, .. } => self.decorate(id, Decoration::CPacked, &[]),
            _ => {}
        }
        self.type_ids.insert(ty.clone(), id);
        self.types.insert(id, ty);
        id
    }

    pub fn kind(&self, ty: Id) -> &Type {
        self.types.get(&ty).unwrap_or(&Type::Void)
    }

    /// The type of a vector's lanes; any other type is its own lane.
    pub fn lane(&self, ty: Id) -> Id {
        if let Type::Vector(lane, _) = self.kind(ty) { *lane } else { ty }
    }

    pub fn is_boolean(&self, ty: Id) -> bool {
        *self.kind(self.lane(ty)) == Type::Bool
    }

    /// `ty` with its lanes replaced by `lane`.
    pub fn with_lane(&mut self, ty: Id, lane: Type) -> Id {
        let lane = self.ty(lane);
        if let Type::Vector(_, count) = *self.kind(ty) { self.ty(Type::Vector(lane, count)) } else { lane }
    }
}

impl<'a> Converter<'a> {
    pub(super) fn parse_type(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        self.nested(|this| match at.peek() {
            b'%' => this.named_type(at.name("%")?),
            _ => this.parse_unnamed_type(at).map(|ty| this.out.ty(ty)),
        })
    }

    fn named_type(&mut self, name: &'a str) -> Result<Id> {
        if let Some(&id) = self.named_types.get(name) {
            return Ok(id);
        }
        let mut body = *self.text.types.get(name).ok_or_else(|| format!("the type {name} is not defined"))?;
        let id = self.parse_type(&mut body)?;
        self.named_types.insert(name, id);
        Ok(id)
    }

    fn parse_unnamed_type(&mut self, at: &mut Cursor<'a>) -> Result<Type> {
        let before = *at;
        Ok(match at.word() {
            "i32" => Type::Int(32),
            "ptr" => Type::Pointer(match parse_address_space(at)? {
                StorageClass::Function if self.text.is_cxx => StorageClass::Generic,
                class => class,
            }),
            "i64" => Type::Int(64),
            "float" => Type::Float(32),
            "i8" => Type::Int(8),
            "i1" => Type::Bool,
            "i16" => Type::Int(16),
            "double" => Type::Float(64),
            "half" => Type::Float(16),
            "void" => Type::Void,
            "opaque" => Type::Struct { fields: Vec::new(), packed: false },
            "target" => self.parse_target_type(at)?,
            "" if at.eat("<{") => Type::Struct { fields: self.parse_fields(at, "}>")?, packed: true },
            "" if at.eat("{") => Type::Struct { fields: self.parse_fields(at, "}")?, packed: false },
            "" if at.eat("[") => {
                let (element, count) = self.parse_repetition(at, "]")?;
                Type::Array(element, count)
            }
            "" if at.eat("<") => match self.parse_repetition(at, ">")? {
                (lane, count @ (2 | 3 | 4 | 8 | 16)) => Type::Vector(lane, count as u32),
                (_, count) => return Err(format!("OpenCL has no vectors of {count} elements")),
            },
            "" => return Err(before.unexpected("a type")),
            other if let Some(Ok(bits)) = other.strip_prefix('i').map(str::parse) => Type::Int(bits),
            other => return Err(format!("OpenCL has no type like LLVM's `{other}`")),
        })
    }

    fn parse_repetition(&mut self, at: &mut Cursor<'a>, close: &str) -> Result<(Id, u64)> {
        let count = at.number()?;
        at.expect("x")?;
        let element = self.parse_type(at)?;
        at.expect(close)?;
        Ok((element, count))
    }

    fn parse_fields(&mut self, at: &mut Cursor<'a>, close: &str) -> Result<Vec<Id>> {
        let mut fields = Vec::new();
        while at.list_continues(close)? {
            fields.push(self.parse_type(at)?);
        }
        if fields.len() >= MOST_OPERANDS {
            return Err(format!("a structure has {} fields, more than SPIR-V allows", fields.len()));
        }
        Ok(fields)
    }

    /// Reads the rest of `target("spirv.NAME", ...)`, whose parameters are the operands of SPIR-V's type.
    fn parse_target_type(&mut self, at: &mut Cursor<'a>) -> Result<Type> {
        at.expect("(")?;
        let name = at.quoted()?;
        let mut operands = Vec::new();
        while at.list_continues(")")? {
            operands.push(if at.peek().is_ascii_digit() { at.number()? as u32 } else { self.parse_type(at)? });
        }
        let (op, capability) = match name {
            "spirv.Image" => (Op::TypeImage, Some(Capability::ImageBasic)),
            "spirv.Sampler" => (Op::TypeSampler, None),
            "spirv.Event" => (Op::TypeEvent, None),
            "spirv.Pipe" => (Op::TypePipe, Some(Capability::Pipes)),
            "spirv.ReserveId" => (Op::TypeReserveId, Some(Capability::Pipes)),
            "spirv.Queue" => (Op::TypeQueue, Some(Capability::DeviceEnqueue)),
            "spirv.DeviceEvent" => (Op::TypeDeviceEvent, Some(Capability::DeviceEnqueue)),
            _ => return Err(format!("the type {name} is not supported")),
        };
        capability.into_iter().for_each(|capability| self.out.require(capability));
        if let (Op::TypeImage, &[_, dimension, .., access]) = (op, &operands[..]) {
            match Dim::from_u32(dimension) {
                Some(Dim::Dim1D) => self.out.require(Capability::Sampled1D),
                Some(Dim::DimBuffer) => self.out.require(Capability::SampledBuffer),
                _ => {}
            }
            if access == AccessQualifier::ReadWrite as u32 {
                self.out.require(Capability::ImageReadWrite);
            }
        }
        Ok(Type::Other(op, operands))
    }
}

/// Reads an optional `addrspace(N)`.
pub(super) fn parse_address_space(at: &mut Cursor<'_>) -> Result<StorageClass> {
    if !at.eat("addrspace(") {
        return Ok(StorageClass::Function);
    }
    let number = at.number()?;
    at.expect(")")?;
    match number {
        0 => Ok(StorageClass::Function),
        1 => Ok(StorageClass::CrossWorkgroup),
        2 => Ok(StorageClass::UniformConstant),
        3 => Ok(StorageClass::Workgroup),
        4 => Ok(StorageClass::Generic),
        _ => Err(format!("OpenCL has no address space {number}")),
    }
}
