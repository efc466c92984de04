//! The kernel set: everyday algorithms, written plainly and tuned for no device.

use anyhow::{Result, ensure};
use bytemuck::{Pod, cast_slice};

use super::Bench;
use super::data::{check_maths, check_product, compare, generate, maths_input, patterned, random};
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer, Kernel};

pub const TRIAD: &str = include_str!("cl/triad.cl");
pub const MATHS: &str = include_str!("cl/maths.cl");
pub const SGEMM: &str = include_str!("cl/sgemm.cl");
pub const SGEMM_TILE: usize = 64;
/// The work-group size that the one-dimensional kernels are written for.
const GROUP: usize = 256;

/// Many times more than a device of each speed runs at once.
pub const RESIDENT_GROUPS: [usize; 4] = [64, 4096, 32768, 32768];

/// From the two words that `cl/resident.cl` leaves.
pub fn resident_groups([running, most]: [u32; 2]) -> Result<Samples> {
    ensure!(running == 0 && most > 0, "wrong result: {running} work-groups still run, and at most {most} did");
    Ok(Samples::new(most.into(), String::new(), vec![1.0]))
}

/// A kernel with its arguments set.
struct Job {
    kernel: Kernel,
    output: Buffer,
    length: usize,
}

fn mebibytes(words: usize) -> String {
    format!("{} MiB", words >> 18)
}

impl Bench {
    /// Builds the kernel `name` with a zeroed output of `length` words, then `inputs`, then `extra` as arguments.
    fn job(&self, source: &str, name: &str, length: usize, inputs: &[&[f32]], extra: Option<usize>) -> Result<Job> {
        let output = self.queue.buffer(&vec![0u32; length])?;
        let inputs = inputs.iter().map(|input| self.queue.buffer(input)).collect::<Result<Vec<_>>>()?;
        let buffers = [&output].into_iter().chain(&inputs).map(Argument::Buffer);
        let arguments: Vec<_> = buffers.chain(extra.map(|number| Argument::Int(number as i32))).collect();
        Ok(Job { kernel: self.queue.kernel(&self.queue.build(source)?, name, &arguments)?, output, length })
    }

    /// Times a job, and reads its output.
    fn time<T: Pod, const N: usize>(
        &self,
        job: &Job,
        global: [usize; N],
        local: Option<[usize; N]>,
    ) -> Result<(Vec<f64>, Vec<T>)> {
        let seconds = self.sample_kernels(|| self.queue.launch(&job.kernel, global, local))?;
        Ok((seconds, self.queue.contents(&job.output, job.length)?))
    }

    pub(super) fn triad(&self) -> Result<Samples> {
        let length = self.words(1 << 30, 64 << 20);
        let (b, c) = (patterned(1, length), patterned(2, length));
        let (seconds, a) = self.time(&self.job(TRIAD, "triad", length, &[&b, &c], None)?, [length], None)?;
        compare(&a, 0.0, |i| b[i] + 3.0 * c[i])?;
        Ok(Samples::new(12.0 * length as f64, format!("3 x {}", mebibytes(length)), seconds))
    }

    pub(super) fn wide_loads(&self) -> Result<Samples> {
        let length = self.words(1 << 30, 64 << 20);
        let (input, items) = (patterned(1, length), length / 256);
        let job = self.job(include_str!("cl/wide_loads.cl"), "wide_loads", items, &[&input], None)?;
        let (seconds, sums) = self.time(&job, [items], Some([GROUP]))?;
        let vector = |item: usize, round: usize| 16 * (item / GROUP * GROUP * 16 + item % GROUP + round * GROUP);
        compare(&sums, 0.0, |item| (0..16).flat_map(|round| &input[vector(item, round)..][..16]).sum::<f32>())?;
        Ok(Samples::new(4.0 * length as f64, mebibytes(length), seconds))
    }

    pub(super) fn maths(&self, sparsely: bool) -> Result<Samples> {
        let length = self.words(256 << 20, 4 << 20);
        let input = generate(length, maths_input);
        let job = self.job(MATHS, "maths", length, &[&input], None)?;
        let launch = || self.queue.launch(&job.kernel, [length], None);
        let seconds = match sparsely {
            true => self.sample_sparsely(|| launch().and_then(|()| self.queue.finish()))?,
            false => self.sample_kernels(launch)?,
        };
        check_maths(&self.queue.contents(&job.output, length)?)?;
        Ok(Samples::new(length as f64, format!("{length} items"), seconds))
    }

    pub(super) fn sgemm(&self) -> Result<Samples> {
        let n = self.by_speed([2 * SGEMM_TILE, 512, 2048, 4096]);
        let (a, b) = (patterned(1, n * n), patterned(2, n * n));
        let job = self.job(SGEMM, "sgemm", n * n, &[&a, &b], Some(n))?;
        let (seconds, c) = self.time(&job, [n / 4, n / 4], Some([16, 16]))?;
        check_product(&a, &b, &c, n)?;
        Ok(Samples::new(2.0 * (n as f64).powi(3), format!("n = {n}"), seconds))
    }

    pub(super) fn reduction(&self) -> Result<Samples> {
        const PER_GROUP: usize = 4096;
        let length = self.words(512 << 20, 32 << 20);
        let (values, groups) = (patterned(1, length), length / PER_GROUP);
        let job = self.job(include_str!("cl/reduction.cl"), "reduction", groups, &[&values], None)?;
        let (seconds, sums) = self.time(&job, [groups * GROUP], Some([GROUP]))?;
        compare(&sums, 0.0, |group| values[group * PER_GROUP..][..PER_GROUP].iter().sum::<f32>())?;
        Ok(Samples::new(4.0 * length as f64, mebibytes(length), seconds))
    }

    pub(super) fn scan(&self) -> Result<Samples> {
        let (queue, length) = (&self.queue, self.words(256 << 20, 16 << 20));
        let (values, groups) = (generate(length, |index| random(1, index)), length / 4 / GROUP);
        let (input, output, totals) =
            (queue.buffer(&values)?, queue.empty_buffer(4 * length)?, queue.empty_buffer(4 * groups)?);
        let program = queue.build(include_str!("cl/scan.cl"))?;
        let blocks = queue.kernel(&program, "scan_blocks", &[&output, &input, &totals].map(Argument::Buffer))?;
        let middle =
            queue.kernel(&program, "scan_totals", &[Argument::Buffer(&totals), Argument::Int(groups as i32 / 4)])?;
        let add = queue.kernel(&program, "add_totals", &[&output, &totals].map(Argument::Buffer))?;
        let seconds = self.sample_kernels(|| {
            queue.launch(&blocks, [length / 4], Some([GROUP]))?;
            queue.launch(&middle, [GROUP], Some([GROUP]))?;
            queue.launch(&add, [length / 4], Some([GROUP]))
        })?;
        let sums: Vec<u32> = queue.contents(&output, length)?;
        compare(&sums, 0.0, |i| values[i].wrapping_add(if i == 0 { 0 } else { sums[i - 1] }))?;
        Ok(Samples::new(4.0 * length as f64, mebibytes(length), seconds))
    }

    pub(super) fn histogram(&self) -> Result<Samples> {
        const WORDS_PER_ITEM: usize = 64;
        let (queue, length) = (&self.queue, self.words(256 << 20, 16 << 20));
        let words = generate(length, |index| random(1, index));
        let (input, bins) = (queue.buffer(&words)?, queue.empty_buffer(4 * GROUP)?);
        let program = queue.build(include_str!("cl/histogram.cl"))?;
        let clear = queue.kernel(&program, "clear", &[Argument::Buffer(&bins)])?;
        let count = queue.kernel(&program, "histogram", &[&bins, &input].map(Argument::Buffer))?;
        let seconds = self.sample_kernels(|| {
            queue.launch(&clear, [GROUP], None)?;
            queue.launch(&count, [length / WORDS_PER_ITEM], Some([GROUP]))
        })?;
        let mut expected = [0u32; GROUP];
        cast_slice::<_, u8>(&words).iter().for_each(|&byte| expected[usize::from(byte)] += 1);
        compare(&queue.contents(&bins, GROUP)?, 0.0, |bin| expected[bin])?;
        Ok(Samples::new(4.0 * length as f64, mebibytes(length), seconds))
    }

    pub(super) fn stencil(&self) -> Result<Samples> {
        let n = 1 << (self.words(256 << 20, 16 << 20).ilog2() / 2);
        let grid = patterned(1, n * n);
        let job = self.job(include_str!("cl/stencil.cl"), "stencil", n * n, &[&grid], Some(n))?;
        let (seconds, output) = self.time(&job, [n, n], Some([32, 8]))?;
        compare(&output, 0.0, |i| match [i % n, i / n].iter().any(|&at| at == 0 || at == n - 1) {
            true => grid[i],
            false => 0.5 * grid[i] + 0.125 * (grid[i - 1] + grid[i + 1] + grid[i - n] + grid[i + n]),
        })?;
        Ok(Samples::new(8.0 * (n * n) as f64, format!("n = {n}"), seconds))
    }

    /// The host cannot redo quadratic work, so it checks 256 bodies: one in each place of a work-group.
    pub(super) fn nbody(&self) -> Result<Samples> {
        let n = self.by_speed([512, 4096, 32768, 131_072]);
        let unit = |index| random(1, index) as f32 / u32::MAX as f32;
        let bodies = generate(4 * n, |i| if i % 4 == 3 { (1.0 + unit(i)) / n as f32 } else { unit(i) });
        let job = self.job(include_str!("cl/nbody.cl"), "nbody", 4 * n, &[&bodies], Some(n))?;
        let (seconds, output) = self.time::<f32, 1>(&job, [n], Some([GROUP]))?;
        let checked = |component: usize| (4 * (component / 3 * (GROUP + 1) % n), component % 3);
        let got = generate(3 * GROUP, |component| output[checked(component).0 + checked(component).1]);
        compare(&got, 2e-4, |component| {
            let (body, axis) = checked(component);
            let pull = |other: &[f32]| {
                let apart = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[body + axis]));
                let squared = apart.iter().map(|part| part * part).sum::<f64>() + 0.25;
                apart[axis] * f64::from(other[3]) / (squared * squared.sqrt())
            };
            bodies.chunks(4).map(pull).sum::<f64>() as f32
        })?;
        Ok(Samples::new((n as f64).powi(2), format!("n = {n}"), seconds))
    }

    pub(super) fn resident(&self) -> Result<Samples> {
        let job = self.job(include_str!("cl/resident.cl"), "resident", 2, &[], None)?;
        (0..3).try_for_each(|_| self.queue.launch(&job.kernel, [self.by_speed(RESIDENT_GROUPS)], Some([1])))?;
        resident_groups(self.queue.contents(&job.output, 1)?[0])
    }

    /// Rows have 1 to 31 entries, scattered over a band of 4,096 columns.
    pub(super) fn spmv(&self) -> Result<Samples> {
        let rows = self.words(256 << 20, 32 << 20) / 16;
        let (mut starts, mut columns) = (vec![0u32], Vec::new());
        for row in 0..rows {
            let entries = columns.len()..columns.len() + 1 + random(1, row) as usize % 31;
            columns.extend(entries.map(|entry| ((row + random(2, entry) as usize % 4096) & (rows - 1)) as u32));
            starts.push(columns.len() as u32);
        }
        let (values, x) = (patterned(3, columns.len()), patterned(4, rows));
        let inputs = [cast_slice(&starts), cast_slice(&columns), &values[..], &x[..]];
        let (seconds, y) =
            self.time(&self.job(include_str!("cl/spmv.cl"), "spmv", rows, &inputs, None)?, [rows], Some([GROUP]))?;
        compare(&y, 0.0, |row| {
            (starts[row] as usize..starts[row + 1] as usize).map(|i| values[i] * x[columns[i] as usize]).sum::<f32>()
        })?;
        Ok(Samples::new(2.0 * columns.len() as f64, format!("{rows} rows"), seconds))
    }
}
