//! A Vulkan program that shares memory and semaphores with OpenCL.

use ash::{khr, vk};

use crate::harness::*;
use crate::images::{PLANE, WORDS, description};
use crate::semaphores::{semaphore, signal, wait};

const MEMORY_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const SEMAPHORE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
const SIDE: u32 = 64;
const BYTES: u64 = 4 * (SIDE * SIDE) as u64;

struct Program {
    instance: ash::Instance,
    device: ash::Device,
    types: Vec<vk::MemoryType>,
}

impl Program {
    unsafe fn on(s: &Session) -> Self {
        let uuid = query!(clGetDeviceInfo(s.device, CL_DEVICE_UUID_KHR)).unwrap();
        unsafe {
            let entry = Box::leak(Box::new(ash::Entry::load().unwrap()));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance =
                entry.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None).unwrap();
            let same = |&physical: &vk::PhysicalDevice| {
                let mut ids = vk::PhysicalDeviceIDProperties::default();
                instance.get_physical_device_properties2(
                    physical,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut ids),
                );
                ids.device_uuid == *uuid
            };
            let physical = instance.enumerate_physical_devices().unwrap().into_iter().find(same).unwrap();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let names = [khr::external_memory_fd::NAME.as_ptr(), khr::external_semaphore_fd::NAME.as_ptr()];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
            let types = instance.get_physical_device_memory_properties(physical).memory_types_as_slice().to_vec();
            Self { device: instance.create_device(physical, &info, None).unwrap(), instance, types }
        }
    }

    unsafe fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
        exported: bool,
    ) -> vk::DeviceMemory {
        let suits =
            |&at: &usize| needs.memory_type_bits >> at & 1 != 0 && self.types[at].property_flags.contains(flags);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(MEMORY_FD);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
        let info = info.memory_type_index((0..self.types.len()).find(suits).unwrap() as u32);
        unsafe { self.device.allocate_memory(&if exported { info.push_next(&mut export) } else { info }, None) }
            .unwrap()
    }

    unsafe fn buffer(&self, flags: vk::MemoryPropertyFlags, exported: bool) -> (vk::Buffer, vk::DeviceMemory) {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(MEMORY_FD);
        let info = vk::BufferCreateInfo::default()
            .size(BYTES)
            .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST);
        unsafe {
            let buffer =
                self.device.create_buffer(&if exported { info.push_next(&mut external) } else { info }, None).unwrap();
            let memory = self.allocate(self.device.get_buffer_memory_requirements(buffer), flags, exported);
            self.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            (buffer, memory)
        }
    }

    /// Made as `docs/sharing.md` asks.
    unsafe fn image(&self) -> (vk::Image, vk::DeviceMemory) {
        use vk::ImageUsageFlags as Usage;
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(MEMORY_FD);
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(vk::Format::R32_UINT)
            .extent(vk::Extent3D { width: SIDE, height: SIDE, depth: 1 })
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(Usage::SAMPLED | Usage::STORAGE | Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        unsafe {
            let image = self.device.create_image(&info.push_next(&mut external), None).unwrap();
            let memory = self.allocate(
                self.device.get_image_memory_requirements(image),
                vk::MemoryPropertyFlags::DEVICE_LOCAL,
                true,
            );
            self.device.bind_image_memory(image, memory, 0).unwrap();
            (image, memory)
        }
    }

    /// The properties with which OpenCL imports `memory`.
    unsafe fn export(&self, memory: vk::DeviceMemory) -> [u64; 3] {
        let info = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(MEMORY_FD);
        let descriptor =
            unsafe { khr::external_memory_fd::Device::new(&self.instance, &self.device).get_memory_fd(&info) };
        [CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR.into(), descriptor.unwrap() as u64, 0]
    }

    /// One that Vulkan exports, and one that OpenCL does, each with its two handles.
    unsafe fn semaphores(&self, s: &Session) -> [(vk::Semaphore, *mut c_void); 2] {
        let (descriptors, kind) =
            (khr::external_semaphore_fd::Device::new(&self.instance, &self.device), CL_SEMAPHORE_HANDLE_OPAQUE_FD_KHR);
        let (theirs, mut fd) = (semaphore(s, &[CL_SEMAPHORE_EXPORT_HANDLE_TYPES_KHR, kind.into(), 0]).unwrap(), -1);
        assert_eq!(
            extension!(clGetSemaphoreHandleForTypeKHR(theirs, s.device, kind, 4usize, &mut fd, NONE)),
            CL_SUCCESS
        );
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(SEMAPHORE_FD);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        unsafe {
            let [ours, imported] = [(); 2].map(|()| self.device.create_semaphore(&info, None).unwrap());
            descriptors
                .import_semaphore_fd(
                    &vk::ImportSemaphoreFdInfoKHR::default().semaphore(imported).handle_type(SEMAPHORE_FD).fd(fd),
                )
                .unwrap();
            let fd = descriptors
                .get_semaphore_fd(&vk::SemaphoreGetFdInfoKHR::default().semaphore(ours).handle_type(SEMAPHORE_FD));
            [(ours, semaphore(s, &[kind.into(), fd.unwrap() as u64]).unwrap()), (imported, theirs)]
        }
    }

    unsafe fn submit(
        &self,
        waits: &[vk::Semaphore],
        signals: &[vk::Semaphore],
        record: impl FnOnce(vk::CommandBuffer),
    ) {
        let (device, stages) = (&self.device, [vk::PipelineStageFlags::ALL_COMMANDS]);
        unsafe {
            let pool = device.create_command_pool(&Default::default(), None).unwrap();
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info).unwrap();
            device.begin_command_buffer(commands[0], &Default::default()).unwrap();
            record(commands[0]);
            device.end_command_buffer(commands[0]).unwrap();
            let submit = vk::SubmitInfo::default().wait_semaphores(waits).wait_dst_stage_mask(&stages[..waits.len()]);
            let submit = submit.command_buffers(&commands).signal_semaphores(signals);
            device.queue_submit(device.get_device_queue(0, 0), &[submit], vk::Fence::null()).unwrap();
        }
    }
}

/// An image whose memory a Vulkan program has exported.
#[cfg(target_os = "linux")]
pub fn import_image(s: &Session) -> cl_mem {
    let (program, shape) = (unsafe { Program::on(s) }, description(PLANE, [SIDE as usize, SIDE as usize, 1]));
    let properties = unsafe { program.export(program.image().1) };
    create!(clCreateImageWithProperties(s.context, properties.as_ptr(), 0, WORDS.as_ptr().cast(), &shape, NONE))
        .unwrap()
}

#[test]
fn vulkan_and_opencl_take_turns_on_the_same_memory() {
    in_modes(&[PLAIN, DISCRETE], |s| unsafe {
        use vk::{AccessFlags as Access, MemoryPropertyFlags as Flags};
        if is_masked("external_descriptors") {
            return assert!(!text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS)).contains("cl_khr_external"));
        }
        let program = Program::on(s);
        let (device, all, general) = (&program.device, vk::PipelineStageFlags::ALL_COMMANDS, vk::ImageLayout::GENERAL);
        let ((buffer, buffer_memory), (image, image_memory)) =
            (program.buffer(Flags::DEVICE_LOCAL, true), program.image());
        let (result, result_memory) = program.buffer(Flags::HOST_VISIBLE | Flags::HOST_COHERENT, false);
        let shape = description(PLANE, [SIDE as usize, SIDE as usize, 1]);
        let (for_buffer, for_image) = (program.export(buffer_memory), program.export(image_memory));
        let objects = [
            create!(clCreateBufferWithProperties(s.context, for_buffer.as_ptr(), 0, BYTES as usize, NONE)).unwrap(),
            create!(clCreateImageWithProperties(s.context, for_image.as_ptr(), 0, WORDS.as_ptr().cast(), &shape, NONE))
                .unwrap(),
        ];
        // Without semaphores, as on lavapipe, each side waits on the host for the other.
        let shares =
            text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS)).contains("cl_khr_external_semaphore_opaque_fd");
        let semaphores = shares.then(|| program.semaphores(s));
        let [ready, done] = [0, 1].map(|at| semaphores.map(|pair| pair[at].0));

        let range =
            vk::ImageSubresourceRange::default().aspect_mask(vk::ImageAspectFlags::COLOR).level_count(1).layer_count(1);
        let of_image = vk::ImageMemoryBarrier::default().image(image).subresource_range(range).new_layout(general);
        let of_buffer = vk::BufferMemoryBarrier::default().buffer(buffer).size(BYTES);
        let barrier = |commands, buffers: &[_], images: &[_]| {
            device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], buffers, images)
        };
        program.submit(&[], ready.as_slice(), |commands| {
            barrier(commands, &[], &[of_image.dst_access_mask(Access::TRANSFER_WRITE)]);
            device.cmd_clear_color_image(commands, image, general, &vk::ClearColorValue { uint32: [30; 4] }, &[range]);
            device.cmd_fill_buffer(commands, buffer, 0, BYTES, 500);
            let (written, outside) = (Access::TRANSFER_WRITE, vk::QUEUE_FAMILY_EXTERNAL);
            let image = of_image.old_layout(general).src_access_mask(written).dst_queue_family_index(outside);
            barrier(commands, &[of_buffer.src_access_mask(written).dst_queue_family_index(outside)], &[image]);
        });
        match semaphores {
            Some([ready, _]) => assert_eq!(wait(s.queue, ready.1), CL_SUCCESS),
            None => device.device_wait_idle().unwrap(),
        }

        let source = "kernel void k(global uint *p, read_only image2d_t image) {
            int i = get_global_id(0);
            p[i] += i + read_imageui(image, (int2)(i % 64, i / 64)).x;
        }";
        let kernel = s.kernel(source, "");
        (0..).zip(&objects).for_each(|(index, object)| set(kernel, index, object));
        let plain = s.buffer(&[0u8]);
        assert_eq!(
            extension!(clEnqueueAcquireExternalMemObjectsKHR(s.queue, 1, &plain, 0, NONE, NONE)),
            CL_INVALID_MEM_OBJECT
        );
        assert_eq!(extension!(clEnqueueAcquireExternalMemObjectsKHR(s.queue, 2, &objects, 0, NONE, NONE)), CL_SUCCESS);
        assert_eq!(launch(s.queue, kernel, &[BYTES as usize / 4], None), CL_SUCCESS);
        assert_eq!(extension!(clEnqueueReleaseExternalMemObjectsKHR(s.queue, 2, &objects, 0, NONE, NONE)), CL_SUCCESS);
        assert_eq!(semaphores.map_or_else(|| cl!(clFinish(s.queue)), |[_, done]| signal(s.queue, done.1)), CL_SUCCESS);

        program.submit(done.as_slice(), &[], |commands| {
            barrier(
                commands,
                &[of_buffer.dst_access_mask(Access::TRANSFER_READ).src_queue_family_index(vk::QUEUE_FAMILY_EXTERNAL)],
                &[],
            );
            device.cmd_copy_buffer(commands, buffer, result, &[vk::BufferCopy::default().size(BYTES)]);
        });
        device.device_wait_idle().unwrap();
        let mapped = device.map_memory(result_memory, 0, BYTES, Default::default()).unwrap();
        assert!(
            std::slice::from_raw_parts(mapped.cast::<u32>(), BYTES as usize / 4)
                .iter()
                .copied()
                .eq(530..530 + SIDE * SIDE)
        );
    });
}
