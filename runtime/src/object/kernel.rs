//! Kernel objects and their arguments.

use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Weak};

use clinker_translator::abi::{Argument, ArgumentKind, KernelInfo, Launch};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::image::BoundImages;
use super::plan::{self, Plan};
use super::{
    Buffer, Device, DeviceQueue, Executable, Handle, Header, Image, Inheritance, MemoryObject, NdRange, Program,
    Sampler, Site, Tag, signature, work_groups,
};
use crate::compile::Code;
use crate::error::{Result, ensure, error};
use crate::ranges::Span;
use crate::sys::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};

#[repr(C)]
pub struct Kernel {
    pub header: Header,
    /// Each executable that has the kernel, with its index there.
    instances: Vec<(Arc<Executable>, usize)>,
    state: Mutex<State>,
    pub program: Arc<Program>,
}

#[derive(Clone)]
struct State {
    /// The start of the parameter block, with the by-value arguments in place.
    values: Vec<u8>,
    /// Of `values`.
    signature: u64,
    slots: Vec<Slot>,
    /// The last launch's plan, which most launches share.
    plan: Option<Arc<Plan>>,
    /// The last launch's images, while that launch lives and neither its plan nor an image or sampler has changed.
    images: Weak<BoundImages>,
    /// What the kernel may reach other than through its arguments, by [`Indirect`].
    indirect: [Vec<u64>; 2],
}

/// The two sets of pointers that `clSetKernelExecInfo` names.
pub enum Indirect {
    Shared,
    Addressed,
}

#[derive(Clone)]
enum Slot {
    Unset,
    /// A value or a null pointer.
    InPlace,
    /// Weak, because an argument does not keep its buffer alive.
    Buffer(Weak<Buffer>),
    Image(Weak<Image>),
    /// A device address, which is in place too.
    Pointer(u64),
    Local(u64),
}

/// What an argument is set to.
pub enum Value<'a> {
    Bytes(&'a [u8]),
    Buffer(Option<&'a Arc<Buffer>>),
    Pointer(u64),
    Image(&'a Arc<Image>),
    Sampler(&'a Sampler),
    Queue(&'a DeviceQueue),
    /// The size of local memory.
    Local(u64),
}

/// A buffer that a launch uses.
#[derive(Clone)]
pub struct BoundBuffer {
    pub buffer: Arc<Buffer>,
    pub addresses: Span,
    pub writes: bool,
}

impl BoundBuffer {
    #[inline(always)]
    fn new(site: &Site, buffer: Arc<Buffer>, writes: bool) -> Result<Self> {
        // Without narrow stores, a kernel rewrites the whole word around a byte.
        let end = (buffer.origin + buffer.len).next_multiple_of(4);
        Ok(Self { addresses: buffer.storage.memory(site)?.addresses(buffer.origin..end), buffer, writes })
    }
}

/// A launch with the arguments as they were when it was enqueued.
#[derive(Clone)]
pub struct Snapshot {
    pub plan: Arc<Plan>,
    /// The same for launches that should take about as long.
    pub signature: u64,
    pub parameters: SmallVec<[u8; 128]>,
    pub buffers: SmallVec<[BoundBuffer; 4]>,
    pub images: Option<Arc<BoundImages>>,
    /// Whether it follows a pointer argument into memory that is no object of ours.
    pub strays: bool,
    /// For a launch from the host that may enqueue blocks.
    pub inheritance: Option<Arc<Inheritance>>,
}

impl Snapshot {
    /// A launch without buffers. `arguments` is the start of the parameter block, and has that `signature`.
    #[inline]
    pub(super) fn new(
        plan: Arc<Plan>,
        arguments: &[u8],
        signature: u64,
        images: Option<Arc<BoundImages>>,
    ) -> Box<Self> {
        let ((parameters, buffers), signature) = (Default::default(), plan.signature.wrapping_add(signature));
        let mut this =
            Box::new(Self { plan, signature, parameters, buffers, images, strays: false, inheritance: None });
        let Self { plan, parameters, images, .. } = &mut *this;
        parameters.extend_from_slice(&plan.parameters);
        parameters[..arguments.len()].copy_from_slice(arguments);
        for &(offset, value) in plan.local_offsets.iter().chain(images.iter().flat_map(|images| &images.values)) {
            parameters[offset as usize..][..4].copy_from_slice(&value.to_le_bytes());
        }
        this
    }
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
        let values = vec![0; first.argument_bytes as usize];
        let state = State {
            signature: signature::of_arguments(first, &values),
            values,
            slots: vec![Slot::Unset; first.arguments.len()],
            plan: None,
            images: Weak::new(),
            indirect: Default::default(),
        };
        Ok(Self::attach(program, instances, state))
    }

    /// Every kernel that is the same on all devices.
    pub fn all(program: &Arc<Program>) -> Result<Vec<Arc<Self>>> {
        let executables = program.executables()?;
        let kernels = executables[0].linked.info.kernels.iter();
        Ok(kernels.filter_map(|kernel| Self::new(program, kernel.name.as_bytes()).ok()).collect())
    }

    pub fn duplicate(&self) -> Arc<Self> {
        Self::attach(&self.program, self.instances.clone(), self.state.lock().clone())
    }

    fn attach(program: &Arc<Program>, instances: Vec<(Arc<Executable>, usize)>, state: State) -> Arc<Self> {
        program.kernel_count.fetch_add(1, AcqRel);
        Arc::new(Self {
            header: Header::new(Tag::Kernel),
            instances,
            state: Mutex::new(state),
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
    pub fn set_argument(&self, index: u32, value: Value<'_>) -> Result<()> {
        let argument = self.argument(index)?;
        let State { values, signature, slots, plan, images, .. } = &mut *self.state.lock();
        let (slot, place) =
            (&mut slots[index as usize], &mut values[argument.offset as usize..][..argument.size as usize]);
        match value {
            Value::Bytes(bytes) => {
                let [old, new] = [&*place, bytes].map(|value| signature::of_value(argument, value));
                *signature = signature.wrapping_sub(old).wrapping_add(new);
                place.copy_from_slice(bytes);
                *slot = Slot::InPlace;
            }
            Value::Buffer(None) => {
                place.fill(0);
                *slot = Slot::InPlace;
            }
            Value::Pointer(address) => {
                place.copy_from_slice(&address.to_le_bytes());
                *slot = if address == 0 { Slot::InPlace } else { Slot::Pointer(address) };
            }
            Value::Buffer(Some(buffer)) => {
                let ours = Arc::ptr_eq(&buffer.context, &self.program.context);
                ensure!(ours, CL_INVALID_MEM_OBJECT, "the buffer is of another context");
                if !matches!(slot, Slot::Buffer(old) if old.as_ptr() == Arc::as_ptr(buffer)) {
                    *slot = Slot::Buffer(Arc::downgrade(buffer));
                }
            }
            Value::Image(image) => {
                if !matches!(slot, Slot::Image(old) if old.as_ptr() == Arc::as_ptr(image)) {
                    self.check_image(argument, image)?;
                    (*slot, *images) = (Slot::Image(Arc::downgrade(image)), Weak::new());
                }
            }
            Value::Sampler(sampler) => {
                let ours = Arc::ptr_eq(&sampler.context, &self.program.context);
                ensure!(ours, CL_INVALID_SAMPLER, "the sampler is of another context");
                if *place != sampler.bits.to_le_bytes() {
                    place.copy_from_slice(&sampler.bits.to_le_bytes());
                    (*slot, *images) = (Slot::InPlace, Weak::new());
                }
            }
            Value::Queue(queue) => {
                let ours = Arc::ptr_eq(&queue.context, &self.program.context);
                ensure!(ours, CL_INVALID_DEVICE_QUEUE, "the queue is of another context");
                place.copy_from_slice(&u64::from(queue.handle).to_le_bytes());
                *slot = Slot::InPlace;
            }
            Value::Local(bytes) => {
                let may_be_empty = || self.program.devices.iter().any(|device| device.advertised.has("OpenCL 3.1"));
                ensure!(bytes > 0 || may_be_empty(), CL_INVALID_ARG_SIZE, "a local argument's size is zero");
                if !matches!(slot, Slot::Local(old) if *old == bytes) {
                    (*slot, *plan) = (Slot::Local(bytes), None);
                }
            }
        }
        Ok(())
    }

    pub fn set_indirect(&self, set: Indirect, addresses: Vec<u64>) {
        self.state.lock().indirect[set as usize] = addresses;
    }

    pub fn is_complete(&self) -> bool {
        !self.state.lock().slots.iter().any(|slot| matches!(slot, Slot::Unset))
    }

    /// The arguments that are memory objects, and still exist.
    pub fn memory_objects(&self) -> Vec<MemoryObject> {
        let object = |slot: &Slot| match slot {
            Slot::Buffer(buffer) => buffer.upgrade().map(MemoryObject::Buffer),
            Slot::Image(image) => image.upgrade().map(MemoryObject::Image),
            _ => None,
        };
        self.state.lock().slots.iter().filter_map(object).collect()
    }

    fn check_image(&self, argument: &Argument, image: &Image) -> Result<()> {
        let ours = Arc::ptr_eq(&image.context, &self.program.context);
        ensure!(ours, CL_INVALID_MEM_OBJECT, "the image is of another context");
        let ArgumentKind::Image { shape, access } = argument.kind else { unreachable!("the caller knows the kind") };
        ensure!(shape == image.geometry.shape, CL_INVALID_ARG_VALUE, "the image is not of the argument's type");
        let forbidding =
            if access.reads { CL_MEM_WRITE_ONLY } else { 0 } | if access.writes { CL_MEM_READ_ONLY } else { 0 };
        ensure!(image.flags & forbidding == 0, CL_INVALID_ARG_VALUE, "the image's flags forbid the argument's access");
        Ok(())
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
        plan::code(executable, index, Launch::Plain)
    }

    pub fn max_group_items(&self, device: &Device) -> Result<u32> {
        // The device's own limit stands for one that the kernel was not built for.
        let Ok((executable, index)) = self.instance(device) else { return Ok(device.caps().max_group_items) };
        work_groups::max_items(executable, index)
    }

    /// The local memory that a launch would take with the arguments set so far.
    pub fn local_bytes(&self, device: &Device) -> Result<u64> {
        let own = self.code(device)?.shader.local_bytes;
        Ok(plan::place_locals(self.info(), own, &self.state.lock().local_sizes()).1)
    }

    /// The local size that a launch over `range` gets if it names none.
    pub fn suggest_local_size(&self, site: &Site, range: &NdRange) -> Result<[u32; 3]> {
        let local = self.check_range(site, range)?;
        self.state.lock().check_all_set().map(|()| local)
    }

    /// Checks all of a launch but its arguments, and gives its local size.
    pub fn check_range(&self, site: &Site, range: &NdRange) -> Result<[u32; 3]> {
        self.check_context(site)?;
        let (executable, index) = self.instance(site.device)?;
        Ok(work_groups::resolve(range, executable, index)?.local)
    }

    fn check_context(&self, site: &Site) -> Result<()> {
        ensure!(
            Arc::ptr_eq(&self.program.context, &site.context),
            CL_INVALID_CONTEXT,
            "the kernel is of another context"
        );
        Ok(())
    }

    #[inline]
    pub fn snapshot(&self, site: &Site, range: &NdRange) -> Result<Box<Snapshot>> {
        self.check_context(site)?;
        let mut state = self.state.lock();
        let must_filter = |code: &Code| {
            let (image_of, sampler_of) = (|index| state.image(index), |index| state.sampler(self.info(), index));
            BoundImages::need_shader_filter(site.device, code, image_of, sampler_of)
        };
        let plan = match &state.plan {
            Some(plan) if plan.serves(site.device, range) && plan.filters_in_shader == must_filter(&plan.code) => {
                plan.clone()
            }
            _ => {
                let (executable, index) = self.instance(site.device)?;
                state.check_all_set()?;
                let plan = Arc::new(Plan::new(site, executable, index, range, &state.local_sizes(), must_filter)?);
                state.images = Weak::new();
                state.plan.insert(plan).clone()
            }
        };
        let images = plan.code.takes_images.then(|| state.bind_images(site, self.info(), &plan)).transpose()?;
        let mut snapshot = Snapshot::new(plan, &state.values, state.signature, images);
        let Snapshot { plan, parameters, buffers, strays, inheritance, .. } = &mut *snapshot;
        let shader = &plan.code.shader;
        let unknown = shader.unknown_access;
        for ((slot, argument), access) in state.slots.iter().zip(&self.info().arguments).zip(&shader.argument_access) {
            let writes = access.writes || unknown.writes;
            let used = writes || access.reads || unknown.reads;
            match slot {
                Slot::Buffer(buffer) => {
                    let Some(buffer) = buffer.upgrade() else {
                        ensure!(!used, CL_INVALID_KERNEL_ARGS, "a buffer argument has been released");
                        continue;
                    };
                    let bound = BoundBuffer::new(site, buffer, writes)?;
                    parameters[argument.offset as usize..][..8].copy_from_slice(&bound.addresses.start.to_le_bytes());
                    if used {
                        buffers.push(bound);
                    }
                }
                &Slot::Pointer(address) if used => match site.pointee(address) {
                    Some(buffer) => buffers.push(BoundBuffer::new(site, buffer, writes)?),
                    None => *strays = true,
                },
                _ => {}
            }
        }
        // Such a kernel already conflicts with everything. These must also stay alive, and be on its device.
        if unknown.reads || unknown.writes {
            for buffer in state.indirect.iter().flatten().filter_map(|&address| site.pointee(address)) {
                buffers.push(BoundBuffer::new(site, buffer, unknown.writes)?);
            }
        }
        *inheritance = plan.code.enqueues.then(|| state.inheritance(site, self.info()));
        Ok(snapshot)
    }
}

impl State {
    fn image(&self, index: u32) -> Option<Arc<Image>> {
        if let Slot::Image(image) = &self.slots[index as usize] { image.upgrade() } else { None }
    }

    fn sampler(&self, kernel: &KernelInfo, index: u32) -> u32 {
        let offset = kernel.arguments[index as usize].offset as usize;
        u32::from_le_bytes(std::array::from_fn(|byte| self.values[offset + byte]))
    }

    fn bind_images(&mut self, site: &Site, kernel: &KernelInfo, plan: &Plan) -> Result<Arc<BoundImages>> {
        if let Some(images) = self.images.upgrade() {
            return Ok(images);
        }
        let (image_of, sampler_of) = (|index| self.image(index), |index| self.sampler(kernel, index));
        let images = Arc::new(BoundImages::new(site, &plan.code, image_of, sampler_of, plan.filters_in_shader)?);
        self.images = Arc::downgrade(&images);
        Ok(images)
    }

    #[cold]
    fn inheritance(&self, site: &Site, kernel: &KernelInfo) -> Arc<Inheritance> {
        let handle = |(argument, index): (&Argument, u32)| match (argument.kind, self.image(index)) {
            (ArgumentKind::Image { access, .. }, Some(image)) => Handle::Image { image, writes: access.writes },
            (ArgumentKind::Sampler, _) => Handle::Sampler(self.sampler(kernel, index)),
            _ => Handle::Plain,
        };
        let handles = kernel.arguments.iter().zip(0..).map(handle).collect();
        let has_pipe = |writes| kernel.arguments.iter().any(|argument| argument.kind == ArgumentKind::Pipe { writes });
        let queues = site.context.device_queues.snapshot(site.device);
        Arc::new(Inheritance { queues, handles, has_both_pipe_ends: has_pipe(true) && has_pipe(false) })
    }

    fn check_all_set(&self) -> Result<()> {
        match self.slots.iter().position(|slot| matches!(slot, Slot::Unset)) {
            Some(index) => Err(error!(CL_INVALID_KERNEL_ARGS, format!("argument {index} is not set"))),
            None => Ok(()),
        }
    }

    /// Per argument; 0 for those of other kinds.
    fn local_sizes(&self) -> SmallVec<[u64; 16]> {
        self.slots.iter().map(|slot| if let Slot::Local(bytes) = slot { *bytes } else { 0 }).collect()
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernel_count.fetch_sub(1, AcqRel);
    }
}
