//! A read into ordinary memory: the device fills mapped memory part by part, and threads copy each part as it arrives.

use std::sync::mpsc;
use std::thread;

use anyhow::Result;
use ash::vk::{self, MemoryPropertyFlags as Flags};

use super::queue::{Buffer, Queue, READABLE};

const PARTS: usize = 128;

pub struct Download<'a> {
    queue: &'a Queue,
    _source: Buffer<'a>,
    staging: Buffer<'a>,
    parts: Vec<vk::CommandBuffer>,
    length: usize,
}

/// The run that fills a part of the mapped memory, that part's address, and where it goes.
type Delivery<'a> = (u64, usize, &'a mut [f32]);

impl<'a> Download<'a> {
    pub fn new(queue: &'a Queue, values: &[f32]) -> Result<Self> {
        let (length, bytes) = (values.len(), size_of_val(values));
        let (source, staging) = (queue.buffer(bytes, &[Flags::DEVICE_LOCAL])?, queue.buffer(bytes, READABLE)?);
        // SAFETY: the memory is mapped and that long, and the device is idle.
        unsafe { staging.mapped.cast::<f32>().copy_from(values.as_ptr(), length) };
        queue.run(queue.record_copy(&staging, &source, 0..bytes)?)?;
        let step = 4 * length.div_ceil(PARTS);
        let part = |start| queue.record_copy(&source, &staging, start..bytes.min(start + step));
        let parts = (0..bytes).step_by(step).map(part).collect::<Result<_>>()?;
        Ok(Self { queue, _source: source, staging, parts, length })
    }

    pub fn spoil_staging(&self) {
        // SAFETY: the memory stays mapped, and the device is idle between runs.
        unsafe { std::slice::from_raw_parts_mut(self.staging.mapped.cast::<f32>(), self.length) }.fill(f32::NAN);
    }

    pub fn run(&self, host: &mut [f32], threads: usize) -> Result<()> {
        let (wait, step) = (self.queue.waiter(), self.length.div_ceil(PARTS));
        let deliver = |(run, address, part): Delivery<'_>| {
            wait(run)?;
            // SAFETY: the part lies in the mapped memory, and the device has finished writing it.
            copy_past_caches(unsafe { std::slice::from_raw_parts(address as *const f32, part.len()) }, part);
            Ok(())
        };
        thread::scope(|scope| {
            let start = |_| {
                let (sender, deliveries) = mpsc::channel();
                (sender, scope.spawn(|| deliveries.into_iter().try_for_each(&deliver)))
            };
            let (senders, started): (Vec<_>, Vec<_>) = (0..threads).map(start).unzip();
            for (index, part) in host[..self.length].chunks_mut(step).enumerate() {
                let address = self.staging.mapped as usize + 4 * index * step;
                // A thread that has stopped reports why when it is joined.
                let _ = senders[index % threads].send((self.queue.submit(self.parts[index])?, address, part));
            }
            drop(senders);
            started.into_iter().try_for_each(|thread| thread.join().expect("a copy does not panic"))
        })
    }
}

/// `memcpy` would first load each line of `to`, since one part does not outgrow the caches.
#[cfg(target_arch = "x86_64")]
fn copy_past_caches(from: &[f32], to: &mut [f32]) {
    use std::arch::x86_64::{__m128, _MM_HINT_T1, _mm_loadu_ps, _mm_prefetch, _mm_sfence, _mm_stream_ps};
    // SAFETY: any bits are floats, the loads lie in `from`, and the fence precedes any use of the aligned stores.
    unsafe {
        let (head, vectors, tail) = to.align_to_mut::<__m128>();
        head.copy_from_slice(&from[..head.len()]);
        tail.copy_from_slice(&from[from.len() - tail.len()..]);
        for (index, (vector, values)) in vectors.iter_mut().zip(from[head.len()..].chunks_exact(4)).enumerate() {
            if index.is_multiple_of(4) {
                _mm_prefetch::<_MM_HINT_T1>(values.as_ptr().wrapping_byte_add(4 << 10).cast());
            }
            _mm_stream_ps(std::ptr::from_mut(vector).cast(), _mm_loadu_ps(values.as_ptr()));
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn copy_past_caches(from: &[f32], to: &mut [f32]) {
    to.copy_from_slice(from);
}
