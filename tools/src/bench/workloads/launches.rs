//! The overhead of small kernels: enqueued one by one, or replayed from a command buffer.

use anyhow::Result;

use super::data::compare;
use super::{Bench, timed};
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer, Kernel};

pub const INCREMENT: &str = include_str!("cl/increment.cl");
const IN_STRUCT: &str = "typedef struct { global float *counts; } Captured;
    kernel void increment_captured(Captured captured) { captured.counts[get_global_id(0)] += 1.0f; }";
const ITEMS: usize = 64;

impl Bench {
    /// Buffers of zeros, and the kernel that counts its launches in one.
    fn counters(&self, count: usize) -> Result<(Kernel, Vec<Buffer>)> {
        let queue = &self.queue;
        let buffers = (0..count).map(|_| queue.buffer(&[0f32; ITEMS])).collect::<Result<Vec<_>>>()?;
        Ok((queue.kernel(&queue.build(INCREMENT)?, "increment", &[Argument::Buffer(&buffers[0])])?, buffers))
    }

    fn check_counts(&self, buffers: &[Buffer], expected: impl Fn(usize) -> usize) -> Result<()> {
        let counts = buffers.iter().map(|buffer| self.queue.contents::<f32>(buffer, ITEMS));
        let expected: Vec<usize> = (0..buffers.len()).map(expected).collect();
        compare(&counts.collect::<Result<Vec<_>>>()?.concat(), 0.0, |i| expected[i / ITEMS] as f32)
    }

    /// `count` launches to a wait, spread evenly over `buffers` buffers.
    pub(super) fn launches(&self, count: usize, buffers: usize) -> Result<Samples> {
        let (queue, (kernel, buffers)) = (&self.queue, self.counters(buffers)?);
        let mut rounds = 0;
        let seconds = self.sample(|| {
            for buffer in buffers.iter().cycle().take(count) {
                if buffers.len() > 1 {
                    queue.set_argument(&kernel, 0, &Argument::Buffer(buffer))?;
                }
                queue.launch(&kernel, [ITEMS], Some([ITEMS]))?;
            }
            rounds += 1;
            queue.finish()
        })?;
        self.check_counts(&buffers, |_| rounds * count / buffers.len())?;
        Ok(Samples::new(count as f64, String::new(), seconds))
    }

    /// `count` launches to a wait, each on an allocation of its own. Empty if the platform has none.
    pub(super) fn unified_launches(&self, count: usize) -> Result<Vec<Samples>> {
        let (queue, Some(api)) = (&self.queue, self.queue.unified()?) else { return Ok(Vec::new()) };
        let program = queue.build(&[INCREMENT, IN_STRUCT].concat())?;
        let measure = |(name, kernel): (&str, &str)| {
            let kernel = queue.kernel(&program, kernel, &[])?;
            api.allow_indirect_access(&kernel)?;
            let all = (0..count).map(|_| api.allocate(&[0.0; ITEMS])).collect::<Result<Vec<_>>>()?;
            let (mut rounds, is_direct) = (0, name == "argument");
            let seconds = self.sample(|| {
                for allocation in &all {
                    match is_direct {
                        true => api.set_argument(&kernel, 0, allocation)?,
                        false => {
                            queue.set_argument(&kernel, 0, &Argument::Bytes(&allocation.address().to_ne_bytes()))?
                        }
                    }
                    queue.launch(&kernel, [ITEMS], Some([ITEMS]))?;
                }
                rounds += 1;
                queue.finish()
            })?;
            let counts = all.iter().map(|allocation| api.contents(allocation)).collect::<Result<Vec<_>>>()?;
            compare(&counts.concat(), 0.0, |_| rounds as f32)?;
            Ok(Samples::new(count as f64, String::new(), seconds).named(name))
        };
        [("argument", "increment"), ("struct", "increment_captured")].into_iter().map(measure).collect()
    }

    pub(super) fn flushed_launches(&self, count: usize) -> Result<Samples> {
        let (queue, (kernel, buffers)) = (&self.queue, self.counters(1)?);
        let mut launches = 0;
        let seconds = self.sample(|| {
            (0..count).try_for_each(|_| queue.launch(&kernel, [ITEMS], Some([ITEMS])).and_then(|()| queue.flush()))?;
            launches += count;
            queue.finish()
        })?;
        self.check_counts(&buffers, |_| launches)?;
        Ok(Samples::new(count as f64, String::new(), seconds))
    }

    /// Each local size up to 128 once, as a search for the best one has them, with and without a barrier.
    pub(super) fn new_local_sizes(&self) -> Result<Vec<Samples>> {
        const GROUPS: usize = 16;
        let (queue, seed, most) = (&self.queue, self.variant, if self.quick { 12 } else { 128 });
        // No cache has seen this source.
        let program = queue.build(&format!("#define SEED {seed}\n{}", include_str!("cl/local_sizes.cl")))?;
        let measure = |name: &str| {
            let output = queue.empty_buffer(4 * GROUPS * most)?;
            let kernel = queue.kernel(&program, name, &[Argument::Buffer(&output)])?;
            let launch = |size: usize| {
                let seconds =
                    timed(|| queue.launch(&kernel, [GROUPS * size], Some([size])).and_then(|()| queue.finish()))?;
                let mirrored = |item: usize| seed + (item / size * 1000 + size - 1 - item % size) as u32;
                compare(&queue.contents::<u32>(&output, GROUPS * size)?, 0.0, mirrored).map(|()| seconds)
            };
            Ok(Samples::per_call((1..=most).map(launch).collect::<Result<_>>()?).named(name))
        };
        ["alone", "together"].into_iter().map(measure).collect()
    }

    /// Launches from a command buffer. A platform that has none does its best, which is to enqueue them.
    pub(super) fn replay(&self, count: usize, buffers: usize) -> Result<Samples> {
        let Some(api) = self.queue.command_buffers(false)? else {
            return Ok(Samples { size: "enqueued".into(), ..self.launches(count, buffers)? });
        };
        let (kernel, buffers) = self.counters(buffers)?;
        let recording = api.record(&kernel, ITEMS, buffers.iter().cycle().take(count))?;
        let mut rounds = 0;
        let seconds = self.sample(|| {
            rounds += 1;
            api.enqueue(&recording).and_then(|()| self.queue.finish())
        })?;
        self.check_counts(&buffers, |_| rounds * count / buffers.len())?;
        Ok(Samples::new(count as f64, "replayed".into(), seconds))
    }

    pub(super) fn replay_call(&self, count: usize) -> Result<Option<Samples>> {
        let Some(api) = self.queue.command_buffers(false)? else { return Ok(None) };
        let (kernel, buffers) = self.counters(count)?;
        let recording = api.record(&kernel, ITEMS, buffers.iter())?;
        let mut rounds = 0;
        let seconds = self.sample_part(|| {
            rounds += 1;
            let call = timed(|| api.enqueue(&recording))?;
            self.queue.finish().map(|()| call)
        })?;
        self.check_counts(&buffers, |_| rounds)?;
        Ok(Some(per_command_buffer(count, seconds)))
    }

    /// The enqueue call counts here and in `update_one`, since a driver may put the work off until then.
    pub(super) fn record_all(&self, count: usize) -> Result<Option<Samples>> {
        let Some(api) = self.queue.command_buffers(true)? else { return Ok(None) };
        let (kernel, buffers) = self.counters(count)?;
        let mut rounds = 0;
        let seconds = self.sample_part(|| {
            rounds += 1;
            let mut recording = None;
            let calls = timed(|| api.enqueue(recording.insert(api.record(&kernel, ITEMS, buffers.iter())?)))?;
            self.queue.finish()?;
            recording.map(|recording| api.release(recording)).transpose().map(|_| calls)
        })?;
        self.check_counts(&buffers, |_| rounds)?;
        Ok(Some(per_command_buffer(count, seconds)))
    }

    /// The command in the middle alternates between its own buffer and a spare one.
    pub(super) fn update_one(&self, count: usize) -> Result<Option<Samples>> {
        let Some(api) = self.queue.command_buffers(true)? else { return Ok(None) };
        let (kernel, buffers) = self.counters(count + 1)?;
        let recording = api.record(&kernel, ITEMS, buffers[..count].iter())?;
        let (middle, spare, mut rounds) = (count / 2, count, 0usize);
        let seconds = self.sample_part(|| {
            let buffer = &buffers[[spare, middle][rounds % 2]];
            rounds += 1;
            let calls = timed(|| api.update(&recording, middle, buffer).and_then(|()| api.enqueue(&recording)))?;
            self.queue.finish().map(|()| calls)
        })?;
        self.check_counts(&buffers, |index| match index {
            _ if index == spare => rounds.div_ceil(2),
            _ if index == middle => rounds / 2,
            _ => rounds,
        })?;
        Ok(Some(per_command_buffer(count, seconds)))
    }
}

fn per_command_buffer(commands: usize, seconds: Vec<f64>) -> Samples {
    Samples::new(1.0, format!("{commands} commands"), seconds)
}
