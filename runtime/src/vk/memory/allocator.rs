//! Divides Vulkan's allocations, which are slow and few, among buffers and images.

use ash::vk::{self, MemoryPropertyFlags as Flags};
use rustc_hash::FxHashMap;

use super::holes::{Holes, Position};
use super::types::MemoryType;
use super::{ALIGNMENT, Claim, Whole};
use crate::os::HostSpan;
use crate::vk::{Error, Gpu, Result};

/// The first and the largest size of a block, which doubles in between. Small first blocks keep start-up short:
/// pinning host memory is slow.
const DEVICE_BLOCK_BYTES: [u64; 2] = [32 << 20, 256 << 20];
const HOST_BLOCK_BYTES: [u64; 2] = [8 << 20, 32 << 20];
/// The unused part of a block is lost to other programs and other pools. So none grows past this share of its heap.
const BLOCKS_PER_HEAP: u64 = 16;

/// Buffers and images have blocks of their own, so that `bufferImageGranularity` never matters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tenant {
    Buffer,
    Image,
}

#[derive(Default)]
pub struct Allocator {
    pools: FxHashMap<(MemoryType, Tenant), Pool>,
}

#[derive(Default)]
struct Pool {
    blocks: FxHashMap<u64, Block>,
    /// How many blocks are not made for one allocation.
    shared_blocks: u32,
    next_block: u64,
    holes: Holes,
}

struct Block {
    whole: Whole,
    len: u64,
    host: Option<HostSpan>,
    shared: bool,
}

/// A part of a block, until [`Allocator::free`].
pub struct Allocation {
    pub memory: vk::DeviceMemory,
    pub host: Option<HostSpan>,
    pool: (MemoryType, Tenant),
    position: Position,
    len: u64,
}

impl Allocation {
    pub fn offset(&self) -> u64 {
        self.position.1
    }

    pub fn flags(&self) -> Flags {
        self.pool.0.flags
    }
}

impl Allocator {
    /// `wishes` are the flags that would do, the best first.
    pub fn allocate(
        &mut self,
        gpu: &'static Gpu,
        needs: vk::MemoryRequirements,
        wishes: &[Flags],
        tenant: Tenant,
    ) -> Result<Allocation> {
        let memory_type = gpu.caps.memory_types.choose(needs.memory_type_bits, wishes).ok_or(Error::NoSuchMemory)?;
        let (pool, len) =
            (self.pools.entry((memory_type, tenant)).or_default(), needs.size.next_multiple_of(ALIGNMENT));
        let position = match pool.holes.take(len, needs.alignment) {
            Some(position) => position,
            None => pool.grow(gpu, memory_type, len)?,
        };
        let Block { whole, host, .. } = &pool.blocks[&position.0];
        let host = host.map(|host| host.part(position.1, len));
        Ok(Allocation { memory: whole.handle, host, pool: (memory_type, tenant), position, len })
    }

    /// The size of all the blocks that are not device memory.
    pub fn host_bytes(&self) -> u64 {
        let pools = self.pools.iter().filter(|((kind, _), _)| !kind.flags.contains(Flags::DEVICE_LOCAL));
        pools.flat_map(|(_, pool)| pool.blocks.values()).map(|block| block.len).sum()
    }

    /// An empty block goes back to the system, unless it is the last of its pool.
    pub fn free(&mut self, Allocation { pool, position, len, .. }: Allocation) {
        let pool = self.pools.get_mut(&pool).expect("an allocation has a pool");
        let (hole, block) = (pool.holes.give(position, len), &pool.blocks[&position.0]);
        if hole == block.len && (!block.shared || pool.shared_blocks > 1) {
            pool.shared_blocks -= u32::from(block.shared);
            pool.holes.remove((position.0, 0), hole);
            pool.blocks.remove(&position.0);
        }
    }
}

impl Pool {
    /// Adds a block whose first `wanted` bytes are taken. When memory is short, a smaller one may still be had.
    fn grow(&mut self, gpu: &'static Gpu, memory_type: MemoryType, wanted: u64) -> Result<Position> {
        let is_mappable = memory_type.flags.contains(Flags::HOST_VISIBLE);
        let [first, largest] = if is_mappable { HOST_BLOCK_BYTES } else { DEVICE_BLOCK_BYTES };
        let share = (memory_type.heap_bytes / BLOCKS_PER_HEAP).next_multiple_of(1 << 20);
        let largest = if is_mappable { largest } else { share.clamp(first, largest) };
        let usual = (first << self.shared_blocks.min(8)).min(largest);
        let make = |len| {
            let whole = Whole::new(gpu, vk::MemoryAllocateInfo::default(), len, memory_type.index, Claim::Block)?;
            let host = is_mappable.then(|| map(gpu, &whole, len)).transpose()?;
            Ok::<_, Error>(Block { whole, len, host, shared: wanted <= usual })
        };
        let mut len = usual.max(wanted);
        let block = loop {
            match make(len) {
                Err(_) if len > wanted => len = (len / 8 / ALIGNMENT * ALIGNMENT).max(wanted),
                outcome => break outcome?,
            }
        };
        self.next_block += 1;
        self.shared_blocks += u32::from(block.shared);
        self.holes.give((self.next_block, wanted), block.len - wanted);
        self.blocks.insert(self.next_block, block);
        Ok((self.next_block, 0))
    }
}

fn map(gpu: &Gpu, whole: &Whole, len: u64) -> Result<HostSpan> {
    // SAFETY: the memory is new and visible to the host, and stays mapped until its last allocation is freed.
    unsafe {
        let start = gpu.device.map_memory(whole.handle, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
        Ok(HostSpan::new(start, len as usize))
    }
}
