//! What is known of an integer, taken as unsigned, from what is known of its operands.

use super::{Function, Op, Value};

#[derive(Clone, Copy)]
pub struct Range {
    /// A sum, product or shift whose `most` is below that of its type has not itself wrapped around.
    pub most: u64,
    /// The bits that may be set.
    pub bits: u64,
}

impl Range {
    pub fn up_to(most: u64) -> Self {
        Self { most, bits: u64::MAX.checked_shr(most.leading_zeros()).unwrap_or(0) }
    }

    /// Looks `depth` instructions into the operands.
    pub fn within(func: &Function, value: Value, depth: u32) -> Self {
        Self::of(func, value, |arg| match depth {
            0 => Self::up_to(func[arg].ty.mask()),
            _ => Self::within(func, arg, depth - 1),
        })
    }

    pub fn of(func: &Function, value: Value, range: impl Fn(Value) -> Self) -> Self {
        let (inst, all) = (&func[value], func[value].ty.mask());
        let operand = |index: usize| range(inst.args[index]).tightened();
        let right = || func.as_constant(inst.args[1]);
        let count = || right().filter(|&count| count < inst.ty.bits().into());
        let of_both = |rule: fn(Self, Self) -> Self| rule(operand(0), operand(1));
        let found = match inst.op {
            Op::Const(bits) => Some(Self { most: bits, bits }),
            Op::Read(element) => Some(Self::up_to(element.ty.mask())),
            Op::HalfBits => Some(Self::up_to(0xffff)),
            // No id or size reaches 2^31.
            Op::Input(..) => Some(Self::up_to(all >> 1)),
            Op::ZExt | Op::Trunc => Some(operand(0)),
            Op::SExt => Some(operand(0)).filter(|x| x.most < func[inst.args[0]].ty.sign_bit()),
            Op::Add => Some(of_both(|x, y| Self::up_to(x.most.saturating_add(y.most)))),
            Op::Mul => Some(of_both(|x, y| Self::up_to(x.most.saturating_mul(y.most)))),
            Op::Shl => count().map(|count| {
                let x = operand(0);
                Self { most: x.most.saturating_mul(1 << count), bits: x.bits << count }
            }),
            Op::LShr => count().map(|count| {
                let x = operand(0);
                Self { most: x.most >> count, bits: x.bits >> count }
            }),
            Op::UDiv => operand(0).most.checked_div(right().unwrap_or(1)).map(Self::up_to),
            Op::URem => Some(of_both(|x, y| Self::up_to(x.most.min(y.most.wrapping_sub(1))))),
            Op::And => Some(of_both(|x, y| Self { most: x.most.min(y.most), bits: x.bits & y.bits })),
            Op::Or | Op::Xor => Some(of_both(|x, y| Self { most: x.bits | y.bits, bits: x.bits | y.bits })),
            Op::UMin => Some(of_both(|x, y| Self::up_to(x.most.min(y.most)))),
            Op::UMax => Some(of_both(Self::either)),
            Op::Select => Some(operand(1).either(operand(2))),
            _ => None,
        };
        found.map_or(Self::up_to(all), |found| Self { most: found.most.min(all), bits: found.bits & all })
    }

    fn either(self, other: Self) -> Self {
        Self { most: self.most.max(other.most), bits: self.bits | other.bits }
    }

    /// Still a bound, but no longer a sign of whether the value has wrapped around.
    fn tightened(self) -> Self {
        Self { most: self.most.min(self.bits), ..self }
    }
}
