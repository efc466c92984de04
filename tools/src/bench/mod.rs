//! `clinker bench`: the same work on every OpenCL platform, side by side.
//!
//! Each measurement runs in a child process, so that no platform's threads, memory or crash disturbs another's.

mod chart;
mod row;
pub mod worker;
mod workloads;

use std::collections::HashMap;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::libraries;
use crate::opencl::Api;
use row::{KERNEL_SET, Row, Samples};
use worker::Platform;

const CLINKER: &str = "Clinker";
const KERNEL_MEAN: &str = "kernel-set-mean";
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
    /// Measure nothing: print an SVG chart of the ratios in this file from --json
    #[arg(long, value_name = "FILE", exclusive = true)]
    chart: Option<PathBuf>,
}

/// One row on one platform, in the JSON. With neither a figure nor an error, the platform lacks the feature.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    row: String,
    platform: String,
    device: String,
    #[serde(flatten)]
    figure: Option<Figure>,
    /// Clinker's speed as a multiple of this platform's.
    #[serde(skip_serializing_if = "Option::is_none")]
    ratio: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Figure {
    median: f64,
    quartiles: [f64; 2],
    unit: String,
    size: String,
    samples: usize,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(path) = &arguments.chart {
        let read = || Ok::<Vec<Record>, anyhow::Error>(serde_json::from_slice(&fs::read(path)?)?);
        print!("{}", chart::draw(&read().with_context(|| format!("cannot read {}", path.display()))?)?);
        return Ok(ExitCode::SUCCESS);
    }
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
    let show = |line: &[Record]| {
        if !arguments.json {
            let ratios =
                line[peers.clone()].iter().map(|peer| peer.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}")));
            print_line(&line[0].row, line.iter().map(cell).chain(ratios));
        }
    };

    let mut records: Vec<Record> = Vec::new();
    let mut measured = vec![HashMap::new(); platforms.len()];
    for &row in rows {
        let mut line = Vec::new();
        for (platform, known) in platforms.iter().zip(&mut measured) {
            let mut record = blank_record(&row.name(), platform);
            if !known.contains_key(&row) && (row != Row::VulkanWait || platform.name == CLINKER) {
                match measure(row, platform, arguments.quick) {
                    Ok(samples) => known.extend(samples),
                    Err(error) => record.error = Some(format!("{error:#}")),
                }
            }
            line.push(Record { figure: known.get(&row).map(|samples| figure(row, samples)), ..record });
        }
        peers.clone().for_each(|peer| line[peer].ratio = mean_ratio(&[row], &measured[0], &measured[peer]));
        show(&line);
        records.extend(line);
    }
    let mut means: Vec<Record> = platforms.iter().map(|platform| blank_record(KERNEL_MEAN, platform)).collect();
    peers.clone().for_each(|peer| means[peer].ratio = mean_ratio(&KERNEL_SET, &measured[0], &measured[peer]));
    if means.iter().any(|mean| mean.ratio.is_some()) {
        show(&means);
        records.extend(means.into_iter().filter(|mean| mean.ratio.is_some()));
    }

    let describe = |record: &Record| Some(format!("{} on {}: {}", record.row, record.platform, record.error.as_ref()?));
    let failures: Vec<String> = records.iter().filter_map(describe).collect();
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&records)?);
    } else if failures.is_empty() {
        println!("\nAll results were checked and are right.");
    }
    failures.iter().for_each(|failure| eprintln!("clinker: {failure}"));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The geometric mean of our speed over theirs, if both have all the rows.
fn mean_ratio(rows: &[Row], ours: &HashMap<Row, Samples>, theirs: &HashMap<Row, Samples>) -> Option<f64> {
    let ratios = rows.iter().map(|row| Some(theirs.get(row)?.quantile(0.5) / ours.get(row)?.quantile(0.5)));
    Some(ratios.product::<Option<f64>>()?.powf(1.0 / rows.len() as f64))
}

/// The Clinker beside this program, then what the loader offers, less any installed Clinker.
fn find_platforms(filters: &[String]) -> Result<Vec<Platform>> {
    let wanted = |name: &str| {
        filters.is_empty() || filters.iter().any(|part| name.to_lowercase().contains(&part.to_lowercase()))
    };
    let mut platforms: Vec<Platform> = Vec::new();
    if wanted(CLINKER) {
        platforms = ask(&mut worker_command(&libraries::clinker()?)?)?;
        ensure!(!platforms.is_empty(), "Clinker found no usable Vulkan device; `clinker doctor` says why");
    }
    let loader = Path::new(libraries::LOADER);
    if Api::open(loader).is_ok() {
        let others: Vec<Platform> = ask(&mut worker_command(loader)?)?;
        platforms.extend(others.into_iter().filter(|other| other.name != CLINKER && wanted(&other.name)));
    }
    ensure!(!platforms.is_empty(), "no platform with a device matches `{}`", filters.join("` or `"));
    Ok(platforms)
}

fn measure(row: Row, platform: &Platform, quick: bool) -> Result<Vec<(Row, Samples)>> {
    let new_variant = || RandomState::new().hash_one(()) as u32 >> 2;
    let shared_variant = new_variant();
    let run_once = || -> Result<Vec<(Row, Samples)>> {
        let variant = if row.needs_new_source() { new_variant() } else { shared_variant };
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
    let mut rows = run_once()?;
    if row.needs_process_per_sample() {
        // The first process only loads the files and fills the caches.
        rows.iter_mut().for_each(|(_, samples)| samples.seconds.clear());
        for _ in 0..if quick { 1 } else { 5 } {
            rows.iter_mut().zip(run_once()?).for_each(|((_, samples), (_, more))| samples.seconds.extend(more.seconds));
        }
    }
    Ok(rows)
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

fn blank_record(row: &str, platform: &Platform) -> Record {
    Record { row: row.into(), platform: platform.name.clone(), device: platform.device.clone(), ..Record::default() }
}

fn figure(row: Row, samples: &Samples) -> Figure {
    let (median, unit) = row.figure(samples.quantile(0.5));
    let quartiles = [0.25, 0.75].map(|share| row.figure(samples.quantile(share)).0);
    Figure { median, quartiles, unit: unit.into(), size: samples.size.clone(), samples: samples.seconds.len() }
}

fn cell(record: &Record) -> String {
    let Some(Figure { median, quartiles, unit, size, .. }) = &record.figure else {
        return match record.error {
            Some(_) => "failed".into(),
            None if record.row == KERNEL_MEAN => String::new(),
            None => "absent".into(),
        };
    };
    let spread = 50.0 * (quartiles[1] - quartiles[0]).abs() / median;
    let decimals = (2.0 - median.log10().floor()).clamp(0.0, 4.0) as usize;
    let size = if size.is_empty() { String::new() } else { format!(" ({size})") };
    format!("{median:.decimals$} {unit} ±{spread:.0}%{size}")
}

fn print_line(title: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!("  {cell:COLUMN_WIDTH$}")).collect();
    println!("{title:18}{}", cells.trim_end());
}
