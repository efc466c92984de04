//! `long long` has 128 bits, but must cost nothing where only 64 of them are used.

use clinker_frontend::{Compiler, Features, Options};
use clinker_translator::abi::Launch;
use clinker_translator::{MathOptions, Module, Program, Target};
use spirv::Op;

fn shader(expression: &str) -> Vec<u32> {
    let source = format!("kernel void k(global ulong *a, uint n) {{ ulong x = a[0]; a[1] = {expression}; }}");
    let compiled = Compiler::find().unwrap().compile(source.as_bytes(), &[], &Options::default(), &Features::all());
    let module = Module::new(&compiled.unwrap().spirv, MathOptions::default()).unwrap();
    let mut target = Target::default();
    target.features.int64 = true;
    Program::link(&[module], &target).unwrap().translate(0, Launch::Plain).unwrap().words
}

#[test]
fn a_truncated_result_gives_the_shader_that_long_does() {
    for expression in [
        "x * 6364136223846793005ULL + 1442695040888963407ULL",
        "(x ^ 0xff51afd7ed558ccdULL) >> 33",
        "x & (1ULL << (n & 63)) - 1",
        "x | 1ULL << x % 64",
        "x % 1000000007ULL",
        "x / 10ULL - 3LL",
        "x < 500ULL",
    ] {
        assert!(shader(expression) == shader(&expression.replace("LL", "L")), "{expression}");
    }
}

/// A count from 64 up must give 0, where `1UL << n` wraps round.
#[test]
fn an_unbounded_shift_costs_only_the_test_of_its_count() {
    let code_len = |words: Vec<u32>| words.iter().skip_while(|&&word| word != 5 << 16 | Op::Function as u32).count();
    assert!((1..=code_len(shader("n & 64 ? 0 : 1UL << n"))).contains(&code_len(shader("1ULL << n"))));
}
