//! Finds out what a driver does but does not promise, once per driver version.

use std::cell::Cell;
use std::num::FpCategory;
use std::sync::Arc;

use bytemuck::{Pod, bytes_of};
use clinker_translator::{Fma, Target};
use serde::{Deserialize, Serialize};

use super::internal::{self, InternalKernel};

use crate::compile::cache::Key;
use crate::config;
use crate::error::{Result, ensure};
use crate::os::HostBlock;
use crate::stream::{Stream, Use};
use crate::vk::{Capabilities, DeviceKind, Feature, Memory, Placement};

/// Old versions of lavapipe silently end every loop after 65,535 rounds.
const LOOP_ROUNDS: u32 = 70_000;
const DOUBLE_ROWS: usize = 8192;
/// What a result holds beforehand. It is never the right one.
const UNWRITTEN: f32 = -77.0;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Findings {
    cuts_loops_short: bool,
    fused_fma: bool,
    fused_double_fma: bool,
    orders_denormals: bool,
    accurate_exp2: bool,
    accurate_sqrt: bool,
    extended_keeps_specials: bool,
    double_denormals: bool,
    exact_double_divide_sqrt: bool,
}

impl Findings {
    const FAULTLESS: Self = Self {
        cuts_loops_short: false,
        fused_fma: true,
        fused_double_fma: true,
        orders_denormals: true,
        accurate_exp2: true,
        accurate_sqrt: true,
        extended_keeps_specials: true,
        double_denormals: true,
        exact_double_divide_sqrt: true,
    };
}

/// Adds the probes' findings to what the driver promises, and says whether doubles keep denormals.
/// Fails if the device cannot be trusted.
pub(super) fn complete_target(
    caps: &Capabilities,
    open: impl FnOnce() -> Result<&'static Stream>,
) -> Result<(Target, bool), String> {
    let key = Key::new("probe", (env!("CLINKER_TRANSLATOR_FINGERPRINT"), &caps.driver_identity, &caps.target));
    let probe = || key.load_or_make(|| Prober::new(open()?).findings());
    let findings = match if config::get().assume_probes { Ok(Findings::FAULTLESS) } else { probe() } {
        Ok(findings) => findings,
        Err(error) if caps.kind == DeviceKind::Cpu => return Err(format!("its loops could not be probed: {error}")),
        // A probe that cannot run says nothing about the device, which then gets the safe and slow paths.
        Err(error) => {
            config::log(format_args!("cannot probe {:?}: {error}", caps.name));
            Findings::default()
        }
    };
    if findings.cuts_loops_short {
        return Err("its driver silently ends long loops early; a newer Mesa does not".into());
    }
    let mut target = caps.target.clone();
    if caps.features.has(Feature::FusedFma) {
        trust_fma(&mut target, findings.fused_fma, findings.fused_double_fma);
    }
    (target.features.orders_denormals, target.features.accurate_exp2) =
        (findings.orders_denormals, findings.accurate_exp2);
    target.features.accurate_sqrt = findings.accurate_sqrt && caps.features.has(Feature::AccurateSqrt);
    target.features.extended_keeps_specials |= findings.extended_keeps_specials;
    // OpenCL's doubles must keep denormals, unless the user waives that.
    target.features.double = target.features.double.filter(|_| findings.double_denormals || config::get().flushed_fp64);
    target.features.exact_double_divide_sqrt = findings.exact_double_divide_sqrt && target.features.double.is_some();
    Ok((target, findings.double_denormals))
}

/// GLSL's `Fma` is preferred where it is fused, since drivers have long optimised it.
fn trust_fma(target: &mut Target, single: bool, double: bool) {
    let widths = [(Some(&mut target.features.single), single), (target.features.double.as_mut(), double)];
    for controls in widths.into_iter().filter_map(|(controls, is_fused)| controls.filter(|_| is_fused)) {
        controls.fma = Fma::Extended;
    }
}

/// Whether a kernel reads and writes memory that Vulkan has never been told of. Only a CPU may be asked.
pub(super) fn reaches_the_heap(stream: &'static Stream) -> Result<bool> {
    let kernel =
        InternalKernel::new(&internal::link(internal::RUNTIME, &stream.gpu.caps.target)?, "probe_loop", stream)?;
    let items = kernel.work_items(1);
    let block = Arc::new(HostBlock::new(4 * items)?);
    let words = |step: fn(u32) -> u32| (0..items as u32).map(step).flat_map(u32::to_ne_bytes).collect::<Vec<_>>();
    block.span().write(0, &words(|x| x));
    let (mut recorder, addresses) = (stream.record()?, block.span().addresses());
    kernel.record(&mut recorder, items, &[addresses.start, 1], &[Use::write(addresses)]);
    recorder.show_to_host();
    recorder.keep(block.clone());
    stream.wait(recorder.end())?;
    Ok(block.span().to_vec() == words(loop_step))
}

/// One round of `probe_loop`.
fn loop_step(x: u32) -> u32 {
    (x ^ (x >> 7)).wrapping_mul(5).wrapping_add(1)
}

struct Prober {
    stream: &'static Stream,
    /// The device as if it promised everything.
    hopeful: Target,
    /// Whether some work-item has left its row as it was. Each probe changes every row.
    has_idled: Cell<bool>,
}

impl Prober {
    fn new(stream: &'static Stream) -> Self {
        let mut hopeful = stream.gpu.caps.target.clone();
        trust_fma(&mut hopeful, true, true);
        (hopeful.features.exact_double_divide_sqrt, hopeful.features.orders_denormals) = (true, true);
        hopeful.features.extended_keeps_specials = true;
        Self { stream, hopeful, has_idled: Cell::new(false) }
    }

    fn findings(&self) -> Result<Findings> {
        let caps = &self.stream.gpu.caps;
        let mut findings = Findings {
            cuts_loops_short: caps.kind == DeviceKind::Cpu && !self.finishes_long_loops()?,
            accurate_sqrt: self.has_accurate_roots()?,
            extended_keeps_specials: caps.target.features.extended_keeps_specials || self.keeps_specials()?,
            ..self.single_precision()?
        };
        if caps.target.features.double.is_some() {
            let rows = self.run(internal::DOUBLE_PROBE, "probe_double", &double_cases(), &[])?;
            let holds = |column: usize, with_denormals: bool, expected: fn(f64, f64, f64) -> f64| {
                rows.iter().all(|row @ &[a, b, c, ..]| {
                    let (got, expected) = (row[column], expected(a, b, c));
                    let excused = !with_denormals && [a, b, c, expected].into_iter().any(f64::is_subnormal);
                    excused || got.to_bits() == expected.to_bits() || (got.is_nan() && expected.is_nan())
                })
            };
            let denormals = holds(4, true, |a, b, _| a * b) && holds(5, true, |a, _, c| a + c);
            findings.double_denormals = denormals;
            findings.fused_double_fma = holds(3, denormals, f64::mul_add);
            findings.exact_double_divide_sqrt =
                holds(6, denormals, |a, b, _| a / b) && holds(7, denormals, |a, _, _| a.abs().sqrt());
        }
        ensure!(!self.has_idled.get(), CL_OUT_OF_RESOURCES, "the driver took the probes and did not run them");
        config::log(format_args!("probed {:?}: {findings:?}", caps.name));
        Ok(findings)
    }

    fn finishes_long_loops(&self) -> Result<bool> {
        let expected = (0..LOOP_ROUNDS).fold(1u32, |x, _| loop_step(x));
        Ok(self
            .run(internal::RUNTIME, "probe_loop", &[1u32; 128], &[LOOP_ROUNDS.into()])?
            .iter()
            .all(|&got| got == expected))
    }

    /// A sample cannot show the worst case, so it must stay well within OpenCL's 3 ULP.
    fn has_accurate_roots(&self) -> Result<bool> {
        let (least, normals) = (f32::MIN_POSITIVE.to_bits(), f32::MAX.to_bits() - f32::MIN_POSITIVE.to_bits());
        let case = |at: u32| [f32::from_bits(least + at.wrapping_mul(0x9e37_79b9) % normals), UNWRITTEN];
        let rows = self.run(internal::RUNTIME, "probe_roots", &(0..8192).map(case).collect::<Vec<_>>(), &[])?;
        Ok(rows.iter().all(|&[x, got]| got.to_bits().abs_diff(x.sqrt().to_bits()) <= 2))
    }

    fn keeps_specials(&self) -> Result<bool> {
        let special = [0.0, -0.0, 1.0, -1.0, -0.25, f32::INFINITY, f32::NEG_INFINITY, f32::NAN];
        let case =
            |at: usize| std::array::from_fn(|column| [at / 8, at].get(column).map_or(UNWRITTEN, |at| special[at % 8]));
        let cases: Vec<[f32; 16]> = (0..128).map(case).collect();
        let rows = self.run(internal::RUNTIME, "probe_specials", &cases, &[])?;
        Ok(rows.iter().all(|&[x, y, ref results @ .., least, most]| {
            let (root, truth) = (x.sqrt(), |holds| f32::from(u8::from(holds)));
            let sums = [x + -x, x * y + 0.0, -(x * y + x), -x * y + x * y];
            let roots = [root, root * root, truth(root >= 0.0)];
            let rounded = [x.floor(), x.ceil(), x.trunc() + -x.trunc(), x.round_ties_even(), truth(!x.is_nan())];
            let is_same = |got: f32, expected: f32| match expected.classify() {
                FpCategory::Nan => got.is_nan(),
                FpCategory::Normal => (got / expected - 1.0).abs() < 1e-5,
                _ => got.to_bits() == expected.to_bits(),
            };
            // Either of two zeros is a right minimum.
            let bounds =
                [(least, x.min(y)), (most, x.max(y))].map(|(got, expected)| got == expected || is_same(got, expected));
            let expected = sums.into_iter().chain(roots).chain(rounded);
            bounds == [true; 2] && results.iter().zip(expected).all(|(&got, expected)| is_same(got, expected))
        }))
    }

    fn single_precision(&self) -> Result<Findings> {
        let power = |a: f32| (a - 1.5) * 250.0;
        let case = |at: u32| {
            // Adding the rounded product's negation leaves its rounding error, which an unfused `fma` loses.
            let (a, b) = (1.0 + (at + 1) as f32 / 1031.0, 3.0 - at as f32 / 1039.0);
            let [tiny, other] = [at + 1, 1025 - at].map(|bits| f32::from_bits(bits | at << 31));
            [a, b, -(a * b), UNWRITTEN, tiny, other, UNWRITTEN, power(a)]
        };
        let rows = self.run(internal::RUNTIME, "probe_single", &(0..1024).map(case).collect::<Vec<_>>(), &[])?;
        // Denormals are compared as bits, since the application may have set this thread to flush them.
        let ordered = |&[.., x, y, got, _]: &[f32; 8]| {
            got.abs().to_bits() == 0 || got.to_bits() == std::cmp::max_by(x, y, f32::total_cmp).to_bits()
        };
        let exp2_ulps = |&[a, .., got]: &[f32; 8]| {
            let exponent = f64::from(power(a));
            (f64::from(got) - exponent.exp2()).abs() / (exponent.floor() - 23.0).exp2()
        };
        Ok(Findings {
            fused_fma: rows.iter().all(|&[a, b, c, got, ..]| got == a.mul_add(b, c)),
            orders_denormals: rows.iter().all(ordered),
            accurate_exp2: rows.iter().all(|row| exp2_ulps(row) <= 2.25),
            ..Findings::default()
        })
    }

    /// Runs a work-item on each of `rows`, whose number is a multiple of the work-group size.
    fn run<Row: Pod>(&self, module: &[u8], name: &str, rows: &[Row], more_arguments: &[u64]) -> Result<Vec<Row>> {
        let kernel = InternalKernel::new(&internal::link(module, &self.hopeful)?, name, self.stream)?;
        let memory = Arc::new(Memory::new(self.stream.gpu, size_of_val(rows) as u64, Placement::Host)?);
        let host = memory.host().expect("host memory is mapped");
        host.write(0, bytemuck::cast_slice(rows));
        let mut recorder = self.stream.record()?;
        let step = kernel.work_items(rows.len() as u64) as usize;
        for first in (0..rows.len()).step_by(step) {
            let count = step.min(rows.len() - first);
            let part = memory.addresses((first * size_of::<Row>()) as u64..((first + count) * size_of::<Row>()) as u64);
            kernel.record(&mut recorder, count as u64, &[&[part.start], more_arguments].concat(), &[Use::write(part)]);
        }
        recorder.show_to_host();
        recorder.keep(memory.clone());
        self.stream.wait(recorder.end())?;
        let results: Vec<Row> = host.to_vec().chunks(size_of::<Row>()).map(bytemuck::pod_read_unaligned).collect();
        if rows.iter().zip(&results).any(|(before, after)| bytes_of(before) == bytes_of(after)) {
            self.has_idled.set(true);
        }
        Ok(results)
    }
}

/// Operands over the whole range of doubles, with the special values and the cases that round least clearly.
fn double_cases() -> Vec<[f64; 8]> {
    let mut random = blake3::Hasher::new().finalize_xof();
    let mut bits = || {
        let mut bytes = [0; 8];
        random.fill(&mut bytes);
        u64::from_le_bytes(bytes)
    };
    let near_one = |bits: u64| f64::from_bits(bits >> 12 | 1f64.to_bits());
    let special = [0.0, -0.0, 1.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, f64::INFINITY, 2f64.next_down()];
    let case = |at: usize| {
        let (x, y) = (bits(), bits());
        let (a, b) = match at % 4 {
            _ if at < 64 => (special[at / 8], special[at % 8]),
            0 => (f64::from_bits(x), f64::from_bits(y)),
            1 => (f64::from_bits(x >> 12), near_one(y)),
            2 => (near_one(x), near_one(y)),
            _ => ((near_one(x) * near_one(x)).next_up(), near_one(x)),
        };
        let mut row = [UNWRITTEN.into(); 8];
        row[..3].copy_from_slice(&[a, b, if at < 64 { b } else { -(a * b) }]);
        row
    };
    (0..DOUBLE_ROWS).map(case).collect()
}
