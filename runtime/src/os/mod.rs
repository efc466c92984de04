//! What Clinker asks of the operating system and of the processor itself.

pub mod exit;
pub mod fork;
mod host;
mod protection;
pub mod reservation;
#[cfg(target_arch = "x86_64")]
mod streaming;

pub use host::{HostBlock, HostSpan, OutOfMemory};

#[cfg(unix)]
pub fn effective_user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}
