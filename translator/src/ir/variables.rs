//! Variables outside functions.

use index_vec::IndexVec;

use super::{Space, VariableId};

#[derive(Clone, Debug)]
pub struct Variable {
    pub space: Space,
    pub size: u32,
    pub align: u32,
    /// Where a global or constant variable lies in the program's buffer.
    pub offset: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Variables {
    pub list: IndexVec<VariableId, Variable>,
    pub buffer: crate::abi::Globals,
}

impl Variables {
    /// The number at `offset` in a constant variable, unless it is out of bounds or part of an address.
    pub fn constant_bits(&self, id: VariableId, offset: u64, size: u32) -> Option<u64> {
        let variable = &self.list[id];
        if variable.space != Space::Constant || offset > u64::from(variable.size.checked_sub(size)?) {
            return None;
        }
        let start = variable.offset + offset as u32;
        let relocations = &self.buffer.relocations;
        if relocations.get(relocations.partition_point(|&at| at + 8 <= start)).is_some_and(|&at| at < start + size) {
            return None;
        }
        let bytes = &self.buffer.bytes[start as usize..][..size as usize];
        Some(bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }
}
