//! A linked program on one device.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clinker_translator::abi::{Aliasing, Launch, Variant};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::compile::{Code, Linked};
use crate::device::Device;
use crate::error::{Result, error};
use crate::os::HostBlock;
use crate::stream::{Direction, Stream, Transfer};
use crate::sync::Lazy;
use crate::vk::{Memory, Placement};

pub struct Executable {
    pub device: &'static Device,
    pub linked: Linked,
    /// Per kernel, whether its likely pipelines have been asked for.
    pub warmed: Vec<AtomicBool>,
    pub local_sizes: Vec<Mutex<LocalSizes>>,
    /// Set once the program's initialiser is in a stream.
    pub constructed: Lazy<()>,
    globals: Lazy<Arc<Memory>>,
}

/// The sizes of the full work-groups and of the last that a kernel has had, each with its first few launches counted.
type LocalSizes = FxHashMap<[[u32; 3]; 2], u32>;

impl Executable {
    pub(super) fn new(device: &'static Device, linked: Linked) -> Self {
        Self {
            device,
            warmed: linked.info.kernels.iter().map(|_| AtomicBool::new(false)).collect(),
            local_sizes: linked.info.kernels.iter().map(|_| Mutex::default()).collect(),
            linked,
            constructed: Lazy::new(),
            globals: Lazy::new(),
        }
    }

    /// The likelier of the two shaders. They agree in all but their instructions and what is estimated from those.
    pub fn code(&self, kernel: usize, launch: Launch) -> Result<&Arc<Code>> {
        self.variant(kernel, Variant { launch, aliasing: Aliasing::Absent })
    }

    pub fn variant(&self, kernel: usize, variant: Variant) -> Result<&Arc<Code>> {
        let name = &self.linked.info.kernels[kernel].name;
        self.linked.code(kernel, variant).map_err(|why| error!(CL_OUT_OF_RESOURCES, format!("kernel {name}: {why}")))
    }

    /// The program-scope variables, which get their first values on first use.
    pub fn globals(&self, stream: &Stream) -> Result<Option<&Arc<Memory>>> {
        let globals = &self.linked.info.globals;
        let create = || {
            let memory = Arc::new(Memory::new(stream.gpu, globals.bytes.len() as u64, Placement::Device)?);
            let image = HostBlock::new(memory.len())?;
            image.span().write(0, &globals.bytes);
            for &at in &globals.relocations {
                let offset = u64::from_le_bytes(std::array::from_fn(|byte| globals.bytes[at as usize + byte]));
                image.span().write(at.into(), &offset.wrapping_add(memory.address()).to_le_bytes());
            }
            stream.initialise(Transfer::linear(Direction::ToDevice, &memory, 0, image.span()))?;
            Ok(memory)
        };
        (!globals.bytes.is_empty()).then(|| self.globals.get_or_make(create)).transpose()
    }
}
