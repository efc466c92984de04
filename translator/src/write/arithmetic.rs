//! The operations that touch neither memory nor other work-items.

use spirv::{Capability, Decoration, FPFastMathMode, GlslStd450Op as Glsl, Op as Spv};

use super::Writer;
use crate::ir::{Function, Inst, Op, Ty, Value};
use crate::{Fma, Quirk};

/// What Vulkan allows an instruction without a decoration.
pub(super) const REARRANGING: FPFastMathMode = FPFastMathMode::ALLOW_RECIP
    .union(FPFastMathMode::ALLOW_CONTRACT)
    .union(FPFastMathMode::ALLOW_REASSOC)
    .union(FPFastMathMode::ALLOW_TRANSFORM);

/// The instruction that `op` is, when its first operand has type `from`.
fn core_instruction(op: Op, from: Ty) -> Option<Spv> {
    Some(match (op, from) {
        (Op::And, Ty::Bool) => Spv::LogicalAnd,
        (Op::Or, Ty::Bool) => Spv::LogicalOr,
        (Op::Xor, Ty::Bool) => Spv::LogicalNotEqual,
        (Op::Eq, Ty::Bool) => Spv::LogicalEqual,
        (Op::Add, _) => Spv::IAdd,
        (Op::Sub, _) => Spv::ISub,
        (Op::Mul, _) => Spv::IMul,
        (Op::UDiv, _) => Spv::UDiv,
        (Op::SDiv, _) => Spv::SDiv,
        (Op::URem, _) => Spv::UMod,
        (Op::And, _) => Spv::BitwiseAnd,
        (Op::Or, _) => Spv::BitwiseOr,
        (Op::Xor, _) => Spv::BitwiseXor,
        (Op::Shl, _) => Spv::ShiftLeftLogical,
        (Op::LShr, _) => Spv::ShiftRightLogical,
        (Op::AShr, _) => Spv::ShiftRightArithmetic,
        (Op::PopCount, _) => Spv::BitCount,
        (Op::BitReverse, _) => Spv::BitReverse,
        (Op::Eq, _) => Spv::IEqual,
        (Op::ULt, _) => Spv::ULessThan,
        (Op::SLt, _) => Spv::SLessThan,
        (Op::Select, _) => Spv::Select,
        (Op::Trunc | Op::ZExt, _) => Spv::UConvert,
        (Op::SExt, _) => Spv::SConvert,
        (Op::Bitcast, _) => Spv::Bitcast,
        (Op::FConvert, _) => Spv::FConvert,
        (Op::FToS, _) => Spv::ConvertFToS,
        (Op::FToU, _) => Spv::ConvertFToU,
        (Op::SToF, _) => Spv::ConvertSToF,
        (Op::UToF, _) => Spv::ConvertUToF,
        (Op::FAdd | Op::LooseAdd, _) => Spv::FAdd,
        (Op::FSub | Op::LooseSub, _) => Spv::FSub,
        (Op::FMul | Op::LooseMul, _) => Spv::FMul,
        (Op::FDiv, _) => Spv::FDiv,
        (Op::FNeg, _) => Spv::FNegate,
        (Op::FEq, _) => Spv::FOrdEqual,
        (Op::FLt, _) => Spv::FOrdLessThan,
        (Op::FLe, _) => Spv::FOrdLessThanEqual,
        (Op::IsNan, _) => Spv::IsNan,
        _ => return None,
    })
}

pub fn extended_instruction(op: Op) -> Option<Glsl> {
    Some(match op {
        Op::UMin => Glsl::UMin,
        Op::UMax => Glsl::UMax,
        Op::SMin => Glsl::SMin,
        Op::SMax => Glsl::SMax,
        Op::FindMsb => Glsl::FindUMsb,
        Op::FindLsb => Glsl::FindILsb,
        Op::FAbs => Glsl::FAbs,
        Op::Fma | Op::Mad => Glsl::Fma,
        Op::Floor => Glsl::Floor,
        Op::Ceil => Glsl::Ceil,
        Op::FTrunc => Glsl::Trunc,
        Op::Rint => Glsl::RoundEven,
        Op::FMin => Glsl::NMin,
        Op::FMax => Glsl::NMax,
        Op::Sqrt => Glsl::Sqrt,
        Op::Rsqrt => Glsl::InverseSqrt,
        Op::Exp2 => Glsl::Exp2,
        Op::Log2 => Glsl::Log2,
        Op::Sin => Glsl::Sin,
        Op::Cos => Glsl::Cos,
        _ => return None,
    })
}

/// How many bitwise operations lie below one another in `value`, up to `most`.
fn logic_depth(func: &Function, value: Value, most: u32) -> u32 {
    let inst = &func[value];
    if most == 0 || !matches!(inst.op, Op::And | Op::Or | Op::Xor) {
        return 0;
    }
    1 + inst.args.iter().map(|&arg| logic_depth(func, arg, most - 1)).max().unwrap_or(0)
}

impl Writer<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Inst, args: &[u32]) -> Option<u32> {
        let from = self.func[*inst.args.first()?].ty;
        if !self.module.int64 && (from == Ty::I64 || inst.ty == Ty::I64) {
            return self.packing(inst, from, args);
        }
        let is_lopsided = self.job.target.quirks.has(Quirk::SlowLogicOrder)
            && matches!(inst.op, Op::And | Op::Or | Op::Xor)
            && (1..logic_depth(self.func, inst.args[1], 2)).contains(&logic_depth(self.func, inst.args[0], 2));
        let args = if is_lopsided { &[args[1], args[0]] } else { args };
        let module = &mut self.module;
        let ty = module.scalar(inst.ty);
        let id = match inst.op {
            Op::ZExt | Op::SExt if from == Ty::Bool => {
                let yes = module.constant(inst.ty, if inst.op == Op::ZExt { 1 } else { inst.ty.mask() });
                let no = module.constant(inst.ty, 0);
                module.compute(Spv::Select, ty, &[args[0], yes, no])
            }
            Op::UMulHigh | Op::SMulHigh => {
                let pair = module.shared_type(Spv::TypeStruct, &[ty, ty]);
                let product = module.compute(
                    if inst.op == Op::UMulHigh { Spv::UMulExtended } else { Spv::SMulExtended },
                    pair,
                    args,
                );
                module.compute(Spv::CompositeExtract, ty, &[product, 1])
            }
            Op::Index(stride) => {
                let factors = [module.compute(Spv::UConvert, ty, &[args[1]]), module.constant(inst.ty, stride.into())];
                let offset = module.compute(Spv::IMul, ty, &factors);
                module.compute(Spv::IAdd, ty, &[args[0], offset])
            }
            Op::Concat => self.pack(from, [args[0], args[1]], ty),
            Op::HalfBits => {
                let zero = module.constant(from, 0);
                self.pack(from, [args[0], zero], ty)
            }
            Op::High | Op::HalfFromBits => {
                let pair = module.vector(inst.ty, 2);
                let halves = module.compute(Spv::Bitcast, pair, args);
                module.compute(Spv::CompositeExtract, ty, &[halves, (inst.op == Op::High).into()])
            }
            Op::Fma if self.job.target.features.float_controls(inst.ty).fma == Fma::Instruction => {
                module.extension("SPV_KHR_fma");
                module.require(Capability::FMAKHR);
                module.compute(Spv::FmaKHR, ty, args)
            }
            Op::Extract(index) => module.compute(Spv::CompositeExtract, ty, &[args[0], index]),
            op => match core_instruction(op, from) {
                Some(core) => module.compute(core, ty, args),
                None => {
                    module.compute(Spv::ExtInst, ty, &[&[self.glsl, extended_instruction(op)? as u32], args].concat())
                }
            },
        };
        // OpenCL lets `mad` round once or twice, but never lets its sum be reassociated.
        let is_exact = matches!(inst.op, Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::Mad);
        // Vulkan lets a driver reassociate an unmarked instruction with its operands, and NVIDIA's does.
        let has_factor = matches!(inst.op, Op::FNeg | Op::FDiv);
        // It may skip a rounding between two conversions unless one is marked, and one of them is always from a float.
        let is_marked = is_exact || has_factor || matches!(inst.op, Op::FConvert | Op::FToS | Op::FToU);
        // Two decorations of an instruction's arithmetic may not meet.
        if !self.preserve_specials(inst, id, if is_marked { FPFastMathMode::NONE } else { REARRANGING }) && is_marked {
            self.module.decorate(id, Decoration::NoContraction, &[]);
        }
        Some(id)
    }

    /// Demands NaNs, infinities and signed zeros of an instruction that the execution mode does not cover, if the device
    /// lets us, and tells whether it did.
    pub(super) fn preserve_specials(&mut self, inst: &Inst, id: u32, allowed: FPFastMathMode) -> bool {
        let target = self.job.target;
        let can = inst.ty.is_float()
            && target.features.float_controls2
            && !target.quirks.has(Quirk::FastMathModes)
            && target.features.float_controls(inst.ty).preserve_specials;
        if !can || inst.op.keeps_specials_by_mode() {
            return false;
        }
        self.module.require(Capability::FloatControls2);
        self.module.extension("SPV_KHR_float_controls2");
        self.module.decorate(id, Decoration::FPFastMathMode, &[allowed.bits()]);
        true
    }

    /// What an `i64` can do as a vector of two words.
    fn packing(&mut self, inst: &Inst, from: Ty, args: &[u32]) -> Option<u32> {
        let module = &mut self.module;
        let (op, operands) = match inst.op {
            Op::Concat => (Spv::CompositeConstruct, args.to_vec()),
            Op::Bitcast => (Spv::Bitcast, args.to_vec()),
            Op::Trunc | Op::High => (Spv::CompositeExtract, vec![args[0], (inst.op == Op::High).into()]),
            Op::ZExt if from == Ty::Bool => {
                let (word, choice) = (module.scalar(Ty::I32), [args[0], module.u32(1), module.u32(0)]);
                (Spv::CompositeConstruct, vec![module.compute(Spv::Select, word, &choice), choice[2]])
            }
            Op::ZExt => (Spv::CompositeConstruct, vec![args[0], module.u32(0)]),
            _ => return None,
        };
        let ty = module.scalar(inst.ty);
        Some(module.compute(op, ty, &operands))
    }

    fn pack(&mut self, half: Ty, halves: [u32; 2], whole: u32) -> u32 {
        let pair = self.module.vector(half, 2);
        let both = self.module.compute(Spv::CompositeConstruct, pair, &halves);
        self.module.compute(Spv::Bitcast, whole, &[both])
    }
}
