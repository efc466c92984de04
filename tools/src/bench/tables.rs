//! The results in `clinker bench --json` as Markdown tables, beside the first peer.

use anyhow::Result;

use super::platforms::CLINKER;
use super::record::{Figure, Record};
use super::samples::Kind;
use super::{first_peer, summary};

/// A kernel is listed if its ratio is below this.
const SLOW: f64 = 0.8;

pub fn write(records: &[Record]) -> Result<String> {
    let peer = &first_peer(records)?.platform;
    let table = |title: &str, belongs: &dyn Fn(&Record) -> bool| {
        let line = |theirs: &Record| {
            let ours = records.iter().find(|ours| ours.platform == CLINKER && ours.row == theirs.row)?;
            let [first, second] = [ours, theirs].map(|record| record.figure.as_ref().map(Figure::text));
            let ratio = theirs.ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
            Some(format!("| `{}` | {} | {} | {ratio} |\n", theirs.row, first?, second.unwrap_or_default()))
        };
        let lines: String = of(records, peer).filter(|record| belongs(record)).filter_map(line).collect();
        (!lines.is_empty()).then(|| format!("| {title} | {CLINKER} | {peer} | Ratio |\n|---|--:|--:|--:|\n{lines}"))
    };
    let summary =
        |record: &Record| Some(format!("| `{}` | {} | {:.2} |\n", record.row, record.of.as_ref()?, record.ratio?));
    let summaries: String = of(records, peer).filter_map(summary).collect();
    let tables = [
        (!summaries.is_empty()).then(|| format!("| Summary | | Ratio |\n|---|---|--:|\n{summaries}")),
        table("Application", &|record| record.is_of_application() && record.kind != Kind::Kernel),
        table("Slow kernel", &|record| summary::is_long_kernel(record) && record.ratio < Some(SLOW)),
        table("Row", &|record| !record.is_of_application() && !matches!(record.kind, Kind::Kernel | Kind::Summary)),
    ];
    Ok(Vec::from_iter(tables.into_iter().flatten()).join("\n"))
}

fn of<'a>(records: &'a [Record], platform: &'a str) -> impl Iterator<Item = &'a Record> {
    records.iter().filter(move |record| record.platform == platform)
}
