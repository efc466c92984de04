//! The child process that touches OpenCL, so that a driver's crash is only a finding. It prints a JSON line for each.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::manifest::MANIFEST;
use crate::opencl::{Api, Argument, Device, Queue};

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
    /// Run a kernel on each of Clinker's devices
    #[arg(long)]
    kernel: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Finding {
    Platform(String),
    Device { name: String, is_cpu: bool },
    Kernel { device: String, error: Option<String> },
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let report = |finding: Finding| serde_json::to_string(&finding).map(|line| println!("\n{line}"));
    let api = Api::open(&arguments.library)?;
    for platform in 0..api.platform_count()? {
        let name = api.platform_name(platform)?;
        let devices = if arguments.kernel && name == MANIFEST.platform { api.devices(platform)? } else { Vec::new() };
        report(Finding::Platform(name))?;
        for device in devices {
            let name = device.name.clone();
            report(Finding::Device { name: name.clone(), is_cpu: device.is_cpu })?;
            report(Finding::Kernel {
                device: name,
                error: run_kernel(device).err().map(|error| format!("{error:#}")),
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn run_kernel(device: Device) -> Result<()> {
    // A source that asks for the time is never cached, so clang really runs.
    const SOURCE: &str =
        "kernel void square(global uint *p) { p[get_global_id(0)] *= p[get_global_id(0)]; } // __TIME__";
    let (queue, values) = (Queue::new(device)?, (0..1024).collect::<Vec<u32>>());
    let buffer = queue.buffer(&values)?;
    queue.launch(
        &queue.kernel(&queue.build(SOURCE)?, "square", &[Argument::Buffer(&buffer)])?,
        [values.len()],
        None,
    )?;
    let squares: Vec<u32> = queue.contents(&buffer, values.len())?;
    ensure!(squares.into_iter().eq(values.iter().map(|value| value * value)), "the result is wrong");
    Ok(())
}
