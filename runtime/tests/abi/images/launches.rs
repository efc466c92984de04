//! Images as kernel arguments.

use super::*;

const ONE: [usize; 3] = [1; 3];

/// More than a device can push.
#[test]
fn a_kernel_takes_as_many_images_as_the_device_says() {
    in_modes(&[PLAIN], |s| {
        let [reads, writes] = [CL_DEVICE_MAX_READ_IMAGE_ARGS, CL_DEVICE_MAX_WRITE_IMAGE_ARGS]
            .map(|name| get!(u32, clGetDeviceInfo(s.device, name)));
        let each = |count: u32, text: &str| (0..count).map(|at| text.replace('#', &at.to_string())).collect::<String>();
        let source = format!(
            "kernel void k({}{} int unused) {{ uint4 sum = 0; {}{} }}",
            each(reads, "read_only image2d_t r#, "),
            each(writes, "write_only image2d_t w#, "),
            each(reads, "sum = 3 * sum + read_imageui(r#, (int2)0);"),
            each(writes, "write_imageui(w#, (int2)0, sum + #);")
        );
        let kernel = s.kernel(&source, "");
        let images: Vec<_> = (0..reads + writes).map(|at| s.image(PLANE, WORDS, ONE, &[at])).collect();
        (0..).zip(&images).for_each(|(at, image)| set(kernel, at, image));
        set(kernel, reads + writes, &0);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        let sum = (0..reads).fold(0u32, |sum, at| sum.wrapping_mul(3).wrapping_add(at));
        for (at, &image) in (0..).zip(&images[reads as usize..]) {
            assert_eq!(s.read_image::<u32>(image, ONE), [sum.wrapping_add(at)]);
        }
    });
}

#[test]
fn launches_keep_their_arguments_and_reuse_descriptor_sets() {
    if is_child() {
        return in_modes(&[], |s| {
            let source = "kernel void k(read_only image2d_t from, write_only image2d_t to) {
                write_imageui(to, (int2)0, read_imageui(from, (int2)0) + 1);
            }";
            let (kernel, images) = (s.kernel(source, ""), [0u32; 3].map(|zero| s.image(PLANE, WORDS, ONE, &[zero])));
            for round in 0..3000 {
                set(kernel, 0, &images[round % 3]);
                set(kernel, 1, &images[(round + 1) % 3]);
                assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
                if round % 20 == 19 {
                    ok!(clFinish(s.queue));
                }
            }
            assert_eq!(images.map(|image| s.read_image::<u32>(image, ONE)[0]), [3000, 2998, 2999]);
        });
    }
    // SwiftShader cannot push descriptors.
    for (masked, pools) in [("", is_swiftshader().into()), ("push_descriptors", 1)] {
        assert_eq!(
            logged(&[("CLINKER_MASK_FEATURES", masked), ("CLINKER_MASK_DEVICE", "")])
                .matches("descriptor-pool")
                .count(),
            pools
        );
    }
}

#[test]
fn a_launch_keeps_its_images_but_an_argument_does_not() {
    in_modes(&[PLAIN], |s| {
        let source =
            "kernel void k(read_only image2d_t image, global uint *out) { *out = read_imageui(image, (int2)0).x; }";
        let (kernel, image, out, gate) =
            (s.kernel(source, ""), s.image(PLANE, WORDS, ONE, &[42u32]), s.buffer(&[0u32]), s.user_event());
        set(kernel, 0, &image);
        set(kernel, 1, &out);
        ok!(clEnqueueTask(s.queue, kernel, 1, &gate, null_mut()));
        ok!(clReleaseMemObject(image));
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(s.read::<u32>(out), [42]);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_INVALID_KERNEL_ARGS);
    });
}

/// Clang leaves the image functions as calls, so only IL brings SPIR-V's own instructions.
#[test]
fn spirv_image_instructions_run() {
    const TEXT: &str = r#"
        OpCapability Addresses OpCapability Kernel OpCapability ImageBasic OpCapability LiteralSampler
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %float = OpTypeFloat 32  %sampler = OpTypeSampler
        %int2 = OpTypeVector %int 2  %float2 = OpTypeVector %float 2  %float4 = OpTypeVector %float 4
        %in = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly  %out = OpTypeImage %void 2D 0 0 0 0 Unknown WriteOnly
        %sampled = OpTypeSampledImage %in  %signature = OpTypeFunction %void %in %out
        %linear = OpConstantSampler %sampler ClampToEdge 1 Linear
        %zero = OpConstant %int 0  %level = OpConstant %float 0  %half = OpConstant %float 0.5
        %origin = OpConstantNull %int2  %middle = OpConstantComposite %float2 %half %half
        %k = OpFunction %void None %signature  %from = OpFunctionParameter %in  %to = OpFunctionParameter %out
        %entry = OpLabel
        %pair = OpSampledImage %sampled %from %linear
        %blended = OpImageSampleExplicitLod %float4 %pair %middle Lod %level
        %first = OpImageRead %float4 %from %origin
        %size = OpImageQuerySizeLod %int2 %from %zero  %width = OpCompositeExtract %int %size 0
        %type = OpImageQueryFormat %int %from
        %a = OpCompositeExtract %float %blended 0  %b = OpCompositeExtract %float %first 0
        %c = OpConvertUToF %float %width  %d = OpConvertUToF %float %type
        %colour = OpCompositeConstruct %float4 %a %b %c %d
        OpImageWrite %to %origin %colour
        OpReturn OpFunctionEnd"#;
    in_modes(&[PLAIN], |s| {
        let kernel = s.assemble(TEXT);
        let result = s.image(PLANE, [CL_RGBA, CL_FLOAT], ONE, &[0f32; 4]);
        set(kernel, 0, &s.image(PLANE, [CL_R, CL_FLOAT], [2, 1, 1], &[4f32, 8.0]));
        set(kernel, 1, &result);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        assert_eq!(s.read_image::<f32>(result, ONE), [6.0, 4.0, 2.0, (CL_FLOAT - CL_SNORM_INT8) as f32]);
    });
}

#[test]
fn spirv_integers_are_signed_if_the_image_is() {
    const TEXT: &str = r#"
        OpCapability Addresses OpCapability Kernel OpCapability ImageBasic
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid  %int = OpTypeInt 32 0  %int2 = OpTypeVector %int 2  %int4 = OpTypeVector %int 4
        %in = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly  %out = OpTypeImage %void 2D 0 0 0 0 Unknown WriteOnly
        %signature = OpTypeFunction %void %in %out  %origin = OpConstantNull %int2
        %k = OpFunction %void None %signature  %from = OpFunctionParameter %in  %to = OpFunctionParameter %out
        %entry = OpLabel
        %colour = OpImageRead %int4 %from %origin
        OpImageWrite %to %origin %colour
        OpReturn OpFunctionEnd"#;
    // The shader has a descriptor for each sign. The layers object to the type of the one that it does not access.
    in_modes(&[&[("CLINKER_VALIDATE", "0")]], |s| {
        let kernel = s.assemble(TEXT);
        for (from, to, expected) in [
            (CL_SIGNED_INT16, CL_SIGNED_INT8, [-5i8, -128, 127, 7]),
            (CL_UNSIGNED_INT16, CL_UNSIGNED_INT8, [-1, -1, 200u8 as i8, 7]),
        ] {
            let result = s.image(PLANE, [CL_RGBA, to], ONE, &[0i8; 4]);
            set(kernel, 0, &s.image(PLANE, [CL_RGBA, from], ONE, &[-5i16, -300, 200, 7]));
            set(kernel, 1, &result);
            assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
            assert_eq!(s.read_image::<i8>(result, ONE), expected);
        }
    });
}
