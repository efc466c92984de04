//! The `clGet*Info` calls.

use crate::harness::*;

#[test]
fn every_core_query_answers() {
    in_modes(&[PLAIN, MASKED], |s| {
        let kernel = s.kernel("kernel void k(global int *p) { *p = 1; }", "");
        let program = get!(usize, clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) as cl_program;
        let (buffer, event) = (s.buffer(&[0]), s.user_event());
        // The numbers in the core range that belong to extensions or are unassigned.
        let foreign = |name: &u32| matches!(name, 0x105F | 0x1096 | 0x1097);
        let check = |names: std::ops::RangeInclusive<u32>, ask: &dyn Fn(u32) -> Result<Vec<u8>, cl_int>| {
            names
                .filter(|name| !foreign(name) && *name != CL_QUEUE_SIZE)
                .for_each(|name| assert_eq!(ask(name).err(), None, "{name:#x}"));
            assert_eq!(ask(0x0BAD), Err(CL_INVALID_VALUE));
        };
        check(CL_PLATFORM_PROFILE..=CL_PLATFORM_EXTENSIONS_WITH_VERSION, &|name| {
            query!(clGetPlatformInfo(platform(), name))
        });
        check(CL_DEVICE_TYPE..=0x1075, &|name| query!(clGetDeviceInfo(s.device, name)));
        check(CL_CONTEXT_REFERENCE_COUNT..=CL_CONTEXT_NUM_DEVICES, &|name| query!(clGetContextInfo(s.context, name)));
        check(CL_QUEUE_CONTEXT..=CL_QUEUE_PROPERTIES_ARRAY, &|name| query!(clGetCommandQueueInfo(s.queue, name)));
        check(CL_MEM_TYPE..=CL_MEM_PROPERTIES, &|name| query!(clGetMemObjectInfo(buffer, name)));
        check(CL_EVENT_COMMAND_QUEUE..=CL_EVENT_CONTEXT, &|name| query!(clGetEventInfo(event, name)));
        check(CL_PROGRAM_REFERENCE_COUNT..=CL_PROGRAM_BINARY_SIZES, &|name| query!(clGetProgramInfo(program, name)));
        check(CL_PROGRAM_NUM_KERNELS..=CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT, &|name| {
            query!(clGetProgramInfo(program, name))
        });
        let build_names = CL_PROGRAM_BUILD_STATUS..=CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        check(build_names, &|name| query!(clGetProgramBuildInfo(program, s.device, name)));
        check(CL_KERNEL_FUNCTION_NAME..=CL_KERNEL_ATTRIBUTES, &|name| query!(clGetKernelInfo(kernel, name)));
        check(CL_KERNEL_ARG_ADDRESS_QUALIFIER..=CL_KERNEL_ARG_NAME, &|name| {
            query!(clGetKernelArgInfo(kernel, 0, name))
        });
        let group_names = CL_KERNEL_WORK_GROUP_SIZE..=CL_KERNEL_PRIVATE_MEM_SIZE;
        check(group_names, &|name| query!(clGetKernelWorkGroupInfo(kernel, s.device, name)));
    });
}

#[test]
fn the_compiler_defines_what_the_device_advertises() {
    in_modes(&[PLAIN, MASKED], |s| {
        let mut advertised = text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS));
        for feature in query!(clGetDeviceInfo(s.device, CL_DEVICE_OPENCL_C_FEATURES)).unwrap().chunks(68) {
            advertised =
                format!("{advertised} {}", CStr::from_bytes_until_nul(&feature[4..]).unwrap().to_str().unwrap());
        }
        let names = [
            "cl_khr_fp64",
            "cl_khr_fp16",
            "cl_khr_int64_base_atomics",
            "__opencl_c_subgroups",
            "__opencl_c_images",
            "__opencl_c_int64",
        ];
        let lines: String =
            names.iter().enumerate().map(|(at, name)| format!("#ifdef {name}\np[{at}] = 1;\n#endif\n")).collect();
        let program = s.source(&format!("kernel void k(global uint *p) {{\n{lines}}}"));
        assert_eq!(build(program, "-cl-std=CL3.0"), CL_SUCCESS);
        assert_eq!(
            s.results(program, names.len()),
            names.map(|name| u32::from(advertised.split(' ').any(|word| word == name)))
        );
        assert!(!is_masked("sub_groups") || !advertised.contains("subgroup"), "{advertised}");
        if is_masked("fp64") {
            assert!(!advertised.contains("fp64"), "{advertised}");
            assert_eq!(get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_DOUBLE_FP_CONFIG)), 0);
        }
    });
}

#[test]
fn objects_report_how_they_were_made() {
    in_modes(&[TWO_DEVICES], |s| {
        assert_eq!(text!(clGetDeviceInfo(s.device, CL_DEVICE_VENDOR)), "Clinker");
        assert_eq!(
            get!([usize; 2], clGetContextInfo(s.context, CL_CONTEXT_DEVICES)),
            [0, 1].map(|at| s.devices[at] as usize)
        );
        let list = [CL_QUEUE_PROPERTIES.into(), CL_QUEUE_PROFILING_ENABLE, 0];
        let queue = create!(clCreateCommandQueueWithProperties(s.context, s.devices[1], list.as_ptr())).unwrap();
        assert_eq!(get!([u64; 3], clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY)), list);
        assert_eq!(get!(usize, clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE)), s.devices[1] as usize);

        let mut host = [0u8; 512];
        let flags = CL_MEM_USE_HOST_PTR | CL_MEM_READ_ONLY;
        let buffer = create!(clCreateBuffer(s.context, flags, 512, host.as_mut_ptr().cast())).unwrap();
        let part = sub_buffer(buffer, CL_MEM_HOST_NO_ACCESS, 256, 100).unwrap();
        assert_eq!(get!(u64, clGetMemObjectInfo(part, CL_MEM_FLAGS)), flags | CL_MEM_HOST_NO_ACCESS);
        assert_eq!(get!(usize, clGetMemObjectInfo(part, CL_MEM_HOST_PTR)), host.as_ptr() as usize + 256);
        assert_eq!(get!(usize, clGetMemObjectInfo(part, CL_MEM_ASSOCIATED_MEMOBJECT)), buffer as usize);
        assert_eq!(get!(usize, clGetMemObjectInfo(part, CL_MEM_OFFSET)), 256);
    });
}

#[test]
fn kernels_describe_their_arguments_and_attributes() {
    in_modes(&[PLAIN], |s| {
        let source = "__attribute__((reqd_work_group_size(4, 2, 1), vec_type_hint(uint4)))
            kernel void k(global const float4 *restrict in, local int *scratch, constant char *table, ulong n) {}";
        let kernel = s.kernel(source, "-cl-kernel-arg-info");
        let describe = |index| {
            let (name, spelling) = (CL_KERNEL_ARG_NAME, CL_KERNEL_ARG_TYPE_NAME);
            let space = get!(u32, clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER));
            (
                format!(
                    "{} {}",
                    text!(clGetKernelArgInfo(kernel, index, spelling)),
                    text!(clGetKernelArgInfo(kernel, index, name))
                ),
                space,
            )
        };
        assert_eq!(describe(0), ("float4* in".into(), CL_KERNEL_ARG_ADDRESS_GLOBAL));
        assert_eq!(describe(1), ("int* scratch".into(), CL_KERNEL_ARG_ADDRESS_LOCAL));
        assert_eq!(describe(2), ("char* table".into(), CL_KERNEL_ARG_ADDRESS_CONSTANT));
        assert_eq!(describe(3), ("ulong n".into(), CL_KERNEL_ARG_ADDRESS_PRIVATE));
        let qualifiers = get!(u64, clGetKernelArgInfo(kernel, 0, CL_KERNEL_ARG_TYPE_QUALIFIER));
        assert_eq!(qualifiers, u64::from(CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT));
        assert_eq!(
            text!(clGetKernelInfo(kernel, CL_KERNEL_ATTRIBUTES)),
            "reqd_work_group_size(4,2,1) vec_type_hint(uint4)"
        );
        ok!(clSetKernelArg(kernel, 1, 400, null()));
        assert_eq!(get!(u64, clGetKernelWorkGroupInfo(kernel, s.device, CL_KERNEL_LOCAL_MEM_SIZE)), 400);
    });
}

#[test]
fn doubles_keep_denormals_exactly_where_the_device_says_so() {
    let waiver = |value| [("CLINKER_FLUSHED_FP64", value)];
    in_modes(&[&waiver("0"), &waiver("1")], |s| {
        let config = get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_DOUBLE_FP_CONFIG));
        if std::env::var("CLINKER_FLUSHED_FP64").unwrap() == "0" || is_masked("fp64") {
            return assert!(config == 0 || config & CL_FP_DENORM != 0);
        }
        let kernel = s.kernel("kernel void k(global double *p) { p[0] *= p[1]; }", "");
        let numbers = s.buffer(&[f64::MIN_POSITIVE, 0.25]);
        set(kernel, 0, &numbers);
        assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
        assert_eq!(s.read::<f64>(numbers)[0], if config & CL_FP_DENORM == 0 { 0.0 } else { f64::MIN_POSITIVE / 4.0 });
    });
}
