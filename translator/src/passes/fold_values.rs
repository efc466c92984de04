//! Folds instructions and constant branches, shares equal computations, and drops block parameters that have one value.
//! Requires: control flow is not yet structured.
//! Ensures:  what was replaced is unused; `dce` removes it.

use index_vec::{IndexVec, index_vec};

use crate::analysis::address::split_constant;
use crate::analysis::computed::Computed;
use crate::ir::cfg::Cfg;
use crate::ir::{Block, Builder, Function, Inst, Op, Terminator, Ty, Value, Variables};

/// Tells whether another round may find more.
pub fn run(func: &mut Function, variables: &Variables) -> bool {
    let cfg = Cfg::of(func);
    let mut folder = Folder {
        reached: index_vec![false; func.blocks.len()],
        computed: Computed::new(func),
        b: Builder::new(std::mem::take(func)),
        cfg: &cfg,
        variables,
        changed: false,
    };
    folder.reached[Function::ENTRY] = true;
    cfg.order.iter().for_each(|&block| folder.block(block));
    let changed = folder.changed;
    *func = folder.b.finish();
    // In a cycle with several entries, a block may be reached only after its turn.
    func.resolve_aliases();
    changed
}

struct Folder<'a> {
    b: Builder,
    cfg: &'a Cfg,
    variables: &'a Variables,
    reached: IndexVec<Block, bool>,
    computed: Computed,
    changed: bool,
}

impl Folder<'_> {
    /// Whether edges from `pred` may still lead to `block`.
    fn may_enter(&self, pred: Block, block: Block) -> bool {
        self.reached[pred] || self.cfg.rank[pred] >= self.cfg.rank[block]
    }

    fn block(&mut self, block: Block) {
        let late_entry = |&pred: &Block| self.cfg.rank[pred] > self.cfg.rank[block] && !self.cfg.dominates(block, pred);
        self.reached[block] |= self.cfg.preds[block].iter().any(late_entry);
        if !self.reached[block] {
            return;
        }
        self.params(block);
        self.b.switch_to(block);
        let insts = std::mem::take(&mut self.b.func_mut().blocks[block].insts);
        for value in insts {
            self.instruction(block, value);
        }
        let terminator = self.b.func_mut().take_terminator(block);
        let terminator = self.terminator(terminator);
        terminator.edges().iter().for_each(|edge| self.reached[edge.to] = true);
        self.b.terminate(terminator);
    }

    fn params(&mut self, block: Block) {
        let mut func = self.b.func_mut();
        if block == Function::ENTRY || func.blocks[block].params.is_empty() {
            return;
        }
        let mut preds = self.cfg.preds[block].clone();
        preds.dedup();
        preds.retain(|pred| self.may_enter(*pred, block));
        // With only late entries the block may be dead, and a parameter's one value may come from that parameter.
        if preds.iter().all(|&pred| self.cfg.rank[pred] >= self.cfg.rank[block]) {
            return;
        }
        let edges = preds.iter().flat_map(|&pred| func.blocks[pred].terminator.edges());
        let edges: Vec<_> = edges.filter(|edge| edge.to == block).collect();
        let sole_value = |index: usize, param: Value| {
            let mut incoming = edges.iter().map(|edge| func.resolve(edge.args[index])).filter(|&arg| arg != param);
            let mut defined = incoming.clone().filter(|&arg| func[arg].op != Op::Undef);
            let Some(first) = defined.next() else { return incoming.next_back() };
            // Beside an undefined value, only a leaf is sure to be available.
            let available = func[first].op.is_leaf() || incoming.clone().all(|arg| arg == first);
            (available && defined.all(|arg| arg == first)).then_some(first)
        };
        let params = func.blocks[block].params.iter().enumerate();
        let sole: Vec<_> = params.filter_map(|(index, &param)| Some((param, sole_value(index, param)?))).collect();
        for (param, value) in sole {
            if func.resolve(value) != param {
                func.alias(param, value);
                self.changed = true;
            }
        }
    }

    fn instruction(&mut self, block: Block, value: Value) {
        self.b.func_mut().resolve_args(value);
        let inst = self.b.func()[value].clone();
        let simpler = self.constant_load(&inst).or_else(|| Some(self.b.simplify(inst.op, inst.ty, &inst.args)?.id));
        self.changed |= simpler.is_some();
        let dominates = |home: Block| self.cfg.dominates(home, block);
        let twin = || self.computed.share(&self.b.func(), value, block, dominates);
        match simpler.or_else(|| inst.op.is_pure().then(twin).flatten()) {
            Some(replacement) => self.b.func_mut().alias(value, replacement),
            None => self.b.place(value),
        }
    }

    fn constant_load(&self, inst: &Inst) -> Option<Value> {
        if !matches!(inst.op, Op::Load(_)) || inst.ty == Ty::Tuple {
            return None;
        }
        let (base, offset) = split_constant(&self.b.func(), inst.args[0]);
        let Op::Variable(id) = self.b.expr(base).op() else { return None };
        Some(self.b.constant(inst.ty, self.variables.constant_bits(id, offset as u64, inst.ty.bytes())?).id)
    }

    fn terminator(&mut self, terminator: Terminator) -> Terminator {
        let (Terminator::Branch(on, _) | Terminator::Switch(on, ..)) = terminator else { return terminator };
        let on = self.b.expr(on);
        let known = on.constant().or((on.op() == Op::Undef || terminator.edges().len() == 1).then_some(0));
        if let Some(bits) = known {
            self.changed = true;
            return Terminator::Jump(terminator.edges()[terminator.taken(bits)].clone());
        }
        match terminator {
            Terminator::Branch(_, [yes, no]) if on.op() == Op::Xor && on.arg(1).constant() == Some(1) => {
                Terminator::Branch(on.arg(0).id, [no, yes])
            }
            Terminator::Switch(_, cases, edges) if cases.len() == 1 => {
                Terminator::Branch(on.eq(cases[0]).id, [edges[0].clone(), edges[1].clone()])
            }
            other => other,
        }
    }
}
