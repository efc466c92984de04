//! Every listed format, as kernels and fills see it.

use super::*;

const NAMED_FORMATS: Mode = &[("CLINKER_MASK_FEATURES", "writes_without_format")];

/// For each lane in memory, the channel that it holds.
fn stored_channels(order: cl_channel_order) -> &'static [usize] {
    #[allow(non_upper_case_globals, reason = "OpenCL's spelling")]
    match order {
        CL_R | CL_DEPTH | CL_LUMINANCE | CL_INTENSITY => &[0],
        CL_A => &[3],
        CL_RG => &[0, 1],
        CL_RA => &[0, 3],
        CL_RGB => &[2, 1, 0],
        CL_RGBA | CL_sRGBA => &[0, 1, 2, 3],
        CL_BGRA | CL_sBGRA => &[2, 1, 0, 3],
        CL_ARGB => &[3, 0, 1, 2],
        CL_ABGR => &[3, 2, 1, 0],
        _ => panic!("unknown order {order:#x}"),
    }
}

/// The suffix of the built-ins for a channel type, and the bits of each lane from the lowest.
fn traits(channel_type: cl_channel_type) -> (&'static str, [u32; 4]) {
    match channel_type {
        CL_UNORM_INT_101010 => ("f", [10; 4]),
        CL_UNORM_INT8 | CL_SNORM_INT8 => ("f", [8; 4]),
        CL_UNORM_INT16 | CL_SNORM_INT16 | CL_HALF_FLOAT => ("f", [16; 4]),
        CL_FLOAT => ("f", [32; 4]),
        CL_SIGNED_INT8..=CL_SIGNED_INT32 => ("i", [8 << (channel_type - CL_SIGNED_INT8); 4]),
        _ => ("ui", [8 << (channel_type - CL_UNSIGNED_INT8); 4]),
    }
}

/// What a kernel should read from `texel`, and how far apart the values of its coarsest lane are.
fn decode([order, channel_type]: Format, texel: &[u8]) -> ([f64; 4], f64) {
    let mut word = texel.iter().rfold(0u128, |word, &byte| word << 8 | u128::from(byte));
    let (mut colour, (suffix, widths)) = ([0.0, 0.0, 0.0, 1.0], traits(channel_type));
    for (&channel, bits) in stored_channels(order).iter().zip(widths) {
        let (raw, all) = (word as u32 & u32::MAX >> (32 - bits), f64::from(u32::MAX >> (32 - bits)));
        let signed = f64::from((raw << (32 - bits)) as i32 >> (32 - bits));
        word >>= bits;
        colour[channel] = match (channel_type, suffix) {
            (CL_FLOAT, _) => f32::from_bits(raw).into(),
            (CL_HALF_FLOAT, _) => half::f16::from_bits(raw as u16).into(),
            (CL_SNORM_INT8 | CL_SNORM_INT16, _) => signed / (all / 2.0).floor(),
            (_, "f") => f64::from(raw) / all,
            (_, "i") => signed,
            _ => raw.into(),
        };
    }
    let [first, .., alpha] = colour;
    let linear = |value: f64| ((value + 0.055) / 1.055).powf(2.4);
    let step = if suffix == "f" { 0.5f64.powi(widths[0].min(11) as i32 - 1) } else { 0.0 };
    #[allow(non_upper_case_globals, reason = "OpenCL's spelling")]
    match order {
        CL_LUMINANCE => ([first, first, first, 1.0], step),
        CL_INTENSITY => ([first; 4], step),
        CL_sRGBA | CL_sBGRA => ([linear(first), linear(colour[1]), linear(colour[2]), alpha], step),
        _ => (colour, step),
    }
}

/// A colour's bits, and its lanes once the format has saturated them.
fn colour_for(channel_type: cl_channel_type) -> ([u32; 4], [f64; 4]) {
    let (suffix, [bits, ..]) = traits(channel_type);
    let (floats, integers) = ([0.25f32, 0.5, 0.875, 0.125], [3, 70_000, -300, 100]);
    match suffix {
        "f" => (floats.map(f32::to_bits), floats.map(f64::from)),
        "i" => (
            integers.map(|lane| lane as u32),
            integers.map(|lane: i32| lane.clamp(i32::MIN >> (32 - bits), i32::MAX >> (32 - bits)).into()),
        ),
        _ => (integers.map(|lane| lane as u32), integers.map(|lane| (lane as u32).min(u32::MAX >> (32 - bits)).into())),
    }
}

fn assert_near(got: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    let near = got.iter().zip(expected).all(|(got, expected)| (got - expected).abs() <= tolerance);
    assert!(near, "{what:x?}: {got:?} is not {expected:?}");
}

fn check_formats(s: &Session, kind: cl_mem_object_type) {
    let ((name, lanes), size) = (spelling(kind), [2, 1, 1]);
    let kernels = |suffix: &'static str, lane: &str| {
        let border = format!("*++out = as_uint4(read_image{suffix}(image, border, (int2)(-1)));");
        let read = format!(
            "const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
            kernel void k(read_only {name} image, global uint4 *out) {{
                *out = as_uint4(read_image{suffix}(image, ((int4)(1, 0, 0, 0)).{lanes})); {}
            }}",
            if kind == PLANE { &border } else { "" }
        );
        let write = format!(
            "kernel void k(write_only {name} image, {lane}4 colour) {{ write_image{suffix}(image, ((int4)0).{lanes}, colour); }}"
        );
        (suffix, s.kernel(&read, ""), s.kernel(&write, ""))
    };
    let kernels = [kernels("f", "float"), kernels("i", "int"), kernels("ui", "uint")];
    let (writable, out) = (s.formats(CL_MEM_WRITE_ONLY, kind), s.buffer(&[0u32; 8]));
    for format @ [order, channel_type] in
        s.formats(CL_MEM_READ_ONLY, kind).into_iter().filter(|format| format[0] != CL_DEPTH)
    {
        let (suffix, read, write) = *kernels.iter().find(|row| row.0 == traits(channel_type).0).unwrap();
        let (image, (bits, colour)) = (s.image(kind, format, size, &[0u8; 32]), colour_for(channel_type));
        let at = [1, 0, 0];
        ok!(clEnqueueFillImage(
            s.queue,
            image,
            bits.as_ptr().cast(),
            at.as_ptr(),
            [1; 3].as_ptr(),
            0,
            null(),
            null_mut()
        ));
        if writable.contains(&format) {
            set(write, 0, &image);
            set(write, 1, &bits);
            assert_eq!(launch(s.queue, write, &[1], None), CL_SUCCESS);
        }
        set(read, 0, &image);
        set(read, 1, &out);
        assert_eq!(launch(s.queue, read, &[1], None), CL_SUCCESS);

        let bytes = s.read_image::<u8>(image, size);
        let (written, filled) = bytes.split_at(bytes.len() / 2);
        for texel in [filled].into_iter().chain(writable.contains(&format).then_some(written)) {
            let (held, step) = decode(format, texel);
            stored_channels(order)
                .iter()
                .for_each(|&channel| assert_near(&[held[channel]], &[colour[channel]], step, (format, texel)));
        }
        let number = |lane: u32| match suffix {
            "f" => f32::from_bits(lane).into(),
            "i" => (lane as i32).into(),
            _ => f64::from(lane),
        };
        let (seen, (held, step)): (Vec<f64>, _) =
            (s.read::<u32>(out).into_iter().map(number).collect(), decode(format, filled));
        assert_near(&seen[..4], &held, step / 2.0, format);
        let opaque = [CL_R, CL_RG, CL_RGB, CL_LUMINANCE].contains(&order);
        assert!(kind != PLANE || seen[4..] == [0.0, 0.0, 0.0, opaque.into()], "the border of {format:x?} is {seen:?}");
        ok!(clReleaseMemObject(image));
    }
}

#[test]
fn fills_writes_and_reads_agree_with_the_bytes() {
    in_modes(&[PLAIN, NAMED_FORMATS], |s| [PLANE, LINE_BUFFER].into_iter().for_each(|kind| check_formats(s, kind)));
}

#[test]
fn the_required_formats_are_listed() {
    in_modes(&[PLAIN], |s| {
        for kind in [LINE, LINE_BUFFER, LINES, PLANE, PLANES, VOLUME] {
            let listed = s.formats(CL_MEM_KERNEL_READ_AND_WRITE, kind);
            let types = [CL_UNORM_INT8, CL_UNORM_INT16].into_iter().chain(CL_SIGNED_INT8..=CL_FLOAT);
            for format in
                types.flat_map(|each| [[CL_R, each], [CL_RG, each], [CL_RGBA, each]]).chain([[CL_BGRA, CL_UNORM_INT8]])
            {
                // SwiftShader cannot fetch these from a buffer.
                let is_lacking = is_swiftshader() && kind == LINE_BUFFER && format[1] == CL_UNORM_INT16;
                assert_eq!(listed.contains(&format), !is_lacking, "{format:x?} for {kind:#x}");
            }
            assert_eq!(listed.contains(&[CL_DEPTH, CL_FLOAT]), [PLANE, PLANES].contains(&kind));
            assert!(kind == LINE_BUFFER || s.formats(CL_MEM_READ_ONLY, kind).contains(&[CL_sRGBA, CL_UNORM_INT8]));
        }
    });
}

#[test]
fn a_depth_image_can_view_another_image() {
    in_modes(&[PLAIN, TWO_DEVICES, &[("CLINKER_MASK_FEATURES", "reads_without_format")]], |s| {
        let size = [2, 1, 1];
        let plain = s.image(PLANE, [CL_R, CL_FLOAT], size, &[0.5f32, 0.0]);
        let shape = cl_image_desc { buffer: plain, ..description(PLANE, size) };
        let (depth, queue) = (s.try_image(0, [CL_DEPTH, CL_FLOAT], shape, null_mut()).unwrap(), s.other_queue(0));
        let source = "kernel void k(read_write image2d_depth_t image) {
            write_imagef(image, (int2)(1, 0), read_imagef(image, (int2)0) / get_image_width(image));
        }";
        let kernel = s.kernel(source, "-cl-std=CL3.0");
        set(kernel, 0, &depth);
        assert_eq!(launch(queue, kernel, &[1], None), CL_SUCCESS);
        ok!(clEnqueueFillImage(
            queue,
            depth,
            [0.75f32].as_ptr().cast(),
            ORIGIN.as_ptr(),
            [1; 3].as_ptr(),
            0,
            null(),
            null_mut()
        ));
        ok!(clFinish(queue));
        assert_eq!(s.read_image::<f32>(plain, size), [0.75, 0.25]);
    });
}
