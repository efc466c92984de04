//! What `check` prints and leaves in its folder. None of it names the user, the machine or a folder.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};
use clinker_translator::{Quirk, Quirks};

use super::examine::{Finding, Outcome, Verdict};
use super::plan::{Plan, Tools};

/// The second line of each `.cl` file starts so, which tells an earlier run's files from the user's.
const SIGNATURE: &str = "// clinker check ";
/// Those that can change a result, and hold no path.
const VARIABLES: [&str; 8] = [
    "CLINKER_QUIRKS",
    "CLINKER_TUNING",
    "CLINKER_FLUSHED_FP64",
    "CLINKER_QUEUES",
    "CLINKER_ASSUME_PROBES",
    "CLINKER_FORCE_DISCRETE",
    "CLINKER_MASK_FEATURES",
    "CLINKER_MASK_DEVICE",
];

pub struct Report {
    folder: PathBuf,
    /// The device and its software.
    heading: String,
    workarounds: Quirks,
    /// By group: how many cases must run.
    planned: BTreeMap<String, usize>,
    outcomes: Vec<Outcome>,
}

/// A reader that has left, as `head` does, must not end the run.
pub fn print(text: String) {
    let _ = std::io::stdout().write_all(text.as_bytes());
}

fn group_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(group, _)| group)
}

fn file_of(name: &str) -> String {
    format!("{}.cl", name.replace('/', "-"))
}

/// A driver's or a compiler's message, with only the last part of each path.
fn without_folders(text: &str) -> String {
    // These may hold spaces.
    let known = [dirs::home_dir(), Some(env::temp_dir()), env::current_dir().ok(), env::current_exe().ok()];
    let known = known.iter().flatten().flat_map(|folder| folder.ancestors()).filter(|folder| folder.parent().is_some());
    let mut known: Vec<_> = known.map(Path::to_string_lossy).collect();
    known.sort_by_key(|folder| usize::MAX - folder.len());
    let text = known.iter().fold(text.to_owned(), |text, folder| text.replace(&**folder, "~"));
    let last_part = |word: &'_ str| match word.rsplit_once(['/', '\\']) {
        Some((folder, name)) if folder.contains(char::is_alphabetic) || folder.contains('~') => name.to_owned(),
        _ => word.to_owned(),
    };
    text.split_inclusive(char::is_whitespace).map(last_part).collect()
}

fn explanation(finding: &Finding) -> String {
    let remedy = match &finding.mended_by[..] {
        [] => "No known workaround mends it.".into(),
        quirks => format!("This mends it: CLINKER_QUIRKS={}", Quirks::from_iter(quirks.iter().copied())),
    };
    format!("{}\n{remedy}", without_folders(finding.fault.detail.trim()))
}

fn indented(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

pub fn failure(name: &str, finding: &Finding) -> String {
    format!("FAILED {name}, cut down in {}\n{}", file_of(name), indented("    ", &explanation(finding)))
}

impl Report {
    /// Prints the heading, and clears `folder` of an earlier run's files.
    pub fn new(folder: &Path, tools: &Tools, workarounds: Quirks, plan: &Plan) -> Result<Self> {
        let device = &tools.device;
        let (system, processor) = (env::consts::OS, env::consts::ARCH);
        let clang = tools.compiler.path().file_name().unwrap_or_default().display();
        let mut heading =
            format!("Device:  {}\nClinker: {}\nOffers:  {}\n", device.name, device.driver, device.version);
        heading += &format!("System:  {system} on {processor}, with {clang}\n");
        heading.extend(VARIABLES.iter().filter_map(|name| Some(format!("Setting: {name}={}\n", env::var(name).ok()?))));
        let mut planned = BTreeMap::new();
        plan.fixed.iter().for_each(|entry| *planned.entry(group_of(&entry.name).into()).or_default() += 1);
        let report = Self { folder: folder.into(), heading, workarounds, planned, outcomes: Vec::new() };

        let prepare = || {
            fs::create_dir_all(folder)?;
            for path in fs::read_dir(folder)?.flatten().map(|entry| entry.path()) {
                let is_signed = |text: String| text.lines().nth(1).is_some_and(|line| line.starts_with(SIGNATURE));
                if path.extension().is_some_and(|end| end == "cl") && fs::read_to_string(&path).is_ok_and(is_signed) {
                    fs::remove_file(path)?;
                }
            }
            fs::write(folder.join("report.txt"), format!("{}\nThe check did not finish.\n", report.heading))
        };
        prepare().with_context(|| format!("cannot write to {}; choose another with --output", folder.display()))?;
        print(report.heading.clone());
        if !device.others.is_empty() {
            print(format!("Not checked, unless CLINKER_DEVICES names it: {}\n", device.others.join("; ")));
        }
        print("\n".into());
        Ok(report)
    }

    pub fn add(&mut self, outcome: Outcome) -> Result<()> {
        if let Verdict::Failed(finding) = &outcome.verdict {
            let (options, rest) = finding.listing.split_once('\n').unwrap_or_default();
            let notes = indented("// ", &format!("{}{}", self.heading, explanation(finding)));
            let path = self.folder.join(file_of(&outcome.name));
            let written = fs::write(&path, format!("{options}\n{SIGNATURE}{}\n{notes}{rest}", outcome.name));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        self.outcomes.push(outcome);
        Ok(())
    }

    fn failures(&self) -> impl Iterator<Item = (&str, &Finding)> {
        self.outcomes.iter().filter_map(|outcome| match &outcome.verdict {
            Verdict::Failed(finding) => Some((&outcome.name[..], finding)),
            _ => None,
        })
    }

    /// Of the cases that were tried, and of those that failed.
    pub fn counts(&self) -> (usize, usize) {
        (self.outcomes.len(), self.failures().count())
    }

    fn table(&self) -> String {
        let mut rows: BTreeMap<&str, [usize; 4]> =
            self.planned.iter().map(|(group, &all)| (&group[..], [0, 0, 0, all])).collect();
        for Outcome { name, verdict, .. } in &self.outcomes {
            let row = rows.entry(group_of(name)).or_default();
            row[match verdict {
                Verdict::Right => 0,
                Verdict::Failed(_) => 1,
                Verdict::GivenUp => 2,
            }] += 1;
            row[3] = row[3].saturating_sub(1);
        }
        let line = |(group, [right, failed, slow, left]): (&str, [usize; 4])| {
            let remarks = [(slow, "too slow to compile"), (left, "not run for lack of time")];
            let remarks = remarks.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(", {count} {why}"));
            format!("{group:12}{right:6} right{failed:5} failed{}\n", remarks.collect::<String>())
        };
        rows.into_iter().map(line).collect()
    }

    /// What each quirk's case gave without its workaround, and with it.
    fn quirks(&self) -> String {
        let line = |quirk: Quirk| {
            let (outcome, (_, switched)) = self.outcomes.iter().find_map(|outcome| {
                outcome.switched.as_ref().filter(|(tried, _)| *tried == quirk).map(|switched| (outcome, switched))
            })?;
            let mut results = [switched.is_none(), matches!(outcome.verdict, Verdict::Right)];
            let is_used = self.workarounds.has(quirk);
            results.rotate_left(usize::from(!is_used));
            let [off, on] = results.map(|is_right| if is_right { "right" } else { "fails" });
            Some(format!("{:28}{off:7}{on:7}{}\n", quirk.to_string(), if is_used { "yes" } else { "no" }))
        };
        let lines: String = Quirk::all().filter_map(line).collect();
        if lines.is_empty() { lines } else { format!("\n{:28}{:7}{:7}Used\n{lines}", "Workaround", "Off", "On") }
    }

    pub fn finish(self) -> Result<ExitCode> {
        let failures: String = self.failures().map(|(name, finding)| failure(name, finding)).collect();
        let (path, table) = (self.folder.join("report.txt"), self.table());
        let text = format!(
            "{}\n{table}{}{failures}{}",
            self.heading,
            if failures.is_empty() { "" } else { "\n" },
            self.quirks()
        );
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        let (tried, failed) = self.counts();
        print(match failed {
            0 => format!("{table}\nNone of {tried} cases failed. The report is {}.\n", path.display()),
            _ => format!(
                "\n{table}\n{failed} of {tried} cases failed. Please attach the files in {} to an issue.\n",
                self.folder.display()
            ),
        });
        Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_folders_and_keeps_its_arithmetic() {
        let message = r"assertion at /media/ada/src/nir.c:7 and C:\Users\ada\a.dll: x / y";
        assert_eq!(without_folders(message), "assertion at nir.c:7 and a.dll: x / y");
    }
}
