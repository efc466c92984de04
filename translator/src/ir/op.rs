//! The operations.

use strum::{Display, EnumString, IntoStaticStr};

use super::{Expr, FunctionId, SlotId, Ty, VariableId};
use crate::abi::ImageValue;

macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { #[default] $($(#[$note])* $variant),* }
    )*};
}

keywords! {
    Space { Private, Global, Constant, Local, Generic }

    /// From narrow to wide.
    Scope { WorkItem, SubGroup, WorkGroup, Device }

    /// What a load may assume about its memory.
    Mutability {
        Plain,
        Volatile,
        /// Nothing writes it while the kernel runs.
        ReadOnly,
    }

    /// OpenCL's work-item functions, all `i64`.
    WorkItem { GlobalId, LocalId, GroupId, GlobalSize, LocalSize, EnqueuedLocalSize, GroupCount, GlobalOffset, WorkDim, SubGroupWidth }

    /// Vulkan's built-in variables and specialisation constants, all `i32`.
    Input { GlobalId, LocalId, GroupId, GroupCount, LocalSize, SubGroupId, SubGroupLocalId, Filters }

    AtomicOp { Load, Store, Exchange, CompareExchange, Add, And, Or, Xor, SignedMin, SignedMax, UnsignedMin, UnsignedMax, FloatAdd }

    /// How a reduction joins two values. On floats, `Min` and `Max` serve; on integers they are signed.
    Combine { Add, Mul, Min, Max, UnsignedMin, UnsignedMax, And, Or, Xor }

    Scan { Reduce, Inclusive, Exclusive }

    ImageOp { Read, Sample, Write }

    /// What the four lanes of a colour are: `f32`s or `i32`s.
    Colour { Float, Signed, Unsigned }
}

/// A load or store through a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    pub space: Space,
    pub align: u32,
    pub mutability: Mutability,
}

impl Access {
    pub fn new(space: Space, align: u32) -> Self {
        Self { space, align, mutability: Mutability::Plain }
    }

    /// The same access, `offset` bytes further on.
    pub fn at(self, offset: u64) -> Self {
        Self { align: 1 << offset.trailing_zeros().min(self.align.trailing_zeros()), ..self }
    }
}

/// A load or store as Vulkan has it, naturally aligned: by address in global memory, else by index into an array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Element {
    pub space: Space,
    /// The array, in private memory.
    pub slot: SlotId,
    /// 8- and 16-bit elements are read into, and written from, an `i32`.
    pub ty: Ty,
    /// 1, or the 2 or 4 `i32` lanes of a vector.
    pub lanes: u8,
    pub mutability: Mutability,
}

impl Element {
    pub fn bytes(self) -> u32 {
        self.ty.bytes() * u32::from(self.lanes)
    }
}

/// A relaxed atomic; fences around it give the other orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Atomic {
    pub op: AtomicOp,
    pub space: Space,
    pub scope: Scope,
}

/// An acquire-release fence on local memory, at which the work-items of `execution` also meet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Barrier {
    pub execution: Scope,
    pub memory: Scope,
    /// Whether it orders global memory too.
    pub global: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Op {
    // Leaves: in no block, and one per function.
    Const(u64),
    Undef,
    Slot(SlotId),
    Variable(VariableId),

    /// A block parameter.
    Param,
    /// Replaced by its operand, while a pass runs.
    Alias,
    /// Reads a mutable variable, until [`super::ssa::promote`] has run.
    Get(u32),
    Set(u32),

    /// The kernel's pointer argument with this index.
    Argument(u32),
    PrintfBuffer,
    EnqueueArea,
    LaunchNumber,
    /// The `i32` at this offset of the parameter block.
    Parameter(u32),
    WorkItem(WorkItem, u8),
    Input(Input, u8),

    /// A pointer plus a byte offset. Unlike `Add`, the result stays within the pointer's object.
    PtrAdd,
    /// A global address plus an unsigned `i32` times this many bytes. Where it is accessed, that is less than 4 GiB.
    Index(u32),
    Add,
    Sub,
    Mul,
    UMulHigh,
    SMulHigh,
    /// The divisor is never 0.
    UDiv,
    SDiv,
    URem,
    And,
    Or,
    Xor,
    /// The count has the type of the value, and is less than its width.
    Shl,
    LShr,
    AShr,
    UMin,
    UMax,
    SMin,
    SMax,
    PopCount,
    /// The index of the highest set bit, or -1.
    FindMsb,
    FindLsb,
    BitReverse,
    Eq,
    ULt,
    SLt,
    Select,

    Trunc,
    ZExt,
    SExt,
    /// Two `i32`s, the low one first, as an `i64`.
    Concat,
    High,
    Bitcast,
    /// An `f16` from the low bits of an `i32`.
    HalfFromBits,
    HalfBits,
    FConvert,
    FToS,
    FToU,
    SToF,
    UToF,

    FAdd,
    FSub,
    FMul,
    /// As `FAdd`, but the driver may fuse and reassociate it.
    LooseAdd,
    LooseSub,
    LooseMul,
    FNeg,
    FAbs,
    Fma,
    /// Fused or not, whichever is faster.
    Mad,
    Floor,
    Ceil,
    FTrunc,
    Rint,
    FMin,
    FMax,
    FEq,
    FLt,
    FLe,
    IsNan,
    // The hardware's approximations.
    FDiv,
    Sqrt,
    Rsqrt,
    Exp2,
    Log2,
    Sin,
    Cos,

    /// Of a tuple type, this loads four `i32`s if it is 16-byte aligned and else two.
    Load(Access),
    /// The pointer, then one value, or two or four `i32`s.
    Store(Access),
    /// Destination, source and length. The ranges are equal or disjoint.
    Copy(Access, Access),
    /// Destination, byte and length.
    Fill(Access),
    Read(Element),
    Write(Element),
    /// The pointer (once lowered, an `i32` index in local memory), the new value, then the expected one.
    Atomic(Atomic),
    Barrier(Barrier),

    /// The two words of the sub-group's or the device's clock, the low one first.
    Clock(Scope),

    /// The image's handle, the sampler's if it samples, three coordinates, any level, and the colour if it writes.
    /// A sampled read may have three lanes of each of two gradients in place of a level.
    Image(ImageOp, Colour),
    /// The `i32` that describes the image with this handle.
    ImageValue(ImageValue),
    /// An image operation as Vulkan has it, on the descriptor with this index: coordinates, the level if the descriptor
    /// has several, then any colour.
    Texel(ImageOp, Colour, u32),

    // Over the sub-group's active work-items.
    Elect,
    /// Four `i32`s.
    Ballot,
    BroadcastFirst,
    /// The value, then the work-item to take it from.
    Shuffle,
    /// The number is a cluster size, or 0.
    Reduce(Combine, Scan, u8),

    Call(FunctionId),
    /// A call of the undefined function with this index. A program links only if optimising removes them all.
    Missing(u32),
    Extract(u32),
}

impl Op {
    pub fn is_leaf(self) -> bool {
        matches!(self, Self::Const(_) | Self::Undef | Self::Slot(_) | Self::Variable(_))
    }

    /// Whether the result depends on the operands alone, so that the instruction may move or merge with its twin.
    pub fn is_pure(self) -> bool {
        let reads = matches!(self, Self::Load(_) | Self::Read(_) | Self::Get(_) | Self::Image(..) | Self::Texel(..));
        !self.has_effect() && !self.is_convergent() && !reads
    }

    /// Whether the instruction must stay even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        match self {
            Self::Load(Access { mutability, .. }) | Self::Read(Element { mutability, .. }) => {
                mutability == Mutability::Volatile
            }
            Self::Store(_) | Self::Copy(..) | Self::Fill(_) | Self::Write(_) | Self::Atomic(_) => true,
            Self::Barrier(_) | Self::Clock(_) | Self::Call(_) | Self::Missing(_) | Self::Set(_) => true,
            Self::Image(op, _) | Self::Texel(op, ..) => op == ImageOp::Write,
            _ => false,
        }
    }

    /// Whether it matters which other work-items execute the instruction at the same time.
    pub fn is_convergent(self) -> bool {
        matches!(
            self,
            Self::Barrier(_) | Self::Elect | Self::Ballot | Self::BroadcastFirst | Self::Shuffle | Self::Reduce(..)
        )
    }

    /// Whether Vulkan's `SignedZeroInfNanPreserve` covers the float instruction. It covers none of GLSL.std.450.
    pub fn keeps_specials_by_mode(self) -> bool {
        use Op::*;
        let is_extended = matches!(self, FAbs | Fma | Mad | Floor | Ceil | FTrunc | Rint | FMin | FMax)
            || matches!(self, Sqrt | Rsqrt | Exp2 | Log2 | Sin | Cos);
        !is_extended && !matches!(self, Reduce(Combine::Add | Combine::Mul, ..))
    }

    pub fn is_commutative(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | UMulHigh | SMulHigh | And | Or | Xor | UMin | UMax | SMin | SMax | Eq | FEq)
    }

    /// The address space that the first operand points into, for an operation on one pointer.
    pub fn space_mut(&mut self) -> Option<&mut Space> {
        match self {
            Self::Load(Access { space, .. }) | Self::Store(Access { space, .. }) => Some(space),
            Self::Atomic(Atomic { space, .. }) => Some(space),
            _ => None,
        }
    }

    pub fn space(mut self) -> Option<Space> {
        self.space_mut().copied()
    }
}

impl Colour {
    pub fn ty(self) -> Ty {
        if self == Self::Float { Ty::F32 } else { Ty::I32 }
    }
}

impl AtomicOp {
    /// The integer operation that gives the new value from the old one and the operand.
    pub fn arithmetic(self) -> Option<Op> {
        Some(match self {
            Self::Add => Op::Add,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::SignedMin => Op::SMin,
            Self::SignedMax => Op::SMax,
            Self::UnsignedMin => Op::UMin,
            Self::UnsignedMax => Op::UMax,
            Self::FloatAdd => Op::FAdd,
            Self::Load | Self::Store | Self::Exchange | Self::CompareExchange => return None,
        })
    }

    /// What takes the place of `old`. A load stores nothing, nor does an atomic with the wrong number of operands.
    pub fn stored<'b>(self, old: Expr<'b>, operands: &[Expr<'b>]) -> Option<Expr<'b>> {
        match (self.arithmetic(), operands) {
            (Some(op), &[operand]) => Some(old.binary(op, operand)),
            (None, &[new]) => Some(new),
            (None, &[new, expected]) => Some(old.eq(expected).select(new, old)),
            _ => None,
        }
    }
}

/// The number of `i32`s that a load of a tuple yields.
pub fn tuple_load_words(access: Access) -> u32 {
    if access.align >= 16 { 4 } else { 2 }
}
