//! The area through which kernels enqueue blocks. The constants are offsets, and of `u32`s unless they say otherwise.
//!
//! Kernels append [`record`]s to the area's log and use its [`event`]s. The runtime reads the log, and changes anything
//! else, only while no kernel runs.

/// The handle of the default queue, or 0.
pub const DEFAULT_QUEUE: u32 = 0;
/// Unless it is 0, a failed enqueue names its cause.
pub const NAMES_CAUSES: u32 = 4;
/// Unless it is 0, a local size must divide the global size.
pub const UNIFORM_GROUPS: u32 = 8;
pub const PREFERRED_GROUP_MULTIPLE: u32 = 12;
pub const MAX_GROUP_ITEMS: u32 = 16;
/// One for each dimension.
pub const MAX_GROUP_SIZES: u32 = 20;
pub const MAX_LOCAL_BYTES: u32 = 32;
/// The bytes of [`LOG`] that are in use.
pub const LOG_BYTES: u32 = 36;
/// How many of [`FREE_EVENTS`] are left. Kernels take from the end, and may make this negative.
pub const FREE_EVENT_COUNT: u32 = 40;

pub const QUEUE_COUNT: u32 = 64;
/// For each queue, the bytes of the records that wait in it, then its size: 0 if there is no such queue. The log has
/// room for the sum of the sizes.
pub const QUEUES: u32 = 64;

pub const EVENT_COUNT: u32 = 16384;
/// The handles of unused events. A handle is 1 plus a place in [`EVENTS`].
pub const FREE_EVENTS: u32 = QUEUES + 8 * QUEUE_COUNT;
pub const EVENTS: u32 = FREE_EVENTS + 4 * EVENT_COUNT;
pub const LOG: u32 = EVENTS + event::BYTES * EVENT_COUNT;

/// A block that uses sub-groups, and is given no local size, gets work-groups that are lines of at most this many
/// items: as long as its first global size, or with [`UNIFORM_GROUPS`] the greatest power of two that divides that.
pub const DEFAULT_GROUP_ITEMS: u32 = 128;

/// A `u64` that stands for an image or a sampler, among what a block has captured.
pub mod handle {
    /// Or-ed with the index of one of the parent's arguments. Without it, the handle is a sampler's bits.
    pub const ARGUMENT: u64 = 1 << 32;
}

/// The kernel that takes an event sets all of it but the times.
pub mod event {
    pub const REFERENCES: u32 = 0;
    /// Positive until the event ends, then 0 or an error.
    pub const STATUS: u32 = 4;
    /// A `u64`: the device address that receives [`TIMES`] when the event completes, or 0.
    pub const CAPTURE: u32 = 8;
    /// Two `u64`s: the nanoseconds from the start of the launch to its end, and to that of its descendants.
    pub const TIMES: u32 = 16;
    pub const BYTES: u32 = 32;
}

/// A launch or a marker.
pub mod record {
    /// The size of the whole record: a multiple of 8.
    pub const BYTES: u32 = 0;
    /// The index of the block among the program's kernels, or [`MARKER`].
    pub const KERNEL: u32 = 4;
    /// The [`crate::abi::SystemValue::LaunchNumber`] of the launch that appended it.
    pub const PARENT: u32 = 8;
    pub const QUEUE: u32 = 12;
    /// The handle of its event, or 0.
    pub const EVENT: u32 = 16;
    pub const WAIT_COUNT: u32 = 20;
    /// This is where a marker's wait list starts.
    pub const DIMENSIONS: u32 = 24;
    /// Three `u64`s each. Unused dimensions have offset 0 and sizes 1. Local sizes that start with 0 are not given.
    pub const OFFSET: u32 = 32;
    pub const GLOBAL_SIZE: u32 = 56;
    pub const LOCAL_SIZE: u32 = 80;
    /// The block's arguments as in its parameter block, but with a size for each `local` one. The handles of the
    /// events to wait for follow.
    pub const ARGUMENTS: u32 = 104;

    pub const MARKER: u32 = u32::MAX;
}
