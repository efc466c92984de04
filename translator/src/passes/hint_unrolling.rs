//! Asks the driver to unroll the short loops whose number of rounds is a constant, as OpenCL compilers do unasked.
//! Only hints change.
//!
//! A loop that loads from global memory is left to the driver, unless unrolling puts a private array in registers: it
//! waits for memory either way, and with all of its wide loads in flight it can fall to a third of the bandwidth.

use index_vec::{IndexVec, index_vec};

use crate::analysis::cfg::Cfg;
use crate::analysis::loops::Loops;
use crate::ir::{Block, Function, Inst, Op, Space, Terminator, Unroll, Value, eval};

const MOST_ROUNDS: usize = 16;
/// In the unrolled loop. More would crowd the instruction cache, and slow the driver's compiler.
const MOST_INSTRUCTIONS: usize = 2048;

/// What a loop holds, with the loops inside it.
#[derive(Clone, Copy, Default)]
struct Body {
    /// In one round of the unrolled loop.
    instructions: usize,
    loads: bool,
    indexes_by_counter: bool,
}

impl Body {
    fn add(&mut self, part: Self) {
        self.instructions = (self.instructions + part.instructions).min(MOST_INSTRUCTIONS + 1);
        self.loads |= part.loads;
        self.indexes_by_counter |= part.indexes_by_counter;
    }

    fn gains_by_unrolling(self, rounds: usize) -> bool {
        rounds * self.instructions <= MOST_INSTRUCTIONS && (!self.loads || self.indexes_by_counter)
    }
}

pub fn run(func: &mut Function) {
    let cfg = Cfg::of(func);
    let loops = Loops::of(&cfg);
    let mut counts: IndexVec<Block, Option<usize>> = index_vec![None; func.blocks.len()];
    // What is a constant once the loops around it are unrolled.
    let mut known: IndexVec<Value, bool> = func.values.iter().map(|inst| inst.op.is_leaf()).collect();
    for &block in &cfg.order {
        if let Some((counter, count)) = loops.is_header(block).then(|| rounds(func, &cfg, &loops, block)).flatten() {
            (known[counter], counts[block]) = (true, Some(count));
        }
        for &value in &func.blocks[block].insts {
            let Inst { op, args, .. } = &func[value];
            known[value] = op.is_pure() && !args.is_empty() && args.iter().all(|&arg| known[arg]);
        }
    }
    let mut bodies: IndexVec<Block, Body> = index_vec![Body::default(); func.blocks.len()];
    // Backwards, a loop's body is complete at its header.
    for &block in cfg.order.iter().rev() {
        let Some(header) = loops.innermost[block] else { continue };
        func.blocks[block].insts.iter().for_each(|&value| bodies[header].add(share(func, &known, value)));
        if block == header {
            let body = bodies[header];
            if counts[header].is_some_and(|rounds| body.gains_by_unrolling(rounds)) {
                func.blocks[header].unroll.get_or_insert(Unroll::Full);
            }
            // The driver may unroll an inner loop that has no hint.
            let instructions = body.instructions * counts[header].unwrap_or(MOST_ROUNDS);
            loops.parent[header].into_iter().for_each(|outer| bodies[outer].add(Body { instructions, ..body }));
        }
    }
}

/// What `value` adds to the unrolled code. Private arrays with constant indices become registers.
fn share(func: &Function, known: &IndexVec<Value, bool>, value: Value) -> Body {
    let Inst { op, args, .. } = &func[value];
    match op {
        Op::Read(element) | Op::Write(element) if element.space == Space::Private && known[args[0]] => {
            Body { indexes_by_counter: !func[args[0]].op.is_leaf(), ..Body::default() }
        }
        Op::Extract(_) | Op::Bitcast => Body::default(),
        _ => Body {
            instructions: usize::from(!known[value]),
            loads: matches!(op, Op::Read(element) if element.space == Space::Global),
            indexes_by_counter: false,
        },
    }
}

/// The counter and the number of rounds, for a loop whose header compares a counter with a constant, where the counter
/// starts from a constant and one operation with a constant steps it.
fn rounds(func: &Function, cfg: &Cfg, loops: &Loops, header: Block) -> Option<(Value, usize)> {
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
    for round in 0..=MOST_ROUNDS {
        if !loops.contains(header, edges[data.terminator.taken(compute(*test, count)?)].to) {
            return Some((counter, round));
        }
        count = compute(step, count)?;
    }
    None
}
