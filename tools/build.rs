//! `cargo install` installs only programs, so for it the command carries the driver inside.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let variable = |name| env::var(name).expect("cargo sets it");
    let out = PathBuf::from(variable("OUT_DIR"));
    // Cargo marks the checkouts that it makes itself.
    if env::var_os("CARGO_FEATURE_EMBED_DRIVER").is_none() && !Path::new("../.cargo-ok").exists() {
        return fs::write(out.join("driver"), []).expect("a writable build folder");
    }
    for source in ["frontend", "runtime", "shaders", "system", "translator", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../{source}");
    }
    let target = variable("TARGET");
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["build", "--release", "--locked", "--package", "clinker-runtime", "--target", &target, "--target-dir"]);
    assert!(cargo.arg(&out).status().expect("cargo runs").success(), "the driver did not build");
    let name = match variable("CARGO_CFG_TARGET_OS").as_str() {
        "windows" => "clinker.dll",
        "macos" => "libclinker.dylib",
        _ => "libclinker.so",
    };
    fs::copy(out.join(target).join("release").join(name), out.join("driver")).expect("the driver was built");
}
