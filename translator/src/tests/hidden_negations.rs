//! Which negations the driver may see.

use super::module;
use crate::abi::{Launch, SystemValue};
use crate::{Program, Target};

#[test]
fn only_those_that_serve_as_an_index_or_a_count() {
    let source = "kernel void indexes(global float *p) {
                      float window[8], *last = window + 7;
                      for (int i = 0; i < 8; i++) window[i] = p[i];
                      for (int i = 0; i < 8; i++) p[i] = last[-i];
                  }
                  kernel void rotates(global uint *p, uint n) { *p = *p << n | *p >> -n; }
                  kernel void compares(global int *p, int n) { p[max(-n, 2)] = 1; }
                  kernel void stores_too(global int *p, int n) { p[-n] = 3 + -n; }";
    let modules = [module("the source", source, "")];
    let program = Program::link(&modules, &Target::default()).unwrap();
    let hides = |kernel| {
        let mut has_zero = false;
        let translated = program.translate_observed(kernel, Launch::Plain, &mut |_, _, parameters| {
            has_zero |= parameters.system_values.iter().any(|&(value, _)| value == SystemValue::Zero);
        });
        translated.map(|_| has_zero).unwrap()
    };
    assert_eq!([0, 1, 2, 3].map(hides), [false, false, true, true]);
}
