//! The copies of `cl_khr_extended_async_copies`. Like the other asynchronous ones, they are done at once.

use super::work_item::{local_linear_id, volume};
use super::{Argument, Call, Context, Expansion};
use crate::error::invalid;
use crate::ir::{Access, Expr, Op, Space, Ty, WorkItem};

/// Where a block of lines and planes lies. All is in bytes.
struct End<'b> {
    space: Space,
    start: Expr<'b>,
    pitches: [Expr<'b>; 2],
}

pub fn expand<'b>(cx: Context<'b>, call: &Call<'_, 'b>) -> Expansion<'b> {
    let Some(kind @ ("2D2D" | "3D3D")) = call.name.strip_prefix("async_work_group_copy_") else { return Ok(None) };
    let [to, to_offset, from, from_offset, sizes @ .., event] = &call.args[..] else {
        invalid!("`{}` needs more arguments", call.name)
    };
    let (b, sizes): (_, Vec<_>) = (cx.b, sizes.iter().map(|size| size.lane(0).to(Ty::I64)).collect());
    let (element, [width, lines, planes], from_pitches, to_pitches) = match (kind, &sizes[..]) {
        ("2D2D", &[element, width, lines, from_line, to_line]) => {
            (element, [width, lines, b.u64(1)], [from_line, b.u64(0)], [to_line, b.u64(0)])
        }
        ("3D3D", &[element, width, lines, planes, from_line, from_plane, to_line, to_plane]) => {
            (element, [width, lines, planes], [from_line, from_plane], [to_line, to_plane])
        }
        _ => invalid!("`{}` has the wrong number of arguments", call.name),
    };
    let end = |pointer: &Argument<'b>, offset: &Argument<'b>, pitches: [Expr<'b>; 2]| End {
        space: pointer.space,
        start: pointer.lane(0).offset(offset.lane(0).to(Ty::I64) * element),
        pitches: pitches.map(|pitch| pitch * element),
    };
    let ends = [end(to, to_offset, to_pitches), end(from, from_offset, from_pitches)];
    // The block fits in local memory, so 32 bits count it.
    let extent = [width * element, lines, planes].map(|count| count.to(Ty::I32));

    // The pointers are `void *`, so only their values tell whether whole words can be moved.
    let places = ends.iter().flat_map(|end| [end.start, end.pitches[0], end.pitches[1]]);
    let is_in_words = (places.fold(extent[0], |bits, place| bits | place.to(Ty::I32)) & 3).eq(0);
    b.choose(is_in_words, || copy(&ends, extent, 4), || copy(&ends, extent, 1));
    Ok(Some(vec![event.lane(0)]))
}

/// The work-items share the block among them in pieces of `unit` bytes. Gives nothing.
fn copy<'b>(ends: &[End<'b>; 2], [line_bytes, lines, planes]: [Expr<'b>; 3], unit: u32) -> Vec<Expr<'b>> {
    let (b, width) = (lines.b, line_bytes >> unit.ilog2());
    let (first, step) = (local_linear_id(b).to(Ty::I32), volume(b, WorkItem::LocalSize).to(Ty::I32));
    let split = |index: Expr<'b>, count: Expr<'b>| {
        let quotient = index.binary(Op::UDiv, count.max(1, false));
        (index - quotient * count, quotient)
    };
    b.for_range(first, width * lines * planes, step, |index| {
        let (piece, row) = split(index, width);
        let (line, plane) = if planes.constant() == Some(1) { (row, b.u32(0)) } else { split(row, lines) };
        let [byte, line, plane] = [piece * unit, line, plane].map(|count| count.to(Ty::I64));
        let [to, from] =
            ends.each_ref().map(|end| end.start.offset(plane * end.pitches[1] + line * end.pitches[0] + byte));
        let value = b.load(Access::new(ends[1].space, unit), Ty::int(unit), from);
        b.store(Access::new(ends[0].space, unit), to, value);
    });
    Vec::new()
}
