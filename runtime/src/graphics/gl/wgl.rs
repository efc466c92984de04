//! Our context, on Windows.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use super::functions::library;
use super::{Context, refusal};
use crate::error::Result;

functions!(Wgl {
    wglCreateContext(usize) -> usize;
    wglDeleteContext(usize) -> i32;
    wglGetCurrentContext() -> usize;
    wglGetProcAddress(*const c_char) -> *const c_void;
    wglMakeCurrent(usize, usize) -> i32;
    wglShareLists(usize, usize) -> i32;
});

functions!(Creation {
    wglCreateContextAttribsARB(usize, usize, *const i32) -> usize;
});

const LIBRARY: &[&str] = &["opengl32.dll"];
/// OpenGL 3.2: plain, and lost by a reset. A share group's contexts must agree on that.
const VARIANTS: [&[i32]; 2] = [&[0x2091, 3, 0x2092, 2, 0], &[0x2091, 3, 0x2092, 2, 0x8256, 0x8252, 0]];

// SAFETY: it is WGL's library.
static WGL: LazyLock<Option<Wgl>> = LazyLock::new(|| unsafe { Wgl::load(library(LIBRARY)) });

pub(super) struct WglContext {
    wgl: &'static Wgl,
    device: usize,
    context: usize,
}

impl WglContext {
    /// # Safety
    /// As for [`super::Binding::new`].
    pub(super) unsafe fn new(device: usize, shared: usize) -> Result<Self> {
        let wgl = WGL.as_ref().ok_or_else(|| refusal("opengl32.dll cannot be loaded"))?;
        // SAFETY: WGL checks its handles, and each list ends.
        unsafe {
            // The newer way is found only while a context is current.
            let modern = Creation::load(|name| (wgl.wglGetProcAddress)(name.as_ptr())).and_then(|creation| {
                let create = |with: &[i32]| (creation.wglCreateContextAttribsARB)(device, shared, with.as_ptr());
                VARIANTS.into_iter().map(create).find(|&context| context != 0)
            });
            let this = Self { wgl, device, context: modern.unwrap_or_else(|| (wgl.wglCreateContext)(device)) };
            let joined = modern.is_some() || (wgl.wglShareLists)(shared, this.context) != 0;
            joined.then_some(this).ok_or_else(|| refusal("no context can join it"))
        }
    }
}

impl Context for WglContext {
    fn enter(&self) -> bool {
        // SAFETY: WGL checks its handles.
        unsafe { (self.wgl.wglMakeCurrent)(self.device, self.context) != 0 }
    }

    fn leave(&self) {
        // SAFETY: it has no requirement.
        unsafe { (self.wgl.wglMakeCurrent)(0, 0) };
    }

    /// The functions of OpenGL 1.1 are only the library's exports.
    fn find(&self, function: &CStr) -> *const c_void {
        // SAFETY: the name is a C string.
        let newer = || unsafe { (self.wgl.wglGetProcAddress)(function.as_ptr()) };
        Some(library(LIBRARY)(function)).filter(|address| !address.is_null()).unwrap_or_else(newer)
    }

    fn any_is_current(&self) -> bool {
        // SAFETY: it has no requirement.
        unsafe { (self.wgl.wglGetCurrentContext)() != 0 }
    }

    /// A context outlives its window.
    fn is_orphaned(&self) -> bool {
        false
    }
}

impl Drop for WglContext {
    fn drop(&mut self) {
        // SAFETY: WGL checks its handles.
        unsafe { (self.wgl.wglDeleteContext)(self.context) };
    }
}
