//! Loops whose number of rounds is a constant.

use super::cfg::Cfg;
use super::loops::Loops;
use crate::ir::{Block, Function, Op, Terminator, Value, eval};

/// A loop whose header compares a counter with a constant, where the counter starts from a constant and one operation
/// with a constant steps it. Other exits may end it earlier.
#[derive(Clone, Copy)]
pub struct Counted {
    pub counter: Value,
    pub rounds: usize,
}

impl Counted {
    /// The loop of `header`, if it is such a one and has at most `most_rounds`.
    pub fn of(func: &Function, cfg: &Cfg, loops: &Loops, header: Block, most_rounds: usize) -> Option<Self> {
        let (data, &[entry, latch]) = (&func.blocks[header], &cfg.preds[header][..]) else { return None };
        let Terminator::Branch(test, edges) = &data.terminator else { return None };
        let index = data.params.iter().position(|param| func[*test].args.contains(param))?;
        let passed =
            |from: Block| Some(func.blocks[from].terminator.edges().iter().find(|edge| edge.to == header)?.args[index]);
        let (counter, step, mut count) = (data.params[index], passed(latch)?, func.as_constant(passed(entry)?)?);
        let compute = |value: Value, count: u64| {
            let inst = Some(&func[value]).filter(|inst| inst.op != Op::Param && inst.args.len() == 2)?;
            let [x, y] =
                [0, 1].map(|at| if inst.args[at] == counter { Some(count) } else { func.as_constant(inst.args[at]) });
            eval::evaluate(inst.op, inst.ty, func[counter].ty, &[x?, y?])
        };
        for rounds in 0..=most_rounds {
            if !loops.contains(header, edges[data.terminator.taken(compute(*test, count)?)].to) {
                return Some(Self { counter, rounds });
            }
            count = compute(step, count)?;
        }
        None
    }
}
