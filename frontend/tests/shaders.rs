//! The checked-in SPIR-V in `shaders/` matches its sources.

#[path = "../examples/build_shaders/sources.rs"]
mod sources;

#[test]
fn embedded_device_code_is_current() {
    let libraries = sources::Library::all().unwrap();
    assert!(!libraries.is_empty());
    for library in libraries {
        let module = library.spirv_path();
        assert!(library.is_current(), "{module:?} is stale: cargo run -p clinker-frontend --example build_shaders");
    }
}
