//! Rebuilds any reducible control flow as Vulkan's nested selections and loops.
//!
//! Blocks are laid out along the dominator tree. An edge that cannot fall into its target or break out of its loop
//! records the target in a variable and falls out of its constructs; a block that is not the only one awaited at its
//! place is guarded by a test of that variable. No block is copied, and every path into a block merges before it, so
//! work-items reconverge before each barrier.
//!
//! Depth is counted as the driver will see it. Mesa nests what follows a return or a break, and each arm of a switch in
//! the one before, so each of those counts as a level. Past a fixed depth, exits too go through the variable.
//! Requires: reducible; the function returns nothing.
//! Ensures:  every choice and loop has its merge block.

mod plan;
mod unrolling;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};

use self::plan::Plan;
use self::unrolling::Unrolling;
use super::make_reducible;
use crate::error::{Error, Result};
use crate::ir::{Block, BlockData, Builder, Edge, Expr, Function, Merge, Op, Terminator, Ty, Value, ssa};
use crate::limits::LOOP_NESTING;
use crate::{Quirk, Quirks};

/// Past this depth blocks follow each other under guards rather than nest, which bounds our recursion.
const NESTING_LIMIT: u32 = 24;
/// With [`Quirk::DeepDivergence`]: each limit to try, with the depth that it must keep to. Loops nest past any limit,
/// and merging them costs much, so for them the margin is given up.
const SHALLOWER: [(u32, u32); 4] = [(NESTING_LIMIT, 10), (8, 10), (4, 11), (0, 12)];
/// The levels of loops that then stay as they are. Each takes two levels with its guard.
const SHALLOW_LOOPS: usize = 4;
/// The depth of lavapipe's stack of execution masks, `LP_MAX_TGSI_NESTING`.
const DRIVERS_LIMIT: u32 = 80;
/// Left for the branches that a driver makes of single instructions, such as an access to a private array.
const DRIVERS_OWN_LEVELS: u32 = 8;

/// The variable that holds the awaited block.
const NEXT: u32 = 0;
/// What a work-item awaits once it has returned. No edge leads there.
const END: Block = Function::ENTRY;

pub fn run(func: &mut Function, quirks: Quirks) -> Result<()> {
    if !quirks.has(Quirk::DeepDivergence) {
        return structure(func, quirks, NESTING_LIMIT).map(drop);
    }
    if !structure_shallowly(func, quirks)? {
        make_reducible::keeping(func, SHALLOW_LOOPS);
        if !structure_shallowly(func, quirks)? {
            // Loops with barriers stay, and no work-items part at them.
            structure(func, quirks, 0)?;
        }
    }
    Ok(())
}

/// Leaves `func` as it is unless that works.
fn structure_shallowly(func: &mut Function, quirks: Quirks) -> Result<bool> {
    for (nesting_limit, most_depth) in SHALLOWER {
        let mut attempt = func.clone();
        if structure(&mut attempt, quirks, nesting_limit)? <= most_depth {
            *func = attempt;
            return Ok(true);
        }
    }
    Ok(false)
}

/// Gives the greatest depth.
fn structure(func: &mut Function, quirks: Quirks, nesting_limit: u32) -> Result<u32> {
    let plan = Plan::of(func);
    if func.blocks.indices().any(|block| plan.loops.around(block).nth(LOOP_NESTING).is_some()) {
        return Err(Error::Limit(format!("loops with barriers nest more than {LOOP_NESTING} deep")));
    }
    let unrolling = quirks.has(Quirk::NestingLimit).then(|| Unrolling::of(func, DRIVERS_LIMIT - DRIVERS_OWN_LEVELS));
    let mut old = std::mem::replace(&mut func.blocks, Function::default().blocks);
    func.blocks[Function::ENTRY].params = std::mem::take(&mut old[Function::ENTRY].params);
    let b = Builder::new(std::mem::take(func));
    let mut emitter = Emitter {
        b: &b,
        plan: &plan,
        old: &old,
        nesting_limit,
        exits_nest: quirks.has(Quirk::NestedExits),
        unrolling: unrolling.as_ref(),
        returns: 0,
        deepest: 0,
        types: vec![Ty::I32],
        variables: FxHashMap::default(),
    };
    let outermost = Scope { depth: 0, innermost: None, may_break: false };
    if !emitter.sequence(Step::Whole(Function::ENTRY), outermost).is_empty() {
        b.terminate(Terminator::Return(Vec::new()));
    }
    if let Some(unrolling) = unrolling.as_ref().filter(|unrolling| emitter.deepest > unrolling.most_depth) {
        let (depth, most) = (emitter.deepest, unrolling.most_depth);
        let cause = format!("loops with barriers nest {depth} levels of branches deep, and this driver runs {most}");
        return Err(Error::Limit(cause));
    }
    let Emitter { types, deepest, .. } = emitter;
    *func = b.finish();
    func.resolve_aliases();
    ssa::repair(func, types);
    Ok(deepest)
}

/// The blocks that work-items at the current point may be on their way to. If there are none, none get here.
type Awaited = BTreeSet<Block>;

#[derive(Clone, Copy)]
enum Step {
    /// A block, with the loop that it heads.
    Whole(Block),
    /// A header, inside its loop.
    Body(Block),
}

/// The loop being emitted.
struct OpenLoop {
    header: Block,
    exit: Block,
    /// The targets of the edges that have left it.
    left_for: RefCell<Awaited>,
    breaks: Cell<u32>,
}

#[derive(Clone, Copy)]
struct Scope<'l> {
    depth: u32,
    innermost: Option<&'l OpenLoop>,
    /// False inside a switch: drivers seldom see a loop left from there.
    may_break: bool,
}

impl Scope<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, ..self }
    }
}

struct Emitter<'a> {
    b: &'a Builder,
    plan: &'a Plan,
    old: &'a IndexVec<Block, BlockData>,
    nesting_limit: u32,
    exits_nest: bool,
    unrolling: Option<&'a Unrolling>,
    /// How many have been emitted.
    returns: u32,
    /// The greatest depth so far in the innermost loop.
    deepest: u32,
    types: Vec<Ty>,
    /// The variable of each block parameter.
    variables: FxHashMap<Value, u32>,
}

impl<'a> Emitter<'a> {
    /// Emits `first` and all that the plan puts in or after it.
    fn sequence(&mut self, first: Step, mut scope: Scope) -> Awaited {
        let mut pending = Vec::new();
        let mut exits = self.exits(scope);
        let mut awaited = self.step(first, &mut pending, scope);
        while let Some(block) = pending.pop() {
            if std::mem::replace(&mut exits, self.exits(scope)) != exits && self.exits_nest {
                scope = scope.deeper();
            }
            awaited.remove(&block);
            if awaited.is_empty() {
                awaited = self.step(Step::Whole(block), &mut pending, scope);
                continue;
            }
            let (inside, merge) = self.open_if(self.next().eq(block.raw()));
            self.b.switch_to(inside);
            let onward = if scope.depth < self.nesting_limit {
                self.sequence(Step::Whole(block), scope.deeper())
            } else {
                self.step(Step::Whole(block), &mut pending, scope.deeper())
            };
            self.close_arm(onward, merge, &mut awaited);
            self.b.switch_to(merge);
        }
        awaited
    }

    /// How many ways out of `scope` have been emitted.
    fn exits(&self, scope: Scope) -> u32 {
        self.returns + scope.innermost.map_or(0, |open| open.breaks.get())
    }

    fn may_exit(&self, scope: Scope) -> bool {
        !self.exits_nest || scope.depth < self.nesting_limit
    }

    /// Emits one block or loop, and pushes what must follow it.
    fn step(&mut self, step: Step, pending: &mut Vec<Block>, scope: Scope) -> Awaited {
        let block = match step {
            Step::Whole(header) if self.plan.loops.is_header(header) => {
                pending.extend(self.plan.after_loop[header].iter().rev());
                return self.emit_loop(header, scope);
            }
            Step::Whole(block) | Step::Body(block) => block,
        };
        self.deepest = self.deepest.max(scope.depth);
        let (b, data) = (self.b, &self.old[block]);
        for &param in &data.params {
            let value = b.emit(Op::Get(self.variable(param)), b.expr(param).ty(), &[]);
            b.func_mut().alias(param, value.id);
        }
        data.insts.iter().for_each(|&value| b.place(value));
        pending.extend(self.plan.after_choice[block].iter().rev());
        match data.terminator.edges() {
            [] => self.emit_return(scope),
            [edge] => self.edge(edge, pending, false, scope),
            _ => self.choice(&data.terminator, pending, scope),
        }
    }

    fn emit_return(&mut self, scope: Scope) -> Awaited {
        if !self.may_exit(scope) {
            return self.await_block(END, scope);
        }
        self.returns += 1;
        self.b.terminate(Terminator::Return(Vec::new()));
        Awaited::new()
    }

    fn choice(&mut self, terminator: &Terminator, pending: &mut Vec<Block>, scope: Scope) -> Awaited {
        let (b, edges) = (self.b, terminator.edges());
        let (head, merge) = (b.block(), b.add_block());
        let is_switch = matches!(terminator, Terminator::Switch(..));
        let mut inner = Scope { may_break: scope.may_break && !is_switch, ..scope.deeper() };
        if is_switch && self.exits_nest {
            inner.depth += edges.iter().map(|edge| (edge.to, &edge.args)).collect::<FxHashSet<_>>().len() as u32;
        }
        self.deepest = self.deepest.max(inner.depth);
        let mut order: Vec<usize> = (0..edges.len()).collect();
        order.sort_by_key(
            |&index| if self.plan.in_arm[edges[index].to] { self.plan.weight[edges[index].to] } else { 0 },
        );
        let mut new_terminator = terminator.clone();
        let mut arms: FxHashMap<(Block, &[Value]), Block> = FxHashMap::default();
        let mut awaited = Awaited::new();
        for (position, index) in order.into_iter().enumerate() {
            let edge = &edges[index];
            let arm = *arms.entry((edge.to, &edge.args)).or_insert_with(|| {
                let arm = b.add_block();
                b.switch_to(arm);
                // Where all other arms have left, the largest goes after the choice: `if (done) break; rest`.
                let nest = inner.depth <= self.nesting_limit && !(position + 1 == edges.len() && awaited.is_empty());
                let onward = self.edge(edge, pending, nest, inner);
                self.close_arm(onward, merge, &mut awaited);
                arm
            });
            new_terminator.edges_mut()[index] = arm.into();
        }
        self.head_construct(head, new_terminator, Merge::Selection(merge));
        b.switch_to(merge);
        awaited
    }

    /// Follows `edge`. A target that belongs in this arm is emitted here if `nest` is set, and else made pending.
    fn edge(&mut self, edge: &Edge, pending: &mut Vec<Block>, nest: bool, scope: Scope) -> Awaited {
        let b = self.b;
        if self.plan.only_returns[edge.to] {
            return self.emit_return(scope);
        }
        for (&param, &arg) in self.old[edge.to].params.iter().zip(&edge.args) {
            b.emit_ids(Op::Set(self.variable(param)), Ty::Void, &[arg]);
        }
        let is_back_edge = scope
            .innermost
            .is_some_and(|open| self.plan.loops.is_header(edge.to) && self.plan.loops.contains(edge.to, open.header));
        if self.plan.in_arm[edge.to] && !is_back_edge {
            if nest {
                return self.sequence(Step::Whole(edge.to), scope);
            }
            pending.push(edge.to);
        }
        self.await_block(edge.to, scope)
    }

    /// Sends work-items on their way to a block that is emitted elsewhere.
    fn await_block(&self, block: Block, scope: Scope) -> Awaited {
        let b = self.b;
        b.emit(Op::Set(NEXT), Ty::Void, &[b.u32(block.raw())]);
        match scope.innermost.filter(|_| scope.may_break && self.may_exit(scope)) {
            Some(open) if !self.plan.loops.contains(open.header, block) => {
                open.left_for.borrow_mut().insert(block);
                open.breaks.update(|breaks| breaks + 1);
                b.jump(open.exit, &[]);
                Awaited::new()
            }
            _ => Awaited::from([block]),
        }
    }

    fn emit_loop(&mut self, header: Block, scope: Scope) -> Awaited {
        let b = self.b;
        let [top, body, latch, exit] = [(); 4].map(|()| b.add_block());
        b.jump(top, &[]);
        self.head_construct(top, Terminator::Jump(body.into()), Merge::Loop { exit, latch });
        b.switch_to(body);
        let open = OpenLoop { header, exit, left_for: RefCell::default(), breaks: Cell::default() };
        let deepest_outside = std::mem::take(&mut self.deepest);
        let mut awaited = self
            .sequence(Step::Body(header), Scope { depth: scope.depth + 1, innermost: Some(&open), may_break: true });
        let wanted = self.old[header].unroll;
        let (hint, levels) = self.unrolling.map_or((wanted, 0), |it| it.hint(header, wanted, self.deepest));
        b.func_mut().blocks[top].unroll = hint;
        self.deepest = deepest_outside.max(self.deepest + levels);
        awaited.remove(&header);
        if !awaited.is_empty() {
            let (leave, stay) = self.open_if(self.next().ne(header.raw()));
            b.switch_to(leave);
            b.jump(exit, &[]);
            b.switch_to(stay);
        }
        b.jump(latch, &[]);
        b.switch_to(latch);
        b.jump(top, &[]);
        b.switch_to(exit);
        awaited.extend(open.left_for.into_inner());
        awaited
    }

    /// Ends the current block with a choice of one arm, and gives the arm and the merge block.
    fn open_if(&self, condition: Expr) -> (Block, Block) {
        let [arm, merge] = [(); 2].map(|()| self.b.add_block());
        self.head_construct(
            self.b.block(),
            Terminator::Branch(condition.id, [arm.into(), merge.into()]),
            Merge::Selection(merge),
        );
        (arm, merge)
    }

    fn close_arm(&self, mut onward: Awaited, merge: Block, awaited: &mut Awaited) {
        if !onward.is_empty() {
            self.b.jump(merge, &[]);
        }
        if onward.len() > awaited.len() {
            std::mem::swap(&mut onward, awaited);
        }
        awaited.extend(onward);
    }

    fn head_construct(&self, block: Block, terminator: Terminator, merge: Merge) {
        let data = &mut self.b.func_mut().blocks[block];
        (data.terminator, data.merge) = (terminator, Some(merge));
    }

    fn next(&self) -> Expr<'a> {
        self.b.emit(Op::Get(NEXT), Ty::I32, &[])
    }

    fn variable(&mut self, param: Value) -> u32 {
        *self.variables.entry(param).or_insert_with(|| {
            self.types.push(self.b.expr(param).ty());
            self.types.len() as u32 - 1
        })
    }
}
