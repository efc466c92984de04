//! Whole kernels give the same output in the interpreter as they were read and after every pass.

use std::path::Path;
use std::process::Command;

use super::interpreter::Machine;
use crate::abi::{Launch, SystemValue};
use crate::ir::Function;
use crate::ir::parse::parse;
use crate::{FloatControls, Program, Target};

const REPOSITORY_TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests");

/// Runs a kernel as `tests/cases/README.md` describes, and gives `out`.
fn interpret(program: &Program, func: &Function, system_values: &[(SystemValue, u32)]) -> Vec<u8> {
    let input = (0..1024_u32).flat_map(|index| index.wrapping_mul(2_654_435_761).to_le_bytes()).collect();
    let mut machine = Machine {
        callees: &|id| &program.functions[id].0,
        variables: &program.variables,
        system_values,
        group_count: 4,
        group_size: 16,
        buffers: vec![vec![0; 4096], input],
    };
    machine.load_variables();
    machine.run(func, &[]);
    machine.buffers.swap_remove(0)
}

fn check(name: &str, source: &str) {
    let options = source.lines().next().and_then(|line| line.strip_prefix("// options:")).expect("a line of options");
    let module = super::module(name, source, options);
    let floats = Some(FloatControls::default());
    let modest = Target { half: floats, double: floats, max_group_count: [4, 1, 1], ..Target::default() };
    let capable = Target { storage8: true, storage16: true, local_views: true, narrow_local_views: true, ..modest };
    for (target, launch) in [(capable, Launch::Plain), (modest, Launch::General)] {
        let program = Program::link(std::slice::from_ref(&module), &target).unwrap();
        let expected = interpret(&program, &program.entries[0], &[]);
        assert!(expected[960 * 4..].iter().all(|&byte| byte == 0), "{name} fails its own check");
        assert!(expected.iter().any(|&byte| byte != 0), "{name} has no output");
        let translated = program.translate_observed(0, launch, &mut |pass, func, parameters| {
            assert!(interpret(&program, func, &parameters.system_values) == expected, "{name} differs after {pass}");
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
        let generator = Path::new(REPOSITORY_TESTS).join("random_kernel.py");
        let source =
            Command::new("python3").arg(generator).arg(u32::to_string(&seed)).output().expect("python3 runs").stdout;
        check(&format!("the kernel of seed {seed}"), &String::from_utf8(source).unwrap());
    }
}
