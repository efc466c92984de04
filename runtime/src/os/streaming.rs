//! A copy that writes past the caches, and so need not load each line of its target first.

use std::arch::x86_64::{__m128i, _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128};

use super::HostSpan;

const CACHE_LINE: u64 = 64;
/// A shorter run does not repay its fence.
const MIN_RUN: u64 = 8 << 10;
/// The processor does not fetch ahead across the end of a page by itself.
const PREFETCH_DISTANCE: usize = 4 << 10;

pub fn copy_past_caches(to: HostSpan, from: HostSpan) {
    let (len, start) = (to.len(), to.addresses().start);
    assert_eq!(len, from.len());
    if len < MIN_RUN || start.abs_diff(from.addresses().start) < len {
        return to.copy_from(from);
    }
    let head = start.wrapping_neg() % CACHE_LINE;
    let tail = len - (len - head) % CACHE_LINE;
    for (offset, len) in [(0, head), (tail, len - tail)] {
        to.part(offset, len).copy_from(from.part(offset, len));
    }
    let (from, to) = (from.pointer(), to.pointer());
    // SAFETY: the spans are valid and apart, the stores are aligned, and the fence precedes any use of what they wrote.
    unsafe {
        for line in (head as usize..tail as usize).step_by(CACHE_LINE as usize) {
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_byte_add(line + PREFETCH_DISTANCE).cast());
            for offset in (0..CACHE_LINE as usize).step_by(size_of::<__m128i>()).map(|within| line + within) {
                _mm_stream_si128(to.byte_add(offset).cast(), _mm_loadu_si128(from.byte_add(offset).cast()));
            }
        }
        _mm_sfence();
    }
}
