//! What is hidden from the driver, and what it may see.

use super::module;
use crate::abi::{Launch, SystemValue};
use crate::ir::Op;
use crate::{Program, Quirk, Target};

fn target() -> Target {
    let quirks = Quirk::all()
        .filter(|quirk| !matches!(quirk, Quirk::InactiveLoads | Quirk::DeepDivergence | Quirk::ValuesAfterLoops))
        .collect();
    let mut target = Target { quirks, ..Target::default() };
    (target.features.int64, target.features.single.preserve_specials) = (true, true);
    target
}

#[test]
fn only_a_negation_that_serves_as_an_index_or_a_count_is_seen() {
    let source = "kernel void indexes(global float *p) {
                      float window[8], *last = window + 7;
                      for (int i = 0; i < 8; i++) window[i] = p[i];
                      for (int i = 0; i < 8; i++) p[i] = last[-i];
                  }
                  kernel void rotates(global uint *p, uint n) { *p = *p << n | *p >> -n; }
                  kernel void compares(global int *p, int n) { p[max(-n, 2)] = 1; }
                  kernel void stores_too(global int *p, int n) { p[-n] = 3 + -n; }";
    let modules = [module("the source", source, "")];
    let program = Program::link(&modules, &target()).unwrap();
    let hides = |kernel| {
        let mut has_zero = false;
        let translated = program.translate_observed(kernel, Launch::Plain, &mut |_, _, parameters| {
            has_zero |= parameters.system_values.iter().any(|&(value, _)| value == SystemValue::Zero);
        });
        translated.map(|_| has_zero).unwrap()
    };
    assert_eq!([0, 1, 2, 3].map(hides), [false, false, true, true]);
}

#[test]
fn nothing_is_hidden_twice_and_a_loops_end_not_at_all() {
    let source = "kernel void compares(global long *p, long a, long b) { *p = a / 24 < b; }
                  kernel void counts(global int *p) { for (int i = 0; i * i < 16; i++) p[i] = 1; }";
    let program = Program::link(&[module("the source", source, "")], &target()).unwrap();
    let hidings = |kernel| {
        let mut count = 0;
        let translated = program.translate_observed(kernel, Launch::Plain, &mut |_, func, _| {
            count = func.instructions().filter(|&value| func[value].op == Op::Xor).count();
        });
        translated.map(|_| count).unwrap()
    };
    assert_eq!([0, 1].map(hidings), [1, 0]);
}
