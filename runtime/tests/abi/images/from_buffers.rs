//! Images of every type over a buffer, and what they require of it.

use super::*;

fn requirement(
    s: &Session,
    shape: Option<&cl_image_desc>,
    name: cl_image_requirements_info_ext,
) -> Result<Vec<u8>, cl_int> {
    answer(|capacity, value, size| {
        extension!(clGetImageRequirementsInfoEXT(s.context, NONE, 0u64, &WORDS, shape, name, capacity, value, size))
    })
}

#[test]
fn kernels_and_commands_reach_the_buffer_at_its_pitches() {
    // The size, the pitches, and the words from one texel to the next along each axis.
    let cases = [
        (LINE, [5, 1, 1], [0, 0], [1, 0, 0]),
        (LINES, [5, 3, 1], [24, 48], [1, 12, 0]),
        (PLANES, [5, 3, 2], [28, 112], [1, 7, 28]),
        (VOLUME, [5, 3, 2], [24, 0], [1, 6, 18]),
    ];
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        for (kind, size, [image_row_pitch, image_slice_pitch], steps) in cases {
            let shape = cl_image_desc { image_row_pitch, image_slice_pitch, ..description(kind, size) };
            let len: usize =
                bytemuck::pod_read_unaligned(&requirement(s, Some(&shape), CL_IMAGE_REQUIREMENTS_SIZE_EXT).unwrap());
            let mut words: Vec<u32> = (0..(s.alignment() + len) as u32 / 4).collect();
            let whole = s.buffer(&words);
            let over = |len| {
                let buffer = sub_buffer(whole, 0, s.alignment(), len).unwrap();
                s.try_image(0, WORDS, cl_image_desc { buffer, ..shape }, null_mut())
            };
            assert_eq!(over(len - 4), Err(CL_INVALID_IMAGE_SIZE));
            let (image, (name, lanes)) = (over(len).unwrap(), spelling(kind));
            let source = format!(
                "kernel void k(read_write {name} image) {{
                    int4 p = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
                    write_imageui(image, p.{lanes}, read_imageui(image, p.{lanes}) * 2 + 1000);
                }}"
            );
            let (kernel, other) = (s.kernel(&source, "-cl-std=CL3.0"), s.other_queue(0));
            set(kernel, 0, &image);
            assert_eq!(launch(other, kernel, &size, None), CL_SUCCESS);
            ok!(clFinish(other));
            let place = |[x, y, z]: [usize; 3]| s.alignment() / 4 + x * steps[0] + y * steps[1] + z * steps[2];
            positions(size).map(place).for_each(|at| words[at] = words[at] * 2 + 1000);
            assert_eq!(s.read::<u32>(whole), words, "{name}");
            assert!(s.read_image::<u32>(image, size).into_iter().eq(positions(size).map(|at| words[place(at)])));
        }
    });
}

#[test]
fn the_largest_sizes_are_those_that_can_be_created() {
    in_modes(&[PLAIN], |s| {
        let cases = [
            (PLANE, 0, CL_IMAGE_REQUIREMENTS_MAX_WIDTH_EXT),
            (VOLUME, 1, CL_IMAGE_REQUIREMENTS_MAX_HEIGHT_EXT),
            (VOLUME, 2, CL_IMAGE_REQUIREMENTS_MAX_DEPTH_EXT),
            (LINES, 1, CL_IMAGE_REQUIREMENTS_MAX_ARRAY_SIZE_EXT),
        ];
        for (kind, axis, name) in cases {
            let ask =
                |shape| requirement(s, shape, name).map(|bytes| bytemuck::pod_read_unaligned::<u32>(&bytes) as usize);
            let (open, line_buffer) = (description(kind, [0; 3]), description(LINE_BUFFER, [1; 3]));
            let most = ask(Some(&open)).unwrap();
            let create = |side| {
                let size = std::array::from_fn(|other| if other == axis { side } else { 1 });
                s.try_image(0, WORDS, description(kind, size), null_mut()).err()
            };
            assert_eq!([create(most), create(most + 1)], [None, Some(CL_INVALID_IMAGE_SIZE)]);
            assert!(ask(None).unwrap() <= most);
            assert_eq!(ask(Some(&line_buffer)).err(), (axis > 0).then_some(CL_INVALID_IMAGE_DESCRIPTOR));
        }
        assert_eq!(
            requirement(s, None, CL_IMAGE_REQUIREMENTS_ROW_PITCH_ALIGNMENT_EXT),
            Ok(4usize.to_ne_bytes().into())
        );
        assert_eq!(requirement(s, None, CL_IMAGE_REQUIREMENTS_SIZE_EXT), Err(CL_INVALID_VALUE));
    });
}
