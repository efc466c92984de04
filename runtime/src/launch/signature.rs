//! What a launch's time is taken to depend on: the kernel, and the magnitudes of its range and its arguments.
//! Exact values would make every step of a counter a new launch to measure.

use clinker_translator::abi::{Argument, ArgumentKind, KernelInfo};

use crate::compile::{Code, Grid};
use crate::stream::Work;

pub(super) fn of_plan(code: &Code, grid: &Grid) -> u64 {
    let bits = grid.global.iter().fold(0, |all, size| all << 8 | u64::from(size.leading_zeros()));
    Work::term(code.identity, bits)
}

/// `values` is the start of the parameter block.
pub(super) fn of_arguments(kernel: &KernelInfo, values: &[u8]) -> u64 {
    let by_value = kernel.arguments.iter().filter(|argument| argument.kind == ArgumentKind::Value);
    let term = |argument: &Argument| of_value(argument, &values[argument.offset as usize..][..argument.size as usize]);
    by_value.map(term).fold(0, u64::wrapping_add)
}

#[inline]
pub(super) fn of_value(argument: &Argument, bytes: &[u8]) -> u64 {
    let classes = match (argument.type_name.as_deref().map(str::as_bytes), bytes.as_chunks::<4>()) {
        (Some(b"float"), (&[word], _)) => u64::from(u32::from_le_bytes(word) >> 23),
        (Some(b"double"), (&[_, high], _)) => u64::from(u32::from_le_bytes(high) >> 20),
        (_, (words, rest)) => {
            let last = rest.iter().rev().fold(0, |word, &byte| word << 8 | i32::from(byte));
            let add =
                |all: u64, word: &[u8; 4]| all.wrapping_mul(67).wrapping_add(magnitude(i32::from_le_bytes(*word)));
            words.iter().fold(magnitude(last), add)
        }
    };
    Work::term(argument.offset.into(), classes)
}

/// A small negative number may be a large unsigned one, so the sign counts too.
#[inline]
fn magnitude(word: i32) -> u64 {
    u64::from(2 * word.unsigned_abs().leading_zeros() + u32::from(word < 0))
}
