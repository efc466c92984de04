//! Mapped memory that is lent to a batch and comes back when the batch retires.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Layout;
use crate::os::HostSpan;
use crate::ranges::Span;
use crate::vk::{self, Gpu, Memory, Placement};

/// A part of a ring.
#[derive(Clone)]
pub struct Scratch {
    pub memory: Arc<Memory>,
    pub offset: u64,
    pub host: HostSpan,
}

impl Scratch {
    /// `memory` is mapped.
    pub fn part(memory: &Arc<Memory>, offset: u64, len: u64) -> Self {
        Self { memory: memory.clone(), offset, host: memory.host().expect("scratch is mapped").part(offset, len) }
    }

    pub fn layout(&self) -> Layout {
        Layout::linear(self.offset, self.host.len())
    }

    pub fn offsets(&self) -> Span {
        self.offset..self.offset + self.host.len()
    }

    pub fn address(&self) -> u64 {
        self.memory.address() + self.offset
    }
}

pub struct Ring {
    placement: Placement,
    capacity: u64,
    memory: Option<Arc<Memory>>,
    /// Positions count bytes since the ring was made; the lent ones lie between these two.
    lent_from: u64,
    lent_to: u64,
    /// The ticket of each batch that has borrowed, with the position at which its loans end.
    loans: VecDeque<(u64, u64)>,
}

impl Ring {
    pub fn new(placement: Placement, capacity: u64) -> Self {
        Self { placement, capacity, memory: None, lent_from: 0, lent_to: 0, loans: VecDeque::new() }
    }

    /// Lends `len` bytes to the batch `ticket`, unless batches after `retired` hold too much.
    pub fn lend(&mut self, gpu: &'static Gpu, len: u64, ticket: u64, retired: u64) -> vk::Result<Option<Scratch>> {
        if len > self.capacity {
            return Err(vk::Error::OutOfDeviceMemory);
        }
        let memory = match &mut self.memory {
            Some(made) => made,
            empty => {
                let memory = Memory::new(gpu, self.capacity, self.placement)
                    .or_else(|_| Memory::new(gpu, self.capacity, Placement::Host))?;
                empty.insert(Arc::new(memory))
            }
        };
        while let Some((_, end)) = self.loans.pop_front_if(|loan| loan.0 <= retired) {
            self.lent_from = end;
        }
        if self.loans.is_empty() {
            (self.lent_from, self.lent_to) = (0, 0);
        }
        let mut start = self.lent_to.next_multiple_of(vk::ALIGNMENT);
        if start % self.capacity + len > self.capacity {
            start = start.next_multiple_of(self.capacity);
        }
        if start + len - self.lent_from > self.capacity {
            return Ok(None);
        }
        self.lent_to = start + len;
        self.loans.pop_back_if(|loan| loan.0 == ticket);
        self.loans.push_back((ticket, self.lent_to));
        Ok(Some(Scratch::part(memory, start % self.capacity, len)))
    }
}
