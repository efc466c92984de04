//! What the raw pointers of a context point into: shared virtual memory, and buffers whose address is known.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};

use super::Buffer;
use super::mappings::Mappings;
use super::storage::Storage;
use crate::error::{Result, ensure, error};
use crate::object::{Context, Executor};
use crate::os::{HostBlock, HostSpan};
use crate::ranges::{Coverage, Span};
use crate::stream::{Direction, Transfer};
use crate::sys::*;
use crate::vk::{ALIGNMENT, Memory};

/// One allocation of shared virtual memory. It does not refer to its context, which frees what is left.
pub struct Allocation {
    pub host: HostSpan,
    pub storage: Arc<Storage>,
    pub mappings: Mappings<()>,
    shadowed: bool,
    /// The shadow's bytes that are mapped, directly or through a memory object.
    on_host: Arc<Mutex<Coverage>>,
}

/// While it lives, some bytes of a shadow are current on the host.
pub(super) struct HostAccess {
    on_host: Arc<Mutex<Coverage>>,
    addresses: Span,
}

impl Drop for HostAccess {
    fn drop(&mut self) {
        self.on_host.lock().remove(&self.addresses);
    }
}

impl Allocation {
    pub fn offset_of(&self, address: u64) -> u64 {
        address - self.host.addresses().start
    }

    /// Whether the host's bytes are apart from the device's, and may be newer.
    pub fn is_on_host(&self, bytes: HostSpan) -> bool {
        self.shadowed && self.on_host.lock().covers(&bytes.addresses())
    }

    /// Lets the host read `bytes` without a map.
    pub(super) fn bring_to_host(&self, executor: &Executor, bytes: HostSpan) -> Result<()> {
        let offset = self.offset_of(bytes.addresses().start);
        ensure!(bytes.len() <= self.host.len() - offset, CL_INVALID_HOST_PTR, "the bytes leave their allocation");
        if self.shadowed {
            let unmapped = self.on_host.lock().gaps(&bytes.addresses());
            for part in unmapped {
                let (offset, memory) = (self.offset_of(part.start), self.storage.memory(executor)?);
                let host = self.host.part(offset, part.end - part.start);
                executor.stream.transfer(Transfer::linear(Direction::ToHost, memory, offset, host))?;
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Pointers {
    /// Spares programs without shared virtual memory the lock.
    any_shared: AtomicBool,
    shared: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    /// By the device's slot and the address there.
    addressed: RwLock<BTreeMap<(usize, u64), Weak<Buffer>>>,
}

impl Pointers {
    /// The allocation that holds `address`.
    #[inline]
    pub fn shared(&self, address: u64) -> Option<Arc<Allocation>> {
        let all = self.any_shared.load(Acquire).then(|| self.shared.read())?;
        let (_, allocation) = all.range(..=address).next_back()?;
        allocation.host.addresses().contains(&address).then(|| allocation.clone())
    }

    /// The allocation that holds all of `bytes`.
    #[inline]
    pub fn holding(&self, bytes: HostSpan) -> Option<Arc<Allocation>> {
        let wanted = bytes.addresses();
        self.shared(wanted.start).filter(|allocation| wanted.end <= allocation.host.addresses().end)
    }

    /// If `bytes` are a shadow, they count as current on the host for as long as the result lives.
    pub(super) fn begin_host_access(&self, bytes: HostSpan) -> Option<HostAccess> {
        let allocation = self.holding(bytes).filter(|allocation| allocation.shadowed)?;
        allocation.on_host.lock().add(&bytes.addresses());
        Some(HostAccess { on_host: allocation.on_host.clone(), addresses: bytes.addresses() })
    }

    /// Commands that use the memory keep it until they end.
    pub fn free(&self, address: u64) {
        let allocation = self.shared.write().remove(&address);
        drop(allocation);
    }

    /// Lets kernels be given pointers into `buffer`.
    pub fn add_addressed(&self, buffer: &Arc<Buffer>) -> Result<()> {
        for (slot, start) in buffer.device_addresses()?.into_iter().enumerate() {
            let mut addressed = self.addressed.write();
            addressed
                .extract_if((slot, start)..(slot, start + buffer.len), |_, old| old.strong_count() == 0)
                .for_each(drop);
            addressed.insert((slot, start), Arc::downgrade(buffer));
        }
        Ok(())
    }
}

impl Executor {
    /// A buffer for all of the object that a kernel's pointer points into.
    pub fn pointee(&self, address: u64) -> Option<Arc<Buffer>> {
        let pointers = &self.context.pointers;
        if let Some(allocation) = pointers.shared(address) {
            allocation.mappings.forget_spares();
            return Some(Buffer::of_allocation(&self.context, &allocation));
        }
        let addressed = pointers.addressed.read();
        let (&(_, start), buffer) = addressed.range((self.slot, 0)..=(self.slot, address)).next_back()?;
        buffer.upgrade().filter(|buffer| address - start < buffer.len)
    }

    /// The device's memory and the offset in it, if `bytes` are shared virtual memory that is current there.
    #[inline]
    pub fn shared_memory(&self, bytes: HostSpan) -> Option<(Arc<Memory>, u64)> {
        let allocation = self.context.pointers.holding(bytes).filter(|one| !one.is_on_host(bytes))?;
        Some((allocation.storage.memory(self).ok()?.clone(), allocation.offset_of(bytes.addresses().start)))
    }

    pub fn check_svm(&self) -> Result<()> {
        ensure!(self.device.svm.capabilities() != 0, CL_INVALID_OPERATION, "the device has no shared virtual memory");
        Ok(())
    }
}

impl Context {
    pub fn check_svm(&self) -> Result<()> {
        let any = self.devices.iter().any(|device| device.svm.capabilities() != 0);
        ensure!(any, CL_INVALID_OPERATION, "no device of the context has shared virtual memory");
        Ok(())
    }

    pub fn allocate_shared(self: &Arc<Self>, flags: cl_svm_mem_flags, len: u64, alignment: u64) -> Result<HostSpan> {
        let access = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
        let needed = match flags & !access {
            _ if (flags & access).count_ones() > 1 => None,
            0 => Some(CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
            CL_MEM_SVM_FINE_GRAIN_BUFFER => Some(CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            both if both == CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS => Some(CL_DEVICE_SVM_ATOMICS),
            _ => None,
        };
        let needed =
            needed.ok_or_else(|| error!(CL_INVALID_VALUE, "the flags are unknown or contradict each other"))?;
        let able = self.devices.iter().all(|device| device.svm.capabilities() & needed != 0);
        ensure!(able, CL_INVALID_OPERATION, "a device of the context does not have this kind of shared memory");
        let fits = self.devices.iter().all(|device| (1..=device.caps().max_allocation_bytes).contains(&len));
        ensure!(fits, CL_INVALID_BUFFER_SIZE, "the size is zero or past CL_DEVICE_MAX_MEM_ALLOC_SIZE");
        let possible = alignment == 0 || (alignment.is_power_of_two() && alignment <= ALIGNMENT);
        ensure!(possible, CL_INVALID_VALUE, "the alignment is not a power of two up to 128");

        self.make_room();
        let (copies, block) = match self.devices[..] {
            // Sub-devices of one device reach each other's memory.
            [device, ref others @ ..] if others.iter().all(|other| other.root() == device.root()) => {
                let sharing =
                    if needed == CL_DEVICE_SVM_COARSE_GRAIN_BUFFER { device.svm.coarse } else { device.svm.fine };
                let (stream, sharing) = (self.stream(0)?, sharing.expect("the capability was checked"));
                let memory = Arc::new(stream.all.allocate(|gpu| Memory::shared(gpu, len, sharing))?);
                (vec![memory; self.devices.len()], None)
            }
            _ => self.import_everywhere(len).map(|(copies, block)| (copies, Some(block)))?,
        };
        let (host, shadowed) = (copies[0].shared_span().expect("the memory is shared"), copies[0].host().is_none());
        if !shadowed {
            (0..self.devices.len())
                .try_for_each(|slot| self.stream(slot).map(|stream| stream.all.share_with_host()))?;
        }
        let storage = Arc::new(Storage::of_copies(copies, block));
        let allocation =
            Arc::new(Allocation { host, storage, mappings: Mappings::new(), shadowed, on_host: Arc::default() });
        self.pointers.shared.write().insert(host.addresses().start, allocation);
        self.pointers.any_shared.store(true, Release);
        Ok(host)
    }

    /// Notes that the shared memory at `address` is about to be freed.
    pub fn note_shared_release(&self, address: u64) {
        if let Some(allocation) = self.pointers.shared(address) {
            allocation.storage.note_release(self, true);
        }
    }

    /// Several devices have one address only for host memory that each of them addresses as the host does.
    fn import_everywhere(&self, len: u64) -> Result<(Vec<Arc<Memory>>, HostBlock)> {
        let block = HostBlock::new(len.next_multiple_of(16))?;
        let copies = (0..self.devices.len()).map(|slot| {
            let copy = Memory::import(self.stream(slot)?.gpu, block.span().part(0, len));
            copy.filter(|copy| copy.shared_span().is_some())
                .map(Arc::new)
                .ok_or_else(|| error!(CL_OUT_OF_RESOURCES, "the context's devices cannot share one address"))
        });
        Ok((copies.collect::<Result<_>>()?, block))
    }
}
