//! The child process that touches OpenCL. It answers each JSON line of its input with some of its own.

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clinker_generator::expression::Kind;
use opencl_sys::*;
use serde::{Deserialize, Serialize};

use super::cases::transfers::Transfers;
use crate::opencl::image::Layout;
use crate::opencl::{Api, Argument, Queue};

#[derive(clap::Args)]
pub struct Arguments {
    library: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Launch(Launch),
    Transfers(Transfers),
}

/// One launch of `test(out, in)`, or with an image of `test(out, in, image)`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub source: String,
    pub options: String,
    pub items: usize,
    /// None is the largest that the kernel allows and that divides the items.
    pub group: Option<usize>,
    pub input: Vec<u32>,
    /// They start as zeros.
    pub output_words: usize,
    /// With its bytes. One that has none is there to be written, and is the output.
    pub image: Option<(Layout, Vec<u8>)>,
}

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Ready(Device),
    /// The driver has compiled the kernel.
    Launched,
    Output(Vec<u32>),
    Error(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Device {
    pub name: String,
    /// Clinker's version, and the Vulkan driver's.
    pub driver: String,
    pub version: String,
    pub others: Vec<String>,
    pub has_sub_groups: bool,
    pub image_formats: Vec<[u32; 2]>,
    extensions: String,
    /// The widths that keep their denormals.
    denormal_bits: Vec<u32>,
}

impl Device {
    pub fn has(&self, extension: &str) -> bool {
        self.extensions.split(' ').any(|name| name == extension)
    }

    pub fn computes_in(&self, kind: Kind) -> bool {
        kind.extension().is_none_or(|name| self.has(name))
    }

    pub fn keeps_denormals(&self, kind: Kind) -> bool {
        self.denormal_bits.contains(&kind.bits())
    }
}

/// A driver may print half a line of its own.
fn reply(reply: &Reply) -> Result<()> {
    println!("\n{}", serde_json::to_string(reply)?);
    Ok(())
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let api = Api::open(&arguments.library)?;
    let mut devices = if api.platform_count()? > 0 { api.devices(0)? } else { Vec::new() }.into_iter();
    let queue = Queue::new(devices.next().context("there is no usable Vulkan device")?)?;
    let device = &queue.device;
    let widths = [(16, CL_DEVICE_HALF_FP_CONFIG), (32, CL_DEVICE_SINGLE_FP_CONFIG), (64, CL_DEVICE_DOUBLE_FP_CONFIG)];
    let keeps_denormals = |&(_, query): &_| device.flags(query).is_ok_and(|flags| flags & CL_FP_DENORM != 0);
    reply(&Reply::Ready(Device {
        name: device.name.clone(),
        driver: device.text(CL_DRIVER_VERSION)?,
        version: format!("{}, {}", device.text(CL_DEVICE_VERSION)?, device.text(CL_DEVICE_PROFILE)?),
        others: devices.map(|other| other.name).collect(),
        has_sub_groups: device.count(CL_DEVICE_MAX_NUM_SUB_GROUPS)? > 0,
        image_formats: if queue.has_images()? { queue.image_formats()? } else { Vec::new() },
        extensions: device.text(CL_DEVICE_EXTENSIONS)?,
        denormal_bits: widths.into_iter().filter(keeps_denormals).map(|(bits, _)| bits).collect(),
    }))?;
    for line in io::stdin().lines() {
        let output = match serde_json::from_str(&line?)? {
            Request::Launch(launch) => perform(&queue, &launch),
            Request::Transfers(transfers) => transfers.perform(&queue),
        };
        reply(&output.map_or_else(|error| Reply::Error(format!("{error:#}")), Reply::Output))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn perform(queue: &Queue, launch: &Launch) -> Result<Vec<u32>> {
    let mut output = vec![0; launch.output_words];
    let buffers = [queue.buffer(&output)?, queue.buffer(&launch.input)?];
    let image = launch.image.as_ref().map(|(layout, bytes)| queue.image_with(*layout).map(|image| (image, bytes)));
    let image = image.transpose()?;
    if let Some((image, bytes)) = image.as_ref().filter(|(_, bytes)| !bytes.is_empty()) {
        queue.write_image(image, bytes)?;
    }
    let arguments = buffers.iter().map(Argument::Buffer).chain(image.iter().map(|(image, _)| Argument::Image(image)));
    let program = queue.build_with(&launch.source, &format!("{} -w", launch.options))?;
    let kernel = queue.kernel(&program, "test", &arguments.collect::<Vec<_>>())?;
    let largest = (1..=queue.largest_group(&kernel)?).rfind(|size| launch.items.is_multiple_of(*size));
    queue.launch(&kernel, [launch.items], launch.group.or(largest).map(|size| [size]))?;
    reply(&Reply::Launched)?;
    match image.filter(|(_, bytes)| bytes.is_empty()) {
        Some((image, _)) => queue.read_image(&image, &mut output)?,
        None => queue.read(&buffers[0], &mut output)?,
    }
    Ok(output)
}
