//! The pure instructions seen so far, so that an equal one can share their result.
//!
//! One hash table would miss the cache at each instruction of a large function. So an instruction is filed under its
//! newest operand, which lies near it, and only the users of popular values go to a table.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::ir::{Block, Function, Inst, Value};

const FILED_PER_OPERAND: usize = 2;

pub struct Computed {
    by_operand: IndexVec<Value, SmallVec<[(Value, Block); FILED_PER_OPERAND]>>,
    others: FxHashMap<Inst, (Value, Block)>,
}

impl Computed {
    pub fn new(func: &Function) -> Self {
        Self { by_operand: index_vec![SmallVec::new(); func.values.len()], others: FxHashMap::default() }
    }

    /// The last instruction equal to `value`, if its block is `available`. Otherwise `value` takes its place.
    pub fn share(
        &mut self,
        func: &Function,
        value: Value,
        block: Block,
        available: impl Fn(Block) -> bool,
    ) -> Option<Value> {
        let inst = &func[value];
        let newest = inst.args.iter().max().and_then(|&operand| self.by_operand.get_mut(operand));
        let filed = newest.and_then(|filed| {
            let known = filed.iter().position(|&(other, _)| func[other] == *inst);
            if known.is_none() && filed.len() < FILED_PER_OPERAND {
                filed.push((value, block));
                return filed.last_mut();
            }
            Some(&mut filed[known?])
        });
        let last = filed.unwrap_or_else(|| self.others.entry(inst.clone()).or_insert((value, block)));
        if last.0 != value && available(last.1) {
            return Some(last.0);
        }
        *last = (value, block);
        None
    }
}
