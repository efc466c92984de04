//! Where other versions of clang go wrong in C++ for OpenCL.

use rustc_hash::FxHashSet;

use super::find_outside_brackets;

/// The header of some versions gives `printf` the linkage of C++.
const MANGLED_PRINTF: &str = "@_Z6printfPU3AS2Kcz(";
/// By this the converter knows the language. Clang has printed it since version 19.
const LANGUAGE: &str = "!opencl.cxx.version = !{}\n";

pub(super) fn mend_older(module: &str) -> String {
    // `inrange`, a promise about an index into a table of virtual bases, has since moved.
    place_variables(module).replace(MANGLED_PRINTF, "@printf(").replace(", inrange i32 ", ", i32 ") + LANGUAGE
}

/// Before version 19, the variables that clang makes itself, such as guards and tables of virtual bases, have no
/// address space. They become global ones, and each use casts the address back.
fn place_variables(module: &str) -> String {
    let lacks_space = |line: &&str| {
        let mut words = line.split(' ').take_while(|word| !word.starts_with("addrspace("));
        line.starts_with("@_Z") && words.any(|word| matches!(word, "global" | "constant"))
    };
    let names: FxHashSet<&str> = module.lines().filter(lacks_space).filter_map(|line| line.split(' ').next()).collect();
    let mut text = String::with_capacity(module.len());
    for line in module.lines() {
        let mut is_unplaced = lacks_space(&line);
        for (number, piece) in line.split_inclusive([' ', ',', ')', ']']).enumerate() {
            let word = piece.trim_end_matches([' ', ',', ')', ']']);
            if number > 0 && names.contains(word) {
                text.extend(["addrspacecast (ptr addrspace(1) ", word, " to ptr)", &piece[word.len()..]]);
            } else if is_unplaced && matches!(word, "global" | "constant") {
                text.extend(["addrspace(1) ", piece]);
                is_unplaced = false;
            } else {
                text.push_str(piece);
            }
        }
        text.push('\n');
    }
    text
}

/// Version 23 has a function construct its result in private memory and then copies the bytes to the object, which
/// breaks one that holds its own address. This gives the function the object itself. An assignment looks different:
/// it copies from a generic pointer.
pub(super) fn construct_in_place(module: &str) -> String {
    let (mut text, mut lines) = (String::with_capacity(module.len()), module.lines().peekable());
    while let Some(line) = lines.next() {
        match lines.peek().and_then(|copy| without_copy(line, copy)) {
            Some(call) => {
                text.push_str(&call);
                lines.next();
            }
            None => text.push_str(line),
        }
        text.push('\n');
    }
    text
}

fn without_copy(call: &str, copy: &str) -> Option<String> {
    let operands = copy.strip_prefix("  call void @llvm.memcpy.p")?.split_once(".p0.i64(ptr addrspace(")?.1;
    let (space, operands) = operands.split_once(") ")?;
    let (object, rest) = operands.split_at(find_outside_brackets(operands, b',')?);
    let object = object.strip_prefix("align ")?.split_once(' ')?.1;
    let temporary = rest.split(',').nth(1)?.rsplit(' ').next()?;

    let (before, after) = call.split_once(" sret(")?;
    let (start, attributes) = before.rsplit_once("(ptr")?;
    let (result, rest) = after.split_once(&format!(" {temporary}"))?;
    let is_the_result = !result.rsplit_once(')')?.1.contains(',') && rest.starts_with([',', ')']);
    is_the_result.then(|| format!("{start}(ptr addrspace({space}){attributes} sret({result} {object}{rest}"))
}
