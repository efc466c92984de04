//! A kernel object's arguments, as they are set now.

use std::sync::{Arc, Weak};

use clinker_translator::abi::{Access, Aliasing, Argument, ArgumentKind, KernelInfo};
use smallvec::SmallVec;

use super::aliasing::{self, Reach};
use super::images::{BoundImages, ImageNeeds};
use super::snapshot::BoundMemory;
use super::{EnqueueContext, Handle, NdRange, Plan, Snapshot, signature};
use crate::compile::Code;
use crate::device::advertised::Name;
use crate::error::{Result, ensure, error};
use crate::memory::{Allocation, Buffer, Image, MemoryObject, Owner};
use crate::object::{DeviceQueue, Executor, Program, Sampler};
use crate::sys::{CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY};

#[derive(Clone)]
pub(super) struct Arguments {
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
    indirect: [Vec<u64>; 3],
}

/// The sets of pointers that `clSetKernelExecInfo` names.
pub enum Indirect {
    Shared,
    Addressed,
    Unified,
}

#[derive(Clone)]
enum Slot {
    Unset,
    /// A value or a null pointer.
    InPlace,
    /// Weak, because an argument does not keep its buffer alive.
    Buffer(Weak<Buffer>, Reach),
    Image(Weak<Image>, Option<Reach>),
    /// A device address, which is in place too, and the allocation that it belonged to when it was set.
    Pointer(u64, Weak<Allocation>, Reach),
    Local(u64),
}

/// What an argument is set to.
pub enum ArgumentValue<'a> {
    Bytes(&'a [u8]),
    Buffer(Option<&'a Arc<Buffer>>),
    Pointer(u64),
    Image(&'a Arc<Image>),
    Sampler(&'a Sampler),
    Queue(&'a DeviceQueue),
    /// The size of local memory.
    Local(u64),
}

impl Arguments {
    pub fn new(kernel: &KernelInfo) -> Self {
        let values = vec![0; kernel.argument_bytes as usize];
        Self {
            signature: signature::of_arguments(kernel, &values),
            values,
            slots: vec![Slot::Unset; kernel.arguments.len()],
            plan: None,
            images: Weak::new(),
            indirect: Default::default(),
        }
    }

    #[inline]
    pub fn set(&mut self, program: &Program, index: u32, argument: &Argument, value: ArgumentValue<'_>) -> Result<()> {
        let Self { values, signature, slots, plan, images, .. } = self;
        let (slot, place) =
            (&mut slots[index as usize], &mut values[argument.offset as usize..][..argument.size as usize]);
        match value {
            ArgumentValue::Bytes(bytes) => {
                let [old, new] = [&*place, bytes].map(|value| signature::of_value(argument, value));
                *signature = signature.wrapping_sub(old).wrapping_add(new);
                place.copy_from_slice(bytes);
                *slot = Slot::InPlace;
            }
            ArgumentValue::Buffer(None) => {
                place.fill(0);
                *slot = Slot::InPlace;
            }
            ArgumentValue::Pointer(address) => {
                place.copy_from_slice(&address.to_le_bytes());
                if !matches!(slot, Slot::Pointer(old, known, _) if *old == address && known.strong_count() > 0) {
                    *slot = pointer_slot(program, address);
                }
            }
            ArgumentValue::Buffer(Some(buffer)) => {
                let ours = Arc::ptr_eq(&buffer.context, &program.context);
                ensure!(ours, CL_INVALID_MEM_OBJECT, "the buffer is of another context");
                if !matches!(slot, Slot::Buffer(old, _) if old.as_ptr() == Arc::as_ptr(buffer)) {
                    *slot = Slot::Buffer(Arc::downgrade(buffer), Reach::of(buffer));
                }
            }
            ArgumentValue::Image(image) => {
                if !matches!(slot, Slot::Image(old, _) if old.as_ptr() == Arc::as_ptr(image)) {
                    check_image(program, argument, image)?;
                    let reach = image.buffer.as_deref().map(Reach::of);
                    (*slot, *images) = (Slot::Image(Arc::downgrade(image), reach), Weak::new());
                }
            }
            ArgumentValue::Sampler(sampler) => {
                let ours = Arc::ptr_eq(&sampler.context, &program.context);
                ensure!(ours, CL_INVALID_SAMPLER, "the sampler is of another context");
                if *place != sampler.bits.to_le_bytes() {
                    place.copy_from_slice(&sampler.bits.to_le_bytes());
                    (*slot, *images) = (Slot::InPlace, Weak::new());
                }
            }
            ArgumentValue::Queue(queue) => {
                let ours = Arc::ptr_eq(&queue.context, &program.context);
                ensure!(ours, CL_INVALID_DEVICE_QUEUE, "the queue is of another context");
                place.copy_from_slice(&u64::from(queue.handle).to_le_bytes());
                *slot = Slot::InPlace;
            }
            ArgumentValue::Local(bytes) => {
                let may_be_empty = || program.devices.iter().any(|device| device.advertised.has(Name::opencl_3_1));
                ensure!(bytes > 0 || may_be_empty(), CL_INVALID_ARG_SIZE, "a local argument's size is zero");
                if !matches!(slot, Slot::Local(old) if *old == bytes) {
                    (*slot, *plan) = (Slot::Local(bytes), None);
                }
            }
        }
        Ok(())
    }

    pub fn set_indirect(&mut self, set: Indirect, addresses: Vec<u64>) {
        self.indirect[set as usize] = addresses;
    }

    pub fn memory_objects(&self) -> Vec<MemoryObject> {
        let object = |slot: &Slot| match slot {
            Slot::Buffer(buffer, _) => buffer.upgrade().map(MemoryObject::Buffer),
            Slot::Image(image, _) => image.upgrade().map(MemoryObject::Image),
            _ => None,
        };
        self.slots.iter().filter_map(object).collect()
    }

    /// The last launch's plan, if it serves this one too.
    #[inline]
    pub fn last_plan(&self, executor: &Executor, kernel: &KernelInfo, range: &NdRange) -> Option<Arc<Plan>> {
        let needs_of = |code: &Code| self.image_needs(executor, kernel, code);
        let serves =
            |plan: &&Arc<Plan>| plan.serves(executor.device, range, needs_of) && plan.aliasing == self.aliasing();
        self.plan.as_ref().filter(serves).cloned()
    }

    #[inline]
    pub fn aliasing(&self) -> Aliasing {
        aliasing::among(self.slots.iter().filter_map(|slot| match slot {
            Slot::Buffer(_, reach) | Slot::Image(_, Some(reach)) => Some(reach),
            Slot::Pointer(_, allocation, reach) if allocation.strong_count() > 0 => Some(reach),
            Slot::Pointer(..) => Some(&Reach::Shared),
            _ => None,
        }))
    }

    /// Keeps `plan` for the next launch, unless the `local_sizes` that it was made for have been changed since.
    pub fn adopt(&mut self, plan: &Arc<Plan>, local_sizes: &[u64]) {
        if *self.local_sizes() == *local_sizes {
            (self.plan, self.images) = (Some(plan.clone()), Weak::new());
        }
    }

    #[inline]
    pub fn image_needs(&self, executor: &Executor, kernel: &KernelInfo, code: &Code) -> ImageNeeds {
        ImageNeeds::of(executor.device, code, |index| self.image(index), |index| self.sampler(kernel, index))
    }

    #[inline]
    pub fn snapshot(&mut self, executor: &Executor, kernel: &KernelInfo, plan: Arc<Plan>) -> Result<Box<Snapshot>> {
        let images = plan.code.takes_images.then(|| self.bind_images(executor, kernel, &plan)).transpose()?;
        let mut snapshot = Snapshot::new(plan, &self.values, self.signature, images);
        let Snapshot { plan, parameters, memories, anywhere, enqueue_context, .. } = &mut *snapshot;
        let shader = &plan.code.shader;
        for &(offset, access) in &shader.embedded_access {
            let address = u64::from_le_bytes(std::array::from_fn(|byte| self.values[offset as usize + byte]));
            // Any other pointer may have been moved out of its own allocation, as for an array with a lower bound.
            match executor.context.pointers.starting_at(address) {
                Some(one) => memories.push(BoundMemory::new(executor, Owner::Allocation(one), access.writes)?),
                None => *anywhere |= access,
            }
        }
        let unknown = *anywhere;
        for ((slot, argument), access) in self.slots.iter().zip(&kernel.arguments).zip(&shader.argument_access) {
            let writes = access.writes || unknown.writes;
            let used = writes || access.reads || unknown.reads;
            match slot {
                Slot::Buffer(buffer, _) => {
                    let Some(buffer) = buffer.upgrade() else {
                        ensure!(!used, CL_INVALID_KERNEL_ARGS, "a buffer argument has been released");
                        continue;
                    };
                    let bound = BoundMemory::new(executor, Owner::Buffer(buffer), writes)?;
                    parameters[argument.offset as usize..][..8].copy_from_slice(&bound.addresses.start.to_le_bytes());
                    if used {
                        memories.push(bound);
                    }
                }
                Slot::Pointer(address, known, _) if used => {
                    match known.upgrade().map(Owner::Allocation).or_else(|| executor.pointee(*address)) {
                        Some(owner) => memories.push(BoundMemory::new(executor, owner, writes)?),
                        None => *anywhere = Access { reads: true, writes: true },
                    }
                }
                _ => {}
            }
        }
        // Such a kernel already conflicts with everything. These must also stay alive, and be on its device.
        if unknown.reads || unknown.writes {
            for owner in self.indirect.iter().flatten().filter_map(|&address| executor.pointee(address)) {
                memories.push(BoundMemory::new(executor, owner, unknown.writes)?);
            }
        }
        *enqueue_context = plan.code.enqueues.then(|| self.enqueue_context(executor, kernel));
        Ok(snapshot)
    }

    fn image(&self, index: u32) -> Option<Arc<Image>> {
        if let Slot::Image(image, _) = &self.slots[index as usize] { image.upgrade() } else { None }
    }

    fn sampler(&self, kernel: &KernelInfo, index: u32) -> u32 {
        let offset = kernel.arguments[index as usize].offset as usize;
        u32::from_le_bytes(std::array::from_fn(|byte| self.values[offset + byte]))
    }

    fn bind_images(&mut self, executor: &Executor, kernel: &KernelInfo, plan: &Plan) -> Result<Arc<BoundImages>> {
        if let Some(images) = self.images.upgrade() {
            return Ok(images);
        }
        let (image_of, sampler_of) = (|index| self.image(index), |index| self.sampler(kernel, index));
        let images =
            Arc::new(BoundImages::new(executor, &plan.code, image_of, sampler_of, plan.image_needs.filters_in_shader)?);
        self.images = Arc::downgrade(&images);
        Ok(images)
    }

    #[cold]
    fn enqueue_context(&self, executor: &Executor, kernel: &KernelInfo) -> Arc<EnqueueContext> {
        let handle = |(argument, index): (&Argument, u32)| match (argument.kind, self.image(index)) {
            (ArgumentKind::Image { access, .. }, Some(image)) => Handle::Image { image, writes: access.writes },
            (ArgumentKind::Sampler, _) => Handle::Sampler(self.sampler(kernel, index)),
            _ => Handle::Plain,
        };
        let handles = kernel.arguments.iter().zip(0..).map(handle).collect();
        let has_pipe = |writes| kernel.arguments.iter().any(|argument| argument.kind == ArgumentKind::Pipe { writes });
        let queues = executor.context.device_queues.snapshot(executor.device);
        Arc::new(EnqueueContext { queues, handles, has_both_pipe_ends: has_pipe(true) && has_pipe(false) })
    }

    pub fn check_all_set(&self) -> Result<()> {
        match self.slots.iter().position(|slot| matches!(slot, Slot::Unset)) {
            Some(index) => Err(error!(CL_INVALID_KERNEL_ARGS, format!("argument {index} is not set"))),
            None => Ok(()),
        }
    }

    /// Per argument; 0 for those of other kinds.
    pub fn local_sizes(&self) -> SmallVec<[u64; 16]> {
        self.slots.iter().map(|slot| if let Slot::Local(bytes) = slot { *bytes } else { 0 }).collect()
    }
}

fn pointer_slot(program: &Program, address: u64) -> Slot {
    let indexes = || program.devices.iter().any(|device| device.target.tuning.indexed_addresses > 0);
    let slot = |allocation: &Arc<Allocation>| {
        let addresses = allocation.host.addresses();
        // A shader that indexes its arguments takes each for the start of its memory.
        let is_own = !allocation.is_concurrent() && (address == addresses.start || !indexes());
        let reach = if is_own { Reach::Bytes(0, addresses) } else { Reach::Shared };
        Some(Slot::Pointer(address, Arc::downgrade(allocation), reach))
    };
    match address {
        0 => Slot::InPlace,
        _ => program.context.pointers.with_pointee(address, slot).unwrap_or(Slot::Pointer(
            address,
            Weak::new(),
            Reach::Shared,
        )),
    }
}

fn check_image(program: &Program, argument: &Argument, image: &Image) -> Result<()> {
    let ours = Arc::ptr_eq(&image.context, &program.context);
    ensure!(ours, CL_INVALID_MEM_OBJECT, "the image is of another context");
    let ArgumentKind::Image { shape, access } = argument.kind else { unreachable!("the caller knows the kind") };
    ensure!(shape == image.geometry.shape, CL_INVALID_ARG_VALUE, "the image is not of the argument's type");
    let forbidding =
        if access.reads { CL_MEM_WRITE_ONLY } else { 0 } | if access.writes { CL_MEM_READ_ONLY } else { 0 };
    ensure!(image.flags & forbidding == 0, CL_INVALID_ARG_VALUE, "the image's flags forbid the argument's access");
    Ok(())
}
