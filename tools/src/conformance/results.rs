//! The file format that a run's results and a baseline share: `suite/test outcome seconds [revision] [# note]` on each line.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs, io};

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Pass,
    Fail,
    Skip,
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Pass, Self::Fail, Self::Skip];

    /// As the CTS spells it too.
    pub fn word(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Skip => "skip",
        }
    }

    pub fn from_word(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|outcome| outcome.word() == word)
    }
}

#[derive(Clone, Debug)]
pub struct Record {
    pub outcome: Outcome,
    pub seconds: f64,
    /// In a baseline, the revision of Clinker that gave it, if that is known.
    pub revision: String,
    /// In results, how the test failed. In a baseline, why that is accepted.
    pub note: String,
}

impl fmt::Display for Record {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {:.0}", self.outcome.word(), self.seconds)?;
        let mut given = [(" ", &self.revision), (" # ", &self.note)].into_iter().filter(|(_, text)| !text.is_empty());
        given.try_for_each(|(separator, text)| write!(out, "{separator}{text}"))
    }
}

/// Records by `suite/test`.
#[derive(Default)]
pub struct Results(pub BTreeMap<String, Record>);

impl Results {
    /// A later line replaces an earlier one for the same test.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        let records = lines.map(|(number, line)| {
            parse(line).with_context(|| format!("{}:{number} is not `suite/test outcome seconds`", path.display()))
        });
        Ok(Self(records.collect::<Result<_>>()?))
    }

    pub fn read_if_present(path: &Path) -> Result<Self> {
        if path.exists() { Self::read(path) } else { Ok(Self::default()) }
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::write(path, self.0.iter().map(|(name, record)| format!("{name} {record}\n")).collect::<String>())
    }

    /// Takes a run's results into this baseline. A failure keeps the reason that it had, and a new one gets none.
    pub fn merge(&mut self, run: &Results, revision: &str) {
        for (name, record) in &run.0 {
            let known = self.0.get(name).filter(|known| known.outcome == record.outcome);
            let note = known.map(|known| known.note.clone()).unwrap_or_default();
            self.0.insert(name.clone(), Record { note, revision: revision.into(), ..*record });
        }
    }

    /// What is wrong with a test's outcome, if this is the baseline.
    pub fn objection(&self, name: &str, outcome: Outcome) -> Option<&'static str> {
        use Outcome::{Fail, Pass, Skip};
        let expected = self.0.get(name);
        match (expected.map(|record| record.outcome), outcome) {
            (Some(Fail), Fail) if expected?.note.is_empty() => Some("fails, and the baseline gives no reason"),
            (Some(Fail), Fail) => None,
            (Some(Fail), Pass) => Some("passes, but the baseline expects it to fail"),
            (Some(Fail | Pass), Skip) => Some("is skipped, but the baseline expects it to run"),
            (_, Fail) => Some("fails"),
            _ => None,
        }
    }

    /// The numbers of passed, failed and skipped tests: of one suite, or of all.
    pub fn counts(&self, suite: Option<&str>) -> [usize; 3] {
        let records = || self.0.iter().filter(|(name, _)| suite.is_none_or(|suite| suite_of(name) == suite));
        Outcome::ALL.map(|outcome| records().filter(|(_, record)| record.outcome == outcome).count())
    }

    pub fn suites(&self) -> Vec<&str> {
        let mut suites: Vec<&str> = self.0.keys().map(|name| suite_of(name)).collect();
        suites.dedup();
        suites
    }
}

pub fn suite_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(suite, _)| suite)
}

fn parse(line: &str) -> Option<(String, Record)> {
    let (fields, note) = line.split_once('#').unwrap_or((line, ""));
    let fields: Vec<_> = fields.split_whitespace().collect();
    let (&[name, outcome, seconds], revision @ ([] | [_])) = fields.split_first_chunk()? else { return None };
    let (outcome, seconds) = (Outcome::from_word(outcome)?, seconds.parse().ok()?);
    let record = Record { outcome, seconds, revision: revision.concat(), note: note.trim().into() };
    Some((name.into(), record))
}
