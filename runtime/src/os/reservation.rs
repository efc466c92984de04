//! Host memory at an address of our choosing.

use std::ffi::c_void;

use super::HostSpan;

/// Addresses that nothing else in the process can have.
pub struct Reservation {
    span: HostSpan,
    is_mapped: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pages {
    Usable,
    Forbidden,
}

impl Reservation {
    /// Zeroed pages, which cost nothing until they are touched. `None` if the process uses any of the addresses, or
    /// cannot have them. Both numbers are multiples of [`granularity`].
    pub fn at(address: u64, len: u64) -> Option<Self> {
        Self::map(address, len, Pages::Usable)
    }

    /// The same for addresses that must not be touched. They may lie where no process can have memory.
    pub fn forbid(address: u64, len: u64) -> Option<Self> {
        Self::map(address, len, Pages::Forbidden).or_else(|| {
            let (start, len) = (std::ptr::without_provenance_mut(address.try_into().ok()?), len.try_into().ok()?);
            // SAFETY: the span is never read or written.
            is_beyond(address).then(|| Self { span: unsafe { HostSpan::new(start, len) }, is_mapped: false })
        })
    }

    fn map(address: u64, len: u64, pages: Pages) -> Option<Self> {
        let (wanted, len) = (usize::try_from(address).ok()?, usize::try_from(len).ok()?);
        let start = system::reserve(std::ptr::without_provenance_mut(wanted), len, pages)?;
        // SAFETY: the pages stay until the drop.
        let this = Self { span: unsafe { HostSpan::new(start, len) }, is_mapped: true };
        (start.addr() == wanted).then_some(this)
    }

    pub fn span(&self) -> HostSpan {
        self.span
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.is_mapped {
            // SAFETY: `map` reserved these pages, and commands keep their owner alive.
            unsafe { system::release(self.span.pointer(), self.span.len() as usize) }
        }
    }
}

pub use system::granularity;

/// Whether `address` is past all that a process can have.
pub fn is_beyond(address: u64) -> bool {
    usize::try_from(address).ok().is_none_or(|address| system::is_beyond(std::ptr::without_provenance_mut(address)))
}

#[cfg(unix)]
mod system {
    use super::{Pages, c_void};

    pub fn granularity() -> u64 {
        // SAFETY: the call has no preconditions.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) }.try_into().unwrap_or(4096)
    }

    /// The address is a hint, so nothing that is mapped can be replaced.
    pub(super) fn reserve(address: *mut c_void, len: usize, pages: Pages) -> Option<*mut c_void> {
        let access = if pages == Pages::Usable { libc::PROT_READ | libc::PROT_WRITE } else { libc::PROT_NONE };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping touches no memory that is in use.
        Some(unsafe { libc::mmap(address, len, access, flags, -1, 0) }).filter(|&start| start != libc::MAP_FAILED)
    }

    /// That depends on how the kernel was built.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn is_beyond(address: *mut c_void) -> bool {
        let never_replacing = cfg_select! {
            // The kernel's number, which `libc` lacks for Android.
            target_os = "android" => 0x10_0000,
            _ => libc::MAP_FIXED_NOREPLACE,
        };
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | never_replacing;
        // SAFETY: the mapping replaces no other, and is ours to end.
        unsafe {
            match libc::mmap(address, 1, libc::PROT_NONE, flags, -1, 0) {
                libc::MAP_FAILED => return std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM),
                start => release(start, 1),
            }
        }
        false
    }

    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    pub fn is_beyond(address: *mut c_void) -> bool {
        address.addr() as u64 >> 47 != 0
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

    use super::{Pages, c_void};

    pub fn granularity() -> u64 {
        64 << 10
    }

    pub(super) fn reserve(address: *mut c_void, len: usize, pages: Pages) -> Option<*mut c_void> {
        let kind = if pages == Pages::Usable { MEM_RESERVE | MEM_COMMIT } else { MEM_RESERVE };
        // SAFETY: reserving fails where any of the range is in use.
        Some(unsafe { VirtualAlloc(address, len, kind, PAGE_READWRITE) }).filter(|at| !at.is_null())
    }

    pub fn is_beyond(address: *mut c_void) -> bool {
        address.addr() as u64 >> 47 != 0
    }

    /// # Safety
    /// The pages come from [`reserve`], and nothing uses them any longer.
    pub unsafe fn release(start: *mut c_void, _: usize) {
        // SAFETY: by this function's contract.
        unsafe { VirtualFree(start, 0, MEM_RELEASE) };
    }
}

#[cfg(all(test, target_pointer_width = "64"))]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_forbidden_if_they_are_free_or_beyond_the_process() {
        let (page, in_use) = (granularity(), Box::new(0));
        // AMD's and Intel's GPUs have their memory up here.
        let high = 0xffff_8001_0000_0000;
        assert!(Reservation::at(high, page).is_none());
        assert_eq!(Reservation::forbid(high, page).unwrap().span().addresses(), high..high + page);
        assert!(Reservation::forbid(std::ptr::from_ref(&*in_use).addr() as u64 / page * page, page).is_none());
        let free = 0x3A_0000_0000;
        let held = Reservation::forbid(free, page).unwrap();
        assert!(Reservation::at(free, page).is_none());
        drop(held);
        assert!(Reservation::at(free, page).is_some());
    }
}
