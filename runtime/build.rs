//! Names this build for the disk cache, and sets how the library is linked.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn main() {
    // The version number does not change between commits, so cache keys name the code that made an entry.
    fingerprint("CLINKER_FRONTEND_FINGERPRINT", &["../assembler/src", "../frontend/src", "src/compile"]);
    fingerprint(
        "CLINKER_TRANSLATOR_FINGERPRINT",
        &["../assembler/src", "../translator/src", "../shaders", "src/compile", "src/device/probe.rs"],
    );
    for option in link_options(&std::env::var("CARGO_CFG_TARGET_OS").expect("cargo sets it")) {
        println!("cargo::rustc-link-arg-cdylib=-Wl,{option}");
    }
}

fn link_options(os: &str) -> &'static [&'static str] {
    // Our threads outlive `dlclose`, so their code must stay mapped. Elsewhere `os::exit::stay_loaded` sees to that.
    const STAY_LOADED: &str = "-z,nodelete";
    match os {
        "linux" => &[STAY_LOADED],
        // Android wants every library to have a name, and some devices have pages of 16 KiB.
        "android" => &[STAY_LOADED, "-soname,libclinker.so", "-z,max-page-size=16384"],
        // The name would be a path in the build folder. `clinker run` has the library stand in for Apple's framework
        // and for ICD loaders, so its version must be no lower than theirs.
        "macos" => &["-install_name,@rpath/libclinker.dylib", "-compatibility_version,2.0", "-current_version,2.0"],
        _ => &[],
    }
}

fn fingerprint(variable: &str, folders: &[&str]) {
    let mut hasher = DefaultHasher::new();
    for folder in folders {
        println!("cargo::rerun-if-changed={folder}");
        hash_tree(Path::new(folder), &mut hasher);
    }
    println!("cargo::rustc-env={variable}={:016x}", hasher.finish());
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) {
    if path.is_dir() {
        let entries = path.read_dir().expect("a readable source folder");
        let mut children: Vec<_> = entries.map(|entry| entry.expect("a readable entry").path()).collect();
        children.sort();
        children.iter().for_each(|child| hash_tree(child, hasher));
    } else {
        std::fs::read(path).expect("a readable source file").hash(hasher);
    }
}
