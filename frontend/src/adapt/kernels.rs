//! Before version 21, clang lets kernels call each other, which SPIR-V forbids for entry points. Later versions put the
//! body in a function, and so does this.

use super::find_outside_brackets;
use crate::convert::KERNEL_BODY_PREFIX;

const KERNEL: &str = " spir_kernel void @";

pub(super) fn split(module: &str) -> String {
    if module.contains(KERNEL_BODY_PREFIX) {
        return module.into();
    }
    let mut text = String::with_capacity(module.len());
    for line in module.lines() {
        // The kernel of a block has no such metadata, and that of the constructors is internal. Nothing calls either.
        let is_definition = line.starts_with("define ")
            && !line.starts_with("define internal ")
            && line.contains(" !kernel_arg_addr_space ");
        let is_use = line.starts_with("declare ") || line.starts_with("  call spir_kernel ");
        let Some((start, rest)) = line.split_once(KERNEL).filter(|_| is_definition || is_use) else {
            text.extend([line, "\n"]);
            continue;
        };
        let (quote, rest) = rest.split_at(usize::from(rest.starts_with('"')));
        let body = format!(" spir_func void @{quote}{KERNEL_BODY_PREFIX}{rest}");
        if is_definition && let Some(end) = end_of_parameters(&body) {
            text.extend([line, "\n  call", &body[..=end], "\n  ret void\n}\n"]);
        }
        text.extend([start, &body, "\n"]);
    }
    text
}

fn end_of_parameters(header: &str) -> Option<usize> {
    let first = find_outside_brackets(header, b'(')? + 1;
    Some(first + find_outside_brackets(&header[first..], b')')?)
}
