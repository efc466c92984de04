//! Builds SSA form from mutable variables, by iterated dominance frontiers (Cytron et al., 1991).

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::cfg::Cfg;
use super::{Block, Function, Op, Ty, Value};

/// Removes every [`Op::Get`] and [`Op::Set`]. `types` has the type of each variable.
pub fn promote(func: &mut Function, types: &[Ty]) {
    let cfg = Cfg::of(func);
    let merged = place_params(func, &cfg, types);
    let mut current: Vec<Value> = types.iter().map(|&ty| func.leaf(Op::Undef, ty)).collect();
    let mut undo: Vec<(usize, Value)> = Vec::new();
    let mut open: Vec<(Block, usize)> = Vec::new();
    for block in cfg.dominator_preorder() {
        while let Some((_, mark)) = open.pop_if(|(outer, _)| !cfg.dominates(*outer, block)) {
            undo.drain(mark..).rev().for_each(|(variable, value)| current[variable] = value);
        }
        open.push((block, undo.len()));
        for &(variable, param) in &merged[block] {
            undo.push((variable, std::mem::replace(&mut current[variable], param)));
        }
        let mut insts = std::mem::take(&mut func.blocks[block].insts);
        insts.retain(|&value| {
            func.resolve_args(value);
            match func[value].op {
                Op::Get(variable) => func.alias(value, current[variable as usize]),
                Op::Set(variable) => {
                    let variable = variable as usize;
                    undo.push((variable, std::mem::replace(&mut current[variable], func[value].args[0])));
                }
                _ => return true,
            }
            false
        });
        let mut terminator = func.take_terminator(block);
        for edge in terminator.edges_mut() {
            edge.args.extend(merged[edge.to].iter().map(|&(variable, _)| current[variable]));
        }
        func.blocks[block].insts = insts;
        func.blocks[block].terminator = terminator;
    }
}

/// Gives blocks a parameter for each variable whose definitions meet there.
fn place_params(func: &mut Function, cfg: &Cfg, types: &[Ty]) -> IndexVec<Block, Vec<(usize, Value)>> {
    let mut definitions: Vec<Vec<Block>> = vec![Vec::new(); types.len()];
    let mut crosses_blocks = vec![false; types.len()];
    for &block in &cfg.order {
        for &value in &func.blocks[block].insts {
            match func[value].op {
                Op::Set(variable) if definitions[variable as usize].last() != Some(&block) => {
                    definitions[variable as usize].push(block);
                }
                Op::Get(variable) if definitions[variable as usize].last() != Some(&block) => {
                    crosses_blocks[variable as usize] = true;
                }
                _ => {}
            }
        }
    }
    let frontiers = cfg.dominance_frontiers();
    let mut merged: IndexVec<Block, Vec<(usize, Value)>> = index_vec![Vec::new(); func.blocks.len()];
    for (variable, mut work) in definitions.into_iter().enumerate().filter(|&(variable, _)| crosses_blocks[variable]) {
        while let Some(block) = work.pop() {
            for &join in &frontiers[block] {
                if merged[join].last().is_none_or(|&(last, _)| last != variable) {
                    merged[join].push((variable, func.add_param(join, types[variable])));
                    work.push(join);
                }
            }
        }
    }
    merged
}

/// As [`promote`], after edges have changed so that some values no longer dominate their uses.
pub fn repair(func: &mut Function, mut types: Vec<Ty>) {
    demote(func, &mut types);
    promote(func, &types);
}

/// Puts each value that does not dominate all its uses into a variable, whose type it adds to `types`.
pub fn demote(func: &mut Function, types: &mut Vec<Ty>) {
    let cfg = Cfg::of(func);
    let homes = cfg.homes(func);
    let mut demoted: FxHashMap<Value, u32> = FxHashMap::default();
    for &block in &cfg.order {
        let mut reload = |func: &mut Function, value: Value| match homes.get(value) {
            Some(&Some(home)) if !cfg.dominates(home, block) => {
                let variable = *demoted.entry(value).or_insert_with(|| {
                    types.push(func[value].ty);
                    types.len() as u32 - 1
                });
                func.append(block, Op::Get(variable), func[value].ty, &[])
            }
            _ => value,
        };
        for value in std::mem::take(&mut func.blocks[block].insts) {
            for index in 0..func[value].args.len() {
                func.values[value].args[index] = reload(func, func[value].args[index]);
            }
            func.blocks[block].insts.push(value);
        }
        let mut terminator = func.take_terminator(block);
        terminator.values_mut().for_each(|value| *value = reload(func, *value));
        func.blocks[block].terminator = terminator;
    }
    let mut demoted: Vec<_> = demoted.into_iter().collect();
    demoted.sort_unstable();
    for (value, variable) in demoted {
        // Only other blocks read the variable, so the end of the defining block is early enough.
        if let Some(home) = homes[value] {
            func.append(home, Op::Set(variable), Ty::Void, &[value]);
        }
    }
}
