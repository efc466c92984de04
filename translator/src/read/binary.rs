//! SPIR-V's words as instructions. Nothing is copied, since modules run to many megabytes.

use crate::error::{Error, Result, invalid, unsupported};
use crate::limits;

pub const HEADER_WORDS: usize = 5;
const NEWEST_VERSION: u32 = 0x0001_0600;

/// The words of a module of either byte order, with a sound header.
pub fn words(bytes: &[u8]) -> Result<Vec<u32>> {
    if bytes.len() > limits::MODULE_BYTES {
        return Err(Error::Limit(format!("a module has more than {} bytes", limits::MODULE_BYTES)));
    }
    let (chunks, []) = bytes.as_chunks() else { invalid!("SPIR-V must be a whole number of 32-bit words") };
    let mut words: Vec<u32> = chunks.iter().map(|&chunk| u32::from_le_bytes(chunk)).collect();
    if words.first() == Some(&spirv::MAGIC_NUMBER.swap_bytes()) {
        words.iter_mut().for_each(|word| *word = word.swap_bytes());
    }
    match words[..] {
        [spirv::MAGIC_NUMBER, version, _, _, _, ..] if version > NEWEST_VERSION => {
            unsupported!("SPIR-V version {}.{}", version >> 16, version >> 8 & 0xff)
        }
        [spirv::MAGIC_NUMBER, _, _, bound, _, ..] if bound > limits::IDS => {
            Err(Error::Limit(format!("a module has more than {} ids", limits::IDS)))
        }
        [spirv::MAGIC_NUMBER, _, _, _, _, ..] => Ok(words),
        _ => invalid!("the SPIR-V header is missing or cut short"),
    }
}

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: spirv::Op,
    /// All words after the first.
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// The instruction that starts at `words[at]`.
    pub fn at(words: &'a [u32], at: usize) -> Result<Self> {
        let (length, opcode) = words.get(at).map_or((0, 0), |&first| (first as usize >> 16, first & 0xffff));
        let Some([_, operands @ ..]) = words.get(at..at + length) else {
            invalid!("the instruction at word {at} is cut short")
        };
        let Some(op) = spirv::Op::from_u32(opcode) else { invalid!("word {at} has the unknown opcode {opcode}") };
        Ok(Self { op, operands })
    }

    pub fn length(self) -> usize {
        self.operands.len() + 1
    }

    pub fn word(self, index: usize) -> Result<u32> {
        let Some(&word) = self.operands.get(index) else { invalid!("Op{:?} lacks an operand", self.op) };
        Ok(word)
    }

    pub fn rest(self, first: usize) -> &'a [u32] {
        self.operands.get(first..).unwrap_or_default()
    }

    /// The string at `first`, and the index of the operand after it.
    pub fn string(self, first: usize) -> Result<(String, usize)> {
        let bytes = self.rest(first).iter().flat_map(|word| word.to_le_bytes());
        let Some(length) = bytes.clone().position(|byte| byte == 0) else {
            invalid!("a string in Op{:?} has no end", self.op)
        };
        Ok((String::from_utf8_lossy(&bytes.take(length).collect::<Vec<_>>()).into(), first + length / 4 + 1))
    }
}

/// A literal number of one or two words.
pub fn literal(words: &[u32]) -> u64 {
    words.iter().take(2).rev().fold(0, |bits, &word| bits << 32 | u64::from(word))
}
