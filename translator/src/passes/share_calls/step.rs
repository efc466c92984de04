//! Turns a function into a step of the dispatch loop.
//!
//! A step takes the point at which to resume, the top of its frame and the root's parameters. It returns the next state,
//! and by how many units the stack grows.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::frame::{Field, Frame, below};
use crate::ir::cfg::reverse_postorder;
use crate::ir::{Block, Builder, Edge, Expr, Function, FunctionId, Op, Terminator, Ty, Value, ssa};

/// A state is a function's number above a point in it: 0 for its start, or the number of the call that has returned.
pub const POINT_BITS: u32 = 16;

/// How a step is called.
pub struct Signature {
    number: u32,
    inherited: Vec<Option<usize>>,
    pub frame: Frame,
    /// With the frames of its deepest chain of calls.
    pub stack_bytes: u32,
    return_state: Field,
    /// `None` for those that are inherited.
    params: Vec<Option<Field>>,
    results: Vec<Field>,
}

impl Signature {
    pub fn new(func: &Function, number: u32, inherited: Vec<Option<usize>>, unit: u32) -> Self {
        let mut frame = Frame::new(unit);
        let return_state = frame.field(Ty::I32);
        let params = func.blocks[Function::ENTRY].params.iter().zip(&inherited);
        let params = params.map(|(&param, source)| source.is_none().then(|| frame.field(func[param].ty))).collect();
        let returned = reverse_postorder(func).into_iter().find_map(|block| match &func.blocks[block].terminator {
            Terminator::Return(values) => Some(&values[..]),
            _ => None,
        });
        let results = returned.unwrap_or_default().iter().map(|&value| frame.field(func[value].ty)).collect();
        Self { number, inherited, frame, stack_bytes: 0, return_state, params, results }
    }

    fn units(&self) -> u32 {
        self.frame.bytes() / self.frame.unit
    }

    /// Fills a frame above `callers_top`, and gives what the caller's step returns.
    pub fn enter<'b>(&self, callers_top: Expr<'b>, return_state: Expr<'b>, args: &[Expr<'b>]) -> [Expr<'b>; 2] {
        let (b, top) = (callers_top.b, callers_top.offset(self.frame.bytes()));
        self.return_state.store(top, return_state);
        for (field, &arg) in self.params.iter().zip(args) {
            if let Some(field) = field {
                field.store(top, arg);
            }
        }
        [b.u32(self.number << POINT_BITS), b.u32(self.units())]
    }

    pub fn results<'b>(&self, callers_top: Expr<'b>) -> Vec<Expr<'b>> {
        self.results.iter().map(|field| field.load(callers_top.offset(self.frame.bytes()))).collect()
    }
}

/// Gives the step, and its signature with the frame complete.
pub fn of<'s>(
    original: &Function,
    mut own: Signature,
    root_types: &[Ty],
    callee: impl Fn(FunctionId) -> &'s Signature,
) -> (Function, Signature) {
    let b = Builder::new(original.clone());
    let [start, body, leave] = [(); 3].map(|()| b.add_block());
    b.func_mut().blocks.swap(Function::ENTRY, body);
    let [point, top] = [Ty::I32, Ty::I64].map(|ty| b.add_param(Function::ENTRY, ty));
    let root_params: Vec<Expr> = root_types.iter().map(|&ty| b.add_param(Function::ENTRY, ty)).collect();
    b.jump(start, &[]);
    b.switch_to(start);
    b.jump(body, &[]);
    let params = std::mem::take(&mut b.func_mut().blocks[body].params);
    for (index, param) in params.into_iter().enumerate() {
        let inherited = own.inherited[index].map(|source| root_params[source]);
        let value = inherited.or_else(|| Some(own.params[index]?.load(top))).expect("it is inherited or passed");
        b.func_mut().alias(param, value.id);
    }
    b.func_mut().resolve_aliases();
    move_slots_to_frame(top, &mut own.frame);
    leave_results_in_frame(top, &own, leave);

    let (point, top) = (point.id, top.id);
    let mut func = b.finish();
    let mut points = vec![start.into()];
    points.extend(suspend_at_calls(&mut func, top, own.number, &callee));
    func.blocks[Function::ENTRY].terminator = Terminator::Switch(point, (0..points.len() as u64 - 1).collect(), points);
    spill(&mut func, top, &mut own.frame);

    let b = Builder::new(func);
    b.switch_to(leave);
    b.terminate(Terminator::Return(vec![own.return_state.load(b.expr(top)).id, b.u32(own.units().wrapping_neg()).id]));
    let deepest = original.callees().map(|id| callee(id).stack_bytes).max().unwrap_or(0);
    own.stack_bytes = own.frame.bytes().saturating_add(deepest);
    (b.finish(), own)
}

fn move_slots_to_frame(top: Expr, frame: &mut Frame) {
    let b = top.b;
    let used: BTreeSet<Value> = b.func().uses().filter(|&value| matches!(b.func()[value].op, Op::Slot(_))).collect();
    let slots = std::mem::take(&mut b.func_mut().slots);
    b.switch_to(Function::ENTRY);
    for leaf in used {
        let Op::Slot(id) = b.expr(leaf).op() else { continue };
        let address = below(top, frame.allocate(slots[id].size, slots[id].align));
        b.func_mut().alias(leaf, address.id);
    }
    b.func_mut().resolve_aliases();
}

fn leave_results_in_frame(top: Expr, own: &Signature, leave: Block) {
    let (b, order) = (top.b, reverse_postorder(&top.b.func()));
    for block in order {
        let Terminator::Return(values) = b.func().blocks[block].terminator.clone() else { continue };
        b.switch_to(block);
        own.results.iter().zip(values).for_each(|(field, value)| field.store(top, b.expr(value)));
        b.jump(leave, &[]);
    }
}

/// Gives the edges to where each call has returned.
fn suspend_at_calls<'s>(
    func: &mut Function,
    top: Value,
    number: u32,
    callee: impl Fn(FunctionId) -> &'s Signature,
) -> Vec<Edge> {
    let mut points: Vec<Edge> = Vec::new();
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    func.rewrite(|b, _, inst| match inst.op {
        Op::Call(id) => {
            let args: Vec<Expr> = inst.args.iter().map(|&arg| b.expr(arg)).collect();
            let return_state = b.u32(number << POINT_BITS | (points.len() as u32 + 1));
            let outcome = callee(id).enter(b.expr(top), return_state, &args);
            b.terminate(Terminator::Return(outcome.map(|value| value.id).into()));
            b.switch_to(b.add_block());
            points.push(b.block().into());
            let tuple = b.func_mut().create(Op::Undef, Ty::Tuple, &[]);
            results.insert(tuple, callee(id).results(b.expr(top)).iter().map(|result| result.id).collect());
            Some(b.expr(tuple))
        }
        // A callee that never returns has no results.
        Op::Extract(index) => results.get(&inst.args[0]).map(|values| match values.get(index as usize) {
            Some(&value) => b.expr(value),
            None => b.leaf(Op::Undef, inst.ty),
        }),
        _ => None,
    });
    points
}

/// Keeps in the frame each value that a call may separate from a use.
fn spill(func: &mut Function, top: Value, frame: &mut Frame) {
    let mut types = Vec::new();
    ssa::demote(func, &mut types);
    let fields: Vec<Field> = types.into_iter().map(|ty| frame.field(ty)).collect();
    let mut loaded: FxHashMap<(Block, u32), Value> = FxHashMap::default();
    func.rewrite(|b, _, inst| match inst.op {
        Op::Get(variable) => {
            let load = || fields[variable as usize].load(b.expr(top)).id;
            Some(b.expr(*loaded.entry((b.block(), variable)).or_insert_with(load)))
        }
        Op::Set(variable) => {
            fields[variable as usize].store(b.expr(top), b.expr(inst.args[0]));
            Some(b.void())
        }
        _ => None,
    });
}
