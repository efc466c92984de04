//! Replaces calls by a dispatch loop around one copy of each callee, since drivers inline every function they are given.
//!
//! Each function becomes a *step*, which runs from its start or from one of its calls up to its next call or its return.
//! The loop keeps only a state, which names the next step and where in it to resume, and a stack pointer. Arguments,
//! results, return addresses and all that outlives a call are on a stack in private memory.
//! Requires: no recursion; no function has a convergent instruction or an image.
//! Ensures:  no calls; the function takes and returns what it did.

mod frame;
mod step;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use self::step::{POINT_BITS, Signature};
use super::inline;
use crate::error::{Error, Result};
use crate::ir::{Builder, Edge, Expr, Function, FunctionId, Op, Terminator, Ty, Unroll};

/// A function that the loop runs.
struct Member<'c> {
    func: &'c Function,
    /// For each parameter, that of the root which every call passes for it. Those need no place on the stack, and
    /// pointers among them keep their origin.
    inherited: Vec<Option<usize>>,
}

pub fn run<'c>(root: &'c Function, callee: impl Fn(FunctionId) -> &'c Function) -> Result<Function> {
    let order = callees_first(root, &callee);
    let numbers: FxHashMap<FunctionId, usize> = order.iter().copied().zip(0..).collect();
    let members = members(order.iter().map(|&id| callee(id)).chain([root]), &numbers);
    let calls = members.iter().map(|member| member.func.callees().count());
    if calls.chain([members.len()]).any(|count| count >= 1 << POINT_BITS) {
        return Err(Error::Limit(format!("more than {} functions, or calls in one", (1 << POINT_BITS) - 1)));
    }
    let unit = members.iter().flat_map(|member| &member.func.slots).map(|slot| slot.align).fold(8, u32::max);
    let (mut steps, mut signatures) = (IndexVec::<FunctionId, Function>::new(), Vec::new());
    let root_types: Vec<Ty> = root.blocks[Function::ENTRY].params.iter().map(|&param| root[param].ty).collect();
    for (Member { func, inherited }, number) in members.into_iter().zip(0..) {
        let signature = Signature::new(func, number, inherited, unit);
        let (step, signature) = step::of(func, signature, &root_types, |id| &signatures[numbers[&id]]);
        steps.push(step);
        signatures.push(signature);
    }
    let mut func = dispatch_loop(&root_types, &signatures);
    inline::run(&mut func, |id| Some(&steps[id]));
    Ok(func)
}

fn callees_first<'c>(root: &Function, callee: impl Fn(FunctionId) -> &'c Function) -> Vec<FunctionId> {
    let (mut seen, mut order) = (FxHashSet::default(), Vec::new());
    let mut work: Vec<(FunctionId, bool)> = root.callees().map(|id| (id, false)).collect();
    while let Some((id, callees_done)) = work.pop() {
        if callees_done {
            order.push(id);
        } else if seen.insert(id) {
            work.push((id, true));
            work.extend(callee(id).callees().map(|id| (id, false)));
        }
    }
    order
}

/// `functions` has each after its callees, and the root last.
fn members<'c>(
    functions: impl Iterator<Item = &'c Function>,
    numbers: &FxHashMap<FunctionId, usize>,
) -> Vec<Member<'c>> {
    let functions: Vec<_> = functions.collect();
    let mut found: Vec<Option<Vec<Option<usize>>>> = vec![None; functions.len()];
    let mut members = Vec::new();
    for (number, &func) in functions.iter().enumerate().rev() {
        let params = &func.blocks[Function::ENTRY].params;
        let inherited = found[number].take().unwrap_or_else(|| (0..params.len()).map(Some).collect());
        let sources: FxHashMap<_, _> = params.iter().zip(&inherited).collect();
        for inst in func.instructions().map(|value| &func[value]) {
            let Op::Call(id) = inst.op else { continue };
            let passed = inst.args.iter().map(|arg| sources.get(arg).and_then(|source| **source));
            let agreed = found[numbers[&id]].get_or_insert_with(|| passed.clone().collect());
            for (agreed, passed) in agreed.iter_mut().zip(passed) {
                agreed.take_if(|agreed| Some(*agreed) != passed);
            }
        }
        members.push(Member { func, inherited });
    }
    members.reverse();
    members
}

/// Calls the steps by their numbers. The root is the last.
fn dispatch_loop(root_types: &[Ty], signatures: &[Signature]) -> Function {
    let (b, root) = (Builder::new(Function::default()), signatures.last().expect("the root is a member"));
    let inherited: Vec<Expr> = root_types.iter().map(|&ty| b.add_param(Function::ENTRY, ty)).collect();
    let stack = b.slot(root.stack_bytes, root.frame.unit);
    let [header, latch, exit] = [(); 3].map(|()| b.add_block());
    b.func_mut().blocks[header].unroll = Some(Unroll::Never);
    let end = b.u32((signatures.len() as u32) << POINT_BITS);
    let first = root.enter(stack, end, &inherited);
    b.jump(header, &first);

    b.switch_to(header);
    let [state, pointer] = [(); 2].map(|()| b.add_param(header, Ty::I32));
    let top = stack.offset(pointer.to(Ty::I64) * root.frame.unit);
    let args = [&[state & ((1 << POINT_BITS) - 1), top], &inherited[..]].concat();
    let arms: Vec<Edge> = signatures.iter().map(|_| b.add_block().into()).collect();
    let cases = (0..arms.len() as u64 - 1).collect();
    b.terminate(Terminator::Switch((state >> POINT_BITS).id, cases, arms.clone()));
    for (number, arm) in arms.iter().enumerate() {
        b.switch_to(arm.to);
        let outcome = b.emit(Op::Call(FunctionId::new(number)), Ty::Tuple, &args);
        b.jump(latch, &[outcome.extract(0, Ty::I32), outcome.extract(1, Ty::I32)]);
    }

    b.switch_to(latch);
    let [next, growth] = [(); 2].map(|()| b.add_param(latch, Ty::I32));
    let back = Edge { to: header, args: [next.id, (pointer + growth).id][..].into() };
    b.terminate(Terminator::Branch(next.eq(end).id, [exit.into(), back]));
    b.switch_to(exit);
    b.terminate(Terminator::Return(root.results(stack).iter().map(|result| result.id).collect()));
    b.finish()
}
