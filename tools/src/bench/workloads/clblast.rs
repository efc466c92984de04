//! CLBlast, on the benchmark's own queue and data.

use std::ffi::CStr;

use anyhow::Result;

use super::Bench;
use super::data::{check_product, patterned};
use crate::bench::row::Samples;
use crate::opencl::clblast::ClBlast;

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
}
