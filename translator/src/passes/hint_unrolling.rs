//! Asks the driver to unroll the short loops whose number of rounds is a constant, as OpenCL compilers do unasked.
//! Requires: memory lowered.
//! Ensures:  only hints change.

use index_vec::{IndexVec, index_vec};

use crate::Tuning;
use crate::analysis::counted::Counted;
use crate::analysis::loops::Loops;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Element, Function, Inst, Op, Space, Unroll, Value};

/// What a loop holds, with the loops inside it.
#[derive(Clone, Copy, Default)]
struct Size {
    instructions: usize,
    loaded_bytes: usize,
}

impl Size {
    fn plus(self, rounds: usize, part: Self) -> Self {
        Self {
            instructions: self.instructions.saturating_add(rounds.saturating_mul(part.instructions)),
            loaded_bytes: self.loaded_bytes.saturating_add(rounds.saturating_mul(part.loaded_bytes)),
        }
    }

    fn can_unroll(self, rounds: usize, tuning: &Tuning) -> bool {
        let Self { instructions, loaded_bytes } = Self::default().plus(rounds, self);
        instructions <= tuning.unrolled_instructions as usize && loaded_bytes <= tuning.unrolled_load_bytes as usize
    }
}

pub fn run(func: &mut Function, tuning: &Tuning) {
    let most_rounds = tuning.unrolled_rounds as usize;
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut counts: IndexVec<Block, Option<usize>> = index_vec![None; func.blocks.len()];
    // What is a constant once the loops around it are unrolled.
    let mut known: IndexVec<Value, bool> = func.values.iter().map(|inst| inst.op.is_leaf()).collect();
    for &block in &cfg.order {
        if let Some(counted) = Counted::at(func, &cfg, block)
            && let Some(rounds) = counted.rounds(func, &loops, most_rounds)
        {
            (known[counted.counter], counts[block]) = (true, Some(rounds));
        }
        for &value in &func.blocks[block].insts {
            let Inst { op, args, .. } = &func[value];
            known[value] = op.is_pure() && !args.is_empty() && args.iter().all(|&arg| known[arg]);
        }
    }
    let mut sizes: IndexVec<Block, Size> = index_vec![Size::default(); func.blocks.len()];
    // Backwards, a loop's size is complete at its header.
    for &block in cfg.order.iter().rev() {
        let Some(header) = loops.innermost[block] else { continue };
        let remaining = func.blocks[block].insts.iter().filter(|&&value| remains(func, &known, value));
        let size = remaining.fold(sizes[header], |size, &value| size.plus(1, size_of_op(func[value].op)));
        sizes[header] = size;
        if block == header {
            let rounds = counts[header].filter(|&rounds| size.can_unroll(rounds, tuning));
            func.blocks[header].unroll = func.blocks[header].unroll.or(rounds.map(|_| Unroll::Full));
            // The driver may unroll an inner loop that has no hint.
            let rounds = rounds.unwrap_or(most_rounds);
            loops.parent[header].into_iter().for_each(|outer| sizes[outer] = sizes[outer].plus(rounds, size));
        }
    }
}

fn size_of_op(op: Op) -> Size {
    let loaded_bytes = match op {
        Op::Read(element @ Element { space: Space::Global, .. }) => element.bytes() as usize,
        _ => 0,
    };
    Size { instructions: 1, loaded_bytes }
}

/// Whether the unrolled code has an instruction for `value`. Private arrays with constant indices become registers.
fn remains(func: &Function, known: &IndexVec<Value, bool>, value: Value) -> bool {
    match func[value].op {
        Op::Read(element) | Op::Write(element) => element.space != Space::Private || !known[func[value].args[0]],
        Op::Extract(_) | Op::Bitcast => false,
        _ => !known[value],
    }
}
