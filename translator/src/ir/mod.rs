//! The translator's SSA form.
//!
//! Every value is a scalar: the reader splits vectors and aggregates, as a GPU's compiler would anyway. A pointer is
//! an `i64` whose origin shows in how it was computed (see [`Op::PtrAdd`]); the address space belongs to the access.

mod builder;
pub mod cfg;
pub mod eval;
mod expr;
mod fold;
mod function;
mod op;
#[cfg(test)]
pub mod parse;
mod print;
mod range;
pub mod signature;
pub mod ssa;
mod variables;

pub use builder::Builder;
pub use expr::Expr;
pub use function::{BlockData, Edge, Function, Inst, Merge, Slot, Terminator, Unroll};
pub use op::*;
pub use range::Range;
pub use variables::{Variable, Variables};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $format:literal;)*) => {$(
        index_vec::define_index_type! {
            $(#[$doc])*
            pub struct $name = u32;
            DEFAULT = Self::new(0);
            DEBUG_FORMAT = $format;
            DISPLAY_FORMAT = $format;
        }
    )*};
}

ids! {
    /// An instruction, block parameter or leaf, and the value that it yields.
    Value "%{}";
    Block "b{}";
    /// Private memory of one function.
    SlotId "{}";
    /// A program-scope or `local` variable.
    VariableId "{}";
    FunctionId "{}";
}

/// The scalars of a vector or aggregate, in memory order.
pub type Lanes = smallvec::SmallVec<[Value; 4]>;

/// The high half of every pointer into local memory. No device address has it.
pub const LOCAL_TAG: u64 = 0x4c00_0000;
/// The high half of every pointer into private memory.
pub const PRIVATE_TAG: u64 = 0x5000_0000;
/// Images and samplers are `i64` handles: this bit and an argument's index, or a sampler's own bits.
pub const ARGUMENT_HANDLE: u64 = crate::abi::enqueue::handle::ARGUMENT;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Ty {
    #[default]
    Void,
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    /// Several results, which only [`Op::Extract`] can use, in the same block.
    Tuple,
}

impl Ty {
    pub fn int(bytes: u32) -> Self {
        match bytes {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The size in memory.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Void | Self::Tuple => 0,
            Self::Bool | Self::I8 => 1,
            Self::I16 | Self::F16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Self::Bool { 1 } else { self.bytes() * 8 }
    }

    /// All of the type's bits set.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits()).unwrap_or(0)
    }

    pub fn sign_bit(self) -> u64 {
        self.mask() ^ (self.mask() >> 1)
    }

    pub fn sign_extend(self, bits: u64) -> i64 {
        (bits ^ self.sign_bit()).wrapping_sub(self.sign_bit()) as i64
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Void | Self::Tuple)
    }

    /// The integer type of the same size.
    pub fn as_int(self) -> Self {
        Self::int(self.bytes())
    }

    /// The stored bits of a float type's significand.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::F32 => 23,
            _ => 52,
        }
    }

    /// The bits of a float type's positive infinity.
    pub fn infinity(self) -> u64 {
        (self.mask() >> 1) >> self.fraction_bits() << self.fraction_bits()
    }
}
