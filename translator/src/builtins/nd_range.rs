//! `ndrange_t`, and the queries about blocks.

use super::enqueue::area;
use super::sub_group::SubGroups;
use super::word::Word;
use super::{Argument, Call, Context, Expansion};
use crate::abi::enqueue::{
    DEFAULT_GROUP_ITEMS, MAX_GROUP_ITEMS, MAX_GROUP_SIZES, PREFERRED_GROUP_MULTIPLE, UNIFORM_GROUPS,
};
use crate::error::{Result, invalid};
use crate::ir::{Access, Builder, Expr, Op, Ty};

/// In memory, the nine sizes follow the number of dimensions from this offset.
const SIZES: u32 = 8;

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let limit = |offset| Word::at(area(cx.b), offset).get();
    let width = || Ok::<_, crate::Error>(SubGroups::of_device(cx, call)?.device_width);
    let sub_groups_in = |items: Expr<'b>| Ok::<_, crate::Error>((items + (width()? - 1)).binary(Op::UDiv, width()?));
    let answer = match call.name {
        "ndrange_1D" => return build(cx.b, call, 1).map(Some),
        "ndrange_2D" => return build(cx.b, call, 2).map(Some),
        "ndrange_3D" => return build(cx.b, call, 3).map(Some),
        // As on the host, the answers are the same for every kernel.
        "__get_kernel_work_group_size_impl" => limit(MAX_GROUP_ITEMS),
        "__get_kernel_preferred_work_group_size_multiple_impl" => limit(PREFERRED_GROUP_MULTIPLE),
        "__get_kernel_max_sub_group_size_for_ndrange_impl" => cx.b.u32(width()?),
        "__get_kernel_sub_group_count_for_ndrange_impl" => {
            sub_groups_in(NdRange::read(call.arg(0)?)?.settled_group_items().to(Ty::I32))?
        }
        "__get_kernel_max_num_sub_groups_impl" => sub_groups_in(limit(MAX_GROUP_ITEMS))?,
        "__get_kernel_local_size_for_sub_group_count_impl" => {
            let count = call.scalar(0)?;
            count.ugt(sub_groups_in(limit(MAX_GROUP_ITEMS))?).select(count.lit(0), count * width()?)
        }
        _ => return Ok(None),
    };
    Ok(Some(vec![answer]))
}

/// Takes a global size; that and a local size; or an offset and both. A call without a result has its place first.
fn build<'b>(b: &'b Builder, call: &Call<'_, 'b>, dimensions: u32) -> Result<Vec<Expr<'b>>> {
    let sizes = |given: Option<&Argument<'b>>, axis: u32| match given.filter(|_| axis < dimensions) {
        None => b.u64(0),
        Some(given) if given.lanes.len() == dimensions as usize => given.lane(axis as usize).to(Ty::I64),
        Some(array) => b.load(Access::new(array.space, 8), Ty::I64, array.lane(0).offset(axis * 8)),
    };
    let parts = match call.args.get(usize::from(call.lanes == 0)..) {
        Some([global]) => [None, Some(global), None],
        Some([global, local]) => [None, Some(global), Some(local)],
        Some([offset, global, local]) => [offset, global, local].map(Some),
        _ => invalid!("`{}` takes one to three sizes", call.name),
    };
    let sizes = parts.into_iter().flat_map(|part| (0..3).map(move |axis| sizes(part, axis)));
    let lanes: Vec<Expr> = [b.u32(dimensions)].into_iter().chain(sizes).collect();
    if call.lanes > 0 {
        return Ok(lanes);
    }
    let place = call.arg(0)?;
    for (lane, index) in lanes.into_iter().zip(0..) {
        b.store(Access::new(place.space, 8), place.lane(0).offset(index * SIZES), lane);
    }
    Ok(Vec::new())
}

/// Unused dimensions have offset 0 and sizes 1.
#[derive(Clone, Copy)]
pub struct NdRange<'b> {
    pub dimensions: Expr<'b>,
    pub offset: [Expr<'b>; 3],
    pub global: [Expr<'b>; 3],
    pub local: [Expr<'b>; 3],
}

impl<'b> NdRange<'b> {
    /// From the structure, or from a pointer to it.
    pub fn read(argument: &Argument<'b>) -> Result<Self> {
        let (b, types) = (argument.lane(0).b, (0..10).map(|index| if index == 0 { Ty::I32 } else { Ty::I64 }));
        let lanes: Vec<Expr> = match argument.lanes[..] {
            [pointer] => {
                let load = |(ty, index)| b.load(Access::new(argument.space, 8), ty, pointer.offset(SIZES * index));
                types.zip(0..).map(load).collect()
            }
            ref lanes if lanes.iter().map(|lane| lane.ty()).eq(types) => lanes.to_vec(),
            _ => invalid!("a range is not an `ndrange_t`"),
        };
        let part = |first: usize, unused: u64| {
            std::array::from_fn(|axis| lanes[0].ugt(axis as u32).select(lanes[first + axis], unused))
        };
        Ok(Self { dimensions: lanes[0], offset: part(1, 0), global: part(4, 1), local: part(7, 1) })
    }

    fn group_items(self) -> Expr<'b> {
        self.local[0] * self.local[1] * self.local[2]
    }

    /// The same, with the rule of [`DEFAULT_GROUP_ITEMS`] where there is no local size.
    fn settled_group_items(self) -> Expr<'b> {
        let (global, uniform) = (self.global[0], Word::at(area(self.dimensions.b), UNIFORM_GROUPS).get().ne(0));
        let default = uniform.select(global & -global, global).min(DEFAULT_GROUP_ITEMS, false);
        self.local[0].eq(0).select(default, self.group_items())
    }

    /// Whether the host would launch it.
    pub fn is_valid(self) -> Expr<'b> {
        let limit = |offset| Word::at(area(self.dimensions.b), offset).get().to(Ty::I64);
        let (mut range_holds, mut groups_hold) =
            ((self.dimensions - 1).ult(3), (self.group_items() - 1).ult(limit(MAX_GROUP_ITEMS)));
        for axis in 0..3 {
            let (offset, global, local) = (self.offset[axis], self.global[axis], self.local[axis]);
            let divides = limit(UNIFORM_GROUPS).eq(0) | global.binary(Op::URem, local.max(1, false)).eq(0);
            range_holds = range_holds & !(offset + global).ult(offset);
            groups_hold = groups_hold & !local.ugt(limit(MAX_GROUP_SIZES + 4 * axis as u32)) & divides;
        }
        range_holds & (self.local[0].eq(0) | groups_hold)
    }
}
