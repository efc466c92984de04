//! The child process that touches OpenCL. It prints one JSON value, last; a driver may print before it.

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Absent;
use super::row::Row;
use super::workloads::Bench;
use crate::libraries::LOADER;
use crate::opencl::{Api, Queue, can_open};
use crate::run::select_platform;

pub const CLINKER: &str = "Clinker";

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
    /// Without a row, the library's platforms are listed
    #[arg(long)]
    row: Option<Row>,
    #[arg(long, default_value_t)]
    platform: usize,
    /// Distinguishes the source that the build rows compile
    #[arg(long, default_value_t)]
    variant: u32,
    #[arg(long)]
    quick: bool,
    /// A library that was built for the row
    #[arg(long)]
    built: Option<PathBuf>,
}

/// A platform that has a device.
#[derive(Serialize, Deserialize)]
pub struct Platform {
    pub library: PathBuf,
    pub index: usize,
    pub name: String,
    pub device: String,
}

impl Platform {
    pub fn is_clinker(&self) -> bool {
        self.name == CLINKER
    }

    /// Has the ICD loader of `command` offer this platform, and gives its index there.
    pub fn offer_through_loader(&self, command: &mut Command) -> Result<usize> {
        can_open(LOADER).map_err(|_| Absent("no ICD loader".into()))?;
        if self.is_clinker() {
            select_platform(command, &self.library);
        }
        Ok(self.index)
    }
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let started = Instant::now();
    let api = Api::open(&arguments.library)?;
    let answer = if let Some(row) = arguments.row {
        let queue =
            Queue::new(api.devices(arguments.platform)?.into_iter().next().context("the platform has no device")?)?;
        let bench = Bench {
            startup: started.elapsed(),
            queue,
            quick: arguments.quick,
            variant: arguments.variant,
            library: arguments.built.clone(),
        };
        serde_json::to_string(&bench.measure(row)?)?
    } else {
        let mut platforms = Vec::new();
        for index in 0..api.platform_count()? {
            if let Some(device) = api.devices(index)?.into_iter().next() {
                let library = arguments.library.clone();
                platforms.push(Platform { library, index, name: api.platform_name(index)?, device: device.name });
            }
        }
        serde_json::to_string(&platforms)?
    };
    println!("\n{answer}");
    Ok(ExitCode::SUCCESS)
}
