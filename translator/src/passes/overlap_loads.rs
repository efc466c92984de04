//! Puts a copy that does four rounds at once, with their global loads first, in front of each small counted loop that
//! only reads global memory. The loop itself does the rounds that are left. A work-item then waits for memory once
//! where it waited four times. Where registers allow, a copy of sixteen rounds comes before that.
//! Requires: no calls, copies, fills or generic accesses.
//! Ensures:  no load is made that would not have been, and reducible flow stays so.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Tuning;
use crate::analysis::counted::Counted;
use crate::analysis::rounds::Rounds;
use crate::ir::cfg::Cfg;
use crate::ir::{
    Access, Block, Builder, Edge, Expr, Function, Lanes, Mutability, Op, Space, Terminator, Ty, Unroll, Value,
};

const FEW_ROUNDS: u64 = 4;
const MANY_ROUNDS: u64 = 16;
/// In one round. A longer one has other work to hide its waits behind.
const MOST_INSTRUCTIONS: usize = 64;

/// `for (...; counter < bound; counter += step) body`, where the header only tests.
struct SimpleLoop {
    before: Block,
    header: Block,
    body: Block,
    /// Among the header's parameters.
    counter: usize,
    /// `SLt` or `ULt`.
    less: Op,
    start: Value,
    bound: Value,
    step: Value,
}

pub fn run(func: &mut Function, tuning: &Tuning) {
    let cfg = Cfg::of(func);
    let found = |&header: &Block| Some((Rounds::at(func, &cfg, header)?, SimpleLoop::at(func, &cfg, header)?));
    let chosen = cfg.order.iter().filter_map(found).filter(|(rounds, counted)| {
        rounds.is_invariant(counted.bound) && rounds.is_invariant(counted.step) && counted.gains(func, tuning)
    });
    let chosen: Vec<_> = chosen.collect();
    chosen.iter().for_each(|(rounds, counted)| rounds.hoist(func, [counted.bound, counted.step]));
    let b = Builder::new(std::mem::take(func));
    for (_, counted) in &chosen {
        let is_slight = counted.is_slight(&b.func(), tuning);
        let before = if is_slight { counted.unroll(&b, counted.before, MANY_ROUNDS) } else { counted.before };
        counted.unroll(&b, before, FEW_ROUNDS);
    }
    *func = b.finish();
}

fn is_global_load(op: Op) -> bool {
    matches!(op, Op::Load(Access { space: Space::Global, mutability: Mutability::Plain | Mutability::ReadOnly, .. }))
}

impl SimpleLoop {
    fn at(func: &Function, cfg: &Cfg, header: Block) -> Option<Self> {
        let Counted { before, latch: body, counter, index, start, next, test, .. } = Counted::at(func, cfg, header)?;
        let (data, next) = (&func.blocks[header], &func[next]);
        let is_simple = data.terminator.edges()[0] == body.into();
        let (true, less @ (Op::SLt | Op::ULt), &[tested, bound]) = (is_simple, func[test].op, &func[test].args[..])
        else {
            return None;
        };
        let steps = next.op == Op::Add && next.args[0] == counter && matches!(next.ty, Ty::I32 | Ty::I64);
        (steps && tested == counter).then(|| Self {
            before,
            header,
            body,
            counter: index,
            less,
            start,
            bound,
            step: next.args[1],
        })
    }

    fn gains(&self, func: &Function, tuning: &Tuning) -> bool {
        let ops = || func.blocks[self.body].insts.iter().map(|&value| func[value].op);
        let lets_loads_pass =
            |op: Op| op.is_pure() || is_global_load(op) || matches!(op.space(), Some(Space::Local | Space::Private));
        // The driver unrolls a loop whose rounds it can count.
        let is_constant = [self.start, self.bound, self.step].iter().all(|&value| func.as_constant(value).is_some());
        func.blocks[self.header].unroll.is_none()
            && !is_constant
            && ops().len() <= MOST_INSTRUCTIONS
            && ops().all(lets_loads_pass)
            && (1..=tuning.overlapped_loads as usize).contains(&ops().filter(|&op| is_global_load(op)).count())
    }

    fn is_slight(&self, func: &Function, tuning: &Tuning) -> bool {
        let body = &func.blocks[self.body].insts;
        let loads = body.iter().map(|&value| &func[value]).filter(|inst| is_global_load(inst.op));
        let bytes: u64 = loads.map(|inst| if inst.ty == Ty::Tuple { 16 } else { inst.ty.bytes().max(4).into() }).sum();
        body.len() <= MOST_INSTRUCTIONS / 4 && 2 * MANY_ROUNDS * bytes <= tuning.unrolled_load_bytes.into()
    }

    /// Puts the copy between `before` and the loop, and gives the block that then leads to the loop.
    fn unroll(&self, b: &Builder, before: Block, rounds: u64) -> Block {
        let [header, body, leave] = [(); 3].map(|()| b.add_block());
        let params = b.func().blocks[self.header].params.clone();
        let first: Vec<Expr> = params.iter().map(|&param| b.add_param(header, b.expr(param).ty())).collect();
        let is_entry = |edge: &&mut Edge| edge.to == self.header;
        b.func_mut().blocks[before]
            .terminator
            .edges_mut()
            .iter_mut()
            .filter(is_entry)
            .for_each(|edge| edge.to = header);
        b.switch_to(header);
        b.terminate(Terminator::Branch(
            self.has_all_rounds(first[self.counter], rounds).id,
            [body.into(), leave.into()],
        ));
        b.switch_to(leave);
        b.jump(self.header, &first);
        b.switch_to(body);
        let last = (0..rounds).fold(first.clone(), |state, round| self.copy_round(&state, first[self.counter], round));
        b.jump(header, &last);
        let mut func = b.func_mut();
        put_loads_first(&mut func, body);
        func.blocks[self.header].unroll = Some(Unroll::Never);
        leave
    }

    /// If this holds, the counter stays below the bound in each round, so it does not wrap either.
    fn has_all_rounds<'b>(&self, counter: Expr<'b>, rounds: u64) -> Expr<'b> {
        let (b, (bound, step)) = (counter.b, (counter.b.expr(self.bound), counter.b.expr(self.step)));
        let room = bound - counter;
        let suffices = match step.constant().filter(|&step| step <= counter.ty().mask() / rounds) {
            Some(step) => room.ugt((rounds - 1) * step),
            None => !(room >> rounds.ilog2()).ult(step),
        };
        b.emit(self.less, Ty::Bool, &[counter, bound]) & suffices
    }

    /// Gives the header's parameters after the round. `first` is the counter of round 0.
    fn copy_round<'b>(&self, state: &[Expr<'b>], first: Expr<'b>, round: u64) -> Vec<Expr<'b>> {
        let b = first.b;
        let (header, body) = (b.func().blocks[self.header].clone(), b.func().blocks[self.body].clone());
        let mut copies: FxHashMap<Value, Value> =
            header.params.iter().zip(state).map(|(&param, value)| (param, value.id)).collect();
        let test = header.terminator.operands()[0];
        let copy = |copies: &FxHashMap<Value, Value>, value: &Value| *copies.get(value).unwrap_or(value);
        let extension = if self.less == Op::SLt { Op::SExt } else { Op::ZExt };
        for &value in header.insts.iter().chain(&body.insts) {
            let inst = b.func()[value].clone();
            let new = match b.expr(self.step).constant() {
                _ if value == test => b.constant(Ty::Bool, 1),
                // Extended first, the counters of all rounds give addresses at constant distances.
                Some(step) if inst.op == extension && inst.args[0] == header.params[self.counter] => {
                    first.cast(extension, inst.ty) + round * step
                }
                _ => b.emit_ids(inst.op, inst.ty, &inst.args.iter().map(|arg| copy(&copies, arg)).collect::<Lanes>()),
            };
            copies.insert(value, new.id);
        }
        body.terminator.edges()[0].args.iter().map(|arg| b.expr(copy(&copies, arg))).collect()
    }
}

/// Moves the global loads to the block's start, with all that they need, unless that touches other memory.
fn put_loads_first(func: &mut Function, block: Block) {
    let mut insts = std::mem::take(&mut func.blocks[block].insts);
    let (mut pinned, mut wanted) = (FxHashSet::default(), FxHashSet::default());
    for &value in &insts {
        let inst = &func[value];
        if !(inst.op.is_pure() || is_global_load(inst.op)) || inst.args.iter().any(|arg| pinned.contains(arg)) {
            pinned.insert(value);
        }
    }
    for &value in insts.iter().rev().filter(|value| !pinned.contains(value)) {
        if is_global_load(func[value].op) || wanted.contains(&value) {
            wanted.extend(func[value].args.iter().copied().chain([value]));
        }
    }
    insts.sort_by_key(|value| !wanted.contains(value));
    func.blocks[block].insts = insts;
}
