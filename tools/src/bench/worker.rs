//! The child process that touches OpenCL. It prints one JSON value, last; a driver may print before it.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::applications::Answer;
use super::row::{APPLICATIONS, Row};
use super::workloads::Bench;
use crate::opencl::{Api, Queue};

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
    /// Without a row, the library's platforms are listed
    #[arg(long)]
    row: Option<Row>,
    #[arg(long, default_value_t)]
    platform: usize,
    /// Distinguishes the source that the build rows compile
    #[arg(long, default_value_t)]
    variant: u32,
    #[arg(long)]
    quick: bool,
    /// A library that was built for the row
    #[arg(long)]
    built: Option<PathBuf>,
    /// Do each part of the row this often, however long that takes
    #[arg(long)]
    rounds: Option<usize>,
}

/// A platform that has a device.
#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub index: usize,
    pub name: String,
    pub device: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let started = Instant::now();
    let api = Api::open(&arguments.library)?;
    let answer = if let Some(row) = arguments.row {
        let queue =
            Queue::new(api.devices(arguments.platform)?.into_iter().next().context("the platform has no device")?)?;
        let bench = Bench {
            startup: started.elapsed(),
            first_run: Cell::new(started.elapsed().as_secs_f64()),
            rounds: arguments.rounds,
            queue,
            quick: arguments.quick,
            variant: arguments.variant,
            library: arguments.built.clone(),
        };
        let measured = bench.measure(row)?;
        if APPLICATIONS.contains(&row) {
            let parts = measured.into_iter().map(|(_, part)| part).collect();
            serde_json::to_string(&Answer { run: bench.first_run.get(), parts })?
        } else {
            serde_json::to_string(&measured)?
        }
    } else {
        let mut platforms = Vec::new();
        for index in 0..api.platform_count()? {
            if let Some(device) = api.devices(index)?.into_iter().next() {
                platforms.push(Listed { index, name: api.platform_name(index)?, device: device.name });
            }
        }
        serde_json::to_string(&platforms)?
    };
    println!("\n{answer}");
    Ok(ExitCode::SUCCESS)
}

pub fn worker_command(library: &Path) -> Result<Command> {
    let mut command = Command::new(clinker_system::program()?);
    command.arg("bench-worker").arg(library).stdin(Stdio::null());
    Ok(command)
}

pub fn ask<T: DeserializeOwned>(worker: &mut Command) -> Result<T> {
    let output = worker.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", errors.trim().trim_start_matches("clinker: "), output.status);
    eprint!("{errors}");
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().rev().find_map(|line| serde_json::from_str(line).ok()).context("the measurement gave no answer")
}
