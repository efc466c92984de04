//! Addresses taken apart.

use smallvec::SmallVec;

use crate::ir::{Function, Op, Value};

/// The pointer without its last constant offset, and that offset.
pub fn split_constant(func: &Function, pointer: Value) -> (Value, i64) {
    let inst = &func[pointer];
    match (inst.op == Op::PtrAdd).then(|| func.as_constant(inst.args[1])).flatten() {
        Some(offset) => (inst.args[0], offset as i64),
        None => (pointer, 0),
    }
}

/// `root + Σ term × factor + constant`, in 64 bits.
pub struct Linear {
    pub root: Value,
    pub terms: SmallVec<[(Value, i64); 4]>,
    pub constant: i64,
}

impl Linear {
    /// How many instructions of one address are looked into.
    const BUDGET: u32 = 24;

    pub fn of(func: &Function, pointer: Value) -> Self {
        let mut linear = Self { root: pointer, terms: SmallVec::new(), constant: 0 };
        let mut work: SmallVec<[(Value, i64); 8]> = SmallVec::new();
        let mut budget = Self::BUDGET;
        while func[linear.root].op == Op::PtrAdd && budget > 0 {
            work.push((func[linear.root].args[1], 1));
            linear.root = func[linear.root].args[0];
            budget -= 1;
        }
        while let Some((value, factor)) = work.pop() {
            let inst = &func[value];
            let right = inst.args.get(1).and_then(|&right| func.as_constant(right));
            budget = budget.saturating_sub(1);
            match (inst.op, right) {
                (Op::Const(bits), _) => {
                    linear.constant = linear.constant.wrapping_add(factor.wrapping_mul(bits as i64))
                }
                _ if budget == 0 => linear.terms.push((value, factor)),
                (Op::Add, _) => work.extend([(inst.args[1], factor), (inst.args[0], factor)]),
                (Op::Mul, Some(by)) => work.push((inst.args[0], factor.wrapping_mul(by as i64))),
                (Op::Shl, Some(by @ 0..64)) => work.push((inst.args[0], factor << by)),
                _ => linear.terms.push((value, factor)),
            }
        }
        linear
    }
}
