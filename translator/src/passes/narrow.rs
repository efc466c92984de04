//! Computes in 32 bits what is 64 bits wide but never has its high half used: `size_t` indices that end in an `int`, and
//! pointers into local and private memory.
//! Requires: memory lowered.
//! Ensures:  the function's own parameters keep their types.

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::{Incoming, reverse_postorder};
use crate::ir::{Block, Function, Inst, Lanes, Op, Ty, Value};

/// Whether the low half of the result depends only on the low halves of the operands.
fn works_on_halves(func: &Function, inst: &Inst) -> bool {
    inst.ty == Ty::I64
        && match inst.op {
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::Select | Op::Param => true,
            Op::Shl => func.as_constant(inst.args[1]).is_some_and(|count| count < 32),
            _ => false,
        }
}

pub fn run(func: &mut Function) {
    let order = reverse_postorder(func);
    let narrowed = find_narrow(func, &order);
    if !narrowed.iter().any(|&narrow| narrow) {
        return;
    }
    let params = order.iter().flat_map(|&block| func.blocks[block].params.clone());
    for param in params.filter(|&param| narrowed[param]).collect::<Vec<_>>() {
        func.values[param].ty = Ty::I32;
    }
    func.rewrite(|b, value, inst| {
        let low = |&id: &Value| if b.expr(id).ty() == Ty::I64 { b.expr(id).to(Ty::I32).id } else { id };
        match inst.op {
            Op::Trunc => Some(b.expr(inst.args[0]).to(inst.ty)),
            op => narrowed[value].then(|| b.emit_ids(op, Ty::I32, &inst.args.iter().map(low).collect::<Lanes>())),
        }
    });
    for block in order {
        let mut terminator = func.take_terminator(block);
        for edge in terminator.edges_mut() {
            for (index, arg) in edge.args.iter_mut().enumerate() {
                if func[*arg].ty != func[func.blocks[edge.to].params[index]].ty {
                    *arg = func.append(block, Op::Trunc, Ty::I32, &[*arg]);
                }
            }
        }
        func.blocks[block].terminator = terminator;
    }
}

fn find_narrow(func: &Function, order: &[Block]) -> IndexVec<Value, bool> {
    let incoming = Incoming::of(func, order);
    let mut narrowed: IndexVec<Value, bool> = index_vec![false; func.values.len()];
    let mut wanted_whole: Vec<Value> = func.blocks[Function::ENTRY].params.to_vec();
    for data in order.iter().map(|&block| &func.blocks[block]) {
        for &value in data.params.iter().chain(&data.insts) {
            narrowed[value] = works_on_halves(func, &func[value]);
            if !narrowed[value] && func[value].op != Op::Trunc {
                wanted_whole.extend(&func[value].args);
            }
        }
        wanted_whole.extend(data.terminator.operands());
    }
    while let Some(value) = wanted_whole.pop() {
        if std::mem::take(&mut narrowed[value]) {
            wanted_whole.extend(func[value].args.iter().chain(incoming.to(value)));
        }
    }
    narrowed
}
