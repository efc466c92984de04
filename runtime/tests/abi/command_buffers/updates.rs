//! Mutable dispatch.

use bytemuck::bytes_of;

use super::{ADD, Change, Commands, Setting, adder};
use crate::harness::*;
use crate::images::{PLANE, WORDS};
use crate::svm::Shared;

#[test]
fn every_kind_of_argument_can_change() {
    in_modes(&[PLAIN, MASKED], |s| {
        let kernel = s.kernel(
            "kernel void k(global uint *out, global uint *in, local uint *scratch, uint last, read_only image2d_t image,
                           sampler_t sampler, global ulong *link) {
                scratch[last] = last;
                barrier(CLK_LOCAL_MEM_FENCE);
                vstore4((uint4)(in ? *in : 404, scratch[last], read_imageui(image, sampler, (int2)(-1, 0)).x,
                                *(global uint *)*link), 0, out);
            }",
            "",
        );
        let (commands, out) = (Commands::mutable(s.queue), s.buffer(&[0u32; 4]));
        let command = commands.launch(kernel, [1, 1]);
        assert_eq!(commands.finalise().state(), CL_COMMAND_BUFFER_STATE_FINALIZED_KHR);
        commands.set(command, 0, &out);
        assert_eq!(commands.try_enqueue(), CL_INVALID_OPERATION);
        for (given, last, texel, addressing, expected) in [
            (Some(11u32), 0u32, 21u32, CL_ADDRESS_CLAMP_TO_EDGE, [11, 0, 21]),
            (None, 4000, 22, CL_ADDRESS_CLAMP, [404, 4000, 0]),
            (Some(13), 1, 23, CL_ADDRESS_CLAMP_TO_EDGE, [13, 1, 23]),
        ] {
            let (input, image) =
                (given.map_or(NONE, |word| s.buffer(&[word])), s.image(PLANE, WORDS, [1; 3], &[texel]));
            let sampler = create!(clCreateSampler(s.context, CL_FALSE, addressing, CL_FILTER_NEAREST)).unwrap();
            let [link, target] = [2, 1].map(|words| Shared::new(s, 0, words));
            link.write(bytemuck::cast_slice(&[target.start.addr()]));
            target.write(&[texel + 50]);
            let scratch = Setting(2, 4 * last as usize + 4, null());
            let change = Change {
                arguments: &[
                    Setting::of(1, &input),
                    scratch,
                    Setting::of(3, &last),
                    Setting::of(4, &image),
                    Setting::of(5, &sampler),
                ],
                svm: &[Setting(6, 0, link.start.cast())],
                execution: &[Setting::of(CL_KERNEL_EXEC_INFO_SVM_PTRS, &target.start)],
                ..Change::default()
            };
            assert_eq!(commands.update(&[(command, change)]), CL_SUCCESS);
            [input, image]
                .into_iter()
                .filter(|object| !object.is_null())
                .for_each(|object| ok!(clReleaseMemObject(object)));
            ok!(clReleaseSampler(sampler));
            commands.set(command, 0, &out);
            commands.enqueue();
            assert_eq!(s.read::<u32>(out), [&expected[..], &[texel + 50]].concat());
        }
    });
}

#[test]
fn the_range_can_change() {
    in_modes(&[PLAIN, MASKED], |s| {
        let kernel = s.kernel("kernel void k(global uint *p) { p[get_global_id(0)] += get_local_size(0); }", "");
        let (commands, buffer) = (Commands::mutable(s.queue), s.buffer(&[0u32; 40]));
        set(kernel, 0, &buffer);
        let (command, mut model) = (commands.launch(kernel, [4, 2]), [0; 40]);
        let query = |name: u32| {
            answer(|capacity, value, size| extension!(clGetMutableCommandInfoKHR(command, name, capacity, value, size)))
                .unwrap()
        };
        commands.finalise();
        let mut range = [0, 4, 2];
        for given in [
            [Some(3), None, None],
            [None, Some(32), None],
            [None, None, Some(8)],
            [None, Some(0), None],
            [Some(0), Some(5), Some(5)],
        ] {
            let [offset, global, local] = given.each_ref().map(Option::as_ref);
            assert_eq!(
                commands.update(&[(command, Change { offset, global, local, ..Change::default() })]),
                CL_SUCCESS
            );
            commands.enqueue();
            range = std::array::from_fn(|at| given[at].unwrap_or(range[at]));
            model[range[0]..][..range[1]].iter_mut().for_each(|word| *word += range[2] as u32);
            let names = [
                CL_MUTABLE_DISPATCH_GLOBAL_WORK_OFFSET_KHR,
                CL_MUTABLE_DISPATCH_GLOBAL_WORK_SIZE_KHR,
                CL_MUTABLE_DISPATCH_LOCAL_WORK_SIZE_KHR,
            ];
            assert_eq!(names.map(query).concat(), bytes_of(&range));
        }
        assert_eq!(s.read::<u32>(buffer), model);
        for (name, expected) in [
            (CL_MUTABLE_COMMAND_COMMAND_QUEUE_KHR, bytes_of(&s.queue.addr())),
            (CL_MUTABLE_COMMAND_COMMAND_BUFFER_KHR, bytes_of(&commands.0.addr())),
            (CL_MUTABLE_COMMAND_COMMAND_TYPE_KHR, bytes_of(&CL_COMMAND_NDRANGE_KERNEL)),
            (CL_MUTABLE_COMMAND_PROPERTIES_ARRAY_KHR, bytes_of(&0u64)),
            (CL_MUTABLE_DISPATCH_KERNEL_KHR, bytes_of(&kernel.addr())),
            (CL_MUTABLE_DISPATCH_DIMENSIONS_KHR, bytes_of(&1u32)),
        ] {
            assert_eq!(query(name), expected, "{name:#x}");
        }
    });
}

#[test]
fn an_update_leaves_earlier_submissions_alone() {
    in_modes(&[PLAIN, DISCRETE], |s| {
        let (commands, buffers, gate) =
            (Commands::mutable(s.queue), [(); 3].map(|()| s.buffer(&[0u32])), s.user_event());
        let command = commands.launch(adder(s, buffers[0], 1), [1, 1]);
        let queue = create!(clCreateCommandQueue(s.context, s.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)).unwrap();
        let held = commands.finalise().enqueue_on(queue, &[gate]);
        for (buffer, amount) in [(buffers[1], 20u32), (buffers[2], 300)] {
            commands.set(command, 0, &buffer);
            commands.set(command, 1, &amount);
            ok!(clWaitForEvents(1, &commands.enqueue_on(queue, &[])));
        }
        commands.release();
        assert_eq!(status(held), CL_QUEUED);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        ok!(clFinish(queue));
        assert_eq!(buffers.map(|buffer| s.read::<u32>(buffer)[0]), [1, 20, 300]);
    });
}

#[test]
fn a_refused_update_changes_nothing() {
    in_modes(&[PLAIN], |s| {
        let (buffer, [commands, other]) = (s.buffer(&[0u32; 8]), [(); 2].map(|()| Commands::mutable(s.queue)));
        let (kernel, fields) = (adder(s, buffer, 1), CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR);
        let only_offset = [fields, CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR, 0];
        assert_eq!(commands.try_launch(kernel, [4, 2], &[fields, 1 << 9, 0]), Err(CL_INVALID_VALUE));
        assert_eq!(commands.try_launch(s.kernel(ADD, ""), [4, 2], &only_offset), Err(CL_INVALID_KERNEL_ARGS));
        let [first, free, foreign] = [commands, commands, other].map(|commands| commands.launch(kernel, [4, 2]));
        let fixed = commands.try_launch(kernel, [4, 2], &only_offset).unwrap();
        let (amount, wrong_size, none) = ([Setting::of(1, &100u32)], [Setting::of(1, &1u8)], Change::default);
        assert_eq!(commands.update(&[(first, none())]), CL_INVALID_OPERATION);
        commands.finalise();
        for (command, change, code) in [
            (foreign, none(), CL_INVALID_MUTABLE_COMMAND_KHR),
            (kernel, none(), CL_INVALID_MUTABLE_COMMAND_KHR),
            (fixed, Change { arguments: &amount, ..none() }, CL_INVALID_OPERATION),
            (fixed, Change { global: Some(&8), ..none() }, CL_INVALID_OPERATION),
            (free, Change { arguments: &wrong_size, ..none() }, CL_INVALID_ARG_SIZE),
            (free, Change { dimensions: 2, ..none() }, CL_INVALID_OPERATION),
            (free, Change { global: Some(&5), ..none() }, CL_INVALID_OPERATION),
            (free, Change { global: Some(&(1 << 20)), local: Some(&(1 << 20)), ..none() }, CL_INVALID_WORK_ITEM_SIZE),
        ] {
            assert_eq!(commands.update(&[(first, Change { arguments: &amount, ..none() }), (command, change)]), code);
        }
        assert_eq!(commands.update(&[(fixed, Change { offset: Some(&4), ..none() }), (first, none())]), CL_SUCCESS);
        commands.enqueue();
        assert_eq!(s.read::<u32>(buffer), [2, 2, 2, 2, 1, 1, 1, 1]);
    });
}
