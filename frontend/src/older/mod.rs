//! Rewrites what clang 16 to 21 print as clang 22 would print it, so that the converter has one dialect to read.

mod expressions;
mod kernels;
mod typed_pointers;

use std::borrow::Cow;

use crate::release::{BEST, TYPED_POINTERS};

/// The header of some versions gives `printf` the linkage of C++.
const MANGLED_PRINTF: &str = "@_Z6printfPU3AS2Kcz(";

pub(crate) fn modernise(module: &str, major: u32) -> Cow<'_, str> {
    if major >= BEST {
        return module.into();
    }
    let opaque = if major == TYPED_POINTERS { &typed_pointers::make_opaque(module) } else { module };
    kernels::split(&expressions::hoist(opaque)).replace(MANGLED_PRINTF, "@printf(").into()
}

/// The brackets and commas of a line that are not in quotes, with their places.
fn punctuation(line: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut quoted = false;
    line.bytes().enumerate().filter(move |(_, byte)| {
        quoted ^= *byte == b'"';
        !quoted && b"([{<>}]),".contains(byte)
    })
}

/// The place of the first `wanted` that is not inside brackets.
fn find_outside_brackets(text: &str, wanted: u8) -> Option<usize> {
    let mut depth = 0;
    let found = punctuation(text).find(|&(_, byte)| {
        let is_it = depth == 0 && byte == wanted;
        depth += i32::from(b"([{<".contains(&byte)) - i32::from(b">}])".contains(&byte));
        is_it
    });
    found.map(|(at, _)| at)
}
