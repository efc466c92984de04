//! What the raw pointers of a context point into: shared virtual memory, and buffers whose address is known.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use super::mappings::Mappings;
use super::storage::Storage;
use super::{Buffer, Context, Site, probe};
use crate::compile::cache::Key;
use crate::config;
use crate::error::{Result, ensure, error};
use crate::ranges::{Coverage, Span};
use crate::stream::{Direction, Stream, Transfer};
use crate::sys::*;
use crate::os::{HostBlock, HostSpan};
use crate::vk::{self, Capabilities, DeviceKind, Memory, Sharing};

/// How a device makes each kind of shared virtual memory, if it can.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SvmSupport {
    coarse: Option<Sharing>,
    fine: Option<Sharing>,
    /// Whether kernels may use any of the host's memory. It depends on a switch, so it is not cached.
    #[serde(skip)]
    pub system: bool,
    /// Only a device that is the host's processor is sure to share its atomics. A GPU may have its addresses too.
    #[serde(skip)]
    atomics: bool,
}

impl SvmSupport {
    /// Tries each way, once per driver version: some drivers' addresses lie where no process can have memory.
    pub(super) fn probe(caps: &Capabilities, open: impl Fn() -> Result<&'static Stream>) -> Self {
        let key = Key::new("svm", (&caps.driver_identity, caps.unified_memory, caps.placed_alignment));
        let found: Result<Self> = key.load_or_make(|| {
            let gpu = open()?.gpu;
            // Another failure may pass, so it is not remembered.
            let tried = |sharing: Option<Sharing>| match sharing.map(|sharing| Memory::shared(gpu, 1, sharing)) {
                None | Some(Err(vk::Error::NoSharedAddress)) => Ok(None),
                Some(made) => made.map(|_| sharing),
            };
            let native = tried(Some(Sharing::Native))?;
            let fine = native.or(tried(caps.placed_alignment.map(|_| Sharing::Placed))?);
            let coarse = native.or(fine.filter(|_| caps.unified_memory));
            Ok(Self {
                coarse: coarse.or(tried(coarse.is_none().then_some(Sharing::Shadowed))?),
                fine,
                ..Self::default()
            })
        });
        let found = found.unwrap_or_default();
        let atomics = caps.kind == DeviceKind::Cpu && found.fine == Some(Sharing::Native);
        // A stray address loses a GPU. A CPU whose addresses are the host's can only be given a valid one.
        let worth_trying = config::get().system_svm && atomics && caps.unified_memory;
        Self { system: worth_trying && open().and_then(probe::reaches_the_heap).unwrap_or(false), atomics, ..found }
    }

    pub fn capabilities(self) -> cl_device_svm_capabilities {
        match (self.coarse, self.fine) {
            (None, _) => 0,
            (_, None) => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER,
            _ if self.atomics => {
                let system = if self.system { CL_DEVICE_SVM_FINE_GRAIN_SYSTEM } else { 0 };
                CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER | CL_DEVICE_SVM_ATOMICS | system
            }
            _ => CL_DEVICE_SVM_COARSE_GRAIN_BUFFER | CL_DEVICE_SVM_FINE_GRAIN_BUFFER,
        }
    }
}

/// One allocation of shared virtual memory. It does not refer to its context, which frees what is left.
pub struct Allocation {
    pub host: HostSpan,
    pub storage: Arc<Storage>,
    pub mappings: Mappings<()>,
    shadowed: bool,
    /// The shadow's bytes that are mapped, directly or through a memory object.
    lent: Arc<Mutex<Coverage>>,
}

/// While it lives, some bytes of a shadow are current on the host.
pub(super) struct Loan {
    lent: Arc<Mutex<Coverage>>,
    addresses: Span,
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.lent.lock().remove(&self.addresses);
    }
}

impl Allocation {
    pub fn offset_of(&self, address: u64) -> u64 {
        address - self.host.addresses().start
    }

    /// Whether the host's bytes are apart from the device's, and may be newer.
    pub fn is_on_host(&self, bytes: HostSpan) -> bool {
        self.shadowed && self.lent.lock().covers(&bytes.addresses())
    }

    /// Lets the host read `bytes` without a map.
    pub(super) fn bring_to_host(&self, site: &Site, bytes: HostSpan) -> Result<()> {
        let offset = self.offset_of(bytes.addresses().start);
        ensure!(bytes.len() <= self.host.len() - offset, CL_INVALID_HOST_PTR, "the bytes leave their allocation");
        if self.shadowed {
            let unmapped = self.lent.lock().gaps(&bytes.addresses());
            for part in unmapped {
                let (offset, memory) = (self.offset_of(part.start), self.storage.memory(site)?);
                let host = self.host.part(offset, part.end - part.start);
                site.stream.transfer(Transfer::linear(Direction::ToHost, memory, offset, host))?;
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
    pub(super) fn lend(&self, bytes: HostSpan) -> Option<Loan> {
        let allocation = self.holding(bytes).filter(|allocation| allocation.shadowed)?;
        allocation.lent.lock().add(&bytes.addresses());
        Some(Loan { lent: allocation.lent.clone(), addresses: bytes.addresses() })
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

impl Site {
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
        let possible = alignment == 0 || (alignment.is_power_of_two() && alignment <= Buffer::ALIGNMENT);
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
            (0..self.devices.len()).try_for_each(|slot| self.stream(slot).map(|stream| stream.all.share_with_host()))?;
        }
        let storage = Arc::new(Storage::of_copies(copies, block));
        let allocation =
            Arc::new(Allocation { host, storage, mappings: Mappings::new(), shadowed, lent: Arc::default() });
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
