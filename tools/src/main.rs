//! The `clinker` command.

#![deny(unsafe_code)]

mod bench;
mod cache;
mod check;
mod conformance;
mod doctor;
mod install;
mod libraries;
mod manifest;
#[allow(unsafe_code)]
mod opencl;
mod run;
mod translate;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// OpenCL on any Vulkan device.
#[derive(Parser)]
#[command(
    name = "clinker",
    version,
    after_help = "Examples:\n  sudo clinker install\n  clinker doctor\n  clinker check\n  clinker run -- clinfo"
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Copy Clinker to its place, and register it beside the other OpenCL drivers
    #[command(after_help = "Examples:\n  sudo clinker install\n  clinker install --prefix ~/.local")]
    Install(install::Arguments),
    /// Remove what `install` put there, and nothing else
    #[command(after_help = "Examples:\n  sudo clinker uninstall\n  clinker uninstall --prefix ~/.local")]
    Uninstall(install::Arguments),
    /// Check the loaders, devices, registration, clang and cache, and say how to mend each fault
    #[command(after_help = "Examples:\n  clinker doctor\n  clinker doctor --json\n\nExits with 1 if there is a fault.")]
    Doctor(doctor::Arguments),
    /// Test the device's results for about two minutes, and cut each failure down to a small file
    #[command(
        after_help = "Examples:\n  clinker check\n  CLINKER_DEVICES=mali clinker check --seconds 1800 --seed 5000\n  \
                            clinker check kernels/17 'maths/float/*'\n\n\
                            Exits with 1 if a case fails. It sends nothing anywhere."
    )]
    Check(check::Arguments),
    /// Show or empty the cache of compiled kernels
    #[command(after_help = "Examples:\n  clinker cache\n  clinker cache --clear")]
    Cache(cache::Arguments),
    /// Run an OpenCL program on Clinker, with nothing installed
    #[command(after_help = "Examples:\n  clinker run -- clinfo\n  clinker run -- python3 script.py")]
    Run(run::Arguments),
    /// Time Clinker beside every other OpenCL platform, checking each result
    #[command(after_help = "Examples:\n  clinker bench\n  clinker bench --platform clinker triad sgemm\n  \
                            clinker bench -- python3 script.py")]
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
    /// Print a script that completes these commands in a shell
    #[command(after_help = "Examples:\n  source <(clinker completions bash)\n  \
                            clinker completions fish > ~/.config/fish/completions/clinker.fish")]
    Completions { shell: clap_complete::Shell },
    /// The checks of `doctor` that load drivers, in a process of their own
    #[command(hide = true)]
    DoctorWorker(doctor::worker::Arguments),
    /// The cases of `check`, in a process that the driver may take down
    #[command(hide = true)]
    CheckWorker(check::worker::Arguments),
    /// One measurement for `bench`, in a process of its own
    #[command(hide = true)]
    BenchWorker(bench::worker::Arguments),
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    // The generator would offer hidden commands too.
    let all = Arguments::command();
    let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
    let mut command = clap::Command::new("clinker").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
    // It would panic at a failed write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "clinker", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script)?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Install(arguments) => install::install(&arguments),
        Command::Uninstall(arguments) => install::uninstall(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::CheckWorker(arguments) => check::worker::run(&arguments),
        Command::Cache(arguments) => cache::run(&arguments),
        Command::Completions { shell } => print_completions(shell),
        Command::DoctorWorker(arguments) => doctor::worker::run(&arguments),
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
