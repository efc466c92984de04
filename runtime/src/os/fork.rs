//! Lets a process fork after it has only listed the devices.
//!
//! A driver's threads and its connection to the kernel do not survive a fork. So until the first context, a fork
//! first closes Vulkan, and the parent and the child each open it again when they need it. A process that does not
//! fork pays nothing. That is for Linux alone: Metal and Android's drivers talk to system services, which a child
//! cannot reach again, so there its calls fail.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::ReentrantMutex;

type Close = fn();

/// Held while the devices are listed or closed. It has what closes them, once they are listed and until it has run.
/// A driver may fork meanwhile, to run a program of its own.
static GATE: ReentrantMutex<Cell<Option<Close>>> = ReentrantMutex::new(Cell::new(None));
/// Whether there is state that a child cannot use.
static OPEN: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this process is a fork of one that had Vulkan open. It has neither the driver's threads nor ours, and any
/// lock may be held for ever.
#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Relaxed)
}

/// Runs `find`, which starts Vulkan. `close` destroys all that it leaves open.
pub fn list<T>(find: impl FnOnce() -> T, close: fn()) -> T {
    let gate = GATE.lock();
    OPEN.store(true, SeqCst);
    #[cfg(unix)]
    let found = handlers::around(find);
    #[cfg(not(unix))]
    let found = find();
    gate.set(Some(close));
    found
}

/// From now on, objects may use Vulkan, so a fork leaves it alone.
pub fn keep_open() {
    let gate = GATE.lock();
    gate.set(None);
    OPEN.store(true, SeqCst);
}

#[cfg(unix)]
mod handlers {
    use std::panic::catch_unwind;
    use std::time::Duration;

    use super::*;

    /// For another thread that is listing or closing. It may need a lock that the C library holds during a fork.
    const PATIENCE: Duration = Duration::from_secs(5);

    pub fn around<T>(find: impl FnOnce() -> T) -> T {
        // SAFETY: the library is never unloaded, so the handler stays valid.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        let find = || glibc::pinning_if_needed(find);
        let found = find();
        if cfg!(target_os = "linux") {
            // The newest runs first, so ours comes before a driver's takes its locks.
            // SAFETY: as above.
            unsafe { libc::pthread_atfork(Some(before_fork), None, None) };
        }
        found
    }

    extern "C" fn before_fork() {
        let Some(gate) = GATE.try_lock_for(PATIENCE) else { return };
        let Some(close) = gate.take().filter(|_| !crate::os::exit::has_begun()) else { return };
        OPEN.store(catch_unwind(close).is_err(), SeqCst);
    }

    extern "C" fn in_child() {
        if OPEN.load(SeqCst) || GATE.is_locked() {
            FORKED.store(true, Relaxed);
        }
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::{CStr, CString, c_int, c_void};

    /// Before 2.36, unloading a library in a fork handler deadlocks, and destroying the instance unloads the drivers.
    /// So there, what `load` loads stays loaded.
    pub fn pinning_if_needed<T>(load: impl FnOnce() -> T) -> T {
        // SAFETY: it returns a static string.
        let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        if version.split('.').map_while(|part| part.parse::<u32>().ok()).ge([2, 36]) {
            return load();
        }
        let (before, outcome) = (libraries(), load());
        for name in libraries().iter().filter(|name| !before.contains(name)) {
            // SAFETY: this only counts a reference to a library that is loaded.
            unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        }
        outcome
    }

    fn libraries() -> Vec<CString> {
        unsafe extern "C" fn add(library: *mut libc::dl_phdr_info, _: usize, names: *mut c_void) -> c_int {
            // SAFETY: glibc passes a library with its name, and the pointer given below.
            unsafe { (*names.cast::<Vec<CString>>()).push(CStr::from_ptr((*library).dlpi_name).to_owned()) };
            0
        }
        let mut names: Vec<CString> = Vec::new();
        // SAFETY: `add` takes this pointer, and only during the call.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut names).cast()) };
        names
    }
}
