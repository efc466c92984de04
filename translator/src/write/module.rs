//! The sections of a SPIR-V module, with types and constants made once.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Op, StorageClass};

use crate::ir::Ty;

const VERSION_1_5: u32 = 0x0001_0500;

pub fn push(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

pub fn string(text: &[u8]) -> Vec<u32> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
}

#[derive(Default)]
pub struct Module {
    last_id: u32,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    annotations: Vec<u32>,
    declarations: Vec<u32>,
    declared: FxHashMap<(Op, Vec<u32>), u32>,
    /// The variables that the entry point must list.
    pub interface: Vec<u32>,
    /// The function's own variables, which come first in it.
    pub locals: Vec<u32>,
    pub code: Vec<u32>,
}

impl Module {
    pub fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn extension(&mut self, name: &'static str) {
        self.extensions.insert(name);
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        push(&mut self.annotations, Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    pub fn decorate_member(&mut self, id: u32, member: u32, decoration: Decoration, operands: &[u32]) {
        push(&mut self.annotations, Op::MemberDecorate, &[&[id, member, decoration as u32], operands].concat());
    }

    /// A type that is not shared, so that it may be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        push(&mut self.declarations, op, &[&[id], operands].concat());
        id
    }

    /// A constant or variable that is not shared.
    pub fn new_value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        push(&mut self.declarations, op, &[&[ty, id], operands].concat());
        id
    }

    fn once(&mut self, op: Op, key: Vec<u32>, make: impl FnOnce(&mut Self) -> u32) -> u32 {
        let key = (op, key);
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = make(self);
            self.declared.insert(key, id);
            id
        })
    }

    pub fn shared_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        self.once(op, operands.to_vec(), |module| module.new_type(op, operands))
    }

    pub fn shared_value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        self.once(op, [&[ty], operands].concat(), |module| module.new_value(op, ty, operands))
    }

    pub fn scalar(&mut self, ty: Ty) -> u32 {
        match ty {
            Ty::F16 => self.require(Capability::Float16),
            Ty::F64 => self.require(Capability::Float64),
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
            _ if ty.bytes() == 8 => self.shared_value(Op::Constant, id, &[bits as u32, (bits >> 32) as u32]),
            _ => self.shared_value(Op::Constant, id, &[bits as u32]),
        }
    }

    pub fn u32(&mut self, value: u32) -> u32 {
        self.constant(Ty::I32, value.into())
    }

    pub fn spec_constant(&mut self, spec_id: u32, default: u32) -> u32 {
        self.once(Op::SpecConstant, vec![spec_id], |module| {
            let word = module.scalar(Ty::I32);
            let id = module.new_value(Op::SpecConstant, word, &[default]);
            module.decorate(id, Decoration::SpecId, &[spec_id]);
            id
        })
    }

    pub fn variable(&mut self, class: StorageClass, contents: u32) -> u32 {
        let pointer = self.pointer(class, contents);
        if class == StorageClass::Function {
            let id = self.id();
            push(&mut self.locals, Op::Variable, &[pointer, id, class as u32]);
            return id;
        }
        let id = self.new_value(Op::Variable, pointer, &[class as u32]);
        self.interface.push(id);
        id
    }

    /// Appends an instruction without a result.
    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op, operands);
    }

    /// Appends an instruction and gives its result.
    pub fn compute(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.code.extend([(operands.len() as u32 + 3) << 16 | op as u32, ty, id]);
        self.code.extend(operands);
        id
    }

    /// `preamble` runs from the imports to the execution modes; `opening` from `OpFunction` to the first label.
    pub fn assemble(self, preamble: &[u32], opening: &[u32]) -> Vec<u32> {
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_5, 0, self.last_id + 1, 0];
        self.capabilities.iter().for_each(|&capability| push(&mut words, Op::Capability, &[capability as u32]));
        self.extensions.iter().for_each(|name| push(&mut words, Op::Extension, &string(name.as_bytes())));
        words.extend([preamble, &self.annotations, &self.declarations, opening, &self.locals, &self.code].concat());
        push(&mut words, Op::FunctionEnd, &[]);
        words
    }
}
