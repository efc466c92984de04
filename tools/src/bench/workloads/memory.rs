//! Making buffers, and moving data to and from them.

use anyhow::Result;

use super::data::{compare, patterned};
use super::{Bench, size_name};
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer, Kernel};

/// The words for each that `touch.cl` writes.
const PAGE: usize = 1024;
const MOST_LIVE_BUFFERS: usize = 32;

impl Bench {
    /// The sizes that the device has room for.
    pub(super) fn buffer_create(&self) -> Result<Vec<Samples>> {
        let kernel = self.queue.kernel(&self.queue.build(include_str!("cl/touch.cl"))?, "touch", &[])?;
        let room = self.words(2 << 30, 512 << 20);
        let sizes = [("", 1 << 18), ("4KiB", 1 << 10), ("16MiB", 1 << 22), ("256MiB", 1 << 26)];
        let measure = |(part, length): (&str, usize)| {
            let count = (room / length).min(MOST_LIVE_BUFFERS);
            let seconds = self.buffer_lives(&kernel, length, count)?;
            Ok(Samples { part: part.into(), ..Samples::new(count as f64, format!("{count} at once"), seconds) })
        };
        sizes.into_iter().filter(|&(_, length)| length <= room).map(measure).collect()
    }

    pub(super) fn temporary_buffers(&self) -> Result<Vec<Samples>> {
        let kernel = self.queue.kernel(&self.queue.build(include_str!("cl/touch.cl"))?, "touch", &[])?;
        let measure =
            |bytes: usize| Ok(Samples::per_call(self.buffer_lives(&kernel, bytes / 4, 1)?).named(size_name(bytes)));
        self.temporary_sizes().map(measure).collect()
    }

    /// In bytes, those that the device has room for.
    pub(super) fn temporary_sizes(&self) -> impl Iterator<Item = usize> {
        let room = 4 * self.words(512 << 20, 64 << 20);
        [1, 16, 64, 512].into_iter().map(|mebibytes| mebibytes << 20).filter(move |&bytes| bytes <= room)
    }

    /// Times the lives of `count` buffers. They overlap, so that a driver cannot hand out one block again and again,
    /// and each is used, since a driver may allocate only then.
    fn buffer_lives(&self, touch: &Kernel, length: usize, count: usize) -> Result<Vec<f64>> {
        let queue = &self.queue;
        let create_and_use = || -> Result<Buffer> {
            let buffer = queue.empty_buffer(4 * length)?;
            queue.set_argument(touch, 0, &Argument::Buffer(&buffer))?;
            queue.launch(touch, [length / PAGE], None).map(|()| buffer)
        };
        // Checked first, while no memory holds the right values from an earlier round.
        let checked = create_and_use()?;
        let written: Vec<f32> = queue.contents(&checked, length)?.into_iter().step_by(PAGE).collect();
        compare(&written, 0.0, |page| (page + 1) as f32)?;
        queue.release(checked)?;
        self.sample(|| {
            let buffers = (0..count).map(|_| create_and_use()).collect::<Result<Vec<_>>>()?;
            queue.finish()?;
            buffers.into_iter().try_for_each(|buffer| queue.release(buffer))
        })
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
