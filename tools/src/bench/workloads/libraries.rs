//! Other people's libraries, on the benchmark's own queue and data.

use std::f64::consts::TAU;
use std::ffi::CStr;

use anyhow::{Context, Result};

use super::Bench;
use super::data::{check_product, compare, generate, patterned, random};
use crate::bench::row::Samples;
use crate::opencl::clblast::ClBlast;
use crate::opencl::vkfft::Transforms;

/// The same on every platform, for each kernel that a product runs: tiles of 128 × 128, and 8 × 8 to a work-item.
#[rustfmt::skip]
const TUNING: [(&CStr, &[(&CStr, usize)]); 6] = [
    (c"Xgemm", &[
        (c"GEMMK", 0), (c"KREG", 1), (c"KWG", 16), (c"KWI", 2), (c"MDIMA", 16), (c"MDIMC", 16), (c"MWG", 128),
        (c"NDIMB", 16), (c"NDIMC", 16), (c"NWG", 128), (c"SA", 1), (c"SB", 1), (c"STRM", 1), (c"STRN", 1),
        (c"VWM", 4), (c"VWN", 4),
    ]),
    (c"GemmRoutine", &[(c"XGEMM_MIN_INDIRECT_SIZE", 1)]),
    (c"Copy", &[(c"COPY_DIMX", 32), (c"COPY_DIMY", 8), (c"COPY_VW", 4), (c"COPY_WPT", 1)]),
    (c"Pad", &[(c"PAD_DIMX", 32), (c"PAD_DIMY", 8), (c"PAD_WPTX", 1), (c"PAD_WPTY", 1)]),
    (c"Transpose", &[(c"TRA_DIM", 8), (c"TRA_PAD", 1), (c"TRA_SHUFFLE", 1), (c"TRA_WPT", 4)]),
    (c"Padtranspose", &[(c"PADTRA_PAD", 1), (c"PADTRA_TILE", 16), (c"PADTRA_WPT", 2)]),
];
/// The outputs of a transform that the host computes again.
const CHECKED_FREQUENCIES: usize = 32;

impl Bench {
    pub(super) fn clblast(&self) -> Result<Samples> {
        let (queue, library, n) = (&self.queue, ClBlast::open()?, self.by_speed([128, 512, 2048, 4096]));
        TUNING.iter().try_for_each(|(kernel, parameters)| library.tune(queue, kernel, parameters))?;
        let (a, b) = (patterned(1, n * n), patterned(2, n * n));
        let (c, scratch) = (queue.buffer(&vec![0f32; n * n])?, queue.empty_buffer(3 * 4 * n * n)?);
        let buffers = [queue.buffer(&a)?, queue.buffer(&b)?, c, scratch];
        let seconds = self.sample_kernels(|| library.multiply(queue, n, &buffers))?;
        check_product(&a, &b, &queue.contents(&buffers[2], n * n)?, n)?;
        Ok(Samples::new(2.0 * (n as f64).powi(3), format!("n = {n}"), seconds))
    }

    /// A power of two, a product of several primes, and two dimensions.
    pub(super) fn vkfft(&self) -> Result<Vec<Samples>> {
        let shapes: &[_] = if self.quick { &[[256, 1]] } else { &[[4096, 1], [1680, 1], [1024, 1024]] };
        shapes.iter().map(|&[width, height]| self.transforms(width, height)).collect()
    }

    /// Times a forward and an inverse transform. The first is checked at some frequencies, and the two together in full.
    fn transforms(&self, width: usize, height: usize) -> Result<Samples> {
        let (queue, points) = (&self.queue, width * height);
        let count = self.words(256 << 20, 8 << 20) / 2 / points;
        let input = patterned(1, 2 * points * count);
        let buffer = queue.buffer(&input)?;
        let library = self.library.as_deref().context("VkFFT is not built")?;
        let transforms = Transforms::new(library, queue, &buffer, [width, height, count.max(1)])?;
        let seconds = self.sample_kernels(|| transforms.enqueue(false).and_then(|()| transforms.enqueue(true)))?;

        queue.write(&buffer, &input)?;
        transforms.enqueue(false)?;
        let spectrum: Vec<f32> = queue.contents(&buffer, input.len())?;
        let checked = |index: usize| random(2, index / 2) as usize % (points * count) * 2 + index % 2;
        let got = generate(2 * CHECKED_FREQUENCIES, |index| spectrum[checked(index)]);
        compare(&got, 2e-4 * (points as f64).sqrt(), |index| {
            let (at, signal) = (checked(index) / 2 % points, checked(index) / 2 / points);
            frequency(&input[2 * points * signal..][..2 * points], width, [at % width, at / width])[index % 2] as f32
        })?;
        transforms.enqueue(true)?;
        compare(&queue.contents(&buffer, input.len())?, 1e-3, |index| input[index])?;

        let part = if height == 1 { width.to_string() } else { format!("{width}x{height}") };
        let operations = 2.0 * 5.0 * (points * count) as f64 * (points as f64).log2();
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
