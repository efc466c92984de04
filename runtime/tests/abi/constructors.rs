//! Program-scope constructors, of C++ and of SPIR-V.

use crate::harness::*;
use crate::programs::{binary_of, from_binary};

const CXX: &str = "-cl-std=CLC++2021";
/// Each launch gives the next number from 101 on.
const COUNTER: &str = "struct Counter { uint n; Counter(uint first) { n += first; } } counter(100);
    kernel void k(global uint *p) { *p = ++counter.n; }";

fn has_constructors(program: cl_program) -> bool {
    get!(cl_bool, clGetProgramInfo(program, CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT)) == CL_TRUE
}

fn assert_only_kernel_is_k(program: cl_program) {
    let mut count = 0;
    ok!(clCreateKernelsInProgram(program, 0, null_mut(), &mut count));
    assert_eq!((count, get!(usize, clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS))), (1, 1));
    assert_eq!(text!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES)), "k");
}

#[test]
fn they_run_once_for_each_build_and_device() {
    in_modes(&[TWO_DEVICES, TWO_DISCRETE], |s| {
        let other = Session { devices: s.devices.clone(), queue: s.other_queue(0), ..*s };
        let program = s.source(COUNTER);
        assert_eq!(build(program, CXX), CL_SUCCESS, "{}", s.log(program));
        assert!(has_constructors(program));
        assert_only_kernel_is_k(program);
        assert_eq!([s, s, &other, s, &other].map(|on| on.results(program, 1)[0]), [101, 102, 101, 103, 102]);
        assert_eq!((build(program, CXX), s.results(program, 1)), (CL_SUCCESS, vec![101]));
    });
}

#[test]
fn they_run_from_a_binary_and_before_the_kernels_of_other_queues() {
    in_modes(&[PLAIN, DISCRETE_STREAMS, MASKED], |s| {
        let program = s.source(COUNTER);
        assert_eq!((build(program, CXX), s.results(program, 1)), (CL_SUCCESS, vec![101]));
        let copy = from_binary(s, &binary_of(program)).unwrap();
        assert_eq!(build(copy, ""), CL_SUCCESS);
        let (kernel, buffer) = (create!(clCreateKernel(copy, c"k".as_ptr())).unwrap(), s.buffer(&[0u32]));
        let (gate, other) = (s.user_event(), Session { devices: s.devices.clone(), queue: s.other_queue(0), ..*s });
        set(kernel, 0, &buffer);
        ok!(clEnqueueTask(s.queue, kernel, 1, &gate, null_mut()));
        assert_eq!(other.results(copy, 1), [101]);
        ok!(clSetUserEventStatus(gate, CL_COMPLETE));
        assert_eq!(s.read::<u32>(buffer), [102]);
    });
}

#[test]
fn linked_units_run_their_own_and_share_those_of_templates() {
    in_modes(&[PLAIN], |s| {
        let shared = "extern uint made; inline uint make(uint n) { made += n; return n; }
            template <class T> struct Shared { static inline uint n = make(100); };
            inline uint once() { static uint n = make(1000); return n; }";
        let compile = |source: &str, options: &str| {
            let (program, options) = (s.source(source), CString::new(options).unwrap());
            ok!(clCompileProgram(program, 0, null(), options.as_ptr(), 0, null(), null_mut(), None, null_mut()));
            program
        };
        let first =
            "uint made; static uint own = make(1); extern \"C\" uint first() { return own + Shared<int>::n + once(); }";
        let second =
            "static uint own = make(10); extern \"C\" uint second() { return own + Shared<int>::n + once() + made; }";
        let user = "uint first(), second(); kernel void k(global uint *p) { if (!get_global_id(0)) p[0] = first(), p[1] = second(); }";
        let units = [first, second].map(|unit| compile(&format!("{shared}\n{unit}"), CXX));
        let units = [compile(user, ""), units[0], units[1]];
        let program =
            create!(clLinkProgram(s.context, 0, null(), null(), 3, units.as_ptr(), None, null_mut())).unwrap();
        assert_only_kernel_is_k(program);
        assert_eq!(s.results(program, 2), [1101, 1110 + 1111]);
    });
}

#[test]
fn what_they_print_comes_first() {
    if is_child() {
        return run_child(|| {
            let s = Session::new();
            let program = s.source(r#"int x = printf("<made>"); kernel void k(global uint *p) { printf("<ran>"); }"#);
            assert_eq!(build(program, CXX), CL_SUCCESS, "{}", s.log(program));
            (0..2).for_each(|_| drop(s.results(program, 1)));
        });
    }
    let printed = rerun(PLAIN);
    assert!(printed.contains("<made><ran><ran>"), "{printed}");
}

#[test]
fn il_has_initializers() {
    in_modes(&[PLAIN], |s| {
        let kernel = s.assemble(
            r#"OpCapability Addresses
            OpCapability Kernel
            OpMemoryModel Physical64 OpenCL
            OpEntryPoint Kernel %start "start"
            OpEntryPoint Kernel %k "k"
            OpEntryPoint Kernel %end "end"
            OpExecutionMode %start !33 ; Initializer
            OpExecutionMode %end !34 ; Finalizer
            %void = OpTypeVoid
            %uint = OpTypeInt 32 0
            %pointer = OpTypePointer CrossWorkgroup %uint
            %task = OpTypeFunction %void
            %writer = OpTypeFunction %void %pointer
            %seven = OpConstant %uint 7
            %x = OpVariable %pointer CrossWorkgroup %seven
            %start = OpFunction %void None %task
            %1 = OpLabel
            %old = OpLoad %uint %x
            %new = OpIMul %uint %old %seven
            OpStore %x %new
            OpReturn
            OpFunctionEnd
            %end = OpFunction %void None %task
            %2 = OpLabel
            OpStore %x %seven
            OpReturn
            OpFunctionEnd
            %k = OpFunction %void None %writer
            %p = OpFunctionParameter %pointer
            %3 = OpLabel
            OpCopyMemory %p %x
            OpReturn
            OpFunctionEnd"#,
        );
        let program = get!(usize, clGetKernelInfo(kernel, CL_KERNEL_PROGRAM)) as cl_program;
        assert!(has_constructors(program) && s.log(program).contains("finalizers are never run"));
        assert_only_kernel_is_k(program);
        assert_eq!([s.results(program, 1), s.results(program, 1)], [[49], [49]]);
    });
}
