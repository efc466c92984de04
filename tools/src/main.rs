//! The `clinker` command.

#![deny(unsafe_code)]

mod bench;
mod conformance;
mod libraries;
#[allow(unsafe_code)]
mod opencl;
mod run;
mod translate;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// OpenCL on any Vulkan device.
#[derive(Parser)]
#[command(name = "clinker", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an OpenCL program on Clinker, with nothing installed
    #[command(after_help = "Examples:\n  clinker run -- clinfo\n  clinker run -- python3 script.py")]
    Run(run::Arguments),
    /// Time Clinker beside every other OpenCL platform, checking each result
    #[command(after_help = "Examples:\n  clinker bench\n  clinker bench --platform clinker triad sgemm")]
    Bench(bench::Arguments),
    /// Turn OpenCL C or Kernel SPIR-V into Vulkan SPIR-V, with a JSON description of each kernel
    #[command(after_help = "Examples:\n  clinker translate blur.cl --options \"-DRADIUS=3\" --output shaders\n  \
                            clinker translate blur.spv --kernel blur --print-after all")]
    Translate(translate::Arguments),
    /// Run prebuilt programs of the Khronos CTS, and compare their results with a baseline
    #[command(after_help = "Examples:\n  clinker conformance cts/build --baseline tests/conformance/lavapipe.txt\n  \
                            clinker conformance cts/build events 'basic/vload_*' --deadline 60 --resume\n  \
                            clinker conformance --merge conformance-results/results.txt --baseline mine.txt\n\n\
                            Exits with 1 for an unexpected result, and with 3 if the deadline left tests to run.")]
    Conformance(conformance::Arguments),
    /// One measurement for `bench`, in a process of its own
    #[command(hide = true)]
    BenchWorker(bench::worker::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Run(arguments) => run::run(&arguments),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Translate(arguments) => translate::run(&arguments),
        Command::Conformance(arguments) => conformance::run(&arguments),
        Command::BenchWorker(arguments) => bench::worker::run(&arguments),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("clinker: {error:#}");
        ExitCode::FAILURE
    })
}
