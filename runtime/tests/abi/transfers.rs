//! Transfers on each kind of memory, against a model on the host.

use crate::harness::*;

#[test]
fn reads_and_writes_of_every_size() {
    in_modes(MEMORY_KINDS, |s| {
        let (mut random, other) = (Random(2), s.other_queue(0));
        for len in [1, 4099, (64 << 10) + 1, 1 << 20, (1 << 20) + 1, (21 << 20) + 3] {
            let (mut model, update) = (random.bytes(len + 7), random.bytes(len));
            let buffer = s.buffer(&model);
            ok!(clEnqueueWriteBuffer(other, buffer, CL_FALSE, 3, len, update.as_ptr().cast(), 0, null(), null_mut()));
            ok!(clFinish(other));
            model[3..][..len].copy_from_slice(&update);
            assert!(s.read::<u8>(buffer) == model, "{len}");
            ok!(clReleaseMemObject(buffer));
        }
    });
}

#[test]
fn more_small_transfers_than_the_ring_holds() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        const STEP: usize = 300_000;
        let (source, mut target) = (Random(3).bytes(70 * STEP), vec![0u8; 70 * STEP]);
        let (buffer, gate) = (s.buffer(&[0u8; STEP + 4]), s.user_event());
        ok!(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, null_mut()));
        ok!(clEnqueueFillBuffer(s.queue, buffer, [0u32].as_ptr().cast(), 4, 0, STEP, 0, null(), null_mut()));
        for (from, to) in source.chunks(STEP).zip(target.chunks_mut(STEP)) {
            ok!(clEnqueueWriteBuffer(s.queue, buffer, CL_FALSE, 1, STEP, from.as_ptr().cast(), 0, null(), null_mut()));
            ok!(clEnqueueReadBuffer(s.queue, buffer, CL_FALSE, 1, STEP, to.as_mut_ptr().cast(), 0, null(), null_mut()));
        }
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(s.queue));
        assert!(source == target);
    });
}

#[test]
fn a_write_sees_what_an_earlier_read_put_in_host_memory() {
    in_modes(MEMORY_KINDS, |s| {
        for len in [64, 100 << 10, 3 << 20] {
            let (first, second, third) =
                (s.buffer(&vec![0u8; len]), s.buffer(&vec![0u8; len]), s.buffer(&vec![0u8; len]));
            let mut between = vec![1u8; len];
            let mapped =
                create!(clEnqueueMapBuffer(s.queue, third, CL_FALSE, CL_MAP_WRITE, 0, len, 0, null(), null_mut()))
                    .unwrap();
            ok!(clEnqueueFillBuffer(s.queue, first, [9u8].as_ptr().cast(), 1, 0, len, 0, null(), null_mut()));
            ok!(clEnqueueReadBuffer(
                s.queue,
                first,
                CL_FALSE,
                0,
                len,
                between.as_mut_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            ok!(clEnqueueWriteBuffer(
                s.queue,
                second,
                CL_FALSE,
                0,
                len,
                between.as_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            ok!(clEnqueueFillBuffer(s.queue, first, [0u8].as_ptr().cast(), 1, 0, len, 0, null(), null_mut()));
            ok!(clEnqueueReadBuffer(s.queue, second, CL_FALSE, 0, len, mapped, 0, null(), null_mut()));
            ok!(clEnqueueUnmapMemObject(s.queue, third, mapped, 0, null(), null_mut()));
            ok!(clEnqueueCopyBuffer(s.queue, third, first, 0, 0, len, 0, null(), null_mut()));
            assert!(s.read::<u8>(first) == vec![9; len], "{len}");
        }
    });
}

#[test]
fn fills_with_every_pattern_size() {
    in_modes(&[PLAIN, DISCRETE, MASKED], |s| {
        let mut random = Random(4);
        let mut model = random.bytes(400_000);
        let buffer = s.buffer(&model);
        for size in (0..8).map(|power| 1 << power) {
            for (first, count) in [(1, 1), (3, 9), (5, 3001), (2, 0)] {
                let (pattern, offset, len) = (random.bytes(size), first * size, count * size);
                ok!(clEnqueueFillBuffer(
                    s.queue,
                    buffer,
                    pattern.as_ptr().cast(),
                    size,
                    offset,
                    len,
                    0,
                    null(),
                    null_mut()
                ));
                model[offset..][..len].copy_from_slice(&pattern.repeat(count));
                assert!(s.read::<u8>(buffer) == model, "{size} {count}");
            }
        }
    });
}

/// An origin with its row and slice pitches.
type Place = ([usize; 3], usize, usize);

fn copy_box(from: &[u8], source: Place, to: &mut [u8], target: Place, [width, rows, slices]: [usize; 3]) {
    let at = |([x, y, z], row, slice): Place, line: usize| (z + line / rows) * slice + (y + line % rows) * row + x;
    (0..rows * slices)
        .for_each(|line| to[at(target, line)..][..width].copy_from_slice(&from[at(source, line)..][..width]));
}

#[test]
fn a_read_that_outgrows_the_caches_changes_only_its_rows() {
    in_modes(MEMORY_KINDS, |s| {
        let stored = Random(3).bytes(33 << 20);
        let buffer = s.buffer(&stored);
        // With odd pitches, rows start at every place in a cache line.
        for width in [stored.len() - 3, 70_001, 4099] {
            let extent = [width, stored.len() / width, 1];
            let (packed, spaced): (Place, Place) = (([0; 3], width, 0), ([1, 0, 0], width + 2, 0));
            let mut got = vec![0xa5; spaced.1 * extent[1]];
            let mut model = got.clone();
            copy_box(&stored, packed, &mut model, spaced, extent);
            ok!(clEnqueueReadBufferRect(
                s.queue,
                buffer,
                CL_TRUE,
                packed.0.as_ptr(),
                spaced.0.as_ptr(),
                extent.as_ptr(),
                packed.1,
                0,
                spaced.1,
                0,
                got.as_mut_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            assert!(got == model, "{width}");
        }
    });
}

#[test]
fn rectangles() {
    in_modes(&[PLAIN, DISCRETE, MASKED], |s| {
        let mut random = Random(5);
        for (extent, unit) in [([5, 3, 2], 1), ([7, 150, 3], 1), ([8, 300, 2], 4), ([5001, 110, 3], 1), ([64, 4, 1], 0)]
        {
            let mut place = || -> Place {
                let row = extent[0] + unit * (2 + random.below(3));
                ([unit * random.below(3), random.below(2), random.below(2)], row, row * (extent[1] + 1))
            };
            let (a, b, c, d) = (place(), place(), place(), place());
            let [host, mut first, mut second, mut back] =
                [a, b, c, d].map(|place| random.bytes(place.2 * (extent[2] + 1)));
            let (one, two, mut got, shape) = (s.buffer(&first), s.buffer(&second), back.clone(), extent.as_ptr());
            let [a0, b0, c0, d0] = [&a, &b, &c, &d].map(|place| place.0.as_ptr());
            ok!(clEnqueueWriteBufferRect(
                s.queue,
                one,
                CL_FALSE,
                b0,
                a0,
                shape,
                b.1,
                b.2,
                a.1,
                a.2,
                host.as_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            ok!(clEnqueueCopyBufferRect(s.queue, one, two, b0, c0, shape, b.1, b.2, c.1, c.2, 0, null(), null_mut()));
            ok!(clEnqueueReadBufferRect(
                s.queue,
                two,
                CL_TRUE,
                c0,
                d0,
                shape,
                c.1,
                c.2,
                d.1,
                d.2,
                got.as_mut_ptr().cast(),
                0,
                null(),
                null_mut()
            ));
            copy_box(&host, a, &mut first, b, extent);
            copy_box(&first, b, &mut second, c, extent);
            copy_box(&second, c, &mut back, d, extent);
            assert!(s.read::<u8>(one) == first && s.read::<u8>(two) == second && got == back, "{extent:?}");
        }
    });
}

#[test]
fn interleaved_rectangles_of_one_buffer_do_not_overlap() {
    in_modes(&[PLAIN], |s| {
        let buffer = s.buffer(b"ab..cd..ef..");
        let copy = |x: usize| {
            let (from, to, extent) = ([0usize; 3], [x, 0, 0], [2usize, 3, 1]);
            cl!(clEnqueueCopyBufferRect(
                s.queue,
                buffer,
                buffer,
                from.as_ptr(),
                to.as_ptr(),
                extent.as_ptr(),
                4,
                0,
                4,
                0,
                0,
                null(),
                null_mut()
            ))
        };
        assert_eq!((copy(1), copy(2)), (CL_MEM_COPY_OVERLAP, CL_SUCCESS));
        assert_eq!(s.read::<u8>(buffer), b"ababcdcdefef");
    });
}

#[test]
fn maps_with_every_host_pointer_flag() {
    in_modes(MEMORY_KINDS, |s| {
        let (use_host, allocate) = (CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR);
        for (flags, misalignment) in [(CL_MEM_COPY_HOST_PTR, 0), (allocate, 0), (use_host, 0), (use_host, 4)] {
            for (len, mapped_len) in [(1000, 500), (3 << 20, 500), (3 << 20, 2 << 20)] {
                let mut model = Random(6).bytes(len);
                let mut backing = vec![0u8; len + 256];
                let start = backing.as_ptr().align_offset(128) + misalignment;
                backing[start..][..len].copy_from_slice(&model);
                let host = backing[start..].as_mut_ptr();
                let whole = create!(clCreateBuffer(s.context, flags, len, host.cast())).unwrap();
                let part = sub_buffer(whole, 0, 256, len - 256).unwrap();
                ok!(clEnqueueFillBuffer(s.queue, whole, [1u8].as_ptr().cast(), 1, 300, 100, 0, null(), null_mut()));
                model[300..400].fill(1);
                for (access, value) in
                    [(CL_MAP_READ | CL_MAP_WRITE, 2), (CL_MAP_WRITE_INVALIDATE_REGION, 3), (CL_MAP_READ, 3)]
                {
                    let at = create!(clEnqueueMapBuffer(
                        s.queue,
                        part,
                        CL_TRUE,
                        access,
                        9,
                        mapped_len,
                        0,
                        null(),
                        null_mut()
                    ))
                    .unwrap();
                    assert_eq!(at == host.wrapping_add(265).cast(), flags == use_host);
                    let (view, expected) = (
                        unsafe { std::slice::from_raw_parts_mut(at.cast::<u8>(), mapped_len) },
                        &mut model[265..][..mapped_len],
                    );
                    assert!(access & CL_MAP_READ == 0 || view == expected, "{flags:#x} {len}");
                    if access != CL_MAP_READ {
                        view.fill(value);
                        expected.fill(value);
                    }
                    ok!(clEnqueueUnmapMemObject(s.queue, part, at, 0, null(), null_mut()));
                    assert!(s.read::<u8>(whole) == model, "{flags:#x} {len}");
                }
                ok!(clReleaseMemObject(whole));
                ok!(clReleaseMemObject(part));
            }
        }
    });
}

#[test]
fn two_devices_write_their_own_parts_of_one_buffer() {
    in_modes(&[TWO_DEVICES, TWO_DISCRETE], |s| {
        let (whole, other) = (s.buffer(&[1u8; 384]), s.other_queue(0));
        for (queue, origin, value) in [(s.queue, 0, 2u8), (other, 256, 3)] {
            let part = sub_buffer(whole, 0, origin, 128).unwrap();
            ok!(clEnqueueFillBuffer(queue, part, (&raw const value).cast(), 1, 0, 128, 0, null(), null_mut()));
        }
        ok!(clFinish(s.queue));
        ok!(clEnqueueMigrateMemObjects(other, 1, &whole, 0, 0, null(), null_mut()));
        ok!(clFinish(other));
        assert_eq!(s.read::<u8>(whole), [[2; 128], [1; 128], [3; 128]].concat());
    });
}
