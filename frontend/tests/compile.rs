//! The front end with a real clang. SPIRV-Tools validates and disassembles what it makes.

use std::fs;
use std::path::Path;
use std::process::Command;

use clinker_frontend::{Compiled, Compiler, Error, Features, Header, Options, Version};

fn compile_for(features: &Features, source: &[u8], headers: &[Header<'_>], options: &str) -> Result<Compiled, Error> {
    Compiler::find().unwrap().compile(source, headers, &Options::parse(options).unwrap(), features)
}

fn compile(source: impl AsRef<[u8]>, options: &str) -> Compiled {
    compile_for(&Features::all(), source.as_ref(), &[], options).unwrap_or_else(|error| panic!("{error}"))
}

fn failure(source: &str, options: &str) -> String {
    match compile_for(&Features::all(), source.as_bytes(), &[], options) {
        Err(Error::Failed(log)) => log,
        other => panic!("expected a failure, got {:?}", other.map(|compiled| compiled.log)),
    }
}

/// Validates the module and returns its disassembly.
fn validated(compiled: &Compiled) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &compiled.spirv).unwrap();
    let run = |tool: &str| {
        let output = Command::new(tool).arg(file.path()).output().expect("SPIRV-Tools is on PATH; see tools/test");
        assert!(output.status.success(), "{tool}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    run("spirv-val");
    run("spirv-dis")
}

#[test]
fn the_whole_language_converts() {
    for options in ["-cl-std=CL3.0 -w", "-cl-std=CL3.1 -cl-fast-relaxed-math -w"] {
        let text = validated(&compile(include_str!("sources/language.cl"), options));
        for expected in [
            "LocalSize 1 2 3",
            "LocalSizeHint 2 2 2",
            "VecTypeHint 262146",
            "\"kernel_arg_type.everything.int*,Padded,image2d_t,image3d_t,image1d_buffer_t,sampler_t,float*,Packed*,\"",
            "\"kernel_arg_type_qual.everything.restrict const,,,,,,volatile,,\"",
            "\"kernel_arg_type.no_arguments.\"",
            "OpName %shared \"shared\"",
            "\"increment\" LinkOnceODR",
            "\"größe\" Export",
            "\"elsewhere\" Import",
            "\"_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_i\" Import",
            "FuncParamAttr ByVal",
            "FuncParamAttr NoAlias",
            "CPacked",
            "Volatile|Aligned 4",
            "PartialCount 4",
            " Unroll",
            "DontUnroll",
            "OpConstant %float 1.10000002",
            "OpConstant %float 0x1p-149",
            "OpConstant %half -0x1p+16",
            " printf ",
        ] {
            assert!(text.contains(expected), "`{expected}` is missing from\n{text}");
        }
        assert!(!text.contains("\"by_value\" Export"));
    }
}

#[test]
fn hard_cases_are_valid() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/cases");
    let files: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(files.len() > 1);
    for path in files.iter().filter(|path| path.extension().is_some_and(|extension| extension == "cl")) {
        let source = fs::read_to_string(path).unwrap();
        let options = source.lines().next().unwrap().strip_prefix("// options:").unwrap();
        assert!(validated(&compile(&source, options)).contains("OpEntryPoint Kernel"), "{path:?}");
    }
}

#[test]
fn tables_may_be_longer_than_an_instruction() {
    let numbers: String = (1..=70_000).map(|n| format!("{},", n % 251 + 1)).collect();
    let source = format!("constant uint t[] = {{{numbers}}}; kernel void k(global uint *p) {{ *p = t[*p]; }}");
    let text = validated(&compile(source, ""));
    let lists = text.lines().filter(|line| line.contains("OpConstantComposite"));
    assert_eq!(lists.map(|line| line.matches(" %uint_").count()).sum::<usize>(), 70_000);
}

#[test]
fn source_compiles_however_it_was_saved() {
    let clean = "#define TWO \\\n 2\n// cafe\nkernel void k(global int *p) { *p = TWO; }\n";
    let forms = [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{FEFF}{}", clean.replace("kernel", "\u{FEFF}kernel")).into_bytes(),
        clean.replace("cafe", "caf~").bytes().map(|byte| if byte == b'~' { 0xE9 } else { byte }).collect(),
        format!("{}// no final newline\0\0", clean).into_bytes(),
    ];
    let expected = compile(clean, "").spirv;
    for form in forms {
        let compiled = compile(&form, "-Werror");
        assert!(compiled.spirv == expected && compiled.log.is_empty(), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn included_files_are_found_and_listed() {
    let folder = tempfile::Builder::new().prefix("a (b) $c\\d ").tempdir().unwrap();
    fs::write(folder.path().join("outer.h"), "#include \"inner.h\"\n").unwrap();
    fs::write(folder.path().join("inner.h"), "typedef TYPE T;\n").unwrap();
    let options = format!("-I \"{}\" -D TYPE=unsigned char", folder.path().display());
    let compiled = compile("#include <outer.h>\n_Static_assert((T)-1 == 255, \"\");", &options);
    assert_eq!(compiled.included_files, ["inner.h", "outer.h"].map(|name| folder.path().join(name)));
    assert_eq!(compiled.log, "");
}

#[test]
fn named_headers_come_before_files() {
    let headers = [
        Header { name: "Cargo.toml", source: b"#include <deep/a.h>" },
        Header { name: "deep/a.h", source: b"#include \"b.h\"" },
        Header { name: "deep/b.h", source: b"#include \"../up.h\"" },
        Header { name: "../up.h", source: b"#define FOUND 1" },
        Header { name: "../up.h", source: b"#error the second of a name" },
    ];
    let source = b"#include \"Cargo.toml\"\n_Static_assert(FOUND, \"\");";
    let compiled = compile_for(&Features::all(), source, &headers, "").unwrap();
    assert!(compiled.included_files.is_empty(), "{:?}", compiled.included_files);
}

#[test]
fn macros_agree_with_the_device() {
    let plain = Features {
        version: Version::new(3, 0),
        c_versions: vec![Version::new(1, 2), Version::new(3, 0)],
        extensions: vec!["cl_khr_expect_assume".into()],
        c_features: vec!["__opencl_c_int64".into()],
        images: false,
    };
    let holds = |features: &Features, options: &str, condition: &str| {
        let source = format!("#if !({condition})\n#error false\n#endif");
        compile_for(features, source.as_bytes(), &[], options).is_ok_and(|compiled| compiled.log.is_empty())
    };
    let bare = "cl_khr_expect_assume && __OPENCL_VERSION__ == 300 && !cl_khr_fp64 && !__IMAGE_SUPPORT__ \
                && !cl_khr_subgroups && !__opencl_c_images && !__opencl_c_generic_address_space";
    assert!(holds(&plain, "", bare) && holds(&plain, "-cl-std=CL3.0", bare));
    assert!(!holds(&plain, "-cl-std=CL3.1", "1") && !holds(&plain, "", "0"));
    // The header of an older clang defines these whatever the device has.
    let unasked = "__SPIRV__ && !cl_khr_subgroup_ballot && !cl_ext_float_atomics && !__opencl_c_read_write_images";
    assert!(holds(&plain, "-cl-std=CL3.0", unasked));
    let all = Features::all();
    let floats = "__opencl_c_ext_fp32_global_atomic_add && !__opencl_c_ext_fp16_global_atomic_add";
    assert!(holds(&all, "-cl-std=CL2.0", floats) && holds(&all, "-cl-std=CL3.0", floats));
    assert!(holds(&all, "", "__OPENCL_C_VERSION__ == 120 && __IMAGE_SUPPORT__ && !__opencl_c_generic_address_space"));
    assert!(holds(&all, "-cl-std=CL3.1", "__OPENCL_C_VERSION__ == CL_VERSION_3_1 && __opencl_c_subgroups"));
}

#[test]
fn extensions_have_their_built_ins() {
    let source = "kernel void k(global int *p, global atomic_float *f) {
        *p = bit_reverse(*p) + dot((char4)1, (char4)2) + sub_group_rotate(*p, 1) + sub_group_ballot(1).x;
        atomic_fetch_add(f, 1.0f);
        p[1] = clock_read_device() + clock_read_hilo_sub_group().x + CLK_UNORM_INT_101010_2;
    }";
    assert!(validated(&compile(source, "-cl-std=CL3.0")).contains("\"_Z16sub_group_rotateii\" Import"));
}

#[test]
fn faults_are_named_in_the_log() {
    assert!(failure("kernel void k() {\n  nothing;\n}", "").contains("<source>:2:3: error: use of undeclared"));
    assert!(failure("#warning look\n", "-Werror").contains("error: look"));
    assert!(compile("#warning look\n", "").log.contains("warning: look"));
    assert!(failure("kernel void k() { __asm__(\"nop\"); }", "").contains("in `k`: inline assembly is not supported"));
    assert!(
        failure("kernel void k(global int *p) { *p = (int __attribute__((ext_vector_type(5)))){*p}.x; }", "")
            .contains("5 elements")
    );
    let deep = format!("constant int a{} = {{1}};", "[1]".repeat(300));
    assert!(failure(&deep, "-w").contains("nests more than"));
}

#[cfg(unix)]
#[test]
fn a_broken_clang_is_a_failure() {
    use std::os::unix::fs::PermissionsExt;
    use std::time::Duration;

    let folder = tempfile::tempdir().unwrap();
    let scripts = [
        ("kill -SEGV $$", "crashed"),
        ("exec sleep 60", "did not finish"),
        ("exec sleep 60 >&-", "did not finish within"),
        ("true", "no complete module"),
    ];
    for (script, cause) in scripts {
        // Written by a child: a descriptor of ours, inherited by another test's clang, would make the file busy.
        let path = folder.path().join(cause);
        let write = ["-c", "printf '#!/bin/sh\\n%s\\n' \"$0\" > \"$1\"", script];
        assert!(Command::new("sh").args(write).arg(&path).status().unwrap().success());
        fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
        let compiler = Compiler::at(&path).unwrap().with_time_limit(Duration::from_secs(2));
        let error = compiler.compile(&[b' '; 1 << 20], &[], &Options::default(), &Features::all()).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn cxx_converts_with_its_constructors() {
    let source = "struct S { int x[4]; S(int n) : x{n} {} ~S() {} }; struct Plain { int x[4]; };
        S make(int n) { return S(n); }
        int first(Plain p) { return p.x[0]; }
        S late = make(1); __attribute__((init_priority(101))) S early(2); const int &temporary = late.x[0] + 1;
        kernel void k(global int *out, Plain p) { static S once = make(*out); *out = [&] { return once.x[0] + first(p); }(); }";
    let text = validated(&compile(source, "-cl-std=CLC++2021"));
    assert_eq!(text.lines().filter(|line| line.ends_with(" Initializer")).count(), 2, "{text}");
    assert!(!text.contains("__cxa_"), "{text}");
}
