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
mod server;
mod texels;
#[cfg(windows)]
mod wgl;

use std::ffi::{CStr, c_void};
use std::sync::Arc;

use copies::Other;
pub use imported::Identity;
use imported::Imported;
use objects::Description;
pub use objects::Object;
pub use server::ShareGroup;

use super::{Contents, Handover};
use crate::error::{ClError, Result, error};
use crate::os::HostSpan;
use crate::sys::*;
use crate::vk::{self, Export};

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
    /// Whether it is of OpenGL ES.
    fn is_embedded(&self) -> bool {
        false
    }
    fn find(&self, function: &CStr) -> *const c_void;
    /// Whether this thread has a current context of the same window system.
    fn any_is_current(&self) -> bool;
    /// Whether the application has closed the display, as many do before they release OpenCL's objects.
    fn is_orphaned(&self) -> bool;
    /// Whether it may still be left and destroyed.
    fn can_leave(&self) -> bool {
        !self.is_orphaned()
    }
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

/// One of the application's objects.
pub struct Shared {
    pub object: Object,
    /// The object itself, or the levels of a whole mipmap.
    levels: Vec<(Object, Description)>,
    is_read_only: bool,
    imported: Option<Imported>,
    group: Arc<ShareGroup>,
}

impl Shared {
    pub fn new(group: Arc<ShareGroup>, object: Object, is_read_only: bool) -> Result<Self> {
        group.finish_current_context();
        let levels = group.run(move |gl| gl.with_bound(object, || gl.describe_levels(object)))?;
        group.writable.lock().extend((!is_read_only).then_some(object));
        Ok(Self { levels, object, is_read_only, imported: None, group })
    }

    /// Of the first level.
    pub fn contents(&self) -> Contents {
        self.levels[0].1.contents
    }

    /// As `num_mip_levels` has it.
    pub fn mip_levels(&self) -> u32 {
        if self.levels[0].0 == self.object { 0 } else { self.levels.len() as u32 }
    }

    /// The length of the contents without gaps.
    pub fn len(&self) -> u64 {
        self.levels.iter().map(|(_, description)| description.len).sum()
    }

    /// Several levels pass through the host.
    pub fn can_import_from(&self, caps: &vk::Capabilities) -> bool {
        self.levels.len() == 1
            && self.group.identity == Some(Identity { device: caps.device_uuid, driver: caps.driver_uuid })
    }

    /// From now on, the contents are copied to and from the start of this memory, which is at least as long.
    pub fn import(&mut self, memory: Export) -> Result<()> {
        self.imported = Some(self.group.run(move |gl| gl.import(memory))?);
        ShareGroup::leave_all_at_exit();
        Ok(())
    }

    /// Copies to or from `host`, or without it the imported memory. Returns when OpenGL has finished.
    pub fn copy(&self, handover: Handover, host: Option<HostSpan>) -> Result<()> {
        // Its old contents would undo what was written through its twin.
        if handover != Handover::Acquire && self.is_read_only && self.group.writable.lock().contains(&self.object) {
            return Ok(());
        }
        let mut offset = 0;
        for &(object, description) in &self.levels {
            let other = host
                .map(|host| Other::Host(host.part(offset, description.len)))
                .or(self.imported.map(|imported| Other::Buffer(imported.buffer)));
            let other = other.expect("a copy has two ends");
            self.group.run(move |gl| gl.with_bound(object, || gl.copy(object, description, handover, other)))?;
            offset += description.len;
        }
        Ok(())
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.is_read_only {
            let mut writable = self.group.writable.lock();
            if let Some(place) = writable.iter().position(|&object| object == self.object) {
                writable.swap_remove(place);
            }
        }
        if let Some(imported) = self.imported.filter(|_| !crate::os::exit::has_begun()) {
            let _ = self.group.run(move |gl| {
                gl.delete(imported);
                Ok(())
            });
        }
    }
}
