//! The range of each integer in a whole function, given what is known of its dispatches.

use index_vec::IndexVec;

use crate::abi::MAX_GROUP_ITEMS;
use crate::ir::{Function, Input, Op, Range, Value};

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
pub struct Bounds(IndexVec<Value, Range>);

impl Bounds {
    pub fn of(func: &Function, dispatches: Dispatches) -> Self {
        let mut ranges: IndexVec<Value, Range> =
            func.values.indices().map(|value| Range::within(func, value, 0)).collect();
        for value in func.instructions() {
            let of_dispatches = match func[value].op {
                Op::Input(input, axis) => dispatches.most(input, axis.into()).filter(|&most| most < ranges[value].most),
                _ => None,
            };
            ranges[value] = of_dispatches.map_or_else(|| Range::of(func, value, |arg| ranges[arg]), Range::up_to);
        }
        Self(ranges)
    }

    /// See [`Range::most`].
    pub fn most(&self, value: Value) -> u64 {
        self.0.get(value).map_or(u64::MAX, |range| range.most)
    }
}
