//! The operand and result types that each operation takes.

use super::{AtomicOp, Colour, ImageOp, Op, Space, Ty};

/// Whether `op` is arithmetic, and makes a `ty` from `args`.
pub fn arithmetic_fits(op: Op, ty: Ty, args: &[Ty]) -> bool {
    use Op::*;
    let uniform = |count: usize| args.len() == count && args.iter().all(|&arg| arg == ty);
    let integral = |ty: Ty| ty.is_int() || ty == Ty::Bool;
    match (op, args) {
        (PtrAdd, _) => uniform(2) && ty == Ty::I64,
        (Add | Sub | Mul | UDiv | SDiv | URem | Shl | LShr | AShr | UMin | UMax | SMin | SMax, _) => {
            uniform(2) && ty.is_int()
        }
        (UMulHigh | SMulHigh, _) => uniform(2) && ty == Ty::I32,
        (And | Or | Xor, _) => uniform(2) && integral(ty),
        (PopCount | FindMsb | FindLsb | BitReverse, _) => uniform(1) && ty == Ty::I32,
        (Eq, &[x, y]) => x == y && integral(x) && ty == Ty::Bool,
        (ULt | SLt, &[x, y]) => x == y && x.is_int() && ty == Ty::Bool,
        (Select, &[Ty::Bool, yes, no]) => yes == ty && no == ty && ty.is_scalar(),
        (Trunc, &[from]) => from.is_int() && ty.is_int() && from.bits() > ty.bits(),
        (ZExt | SExt, &[from]) => integral(from) && ty.is_int() && from.bits() < ty.bits(),
        (Index(_), [Ty::I64, Ty::I32]) => ty == Ty::I64,
        (Concat, [Ty::I32, Ty::I32]) => ty == Ty::I64,
        (High, [Ty::I64]) | (HalfBits, [Ty::F16]) => ty == Ty::I32,
        (HalfFromBits, [Ty::I32]) => ty == Ty::F16,
        (Bitcast, &[from]) => from.bits() == ty.bits() && ty.is_scalar(),
        (FConvert, &[from]) => from.is_float() && ty.is_float(),
        (FToS | FToU, &[from]) => from.is_float() && ty.is_int(),
        (SToF | UToF, &[from]) => from.is_int() && ty.is_float(),
        (FNeg | FAbs | Floor | Ceil | FTrunc | Rint | Sqrt | Rsqrt, _) => uniform(1) && ty.is_float(),
        (Exp2 | Log2 | Sin | Cos, _) => uniform(1) && ty == Ty::F32,
        (FAdd | FSub | FMul | LooseAdd | LooseSub | LooseMul | FDiv | FMin | FMax, _) => uniform(2) && ty.is_float(),
        (Fma | Mad, _) => uniform(3) && ty.is_float(),
        (FEq | FLt | FLe, &[x, y]) => x == y && x.is_float() && ty == Ty::Bool,
        (IsNan, &[x]) => x.is_float() && ty == Ty::Bool,
        _ => false,
    }
}

/// Whether an instruction in a block may be `op`, make a `ty` and take `args`.
pub fn fits(op: Op, ty: Ty, args: &[Ty]) -> bool {
    let number = |ty: Ty| ty.is_int() || ty.is_float();
    let words = |values: &[Ty]| matches!(values, [Ty::I32, Ty::I32] | [Ty::I32, Ty::I32, Ty::I32, Ty::I32]);
    let position = |space: Space| if space == Space::Global { Ty::I64 } else { Ty::I32 };
    let register = |element: Ty| if element.bytes() < 4 { Ty::I32 } else { element };
    match (op, args) {
        (Op::Argument(_) | Op::PrintfBuffer | Op::EnqueueArea | Op::LaunchNumber | Op::WorkItem(..), []) => {
            ty == Ty::I64
        }
        (Op::Parameter(_) | Op::Input(..), []) => ty == Ty::I32,
        (Op::Load(_), [Ty::I64]) => number(ty) || ty == Ty::Tuple,
        (Op::Store(_), &[Ty::I64, value]) => number(value) && ty == Ty::Void,
        (Op::Store(_), [Ty::I64, values @ ..]) => words(values) && ty == Ty::Void,
        (Op::Copy(..), [Ty::I64, Ty::I64, Ty::I64]) | (Op::Fill(_), [Ty::I64, Ty::I8, Ty::I64]) => ty == Ty::Void,
        (Op::Read(element), &[at]) => {
            at == position(element.space) && ty == if element.lanes > 1 { Ty::Tuple } else { register(element.ty) }
        }
        (Op::Write(element), [at, values @ ..]) => {
            *at == position(element.space)
                && values.len() == usize::from(element.lanes)
                && values.iter().all(|&value| value == register(element.ty))
        }
        (Op::Atomic(atomic), [Ty::I32 | Ty::I64, values @ ..]) => match (atomic.op, values) {
            (AtomicOp::Load, []) => matches!(ty, Ty::I32 | Ty::I64),
            (AtomicOp::Store, [Ty::I32 | Ty::I64]) => ty == Ty::Void,
            (AtomicOp::FloatAdd, _) => values == [Ty::F32] && ty == Ty::F32,
            (AtomicOp::CompareExchange, _) => values == [ty, ty] && matches!(ty, Ty::I32 | Ty::I64),
            (op, _) => op != AtomicOp::Load && values == [ty] && matches!(ty, Ty::I32 | Ty::I64),
        },
        (Op::Barrier(_) | Op::Missing(_), []) => ty == Ty::Void,
        (Op::Image(ImageOp::Sample, _), &[Ty::I64, Ty::I64, x, y, z, ref detail @ ..]) => {
            let has_detail = matches!(detail.len(), 0 | 1 | 6) && detail.iter().all(|&lane| lane == Ty::F32);
            ([x, y, z] == [Ty::F32; 3] || [x, y, z] == [Ty::I32; 3]) && has_detail && ty == Ty::Tuple
        }
        (Op::Image(op, colour), [Ty::I64, rest @ ..]) => op != ImageOp::Sample && texel_fits(op, colour, ty, rest),
        (Op::ImageValue(_), [Ty::I64]) => ty == Ty::I32,
        (Op::Texel(op, colour, _), _) => texel_fits(op, colour, ty, args),
        (Op::Clock(_), []) => ty == Ty::Tuple,
        (Op::Elect, []) => ty == Ty::Bool,
        (Op::Ballot, [Ty::Bool]) => ty == Ty::Tuple,
        (Op::BroadcastFirst | Op::Reduce(..), &[value]) | (Op::Shuffle, &[value, Ty::I32]) => {
            value == ty && number(ty) && !matches!(ty, Ty::I8 | Ty::I16)
        }
        (Op::Call(_), _) => ty == Ty::Tuple && args.iter().all(|arg| arg.is_scalar()),
        (Op::Extract(_), [Ty::Tuple]) => ty.is_scalar(),
        _ => arithmetic_fits(op, ty, args),
    }
}

fn texel_fits(op: ImageOp, colour: Colour, ty: Ty, args: &[Ty]) -> bool {
    let (lanes, result) = if op == ImageOp::Write { (4, Ty::Void) } else { (0, Ty::Tuple) };
    let (position, values) = args.split_at(args.len().saturating_sub(lanes));
    let coordinate = if op == ImageOp::Sample { Ty::F32 } else { Ty::I32 };
    ty == result
        && (1..=4).contains(&position.len())
        && position.iter().all(|&given| given == coordinate)
        && values.iter().all(|&given| given == colour.ty())
}
