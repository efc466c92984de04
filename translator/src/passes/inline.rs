//! Replaces every call by a copy of its callee, leaving out the branches that constant arguments rule out.
//! Requires: callees have no calls, and take and return the types that their callers expect.
//! Ensures:  no calls.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::analysis::cfg::reverse_postorder;
use crate::ir::{Block, Builder, Edge, Function, FunctionId, Lanes, Op, SlotId, Terminator, Ty, Value};

pub fn run<'c>(func: &mut Function, callee: impl Fn(FunctionId) -> &'c Function) {
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    func.rewrite(|b, _, inst| match inst.op {
        Op::Call(id) => {
            let tuple = b.func_mut().create(Op::Undef, Ty::Tuple, &[]);
            results.insert(tuple, Copier::new(b, callee(id)).copy_body(&inst.args));
            Some(b.expr(tuple))
        }
        // A callee that never returns has no results.
        Op::Extract(index) => results.get(&inst.args[0]).map(|values| match values.get(index as usize) {
            Some(&value) => b.expr(value),
            None => b.leaf(Op::Undef, inst.ty),
        }),
        _ => b.simplify(inst.op, inst.ty, &inst.args),
    });
}

struct Copier<'a> {
    b: &'a Builder,
    source: &'a Function,
    values: IndexVec<Value, Option<Value>>,
    blocks: IndexVec<Block, Option<Block>>,
}

impl<'a> Copier<'a> {
    fn new(b: &'a Builder, source: &'a Function) -> Self {
        Self { b, source, values: index_vec![None; source.values.len()], blocks: index_vec![None; source.blocks.len()] }
    }

    /// Leaves the builder where the callee has returned, and gives its results.
    fn copy_body(&mut self, args: &[Value]) -> Vec<Value> {
        let b = self.b;
        let mut returns = self.copy_blocks(args);
        if let [(block, values)] = &mut returns[..] {
            b.switch_to(*block);
            return std::mem::take(values);
        }
        let after = b.add_block();
        b.switch_to(after);
        let sample = returns.first().map_or(&[][..], |(_, values)| values);
        let results = sample.iter().map(|&value| b.add_param(after, b.expr(value).ty()).id).collect();
        for (block, args) in returns {
            b.func_mut().blocks[block].terminator = Terminator::Jump(Edge { to: after, args: args.into() });
        }
        results
    }

    /// Gives the blocks that return, which have no terminator yet, and their results.
    fn copy_blocks(&mut self, args: &[Value]) -> Vec<(Block, Vec<Value>)> {
        let (b, source) = (self.b, self.source);
        for (&param, &arg) in source.blocks[Function::ENTRY].params.iter().zip(args) {
            self.values[param] = Some(arg);
        }
        self.blocks[Function::ENTRY] = Some(b.block());
        let mut returns = Vec::new();
        // A block's first edge may be a late one, once others are ruled out; but its dominators are done by then.
        let mut work = reverse_postorder(source);
        while !work.is_empty() {
            let waiting = work.len();
            work.retain(|&block| {
                let Some(copy) = self.blocks[block] else { return true };
                b.switch_to(copy);
                for &value in &source.blocks[block].insts {
                    let inst = &source[value];
                    let args: Lanes = inst.args.iter().map(|&arg| self.value(arg)).collect();
                    self.values[value] = Some(b.emit_ids(inst.op, inst.ty, &args).id);
                }
                match self.terminator(&source.blocks[block].terminator) {
                    Terminator::Return(values) => returns.push((copy, values)),
                    terminator => b.terminate(terminator),
                }
                false
            });
            if work.len() == waiting {
                break;
            }
        }
        returns
    }

    fn terminator(&mut self, original: &Terminator) -> Terminator {
        let mut terminator = original.clone();
        terminator.values_mut().for_each(|value| *value = self.value(*value));
        if let (&[on], [_, _, ..]) = (terminator.operands(), terminator.edges())
            && let Some(bits) = self.b.expr(on).constant()
        {
            terminator = Terminator::Jump(terminator.edges()[terminator.taken(bits)].clone());
        }
        terminator.edges_mut().iter_mut().for_each(|edge| edge.to = self.block(edge.to));
        terminator
    }

    fn block(&mut self, block: Block) -> Block {
        *self.blocks[block].get_or_insert_with(|| {
            let (copy, data) = (self.b.add_block(), &self.source.blocks[block]);
            self.b.func_mut().blocks[copy].unroll = data.unroll;
            for &param in &data.params {
                self.values[param] = Some(self.b.add_param(copy, self.source[param].ty).id);
            }
            copy
        })
    }

    /// Leaves are copied when they are first used.
    fn value(&mut self, value: Value) -> Value {
        let slot = |id: SlotId| self.source.slots[id];
        *self.values[value].get_or_insert_with(|| match self.source[value].op {
            Op::Slot(id) => self.b.slot(slot(id).size, slot(id).align).id,
            op => self.b.leaf(op, self.source[value].ty).id,
        })
    }
}
