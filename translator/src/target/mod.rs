//! What the translator knows of the device and of the program's arithmetic.

mod features;
mod quirks;
mod tuning;

pub use features::{Features, FloatControls, Fma};
pub use quirks::{Quirk, Quirks};
pub use tuning::Tuning;

/// A device and its driver. The default is the least device that Clinker accepts, under a faultless driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target {
    /// What it can do.
    pub features: Features,
    /// What it gets wrong.
    pub quirks: Quirks,
    /// What makes it fast.
    pub tuning: Tuning,
}

/// The build options that loosen or tighten floating-point arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MathOptions {
    /// `-cl-mad-enable`: any multiplication and addition may fuse.
    pub mad_enable: bool,
    /// `-cl-unsafe-math-optimizations` or `-cl-fast-relaxed-math`: the hardware's approximations serve.
    pub relaxed: bool,
    /// `-cl-fp32-correctly-rounded-divide-sqrt`.
    pub exact_divide_sqrt: bool,
}
