//! Removes the instructions and block parameters that no effect or branch depends on.
//! Requires: no mutable variables.
//! Ensures:  the blocks, their edges and the function's own parameters stay.

use index_vec::{IndexVec, index_vec};

use crate::ir::cfg::{Incoming, reverse_postorder};
use crate::ir::{Function, Value};

pub fn run(func: &mut Function) {
    let order = reverse_postorder(func);
    let incoming = Incoming::of(func, &order);
    let mut work: Vec<Value> = func.blocks[Function::ENTRY].params.to_vec();
    for data in order.iter().map(|&block| &func.blocks[block]) {
        work.extend(data.insts.iter().filter(|&&value| func[value].op.has_effect()));
        work.extend(data.terminator.operands());
    }
    let mut live: IndexVec<Value, bool> = index_vec![false; func.values.len()];
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut live[value], true) {
            work.extend(func[value].args.iter().chain(incoming.to(value)).filter(|&&used| !live[used]));
        }
    }
    for &block in &order {
        let mut terminator = std::mem::take(&mut func.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = func.blocks[edge.to].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live[param]));
        }
        func.blocks[block].terminator = terminator;
    }
    for &block in &order {
        func.blocks[block].params.retain(|&mut param| live[param]);
        func.blocks[block].insts.retain(|&value| live[value]);
    }
}
