//! Every sampler on every shape, against the formulas of the OpenCL C specification.

use super::*;

#[derive(Clone, Copy, Debug)]
struct Modes {
    normalised: bool,
    addressing: cl_addressing_mode,
    linear: bool,
}

fn all_modes() -> impl Iterator<Item = Modes> {
    let addressings = [CL_ADDRESS_CLAMP_TO_EDGE, CL_ADDRESS_CLAMP, CL_ADDRESS_REPEAT, CL_ADDRESS_MIRRORED_REPEAT];
    let modes =
        move |at: usize| Modes { normalised: at & 1 != 0, linear: at & 2 != 0, addressing: addressings[at / 4] };
    (0..16).map(modes).filter(|modes| modes.normalised || modes.addressing < CL_ADDRESS_REPEAT)
}

/// The texels along one axis that count, with their weights. `None` is the border.
fn taps(modes: Modes, coordinate: f32, size: usize) -> [(Option<usize>, f32); 2] {
    let (along, size) = (if modes.normalised { coordinate * size as f32 } else { coordinate }, size as i32);
    let address = |index: i32| match modes.addressing {
        CL_ADDRESS_CLAMP => (0..size).contains(&index).then_some(index),
        CL_ADDRESS_REPEAT => Some(index.rem_euclid(size)),
        CL_ADDRESS_MIRRORED_REPEAT => Some(index.rem_euclid(2 * size).min(2 * size - 1 - index.rem_euclid(2 * size))),
        _ => Some(index.clamp(0, size - 1)),
    };
    let start = if modes.linear { along - 0.5 } else { along.floor() };
    let (first, weight) = (start.floor() as i32, start - start.floor());
    [(first, 1.0 - weight), (first + 1, weight)].map(|(index, weight)| (address(index).map(|at| at as usize), weight))
}

fn check_shape(s: &Session, kind: cl_mem_object_type, size: [usize; 3], spatial: usize) {
    let ((name, lanes), mut random) = (spelling(kind), Random(kind.into()));
    let texels: Vec<f32> = positions(size).map(|_| random.below(1000) as f32 / 1000.0).collect();
    let image = s.image(kind, [CL_R, CL_FLOAT], size, &texels);
    let names = ["CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"];
    let literal = |(at, modes): (usize, Modes)| {
        let bits = format!(
            "CLK_NORMALIZED_COORDS_{} | CLK_ADDRESS_{} | CLK_FILTER_{}",
            modes.normalised.to_string().to_uppercase(),
            names[(modes.addressing - CL_ADDRESS_CLAMP_TO_EDGE) as usize],
            if modes.linear { "LINEAR" } else { "NEAREST" }
        );
        format!("if (which == {at}) {{ const sampler_t own = {bits}; at->y = read_imagef(image, own, p.{lanes}).x; }}")
    };
    let source = format!(
        "kernel void k(read_only {name} image, sampler_t given, int which, global float4 *at) {{
            at += get_global_id(0);
            float4 p = *at;
            at->x = read_imagef(image, given, p.{lanes}).x;
            {}
        }}",
        all_modes().enumerate().map(literal).collect::<String>()
    );
    let kernel = s.kernel(&source, "");
    set(kernel, 0, &image);
    for (which, modes) in all_modes().enumerate() {
        let filter = if modes.linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let sampler = create!(clCreateSampler(s.context, modes.normalised.into(), modes.addressing, filter)).unwrap();
        // From one image before to one after, and never on the edge between two texels.
        let mut coordinate = |axis: usize| {
            let Some(&side) = size.get(axis) else { return 0.0 };
            let texels = (random.below(24 * side) as f32 + 0.5) / 8.0 - side as f32;
            if modes.normalised && axis < spatial { texels / side as f32 } else { texels }
        };
        let points: Vec<[f32; 4]> = (0..256).map(|_| std::array::from_fn(&mut coordinate)).collect();
        let results = s.buffer(&points);
        set(kernel, 1, &sampler);
        set(kernel, 2, &(which as u32));
        set(kernel, 3, &results);
        assert_eq!(launch(s.queue, kernel, &[points.len()], None), CL_SUCCESS);
        ok!(clReleaseSampler(sampler));
        for (point, [given, own, ..]) in points.iter().zip(s.read::<[f32; 4]>(results)) {
            let axes: [_; 3] = std::array::from_fn(|axis| match axis < spatial {
                true => taps(modes, point[axis], size[axis]),
                false => [(Some((point[axis].round_ties_even() as usize).min(size[axis] - 1)), 1.0), (None, 0.0)],
            });
            let corner = |[x, y, z]: [usize; 3]| {
                let [(x, a), (y, b), (z, c)] = [axes[0][x], axes[1][y], axes[2][z]];
                Some(texels[(z? * size[1] + y?) * size[0] + x?] * a * b * c)
            };
            let expected: f32 = positions([2; 3]).filter_map(corner).sum();
            // Hardware has 8 bits for the weight along each axis.
            let near = |got: f32| (got - expected).abs() <= if modes.linear { 0.012 } else { 0.0 };
            assert!(near(given) && near(own), "{name} {modes:?} at {point:?}: {given} and {own}, not {expected}");
        }
    }
}

#[test]
fn samplers_follow_the_specification() {
    in_modes(&[PLAIN, MASKED], |s| {
        let shapes = [
            (LINE, [7, 1, 1], 1),
            (LINES, [5, 3, 1], 1),
            (PLANE, [7, 5, 1], 2),
            (PLANES, [6, 5, 3], 2),
            (VOLUME, [5, 3, 7], 3),
        ];
        shapes.into_iter().for_each(|(kind, size, spatial)| check_shape(s, kind, size, spatial));
    });
}

#[test]
fn a_sampler_reports_how_it_was_made() {
    in_modes(&[PLAIN], |s| {
        let list = [CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0].map(u64::from);
        let sampler = create!(clCreateSamplerWithProperties(s.context, list.as_ptr())).unwrap();
        let names = [CL_SAMPLER_NORMALIZED_COORDS, CL_SAMPLER_ADDRESSING_MODE, CL_SAMPLER_FILTER_MODE];
        assert_eq!(
            names.map(|name| get!(u32, clGetSamplerInfo(sampler, name))),
            [CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR]
        );
        assert_eq!(get!([u64; 3], clGetSamplerInfo(sampler, CL_SAMPLER_PROPERTIES)), list);
    });
}

/// One kernel goes back and forth between formats that the hardware filters and those that the shader does.
#[test]
fn linear_filtering_keeps_within_a_step_of_the_format() {
    in_modes(&[PLAIN], |s| {
        let source = "kernel void k(read_only image2d_t image, global float *out) {
            const sampler_t linear = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_LINEAR;
            out[get_global_id(0)] = read_imagef(image, linear, (float2)(0.5f + get_global_id(0) / 97.0f, 0.5f)).x;
        }";
        let (kernel, out, size) = (s.kernel(source, ""), s.buffer(&[0f32; 97]), [2, 1, 1]);
        set(kernel, 1, &out);
        let signed = (s.image(PLANE, [CL_R, CL_SNORM_INT16], size, &[-32767i16, 32767]), -1.0, 1.0 / 32767.0);
        let float = (s.image(PLANE, [CL_R, CL_FLOAT], size, &[0f32, 1.0]), 0.0, 1.0 / 255.0);
        let bytes = (s.image(PLANE, [CL_R, CL_UNORM_INT8], size, &[0u8, 255]), 0.0, 1.0 / 255.0);
        for (image, low, step) in [float, signed, float, bytes, signed] {
            set(kernel, 0, &image);
            assert_eq!(launch(s.queue, kernel, &[97], None), CL_SUCCESS);
            for (at, got) in s.read::<f32>(out).into_iter().enumerate() {
                let expected = low + (1.0 - low) * at as f32 / 97.0;
                assert!((got - expected).abs() <= step, "{got} is not {expected}");
            }
        }
    });
}
