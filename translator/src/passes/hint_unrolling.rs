//! Asks the driver to unroll the short loops whose number of rounds is a constant, as OpenCL compilers do unasked.
//! Only hints change.

use index_vec::{IndexVec, index_vec};

use crate::analysis::cfg::Cfg;
use crate::analysis::counted::Counted;
use crate::analysis::loops::Loops;
use crate::ir::{Block, Element, Function, Inst, Op, Space, Unroll, Value};

const MOST_ROUNDS: usize = 16;
/// In the unrolled loop. More would crowd the instruction cache, and slow the driver's compiler.
const MOST_INSTRUCTIONS: usize = 2048;
/// From global memory, in the unrolled loop. The driver starts all of its loads at once, each with registers of its
/// own: with four times this much, a loop fell to a third of the bandwidth.
const MOST_LOADED_BYTES: usize = 256;

/// What a loop holds, with the loops inside it.
#[derive(Clone, Copy, Default)]
struct Size {
    instructions: usize,
    loaded_bytes: usize,
}

impl Size {
    fn plus(self, rounds: usize, part: Self) -> Self {
        Self {
            instructions: (self.instructions + rounds * part.instructions).min(MOST_INSTRUCTIONS + 1),
            loaded_bytes: (self.loaded_bytes + rounds * part.loaded_bytes).min(MOST_LOADED_BYTES + 1),
        }
    }

    fn can_unroll(self, rounds: usize) -> bool {
        rounds * self.instructions <= MOST_INSTRUCTIONS && rounds * self.loaded_bytes <= MOST_LOADED_BYTES
    }
}

pub fn run(func: &mut Function) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut counts: IndexVec<Block, Option<usize>> = index_vec![None; func.blocks.len()];
    // What is a constant once the loops around it are unrolled.
    let mut known: IndexVec<Value, bool> = func.values.iter().map(|inst| inst.op.is_leaf()).collect();
    for &block in &cfg.order {
        if loops.is_header(block)
            && let Some(Counted { counter, rounds }) = Counted::of(func, &cfg, &loops, block, MOST_ROUNDS)
        {
            (known[counter], counts[block]) = (true, Some(rounds));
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
            let rounds = counts[header].filter(|&rounds| size.can_unroll(rounds));
            func.blocks[header].unroll = func.blocks[header].unroll.or(rounds.map(|_| Unroll::Full));
            // The driver may unroll an inner loop that has no hint.
            let rounds = rounds.unwrap_or(MOST_ROUNDS);
            loops.parent[header].into_iter().for_each(|outer| sizes[outer] = sizes[outer].plus(rounds, size));
        }
    }
}

fn size_of_op(op: Op) -> Size {
    let loaded_bytes = match op {
        Op::Read(Element { space: Space::Global, ty, lanes, .. }) => ty.bytes() as usize * usize::from(lanes),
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
