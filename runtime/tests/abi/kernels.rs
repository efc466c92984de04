//! Launches: ranges, arguments, printf and program-scope data.

use crate::harness::*;

#[test]
fn work_items_see_their_range() {
    // The masked device runs at most 7 groups per dispatch, so its launches are split.
    in_modes(&[PLAIN, MASKED], |s| {
        let source = "kernel void k(global ulong8 *out) {
            size_t at = get_global_linear_id();
            for (uint d = 0; d < 3; d++)
                out[3 * at + d] += (ulong8)(get_global_id(d), get_group_id(d), get_local_id(d), get_local_size(d),
                                            get_enqueued_local_size(d), get_num_groups(d), get_global_size(d), get_work_dim());
        }";
        let kernel = s.kernel(source, "-cl-std=CL3.0");
        for (dimensions, offset, global, local) in [
            (1, [0, 0, 0], [64, 1, 1], [16, 1, 1]),
            (1, [1 << 40, 0, 0], [1003, 1, 1], [16, 1, 1]),
            (2, [0, 0, 0], [1, 70_000, 1], [1, 1, 1]),
            (3, [5, 6, 7], [33, 5, 18], [4, 2, 2]),
            (3, [0, 0, 0], [3, 3, 3], [2, 4, 2]),
        ] {
            let [offset, global, local]: [[usize; 3]; 3] = [offset, global, local];
            let items: usize = global.iter().product();
            let out = s.buffer(&vec![[0usize; 8]; 3 * items]);
            set(kernel, 0, &out);
            ok!(clEnqueueNDRangeKernel(
                s.queue,
                kernel,
                dimensions,
                offset.as_ptr(),
                global.as_ptr(),
                local.as_ptr(),
                0,
                null(),
                null_mut()
            ));
            for (at, got) in s.read::<[usize; 8]>(out).into_iter().enumerate() {
                let (item, d) = (at / 3, at % 3);
                let id = item / global[..d].iter().product::<usize>() % global[d];
                let (group, groups) = (id / local[d], global[d].div_ceil(local[d]));
                let size = local[d].min(global[d] - group * local[d]);
                let expected =
                    [offset[d] + id, group, id % local[d], size, local[d], groups, global[d], dimensions as usize];
                assert_eq!(got, expected, "{global:?}, item {item}, dimension {d}");
            }
        }
    });
}

#[test]
fn the_default_local_size_is_the_suggested_one() {
    in_modes(&[PLAIN], |s| {
        let kernel = s.kernel("kernel void k(global uint *p) { p[get_global_id(0)] = get_local_size(0); }", "");
        for global in [1, 97, 4096, 10_007, 300_000] {
            let (out, mut suggested) = (s.buffer(&vec![0u32; global]), 0);
            set(kernel, 0, &out);
            ok!(clGetKernelSuggestedLocalWorkSize(s.queue, kernel, 1, null(), &global, &mut suggested));
            assert_eq!(launch(s.queue, kernel, &[global], None), CL_SUCCESS);
            assert!(s.read::<u32>(out) == vec![suggested as u32; global] && global % suggested == 0);
        }
    });
}

#[test]
fn large_arguments_are_taken_at_the_enqueue() {
    in_modes(&[PLAIN, MASKED], |s| {
        let source = "typedef struct { uint v[900]; } Big;
            kernel void k(char c, global uint *sums, Big big, global uint *nothing) {
                sums[get_global_id(0)] += big.v[0] + big.v[899] * c + (nothing != 0);
            }";
        let (kernel, sums) = (s.kernel(source, ""), s.buffer(&[0u32; 16]));
        set(kernel, 0, &2i8);
        set(kernel, 1, &sums);
        ok!(clSetKernelArg(kernel, 3, 8, null()));
        // More launches than the parameter ring holds.
        for value in 1..=1500u32 {
            set(kernel, 2, &[value; 900]);
            assert_eq!(launch(s.queue, kernel, &[16], Some(&[2])), CL_SUCCESS);
        }
        let twin = create!(clCloneKernel(kernel)).unwrap();
        set(kernel, 0, &0i8);
        assert_eq!(launch(s.queue, twin, &[16], Some(&[2])), CL_SUCCESS);
        assert_eq!(s.read::<u32>(sums), [3 * (1500 * 1501 / 2 + 1500); 16]);
    });
}

#[test]
fn launches_that_get_only_part_of_their_ring_memory_give_it_back() {
    in_modes(&[&[("CLINKER_VALIDATE", "0")]], |s| {
        let head = "typedef struct { uint v[1000]; } Big; kernel void k(global uint *p, Big big)";
        let slow = s.kernel(&format!("{head} {{ for (uint i = 0; i < big.v[0]; i++) atomic_inc(p); }}"), "");
        let printing = s.kernel(&format!("{head} {{ if (big.v[0]) printf(\"never\"); atomic_inc(p); }}"), "");
        let (count, gates) = (s.buffer(&[0u32]), [s.user_event(), s.user_event()]);
        for (kernel, rounds) in [(slow, 5000u32), (printing, 0)] {
            set(kernel, 0, &count);
            set(kernel, 1, &[rounds; 1000]);
        }
        // The slow launches just fill the parameter ring. Each of the others then gets printf memory and nothing else.
        let (queue, size) = (s.other_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), 1);
        for (kernel, launches, gate) in [(slow, 1024, gates[0]), (printing, 12, gates[1])] {
            for _ in 0..launches {
                ok!(clEnqueueNDRangeKernel(queue, kernel, 1, null(), &size, &size, 1, &gate, null_mut()));
            }
        }
        gates.into_iter().for_each(|gate| ok!(clSetUserEventStatus(gate, CL_COMPLETE)));
        ok!(clFinish(queue));
        assert_eq!(s.read::<u32>(count), [1024 * 5000 + 12]);
    });
}

#[test]
fn local_arguments_get_separate_memory() {
    in_modes(&[PLAIN, MASKED], |s| {
        let source = "kernel void k(global uint *out, local uchar *a, local uint4 *b) {
            local uint own[64];
            uint i = get_local_id(0), other = get_local_size(0) - 1 - i;
            own[i] = i << 16; a[i] = i; b[i] = i << 8;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[i] = own[other] + a[other] + b[other].w;
        }";
        let kernel = s.kernel(source, "");
        for items in [3, 64, 17] {
            let out = s.buffer(&vec![0u32; items]);
            set(kernel, 0, &out);
            ok!(clSetKernelArg(kernel, 1, items, null()));
            ok!(clSetKernelArg(kernel, 2, 16 * items, null()));
            assert_eq!(launch(s.queue, kernel, &[items], Some(&[items])), CL_SUCCESS);
            assert_eq!(s.read::<u32>(out), (0..items as u32).rev().map(|other| other * 0x01_0101).collect::<Vec<_>>());
        }
    });
}

#[test]
fn program_scope_pointers_are_relocated_on_each_device() {
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        let source = "constant uint low[] = {1, 2}, high[] = {30, 40};
            constant uint *constant rows[] = {high + 1, low};
            kernel void k(global uint *p) { p[get_global_id(0)] += *rows[get_global_id(0)]; }";
        let (kernel, out) = (s.kernel(source, ""), s.buffer(&[0u32; 2]));
        set(kernel, 0, &out);
        for queue in [s.queue, s.other_queue(0)] {
            assert_eq!(launch(queue, kernel, &[2], None), CL_SUCCESS);
            ok!(clFinish(queue));
        }
        assert_eq!(s.read::<u32>(out), [80, 2]);
    });
}

#[test]
fn printf_is_flushed_in_order_and_survives_overflow() {
    if !is_child() {
        let expected: String = (0..20).map(|n| format!("{n:3} ab 0.50,1.00,{n}.00\n{:#x}\n", n + 1)).collect();
        for mode in [PLAIN, DISCRETE] {
            let output = rerun(mode);
            assert!(output.contains(&format!("{expected}done\n")), "{}", &output[..output.len().min(2000)]);
            let lines = output.lines().filter(|line| *line == "flood").count();
            assert!((200_000..400_000).contains(&lines), "{lines}");
        }
        return;
    }
    let s = Session::new();
    let source = r#"kernel void k(int n) { printf("%3d %s %.2v3hlf\n", n, "ab", (float3)(0.5f, 1, n)); printf("%#lx\n", n + 1L); }"#;
    let kernel = s.kernel(source, "");
    for n in 0..20 {
        set(kernel, 0, &n);
        ok!(clEnqueueTask(s.queue, kernel, 0, null(), null_mut()));
    }
    ok!(clFinish(s.queue));
    println!("done");
    assert_eq!(
        launch(s.queue, s.kernel(r#"kernel void k() { printf("flood\n"); }"#, ""), &[400_000], None),
        CL_SUCCESS
    );
    ok!(clFinish(s.queue));
}

#[test]
fn threads_share_a_queue() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (original, queue) = (s.kernel("kernel void k(global uint *p) { *p = *p * 3 + 1; }", ""), s.queue as usize);
        let work: Vec<_> =
            (0..8).map(|_| (create!(clCloneKernel(original)).unwrap() as usize, s.buffer(&[0u32]) as usize)).collect();
        std::thread::scope(|scope| {
            for (kernel, buffer) in work {
                scope.spawn(move || {
                    let (queue, mut expected, mut got) = (queue as cl_command_queue, 0u32, 0u32);
                    set(kernel as cl_kernel, 0, &buffer);
                    for round in 1..=300 {
                        assert_eq!(launch(queue, kernel as cl_kernel, &[1], None), CL_SUCCESS);
                        expected = expected.wrapping_mul(3).wrapping_add(1);
                        if round % 10 == 0 {
                            ok!(clEnqueueReadBuffer(
                                queue,
                                buffer as cl_mem,
                                CL_TRUE,
                                0,
                                4,
                                (&raw mut got).cast(),
                                0,
                                null(),
                                null_mut()
                            ));
                            assert_eq!(got, expected);
                        }
                    }
                });
            }
        });
    });
}

/// The runtime may round such a range up to whole work-groups, but only if the kernel cannot tell.
#[test]
fn an_awkward_range_without_a_local_size_runs_each_item_once() {
    in_modes(&[PLAIN, MASKED], |s| {
        let count = "atomic_add(p + get_global_id(0) + get_global_size(0) * (get_global_id(1) + get_global_size(1) * get_global_id(2)), 1";
        let divides = "+ (get_num_groups(0) * get_local_size(0) != get_global_size(0))";
        for extra in ["", divides] {
            let kernel = s.kernel(&format!("kernel void k(global uint *p) {{ {count} {extra}); }}"), "");
            for global in [[7, 1, 1], [10_007, 1, 1], [3, 5, 7], [131, 67, 1], [1, 1, 5003], [3, 701, 5]] {
                let items: usize = global.iter().product();
                let buffer = s.buffer(&vec![0u32; 4 * items + 1024]);
                set(kernel, 0, &buffer);
                assert_eq!(launch(s.queue, kernel, &global, None), CL_SUCCESS);
                let once = |(at, &visits): (usize, &u32)| visits == u32::from(at < items);
                assert!(s.read::<u32>(buffer).iter().enumerate().all(once), "{global:?} {extra}");
            }
        }
    });
}

/// Not among the cases, which also run without the float controls that oblige a driver to keep the sign.
#[test]
fn a_chosen_zero_keeps_its_sign_through_a_constant_bound() {
    let s = Session::new();
    let source = "kernel void k(global volatile float *p) {
        float a = p[0], b = p[1], c = p[3];
        float2 v = p[2];
        for (int i = 0; i < 2; i++) c = c == 0 ? 0.0f : c;
        p[0] = fmin(2.0f, a == 0 ? 0.0f : a);
        p[1] = fmax(b < 0 ? -b : b, -2.0f);
        p[2] = clamp(v == 0 ? (float2)0 : v, -2.0f, 2.0f).x;
        p[3] = fmin(c, 2.0f);
    }";
    let (kernel, values) = (s.kernel(source, ""), s.buffer(&[-0.0f32; 4]));
    set(kernel, 0, &values);
    assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
    assert_eq!(s.read::<u32>(values), [0.0, -0.0, 0.0, 0.0].map(f32::to_bits));
}
