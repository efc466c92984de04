//! Loops whose header tests a counter.

use super::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Op, Terminator, Value, eval};

/// A loop with one way in and one way back, whose header branches on one of its parameters. Other exits may end it too.
#[derive(Clone, Copy)]
pub struct Counted {
    pub before: Block,
    pub header: Block,
    pub latch: Block,
    pub counter: Value,
    /// The counter's place among the header's parameters.
    pub index: usize,
    /// Its first value, and its value for the next round.
    pub start: Value,
    pub next: Value,
    pub test: Value,
}

impl Counted {
    pub fn at(func: &Function, cfg: &Cfg, header: Block) -> Option<Self> {
        let (data, &[before, latch]) = (&func.blocks[header], &cfg.preds[header][..]) else { return None };
        let (&Terminator::Branch(test, _), true) = (&data.terminator, cfg.dominates(header, latch)) else {
            return None;
        };
        let index = data.params.iter().position(|param| func[test].args.contains(param))?;
        let passed =
            |from: Block| Some(func.blocks[from].terminator.edges().iter().find(|edge| edge.to == header)?.args[index]);
        let (counter, start, next) = (data.params[index], passed(before)?, passed(latch)?);
        Some(Self { before, header, latch, counter, index, start, next, test })
    }

    /// The number of rounds, up to `most`, if the counter starts from a constant and is stepped and tested with others.
    pub fn rounds(&self, func: &Function, loops: &Loops, most: usize) -> Option<usize> {
        let compute = |value: Value, count: u64| {
            let inst = Some(&func[value]).filter(|inst| inst.op != Op::Param && inst.args.len() == 2)?;
            let operand = |arg: Value| if arg == self.counter { Some(count) } else { func.as_constant(arg) };
            eval::evaluate(inst.op, inst.ty, func[self.counter].ty, &[operand(inst.args[0])?, operand(inst.args[1])?])
        };
        let (branch, mut count) = (&func.blocks[self.header].terminator, func.as_constant(self.start)?);
        for rounds in 0..=most {
            if !loops.contains(self.header, branch.edges()[branch.taken(compute(self.test, count)?)].to) {
                return Some(rounds);
            }
            count = compute(self.next, count)?;
        }
        None
    }
}
