//! Copies the whole contents of an object to or from host memory, or a buffer of ours.

use super::functions::*;
use super::objects::{Description, Object, Store};
use super::texels::Pixels;
use crate::error::{Result, ensure, error};
use crate::graphics::Handover;
use crate::os::HostSpan;

/// The other end of a copy. It has room for the contents, which lie there without gaps.
#[derive(Clone, Copy)]
pub(super) enum Other {
    Host(HostSpan),
    Buffer(u32),
}

impl Gl {
    /// `object` is bound. Returns when OpenGL has finished.
    pub(super) fn copy(&self, object: Object, expected: Description, handover: Handover, other: Other) -> Result<()> {
        // OpenGL would run past the other end.
        let same = self.describe(object, false).is_ok_and(|now| now == expected);
        ensure!(same, CL_INVALID_GL_OBJECT, "the OpenGL object has been redefined since it was shared");
        let gl = &self.core;
        // SAFETY: the other end has room for what was just described.
        unsafe {
            match expected.store {
                Store::Buffer { name, offset } => {
                    self.copy_bytes(name, [offset, expected.len].map(|bytes| bytes as isize), handover, other);
                }
                Store::Texels { format, size } => {
                    let point = if handover == Handover::Acquire { PIXEL_PACK_BUFFER } else { PIXEL_UNPACK_BUFFER };
                    let (buffer, pixels) = match other {
                        Other::Host(host) => (0, host.pointer()),
                        Other::Buffer(buffer) => (buffer, std::ptr::null_mut()),
                    };
                    (gl.glBindBuffer)(point, buffer);
                    self.copy_texels(object, Pixels { format, size, pixels }, handover);
                    (gl.glBindBuffer)(point, 0);
                }
            }
            (gl.glFinish)();
        }
        let failed = |code| Err(error!(CL_OUT_OF_RESOURCES, format!("OpenGL refused a copy with error {code:#x}")));
        self.take_error().map_or(Ok(()), failed)
    }

    /// # Safety
    /// `other` has room for `len` bytes.
    unsafe fn copy_bytes(&self, name: u32, [offset, len]: [isize; 2], handover: Handover, other: Other) {
        let (gl, theirs, ours) = (&self.core, COPY_READ_BUFFER, COPY_WRITE_BUFFER);
        // SAFETY: by this function's contract.
        unsafe {
            (gl.glBindBuffer)(theirs, name);
            match other {
                Other::Host(host) if handover == Handover::Acquire => match &self.desktop {
                    Some(desktop) => (desktop.glGetBufferSubData)(theirs, offset, len, host.pointer()),
                    None => {
                        // A map that fails leaves an error.
                        let mapped = (gl.glMapBufferRange)(theirs, offset, len, MAP_READ_BIT);
                        if !mapped.is_null() {
                            host.copy_from(HostSpan::new(mapped, len as usize));
                            (gl.glUnmapBuffer)(theirs);
                        }
                    }
                },
                Other::Host(host) if self.accepts_data(theirs) => {
                    (gl.glBufferSubData)(theirs, offset, len, host.pointer())
                }
                Other::Host(host) => {
                    let mut upload = 0;
                    (gl.glGenBuffers)(1, &mut upload);
                    (gl.glBindBuffer)(ours, upload);
                    (gl.glBufferData)(ours, len, host.pointer(), STREAM_COPY);
                    (gl.glCopyBufferSubData)(ours, theirs, 0, offset, len);
                    (gl.glDeleteBuffers)(1, &upload);
                }
                Other::Buffer(buffer) => {
                    (gl.glBindBuffer)(ours, buffer);
                    match handover {
                        Handover::Acquire => (gl.glCopyBufferSubData)(theirs, ours, offset, 0, len),
                        Handover::Release => (gl.glCopyBufferSubData)(ours, theirs, 0, offset, len),
                    }
                }
            }
            [theirs, ours].into_iter().for_each(|point| (gl.glBindBuffer)(point, 0));
        }
    }

    /// Whether the buffer takes data from the host, which one from `glBufferStorage` need not.
    fn accepts_data(&self, point: u32) -> bool {
        let mut flags = 0;
        // SAFETY: the answer is one value.
        unsafe { (self.core.glGetBufferParameteri64v)(point, BUFFER_STORAGE_FLAGS, &mut flags) };
        self.take_error().is_some() || flags & i64::from(DYNAMIC_STORAGE_BIT) != 0
    }
}
