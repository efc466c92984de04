//! What sharing with OpenGL and with Direct3D have in common.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::prelude::*;
use super::queue::{Events, enqueue};
use crate::command::Command;
use crate::error::ClError;
use crate::graphics::Handover;
use crate::memory::{Graphics, MemoryObject};
use crate::queue::Queue;

/// The properties of a context that name what it shares with.
#[cfg(not(target_os = "macos"))]
pub(super) const PROPERTIES: &[cl_context_properties] = &[
    CL_GL_CONTEXT_KHR,
    CL_EGL_DISPLAY_KHR,
    CL_GLX_DISPLAY_KHR,
    CL_WGL_HDC_KHR,
    CL_CGL_SHAREGROUP_KHR,
    #[cfg(windows)]
    super::direct3d::TEN.device,
    #[cfg(windows)]
    super::direct3d::ELEVEN.device,
];
#[cfg(target_os = "macos")]
pub(super) const PROPERTIES: &[cl_context_properties] = &[];

/// # Safety
/// The values of `properties` are as OpenCL demands.
pub(super) unsafe fn from_properties(properties: &[cl_context_properties]) -> Result<Option<Graphics>> {
    // SAFETY: by this function's contract.
    let binding = unsafe { super::gl::binding(properties) }?;
    #[cfg(windows)]
    if let Some((version, device)) = super::direct3d::named_device(properties)? {
        ensure!(binding.is_none(), CL_INVALID_OPERATION, "a context shares with OpenGL or with Direct3D, not both");
        // SAFETY: by this function's contract.
        let device = unsafe { crate::graphics::direct3d::Device::new(version, device) }?;
        return Ok(Some(Graphics::Direct3d(Arc::new(device))));
    }
    binding.map(Graphics::with_gl).transpose()
}

pub(super) fn publish(object: MemoryObject) -> cl_mem {
    match object {
        MemoryObject::Buffer(buffer) => handle::publish(buffer),
        MemoryObject::Image(image) => handle::publish(image),
    }
}

/// A call that acquires or releases objects.
pub(super) struct Call {
    pub handover: Handover,
    pub command_type: cl_command_type,
    pub blocking: Blocking,
    /// The error for a memory object that is not shared.
    pub not_linked: cl_int,
    /// The error for one that is already where the call would take it. Without one, it is passed over.
    pub repeated: Option<cl_int>,
}

impl Call {
    /// # Safety
    /// The parameters are as OpenCL demands.
    pub(super) unsafe fn enqueue(
        self,
        queue: &Arc<Queue>,
        count: cl_uint,
        list: *const cl_mem,
        events: Events,
    ) -> Result<()> {
        let (acquires, mut objects) = (self.handover == Handover::Acquire, Vec::<MemoryObject>::new());
        // SAFETY: by this function's contract.
        let handles = unsafe { lists::optional(count, list) }?;
        for (at, &handle) in handles.iter().enumerate() {
            // SAFETY: by this function's contract.
            let object = unsafe { handle::memory_object(handle) }?;
            let link = object.link().ok_or_else(|| ClError::new(self.not_linked, "an object is not shared"))?;
            object.allocate(&queue.executor)?;
            match (link.acquired.load(Relaxed) == acquires, self.repeated) {
                (false, _) if !handles[..at].contains(&handle) => objects.push(object),
                (true, Some(code)) => {
                    let reason = if acquires { "an object is acquired already" } else { "an object is not acquired" };
                    return Err(ClError::new(code, reason));
                }
                _ => {}
            }
        }
        let command = Command::hand_over(&queue.executor, objects.clone(), self.handover)?;
        let links = || objects.iter().filter_map(MemoryObject::link);
        // An acquisition takes this back if it fails.
        links().for_each(|link| link.acquired.store(true, Relaxed));
        // SAFETY: by this function's contract.
        unsafe { enqueue(queue, self.command_type, command, self.blocking, events) }?;
        links().filter(|_| !acquires).for_each(|link| link.acquired.store(false, Relaxed));
        Ok(())
    }
}
