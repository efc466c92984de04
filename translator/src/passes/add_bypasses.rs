//! Gives constructs a direct way to their end, which is never taken, though the driver cannot know that.
//! Requires: structured, loops closed, and no pass after this one that simplifies.
//! Ensures:  still structured.

use super::close_loops::innermost_loops;
use crate::abi::SystemValue;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Builder, Edge, Function, Merge, Terminator, Ty};
use crate::parameters::Parameters;

/// The parameters of a loop's exit then have two values, so no optimiser removes them.
pub fn around_loops(func: &mut Function, parameters: &mut Parameters) {
    let cfg = Cfg::of(func);
    let b = Builder::new(std::mem::take(func));
    for &header in &cfg.order {
        let Some(Merge::Loop { exit, .. }) = b.func().blocks[header].merge else { continue };
        if !cfg.preds[exit].is_empty() {
            let body = b.func().blocks[header].terminator.edges()[0].clone();
            branch(&b, header, body, exit, parameters);
        }
    }
    *func = b.finish();
}

/// A breadth-first search of a loop then passes each choice by its bypass, before the choice's arms have met. One that
/// marks blocks too late would otherwise go on once for each arm.
pub fn around_choices(func: &mut Function, parameters: &mut Parameters) {
    let cfg = Cfg::of(func);
    let innermost = innermost_loops(func, &cfg);
    let b = Builder::new(std::mem::take(func));
    // Backwards, since a merge block hands what it holds to a new block, and may head the next choice.
    for &head in cfg.order.iter().rev() {
        let Some(Merge::Selection(merge)) = b.func().blocks[head].merge else { continue };
        if cfg.preds[merge].len() < 2 || innermost[head].is_none() {
            continue;
        }
        let (inner, end) = (b.add_block(), b.add_block());
        b.func_mut().blocks.swap(merge, end);
        let params = b.func().blocks[end].params.clone();
        b.switch_to(merge);
        b.jump(end, &params.iter().map(|&param| b.add_param(merge, b.expr(param).ty())).collect::<Vec<_>>());
        let mut func = b.func_mut();
        func.blocks[inner].terminator = std::mem::take(&mut func.blocks[head].terminator);
        func.blocks[inner].merge = func.blocks[head].merge.replace(Merge::Selection(end));
        drop(func);
        branch(&b, head, inner.into(), end, parameters);
    }
    *func = b.finish();
}

fn branch(b: &Builder, from: Block, taken: Edge, end: Block, parameters: &mut Parameters) {
    b.switch_to(from);
    let params = b.func().blocks[end].params.clone();
    let args = params.iter().map(|&param| b.constant(b.expr(param).ty(), 0).id).collect();
    let always = parameters.system(b, SystemValue::Zero).to(Ty::I32).eq(0);
    b.terminate(Terminator::Branch(always.id, [taken, Edge { to: end, args }]));
}
