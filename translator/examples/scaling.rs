//! Measures the time and memory that translation takes as a kernel grows, and for given Kernel SPIR-V files.
//!
//! `cargo run --release -p clinker-translator --example scaling [FILE.spv...]`

use std::time::Instant;

use clinker_frontend::{Compiler, Features, Options};
use clinker_translator::abi::Launch;
use clinker_translator::{Fma, MathOptions, Module, Program, Target};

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

struct Cost {
    kernel: String,
    seconds: f64,
    mebibytes: f64,
}

/// The time and peak memory to read the module and translate one kernel, if it has that one.
fn measure(spirv: &[u8], kernel: usize) -> Option<Cost> {
    let mut target = Target::default();
    (target.features.storage8, target.features.storage16, target.features.int64) = (true, true, true);
    target.features.single.fma = Fma::Extended;
    target.features.double = Some(target.features.single);
    HEAP.reset_peak_usage();
    let (before, start) = (HEAP.current_usage(), Instant::now());
    let module = Module::new(spirv, MathOptions::default()).expect("a valid module");
    let program = Program::link(&[module], &target).expect("the module links");
    let name = program.info().kernels.get(kernel)?.name.clone();
    program.translate(kernel, Launch::Plain).expect("the kernel translates");
    let mebibytes = (HEAP.peak_usage() - before) as f64 / f64::from(1 << 20);
    Some(Cost { kernel: name, seconds: start.elapsed().as_secs_f64(), mebibytes })
}

/// The large kernel's cost, and how many times the small one's time and memory that is. Five small runs on each side of
/// the large one take about as long as it does, so a machine whose speed drifts treats both alike.
fn compare(small: &[u8], large: &[u8]) -> (Cost, f64, f64) {
    let mut costs: Vec<Cost> = (0..11).filter_map(|run| measure(if run == 5 { large } else { small }, 0)).collect();
    let large = costs.remove(5);
    let time = large.seconds * 10.0 / costs.iter().map(|cost| cost.seconds).sum::<f64>();
    let memory = large.mebibytes / costs[0].mebibytes;
    (large, time, memory)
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
        for Cost { kernel, seconds, mebibytes } in (0..).map_while(|kernel| measure(&spirv, kernel)) {
            println!("{kernel:24} {seconds:6.3} s {mebibytes:6.1} MiB");
        }
    }
    for (shape, statement) in SHAPES.iter().filter(|_| files.is_empty()) {
        let [small, large] = [500, 5000].map(|repetitions| kernel_of(statement, repetitions));
        let mut rounds = [(); 5].map(|()| compare(&small, &large));
        rounds.sort_by(|x, y| x.1.total_cmp(&y.1));
        let [(_, least, _), _, (Cost { seconds, mebibytes, .. }, time, memory), _, (_, most, _)] = rounds;
        println!(
            "{shape:12} {seconds:6.3} s {mebibytes:6.1} MiB; time {time:.1}x ({least:.1} to {most:.1}), memory {memory:.1}x"
        );
    }
}
