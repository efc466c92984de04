//! The geometric means and the worst cases of groups of ratios.

use super::record::Record;
use super::row::{APPLICATIONS, KERNEL_SET, Row};
use super::samples::Kind;

/// Below this many seconds, a kernel's time is mostly that of starting and of timing it.
pub const SHORTEST_KERNEL: f64 = 15e-6;

/// Whether `record` is of a kernel that runs long enough on either platform to be judged.
pub fn is_long_kernel(record: &Record) -> bool {
    let longer = record.figure.as_ref().zip(record.ratio).map(|(figure, ratio)| figure.seconds / ratio.min(1.0));
    record.kind == Kind::Kernel && longer.is_some_and(|seconds| seconds > SHORTEST_KERNEL)
}

pub fn of_peer(records: &[Record], peer: &str) -> Vec<Record> {
    let compared = || records.iter().filter(|record| record.platform == peer && record.ratio.is_some());
    let lines_of = |rows: &[Row], kind: Kind| -> Vec<&Record> {
        let names: Vec<String> = rows.iter().map(|row| row.name()).collect();
        compared().filter(|record| record.kind == kind && names.iter().any(|name| name == record.whole())).collect()
    };
    let mut summaries = Vec::new();
    let kernel_set = lines_of(&KERNEL_SET, Kind::Steady);
    summaries.extend(mean("kernel-set", &kernel_set).filter(|_| kernel_set.len() == KERNEL_SET.len()));
    summaries.extend(both("round-trips", &lines_of(&[Row::RoundTrip, Row::MapTrip], Kind::Steady)));
    let each: Vec<_> =
        APPLICATIONS.iter().filter_map(|&row| mean(&row.name(), &lines_of(&[row], Kind::Steady))).collect();
    let of_all = both("applications", &Vec::from_iter(&each));
    summaries.extend(each.iter().cloned().chain(of_all));
    summaries.extend(both("long-kernels", &Vec::from_iter(compared().filter(|record| is_long_kernel(record)))));
    summaries.extend(both("first-runs", &lines_of(&APPLICATIONS, Kind::FirstRun)));
    summaries
}

fn mean(name: &str, lines: &[&Record]) -> Option<Record> {
    let logarithm = lines.iter().filter_map(|line| line.ratio).map(f64::ln).sum::<f64>() / lines.len() as f64;
    Some(summary(format!("{name}-mean"), lines.first()?, logarithm.exp(), format!("of {}", lines.len())))
}

fn both(name: &str, lines: &[&Record]) -> Vec<Record> {
    let ratios = lines.iter().filter_map(|&line| Some((line, line.ratio?)));
    let lowest = ratios.min_by(|first, second| first.1.total_cmp(&second.1));
    let lowest = lowest.map(|(line, ratio)| summary(format!("{name}-lowest"), line, ratio, line.row.clone()));
    mean(name, lines).into_iter().chain(lowest).filter(|_| lines.len() > 1).collect()
}

fn summary(row: String, like: &Record, ratio: f64, of: String) -> Record {
    Record { row, kind: Kind::Summary, figure: None, ratio: Some(ratio), of: Some(of), ..like.clone() }
}
