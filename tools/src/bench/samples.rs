//! Measured times.

use serde::{Deserialize, Serialize};

use super::profile::Total;

/// What a line of the report says of its program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Steady,
    /// From its start until it has done each part once, with empty caches.
    FirstRun,
    /// The same with the caches that the first run left.
    SecondRun,
    /// One launch of a kernel, on the device.
    Kernel,
    /// All calls of an OpenCL function, on the host.
    Call,
    /// A ratio made of other lines' ratios.
    Summary,
}

/// How a time per unit of work is shown.
#[derive(Clone, Copy)]
pub enum Scale {
    /// Multiplied by this.
    Time(f64, &'static str),
    /// Dividing this.
    Rate(f64, &'static str),
}

pub const MILLISECONDS: Scale = Scale::Time(1e3, "ms");
pub const MICROSECONDS: Scale = Scale::Time(1e6, "µs");

impl Kind {
    /// A row has its own for the steady state.
    pub fn scale(self) -> Scale {
        if self == Self::Kernel { MICROSECONDS } else { MILLISECONDS }
    }
}

impl Scale {
    pub fn show(self, seconds: f64) -> (f64, &'static str) {
        match self {
            Self::Time(factor, unit) => (seconds * factor, unit),
            Self::Rate(factor, unit) => (factor / seconds, unit),
        }
    }
}

/// The times that the same work took.
#[derive(Clone, Serialize, Deserialize)]
pub struct Samples {
    /// Which of a row's several figures this is; empty if it has one.
    pub part: String,
    pub kind: Kind,
    /// In the row's own terms: bytes, operations, items or calls.
    pub work: f64,
    /// The size of the problem, where it depends on the device.
    pub size: String,
    pub seconds: Vec<f64>,
}

impl Samples {
    pub fn new(work: f64, size: String, seconds: Vec<f64>) -> Self {
        Self { part: String::new(), kind: Kind::Steady, work, size, seconds }
    }

    pub fn per_call(seconds: Vec<f64>) -> Self {
        Self::new(1.0, String::new(), seconds)
    }

    pub fn named(self, part: impl Into<String>) -> Self {
        Self { part: part.into(), ..self }
    }

    /// `kind` is that of the first run or of the second.
    pub fn of_run(kind: Kind, seconds: f64) -> Self {
        Self { kind, ..Self::per_call(vec![seconds]) }.named(if kind == Kind::FirstRun {
            "first-run"
        } else {
            "second-run"
        })
    }

    pub fn of_kernel(name: &str, total: Total) -> Self {
        let size = format!("{} x {} items", total.count, total.mean_work_items());
        Self { kind: Kind::Kernel, ..Self::new(1.0, size, vec![total.mean_seconds()]) }.named(format!("kernel/{name}"))
    }

    /// The time per unit of work that `share` of the samples stay within.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.seconds.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize] / self.work
    }
}
