//! Buffers and images from dma-bufs. Few machines can make one, so a plain file stands in. The shim lists the
//! extension, and has lavapipe import the file's mapping as host memory.

use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;

use ash::{ext, khr, vk};

use super::shims::{self, chained};
use super::*;
use crate::images::{PLANE, WORDS, description};

const DMA_BUF: u64 = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR as u64;
const FRAME_WORDS: u32 = 1024;

fn offer_dma_bufs(vulkan: &shims::Vulkan) {
    vulkan.watch(|name, [_, second, third, fourth]| unsafe {
        match name {
            // It takes the place of an extension that Clinker has no use for.
            "vkEnumerateDeviceExtensionProperties" if fourth != 0 => {
                let list =
                    std::slice::from_raw_parts_mut(fourth as *mut vk::ExtensionProperties, *(third as *const u32) as _);
                let spare = list.iter_mut().find(|item| item.extension_name_as_c_str() == Ok(khr::multiview::NAME));
                *spare.unwrap() =
                    vk::ExtensionProperties::default().extension_name(ext::external_memory_dma_buf::NAME).unwrap();
            }
            "vkGetPhysicalDeviceExternalBufferProperties" => {
                let asked = chained::<vk::PhysicalDeviceExternalBufferInfo<'_>>(second).unwrap();
                if asked.handle_type == vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT {
                    let found =
                        &mut chained::<vk::ExternalBufferProperties<'_>>(third).unwrap().external_memory_properties;
                    found.external_memory_features = vk::ExternalMemoryFeatureFlags::IMPORTABLE;
                }
            }
            "vkGetMemoryFdProperties" => chained::<vk::MemoryFdPropertiesKHR<'_>>(fourth).unwrap().memory_type_bits = 1,
            _ => {}
        }
    });
    vulkan.preview(|name, [_, info, ..]| unsafe {
        if name == "vkCreateDevice" {
            let info = chained::<vk::DeviceCreateInfo<'_>>(info).unwrap();
            let names = std::slice::from_raw_parts_mut(
                info.pp_enabled_extension_names.cast_mut(),
                info.enabled_extension_count as _,
            );
            let ours = names.iter_mut().find(|name| CStr::from_ptr(**name) == ext::external_memory_dma_buf::NAME);
            *ours.unwrap() = khr::multiview::NAME.as_ptr();
        } else if name == "vkAllocateMemory"
            && let Some(import) = chained::<vk::ImportMemoryFdInfoKHR<'_>>(info)
        {
            assert_eq!(import.handle_type, vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT);
            let (file, access) = (File::from_raw_fd(import.fd), libc::PROT_READ | libc::PROT_WRITE);
            let pages =
                libc::mmap(null_mut(), file.metadata().unwrap().len() as _, access, libc::MAP_SHARED, import.fd, 0);
            let instead = vk::ImportMemoryHostPointerInfoEXT::default()
                .handle_type(vk::ExternalMemoryHandleTypeFlags::HOST_ALLOCATION_EXT)
                .host_pointer(pages);
            chained::<vk::MemoryAllocateInfo<'_>>(info).unwrap().p_next = Box::into_raw(Box::new(instead)).cast();
        }
    });
}

/// Its words count from 0.
fn frame() -> File {
    let file = tempfile::tempfile().unwrap();
    file.write_all_at(bytemuck::cast_slice(&Vec::from_iter(0..FRAME_WORDS)), 0).unwrap();
    file
}

fn properties(frame: &File) -> [u64; 3] {
    [DMA_BUF, frame.try_clone().unwrap().into_raw_fd() as u64, 0]
}

/// Has `kernel` work on `object` between its acquisition and its release, and gives what is then in `frame`.
fn process(s: &Session, kernel: cl_kernel, object: cl_mem, range: &[usize], frame: &File) -> Vec<u32> {
    set(kernel, 0, &object);
    assert_eq!(extension!(clEnqueueAcquireExternalMemObjectsKHR(s.queue, 1, &object, 0, NONE, NONE)), CL_SUCCESS);
    assert_eq!(launch(s.queue, kernel, range, None), CL_SUCCESS);
    assert_eq!(extension!(clEnqueueReleaseExternalMemObjectsKHR(s.queue, 1, &object, 0, NONE, NONE)), CL_SUCCESS);
    ok!(clFinish(s.queue));
    let mut words = vec![0; FRAME_WORDS as usize];
    frame.read_exact_at(bytemuck::cast_slice_mut(&mut words), 0).unwrap();
    words
}

fn on_lavapipe(body: impl FnOnce(&Session)) {
    if std::env::var("VK_DRIVER_FILES").is_ok_and(|files| files.contains("lvp_icd")) {
        with_shim(&[UNMASKED, &[UNMASKED, DISCRETE].concat()], |vulkan| {
            offer_dma_bufs(vulkan);
            body(&Session::new());
        });
    }
}

#[test]
fn a_buffer_is_the_frame_itself() {
    on_lavapipe(|s| {
        assert!(text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS)).contains("cl_khr_external_memory_dma_buf"));
        let (frame, bytes) = (frame(), 4 * FRAME_WORDS as usize);
        let create =
            |list: &[u64], bytes| create!(clCreateBufferWithProperties(s.context, list.as_ptr(), 0, bytes, NONE));
        let list @ [_, descriptor, _] = properties(&frame);
        let both = [DMA_BUF, descriptor, CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR.into(), descriptor, 0];
        let refused = [create(&list, bytes + 1), create(&both, bytes), create(&[DMA_BUF, u64::MAX, 0], bytes)];
        assert_eq!(refused, [Err(CL_INVALID_PROPERTY); 3]);
        let (buffer, kernel) = (create(&list, bytes).unwrap(), s.kernel(ADD, ""));
        set(kernel, 1, &5u32);
        assert!(process(s, kernel, buffer, &[FRAME_WORDS as usize], &frame).into_iter().eq(5..5 + FRAME_WORDS));
        frame.write_all_at(&100u32.to_ne_bytes(), 0).unwrap();
        assert_eq!(process(s, kernel, buffer, &[1], &frame)[..2], [105, 6]);
    });
}

#[test]
fn an_image_is_linear_at_the_given_pitch() {
    on_lavapipe(|s| {
        let linear = get!(
            u32,
            clGetDeviceInfo(s.device, CL_DEVICE_EXTERNAL_MEMORY_IMPORT_ASSUME_LINEAR_IMAGES_HANDLE_TYPES_KHR)
        );
        assert_eq!(u64::from(linear), DMA_BUF);
        let frame = frame();
        let create = |height| {
            let (list, shape) =
                (properties(&frame), cl_image_desc { image_row_pitch: 4 * 32, ..description(PLANE, [20, height, 1]) });
            create!(clCreateImageWithProperties(s.context, list.as_ptr(), 0, WORDS.as_ptr().cast(), &shape, NONE))
        };
        assert_eq!(create(33), Err(CL_INVALID_PROPERTY));
        let image = create(32).unwrap();
        assert_eq!(get!(usize, clGetMemObjectInfo(image, CL_MEM_ASSOCIATED_MEMOBJECT)), 0);
        assert_eq!(get!(usize, clGetImageInfo(image, CL_IMAGE_BUFFER)), 0);
        let source = "kernel void k(read_write image2d_t image) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageui(image, at, read_imageui(image, at) * 3);
        }";
        let words = process(s, s.kernel(source, "-cl-std=CL3.0"), image, &[20, 32], &frame);
        assert!(words.into_iter().eq((0..FRAME_WORDS).map(|at| if at % 32 < 20 { 3 * at } else { at })));
    });
}
