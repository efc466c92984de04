//! The cleaning passes, repeated until they find nothing more.

use crate::ir::{Function, Variables};
use crate::passes::{clean_branches, dce, fold_values, promote_slots};

/// Stopping early costs speed, never correctness.
const ROUNDS: usize = 12;

pub fn simplify(func: &mut Function, variables: &Variables) {
    for _ in 0..ROUNDS {
        if func.is_sparse() {
            func.compact();
        }
        let folded = fold_values::run(func, variables);
        dce::run(func);
        if !(clean_branches::run(func) | folded) {
            break;
        }
    }
}

/// Promoting one slot can free another, whose address it held.
pub fn simplify_and_promote(func: &mut Function, variables: &Variables) {
    simplify(func, variables);
    for _ in 0..ROUNDS {
        if !promote_slots::run(func) {
            break;
        }
        simplify(func, variables);
    }
}
