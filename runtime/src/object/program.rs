//! Programs, and their builds for each device.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Acquire};

use clinker_frontend::{self as frontend, Options};
use clinker_translator::Module;
use parking_lot::Mutex;

use super::{Context, Device, Header, Tag};
use crate::compile::{self, Binary, BinaryKind, Linked, Unit};
use crate::error::{ClError, Result, ensure, error};
use crate::stream::{Direction, Stream, Transfer};
use crate::sync::Lazy;
use crate::sys::*;
use crate::os::{HostBlock};
use crate::vk::{Memory, Placement};

pub enum Origin {
    Source(Vec<u8>),
    Il(Arc<[u8]>, Box<Module>),
    Binaries,
    Link,
}

#[repr(C)]
pub struct Program {
    pub header: Header,
    pub devices: Vec<&'static Device>,
    pub origin: Origin,
    /// How many kernel objects were made from it and still exist.
    pub(super) kernel_count: AtomicU32,
    /// In the order of `devices`.
    builds: Mutex<Vec<Build>>,
    specialisations: Mutex<BTreeMap<u32, u64>>,
    pub context: Arc<Context>,
}

/// The last build, compilation or link for one device.
#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: String,
    pub log: String,
    pub binary: Option<Arc<Binary>>,
    pub executable: Option<Arc<Executable>>,
}

/// A linked program on one device.
pub struct Executable {
    pub device: &'static Device,
    pub linked: Linked,
    globals: Lazy<Arc<Memory>>,
}

impl Executable {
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

/// What one step of a build yields, or its log.
type Product = Result<(Binary, String), String>;

impl Build {
    fn none(binary: Option<Arc<Binary>>) -> Self {
        Self { status: CL_BUILD_NONE, options: String::new(), log: String::new(), binary, executable: None }
    }

    /// Links `product` if it is to be an executable.
    fn of(device: &'static Device, options: &str, product: Product) -> Self {
        let mut build = Self { status: CL_BUILD_ERROR, options: options.to_owned(), ..Self::none(None) };
        let (binary, warnings) = match product {
            Ok(product) => product,
            Err(log) => return Self { log, ..build },
        };
        build.log = warnings;
        if binary.kind == BinaryKind::Executable {
            match Linked::new(binary.units.clone(), &device.target) {
                Ok(linked) => build.executable = Some(Arc::new(Executable { device, linked, globals: Lazy::new() })),
                Err(error) => return Self { log: format!("{}error: {error}\n", build.log), ..build },
            }
        }
        Self { status: CL_BUILD_SUCCESS, binary: Some(Arc::new(binary)), ..build }
    }
}

impl Program {
    fn new(context: Arc<Context>, devices: Vec<&'static Device>, origin: Origin, builds: Vec<Build>) -> Arc<Self> {
        let (header, builds) = (Header::new(Tag::Program), Mutex::new(builds));
        let (kernel_count, specialisations) = Default::default();
        Arc::new(Self { header, devices, origin, kernel_count, builds, specialisations, context })
    }

    fn unbuilt(context: Arc<Context>, origin: Origin) -> Arc<Self> {
        let (devices, builds) = (context.devices.clone(), vec![Build::none(None); context.devices.len()]);
        Self::new(context, devices, origin, builds)
    }

    pub fn from_source(context: Arc<Context>, source: Vec<u8>) -> Arc<Self> {
        Self::unbuilt(context, Origin::Source(source))
    }

    pub fn from_il(context: Arc<Context>, il: &[u8]) -> Result<Arc<Self>> {
        let unit = Unit::plain(il.into());
        let module = unit.read().map_err(|error| error!(CL_INVALID_VALUE, error.to_string()))?;
        Ok(Self::unbuilt(context, Origin::Il(unit.spirv, Box::new(module))))
    }

    pub fn from_binaries(context: Arc<Context>, devices: Vec<&'static Device>, binaries: Vec<Binary>) -> Arc<Self> {
        let builds = binaries.into_iter().map(|binary| Build::none(Some(Arc::new(binary)))).collect();
        Self::new(context, devices, Origin::Binaries, builds)
    }

    /// Returns the new program even if linking fails, since it holds the log.
    pub fn link(
        context: Arc<Context>,
        devices: Vec<&'static Device>,
        options: &str,
        inputs: &[&Self],
    ) -> Result<(Arc<Self>, Result<()>)> {
        let parsed = Options::parse_link(options).map_err(|why| error!(CL_INVALID_LINKER_OPTIONS, why.to_string()))?;
        let kind = if parsed.create_library() { BinaryKind::Library } else { BinaryKind::Executable };
        let (devices, mut parts) = (with_sub_devices(&devices, &context.devices), Vec::new());
        for device in &devices {
            let builds: Vec<_> = inputs.iter().filter_map(|input| input.build_for(device).ok()).collect();
            let busy = builds.iter().any(|build| build.status == CL_BUILD_IN_PROGRESS);
            ensure!(!busy, CL_INVALID_OPERATION, "an input is still being compiled");
            let binaries = builds.into_iter().filter_map(|build| build.binary);
            let linkable: Vec<_> = binaries.filter(|binary| binary.kind != BinaryKind::Executable).collect();
            let all_or_none = linkable.is_empty() || linkable.len() == inputs.len();
            ensure!(all_or_none, CL_INVALID_OPERATION, "only some inputs are compiled for a device");
            parts.push(linkable.iter().flat_map(|binary| binary.units.clone()).collect::<Vec<_>>());
        }
        ensure!(parts.iter().any(|units| !units.is_empty()), CL_INVALID_OPERATION, "the inputs are not compiled");
        let link = |(device, units): (&&'static Device, Vec<Unit>)| match units.is_empty() {
            true => Build::none(None),
            false => Build::of(device, options, Ok((Binary { kind, units }, parsed.notes().into()))),
        };
        let builds: Vec<_> = devices.iter().zip(parts).map(link).collect();
        let outcome = first_failure(&builds, CL_LINK_PROGRAM_FAILURE);
        Ok((Self::new(context, devices, Origin::Link, builds), outcome))
    }

    pub fn build(&self, devices: &[&'static Device], options: &str) -> Result<()> {
        ensure!(!matches!(self.origin, Origin::Link), CL_INVALID_OPERATION, "a linked program cannot be built again");
        self.rebuild(
            devices,
            options,
            &[],
            BinaryKind::Executable,
            [CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE],
        )
    }

    pub fn compile(&self, devices: &[&'static Device], options: &str, headers: &[frontend::Header<'_>]) -> Result<()> {
        let compilable = matches!(self.origin, Origin::Source(_) | Origin::Il(..));
        ensure!(compilable, CL_INVALID_OPERATION, "the program has neither source nor IL");
        let codes = [CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE];
        self.rebuild(devices, options, headers, BinaryKind::Object, codes)
    }

    fn rebuild(
        &self,
        devices: &[&'static Device],
        text: &str,
        headers: &[frontend::Header<'_>],
        kind: BinaryKind,
        [bad_options, failure]: [cl_int; 2],
    ) -> Result<()> {
        let devices = with_sub_devices(devices, &self.devices);
        let slots = devices.iter().map(|device| self.slot_of(device)).collect::<Result<Vec<_>>>()?;
        let options =
            Options::parse(text).map(|parsed| if kind == BinaryKind::Object { parsed.for_linking() } else { parsed });
        // Bad options cost the program nothing that it has. If it has nothing yet, the log gets the reason.
        if let (Err(error), Ok(_)) = (&options, self.executables()) {
            return Err(ClError::new(bad_options, error.to_string()));
        }
        let earlier = self.begin_builds(&slots)?;
        let mut outcome = Ok(());
        for ((&slot, device), earlier) in slots.iter().zip(devices).zip(earlier) {
            let attempt = std::panic::AssertUnwindSafe(|| {
                let options = options.as_ref().map_err(|error| format!("error: {error}\n"));
                let units = options.and_then(|options| self.units(device, options, headers, earlier.as_deref()));
                Build::of(device, text, units.map(|(units, log)| (Binary { kind, units }, log)))
            });
            let crashed = |_| Build::of(device, text, Err("error: internal error in Clinker's compiler\n".into()));
            let mut build = std::panic::catch_unwind(attempt).unwrap_or_else(crashed);
            if matches!(self.origin, Origin::Binaries) {
                build.binary = build.binary.or(earlier);
            }
            outcome = outcome.and(first_failure([&build], if options.is_ok() { failure } else { bad_options }));
            self.builds.lock()[slot] = build;
        }
        outcome
    }

    /// Marks the builds as in progress, and returns their binaries.
    fn begin_builds(&self, slots: &[usize]) -> Result<Vec<Option<Arc<Binary>>>> {
        let mut builds = self.builds.lock();
        ensure!(self.kernel_count.load(Acquire) == 0, CL_INVALID_OPERATION, "the program has kernel objects");
        let busy = slots.iter().any(|&slot| builds[slot].status == CL_BUILD_IN_PROGRESS);
        ensure!(!busy, CL_INVALID_OPERATION, "the program is being built");
        let begin = |&slot: &usize| {
            (builds[slot].status, builds[slot].executable) = (CL_BUILD_IN_PROGRESS, None);
            builds[slot].binary.clone()
        };
        Ok(slots.iter().map(begin).collect())
    }

    fn units(
        &self,
        device: &Device,
        options: &Options,
        headers: &[frontend::Header<'_>],
        earlier: Option<&Binary>,
    ) -> Result<(Vec<Unit>, String), String> {
        match &self.origin {
            Origin::Source(source) => {
                compile::compile_source(source, headers, options, &device.advertised.for_compiler)
                    .map(|(unit, log)| (vec![unit], log))
                    .map_err(|error| error.to_string())
            }
            Origin::Il(spirv, _) => {
                let unit = Unit {
                    spirv: spirv.clone(),
                    math: options.math(),
                    uniform_work_groups: options.uniform_work_groups_requested(),
                    debugging: options.debugging(),
                    specialisations: self.specialisations.lock().clone().into_iter().collect(),
                };
                Ok((vec![unit], options.notes().into()))
            }
            Origin::Binaries | Origin::Link => {
                Ok((earlier.map(|binary| binary.units.clone()).unwrap_or_default(), options.notes().into()))
            }
        }
    }

    pub fn specialise(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Il(_, module) = &self.origin else {
            return Err(error!(CL_INVALID_PROGRAM, "the program is not IL"));
        };
        let size =
            module.spec_constant_size(id).ok_or_else(|| error!(CL_INVALID_SPEC_ID, "no constant has that id"))?;
        ensure!(value.len() == size, CL_INVALID_VALUE, "the size is not the constant's");
        self.specialisations.lock().insert(id, value.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        Ok(())
    }

    fn slot_of(&self, device: &Device) -> Result<usize> {
        let slot = self.devices.iter().position(|member| *member == device);
        slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
    }

    pub fn build_for(&self, device: &Device) -> Result<Build> {
        Ok(self.builds.lock()[self.slot_of(device)?].clone())
    }

    /// Per device, the bytes of its binary: none if it has none.
    pub fn binaries(&self) -> Vec<Vec<u8>> {
        let builds = self.builds.lock().clone();
        builds.iter().map(|build| build.binary.as_ref().map(|binary| binary.to_bytes()).unwrap_or_default()).collect()
    }

    /// At least one executable.
    pub fn executables(&self) -> Result<Vec<Arc<Executable>>> {
        let executables: Vec<_> = self.builds.lock().iter().filter_map(|build| build.executable.clone()).collect();
        ensure!(!executables.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        Ok(executables)
    }
}

/// What is built for a device serves its sub-devices too, so those among `all` are added to `listed`.
fn with_sub_devices(listed: &[&'static Device], all: &[&'static Device]) -> Vec<&'static Device> {
    let implied = |device: &&&Device| !listed.contains(device) && listed.iter().any(|parent| device.is_within(parent));
    listed.iter().chain(all.iter().filter(implied)).copied().collect()
}

fn first_failure<'a>(builds: impl IntoIterator<Item = &'a Build>, code: cl_int) -> Result<()> {
    let failed = builds.into_iter().find(|build| build.status == CL_BUILD_ERROR);
    failed.map_or(Ok(()), |build| Err(ClError::new(code, build.log.clone())))
}
