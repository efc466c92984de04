//! The contract between translated shaders and the runtime that dispatches them.
//!
//! A shader reads one *parameter block*: the kernel's arguments at the offsets in [`Argument`], followed by the
//! values in [`Shader::system_values`]. The block is the push constants, unless [`Shader::spilled`] is set: then it
//! lies in a buffer, 16-byte aligned, and the push constants hold its 64-bit device address. All is little-endian.

pub mod enqueue;
pub mod pipe;

use serde::{Deserialize, Serialize};

/// The name of every shader's entry point.
pub const ENTRY_POINT: &std::ffi::CStr = c"main";

/// The specialisation constants (`u32`) that hold the dispatched work-group size.
pub const LOCAL_SIZE_SPEC_IDS: [u32; 3] = [0, 1, 2];

/// No shader may be dispatched with more work-items in a work-group, or with more along an axis than its kernel requires.
pub const MAX_GROUP_ITEMS: u32 = 1024;

/// The sizes that a kernel's sub-groups may have on a device with wider ones.
pub const NARROW_SUB_GROUPS: [u32; 4] = [4, 8, 16, 32];

/// The specialisation constant (`u32`) that holds the size of the local arena in bytes: a positive multiple of 16,
/// at least [`Shader::local_bytes`]. Only a kernel with `local` arguments reads it.
pub const LOCAL_ARENA_SPEC_ID: u32 = 3;

/// The specialisation constant (`u32`) that, unless it is 0, makes the shader do linear filtering itself, in full
/// precision. All of its samplers must be nearest then.
pub const FILTERS_SPEC_ID: u32 = 4;

/// The size of the printf buffer's header: a `u32` count of record bytes reserved so far, which starts at 0 and may
/// pass the capacity, then the `u32` capacity in record bytes.
///
/// Records follow. Each is a `u64` that holds 1 plus its index into [`ProgramInfo::printf_calls`], then the call's
/// arguments (the format first), each padded to a multiple of 8 bytes. The first record that does not fit is replaced
/// by a `u64` zero if that fits. Strings are device addresses inside the program's [`Globals`].
pub const PRINTF_HEADER_BYTES: u32 = 8;

/// What a linked program shows to the host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProgramInfo {
    /// The program's own kernels, any initialiser, then the blocks that they enqueue.
    pub kernels: Vec<KernelInfo>,
    /// The kernel that constructs the [`Globals`]. One work-item must run it once, before any other kernel runs.
    pub initialiser: Option<usize>,
    /// Whether a module has a `Finalizer`. Those are left out.
    pub has_finaliser: bool,
    pub globals: Globals,
    /// The arguments of each `printf` call, the format first.
    pub printf_calls: Vec<Vec<PrintfArgument>>,
}

impl ProgramInfo {
    /// The kernels that an application can launch, with their indices.
    pub fn named_kernels(&self) -> impl Iterator<Item = (usize, &KernelInfo)> {
        self.kernels.iter().enumerate().filter(|&(index, kernel)| !kernel.is_block && Some(index) != self.initialiser)
    }
}

/// The program-scope variables: one buffer per program and device, 128-byte aligned.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Globals {
    /// The buffer's first contents.
    pub bytes: Vec<u8>,
    /// The offsets of the `u64`s (not always aligned) to which the buffer's device address must be added.
    pub relocations: Vec<u32>,
    /// How many of the bytes belong to variables in the `global` address space.
    pub variable_bytes: u32,
}

/// One argument in a printf record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrintfArgument {
    /// Whether the lanes are floating-point numbers, rather than integers or pointers.
    pub float: bool,
    pub lane_bytes: u8,
    pub lanes: u8,
}

/// A kernel's signature and attributes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelInfo {
    pub name: String,
    /// Whether only kernels launch it. Its first argument then holds what the block has captured, and its `local`
    /// pointers follow. Any images and samplers come last: they lie inside the first, each as an [`enqueue::handle`].
    pub is_block: bool,
    pub arguments: Vec<Argument>,
    /// The bytes that the arguments take at the start of the parameter block: a multiple of 4.
    pub argument_bytes: u32,
    /// The local variables of the kernel and its callees, padded. Optimising may leave fewer in [`Shader::local_bytes`].
    pub declared_local_bytes: u64,
    /// Likewise their private arrays, and [`Shader::private_bytes`].
    pub declared_private_bytes: u64,
    pub required_local_size: Option<[u32; 3]>,
    pub local_size_hint: Option<[u32; 3]>,
    /// The OpenCL C name of the type in `vec_type_hint`.
    pub vector_type_hint: Option<String>,
    /// The execution modes `SubgroupSize` and `SubgroupsPerWorkgroup`, which the runtime enforces.
    pub required_sub_group_size: Option<u32>,
    pub required_sub_groups: Option<u32>,
    /// The size of its sub-groups, if they are narrower than the device's.
    pub narrow_sub_group_size: Option<u32>,
}

/// One kernel argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Argument {
    pub kind: ArgumentKind,
    /// Where the argument lies in the parameter block.
    pub offset: u32,
    /// The bytes it takes there.
    pub size: u32,
    /// The name in the source, if the module kept it.
    pub name: Option<String>,
    /// The type as the source spelled it, if the module kept it.
    pub type_name: Option<String>,
    /// Those of `const`, `restrict` and `volatile` that apply, separated by spaces.
    pub qualifiers: String,
}

/// How an argument is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ArgumentKind {
    /// A scalar, vector, struct or union: its bytes.
    Value,
    /// A `global` pointer: a `u64` device address, 0 for null.
    Global,
    /// A `constant` pointer: a `u64` device address, 0 for null.
    Constant,
    /// A `local` pointer: a `u32` offset into the local arena, past [`Shader::local_bytes`] and a multiple of `align`.
    Local { align: u32 },
    /// An image. It takes no bytes: see [`Shader::images`] and [`SystemValue::Image`].
    Image { shape: ImageShape, access: Access },
    /// A sampler: a `u32` of [`sampler`] bits.
    Sampler,
    /// A pipe: the `u64` device address of its [`pipe`] header.
    Pipe { writes: bool },
    /// A queue on the device: a `u64`, 1 plus its place in [`enqueue::QUEUES`].
    Queue,
}

/// OpenCL C's `CLK_*` bits, of which a sampler is made.
pub mod sampler {
    pub const NORMALIZED: u32 = 1;
    pub const ADDRESS_MASK: u32 = 0xe;
    pub const ADDRESS_NONE: u32 = 0;
    pub const ADDRESS_CLAMP_TO_EDGE: u32 = 2;
    pub const ADDRESS_CLAMP: u32 = 4;
    pub const ADDRESS_REPEAT: u32 = 6;
    pub const ADDRESS_MIRRORED_REPEAT: u32 = 8;
    pub const FILTER_NEAREST: u32 = 0x10;
    pub const FILTER_LINEAR: u32 = 0x20;

    // Only the host's samplers have the rest.
    /// Whether the two nearest levels are blended.
    pub const LEVELS_LINEAR: u32 = 0x40;
    /// Where the least and the greatest level of detail lie. The second is inverted, so that zeros bound nothing.
    pub const DETAIL_SHIFTS: [u32; 2] = [8, 20];
    /// Each counts [`DETAIL_STEPS`] to a level.
    pub const DETAIL_MASK: u32 = 0xfff;
    pub const DETAIL_STEPS: f32 = 128.0;
}

/// The type of an image, and of its Vulkan view. A depth image is one with a single channel.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
pub enum ImageShape {
    #[default]
    Line,
    /// A 1D image over a buffer: a texel buffer.
    Buffer,
    LineArray,
    Plane,
    PlaneArray,
    Volume,
}

/// One descriptor of set 0. Images are in the general layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ImageBinding {
    /// The index of the image argument.
    pub argument: u32,
    pub usage: ImageUsage,
    pub levels: Levels,
}

/// The mipmap levels that a descriptor's view has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Levels {
    /// Only [`ImageUsage::Stored`] names any but the first. If the image lacks the level, any other serves.
    One(u8),
    /// A sampler must then be normalised, reach all levels, and take the nearest.
    All,
}

/// A storage image has one level, so a write to a level that is not a constant takes this many descriptors.
pub const STORED_LEVELS: u8 = 16;

/// The kind of a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ImageUsage {
    /// A combined image sampler. Vulkan has unnormalised samplers only for [`ImageShape::Line`] and
    /// [`ImageShape::Plane`]: for other shapes the sampler must be the normalised twin, and the shader rescales.
    Sampled(SamplerSource),
    /// A sampled image, or a uniform texel buffer.
    Fetched,
    /// A storage image or texel buffer, without a format until [`Shader::with_formats`] names one.
    Stored,
}

/// Where a sampler's bits are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SamplerSource {
    Literal(u32),
    /// In the argument with this index.
    Argument(u32),
}

/// A `u32` that describes an image.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ImageValue {
    #[default]
    Width,
    Height,
    Depth,
    Layers,
    /// 1 for an image without mipmaps.
    Levels,
    /// The `cl_channel_order`.
    ChannelOrder,
    /// The `cl_channel_type`.
    ChannelType,
    /// The bits of one channel, 1 to 32, to which integer writes saturate.
    ChannelBits,
    /// Turns a texel of a storage image or texel buffer, whose views cannot swizzle, into a colour. Byte `n` picks
    /// lane `n` of the result: 0 to 3 for that lane of the texel, 4 for zero, 5 for one. See [`IDENTITY_SWIZZLE`].
    ReadSwizzle,
    /// Turns a colour into a texel, in the same way. It picks no one, and zero only for lane 3.
    WriteSwizzle,
    /// The halves of the device address of a 2D image's bytes. What the kernel writes there goes into the image.
    AddressLow,
    AddressHigh,
    /// The bytes from one row to the next there, and those that hold texels.
    RowPitch,
    RowBytes,
}

/// The swizzle that changes nothing, and costs least.
pub const IDENTITY_SWIZZLE: u32 = 0x0302_0100;

/// Which dispatches a shader serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Launch {
    /// One Vulkan dispatch of uniform work-groups, with no global offset and every global size below 2^31.
    Plain,
    /// Any range, as one Vulkan dispatch per region. Each region has one work-group size and starts at Vulkan group 0.
    General,
    /// Like [`Self::Plain`], but the work-groups may reach past the range, and the work-items out there do nothing.
    /// It must not be dispatched if it has [`Shader::sees_work_groups`].
    Padded,
    /// Like [`Self::General`], but Vulkan's work-groups are rows of at least as many invocations as the region's have
    /// work-items, and the others do nothing. So one pipeline serves many local sizes. It must not be dispatched if
    /// it has [`Shader::has_barrier`] or [`Shader::uses_sub_groups`], or for a kernel that requires a local size.
    Flexible,
}

/// What a shader may assume of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Aliasing {
    Possible,
    /// No two reach the same global memory, none reaches a program-scope variable, and only the kernel writes any.
    /// With [`crate::Tuning::indexed_addresses`], each pointer is the start of its memory.
    Absent,
}

/// One of a kernel's shaders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub launch: Launch,
    pub aliasing: Aliasing,
}

impl From<Launch> for Variant {
    fn from(launch: Launch) -> Self {
        Self { launch, aliasing: Aliasing::Possible }
    }
}

/// A value that the runtime writes into the parameter block. The index is the dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SystemValue {
    /// The number of dimensions.
    WorkDim,
    /// The device address of the program's [`Globals`].
    GlobalsAddress,
    /// The device address of the printf buffer.
    PrintfAddress,
    /// The device address of the [`enqueue`] area.
    EnqueueArea,
    /// A number for this launch, which the records that it appends carry.
    LaunchNumber,
    /// Where 16 aligned bytes of zeros may be read, and written again, for [`crate::Quirk::InactiveLoads`].
    HarmlessAddress,
    /// 0. The driver's optimiser cannot know that.
    Zero,
    /// The whole range's offset; 0 in unused dimensions.
    GlobalOffset(u8),
    /// The whole range's size; 1 in unused dimensions.
    GlobalSize(u8),
    /// The whole range's number of work-groups, a last smaller one included.
    GroupCount(u8),
    /// The OpenCL id of this region's first work-group.
    FirstGroup(u8),
    /// The size of the range's full work-groups.
    EnqueuedLocalSize(u8),
    /// The size of this region's work-groups.
    LocalSize(u8),
    /// A fact about the image argument with this index.
    Image(u32, ImageValue),
}

impl SystemValue {
    /// The bytes that the value takes: it is a `u32` or a `u64`.
    pub fn size(self) -> u32 {
        match self {
            Self::WorkDim | Self::Zero | Self::LaunchNumber | Self::Image(..) => 4,
            Self::EnqueuedLocalSize(_) | Self::LocalSize(_) => 4,
            _ => 8,
        }
    }
}

/// How a kernel uses some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

impl std::ops::BitOrAssign for Access {
    fn bitor_assign(&mut self, other: Self) {
        (self.reads, self.writes) = (self.reads | other.reads, self.writes | other.writes);
    }
}

/// A limit of the device that a kernel is past.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("it needs {needed} {what}, and the device's limit is {limit}")]
pub struct Excess {
    needed: u64,
    limit: u32,
    what: String,
}

impl Excess {
    /// `None` within the limit.
    pub fn of(needed: u64, limit: u32, what: &str) -> Option<Self> {
        (needed > limit.into()).then(|| Self { needed, limit, what: what.into() })
    }
}

/// One kernel as a Vulkan compute shader.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shader {
    /// Vulkan's SPIR-V, in the target's version.
    pub words: Vec<u32>,
    /// The system values that the shader reads, with their offsets in the parameter block.
    pub system_values: Vec<(SystemValue, u32)>,
    /// The size of the parameter block: a multiple of 4.
    pub parameter_bytes: u32,
    /// Whether the parameter block is too large for the push constants.
    pub spilled: bool,
    /// The start of the local arena that the kernel's own variables take.
    pub local_bytes: u32,
    /// The private memory per work-item that could not become plain values.
    pub private_bytes: u32,
    /// An estimate of the most bytes that those values take at once.
    pub live_bytes: u32,
    /// How it would overrun the stack of a driver that runs it on the CPU. It must then not reach the driver.
    pub stack_excess: Option<Excess>,
    /// The descriptors of set 0; each one's binding is its index. An image may have several, or none.
    pub images: Vec<ImageBinding>,
    /// What the kernel does through each pointer argument, and to each image.
    pub argument_access: Vec<Access>,
    /// What it does through each pointer that lies in a by-value argument, with its offset in the parameter block.
    pub embedded_access: Vec<(u32, Access)>,
    /// What it does to the program's [`Globals`].
    pub globals_access: Access,
    /// What it does through global pointers of unknown origin, which may point anywhere.
    pub unknown_access: Access,
    /// Whether the kernel could tell how its range is divided into work-groups.
    pub sees_work_groups: bool,
    /// Whether it uses sub-groups, so that its pipeline must have [`crate::Features::sub_group_size`].
    pub uses_sub_groups: bool,
    /// Whether work-items wait for each other, in the source or in a built-in.
    pub has_barrier: bool,
    /// Whether its time may depend without bound on what its buffers hold.
    pub loops_on_memory: bool,
}
