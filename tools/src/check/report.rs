//! What `check` prints and leaves in its folder. None of it names the user, the machine or a folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, iter};

use anyhow::{Context, Result};
use clinker_translator::{Quirk, Quirks};

use super::examine::{Finding, Outcome, Verdict};
use super::plan::{Plan, Tools};
use super::privacy::Folders;

/// The report is saved so often, since a driver can freeze the whole machine.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
const UNFINISHED: &str = "The check did not finish.\n";
/// Those that can change a result, and hold no path.
const VARIABLES: [&str; 9] = [
    "CLINKER_QUIRKS",
    "CLINKER_TUNING",
    "CLINKER_FLUSHED_FP64",
    "CLINKER_QUEUES",
    "CLINKER_BARRIER_EVERYWHERE",
    "CLINKER_ASSUME_PROBES",
    "CLINKER_FORCE_DISCRETE",
    "CLINKER_MASK_FEATURES",
    "CLINKER_MASK_DEVICE",
];

pub struct Report {
    folder: PathBuf,
    path: PathBuf,
    saved: Instant,
    private: Folders,
    /// The device and its software.
    heading: String,
    workarounds: Quirks,
    /// By group: the cases that were right, that failed, that were undecided, and that are still to run.
    counts: BTreeMap<String, [usize; 4]>,
    /// About each case that was not right.
    notes: String,
    /// Whether each quirk's case was right without its workaround, and with it.
    quirks: Vec<(Quirk, [bool; 2])>,
}

/// A reader that has left, as `head` does, must not end the run.
pub fn print(text: String) {
    let _ = io::stdout().write_all(text.as_bytes());
}

fn group_of(name: &str) -> &str {
    name.split_once('/').map_or(name, |(group, _)| group)
}

fn indented(prefix: &str, text: &str) -> String {
    text.lines().map(|line| format!("{prefix}{line}\n")).collect()
}

/// Makes a file under a name that none has yet, so that nothing of the user's or of an earlier run is lost.
fn new_file(folder: &Path, stem: &str, extension: &str) -> Result<PathBuf> {
    let numbers = iter::once(String::new()).chain((2..).map(|number| format!(".{number}")));
    let mut paths = numbers.map(|number| folder.join(format!("{stem}{number}.{extension}")));
    let path = paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
    let made = fs::create_dir_all(folder).and_then(|()| File::create_new(&path));
    made.map(|_| path).with_context(|| format!("cannot write to {}; choose another with --output", folder.display()))
}

impl Report {
    /// Prints the heading.
    pub fn new(folder: &Path, tools: &Tools, library: &Path, plan: &Plan) -> Result<Self> {
        let (device, system, processor) = (&tools.device, env::consts::OS, env::consts::ARCH);
        let (_, clang) = tools.compiler.version()?;
        let mut heading =
            format!("Device:  {}\nClinker: {}\nOffers:  {}\n", device.name, device.driver, device.version);
        heading += &format!("System:  {system} on {processor}, with clang {clang}\n");
        heading.extend(VARIABLES.iter().filter_map(|name| Some(format!("Setting: {name}={}\n", env::var(name).ok()?))));
        let mut counts = BTreeMap::<_, [usize; 4]>::new();
        plan.fixed.iter().for_each(|entry| counts.entry(group_of(&entry.name).into()).or_default()[3] += 1);
        let mut report = Self {
            folder: folder.into(),
            path: new_file(folder, "report", "txt")?,
            saved: Instant::now(),
            private: Folders::new(&[library, tools.compiler.path()]),
            heading,
            workarounds: tools.workarounds,
            counts,
            notes: String::new(),
            quirks: Vec::new(),
        };
        report.save(UNFINISHED)?;
        print(report.heading.clone());
        if !device.others.is_empty() {
            print(format!("Not checked, unless CLINKER_DEVICES names it: {}\n", device.others.join("; ")));
        }
        print("\n".into());
        Ok(report)
    }

    /// Gives what there is to say of a failure.
    pub fn add(&mut self, Outcome { name, verdict, switched }: Outcome) -> Result<Option<String>> {
        let (column, note) = match &verdict {
            Verdict::Right => (0, String::new()),
            Verdict::Failed(finding) => (1, self.write_failure(&name, finding)?),
            Verdict::Undecided(why) => {
                (2, format!("UNDECIDED {name}\n{}", indented("    ", &self.private.hidden_in(why))))
            }
        };
        let counts = self.counts.entry(group_of(&name).into()).or_default();
        counts[column] += 1;
        counts[3] = counts[3].saturating_sub(1);
        self.notes += &note;
        if let Some((quirk, fault)) = switched {
            let (usual, other) = (matches!(verdict, Verdict::Right), fault.is_none());
            self.quirks.push((quirk, if self.workarounds.has(quirk) { [other, usual] } else { [usual, other] }));
        }
        if !note.is_empty() || self.saved.elapsed() > SAVE_INTERVAL {
            self.save(UNFINISHED)?;
        }
        Ok(matches!(verdict, Verdict::Failed(_)).then_some(note))
    }

    fn write_failure(&self, name: &str, finding: &Finding) -> Result<String> {
        let remedy = match &finding.mended_by[..] {
            [] => "No known workaround mends it.".into(),
            quirks => format!("This mends it: CLINKER_QUIRKS={}", Quirks::from_iter(quirks.iter().copied())),
        };
        let explanation = format!("{}\n{remedy}", self.private.hidden_in(finding.fault.detail.trim()));
        let (options, rest) = finding.listing.split_once('\n').unwrap_or_default();
        let notes = indented("// ", &format!("clinker check {name}\n{}{explanation}", self.heading));
        let path = new_file(&self.folder, &name.replace('/', "-"), "cl")?;
        fs::write(&path, format!("{options}\n{notes}{rest}"))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let file = path.file_name().unwrap_or_default().display();
        Ok(format!("FAILED {name}, cut down in {file}\n{}", indented("    ", &explanation)))
    }

    fn totals(&self) -> [usize; 4] {
        [0, 1, 2, 3].map(|column| self.counts.values().map(|counts| counts[column]).sum())
    }

    /// Of the cases that were tried, and of those that failed.
    pub fn counts(&self) -> (usize, usize) {
        let [right, failed, undecided, _] = self.totals();
        (right + failed + undecided, failed)
    }

    fn table(&self) -> String {
        let line = |(group, &[right, failed, undecided, left]): (&String, &[usize; 4])| {
            let remarks = [(undecided, "undecided"), (left, "not run")];
            let remarks = remarks.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!(", {count} {why}"));
            format!("{group:12}{right:6} right{failed:5} failed{}\n", remarks.collect::<String>())
        };
        self.counts.iter().map(line).collect()
    }

    fn quirk_table(&self) -> String {
        let line = |quirk: Quirk| {
            let (_, results) = self.quirks.iter().find(|(tried, _)| *tried == quirk)?;
            let [off, on] = results.map(|is_right| if is_right { "right" } else { "fails" });
            let used = if self.workarounds.has(quirk) { "yes" } else { "no" };
            Some(format!("{:28}{off:7}{on:7}{used}\n", quirk.to_string()))
        };
        let lines: String = Quirk::all().filter_map(line).collect();
        if lines.is_empty() { lines } else { format!("{:28}{:7}{:7}Used\n{lines}", "Workaround", "Off", "On") }
    }

    fn save(&mut self, ending: &str) -> Result<()> {
        self.saved = Instant::now();
        let parts = [&self.heading, &self.table(), ending, &self.notes, &self.quirk_table()];
        let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n");
        fs::write(&self.path, text).with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// `error` is why it ended early.
    pub fn finish(mut self, error: Option<anyhow::Error>) -> Result<ExitCode> {
        let [right, failed, _, left] = self.totals();
        let shows_nothing = |(_, counts): &(_, &[usize; 4])| counts[2] > 0 && counts[0] + counts[1] == 0;
        let trouble = match (error, self.counts.iter().find(shows_nothing)) {
            (Some(error), _) => {
                Some(format!("The check did not finish: {}.", self.private.hidden_in(&format!("{error:#}"))))
            }
            (_, Some((group, _))) => Some(format!("No case of `{group}` gave a result.")),
            _ => None,
        };
        let mut ending = match failed {
            0 => format!("{right} cases were right, and none failed.\n"),
            _ => format!("{right} cases were right, and {failed} failed.\n"),
        };
        ending.extend(trouble.iter().map(|trouble| format!("{trouble}\n")));
        ending.extend((left > 0).then_some("`clinker check --count 20` runs every case, however long that takes.\n"));
        self.save(&ending)?;
        let has_passed = failed == 0 && trouble.is_none();
        let advice = if failed == 0 { "" } else { " Please attach it and the .cl files beside it to an issue." };
        let gap = if failed == 0 { "" } else { "\n" };
        print(format!("{gap}{}\n{ending}The report is {}.{advice}\n", self.table(), self.path.display()));
        Ok(if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
