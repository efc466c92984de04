//! Fills.

use super::Region;
use crate::device::InternalKernel;
use crate::error::{Result, ensure};
use crate::object::Executor;
use crate::stream::{Layout, Recorder, Scratch, Stage, Use};

/// Up to this size, copying the filled bytes is quicker than starting a kernel.
const MAX_COPIED_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Fill {
    pub target: Region,
    /// The shortest pattern of at least four bytes that gives the same result.
    pattern: Vec<u8>,
    method: Method,
}

#[derive(Clone)]
enum Method {
    /// Vulkan's fill for the whole words, and copies for the bytes around them.
    Words,
    Copy,
    Kernel(InternalKernel),
}

pub(super) fn check_pattern(pattern: &[u8], offset: u64, len: u64) -> Result<()> {
    let size = pattern.len() as u64;
    ensure!(size.is_power_of_two() && size <= 128, CL_INVALID_VALUE, "the pattern's size is not that of a type");
    ensure!((offset | len).is_multiple_of(size), CL_INVALID_VALUE, "the range is not made of whole patterns");
    Ok(())
}

impl Fill {
    /// `target` is not empty, and starts on a word or on the pattern.
    pub(super) fn new(executor: &Executor, target: Region, mut pattern: &[u8]) -> Result<Self> {
        let len = target.layout.packed_len();
        while pattern.len() > 4 && pattern.ends_with(&pattern[..pattern.len() / 2]) {
            pattern = &pattern[..pattern.len() / 2];
        }
        let method = match pattern.len() {
            ..=4 if len >= 8 => Method::Words,
            _ if len <= MAX_COPIED_BYTES => Method::Copy,
            _ => Method::Kernel(executor.transfer_kernel("fill_words")?),
        };
        let pattern = pattern.repeat(4usize.div_ceil(pattern.len()));
        Ok(Self { target, pattern, method })
    }

    pub(super) fn ring_bytes(&self) -> u64 {
        let span = self.target.layout.span();
        match self.method {
            Method::Words if (span.start | span.end).is_multiple_of(4) => 0,
            Method::Words | Method::Kernel(_) => self.pattern.len() as u64,
            Method::Copy => span.end - span.start,
        }
    }

    pub(super) fn encode(&self, recorder: &mut Recorder<'_>, scratch: Option<Scratch>) {
        let (memory, span) = (&*self.target.memory, self.target.layout.span());
        if let Some(scratch) = &scratch {
            let bytes: Vec<u8> = self.pattern.iter().copied().cycle().take(scratch.host.len() as usize).collect();
            scratch.host.write(0, &bytes);
        }
        let space = || scratch.as_ref().expect("the fill has borrowed memory");
        let copy = |recorder: &mut Recorder<'_>, start, end| {
            if start < end {
                let source = (&*space().memory, Layout::linear(space().offset, end - start));
                recorder.copy(source, (memory, Layout::linear(start, end - start)));
            }
        };
        match &self.method {
            Method::Words => {
                let (start, end) = (span.start.next_multiple_of(4), span.end & !3);
                let word = u32::from_le_bytes(std::array::from_fn(|at| self.pattern[at]));
                let uses = [Use::write(memory.addresses(start..end))];
                recorder.prepare(Stage::Transfer, &uses, (end - start) / 4).fill(memory, start, end - start, word);
                copy(recorder, span.start, start);
                copy(recorder, end, span.end);
            }
            Method::Copy => copy(recorder, span.start, span.end),
            Method::Kernel(kernel) => {
                let (words, mask) = ((span.end - span.start) / 4, self.pattern.len() as u64 / 4 - 1);
                let addresses = memory.addresses(span);
                let arguments = [addresses.start, space().address(), words, mask, kernel.work_items(words)];
                kernel.record(recorder, words, &arguments, &[Use::write(addresses)]);
            }
        }
    }
}
