//! The memory of a pipe: a header of `u32`s at these offsets, then a ring of packets.
//!
//! The ring has room for the capacity, rounded up to a power of two. A kernel only reads or only writes a pipe, so two
//! launches that use one must not overlap.

/// How many packets the pipe may hold: at most [`MAX_PACKETS`].
pub const CAPACITY: u32 = 0;
pub const PACKET_BYTES: u32 = 4;
/// One less than the ring's length in packets.
pub const INDEX_MASK: u32 = 8;
/// How many packets it holds. This and the next two start at 0.
pub const FILLED: u32 = 12;
/// How many packets were ever read, and written.
pub const READ: u32 = 16;
pub const WRITTEN: u32 = 20;
pub const HEADER_BYTES: u32 = 128;

/// Leaves room for [`FILLED`] to overshoot at either end.
pub const MAX_PACKETS: u32 = 1 << 30;
