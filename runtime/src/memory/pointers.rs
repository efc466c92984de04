//! What the raw pointers of a context point into: allocations, and buffers whose address is known.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::{Allocation, Buffer, Owner};
use crate::error::{Result, ensure};
use crate::object::{Context, Executor};
use crate::os::HostSpan;
use crate::vk::Memory;

#[derive(Default)]
pub struct Pointers {
    /// Spares programs without allocations the lock.
    any_allocated: AtomicBool,
    allocations: RwLock<Allocations>,
    /// By the device's slot and the address there.
    addressed: RwLock<BTreeMap<(usize, u64), Weak<Buffer>>>,
}

/// Both by their starts. Most pointers are one, and a launch then does without the search.
#[derive(Default)]
struct Allocations {
    sorted: BTreeMap<u64, Arc<Allocation>>,
    hashed: FxHashMap<u64, Arc<Allocation>>,
}

impl Pointers {
    #[inline]
    pub fn any_allocated(&self) -> bool {
        self.any_allocated.load(Acquire)
    }

    /// What `take` makes of the allocation that a kernel's pointer belongs to.
    #[inline]
    pub fn with_pointee<T>(&self, address: u64, take: impl FnOnce(&Arc<Allocation>) -> Option<T>) -> Option<T> {
        let all = self.any_allocated().then(|| self.allocations.read())?;
        let allocation = all.hashed.get(&address).or_else(|| Some(all.sorted.range(..=address).next_back()?.1))?;
        allocation.has_pointer(address).then(|| take(allocation))?
    }

    #[inline]
    pub fn starting_at(&self, address: u64) -> Option<Arc<Allocation>> {
        self.any_allocated().then(|| self.allocations.read().hashed.get(&address).cloned())?
    }

    /// The allocation that holds the byte at `address`.
    #[inline]
    pub fn allocation(&self, address: u64) -> Option<Arc<Allocation>> {
        self.with_pointee(address, |allocation| (address < allocation.host.addresses().end).then(|| allocation.clone()))
    }

    /// The allocation that holds all of `bytes`.
    #[inline]
    pub fn holding(&self, bytes: HostSpan) -> Option<Arc<Allocation>> {
        let wanted = bytes.addresses();
        self.allocation(wanted.start).filter(|allocation| wanted.end <= allocation.host.addresses().end)
    }

    pub(super) fn add(&self, allocation: Allocation) -> Result<()> {
        let (addresses, mut all) = (allocation.host.addresses(), self.allocations.write());
        // Two GPUs may hand out the same addresses where the process cannot reserve them.
        let is_free = all.sorted.range(..addresses.end).next_back().is_none_or(|(_, one)| !one.overlaps(&addresses));
        ensure!(is_free, CL_OUT_OF_RESOURCES, "another device of the context has an allocation at the same address");
        let allocation = Arc::new(allocation);
        all.hashed.insert(addresses.start, allocation.clone());
        all.sorted.insert(addresses.start, allocation);
        self.any_allocated.store(true, Release);
        Ok(())
    }

    /// Gives the allocation that started at `address`. Commands that use the memory keep it until they end.
    pub fn remove(&self, address: u64) -> Option<Arc<Allocation>> {
        let mut all = self.allocations.write();
        all.hashed.remove(&address);
        all.sorted.remove(&address)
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
    /// The object that a kernel's pointer points into.
    pub fn pointee(&self, address: u64) -> Option<Owner> {
        let pointers = &self.context.pointers;
        if let Some(allocation) = pointers.with_pointee(address, |allocation| Some(allocation.clone())) {
            return Some(Owner::Allocation(allocation));
        }
        let addressed = pointers.addressed.read();
        let (&(_, start), buffer) = addressed.range((self.slot, 0)..=(self.slot, address)).next_back()?;
        buffer.upgrade().filter(|buffer| address - start < buffer.len).map(Owner::Buffer)
    }

    /// The device's memory and the offset in it, if `bytes` are in an allocation and current there.
    #[inline]
    pub fn shared_memory(&self, bytes: HostSpan) -> Option<(Arc<Memory>, u64)> {
        let allocation = self.context.pointers.holding(bytes).filter(|one| !one.is_on_host(bytes))?;
        Some((allocation.memory(self)?.clone(), allocation.offset_of(bytes.addresses().start)))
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

    pub fn free_allocation(&self, address: u64) {
        self.note_shared_release(address);
        self.pointers.remove(address);
    }

    /// Notes that the allocation at `address` is about to be freed.
    pub fn note_shared_release(&self, address: u64) {
        if let Some(allocation) = self.pointers.allocation(address) {
            allocation.storage.note_release(self, true);
        }
    }
}
