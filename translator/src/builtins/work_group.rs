//! The work-group collectives and the asynchronous copies.

use super::sub_group::{Reduction, SubGroups};
use super::work_item::{linear, local_linear_id, volume};
use super::{Call, Context, Expansion};
use crate::abi::MAX_GROUP_ITEMS;
use crate::error::{Result, invalid};
use crate::ir::{Access, Barrier, Expr, Op, Scan, Scope, Space, Ty, WorkItem};

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    Ok(Some(match call.name {
        "async_work_group_copy" => vec![copy(cx, call, cx.b.u64(1), 3)?],
        "async_work_group_strided_copy" => vec![copy(cx, call, call.scalar(3)?.to(Ty::I64), 4)?],
        "wait_group_events" => {
            meet(cx, true);
            Vec::new()
        }
        "prefetch" => Vec::new(),
        "work_group_broadcast" => {
            let ids = call.args.iter().skip(1).flat_map(|arg| &arg.lanes).map(|id| id.to(Ty::I64));
            let mut ids = ids.chain(std::iter::repeat(cx.b.u64(0)));
            let ids = [(); 3].map(|()| ids.next().unwrap_or(cx.b.u64(0)));
            let is_source = linear(cx.b, ids, WorkItem::LocalSize).eq(local_linear_id(cx.b));
            call.arg(0)?.lanes.iter().map(|&x| broadcast(cx, x, is_source)).collect::<Result<_>>()?
        }
        name => {
            let name = match name.strip_prefix("work_group_") {
                Some("all") => "reduce_logical_and",
                Some("any") => "reduce_logical_or",
                other => other.unwrap_or_default(),
            };
            let Some(reduction) = Reduction::parse(name, call) else { return Ok(None) };
            let groups = SubGroups::of(cx, call)?;
            let each =
                |&x: &Expr<'b>| Ok(reduction.narrow(reduce(cx, groups, reduction, reduction.widen(x))?, call.ty));
            call.arg(0)?.lanes.iter().map(each).collect::<Result<_>>()?
        }
    }))
}

fn meet(cx: Context, global: bool) {
    cx.barrier(Barrier { execution: Scope::WorkGroup, memory: Scope::WorkGroup, global });
}

/// The work-items share the elements among them and copy them at once, so waiting is a barrier. Gives the event.
fn copy<'b>(cx: Context<'b>, call: &Call<'_, 'b>, stride: Expr<'b>, event: usize) -> Result<Expr<'b>> {
    let (b, to, from) = (cx.b, call.arg(0)?, call.arg(1)?);
    let size = to.pointee_bytes;
    if size == 0 {
        invalid!("`{}` does not know the type of its elements", call.name);
    }
    let op = Op::Copy(
        Access::new(to.space, 1 << size.trailing_zeros()),
        Access::new(from.space, 1 << size.trailing_zeros()),
    );
    b.for_range(local_linear_id(b), call.scalar(2)?.to(Ty::I64), volume(b, WorkItem::LocalSize), |index| {
        let [to, from] = [to, from]
            .map(|end| end.lane(0).offset(if end.space == Space::Local { index } else { index * stride } * size));
        b.emit(op, Ty::Void, &[to, from, b.u64(size.into())]);
    });
    call.scalar(event)
}

/// Has the work-items for which `writes` holds put `x` at `index` of `count` shared values, and gives a reader of them.
fn share<'b>(
    cx: Context<'b>,
    x: Expr<'b>,
    writes: Expr<'b>,
    index: Expr<'b>,
    count: u32,
) -> Result<impl Fn(Expr<'b>) -> Expr<'b>> {
    let (b, ty) = (cx.b, x.ty());
    let scratch = b.leaf(Op::Variable(cx.linker.local_scratch(count * ty.bytes())?), Ty::I64);
    let at = move |index: Expr<'b>| scratch.offset(index.to(Ty::I64) * ty.bytes());
    let access = Access::new(Space::Local, ty.bytes());
    // Others may still be reading what the last collective left.
    meet(cx, false);
    b.when(writes, || b.store(access, at(index), x));
    meet(cx, false);
    Ok(move |index| b.load(access, ty, at(index)))
}

pub(super) fn broadcast<'b>(cx: Context<'b>, x: Expr<'b>, is_source: Expr<'b>) -> Result<Expr<'b>> {
    Ok(share(cx, x, is_source, cx.b.u32(0), 1)?(cx.b.u32(0)))
}

/// Each sub-group shares its total, then reduces those of the sub-groups that it needs.
fn reduce<'b>(cx: Context<'b>, groups: SubGroups<'b>, reduction: Reduction, x: Expr<'b>) -> Result<Expr<'b>> {
    let (lane, identity) = (groups.lane(), reduction.identity(x));
    let total = reduction.over_sub_group(x, Scan::Reduce, 0);
    let total_of = share(cx, total, lane.eq(0), groups.id(), MAX_GROUP_ITEMS / groups.width)?;
    let needed = if reduction.scan == Scan::Reduce { groups.count(WorkItem::LocalSize) } else { groups.id() };
    // The whole sub-group goes round equally often, so it is still together afterwards.
    let [_, gathered] = cx.b.repeat([lane.lit(0), identity], |[first, gathered]| {
        let wanted = (first + lane).ult(needed);
        let value = wanted.select(total_of(wanted.select(first + lane, 0)), identity);
        let next = first + groups.size();
        (next.ult(needed), [next, reduction.join(gathered, value)])
    });
    let others = reduction.over_sub_group(gathered, Scan::Reduce, 0);
    Ok(match reduction.scan {
        Scan::Reduce => others,
        scan => reduction.join(others, reduction.over_sub_group(x, scan, 0)),
    })
}
