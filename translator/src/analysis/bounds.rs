//! The greatest value that each integer can have, taken as unsigned.

use index_vec::IndexVec;

use super::cfg::reverse_postorder;
use crate::abi::MAX_GROUP_ITEMS;
use crate::ir::{Function, Input, Inst, Op, Value};

/// What is known of every dispatch of a kernel.
#[derive(Clone, Copy, Default)]
pub struct Dispatches {
    pub required_local_size: Option<[u32; 3]>,
    /// 0 where it is not known.
    pub max_group_count: [u32; 3],
}

impl Dispatches {
    fn most(&self, input: Input, axis: usize) -> Option<u64> {
        let size = u64::from(self.required_local_size.map_or(MAX_GROUP_ITEMS, |size| size[axis]));
        let count = u64::from(self.max_group_count[axis]);
        match input {
            Input::LocalId => size.checked_sub(1),
            Input::LocalSize => Some(size),
            Input::GroupId => count.checked_sub(1),
            Input::GlobalId => (count * size).checked_sub(1),
            _ => None,
        }
    }
}

/// Covers the values that the function had when this was made. It does not follow block parameters.
pub struct Bounds(IndexVec<Value, u64>);

impl Bounds {
    pub fn of(func: &Function, dispatches: Dispatches) -> Self {
        let unknown = |inst: &Inst| if inst.ty.is_int() { inst.ty.mask() } else { u64::MAX };
        let initial = |inst: &Inst| if let Op::Const(bits) = inst.op { bits } else { unknown(inst) };
        let mut this = Self(func.values.iter().map(initial).collect());
        for &value in reverse_postorder(func).iter().flat_map(|&block| &func.blocks[block].insts) {
            if func[value].ty.is_int() {
                let found = this.without_wrapping(func, &func[value], dispatches);
                this.0[value] = found.unwrap_or(u64::MAX).min(this.0[value]);
            }
        }
        this
    }

    /// A sum, product or shift whose bound is below that of its type has not itself wrapped around.
    pub fn most(&self, value: Value) -> u64 {
        self.0.get(value).copied().unwrap_or(u64::MAX)
    }

    fn without_wrapping(&self, func: &Function, inst: &Inst, dispatches: Dispatches) -> Option<u64> {
        let most = |index: usize| self.most(inst.args[index]);
        let is_natural = |index: usize| most(index) < func[inst.args[index]].ty.sign_bit();
        let right = || func.as_constant(inst.args[1]);
        let count = || right().filter(|&count| count < inst.ty.bits().into());
        match inst.op {
            // No id or size reaches 2^31.
            Op::Input(input, axis) => Some(dispatches.most(input, axis.into()).unwrap_or(u64::MAX).min(i32::MAX as _)),
            Op::Read(element) => Some(element.ty.mask()),
            Op::ZExt | Op::Trunc => Some(most(0).min(func[inst.args[0]].ty.mask())),
            Op::SExt => is_natural(0).then(|| most(0)),
            Op::Add => most(0).checked_add(most(1)),
            Op::Mul => most(0).checked_mul(most(1)),
            Op::Shl => most(0).checked_mul(1 << count()?),
            Op::LShr => Some(most(0) >> count()?),
            Op::UDiv => most(0).checked_div(right().unwrap_or(1)),
            Op::URem => Some(most(0).min(most(1).checked_sub(1)?)),
            Op::And | Op::UMin => Some(most(0).min(most(1))),
            Op::UMax => Some(most(0).max(most(1))),
            Op::Select => Some(most(1).max(most(2))),
            _ => None,
        }
    }
}
