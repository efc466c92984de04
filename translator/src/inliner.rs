//! Decides what becomes of each call, and optimises each function once, after its callees.
//!
//! Inlining all of a kernel gives the fastest code, so that is tried first. Where it would explode, only small functions
//! and those with one caller are inlined, and the other calls share one copy of their callee.

use std::sync::OnceLock;

use index_vec::{IndexVec, index_vec};

use crate::analysis::calls::CallGraph;
use crate::error::{Error, Result};
use crate::ir::{Function, FunctionId, Op, Variables};
use crate::passes::{inline, promote_slots, share_calls};
use crate::simplify::simplify_and_promote;
use crate::verify::{Stage, check};
use crate::{Tuning, limits};

/// A branch costs a driver's compiler as much as this many instructions.
const BLOCK_SIZE: u64 = 8;
/// Inlining explodes if it makes a function this many times the size of its source, and larger than the next.
const MOST_GROWTH: u64 = 32;
const HARMLESS_SIZE: u64 = 1 << 16;
/// `noinline` is heeded once the copies of such functions have this many instructions, as read. A shared call is slow.
const HARMLESS_NOINLINE_SIZE: u64 = 40_000;
/// A shared call takes about this part of [`Tuning::copied_size`], so a function that is no larger is always inlined.
const CALLS_PER_BUDGET: u64 = 40;

/// The forms of one function. Each is made when a kernel first needs it.
#[derive(Default)]
pub struct Forms {
    /// With all calls inlined.
    inlined: OnceLock<Result<Function>>,
    /// With the calls left that are to share their callees.
    sparing: OnceLock<Result<Function>>,
    /// That, with one copy of each of those callees.
    shared: OnceLock<Result<Function>>,
}

pub struct Inliner<'p> {
    pub functions: &'p IndexVec<FunctionId, (Function, String)>,
    pub forms: &'p IndexVec<FunctionId, Forms>,
    pub graph: &'p CallGraph,
    pub variables: &'p Variables,
    pub tuning: &'p Tuning,
}

type Table<'p> = IndexVec<FunctionId, &'p Function>;

fn size(func: &Function) -> u64 {
    func.values.len() as u64 + BLOCK_SIZE * func.blocks.len() as u64
}

fn form(cell: &OnceLock<Result<Function>>, make: impl FnOnce() -> Result<Function>) -> Result<&Function> {
    cell.get_or_init(make).as_ref().map_err(Clone::clone)
}

impl<'p> Inliner<'p> {
    /// A kernel's entry function with no call left.
    pub fn flatten(&self, entry: &Function) -> Result<Function> {
        let order = self.graph.callees_first(entry.callees());
        let inlined = if self.copies_much_noinline(&order) { None } else { self.inline_all(&order)? };
        let callees = match inlined {
            Some(callees) => callees,
            None => self.without_calls(entry, self.inline_sparingly(&order)?)?,
        };
        let mut func = promoted(entry);
        inline_calls(&mut func, |id| Some(callees[id]))?;
        Ok(func)
    }

    fn copies_much_noinline(&self, order: &[FunctionId]) -> bool {
        let mut copies: IndexVec<FunctionId, u64> = index_vec![0; self.functions.len()];
        let mut copied = 0_u64;
        for &id in order.iter().rev() {
            let (count, summary) = (copies[id].max(1), &self.graph.summaries[id]);
            summary.callees.iter().for_each(|&callee| copies[callee] = copies[callee].saturating_add(count));
            if self.functions[id].0.noinline && !summary.must_inline {
                copied = copied.saturating_add((count - 1).saturating_mul(summary.wanted_size));
            }
        }
        copied > HARMLESS_NOINLINE_SIZE
    }

    fn originals(&self) -> Table<'p> {
        self.functions.iter().map(|(func, _)| func).collect()
    }

    /// Gives up where inlining explodes.
    fn inline_all(&self, order: &[FunctionId]) -> Result<Option<Table<'p>>> {
        let source: u64 = order.iter().map(|&id| self.graph.summaries[id].size).sum();
        let budget = (MOST_GROWTH * source).max(HARMLESS_SIZE).min(self.tuning.inlined_size.into());
        let mut done = self.originals();
        for &id in order {
            if self.graph.summaries[id].callees.iter().map(|&callee| size(done[callee])).sum::<u64>() > budget {
                return Ok(None);
            }
            done[id] = form(&self.forms[id].inlined, || self.optimise(id, |callee| Some(done[callee])))?;
        }
        Ok(Some(done))
    }

    fn inline_sparingly(&self, order: &[FunctionId]) -> Result<Table<'p>> {
        let mut done = self.originals();
        let mut is_shared: IndexVec<FunctionId, bool> = index_vec![false; self.functions.len()];
        for &id in order {
            let must_inline = self.graph.summaries[id].must_inline;
            done[id] = form(&self.forms[id].sparing, || {
                if !must_inline {
                    return self.optimise(id, |callee| (!is_shared[callee]).then(|| done[callee]));
                }
                // In one dispatch loop, work-items could reach a barrier in different rounds. So each call gets its own.
                let callees = self.without_calls(&self.functions[id].0, done.clone())?;
                self.optimise(id, |callee| Some(callees[callee]))
            })?;
            is_shared[id] = !must_inline && self.is_worth_sharing(id, done[id]);
        }
        Ok(done)
    }

    fn is_worth_sharing(&self, id: FunctionId, func: &Function) -> bool {
        let (calls, budget) = (self.graph.call_counts[id], u64::from(self.tuning.copied_size));
        let copies = if self.functions[id].0.noinline { CALLS_PER_BUDGET } else { calls.min(CALLS_PER_BUDGET) };
        calls > 1 && (func.callees().next().is_some() || copies * size(func) > budget)
    }

    /// `sparing`, with the callees of `caller` in a form that has no calls.
    fn without_calls(&self, caller: &Function, sparing: Table<'p>) -> Result<Table<'p>> {
        let mut callees = sparing.clone();
        for id in caller.callees().filter(|&id| sparing[id].callees().next().is_some()) {
            callees[id] = form(&self.forms[id].shared, || {
                let mut func = share_calls::run(sparing[id], |callee| sparing[callee])?;
                check("share-calls", &func, Stage::Inlined)?;
                simplify_and_promote(&mut func, self.variables);
                func.compact();
                Ok(func)
            })?;
        }
        Ok(callees)
    }

    /// Inlines the calls for which `callee` has a function.
    fn optimise(&self, id: FunctionId, callee: impl Fn(FunctionId) -> Option<&'p Function>) -> Result<Function> {
        let mut func = promoted(&self.functions[id].0);
        // Clang wraps each kernel in a function that only passes its arguments on, which leaves nothing new to find.
        let only_forwards = func.instructions().all(|value| match func[value].op {
            Op::Call(_) => func[value].args[..] == func.blocks[Function::ENTRY].params[..],
            op => matches!(op, Op::Extract(_)),
        }) && func.callees().count() == 1;
        inline_calls(&mut func, callee)?;
        if !only_forwards {
            simplify_and_promote(&mut func, self.variables);
            check("simplify", &func, Stage::Read)?;
            func.compact();
        }
        Ok(func)
    }
}

/// Promoting before inlining shows the inliner which arguments are constants.
fn promoted(original: &Function) -> Function {
    let mut func = original.clone();
    promote_slots::run(&mut func);
    func.compact();
    func
}

fn inline_calls<'c>(func: &mut Function, callee: impl Fn(FunctionId) -> Option<&'c Function>) -> Result<()> {
    if func.callees().filter_map(&callee).map(|callee| callee.values.len()).sum::<usize>() > limits::INSTRUCTIONS {
        return Err(Error::Limit(format!("inlining gives more than {} instructions", limits::INSTRUCTIONS)));
    }
    inline::run(func, callee);
    check("inline", func, Stage::Read)
}
