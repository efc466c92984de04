//! The levels of mipmapped images, for commands and for kernels.

use super::*;

const LEVELS: usize = 4;
/// Each type with a size, and how many of its axes halve and how many it has.
const SHAPES: [(cl_mem_object_type, [usize; 3], usize, usize); 5] = [
    (LINE, [13, 1, 1], 1, 1),
    (LINES, [13, 3, 1], 1, 2),
    (PLANE, [13, 6, 1], 2, 2),
    (PLANES, [6, 13, 3], 2, 3),
    (VOLUME, [6, 3, 13], 3, 3),
];

/// An image of floats. Each texel starts as 1000 times its level, plus its place in that level.
struct Mipmap {
    image: cl_mem,
    kind: cl_mem_object_type,
    size: [usize; 3],
    spatial: usize,
    axes: usize,
}

impl Mipmap {
    fn new(s: &Session, (kind, size, spatial, axes): (cl_mem_object_type, [usize; 3], usize, usize)) -> Self {
        let shape = cl_image_desc { num_mip_levels: LEVELS as u32, ..description(kind, size) };
        let this =
            Self { image: s.try_image(0, [CL_R, CL_FLOAT], shape, null_mut()).unwrap(), kind, size, spatial, axes };
        for level in 0..LEVELS {
            let (origin, size, texels) = (this.origin(level), this.size(level), this.first_texels(level));
            let (at, extent, host) = (origin.as_ptr(), size.as_ptr(), texels.as_ptr().cast_mut().cast());
            ok!(clEnqueueWriteImage(s.queue, this.image, CL_TRUE, at, extent, 0, 0, host, 0, null(), null_mut()));
        }
        this
    }

    fn size(&self, level: usize) -> [usize; 3] {
        std::array::from_fn(
            |axis| if axis < self.spatial { (self.size[axis] >> level).max(1) } else { self.size[axis] },
        )
    }

    fn origin(&self, level: usize) -> [usize; 4] {
        std::array::from_fn(|axis| if axis == self.axes { level } else { 0 })
    }

    fn first_texels(&self, level: usize) -> Vec<f32> {
        (1000 * level..).take(self.size(level).iter().product()).map(|value| value as f32).collect()
    }

    /// Through maps that are all open at once.
    fn texels(&self, s: &Session) -> Vec<Vec<f32>> {
        let map = |level| {
            let (origin, size, [mut row, mut slice]) = (self.origin(level), self.size(level), [0; 2]);
            let (q, at, extent) = (s.queue, origin.as_ptr(), size.as_ptr());
            let host = create!(clEnqueueMapImage(
                q,
                self.image,
                CL_TRUE,
                CL_MAP_READ,
                at,
                extent,
                &mut row,
                &mut slice,
                0,
                null(),
                null_mut()
            ));
            (host.unwrap(), size, if self.kind == LINES { slice } else { row }, slice)
        };
        let read = |(host, size, row, slice): (*mut c_void, _, usize, usize)| {
            let texel = |[x, y, z]: [usize; 3]| unsafe { *host.byte_add(z * slice + y * row + 4 * x).cast::<f32>() };
            let texels = positions(size).map(texel).collect();
            ok!(clEnqueueUnmapMemObject(s.queue, self.image, host, 0, null(), null_mut()));
            texels
        };
        (0..LEVELS).map(map).collect::<Vec<_>>().into_iter().map(read).collect()
    }

    /// What a nearest sampler first finds in the level's last layer, with this normalised coordinate along each axis.
    fn nearest(&self, level: usize, along: f32) -> f32 {
        let size @ [width, height, _] = self.size(level);
        let [x, y, z] = [0, 1, 2]
            .map(|axis| if axis < self.spatial { (along * size[axis] as f32) as usize } else { size[axis] - 1 });
        self.first_texels(level)[(z * height + y) * width + x]
    }
}

fn sampler(s: &Session, filter: u32, level_filter: u32, [least, greatest]: [f32; 2]) -> Result<cl_sampler, cl_int> {
    let list = [
        [CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP_TO_EDGE],
        [CL_SAMPLER_FILTER_MODE, filter],
        [CL_SAMPLER_MIP_FILTER_MODE, level_filter],
        [CL_SAMPLER_LOD_MIN, least.to_bits()],
        [CL_SAMPLER_LOD_MAX, greatest.to_bits()],
        [0, 0],
    ];
    create!(clCreateSamplerWithProperties(s.context, list.map(|pair| pair.map(u64::from)).as_ptr().cast()))
}

#[test]
fn commands_reach_each_level_on_each_device() {
    in_modes(&[PLAIN, TWO_DISCRETE], |s| {
        let other = Session { devices: s.devices.clone(), queue: s.other_queue(0), ..*s };
        for shape in SHAPES {
            let mipmap = Mipmap::new(s, shape);
            let (image, mut expected): (_, Vec<_>) =
                (mipmap.image, (0..LEVELS).map(|level| mipmap.first_texels(level)).collect());
            assert_eq!(get!(u32, clGetImageInfo(image, CL_IMAGE_NUM_MIP_LEVELS)), LEVELS as u32);
            assert_eq!(get!(usize, clGetMemObjectInfo(image, CL_MEM_SIZE)), 4 * expected.concat().len());
            let fill = |level, extent: [usize; 3]| {
                let (colour, origin) = ([-1f32; 4], mipmap.origin(level));
                cl!(clEnqueueFillImage(
                    other.queue,
                    image,
                    colour.as_ptr().cast(),
                    origin.as_ptr(),
                    extent.as_ptr(),
                    0,
                    null(),
                    null_mut()
                ))
            };
            assert_eq!([fill(LEVELS, [1; 3]), fill(1, mipmap.size)], [CL_INVALID_MIP_LEVEL, CL_INVALID_VALUE]);
            assert_eq!([fill(0, mipmap.size), fill(2, mipmap.size(2))], [CL_SUCCESS; 2]);
            [0, 2].into_iter().for_each(|level| expected[level].fill(-1.0));
            let (from, to, one) = (mipmap.origin(3), mipmap.origin(1), [1usize; 3]);
            ok!(clEnqueueCopyImage(
                other.queue,
                image,
                image,
                from.as_ptr(),
                to.as_ptr(),
                one.as_ptr(),
                0,
                null(),
                null_mut()
            ));
            expected[1][0] = expected[3][0];
            ok!(clFinish(other.queue));
            assert_eq!(mipmap.texels(s), expected, "{shape:?}");
        }
    });
}

#[test]
fn samplers_choose_blend_and_bound_the_levels() {
    const ALONG: f32 = 0.7;
    in_modes(&[PLAIN, MASKED], |s| {
        assert_eq!(sampler(s, CL_FILTER_NEAREST, 0, [0.0; 2]), Err(CL_INVALID_VALUE));
        for shape in SHAPES {
            let mipmap = Mipmap::new(s, shape);
            let ((name, lanes), gradient) = (spelling(mipmap.kind), ["x", "xy", "xyzw"][mipmap.spatial - 1]);
            // The layer is past the last, and the gradient spans `exp2(level)` texels of the first axis.
            let source = format!(
                "kernel void k(read_only {name} image, sampler_t given, global float4 *at) {{
                    at += get_global_id(0);
                    float4 p = select((float4)9, (float4){ALONG}f, (int4)(0, 1, 2, 3) < {});
                    float4 slope = (float4)(exp2(at->x) / get_image_width(image), 0, 0, 0);
                    *at = (float4)(read_imagef(image, given, p.{lanes}, at->x).x,
                                   read_imagef(image, given, p.{lanes}, slope.{gradient} / 2, slope.{gradient}).x,
                                   read_imagef(image, given, p.{lanes}).x, get_image_num_mip_levels(image));
                }}",
                mipmap.spatial
            );
            let (kernel, wanted) = (s.kernel(&source, ""), [-1f32, 0.0, 0.25, 0.75, 1.0, 1.625, 2.375, 3.0, 7.0]);
            set(kernel, 0, &mipmap.image);
            for (filter, bounds) in [CL_FILTER_NEAREST, CL_FILTER_LINEAR]
                .into_iter()
                .flat_map(|filter| [(filter, [0.0, f32::MAX]), (filter, [0.75, 2.25])])
            {
                let (results, sampler) =
                    (s.buffer(&wanted.map(|level| [level; 4])), sampler(s, CL_FILTER_NEAREST, filter, bounds).unwrap());
                assert_eq!(get!(f32, clGetSamplerInfo(sampler, CL_SAMPLER_LOD_MAX)), bounds[1]);
                set(kernel, 1, &sampler);
                set(kernel, 2, &results);
                assert_eq!(launch(s.queue, kernel, &[wanted.len()], None), CL_SUCCESS);
                for (level, [explicit, computed, plain, count]) in wanted.into_iter().zip(s.read::<[f32; 4]>(results)) {
                    let level = level.clamp(bounds[0], bounds[1].min(LEVELS as f32 - 1.0));
                    let level = if filter == CL_FILTER_NEAREST { level.round() } else { level };
                    let [low, high] = [level.floor(), level.ceil()].map(|level| mipmap.nearest(level as usize, ALONG));
                    let expected = low + (high - low) * level.fract();
                    assert_eq!(
                        [explicit, plain, count],
                        [expected, mipmap.nearest(0, ALONG), LEVELS as f32],
                        "{name} {level}"
                    );
                    assert!((computed - expected).abs() < 1.0, "{name} {level}: {computed}, not {expected}");
                }
            }
        }
    });
}

#[test]
fn a_level_is_filtered_at_its_own_size() {
    in_modes(&[PLAIN], |s| {
        let source = "kernel void k(read_only image2d_t image, sampler_t given, global float *out) {
            *out = read_imagef(image, given, (float2)(2.75f / 6, 1.0f / 3), 1.0f).x;
        }";
        let (kernel, out) = (s.kernel(source, ""), s.buffer(&[0f32]));
        set(kernel, 0, &Mipmap::new(s, SHAPES[2]).image);
        set(kernel, 1, &sampler(s, CL_FILTER_LINEAR, CL_FILTER_NEAREST, [0.0, 9.0]).unwrap());
        set(kernel, 2, &out);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        let found = s.read::<f32>(out)[0];
        assert!((found - (1000.0 + 0.5 * 6.0 + 2.25)).abs() < 0.05, "{found}");
    });
}

fn writes_levels(s: &Session) -> bool {
    text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS)).contains("cl_khr_mipmap_image_writes")
}

#[test]
fn work_items_write_different_levels() {
    in_modes(&[PLAIN, MASKED], |s| {
        for shape in SHAPES {
            let (name, lanes) = spelling(shape.0);
            let source = format!(
                "kernel void k(write_only {name} image) {{
                    int level = get_global_id(0) + 1;
                    write_imagef(image, ((int4)0).{lanes}, level, (float4)-level);
                    if (level == 1) write_imagef(image, ((int4)(1, 0, 0, 0)).{lanes}, 1, (float4)0.5f);
                    if (level == 2) write_imagef(image, ((int4)(2, 0, 0, 0)).{lanes}, (float4)0.25f);
                }}"
            );
            if !writes_levels(s) {
                return assert_eq!(build(s.source(&source), ""), CL_BUILD_PROGRAM_FAILURE);
            }
            let (mipmap, kernel) = (Mipmap::new(s, shape), s.kernel(&source, ""));
            set(kernel, 0, &mipmap.image);
            assert_eq!(launch(s.queue, kernel, &[LEVELS - 1], Some(&[LEVELS - 1])), CL_SUCCESS);
            let mut expected: Vec<_> = (0..LEVELS).map(|level| mipmap.first_texels(level)).collect();
            (1..LEVELS).for_each(|level| expected[level][0] = -(level as f32));
            (expected[1][1], expected[0][2]) = (0.5, 0.25);
            assert_eq!(mipmap.texels(s), expected, "{name}");
        }
    });
}

#[test]
fn il_names_levels_in_its_operands() {
    in_modes(&[PLAIN], |s| {
        if !writes_levels(s) {
            return;
        }
        // Copies the last texel of a level to the first of the next.
        let kernel = s.assemble(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpCapability ImageMipmap
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %k "k"
            %void = OpTypeVoid
            %uint = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %uint2 = OpTypeVector %uint 2
            %float4 = OpTypeVector %float 4
            %source = OpTypeImage %void 2D 0 0 0 0 Unknown ReadOnly
            %target = OpTypeImage %void 2D 0 0 0 0 Unknown WriteOnly
            %signature = OpTypeFunction %void %source %target
            %one = OpConstant %uint 1
            %three = OpConstant %uint 3
            %ones = OpConstantComposite %uint2 %one %one
            %first = OpConstantNull %uint2
            %k = OpFunction %void None %signature
            %from = OpFunctionParameter %source
            %to = OpFunctionParameter %target
            %entry = OpLabel
            %count = OpImageQueryLevels %uint %from
            %level = OpISub %uint %count %three
            %next = OpIAdd %uint %level %one
            %size = OpImageQuerySizeLod %uint2 %from %level
            %last = OpISub %uint2 %size %ones
            %texel = OpImageRead %float4 %from %last Lod %level
            OpImageWrite %to %first %texel Lod %next
            OpReturn
            OpFunctionEnd"#,
        );
        let [from, to] = [(); 2].map(|()| Mipmap::new(s, SHAPES[2]));
        set(kernel, 0, &from.image);
        set(kernel, 1, &to.image);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        assert_eq!(to.texels(s)[2], [1017.0, 2001.0, 2002.0]);
    });
}
