//! Integrated GPUs whose memory is the host's, though no type of it is local, coherent and cached at once.

use std::ops::Range;

use super::memory_kinds::{CACHED, COHERENT, LOCAL, can_pose, pose, record};
use super::shims::{self, Vulkan};
use super::{ADD, UNVALIDATED, image};
use crate::harness::*;

const KINDS: [(&str, &[u32]); 3] = [
    ("apu", &[LOCAL, COHERENT, LOCAL | COHERENT, COHERENT | CACHED]),
    ("mali", &[LOCAL, LOCAL | COHERENT, LOCAL | CACHED]),
    ("pi", &[LOCAL | COHERENT]),
];
const ALL: &[&str] = &["apu", "mali", "pi"];
const MIB: usize = 1 << 20;
/// Of the host's memory and of the device's.
const HEAPS: [u64; 2] = [128 << 20, 512 << 20];

/// Runs `body` on each of `kinds`, and gives what it has printed there.
fn on(kinds: &[&str], body: impl FnOnce(&Session, &str)) -> Vec<String> {
    if !is_child() {
        // The disguise has no types for imported and placed memory, and what the probes find under it is not to be kept.
        let masks = [("CLINKER_MASK_FEATURES", "host_import,placed_maps"), ("CLINKER_MASK_DEVICE", "")];
        let others = [("CLINKER_CACHE", "0"), UNVALIDATED, shims::vulkan_variable()];
        return kinds
            .iter()
            .filter(|_| can_pose())
            .map(|&kind| rerun(&[&masks[..], &others, &[("KIND", kind)]].concat()))
            .collect();
    }
    let (kind, types) = KINDS.into_iter().find(|row| row.0 == std::env::var("KIND").unwrap()).unwrap();
    pose(&Vulkan::interpose(), types, HEAPS);
    run_child(|| body(&Session::new(), kind));
    Vec::new()
}

fn map(s: &Session, buffer: cl_mem, flags: cl_map_flags, Range { start, end }: Range<usize>) -> &'static mut [u8] {
    let at = create!(clEnqueueMapBuffer(s.queue, buffer, CL_TRUE, flags, start, end - start, 0, null(), null_mut()));
    unsafe { std::slice::from_raw_parts_mut(at.unwrap().cast(), end - start) }
}

fn unmap(s: &Session, buffer: cl_mem, mapped: &mut [u8]) {
    ok!(clEnqueueUnmapMemObject(s.queue, buffer, mapped.as_mut_ptr().cast(), 0, null(), null_mut()));
}

fn write(s: &Session, buffer: cl_mem, offset: usize, bytes: &[u8]) {
    ok!(clEnqueueWriteBuffer(
        s.queue,
        buffer,
        CL_TRUE,
        offset,
        bytes.len(),
        bytes.as_ptr().cast(),
        0,
        null(),
        null_mut()
    ));
}

/// Changes every word of `buffer` on the device, and of its `model` here.
fn adder(s: &Session) -> impl Fn(cl_mem, &mut [u8]) {
    let (kernel, queue) = (s.kernel(ADD, ""), s.queue);
    move |buffer, model| {
        set(kernel, 0, &buffer);
        set(kernel, 1, &77u32);
        assert_eq!(launch(queue, kernel, &[model.len() / 4], None), CL_SUCCESS);
        for word in model.as_chunks_mut().0 {
            *word = u32::from_le_bytes(*word).wrapping_add(77).to_le_bytes();
        }
    }
}

#[test]
fn the_device_copies_nothing_and_the_application_reads_cached_memory() {
    on(ALL, |s, kind| {
        assert_eq!(get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_HOST_UNIFIED_MEMORY)), CL_TRUE);
        let (add, mut random) = (adder(s), Random(1));
        for len in [1000, 9 * MIB + 4] {
            let mut model = random.bytes(len);
            let buffer = s.buffer(&model);
            for flags in [CL_MAP_READ, CL_MAP_READ | CL_MAP_WRITE, CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION] {
                add(buffer, &mut model);
                if kind == "pi" {
                    // Or the small copy for a map that reads would join the kernel's batch.
                    ok!(clFinish(s.queue));
                }
                let mapped = map(s, buffer, flags, 0..len);
                let is_cached = record().mapped_at(mapped.as_ptr().addr()).map(|block| block.is_cached());
                let on_the_pi = (flags & CL_MAP_READ == 0).then_some(false);
                assert_eq!(is_cached, if kind == "pi" { on_the_pi } else { Some(true) }, "{flags}");
                assert!(flags == CL_MAP_WRITE_INVALIDATE_REGION || *mapped == model);
                if flags != CL_MAP_READ {
                    model = random.bytes(len);
                    mapped.copy_from_slice(&model);
                }
                unmap(s, buffer, mapped);
                add(buffer, &mut model);
                ok!(clFinish(s.queue));
                assert!(s.read::<u8>(buffer) == model);
                model = random.bytes(len);
                write(s, buffer, 0, &model);
            }
        }
        assert_eq!(record().copied_to.len(), 0);
    });
}

#[test]
fn random_transfers_and_maps_pass_the_hosts_caches() {
    on(ALL, |s, _| {
        let (add, mut random) = (adder(s), Random(2));
        let mut model = random.bytes(3 * MIB + 20);
        let buffer = s.buffer(&model);
        for _ in 0..300 {
            let (unit, most) = ([1, 64][random.below(2)], [300, model.len() - 64][random.below(2)]);
            let len = (random.below(most) + 1).next_multiple_of(unit);
            let start = random.below(model.len() - len + 1) / unit * unit;
            let part = start..start + len;
            match random.below(5) {
                0 => {
                    model[part].copy_from_slice(&random.bytes(len));
                    write(s, buffer, start, &model[start..][..len]);
                }
                1 => {
                    let mut read = vec![0u8; len];
                    let to = read.as_mut_ptr().cast();
                    ok!(clEnqueueReadBuffer(s.queue, buffer, CL_TRUE, start, len, to, 0, null(), null_mut()));
                    assert!(read == model[part]);
                }
                2 => {
                    let mapped =
                        map(s, buffer, [CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE][random.below(2)], part.clone());
                    assert!(*mapped == model[part.clone()]);
                    model[part.clone()].copy_from_slice(&random.bytes(len));
                    mapped.copy_from_slice(&model[part]);
                    // Now and then the unmap finds the device busy.
                    if random.below(2) == 0 {
                        add(s.buffer(&[0u8; 4096]), &mut [0; 4096]);
                    }
                    unmap(s, buffer, mapped);
                }
                _ => add(buffer, &mut model),
            }
        }
        assert!(s.read::<u8>(buffer) == model);
    });
}

#[test]
fn a_map_leaves_the_bytes_beside_it_to_the_device() {
    on(ALL, |s, _| {
        let (buffer, two) = (s.buffer(&[0u8; 256]), std::ptr::from_ref(&2u8).cast());
        let mapped = map(s, buffer, CL_MAP_WRITE, 0..100);
        mapped.fill(1);
        ok!(clEnqueueFillBuffer(s.queue, buffer, two, 1, 100, 156, 0, null(), null_mut()));
        ok!(clFinish(s.queue));
        unmap(s, buffer, mapped);
        assert_eq!(s.read::<u8>(buffer), [&[1; 100][..], &[2; 156]].concat());
    });
}

#[test]
fn a_buffer_that_is_released_while_mapped_leaves_nothing_in_the_caches() {
    on(&["mali"], |s, _| {
        let buffer = s.buffer(&[0u8; 4096]);
        map(s, buffer, CL_MAP_WRITE, 0..4096).fill(1);
        record().flushed_bytes = 0;
        ok!(clReleaseMemObject(buffer));
        assert_eq!(record().flushed_bytes, 4096);
    });
}

#[test]
fn images_and_printf_come_back_through_cached_memory() {
    let printed = on(ALL, |s, kind| {
        for side in [16, 600] {
            let (picture, texels, mut read) = (
                image(s.context, side).unwrap(),
                Random(side as u64).bytes(16 * side * side),
                vec![0u8; 16 * side * side],
            );
            let (origin, region) = ([0; 3], [side, side, 1]);
            let (origin, region, from, to) = (origin.as_ptr(), region.as_ptr(), texels.as_ptr(), read.as_mut_ptr());
            ok!(clEnqueueWriteImage(s.queue, picture, CL_TRUE, origin, region, 0, 0, from as _, 0, null(), null_mut()));
            ok!(clEnqueueReadImage(s.queue, picture, CL_TRUE, origin, region, 0, 0, to.cast(), 0, null(), null_mut()));
            let (pitch, none) = (&mut 0, null_mut());
            let mapped = create!(clEnqueueMapImage(
                s.queue,
                picture,
                CL_TRUE,
                CL_MAP_READ,
                origin,
                region,
                pitch,
                null_mut(),
                0,
                null(),
                none
            ));
            let mapped = unsafe { std::slice::from_raw_parts(mapped.unwrap().cast::<u8>(), texels.len()) };
            assert!(read == texels && mapped == texels);
            assert!(record().mapped_at(mapped.as_ptr().addr()).is_none_or(|block| block.is_cached()));
        }
        let targets = std::mem::take(&mut record().copied_to);
        assert!(!targets.is_empty() && (kind == "pi" || targets.iter().all(|block| block.is_cached())));
        let kernel = s.kernel(r#"kernel void k(int n) { printf("<%d>", n); }"#, "");
        for n in [1, 2] {
            set(kernel, 0, &n);
            assert_eq!((launch(s.queue, kernel, &[1], None), cl!(clFinish(s.queue))), (CL_SUCCESS, CL_SUCCESS));
        }
    });
    assert!(printed.iter().all(|text| text.contains("<1><2>")), "{printed:?}");
}

#[test]
fn an_apu_goes_on_in_its_own_heap_with_small_blocks() {
    on(&["apu"], |s, _| {
        let buffers: Vec<_> = (0..40u8).map(|value| s.buffer(&vec![value; 7 * MIB])).collect();
        for (buffer, value) in buffers.into_iter().zip(0u8..) {
            assert!(s.read::<u8>(buffer) == vec![value; 7 * MIB]);
        }
        let record = record();
        let sizes =
            |heap| record.blocks.values().filter(move |block| block.flags & LOCAL == heap).map(|block| block.len);
        assert!((64 * MIB..=128 * MIB).contains(&sizes(0).sum()));
        assert_eq!(sizes(LOCAL).max(), Some(32 * MIB));
        assert!(record.copied_to.iter().all(|block| block.flags == LOCAL || block.is_cached()));
    });
}

#[test]
fn a_block_that_cannot_be_had_is_tried_smaller() {
    on(&["pi"], |s, _| {
        // The buffer is created, and then its block of 16 MiB refused.
        Vulkan::interpose().fail(1, 1, shims::OUT_OF_DEVICE_MEMORY);
        let buffer = s.buffer(&vec![5u8; 9 * MIB]);
        assert!(Vulkan::interpose().has_failed() && s.read::<u8>(buffer) == vec![5; 9 * MIB]);
        assert_eq!(record().blocks.values().map(|block| block.len).max(), Some(9 * MIB));
    });
}
