//! Blocks that have become empty. A new one takes the driver milliseconds, so they stay for a while, for programs that
//! make and release a large object for each step.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::allocator::Block;
use super::types::MemoryType;
use crate::vk::Gpu;

/// After this long, the memory goes back to other programs.
const LIFETIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct IdleBlocks {
    /// Oldest first, each with the time at which it goes.
    blocks: VecDeque<(Instant, MemoryType, Block)>,
    bytes: u64,
    /// Whether a thread is waiting to free them.
    has_reaper: bool,
}

impl IdleBlocks {
    /// The newest that `fits`, which is the likeliest to be in the device's caches.
    pub fn take(&mut self, kind: MemoryType, fits: impl Fn(&Block) -> bool) -> Option<Block> {
        let index = self.blocks.iter().rposition(|(_, own, block)| *own == kind && fits(block))?;
        self.blocks.remove(index).map(|(.., block)| block).inspect(|block| self.bytes -= block.len)
    }

    pub fn add(&mut self, gpu: &'static Gpu, kind: MemoryType, block: Block) {
        let start = || std::thread::Builder::new().name("clinker-free".into()).spawn(|| reap(gpu)).is_ok();
        self.has_reaper = self.has_reaper || start();
        if self.has_reaper {
            self.bytes += block.len;
            self.blocks.push_back((Instant::now() + LIFETIME, kind, block));
        }
    }

    /// Frees the oldest until no more than `bytes` are left. Tells whether there were more.
    pub fn shrink_to(&mut self, bytes: u64) -> bool {
        let before = self.bytes;
        while let Some((.., block)) = self.blocks.pop_front_if(|_| self.bytes > bytes) {
            self.bytes -= block.len;
        }
        self.bytes < before
    }

    /// Frees those whose time is up, and gives the time until the next one's.
    fn expire(&mut self) -> Option<Duration> {
        let now = Instant::now();
        while let Some((.., block)) = self.blocks.pop_front_if(|(end, ..)| *end <= now) {
            self.bytes -= block.len;
        }
        self.has_reaper = !self.blocks.is_empty();
        self.blocks.front().map(|(end, ..)| *end - now)
    }
}

fn reap(gpu: &Gpu) {
    while let Some(pause) = { gpu.allocator.lock().idle.expire() } {
        std::thread::sleep(pause);
    }
}

impl Gpu {
    /// Returns when no block is being freed, or after `patience`. Once the exit has begun, none is.
    pub fn wait_for_allocator(&self, patience: Duration) {
        drop(self.allocator.try_lock_for(patience));
    }
}
