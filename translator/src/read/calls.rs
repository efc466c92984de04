//! Calls of the program's functions, of built-ins imported by name, and of the `OpenCL.std` instructions.

use spirv::{Op, OpenclStd100Op};

use super::binary::Instruction;
use super::body::{Outcome, Reader};
use super::types::Kind;
use crate::builtins::convert::Rounding;
use crate::builtins::demangle::demangle;
use crate::builtins::{Argument, Call};
use crate::error::{Result, invalid, unsupported};
use crate::ir::{self, Expr, Ty};

impl<'a: 'b, 'b> Reader<'a, 'b> {
    pub fn call(&mut self, inst: Instruction) -> Outcome<'b> {
        match inst.op {
            Op::FunctionCall => self.function_call(inst.word(0)?, inst.word(2)?, inst.rest(3)).map(Some),
            Op::ExtInst => self.extended_instruction(inst).map(Some),
            _ => Ok(None),
        }
    }

    fn function_call(&mut self, result: u32, callee: u32, operands: &[u32]) -> Result<Vec<Expr<'b>>> {
        // The body that llvm-spirv gives this intrinsic is wrong. Its own reader never runs it, and goes by the name.
        let is_intrinsic =
            self.unit.index.name(callee).is_some_and(|name| name.starts_with("spirv.llvm_umul_with_overflow_"));
        if let Some(symbol) = self.symbols.definition((self.unit_number, callee)).filter(|_| !is_intrinsic) {
            let args = operands.iter().map(|&id| self.value(id)).collect::<Result<Vec<_>>>()?.concat();
            return self
                .symbols
                .function(symbol)?
                .call(self.b, &args)
                .map_err(|error| error.within(&self.unit.index.describe(callee)));
        }
        let (name, params) = demangle(if is_intrinsic {
            "llvm.umul.with.overflow"
        } else {
            self.unit.import(callee).unwrap_or_default()
        });
        let mut call = self.gather(name, result, operands)?;
        for (arg, param) in call.args.iter_mut().zip(params) {
            (arg.signed, arg.pointee_bytes) = (param.signed, param.bytes);
        }
        if let Some(lanes) = self.cx.try_expand(&call)? {
            return Ok(lanes);
        }
        self.b.emit(ir::Op::Missing(self.symbols.add_missing_call(name)), Ty::Void, &[]);
        Ok(self.unit.types.scalars(result)?.iter().map(|&(_, ty)| self.b.constant(ty, 0)).collect())
    }

    fn extended_instruction(&mut self, inst: Instruction) -> Result<Vec<Expr<'b>>> {
        use OpenclStd100Op as Std;
        let set = self.unit.index.instruction_sets.get(&inst.word(2)?).map_or("", String::as_str);
        if set.starts_with("NonSemantic.") || set.contains("DebugInfo") || set == "SPIRV.debug" {
            return Ok(Vec::new());
        }
        if set != "OpenCL.std" {
            unsupported!("the instruction set `{set}`");
        }
        let Some(op) = Std::from_u32(inst.word(3)?) else {
            invalid!("OpenCL.std has no instruction {}", inst.word(3)?)
        };
        // The instructions are named as the functions, but for signedness and for what their last literal says.
        let spelling = format!("{op:?}");
        let name = spelling.strip_prefix("s_").or(spelling.strip_prefix("u_")).unwrap_or(&spelling);
        let operands = inst.rest(4);
        let (last, but_last) = operands.split_last().map_or((0, operands), |(&last, rest)| (last, rest));
        let (name, operands) = match op {
            Std::vloadn | Std::vload_halfn | Std::vloada_halfn => (name.trim_end_matches('n').into(), but_last),
            Std::vstoren | Std::vstore_halfn | Std::vstorea_halfn => (name.trim_end_matches('n').into(), operands),
            Std::vstore_half_r | Std::vstore_halfn_r | Std::vstorea_halfn_r => {
                let Some(rounding) = Rounding::from_spirv(last) else { invalid!("{last} is not a rounding mode") };
                (format!("{}_{rounding}", name.trim_end_matches("_r").trim_end_matches('n')), but_last)
            }
            Std::fclamp | Std::fmax_common | Std::fmin_common => {
                (name[1..].trim_end_matches("_common").into(), operands)
            }
            _ => (name.into(), operands),
        };
        self.built_in(&name, inst.word(0)?, operands, |_| spelling.starts_with("s_"))
    }

    /// Expands the built-in function `name`. `signed` tells which arguments, by index, are signed.
    pub fn built_in(
        &mut self,
        name: &str,
        result: u32,
        operands: &[u32],
        signed: impl Fn(usize) -> bool,
    ) -> Result<Vec<Expr<'b>>> {
        let mut call = self.gather(name, result, operands)?;
        call.args.iter_mut().enumerate().for_each(|(index, arg)| arg.signed = signed(index));
        self.cx.expand(&call)
    }

    pub fn gather<'n>(&mut self, name: &'n str, result: u32, operands: &[u32]) -> Result<Call<'n, 'b>> {
        let args = operands.iter().map(|&id| self.argument(id)).collect::<Result<_>>()?;
        let scalars = self.unit.types.scalars(result)?;
        let ty = scalars.first().map(|&(_, ty)| ty).unwrap_or_default();
        Ok(Call { name, args, ty, lanes: scalars.len(), odd_bits: self.unit.types.odd_bits(result) })
    }

    pub fn argument(&mut self, id: u32) -> Result<Argument<'b>> {
        let (mut argument, ty) = (Argument::new(self.vector(id)?), self.type_of(id)?);
        argument.odd_bits = self.unit.types.odd_bits(ty);
        if let Kind::Pointer { space, pointee } = self.unit.types.get(ty)?.kind {
            argument.space = space;
            argument.align = self.unit.index.decorations(id).align.unwrap_or(1);
            argument.pointee_bytes =
                pointee.map_or(Ok(0), |pointee| self.unit.types.get(pointee).map(|found| found.size))?;
        }
        Ok(argument)
    }
}
