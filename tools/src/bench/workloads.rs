//! The work behind each row. Every row checks what it computed or moved.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::row::{Row, Samples};
use crate::opencl::{Argument, Buffer, Kernel, Queue};

const INCREMENT: &str = include_str!("kernels/increment.cl");
const TRIAD: &str = include_str!("kernels/triad.cl");
const MATHS: &str = include_str!("kernels/maths.cl");
const SGEMM: &str = include_str!("kernels/sgemm.cl");

/// The work-items of a launch that is timed for its overhead.
const SMALL_RANGE: usize = 64;
const SGEMM_TILE: usize = 64;
/// The period of the input of the maths row, so that the host computes few references.
const MATHS_INPUTS: usize = 4093;

pub struct Bench {
    pub queue: Queue,
    pub startup: Duration,
    pub quick: bool,
    pub variant: u32,
}

/// Small whole numbers without a short period, on which float arithmetic is exact.
fn pattern(seed: u64, index: usize) -> f32 {
    let mixed = (index as u64 + (seed << 40)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 60) as f32 - 7.0
}

fn patterned(seed: u64, length: usize) -> Vec<f32> {
    (0..length).map(|index| pattern(seed, index)).collect()
}

fn maths_input(index: usize) -> f32 {
    (index % MATHS_INPUTS) as f32 / 64.0
}

fn maths_reference(input: f32) -> f32 {
    (0..8).fold(f64::from(input), |x, _| x.sin() + (-x).exp() + (x + 2.0).ln() / (x + 1.0).sqrt()) as f32
}

fn compare(got: &[f32], tolerance: f32, expected: impl Fn(usize) -> f32) -> Result<()> {
    for (index, &value) in got.iter().enumerate() {
        let wanted = expected(index);
        ensure!((value - wanted).abs() <= tolerance, "wrong result: element {index} is {value}, not {wanted}");
    }
    Ok(())
}

/// A kernel with its arguments set, and what it needs to run and be checked.
struct Job {
    kernel: Kernel,
    output: Buffer,
    length: usize,
}

impl Bench {
    pub fn measure(&self, row: Row) -> Result<Samples> {
        match row {
            Row::Startup => Ok(Samples { work: 1.0, size: String::new(), seconds: vec![self.startup.as_secs_f64()] }),
            Row::BuildCold | Row::BuildCached => self.build(),
            Row::LaunchWait => self.launches(1, 1),
            Row::LaunchChained => self.launches(self.batch(), 1),
            Row::LaunchIndependent => self.launches(self.batch(), self.batch()),
            Row::Triad => self.triad(),
            Row::Sgemm => self.sgemm(),
            Row::Maths => self.maths(),
            Row::Write | Row::Read => self.transfer(row == Row::Write, self.floats(256 << 20, 64 << 20)),
            Row::WriteSmall | Row::ReadSmall => {
                let samples = self.transfer(row == Row::WriteSmall, 1024)?;
                Ok(Samples { work: 1.0, size: String::new(), ..samples })
            }
        }
    }

    fn batch(&self) -> usize {
        if self.quick { 50 } else { 1000 }
    }

    /// The length of a large buffer: a power of two, of the given bytes where the device has room.
    fn floats(&self, gpu_bytes: u64, cpu_bytes: u64) -> usize {
        let device = &self.queue.device;
        let wanted = match (self.quick, device.is_cpu) {
            (true, _) => 1 << 20,
            (false, true) => cpu_bytes,
            (false, false) => gpu_bytes,
        };
        1 << (wanted.min(device.largest_buffer_bytes).min(device.memory_bytes / 8) / 4).ilog2()
    }

    /// Times `work` over and over, after a warm-up that lets pipelines build and clocks rise.
    fn sample(&self, mut work: impl FnMut() -> Result<()>) -> Result<Vec<f64>> {
        let mut repeat = |least: usize, span: Duration| {
            let mut seconds = Vec::new();
            let began = Instant::now();
            while seconds.len() < least || (!self.quick && began.elapsed() < span && seconds.len() < 4000) {
                let start = Instant::now();
                work()?;
                seconds.push(start.elapsed().as_secs_f64());
            }
            Ok(seconds)
        };
        repeat(2, Duration::from_millis(200))?;
        repeat(if self.quick { 3 } else { 7 }, Duration::from_millis(600))
    }

    /// Builds the kernel `name` with a zeroed output of `length` floats, then `inputs`, then `extra` as arguments.
    fn job(&self, source: &str, name: &str, length: usize, inputs: &[&[f32]], extra: Option<i32>) -> Result<Job> {
        let output = self.queue.buffer(&vec![0.0; length])?;
        let inputs = inputs.iter().map(|input| self.queue.buffer(input)).collect::<Result<Vec<_>>>()?;
        let buffers = [&output].into_iter().chain(&inputs).map(Argument::Buffer);
        let arguments: Vec<_> = buffers.chain(extra.map(Argument::Int)).collect();
        Ok(Job { kernel: self.queue.kernel(&self.queue.build(source)?, name, &arguments)?, output, length })
    }

    /// Times a job, several launches to a wait so that the kernel outweighs the wait, and reads its output.
    fn time<const N: usize>(
        &self,
        job: &Job,
        global: [usize; N],
        local: Option<[usize; N]>,
    ) -> Result<(Vec<f64>, Vec<f32>)> {
        let launches = if self.queue.device.is_cpu { 1 } else { 8 };
        let seconds = self.sample(|| {
            (0..launches).try_for_each(|_| self.queue.launch(&job.kernel, global, local))?;
            self.queue.finish()
        })?;
        Ok((seconds.iter().map(|total| total / f64::from(launches)).collect(), self.contents(&job.output, job.length)?))
    }

    fn contents(&self, buffer: &Buffer, length: usize) -> Result<Vec<f32>> {
        let mut values = vec![f32::NAN; length];
        self.queue.read(buffer, &mut values)?;
        Ok(values)
    }

    /// Drivers put off different shares of a build until the first launch, so that is timed too.
    fn build(&self) -> Result<Samples> {
        let queue = &self.queue;
        let (n, length) = (SGEMM_TILE, SGEMM_TILE * SGEMM_TILE);
        let (a, b) = (patterned(1, length), patterned(2, length));
        let (a_buffer, b_buffer) = (queue.buffer(&a)?, queue.buffer(&b)?);
        let angles = queue.buffer(&(0..length).map(maths_input).collect::<Vec<_>>())?;
        let outputs = (0..4).map(|_| queue.buffer(&vec![0.0; length])).collect::<Result<Vec<_>>>()?;
        // A store that never runs makes each kernel's code new to every cache, the Vulkan driver's included.
        let mark = |source: &str, pointer: &str| {
            let store = format!("if (get_global_id(0) == 1000000 + {}u) *{pointer} = 0;\n}}\n", self.variant);
            source.trim_end().trim_end_matches('}').to_owned() + &store
        };
        let source = [mark(INCREMENT, "counts"), mark(TRIAD, "a"), mark(MATHS, "out"), mark(SGEMM, "c")].concat();

        let start = Instant::now();
        let program = queue.build(&source)?;
        let kernel = |name: &str, buffers: &[&Buffer]| {
            queue.kernel(&program, name, &buffers.iter().copied().map(Argument::Buffer).collect::<Vec<_>>())
        };
        queue.launch(&kernel("increment", &[&outputs[0]])?, [length], None)?;
        queue.launch(&kernel("triad", &[&outputs[1], &a_buffer, &b_buffer])?, [length], None)?;
        queue.launch(&kernel("maths", &[&outputs[2], &angles])?, [length], None)?;
        let sgemm = kernel("sgemm", &[&outputs[3], &a_buffer, &b_buffer])?;
        queue.set_argument(&sgemm, 3, &Argument::Int(n as i32))?;
        queue.launch(&sgemm, [16, 16], Some([16, 16]))?;
        queue.finish()?;
        let seconds = vec![start.elapsed().as_secs_f64()];

        compare(&self.contents(&outputs[0], length)?, 0.0, |_| 1.0)?;
        compare(&self.contents(&outputs[1], length)?, 0.0, |i| a[i] + 3.0 * b[i])?;
        check_maths(&self.contents(&outputs[2], length)?)?;
        check_product(&a, &b, &self.contents(&outputs[3], length)?, n)?;
        Ok(Samples { work: 1.0, size: String::new(), seconds })
    }

    /// `count` launches to a wait, spread evenly over `buffers` buffers.
    fn launches(&self, count: usize, buffers: usize) -> Result<Samples> {
        let queue = &self.queue;
        let buffers = (0..buffers).map(|_| queue.buffer(&[0.0; SMALL_RANGE])).collect::<Result<Vec<_>>>()?;
        let kernel = queue.kernel(&queue.build(INCREMENT)?, "increment", &[Argument::Buffer(&buffers[0])])?;
        let mut launched = 0;
        let seconds = self.sample(|| {
            for buffer in buffers.iter().cycle().take(count) {
                if buffers.len() > 1 {
                    queue.set_argument(&kernel, 0, &Argument::Buffer(buffer))?;
                }
                queue.launch(&kernel, [SMALL_RANGE], Some([SMALL_RANGE]))?;
            }
            launched += count;
            queue.finish()
        })?;
        for buffer in &buffers {
            compare(&self.contents(buffer, SMALL_RANGE)?, 0.0, |_| (launched / buffers.len()) as f32)?;
        }
        Ok(Samples { work: count as f64, size: String::new(), seconds })
    }

    fn triad(&self) -> Result<Samples> {
        let length = self.floats(1 << 30, 64 << 20);
        let (b, c) = (patterned(1, length), patterned(2, length));
        let (seconds, a) = self.time(&self.job(TRIAD, "triad", length, &[&b, &c], None)?, [length], None)?;
        compare(&a, 0.0, |i| b[i] + 3.0 * c[i])?;
        Ok(Samples { work: 12.0 * length as f64, size: format!("3 x {} MiB", length >> 18), seconds })
    }

    fn maths(&self) -> Result<Samples> {
        let length = self.floats(256 << 20, 4 << 20);
        let input: Vec<f32> = (0..length).map(maths_input).collect();
        let (seconds, output) = self.time(&self.job(MATHS, "maths", length, &[&input], None)?, [length], None)?;
        check_maths(&output)?;
        Ok(Samples { work: length as f64, size: format!("{length} items"), seconds })
    }

    fn sgemm(&self) -> Result<Samples> {
        let device = &self.queue.device;
        // A desktop resets a GPU that is busy for seconds, and a small memory is the sign of a slow one.
        let n = match (self.quick, device.is_cpu) {
            (true, _) => 2 * SGEMM_TILE,
            (false, true) => 512,
            (false, false) if device.memory_bytes < 20 << 30 => 2048,
            (false, false) => 4096,
        };
        let (a, b) = (patterned(1, n * n), patterned(2, n * n));
        let job = self.job(SGEMM, "sgemm", n * n, &[&a, &b], Some(n as i32))?;
        let (seconds, c) = self.time(&job, [n / 4, n / 4], Some([16, 16]))?;
        check_product(&a, &b, &c, n)?;
        Ok(Samples { work: 2.0 * (n as f64).powi(3), size: format!("n = {n}"), seconds })
    }

    fn transfer(&self, writes: bool, length: usize) -> Result<Samples> {
        let (first, mut host) = (patterned(1, length), patterned(2, length));
        let buffer = self.queue.buffer(&first)?;
        let seconds = if writes {
            // A blocking write may return once the data is staged, which is not yet the whole cost.
            self.sample(|| self.queue.write(&buffer, &host).and_then(|()| self.queue.finish()))?
        } else {
            self.sample(|| self.queue.read(&buffer, &mut host))?
        };
        match writes {
            true => compare(&self.contents(&buffer, length)?, 0.0, |i| host[i])?,
            false => compare(&host, 0.0, |i| first[i])?,
        }
        Ok(Samples { work: 4.0 * length as f64, size: format!("{} MiB", length >> 18), seconds })
    }
}

fn check_maths(output: &[f32]) -> Result<()> {
    let references: Vec<f32> = (0..MATHS_INPUTS).map(|index| maths_reference(maths_input(index))).collect();
    compare(output, 2e-6, |index| references[index % MATHS_INPUTS])
}

/// Freivalds's check of all of c = a b in quadratic time: c v must equal a (b v), exactly for these small integers.
fn check_product(a: &[f32], b: &[f32], c: &[f32], n: usize) -> Result<()> {
    let apply = |matrix: &[f32], vector: &[f64]| -> Vec<f64> {
        matrix.chunks(n).map(|row| row.iter().zip(vector).map(|(&m, v)| f64::from(m) * v).sum()).collect()
    };
    let probe: Vec<f64> = (0..n).map(|index| (index * 7919 % 8191 + 1) as f64).collect();
    ensure!(apply(c, &probe) == apply(a, &apply(b, &probe)), "wrong result: the matrix is not the product");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_notice_one_wrong_element() {
        let n = 8;
        let (a, b) = (patterned(1, n * n), patterned(2, n * n));
        let mut c: Vec<f32> = (0..n * n).map(|i| (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum()).collect();
        assert!(check_product(&a, &b, &c, n).is_ok());
        c[13] += 1.0;
        assert!(check_product(&a, &b, &c, n).is_err());

        let mut output: Vec<f32> = (0..100).map(|index| maths_reference(maths_input(index))).collect();
        assert!(check_maths(&output).is_ok());
        for wrong in [output[7] + 1e-5, f32::NAN] {
            output[7] = wrong;
            assert!(check_maths(&output).is_err());
        }
    }
}
