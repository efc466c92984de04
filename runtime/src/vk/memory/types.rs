//! A device's types of memory, and the choice among them.

use ash::vk::{self, MemoryPropertyFlags as Flags};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemoryType {
    /// Vulkan's number for it.
    pub index: u32,
    pub flags: Flags,
    pub heap_bytes: u64,
}

/// How the host reaches the buffers of a device whose memory is its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unified {
    /// As any other memory.
    Coherent,
    /// Through its caches, which it must flush and invalidate.
    Flushed,
    /// Past its caches. It writes quickly, and reads very slowly.
    Uncached,
}

/// In the driver's order, which puts the faster first.
#[derive(Clone, Debug)]
pub struct MemoryTypes(Vec<MemoryType>);

impl MemoryTypes {
    pub fn query(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Self {
        // SAFETY: the device belongs to the instance.
        let found = unsafe { instance.get_physical_device_memory_properties(physical) };
        let describe = |(index, kind): (u32, &vk::MemoryType)| MemoryType {
            index,
            flags: kind.property_flags,
            heap_bytes: found.memory_heaps[kind.heap_index as usize].size,
        };
        let real = Self((0..).zip(found.memory_types_as_slice()).map(describe).collect());
        match crate::vk::models::chosen() {
            Some(model) => real.posing_as(model.memory_types, model.heap_bytes),
            None => real,
        }
    }

    /// Each of `kinds`, played by every type that gives the host as much, and then by those that only the device uses.
    fn posing_as(&self, kinds: &[Flags], heap_bytes: u64) -> Self {
        let playing = |flags: Flags, needed: Flags| {
            self.among(!0, needed).map(move |real| MemoryType {
                flags,
                heap_bytes: real.heap_bytes.min(heap_bytes),
                ..real
            })
        };
        let needs = |flags: Flags| if flags == Flags::DEVICE_LOCAL { flags } else { flags & !Flags::DEVICE_LOCAL };
        let for_textures = playing(Flags::DEVICE_LOCAL, Flags::DEVICE_LOCAL);
        Self(kinds.iter().flat_map(|&flags| playing(flags, needs(flags))).chain(for_textures).collect())
    }

    /// Those that have `flags`, and whose bits are set in `allowed`.
    pub fn among(&self, allowed: u32, flags: Flags) -> impl Iterator<Item = MemoryType> {
        self.0.iter().copied().filter(move |kind| allowed >> kind.index & 1 != 0 && kind.flags.contains(flags))
    }

    /// The first of the `allowed` types that has the first of `wishes`, or else the second, and so on.
    pub fn choose(&self, allowed: u32, wishes: &[Flags]) -> Option<MemoryType> {
        wishes.iter().find_map(|&flags| self.among(allowed, flags).next())
    }

    /// The best way that the types offer. Unless the device `is_integrated`, only its own memory counts, and only the
    /// first way.
    pub fn unified(&self, is_integrated: bool, atom_bytes: u64) -> Option<Unified> {
        let has = |flags| self.choose(!0, &[Flags::HOST_VISIBLE | flags]).is_some();
        let (local, coherent, cached) = (Flags::DEVICE_LOCAL, Flags::HOST_COHERENT, Flags::HOST_CACHED);
        match () {
            () if has(local | coherent | cached) => Some(Unified::Coherent),
            () if !is_integrated => None,
            // AMD's APUs call such memory the host's.
            () if has(coherent | cached) => Some(Unified::Coherent),
            // Two allocations must not share an atom.
            () if has(local | cached) && atom_bytes <= super::ALIGNMENT => Some(Unified::Flushed),
            () => has(local | coherent).then_some(Unified::Uncached),
        }
    }

    /// The size of the largest heap of device memory.
    pub fn device_bytes(&self) -> u64 {
        self.among(!0, Flags::DEVICE_LOCAL).map(|kind| kind.heap_bytes).max().unwrap_or(0)
    }
}
