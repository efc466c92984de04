//! hashcat's own benchmark, in modes of ten families. In each, an attack must first find a known password.
//!
//! Its kernels are not profiled, since it gives each platform as much work as suits it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::Setting;
use crate::bench::programs::{find, output_of};
use crate::bench::samples::{Kind, Samples};

const MODES: [(&str, u32); 10] = [
    ("sha256", 1400),
    ("md5", 0),
    ("sha512", 1700),
    ("sha3", 17400),
    ("blake2b", 600),
    ("md5crypt", 500),
    ("keepass-aes", 13400),
    ("pbkdf2", 10900),
    ("bcrypt", 3200),
    ("scrypt", 8900),
];

pub fn measure(setting: &Setting<'_>) -> Result<Vec<Samples>> {
    let modes = &MODES[..if setting.quick { 1 } else { MODES.len() }];
    let hashcat = Installation::new(setting, modes)?;
    let examples: Vec<_> = modes.iter().map(|&(_, mode)| hashcat.example(mode)).collect::<Result<_>>()?;
    let time = |kind| {
        let start = Instant::now();
        hashcat.attack(&examples[0]).map(|()| Samples::of_run(kind, start.elapsed().as_secs_f64()))
    };
    let runs = [time(Kind::FirstRun)?, time(Kind::SecondRun)?];
    // These mostly compile.
    examples[1..].par_iter().try_for_each(|example| hashcat.attack(example))?;
    let mut lines = Vec::new();
    for &(name, mode) in modes {
        match hashcat.speed(mode)? {
            0.0 => eprintln!("clinker: {name} is too slow on {} for hashcat to give a speed", setting.platform.name),
            speed => lines.push(Samples::new(speed, String::new(), vec![1.0]).named(name)),
        }
    }
    Ok(lines.into_iter().chain(runs).collect())
}

struct Example {
    mode: u32,
    hash: String,
    password: String,
}

/// A copy of hashcat. Outside its prefix, it reads and writes all of its files beside itself.
struct Installation<'a> {
    setting: &'a Setting<'a>,
    program: PathBuf,
}

impl<'a> Installation<'a> {
    fn new(setting: &'a Setting<'a>, modes: &[(&str, u32)]) -> Result<Self> {
        let (original, folder) = (find("hashcat")?.canonicalize()?, setting.folder());
        let places = [original.with_file_name(""), original.with_file_name("../share/hashcat")];
        let data = places.into_iter().find(|place| place.join("OpenCL").is_dir()).context("hashcat has no kernels")?;
        let program = folder.join(original.file_name().unwrap_or_default());
        fs::copy(original, &program)?;
        fs::copy(data.join("hashcat.hcstat2"), folder.join("hashcat.hcstat2"))?;
        // hashcat looks for modes 0 and 400 to see that it is complete.
        let numbers: Vec<_> =
            modes.iter().map(|mode| mode.1).chain([0, 400]).map(|mode| format!("{mode:05}")).collect();
        let is_wanted = |name: &str| {
            name.matches(char::is_numeric).count() < 5
                || name.starts_with("inc_")
                || numbers.iter().any(|mode| name.contains(mode))
        };
        ["OpenCL", "modules", "tunings"]
            .iter()
            .try_for_each(|name| copy_files(&data.join(name), &folder.join(name), is_wanted))?;
        Ok(Self { setting, program })
    }

    /// hashcat with the platform's first device as its only one.
    fn command(&self, mode: u32) -> Result<Command> {
        let mut command = Command::new(&self.program);
        self.setting.prepare(&mut command)?;
        command
            .current_dir(self.setting.folder())
            .args([
                "--backend-ignore-cuda",
                "--backend-ignore-hip",
                "--opencl-device-types=1,2,3",
                "--backend-devices=1",
            ])
            .args(["--force", "--quiet", "--hwmon-disable", &format!("--hash-type={mode}")]);
        Ok(command)
    }

    /// hashcat answers one such question at a time.
    fn example(&self, mode: u32) -> Result<Example> {
        let about = output_of(self.command(mode)?.args(["--hash-info", "--machine-readable"]), &[0])?;
        let about: serde_json::Value = serde_json::from_str(about.trim()).context("hashcat describes no mode")?;
        let field = |name: &str| about[mode.to_string()][name].as_str().context("hashcat has no example");
        Ok(Example { mode, hash: field("example_hash")?.into(), password: field("example_pass")?.into() })
    }

    /// With so little work that several attacks fit on one device.
    fn attack(&self, Example { mode, hash, password }: &Example) -> Result<()> {
        let mut command = self.command(*mode)?;
        command.args(["--attack-mode=3", "--optimized-kernel-enable", "--kernel-accel=1", "--potfile-disable"]).args([
            "--outfile-format=2",
            &format!("--session={mode}"),
            hash,
            &format!("?l{}", &password[1..]),
        ]);
        let found = output_of(&mut command, &[0, 1])?;
        ensure!(found.lines().any(|line| line == password), "wrong result: mode {mode} did not find the password");
        Ok(())
    }

    /// In hashes a second.
    fn speed(&self, mode: u32) -> Result<f64> {
        let text = output_of(self.command(mode)?.args(["--benchmark", "--machine-readable"]), &[0])?;
        let speed = text.lines().find_map(|line| line.strip_prefix("1:")?.rsplit(':').next()?.parse().ok());
        speed.with_context(|| format!("hashcat gave no speed for mode {mode}: {text}"))
    }
}

fn copy_files(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if path.is_file() && is_wanted(&name.to_string_lossy()) {
            fs::copy(path, to.join(name))?;
        }
    }
    Ok(())
}
