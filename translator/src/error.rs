/// Why a module could not be translated. The text is written for a build log.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input breaks the rules of SPIR-V or OpenCL.
    #[error("invalid program: {0}")]
    Invalid(String),
    /// The input is valid, but needs something that Clinker or the device lacks.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// The input exceeds one of the translator's limits.
    #[error("program too large: {0}")]
    Limit(String),
    /// A fault in the translator.
    #[error("internal error in Clinker's translator: {0}")]
    Internal(String),
}

pub(crate) type Result<T> = std::result::Result<T, Error>;
