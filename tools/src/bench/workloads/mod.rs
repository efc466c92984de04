//! The work behind each row. Every row checks what it computed or moved.

mod clblast;
mod data;
mod fourier;
mod images;
mod kernels;
mod launches;
mod memory;
mod queues;
mod start;
mod trips;
#[allow(unsafe_code)]
mod vulkan;

use std::cell::Cell;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::row::Row;
use super::samples::Samples;
use crate::opencl::Queue;

pub struct Bench {
    pub queue: Queue,
    pub startup: Duration,
    /// The seconds of the start-up, of planning, and of each part's first round.
    pub first_run: Cell<f64>,
    /// How many samples to take, where time is not to decide.
    pub rounds: Option<usize>,
    pub quick: bool,
    pub variant: u32,
    /// The one that was built for the row.
    pub library: Option<PathBuf>,
}

impl Bench {
    /// The row's samples, and those of any row that the same work yields. A row that the device cannot run has none.
    pub fn measure(&self, row: Row) -> Result<Vec<(Row, Samples)>> {
        let batch = if self.quick { 50 } else { 1000 };
        let transfer_length = self.words(256 << 20, 64 << 20);
        let several = |parts: Vec<Samples>| Ok(parts.into_iter().map(|part| (row, part)).collect());
        let samples = match row {
            Row::BuildCold | Row::FirstResultCold => return self.start(Row::BuildCold, Row::FirstResultCold),
            Row::Startup | Row::BuildCached | Row::FirstResultWarm => {
                let startup = (Row::Startup, Samples::per_call(vec![self.startup.as_secs_f64()]));
                return Ok(self.start(Row::BuildCached, Row::FirstResultWarm)?.into_iter().chain([startup]).collect());
            }
            Row::LaunchWait => Some(self.launches(1, 1)?),
            Row::VulkanWait => self.vulkan_wait()?,
            Row::LaunchChained => Some(self.launches(batch, 1)?),
            Row::LaunchIndependent => Some(self.launches(batch, batch)?),
            Row::LaunchUsm => return several(self.unified_launches(batch)?),
            Row::LaunchFlush => Some(self.flushed_launches(batch)?),
            Row::LaunchNewSize => return several(self.new_local_sizes()?),
            Row::ReplayChained => Some(self.replay(batch, 1)?),
            Row::ReplayIndependent => Some(self.replay(batch, batch)?),
            Row::ReplayCallShort => self.replay_call(10)?,
            Row::ReplayCallLong => self.replay_call(batch)?,
            Row::RecordAll => self.record_all(batch)?,
            Row::UpdateOne => self.update_one(batch)?,
            Row::Triad => Some(self.triad()?),
            Row::Sgemm => Some(self.sgemm()?),
            Row::Reduction => Some(self.reduction()?),
            Row::Scan => Some(self.scan()?),
            Row::Histogram => Some(self.histogram()?),
            Row::Stencil => Some(self.stencil()?),
            Row::Nbody => Some(self.nbody()?),
            Row::Spmv => Some(self.spmv()?),
            Row::Maths | Row::MathsSparse => Some(self.maths(row == Row::MathsSparse)?),
            Row::WideLoads => Some(self.wide_loads()?),
            Row::ResidentGroups => Some(self.resident()?),
            Row::VulkanResident => self.vulkan_resident()?,
            Row::Convolution | Row::ImageWrite | Row::ImageRead | Row::TemporaryImage
                if !self.queue.has_images()? =>
            {
                None
            }
            Row::Convolution => Some(self.convolution()?),
            Row::ImageWrite | Row::ImageRead => Some(self.image_transfer(row == Row::ImageWrite)?),
            Row::Write | Row::Read => Some(self.transfer(row == Row::Write, transfer_length)?),
            Row::VulkanRead => self.vulkan_read(transfer_length)?,
            Row::WriteSmall | Row::ReadSmall => {
                Some(Samples::per_call(self.transfer(row == Row::WriteSmall, 1024)?.seconds))
            }
            Row::BufferCreate => return several(self.buffer_create()?),
            Row::TemporaryBuffer => return several(self.temporary_buffers()?),
            Row::TemporaryImage => return several(self.temporary_images()?),
            Row::RoundTrip => return several(self.round_trips()?),
            Row::MapTrip => return several(self.map_trips()?),
            Row::TwoQueues => Some(self.two_queues()?),
            Row::TransferBeside => return several(self.transfers_beside_kernels()?),
            Row::WaitLoad => return several(self.wait_loads()?),
            Row::Clblast => return several(self.clblast()?),
            Row::Vkfft | Row::VulkanVkfft => return several(self.vkfft(row.is_plain_vulkan())?),
            _ => bail!("{} is a program of its own", row.name()),
        };
        Ok(samples.map(|samples| (row, samples)).into_iter().collect())
    }

    /// The 32-bit words in a large buffer: a power of two, of the given bytes where the device has room.
    fn words(&self, gpu_bytes: u64, cpu_bytes: u64) -> usize {
        let device = &self.queue.device;
        let wanted = match (self.quick, device.is_cpu) {
            (true, _) => 1 << 20,
            (false, true) => cpu_bytes,
            (false, false) => gpu_bytes,
        };
        1 << (wanted.min(device.largest_buffer_bytes).min(device.memory_bytes / 8) / 4).ilog2()
    }

    /// The size of a problem that is bound by arithmetic, for a quick run, a CPU, a small GPU or a large one.
    /// A desktop resets a GPU that is busy for seconds, and a small memory is the sign of a slow one.
    fn by_speed(&self, [quick, cpu, small, large]: [usize; 4]) -> usize {
        let device = &self.queue.device;
        match (self.quick, device.is_cpu) {
            (true, _) => quick,
            (false, true) => cpu,
            (false, false) if device.memory_bytes < 20 << 30 => small,
            (false, false) => large,
        }
    }

    /// Runs `work`, which returns the time that counts, over and over, after a warm-up for pipelines and clocks.
    fn sample_part(&self, mut work: impl FnMut() -> Result<f64>) -> Result<Vec<f64>> {
        if let Some(rounds) = self.rounds {
            return (0..rounds).map(|_| work()).collect();
        }
        let mut repeat = |least: usize, span: Duration| {
            let mut seconds = Vec::new();
            let began = Instant::now();
            while seconds.len() < least || (!self.quick && began.elapsed() < span && seconds.len() < 4000) {
                seconds.push(work()?);
            }
            Ok::<_, anyhow::Error>(seconds)
        };
        // NVIDIA's Vulkan driver takes a third of a second to raise a lowered clock.
        repeat(2, Duration::from_millis(500))?;
        repeat(if self.quick { 3 } else { 7 }, Duration::from_millis(200))
    }

    /// Counts `work` towards the application's first run.
    fn at_first<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let start = Instant::now();
        work().inspect(|_| self.first_run.update(|seconds| seconds + start.elapsed().as_secs_f64()))
    }

    fn sample(&self, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
        self.sample_part(|| timed(&mut work))
    }

    /// Times `work` four times a second, once the device has had four seconds to get used to that.
    fn sample_sparsely(&self, work: impl Fn() -> Result<()>) -> Result<Vec<f64>> {
        let (unused, used) = if self.quick { (1, 1) } else { (16, 7) };
        let after_pause = |_| {
            std::thread::sleep(Duration::from_millis(250));
            timed(&work)
        };
        Ok((0..unused + used).map(after_pause).collect::<Result<Vec<_>>>()?.split_off(unused))
    }

    /// How often kernels run to one wait, so that they outweigh it.
    fn repeats(&self) -> u32 {
        if self.queue.device.is_cpu { 1 } else { 8 }
    }

    /// Times what `launch` enqueues.
    fn sample_kernels(&self, launch: impl Fn() -> Result<()>) -> Result<Vec<f64>> {
        let repeats = self.repeats();
        let seconds = self.sample(|| (0..repeats).try_for_each(|_| launch()).and_then(|()| self.queue.finish()))?;
        Ok(seconds.iter().map(|total| total / f64::from(repeats)).collect())
    }
}

/// As in `4KiB` or `32MiB`.
fn size_name(bytes: usize) -> String {
    if bytes < 1 << 20 { format!("{}KiB", bytes >> 10) } else { format!("{}MiB", bytes >> 20) }
}

fn timed(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64())
}
