//! Other compilers' options that only steer optimisation or output, so that a program means the same without them.

const PREFIXES: &str = "-cl-nv- -nv- -cl-intel- -ze- -cl-amd- -qcom- -cl-qcom- -fbin- -fno-bin- -save-temps \
    -fkernel-vectorizer -fno-kernel-vectorizer -fkernel-unroller -fno-kernel-unroller -finline -fno-inline";

const WORDS: &str = "-O -O4 -O5 -Os -Oz -Og -g0 -g1 -g2 -g3 -gline-tables-only -legacy -funroll-loops \
    -fno-unroll-loops -fvectorize -fno-vectorize -fslp-vectorize -fno-slp-vectorize -fstrict-aliasing \
    -fno-strict-aliasing -fper-pointer-uav -fno-per-pointer-uav -fcolor-diagnostics -fno-color-diagnostics";

pub(crate) fn is_tuning(option: &str) -> bool {
    WORDS.split(' ').any(|word| word == option) || PREFIXES.split(' ').any(|prefix| option.starts_with(prefix))
}

/// Whether `next` is the value of a tuning option, as in `-cl-nv-maxrregcount 32` or `-cl-nv-arch sm_80`.
pub(crate) fn is_value(option: &str, next: &str) -> bool {
    !option.contains('=') && (next.parse::<u32>().is_ok() || option == "-cl-nv-arch" && !next.starts_with('-'))
}
