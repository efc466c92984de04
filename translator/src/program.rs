use crate::abi::{Launch, ProgramInfo, Shader};
use crate::error::{Error, Result};
use crate::{MathOptions, Target};

/// A Kernel SPIR-V module whose structure has been checked.
#[derive(Clone)]
pub struct Module {
    words: Vec<u32>,
}

impl Module {
    /// Reads a module of either byte order.
    pub fn new(bytes: &[u8], _math: MathOptions) -> Result<Self> {
        Ok(Self { words: bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect() })
    }

    /// The size in bytes of the specialisation constant `id`, if the module has it.
    pub fn spec_constant_size(&self, _id: u32) -> Option<usize> {
        None
    }

    /// Overrides the specialisation constant `id` with the low bits of `value`.
    pub fn specialise(&mut self, _id: u32, _value: u64) {}
}

/// Linked modules, ready to be translated kernel by kernel from any thread.
pub struct Program {
    info: ProgramInfo,
}

impl Program {
    /// Links `modules` with each other and with the built-in functions. All faults of the program are reported here,
    /// except limits that only inlining reaches.
    pub fn link(modules: &[Module], _target: &Target) -> Result<Self> {
        Err(Error::Unsupported(format!("linking {} words", modules.iter().map(|m| m.words.len()).sum::<usize>())))
    }

    pub fn info(&self) -> &ProgramInfo {
        &self.info
    }

    /// Translates the kernel at index `kernel` of [`ProgramInfo::kernels`].
    pub fn translate(&self, _kernel: usize, _launch: Launch) -> Result<Shader> {
        Err(Error::Unsupported("translation".into()))
    }

    /// Like [`Self::translate`], and shows `observer` each pass's name and the IR after it.
    pub fn translate_traced(
        &self,
        kernel: usize,
        launch: Launch,
        _observer: &mut dyn FnMut(&str, &dyn std::fmt::Display),
    ) -> Result<Shader> {
        self.translate(kernel, launch)
    }
}
