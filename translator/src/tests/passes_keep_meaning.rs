//! Whole kernels give the same output in the interpreter as they were read and after every pass.

use std::path::Path;

use crate::abi::{Aliasing, Launch, Variant};
use crate::ir::parse::parse;
use crate::{Features, FloatControls, Program, Quirk, Quirks, Target, Tuning};

const REPOSITORY_TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests");

fn check(name: &str, source: &str) {
    let options = source.lines().next().and_then(|line| line.strip_prefix("// options:")).expect("a line of options");
    let module = super::module(name, source, options);
    let floats = Some(FloatControls::default());
    let modest = Features { half: floats, double: floats, max_group_count: [4, 1, 1], ..Features::default() };
    let capable = Features {
        int64: true,
        storage8: true,
        storage16: true,
        local_views: true,
        narrow_local_views: true,
        float32_atomic_add: true,
        ..modest
    };
    // The interpreter has no sub-groups, which the one workaround needs.
    let quirks = Quirk::all().filter(|&quirk| quirk != Quirk::InactiveLoads).collect();
    let sharing = Tuning { inlined_size: 0, copied_size: 0, ..Tuning::default() };
    let indexing = Target {
        features: Features { largest_buffer: Some(1 << 32), ..capable.clone() },
        quirks: Quirks::default(),
        tuning: Tuning {
            indexed_addresses: 1,
            computed_bases: 1,
            expanded_instructions: 1024,
            free_divisors: 1,
            ..Tuning::default()
        },
    };
    let plain = Variant { launch: Launch::Plain, aliasing: Aliasing::Absent };
    for (target, variant) in [
        (indexing, plain),
        (Target { features: capable, quirks: Quirks::default(), tuning: Tuning::MANY_REGISTERS }, plain),
        (Target { features: modest, quirks, tuning: sharing }, Launch::General.into()),
    ] {
        let program = Program::link(std::slice::from_ref(&module), &target).unwrap();
        let expected = program.interpret_case(0);
        assert!(expected[960 * 4..].iter().all(|&byte| byte == 0), "{name} fails its own check");
        assert!(expected.iter().any(|&byte| byte != 0), "{name} has no output");
        let translated = program.translate_observed(0, variant, &mut |pass, func, parameters| {
            assert!(program.interpret(func, &parameters.system_values) == expected, "{name} differs after {pass}");
            assert_eq!(
                parse(&func.to_string()).to_string(),
                func.to_string(),
                "{name} reads back differently after {pass}"
            );
        });
        translated.unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn the_cases() {
    let files =
        std::fs::read_dir(Path::new(REPOSITORY_TESTS).join("cases")).unwrap().map(|entry| entry.unwrap().path());
    let cases: Vec<_> = files.filter(|path| path.extension().is_some_and(|extension| extension == "cl")).collect();
    assert!(!cases.is_empty());
    cases.iter().for_each(|path| check(&path.display().to_string(), &std::fs::read_to_string(path).unwrap()));
}

/// `RANDOM_KERNELS` sets how many.
#[test]
fn random_kernels() {
    for seed in 0..std::env::var("RANDOM_KERNELS").map_or(16, |count| count.parse().unwrap()) {
        check(&format!("the kernel of seed {seed}"), &clinker_generator::kernel::source(seed));
    }
}
