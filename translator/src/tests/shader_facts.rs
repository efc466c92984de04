//! What a shader tells the runtime, and which of the faster forms it takes.

use super::module;
use crate::abi::{Aliasing, Launch, Shader, Variant};
use crate::{Features, Program, Target, Tuning};

fn shader(body: &str, target: &Target, aliasing: Aliasing) -> Shader {
    let source = format!("kernel void k(global int *p, global int *q, int n) {{ int x = *p; {body}; *p = x; }}");
    let program = Program::link(&[module(body, &source, "")], target).unwrap();
    program.translate(0, Variant { launch: Launch::Plain, aliasing }).unwrap()
}

#[test]
fn a_loop_that_memory_steers_is_told_from_one_that_the_arguments_do() {
    for (body, expected) in [
        ("if (x > 0) q[x] = 1", false),
        ("for (int i = 0; i < n; i++) x = x * x + q[i]", false),
        ("for (int i = 0; i < *q; i++) x = x * x + i", true),
        ("for (int i = n; i != 0; i = q[i]) x++", true),
        ("if (*q) for (int i = 0; i < n; i++) x = x * x + i", true),
        ("while (atomic_inc(q) < n) x++", true),
    ] {
        assert_eq!(shader(body, &Target::default(), Aliasing::Absent).loops_on_memory, expected, "{body}");
    }
}

#[test]
fn a_swap_loop_becomes_the_devices_addition() {
    let body = "do x = *(volatile global int *)q; while (atomic_cmpxchg(q, x, as_int(as_float(x) + n)) != x)";
    for float32_atomic_add in [false, true] {
        let target = Target { features: Features { float32_atomic_add, ..Features::default() }, ..Target::default() };
        assert_eq!(shader(body, &target, Aliasing::Possible).loops_on_memory, !float32_atomic_add);
    }
}

#[test]
fn a_tuning_takes_the_trust_in_separate_arguments_away() {
    for separate_arguments in [0, 1] {
        let target = Target { tuning: Tuning { separate_arguments, ..Tuning::default() }, ..Target::default() };
        let [cautious, trusting] = [Aliasing::Possible, Aliasing::Absent]
            .map(|aliasing| shader("for (int i = 0; i < n; i++) p[1] += q[i]", &target, aliasing).words);
        assert_eq!(cautious == trusting, separate_arguments == 0);
    }
}
