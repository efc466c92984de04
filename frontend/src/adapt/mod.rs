//! Rewrites what other versions of clang print as clang 22 would print it, so the converter has one dialect to read.

mod cxx;
mod expressions;
mod kernels;
mod typed_pointers;

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::release::{BEST, TYPED_POINTERS};

pub(crate) fn to_best(module: &str, major: u32, is_cxx: bool) -> Cow<'_, str> {
    match major.cmp(&BEST) {
        Ordering::Equal => module.into(),
        Ordering::Less => {
            let module = if major == TYPED_POINTERS { &typed_pointers::make_opaque(module) } else { module };
            let module = if is_cxx { &cxx::mend_older(module) } else { module };
            kernels::split(&expressions::hoist(module)).into()
        }
        Ordering::Greater if is_cxx => cxx::construct_in_place(&without_comments(module)).into(),
        Ordering::Greater => without_comments(module).into(),
    }
}

/// Version 23 explains some arguments of intrinsics in comments like C's.
fn without_comments(module: &str) -> String {
    let mut text = String::with_capacity(module.len());
    for mut line in module.lines() {
        let is_instruction = line.starts_with("  ");
        while is_instruction
            && let Some((before, rest)) = line.split_once("/* ").filter(|(before, _)| !before.contains('"'))
            && let Some((_, after)) = rest.split_once("*/ ")
        {
            text.push_str(before);
            line = after;
        }
        text.extend([line, "\n"]);
    }
    text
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
