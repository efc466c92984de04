//! What a new process pays before its first result.

use std::time::Instant;

use anyhow::Result;

use super::Bench;
use super::data::{check_maths, check_product, compare, generate, maths_input, patterned};
use super::kernels::{MATHS, SGEMM, SGEMM_TILE, TRIAD};
use super::launches::INCREMENT;
use crate::bench::row::Row;
use crate::bench::samples::Samples;
use crate::opencl::{Argument, Buffer};

impl Bench {
    /// Drivers put off different shares of a build until the first launch, so that is timed too.
    pub(super) fn start(&self, build: Row, first_result: Row) -> Result<Vec<(Row, Samples)>> {
        let queue = &self.queue;
        let (n, length) = (SGEMM_TILE, SGEMM_TILE * SGEMM_TILE);
        let (a, b) = (patterned(1, length), patterned(2, length));
        let (inputs, zeros) = (generate(length, maths_input), vec![0f32; length]);
        let filling = Instant::now();
        let (a_buffer, b_buffer) = (queue.buffer(&a)?, queue.buffer(&b)?);
        let angles = queue.buffer(&inputs)?;
        let outputs = (0..4).map(|_| queue.buffer(&zeros)).collect::<Result<Vec<_>>>()?;
        // A store that never runs makes each kernel's code new to every cache, the Vulkan driver's included.
        let mark = |source: &str, pointer: &str| {
            let store = format!("if (get_global_id(0) == 1000000 + {}u) *{pointer} = 0;\n}}\n", self.variant);
            source.trim_end().trim_end_matches('}').to_owned() + &store
        };
        let source = [mark(INCREMENT, "counts"), mark(TRIAD, "a"), mark(MATHS, "out"), mark(SGEMM, "c")].concat();

        let start = Instant::now();
        let program = queue.build(&source)?;
        let kernel = |name: &str, buffers: &[&Buffer]| {
            queue.kernel(&program, name, &buffers.iter().copied().map(Argument::Buffer).collect::<Vec<_>>())
        };
        queue.launch(&kernel("increment", &[&outputs[0]])?, [length], None)?;
        queue.launch(&kernel("triad", &[&outputs[1], &a_buffer, &b_buffer])?, [length], None)?;
        queue.launch(&kernel("maths", &[&outputs[2], &angles])?, [length], None)?;
        let sgemm = kernel("sgemm", &[&outputs[3], &a_buffer, &b_buffer])?;
        queue.set_argument(&sgemm, 3, &Argument::Int(n as i32))?;
        queue.launch(&sgemm, [16, 16], Some([16, 16]))?;
        queue.finish()?;
        let building = start.elapsed();
        let counts = queue.contents::<f32>(&outputs[0], length)?;
        let total = self.startup + filling.elapsed();

        compare(&counts, 0.0, |_| 1.0)?;
        compare(&queue.contents::<f32>(&outputs[1], length)?, 0.0, |i| a[i] + 3.0 * b[i])?;
        check_maths(&queue.contents::<f32>(&outputs[2], length)?)?;
        check_product(&a, &b, &queue.contents::<f32>(&outputs[3], length)?, n)?;
        Ok([(build, building), (first_result, total)]
            .map(|(row, time)| (row, Samples::per_call(vec![time.as_secs_f64()])))
            .into())
    }
}
