//! The sizes past which a program is refused, all far above those of real kernels. `docs/translator.md` lists them.

pub const MODULE_BYTES: usize = 256 << 20;
/// The bound on a module's ids; SPIR-V's own universal limit.
pub const IDS: u32 = 0x3f_ffff;
/// The size of one type, and of all program-scope variables together.
pub const OBJECT_BYTES: u32 = 1 << 30;
/// The scalars in one value, such as a struct that is loaded whole.
pub const VALUE_LANES: u32 = 1 << 16;
pub const INTEGER_BITS: u32 = 4096;
pub const TYPE_NESTING: u32 = 255;
/// Of loops with barriers or sub-group operations. Others nest as deep as they like.
pub const LOOP_NESTING: usize = 64;
pub const ARGUMENT_BYTES: u32 = 1 << 16;
pub const PRIVATE_BYTES: u64 = 1 << 20;
/// The instructions of a program as it is read, and of a kernel once it is inlined and optimised.
pub const INSTRUCTIONS: usize = 4 << 20;
/// The instructions that a kernel would have with no optimisation, once the calls that must be inlined are.
pub const UNOPTIMISED_INSTRUCTIONS: u64 = 256 << 20;
