//! Measures the time and memory that translation takes as a kernel grows, and for given Kernel SPIR-V files.
//!
//! `cargo run --release -p clinker-translator --example scaling [FILE.spv...]`

use std::time::Instant;

use clinker_frontend::{Compiler, Features, Options};
use clinker_translator::abi::Launch;
use clinker_translator::{FloatControls, MathOptions, Module, Program, Target};

#[global_allocator]
static HEAP: peak_alloc::PeakAlloc = peak_alloc::PeakAlloc;

/// Statements that each stress another part of the translator. `N` stands for the repetition's number.
const SHAPES: [(&str, &str); 7] = [
    ("arithmetic", "x = rotate(x, 5u) + (y ^ N); y += x * x;"),
    ("branches", "if (p[N] > x) { p[N] = y; x++; } else if (x & N) y += p[x];"),
    ("loops", "for (uint i = 0; i < p[N]; i++) { if (p[i] == y) break; x += p[i]; }"),
    ("exits", "if (p[N] == x) goto end; p[N] = x++;"),
    ("tangles", "if (x & N) goto bN; aN: x += p[y]; bN: y += p[x]; if (y & 1) goto aN;"),
    ("arrays", "{ uint a[4] = {x, y, N}; a[x & 3] += p[N]; y = a[y & 3]; }"),
    ("calls", "x += as_uint(sin(as_float(y))); mix_in(&y, p[N]);"),
];

/// The least seconds of a few runs, and the peak MiB, to read the module and translate one kernel.
fn measure(spirv: &[u8], kernel: usize) -> Option<(String, f64, f64)> {
    let mut target = Target::default();
    (target.storage8, target.storage16, target.fused_fma, target.double) =
        (true, true, true, Some(FloatControls::default()));
    let (before, mut least, mut name) = (HEAP.current_usage(), f64::MAX, String::new());
    HEAP.reset_peak_usage();
    for _ in 0..3 {
        let start = Instant::now();
        let module = Module::new(spirv, MathOptions::default()).expect("a valid module");
        let program = Program::link(&[module], &target).expect("the module links");
        name = program.info().kernels.get(kernel)?.name.clone();
        program.translate(kernel, Launch::Plain).expect("the kernel translates");
        least = least.min(start.elapsed().as_secs_f64());
    }
    Some((name, least, (HEAP.peak_usage() - before) as f64 / f64::from(1 << 20)))
}

fn kernel_of(statement: &str, repetitions: usize) -> Vec<u8> {
    let body: String = (0..repetitions).map(|number| statement.replace('N', &number.to_string()) + "\n").collect();
    let source = format!(
        "void mix_in(uint *state, uint by) {{ *state = *state * 31 + by; }}
        kernel void k(global uint *p) {{ uint x = p[0], y = p[1]; {body} end: p[0] = x ^ y; }}"
    );
    let compiled =
        Compiler::find().expect("clang").compile(source.as_bytes(), &[], &Options::default(), &Features::all());
    compiled.expect("the kernel compiles").spirv
}

fn main() {
    let files: Vec<String> = std::env::args().skip(1).collect();
    for file in &files {
        let spirv = std::fs::read(file).expect("the file can be read");
        for (name, seconds, mebibytes) in (0..).map_while(|kernel| measure(&spirv, kernel)) {
            println!("{name:24} {seconds:6.3} s {mebibytes:6.1} MiB");
        }
    }
    for (shape, statement) in SHAPES.iter().filter(|_| files.is_empty()) {
        let [small, large] =
            [500, 5000].map(|repetitions| measure(&kernel_of(statement, repetitions), 0).expect("a kernel"));
        let (time, memory) = (large.1 / small.1, large.2 / small.2);
        println!("{shape:12} {:6.3} s {:6.1} MiB; a tenth of it takes 1/{time:.1} and 1/{memory:.1}", large.1, large.2);
    }
}
