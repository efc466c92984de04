//! What is refused, with which code, and that a refusal changes nothing.

use super::*;

const SIZE: [usize; 3] = [4, 3, 1];

#[test]
fn bad_images_are_not_created() {
    in_modes(&[PLAIN], |s| {
        let (mut bytes, plane) = ([0u8; 4096], description(PLANE, SIZE));
        let (host, buffer, image) =
            (bytes.as_mut_ptr().cast(), s.buffer(&[0u32; 12]), s.image(PLANE, WORDS, SIZE, &[0u32; 12]));
        let read_only = create!(clCreateBuffer(s.context, CL_MEM_READ_ONLY, 48, null_mut())).unwrap();
        let widest = get!(usize, clGetDeviceInfo(s.device, CL_DEVICE_IMAGE2D_MAX_WIDTH));
        let pitched = |kind, image_row_pitch, image_slice_pitch| cl_image_desc {
            image_row_pitch,
            image_slice_pitch,
            ..description(kind, [4, 3, 2])
        };
        let over = |buffer, shape| cl_image_desc { buffer, ..shape };
        let (copy, none, mipmap) = (CL_MEM_COPY_HOST_PTR, null_mut(), cl_image_desc { num_mip_levels: 2, ..plane });
        let cases = [
            (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, WORDS, plane, none, CL_INVALID_VALUE),
            (copy, WORDS, plane, none, CL_INVALID_HOST_PTR),
            (0, WORDS, plane, host, CL_INVALID_HOST_PTR),
            (0, [0, CL_FLOAT], plane, none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (0, [CL_R, 0], plane, none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (0, [CL_RGBA, CL_UNORM_SHORT_565], plane, none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (0, [CL_RGx, CL_FLOAT], plane, none, CL_IMAGE_FORMAT_NOT_SUPPORTED),
            (CL_MEM_WRITE_ONLY, [CL_sRGBA, CL_UNORM_INT8], plane, none, CL_IMAGE_FORMAT_NOT_SUPPORTED),
            (0, [CL_DEPTH, CL_FLOAT], description(VOLUME, [2; 3]), none, CL_IMAGE_FORMAT_NOT_SUPPORTED),
            (0, WORDS, description(CL_MEM_OBJECT_BUFFER, SIZE), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, cl_image_desc { num_samples: 2, ..plane }, none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, cl_image_desc { num_mip_levels: 4, ..plane }, none, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, mipmap, host, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, over(buffer, mipmap), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, over(image, mipmap), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, description(PLANE, [4, 0, 1]), none, CL_INVALID_IMAGE_SIZE),
            (0, WORDS, description(PLANE, [widest + 1, 1, 1]), none, CL_INVALID_IMAGE_SIZE),
            (0, WORDS, description(VOLUME, [usize::MAX; 3]), none, CL_INVALID_IMAGE_SIZE),
            (
                0,
                [CL_RGBA, CL_FLOAT],
                description(PLANES, [widest, widest, 2048]),
                none,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
            ),
            (0, WORDS, pitched(PLANE, 16, 0), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, pitched(PLANE, 12, 0), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, pitched(PLANE, 18, 0), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, pitched(PLANE, usize::MAX - 3, 0), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, pitched(VOLUME, 16, 32), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (copy, WORDS, pitched(VOLUME, 16, 52), host, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, description(LINE_BUFFER, SIZE), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, over(buffer, pitched(VOLUME, 0, 0)), none, CL_INVALID_IMAGE_SIZE),
            (0, WORDS, over(buffer, pitched(LINES, 0, 32)), none, CL_INVALID_IMAGE_SIZE),
            (0, WORDS, over(buffer, pitched(PLANES, 16, 49)), none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            (0, WORDS, over(s.queue, plane), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, WORDS, over(buffer, description(LINE_BUFFER, [13, 1, 1])), none, CL_INVALID_IMAGE_SIZE),
            (0, WORDS, over(buffer, pitched(PLANE, 20, 0)), none, CL_INVALID_IMAGE_SIZE),
            (copy, WORDS, over(buffer, plane), host, CL_INVALID_VALUE),
            (CL_MEM_READ_WRITE, WORDS, over(read_only, plane), none, CL_INVALID_VALUE),
            (0, WORDS, over(image, description(PLANE, [3, 3, 1])), none, CL_INVALID_IMAGE_DESCRIPTOR),
            (0, [CL_R, CL_FLOAT], over(image, plane), none, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
        ];
        for (at, (flags, format, shape, host, code)) in cases.into_iter().enumerate() {
            assert_eq!(s.try_image(flags, format, shape, host), Err(code), "case {at}");
        }
        assert_eq!(create!(clCreateSampler(s.context, CL_TRUE, 0, CL_FILTER_LINEAR)), Err(CL_INVALID_VALUE));
        assert_eq!(create!(clCreateSampler(s.context, CL_TRUE, CL_ADDRESS_NONE, 0)), Err(CL_INVALID_VALUE));
    });
}

#[test]
fn bad_commands_leave_the_image_as_it_was() {
    in_modes(&[PLAIN], |s| {
        let (texels, mut bytes): (Vec<u32>, _) = ((0..12).collect(), [9u8; 4096]);
        let (image, other) = (s.image(PLANE, WORDS, SIZE, &texels), s.image(VOLUME, WORDS, [8; 3], &[9u32; 512]));
        let (q, buffer, host, zero) = (s.queue, s.buffer(&[9u32; 12]), bytes.as_mut_ptr().cast(), ORIGIN.as_ptr());
        let write = |image, origin: [usize; 3], extent: [usize; 3], row, slice| {
            cl!(clEnqueueWriteImage(
                q,
                image,
                CL_TRUE,
                origin.as_ptr(),
                extent.as_ptr(),
                row,
                slice,
                host,
                0,
                null(),
                null_mut()
            ))
        };
        let copy = |from, origin: [usize; 3], extent: [usize; 3]| {
            cl!(clEnqueueCopyImage(q, from, image, zero, origin.as_ptr(), extent.as_ptr(), 0, null(), null_mut()))
        };
        let regions = [
            ([1, 0, 0], SIZE),
            ([0, 0, 1], SIZE),
            (ORIGIN, [4, 3, 2]),
            (ORIGIN, [4, 0, 1]),
            ([usize::MAX, 0, 0], [2, 1, 1]),
        ];
        for (origin, extent) in regions {
            let (at, region, mut pitch) = (origin.as_ptr(), extent.as_ptr(), 0);
            let codes = [
                write(image, origin, extent, 0, 0),
                copy(other, origin, extent),
                cl!(clEnqueueFillImage(q, image, host, at, region, 0, null(), null_mut())),
                cl!(clEnqueueCopyBufferToImage(q, buffer, image, 0, at, region, 0, null(), null_mut())),
                create!(clEnqueueMapImage(
                    q,
                    image,
                    CL_TRUE,
                    CL_MAP_WRITE,
                    at,
                    region,
                    &mut pitch,
                    null_mut(),
                    0,
                    null(),
                    null_mut()
                ))
                .unwrap_err(),
            ];
            assert_eq!(codes, [CL_INVALID_VALUE; 5], "{extent:?} at {origin:?}");
        }
        for (row, slice) in [(15, 0), (usize::MAX, 0), (16, 48)] {
            assert_eq!(write(image, ORIGIN, SIZE, row, slice), CL_INVALID_VALUE);
        }
        assert_eq!(write(other, ORIGIN, [8; 3], 32, 255), CL_INVALID_VALUE);
        assert_eq!(write(buffer, ORIGIN, SIZE, 0, 0), CL_INVALID_MEM_OBJECT);
        let sealed =
            s.try_image(CL_MEM_HOST_READ_ONLY, [CL_R, CL_FLOAT], description(PLANE, SIZE), null_mut()).unwrap();
        assert_eq!(write(sealed, ORIGIN, SIZE, 0, 0), CL_INVALID_OPERATION);
        assert_eq!(write(Session::new().image(PLANE, WORDS, SIZE, &texels), ORIGIN, SIZE, 0, 0), CL_INVALID_CONTEXT);
        assert_eq!(copy(sealed, ORIGIN, SIZE), CL_IMAGE_FORMAT_MISMATCH);
        assert_eq!(copy(image, [1, 1, 0], [2, 2, 1]), CL_MEM_COPY_OVERLAP);
        assert_eq!(
            cl!(clEnqueueCopyBufferToImage(q, buffer, image, 1, zero, SIZE.as_ptr(), 0, null(), null_mut())),
            CL_INVALID_VALUE
        );
        assert_eq!(
            cl!(clEnqueueWriteBuffer(q, image, CL_TRUE, 0, 4, host, 0, null(), null_mut())),
            CL_INVALID_MEM_OBJECT
        );
        assert_eq!(cl!(clEnqueueUnmapMemObject(q, image, host, 0, null(), null_mut())), CL_INVALID_VALUE);
        assert_eq!(s.read_image::<u32>(image, SIZE), texels);
    });
}

#[test]
fn bad_arguments_are_refused() {
    in_modes(&[PLAIN], |s| {
        let source = "kernel void k(read_only image2d_t from, write_only image2d_t to, sampler_t sampler) {
            write_imagef(to, (int2)0, read_imagef(from, sampler, (float2)0));
        }";
        let (kernel, buffer) = (s.kernel(source, ""), s.buffer(&[0u32]));
        let image = |flags, order, kind| {
            s.try_image(flags, [order, CL_UNORM_INT8], description(kind, SIZE), null_mut()).unwrap()
        };
        for (index, value, code) in [
            (0, buffer, CL_INVALID_MEM_OBJECT),
            (0, null_mut(), CL_INVALID_MEM_OBJECT),
            (0, image(0, CL_R, VOLUME), CL_INVALID_ARG_VALUE),
            (0, image(CL_MEM_WRITE_ONLY, CL_R, PLANE), CL_INVALID_ARG_VALUE),
            (1, image(CL_MEM_READ_ONLY, CL_R, PLANE), CL_INVALID_ARG_VALUE),
            (2, buffer, CL_INVALID_SAMPLER),
        ] {
            assert_eq!(cl!(clSetKernelArg(kernel, index, 8, (&raw const value).cast())), code, "argument {index}");
        }
        set(kernel, 0, &image(0, CL_R, PLANE));
        set(kernel, 1, &image(0, CL_sRGBA, PLANE));
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_INVALID_KERNEL_ARGS);
        set(kernel, 2, &create!(clCreateSampler(s.context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST)).unwrap());
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_IMAGE_FORMAT_NOT_SUPPORTED);
    });
}
