//! Builds, compilations and links. Each is checked in the application's call, and then runs there or in the pool.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Acquire;

use clinker_frontend::{self as frontend, Options};

use super::{Context, Executable, Origin, Program};
use crate::compile::pool::{BUILDS, CALLBACKS};
use crate::compile::{self, Binary, BinaryKind, Linked, Unit};
use crate::device::Device;
use crate::error::{ClError, Result, ensure, error};
use crate::sys::*;

/// The last build, compilation or link for one device.
#[derive(Clone)]
pub struct Build {
    pub status: cl_build_status,
    pub options: String,
    pub log: String,
    pub binary: Option<Arc<Binary>>,
    pub executable: Option<Arc<Executable>>,
}

/// The units of a binary with the compiler's warnings, or its errors.
type Product = Result<(Vec<Unit>, String), String>;
/// Makes that for one of a program's slots.
type Producer = Box<dyn Fn(&Program, usize) -> Product + Send>;

/// Builds that have been marked as in progress.
pub struct BuildTask {
    program: Arc<Program>,
    /// Of the program's devices.
    slots: Vec<usize>,
    options: String,
    kind: BinaryKind,
    failure: cl_int,
    produce: Producer,
}

impl Build {
    pub(super) fn none(binary: Option<Arc<Binary>>) -> Self {
        Self { status: CL_BUILD_NONE, options: String::new(), log: String::new(), binary, executable: None }
    }
}

impl BuildTask {
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Gives the first failure.
    pub fn run(self) -> Result<()> {
        let mut outcome = Ok(());
        for &slot in &self.slots {
            let crashed = |_| self.failed("error: internal error in Clinker's compiler\n".into());
            let mut build = catch_unwind(AssertUnwindSafe(|| self.build(slot))).unwrap_or_else(crashed);
            if build.status == CL_BUILD_ERROR {
                outcome = outcome.and(Err(ClError::new(self.failure, build.log.clone())));
            }
            let mut builds = self.program.builds.lock();
            if matches!(self.program.origin, Origin::Binaries) {
                build.binary = build.binary.or(builds[slot].binary.take());
            }
            builds[slot] = build;
            self.program.build_ended.notify_all();
        }
        outcome
    }

    pub fn run_in_pool(self, callback: impl FnOnce() + Send + 'static) {
        BUILDS.post(move || {
            let context = self.program.context.clone();
            if let Err(error) = self.run() {
                context.report(&error);
            }
            drop(context);
            CALLBACKS.post(callback);
        });
    }

    fn failed(&self, log: String) -> Build {
        Build { status: CL_BUILD_ERROR, options: self.options.clone(), log, ..Build::none(None) }
    }

    fn build(&self, slot: usize) -> Build {
        let (units, log) = match (self.produce)(&self.program, slot) {
            Ok(product) => product,
            Err(log) => return self.failed(log),
        };
        let device = self.program.devices[slot];
        let linked = (self.kind == BinaryKind::Executable).then(|| Linked::new(units.clone(), &device.target));
        match linked.transpose().map(|linked| linked.map(|linked| Arc::new(Executable::new(device, linked)))) {
            Ok(executable) => Build {
                status: CL_BUILD_SUCCESS,
                options: self.options.clone(),
                log: log + &executable.as_ref().map(|executable| executable.refusals()).unwrap_or_default(),
                binary: Some(Arc::new(Binary { kind: self.kind, units })),
                executable,
            },
            Err(error) => self.failed(format!("{log}error: {error}\n")),
        }
    }
}

/// A header's name and source.
pub type NamedSource = (String, Vec<u8>);

impl Program {
    /// The task has the new program, which holds the log even if linking fails.
    pub fn link(
        context: Arc<Context>,
        devices: Vec<&'static Device>,
        options: &str,
        inputs: &[&Self],
    ) -> Result<BuildTask> {
        let parsed = Options::parse_link(options).map_err(|why| error!(CL_INVALID_LINKER_OPTIONS, why.to_string()))?;
        let kind = if parsed.create_library() { BinaryKind::Library } else { BinaryKind::Executable };
        let (devices, mut parts) = (with_sub_devices(&devices, &context.devices), Vec::new());
        for device in &devices {
            let binaries = inputs.iter().filter_map(|input| input.build_for(device).ok()?.binary);
            let linkable: Vec<_> = binaries.filter(|binary| binary.kind != BinaryKind::Executable).collect();
            let all_or_none = linkable.is_empty() || linkable.len() == inputs.len();
            ensure!(all_or_none, CL_INVALID_OPERATION, "only some inputs are compiled for a device");
            parts.push(linkable.iter().flat_map(|binary| binary.units.clone()).collect::<Vec<_>>());
        }
        let slots: Vec<_> = (0..devices.len()).filter(|&slot| !parts[slot].is_empty()).collect();
        ensure!(!slots.is_empty(), CL_INVALID_OPERATION, "the inputs are not compiled");
        let builds = vec![Build::none(None); devices.len()];
        let program = Self::new(context, devices, Origin::Link, builds);
        program.begin_builds(&slots)?;
        let produce = Box::new(move |_: &Self, slot: usize| Ok((parts[slot].clone(), parsed.notes().into())));
        Ok(BuildTask { program, slots, options: options.into(), kind, failure: CL_LINK_PROGRAM_FAILURE, produce })
    }

    pub fn build(self: Arc<Self>, devices: &[&'static Device], options: &str) -> Result<BuildTask> {
        ensure!(!matches!(self.origin, Origin::Link), CL_INVALID_OPERATION, "a linked program cannot be built again");
        self.rebuild(devices, options, Vec::new(), BinaryKind::Executable)
    }

    pub fn compile(
        self: Arc<Self>,
        devices: &[&'static Device],
        options: &str,
        headers: Vec<NamedSource>,
    ) -> Result<BuildTask> {
        let compilable = matches!(self.origin, Origin::Source(_) | Origin::Il(..));
        ensure!(compilable, CL_INVALID_OPERATION, "the program has neither source nor IL");
        self.rebuild(devices, options, headers, BinaryKind::Object)
    }

    fn rebuild(
        self: Arc<Self>,
        devices: &[&'static Device],
        text: &str,
        headers: Vec<NamedSource>,
        kind: BinaryKind,
    ) -> Result<BuildTask> {
        let devices = with_sub_devices(devices, &self.devices);
        let slots = devices.iter().map(|device| self.slot_of(device)).collect::<Result<Vec<_>>>()?;
        let (parsed, bad_options, failure) = match (Options::parse(text), kind) {
            (parsed, BinaryKind::Object) => {
                (parsed.map(Options::for_linking), CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE)
            }
            (parsed, _) => (parsed, CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE),
        };
        let options =
            parsed.map_err(|error| self.refuse_options(&slots, text, ClError::new(bad_options, error.to_string())))?;
        self.begin_builds(&slots)?;
        let specialisations: Vec<_> = self.specialisations.lock().clone().into_iter().collect();
        let produce = Box::new(move |this: &Self, slot| this.produce(slot, &options, &headers, &specialisations));
        Ok(BuildTask { program: self, slots, options: text.into(), kind, failure, produce })
    }

    /// Bad options cost the program nothing that it has. If it has nothing yet, the log gets the reason.
    fn refuse_options(&self, slots: &[usize], text: &str, error: ClError) -> ClError {
        let mut builds = self.builds.lock();
        if builds.iter().all(|build| build.executable.is_none() && build.status != CL_BUILD_IN_PROGRESS) {
            for &slot in slots {
                let build = &mut builds[slot];
                (build.status, build.options, build.log) =
                    (CL_BUILD_ERROR, text.into(), format!("error: {}\n", error.reason));
                build.binary.take_if(|_| !matches!(self.origin, Origin::Binaries));
            }
        }
        error
    }

    fn begin_builds(&self, slots: &[usize]) -> Result<()> {
        let mut builds = self.builds.lock();
        ensure!(self.kernel_count.load(Acquire) == 0, CL_INVALID_OPERATION, "the program has kernel objects");
        let busy = slots.iter().any(|&slot| builds[slot].status == CL_BUILD_IN_PROGRESS);
        ensure!(!busy, CL_INVALID_OPERATION, "the program is being built");
        for &slot in slots {
            (builds[slot].status, builds[slot].executable) = (CL_BUILD_IN_PROGRESS, None);
        }
        Ok(())
    }

    fn produce(
        &self,
        slot: usize,
        options: &Options,
        headers: &[NamedSource],
        specialisations: &[(u32, u64)],
    ) -> Product {
        match &self.origin {
            Origin::Source(source) => {
                let headers: Vec<_> = headers.iter().map(|(name, source)| frontend::Header { name, source }).collect();
                compile::compile_source(source, &headers, options, &self.devices[slot].advertised.for_compiler)
                    .map(|(unit, log)| (vec![unit], log))
                    .map_err(|error| error.to_string())
            }
            Origin::Il(spirv, _) => {
                let unit = Unit {
                    spirv: spirv.clone(),
                    math: options.math(),
                    uniform_work_groups: options.uniform_work_groups_requested(),
                    debugging: options.debugging(),
                    specialisations: specialisations.to_vec(),
                };
                Ok((vec![unit], options.notes().into()))
            }
            Origin::Binaries | Origin::Link => {
                let units = self.builds.lock()[slot].binary.as_ref().map(|binary| binary.units.clone());
                Ok((units.unwrap_or_default(), options.notes().into()))
            }
        }
    }
}

/// What is built for a device serves its sub-devices too, so those among `all` are added to `listed`.
fn with_sub_devices(listed: &[&'static Device], all: &[&'static Device]) -> Vec<&'static Device> {
    let implied = |device: &&&Device| !listed.contains(device) && listed.iter().any(|parent| device.is_within(parent));
    listed.iter().chain(all.iter().filter(implied)).copied().collect()
}
