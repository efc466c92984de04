//! Turns copies and fills into loads and stores.
//! Requires: a copy's two ranges are equal or disjoint.
//! Ensures:  no `Copy` or `Fill`.

use crate::ir::{Builder, Expr, Function, Op, Ty};

/// The most loads or stores that are emitted without a loop.
const UNROLL_LIMIT: u64 = 64;

pub fn run(func: &mut Function) {
    func.rewrite(|b, _, inst| {
        let (to, from) = match inst.op {
            Op::Copy(to, from) => (to, Some(from)),
            Op::Fill(to) => (to, None),
            _ => return None,
        };
        let [target, source, length] = [0, 1, 2].map(|index| b.expr(inst.args[index]));
        let align = from.map_or(to.align, |from| from.align.min(to.align));
        // `start` is a multiple of `step`. Loading before storing lets neighbouring accesses merge.
        transfer(b, length, align.min(16).into(), |start, step, parts| {
            let read = |&(offset, ty): &(u64, Ty)| match from {
                Some(from) => b.load(from.at(step).at(offset), ty, source.offset(start).offset(offset)),
                None => source.repeat_byte(ty),
            };
            for (&(offset, _), value) in parts.iter().zip(parts.iter().map(read).collect::<Vec<_>>()) {
                b.store(to.at(step).at(offset), target.offset(start).offset(offset), value);
            }
        });
        Some(b.void())
    });
}

/// Calls `emit` with a start, a number that divides it, and the offsets from it and types of the parts to move.
fn transfer<'b>(b: &'b Builder, length: Expr<'b>, align: u64, emit: impl Fn(Expr<'b>, u64, &[(u64, Ty)])) {
    let width = align.min(4);
    let parts = |bytes: u64| {
        let wide = (0..bytes / width).map(|index| (index * width, Ty::int(width as u32)));
        wide.chain((bytes / width * width..bytes).map(|offset| (offset, Ty::I8))).collect::<Vec<_>>()
    };
    let bulk = length & !(align - 1);
    match length.constant() {
        Some(bytes) if bytes / width <= UNROLL_LIMIT => return emit(b.u64(0), 0, &parts(bytes)),
        Some(bytes) => emit(bulk, align, &parts(bytes % align)),
        None => b.for_range(bulk, length, b.u64(1), |start| emit(start, 1, &parts(1))),
    }
    b.for_range(b.u64(0), bulk, b.u64(align), |start| emit(start, align, &parts(align)));
}
