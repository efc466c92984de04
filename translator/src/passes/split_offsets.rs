//! Moves the constant part of each global address to its end, where a GPU adds it for nothing. Accesses at constant
//! distances then share one address, and so one pair of registers.
//! Requires: memory lowered.
//! Ensures:  every address keeps its value.

use crate::analysis::bounds::{Bounds, Dispatches};
use crate::ir::{Expr, Function, Op, Space, Ty};

/// How many instructions deep a constant is looked for.
const DEPTH: u32 = 8;

/// Tells whether anything changed.
pub fn run(func: &mut Function, dispatches: Dispatches) -> bool {
    let (bounds, mut changed) = (Bounds::of(func, dispatches), false);
    func.rewrite(|b, _, inst| {
        let (Op::Read(element) | Op::Write(element)) = inst.op else { return None };
        let address = (element.space == Space::Global).then(|| b.expr(inst.args[0]))?;
        let is_split_off = |rest: Expr| address.op() == Op::Add && address.arg(0).id == rest.id;
        let (rest, offset) = split(&bounds, address, DEPTH).filter(|&(rest, _)| !is_split_off(rest))?;
        changed = true;
        let mut args = inst.args.clone();
        args[0] = (rest + offset).id;
        Some(b.emit_ids(inst.op, inst.ty, &args))
    });
    changed
}

/// `x` without its constant part, and that part, if it has one. Below 64 bits, neither of them wraps around.
fn split<'b>(bounds: &Bounds, x: Expr<'b>, depth: u32) -> Option<(Expr<'b>, u64)> {
    let ty = x.ty();
    if depth == 0 || ty != Ty::I64 && bounds.most(x.id) >= ty.mask() {
        return None;
    }
    let operand = |index| split(bounds, x.arg(index), depth - 1);
    let scaled = |factor: u64| operand(0).map(|(rest, offset)| (rest * factor, offset.wrapping_mul(factor)));
    match x.op() {
        Op::Add => {
            let right = x.arg(1).constant().map(|offset| (x.lit(0), offset)).or_else(|| operand(1));
            let parts = Some([operand(0), right]).filter(|parts| parts.iter().any(Option::is_some))?;
            let [left, right] = [0, 1].map(|index| parts[index].unwrap_or((x.arg(index), 0)));
            Some((left.0 + right.0, left.1.wrapping_add(right.1)))
        }
        Op::Mul => scaled(x.arg(1).constant()?),
        Op::Shl => scaled(1 << x.arg(1).constant().filter(|&count| count < ty.bits().into())?),
        Op::SExt if bounds.most(x.arg(0).id) >= x.arg(0).ty().sign_bit() => None,
        Op::ZExt | Op::SExt => operand(0).map(|(rest, offset)| (rest.to(ty), offset)),
        _ => None,
    }
}
