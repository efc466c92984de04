//! Loops of two blocks, a test and a body, and what is the same in all of their rounds.

use rustc_hash::FxHashSet;

use crate::ir::cfg::Cfg;
use crate::ir::{Block, Function, Op, Terminator, Value};

/// `while (test) body`, where the header has no effect and reads no memory.
pub struct Rounds {
    pub before: Block,
    pub header: Block,
    pub body: Block,
    /// The index of the header's edge to the body.
    pub inward: usize,
    /// The loop's values that may differ between rounds, or must not be computed early.
    varying: FxHashSet<Value>,
}

impl Rounds {
    pub fn at(func: &Function, cfg: &Cfg, header: Block) -> Option<Self> {
        let (data, &[before, body]) = (&func.blocks[header], &cfg.preds[header][..]) else { return None };
        let Terminator::Branch(_, edges) = &data.terminator else { return None };
        let inward = edges.iter().position(|edge| *edge == body.into()).filter(|_| cfg.preds[body].len() == 1)?;
        let is_simple = matches!(func.blocks[body].terminator, Terminator::Jump(_))
            && data.insts.iter().all(|&value| func[value].op.is_pure());
        let mut varying = FxHashSet::from_iter(data.params.iter().copied());
        for &value in data.insts.iter().chain(&func.blocks[body].insts).filter(|_| is_simple) {
            let inst = &func[value];
            let may_fail =
                matches!(inst.op, Op::UDiv | Op::SDiv | Op::URem) && func.as_constant(inst.args[1]).is_none();
            if !inst.op.is_pure() || may_fail || inst.args.iter().any(|arg| varying.contains(arg)) {
                varying.insert(value);
            }
        }
        is_simple.then_some(Self { before, header, body, inward, varying })
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        !self.varying.contains(&value)
    }

    /// Moves `wanted`, which are invariant, in front of the loop with all that they need.
    pub fn hoist(&self, func: &mut Function, wanted: impl IntoIterator<Item = Value>) {
        let (mut wanted, mut moved) = (FxHashSet::from_iter(wanted), Vec::new());
        for block in [self.body, self.header] {
            for &value in func.blocks[block].insts.iter().rev() {
                if wanted.contains(&value) {
                    wanted.extend(&func[value].args);
                    moved.push(value);
                }
            }
            func.blocks[block].insts.retain(|value| !wanted.contains(value));
        }
        func.blocks[self.before].insts.extend(moved.into_iter().rev());
    }
}
