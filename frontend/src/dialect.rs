//! What other drivers accept beyond the language that the options name, and the built-ins that clang lacks.
//!
//! Each addition takes names that a valid program may use for itself, so it is made only after clang has refused the
//! source without it.

use crate::{Features, Language, Options, Version};

const C_3_0: Version = Version::new(3, 0);

/// Clang has no `__int128` for this target, but OpenCL's `long long` is as wide.
const GNU_ARGUMENTS: [&str; 4] =
    ["-fgnu-keywords", "-D__int128=long long", "-D__int128_t=long long", "-D__uint128_t=unsigned long long"];
const GNU_WORDS: [&str; 5] = ["asm", "typeof", "__int128", "__int128_t", "__uint128_t"];

/// They would add half to the time that clang takes for a small program.
const GROUP_FUNCTIONS: &str = include_str!("group_functions.h");
const GROUP_PREFIXES: [&str; 3] = ["intel_sub_group_", "work_group_reduce_", "work_group_scan_"];

#[derive(Clone, Copy, Default)]
pub(crate) struct Dialect {
    pub group_functions: bool,
    gnu: bool,
    /// OpenCL C 3.0, where no option names a version.
    newer: bool,
}

impl Dialect {
    /// What to try for a source that failed with `log`.
    pub fn widened(self, log: &str, options: &Options, features: &Features) -> Option<Self> {
        let mut words = log.split(|c: char| !c.is_alphanumeric() && c != '_');
        let is_of_groups = |word: &str| GROUP_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        if !self.group_functions && words.clone().any(is_of_groups) {
            return Some(Self { group_functions: true, ..self });
        }
        if !self.gnu && words.any(|word| GNU_WORDS.contains(&word)) {
            return Some(Self { gnu: true, ..self });
        }
        let may_be_newer = !self.newer && !options.names_language() && features.c_versions.contains(&C_3_0);
        may_be_newer.then_some(Self { newer: true, ..self })
    }

    pub fn clang_arguments(self, options: &Options, features: &Features) -> Vec<String> {
        let mut arguments = features.clang_arguments(if self.newer { Language::C(C_3_0) } else { options.language() });
        arguments.extend(GNU_ARGUMENTS.into_iter().filter(|_| self.gnu).map(String::from));
        arguments
    }

    /// Text to go before the source, which must take the same branches on the version in every attempt.
    pub fn prelude(self) -> String {
        let version = self.newer.then_some("#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ 120\n");
        [self.group_functions.then_some(GROUP_FUNCTIONS), version].into_iter().flatten().collect()
    }

    pub fn note(self) -> &'static str {
        if self.newer {
            "note: the source is not OpenCL C 1.2, so it was compiled with the features of 3.0\n"
        } else {
            ""
        }
    }
}
