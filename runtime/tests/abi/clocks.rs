//! The clocks that kernels read.

use crate::harness::*;

fn scopes(s: &Session) -> u64 {
    get!(u64, clGetDeviceInfo(s.device, CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR))
}

fn run(s: &Session, kernel: cl_kernel, words: &[u64]) -> Vec<u64> {
    let buffer = s.buffer(words);
    set(kernel, 0, &buffer);
    assert_eq!(launch(s.queue, kernel, &[1], None), CL_SUCCESS);
    s.read(buffer)
}

#[test]
fn each_scope_that_is_advertised_times_a_loop_and_the_others_do_not_build() {
    in_modes(&[PLAIN, &[("CLINKER_MASK_FEATURES", "int64")], MASKED], |s| {
        let all = [
            ("device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),
            ("work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
            ("sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
        ];
        let is_advertised = text!(clGetDeviceInfo(s.device, CL_DEVICE_EXTENSIONS)).contains("cl_khr_kernel_clock");
        assert_eq!(is_advertised, scopes(s) != 0);
        for ((scope, bit), options) in all.into_iter().zip(["", "-cl-std=CL3.0", "-cl-std=CLC++2021"]) {
            let source = format!(
                "kernel void k(volatile global ulong *p) {{
                    p[0] = clock_read_{scope}();
                    for (int round = 1; round < 3; round++) {{
                        for (int i = 0; i < 10000; i++) p[3]++;
                        p[round] = as_ulong(clock_read_hilo_{scope}());
                    }}
                }}"
            );
            if scopes(s) & bit == 0 {
                assert_eq!(build(s.source(&source), options), CL_BUILD_PROGRAM_FAILURE);
                continue;
            }
            let times = run(s, s.kernel(&source, options), &[0; 4]);
            assert!(times[0] < times[1] && times[1] < times[2] && times[2] - times[0] < 1 << 36, "{times:?}");
        }
    });
}

#[test]
fn il_reads_a_clock_in_both_forms() {
    in_modes(&[PLAIN], |s| {
        if scopes(s) == 0 {
            return;
        }
        let kernel = s.assemble(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpCapability Int64
            OpCapability ShaderClockKHR
            OpExtension "SPV_KHR_shader_clock"
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %k "k"
            %void = OpTypeVoid
            %uint = OpTypeInt 32 0
            %ulong = OpTypeInt 64 0
            %uint2 = OpTypeVector %uint 2
            %ulong2 = OpTypeVector %ulong 2
            %pointer = OpTypePointer CrossWorkgroup %ulong2
            %signature = OpTypeFunction %void %pointer
            %sub_group = OpConstant %uint 3
            %k = OpFunction %void None %signature
            %p = OpFunctionParameter %pointer
            %entry = OpLabel
            %first = OpReadClockKHR %ulong %sub_group
            %words = OpReadClockKHR %uint2 %sub_group
            %second = OpBitcast %ulong %words
            %both = OpCompositeConstruct %ulong2 %first %second
            OpStore %p %both
            OpReturn
            OpFunctionEnd"#,
        );
        let times = run(s, kernel, &[0; 2]);
        assert!(times[0] > 0 && times[1].wrapping_sub(times[0]) < 1 << 32, "{times:?}");
    });
}
