//! Inputs, and the checks of results.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

/// The period of the input of the maths row, so that the host computes few references.
const MATHS_INPUTS: usize = 4093;

pub fn random(seed: u64, index: usize) -> u32 {
    let mixed = (index as u64 + (seed << 40)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32) as u32
}

pub fn generate<T: Send>(length: usize, element: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    (0..length).into_par_iter().map(element).collect()
}

/// Small whole numbers without a short period, on which float arithmetic is exact.
pub fn patterned(seed: u64, length: usize) -> Vec<f32> {
    generate(length, |index| (random(seed, index) >> 28) as f32 - 7.0)
}

pub fn maths_input(index: usize) -> f32 {
    (index % MATHS_INPUTS) as f32 / 64.0
}

fn maths_reference(input: f32) -> f32 {
    (0..8).fold(f64::from(input), |x, _| x.sin() + (-x).exp() + (x + 2.0).ln() / (x + 1.0).sqrt()) as f32
}

pub fn compare<T: Copy + Into<f64> + Sync>(
    got: &[T],
    tolerance: f64,
    expected: impl Fn(usize) -> T + Sync,
) -> Result<()> {
    let is_right = |index: usize| (got[index].into() - expected(index).into()).abs() <= tolerance;
    if let Some(index) = (0..got.len()).into_par_iter().find_first(|&index| !is_right(index)) {
        bail!("wrong result: element {index} is {}, not {}", got[index].into(), expected(index).into());
    }
    Ok(())
}

pub fn check_maths(output: &[f32]) -> Result<()> {
    let references: Vec<f32> = (0..MATHS_INPUTS).map(|index| maths_reference(maths_input(index))).collect();
    compare(output, 2e-6, |index| references[index % MATHS_INPUTS])
}

/// Freivalds's check of all of c = a b in quadratic time: c v must equal a (b v), exactly for these small integers.
pub fn check_product(a: &[f32], b: &[f32], c: &[f32], n: usize) -> Result<()> {
    let apply = |matrix: &[f32], vector: &[f64]| -> Vec<f64> {
        matrix.chunks(n).map(|row| row.iter().zip(vector).map(|(&m, v)| f64::from(m) * v).sum()).collect()
    };
    let probe: Vec<f64> = (0..n).map(|index| (index * 7919 % 8191 + 1) as f64).collect();
    ensure!(apply(c, &probe) == apply(a, &apply(b, &probe)), "wrong result: the matrix is not the product");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_notice_one_wrong_element() {
        let n = 8;
        let (a, b) = (patterned(1, n * n), patterned(2, n * n));
        let mut c: Vec<f32> = (0..n * n).map(|i| (0..n).map(|k| a[i / n * n + k] * b[k * n + i % n]).sum()).collect();
        assert!(check_product(&a, &b, &c, n).is_ok());
        c[13] += 1.0;
        assert!(check_product(&a, &b, &c, n).is_err());

        let mut output: Vec<f32> = (0..100).map(|index| maths_reference(maths_input(index))).collect();
        assert!(check_maths(&output).is_ok());
        for wrong in [output[7] + 1e-5, f32::NAN] {
            output[7] = wrong;
            assert!(check_maths(&output).is_err());
        }
    }
}
