//! What other drivers and devices need, shown on this one in disguise.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ash::vk;

use super::shims::chained;
use super::{ADD, UNMASKED, has_images, with_shim};
use crate::harness::*;

#[test]
fn turnip_gets_smaller_work_groups_only_where_there_is_a_barrier() {
    with_shim(&[UNMASKED], |vulkan| {
        vulkan.disguise(|all| {
            if let Some(driver) = chained::<vk::PhysicalDeviceDriverProperties<'_>>(all.p_next as usize) {
                driver.driver_id = vk::DriverId::MESA_TURNIP;
            }
        });
        let s = Session::new();
        let reverse = "kernel void k(global uint *p) {
            local uint shared[1024];
            size_t i = get_local_id(0);
            shared[i] = i;
            barrier(CLK_LOCAL_MEM_FENCE);
            p[i] = shared[get_local_size(0) - 1 - i];
        }";
        let (kernel, buffer) = (s.kernel(reverse, ""), s.buffer(&[0u32; 512]));
        let limit = |kernel| get!(usize, clGetKernelWorkGroupInfo(kernel, s.device, CL_KERNEL_WORK_GROUP_SIZE));
        assert_eq!([limit(kernel), limit(s.kernel(ADD, ""))], [256, if is_swiftshader() { 256 } else { 1024 }]);
        set(kernel, 0, &buffer);
        assert_eq!(launch(s.queue, kernel, &[256, 2], Some(&[256, 2])), CL_INVALID_WORK_GROUP_SIZE);
        // A prime, which would otherwise be one work-group.
        assert_eq!(launch(s.queue, kernel, &[509], None), CL_SUCCESS);
        assert!(s.read::<u32>(buffer)[0] < 256);
        assert_eq!(launch(s.queue, kernel, &[256], Some(&[256])), CL_SUCCESS);
        assert!(s.read::<u32>(buffer)[..256].iter().copied().eq((0..256).rev()));
    });
}

#[test]
fn read_only_pages_are_neither_imported_nor_written() {
    static IMPORTS: AtomicUsize = AtomicUsize::new(0);
    with_shim(&[PLAIN, DISCRETE], |vulkan| {
        vulkan.watch(|name, [_, info, ..]| {
            if name == "vkAllocateMemory" && chained::<vk::ImportMemoryHostPointerInfoEXT<'_>>(info).is_some() {
                IMPORTS.fetch_add(1, SeqCst);
            }
        });
        let s = Session::new();
        let imports =
            get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_HOST_UNIFIED_MEMORY)) == CL_TRUE && !is_masked("host_import");
        for (bytes, flags) in [(1 << 17, CL_MEM_READ_ONLY), (8 << 20, CL_MEM_READ_WRITE)] {
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let pages = unsafe { libc::mmap(null_mut(), bytes, access, kind, -1, 0) };
            unsafe { pages.write_bytes(5, bytes) };
            let imports_of_a_use = || {
                let buffer = create!(clCreateBuffer(s.context, flags | CL_MEM_USE_HOST_PTR, bytes, pages)).unwrap();
                let mapped =
                    create!(clEnqueueMapBuffer(s.queue, buffer, CL_TRUE, CL_MAP_READ, 0, bytes, 0, null(), null_mut()));
                assert_eq!(mapped, Ok(pages));
                ok!(clEnqueueUnmapMemObject(s.queue, buffer, pages, 0, null(), null_mut()));
                assert!(s.read::<u8>(buffer) == vec![5; bytes]);
                ok!(clReleaseMemObject(buffer));
                IMPORTS.swap(0, SeqCst)
            };
            assert_eq!(imports_of_a_use(), usize::from(imports));
            assert_eq!(unsafe { libc::mprotect(pages.byte_add(bytes - (1 << 16)), 1 << 16, libc::PROT_READ) }, 0);
            assert_eq!(imports_of_a_use(), 0);
        }
    });
}

#[test]
fn a_gpu_with_the_hosts_addresses_does_not_share_its_atomics() {
    with_shim(&[PLAIN], |vulkan| {
        vulkan.disguise(|all| all.properties.device_type = vk::PhysicalDeviceType::INTEGRATED_GPU);
        let s = Session::new();
        assert_eq!(get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES)) & CL_DEVICE_SVM_ATOMICS, 0);
        assert!(cl!(clSVMAlloc(s.context, CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS, 64, 0)).is_null());
    });
}

#[test]
fn allocations_stay_within_the_devices_count() {
    const LIMIT: usize = 16;
    static LIVE: AtomicUsize = AtomicUsize::new(0);
    #[derive(Clone, Copy)]
    #[repr(align(4096))]
    struct Page([u32; 1024]);
    with_shim(&[PLAIN], |vulkan| {
        vulkan.watch(|name, [_, subject, ..]| match name {
            "vkAllocateMemory" => assert!(LIVE.fetch_add(1, SeqCst) < LIMIT),
            "vkFreeMemory" if subject != 0 => _ = LIVE.fetch_sub(1, SeqCst),
            "vkGetPhysicalDeviceProperties2" => {
                let all = unsafe { &mut *(subject as *mut vk::PhysicalDeviceProperties2<'_>) };
                all.properties.limits.max_memory_allocation_count = LIMIT as u32;
            }
            _ => {}
        });
        let s = Session::new();
        for (page, value) in vec![Page([0; 1024]); 4 * LIMIT].leak().iter_mut().zip(1..) {
            page.0.fill(value);
            let buffer = create!(clCreateBuffer(s.context, CL_MEM_USE_HOST_PTR, 4096, page.0.as_mut_ptr().cast()));
            assert_eq!(s.read::<u32>(buffer.unwrap()), [value; 1024]);
        }
        let large = || create!(clCreateBuffer(s.context, 0, 260 << 20, null_mut()));
        assert_eq!((0..LIMIT).find_map(|_| large().err()), Some(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    });
}

#[test]
fn packed_texels_are_written_only_where_the_format_allows_it() {
    with_shim(&[PLAIN], |vulkan| {
        vulkan.watch(|name, [_, _, found, _]| {
            if name == "vkGetPhysicalDeviceFormatProperties2"
                && let Some(found) = chained::<vk::FormatProperties3<'_>>(found)
            {
                found.optimal_tiling_features &= !vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT;
            }
        });
        let s = Session::new();
        let lists = |flags, channel_type| {
            let (mut formats, mut count) = ([[0u32; 2]; 256], 0);
            let (kind, list) = (CL_MEM_OBJECT_IMAGE2D, formats.as_mut_ptr().cast());
            ok!(clGetSupportedImageFormats(s.context, flags, kind, 256, list, &mut count));
            formats.iter().any(|format| format[1] == channel_type)
        };
        if has_images(s.device) {
            assert!(lists(CL_MEM_READ_ONLY, CL_UNORM_INT_101010) && lists(CL_MEM_WRITE_ONLY, CL_UNORM_INT8));
            assert!(!lists(CL_MEM_WRITE_ONLY, CL_UNORM_INT_101010));
        }
    });
}

#[test]
fn a_device_with_little_local_memory_has_the_embedded_profile() {
    with_shim(&[PLAIN], |vulkan| {
        vulkan.disguise(|all| all.properties.limits.max_compute_shared_memory_size = 16 << 10);
        let device = Session::new().device;
        assert_eq!(get!(u64, clGetDeviceInfo(device, CL_DEVICE_LOCAL_MEM_SIZE)), 16 << 10);
        assert_eq!(text!(clGetDeviceInfo(device, CL_DEVICE_PROFILE)), "EMBEDDED_PROFILE");
        assert!(text!(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS)).contains("cles_khr_int64"));
    });
}

#[test]
fn a_small_device_keeps_its_images_and_the_log_names_what_does_not_fit() {
    in_modes(&[&[("CLINKER_MASK_DEVICE", "pi4")]], |s| {
        assert_eq!(text!(clGetDeviceInfo(s.device, CL_DEVICE_PROFILE)), "EMBEDDED_PROFILE");
        assert_eq!(get!(usize, clGetDeviceInfo(s.device, CL_DEVICE_IMAGE2D_MAX_WIDTH)), 4096);
        assert_eq!(get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_MAX_WRITE_IMAGE_ARGS)), 4);
        let program = s.source(
            "#define W(n) write_only image2d_t n
             #define PUT(n) write_imagef(n, (int2)0, 0)
             kernel void k(global uint *p) { local uint unused[9000]; *p = __EMBEDDED_PROFILE__ + cles_khr_int64; }
             kernel void large(global uint *p) { local uint a[9000]; a[p[0]] = 1; p[1] = a[p[2]]; }
             kernel __attribute__((reqd_work_group_size(32, 16, 1))) void wide() {}
             void put(W(a), int i) { if (i) write_imagei(a, (int2)0, 0); else write_imageui(a, (int2)0, 0); }
             kernel void signs(W(a), W(b), W(c), int i) { put(a, i); put(b, i); put(c, i); }
             kernel void five(W(a), W(b), W(c), W(d), W(e)) { PUT(a); PUT(b); PUT(c); PUT(d); PUT(e); }",
        );
        assert_eq!(build(program, "-w"), CL_SUCCESS);
        assert_eq!(
            s.log(program).lines().collect::<Vec<_>>(),
            [
                "`large` cannot be launched: it needs 36000 bytes of local memory, and the device's limit is 32768",
                "`wide` cannot be launched: it needs 512 work-items in a work-group, and the device's limit is 256",
                "`signs` cannot be launched: it needs 6 images to write, and the device's limit is 4",
                "`five` cannot be launched: it needs 5 images to write, and the device's limit is 4",
            ]
            .map(|line| format!("warning: kernel {line}"))
        );
        assert_eq!(s.results(program, 1), [2]);
    });
}

#[test]
fn a_kernel_that_would_crash_a_cpu_driver_is_refused_and_a_smaller_one_runs() {
    in_modes(&[&[("CLINKER_QUIRKS", "long-arrays")], &[("CLINKER_QUIRKS", "small-stack")]], |s| {
        let program = s.source(
            "#define ARRAY(name, n) kernel void name(global uint *p) { \\
                 uint a[n]; \\
                 for (uint i = 0; i < n; i++) a[(i + *p) % n] = i; \\
                 barrier(CLK_LOCAL_MEM_FENCE); \\
                 *p = a[*p + n - 1]; \\
             }
             ARRAY(k, 32000) ARRAY(large, 65536)",
        );
        assert_eq!(build(program, ""), CL_SUCCESS);
        let log = s.log(program);
        assert!(log.starts_with("warning: kernel `large` cannot be launched") && log.lines().count() == 1, "{log}");
        let causes = [
            "65536 scalars in one private array, and the device's limit is 65535",
            "bytes of stack by estimate, and the device's limit is 524288",
        ];
        assert!(causes.iter().any(|cause| log.contains(cause)), "{log}");
        let large = create!(clCreateKernel(program, c"large".as_ptr())).unwrap();
        set(large, 0, &s.buffer(&[0u32]));
        assert_eq!(launch(s.queue, large, &[1], None), CL_OUT_OF_RESOURCES);
        assert_eq!(s.results(program, 1), [31999]);
    });
}

#[test]
fn a_probe_that_did_not_run_is_neither_believed_nor_remembered() {
    let cache = tempfile::tempdir().unwrap();
    with_shim(
        &[&[("CLINKER_QUIRKS", "-silent-reset"), ("CLINKER_CACHE_DIR", cache.path().to_str().unwrap())]],
        |vulkan| {
            vulkan.disguise(|all| all.properties.device_type = vk::PhysicalDeviceType::INTEGRATED_GPU);
            vulkan.fail(0, i64::MAX, super::shims::SILENT_RESET);
            let mut device = null_mut();
            ok!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
            assert_eq!(get!(u64, clGetDeviceInfo(device, CL_DEVICE_DOUBLE_FP_CONFIG)) & CL_FP_DENORM, 0);
        },
    );
    assert!(is_child() || cache.path().join("shader").exists() && !cache.path().join("probe").exists());
}

#[test]
fn an_import_is_dedicated_where_the_driver_demands_it() {
    static DEDICATED: AtomicUsize = AtomicUsize::new(0);
    with_shim(&[UNMASKED], |vulkan| {
        vulkan.watch(|name, [_, info, found, _]| match name {
            "vkGetImageMemoryRequirements2" => {
                chained::<vk::MemoryDedicatedRequirements<'_>>(found).unwrap().requires_dedicated_allocation = vk::TRUE
            }
            "vkAllocateMemory" if let Some(owner) = chained::<vk::MemoryDedicatedAllocateInfo<'_>>(info) => {
                assert_ne!(owner.image, vk::Image::null());
                DEDICATED.fetch_add(1, SeqCst);
            }
            _ => {}
        });
        crate::external::import_image(&Session::new());
        assert_eq!(DEDICATED.load(SeqCst), 1);
    });
}
