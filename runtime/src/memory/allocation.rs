//! Memory that the application knows by a pointer: shared virtual memory, and unified shared memory.

use std::sync::Arc;

use parking_lot::Mutex;

use super::mappings::Mappings;
use super::storage::Storage;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::object::{Context, Executor};
use crate::os::HostSpan;
use crate::ranges::{Coverage, Span};
use crate::stream::{Direction, Transfer};
use crate::sys::*;
use crate::vk::{ALIGNMENT, Memory, Sharing};

/// What the application has asked for.
#[derive(Clone, Copy)]
pub enum Kind {
    CoarseGrain,
    FineGrain,
    Host,
    Device(&'static Device),
    Shared(Option<&'static Device>),
}

impl Kind {
    pub fn device(self) -> Option<&'static Device> {
        match self {
            Self::Device(device) | Self::Shared(Some(device)) => Some(device),
            _ => None,
        }
    }

    /// How `device` makes such memory, if it can.
    pub fn sharing(self, device: &Device) -> Option<Sharing> {
        match self {
            Self::CoarseGrain => device.svm.coarse,
            Self::Device(_) => device.svm.own,
            Self::FineGrain | Self::Host | Self::Shared(_) => device.svm.fine,
        }
    }
}

/// It does not refer to its context, which frees what is left.
pub struct Allocation {
    /// Its addresses, for the host as for the devices. The host has no memory there if the sharing is `Apart`.
    pub host: HostSpan,
    pub kind: Kind,
    pub flags: cl_mem_alloc_flags_intel,
    pub storage: Arc<Storage>,
    pub mappings: Mappings<()>,
    sharing: Sharing,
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

    /// Whether a kernel's pointer belongs to it. One may point to its end.
    #[inline]
    pub fn has_pointer(&self, address: u64) -> bool {
        address.wrapping_sub(self.host.addresses().start) <= self.host.len()
    }

    pub fn overlaps(&self, addresses: &Span) -> bool {
        let own = self.host.addresses();
        own.start < addresses.end && addresses.start < own.end
    }

    /// The memory as the executor's device has it, unless it is another device's alone.
    #[inline]
    pub fn memory(&self, executor: &Executor) -> Option<&Arc<Memory>> {
        self.storage.copy(executor.slot)
    }

    /// Whether the host may use it while a kernel does.
    pub fn is_concurrent(&self) -> bool {
        !matches!(self.kind, Kind::CoarseGrain | Kind::Device(_))
    }

    pub fn has_host_memory(&self) -> bool {
        self.sharing != Sharing::Apart
    }

    /// Whether the host's bytes are apart from the device's, and may be newer.
    pub fn is_on_host(&self, bytes: HostSpan) -> bool {
        self.sharing == Sharing::Shadowed && self.on_host.lock().covers(&bytes.addresses())
    }

    /// If `bytes` are a shadow, they count as current on the host for as long as the result lives.
    pub(super) fn begin_host_access(&self, bytes: HostSpan) -> Option<HostAccess> {
        (self.sharing == Sharing::Shadowed).then(|| {
            self.on_host.lock().add(&bytes.addresses());
            HostAccess { on_host: self.on_host.clone(), addresses: bytes.addresses() }
        })
    }

    pub(super) fn check_host_pointer(&self) -> Result<()> {
        ensure!(self.has_host_memory(), CL_INVALID_HOST_PTR, "the host cannot reach a device allocation");
        Ok(())
    }

    /// Lets the host read `bytes` without a map.
    pub(super) fn bring_to_host(&self, executor: &Executor, bytes: HostSpan) -> Result<()> {
        self.check_host_pointer()?;
        let offset = self.offset_of(bytes.addresses().start);
        ensure!(bytes.len() <= self.host.len() - offset, CL_INVALID_HOST_PTR, "the bytes leave their allocation");
        if self.sharing == Sharing::Shadowed {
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

impl Context {
    pub fn allocate_svm(self: &Arc<Self>, flags: cl_svm_mem_flags, len: u64, alignment: u64) -> Result<HostSpan> {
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
        let kind = if needed == CL_DEVICE_SVM_COARSE_GRAIN_BUFFER { Kind::CoarseGrain } else { Kind::FineGrain };
        self.allocate(kind, 0, len, alignment)
    }

    /// The memory is for all devices that can have it, unless its kind names one.
    pub fn allocate(
        self: &Arc<Self>,
        kind: Kind,
        flags: cl_mem_alloc_flags_intel,
        len: u64,
        alignment: u64,
    ) -> Result<HostSpan> {
        kind.device().iter().try_for_each(|device| self.slot_of(device).map(drop))?;
        let users: Vec<_> = (self.devices.iter().copied().enumerate())
            .filter(|(_, device)| kind.device().is_none_or(|own| own.root() == device.root()))
            .filter_map(|(slot, device)| Some((slot, device, kind.sharing(device)?)))
            .collect();
        // A CPU can use the host memory of any other device, so the other one provides it.
        let provider = users.iter().min_by_key(|(.., sharing)| *sharing == Sharing::Native);
        let &(home, provider, sharing) =
            provider.ok_or_else(|| error!(CL_INVALID_OPERATION, "no device has this kind of allocation"))?;
        let possible = alignment == 0 || (alignment.is_power_of_two() && alignment <= ALIGNMENT);
        ensure!(possible, CL_INVALID_VALUE, "the alignment is not a power of two up to 128");
        let most = users.iter().map(|(_, device, _)| device.caps().max_allocation_bytes).min().unwrap_or(0);
        let fits = (1..=most).contains(&len);
        ensure!(fits, CL_INVALID_BUFFER_SIZE, "the size is zero or past CL_DEVICE_MAX_MEM_ALLOC_SIZE");

        self.make_room();
        // With a gap after each allocation, a pointer at the edge of one is not taken for one into its neighbour.
        let (size, streams) = ((len + ALIGNMENT).min(most), self.stream(home)?.all);
        let memory = Arc::new(streams.allocate(|gpu| Memory::shared(gpu, size, sharing))?);
        let whole = memory.shared_span().expect("the memory is shared");
        let mut copies = vec![None; self.devices.len()];
        for (slot, device, _) in users {
            let stream = self.stream(slot)?;
            let import = || memory.host().and_then(|host| Memory::import(stream.gpu, host));
            // Sub-devices of one device reach each other's memory.
            let copy = match device.root() == provider.root() {
                true => Some(memory.clone()),
                false => import().filter(|copy| copy.shared_span().is_some()).map(|copy| copy.of(&memory).into()),
            };
            ensure!(copy.is_some(), CL_OUT_OF_RESOURCES, "the context's devices cannot share one address");
            copies[slot] = copy;
            if memory.host().is_some() {
                stream.all.share_with_host();
            }
        }
        let (host, storage) = (whole.part(0, len), Arc::new(Storage::of_copies(len, copies)));
        let (mappings, on_host) = (Mappings::new(), Arc::default());
        self.pointers.add(Allocation { host, kind, flags, storage, mappings, sharing, on_host })?;
        Ok(host)
    }
}
