//! CLBlast with its own tuning parameters, on the benchmark's queue and data.

use anyhow::Result;

use super::Bench;
use super::data::{check_product, compare, patterned};
use crate::bench::samples::Samples;
use crate::opencl::Buffer;
use crate::opencl::clblast::ClBlast;

impl Bench {
    pub(super) fn clblast(&self) -> Result<Vec<Samples>> {
        let (queue, n) = (&self.queue, self.by_speed([128, 512, 2048, 4096]));
        let (blas, length) = (self.at_first(|| ClBlast::open(queue))?, n * n);
        let (a, b) = (patterned(1, length), patterned(2, length));
        let (on_a, on_b) = self.at_first(|| Ok((queue.buffer(&a)?, queue.buffer(&b)?)))?;
        // The routine's first result, in a buffer of zeros, is the one that is checked.
        let part =
            |name: &str, n: usize, routine: &dyn Fn(&Buffer) -> Result<()>, check: &dyn Fn(&[f32]) -> Result<()>| {
                let output = queue.buffer(&vec![0f32; length])?;
                self.at_first(|| routine(&output).and_then(|()| queue.finish()))?;
                check(&queue.contents(&output, length)?)?;
                let seconds = self.sample_kernels(|| routine(&output))?;
                queue.release(output).map(|()| Samples::new(1.0, format!("n = {n}"), seconds).named(name))
            };
        let dot = |x: &[f32], y: &[f32]| x.iter().zip(y).map(|(&x, &y)| f64::from(x * y)).sum::<f64>() as f32;
        let gemm = |name, n: usize| {
            let check = |c: &[f32]| check_product(&a[..n * n], &b[..n * n], &c[..n * n], n);
            part(name, n, &|c| blas.gemm(n, &on_a, &on_b, c), &check)
        };
        Ok(vec![
            part("axpy", length, &|y| blas.axpy(length, &on_a, y), &|y| compare(y, 0.0, |i| a[i]))?,
            part("dot", length, &|sum| blas.dot(length, &on_a, &on_b, sum), &|sum| {
                compare(&sum[..1], 0.0, |_| dot(&a, &b))
            })?,
            part("gemv", n, &|y| blas.gemv(n, &on_a, &on_b, y), &|y| {
                compare(&y[..n], 0.0, |i| dot(&a[i * n..], &b[..n]))
            })?,
            part("ger", n, &|c| blas.ger(n, &on_a, &on_b, c), &|c| compare(c, 0.0, |i| a[i / n] * b[i % n]))?,
            gemm("gemm-small", n / 8)?,
            gemm("gemm", n)?,
        ])
    }
}
