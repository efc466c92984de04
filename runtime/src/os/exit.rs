//! The end of the process, and of the library's time in it.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static EXITING: AtomicBool = AtomicBool::new(false);

/// From now on, objects are left to the operating system. An application's own exit handlers may release them after
/// the driver's have run.
pub fn begin() {
    EXITING.store(true, SeqCst);
}

pub fn has_begun() -> bool {
    EXITING.load(SeqCst)
}

/// Runs `handler` when the process exits, before the exit handlers of the drivers and layers loaded so far.
#[cfg(unix)]
pub fn register(handler: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so `handler` stays valid.
    unsafe { libc::atexit(handler) };
}

/// Windows ends the other threads before it calls a library's handlers.
#[cfg(not(unix))]
pub fn register(_: extern "C" fn()) {}

/// Runs `handler` before every exit handler, however new, if this is the main thread and it ends the process. It takes
/// the place of an earlier one.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub fn register_first(handler: fn()) {
    struct AtEnd(std::cell::Cell<fn()>);
    impl Drop for AtEnd {
        fn drop(&mut self) {
            self.0.get()();
        }
    }
    // `exit` begins with the destructors of its thread. Those of another thread also run when it alone ends.
    thread_local!(static FIRST: AtEnd = const { AtEnd(std::cell::Cell::new(|| ())) });
    // SAFETY: neither call has a requirement.
    if unsafe { libc::gettid() == libc::getpid() } {
        let _ = FIRST.try_with(|first| first.0.set(handler));
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub fn register_first(_: fn()) {}

/// Our threads outlive `FreeLibrary`, so their code must stay mapped. On Linux and Android a linker flag sees to that.
#[cfg(windows)]
pub fn stay_loaded() {
    use windows_sys::Win32::System::LibraryLoader::{
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    };
    let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: the address lies in this library.
    unsafe { GetModuleHandleExW(flags, (&raw const EXITING).cast(), &mut std::ptr::null_mut()) };
}

/// The same for `dlclose`.
#[cfg(target_os = "macos")]
pub fn stay_loaded() {
    use libloading::os::unix::Library;
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: this only marks a library that is loaded.
    std::mem::forget(clinker_system::own_library().map(|path| unsafe { Library::open(Some(path), flags) }));
}
