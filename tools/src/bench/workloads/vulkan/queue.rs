//! A Vulkan device of its own, with one queue.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;

use anyhow::{Context, Result};
use ash::vk::{self, MemoryPropertyFlags as Flags, PipelineStageFlags as Stages};

pub const MAPPED: Flags = Flags::from_raw(Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw());
/// The kinds of memory that the host reads, the faster first.
pub const READABLE: &[Flags] = &[Flags::from_raw(MAPPED.as_raw() | Flags::HOST_CACHED.as_raw()), MAPPED];

pub struct Queue {
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub handle: vk::Queue,
    pub pool: vk::CommandPool,
    pub runs: Cell<u64>,
    timeline: vk::Semaphore,
    memories: vk::PhysicalDeviceMemoryProperties,
}

pub struct Buffer<'a> {
    pub handle: vk::Buffer,
    /// Null unless mapped memory was asked for.
    pub mapped: *mut c_void,
    memory: vk::DeviceMemory,
    device: &'a ash::Device,
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: both are the device's, which is idle between runs.
        unsafe {
            self.device.destroy_buffer(self.handle, None);
            self.device.free_memory(self.memory, None);
        }
    }
}

impl Queue {
    pub fn new(instance: &ash::Instance, physical: vk::PhysicalDevice, family: u32) -> Result<Self> {
        let mut features =
            vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true).timeline_semaphore(true);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0])];
        let wanted = vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let pool = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        // SAFETY: the device has these features and this queue, and every handle is its own.
        unsafe {
            let device = instance.create_device(physical, &wanted, None)?;
            Ok(Self {
                physical,
                handle: device.get_device_queue(family, 0),
                pool: device.create_command_pool(&pool, None)?,
                runs: Cell::new(0),
                timeline: device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)?,
                memories: instance.get_physical_device_memory_properties(physical),
                device,
            })
        }
    }

    /// In the first kind of memory among `choices` that the device has.
    pub fn buffer(&self, bytes: usize, choices: &[Flags]) -> Result<Buffer<'_>> {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER | Usage::SHADER_DEVICE_ADDRESS | Usage::TRANSFER_SRC | Usage::TRANSFER_DST;
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let Self { device, memories, .. } = self;
        // SAFETY: the memory is of a type and size that the buffer accepts, and is mapped only if it can be.
        unsafe {
            let handle =
                device.create_buffer(&vk::BufferCreateInfo::default().size(bytes as u64).usage(usage), None)?;
            let needs = device.get_buffer_memory_requirements(handle);
            let find = |&wanted: &Flags| {
                let mut usable =
                    (0..memories.memory_type_count).filter(|index| needs.memory_type_bits >> index & 1 == 1);
                Some((
                    usable.find(|&index| memories.memory_types[index as usize].property_flags.contains(wanted))?,
                    wanted,
                ))
            };
            let (kind, chosen) = choices.iter().find_map(find).context("no suitable memory")?;
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(kind);
            let memory = device.allocate_memory(&allocation.push_next(&mut flags), None)?;
            device.bind_buffer_memory(handle, memory, 0)?;
            let map = || device.map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty());
            let mapped = chosen.contains(MAPPED).then(map).transpose()?.unwrap_or_default();
            Ok(Buffer { handle, mapped, memory, device })
        }
    }

    /// What `body` records, and then a barrier that shows its writes to the host and to the `stages` that it uses.
    pub fn record(
        &self,
        stages: Stages,
        body: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<vk::CommandBuffer> {
        use vk::AccessFlags as Access;
        let one = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
        let (reads, writes) = match stages.contains(Stages::TRANSFER) {
            true => (Access::MEMORY_READ, Access::MEMORY_WRITE),
            false => (Access::SHADER_READ | Access::HOST_READ, Access::SHADER_WRITE),
        };
        let barrier = vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(reads | writes);
        let (device, later) = (&self.device, stages | Stages::HOST);
        // SAFETY: the command buffer is this device's, and is open in between.
        unsafe {
            let commands = device.allocate_command_buffers(&one)?[0];
            device.begin_command_buffer(commands, &vk::CommandBufferBeginInfo::default())?;
            body(commands)?;
            device.cmd_pipeline_barrier(commands, stages, later, vk::DependencyFlags::empty(), &[barrier], &[], &[]);
            device.end_command_buffer(commands)?;
            Ok(commands)
        }
    }

    /// Submits what [`Self::record`] gave, and waits for it.
    pub fn run(&self, commands: vk::CommandBuffer) -> Result<()> {
        self.waiter()(self.submit(commands)?)
    }

    /// Gives the run's number. It must be waited for before `commands` runs again or a buffer is dropped.
    pub fn submit(&self, commands: vk::CommandBuffer) -> Result<u64> {
        self.runs.update(|runs| runs + 1);
        let (commands, timeline, value) = ([commands], [self.timeline], [self.runs.get()]);
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&value);
        let submission = vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&timeline);
        // SAFETY: every handle is this device's, and the last run of these commands has ended.
        unsafe { self.device.queue_submit(self.handle, &[submission.push_next(&mut values)], vk::Fence::null()) }?;
        Ok(self.runs.get())
    }

    /// What polls until the run of a given number has ended, on any thread.
    pub fn waiter(&self) -> impl Fn(u64) -> Result<()> + Sync {
        let (device, timeline) = (&self.device, self.timeline);
        move |run| {
            // SAFETY: the semaphore is this device's.
            while unsafe { device.get_semaphore_counter_value(timeline) }? < run {}
            Ok(())
        }
    }

    /// Records a copy of `bytes` to the same place in `to`.
    pub fn record_copy(&self, from: &Buffer<'_>, to: &Buffer<'_>, bytes: Range<usize>) -> Result<vk::CommandBuffer> {
        let (start, size) = (bytes.start as u64, bytes.len() as u64);
        // A queue for transfers alone may not name the shaders' stage.
        self.record(Stages::TRANSFER | Stages::ALL_COMMANDS, |commands| {
            let region = vk::BufferCopy { src_offset: start, dst_offset: start, size };
            // SAFETY: both buffers are this device's, and the callers' ranges lie within them.
            unsafe { self.device.cmd_copy_buffer(commands, from.handle, to.handle, &[region]) };
            Ok(())
        })
    }
}
