//! hashcat's optimised SHA-256 kernel, in an attack that must find a known password on its way.
//!
//! hashcat picks its kernel source by the device's vendor. The part `generic` hides the vendor, so that every platform
//! compiles the same text; `vendor` leaves hashcat alone, which on NVIDIA's platform means inline PTX.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::TempDir;

use super::{find, output_of};
use crate::bench::row::Samples;
use crate::bench::worker::Platform;

/// Among the first candidates of a mask that no device exhausts in seconds.
const PASSWORD: &str = "ecaaaaaaaa";
const MASK: &str = "?l?l?l?l?l?l?l?l?l?l";
const DIGEST: &str = "afdb64d6455f7328126cb744f594232d295c2a685af990919701b9d520b7a679";
const HIDE_VENDOR: &str = "#undef VENDOR_ID\n#define VENDOR_ID 0\n";
const ENDED_BY_RUNTIME: i32 = 4;

#[derive(Deserialize)]
struct Status {
    devices: Vec<DeviceStatus>,
}

#[derive(Deserialize)]
struct DeviceStatus {
    speed: f64,
}

pub fn measure(platform: &Platform, quick: bool) -> Result<Vec<Samples>> {
    let program = find("hashcat")?;
    let attack = |prefix| Installation::new(&program, prefix)?.attack(platform, if quick { 2 } else { 4 });
    let part = |part: &str, seconds| Samples { part: part.into(), ..Samples::per_call(seconds) };
    Ok(vec![part("generic", attack(HIDE_VENDOR)?), part("vendor", attack("")?)])
}

/// A copy of hashcat. Outside its prefix, it reads and writes all of its files beside itself.
struct Installation {
    folder: TempDir,
    program: PathBuf,
}

impl Installation {
    /// Every kernel's source starts with `prefix`.
    fn new(original: &Path, prefix: &str) -> Result<Self> {
        let places = [original.with_file_name(""), original.with_file_name("../share/hashcat")];
        let data = places.into_iter().find(|place| place.join("OpenCL").is_dir()).context("hashcat has no kernels")?;
        let folder = tempfile::Builder::new().prefix("clinker-").tempdir()?;
        let program = folder.path().join(original.file_name().unwrap_or_default());
        fs::copy(original, &program)?;
        fs::copy(data.join("hashcat.hcstat2"), folder.path().join("hashcat.hcstat2"))?;
        let copy = |name: &str, starts: &[&str]| copy_files(&data.join(name), &folder.path().join(name), starts);
        // hashcat looks for modes 0 and 400 to see that it is complete.
        copy("OpenCL", &["inc_", "m00400", "m01400", "markov", "shared"])?;
        copy("modules", &["module_00000", "module_01400"])?;
        copy("tunings", &[""])?;
        let vendors = folder.path().join("OpenCL/inc_vendor.h");
        fs::write(&vendors, prefix.to_owned() + &fs::read_to_string(&vendors)?)?;
        Ok(Self { folder, program })
    }

    /// hashcat with OpenCL as its only back end, and the platform's index there.
    fn command(&self, platform: &Platform) -> Result<(Command, usize)> {
        let mut command = Command::new(&self.program);
        command.current_dir(self.folder.path()).args(["--backend-ignore-cuda", "--backend-ignore-hip", "--force"]);
        platform.offer_through_loader(&mut command).map(|index| (command, index))
    }

    /// The time per hash, for each second of an attack that follows a short one.
    fn attack(&self, platform: &Platform, seconds: u32) -> Result<Vec<f64>> {
        let (mut command, index) = self.command(platform)?;
        let listing = output_of(command.arg("--backend-info"), &[0])?;
        let device = first_device(&listing, index).context("hashcat does not list the device")?;
        // Vulkan compiles a kernel at its first launch, and hashcat counts that in the speed of a first attack.
        self.times(platform, device, 1)?;
        let times = self.times(platform, device, seconds)?;
        ensure!(!times.is_empty(), "hashcat gave no speed");
        Ok(times)
    }

    fn times(&self, platform: &Platform, device: u32, seconds: u32) -> Result<Vec<f64>> {
        let (mut command, _) = self.command(platform)?;
        command
            .args(["--hash-type=1400", "--attack-mode=3", "--optimized-kernel-enable", "--workload-profile=3"])
            .args(["--opencl-device-types=1,2,3", "--backend-vector-width=1", &format!("--backend-devices={device}")])
            .args(["--markov-disable", "--keep-guessing", "--potfile-disable", "--hwmon-disable", "--quiet"])
            .args(["--status", "--status-json", "--status-timer=1", &format!("--runtime={seconds}"), DIGEST, MASK]);
        let text = output_of(&mut command, &[0, ENDED_BY_RUNTIME])?;
        ensure!(text.contains(&format!("{DIGEST}:{PASSWORD}")), "wrong result: hashcat did not find the password");
        let statuses = text.lines().filter_map(|line| serde_json::from_str::<Status>(line).ok());
        let speeds = statuses.filter_map(|status| Some(status.devices.first()?.speed)).filter(|&speed| speed > 0.0);
        Ok(speeds.map(f64::recip).collect())
    }
}

fn copy_files(from: &Path, to: &Path, starts_of_names: &[&str]) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if path.is_file() && starts_of_names.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            fs::copy(path, to.join(name))?;
        }
    }
    Ok(())
}

/// hashcat numbers the devices of all platforms in one series.
fn first_device(listing: &str, platform: usize) -> Option<u32> {
    let section = listing.split("OpenCL Platform ID #").nth(platform + 1)?;
    section.split_once("Backend Device ID #")?.1.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_platform_has_its_own_first_device() {
        let listing = "OpenCL Platform ID #1\n Backend Device ID #1\n Backend Device ID #2\nOpenCL Platform ID #2\n\
                       OpenCL Platform ID #3\n Backend Device ID #3 (Alias: #1)\n";
        assert_eq!([0, 1, 2, 3].map(|at| super::first_device(listing, at)), [Some(1), None, Some(3), None]);
    }
}
