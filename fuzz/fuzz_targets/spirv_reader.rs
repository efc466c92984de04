//! Any bytes are translated or refused: no panic, and no error that blames the translator.
//! Seed `corpus/spirv_reader/` with Kernel SPIR-V modules.

#![no_main]

use clinker_translator::abi::Launch;
use clinker_translator::{Error, FloatControls, MathOptions, Module, Program, Target};

fn translate(bytes: &[u8]) -> Result<(), Error> {
    let mut target = Target::default();
    (target.features.half, target.features.double) = (Some(FloatControls::default()), Some(FloatControls::default()));
    (target.features.sub_group_size, target.features.int64_atomics, target.features.local_views) = (Some(32), true, true);
    let program = Program::link(&[Module::new(bytes, MathOptions::default())?], &target)?;
    (0..program.info().kernels.len()).try_for_each(|kernel| program.translate(kernel, Launch::General).map(drop))
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(Error::Internal(fault)) = translate(bytes) {
        panic!("{fault}");
    }
});
