//! The CTS's programs, and the reduced mode in which each runs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(Clone, Copy)]
pub struct Suite {
    pub name: &'static str,
    /// The program's name after `test_`.
    program: &'static str,
    pub arguments: &'static [&'static str],
    pub environment: &'static [(&'static str, &'static str)],
    /// Turns a test that the program lists into the parts that are run; none leaves it out.
    parts: fn(&str) -> Vec<Part>,
    /// For a program that passes when it had nothing to test: what its log says when it did test something.
    pub sign_of_work: Option<&'static str>,
    /// Or what it says when it did not.
    pub signs_of_skipping: &'static [&'static str],
    pub quick: bool,
}

/// What one process runs.
#[derive(Default)]
pub struct Part {
    pub name: String,
    pub arguments: Vec<String>,
    /// Whether it says itself when it is skipped, so that the suite's sign of work is not asked of it.
    pub reports_skipping: bool,
    /// Whether [`SMALL_IMAGES`] must be left out.
    pub needs_large_images: bool,
}

const fn suite(name: &'static str, program: &'static str) -> Suite {
    Suite {
        name,
        program,
        arguments: &[],
        environment: &[],
        parts: whole,
        sign_of_work: None,
        signs_of_skipping: &[],
        quick: false,
    }
}

const fn plain(name: &'static str) -> Suite {
    suite(name, name)
}

const fn quick(name: &'static str) -> Suite {
    Suite { quick: true, ..plain(name) }
}

const fn images(name: &'static str, program: &'static str) -> Suite {
    Suite { arguments: &[SMALL_IMAGES], ..suite(name, program) }
}

pub const SMALL_IMAGES: &str = "small_images";
const TWO_DEVICES: &[(&str, &str)] = &[("CLINKER_DUPLICATE_DEVICES", "1")];
const SUB_DEVICES: &[(&str, &str)] = &[("CLINKER_SUB_DEVICES", "1"), ("CLINKER_DUPLICATE_QUEUES", "1")];
const AS_GPU: &[(&str, &str)] = &[("CLINKER_CPU_AS_GPU", "1")];
const SYSTEM_SVM: &[(&str, &str)] = &[("CLINKER_SYSTEM_SVM", "1")];

/// Every suite also runs in the CTS's wimpy mode.
pub const SUITES: &[Suite] = &[
    Suite { parts: allocation_modes, ..plain("allocations") },
    quick("api"),
    quick("atomics"),
    plain("basic"),
    plain("buffers"),
    Suite { arguments: &["-internalIterations", "100"], ..plain("c11_atomics") },
    quick("cl_ext_buffer_device_address"),
    quick("cl_ext_cxx_for_opencl"),
    quick("cl_khr_command_buffer"),
    plain("cl_khr_external_memory_dma_buf"),
    Suite { environment: AS_GPU, ..plain("cl_khr_external_semaphore") },
    quick("cl_khr_kernel_clock"),
    quick("cl_khr_mutable_dispatch"),
    plain("cl_khr_semaphore"),
    plain("commonfns"),
    plain("compiler"),
    quick("computeinfo"),
    plain("contractions"),
    Suite { arguments: &["-[1024]"], parts: type_pairs, sign_of_work: Some(" sub-tests."), ..plain("conversions") },
    plain("device_execution"),
    Suite { environment: SUB_DEVICES, sign_of_work: Some("Testing on all devices in"), ..plain("device_partition") },
    quick("device_timer"),
    quick("events"),
    plain("generic_address_space"),
    quick("geometrics"),
    Suite { signs_of_skipping: &["Test not run because", "extension not present"], ..plain("gl") },
    plain("half"),
    Suite { parts: also_mipmapped, ..images("images_copy", "cl_copy_images") },
    images("images_fill", "cl_fill_images"),
    images("images_info", "cl_get_info"),
    images("images_kernel_methods", "kernel_image_methods"),
    Suite { parts: image_accesses, sign_of_work: Some("[CL_"), ..images("images_kernel_read_write", "image_streams") },
    Suite { parts: also_mipmapped, ..images("images_read_write", "cl_read_write_images") },
    Suite { parts: samplerless_reads, sign_of_work: Some("[CL_"), ..images("images_samplerless", "samplerless_reads") },
    Suite { parts: quick_operators, ..plain("integer_ops") },
    Suite { arguments: &["-[1024]"], ..suite("math_brute_force", "bruteforce") },
    quick("mem_host_flags"),
    Suite { environment: TWO_DEVICES, quick: true, ..suite("multiple_device_context", "multiples") },
    plain("non_uniform_work_group"),
    plain("pipes"),
    plain("printf"),
    quick("profiling"),
    plain("relationals"),
    plain("select"),
    plain("spirv_new"),
    plain("subgroups"),
    Suite { environment: SYSTEM_SVM, signs_of_skipping: &["test not executed"], ..plain("svm") },
    Suite { parts: quick_dimensions, ..plain("thread_dimensions") },
    plain("vectors"),
    quick("workgroups"),
];

fn whole(test: &str) -> Vec<Part> {
    vec![Part { name: test.into(), arguments: vec![test.into()], ..Part::default() }]
}

/// One part for each mode, which is a name and the arguments that it adds.
fn in_modes(test: &str, modes: &[(&str, &[&str])]) -> Vec<Part> {
    let part = |(mode, added): &(&str, &[&str])| Part {
        name: format!("{test}.{mode}"),
        arguments: [test].iter().chain(*added).map(|&argument| argument.into()).collect(),
        ..Part::default()
    };
    modes.iter().map(part).collect()
}

/// All of a CPU device's memory is all of the machine's, so the test of many allocations takes a tenth.
fn allocation_modes(test: &str) -> Vec<Part> {
    in_modes(test, &[("single", &["single"]), ("multiple", &["multiple", "10%"])])
}

const SIGNED: &[&str] = &["SIGNED_INT8", "SIGNED_INT16", "SIGNED_INT32"];
const UNSIGNED: &[&str] = &["UNSIGNED_INT8", "UNSIGNED_INT16", "UNSIGNED_INT32"];
const REAL: &[&str] =
    &["UNORM_INT8", "UNORM_INT16", "SNORM_INT8", "SNORM_INT16", "UNORM_INT_101010", "HALF_FLOAT", "FLOAT"];

/// Reads in three coordinates are split by the channel types that Clinker has. They go through so many sizes that one
/// process would take most of an hour on lavapipe, and then run out of memory mappings.
fn by_channel_type(part: Part, types: &[&str]) -> Vec<Part> {
    if types.is_empty() || !matches!(&part.arguments[0][..], "3D" | "2Darray") {
        return vec![part];
    }
    let of_type = |name: &&str| Part {
        name: format!("{}.{}", part.name, name.to_lowercase()),
        arguments: [&part.arguments[..], &[format!("CL_{name}")]].concat(),
        ..part
    };
    types.iter().map(of_type).collect()
}

fn image_accesses(test: &str) -> Vec<Part> {
    if !test.starts_with(|first: char| first.is_ascii_digit()) {
        return whole(test).into_iter().map(|part| Part { reports_skipping: true, ..part }).collect();
    }
    let modes: [(&str, &[&str]); 5] = [
        ("write", &["write"]),
        ("read_int", &["read", "int"]),
        ("read_uint", &["read", "uint"]),
        ("read_nearest", &["read", "float", "CL_FILTER_NEAREST"]),
        ("read_linear", &["read", "float", "CL_FILTER_LINEAR"]),
    ];
    let parts = in_modes(test, &modes).into_iter().zip([&[], SIGNED, UNSIGNED, REAL, REAL]);
    let all_types = [SIGNED, UNSIGNED, REAL].concat();
    let of_levels: [(&str, &[&str]); 2] =
        [("write_mipmaps", &["write", MIPMAPS]), ("read_mipmaps", &["read", "CL_FILTER_NEAREST", MIPMAPS])];
    let of_levels = mipmapped(test, &of_levels).zip([&[], &all_types[..]]);
    parts.chain(of_levels).flat_map(|(part, types)| by_channel_type(part, types)).collect()
}

const MIPMAPS: &str = "test_mipmaps";

/// The programs would ask for more levels than their small images have.
fn mipmapped(test: &str, modes: &[(&str, &[&str])]) -> impl Iterator<Item = Part> + use<> {
    let parts = if test.contains("buffer") { Vec::new() } else { in_modes(test, modes) };
    parts.into_iter().map(|part| Part { needs_large_images: true, ..part })
}

fn also_mipmapped(test: &str) -> Vec<Part> {
    whole(test).into_iter().chain(mipmapped(test, &[("mipmaps", &[MIPMAPS])])).collect()
}

fn samplerless_reads(test: &str) -> Vec<Part> {
    whole(test).into_iter().flat_map(|part| by_channel_type(part, &[SIGNED, UNSIGNED, REAL].concat())).collect()
}

/// The program lists all conversions as one test.
fn type_pairs(_: &str) -> Vec<Part> {
    const FLOATS: [&str; 3] = ["half", "float", "double"];
    let types = || ["uchar", "char", "ushort", "short", "uint", "int", "ulong", "long"].into_iter().chain(FLOATS);
    let pair = |to: &str, from: &str| {
        let saturations: &[&str] = if FLOATS.contains(&to) { &[""] } else { &["", "_sat"] };
        let roundings = |sat| ["", "_rte", "_rtp", "_rtn", "_rtz"].map(|round| format!("{to}{sat}{round}_{from}"));
        Part {
            name: format!("{to}_{from}"),
            arguments: saturations.iter().flat_map(roundings).collect(),
            ..Part::default()
        }
    };
    types().flat_map(|to| types().map(move |from| pair(to, from))).collect()
}

fn quick_operators(test: &str) -> Vec<Part> {
    let has_quick_form = ["_compare", "_logic", "_math", "_shift"].iter().any(|kind| test.ends_with(kind));
    if has_quick_form && !test.starts_with("quick_") { Vec::new() } else { whole(test) }
}

fn quick_dimensions(test: &str) -> Vec<Part> {
    if test.starts_with("quick_") { whole(test) } else { Vec::new() }
}

/// A suite whose program was found.
pub struct Program {
    pub suite: &'static Suite,
    path: PathBuf,
    working_folder: PathBuf,
}

/// Finds the programs at any depth, so that a build tree serves as well as one flat folder.
pub fn find_programs(folder: &Path) -> Result<Vec<Program>> {
    let mut folders = vec![std::path::absolute(folder)?];
    let mut programs: Vec<Program> = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
            let entry = entry?;
            let is_named = |suite: &&Suite| {
                entry.file_name() == *format!("test_{}{}", suite.program, std::env::consts::EXE_SUFFIX)
            };
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            } else if let Some(suite) = SUITES.iter().find(is_named)
                && !programs.iter().any(|known| known.suite.name == suite.name)
            {
                // Two suites have data folders of one name, so a flat folder keeps each suite's in its own.
                let own = folder.join(suite.name);
                let working_folder = if own.is_dir() { own } else { folder.clone() };
                programs.push(Program { suite, path: entry.path(), working_folder });
            }
        }
    }
    ensure!(!programs.is_empty(), "{} holds no CTS program, such as test_basic", folder.display());
    programs.sort_by_key(|program| program.suite.name);
    Ok(programs)
}

impl Program {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.current_dir(&self.working_folder);
        command
    }

    pub fn parts(&self) -> Result<Vec<Part>> {
        let output = self.command().arg("--list").output();
        let output = output.with_context(|| format!("cannot run {}", self.path.display()))?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let tests: Vec<&str> = listing.lines().filter_map(|line| line.strip_prefix('\t')).map(str::trim).collect();
        let errors = String::from_utf8_lossy(&output.stderr);
        ensure!(!tests.is_empty(), "{} lists no tests ({}) {}", self.path.display(), output.status, errors.trim());
        Ok(tests.into_iter().flat_map(self.suite.parts).collect())
    }
}
