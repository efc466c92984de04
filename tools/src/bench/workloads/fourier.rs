//! VkFFT's transforms, through OpenCL or in plain Vulkan, with the same data and checks.

use std::f64::consts::TAU;

use anyhow::{Context, Result};

use super::Bench;
use super::data::{compare, generate, patterned, random};
use super::vulkan::VulkanTransforms;
use crate::bench::samples::Samples;
use crate::bench::vkfft::{OpenClTransforms, Transforms};

/// The outputs of a transform that the host computes again.
const CHECKED_FREQUENCIES: usize = 32;

impl Bench {
    /// A power of two, a product of several primes, and two dimensions.
    pub(super) fn vkfft(&self, in_plain_vulkan: bool) -> Result<Vec<Samples>> {
        let sides: &[_] = if self.quick { &[[256, 1]] } else { &[[4096, 1], [1680, 1], [1024, 1024]] };
        let library = self.library.as_deref().context("VkFFT is not built")?;
        let vulkan = in_plain_vulkan.then(|| self.vulkan_queues(ash::vk::QueueFlags::COMPUTE)).transpose()?;
        let measure = |&[width, height]: &[usize; 2]| {
            let shape = [width, height, (self.words(256 << 20, 8 << 20) / 2 / width / height).max(1)];
            let bytes = 8 * shape.iter().product::<usize>();
            if let Some(queues) = &vulkan {
                return queues
                    .best(|queue| self.time_transforms(&VulkanTransforms::new(queue, library, shape, bytes)?, shape));
            }
            let transforms = self.at_first(|| OpenClTransforms::new(&self.queue, library, shape, bytes))?;
            self.time_transforms(&transforms, shape).map(Some)
        };
        sides.iter().map(measure).filter_map(Result::transpose).collect()
    }

    /// Times a forward and an inverse transform. The first is checked at some frequencies, and the two together in full.
    fn time_transforms(&self, transforms: &impl Transforms, [width, height, count]: [usize; 3]) -> Result<Samples> {
        let (points, repeats) = (width * height, self.repeats());
        let input = patterned(1, 2 * points * count);
        self.at_first(|| transforms.write(&input).and_then(|()| transforms.sequence(vec![false, true])?()))?;
        let seconds = self.sample(transforms.sequence([false, true].repeat(repeats as usize))?)?;

        transforms.write(&input)?;
        transforms.sequence(vec![false])?()?;
        let spectrum = transforms.read(input.len())?;
        let checked = |index: usize| random(2, index / 2) as usize % (points * count) * 2 + index % 2;
        let got = generate(2 * CHECKED_FREQUENCIES, |index| spectrum[checked(index)]);
        compare(&got, 2e-4 * (points as f64).sqrt(), |index| {
            let (at, signal) = (checked(index) / 2 % points, checked(index) / 2 / points);
            frequency(&input[2 * points * signal..][..2 * points], width, [at % width, at / width])[index % 2] as f32
        })?;
        transforms.sequence(vec![true])?()?;
        compare(&transforms.read(input.len())?, 1e-3, |index| input[index])?;

        let part = if height == 1 { width.to_string() } else { format!("{width}x{height}") };
        let operations = f64::from(repeats) * 2.0 * 5.0 * (points * count) as f64 * (points as f64).log2();
        Ok(Samples { part, ..Samples::new(operations, format!("{count} at once"), seconds) })
    }
}

/// One output of the Fourier transform of rows of `width` complex numbers, by its definition.
fn frequency(signal: &[f32], width: usize, [across, down]: [usize; 2]) -> [f64; 2] {
    let height = signal.len() / 2 / width;
    signal.chunks(2).enumerate().fold([0.0; 2], |[real, imaginary], (at, value)| {
        let turns = (at % width * across) as f64 / width as f64 + (at / width * down) as f64 / height as f64;
        let ((sine, cosine), x, y) = ((-TAU * turns).sin_cos(), f64::from(value[0]), f64::from(value[1]));
        [real + x * cosine - y * sine, imaginary + x * sine + y * cosine]
    })
}
