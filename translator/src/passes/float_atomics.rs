//! Turns a loop that adds to a `float` by compare-and-swap into the device's atomic addition. OpenCL C 1.2 has no other
//! way to write one, and under contention the loop is many times slower.
//! Requires: no generic accesses, and a device that has the addition.
//! Ensures:  the loop's values are those of a last round that has succeeded.

use rustc_hash::FxHashSet;

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Atomic, AtomicOp, Block, Builder, Function, Op, Space, Terminator, Ty, Value};

/// `do { old = the word; } while (swap(word, old, old + addend) != old)`, in one block.
struct Retry {
    block: Block,
    swap: Value,
    /// The load or the parameter that has the word's value.
    seen: Value,
    addend: Value,
    subtracts: bool,
}

/// Tells whether anything changed.
pub fn run(func: &mut Function) -> bool {
    let found: Vec<_> = reverse_postorder(func).into_iter().filter_map(|block| Retry::at(func, block)).collect();
    found.iter().for_each(|retry| retry.replace(func));
    if !found.is_empty() {
        func.resolve_aliases();
    }
    !found.is_empty()
}

fn without_casts(func: &Function, mut value: Value) -> Value {
    while func[value].op == Op::Bitcast {
        value = func[value].args[0];
    }
    value
}

/// Whether `value` only reads the word at `pointer`.
fn reads(func: &Function, value: Value, pointer: Value) -> bool {
    let inst = &func[value];
    let only_reads = match inst.op {
        Op::Load(_) | Op::Atomic(Atomic { op: AtomicOp::Load, .. }) => true,
        Op::Atomic(Atomic { op: AtomicOp::Add | AtomicOp::Or, .. }) => func.as_constant(inst.args[1]) == Some(0),
        _ => false,
    };
    only_reads && inst.args[0] == pointer && matches!(inst.ty, Ty::I32 | Ty::F32)
}

impl Retry {
    fn at(func: &Function, block: Block) -> Option<Self> {
        let data = &func.blocks[block];
        let Terminator::Branch(test, [exit, again]) = &data.terminator else { return None };
        let is_swap = |&value: &Value| {
            matches!(func[value].op, Op::Atomic(Atomic { op: AtomicOp::CompareExchange, space: Space::Global, .. }))
        };
        let swap = data.insts.iter().copied().find(is_swap).filter(|_| again.to == block && exit.to != block)?;
        let &[pointer, new, expected] = &func[swap].args[..] else { return None };
        let succeeds = func[*test].op == Op::Eq
            && [[swap, expected], [expected, swap]].contains(&func[*test].args[..].try_into().ok()?);

        let (seen, sum) = (without_casts(func, expected), &func[without_casts(func, new)]);
        let is_seen = |index: usize| without_casts(func, sum.args[index]) == seen;
        let (addend, subtracts) = match sum.op {
            _ if sum.ty != Ty::F32 || !succeeds => return None,
            Op::FAdd | Op::LooseAdd if is_seen(1) => (sum.args[0], false),
            Op::FAdd | Op::LooseAdd if is_seen(0) => (sum.args[1], false),
            Op::FSub | Op::LooseSub if is_seen(0) => (sum.args[1], true),
            _ => return None,
        };
        // A round that fails must learn the word's value, and do nothing else.
        let learns = match (&data.params[..], &again.args[..]) {
            ([], []) => data.insts.contains(&seen) && reads(func, seen, pointer),
            (&[param], &[next]) => {
                let (next, choice) = (without_casts(func, next), &func[without_casts(func, next)]);
                let is_chosen = choice.op == Op::Select && choice.args[0] == *test;
                param == seen && (next == swap || (is_chosen && without_casts(func, choice.args[2]) == swap))
            }
            _ => false,
        };
        let is_quiet = data.insts.iter().all(|&value| value == swap || value == seen || func[value].op.is_pure());
        let this = Self { block, swap, seen, addend, subtracts };
        let varying = this.varying(func);
        (learns && is_quiet && !varying.contains(&addend) && !varying.contains(&pointer)).then_some(this)
    }

    /// The values that depend on the word.
    fn varying(&self, func: &Function) -> FxHashSet<Value> {
        let mut varying = FxHashSet::from_iter([self.seen]);
        for &value in &func.blocks[self.block].insts {
            if func[value].args.iter().any(|arg| varying.contains(arg)) {
                varying.insert(value);
            }
        }
        varying
    }

    fn replace(&self, func: &mut Function) {
        let (varying, data) = (self.varying(func), &mut func.blocks[self.block]);
        let (after, before): (Vec<_>, _) = data.insts.drain(..).partition(|value| varying.contains(value));
        (data.insts, data.terminator) = (before, Terminator::Jump(data.terminator.edges()[0].clone()));
        let (Op::Atomic(atomic), pointer) = (func[self.swap].op, func[self.swap].args[0]) else {
            unreachable!("the swap is an atomic")
        };
        let b = Builder::new(std::mem::take(func));
        b.switch_to(self.block);
        let addend = if self.subtracts { b.expr(self.addend).unary(Op::FNeg) } else { b.expr(self.addend) };
        let old = b.emit(Op::Atomic(Atomic { op: AtomicOp::FloatAdd, ..atomic }), Ty::F32, &[b.expr(pointer), addend]);
        let replacements = [self.seen, self.swap].map(|value| (value, old.bitcast(b.expr(value).ty()).id));
        after.into_iter().filter(|&value| value != self.seen && value != self.swap).for_each(|value| b.place(value));
        *func = b.finish();
        // The edges into the block still pass a value.
        if let Some(param) = func.blocks[self.block].params.first().copied() {
            func.blocks[self.block].params[0] = func.create(Op::Param, func[param].ty, &[]);
        }
        replacements.into_iter().for_each(|(value, new)| func.alias(value, new));
    }
}
