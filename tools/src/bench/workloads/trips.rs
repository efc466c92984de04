//! Data that goes to a kernel and comes back.

use anyhow::Result;

use super::data::{compare, patterned};
use super::launches::INCREMENT;
use super::{Bench, size_name};
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer};

impl Bench {
    /// Calls `measure` for each size with a buffer, its contents, and what launches a kernel that adds 1 to them.
    fn trips(
        &self,
        measure: impl Fn(&Buffer, &[f32], &dyn Fn() -> Result<()>) -> Result<Vec<f64>>,
    ) -> Result<Vec<Samples>> {
        let (queue, room) = (&self.queue, self.words(32 << 20, 32 << 20));
        let program = queue.build(INCREMENT)?;
        let part = |length: usize| {
            let contents = patterned(1, length);
            let buffer = queue.buffer(&contents)?;
            let kernel = queue.kernel(&program, "increment", &[Argument::Buffer(&buffer)])?;
            let seconds = measure(&buffer, &contents, &|| queue.launch(&kernel, [length], None))?;
            Ok(Samples::per_call(seconds).named(size_name(4 * length)))
        };
        [10, 14, 18, 20, 23].into_iter().map(|power| 1 << power).filter(|&length| length <= room).map(part).collect()
    }

    pub(super) fn round_trips(&self) -> Result<Vec<Samples>> {
        self.trips(|buffer, input, launch| {
            let mut output = vec![0f32; input.len()];
            let seconds = self.sample(|| {
                self.queue.write(buffer, input)?;
                launch()?;
                self.queue.read(buffer, &mut output)
            })?;
            compare(&output, 0.0, |i| input[i] + 1.0).map(|()| seconds)
        })
    }

    /// The host adds 1 to the first value in each round, too.
    pub(super) fn map_trips(&self) -> Result<Vec<Samples>> {
        self.trips(|buffer, input, launch| {
            let mut rounds = 0.0;
            let seconds = self.sample(|| {
                launch()?;
                rounds += 1.0;
                self.queue.mapped(buffer, input.len(), |values| {
                    values[0] += 1.0;
                    Ok(())
                })
            })?;
            let expected = |i: usize| input[i] + if i == 0 { 2.0 * rounds } else { rounds };
            compare(&self.queue.contents(buffer, input.len())?, 0.0, expected).map(|()| seconds)
        })
    }
}
