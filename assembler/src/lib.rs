//! Assembles a SPIR-V module section by section, for the front end, the translator and the benchmark.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op};

/// An instruction counts its words in 16 bits.
pub const MOST_OPERANDS: usize = 0xFFFE;

#[derive(Debug, thiserror::Error)]
#[error("a switch, structure or name needs more than SPIR-V's {MOST_OPERANDS} operands")]
pub struct TooManyOperands;

#[derive(Default)]
pub struct Section {
    pub words: Vec<u32>,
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
pub fn string(text: &[u8]) -> Vec<u32> {
    let mut bytes = text.to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect()
}

/// The sections are in the order in which they are written.
#[derive(Default)]
pub struct Assembler {
    last_id: u32,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    instruction_sets: BTreeMap<&'static str, u32>,
    pub entry_points: Section,
    pub execution_modes: Section,
    pub strings: Section,
    pub names: Section,
    decorations: Section,
    /// Types, constants and variables.
    pub globals: Section,
    /// Functions without a body.
    pub declarations: Section,
    pub definitions: Section,
    shared: FxHashMap<(Op, Vec<u32>), u32>,
}

impl Assembler {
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

    pub fn instruction_set(&mut self, name: &'static str) -> u32 {
        let id = self.instruction_sets.get(name).copied().unwrap_or_else(|| self.id());
        *self.instruction_sets.entry(name).or_insert(id)
    }

    pub fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        self.decorations.push_parts(Op::Decorate, &[id, decoration as u32], operands);
    }

    pub fn decorate_member(&mut self, id: u32, member: u32, decoration: Decoration, operands: &[u32]) {
        self.decorations.push_parts(Op::MemberDecorate, &[id, member, decoration as u32], operands);
    }

    /// A type that is not shared, so that it may be decorated.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        let id = self.id();
        self.globals.push_parts(op, &[id], operands);
        id
    }

    /// A constant or variable that is not shared.
    pub fn new_value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        self.globals.push_parts(op, &[ty, id], operands);
        id
    }

    /// What `make` gave when it was first called for this operation and key.
    pub fn once(&mut self, op: Op, key: Vec<u32>, make: impl FnOnce(&mut Self) -> u32) -> u32 {
        let key = (op, key);
        self.shared.get(&key).copied().unwrap_or_else(|| {
            let id = make(self);
            self.shared.insert(key, id);
            id
        })
    }

    pub fn shared_type(&mut self, op: Op, operands: &[u32]) -> u32 {
        self.once(op, operands.to_vec(), |module| module.new_type(op, operands))
    }

    pub fn shared_value(&mut self, op: Op, ty: u32, operands: &[u32]) -> u32 {
        self.once(op, [&[ty], operands].concat(), |module| module.new_value(op, ty, operands))
    }

    /// `version` is the major and the minor number.
    pub fn finish(
        self,
        version: [u32; 2],
        addressing: AddressingModel,
        memory: MemoryModel,
    ) -> Result<Vec<u32>, TooManyOperands> {
        let header = vec![spirv::MAGIC_NUMBER, version[0] << 16 | version[1] << 8, 0, self.last_id + 1, 0];
        let mut module = Section { words: header, overflowed: false };
        for &capability in &self.capabilities {
            module.push(Op::Capability, &[capability as u32]);
        }
        for name in &self.extensions {
            module.push(Op::Extension, &string(name.as_bytes()));
        }
        for (name, &id) in &self.instruction_sets {
            module.push_parts(Op::ExtInstImport, &[id], &string(name.as_bytes()));
        }
        module.push(Op::MemoryModel, &[addressing as u32, memory as u32]);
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
        if module.overflowed { Err(TooManyOperands) } else { Ok(module.words) }
    }
}
