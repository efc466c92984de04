//! Memory whose device address is a host address too. Vulkan promises no such thing, so each way is tried and checked.

use std::sync::Arc;

use ash::vk::{self, MemoryPropertyFlags as Flags};
use serde::{Deserialize, Serialize};

use super::spares::{MAX_PLACED_BYTES, Recipe};
use super::{ALIGNMENT, Backing, Memory, Placement};
use crate::os::HostSpan;
use crate::os::reservation::{Reservation, granularity};
use crate::vk::{Error, Gpu, Result};

/// The host may already use the address that the driver picks. The failed ones are held, so that it picks another.
const ATTEMPTS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// At least `len` bytes.
    pub fn shared(gpu: &'static Gpu, len: u64, sharing: Sharing) -> Result<Self> {
        // Few sizes make it likely that a spare fits.
        let len = match sharing {
            Sharing::Native => len,
            Sharing::Placed if len <= MAX_PLACED_BYTES => len.next_power_of_two().max(page(gpu, sharing)),
            _ => len.next_multiple_of(page(gpu, sharing)),
        };
        gpu.spares.take_or(len, Recipe::Shared(sharing), || Self::find_address(gpu, len, sharing))
    }

    fn find_address(gpu: &'static Gpu, len: u64, sharing: Sharing) -> Result<Self> {
        let mut taken = Vec::new();
        for attempt in 0..ATTEMPTS {
            let mut memory = match sharing {
                Sharing::Native => {
                    let memory = Self::aligned(gpu, len, Placement::Host, ALIGNMENT)?;
                    return memory.shared_span().is_some().then_some(memory).ok_or(Error::NoSharedAddress);
                }
                // The neighbours in the allocator's block are likely to be taken as well.
                Sharing::Shadowed | Sharing::Apart if attempt > 0 => Self::dedicated(gpu, len, Flags::DEVICE_LOCAL)?,
                Sharing::Shadowed | Sharing::Apart => Self::aligned(gpu, len, Placement::Device, granularity())?,
                Sharing::Placed => {
                    Self::dedicated(gpu, len, Flags::HOST_VISIBLE | Flags::HOST_COHERENT | Flags::HOST_CACHED)?
                }
            };
            let reserve = if sharing == Sharing::Apart { Reservation::forbid } else { Reservation::at };
            match reserve(memory.address, len) {
                Some(pages) if sharing == Sharing::Placed => return memory.place(pages),
                Some(pages) => {
                    memory.shadow = Some(pages);
                    return Ok(memory);
                }
                None => taken.push(memory),
            }
        }
        Err(Error::NoSharedAddress)
    }

    /// Keeps `source` for as long as this import of its pages lives.
    pub fn of(mut self, source: &Arc<Self>) -> Self {
        self.source = Some(source.clone());
        self
    }

    /// The host's addresses that are the device's too, if there are any.
    pub fn shared_span(&self) -> Option<HostSpan> {
        let host = self.shadow.as_ref().map(|pages| pages.span().part(0, self.len)).or(self.host)?;
        (host.addresses().start == self.address).then_some(host)
    }

    /// An allocation of its own, in whole pages, and not mapped.
    fn dedicated(gpu: &'static Gpu, len: u64, flags: Flags) -> Result<Self> {
        let size = len.next_multiple_of(page(gpu, Sharing::Placed));
        let this = Self::unbound(gpu, len, size, None)?;
        // SAFETY: the buffer is live.
        let requirements = unsafe { gpu.device.get_buffer_memory_requirements(this.buffer) };
        // A mapping of the whole allocation must end where the reserved pages do.
        let fits = !flags.contains(Flags::HOST_VISIBLE) || requirements.size == size;
        let kind = gpu.caps.memory_types.choose(requirements.memory_type_bits, &[flags]);
        let kind = kind.filter(|_| fits).ok_or(Error::NoSharedAddress)?;
        let whole = super::allocate(gpu, vk::MemoryAllocateInfo::default(), requirements.size, kind.index)?;
        this.bind(Backing::Own(whole))
    }

    fn place(mut self, pages: Reservation) -> Result<Self> {
        let (Backing::Own(whole), Some(alignment)) = (&self.backing, self.gpu.caps.placed_alignment) else {
            return Err(Error::NoSharedAddress);
        };
        if !self.address.is_multiple_of(alignment) {
            return Err(Error::NoSharedAddress);
        }
        let mut place = vk::MemoryMapPlacedInfoEXT::default().placed_address(pages.span().pointer());
        let info = vk::MemoryMapInfoKHR::default().flags(vk::MemoryMapFlags::PLACED_EXT).memory(whole.handle);
        let (info, map) = (info.size(vk::WHOLE_SIZE).push_next(&mut place), self.gpu.placed_maps.fp().map_memory2_khr);
        // SAFETY: the feature is enabled, and the mapping replaces just the pages that we have reserved.
        unsafe { map(self.gpu.device.handle(), &info, &mut std::ptr::null_mut()) }.result()?;
        self.host = Some(pages.span().part(0, self.len));
        // Freeing the memory gives the addresses back.
        std::mem::forget(pages);
        Ok(self)
    }
}

fn page(gpu: &Gpu, sharing: Sharing) -> u64 {
    granularity().max(gpu.caps.placed_alignment.filter(|_| sharing == Sharing::Placed).unwrap_or(0))
}
