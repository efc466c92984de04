//! Calls, and the few callees that become instructions or vanish.

use spirv::{Decoration, Op, OpenclStd100Op, StorageClass};

use super::cursor::Cursor;
use super::statics::AT_EXIT;
use super::types::Type;
use super::{Converter, Id, Result};

const ENQUEUE: &str = "__enqueue_kernel_";

enum Lowering {
    Printf,
    Enqueue,
    /// A hint that nothing later reads.
    Nothing,
    FirstArgument,
    /// `__builtin_constant_p` of something that clang could not fold, or the registration of a destructor.
    Zero,
}

fn lowering(callee: &str) -> Option<Lowering> {
    if callee.starts_with(ENQUEUE) {
        return Some(Lowering::Enqueue);
    }
    if callee == AT_EXIT {
        return Some(Lowering::Zero);
    }
    let Some(intrinsic) = callee.strip_prefix("llvm.") else { return (callee == "printf").then_some(Lowering::Printf) };
    match intrinsic.split('.').next()? {
        "lifetime" | "dbg" | "assume" | "prefetch" | "invariant" | "var" | "donothing" | "sideeffect" => {
            Some(Lowering::Nothing)
        }
        "experimental" if intrinsic.contains("noalias") => Some(Lowering::Nothing),
        "expect" | "annotation" | "ptr" | "launder" | "strip" | "arithmetic" => Some(Lowering::FirstArgument),
        "is" if intrinsic.starts_with("is.constant") => Some(Lowering::Zero),
        _ => None,
    }
}

/// Whether calls to `callee` need no declaration of it.
pub(super) fn is_lowered(callee: &str) -> bool {
    lowering(callee).is_some()
}

impl<'a> Converter<'a> {
    pub(super) fn convert_call(&mut self, at: &mut Cursor<'a>, result: Id) -> Result<()> {
        let ty = self.parse_result_type(at)?;
        // A variadic callee's parameter types.
        at.skip_parentheses();
        match at.peek() {
            b'@' => {}
            _ if at.peek_word() == "asm" => return self.convert_assembly(at, ty, result),
            _ => return Err("calls through pointers, such as a block that is a parameter, are not supported".into()),
        }
        let callee = at.name("@")?;
        let result = if *self.out.kind(ty) == Type::Void { self.out.id() } else { result };
        let defined =
            self.text.symbol_numbers.get(callee).is_some_and(|&number| self.text.symbols[number].body.is_some());
        match lowering(callee).filter(|_| !defined) {
            Some(Lowering::Nothing) => {}
            Some(Lowering::Zero) => {
                let no = self.out.scalar(ty, 0);
                self.define(Op::CopyObject, ty, result, &[no]);
            }
            Some(Lowering::FirstArgument) => {
                at.expect("(")?;
                let first = self.parse_argument(at)?;
                self.define(Op::CopyObject, ty, result, &[first]);
            }
            Some(Lowering::Printf) => {
                let head = vec![self.out.opencl_std(), OpenclStd100Op::printf as u32];
                let operands = self.parse_arguments(at, head)?;
                self.define(Op::ExtInst, ty, result, &operands);
            }
            Some(Lowering::Enqueue) => {
                let operands = self.parse_enqueue(&callee[ENQUEUE.len()..], at)?;
                self.define(Op::EnqueueKernel, ty, result, &operands);
            }
            None => {
                let head = vec![self.use_symbol(callee)?];
                let operands = self.parse_arguments(at, head)?;
                self.define(Op::FunctionCall, ty, result, &operands);
            }
        }
        Ok(())
    }

    pub(super) fn parse_arguments(&mut self, at: &mut Cursor<'a>, mut operands: Vec<u32>) -> Result<Vec<u32>> {
        at.expect("(")?;
        while at.list_continues(")")? {
            operands.push(self.parse_argument(at)?);
        }
        Ok(operands)
    }

    pub(super) fn parse_argument(&mut self, at: &mut Cursor<'a>) -> Result<Id> {
        let mut parameter = self.parse_parameter(at)?;
        let mut value = self.parse_value(at, parameter.ty)?.id;
        // Not every version of clang casts the place of a result to what the callee takes.
        if parameter.is_result
            && self.text.is_cxx
            && *self.out.kind(parameter.ty) != Type::Pointer(StorageClass::Generic)
        {
            parameter.ty = self.out.ty(Type::Pointer(StorageClass::Generic));
            value = self.temporary(Op::PtrCastToGeneric, parameter.ty, &[value]);
        }
        Ok(match (parameter.by_value, parameter.alignment) {
            (Some(typed), _) if self.text.is_cxx => {
                let untyped = self.out.ty(Type::Pointer(StorageClass::Function));
                let private = self.temporary(Op::GenericCastToPtr, untyped, &[value]);
                self.temporary(Op::Bitcast, typed, &[private])
            }
            (Some(typed), _) => self.temporary(Op::Bitcast, typed, &[value]),
            // `memcpy` and `memset` know their alignments only from the call.
            (None, Some(alignment)) => {
                let aligned = self.temporary(Op::CopyObject, parameter.ty, &[value]);
                self.out.decorate(aligned, Decoration::Alignment, &[alignment]);
                aligned
            }
            (None, None) => value,
        })
    }
}
