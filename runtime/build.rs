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
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // Our threads outlive `dlclose`, so their code must stay mapped.
        println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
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
