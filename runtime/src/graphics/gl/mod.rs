//! OpenGL, loaded at run time.
//!
//! The application's context may be current on any thread or on none, and its state is not ours to change. So all work
//! is done in a context of our own in the same share group, on a thread of its own.

#[macro_use]
mod functions;

mod copies;
#[cfg(unix)]
mod egl;
mod formats;
#[cfg(unix)]
mod glx;
mod imported;
mod objects;
#[cfg(windows)]
mod wgl;

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use copies::Other;
use functions::Gl;
pub use imported::Identity;
use imported::Imported;
use objects::Description;
pub use objects::Object;

use super::{Contents, Handover};
use crate::error::{ClError, Result, ensure, error};
use crate::sys::*;
use crate::vk::{self, Export, HostSpan};

/// The application's context.
#[derive(Clone, Copy)]
pub struct Binding {
    /// The name of the property that gave the display, which tells the window system.
    system: cl_context_properties,
    display: usize,
    context: usize,
}

/// Our context, as one window system has it. Dropping it destroys it.
trait Context: Send + Sync {
    /// Makes it current on this thread, or fails.
    fn enter(&self) -> bool;
    fn leave(&self);
    fn find(&self, function: &CStr) -> *const c_void;
    /// Whether this thread has a current context of the same window system.
    fn any_is_current(&self) -> bool;
    /// Whether the application has closed the display, as many do before they release OpenCL's objects. The context
    /// must then be left as it is.
    fn is_orphaned(&self) -> bool;
}

fn refusal(reason: &str) -> ClError {
    error!(CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR, format!("cannot share with the OpenGL context: {reason}"))
}

impl Binding {
    /// # Safety
    /// A GLX `display` is open whenever a share group is opened, and is not closed during a call.
    pub unsafe fn new(system: cl_context_properties, display: usize, context: usize) -> Self {
        Self { system, display, context }
    }

    fn create_context(self) -> Result<Arc<dyn Context>> {
        // SAFETY: by the contract of `new`.
        unsafe {
            match self.system {
                #[cfg(unix)]
                CL_EGL_DISPLAY_KHR => Ok(Arc::new(egl::EglContext::new(self.display, self.context)?)),
                #[cfg(unix)]
                CL_GLX_DISPLAY_KHR => Ok(Arc::new(glx::GlxContext::new(self.display, self.context)?)),
                #[cfg(windows)]
                CL_WGL_HDC_KHR => Ok(Arc::new(wgl::WglContext::new(self.display, self.context)?)),
                _ => Err(error!(CL_INVALID_OPERATION, "that window system is not supported here")),
            }
        }
    }
}

type Job = Box<dyn FnOnce(&Gl) + Send>;

/// Our way into the application's share group.
pub struct ShareGroup {
    /// `None` unless OpenGL can import memory.
    pub identity: Option<Identity>,
    context: Arc<dyn Context>,
    finish: unsafe extern "system" fn(),
    thread: Option<(mpsc::Sender<Job>, JoinHandle<()>)>,
}

impl ShareGroup {
    pub fn open(binding: Binding) -> Result<Arc<Self>> {
        let context = binding.create_context()?;
        let ((jobs, inbox), (report, reported)) = (mpsc::channel::<Job>(), mpsc::channel());
        let ours = context.clone();
        let serve = move || {
            if !ours.enter() {
                return;
            }
            if let Some(gl) = Gl::new(&*ours) {
                let _ = report.send((gl.identity(), gl.core.glFinish));
                inbox.into_iter().for_each(|job| drop(catch_unwind(AssertUnwindSafe(|| job(&gl)))));
            }
            ours.leave();
        };
        let thread = std::thread::Builder::new().name("clinker-gl".into()).stack_size(8 << 20).spawn(serve);
        let thread = thread.map_err(|_| error!(CL_OUT_OF_HOST_MEMORY, "the system has no thread to give"))?;
        let Ok((identity, finish)) = reported.recv() else {
            let _ = thread.join();
            return Err(refusal("its driver has no OpenGL 3.2 without a window"));
        };
        Ok(Arc::new(Self { identity, context, finish, thread: Some((jobs, thread)) }))
    }

    fn run<T: Send + 'static>(&self, job: impl FnOnce(&Gl) -> Result<T> + Send + 'static) -> Result<T> {
        ensure!(!self.context.is_orphaned(), CL_INVALID_GL_OBJECT, "the OpenGL context's display has been closed");
        let (answer, answered) = mpsc::channel();
        if let Some((jobs, _)) = &self.thread {
            drop(jobs.send(Box::new(move |gl| drop(answer.send(job(gl))))));
        }
        answered.recv().unwrap_or_else(|_| Err(error!(CL_OUT_OF_HOST_MEMORY, "internal error in Clinker")))
    }

    /// Completes what the application has issued on this thread, so that our context sees it.
    pub fn finish_current_context(&self) {
        if self.context.any_is_current() {
            // SAFETY: a context is current, and the function dispatches to it.
            unsafe { (self.finish)() }
        }
    }
}

impl Drop for ShareGroup {
    /// Waits, because the application may close its display next.
    fn drop(&mut self) {
        match self.thread.take() {
            Some((jobs, thread)) if vk::may_destroy() && !self.context.is_orphaned() => {
                drop(jobs);
                let _ = thread.join();
            }
            // At exit, OpenGL's own handlers may have run. The thread sleeps on, and keeps the context.
            too_late => std::mem::forget(too_late),
        }
    }
}

/// One of the application's objects.
pub struct Shared {
    pub object: Object,
    description: Description,
    imported: Option<Imported>,
    group: Arc<ShareGroup>,
}

impl Shared {
    pub fn new(group: Arc<ShareGroup>, object: Object) -> Result<Self> {
        group.finish_current_context();
        Ok(Self {
            description: group.run(move |gl| gl.with_bound(object, || gl.describe(object)))?,
            object,
            imported: None,
            group,
        })
    }

    pub fn contents(&self) -> Contents {
        self.description.contents
    }

    /// The length of the contents without gaps.
    pub fn len(&self) -> u64 {
        self.description.len
    }

    pub fn can_import_from(&self, caps: &vk::Capabilities) -> bool {
        self.group.identity == Some(Identity { device: caps.device_uuid, driver: caps.driver_uuid })
    }

    /// From now on, the contents are copied to and from the start of this memory, which is at least as long.
    pub fn import(&mut self, memory: Export) -> Result<()> {
        self.imported = Some(self.group.run(move |gl| gl.import(memory))?);
        Ok(())
    }

    /// Copies to or from `host`, or without it the imported memory. Returns when OpenGL has finished.
    pub fn copy(&self, handover: Handover, host: Option<HostSpan>) -> Result<()> {
        let other = host
            .map(|host| Other::Host(host.part(0, self.len())))
            .or(self.imported.map(|imported| Other::Buffer(imported.buffer)));
        let (object, description, other) = (self.object, self.description, other.expect("a copy has two ends"));
        self.group.run(move |gl| gl.with_bound(object, || gl.copy(object, description, handover, other)))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if let Some(imported) = self.imported.filter(|_| vk::may_destroy()) {
            let _ = self.group.run(move |gl| {
                gl.delete(imported);
                Ok(())
            });
        }
    }
}
