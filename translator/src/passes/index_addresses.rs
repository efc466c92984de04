//! Turns global addresses into a base and a 32-bit index, which many GPUs add as part of the access.
//!
//! The index is unsigned, and reaches 4 GiB. An address fits if the bounds of its terms say so, or if it comes from an
//! argument and no buffer is larger. Unless an argument is known to be the start of its buffer, an offset from it may
//! still be negative.
//! Requires: no calls, copies, fills or generic accesses; 64-bit integers.
//! Ensures:  every address within its object keeps its value.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Target;
use crate::analysis::address::{Linear, split_constant};
use crate::analysis::bounds::{Bounds, Dispatches};
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Builder, Expr, Function, Inst, Op, Space, Ty, Unroll, Value, tuple_load_words};

/// The bytes that an index reaches.
const REACH: u64 = 1 << 32;
/// In one block. Each takes three registers with its index, and a driver may compute them all before the first access.
const MOST_BASES: usize = 48;

/// `starts` has the arguments that are the start of their buffers.
pub fn run(func: &mut Function, target: &Target, dispatches: Dispatches, starts: &[Op]) {
    let (indexer, crowded) = (Indexer { bounds: Bounds::of(func, dispatches), target, starts }, crowded(func));
    func.rewrite(|b, value, inst| {
        let stride = stride(&b.func(), inst)?;
        let mut args = inst.args.clone();
        args[0] = indexer.address(b.expr(args[0]), stride, crowded.contains(&value))?.id;
        Some(b.emit_ids(inst.op, inst.ty, &args))
    });
}

/// The accesses that should not have a base of their own. Neighbours do better to share one whole address. A long
/// block, or a loop that the driver must unroll, would run out of registers.
fn crowded(func: &Function) -> FxHashSet<Value> {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut crowded = FxHashSet::default();
    let mut neighbours: FxHashMap<Value, Vec<(Value, i64)>> = FxHashMap::default();
    for &block in &cfg.order {
        let accesses = func.blocks[block].insts.iter().copied().filter(|&value| stride(func, &func[value]).is_some());
        let is_unrolled = loops.innermost[block].is_some_and(|header| func.blocks[header].unroll == Some(Unroll::Full));
        if is_unrolled || accesses.clone().count() > MOST_BASES {
            crowded.extend(accesses.clone());
        }
        for value in accesses {
            let (base, offset) = split_constant(func, func[value].args[0]);
            neighbours.entry(base).or_default().push((value, offset));
        }
    }
    let groups = neighbours.values().filter(|group| group.iter().any(|&(_, offset)| offset != group[0].1));
    crowded.extend(groups.flatten().map(|&(value, _)| value));
    crowded
}

/// The size of a load or store that global memory takes in one piece.
fn stride(func: &Function, inst: &Inst) -> Option<u32> {
    let (access, bytes) = match inst.op {
        Op::Load(access) if inst.ty == Ty::Tuple => (access, 4 * tuple_load_words(access)),
        Op::Load(access) => (access, inst.ty.bytes()),
        Op::Store(access) => (access, inst.args[1..].iter().map(|&value| func[value].ty.bytes()).sum()),
        _ => return None,
    };
    (access.space == Space::Global && access.align >= bytes).then_some(bytes)
}

struct Indexer<'a> {
    bounds: Bounds,
    target: &'a Target,
    starts: &'a [Op],
}

impl Indexer<'_> {
    fn address<'b>(&self, pointer: Expr<'b>, stride: u32, is_crowded: bool) -> Option<Expr<'b>> {
        let b = pointer.b;
        let linear = Linear::of(&b.func(), pointer.id);
        let (base, offset) = split_constant(&b.func(), pointer.id);
        let (base, index) = self.whole(b, &linear, stride, is_crowded).or_else(|| {
            let offset = u32::try_from(offset).ok().filter(|&offset| offset > 0 && offset % stride == 0)?;
            (self.target.tuning.computed_bases > 0).then(|| (b.expr(base), b.u32(offset / stride)))
        })?;
        Some(b.emit(Op::Index(stride), Ty::I64, &[base, index]))
    }

    /// A base and an index that holds all terms.
    fn whole<'b>(
        &self,
        b: &'b Builder,
        linear: &Linear,
        stride: u32,
        is_crowded: bool,
    ) -> Option<(Expr<'b>, Expr<'b>)> {
        let (root, size) = (b.expr(linear.root), i64::from(stride));
        if linear.constant % size != 0 || linear.terms.iter().any(|(_, factor)| factor % size != 0) {
            return None;
        }
        let index = || {
            let terms = linear.terms.iter().map(|&(term, factor)| b.expr(term).to(Ty::I32) * (factor / size));
            terms.fold(b.u32(0), |sum, term| sum + term) + linear.constant / size
        };
        let largest = self.target.features.largest_buffer.filter(|_| matches!(root.op(), Op::Argument(_)));
        let largest = largest.unwrap_or(u64::MAX);
        let is_within = largest <= REACH && self.starts.contains(&root.op());
        if is_within || self.most(linear).is_some_and(|most| most < REACH || largest <= REACH) {
            return Some((root, index()));
        }
        if self.target.tuning.computed_bases == 0 || largest > REACH {
            return None;
        }
        // A negative index takes 4 GiB off the base. One of bytes has no bit left for its sign.
        (!is_crowded && stride > 1).then(|| {
            let index = index();
            let base = root.to(Ty::I32).concat(root.high() + index.shift_right(31, true));
            (base, index & (u32::MAX / stride))
        })
    }

    /// The largest offset from the root, if none is negative.
    fn most(&self, linear: &Linear) -> Option<u64> {
        let most = linear.terms.iter().try_fold(u64::try_from(linear.constant).ok()?, |sum, &(term, factor)| {
            sum.checked_add(self.bounds.most(term).checked_mul(factor.try_into().ok()?)?)
        });
        most.filter(|&most| most < Ty::I64.sign_bit())
    }
}
