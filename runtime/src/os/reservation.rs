//! Host memory at an address of our choosing.

use std::ffi::c_void;

use super::HostSpan;

/// Zeroed pages, which cost nothing until they are touched.
pub struct Reservation(HostSpan);

impl Reservation {
    /// `None` if the process uses any of the addresses, or cannot have them. Both numbers are multiples of
    /// [`granularity`].
    pub fn at(address: u64, len: u64) -> Option<Self> {
        let (wanted, len) = (usize::try_from(address).ok()?, usize::try_from(len).ok()?);
        let start = system::reserve(std::ptr::without_provenance_mut(wanted), len)?;
        // SAFETY: the pages stay until the drop.
        let this = Self(unsafe { HostSpan::new(start, len) });
        (start.addr() == wanted).then_some(this)
    }

    pub fn span(&self) -> HostSpan {
        self.0
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: `at` reserved these pages, and commands keep their owner alive.
        unsafe { system::release(self.0.pointer(), self.0.len() as usize) }
    }
}

pub use system::granularity;

#[cfg(unix)]
mod system {
    use super::c_void;

    pub fn granularity() -> u64 {
        // SAFETY: the call has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(4096)
    }

    /// The address is a hint, so nothing that is mapped can be replaced.
    pub fn reserve(address: *mut c_void, len: usize) -> Option<*mut c_void> {
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches no memory that is in use.
        Some(unsafe { libc::mmap(address, len, access, flags, -1, 0) }).filter(|&start| start != libc::MAP_FAILED)
    }

    /// # Safety
    /// The pages come from [`reserve`], and nothing uses them any longer.
    pub unsafe fn release(start: *mut c_void, len: usize) {
        // SAFETY: by this function's contract.
        unsafe { libc::munmap(start, len) };
    }
}

#[cfg(windows)]
mod system {
    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
    };

    use super::c_void;

    pub fn granularity() -> u64 {
        64 << 10
    }

    pub fn reserve(address: *mut c_void, len: usize) -> Option<*mut c_void> {
        // SAFETY: reserving fails where any of the range is in use.
        Some(unsafe { VirtualAlloc(address, len, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) }).filter(|at| !at.is_null())
    }

    /// # Safety
    /// The pages come from [`reserve`], and nothing uses them any longer.
    pub unsafe fn release(start: *mut c_void, _: usize) {
        // SAFETY: by this function's contract.
        unsafe { VirtualFree(start, 0, MEM_RELEASE) };
    }
}
