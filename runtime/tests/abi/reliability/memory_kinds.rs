//! Gives a device with one type of memory the types of another, and a cache that only flushes and invalidations pass.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, Handle, MemoryPropertyFlags as Flags};

use super::shims::{Vulkan, chained, every_device};

pub const LOCAL: u32 = Flags::DEVICE_LOCAL.as_raw();
pub const COHERENT: u32 = Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw();
pub const CACHED: u32 = Flags::HOST_VISIBLE.as_raw() | Flags::HOST_CACHED.as_raw();
const ATOM: u64 = 64;

/// One `VkDeviceMemory`.
#[derive(Clone, Copy)]
pub struct Block {
    pub flags: u32,
    pub len: usize,
    /// Where the device has it, and where the host sees it. They differ unless it is coherent.
    real: usize,
    seen: usize,
}

impl Block {
    pub fn is_cached(self) -> bool {
        self.flags & CACHED == CACHED
    }
}

pub struct Record {
    pub blocks: BTreeMap<usize, Block>,
    /// The block of each buffer.
    buffers: BTreeMap<usize, usize>,
    /// The block that each of the device's copies has written.
    pub copied_to: Vec<Block>,
    pub flushed_bytes: u64,
}

impl Record {
    /// The block that is mapped at `address`.
    pub fn mapped_at(&self, address: usize) -> Option<Block> {
        self.blocks.values().copied().find(|block| (block.seen..block.seen + block.len).contains(&address))
    }
}

pub fn record() -> MutexGuard<'static, Record> {
    static RECORD: Mutex<Record> = Mutex::new(Record {
        blocks: BTreeMap::new(),
        buffers: BTreeMap::new(),
        copied_to: Vec::new(),
        flushed_bytes: 0,
    });
    RECORD.lock().unwrap()
}

/// Whether every device has a single type of memory, as those that run on a CPU do.
pub fn can_pose() -> bool {
    every_device(
        |instance, device| unsafe { instance.get_physical_device_memory_properties(device) }.memory_type_count == 1,
    )
}

/// Makes the device an integrated GPU with the flags of `types`, and `heaps` of the host's and of its own memory.
pub fn pose(vulkan: &Vulkan, types: &'static [u32], heaps: [u64; 2]) {
    thread_local!(static ASKED: Cell<u32> = const { Cell::new(0) });
    vulkan.preview(|name, [_, info, ..]| {
        if name == "vkAllocateMemory" {
            ASKED.set(std::mem::take(&mut chained::<vk::MemoryAllocateInfo<'_>>(info).unwrap().memory_type_index));
        }
    });
    vulkan.watch_in_full(move |name, [_, b, c, d, _, f]| unsafe {
        let record = &mut *record();
        match name {
            "vkGetPhysicalDeviceProperties2" => {
                let found = &mut chained::<vk::PhysicalDeviceProperties2<'_>>(b).unwrap().properties;
                (found.device_type, found.limits.non_coherent_atom_size) =
                    (vk::PhysicalDeviceType::INTEGRATED_GPU, ATOM);
            }
            "vkGetPhysicalDeviceMemoryProperties" => {
                let kind =
                    |&flags: &u32| vk::MemoryType { property_flags: Flags::from_raw(flags), heap_index: flags & LOCAL };
                let heap =
                    |at: usize| vk::MemoryHeap { size: heaps[at], flags: vk::MemoryHeapFlags::from_raw(at as u32) };
                *(b as *mut _) = vk::PhysicalDeviceMemoryProperties::default()
                    .memory_types(&types.iter().map(kind).collect::<Vec<_>>())
                    .memory_heaps(&[heap(0), heap(1)]);
            }
            "vkGetBufferMemoryRequirements" | "vkGetImageMemoryRequirements" => {
                (*(c as *mut vk::MemoryRequirements)).memory_type_bits = (1 << types.len()) - 1
            }
            "vkAllocateMemory" => {
                let len = chained::<vk::MemoryAllocateInfo<'_>>(b).unwrap().allocation_size as usize;
                record
                    .blocks
                    .insert(*(d as *const usize), Block { flags: types[ASKED.get() as usize], len, real: 0, seen: 0 });
            }
            "vkFreeMemory" => _ = record.blocks.remove(&b),
            "vkBindBufferMemory" => _ = record.buffers.insert(b, c),
            "vkMapMemory" => {
                let (block, pointer) = (record.blocks.get_mut(&b).unwrap(), f as *mut usize);
                block.real = *pointer;
                if block.flags & COHERENT != COHERENT {
                    *pointer =
                        vec![0xEEu8; block.len + 4096].leak().as_mut_ptr().expose_provenance().next_multiple_of(4096);
                }
                block.seen = *pointer;
            }
            "vkFlushMappedMemoryRanges" | "vkInvalidateMappedMemoryRanges" => {
                let range = chained::<vk::MappedMemoryRange<'_>>(c).unwrap();
                let (block, is_flush) = (record.blocks[&(range.memory.as_raw() as usize)], name.contains("Flush"));
                assert!(
                    (range.offset | range.size).is_multiple_of(ATOM) && range.offset + range.size <= block.len as u64
                );
                let [from, to] = if is_flush { [block.seen, block.real] } else { [block.real, block.seen] };
                let [from, to] = [from, to].map(|start| (start + range.offset as usize) as *mut u8);
                to.copy_from(from, range.size as usize);
                record.flushed_bytes += if is_flush { range.size } else { 0 };
            }
            "vkCmdCopyBuffer" => record.copied_to.push(record.blocks[&record.buffers[&c]]),
            "vkCmdCopyImageToBuffer" => record.copied_to.push(record.blocks[&record.buffers[&d]]),
            _ => {}
        }
    });
}
