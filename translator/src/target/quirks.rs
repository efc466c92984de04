//! The faults of drivers that Clinker works around. `runtime/src/vk/drivers.rs` says which driver has which.

use strum::{Display, EnumIter, EnumMessage, EnumString, IntoEnumIterator};

/// Each has its fault as its comment, and as its message an example that the workaround changes: an expression in the
/// variables that `src/tests/quirks.rs` declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumMessage, EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Quirk {
    /// Takes `-x` for `x` in a nested minimum or maximum.
    #[strum(message = "max(min(-i, j), 2)")]
    NegationInMinMax,
    /// Takes the low half of a conversion to `ulong` from one to 32 bits, which saturates.
    #[strum(message = "(ulong)f")]
    FloatToUlong,
    /// Computes with a chosen float as with an integer, which has no negative zero.
    #[strum(message = "i < j ? -0.0f : f")]
    ChosenNegativeZero,
    /// Negates an integer before converting it, which loses a negative zero.
    #[strum(message = "-(float)i")]
    NegatedConversion,
    /// Saturates a 64-bit sum or difference at 32 bits.
    #[strum(message = "x > y ? x - y : 0")]
    LongSaturation,
    /// Takes the lowest bit of a `long` for 1 if any bit is.
    #[strum(message = "(x & 1) * y")]
    LongLowestBit,
    /// Does the same where a truth value keeps only that bit.
    #[strum(message = "(ulong)(i < j) & x")]
    LongTruthValue,
    /// Multiplies a `long` by 2^31 as by a signed word.
    #[strum(message = "x << 31")]
    LongTimesSignBit,
    /// Fails to compile a test of whether a product overflows that divides.
    #[strum(message = "UINT_MAX / u < v")]
    OverflowTestByQuotient,
    /// Fails to compile one that looks at the product's high bits.
    #[strum(message = "(ulong)u * v >> 32 == 0")]
    OverflowTestByProduct,
    /// Compares a multiple of a `long` wrongly with anything that it finds to be constant.
    #[strum(message = "(long)x * 6 < 7")]
    LongMultipleComparison,
    /// Misses the carry out of an 8- or 16-bit sum.
    #[strum(message = "(uchar)(u + v) < (uchar)u")]
    NarrowCarry,
    /// Extends the sign first, if a narrow computation comes down to a negation.
    #[strum(message = "(int)(char)(i - j)")]
    NarrowSignExtension,
    /// Makes a rotation of two shifts, though one is signed.
    #[strum(message = "i << 5 | i >> 27")]
    SignedRotation,
    /// Makes a rotation of the difference of two shifts.
    #[strum(message = "(u << 5) - (u >> 27)")]
    SubtractedRotation,
    /// Gives 0 for a 16-bit value with its bytes swapped.
    #[strum(message = "(u & 255) << 8 | u >> 8 & 255")]
    SwappedBytes,
    /// Stores 0 where it sees swapped bytes being cut to 16 bits.
    #[strum(message = "(ushort)u")]
    ShortStore,
    /// Counts the bits of a narrow value's sign extension.
    #[strum(message = "popcount((char)i)")]
    NarrowPopcount,
    /// Takes a magnitude for at least zero, though it is NaN.
    #[strum(message = "fabs(f) >= 0")]
    NanMagnitude,
    /// Saturates for a minimum and a maximum, which makes NaN 0.
    #[strum(message = "fmax(fmin(f, 1), 0)")]
    NanSaturation,
    /// Skips a round trip through `half`.
    #[strum(message = "(float)(half)f")]
    HalfRoundTrip,
    /// Mixes up 64-bit quotients in nested differences.
    #[strum(message = "x - (y - x / 24)")]
    LongQuotient,
    /// Drops NaNs, signed zeros and roundings throughout a shader that declares `FloatControls2`.
    #[strum(message = "floor(f)")]
    FastMathModes,
    /// Gives wrong results once divergent branches nest about 13 deep.
    #[strum(message = "NESTED_IFS(20)")]
    DeepDivergence,
    /// Rounds `float` to nearest unasked, and when asked takes it as a demand for slow, correctly rounded division.
    #[strum(message = "f / i")]
    SlowRoundingMode,
    /// Makes two instructions of three-way logic, not one, if its shallower side comes first.
    #[strum(message = "u & v | i & (u ^ v)")]
    SlowLogicOrder,
    /// Unrolls a short loop whatever its hint, and orders the loads by their uses, so each part of a vector fetches its cache line again.
    #[strum(message = "SUM_OF_INT16(16)")]
    ScatteredLoads,
    /// Lowers the clock to as little as a sixth once the GPU has been idle for part of the time, however steady the work.
    #[strum(message = "clFinish after each launch")]
    RestingClock,

    /// Loses the sign of a zero that a minimum or maximum with a constant gives.
    #[strum(message = "fmin(f, 2)")]
    MinMaxZeroSign,
    /// Takes logic on a sign bit for a magnitude or a negation, and then loses the sign of a zero.
    #[strum(message = "sqrt(copysign(sqrt(f), -1.0f))")]
    SignBitLogic,
    /// Drops the addition of a zero, and takes a difference from zero for a negation.
    #[strum(message = "f + 0")]
    AddedZero,
    /// Drops the magnitude of what is not below zero, though it may be a negative zero.
    #[strum(message = "fabs(sqrt(f))")]
    MagnitudeOfZero,
    /// Nests each arm of a switch in the one before, and all that follows a return or a break in its condition.
    #[strum(message = "EARLY_RETURNS(100)")]
    NestedExits,

    /// Leaves a quotient by zero undefined, and loses the sign of what can only be a zero or an infinity.
    #[strum(message = "f * 0")]
    ZeroOrInfiniteOperand,
    /// Rounds once on the way from `long` through `double` to `float`.
    #[strum(message = "(float)(double)x")]
    LongThroughDouble,
    /// Mixes up the operands of three-way logic that is chosen against one of them, with LLVM up to 22 on AVX-512.
    #[strum(message = "i < j ? v ^ (v ^ u) & 17 : u")]
    ChosenLogic,
    /// Gives wrong results for `Trunc` and `RoundEven` of doubles.
    #[strum(message = "rint(d)")]
    DoubleRounding,
    /// Loads from an address that a sub-group shares even where no work-item is active.
    #[strum(message = "p ? *p : 0")]
    InactiveLoads,
    /// Gives wrong results once branches nest 80 deep, which it may reach by unrolling a loop with two exits.
    #[strum(message = "UNROLLED_SEARCH(100)")]
    NestingLimit,
    /// Takes a sub-group's barrier for the work-group's, and drops the sub-groups that reach more of them than the last.
    #[strum(message = "({ sub_group_barrier(CLK_LOCAL_MEM_FENCE); i; })")]
    SubGroupBarrier,
    /// Crashes in LLVM on a private array of more than 65,535 scalars.
    #[strum(message = "({ int a[70000]; a[i] = j; a[u]; })")]
    LongArrays,
    /// Goes on computing a loop's values for the work-items that have left it.
    #[strum(message = "({ do j = p[j]; while (j > i); j; })")]
    ValuesAfterLoops,
    /// Takes twice as long to compile a loop for each `if` in it.
    #[strum(message = "({ while (p[j]) { if (j < i) p[i] = j; j++; } j; })")]
    SlowPathSearch,
    /// Rounds twice on the way from a large `uint` to `float`.
    #[strum(message = "(float)u")]
    UnsignedToFloat,
    /// Gives about -127 for the logarithm of zero or a denormal.
    #[strum(message = "native_log2(f)")]
    LogarithmOfZero,
    /// Takes an extended instruction for undefined if its operands start as constants, by a fault of SPIRV-Tools' optimiser.
    #[strum(message = "({ j = 30; do j = max(j, 1) - 1; while (p[j]); j; })")]
    UnfoldedConstants,
    /// Crashes if four work-items need more than 512 KiB of stack.
    #[strum(message = "({ int a[40000]; a[i] = j; a[u]; })")]
    SmallStack,
    /// Fails to compile a product with the magnitude of a double, on Kepler.
    #[strum(message = "fabs(d) * f")]
    DoubleMagnitude,

    /// Signals the semaphores of work that a reset has dropped, and reports no error.
    #[strum(message = "clFinish after a reset")]
    SilentReset,
    /// Blends bytes as bytes and does not round weights, so linear sampling is too coarse for some images.
    #[strum(message = "read_imagef(unorm8_image, linear, at)")]
    CoarseFiltering,
    /// Exits the process if a work-group with a barrier does not fit its branch stack, which holds 256 work-items.
    #[strum(message = "barrier(CLK_LOCAL_MEM_FENCE) with 1,024 work-items")]
    LargeBarrierGroups,
}

impl Quirk {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::iter()
    }

    pub fn fault(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }

    pub fn example(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Quirks(u64);

impl Quirks {
    pub fn has(self, quirk: Quirk) -> bool {
        self.0 & 1 << quirk as u32 != 0
    }

    pub fn without(self, quirk: Quirk) -> Self {
        Self(self.0 & !(1 << quirk as u32))
    }

    pub fn with(self, quirk: Quirk) -> Self {
        Self(self.0 | 1 << quirk as u32)
    }
}

/// As `CLINKER_QUIRKS` takes them.
impl std::fmt::Display for Quirks {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(
            &Quirk::all().filter(|&quirk| self.has(quirk)).map(|quirk| quirk.to_string()).collect::<Vec<_>>().join(","),
        )
    }
}

impl FromIterator<Quirk> for Quirks {
    fn from_iter<I: IntoIterator<Item = Quirk>>(quirks: I) -> Self {
        quirks.into_iter().fold(Self::default(), Self::with)
    }
}
