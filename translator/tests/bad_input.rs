//! What the translator refuses, and how: with an error that names the cause, and never with a panic.

use clinker_frontend::{Compiler, Features, Options};
use clinker_translator::abi::Launch;
use clinker_translator::{Error, FloatControls, MathOptions, Module, Program, Target};

fn compile(source: &str) -> Vec<u8> {
    let options = Options::parse("-cl-std=CL3.0").unwrap();
    Compiler::find().unwrap().compile(source.as_bytes(), &[], &options, &Features::all()).unwrap().spirv
}

fn translate(modules: &[&[u8]], target: &Target) -> Result<(), Error> {
    let modules = modules.iter().map(|bytes| Module::new(bytes, MathOptions::default()));
    let program = Program::link(&modules.collect::<Result<Vec<_>, _>>()?, target)?;
    (0..program.info().kernels.len()).try_for_each(|kernel| program.translate(kernel, Launch::General).map(drop))
}

fn refusal(source: &str) -> String {
    translate(&[&compile(source)], &Target::default()).unwrap_err().to_string()
}

#[test]
fn a_refusal_names_its_cause() {
    for (source, cause) in [
        ("int f(int n) { return n ? f(n - 1) : 0; } kernel void k(global int *p) { *p = f(*p); }", "`f` calls itself"),
        ("int missing(int); kernel void k(global int *p) { *p = missing(1); }", "`missing` is not defined"),
        ("extern constant int table[]; kernel void k(global int *p) { *p = table[1]; }", "`table` is not defined"),
        ("kernel void k(global double *p) { *p *= 3; }", "`double` on this device (in `k`)"),
        ("kernel void k(global int *p) { *p = sub_group_reduce_add(*p); }", "`sub_group_reduce_add` on this device"),
        ("kernel void k(global atomic_long *p) { atomic_fetch_add(p, 1); }", "64-bit atomics"),
        ("kernel void k(global int *p) { int a[1 << 20]; a[p[0]] = 1; *p = a[p[1]]; }", "bytes of private"),
    ] {
        let found = refusal(source);
        assert!(found.contains(cause), "`{found}` for {source}");
    }
}

#[test]
fn only_inline_functions_may_be_defined_twice() {
    let user = compile("int f(void); kernel void k(global int *p) { *p = f(); }");
    let (plain, inline) = (compile("int f(void) { return 1; }"), compile("inline int f(void) { return 1; }"));
    let mistyped = compile("int f(long x) { return x; }");
    let link =
        |others: &[&[u8]]| translate(&[&[&user[..]], others].concat(), &Target::default()).map_err(|e| e.to_string());
    assert_eq!(link(&[&inline, &inline, &plain]), Ok(()));
    assert!(link(&[&plain, &plain]).unwrap_err().contains("`f` is defined twice"));
    assert!(link(&[&mistyped]).unwrap_err().contains("do not match"));
}

#[test]
fn calls_with_barriers_that_multiply_out_are_refused_at_link_time() {
    let levels = (1..40).map(|level| format!("int f{level}(int x) {{ return f{0}(f{0}(x)); }}\n", level - 1));
    let source = format!(
        "int f0(int x) {{ barrier(CLK_LOCAL_MEM_FENCE); return x * x; }}\n{} kernel void k(global int *p) {{ *p = f39(*p); }}",
        levels.collect::<String>()
    );
    let module = Module::new(&compile(&source), MathOptions::default()).unwrap();
    assert!(matches!(Program::link(&[module], &Target::default()), Err(Error::Limit(_))));
}

#[test]
fn long_chains_and_deep_nests_fit_a_small_stack() {
    let chain: String =
        (1..2000).map(|level| format!("int f{level}(int x) {{ return f{}(x) ^ 1; }}\n", level - 1)).collect();
    let ladder: String = (0..3000).map(|step| format!("if (p[{step}]) goto end; p[{step}] = 1;\n")).collect();
    let loops = "for (int i = p[0]; i < p[1]; i++) if (p[i]) ".repeat(60);
    let spirv = compile(&format!(
        "int f0(int x) {{ return x; }} {chain} kernel void k(global int *p) {{ {loops} p[2]++; {ladder} end: *p = f1999(*p); }}"
    ));
    let small = std::thread::Builder::new().stack_size(256 << 10);
    assert_eq!(small.spawn(move || translate(&[&spirv], &Target::default())).unwrap().join().unwrap(), Ok(()));
    let too_deep = "for (int i = p[0]; i < p[1]; i++) ".repeat(70);
    let with_barrier = format!("kernel void k(global int *p) {{ {too_deep} barrier(CLK_GLOBAL_MEM_FENCE); }}");
    assert!(refusal(&with_barrier).contains("loops with barriers nest"));
}

const VARIED: &str = "
    typedef struct { char c; float4 v; long l[2]; } S;
    constant int table[3] = {1, 2, 3};
    constant int *constant last = table + 2;
    global atomic_int counter;
    S twice(S s) { s.v *= 2; return s; }
    kernel void k(global S *p, local short *l, S given, uchar3 u) {
        for (int i = get_global_id(0); i < *last; i++)
            switch (l[i]) { case 1: p[i] = twice(given); case 7: l[i] = convert_short_sat_rtp(p->v.y / p->v.x); }
        barrier(CLK_LOCAL_MEM_FENCE);
        vstore_half4(shuffle(p->v, (uint4)u.x), 0, (global half *)p);
        p->l[1] = mul_hi(p->l[0], (long)atomic_fetch_add(&counter, work_group_reduce_max(clz(u.y) + 1)));
        printf(\"%d\", sub_group_broadcast(p->c, 1));
    }";

fn capable() -> Target {
    let mut target = Target::default();
    (target.features.half, target.features.double, target.features.sub_group_size) =
        (Some(FloatControls::default()), Some(FloatControls::default()), Some(32));
    target
}

#[test]
fn every_truncation_is_refused_or_has_no_kernel() {
    let spirv = compile(VARIED);
    assert_eq!(translate(&[&spirv], &capable()), Ok(()));
    for length in 0..spirv.len() {
        let linked = Module::new(&spirv[..length], MathOptions::default())
            .and_then(|module| Program::link(&[module], &capable()));
        assert!(linked.is_err() || linked.unwrap().info().kernels.is_empty(), "{length} bytes were accepted");
    }
}

#[test]
fn either_byte_order_is_read() {
    let swapped: Vec<u8> = compile(VARIED).chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    assert_eq!(translate(&[&swapped], &capable()), Ok(()));
}

#[test]
fn a_changed_word_is_never_the_translators_fault() {
    let spirv = compile(VARIED);
    let mut refused = 0;
    for at in (20..spirv.len()).step_by(4) {
        for change in [1, 255, 250] {
            let mut changed = spirv.clone();
            changed[at] = changed[at].wrapping_add(change);
            match translate(&[&changed], &capable()) {
                Err(Error::Internal(fault)) => panic!("byte {at} plus {change}: {fault}"),
                outcome => refused += usize::from(outcome.is_err()),
            }
        }
    }
    assert!(refused > spirv.len() / 4, "only {refused} were refused");
}

#[test]
fn a_built_in_variable_must_hold_numbers() {
    let text = r#"OpCapability Addresses  OpCapability Kernel  OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k" %id  OpDecorate %id BuiltIn GlobalInvocationId
        %void = OpTypeVoid  %empty = OpTypeStruct  %pointer = OpTypePointer Input %empty  %type = OpTypeFunction %void
        %id = OpVariable %pointer Input
        %k = OpFunction %void None %type  %entry = OpLabel  %loaded = OpLoad %empty %id  OpReturn  OpFunctionEnd"#;
    let path = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("empty_built_in.spvasm");
    std::fs::write(&path, text).unwrap();
    let assembled = std::process::Command::new("spirv-as").arg(path).args(["-o", "-"]).output().expect("spirv-as runs");
    let found = translate(&[&assembled.stdout], &Target::default()).unwrap_err().to_string();
    assert!(found.contains("holds no number"), "{found}");
}

#[test]
fn without_sub_groups_their_fence_is_widened_and_their_barrier_refused() {
    let shader = |call: &str| {
        let module = Module::new(&compile(&format!("kernel void k() {{ {call}; }}")), MathOptions::default())?;
        Program::link(&[module], &Target::default())?.translate(0, Launch::Plain)
    };
    let fence = shader("atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_sub_group)");
    assert!(!fence.unwrap().uses_sub_groups);
    assert!(shader("sub_group_barrier(0)").unwrap_err().to_string().contains("a sub-group's barrier"));
}
