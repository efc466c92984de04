//! Which shader and pipeline a launch gets: by whether its arguments overlap, and by how new its local size is.

use crate::harness::*;

/// Gives other results if it may keep its sum in a register, or its input in a cache, while the two are one.
const SUMS: &str = "kernel void k(global uint *sums, global const uint *terms, uint count) {
    for (uint i = 0; i < count; i++) sums[0] += terms[i];
    sums[1] = terms[0];
}";

fn sums_on_host(words: &mut [u32], sums: usize, terms: usize, count: usize) {
    (0..count).for_each(|i| words[sums] += words[terms + i]);
    words[sums + 1] = words[terms];
}

#[test]
fn arguments_may_begin_and_cease_to_overlap_between_launches() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let step = s.alignment() / 4;
        let (kernel, mut model) = (s.kernel(SUMS, ""), Vec::from_iter(1..=3 * step as u32));
        let whole = s.buffer(&model);
        let part = |first: usize, steps: usize| {
            (sub_buffer(whole, 0, 4 * first * step, 4 * steps * step).unwrap(), first * step)
        };
        let [all, front, middle, back] = [(whole, 0), part(0, 2), part(1, 1), part(2, 1)];
        for (sums, terms, count) in [
            (middle, back, step),
            (middle, front, 2 * step),
            (back, front, 2 * step),
            (all, all, 5),
            (back, middle, 0),
            (back, all, 3 * step),
            (front, back, 7),
        ] {
            set(kernel, 0, &sums.0);
            set(kernel, 1, &terms.0);
            set(kernel, 2, &(count as u32));
            assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
            sums_on_host(&mut model, sums.1, terms.1, count);
            assert_eq!(s.read::<u32>(whole), model);
        }
    });
}

#[test]
fn pointers_into_one_allocation_may_overlap() {
    in_modes(&[PLAIN], |s| {
        let (kernel, mut model) = (s.kernel(SUMS, ""), Vec::from_iter(1..=16u32));
        let shared = cl!(clSVMAlloc(s.context, CL_MEM_READ_WRITE, 64, 0));
        if shared.is_null() {
            return assert_eq!(get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_SVM_CAPABILITIES)), 0);
        }
        let copy = |to, from| ok!(clEnqueueSVMMemcpy(s.queue, CL_TRUE, to, from, 64, 0, null(), null_mut()));
        copy(shared, model.as_ptr().cast());
        ok!(clSetKernelArgSVMPointer(kernel, 0, shared.wrapping_byte_add(12)));
        ok!(clSetKernelArgSVMPointer(kernel, 1, shared));
        set(kernel, 2, &9u32);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        let mut got = [0u32; 16];
        copy(got.as_mut_ptr().cast(), shared);
        sums_on_host(&mut model, 3, 0, 9);
        assert_eq!(got[..], model);
    });
}

/// Each work-item passes all that it knows of its place through a local argument.
const PLACES: &str = "kernel void k(global uint *out, local uint *own) {
    uint place = get_work_dim();
    for (int d = 0; d < 3; d++) {
        place = place * 31 + get_local_id(d);
        place = place * 31 + get_local_size(d);
        place = place * 31 + get_enqueued_local_size(d);
        place = place * 31 + get_group_id(d);
        place = place * 31 + get_num_groups(d);
        place = place * 31 + get_global_id(d);
    }
    own[get_local_linear_id()] = place;
    atomic_add(&out[get_global_linear_id()], own[get_local_linear_id()]);
}";

fn check_places(s: &Session, kernel: cl_kernel, offset: [usize; 3], global: [usize; 3], local: [usize; 3]) {
    let out = s.buffer(&vec![0u32; global.iter().product()]);
    set(kernel, 0, &out);
    ok!(clSetKernelArg(kernel, 1, 4 * local.iter().product::<usize>(), null()));
    ok!(clEnqueueNDRangeKernel(
        s.queue,
        kernel,
        3,
        offset.as_ptr(),
        global.as_ptr(),
        local.as_ptr(),
        0,
        null(),
        null_mut()
    ));
    for (at, got) in s.read::<u32>(out).into_iter().enumerate() {
        let ids = [at % global[0], at / global[0] % global[1], at / global[0] / global[1]];
        let facts = (0..3).flat_map(|d| {
            let (group, size) = (ids[d] / local[d], local[d]);
            [
                ids[d] % size,
                size.min(global[d] - group * size),
                size,
                group,
                global[d].div_ceil(size),
                offset[d] + ids[d],
            ]
        });
        let expected = facts.fold(3u32, |place, fact| place.wrapping_mul(31).wrapping_add(fact as u32));
        assert_eq!(got, expected, "{ids:?} of {global:?} in groups of {local:?}");
    }
    ok!(clReleaseMemObject(out));
}

#[test]
fn new_local_sizes_share_a_pipeline_until_one_is_used_often() {
    if is_child() {
        return run_child(|| {
            let (s, mut random) = (Session::new(), Random(1));
            let kernel = s.kernel(PLACES, "-cl-std=CL3.0");
            (1..=3).for_each(|size| check_places(&s, kernel, [0; 3], [6, 1, 1], [size, 1, 1]));
            for _ in 0..60 {
                let local = [9, 7, 4].map(|most| 1 + random.below(most));
                check_places(
                    &s,
                    kernel,
                    [50; 3].map(|most| random.below(most)),
                    local.map(|size| 1 + random.below(3 * size)),
                    local,
                );
            }
            let launches = std::env::var("LAUNCHES").unwrap().parse().unwrap();
            (0..launches).for_each(|_| check_places(&s, kernel, [0; 3], [22, 1, 1], [11, 1, 1]));
        });
    }
    let trace = tempfile::NamedTempFile::new().unwrap();
    for (launches, pipelines) in [("8", 5), ("30", 6)] {
        rerun(&[("CLINKER_CACHE", "0"), ("CLINKER_TRACE", trace.path().to_str().unwrap()), ("LAUNCHES", launches)]);
        assert_eq!(std::fs::read_to_string(&trace).unwrap().matches("\"pipeline k\"").count(), pipelines);
    }
}
