//! Random series of transfers and launches on two buffers, against the same steps on the host.

use std::ops::Range;

use anyhow::Result;
use clinker_generator::Chance;
use opencl_sys::{CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use serde::{Deserialize, Serialize};

use super::{Case, Fails, narrowed};
use crate::check::plan::Entry;
use crate::check::worker::Request;
use crate::opencl::{Argument, Queue};

/// Small transfers, middling ones and large ones each take their own way.
const SIZES: [usize; 4] = [1 << 9, 1 << 16, 1 << 21, 24 << 20];
const STEPS: usize = 40;
const SOURCE: &str = "kernel void scramble(global uchar *bytes, int start) {
    size_t at = start + get_global_id(0);
    bytes[at] = bytes[at] * 3 + 1;
}";

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Action {
    Write,
    Read,
    /// It reads the bytes, and then writes them.
    Map,
    Fill {
        pattern_bytes: usize,
    },
    Scramble,
    /// From the other buffer, as the next too.
    Copy {
        from: usize,
    },
    CopyRows {
        from: usize,
        width: usize,
        pitch: usize,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Step {
    action: Action,
    buffer: usize,
    bytes: Range<usize>,
    /// It makes each step's bytes differ.
    salt: u8,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Transfers {
    size: usize,
    /// Of each buffer.
    flags: [u64; 2],
    steps: Vec<Step>,
}

pub fn entries() -> Vec<Entry> {
    (0..12).map(|seed| Entry::new(format!("transfers/{seed}"), move |_| Ok(Transfers::random(seed)))).collect()
}

impl Step {
    fn random(chance: &Chance, size: usize) -> Self {
        let (length, unit) = (1 + chance.below(size >> chance.below(9)), chance.pick(&[1, 1, 4, 1 << chance.below(8)]));
        let length = length.next_multiple_of(unit);
        let place = || chance.below(size - length + 1) / unit * unit;
        let (start, from, pitch) = (place(), place(), 1 + chance.below(length.min(5000)));
        let action = chance.pick(&[
            Action::Write,
            Action::Read,
            Action::Map,
            Action::Fill { pattern_bytes: unit },
            Action::Scramble,
            Action::Copy { from },
            Action::CopyRows { from, width: 1 + chance.below(pitch - (start % pitch).max(from % pitch)), pitch },
        ]);
        Self { action, buffer: chance.below(2), bytes: start..start + length, salt: chance.bits(8) as u8 }
    }

    /// The first `length` bytes that it writes. No power of two is their period.
    fn data(&self, length: usize) -> Vec<u8> {
        let period: Vec<_> = (0..251_u8).map(|at| at.wrapping_mul(37) ^ self.salt).collect();
        let mut data = period.repeat(length.div_ceil(period.len()));
        data.truncate(length);
        data
    }
}

impl Transfers {
    pub fn random(seed: u64) -> Self {
        let (chance, size) = (Chance::new(seed), SIZES[seed as usize % SIZES.len()]);
        let flags = [CL_MEM_READ_WRITE, CL_MEM_READ_WRITE | chance.pick(&[0, CL_MEM_ALLOC_HOST_PTR])];
        Self { size, flags, steps: (0..STEPS).map(|_| Step::random(&chance, size)).collect() }
    }

    /// Gives nothing, or for the first wrong byte its buffer, its place, and its actual and expected values.
    pub fn perform(&self, queue: &Queue) -> Result<Vec<u32>> {
        let buffers = [queue.buffer_with(self.flags[0], self.size)?, queue.buffer_with(self.flags[1], self.size)?];
        let (program, mut models) = (queue.build(SOURCE)?, [vec![0; self.size], vec![0; self.size]]);
        let whole = |action: Action| {
            [0, 1].map(|buffer| Step { action: action.clone(), buffer, bytes: 0..self.size, salt: buffer as u8 })
        };
        let mut wrong = None;
        for step in whole(Action::Write).iter().chain(&self.steps).chain(&whole(Action::Read)) {
            let (buffer, other, start, length) =
                (&buffers[step.buffer], &buffers[1 - step.buffer], step.bytes.start, step.bytes.len());
            let [model, other_model] = models.get_disjoint_mut([step.buffer, 1 - step.buffer])?;
            let model = &mut model[step.bytes.clone()];
            let mut compare = |actual: &[u8], model: &[u8]| {
                let at = (actual != model).then(|| (0..length).find(|&at| actual[at] != model[at])).flatten();
                wrong = wrong
                    .or(at.map(|at| [step.buffer as u32, (start + at) as u32, actual[at].into(), model[at].into()]));
            };
            match step.action {
                Action::Write => {
                    model.copy_from_slice(&step.data(length));
                    queue.write_at(buffer, start, model)?;
                }
                Action::Read => {
                    let mut actual = vec![0; length];
                    queue.read_at(buffer, start, &mut actual)?;
                    compare(&actual, model);
                }
                Action::Map => queue.mapped_at(buffer, start, length, |actual| {
                    compare(actual, model);
                    model.copy_from_slice(&step.data(length));
                    actual.copy_from_slice(model);
                    Ok(())
                })?,
                Action::Fill { pattern_bytes } => {
                    let pattern = step.data(pattern_bytes);
                    model.copy_from_slice(&pattern.repeat(length / pattern_bytes));
                    queue.fill(buffer, start, length, &pattern)?;
                }
                Action::Scramble => {
                    model.iter_mut().for_each(|byte| *byte = byte.wrapping_mul(3).wrapping_add(1));
                    let kernel =
                        queue.kernel(&program, "scramble", &[Argument::Buffer(buffer), Argument::Int(start as i32)])?;
                    queue.launch(&kernel, [length], None)?;
                }
                Action::Copy { from } => {
                    model.copy_from_slice(&other_model[from..][..length]);
                    queue.copy((other, from), (buffer, start), length)?;
                }
                Action::CopyRows { from, width, pitch } => {
                    let rows = model.chunks_exact_mut(pitch).zip(other_model[from..].chunks(pitch));
                    rows.for_each(|(to, from)| to[..width].copy_from_slice(&from[..width]));
                    queue.copy_rows((other, from), (buffer, start), [width, length / pitch, pitch])?;
                }
            }
        }
        buffers.into_iter().try_for_each(|buffer| queue.release(buffer))?;
        Ok(wrong.map_or_else(Vec::new, Vec::from))
    }

    pub fn listing(&self) -> String {
        let Self { size, flags, .. } = self;
        let steps: String = self.steps.iter().map(|step| format!("//   {step:?}\n")).collect();
        format!(
            "// options:\n// Two buffers of {size} bytes, with the flags {flags:?}, are written whole. These steps follow, and \
             both are read.\n{steps}{SOURCE}\n"
        )
    }
}

impl Case for Transfers {
    fn request(&self) -> Request {
        Request::Transfers(self.clone())
    }

    fn objection(&self, output: &[u32]) -> Option<String> {
        let [buffer, at, actual, expected] = output.first_chunk()?;
        Some(format!("byte {at} of buffer {buffer} is {actual}, not {expected}"))
    }

    fn shrunk(&self, fails: Fails) -> Option<Box<dyn Case>> {
        let with = |steps: &[Step]| Some(Box::new(Self { steps: steps.into(), ..*self }) as _);
        with(&narrowed(self.steps.clone(), |steps| fails(&|| with(steps))))
    }
}
