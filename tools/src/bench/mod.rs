//! `clinker bench`: the same work on every OpenCL platform, side by side.
//!
//! Each measurement runs in a child process, so that no platform's threads, memory or crash disturbs another's.

mod row;
pub mod worker;
mod workloads;

use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::libraries;
use crate::opencl::Api;
use row::{Row, Samples};
use worker::Platform;

const CLINKER: &str = "Clinker";
const COLUMN_WIDTH: usize = 37;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rows to measure; all of them by default
    rows: Vec<Row>,
    /// Measure only platforms whose name contains this; may be repeated
    #[arg(short, long, value_name = "NAME")]
    platform: Vec<String>,
    /// Use tiny sizes and few samples: a check of the results, not a measurement
    #[arg(long)]
    quick: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let platforms = find_platforms(&arguments.platform)?;
    let rows = if arguments.rows.is_empty() { Row::value_variants() } else { &arguments.rows };
    let peers = if platforms[0].name == CLINKER { 1..platforms.len() } else { 0..0 };
    if !arguments.json {
        platforms.iter().for_each(|platform| println!("{}: {}", platform.name, platform.device));
        let ratio_note = if peers.is_empty() { "" } else { " A ratio above 1 means that Clinker is faster." };
        println!("\nMedians, with half the interquartile range.{ratio_note}\n");
        let ratios = platforms[peers.clone()].iter().map(|peer| format!("ratio to {}", peer.name));
        print_line("", platforms.iter().map(|platform| platform.name.clone()).chain(ratios));
    }

    let mut records = Vec::new();
    let mut failures = Vec::new();
    for &row in rows {
        let mut results = Vec::new();
        for platform in &platforms {
            let outcome = measure(row, platform, arguments.quick);
            records.push(record(row, platform, &outcome));
            failures
                .extend(outcome.as_ref().err().map(|error| format!("{} on {}: {error:#}", row.name(), platform.name)));
            results.push(outcome.ok());
        }
        if !arguments.json {
            let cells =
                results.iter().map(|samples| samples.as_ref().map_or("failed".into(), |samples| cell(row, samples)));
            let ratios = results[peers.clone()].iter().map(|peer| match (&results[0], peer) {
                (Some(ours), Some(peer)) => format!("{:.2}", peer.quantile(0.5) / ours.quantile(0.5)),
                _ => "-".into(),
            });
            print_line(&row.name(), cells.chain(ratios));
        }
    }
    if arguments.json {
        println!("{:#}", json!(records));
    } else if failures.is_empty() {
        println!("\nAll results were checked and are right.");
    }
    failures.iter().for_each(|failure| eprintln!("clinker: {failure}"));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The Clinker beside this program, then what the loader offers, less any installed Clinker.
fn find_platforms(filters: &[String]) -> Result<Vec<Platform>> {
    let wanted = |name: &str| {
        filters.is_empty() || filters.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
    };
    let mut platforms: Vec<Platform> = Vec::new();
    if wanted(CLINKER) {
        platforms = ask(&mut worker_command(&libraries::clinker()?)?)?;
        ensure!(!platforms.is_empty(), "Clinker found no usable Vulkan device; CLINKER_LOG=1 shows why");
    }
    let loader = Path::new(libraries::LOADER);
    if Api::open(loader).is_ok() {
        let others: Vec<Platform> = ask(&mut worker_command(loader)?)?;
        platforms.extend(others.into_iter().filter(|other| other.name != CLINKER && wanted(&other.name)));
    }
    ensure!(!platforms.is_empty(), "no platform with a device matches `{}`", filters.join("` or `"));
    Ok(platforms)
}

fn measure(row: Row, platform: &Platform, quick: bool) -> Result<Samples> {
    let new_variant = || RandomState::new().hash_one(()) as u32 >> 2;
    let shared_variant = new_variant();
    let run_once = || -> Result<Samples> {
        let variant = if row == Row::BuildCold { new_variant() } else { shared_variant };
        let mut command = worker_command(&platform.library)?;
        command.args([
            "--row",
            &row.name(),
            "--platform",
            &platform.index.to_string(),
            "--variant",
            &variant.to_string(),
        ]);
        ask(command.args(quick.then_some("--quick")))
    };
    let mut samples = run_once()?;
    if row.needs_process_per_sample() {
        // The first process only loads the files and fills the caches.
        samples.seconds.clear();
        for _ in 0..if quick { 1 } else { 5 } {
            samples.seconds.extend(run_once()?.seconds);
        }
    }
    Ok(samples)
}

fn worker_command(library: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg("bench-worker").arg(library).stdin(Stdio::null());
    Ok(command)
}

fn ask<T: DeserializeOwned>(worker: &mut Command) -> Result<T> {
    let output = worker.output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} ({})", errors.trim().trim_start_matches("clinker: "), output.status);
    eprint!("{errors}");
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().rev().find_map(|line| serde_json::from_str(line).ok()).context("the measurement gave no answer")
}

fn record(row: Row, platform: &Platform, outcome: &Result<Samples>) -> serde_json::Value {
    let mut record = json!({ "row": row.name(), "platform": platform.name, "device": platform.device });
    match outcome {
        Ok(samples) => {
            let (median, unit) = row.figure(samples.quantile(0.5));
            record["median"] = json!(median);
            record["quartiles"] = json!([0.25, 0.75].map(|share| row.figure(samples.quantile(share)).0));
            record["unit"] = json!(unit);
            record["size"] = json!(samples.size);
            record["samples"] = json!(samples.seconds.len());
        }
        Err(error) => record["error"] = json!(format!("{error:#}")),
    }
    record
}

fn cell(row: Row, samples: &Samples) -> String {
    let median = samples.quantile(0.5);
    let (figure, unit) = row.figure(median);
    let spread = 50.0 * (samples.quantile(0.75) - samples.quantile(0.25)) / median;
    let decimals = (2.0 - figure.log10().floor()).clamp(0.0, 4.0) as usize;
    let size = if samples.size.is_empty() { String::new() } else { format!(" ({})", samples.size) };
    format!("{figure:.decimals$} {unit} ±{spread:.0}%{size}")
}

fn print_line(title: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!("  {cell:COLUMN_WIDTH$}")).collect();
    println!("{title:18}{}", cells.trim_end());
}
