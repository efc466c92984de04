//! Assembles a SPIR-V module section by section, sharing equal constants.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, FunctionControl, LinkageType, MemoryModel, Op};

use super::types::Type;
use super::{Id, Result};

const VERSION_1_4: u32 = 0x0001_0400;
/// An instruction counts its words in 16 bits.
pub(super) const MOST_OPERANDS: usize = 0xFFFE;

#[derive(Default)]
pub(super) struct Section {
    words: Vec<u32>,
    overflowed: bool,
}

impl Section {
    pub fn push(&mut self, op: Op, operands: &[u32]) {
        self.push_parts(op, operands, &[]);
    }

    pub fn push_parts(&mut self, op: Op, head: &[u32], tail: &[u32]) {
        let operands = head.len() + tail.len();
        self.overflowed |= operands > MOST_OPERANDS;
        self.words.push(((operands + 1) as u32) << 16 | op as u32);
        self.words.extend_from_slice(head);
        self.words.extend_from_slice(tail);
    }

    pub fn append(&mut self, other: &Section) {
        self.words.extend_from_slice(&other.words);
        self.overflowed |= other.overflowed;
    }
}

/// Encodes a literal string.
pub(super) fn string(text: &[u8]) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (at, &byte) in text.iter().enumerate() {
        words[at / 4] |= u32::from(byte) << (at % 4 * 8);
    }
    words
}

#[derive(Default)]
pub(super) struct Builder {
    last_id: Id,
    capabilities: BTreeSet<u32>,
    has_link_once: bool,
    opencl_std: Option<Id>,
    pub entry_points: Section,
    pub execution_modes: Section,
    pub strings: Section,
    pub names: Section,
    decorations: Section,
    /// Types, constants and variables.
    pub globals: Section,
    pub declarations: Section,
    pub definitions: Section,
    pub(super) type_ids: FxHashMap<Type, Id>,
    pub(super) types: FxHashMap<Id, Type>,
    /// Keyed by opcode, type and operands.
    constants: FxHashMap<Vec<u32>, Id>,
}

impl Builder {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability as u32);
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.push_parts(Op::Decorate, &[target, decoration as u32], operands);
    }

    pub fn link(&mut self, target: Id, name: &[u8], linkage: LinkageType) {
        self.has_link_once |= linkage == LinkageType::LinkOnceODR;
        let mut operands = string(name);
        operands.push(linkage as u32);
        self.decorate(target, Decoration::LinkageAttributes, &operands);
    }

    pub fn name(&mut self, target: Id, name: &[u8]) {
        self.names.push_parts(Op::Name, &[target], &string(name));
    }

    /// The id of the `OpenCL.std` instruction set.
    pub fn opencl_std(&mut self) -> Id {
        let id = self.opencl_std.unwrap_or_else(|| self.id());
        *self.opencl_std.insert(id)
    }

    /// Declares a function that the translator supplies. `signature` is its result, then its parameters.
    pub fn import(&mut self, name: &str, signature: &[Id]) -> Id {
        let ty = self.ty(Type::Other(Op::TypeFunction, signature.to_vec()));
        let id = self.id();
        self.declarations.push(Op::Function, &[signature[0], id, FunctionControl::NONE.bits(), ty]);
        for &parameter in &signature[1..] {
            let parameter_id = self.id();
            self.declarations.push(Op::FunctionParameter, &[parameter, parameter_id]);
        }
        self.declarations.push(Op::FunctionEnd, &[]);
        self.link(id, name.as_bytes(), LinkageType::Import);
        id
    }

    pub fn constant(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let key = [&[op as u32, ty], operands].concat();
        if let Some(&id) = self.constants.get(&key) {
            return id;
        }
        let id = self.id();
        self.globals.push_parts(op, &[ty, id], operands);
        self.constants.insert(key, id);
        id
    }

    pub fn finish(self) -> Result<Vec<u32>> {
        let mut module = Section::default();
        module.words.extend([spirv::MAGIC_NUMBER, VERSION_1_4, 0, self.last_id + 1, 0]);
        let has_any_width = self.capabilities.contains(&(Capability::ArbitraryPrecisionIntegersINTEL as u32));
        let always = [Capability::Addresses, Capability::Linkage, Capability::Kernel, Capability::UntypedPointersKHR];
        for capability in always.map(|capability| capability as u32).into_iter().chain(self.capabilities) {
            module.push(Op::Capability, &[capability]);
        }
        module.push(Op::Extension, &string(b"SPV_KHR_untyped_pointers"));
        if self.has_link_once {
            module.push(Op::Extension, &string(b"SPV_KHR_linkonce_odr"));
        }
        if has_any_width {
            module.push(Op::Extension, &string(b"SPV_INTEL_arbitrary_precision_integers"));
        }
        if let Some(id) = self.opencl_std {
            module.push_parts(Op::ExtInstImport, &[id], &string(b"OpenCL.std"));
        }
        module.push(Op::MemoryModel, &[AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32]);
        for section in [
            &self.entry_points,
            &self.execution_modes,
            &self.strings,
            &self.names,
            &self.decorations,
            &self.globals,
            &self.declarations,
            &self.definitions,
        ] {
            module.append(section);
        }
        if module.overflowed {
            return Err(format!("a switch, structure or name needs more than SPIR-V's {MOST_OPERANDS} operands"));
        }
        Ok(module.words)
    }
}
