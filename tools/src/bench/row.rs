//! What is measured, and how each measurement is shown.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Row {
    /// From opening the library to a usable queue
    Startup,
    /// Building four kernels that no cache has seen, and their first run
    BuildCold,
    /// The same in a later process
    BuildCached,
    /// One small launch and clFinish
    LaunchWait,
    /// A launch among many on one buffer
    LaunchChained,
    /// A launch among many, each with its own buffer set as the argument
    LaunchIndependent,
    /// a = b + 3 c on floats
    Triad,
    /// A tiled matrix product
    Sgemm,
    /// Eight rounds of accurate sin, exp, log, sqrt and a division
    Maths,
    /// A large blocking write from ordinary memory, and clFinish
    Write,
    /// A large blocking read into ordinary memory
    Read,
    /// A blocking write of 4 KiB, and clFinish
    WriteSmall,
    /// A blocking read of 4 KiB
    ReadSmall,
}

/// The times that the same work took.
#[derive(Serialize, Deserialize)]
pub struct Samples {
    /// In the row's own terms: bytes, operations, items or calls.
    pub work: f64,
    /// The size of the problem, where it depends on the device.
    pub size: String,
    pub seconds: Vec<f64>,
}

impl Samples {
    /// The time per unit of work that `share` of the samples stay within.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize] / self.work
    }
}

impl Row {
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }

    /// Whether only a fresh process shows what the row measures.
    pub fn needs_process_per_sample(self) -> bool {
        matches!(self, Self::Startup | Self::BuildCold | Self::BuildCached)
    }

    /// A time per unit of work as the row's figure, with its unit.
    pub fn figure(self, seconds: f64) -> (f64, &'static str) {
        match self {
            Self::Startup | Self::BuildCold | Self::BuildCached => (seconds * 1e3, "ms"),
            Self::LaunchWait | Self::LaunchChained | Self::LaunchIndependent | Self::WriteSmall | Self::ReadSmall => {
                (seconds * 1e6, "µs")
            }
            Self::Triad | Self::Write | Self::Read => (1e-9 / seconds, "GB/s"),
            Self::Sgemm => (1e-9 / seconds, "GFLOPS"),
            Self::Maths => (1e-6 / seconds, "M items/s"),
        }
    }
}
