//! Replaces calls by copies of their callees, leaving out the branches that constant arguments rule out.
//! Requires: callees take and return the types that their callers expect.
//! Ensures:  no calls but those for which no callee is given, and those that the callees have.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use crate::ir::cfg::reverse_postorder;
use crate::ir::{Block, Builder, Edge, Function, FunctionId, Lanes, Op, Slot, Terminator, Ty, Value};

pub fn run<'c>(func: &mut Function, callee: impl Fn(FunctionId) -> Option<&'c Function>) {
    let mut next_call = numbered_calls(func);
    let mut results: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    func.rewrite(|b, _, inst| match inst.op {
        Op::Call(id) => {
            let (source, tuple) = (callee(id)?, b.func_mut().create(Op::Undef, Ty::Tuple, &[]));
            let own_range = u32::from(source.slots.iter().any(|slot| slot.size > 0));
            let calls = (next_call, next_call + numbered_calls(source).max(own_range));
            next_call = calls.1;
            results.insert(tuple, Copier::new(b, source, calls).copy_body(&inst.args));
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

/// The first number that no slot's [`Slot::calls`] has.
fn numbered_calls(func: &Function) -> u32 {
    func.slots.iter().filter(|slot| slot.calls != Slot::THROUGHOUT).map(|slot| slot.calls.1).max().unwrap_or(0)
}

struct Copier<'a> {
    /// The range of the call.
    calls: (u32, u32),
    b: &'a Builder,
    source: &'a Function,
    values: IndexVec<Value, Option<Value>>,
    blocks: IndexVec<Block, Option<Block>>,
}

impl<'a> Copier<'a> {
    fn new(b: &'a Builder, source: &'a Function, calls: (u32, u32)) -> Self {
        Self {
            calls,
            b,
            source,
            values: index_vec![None; source.values.len()],
            blocks: index_vec![None; source.blocks.len()],
        }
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
        *self.values[value].get_or_insert_with(|| match self.source[value].op {
            Op::Slot(id) => {
                let (slot, first) = (self.source.slots[id], self.calls.0);
                let calls = match slot.calls {
                    Slot::THROUGHOUT => self.calls,
                    (start, end) => (first + start, first + end),
                };
                let copy = self.b.func_mut().slots.push(Slot { calls, ..slot });
                self.b.leaf(Op::Slot(copy), Ty::I64).id
            }
            op => self.b.leaf(op, self.source[value].ty).id,
        })
    }
}
