//! Linux's sync files, which the host can wait for as for any descriptor.

use std::io;

/// An open one, or one of the value -1, which is signalled.
pub struct SyncFile(#[cfg(unix)] Option<std::os::fd::OwnedFd>);

#[cfg(unix)]
impl SyncFile {
    /// Takes `descriptor` over, unless it is not open.
    ///
    /// # Safety
    /// Nothing else uses or closes it afterwards.
    pub unsafe fn adopt(descriptor: i32) -> Option<Self> {
        use std::os::fd::FromRawFd;
        // SAFETY: the query changes nothing, and an open descriptor is ours by this function's contract.
        let open =
            unsafe { (libc::fcntl(descriptor, libc::F_GETFD) != -1).then(|| FromRawFd::from_raw_fd(descriptor)) };
        (open.is_some() || descriptor == -1).then_some(Self(open))
    }

    /// Whether it is signalled within so many milliseconds. A negative number is no limit.
    fn poll(&self, milliseconds: i32) -> io::Result<bool> {
        use std::os::fd::AsRawFd;
        let Some(file) = &self.0 else { return Ok(true) };
        let mut watched = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: the list has one entry.
        while unsafe { libc::poll(&mut watched, 1, milliseconds) } == -1 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        match watched.revents {
            0 => Ok(false),
            events if events & libc::POLLIN != 0 => Ok(true),
            _ => Err(io::ErrorKind::BrokenPipe.into()),
        }
    }
}

#[cfg(not(unix))]
impl SyncFile {
    /// # Safety
    /// As on other systems. This one has no such files.
    pub unsafe fn adopt(_: i32) -> Option<Self> {
        None
    }

    fn poll(&self, _: i32) -> io::Result<bool> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl SyncFile {
    pub fn is_signalled(&self) -> bool {
        self.poll(0).unwrap_or(false)
    }

    pub fn wait(self) -> io::Result<()> {
        self.poll(-1).map(drop)
    }
}
