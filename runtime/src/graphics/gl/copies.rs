//! Copies the whole contents of an object to or from host memory, or a buffer of ours.

use std::ffi::c_void;

use super::formats::Format;
use super::functions::*;
use super::objects::{Description, Object, Store};
use crate::error::{Result, ensure, error};
use crate::graphics::Handover;
use crate::vk::HostSpan;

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
        let same = self.describe(object).is_ok_and(|now| now == expected);
        ensure!(same, CL_INVALID_GL_OBJECT, "the OpenGL object has been redefined since it was shared");
        let gl = &self.core;
        // SAFETY: the other end has room for what was just described.
        let outcome = unsafe {
            let outcome = match expected.store {
                Store::Buffer { name, offset } => {
                    self.copy_bytes(name, [offset, expected.len].map(|bytes| bytes as isize), handover, other);
                    Ok(())
                }
                Store::Texels { format, size } => {
                    let point = if handover == Handover::Acquire { PIXEL_PACK_BUFFER } else { PIXEL_UNPACK_BUFFER };
                    let (buffer, pixels) = match other {
                        Other::Host(host) => (0, host.pointer()),
                        Other::Buffer(buffer) => (buffer, std::ptr::null_mut()),
                    };
                    (gl.glBindBuffer)(point, buffer);
                    let outcome = self.copy_texels(object, Pixels { format, size, pixels }, handover);
                    (gl.glBindBuffer)(point, 0);
                    outcome
                }
            };
            (gl.glFinish)();
            outcome
        };
        let failed = |code| Err(error!(CL_OUT_OF_RESOURCES, format!("OpenGL refused a copy with error {code:#x}")));
        outcome.and(self.take_error().map_or(Ok(()), failed))
    }

    /// # Safety
    /// `other` has room for `len` bytes.
    unsafe fn copy_bytes(&self, name: u32, [offset, len]: [isize; 2], handover: Handover, other: Other) {
        let (gl, theirs, ours) = (&self.core, COPY_READ_BUFFER, COPY_WRITE_BUFFER);
        // SAFETY: by this function's contract.
        unsafe {
            (gl.glBindBuffer)(theirs, name);
            match other {
                Other::Host(host) if handover == Handover::Acquire => {
                    (gl.glGetBufferSubData)(theirs, offset, len, host.pointer())
                }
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

    /// # Safety
    /// `other` is valid, and of the bound `object`'s format and size.
    unsafe fn copy_texels(&self, object: Object, other: Pixels, handover: Handover) -> Result<()> {
        let Pixels { format: Format { transfer: (format, kind), .. }, size: [width, height, depth], pixels } = other;
        let gl = &self.core;
        // SAFETY: by this function's contract.
        unsafe {
            let (target, level) = match object {
                Object::Texture { target, level, .. } => (target, level),
                Object::Renderbuffer(name) => return self.copy_renderbuffer(name, other, handover),
                Object::Buffer(_) => unreachable!("a buffer has no texels"),
            };
            match target {
                _ if handover == Handover::Acquire => (gl.glGetTexImage)(target, level, format, kind, pixels),
                TEXTURE_1D => (gl.glTexSubImage1D)(target, level, 0, width, format, kind, pixels),
                TEXTURE_3D | TEXTURE_2D_ARRAY => {
                    (gl.glTexSubImage3D)(target, level, 0, 0, 0, width, height, depth, format, kind, pixels)
                }
                _ => (gl.glTexSubImage2D)(target, level, 0, 0, width, height, format, kind, pixels),
            }
        }
        Ok(())
    }

    /// A renderbuffer is reached only through a framebuffer, and is written from a texture.
    ///
    /// # Safety
    /// As for [`Self::copy_texels`].
    unsafe fn copy_renderbuffer(&self, name: u32, other: Pixels, handover: Handover) -> Result<()> {
        let Pixels { format: Format { internal, transfer: (format, kind), .. }, size: [width, height, _], pixels } =
            other;
        let (gl, mut framebuffers, mut texture) = (&self.core, [0; 2], 0);
        let point = if handover == Handover::Acquire { READ_FRAMEBUFFER } else { DRAW_FRAMEBUFFER };
        // SAFETY: by this function's contract, and each list has as many names as stated.
        let usable = unsafe {
            (gl.glGenFramebuffers)(2, framebuffers.as_mut_ptr());
            (gl.glBindFramebuffer)(READ_FRAMEBUFFER, framebuffers[0]);
            (gl.glBindFramebuffer)(DRAW_FRAMEBUFFER, framebuffers[1]);
            (gl.glFramebufferRenderbuffer)(point, COLOR_ATTACHMENT0, RENDERBUFFER, name);
            let usable = (gl.glCheckFramebufferStatus)(point) == FRAMEBUFFER_COMPLETE;
            if usable && handover == Handover::Acquire {
                (gl.glReadPixels)(0, 0, width, height, format, kind, pixels);
            } else if usable {
                (gl.glGenTextures)(1, &mut texture);
                (gl.glBindTexture)(TEXTURE_2D, texture);
                (gl.glTexImage2D)(TEXTURE_2D, 0, internal as i32, width, height, 0, format, kind, pixels);
                (gl.glFramebufferTexture2D)(READ_FRAMEBUFFER, COLOR_ATTACHMENT0, TEXTURE_2D, texture, 0);
                (gl.glBlitFramebuffer)(0, 0, width, height, 0, 0, width, height, COLOR_BUFFER_BIT, NEAREST);
            }
            (gl.glDeleteFramebuffers)(2, framebuffers.as_ptr());
            (gl.glDeleteTextures)(1, &texture);
            usable
        };
        ensure!(usable, CL_INVALID_GL_OBJECT, "OpenGL cannot render to the renderbuffer");
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct Pixels {
    format: Format,
    size: [i32; 3],
    /// An address, or an offset in the bound pixel buffer.
    pixels: *mut c_void,
}
