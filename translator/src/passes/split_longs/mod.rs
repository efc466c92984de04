//! Computes 64-bit integers as two words, for a device that has none.
//! Requires: memory lowered; no 64-bit atomic or sub-group operation.
//! Ensures:  an `i64` only packs two words: for an address, for memory, or for the bits of a double.

mod conversions;
mod division;
mod pair;

use self::pair::Pair;
use crate::analysis::bounds::{Bounds, Dispatches};
use crate::ir::cfg::reverse_postorder;
use crate::ir::{Block, Builder, Edge, Expr, Function, Inst, Lanes, Op, Terminator, Ty};

pub fn run(func: &mut Function, dispatches: Dispatches) {
    func.rewrite(|b, value, inst| in_simpler_steps(b.expr(value), inst));
    split_control_flow(func);
    let bounds = Bounds::of(func, dispatches);
    func.rewrite(|b, value, inst| {
        if inst.ty != Ty::I64 {
            return from_halves(b, inst);
        }
        let Pair { low, high } = halves(b, inst)?;
        Some(if bounds.most(value) <= u32::MAX.into() { low.to(Ty::I64) } else { low.concat(high) })
    });
}

/// The same value from the 64-bit operations that [`Pair`] has.
fn in_simpler_steps<'b>(old: Expr<'b>, inst: &Inst) -> Option<Expr<'b>> {
    let x = (!inst.args.is_empty()).then(|| old.arg(0))?;
    Some(match (inst.op, x.ty(), inst.ty) {
        (Op::UMin, Ty::I64, _) => x.ult(old.arg(1)).select(x, old.arg(1)),
        (Op::UMax, Ty::I64, _) => x.ult(old.arg(1)).select(old.arg(1), x),
        (Op::SMin, Ty::I64, _) => x.lt(old.arg(1)).select(x, old.arg(1)),
        (Op::SMax, Ty::I64, _) => x.lt(old.arg(1)).select(old.arg(1), x),
        (Op::UDiv, Ty::I64, _) => division::unsigned(x, old.arg(1)).0,
        (Op::URem, Ty::I64, _) => division::unsigned(x, old.arg(1)).1,
        (Op::SDiv, Ty::I64, _) => division::signed(x, old.arg(1)),
        (Op::UToF | Op::SToF, Ty::I64, to) => conversions::to_float(x, inst.op == Op::SToF, to),
        (Op::FToU | Op::FToS, _, Ty::I64) => conversions::from_float(x, inst.op == Op::FToS),
        _ => return None,
    })
}

/// `None` for an instruction that only packs.
fn halves<'b>(b: &'b Builder, inst: &Inst) -> Option<Pair<'b>> {
    let word = |index: usize| b.expr(inst.args[index]);
    let pair = |index: usize| Pair::of(word(index));
    Some(match inst.op {
        Op::ZExt | Op::SExt => Pair::extend(word(0), inst.op == Op::SExt),
        Op::Add => pair(0).sum(pair(1)),
        Op::Sub => pair(0).difference(pair(1)),
        Op::Mul => pair(0).product(pair(1)),
        Op::And | Op::Or | Op::Xor => pair(0).zip(pair(1), |x, y| x.binary(inst.op, y)),
        Op::Select => pair(1).zip(pair(2), |yes, no| word(0).select(yes, no)),
        Op::Shl => pair(0).shift_left(pair(1).low),
        Op::LShr | Op::AShr => pair(0).shift_right(pair(1).low, inst.op == Op::AShr),
        _ => return None,
    })
}

fn from_halves<'b>(b: &'b Builder, inst: &Inst) -> Option<Expr<'b>> {
    let pair = |index: usize| Pair::of(b.expr(inst.args[index]));
    inst.args.first().filter(|&&first| b.expr(first).ty() == Ty::I64)?;
    match inst.op {
        Op::Trunc | Op::High => b.simplify(inst.op, inst.ty, &inst.args),
        Op::Eq => Some(pair(0).low.eq(pair(1).low) & pair(0).high.eq(pair(1).high)),
        Op::ULt | Op::SLt => Some(pair(0).is_less(pair(1), inst.op == Op::SLt)),
        _ => None,
    }
}

/// Gives blocks two parameters for each `i64`, and switches on one word at a time.
fn split_control_flow(func: &mut Function) {
    let order = reverse_postorder(func);
    for &block in &order {
        let mut terminator = func.take_terminator(block);
        for edge in terminator.edges_mut() {
            let split = |arg| match func[arg].ty {
                Ty::I64 => Lanes::from_slice(&[Op::Trunc, Op::High].map(|op| func.append(block, op, Ty::I32, &[arg]))),
                _ => Lanes::from_slice(&[arg]),
            };
            edge.args = edge.args.iter().copied().flat_map(split).collect();
        }
        func.blocks[block].terminator = terminator;
        switch_by_words(func, block);
    }
    for block in order.into_iter().filter(|&block| block != Function::ENTRY) {
        let mut packed = Vec::new();
        for param in std::mem::take(&mut func.blocks[block].params) {
            if func[param].ty != Ty::I64 {
                func.blocks[block].params.push(param);
                continue;
            }
            let words = [(); 2].map(|()| func.add_param(block, Ty::I32));
            func.values[param] = Inst { op: Op::Concat, ty: Ty::I64, args: Lanes::from_slice(&words) };
            packed.push(param);
        }
        func.blocks[block].insts.splice(..0, packed);
    }
}

fn switch_by_words(func: &mut Function, block: Block) {
    let Terminator::Switch(on, cases, edges) = &func.blocks[block].terminator else { return };
    if func[*on].ty != Ty::I64 {
        return;
    }
    let (on, default) = (*on, edges[cases.len()].clone());
    let mut by_high = std::collections::BTreeMap::<u64, (Vec<u64>, Vec<Edge>)>::new();
    for (case, edge) in cases.iter().zip(edges) {
        let (cases, edges) = by_high.entry(case >> 32).or_default();
        cases.push(case & Ty::I32.mask());
        edges.push(edge.clone());
    }
    let [low, high] = [Op::Trunc, Op::High].map(|op| func.append(block, op, Ty::I32, &[on]));
    let (highs, mut inner) = (by_high.keys().copied().collect(), Vec::new());
    for (cases, mut edges) in by_high.into_values() {
        edges.push(default.clone());
        let on_low = func.add_block();
        func.blocks[on_low].terminator = Terminator::Switch(low, cases, edges);
        inner.push(on_low.into());
    }
    inner.push(default);
    func.blocks[block].terminator = Terminator::Switch(high, highs, inner);
}
