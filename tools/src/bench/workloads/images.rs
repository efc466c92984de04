//! Sampling an image, and moving one to and from the device.

use anyhow::Result;

use super::Bench;
use super::data::{compare, generate, random};
use crate::bench::row::Samples;
use crate::opencl::Argument;

const BINOMIAL: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

fn noise(seed: u64, side: usize) -> Vec<[u8; 4]> {
    generate(side * side, |index| random(seed, index).to_ne_bytes())
}

impl Bench {
    fn image_side(&self) -> usize {
        1 << (self.words(64 << 20, 4 << 20).ilog2() / 2)
    }

    pub(super) fn convolution(&self) -> Result<Samples> {
        let (queue, side) = (&self.queue, self.image_side());
        let (input, output, pixels) = (queue.image(side)?, queue.image(side)?, noise(1, side));
        queue.write_image(&input, &pixels)?;
        let weights = queue.buffer(&generate(25, |tap| BINOMIAL[tap / 5] * BINOMIAL[tap % 5]))?;
        let arguments = [Argument::Image(&output), Argument::Image(&input), Argument::Buffer(&weights)];
        let kernel = queue.kernel(&queue.build(include_str!("cl/convolution.cl"))?, "convolution", &arguments)?;
        let seconds = self.sample_kernels(|| queue.launch(&kernel, [side, side], Some([16, 16])))?;

        let mut blurred = vec![[0; 4]; side * side];
        queue.read_image(&output, &mut blurred)?;
        // The filter is separable, so the host makes two passes.
        let blur = |centre: usize, value: &dyn Fn(usize) -> f32| -> f32 {
            (0..5).map(|tap| BINOMIAL[tap] * value((centre + tap).saturating_sub(2).min(side - 1))).sum()
        };
        let across = generate(side * side, |i| {
            let row = &pixels[i - i % side..];
            [0, 1, 2, 3].map(|channel| blur(i % side, &|x| row[x][channel].into()))
        });
        let expected = generate(side * side, |i| {
            [0, 1, 2, 3].map(|channel| blur(i / side, &|y| across[y * side + i % side][channel]).round() as u8)
        });
        compare(blurred.as_flattened(), 1.0, |i| expected.as_flattened()[i])?;
        Ok(Samples::new((side * side) as f64, format!("{side} x {side}"), seconds))
    }

    pub(super) fn image_transfer(&self, writes: bool) -> Result<Samples> {
        let (queue, side) = (&self.queue, self.image_side());
        let (image, mut first, mut host) = (queue.image(side)?, noise(1, side), noise(2, side));
        queue.write_image(&image, &first)?;
        let seconds = if writes {
            let seconds = self.sample(|| queue.write_image(&image, &host).and_then(|()| queue.finish()))?;
            queue.read_image(&image, &mut first)?;
            seconds
        } else {
            self.sample(|| queue.read_image(&image, &mut host))?
        };
        compare(host.as_flattened(), 0.0, |i| first.as_flattened()[i])?;
        Ok(Samples::new((4 * side * side) as f64, format!("{side} x {side}"), seconds))
    }
}
