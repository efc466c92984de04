//! What goes on beside a long kernel: another queue's work, or the host's wait.

use anyhow::Result;

use super::data::{compare, patterned};
use super::{Bench, timed};
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer, Kernel, Queue};

/// A launch of `cl/iterate.cl`.
struct LongKernel {
    kernel: Kernel,
    output: Buffer,
    items: usize,
    rounds: u32,
}

impl LongKernel {
    fn new(queue: &Queue, items: usize, rounds: usize) -> Result<Self> {
        let (program, output) = (queue.build(include_str!("cl/iterate.cl"))?, queue.empty_buffer(4 * items)?);
        let kernel = queue.kernel(&program, "iterate", &[Argument::Buffer(&output), Argument::Int(rounds as i32)])?;
        Ok(Self { kernel, output, items, rounds: rounds as u32 })
    }

    fn start(&self, queue: &Queue) -> Result<()> {
        queue.launch(&self.kernel, [self.items], None).and_then(|()| queue.flush())
    }

    fn check(&self, queue: &Queue) -> Result<()> {
        let step = |x: u32, round| (x ^ x >> 15).wrapping_mul(2_654_435_761).wrapping_add(round);
        let first = queue.contents::<u32>(&self.output, self.items.min(64))?;
        let rounds = 0..self.rounds;
        compare(&first, 0.0, |item| rounds.clone().fold(item as u32, step))
    }
}

impl Bench {
    pub(super) fn two_queues(&self) -> Result<Samples> {
        let (queues, rounds) =
            ([&self.queue, &self.queue.sibling()?], self.by_speed([1000, 1 << 20, 1 << 20, 1 << 21]));
        let kernels = [LongKernel::new(queues[0], 1, rounds)?, LongKernel::new(queues[1], 1, rounds)?];
        let seconds = self.sample(|| {
            kernels.iter().zip(queues).try_for_each(|(kernel, queue)| kernel.start(queue))?;
            queues.into_iter().try_for_each(Queue::finish)
        })?;
        kernels.iter().try_for_each(|kernel| kernel.check(&self.queue))?;
        Ok(Samples::per_call(seconds))
    }

    /// A kernel that fills the device, beside a write and a read of ordinary or of pinned memory.
    pub(super) fn transfers_beside_kernels(&self) -> Result<Vec<Samples>> {
        let (other, length) = (self.queue.sibling()?, self.words(128 << 20, 16 << 20));
        let busy = LongKernel::new(&self.queue, self.by_speed([64, 1 << 12, 1 << 18, 1 << 23]), 1 << 12)?;
        let (buffer, contents) = (other.empty_buffer(4 * length)?, patterned(1, length));
        let measure = |host: &mut [f32]| {
            host.copy_from_slice(&contents);
            let seconds = self.sample(|| {
                busy.start(&self.queue)?;
                other.write(&buffer, host)?;
                host[0] += 1.0;
                other.read(&buffer, host)?;
                self.queue.finish()
            })?;
            compare(host, 0.0, |i| contents[i])?;
            busy.check(&self.queue).map(|()| Samples::new(1.0, format!("{} MiB", length >> 18), seconds))
        };
        Ok(vec![measure(&mut vec![0.0; length])?.named("ordinary"), other.pinned(length, measure)?.named("pinned")])
    }

    /// With kernels of two lengths. A CPU device's own work would count.
    pub(super) fn wait_loads(&self) -> Result<Vec<Samples>> {
        let queue = &self.queue;
        let measure = |(part, rounds): (&str, usize)| {
            let kernel = LongKernel::new(queue, 1, if self.quick { 1000 } else { rounds })?;
            let (mut waited, mut shares) = (0.0, Vec::new());
            for _ in 0..4 {
                let Some(before) = processor_seconds() else { return Ok(None) };
                waited = timed(|| kernel.start(queue).and_then(|()| queue.finish()))?;
                shares.extend(processor_seconds().map(|after| (after - before) / waited));
            }
            kernel.check(queue)?;
            Ok(Some(Samples::new(1.0, format!("{:.0} ms", 1e3 * waited), shares.split_off(1)).named(part)))
        };
        let parts = [("short", 1 << 22), ("long", 1 << 24)].into_iter().filter(|_| self.quick || !queue.device.is_cpu);
        parts.map(measure).filter_map(Result::transpose).collect()
    }
}

/// The time that all of the process's threads have run.
fn processor_seconds() -> Option<f64> {
    cfg_select! {
        unix => {
            let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
            Some(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9)
        }
        _ => None,
    }
}
