//! Devices with an older Vulkan, smaller limits, no timelines or only a subset, shown on this one.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ash::{khr, vk};

use super::shims::{self, Vulkan, chained};
use super::{ADD, UNMASKED, has_images, with_shim};
use crate::harness::*;

/// Like [`with_shim`], but under the validation layers, and without the masks of the whole run.
fn validated(modes: &[Mode<'_>], body: impl FnOnce(&Vulkan)) {
    if is_child() {
        return run_child(|| body(&Vulkan::interpose()));
    }
    modes.iter().for_each(|mode| drop(rerun(&[UNMASKED, &[shims::vulkan_variable()], mode].concat())));
}

/// SwiftShader has buffer addresses only as part of Vulkan 1.2, so it cannot pose as an older device.
fn can_be_old() -> bool {
    is_child()
        || shims::every_device(|instance, device| {
            let listed = unsafe { instance.enumerate_device_extension_properties(device) }.unwrap();
            listed.iter().any(|item| item.extension_name_as_c_str() == Ok(khr::buffer_device_address::NAME))
        })
}

fn adds_correctly(s: &Session) {
    let (kernel, buffer) = (s.kernel(ADD, ""), s.buffer(&[3u32; 1000]));
    set(kernel, 0, &buffer);
    set(kernel, 1, &4u32);
    assert_eq!(launch(s.queue, kernel, &[1000], None), CL_SUCCESS);
    assert_eq!(s.read::<u32>(buffer), [7; 1000]);
}

#[test]
fn an_older_vulkan_gets_the_spirv_that_it_reads() {
    let modes: &[Mode<'_>] = &[
        &[("CLINKER_MASK_FEATURES", "vulkan_1_1"), ("MINOR_VERSIONS", "0 0")],
        &[("OLD_LOADER", "1"), ("MINOR_VERSIONS", "0 0")],
        &[("CLINKER_MASK_FEATURES", "vulkan_1_2,spirv_1_4"), ("MINOR_VERSIONS", "1 3")],
        &[("CLINKER_MASK_FEATURES", "vulkan_1_2"), ("MINOR_VERSIONS", "1 4")],
        &[("MINOR_VERSIONS", "3 5")],
    ];
    static VULKAN: AtomicUsize = AtomicUsize::new(usize::MAX);
    static SPIRV: AtomicUsize = AtomicUsize::new(0);
    validated(if can_be_old() { modes } else { &modes[4..] }, |vulkan| {
        vulkan.watch(|name, [first, second, ..]| unsafe {
            match name {
                "vkEnumerateInstanceVersion" if std::env::var_os("OLD_LOADER").is_some() => {
                    *(first as *mut u32) = vk::API_VERSION_1_0
                }
                "vkCreateInstance" => {
                    let application = *chained::<vk::InstanceCreateInfo<'_>>(first).unwrap().p_application_info;
                    VULKAN.store(vk::api_version_minor(application.api_version) as usize, SeqCst);
                }
                "vkCreateShaderModule" => {
                    let version = *chained::<vk::ShaderModuleCreateInfo<'_>>(second).unwrap().p_code.add(1);
                    SPIRV.fetch_max(version as usize >> 8 & 0xFF, SeqCst);
                }
                _ => {}
            }
        });
        let s = Session::new();
        adds_correctly(&s);
        assert_eq!(format!("{VULKAN:?} {SPIRV:?}"), std::env::var("MINOR_VERSIONS").unwrap());
        assert!(has_images(s.device));
        let has_sub_groups = get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_MAX_NUM_SUB_GROUPS)) > 0;
        assert!(VULKAN.load(SeqCst) == 3 || has_sub_groups == (VULKAN.load(SeqCst) == 1));
    });
}

#[test]
fn a_model_has_its_own_limits() {
    let models = [("pi4", [256, 32 << 10]), ("mali-g52", [256, 32 << 10]), ("adreno-610", [1024, 16 << 10])];
    let modes = models.map(|(name, _)| [("CLINKER_MASK_DEVICE", name)]);
    let modes = modes.each_ref().map(|mode| &mode[..]);
    validated(if can_be_old() { &modes } else { &modes[..1] }, |_| {
        let (s, name) = (Session::new(), std::env::var("CLINKER_MASK_DEVICE").unwrap());
        let number = |query| get!(u64, clGetDeviceInfo(s.device, query));
        let limits = [CL_DEVICE_MAX_WORK_GROUP_SIZE, CL_DEVICE_LOCAL_MEM_SIZE].map(number);
        assert!(models.contains(&(&name, limits)), "{limits:?}");
        assert!(number(CL_DEVICE_GLOBAL_MEM_SIZE) <= 2 << 30 && number(CL_DEVICE_MAX_MEM_ALLOC_SIZE) <= 1 << 30);
        assert_eq!(number(CL_DEVICE_DOUBLE_FP_CONFIG), 0);
        assert_eq!(get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_MAX_NUM_SUB_GROUPS)), 0);
        assert!(name != "pi4" || number(CL_DEVICE_IMAGE2D_MAX_WIDTH) <= 4096);
        adds_correctly(&s);
    });
}

/// The layers follow copies, so they see a missing barrier even where this device would not show it.
#[test]
fn fences_keep_queues_in_order_without_timelines() {
    const MASK: (&str, &str) = ("CLINKER_MASK_FEATURES", "timelines");
    static FENCES: AtomicUsize = AtomicUsize::new(0);
    validated(&[&[MASK], &[MASK, STREAMS[0], DISCRETE[0]]], |vulkan| {
        vulkan.watch(|name, _| {
            assert!(!name.contains("Semaphore"), "{name}");
            FENCES.fetch_add(usize::from(name == "vkCreateFence"), SeqCst);
        });
        let (s, values) = (Session::new(), Random(1).bytes(1 << 18));
        let (queues, mut last) = ([s.queue, s.other_queue(0), s.other_queue(0)], s.user_event());
        ok!(clSetUserEventStatus(last, CL_COMPLETE));
        let buffers = [s.buffer(&values), s.buffer(&vec![0u8; values.len()])];
        for round in 0..300 {
            // Each round rotates the bytes by one, so a round out of turn spoils them.
            let (queue, from, to, end) =
                (queues[round % 3], buffers[round % 2], buffers[1 - round % 2], values.len() - 1);
            ok!(clEnqueueCopyBuffer(queue, from, to, 1, 0, end, 1, &last, null_mut()));
            ok!(clEnqueueCopyBuffer(queue, from, to, 0, end, 1, 0, null(), &mut last));
            if round % 10 == 9 {
                ok!(clWaitForEvents(1, &last));
            }
        }
        assert!(s.read::<u8>(buffers[0]) == [&values[300..], &values[..300]].concat());
        assert!((1..100).contains(&FENCES.load(SeqCst)), "fences are used again");
    });
}

/// The loader hides a driver whose manifest says so from an application that does not ask for it.
#[test]
fn a_portability_driver_is_listed() {
    if is_child() {
        return run_child(|| adds_correctly(&Session::new()));
    }
    let Some(path) = std::env::var_os("VK_DRIVER_FILES").map(std::path::PathBuf::from) else { return };
    let marked = std::fs::read_to_string(&path)
        .unwrap()
        .replace("\"./", &format!("\"{}/", path.parent().unwrap().display()))
        .replace("\"library_path\"", "\"is_portability_driver\": true, \"library_path\"");
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, marked.replace("\"1.0.0\"", "\"1.0.1\"")).unwrap();
    rerun(&[("VK_DRIVER_FILES", file.path().to_str().unwrap())]);
}

#[test]
fn the_portability_subset_is_enabled_and_respected() {
    type Subset<'a> = vk::PhysicalDevicePortabilitySubsetFeaturesKHR<'a>;
    static DEVICES: AtomicUsize = AtomicUsize::new(0);
    static EVENTS: AtomicUsize = AtomicUsize::new(0);
    let modes = ["0", "1"].map(|has| [UNMASKED, &[("CLINKER_QUIRKS", "silent-reset"), ("HAS_ALL", has)]].concat());
    with_shim(&[&modes[0], &modes[1]], |vulkan| {
        let has_all = std::env::var("HAS_ALL").unwrap() == "1";
        vulkan.watch(move |name, [_, second, count, list]| unsafe {
            match name {
                // It takes the place of an extension that Clinker has no use for.
                "vkEnumerateDeviceExtensionProperties" if list != 0 => {
                    let list = std::slice::from_raw_parts_mut(
                        list as *mut vk::ExtensionProperties,
                        *(count as *const u32) as _,
                    );
                    let spare = list.iter_mut().find(|item| item.extension_name_as_c_str() == Ok(khr::multiview::NAME));
                    *spare.unwrap() =
                        vk::ExtensionProperties::default().extension_name(khr::portability_subset::NAME).unwrap();
                }
                "vkGetPhysicalDeviceFeatures2" => {
                    let subset = chained::<Subset<'_>>(second).unwrap();
                    (subset.events, subset.image_view_format_swizzle) = (has_all.into(), has_all.into());
                }
                "vkCreateEvent" => _ = EVENTS.fetch_add(1, SeqCst),
                _ => {}
            }
        });
        vulkan.preview(move |name, [_, info, ..]| {
            if name == "vkCreateDevice" {
                let enabled =
                    chained::<Subset<'_>>(info).map_or([0; 2], |it| [it.events, it.image_view_format_swizzle]);
                assert_eq!(enabled, [u32::from(has_all); 2]);
                let info = chained::<vk::DeviceCreateInfo<'_>>(info).unwrap();
                let names = unsafe {
                    std::slice::from_raw_parts_mut(
                        info.pp_enabled_extension_names.cast_mut(),
                        info.enabled_extension_count as _,
                    )
                };
                let subset =
                    names.iter_mut().find(|name| unsafe { CStr::from_ptr(**name) } == khr::portability_subset::NAME);
                *subset.expect("the subset is enabled") = khr::multiview::NAME.as_ptr();
                DEVICES.fetch_add(1, SeqCst);
            }
        });
        let s = Session::new();
        adds_correctly(&s);
        assert_eq!((DEVICES.load(SeqCst), EVENTS.load(SeqCst) > 0, has_images(s.device)), (1, has_all, has_all));
    });
}
