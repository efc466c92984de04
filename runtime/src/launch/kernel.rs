//! Kernel objects.

use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use clinker_translator::abi::{Argument, KernelInfo, Launch};
use parking_lot::Mutex;

use super::arguments::Arguments;
use super::{ArgumentValue, Indirect, Life, NdRange, Plan, Snapshot, local_memory, local_size, warm_up};
use crate::compile::Code;
use crate::device::Device;
use crate::error::{Result, ensure, error};
use crate::header::{Header, Tag};
use crate::memory::MemoryObject;
use crate::object::{Executable, Executor, Program};

#[repr(C)]
pub struct Kernel {
    pub header: Header,
    /// Each executable that has the kernel, with its index there.
    instances: Vec<(Arc<Executable>, usize)>,
    arguments: Mutex<Arguments>,
    pub program: Arc<Program>,
}

impl Kernel {
    pub fn new(program: &Arc<Program>, name: &[u8]) -> Result<Arc<Self>> {
        let executables = program.executables()?;
        let found = executables.iter().filter_map(|built| Some((built.clone(), built.linked.find_kernel(name)?)));
        let instances: Vec<_> = found.collect();
        let signatures: Vec<_> = instances.iter().map(|(built, index)| &built.linked.info.kernels[*index]).collect();
        let first =
            signatures.first().ok_or_else(|| error!(CL_INVALID_KERNEL_NAME, "the program has no such kernel"))?;
        let shape =
            |info: &KernelInfo| info.arguments.iter().map(|one| (one.kind, one.offset, one.size)).collect::<Vec<_>>();
        let agree = instances.len() == executables.len() && signatures.iter().all(|other| shape(other) == shape(first));
        ensure!(agree, CL_INVALID_KERNEL_DEFINITION, "the kernel differs between devices");
        let arguments = Arguments::new(first);
        instances.iter().for_each(|(executable, index)| warm_up::start(&program.context, executable, *index));
        Ok(Self::attach(program, instances, arguments))
    }

    /// Every kernel that is the same on all devices.
    pub fn all(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let executables = program.executables()?;
        let kernels = executables[0].linked.info.kernels.iter();
        Ok(kernels.filter_map(|kernel| Self::new(program, kernel.name.as_bytes()).ok()).collect())
    }

    pub fn duplicate(&self) -> Arc<Self> {
        Self::attach(&self.program, self.instances.clone(), self.arguments.lock().clone())
    }

    fn attach(program: &Arc<Program>, instances: Vec<(Arc<Executable>, usize)>, arguments: Arguments) -> Arc<Self> {
        program.kernel_count.fetch_add(1, AcqRel);
        Arc::new(Self {
            header: Header::new(Tag::Kernel),
            instances,
            arguments: Mutex::new(arguments),
            program: program.clone(),
        })
    }

    pub fn info(&self) -> &KernelInfo {
        let (executable, index) = &self.instances[0];
        &executable.linked.info.kernels[*index]
    }

    #[inline]
    pub fn argument(&self, index: u32) -> Result<&Argument> {
        self.info().arguments.get(index as usize).ok_or_else(|| error!(CL_INVALID_ARG_INDEX, "no such argument"))
    }

    /// The caller takes the kind and size of `value` from [`Self::argument`].
    #[inline]
    pub fn set_argument(&self, index: u32, value: ArgumentValue<'_>) -> Result<()> {
        self.arguments.lock().set(&self.program, index, self.argument(index)?, value)
    }

    pub fn set_indirect(&self, set: Indirect, addresses: Vec<u64>) {
        self.arguments.lock().set_indirect(set, addresses);
    }

    pub fn is_complete(&self) -> bool {
        self.arguments.lock().check_all_set().is_ok()
    }

    /// The arguments that are memory objects, and still exist.
    pub fn memory_objects(&self) -> Vec<MemoryObject> {
        self.arguments.lock().memory_objects()
    }

    /// The device that a query means: `device`, or with `None` the only one.
    pub fn queried_device(&self, device: Option<&'static Device>) -> Result<&'static Device> {
        match (device, &self.program.devices[..]) {
            (None, [only]) => Ok(only),
            (Some(device), all) if all.contains(&device) => Ok(device),
            _ => Err(error!(CL_INVALID_DEVICE, "the device is not one of the kernel's")),
        }
    }

    fn instance(&self, device: &Device) -> Result<(&Arc<Executable>, usize)> {
        let found = self.instances.iter().find(|(executable, _)| executable.device == device);
        let (executable, index) =
            found.ok_or_else(|| error!(CL_INVALID_PROGRAM_EXECUTABLE, "not built for the device"))?;
        Ok((executable, *index))
    }

    pub fn code(&self, device: &Device) -> Result<&Arc<Code>> {
        let (executable, index) = self.instance(device)?;
        executable.code(index, Launch::Plain)
    }

    pub fn max_group_items(&self, device: &Device) -> Result<u32> {
        // The device's own limit stands for one that the kernel was not built for.
        let Ok((executable, index)) = self.instance(device) else { return Ok(device.caps().max_group_items) };
        executable.reported_group_items(index)
    }

    pub fn narrow_sub_group_size(&self, device: &Device) -> Option<u32> {
        let (executable, index) = self.instance(device).ok()?;
        executable.linked.info.kernels[index].narrow_sub_group_size
    }

    /// The local memory that a launch would take with the arguments set so far.
    pub fn local_bytes(&self, device: &Device) -> Result<u64> {
        let own = self.code(device)?.shader.local_bytes;
        Ok(local_memory::place(self.info(), own, &self.arguments.lock().local_sizes()).1)
    }

    /// The local size that a launch over `range` gets if it names none.
    pub fn suggest_local_size(&self, executor: &Executor, range: &NdRange) -> Result<[u32; 3]> {
        let local = self.check_range(executor, range)?;
        self.arguments.lock().check_all_set().map(|()| local)
    }

    /// Checks all of a launch but its arguments, and gives its local size.
    pub fn check_range(&self, executor: &Executor, range: &NdRange) -> Result<[u32; 3]> {
        self.check_context(executor)?;
        let (executable, index) = self.instance(executor.device)?;
        Ok(local_size::resolve(range, executable, index)?.local)
    }

    fn check_context(&self, executor: &Executor) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.program.context, &executor.context),
            CL_INVALID_CONTEXT,
            "the kernel is of another context"
        );
        Ok(())
    }

    #[inline]
    pub fn snapshot(&self, executor: &Executor, range: &NdRange, life: Life) -> Result<Box<Snapshot>> {
        self.check_context(executor)?;
        let (mut arguments, info) = (self.arguments.lock(), self.info());
        if let Some(plan) = arguments.last_plan(executor, info, range) {
            return arguments.snapshot(executor, info, plan);
        }
        // A new plan may compile a pipeline, and other threads must not wait for that.
        let copy = arguments.clone();
        drop(arguments);
        self.snapshot_with_new_plan(copy, executor, range, life)
    }

    #[cold]
    fn snapshot_with_new_plan(
        &self,
        mut copy: Arguments,
        executor: &Executor,
        range: &NdRange,
        life: Life,
    ) -> Result<Box<Snapshot>> {
        let ((executable, index), info) = (self.instance(executor.device)?, self.info());
        copy.check_all_set()?;
        let local_sizes = copy.local_sizes();
        let needs_of = |code: &Code| copy.image_needs(executor, info, code);
        let plan =
            Arc::new(Plan::new(executor, executable, index, range, &local_sizes, (life, copy.aliasing()), needs_of)?);
        if !plan.is_borrowed {
            self.arguments.lock().adopt(&plan, &local_sizes);
        }
        copy.adopt(&plan, &local_sizes);
        copy.snapshot(executor, info, plan)
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernel_count.fetch_sub(1, AcqRel);
    }
}
