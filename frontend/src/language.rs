//! The kernel languages that `-cl-std` names.

use std::fmt;

use crate::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C(Version),
    /// C++ for OpenCL 1.0, which `CLC++` also means.
    Cxx1,
    Cxx2021,
}

impl Language {
    pub(crate) fn named(name: &str) -> Option<Self> {
        let c =
            [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0), (3, 1)].map(|(major, minor)| Self::C(Version::new(major, minor)));
        let mut all = c.into_iter().chain([Self::Cxx1, Self::Cxx2021]);
        let plain = name.eq_ignore_ascii_case("CLC++").then_some(Self::Cxx1);
        plain.or_else(|| all.find(|language| name.eq_ignore_ascii_case(&language.standard())))
    }

    /// The value of `-cl-std`.
    pub(crate) fn standard(self) -> String {
        match self {
            Self::C(version) => format!("CL{version}"),
            Self::Cxx1 => "CLC++1.0".into(),
            Self::Cxx2021 => "CLC++2021".into(),
        }
    }

    /// The OpenCL C whose types and built-ins it has.
    pub fn c_version(self) -> Version {
        match self {
            Self::C(version) => version,
            Self::Cxx1 => Version::new(2, 0),
            Self::Cxx2021 => Version::new(3, 0),
        }
    }

    pub(crate) fn is_c(self) -> bool {
        matches!(self, Self::C(_))
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::C(version) => write!(f, "OpenCL C {version}"),
            Self::Cxx1 => f.write_str("C++ for OpenCL 1.0"),
            Self::Cxx2021 => f.write_str("C++ for OpenCL 2021"),
        }
    }
}
