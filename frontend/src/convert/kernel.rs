//! Entry points, with their attributes and the argument information of `clGetKernelArgInfo`.

use clinker_assembler::string;
use rustc_hash::FxHashSet;
use spirv::{ExecutionMode, ExecutionModel, Op};

use super::cursor::{Cursor, unescape};
use super::types::Type;
use super::{Converter, Id, Result};

pub(super) struct Kernel<'a> {
    pub symbol: usize,
    pub parameters: Vec<Id>,
    /// What follows the parameter list.
    pub attachments: Cursor<'a>,
}

impl<'a> Converter<'a> {
    pub(super) fn declare_kernel(&mut self, kernel: &Kernel<'a>) -> Result<()> {
        let id = self.symbols[kernel.symbol].id;
        let name = unescape(self.text.symbols[kernel.symbol].name);
        let operands = [string(&name), self.reachable_variables(kernel.symbol)].concat();
        self.out.entry_points.push_parts(Op::EntryPoint, &[ExecutionModel::Kernel as u32, id], &operands);

        let sizes = [
            ("reqd_work_group_size", ExecutionMode::LocalSize),
            ("work_group_size_hint", ExecutionMode::LocalSizeHint),
            ("intel_reqd_sub_group_size", ExecutionMode::SubgroupSize),
        ];
        for (kind, mode) in sizes {
            let Some(mut at) = self.text.attachment(kernel.attachments, kind) else { continue };
            let mut size = Vec::new();
            while at.list_continues("}")? {
                at.word();
                size.push(super::value::parse_integer(&mut at)? as u32);
            }
            self.out.execution_modes.push_parts(Op::ExecutionMode, &[id, mode as u32], &size);
        }
        if let Some(mut at) = self.text.attachment(kernel.attachments, "vec_type_hint") {
            let ty = self.parse_type(&mut at)?;
            if let Some(hint) = self.vector_hint(ty) {
                self.out.execution_modes.push(Op::ExecutionMode, &[id, ExecutionMode::VecTypeHint as u32, hint]);
            }
            // The execution mode cannot say that integer lanes are unsigned.
            at.word();
            if matches!(self.out.kind(self.out.lane(ty)), Type::Int(_)) && at.list_continues("}")? {
                at.word();
                if super::value::parse_integer(&mut at)? == 0 {
                    let id = self.out.id();
                    let text = [&b"vec_type_hint_prefix."[..], &name, b".u,"].concat();
                    self.out.strings.push_parts(Op::String, &[id], &string(&text));
                }
            }
        }

        for (&parameter, name) in kernel.parameters.iter().zip(self.attached_strings(kernel, "kernel_arg_name")?) {
            self.out.name(parameter, &name);
        }
        for kind in ["kernel_arg_type", "kernel_arg_type_qual"] {
            let mut text = [kind.as_bytes(), b".", &name, b"."].concat();
            for entry in self.attached_strings(kernel, kind)? {
                text.extend(entry);
                text.push(b',');
            }
            let id = self.out.id();
            self.out.strings.push_parts(Op::String, &[id], &string(&text));
        }
        Ok(())
    }

    fn attached_strings(&self, kernel: &Kernel<'a>, kind: &str) -> Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        if let Some(mut at) = self.text.attachment(kernel.attachments, kind) {
            while at.list_continues("}")? {
                strings.push(unescape(at.name("!")?));
                if !matches!(at.peek(), b',' | b'}') {
                    return Err(at.unexpected("a list of strings"));
                }
            }
        }
        Ok(strings)
    }

    /// The operand of `VecTypeHint`: the number of lanes above a code for their type.
    fn vector_hint(&self, ty: Id) -> Option<u32> {
        let lanes = [8, 16, 32, 64].map(Type::Int).into_iter().chain([16, 32, 64].map(Type::Float));
        let (_, code) = lanes.zip(0..).find(|(lane, _)| lane == self.out.kind(self.out.lane(ty)))?;
        let count = if let Type::Vector(_, count) = self.out.kind(ty) { *count } else { 1 };
        Some(count << 16 | code)
    }

    pub(super) fn reachable_variables(&self, root: usize) -> Vec<Id> {
        let mut seen = FxHashSet::from_iter([root]);
        let mut pending = vec![root];
        let mut variables = Vec::new();
        while let Some(number) = pending.pop() {
            let symbol = &self.symbols[number];
            if !self.text.symbols[number].is_function {
                variables.push(symbol.id);
            }
            pending.extend(symbol.uses.iter().filter(|&&used| seen.insert(used)));
        }
        variables
    }
}
