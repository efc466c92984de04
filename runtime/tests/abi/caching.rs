//! The disk cache.

use std::fs;
use std::path::{Path, PathBuf};

use crate::harness::*;

/// Each entry with the time at which it was written.
fn entries(cache: &Path) -> Vec<(PathBuf, std::time::SystemTime)> {
    let files =
        cache.read_dir().unwrap().flat_map(|folder| folder.unwrap().path().read_dir().unwrap()).map(Result::unwrap);
    let mut entries: Vec<_> = files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect();
    entries.sort();
    entries
}

#[test]
fn a_hit_needs_no_clang_and_nothing_stale_or_damaged_is_used() {
    if is_child() {
        let (s, folder) = (Session::new(), std::env::var("HEADERS").unwrap());
        let program = s.source("#include <value.h>\nkernel void k(global uint *p) { *p = VALUE; }");
        match build(program, &format!("-I \"{folder}\"")) {
            CL_SUCCESS => println!("result {}", s.results(program, 1)[0]),
            code => println!("result {code}"),
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let (cache, header) = (folder.path().join("cache"), folder.path().join("value.h"));
    let expect = |result: i32, more: Mode<'_>| {
        let mode =
            [&[("CLINKER_CACHE_DIR", cache.to_str().unwrap()), ("HEADERS", folder.path().to_str().unwrap())], more]
                .concat();
        let output = rerun(&mode);
        assert!(output.contains(&format!("result {result}\n")), "{output}");
    };
    let no_clang = &[("CLINKER_CLANG", "/no/such/clang")];
    fs::write(&header, "#define VALUE 1").unwrap();
    expect(1, &[]);
    let filled = entries(&cache);
    expect(1, no_clang);
    assert_eq!(entries(&cache), filled, "a hit makes nothing anew");

    fs::write(&header, "#define VALUE 2").unwrap();
    expect(CL_BUILD_PROGRAM_FAILURE, no_clang);
    expect(2, &[]);
    for (path, _) in entries(&cache) {
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    expect(CL_BUILD_PROGRAM_FAILURE, no_clang);
    expect(2, &[]);
    expect(2, &[("CLINKER_CACHE_DIR", header.join("not a folder").to_str().unwrap())]);

    fs::write(&header, "#define VALUE 3").unwrap();
    expect(3, &[("CLINKER_CACHE_LIMIT_MB", "0")]);
    assert_eq!(entries(&cache), []);
}
