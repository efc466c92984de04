//! What Clinker asks of the operating system and of the processor itself.

pub mod exit;
pub mod fork;
mod host;
mod nt_handle;
mod protection;
pub mod reservation;
#[cfg(target_arch = "x86_64")]
mod streaming;
mod sync_file;
#[cfg(target_os = "linux")]
pub mod wheel;

pub use host::{HostBlock, HostSpan, OutOfMemory};
pub use nt_handle::NtHandle;
pub use sync_file::SyncFile;

/// The size of a dma-buf, which only its end tells. `None` if the descriptor is not open, or has no end.
pub fn file_len(descriptor: i32) -> Option<u64> {
    cfg_select! {
        // SAFETY: any number may be given, and a dma-buf's position means nothing.
        unix => unsafe { libc::lseek(descriptor, 0, libc::SEEK_END) }.try_into().ok(),
        _ => Some(descriptor).and(None),
    }
}

#[cfg(unix)]
pub fn effective_user() -> u32 {
    // SAFETY: the call has no preconditions.
    unsafe { libc::geteuid() }
}
