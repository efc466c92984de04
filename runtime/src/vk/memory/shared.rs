//! Memory whose device address is a host address too. Vulkan promises no such thing, so each way is tried and checked.

use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use serde::{Deserialize, Serialize};

use super::types::MemoryType;
use super::{ALIGNMENT, Backing, Claim, Memory, Placement, Tenant, Whole};
use crate::os::HostSpan;
use crate::os::reservation::{Reservation, granularity, is_beyond};
use crate::vk::{Error, Gpu, Result};

/// The host may already use the address that the driver picks, as for the heap of a program that is not relocated.
const ATTEMPTS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Sharing {
    /// The device's addresses are the host's, as a CPU's are.
    Native,
    /// Host memory, mapped at its device address.
    Placed,
    /// Device memory, with host pages at its address for maps to copy to and from.
    Shadowed,
    /// Device memory, at an address where the host has none.
    Apart,
}

impl Memory {
    pub fn shared(gpu: &'static Gpu, len: u64, sharing: Sharing) -> Result<Self> {
        let memory = match sharing {
            Sharing::Native => Self::new(gpu, len, Placement::Host)?,
            Sharing::Placed => Self::in_pointer_block(
                gpu,
                len,
                sharing,
                Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED,
            )?,
            Sharing::Shadowed | Sharing::Apart => Self::in_pointer_block(gpu, len, sharing, Flags::DEVICE_LOCAL)?,
        };
        memory.shared_span().is_some().then_some(memory).ok_or(Error::NoSharedAddress)
    }

    fn in_pointer_block(gpu: &'static Gpu, len: u64, sharing: Sharing, flags: Flags) -> Result<Self> {
        let (mut this, allocation) = Self::suballocated(gpu, len, &[flags], Tenant::Pointer(sharing))
            .map_err(|error| if error == Error::NoSuchMemory { Error::NoSharedAddress } else { error })?;
        let span = allocation.host.map(|host| host.part(0, len));
        *if sharing == Sharing::Placed { &mut this.host } else { &mut this.shadow } = span;
        this.bind(Backing::Allocated(allocation))
    }

    /// Keeps `source` for as long as this import of its pages lives.
    pub fn of(mut self, source: &Arc<Self>) -> Self {
        self.source = Some(source.clone());
        self
    }

    /// The host's addresses that are the device's too, if there are any.
    pub fn shared_span(&self) -> Option<HostSpan> {
        self.shadow.or(self.host).filter(|host| host.addresses().start == self.address)
    }
}

/// A block for the allocator, with the host's addresses that equal its own. A mapping needs no reservation.
pub(super) fn block(
    gpu: &'static Gpu,
    memory_type: MemoryType,
    len: u64,
    sharing: Sharing,
) -> Result<(Whole, HostSpan, Option<Reservation>)> {
    let page = granularity().max(gpu.caps.placed_alignment.filter(|_| sharing == Sharing::Placed).unwrap_or(0));
    let allocate = |len| Whole::new(gpu, vk::MemoryAllocateInfo::default(), len, memory_type.index, Claim::Block);
    let reserve = if sharing == Sharing::Apart { Reservation::forbid } else { Reservation::at };
    let (len, mut in_the_way) = (len.next_multiple_of(page), Vec::new());
    for attempt in 0..ATTEMPTS {
        let whole = allocate(len)?;
        let address = address_of(gpu, &whole)?;
        match address.is_multiple_of(page).then(|| reserve(address, len)).flatten() {
            Some(pages) if sharing == Sharing::Placed => {
                return place(gpu, &whole, pages).map(|span| (whole, span, None));
            }
            Some(pages) => return Ok((whole, pages.span(), Some(pages))),
            None if is_beyond(address) => break,
            // While these live, the driver must pick an address further on.
            None => {
                let step = (len << attempt).min(memory_type.heap_bytes / 64).next_multiple_of(page);
                in_the_way.extend([whole].into_iter().chain(allocate(step)));
            }
        }
    }
    Err(Error::NoSharedAddress)
}

/// Only a buffer has an address. [`Memory::shared`] checks that later ones have theirs at their offsets from this.
fn address_of(gpu: &'static Gpu, whole: &Whole) -> Result<u64> {
    let mut first = Memory::unbound(gpu, ALIGNMENT, ALIGNMENT, None)?;
    first.bind_at(whole.handle, 0)?;
    Ok(first.address)
}

fn place(gpu: &Gpu, whole: &Whole, pages: Reservation) -> Result<HostSpan> {
    let span = pages.span();
    let mut place = vk::MemoryMapPlacedInfoEXT::default().placed_address(span.pointer());
    let info = vk::MemoryMapInfoKHR::default().flags(vk::MemoryMapFlags::PLACED_EXT).memory(whole.handle);
    let (info, map) = (info.size(vk::WHOLE_SIZE).push_next(&mut place), gpu.placed_maps.fp().map_memory2_khr);
    // SAFETY: only a device with the feature places memory, and the mapping replaces just the pages that we reserved.
    unsafe { map(gpu.device.handle(), &info, &mut std::ptr::null_mut()) }.result()?;
    // Freeing the memory gives the addresses back.
    std::mem::forget(pages);
    Ok(span)
}
