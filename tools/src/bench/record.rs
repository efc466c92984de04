//! One figure of the report, as the JSON has it.

use serde::{Deserialize, Serialize};

use super::Absent;
use super::platforms::Platform;
use super::row::APPLICATIONS;
use super::samples::{Kind, Samples, Scale};

/// One line on one platform. With no figure and no reason, the platform lacks the feature.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub row: String,
    #[serde(default)]
    pub kind: Kind,
    pub platform: String,
    pub device: String,
    #[serde(flatten)]
    pub figure: Option<Figure>,
    /// Clinker's speed as a multiple of this platform's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ratio: Option<f64>,
    /// What a summary is of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub of: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// What the row needs that is not installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_run: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    pub median: f64,
    quartiles: [f64; 2],
    pub unit: String,
    size: String,
    samples: usize,
    /// The median time per unit of work.
    #[serde(default)]
    pub seconds: f64,
}

impl Figure {
    pub fn new(samples: &Samples, scale: Scale) -> Self {
        let seconds = samples.quantile(0.5);
        let ((median, unit), size) = (scale.show(seconds), samples.size.clone());
        let quartiles = [0.25, 0.75].map(|share| scale.show(samples.quantile(share)).0);
        Self { median, quartiles, unit: unit.into(), size, samples: samples.seconds.len(), seconds }
    }

    /// The median, with half the interquartile range.
    pub fn text(&self) -> String {
        let Self { median, quartiles, unit, samples, .. } = self;
        let spread = 50.0 * (quartiles[1] - quartiles[0]).abs() / median;
        let spread = if *samples > 1 { format!(" ±{spread:.0}%") } else { String::new() };
        let decimals = (2.0 - median.log10().floor()).clamp(0.0, 4.0) as usize;
        format!("{median:.decimals$} {unit}{spread}")
    }
}

impl Record {
    pub fn new(
        row: &str,
        kind: Kind,
        platform: &Platform,
        figure: Option<Figure>,
        problem: Option<&anyhow::Error>,
    ) -> Self {
        Self {
            row: row.into(),
            kind,
            platform: platform.name.clone(),
            device: platform.device.clone(),
            figure,
            error: problem.filter(|error| !error.is::<Absent>()).map(|error| format!("{error:#}")),
            not_run: problem.and_then(|error| error.downcast_ref()).map(Absent::to_string),
            ..Self::default()
        }
    }

    /// The row that the line is a part of.
    pub fn whole(&self) -> &str {
        self.row.split('/').next().unwrap_or_default()
    }

    pub fn is_of_application(&self) -> bool {
        APPLICATIONS.iter().any(|row| row.name() == self.whole())
    }

    pub fn text(&self) -> String {
        match (&self.figure, &self.error, &self.not_run) {
            (Some(figure), ..) if figure.size.is_empty() => figure.text(),
            (Some(figure), ..) => format!("{} ({})", figure.text(), figure.size),
            (_, Some(_), _) => "failed".into(),
            (.., Some(reason)) => format!("not run: {reason}"),
            _ if self.kind == Kind::Summary => self.of.clone().unwrap_or_default(),
            _ => "absent".into(),
        }
    }
}
