//! Programs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use clinker_translator::Module;
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{Build, Context, Executable};
use crate::compile::{Binary, Unit};
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::sys::*;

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
    pub kernel_count: AtomicU32,
    /// In the order of `devices`.
    pub(super) builds: Mutex<Vec<Build>>,
    pub(super) build_ended: Condvar,
    pub(super) specialisations: Mutex<BTreeMap<u32, u64>>,
    pub context: Arc<Context>,
}

impl Program {
    pub(super) fn new(
        context: Arc<Context>,
        devices: Vec<&'static Device>,
        origin: Origin,
        builds: Vec<Build>,
    ) -> Arc<Self> {
        let (header, builds) = (Header::new(Tag::Program), Mutex::new(builds));
        let (kernel_count, build_ended, specialisations) = Default::default();
        Arc::new(Self { header, devices, origin, kernel_count, builds, build_ended, specialisations, context })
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

    pub(super) fn slot_of(&self, device: &Device) -> Result<usize> {
        let slot = self.devices.iter().position(|member| *member == device);
        slot.ok_or_else(|| error!(CL_INVALID_DEVICE, "the device is not one of the program's"))
    }

    /// Waits until no build is in progress. Many applications pass a callback and then do not wait for it.
    fn settled_builds(&self) -> MutexGuard<'_, Vec<Build>> {
        let mut builds = self.builds.lock();
        self.build_ended
            .wait_while(&mut builds, |builds| builds.iter().any(|build| build.status == CL_BUILD_IN_PROGRESS));
        builds
    }

    /// The one question that does not wait for the build.
    pub fn build_status(&self, device: &Device) -> Result<cl_build_status> {
        Ok(self.builds.lock()[self.slot_of(device)?].status)
    }

    pub fn build_for(&self, device: &Device) -> Result<Build> {
        Ok(self.settled_builds()[self.slot_of(device)?].clone())
    }

    /// Per device, the bytes of its binary: none if it has none.
    pub fn binaries(&self) -> Vec<Vec<u8>> {
        let builds = self.settled_builds().clone();
        builds.iter().map(|build| build.binary.as_ref().map(|binary| binary.to_bytes()).unwrap_or_default()).collect()
    }

    /// At least one executable.
    pub fn executables(&self) -> Result<Vec<Arc<Executable>>> {
        let executables: Vec<_> = self.settled_builds().iter().filter_map(|build| build.executable.clone()).collect();
        ensure!(!executables.is_empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        Ok(executables)
    }
}
