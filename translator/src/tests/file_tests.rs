//! The first function of each `filetests/NAME.ir` goes through the passes that the file names, and must then equal
//! `NAME.after`. Each `; callee` line starts another, which is called by its number from 0. A `; quirks:` line names the
//! driver's, and a `; tuning:` line sets budgets. Each `run` line is interpreted before and after.
//! `UPDATE_EXPECT=1` rewrites the `.after` files, for review.

use std::path::Path;

use crate::abi::{KernelInfo, Launch};
use crate::interpreter::Machine;
use crate::ir::parse::parse;
use crate::ir::{Function, Variables};
use crate::job::Job;
use crate::passes::*;
use crate::pipeline::{Kernel, PASSES};
use crate::verify::{Stage, verify};
use crate::{Target, Tuning};

fn run_pass(name: &str, kernel: &mut Kernel, callees: &[Function]) {
    let func = &mut kernel.func;
    match name {
        "clean-branches" => _ = clean_branches::run(func),
        "fold-values" => _ = fold_values::run(func, &Variables::default()),
        "promote-slots" => _ = promote_slots::run(func),
        "inline" => inline::run(func, |id| callees.get(id.index())),
        "share-calls" => *func = share_calls::run(func, |id| &callees[id.index()]).unwrap(),
        _ => (PASSES.iter().find(|pass| pass.name == name).expect("a pass's name").run)(kernel).unwrap(),
    }
}

/// `; run: ARGUMENTS -> WORDS` gives the function the address of a buffer, then the arguments. The buffer's words count
/// up from 1, and must start with `WORDS` afterwards.
fn check_runs(name: &str, text: &str, kernel: &Kernel, callees: &[Function]) {
    let numbers = |list: &str| list.split_whitespace().map(|number| number.parse().unwrap()).collect::<Vec<u64>>();
    let runs: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("; run:")?.split_once("->")).collect();
    assert!(!runs.is_empty(), "{name} has no run line");
    for (args, expected) in runs {
        let mut machine = Machine {
            callees: &|id| &callees[id.index()],
            variables: &Variables::default(),
            system_values: &kernel.parameters.system_values,
            group_count: 1,
            group_size: 1,
            buffers: vec![(1..=16_u32).flat_map(u32::to_le_bytes).collect()],
        };
        machine.run(&kernel.func, &[vec![1 << 32], numbers(args)].concat());
        let words = machine.buffers[0].as_chunks().0.iter().map(|&word| u64::from(u32::from_le_bytes(word)));
        assert_eq!(words.take(numbers(expected).len()).collect::<Vec<_>>(), numbers(expected), "{name} with{args}");
    }
}

#[test]
fn file_tests() {
    let folder = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests")).unwrap();
    let files: Vec<_> =
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "ir").collect();
    assert!(!files.is_empty());
    for path in files {
        let (name, text) = (path.display().to_string(), std::fs::read_to_string(&path).unwrap());
        let named = |key| text.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default().split_whitespace();
        let quirks = named("; quirks:").map(|name| name.parse().unwrap()).collect();
        let mut target = Target { quirks, tuning: Tuning::MANY_REGISTERS, ..Target::default() };
        for (budget, value) in named("; tuning:").map(|setting| setting.split_once('=').unwrap()) {
            *target.tuning.budgets().into_iter().find(|one| one.0 == budget).unwrap().1 = value.parse().unwrap();
        }
        target.features.int64 = target.tuning.indexed_addresses > 0;
        let (info, variables) = (KernelInfo::default(), Variables::default());
        let job = Job {
            kernel: &info,
            launch: Launch::Plain,
            aliasing: crate::abi::Aliasing::Absent,
            variables: &variables,
            target: &target,
        };
        let mut callees: Vec<Function> = text.split("\n; callee").map(parse).collect();
        let mut kernel = Kernel::new(callees.remove(0), &job);
        check_runs(&name, &text, &kernel, &callees);
        for pass in named("; passes:") {
            run_pass(pass, &mut kernel, &callees);
            verify(&kernel.func, Stage::Inlined).unwrap_or_else(|fault| panic!("{name} after {pass}: {fault}"));
            check_runs(&name, &text, &kernel, &callees);
        }
        expect_test::expect_file![path.with_extension("after")].assert_eq(&kernel.func.to_string());
    }
}

#[test]
fn the_verifier_names_each_fault() {
    for (stage, text, fault) in [
        (Stage::Read, "b0:\n%1 = add i32 i32:1, i64:1\nreturn", "cannot make i32"),
        (Stage::Read, "b0:\n%1 = add i32 %2, i32:1\n%2 = parameter.0 i32\nreturn", "not defined"),
        (Stage::Read, "b0:\nbranch bool:1, b1, b2\nb1:\n%1 = parameter.0 i32\njump b2\nb2:\nreturn %1", "not defined"),
        (Stage::Read, "b0:\njump b1(i64:1)\nb1(%1 i32):\nreturn", "do not match"),
        (Stage::Read, "b0:\njump b0", "entry block"),
        (Stage::Read, "b0:\nswitch i32:0, 1 b1, 1 b1, default b1\nb1:\nreturn", "distinct cases"),
        (Stage::Inlined, "b0:\n%1 = call.0 tuple\nreturn", "remains"),
        (Stage::Lowered, "b0:\n%1 = trunc i8 i32:1\nreturn", "remains"),
        (Stage::Structured, "b0:\nbranch bool:1, b1, b1\nb1:\nreturn", "no merge block"),
        (Stage::Structured, "b0 loop b2 b1:\nbranch bool:1, b1, b1\nb1:\nreturn\nb2:\nreturn", "no merge block"),
        (Stage::Structured, "b0:\njump b1\nb1:\njump b1", "not a loop"),
    ] {
        let found = verify(&parse(text), stage).unwrap_err();
        assert!(found.contains(fault), "`{found}` for\n{text}");
    }
}
