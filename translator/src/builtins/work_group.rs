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
            let reduce = |x| match SubGroups::of_device(cx, call) {
                Ok(groups) if groups.reduces(x) => reduce_by_sub_groups(cx, groups, reduction, x),
                _ => reduce_in_memory(cx, reduction, x),
            };
            let each = |&x: &Expr<'b>| Ok(reduction.narrow(reduce(reduction.widen(x))?, call.ty));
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

/// Local memory through which work-items pass values of one type.
#[derive(Clone, Copy)]
struct Scratch<'b> {
    cx: Context<'b>,
    start: Expr<'b>,
    ty: Ty,
}

impl<'b> Scratch<'b> {
    fn new(cx: Context<'b>, ty: Ty, count: u32) -> Result<Self> {
        Ok(Self { cx, start: cx.b.leaf(Op::Variable(cx.linker.local_scratch(count * ty.bytes())?), Ty::I64), ty })
    }

    /// Has the work-items for which `writes` holds put `x` at `index`, for all to read.
    fn share(self, x: Expr<'b>, writes: Expr<'b>, index: Expr<'b>) -> Self {
        // Others may still be reading what was shared before.
        meet(self.cx, false);
        x.b.when(writes, || x.b.store(self.access(), self.at(index), x));
        meet(self.cx, false);
        self
    }

    fn get(self, index: Expr<'b>) -> Expr<'b> {
        self.cx.b.load(self.access(), self.ty, self.at(index))
    }

    /// `index` may be out of bounds where the value is not `wanted`, so element 0 is read there.
    fn get_or(self, wanted: Expr<'b>, index: Expr<'b>, otherwise: Expr<'b>) -> Expr<'b> {
        wanted.select(self.get(wanted.select(index, 0)), otherwise)
    }

    fn at(self, index: Expr<'b>) -> Expr<'b> {
        self.start.offset(index.to(Ty::I64) * self.ty.bytes())
    }

    fn access(self) -> Access {
        Access::new(Space::Local, self.ty.bytes())
    }
}

pub(super) fn broadcast<'b>(cx: Context<'b>, x: Expr<'b>, is_source: Expr<'b>) -> Result<Expr<'b>> {
    Ok(Scratch::new(cx, x.ty(), 1)?.share(x, is_source, cx.b.u32(0)).get(cx.b.u32(0)))
}

/// Scans the work-group in parts, each in steps that double in length.
fn reduce_in_memory<'b>(cx: Context<'b>, reduction: Reduction, x: Expr<'b>) -> Result<Expr<'b>> {
    /// The largest work-group of most small GPUs. Longer parts would take too much of their local memory.
    const PART: u32 = 256;
    let (b, identity, scratch) = (cx.b, reduction.identity(x), Scratch::new(cx, x.ty(), PART)?);
    let (id, items) = (local_linear_id(b).to(Ty::I32), volume(b, WorkItem::LocalSize).to(Ty::I32));
    let [_, total, own] = b.repeat([b.u32(0), identity, identity], |[first, before, own]| {
        let (place, count) = (id - first, (items - first).min(PART, false));
        let takes_part = place.ult(count);
        let earlier = |step| scratch.get_or(takes_part & !place.ult(step), place - step, identity);
        let [_, inclusive] = b.repeat([b.u32(1), x], |[step, sum]| {
            scratch.share(sum, takes_part, place);
            ((step << 1).ult(count), [step << 1, reduction.join(earlier(step), sum)])
        });
        scratch.share(inclusive, takes_part, place);
        let scanned = if reduction.scan == Scan::Exclusive { earlier(b.u32(1)) } else { inclusive };
        let own = takes_part.select(reduction.join(before, scanned), own);
        ((first + PART).ult(items), [first + PART, reduction.join(before, scratch.get(count - 1)), own])
    });
    Ok(if reduction.scan == Scan::Reduce { total } else { own })
}

/// Each sub-group shares its total, then reduces those of the sub-groups that it needs.
fn reduce_by_sub_groups<'b>(
    cx: Context<'b>,
    groups: SubGroups<'b>,
    reduction: Reduction,
    x: Expr<'b>,
) -> Result<Expr<'b>> {
    let (lane, identity) = (groups.lane(), reduction.identity(x));
    let total = reduction.over_sub_group(x, Scan::Reduce, 0);
    let totals = Scratch::new(cx, x.ty(), MAX_GROUP_ITEMS / groups.device_width)?.share(total, lane.eq(0), groups.id());
    let needed = if reduction.scan == Scan::Reduce { groups.count(WorkItem::LocalSize) } else { groups.id() };
    // The whole sub-group goes round equally often, so it is still together afterwards.
    let [_, gathered] = cx.b.repeat([lane.lit(0), identity], |[first, gathered]| {
        let value = totals.get_or((first + lane).ult(needed), first + lane, identity);
        let next = first + groups.size();
        (next.ult(needed), [next, reduction.join(gathered, value)])
    });
    let others = reduction.over_sub_group(gathered, Scan::Reduce, 0);
    Ok(match reduction.scan {
        Scan::Reduce => others,
        scan => reduction.join(others, reduction.over_sub_group(x, scan, 0)),
    })
}
