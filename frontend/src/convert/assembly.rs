//! Inline assembly with no instructions, which programs use to restrain an optimiser.

use spirv::{MemorySemantics, Op, Scope};

use super::cursor::{Cursor, unescape};
use super::types::Type;
use super::{Converter, Id, Result};

impl<'a> Converter<'a> {
    /// Reads a call from the word `asm` on. Each output is the input that is tied to it, or else undefined.
    pub(super) fn convert_assembly(&mut self, at: &mut Cursor<'a>, ty: Id, result: Id) -> Result<()> {
        at.skip_words(&["asm", "sideeffect", "alignstack", "inteldialect", "unwind"]);
        if !unescape(at.quoted()?).trim_ascii().is_empty() {
            return Err("inline assembly is not supported, unless it is empty".into());
        }
        at.expect(",")?;
        let constraints: Vec<&str> = at.quoted()?.split_terminator(',').collect();
        let arguments = self.parse_arguments(at, Vec::new())?;
        // An output in memory takes its address as an argument; the others make up the result.
        let is_returned = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
        let passed = constraints.iter().filter(|constraint| !is_returned(constraint) && !constraint.starts_with('~'));
        let inputs: Vec<(&&str, Id)> = passed.zip(arguments).collect();
        let types = match self.out.kind(ty) {
            Type::Struct { fields, .. } => fields.clone(),
            _ => vec![ty],
        };
        let mut outputs = Vec::new();
        for ((number, _), ty) in constraints.iter().enumerate().filter(|(_, text)| is_returned(text)).zip(types) {
            let is_tied = |constraint: &str| constraint.split('|').any(|choice| choice.parse() == Ok(number));
            let tied = inputs.iter().find(|(constraint, _)| is_tied(constraint));
            outputs.push(tied.map_or_else(|| self.out.shared_value(Op::Undef, ty, &[]), |&(_, input)| input));
        }
        match self.out.kind(ty) {
            Type::Void => {}
            Type::Struct { .. } => self.define(Op::CompositeConstruct, ty, result, &outputs),
            _ => self.define(Op::CopyObject, ty, result, &outputs),
        }
        if constraints.iter().any(|constraint| *constraint == "~{memory}" || constraint.starts_with("=*")) {
            // Nothing weaker keeps the driver's optimiser from moving accesses across it.
            let operands =
                [self.out.integer(32, Scope::Workgroup as u64), self.semantics(MemorySemantics::ACQUIRE_RELEASE)];
            self.body.push(Op::MemoryBarrier, &operands, &[]);
        }
        Ok(())
    }
}
