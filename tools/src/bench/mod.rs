//! `clinker bench`: the same work on every OpenCL platform, side by side.
//!
//! Each measurement runs in a child process, so that no platform's threads, memory or crash disturbs another's.

mod applications;
mod chart;
mod clpeak;
mod platforms;
mod profile;
mod programs;
mod record;
mod report;
mod row;
mod runner;
mod samples;
mod summary;
mod tables;
#[allow(unsafe_code)]
mod vkfft;
pub mod worker;
mod workloads;
mod wrap;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::ValueEnum;

use platforms::Platform;
use record::{Figure, Record};
use report::Report;
use row::Row;
use runner::{Absent, Measured, Runner};
use samples::{Kind, Samples};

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
    /// Tell applications that every platform's vendor is Clinker, so that they choose the same kernels on each
    #[arg(long)]
    hide_vendor: bool,
    /// Print JSON, and the table to standard error
    #[arg(long)]
    json: bool,
    /// Measure nothing: print an SVG chart of the ratios in this file from --json
    #[arg(long, value_name = "FILE", exclusive = true)]
    chart: Option<PathBuf>,
    /// Measure nothing: print Markdown tables of this file from --json
    #[arg(long, value_name = "FILE", exclusive = true)]
    tables: Option<PathBuf>,
    /// Instead of any row, run this once on each platform, and compare its kernels and its calls
    #[arg(last = true, value_name = "PROGRAM", conflicts_with_all = ["rows", "quick"])]
    program: Vec<OsString>,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    if let Some(path) = arguments.chart.as_ref().or(arguments.tables.as_ref()) {
        let records = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        print!("{}", if arguments.chart.is_some() { chart::draw(&records) } else { tables::write(&records) }?);
        return Ok(ExitCode::SUCCESS);
    }
    let platforms = platforms::find(&arguments.platform)?;
    let mut report = Report::new(&platforms, arguments.json);
    if !arguments.program.is_empty() {
        wrap::compare(&arguments.program, &platforms, arguments.hide_vendor, &mut report);
        return report.finish("The program succeeded on each platform. Its results were not compared.");
    }
    let mut rows = arguments.rows.clone();
    if rows.is_empty() {
        rows.extend(Row::value_variants().iter().filter(|row| !(arguments.quick && row.is_foreign())));
    }
    report.begin();
    let (runner, mut measured) =
        (Runner::new(arguments.quick, arguments.hide_vendor), vec![Measured::new(); platforms.len()]);
    for &row in &rows {
        let measure = |(platform, known): (&Platform, &mut Measured)| {
            let is_wanted =
                !known.iter().any(|(done, _)| *done == row) && (platform.is_clinker() || !row.is_plain_vulkan());
            is_wanted.then(|| runner.measure(row, platform).map(|new| known.extend(new)).err()).flatten()
        };
        let problems: Vec<_> = platforms.iter().zip(&mut measured).map(measure).collect();
        for (at, (part, kind)) in parts(row, &measured).into_iter().enumerate() {
            let title = if part.is_empty() { row.name() } else { format!("{}/{part}", row.name()) };
            let scale = if kind == Kind::Steady { row.scale() } else { kind.scale() };
            let record = |index: usize| {
                let samples = of_row(&measured[index], row).find(|samples| samples.part == part);
                let (figure, problem) = (samples.map(|samples| Figure::new(samples, scale)), problems[index].as_ref());
                Record::new(&title, kind, &platforms[index], figure, problem.filter(|_| at == 0))
            };
            report.add((0..platforms.len()).map(record).collect());
        }
    }
    let but = if rows.iter().any(|row| row.clpeak_test().is_some()) { ", but for clpeak's," } else { "" };
    report.finish(&format!("All results{but} were checked and are right."))
}

fn read(path: &Path) -> Result<Vec<Record>> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

fn first_peer(records: &[Record]) -> Result<&Record> {
    records.iter().find(|record| record.ratio.is_some()).context("the results compare Clinker with no platform")
}

fn of_row(measured: &Measured, row: Row) -> impl Iterator<Item = &Samples> {
    measured.iter().filter(move |(done, _)| *done == row).map(|(_, samples)| samples)
}

/// The row's lines: those of the first platform that has any, or else one without a name.
fn parts(row: Row, measured: &[Measured]) -> Vec<(&str, Kind)> {
    let lines = |known| of_row(known, row).map(|samples| (samples.part.as_str(), samples.kind)).collect::<Vec<_>>();
    measured.iter().map(lines).find(|parts| !parts.is_empty()).unwrap_or(vec![("", Kind::Steady)])
}
