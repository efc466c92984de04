//! One compilation: clang's command line, its log, and the conversion of its output.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fs, io};

use rustc_hash::FxHashSet;
use tempfile::TempDir;

use crate::dialect::Dialect;
use crate::process::{self, Ending};
use crate::release::{self, TYPED_POINTERS, TYPED_POINTERS_ARGUMENT};
use crate::{Error, Features, Options, adapt, convert, includes, locate, source};

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(300);

/// No LLVM pass runs. `-O1` only makes clang mark `inline` functions, which lets duplicates of them link. The prelude
/// defines `__SPIRV__` again, after the header of an older clang, which would take it to mean every extension.
const FIXED_ARGUMENTS: &str = "-cc1 -triple spirv64 -emit-llvm -o - -H -sys-header-deps -nostdsysteminc \
    -O1 -disable-llvm-passes -disable-lifetime-markers -relaxed-aliasing -funroll-loops -ffp-contract=on \
    -disable-free -disable-llvm-verifier -discard-value-names -no-enable-noundef-analysis \
    -finclude-default-header -fdeclare-opencl-builtins -cl-kernel-arg-info -ferror-limit 19 \
    -Wno-error=incompatible-pointer-types -Wno-error=int-conversion -Wno-unsafe-buffer-usage -U__SPIRV__";

const C_ARGUMENTS: &[&str] = &["-x", "cl", "-fgnu89-inline"];
const CXX_ARGUMENTS: &[&str] = &["-x", "clcpp", "-fno-rtti"];

/// C++ for OpenCL leaves them optional, and clang does not say which object each is for.
const DESTRUCTOR_NOTE: &str = "note: the destructors of program-scope and static objects are never run\n";

const PRELUDE: &[u8] = include_bytes!("prelude.h");

/// A header that `clCompileProgram` supplies by name.
#[derive(Clone, Copy, Debug)]
pub struct Header<'a> {
    pub name: &'a str,
    pub source: &'a [u8],
}

/// The result of a compilation.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// Kernel SPIR-V, little-endian.
    pub spirv: Vec<u8>,
    /// Clang's warnings, and notes on the options.
    pub log: String,
    /// The files that the source included, apart from named headers. Relative ones start at the working directory.
    pub included_files: Vec<PathBuf>,
    /// For a cache: the result holds while each of these paths has the same contents, or stays absent. None if it
    /// must not be reused, as when the source asks for the time.
    pub depends_on: Option<Vec<PathBuf>>,
}

/// What is the same in every attempt at one compilation.
#[derive(Clone, Copy)]
struct Job<'a> {
    source: &'a [u8],
    headers: &'a [Header<'a>],
    options: &'a Options,
    features: &'a Features,
    /// Clang's major version, if that is known.
    major: Option<u32>,
}

enum Verdict {
    Accepted(Compiled),
    /// Clang's log of the errors in the source.
    Refused(String),
}

/// An installed clang.
#[derive(Clone, Debug)]
pub struct Compiler {
    clang: PathBuf,
    identity: String,
    time_limit: Duration,
}

impl Compiler {
    /// Finds clang 16 or later: `CLINKER_CLANG`, else beside this library, else on `PATH`. Starts no process.
    pub fn find() -> Result<Self, Error> {
        Self::find_from(clinker_system::own_library().as_deref().and_then(Path::parent))
    }

    /// Like [`Self::find`], as a library in the folder `home` would.
    pub fn find_from(home: Option<&Path>) -> Result<Self, Error> {
        Self::at(&locate::clang(home)?)
    }

    /// Uses the clang at `path`.
    pub fn at(path: &Path) -> Result<Self, Error> {
        let unusable = |error: io::Error| Error::NoCompiler(format!("cannot use {}: {error}", path.display()));
        let file = path.canonicalize().map_err(unusable)?;
        let metadata = file.metadata().map_err(unusable)?;
        let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        let identity = format!("{} {} {}", file.display(), metadata.len(), modified.unwrap_or_default().as_secs());
        Ok(Self { clang: path.to_owned(), identity, time_limit: DEFAULT_TIME_LIMIT })
    }

    /// Sets how long clang may run before it counts as hung. The default is five minutes.
    pub fn with_time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    pub fn path(&self) -> &Path {
        &self.clang
    }

    /// Runs clang to learn its version: the major number, and the whole, such as `22.1.8`.
    pub fn version(&self) -> Result<(u32, String), Error> {
        let mut command = Command::new(&self.clang);
        command.args("-cc1 -triple spir64 -emit-llvm -o - -x cl -".split(' '));
        let unusable = |cause: &str| Error::NoCompiler(format!("cannot use {}: {cause}", self.clang.display()));
        let finished =
            process::run(&mut command, &[], self.time_limit).map_err(|error| unusable(&error.to_string()))?;
        let (module, errors) = (String::from_utf8_lossy(&finished.output), String::from_utf8_lossy(&finished.errors));
        release::version_of(&module)
            .and_then(|version| Some((release::major_of(version)?, version.into())))
            .ok_or_else(|| unusable(errors.lines().next().unwrap_or("it does not act as clang does")))
    }

    /// Text that changes whenever clang is replaced, for cache keys.
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// Compiles `source` for a device with `features`. Of two headers with one name, the first counts.
    pub fn compile(
        &self,
        source: &[u8],
        headers: &[Header<'_>],
        options: &Options,
        features: &Features,
    ) -> Result<Compiled, Error> {
        let language = options.language();
        if !features.c_versions.contains(&language.c_version()) {
            return Err(Error::Failed(format!("error: this device does not support {language}\n")));
        }
        let job = Job { source, headers, options, features, major: locate::major_version(&self.clang) };
        let mut refusals = Vec::new();
        let mut next = Some(Dialect::default());
        while let Some(dialect) = next {
            match self.attempt(job, dialect)? {
                Verdict::Accepted(compiled) => {
                    return Ok(Compiled { log: [options.notes(), dialect.note(), &compiled.log].concat(), ..compiled });
                }
                Verdict::Refused(log) => {
                    next = dialect.widened(&log, options, features);
                    refusals.push((log, dialect));
                }
            }
        }
        // The dialect with the fewest errors is the nearest to what the author wrote in.
        // Of equals, one with the group functions does not call them undeclared.
        let distance = |(log, dialect): &(String, Dialect)| (log.matches("error: ").count(), !dialect.group_functions);
        let (log, _) = refusals.into_iter().min_by_key(distance).unwrap_or_default();
        let is_about_clang = log.contains("builtin") || log.contains("_BitInt");
        Err(Error::Failed([options.notes(), &log, &release::note(job.major.filter(|_| is_about_clang))].concat()))
    }

    fn attempt(&self, job: Job<'_>, dialect: Dialect) -> Result<Verdict, Error> {
        let Job { source, headers, options, features, major } = job;
        let clang = self.clang.display();
        let cannot_run = |error: io::Error| Error::Failed(format!("error: cannot run {clang}: {error}\n"));

        let mut command = Command::new(&self.clang);
        command.args(FIXED_ARGUMENTS.split_whitespace()).args(dialect.clang_arguments(options, features));
        command.args((major == Some(TYPED_POINTERS)).then_some(TYPED_POINTERS_ARGUMENT));
        let is_c = options.language().is_c();
        command.args(if is_c { C_ARGUMENTS } else { CXX_ARGUMENTS });
        command.args((is_c && options.is_for_linking()).then_some("-femit-all-decls"));
        let header_directory = supply_headers(&mut command, headers).map_err(cannot_run)?;
        command.args(options.clang_arguments()).args(working_folder_argument(options)).arg("-");
        let input = [PRELUDE, preamble(options, dialect).as_bytes(), &source::normalise(source)].concat();
        let started = SystemTime::now();
        let finished = process::run(&mut command, &input, self.time_limit).map_err(cannot_run)?;

        let (log, mut included_files) = split_include_trace(&String::from_utf8_lossy(&finished.errors));
        if let Some(directory) = &header_directory {
            let is_named = |file: &Path| headers.iter().any(|header| Path::new(".").join(header.name) == file);
            included_files.retain(|file| !file.starts_with(directory) && !is_named(file));
        }
        if major == Some(TYPED_POINTERS) && log.contains(&format!("unknown argument: '{TYPED_POINTERS_ARGUMENT}'")) {
            // A script stands in front of a later one.
            return self.attempt(Job { major: None, ..job }, dialect);
        }
        let module = String::from_utf8_lossy(&finished.output);
        let major = release::version_of(&module).and_then(release::major_of).or(major);
        if major == Some(TYPED_POINTERS) && major != job.major {
            // A script stands in front of it.
            return self.attempt(Job { major, ..job }, dialect);
        }
        let failure = |cause: String| Error::Failed(format!("{log}error: {cause}\n{}", release::note(major)));
        match finished.ending {
            Ending::TimedOut => Err(failure(format!("{clang} did not finish within {:?}", self.time_limit))),
            Ending::Exited(status) if status.code() == Some(1) && !log.is_empty() => Ok(Verdict::Refused(log)),
            Ending::Exited(status) if !status.success() => Err(failure(format!("{clang} crashed ({status})"))),
            Ending::Exited(_) | Ending::Unknown => {
                let module = adapt::to_best(&module, major.unwrap_or(release::BEST), !is_c);
                let words = convert::to_spirv(&module).map_err(failure)?;
                let log = if convert::has_static_destructors(&module) { log + DESTRUCTOR_NOTE } else { log };
                let spirv = words.into_iter().flat_map(u32::to_le_bytes).collect();
                let texts = headers.iter().map(|header| header.source).chain([source]);
                let depends_on = includes::inputs(texts, options, &included_files, started);
                Ok(Verdict::Accepted(Compiled { spirv, log, included_files, depends_on }))
            }
        }
    }
}

/// Clang's own `-include` would leave its files out of the trace that the cache relies on.
fn preamble(options: &Options, dialect: Dialect) -> String {
    let includes: String = options.first_includes().iter().map(|file| format!("#include \"{file}\"\n")).collect();
    format!("{}#line 1 \"<options>\"\n{includes}#line 1 \"<source>\"\n", dialect.prelude())
}

/// Has `#include <file>` try the working folder last. If the options name it, clang would move it there.
fn working_folder_argument(options: &Options) -> Option<&'static str> {
    let working = Path::new(".").canonicalize().ok();
    options.search_path().all(|folder| folder.canonicalize().ok() != working).then_some("-idirafter.")
}

/// Stores the headers under numbers and lets clang map their names, which therefore never reach the file system.
fn supply_headers(command: &mut Command, headers: &[Header<'_>]) -> io::Result<Option<TempDir>> {
    if headers.is_empty() {
        return Ok(None);
    }
    let directory = tempfile::Builder::new().prefix("clinker-").tempdir()?;
    let searched = directory.path().join("include");
    fs::create_dir(&searched)?;
    command.arg("-I").arg(&searched);
    let mut seen = FxHashSet::default();
    for (number, header) in headers.iter().enumerate().filter(|(_, header)| seen.insert(header.name)) {
        let stored = directory.path().join(number.to_string());
        fs::write(&stored, source::normalise(header.source))?;
        // A quoted include tries the working directory first, where a real file must not win.
        for place in [&searched, Path::new(".")] {
            let mut mapping = OsString::from(place.join(header.name));
            mapping.push(";");
            mapping.push(&stored);
            command.arg("-remap-file").arg(mapping);
        }
    }
    Ok(Some(directory))
}

/// Separates the diagnostics from the lines of `-H`, which are dots, a space and an escaped path.
fn split_include_trace(errors: &str) -> (String, Vec<PathBuf>) {
    let mut log = String::new();
    let mut files = Vec::new();
    for line in errors.lines() {
        match line.strip_prefix('.').and_then(|rest| rest.trim_start_matches('.').strip_prefix(' ')) {
            Some(path) => files.push(PathBuf::from(path.replace("\\\"", "\"").replace("\\\\", "\\"))),
            None => log.extend([line, "\n"]),
        }
    }
    files.sort();
    files.dedup();
    (log, files)
}
