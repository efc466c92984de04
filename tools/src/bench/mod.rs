//! `clinker bench`: the same work on every OpenCL platform, side by side.
//!
//! Each measurement runs in a child process, so that no platform's threads, memory or crash disturbs another's.

mod chart;
mod programs;
mod row;
mod runner;
#[allow(unsafe_code)]
mod vkfft;
pub mod worker;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::libraries;
use crate::opencl::Api;
use row::{KERNEL_SET, Row, Samples};
use runner::{Absent, Measured, Runner, ask, worker_command};
use worker::{CLINKER, Platform};

const KERNEL_MEAN: &str = "kernel-set-mean";
const COLUMN_WIDTH: usize = 37;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rows to measure; all of them by default
    rows: Vec<Row>,
    /// Measure only platforms whose name contains this; may be repeated
    #[arg(short, long, value_name = "NAME")]
    platform: Vec<String>,
    /// Use tiny sizes and few samples: a check of the results, not a measurement. Applications run only if named
    #[arg(long)]
    quick: bool,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Measure nothing: print an SVG chart of the ratios in this file from --json
    #[arg(long, value_name = "FILE", exclusive = true)]
    chart: Option<PathBuf>,
}

/// One row on one platform, in the JSON. With no figure and no reason, the platform lacks the feature.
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
    /// What the row needs that is not installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    not_run: Option<String>,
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
    let mut rows = arguments.rows.clone();
    if rows.is_empty() {
        rows.extend(Row::value_variants().iter().filter(|row| !(arguments.quick && row.is_application())));
    }
    let peers = if platforms[0].is_clinker() { 1..platforms.len() } else { 0..0 };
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
    let mut measured = vec![Measured::new(); platforms.len()];
    let runner = Runner::new(arguments.quick);
    for &row in &rows {
        let mut problems = Vec::new();
        for (platform, known) in platforms.iter().zip(&mut measured) {
            let is_wanted =
                !known.iter().any(|(done, _)| *done == row) && (platform.is_clinker() || !row.is_plain_vulkan());
            problems
                .push(is_wanted.then(|| runner.measure(row, platform).map(|new| known.extend(new)).err()).flatten());
        }
        for part in parts(row, &measured) {
            let title = if part.is_empty() { row.name() } else { format!("{}/{part}", row.name()) };
            let record = |at: usize| {
                let problem = problems[at].as_ref();
                Record {
                    figure: find(&measured[at], row, part).map(|samples| figure(row, samples)),
                    ratio: mean_ratio(&[row], part, &measured[0], &measured[at]).filter(|_| peers.contains(&at)),
                    error: problem.filter(|error| !error.is::<Absent>()).map(|error| format!("{error:#}")),
                    not_run: problem.and_then(|error| error.downcast_ref()).map(Absent::to_string),
                    ..blank_record(&title, &platforms[at])
                }
            };
            let line: Vec<Record> = (0..platforms.len()).map(record).collect();
            show(&line);
            records.extend(line);
        }
    }
    let mut means: Vec<Record> = platforms.iter().map(|platform| blank_record(KERNEL_MEAN, platform)).collect();
    peers.clone().for_each(|peer| means[peer].ratio = mean_ratio(&KERNEL_SET, "", &measured[0], &measured[peer]));
    if means.iter().any(|mean| mean.ratio.is_some()) {
        show(&means);
        records.extend(means.into_iter().filter(|mean| mean.ratio.is_some()));
    }

    let describe = |record: &Record| Some(format!("{} on {}: {}", record.row, record.platform, record.error.as_ref()?));
    let failures: Vec<String> = records.iter().filter_map(describe).collect();
    if arguments.json {
        println!("{}", serde_json::to_string_pretty(&records)?);
    } else if failures.is_empty() {
        let but = if rows.iter().any(|row| row.clpeak_test().is_some()) { ", but for clpeak's," } else { "" };
        println!("\nAll results{but} were checked and are right.");
    }
    failures.iter().for_each(|failure| eprintln!("clinker: {failure}"));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn find<'a>(measured: &'a Measured, row: Row, part: &str) -> Option<&'a Samples> {
    measured.iter().find(|(done, samples)| *done == row && samples.part == part).map(|(_, samples)| samples)
}

/// The row's lines: those of the first platform that has any, or else one without a name.
fn parts(row: Row, measured: &[Measured]) -> Vec<&str> {
    let of_row = measured.iter().map(|known| known.iter().filter(|(done, _)| *done == row));
    let mut lists = of_row.map(|parts| parts.map(|(_, samples)| samples.part.as_str()).collect::<Vec<_>>());
    lists.find(|parts| !parts.is_empty()).unwrap_or(vec![""])
}

/// The geometric mean of our speed over theirs, if both have all the rows.
fn mean_ratio(rows: &[Row], part: &str, ours: &Measured, theirs: &Measured) -> Option<f64> {
    let time = |measured, row| Some(find(measured, row, part)?.quantile(0.5));
    let ratios = rows.iter().map(|&row| Some(time(theirs, row)? / time(ours, row)?));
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
        platforms.extend(others.into_iter().filter(|other| !other.is_clinker() && wanted(&other.name)));
    }
    ensure!(!platforms.is_empty(), "no platform with a device matches `{}`", filters.join("` or `"));
    Ok(platforms)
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
    let Some(Figure { median, quartiles, unit, size, samples }) = &record.figure else {
        return match (&record.error, &record.not_run) {
            (Some(_), _) => "failed".into(),
            (_, Some(reason)) => format!("not run: {reason}"),
            _ if record.row == KERNEL_MEAN => String::new(),
            _ => "absent".into(),
        };
    };
    let spread = 50.0 * (quartiles[1] - quartiles[0]).abs() / median;
    let spread = if *samples > 1 { format!(" ±{spread:.0}%") } else { String::new() };
    let decimals = (2.0 - median.log10().floor()).clamp(0.0, 4.0) as usize;
    let size = if size.is_empty() { String::new() } else { format!(" ({size})") };
    format!("{median:.decimals$} {unit}{spread}{size}")
}

fn print_line(title: &str, cells: impl Iterator<Item = String>) {
    let cells: String = cells.map(|cell| format!("  {cell:COLUMN_WIDTH$}")).collect();
    println!("{title:24}{}", cells.trim_end());
}
