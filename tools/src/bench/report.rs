//! The lines of a run: printed as they come, and if asked as JSON at the end.

use std::ops::Range;
use std::process::ExitCode;

use anyhow::Result;

use super::platforms::Platform;
use super::record::Record;
use super::samples::Kind;
use super::summary;

const TITLE_WIDTH: usize = 36;
const COLUMN_WIDTH: usize = 37;

pub struct Report<'a> {
    platforms: &'a [Platform],
    /// The platforms that Clinker, the first, is compared with.
    peers: Range<usize>,
    json: bool,
    records: Vec<Record>,
}

impl<'a> Report<'a> {
    pub fn new(platforms: &'a [Platform], json: bool) -> Self {
        let peers = if platforms[0].is_clinker() { 1..platforms.len() } else { 0..0 };
        Self { platforms, peers, json, records: Vec::new() }
    }

    pub fn begin(&self) {
        self.platforms.iter().for_each(|platform| self.say(&format!("{}: {}", platform.name, platform.device)));
        let ratio_note = if self.peers.is_empty() { "" } else { " A ratio above 1 means that Clinker is faster." };
        self.say(&format!(
            "\nMedians, with half the interquartile range; for a kernel, the mean launch.{ratio_note}\n"
        ));
        let ratios = self.platforms[self.peers.clone()].iter().map(|peer| format!("ratio to {}", peer.name));
        self.say(&columns("", self.platforms.iter().map(|platform| platform.name.clone()).chain(ratios)));
    }

    /// Beside JSON, the table shows how far a long run has come.
    fn say(&self, text: &str) {
        if self.json { eprintln!("{text}") } else { println!("{text}") }
    }

    /// Takes a record for each platform.
    pub fn add(&mut self, mut line: Vec<Record>) {
        let seconds = |record: &Record| record.figure.as_ref().map(|figure| figure.seconds).filter(|&time| time > 0.0);
        for peer in self.peers.clone() {
            line[peer].ratio = seconds(&line[peer]).zip(seconds(&line[0])).map(|(theirs, ours)| theirs / ours);
        }
        self.show(&line);
        self.records.extend(line);
    }

    fn show(&self, line: &[Record]) {
        let ratio = |peer: &Record| peer.ratio.map_or("-".into(), |ratio| format!("{ratio:.2}"));
        self.say(&columns(
            &line[0].row,
            line.iter().map(Record::text).chain(line[self.peers.clone()].iter().map(ratio)),
        ));
    }

    /// `verdict` is said if nothing has failed.
    pub fn finish(mut self, verdict: &str) -> Result<ExitCode> {
        for peer in self.peers.clone() {
            for summary in summary::of_peer(&self.records, &self.platforms[peer].name) {
                let blank = |platform| Record::new(&summary.row, Kind::Summary, platform, None, None);
                let mut line: Vec<Record> = self.platforms.iter().map(blank).collect();
                line[peer] = summary.clone();
                self.show(&line);
                self.records.push(summary);
            }
        }
        let describe =
            |record: &Record| Some(format!("{} on {}: {}", record.row, record.platform, record.error.as_ref()?));
        let failures: Vec<String> = self.records.iter().filter_map(describe).collect();
        if self.json {
            println!("{}", serde_json::to_string_pretty(&self.records)?);
        } else if failures.is_empty() {
            println!("\n{verdict}");
        }
        failures.iter().for_each(|failure| eprintln!("clinker: {failure}"));
        Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

fn columns(title: &str, cells: impl Iterator<Item = String>) -> String {
    let cells: String = cells.map(|cell| format!("  {cell:COLUMN_WIDTH$}")).collect();
    format!("{title:TITLE_WIDTH$}{}", cells.trim_end())
}
