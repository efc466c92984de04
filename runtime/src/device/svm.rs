//! Which kinds of shared virtual memory and of unified shared memory a device has.

use serde::{Deserialize, Serialize};

use super::probe;
use crate::compile::cache::Key;
use crate::config;
use crate::error::Result;
use crate::stream::Stream;
use crate::sys::*;
use crate::vk::{self, Capabilities, DeviceKind, Memory, Sharing};

/// How a device makes each kind of shared virtual memory, if it can.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct SvmSupport {
    pub coarse: Option<Sharing>,
    pub fine: Option<Sharing>,
    /// For memory that only the device uses.
    pub own: Option<Sharing>,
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
        let key = Key::new("pointers", (&caps.driver_identity, caps.unified.is_some(), caps.placed_alignment));
        let found: Result<Self> = key.load_or_make(|| {
            let gpu = open()?.gpu;
            // Another failure may pass, so it is not remembered.
            let tried = |sharing: Option<Sharing>| match sharing.map(|sharing| Memory::shared(gpu, 1, sharing)) {
                None | Some(Err(vk::Error::NoSharedAddress)) => Ok(None),
                Some(made) => made.map(|_| sharing),
            };
            if let Some(native) = tried(Some(Sharing::Native))? {
                return Ok(Self { coarse: Some(native), fine: Some(native), own: Some(native), ..Self::default() });
            }
            let fine = tried(caps.placed_alignment.map(|_| Sharing::Placed))?;
            let coarse = match fine.filter(|_| caps.unified.is_some()) {
                None => tried(Some(Sharing::Shadowed))?,
                mapped => mapped,
            };
            Ok(Self { coarse, fine, own: tried(Some(Sharing::Apart))?, ..Self::default() })
        });
        let found = found.unwrap_or_default();
        let atomics = caps.kind == DeviceKind::Cpu && found.fine == Some(Sharing::Native);
        // A stray address loses a GPU. A CPU whose addresses are the host's can only be given a valid one.
        let worth_trying = config::get().system_svm && atomics && caps.unified.is_some();
        Self { system: worth_trying && open().and_then(probe::reaches_the_heap).unwrap_or(false), atomics, ..found }
    }

    /// What kernels may do with any unified shared memory that they can have.
    pub const ACCESS: u64 = CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL;

    /// What they may do with that which the host uses too.
    pub fn host_capabilities(self) -> u64 {
        let with_host = if self.atomics { CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL } else { 0 };
        self.fine.map_or(0, |_| Self::ACCESS | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL | with_host)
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
