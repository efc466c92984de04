//! Windows's handles of kernel objects. No other system has any.

#[cfg(windows)]
use std::os::windows::io::{BorrowedHandle, FromRawHandle, IntoRawHandle, OwnedHandle};

/// It is closed when it is dropped.
pub struct NtHandle(#[cfg(windows)] OwnedHandle);

#[cfg(windows)]
impl NtHandle {
    /// # Safety
    /// `handle` is open, and nothing else closes it.
    pub unsafe fn adopt(handle: isize) -> Self {
        // SAFETY: by this function's contract.
        Self(unsafe { OwnedHandle::from_raw_handle(handle as _) })
    }

    /// Another handle of the same object, which the caller owns.
    pub fn duplicate(&self) -> Option<isize> {
        Some(self.0.try_clone().ok()?.into_raw_handle() as isize)
    }

    /// Negative numbers stand for the process and the like.
    pub fn is_open(handle: isize) -> bool {
        // SAFETY: the system checks the number, and only the duplicate is closed.
        handle > 0 && unsafe { BorrowedHandle::borrow_raw(handle as _) }.try_clone_to_owned().is_ok()
    }
}

#[cfg(not(windows))]
impl NtHandle {
    /// # Safety
    /// As on Windows.
    pub unsafe fn adopt(_: isize) -> Self {
        Self()
    }

    pub fn duplicate(&self) -> Option<isize> {
        None
    }

    pub fn is_open(_: isize) -> bool {
        false
    }
}
