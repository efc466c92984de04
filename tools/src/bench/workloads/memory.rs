//! Making buffers, and moving data to and from them.

use anyhow::Result;

use super::Bench;
use super::data::{compare, patterned};
use crate::bench::row::Samples;

impl Bench {
    pub(super) fn buffer_create(&self) -> Result<Samples> {
        const COUNT: usize = 100;
        const LENGTH: usize = 1 << 18;
        let queue = &self.queue;
        let seconds = self.sample(|| (0..COUNT).try_for_each(|_| queue.release(queue.empty_buffer(4 * LENGTH)?)))?;
        let values = patterned(1, LENGTH);
        compare(&queue.contents(&queue.buffer(&values)?, LENGTH)?, 0.0, |i| values[i])?;
        Ok(Samples::new(COUNT as f64, String::new(), seconds))
    }

    pub(super) fn transfer(&self, writes: bool, length: usize) -> Result<Samples> {
        let (first, mut host) = (patterned(1, length), patterned(2, length));
        let buffer = self.queue.buffer(&first)?;
        let seconds = if writes {
            // A blocking write may return once the data is staged, which is not yet the whole cost.
            self.sample(|| self.queue.write(&buffer, &host).and_then(|()| self.queue.finish()))?
        } else {
            self.sample(|| self.queue.read(&buffer, &mut host))?
        };
        match writes {
            true => compare(&self.queue.contents(&buffer, length)?, 0.0, |i| host[i])?,
            false => compare(&host, 0.0, |i| first[i])?,
        }
        Ok(transfer_samples(length, seconds))
    }
}

/// Of transfers that each move `length` words.
pub(super) fn transfer_samples(length: usize, seconds: Vec<f64>) -> Samples {
    Samples::new(4.0 * length as f64, format!("{} MiB", length >> 18), seconds)
}
