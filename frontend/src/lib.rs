//! Compiles OpenCL C and C++ for OpenCL to Kernel SPIR-V.
//!
//! One clang process turns the source into unoptimised LLVM text, which this crate converts itself: LLVM's own SPIR-V
//! back end lowers several built-ins wrongly. Every built-in stays an imported function under its mangled name.

#![forbid(unsafe_code)]

mod adapt;
mod compiler;
mod convert;
mod dialect;
mod features;
mod includes;
mod language;
mod locate;
mod macros;
mod options;
mod process;
mod release;
mod remedy;
mod source;
mod tuning;
mod words;

pub use compiler::{Compiled, Compiler, Header};
pub use features::{Features, Version};
pub use language::Language;
pub use options::Options;
pub use release::TESTED as TESTED_CLANGS;
pub use remedy::install_command as clang_install_command;

/// Why a program could not be compiled. The text is written for a build log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The options are not OpenCL's.
    #[error("invalid options: {0}")]
    InvalidOptions(String),
    /// No usable clang was found. The text says what to install.
    #[error("{0}")]
    NoCompiler(String),
    /// The source has errors or needs something unsupported, or clang crashed or hung. The text is the whole log.
    #[error("{0}")]
    Failed(String),
}
