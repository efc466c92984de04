//! Checks the invariants of the IR: on all input, and between passes in debug builds.

use index_vec::{IndexVec, index_vec};

use crate::Error;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Merge, Op, Terminator, Ty, Value, signature};

/// How far lowering has come. Each stage keeps the rules of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Well-typed SSA form.
    Read,
    /// No calls.
    Inlined,
    /// Only operations and types that Vulkan has.
    Lowered,
    /// Every cycle and every choice is a construct with a merge block.
    Structured,
}

/// Verifies what `pass` has left, in debug builds.
pub fn check(pass: &str, func: &Function, stage: Stage) -> Result<(), Error> {
    if cfg!(debug_assertions) {
        verify(func, stage).map_err(|fault| Error::Internal(format!("after {pass}: {fault}")))?;
    }
    Ok(())
}

pub fn verify(func: &Function, stage: Stage) -> Result<(), String> {
    let cfg = Cfg::of(func);
    if !cfg.preds[Function::ENTRY].is_empty() {
        return Err("a branch targets the entry block".into());
    }
    let homes = cfg.homes(func);
    let mut defined: IndexVec<Value, bool> = index_vec![false; func.values.len()];
    for &block in &cfg.order {
        let data = &func.blocks[block];
        let available = |value: Value, defined: &IndexVec<Value, bool>| {
            let dominated = defined[value] && homes[value].is_some_and(|home| cfg.dominates(home, block));
            match func[value].op {
                op if op.is_leaf() => check_stage(op, func[value].ty, stage),
                op if dominated && op != Op::Alias => Ok(()),
                op => Err(format!("the result of `{op}` is used where it is not defined")),
            }
        };
        for &param in &data.params {
            if func[param].op != Op::Param || !func[param].ty.is_scalar() {
                return Err(format!("a block has the parameter `{} {}`", func[param].op, func[param].ty));
            }
            check_stage(Op::Param, func[param].ty, stage)?;
            defined[param] = true;
        }
        for &value in &data.insts {
            let inst = &func[value];
            inst.args.iter().try_for_each(|&arg| available(arg, &defined))?;
            let types: smallvec::SmallVec<[Ty; 8]> = inst.args.iter().map(|&arg| func[arg].ty).collect();
            if !signature::fits(inst.op, inst.ty, &types) {
                return Err(format!("`{}` cannot make {} from {types:?}", inst.op, inst.ty));
            }
            check_stage(inst.op, inst.ty, stage)?;
            if std::mem::replace(&mut defined[value], true) {
                return Err(format!("`{}` is placed twice", inst.op));
            }
        }
        data.terminator.values().try_for_each(|value| available(value, &defined))?;
        check_terminator(func, &data.terminator)?;
        if stage == Stage::Structured {
            check_structure(func, &cfg, block)?;
        }
    }
    Ok(())
}

fn check_stage(op: Op, ty: Ty, stage: Stage) -> Result<(), String> {
    let last_stage = match op {
        Op::Call(_) => Stage::Read,
        Op::Image(..) | Op::ImageValue(_) => Stage::Inlined,
        Op::Load(_) | Op::Store(_) | Op::Copy(..) | Op::Fill(_) | Op::PtrAdd | Op::WorkItem(..) => Stage::Inlined,
        Op::Slot(_) | Op::Variable(_) | Op::Argument(_) | Op::PrintfBuffer => Stage::Inlined,
        Op::EnqueueArea | Op::LaunchNumber => Stage::Inlined,
        _ if matches!(ty, Ty::I8 | Ty::I16) => Stage::Inlined,
        _ => Stage::Structured,
    };
    if stage > last_stage { Err(format!("`{op} {ty}` remains at stage {stage:?}")) } else { Ok(()) }
}

fn check_terminator(func: &Function, terminator: &Terminator) -> Result<(), String> {
    for edge in terminator.edges() {
        let params = &func.blocks[edge.to].params;
        if !params.iter().map(|&param| func[param].ty).eq(edge.args.iter().map(|&arg| func[arg].ty)) {
            return Err("a branch passes values that do not match its target's parameters".into());
        }
    }
    match terminator {
        Terminator::Branch(on, _) if func[*on].ty != Ty::Bool => Err("a branch's condition is no boolean".into()),
        Terminator::Switch(on, cases, edges) => {
            let distinct: rustc_hash::FxHashSet<_> = cases.iter().collect();
            let sound = func[*on].ty.is_int() && distinct.len() == cases.len() && edges.len() == cases.len() + 1;
            if sound { Ok(()) } else { Err("a switch needs an integer and distinct cases".into()) }
        }
        _ => Ok(()),
    }
}

fn check_structure(func: &Function, cfg: &Cfg, block: Block) -> Result<(), String> {
    let data = &func.blocks[block];
    let is_merged = match (data.merge, &data.terminator) {
        (Some(Merge::Selection(_)), _) => true,
        // A loop's header may choose only between its body and a bypass.
        (Some(Merge::Loop { exit, .. }), Terminator::Branch(_, [_, bypass])) => bypass.to == exit,
        (_, terminator) => terminator.edges().len() < 2,
    };
    if !is_merged {
        return Err("a choice has no merge block".into());
    }
    for edge in data.terminator.edges().iter().filter(|edge| cfg.rank[edge.to] <= cfg.rank[block]) {
        let is_latch = matches!(func.blocks[edge.to].merge, Some(Merge::Loop { latch, .. }) if latch == block);
        if !is_latch || !cfg.dominates(edge.to, block) {
            return Err("a cycle is not a loop with one entry and one latch".into());
        }
    }
    Ok(())
}
