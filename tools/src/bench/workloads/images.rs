//! Sampling an image, and moving one to and from the device.

use anyhow::Result;

use super::data::{compare, generate, random};
use super::{Bench, size_name};
use crate::bench::samples::Samples;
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
        let (input, output, pixels) = (queue.image([side; 2])?, queue.image([side; 2])?, noise(1, side));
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

    pub(super) fn temporary_images(&self) -> Result<Vec<Samples>> {
        /// `touch_image.cl` writes one pixel in a square with this side.
        const STEP: usize = 32;
        let queue = &self.queue;
        let kernel = queue.kernel(&queue.build(include_str!("cl/touch_image.cl"))?, "touch_image", &[])?;
        let shape =
            |bytes: usize| [(bytes / 4).ilog2().div_ceil(2), (bytes / 4).ilog2() / 2].map(|power| 1usize << power);
        let measure = |bytes: usize| {
            let size @ [width, height] = shape(bytes);
            let create_and_use = || {
                let image = queue.image(size)?;
                queue.set_argument(&kernel, 0, &Argument::Image(&image))?;
                queue.launch(&kernel, size.map(|side| side / STEP), None).and_then(|()| queue.finish()).map(|()| image)
            };
            let (checked, mut pixels) = (create_and_use()?, vec![[0; 4]; width * height]);
            queue.read_image(&checked, &mut pixels)?;
            let written: Vec<_> = pixels.chunks(width).step_by(STEP).flat_map(|row| row.iter().step_by(STEP)).collect();
            compare(&generate(written.len(), |at| written[at][0]), 0.0, |at| (at % (width / STEP) % 255 + 1) as u8)?;
            queue.release_image(checked)?;
            Ok(Samples::per_call(self.sample(|| queue.release_image(create_and_use()?))?).named(size_name(bytes)))
        };
        let widest = queue.widest_image()?;
        self.temporary_sizes().filter(|&bytes| shape(bytes)[0] <= widest).map(measure).collect()
    }

    pub(super) fn image_transfer(&self, writes: bool) -> Result<Samples> {
        let (queue, side) = (&self.queue, self.image_side());
        let (image, mut first, mut host) = (queue.image([side; 2])?, noise(1, side), noise(2, side));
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
