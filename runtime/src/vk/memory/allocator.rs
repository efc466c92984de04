//! Divides Vulkan's allocations, which are slow and few, among buffers and images.

use ash::vk::{self, MemoryPropertyFlags as Flags};
use rustc_hash::FxHashMap;

use super::holes::{Holes, Position};
use super::idle::IdleBlocks;
use super::types::MemoryType;
use super::{ALIGNMENT, Claim, Sharing, Whole};
use crate::os::HostSpan;
use crate::os::reservation::Reservation;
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
    /// Buffers that the host knows by their device addresses.
    Pointer(Sharing),
}

impl Tenant {
    fn sharing(self) -> Option<Sharing> {
        if let Self::Pointer(sharing) = self { Some(sharing) } else { None }
    }
}

#[derive(Default)]
pub struct Allocator {
    pools: FxHashMap<PoolKey, Pool>,
    pub(super) idle: IdleBlocks,
    /// The size of the pools' blocks, and the most that it has been.
    used_bytes: u64,
    peak_bytes: u64,
}

type PoolKey = (MemoryType, Tenant);

#[derive(Default)]
struct Pool {
    blocks: FxHashMap<u64, Block>,
    /// How many blocks are not made for one allocation.
    shared_blocks: u32,
    next_block: u64,
    holes: Holes,
}

pub(super) struct Block {
    whole: Whole,
    pub len: u64,
    /// Its mapping, or the addresses that the host keeps for it.
    host: Option<HostSpan>,
    shared: bool,
    sharing: Option<Sharing>,
    _reservation: Option<Reservation>,
}

/// A part of a block, until [`Allocator::free`].
pub struct Allocation {
    pub memory: vk::DeviceMemory,
    pub host: Option<HostSpan>,
    pool: PoolKey,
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
        let (key, len) = ((memory_type, tenant), needs.size.next_multiple_of(ALIGNMENT));
        let (position, len) = match self.pools.entry(key).or_default().holes.take(len, needs.alignment) {
            Some(position) => (position, len),
            None => self.grow(gpu, key, len)?,
        };
        let Block { whole, host, .. } = &self.pools[&key].blocks[&position.0];
        let host = host.map(|host| host.part(position.1, len));
        Ok(Allocation { memory: whole.handle, host, pool: key, position, len })
    }

    /// Adds a block, and takes at least its first `wanted` bytes.
    fn grow(&mut self, gpu: &'static Gpu, key: PoolKey, wanted: u64) -> Result<(Position, u64)> {
        let usual = self.pools[&key].usual_len(key.0);
        let fits = |block: &Block| {
            block.sharing == key.1.sharing() && wanted <= block.len && (block.shared || block.len <= 2 * wanted)
        };
        let block = match self.idle.take(key.0, fits) {
            Some(block) => block,
            None => {
                // Pointers' sizes are often a power of two and a gap. Just over half of a block would waste the rest.
                let shared = wanted <= if key.1.sharing().is_some() { usual / 2 } else { usual };
                let len = if shared { usual } else { wanted };
                self.limit_idle(key.0, len);
                Block::new(gpu, key, len, wanted, shared)?
            }
        };
        self.used_bytes += block.len;
        self.peak_bytes = self.peak_bytes.max(self.used_bytes);
        // A small object in the rest of a large one's block would keep all of it.
        let (pool, taken) = (self.pools.entry(key).or_default(), if block.shared { wanted } else { block.len });
        pool.next_block += 1;
        pool.shared_blocks += u32::from(block.shared);
        pool.holes.give((pool.next_block, taken), block.len - taken);
        pool.blocks.insert(pool.next_block, block);
        Ok(((pool.next_block, 0), taken))
    }

    /// Idle blocks are never more than the program has needed at once, and never fill a heap beyond its half, which some
    /// drivers answer by moving other memory out. `more` bytes of `memory_type` are about to be used.
    fn limit_idle(&mut self, memory_type: MemoryType, more: u64) {
        self.idle.shrink_to(self.peak_bytes.min((memory_type.heap_bytes / 2).saturating_sub(self.used_bytes + more)));
    }

    /// The size of all the blocks that are not device memory.
    pub fn host_bytes(&self) -> u64 {
        let pools = self.pools.iter().filter(|((kind, _), _)| !kind.flags.contains(Flags::DEVICE_LOCAL));
        pools.flat_map(|(_, pool)| pool.blocks.values()).map(|block| block.len).sum()
    }

    /// An empty block becomes idle, unless it is the last of its pool.
    pub fn free(&mut self, gpu: &'static Gpu, Allocation { pool: key, position, len, .. }: Allocation) {
        let pool = self.pools.get_mut(&key).expect("an allocation has a pool");
        let (hole, block) = (pool.holes.give(position, len), &pool.blocks[&position.0]);
        if hole == block.len && (!block.shared || pool.shared_blocks > 1) {
            pool.shared_blocks -= u32::from(block.shared);
            pool.holes.remove((position.0, 0), hole);
            self.used_bytes -= hole;
            self.idle.add(gpu, key.0, pool.blocks.remove(&position.0).expect("the block was just seen"));
            self.limit_idle(key.0, 0);
        }
    }
}

impl Pool {
    /// Of its next shared block.
    fn usual_len(&self, memory_type: MemoryType) -> u64 {
        let is_mappable = memory_type.flags.contains(Flags::HOST_VISIBLE);
        let [first, largest] = if is_mappable { HOST_BLOCK_BYTES } else { DEVICE_BLOCK_BYTES };
        let share = (memory_type.heap_bytes / BLOCKS_PER_HEAP).next_multiple_of(1 << 20);
        let largest = if is_mappable { largest } else { share.clamp(first, largest) };
        (first << self.shared_blocks.min(8)).min(largest)
    }
}

impl Block {
    /// Of `len` bytes if they can be had, and otherwise of fewer, down to `least`.
    fn new(gpu: &'static Gpu, (memory_type, tenant): PoolKey, mut len: u64, least: u64, shared: bool) -> Result<Self> {
        let sharing = tenant.sharing();
        let make = |len| {
            if let Some(way) = sharing {
                let (whole, host, _reservation) = super::shared::block(gpu, memory_type, len, way)?;
                return Ok(Self { whole, len, host: Some(host), shared, sharing, _reservation });
            }
            let whole = Whole::new(gpu, vk::MemoryAllocateInfo::default(), len, memory_type.index, Claim::Block)?;
            let host = memory_type.flags.contains(Flags::HOST_VISIBLE).then(|| map(gpu, &whole, len)).transpose()?;
            Ok(Self { whole, len, host, shared, sharing, _reservation: None })
        };
        loop {
            match make(len) {
                Err(error) if len > least && error != Error::NoSharedAddress => {
                    len = (len / 8 / ALIGNMENT * ALIGNMENT).max(least)
                }
                outcome => return outcome,
            }
        }
    }
}

fn map(gpu: &Gpu, whole: &Whole, len: u64) -> Result<HostSpan> {
    // SAFETY: the memory is new and visible to the host, and stays mapped until its last allocation is freed.
    unsafe {
        let start = gpu.device.map_memory(whole.handle, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())?;
        Ok(HostSpan::new(start, len as usize))
    }
}
