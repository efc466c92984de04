//! Programs from source, IL and binaries.

use spirv::Op;

use crate::harness::*;

const SQUARES: &str = "kernel void k(global uint *p) { uint i = get_global_id(0); p[i] = i * i + 1; }";

pub fn from_binary(s: &Session, bytes: &[u8]) -> Result<cl_program, cl_int> {
    let mut status = 1;
    let program =
        create!(clCreateProgramWithBinary(s.context, 1, &s.device, &bytes.len(), &mut bytes.as_ptr(), &mut status));
    assert_eq!(status, program.err().unwrap_or(CL_SUCCESS));
    program
}

pub fn binary_of(program: cl_program) -> Vec<u8> {
    let mut bytes = vec![0u8; get!(usize, clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES))];
    ok!(clGetProgramInfo(program, CL_PROGRAM_BINARIES, 8, [bytes.as_mut_ptr()].as_mut_ptr().cast(), null_mut()));
    bytes
}

#[test]
fn bad_source_and_options_explain_themselves() {
    in_modes(&[PLAIN], |s| {
        let program = s.source("kernel void k() { undeclared = 1; }");
        assert_eq!(build(program, ""), CL_BUILD_PROGRAM_FAILURE);
        assert!(s.log(program).contains("undeclared identifier 'undeclared'"), "{}", s.log(program));
        assert_eq!(get!(i32, clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_STATUS)), CL_BUILD_ERROR);
        assert_eq!(build(program, "-no-such-option"), CL_INVALID_BUILD_OPTIONS);
        assert!(s.log(program).contains("-no-such-option"));
        let program = s.source("int missing(void); kernel void k(global int *p) { *p = missing(); }");
        assert_eq!(build(program, ""), CL_BUILD_PROGRAM_FAILURE);
        assert!(s.log(program).contains("missing"), "{}", s.log(program));
    });
}

#[test]
fn options_reach_the_compiler_as_text() {
    in_modes(&[PLAIN], |s| {
        let program = s.source("kernel void k(global uint *p) { p[0] = TWICE(3); p[1] = sizeof(TEXT(WORDS)); }");
        let options = "-DTWICE(x)=((x)*2) -D SPELL(x)=#x -DTEXT(x)=SPELL(x) -D WORDS=\"$(false) $HOME;\"";
        assert_eq!(build(program, options), CL_SUCCESS, "{}", s.log(program));
        assert_eq!(s.results(program, 2), [6, "$(false) $HOME;".len() as u32 + 1]);
        assert_eq!(text!(clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_OPTIONS)), options);
    });
}

#[test]
fn binaries_round_trip_and_refuse_damage() {
    in_modes(&[PLAIN], |s| {
        let program = s.source(SQUARES);
        assert_eq!(build(program, ""), CL_SUCCESS);
        let bytes = binary_of(program);
        let copy = from_binary(s, &bytes).unwrap();
        assert_eq!(build(copy, ""), CL_SUCCESS);
        assert_eq!((s.results(copy, 4), binary_of(copy)), (vec![1, 2, 5, 10], bytes.clone()));
        for at in (1..bytes.len()).step_by(7) {
            let mut altered = bytes.clone();
            altered[at] ^= 0x10;
            assert_eq!([from_binary(s, &altered), from_binary(s, &bytes[..at])], [Err(CL_INVALID_BINARY); 2]);
        }
    });
}

#[test]
fn a_version_1_binary_runs_without_clang() {
    in_modes(&[&[("CLINKER_CLANG", "/no/such/clang"), ("CLINKER_CACHE", "0")]], |s| {
        let program = from_binary(s, include_bytes!("../fixtures/squares-v1.bin")).unwrap();
        assert_eq!(build(program, ""), CL_SUCCESS, "{}", s.log(program));
        assert_eq!(s.results(program, 4), [1, 2, 5, 10]);
        let source = s.source(SQUARES);
        assert_eq!(build(source, ""), CL_BUILD_PROGRAM_FAILURE);
        assert!(s.log(source).contains("install clang"), "{}", s.log(source));
    });
}

#[test]
fn objects_and_libraries_link() {
    in_modes(&[PLAIN], |s| {
        let header = s.source("#define BASE 40\nuint helper(uint);");
        let compile = |source: &str| {
            let (program, mut name) = (s.source(&format!("#include \"dir/h.h\"\n{source}")), c"dir/h.h".as_ptr());
            ok!(clCompileProgram(program, 0, null(), null(), 1, &header, &mut name, None, null_mut()));
            program
        };
        let link = |options: &CStr, inputs: &[cl_program]| {
            let mut code = 1;
            (
                cl!(clLinkProgram(
                    s.context,
                    0,
                    null(),
                    options.as_ptr(),
                    inputs.len() as u32,
                    inputs.as_ptr(),
                    None,
                    null_mut(),
                    &mut code
                )),
                code,
            )
        };
        let user = compile("kernel void k(global uint *p) { *p = helper(2); }");
        let (library, _) = link(c"-create-library", &[compile("uint helper(uint x) { return x + BASE; }")]);
        assert_eq!(
            get!(u32, clGetProgramBuildInfo(library, s.device, CL_PROGRAM_BINARY_TYPE)),
            CL_PROGRAM_BINARY_TYPE_LIBRARY
        );
        let (whole, code) = link(c"", &[user, from_binary(s, &binary_of(library)).unwrap()]);
        assert_eq!((code, s.results(whole, 1)), (CL_SUCCESS, vec![42]));
        let (incomplete, code) = link(c"", &[user]);
        assert!(code == CL_LINK_PROGRAM_FAILURE && s.log(incomplete).contains("helper"));
        assert_eq!(link(c"", &[user, header]), (null_mut(), CL_INVALID_OPERATION));
        assert_eq!(link(c"-DX", &[user]), (null_mut(), CL_INVALID_LINKER_OPTIONS));
    });
}

/// `kernel void k(global uint *p) { *p = C; }`, where C is the specialisation constant 7 and defaults to 11.
fn specialisable_module(mode: &[u32]) -> Vec<u32> {
    let [kernel, void, uint, pointer, signature, constant, p, label] = [1, 2, 3, 4, 5, 6, 7, 8];
    let instructions: [(Op, &[u32]); _] = [
        (Op::Capability, &[spirv::Capability::Addresses as u32]),
        (Op::Capability, &[spirv::Capability::Kernel as u32]),
        (Op::Capability, &[spirv::Capability::SubgroupDispatch as u32]),
        (Op::MemoryModel, &[spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32]),
        (Op::EntryPoint, &[spirv::ExecutionModel::Kernel as u32, kernel, b'k'.into()]),
        (Op::ExecutionMode, &[&[kernel], mode].concat()),
        (Op::Decorate, &[constant, spirv::Decoration::SpecId as u32, 7]),
        (Op::TypeVoid, &[void]),
        (Op::TypeInt, &[uint, 32, 0]),
        (Op::TypePointer, &[pointer, spirv::StorageClass::CrossWorkgroup as u32, uint]),
        (Op::TypeFunction, &[signature, void, pointer]),
        (Op::SpecConstant, &[uint, constant, 11]),
        (Op::Function, &[void, kernel, 0, signature]),
        (Op::FunctionParameter, &[pointer, p]),
        (Op::Label, &[label]),
        (Op::Store, &[p, constant]),
        (Op::Return, &[]),
        (Op::FunctionEnd, &[]),
    ];
    let encode = |(op, operands): (Op, &[u32])| [&[(operands.len() as u32 + 1) << 16 | op as u32], operands].concat();
    [vec![spirv::MAGIC_NUMBER, 0x0001_0200, 0, 9, 0], instructions.map(encode).concat()].concat()
}

#[test]
fn il_takes_specialisation_constants() {
    in_modes(&[PLAIN], |s| {
        let words = specialisable_module(&[spirv::ExecutionMode::ContractionOff as u32]);
        assert_eq!(create!(clCreateProgramWithIL(s.context, words[1..].as_ptr().cast(), 40)), Err(CL_INVALID_VALUE));
        let program = create!(clCreateProgramWithIL(s.context, words.as_ptr().cast(), 4 * words.len())).unwrap();
        assert_eq!((build(program, ""), s.results(program, 1)), (CL_SUCCESS, vec![11]));
        let specialise = |id, size| cl!(clSetProgramSpecializationConstant(program, id, size, [99u64].as_ptr().cast()));
        assert_eq!(
            [specialise(8, 4), specialise(7, 8), specialise(7, 4)],
            [CL_INVALID_SPEC_ID, CL_INVALID_VALUE, CL_SUCCESS]
        );
        assert_eq!((build(program, ""), s.results(program, 1)), (CL_SUCCESS, vec![99]));
        let copy = from_binary(s, &binary_of(program)).unwrap();
        assert_eq!((build(copy, ""), s.results(copy, 1)), (CL_SUCCESS, vec![99]));
    });
}

#[test]
fn il_may_require_a_number_or_size_of_sub_groups() {
    in_modes(&[PLAIN], |s| {
        if is_masked("sub_groups") {
            return assert_eq!(get!(u32, clGetDeviceInfo(s.device, CL_DEVICE_MAX_NUM_SUB_GROUPS)), 0);
        }
        let requiring = |mode: spirv::ExecutionMode, value| {
            let words = specialisable_module(&[mode as u32, value]);
            create!(clCreateProgramWithIL(s.context, words.as_ptr().cast(), 4 * words.len())).unwrap()
        };
        let odd = requiring(spirv::ExecutionMode::SubgroupSize, 3);
        assert!(build(odd, "") == CL_BUILD_PROGRAM_FAILURE && s.log(odd).contains("sub-groups of 3"));

        let program = requiring(spirv::ExecutionMode::SubgroupsPerWorkgroup, 2);
        assert_eq!(build(program, ""), CL_SUCCESS);
        let kernel = create!(clCreateKernel(program, c"k".as_ptr())).unwrap();
        let count = get!(usize, clGetKernelSubGroupInfo(kernel, s.device, CL_KERNEL_COMPILE_NUM_SUB_GROUPS, 0, null()));
        let one = [1usize].as_ptr().cast();
        let width =
            get!(usize, clGetKernelSubGroupInfo(kernel, s.device, CL_KERNEL_MAX_SUB_GROUP_SIZE_FOR_NDRANGE, 8, one));
        set(kernel, 0, &s.buffer(&[0u32]));
        let codes = [1, 2].map(|groups| launch(s.queue, kernel, &[groups * width], Some(&[groups * width])));
        assert_eq!((count, codes), (2, [CL_INVALID_WORK_GROUP_SIZE, CL_SUCCESS]));
    });
}

#[test]
fn bad_options_leave_a_built_program_as_it_was() {
    in_modes(&[PLAIN], |s| {
        let program = s.source("kernel void k(global uint *p) { *p = 1; }");
        assert_eq!(build(program, ""), CL_SUCCESS);
        assert_eq!(build(program, "-no-such-option"), CL_INVALID_BUILD_OPTIONS);
        assert_eq!(get!(i32, clGetProgramBuildInfo(program, s.device, CL_PROGRAM_BUILD_STATUS)), CL_BUILD_SUCCESS);
        assert_eq!(get!(usize, clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS)), 1);
    });
}
