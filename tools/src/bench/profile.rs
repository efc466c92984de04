//! What a program's kernels and calls took, from Clinker's layer in the ICD loader.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::Result;
use serde::Deserialize;
use tempfile::TempDir;

use super::programs::scratch_folder;
use crate::libraries;

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Total {
    pub count: u64,
    nanoseconds: u64,
    work_items: u64,
}

impl Total {
    pub fn seconds(self) -> f64 {
        self.nanoseconds as f64 / 1e9
    }

    pub fn mean_seconds(self) -> f64 {
        self.seconds() / self.count as f64
    }

    pub fn mean_work_items(self) -> u64 {
        self.work_items / self.count.max(1)
    }
}

/// By name.
pub type Totals = BTreeMap<String, Total>;

#[derive(Default, Deserialize)]
pub struct Profile {
    pub kernels: Totals,
    pub calls: Totals,
}

/// Gathers the profiles of some processes, and of those that they start.
pub struct Profiler(TempDir);

impl Profiler {
    pub fn new() -> Result<Self> {
        scratch_folder().map(Self)
    }

    pub fn watch(&self, command: &mut Command) -> Result<()> {
        add_layer(command.env("CLINKER_LAYER_FOLDER", self.0.path()))
    }

    pub fn finish(self) -> Result<Profile> {
        let mut sum = Profile::default();
        let files = fs::read_dir(self.0.path())?.flatten().map(|entry| entry.path());
        for file in files.filter(|file| file.extension().is_some_and(|extension| extension == "json")) {
            let Profile { kernels, calls } = serde_json::from_slice(&fs::read(file)?)?;
            for (sums, parts) in [(&mut sum.kernels, kernels), (&mut sum.calls, calls)] {
                for (name, part) in parts {
                    let total = sums.entry(name).or_default();
                    total.count += part.count;
                    total.nanoseconds += part.nanoseconds;
                    total.work_items = total.work_items.saturating_add(part.work_items);
                }
            }
        }
        Ok(sum)
    }
}

/// Has every platform give `command` the same vendor.
pub fn hide_vendor(command: &mut Command) -> Result<()> {
    add_layer(command.env("CLINKER_LAYER_HIDES_VENDOR", "1"))
}

fn add_layer(command: &mut Command) -> Result<()> {
    command.env("OPENCL_LAYERS", libraries::clinker()?);
    Ok(())
}
