//! The work-item functions.

use super::{Call, Context, Expansion};
use crate::ir::{Builder, Expr, Op, Ty, WorkItem};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let b = cx.b;
    let (which, beyond) = match call.name {
        "get_work_dim" => return Ok(Some(vec![get(b, WorkItem::WorkDim, 0).to(call.ty)])),
        "get_local_linear_id" => return Ok(Some(vec![local_linear_id(b).to(call.ty)])),
        "get_global_linear_id" => {
            let id = |dimension| get(b, WorkItem::GlobalId, dimension) - get(b, WorkItem::GlobalOffset, dimension);
            return Ok(Some(vec![linear(b, [0, 1, 2].map(id), WorkItem::GlobalSize).to(call.ty)]));
        }
        "get_global_id" => (WorkItem::GlobalId, 0),
        "get_local_id" => (WorkItem::LocalId, 0),
        "get_group_id" => (WorkItem::GroupId, 0),
        "get_global_offset" => (WorkItem::GlobalOffset, 0),
        "get_global_size" => (WorkItem::GlobalSize, 1),
        "get_local_size" => (WorkItem::LocalSize, 1),
        "get_enqueued_local_size" => (WorkItem::EnqueuedLocalSize, 1),
        "get_num_groups" => (WorkItem::GroupCount, 1),
        _ => return Ok(None),
    };
    call.lanewise(|args| {
        let choices = [get(b, which, 0), get(b, which, 1), get(b, which, 2), b.u64(beyond)];
        Ok(args.first().map(|dimension| dimension.pick(&choices).to(call.ty)))
    })
}

fn get(b: &Builder, which: WorkItem, dimension: u8) -> Expr<'_> {
    b.emit(Op::WorkItem(which, dimension), Ty::I64, &[])
}

/// The position of `ids` in a box of `size`, the first dimension counting fastest.
pub fn linear<'b>(b: &'b Builder, ids: [Expr<'b>; 3], size: WorkItem) -> Expr<'b> {
    (ids[2] * get(b, size, 1) + ids[1]) * get(b, size, 0) + ids[0]
}

pub fn local_linear_id(b: &Builder) -> Expr<'_> {
    linear(b, [0, 1, 2].map(|dimension| get(b, WorkItem::LocalId, dimension)), WorkItem::LocalSize)
}

/// The number of work-items in a box of `size`.
pub fn volume(b: &Builder, size: WorkItem) -> Expr<'_> {
    get(b, size, 0) * get(b, size, 1) * get(b, size, 2)
}
