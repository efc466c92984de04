//! What calls cost in code and in private memory.

use super::module;
use crate::abi::{Launch, Shader};
use crate::{Program, Target};

/// Also checks the kernel's output after the last pass.
fn shader(source: &str) -> Shader {
    let program = Program::link(&[module("the source", source, "")], &Target::default()).unwrap();
    let expected = program.interpret_case(0);
    assert!(expected.iter().any(|&byte| byte != 0));
    let translated = program.translate_observed(0, Launch::Plain, &mut |pass, func, parameters| {
        assert!(pass != "dce" || program.interpret(func, &parameters.system_values) == expected);
    });
    translated.unwrap()
}

/// Each level calls the next from ten places, with pointers of each kind.
fn tree(attribute: &str, depth: u32, before: &str) -> String {
    let head = |level| format!("{attribute} uint f{level}(uint x, global uint *in, uint *own)");
    let mut source = format!("{} {{ return in[x % 64] + own[x & 3]++; }}\n", head(0));
    for level in 1..=depth {
        let arm = |at: usize| {
            format!("case {at}: return f{}(x / 10 + {at}, in + 1, {}) ^ x;", level - 1, ["own", "a"][at % 2])
        };
        let arms: String = (0..10).map(arm).collect();
        source +=
            &format!("{} {{ uint a[4] = {{x, 1, *own, 3}}; switch (x % 10) {{ {arms} }} return 0; }}\n", head(level));
    }
    let call = format!("f{depth}(in[i], in, a)");
    source
        + &format!(
            "kernel void k(global uint *out, global uint *in) {{
        uint i = get_global_id(0), a[4] = {{0}};
        out[i] = {call}; {before} out[i + 64] = {call} + a[1]; }}"
        )
}

#[test]
fn a_call_tree_grows_with_its_source() {
    for (attribute, before) in [("__attribute__((noinline))", ""), ("", ""), ("", "barrier(CLK_GLOBAL_MEM_FENCE);")] {
        let [small, large] = [6, 12].map(|depth| shader(&tree(attribute, depth, before)).words.len());
        assert!(large < small * 5 / 2 && large < 200_000, "{small} and {large} words with `{attribute}{before}`");
    }
}

#[test]
fn a_small_noinline_function_costs_nothing() {
    assert_eq!(shader(&tree("__attribute__((noinline))", 1, "")), shader(&tree("", 1, "")));
}

#[test]
fn arrays_share_memory_unless_their_lives_overlap() {
    let fill = "for (int i = 0; i < 512; i++) a[i] = in[i] + x;";
    let head = format!(
        "uint f(global uint *in, uint x) {{ uint a[512]; {fill} return a[x % 512]; }}
        kernel void k(global uint *out, global uint *in) {{ uint x = in[1]; if (get_global_id(0)) return;"
    );
    let block = format!("{{ uint a[512]; {fill} x += a[x % 512]; }}");
    for (body, bytes) in [
        ("x += f(in, x);".repeat(40), 2048),
        (format!("for (int n = 0; n < in[1] % 2 + 2; n++) {{ {} }}", "x += f(in, x);".repeat(40)), 2048),
        (block.repeat(5), 2048),
        (format!("uint a[512]; {fill} x += f(in, x) + f(in, ~x); x += a[x % 512];"), 4096),
        (format!("uint a[512]; {fill} for (int n = 0; n < in[1] % 2 + 2; n++) {{ x += a[x % 512]; {block} }}"), 4096),
    ] {
        assert_eq!(shader(&format!("{head} {body} *out = x; }}")).private_bytes, bytes, "{body}");
    }
}
