//! Our context, on GLX. The display is used only while the context is made and destroyed.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_ulong, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use super::functions::library;
use super::{Context, refusal};
use crate::error::Result;

type ErrorHandler = Option<extern "C" fn(usize, usize) -> i32>;

functions!(Xlib {
    XAddExtension(usize) -> *const i32;
    XESetCloseDisplay(usize, i32, extern "C" fn(usize, usize) -> i32) -> usize;
    XFree(*mut c_void) -> i32;
    XSetErrorHandler(ErrorHandler) -> ErrorHandler;
    XSync(usize, i32) -> i32;
});

functions!(Glx {
    glXChooseFBConfig(usize, i32, *const i32, *mut i32) -> *mut usize;
    glXDestroyContext(usize, usize);
    glXGetCurrentContext() -> usize;
    glXGetProcAddressARB(*const c_char) -> *const c_void;
    glXMakeContextCurrent(usize, c_ulong, c_ulong, usize) -> i32;
    glXQueryContext(usize, usize, i32, *mut i32) -> i32;
});

functions!(Creation {
    glXCreateContextAttribsARB(usize, usize, usize, i32, *const i32) -> usize;
});

const SCREEN: i32 = 0x800C;
/// From this version on, a context can be current without a window.
const OPENGL_3_2: [i32; 4] = [0x2091, 3, 0x2092, 2];
/// As on EGL: plain, lost by a reset, and without error checks.
const VARIANTS: [&[i32]; 3] = [&[0], &[0x8256, 0x8252, 0], &[0x31B3, 1, 0]];

struct Libraries {
    x: Xlib,
    glx: Glx,
    creation: Creation,
}

// SAFETY: they are the libraries of Xlib and GLX.
static LIBRARIES: LazyLock<Option<Libraries>> = LazyLock::new(|| unsafe {
    let glx = Glx::load(library(&["libGL.so.1", "libGLX.so.0"]))?;
    let creation = Creation::load(|name| (glx.glXGetProcAddressARB)(name.as_ptr()))?;
    Some(Libraries { x: Xlib::load(library(&["libX11.so.6"]))?, glx, creation })
});

pub(super) struct GlxContext {
    libraries: &'static Libraries,
    display: usize,
    context: usize,
    while_open: Weak<()>,
}

impl Xlib {
    /// Gives a token that dies when `display` closes.
    ///
    /// # Safety
    /// The display is open.
    unsafe fn watch(&self, display: usize) -> Option<Weak<()>> {
        static OPEN: Mutex<BTreeMap<usize, Arc<()>>> = Mutex::new(BTreeMap::new());
        extern "C" fn closing(display: usize, _codes: usize) -> i32 {
            OPEN.lock().remove(&display);
            0
        }
        let mut open = OPEN.lock();
        if !open.contains_key(&display) {
            // SAFETY: by this function's contract. An extension's codes start with its number, and the hook is static.
            unsafe { (self.XESetCloseDisplay)(display, *(self.XAddExtension)(display).as_ref()?, closing) };
        }
        Some(Arc::downgrade(open.entry(display).or_default()))
    }
}

impl GlxContext {
    /// # Safety
    /// As for [`super::Binding::new`].
    pub(super) unsafe fn new(display: usize, shared: usize) -> Result<Self> {
        let libraries = LIBRARIES.as_ref().ok_or_else(|| refusal("libGL.so.1 or libX11.so.6 cannot be loaded"))?;
        let Libraries { x, glx, creation } = libraries;
        // SAFETY: the display is open.
        let while_open = unsafe { x.watch(display) }.ok_or_else(|| refusal("Xlib is out of memory"))?;
        let mut this = Self { libraries, display, context: 0, while_open };
        let (mut screen, mut count) = (0, 0);
        // SAFETY: the display is open, GLX checks the context, each list ends, and each result has room.
        unsafe {
            if this.trapping(|| (glx.glXQueryContext)(display, shared, SCREEN, &mut screen)) != Some(0) {
                return Err(refusal("it is not a context of that X display"));
            }
            let configs = (glx.glXChooseFBConfig)(display, screen, [0].as_ptr(), &mut count);
            let config = *configs.as_ref().filter(|_| count > 0).ok_or_else(|| refusal("the screen has no OpenGL"))?;
            (x.XFree)(configs.cast());
            let create = |variant| {
                let with = [&OPENGL_3_2[..], variant].concat();
                this.trapping(|| (creation.glXCreateContextAttribsARB)(display, config, shared, 1, with.as_ptr()))
            };
            let context = VARIANTS.into_iter().filter_map(create).find(|&context| context != 0);
            this.context = context.ok_or_else(|| refusal("no OpenGL 3.2 context can join it"))?;
        }
        Ok(this)
    }

    /// The result of `call`, unless it causes an X error, which would otherwise end the process.
    fn trapping<T>(&self, call: impl FnOnce() -> T) -> Option<T> {
        static TRAP: Mutex<()> = Mutex::new(());
        static SPRUNG: AtomicBool = AtomicBool::new(false);
        extern "C" fn spring(_display: usize, _event: usize) -> i32 {
            SPRUNG.store(true, Relaxed);
            0
        }
        let (_trap, x) = (TRAP.lock(), &self.libraries.x);
        // SAFETY: the display is open, and the handler is static.
        unsafe {
            // Earlier errors are the application's.
            (x.XSync)(self.display, 0);
            let applications = (x.XSetErrorHandler)(Some(spring));
            let result = call();
            (x.XSync)(self.display, 0);
            (x.XSetErrorHandler)(applications);
            (!SPRUNG.swap(false, Relaxed)).then_some(result)
        }
    }

    fn make_current(&self, context: usize) -> bool {
        // SAFETY: the display is open, and the context is ours or null.
        self.trapping(|| unsafe { (self.libraries.glx.glXMakeContextCurrent)(self.display, 0, 0, context) != 0 })
            .unwrap_or(false)
    }
}

impl Context for GlxContext {
    fn enter(&self) -> bool {
        self.make_current(self.context)
    }

    fn leave(&self) {
        self.make_current(0);
    }

    fn find(&self, function: &CStr) -> *const c_void {
        // SAFETY: the name is a C string.
        unsafe { (self.libraries.glx.glXGetProcAddressARB)(function.as_ptr()) }
    }

    fn any_is_current(&self) -> bool {
        // SAFETY: it has no requirement.
        unsafe { (self.libraries.glx.glXGetCurrentContext)() != 0 }
    }

    fn is_orphaned(&self) -> bool {
        self.while_open.strong_count() == 0
    }
}

impl Drop for GlxContext {
    fn drop(&mut self) {
        if self.context != 0 {
            // SAFETY: the display is open, and the context is ours.
            self.trapping(|| unsafe { (self.libraries.glx.glXDestroyContext)(self.display, self.context) });
        }
    }
}
