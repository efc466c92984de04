//! Which shaders ask for `float`s to be rounded to nearest.

use spirv::ExecutionMode;

use super::module;
use crate::abi::Launch;
use crate::{Features, FloatControls, Program, Quirk, Target};

#[test]
fn a_driver_that_rounds_unasked_is_asked_only_for_wide_conversions() {
    let source = "kernel void divide(global float *p, int n) { *p /= n; }
                  kernel void from_long(global float *p, long n) { *p = n; }
                  kernel void from_double(global float *p, double x) { *p = x; }";
    let modules = [module("the source", source, "")];
    let single = FloatControls { round_to_nearest: true, ..FloatControls::default() };
    for (rounds_unasked, expected) in [(false, [true; 3]), (true, [false, true, true])] {
        let features = Features { int64: true, single, double: Some(single), ..Features::default() };
        let quirks = rounds_unasked.then_some(Quirk::SlowRoundingMode).into_iter().collect();
        let target = Target { features, quirks, ..Target::default() };
        let program = Program::link(&modules, &target).unwrap();
        let asks = |kernel| {
            let words = program.translate(kernel, Launch::Plain).unwrap().words;
            words.windows(2).any(|pair| pair == [ExecutionMode::RoundingModeRTE as u32, 32])
        };
        assert_eq!([0, 1, 2].map(asks), expected);
    }
}
