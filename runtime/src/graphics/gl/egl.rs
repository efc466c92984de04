//! Our context, on EGL.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use super::functions::library;
use super::{Context, refusal};
use crate::error::Result;

functions!(Egl {
    eglBindAPI(u32) -> u32;
    eglChooseConfig(usize, *const i32, *mut usize, i32, *mut i32) -> u32;
    eglCreateContext(usize, usize, usize, *const i32) -> usize;
    eglDestroyContext(usize, usize) -> u32;
    eglGetCurrentContext() -> usize;
    eglGetProcAddress(*const c_char) -> *const c_void;
    eglMakeCurrent(usize, usize, usize, usize) -> u32;
    eglQueryAPI() -> u32;
    eglQueryContext(usize, usize, i32, *mut i32) -> u32;
    eglReleaseThread() -> u32;
});

const CONFIG_ID: i32 = 0x3028;
const NONE: i32 = 0x3038;
const OPENGL_API: u32 = 0x30A2;
/// A share group's contexts must agree on whether a reset loses them, and on whether they skip error checks. Neither
/// can be asked of a context.
const VARIANTS: [&[i32]; 3] = [&[NONE], &[0x31BD, 0x31BF, NONE], &[0x31B3, 1, NONE]];

// SAFETY: it is EGL's library.
static EGL: LazyLock<Option<Egl>> = LazyLock::new(|| unsafe { Egl::load(library(&["libEGL.so.1"])) });

pub(super) struct EglContext {
    egl: &'static Egl,
    display: usize,
    context: usize,
}

impl EglContext {
    /// It is desktop OpenGL even beside OpenGL ES, which cannot read most textures back.
    ///
    /// # Safety
    /// As for [`super::Binding::new`].
    pub(super) unsafe fn new(display: usize, shared: usize) -> Result<Self> {
        let egl = EGL.as_ref().ok_or_else(|| refusal("libEGL.so.1 cannot be loaded"))?;
        let (mut id, mut config, mut count) = (0, 0, 0);
        // SAFETY: EGL checks its handles, each list ends, and each result has room.
        let context = unsafe {
            if (egl.eglQueryContext)(display, shared, CONFIG_ID, &mut id) == 0 {
                return Err(refusal("it is not a context of that EGL display"));
            }
            (egl.eglChooseConfig)(display, [CONFIG_ID, id, NONE].as_ptr(), &mut config, 1, &mut count);
            let applications = (egl.eglQueryAPI)();
            let attempts = [0, config].into_iter().flat_map(|config| VARIANTS.map(|variant| (config, variant)));
            let mut created =
                attempts.map(|(config, with)| (egl.eglCreateContext)(display, config, shared, with.as_ptr()));
            let context = ((egl.eglBindAPI)(OPENGL_API) != 0).then(|| created.find(|&context| context != 0));
            (egl.eglBindAPI)(applications);
            context.flatten()
        };
        Ok(Self { egl, display, context: context.ok_or_else(|| refusal("no desktop OpenGL context can join it"))? })
    }
}

impl Context for EglContext {
    fn enter(&self) -> bool {
        // SAFETY: EGL checks its handles.
        unsafe { (self.egl.eglBindAPI)(OPENGL_API) & (self.egl.eglMakeCurrent)(self.display, 0, 0, self.context) != 0 }
    }

    fn leave(&self) {
        // SAFETY: it has no requirement.
        unsafe { (self.egl.eglReleaseThread)() };
    }

    fn find(&self, function: &CStr) -> *const c_void {
        // SAFETY: the name is a C string.
        unsafe { (self.egl.eglGetProcAddress)(function.as_ptr()) }
    }

    fn any_is_current(&self) -> bool {
        // SAFETY: it has no requirement.
        unsafe { (self.egl.eglGetCurrentContext)() != 0 }
    }

    fn is_orphaned(&self) -> bool {
        // SAFETY: EGL checks its handles, and the result has room.
        unsafe { (self.egl.eglQueryContext)(self.display, self.context, CONFIG_ID, &mut 0) == 0 }
    }
}

impl Drop for EglContext {
    fn drop(&mut self) {
        // SAFETY: EGL checks its handles.
        unsafe { (self.egl.eglDestroyContext)(self.display, self.context) };
    }
}
