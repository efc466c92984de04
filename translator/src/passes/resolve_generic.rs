//! Gives every access through a generic pointer a named address space: the one that the pointer's origins agree on, or
//! else each that its tag may name. Atomics on private memory become plain accesses.
//! Requires: no calls, copies or fills.
//! Ensures:  no access is generic; no atomic is private.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::{ArgumentKind, KernelInfo};
use crate::analysis::origins::{Origin, Origins};
use crate::ir::{
    Access, AtomicOp, Builder, Expr, Function, Inst, LOCAL_TAG, Op, PRIVATE_TAG, Space, Ty, Value, Variables,
};

pub fn run(func: &mut Function, variables: &Variables, kernel: &KernelInfo) {
    let (spaces, vain) = (possible_spaces(func, variables, kernel), vain_tests(func, kernel));
    func.rewrite(|b, value, inst| match (inst.op, inst.op.space()) {
        (Op::Eq, _) if vain.contains(&value) => Some(b.constant(Ty::Bool, 0)),
        (_, Some(Space::Generic)) => Some(dispatch(b, inst, &spaces[&value])),
        (Op::Atomic(_), Some(Space::Private)) => Some(access(b, inst, Space::Private)),
        _ => None,
    });
}

/// The tests whether a pointer into a global argument is local or private. SYCL's headers make one for each access.
fn vain_tests(func: &Function, kernel: &KernelInfo) -> FxHashSet<Value> {
    let mut origins = Origins::new(func);
    let is_global = |origin: &Origin| match *origin {
        Origin::Argument(index) => kernel.arguments[index as usize].kind == ArgumentKind::Global,
        _ => false,
    };
    let is_vain = |&test: &Value| {
        let Inst { op: Op::Eq, args, .. } = &func[test] else { return false };
        matches!((func[args[0]].op, func.as_constant(args[1])), (Op::High, Some(LOCAL_TAG | PRIVATE_TAG)))
            && origins.of(func[args[0]].args[0]).iter().all(is_global)
    };
    func.instructions().filter(is_vain).collect()
}

/// For each generic access, the spaces that it may touch, the global one last.
fn possible_spaces(func: &Function, variables: &Variables, kernel: &KernelInfo) -> FxHashMap<Value, Vec<Space>> {
    let space_of = |origin: Origin| match origin {
        Origin::Slot(_) => Space::Private,
        Origin::Variable(id) if variables.list[id].space == Space::Local => Space::Local,
        Origin::Argument(index) if matches!(kernel.arguments[index as usize].kind, ArgumentKind::Local { .. }) => {
            Space::Local
        }
        _ => Space::Global,
    };
    let mut origins = Origins::new(func);
    let mut escaped: Option<Vec<Space>> = None;
    let mut spaces = FxHashMap::default();
    for value in func.instructions().filter(|&value| func[value].op.space() == Some(Space::Generic)) {
        let known = origins.of(func[value].args[0]);
        let mut possible: Vec<Space> = known.iter().copied().map(space_of).collect();
        if known.contains(&Origin::Unknown) {
            possible
                .extend(escaped.get_or_insert_with(|| origins.escaped().into_iter().map(space_of).collect()).iter());
        }
        let in_order = [Space::Private, Space::Local, Space::Global].into_iter();
        spaces.insert(value, in_order.filter(|space| possible.contains(space)).collect());
    }
    spaces
}

fn dispatch<'b>(b: &'b Builder, inst: &Inst, spaces: &[Space]) -> Expr<'b> {
    let [first, rest @ ..] = spaces else { return b.void() };
    if rest.is_empty() {
        return access(b, inst, *first);
    }
    let tag = if *first == Space::Private { PRIVATE_TAG } else { LOCAL_TAG };
    let results = |value: Expr<'b>| if inst.ty == Ty::Void { Vec::new() } else { vec![value] };
    let is_first = b.expr(inst.args[0]).high().eq(tag);
    let merged = b.choose(is_first, || results(access(b, inst, *first)), || results(dispatch(b, inst, rest)));
    merged.first().copied().unwrap_or_else(|| b.void())
}

fn access<'b>(b: &'b Builder, inst: &Inst, space: Space) -> Expr<'b> {
    let mut op = inst.op;
    op.space_mut().into_iter().for_each(|old| *old = space);
    let (Op::Atomic(atomic), Space::Private) = (op, space) else { return b.emit_ids(op, inst.ty, &inst.args) };
    let arg = |index: usize| b.expr(inst.args[index]);
    let ty = if atomic.op == AtomicOp::Store { arg(1).ty() } else { inst.ty };
    let plain = Access::new(Space::Private, ty.bytes());
    let old = b.load(plain, ty, arg(0));
    match (atomic.op, atomic.op.arithmetic()) {
        (AtomicOp::Load, _) => {}
        (AtomicOp::CompareExchange, _) => b.store(plain, arg(0), old.eq(arg(2)).select(arg(1), old)),
        (_, Some(op)) => b.store(plain, arg(0), old.binary(op, arg(1))),
        (_, None) => b.store(plain, arg(0), arg(1)),
    }
    old
}
