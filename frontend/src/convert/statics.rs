//! Objects with static storage that C++ constructs at run time.

use std::borrow::Cow;

use clinker_assembler::string;
use spirv::{ExecutionMode, ExecutionModel, Op};

use super::cursor::{Cursor, unescape};
use super::{Converter, Result};

/// Registers a destructor for the program's end.
pub(super) const AT_EXIT: &str = "__cxa_atexit";
const ACQUIRE: &str = "@__cxa_guard_acquire(";
const RELEASE: &str = "@__cxa_guard_release(";

/// States of a guard's first word. Clang's own test looks only at the low byte.
const CONSTRUCTED: u32 = 1;
const UNDER_CONSTRUCTION: u32 = 0x100;

pub(crate) fn has_static_destructors(module: &str) -> bool {
    module.contains(&format!("@{AT_EXIT}("))
}

/// The functions in the value of `llvm.global_ctors`, in the order in which they must run.
pub(super) fn constructors(list: Cursor<'_>) -> Result<Vec<&str>> {
    let (mut found, mut rest) = (Vec::new(), list);
    while let Some(mut at) = rest.after("} { i32 ") {
        let priority = at.number()?;
        at.expect(", ptr")?;
        found.push((priority, at.name("@")?));
        rest = at;
    }
    found.sort_by_key(|&(priority, _)| priority);
    Ok(found.into_iter().map(|(_, name)| name).collect())
}

/// Makes each guard of a function's `static` a loop that no work-item leaves until one has constructed the object.
///
/// That one goes round again too. If it left first, a GPU could hold it at the exit while its neighbours wait for it.
pub(super) fn lower_guards(module: &str) -> Cow<'_, str> {
    if !module.contains(ACQUIRE) {
        return module.into();
    }
    let (mut text, mut lines) = (String::with_capacity(module.len()), module.lines());
    while let Some(line) = lines.next() {
        let mut after = lines.clone();
        match acquisition(line, &mut after).or_else(|| release(line, &mut after)) {
            Some(lowered) => {
                text.push_str(&lowered);
                lines = after;
            }
            None => text.extend([line, "\n"]),
        }
    }
    text.into()
}

/// The pointer that `line` passes to `callee`, and the name of that guard's loop.
fn guard<'a>(line: &'a str, callee: &str) -> Option<(&'a str, &'a str)> {
    let (pointer, _) = line.strip_prefix(' ')?.split_once(callee)?.1.rsplit_once(')')?;
    Some((pointer, Cursor::new(pointer).after("@")?.name("").ok()?))
}

/// Replaces the call, the comparison of its result and the branch.
fn acquisition<'a>(line: &str, after: &mut impl Iterator<Item = &'a str>) -> Option<String> {
    let (pointer, name) = guard(line, ACQUIRE)?;
    let mut targets = after.nth(1)?.strip_prefix("  br i1 ")?.split(", ").skip(1);
    let (construct, end) = (targets.next()?, targets.next()?);
    Some(format!(
        r#"  br label %"{name}"
"{name}":
  %"{name}.try" = cmpxchg {pointer}, i32 0, i32 {UNDER_CONSTRUCTION} acquire acquire, align 4
  %"{name}.state" = extractvalue {{ i32, i1 }} %"{name}.try", 0
  switch i32 %"{name}.state", label %"{name}" [
    i32 0, {construct}
    i32 {CONSTRUCTED}, {end}
  ]
"#
    ))
}

/// Replaces the call and the jump.
fn release<'a>(line: &str, after: &mut impl Iterator<Item = &'a str>) -> Option<String> {
    let (pointer, name) = guard(line, RELEASE)?;
    after.next()?.strip_prefix("  br label ")?;
    Some(format!("  store atomic i32 {CONSTRUCTED}, {pointer} release, align 4\n  br label %\"{name}\"\n"))
}

impl Converter<'_> {
    /// They run in the order of their entry points.
    pub(super) fn declare_initialisers(&mut self) {
        for number in self.text.constructors.iter().filter_map(|name| self.text.symbol_numbers.get(name).copied()) {
            let id = self.symbols[number].id;
            let operands =
                [string(&unescape(self.text.symbols[number].name)), self.reachable_variables(number)].concat();
            self.out.entry_points.push_parts(Op::EntryPoint, &[ExecutionModel::Kernel as u32, id], &operands);
            self.out.execution_modes.push(Op::ExecutionMode, &[id, ExecutionMode::Initializer as u32]);
        }
    }
}
