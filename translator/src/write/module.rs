//! A Vulkan SPIR-V module with one function under construction.

use std::ops::{Deref, DerefMut};

use clinker_assembler::{Assembler, Section};
use spirv::{Capability, Decoration, Op, StorageClass};

use crate::Features;
use crate::ir::Ty;

#[derive(Default)]
pub struct Module {
    assembler: Assembler,
    /// SPIR-V's minor version.
    pub version: u8,
    /// Without 64-bit integers, an `i64` is a vector of two words.
    pub int64: bool,
    /// The variables that the entry point must list.
    pub interface: Vec<u32>,
    /// The function's own variables, which come first in it.
    locals: Section,
    pub code: Section,
}

impl Deref for Module {
    type Target = Assembler;

    fn deref(&self) -> &Assembler {
        &self.assembler
    }
}

impl DerefMut for Module {
    fn deref_mut(&mut self) -> &mut Assembler {
        &mut self.assembler
    }
}

impl Module {
    pub fn new(features: &Features) -> Self {
        Self { version: features.spirv_minor_version.min(5), int64: features.int64, ..Self::default() }
    }

    /// Declares a capability that came with `extension`, and has been part of SPIR-V since the minor version `core`.
    pub fn require_from(&mut self, capability: Capability, extension: &'static str, core: u8) {
        self.require(capability);
        if self.version < core {
            self.extension(extension);
        }
    }

    pub fn scalar(&mut self, ty: Ty) -> u32 {
        match ty {
            Ty::F16 => self.require(Capability::Float16),
            Ty::F64 => self.require(Capability::Float64),
            Ty::I64 if self.int64 => self.require(Capability::Int64),
            Ty::I64 => return self.vector(Ty::I32, 2),
            _ => {}
        }
        match ty {
            Ty::Void | Ty::Tuple => self.shared_type(Op::TypeVoid, &[]),
            Ty::Bool => self.shared_type(Op::TypeBool, &[]),
            _ if ty.is_float() => self.shared_type(Op::TypeFloat, &[ty.bits()]),
            _ => self.shared_type(Op::TypeInt, &[ty.bits(), 0]),
        }
    }

    pub fn vector(&mut self, ty: Ty, lanes: u32) -> u32 {
        let scalar = self.scalar(ty);
        if lanes == 1 { scalar } else { self.shared_type(Op::TypeVector, &[scalar, lanes]) }
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: u32) -> u32 {
        self.shared_type(Op::TypePointer, &[class as u32, pointee])
    }

    /// An interface block of `members`, each with its offset.
    pub fn block(&mut self, members: &[(u32, u32)]) -> u32 {
        let block = self.new_type(Op::TypeStruct, &members.iter().map(|&(ty, _)| ty).collect::<Vec<_>>());
        self.decorate(block, Decoration::Block, &[]);
        members
            .iter()
            .zip(0..)
            .for_each(|(&(_, offset), index)| self.decorate_member(block, index, Decoration::Offset, &[offset]));
        block
    }

    pub fn constant(&mut self, ty: Ty, bits: u64) -> u32 {
        let id = self.scalar(ty);
        match ty {
            Ty::Bool => self.shared_value(if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, id, &[]),
            Ty::I64 if !self.int64 => {
                let words = [bits as u32, (bits >> 32) as u32].map(|word| self.u32(word));
                self.shared_value(Op::ConstantComposite, id, &words)
            }
            _ if ty.bytes() == 8 => self.shared_value(Op::Constant, id, &[bits as u32, (bits >> 32) as u32]),
            _ => self.shared_value(Op::Constant, id, &[bits as u32]),
        }
    }

    pub fn u32(&mut self, value: u32) -> u32 {
        self.constant(Ty::I32, value.into())
    }

    pub fn spec_constant(&mut self, spec_id: u32, default: u32) -> u32 {
        let word = self.scalar(Ty::I32);
        self.once(Op::SpecConstant, vec![spec_id], |module| {
            let id = module.new_value(Op::SpecConstant, word, &[default]);
            module.decorate(id, Decoration::SpecId, &[spec_id]);
            id
        })
    }

    pub fn variable(&mut self, class: StorageClass, contents: u32) -> u32 {
        let pointer = self.pointer(class, contents);
        if class == StorageClass::Function {
            let id = self.id();
            self.locals.push(Op::Variable, &[pointer, id, class as u32]);
            return id;
        }
        let id = self.new_value(Op::Variable, pointer, &[class as u32]);
        self.interface.extend((class == StorageClass::Input || self.version >= 4).then_some(id));
        id
    }

    /// The pointer of type `ty` to a device address.
    pub fn pointer_at(&mut self, address: u32, ty: u32) -> u32 {
        self.compute(if self.int64 { Op::ConvertUToPtr } else { Op::Bitcast }, ty, &[address])
    }

    /// Appends an instruction without a result.
    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        self.code.push(op, operands);
    }

    /// Appends an instruction and gives its result.
    pub fn compute(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.code.push_parts(op, &[ty, id], operands);
        id
    }

    /// Makes the code so far the body of the function `main`, whose first block is `entry`.
    pub fn end_function(mut self, main: u32, entry: u32) -> Assembler {
        let void = self.scalar(Ty::Void);
        let signature = self.shared_type(Op::TypeFunction, &[void]);
        let definitions = &mut self.assembler.definitions;
        definitions.push(Op::Function, &[void, main, 0, signature]);
        definitions.push(Op::Label, &[entry]);
        definitions.append(&self.locals);
        definitions.append(&self.code);
        definitions.push(Op::FunctionEnd, &[]);
        self.assembler
    }
}
