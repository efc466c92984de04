//! Which objects a pointer may point into.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::cfg::{Incoming, reverse_postorder};
use crate::ir::{Function, Op, SlotId, Value, VariableId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Slot(SlotId),
    Variable(VariableId),
    Argument(u32),
    /// The address at this offset of the parameter block, such as one in a struct that is passed by value.
    Parameter(u32),
    PrintfBuffer,
    /// Loaded from memory or made from an integer: any object whose address has escaped.
    Unknown,
}

pub struct Origins<'f> {
    func: &'f Function,
    incoming: Incoming,
    known: FxHashMap<Value, Rc<[Origin]>>,
}

impl<'f> Origins<'f> {
    pub fn new(func: &'f Function) -> Self {
        Self { func, incoming: Incoming::of(func, &reverse_postorder(func)), known: FxHashMap::default() }
    }

    /// Never empty. Pointers that meet in a block parameter or a selection share one answer.
    pub fn of(&mut self, pointer: Value) -> Rc<[Origin]> {
        let mut origins = Vec::new();
        let mut visited = FxHashSet::default();
        let mut work = vec![pointer];
        while let Some(value) = work.pop() {
            let inst = &self.func[value];
            match inst.op {
                Op::Slot(id) => origins.push(Origin::Slot(id)),
                Op::Variable(id) => origins.push(Origin::Variable(id)),
                Op::Argument(index) => origins.push(Origin::Argument(index)),
                Op::PrintfBuffer => origins.push(Origin::PrintfBuffer),
                Op::Const(0) | Op::Undef => {}
                Op::Concat
                    if let [Op::Parameter(low), Op::Parameter(high)] = [0, 1].map(|at| self.func[inst.args[at]].op)
                        && high == low + 4 =>
                {
                    origins.push(Origin::Parameter(low));
                }
                _ if self.known.contains_key(&value) => origins.extend(self.known[&value].iter()),
                Op::PtrAdd | Op::Select | Op::Param if !visited.insert(value) => {}
                // An offset from null is an address in disguise.
                Op::PtrAdd if self.func.as_constant(inst.args[0]).is_none() => work.push(inst.args[0]),
                Op::Select => work.extend(&inst.args[1..]),
                Op::Param => work.extend(self.incoming.to(value)),
                _ => origins.push(Origin::Unknown),
            }
        }
        if origins.is_empty() {
            origins.push(Origin::Unknown);
        }
        origins.sort_unstable();
        origins.dedup();
        let origins: Rc<[Origin]> = origins.into();
        self.known.extend(visited.into_iter().map(|value| (value, origins.clone())));
        origins
    }

    /// The objects whose addresses are stored or computed with, so that a pointer of unknown origin may reach them.
    pub fn escaped(&mut self) -> Vec<Origin> {
        self.leaked(|op| matches!(op, Op::Eq | Op::ULt))
    }

    /// Those, and the ones whose addresses are compared.
    pub fn observed(&mut self) -> Vec<Origin> {
        self.leaked(|_| false)
    }

    fn leaked(&mut self, is_harmless: fn(Op) -> bool) -> Vec<Origin> {
        let mut escaped = Vec::new();
        let func = self.func;
        for inst in func.instructions().map(|value| &func[value]) {
            let leaked = match inst.op {
                op if is_harmless(op) => &[],
                Op::Select | Op::Load(_) => &[],
                Op::PtrAdd | Op::Store(_) | Op::Atomic(_) => &inst.args[1..],
                _ => &inst.args[..],
            };
            for &value in leaked.iter().filter(|&&value| func[value].ty == crate::ir::Ty::I64) {
                escaped.extend(self.of(value).iter().filter(|&&origin| origin != Origin::Unknown));
            }
        }
        escaped.sort_unstable();
        escaped.dedup();
        escaped
    }
}
