//! Our context, on EGL.

use std::ffi::{CStr, c_char, c_void};
use std::sync::LazyLock;

use libloading::os::unix::Library;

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
const CLIENT_TYPE: i32 = 0x3097;
const NONE: i32 = 0x3038;
const OPENGL_ES_API: u32 = 0x30A0;
const MAJOR_VERSION_3: [i32; 2] = [0x3098, 3];
/// A share group's contexts must agree on whether a reset loses them, and on whether they skip error checks. Neither
/// can be asked of a context.
const VARIANTS: [&[i32]; 3] = [&[NONE], &[0x31BD, 0x31BF, NONE], &[0x31B3, 1, NONE]];

// SAFETY: it is EGL's library.
static EGL: LazyLock<Option<Egl>> = LazyLock::new(|| unsafe { Egl::load(library(&[name()])) });

/// Android's own has no version in its name. A program in Termux may use Mesa's instead, and has then loaded it.
fn name() -> &'static str {
    const VERSIONED: &str = "libEGL.so.1";
    // SAFETY: this loads nothing.
    let is_loaded = || unsafe { Library::open(Some(VERSIONED), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_ok();
    if cfg!(target_os = "android") && !is_loaded() { "libEGL.so" } else { VERSIONED }
}

pub(super) struct EglContext {
    egl: &'static Egl,
    /// OpenGL or OpenGL ES, as the application's is. Some drivers do not share between them.
    api: u32,
    display: usize,
    context: usize,
}

impl EglContext {
    /// # Safety
    /// As for [`super::Binding::new`].
    pub(super) unsafe fn new(display: usize, shared: usize) -> Result<Self> {
        let egl = EGL.as_ref().ok_or_else(|| refusal(&format!("{} cannot be loaded", name())))?;
        let (mut api, mut id, mut config, mut count) = (0, 0, 0, 0);
        // SAFETY: EGL checks its handles, each list ends, and each result has room.
        let context = unsafe {
            if (egl.eglQueryContext)(display, shared, CLIENT_TYPE, &mut api) == 0 {
                return Err(refusal("it is not a context of that EGL display"));
            }
            (egl.eglQueryContext)(display, shared, CONFIG_ID, &mut id);
            (egl.eglChooseConfig)(display, [CONFIG_ID, id, NONE].as_ptr(), &mut config, 1, &mut count);
            let applications = (egl.eglQueryAPI)();
            let attempts = [0, config].into_iter().flat_map(|config| VARIANTS.map(|variant| (config, variant)));
            let mut created = attempts.map(|(config, variant)| {
                (egl.eglCreateContext)(display, config, shared, [&MAJOR_VERSION_3, variant].concat().as_ptr())
            });
            let context = ((egl.eglBindAPI)(api as u32) != 0).then(|| created.find(|&context| context != 0));
            (egl.eglBindAPI)(applications);
            context.flatten().ok_or_else(|| refusal("no context of version 3 can join it"))?
        };
        Ok(Self { egl, api: api as u32, display, context })
    }
}

impl Context for EglContext {
    fn enter(&self) -> bool {
        // SAFETY: EGL checks its handles.
        unsafe { (self.egl.eglBindAPI)(self.api) & (self.egl.eglMakeCurrent)(self.display, 0, 0, self.context) != 0 }
    }

    fn is_embedded(&self) -> bool {
        self.api == OPENGL_ES_API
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

    /// A current context outlives its display, and NVIDIA's driver crashes at exit if it is never left.
    fn can_leave(&self) -> bool {
        true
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
