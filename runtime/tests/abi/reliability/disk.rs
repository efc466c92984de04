//! A disk cache in a bad way gives the same results as none. `caching.rs` covers hits and damaged entries.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::{UNVALIDATED, shims};
use crate::harness::*;

const NO_CLANG: (&str, &str) = ("CLINKER_CLANG", "/no/such/clang");

/// A folder for headers, with the cache in it.
struct Place(tempfile::TempDir);

impl Place {
    /// In the child, this builds and runs the program instead, and gives nothing.
    fn new() -> Option<Self> {
        if !is_child() {
            return Some(Self(tempfile::tempdir().unwrap()));
        }
        let (s, variable) = (Session::new(), |name| std::env::var(name).unwrap());
        std::env::set_current_dir(variable("PLACE")).unwrap();
        for source in variable("SOURCES").split('@') {
            let program = s.source(&format!("{source}\nkernel void k(global uint *p) {{ *p = VALUE; }}"));
            match build(program, "-I first -I second") {
                CL_SUCCESS => println!("result {}", s.results(program, 1)[0]),
                code => println!("result {code}"),
            }
        }
        None
    }

    fn cache(&self) -> PathBuf {
        self.0.path().canonicalize().unwrap().join("cache")
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    /// The value that each of `sources`, which `@` separates, gives to `VALUE`; or the error of its build.
    fn run(&self, sources: &str, more: Mode<'_>) -> Vec<i32> {
        let (cache, place) = (self.cache(), self.0.path().to_str().unwrap());
        let mode =
            [UNVALIDATED, ("CLINKER_CACHE_DIR", cache.to_str().unwrap()), ("PLACE", place), ("SOURCES", sources)];
        let output = rerun(&[&mode, more].concat());
        output.lines().filter_map(|line| line.rsplit_once("result ")?.1.parse().ok()).collect()
    }

    fn files(&self) -> Vec<PathBuf> {
        let children = |folder: &Path| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let mut files: Vec<PathBuf> = children(&self.cache()).flat_map(|folder| children(&folder)).collect();
        files.sort();
        files
    }
}

#[test]
fn a_full_or_read_only_cache_changes_no_result() {
    let Some(place) = Place::new() else { return };
    let full = [("LD_PRELOAD", shims::DISK.as_str())];
    let read_only = [full[0], ("READ_ONLY_CACHE", "1")];
    assert_eq!(place.run("#define VALUE 1", &read_only), [1]);
    assert!(!place.cache().exists());
    assert_eq!(place.run("#define VALUE 1", &[]), [1]);
    let files = place.files();
    for mode in [&full[..], &read_only] {
        assert_eq!(place.run("#define VALUE 1@#define VALUE 2", mode), [1, 2]);
        assert_eq!(place.files(), files, "a failed write left something behind");
    }
    for (index, file) in files.iter().enumerate() {
        fs::write(file, &fs::read(file).unwrap()[..[0, 31, 33][index % 3]]).unwrap();
    }
    assert_eq!(place.run("#define VALUE 1", &read_only), [1]);
}

#[test]
fn eight_processes_share_a_cache() {
    let Some(place) = Place::new() else { return };
    let sources = (0..4).map(|value| format!("#define VALUE {value}")).collect::<Vec<_>>().join("@");
    std::thread::scope(|scope| {
        for process in 0..8 {
            // Two of them empty the cache whenever they write.
            let limit = [("CLINKER_CACHE_LIMIT_MB", if process < 2 { "0" } else { "100" })];
            let (place, sources, test) = (&place, &sources, std::thread::current().name().unwrap().to_owned());
            let run = move || assert_eq!(place.run(sources, &limit), [0, 1, 2, 3]);
            std::thread::Builder::new().name(test).spawn_scoped(scope, run).unwrap();
        }
    });
    assert_eq!(place.run(&sources, &[]), [0, 1, 2, 3]);
    assert_eq!(place.run(&sources, &[NO_CLANG]), [0, 1, 2, 3]);
}

#[test]
fn the_cache_keeps_to_its_limit_and_to_its_own_files() {
    let Some(place) = Place::new() else { return };
    place.write("cache/source/notes.txt", "not Clinker's");
    place.write("cache/source/partial-entry-left", &"x".repeat(900_000));
    // The warning goes into the entry's log.
    place.write("long.h", &format!("#warning {}\n", "x".repeat(300_000)));
    let sources = (0..12).map(|value| format!("#include \"long.h\"\n#define VALUE {value}")).collect::<Vec<_>>();
    let limit = ("CLINKER_CACHE_LIMIT_MB", "1");
    assert_eq!(place.run(&sources.join("@"), &[limit]), (0..12).collect::<Vec<_>>());
    let bytes: u64 = place.files().iter().map(|file| file.metadata().unwrap().len()).sum();
    assert!((300_000..=1 << 20).contains(&bytes), "{bytes} bytes");
    assert!(place.cache().join("source/notes.txt").exists());
    assert_eq!(place.run(&format!("{}@{}", sources[0], sources[11]), &[NO_CLANG]), [CL_BUILD_PROGRAM_FAILURE, 11]);
}

#[test]
fn the_cache_is_private_and_trusts_no_entry_that_others_could_write() {
    let Some(place) = Place::new() else { return };
    assert_eq!(place.run("#define VALUE 1", &[]), [1]);
    for file in place.files() {
        let modes = file.ancestors().take(3).map(|path| path.metadata().unwrap().mode() & 0o777);
        assert_eq!(modes.collect::<Vec<_>>(), [0o600, 0o700, 0o700]);
        fs::set_permissions(file, Permissions::from_mode(0o666)).unwrap();
    }
    assert_eq!(place.run("#define VALUE 1", &[NO_CLANG]), [CL_BUILD_PROGRAM_FAILURE]);
}

#[test]
fn a_new_header_that_is_found_first_counts() {
    let Some(place) = Place::new() else { return };
    place.write("second/outer/outer.h", "#include \"deep/value.h\"");
    let hidden_by = [
        "second/deep/value.h",
        "first/deep/value.h",
        "second/outer/deep/value.h",
        "first/outer/outer.h",
        "outer/outer.h",
    ];
    for (value, header) in (1..).zip(hidden_by) {
        place.write(header, &format!("#define VALUE {value}"));
        assert_eq!(place.run("#include \"outer/outer.h\"", &[]), [value], "{header}");
    }
    assert_eq!(place.run("#include \"outer/outer.h\"", &[NO_CLANG]), [5]);

    let probing = "#if __has_include(<optional.h>)\n#define VALUE 1\n#else\n#define VALUE 0\n#endif";
    assert_eq!(place.run(probing, &[]), [0]);
    place.write("first/optional.h", "");
    assert_eq!(place.run(probing, &[]), [1]);
}

#[test]
fn a_build_that_asks_for_the_time_is_not_cached() {
    let Some(place) = Place::new() else { return };
    place.write("first/year.h", "#define VALUE (__DATE__[10] - '0')");
    let sources = "#define VALUE (__TIME__[7] - '0')@#include <year.h>";
    assert!(matches!(place.run(sources, &[])[..], [0..=9, 0..=9]));
    assert_eq!(place.run(sources, &[NO_CLANG]), [CL_BUILD_PROGRAM_FAILURE; 2]);
}
