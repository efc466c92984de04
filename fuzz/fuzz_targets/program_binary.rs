//! Any container, sealed with a right checksum, is refused or reads back as what it is written to again.

#![no_main]

// The runtime is a C library, with no Rust interface to link against.
#[expect(dead_code)]
#[path = "../../runtime/src/compile/binary.rs"]
mod binary;

use binary::Binary;

libfuzzer_sys::fuzz_target!(|contents: &[u8]| {
    let mut bytes = [b"CLINKER\0", contents].concat();
    bytes.extend(*blake3::hash(&bytes).as_bytes());
    if let Ok(binary) = Binary::from_bytes(&bytes) {
        assert_eq!(Binary::from_bytes(&binary.to_bytes()).as_ref(), Ok(&binary));
        binary.units.iter().for_each(|unit| drop(unit.read()));
    }
});
