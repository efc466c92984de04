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

/// Returns [`Error::Invalid`] with a formatted reason.
macro_rules! invalid {
    ($($reason:tt)*) => { return Err($crate::Error::Invalid(format!($($reason)*))) };
}

/// Returns [`Error::Unsupported`] with a formatted reason.
macro_rules! unsupported {
    ($($reason:tt)*) => { return Err($crate::Error::Unsupported(format!($($reason)*))) };
}

pub(crate) use {invalid, unsupported};

impl Error {
    /// The same error, saying in which function it arose.
    pub(crate) fn within(mut self, function: &str) -> Self {
        let (Self::Invalid(text) | Self::Unsupported(text) | Self::Limit(text) | Self::Internal(text)) = &mut self;
        text.push_str(&format!(" (in `{function}`)"));
        self
    }
}
