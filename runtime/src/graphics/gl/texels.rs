//! Moves texels unchanged. Desktop OpenGL does so for textures; the rest goes through a texture or a framebuffer.

use std::ffi::c_void;

use super::formats::Format;
use super::functions::*;
use super::objects::Object;
use crate::error::{Result, ensure};
use crate::graphics::Handover;

/// Texels without gaps.
#[derive(Clone, Copy)]
pub(super) struct Pixels {
    pub format: Format,
    pub size: [i32; 3],
    /// An address, or an offset in the bound pixel buffer.
    pub pixels: *mut c_void,
}

impl Gl {
    /// OpenGL copies raw texels only between formats that name their size.
    fn raw_copies_for(&self, format: Format) -> Option<&RawCopies> {
        self.raw_copies.as_ref().filter(|_| format.named == format.internal)
    }

    /// Refuses an object whose texels [`Self::copy_texels`] cannot move unchanged.
    pub(super) fn check_readable(&self, object: Object, format: Format) -> Result<()> {
        let direct = match object {
            Object::Renderbuffer(_) => self.raw_copies_for(format).is_some(),
            _ => self.desktop.is_some(),
        };
        let through_framebuffer = || {
            let preferred = || {
                [IMPLEMENTATION_COLOR_READ_FORMAT, IMPLEMENTATION_COLOR_READ_TYPE].map(|name| self.integer(name) as u32)
            };
            // SAFETY: the context is current.
            let complete = unsafe { (self.core.glCheckFramebufferStatus)(READ_FRAMEBUFFER) } == FRAMEBUFFER_COMPLETE;
            complete
                && format.survives_framebuffers()
                && (self.desktop.is_some() || format.suits_embedded(preferred().into()))
        };
        let readable = direct || self.with_attached(READ_FRAMEBUFFER, object, 0, through_framebuffer);
        ensure!(readable, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "this OpenGL cannot read the format back unchanged");
        Ok(())
    }

    /// Runs `work` while one layer of `object` is the framebuffer at `point`.
    fn with_attached<T>(&self, point: u32, object: Object, layer: i32, work: impl FnOnce() -> T) -> T {
        let (gl, mut framebuffer) = (&self.core, 0);
        // SAFETY: OpenGL checks names, and each list has one.
        unsafe {
            (gl.glGenFramebuffers)(1, &mut framebuffer);
            (gl.glBindFramebuffer)(point, framebuffer);
            match object {
                Object::Texture { name, target: TEXTURE_3D | TEXTURE_2D_ARRAY, level } => {
                    (gl.glFramebufferTextureLayer)(point, COLOR_ATTACHMENT0, name, level, layer)
                }
                Object::Texture { name, target, level } => {
                    (gl.glFramebufferTexture2D)(point, COLOR_ATTACHMENT0, target, name, level)
                }
                Object::Renderbuffer(name) => {
                    (gl.glFramebufferRenderbuffer)(point, COLOR_ATTACHMENT0, RENDERBUFFER, name)
                }
                Object::Buffer(_) => unreachable!("a buffer has no texels"),
            }
            let result = work();
            (gl.glDeleteFramebuffers)(1, &framebuffer);
            result
        }
    }

    /// # Safety
    /// `other` is valid, and of the bound `object`'s format and size.
    pub(super) unsafe fn copy_texels(&self, object: Object, other: Pixels, handover: Handover) {
        let (Pixels { size: [width, height, depth], pixels, .. }, (format, kind)) = (other, other.format.transfer);
        let (gl, acquires) = (&self.core, handover == Handover::Acquire);
        // SAFETY: by this function's contract.
        unsafe {
            match (object, &self.desktop) {
                (Object::Renderbuffer(name), _) if !acquires || self.raw_copies_for(other.format).is_some() => {
                    self.copy_through_texture(name, other, handover)
                }
                (Object::Texture { target, level, .. }, Some(desktop)) if acquires => {
                    (desktop.glGetTexImage)(target, level, format, kind, pixels)
                }
                (Object::Texture { target: TEXTURE_1D, level, .. }, Some(desktop)) => {
                    (desktop.glTexSubImage1D)(TEXTURE_1D, level, 0, width, format, kind, pixels)
                }
                (Object::Texture { target, level, .. }, _) if !acquires => match target {
                    TEXTURE_3D | TEXTURE_2D_ARRAY => {
                        (gl.glTexSubImage3D)(target, level, 0, 0, 0, width, height, depth, format, kind, pixels)
                    }
                    _ => (gl.glTexSubImage2D)(target, level, 0, 0, width, height, format, kind, pixels),
                },
                _ => {
                    let layer_bytes = width as usize * height as usize * other.format.texel_bytes as usize;
                    for layer in 0..depth {
                        let to = pixels.wrapping_byte_add(layer as usize * layer_bytes);
                        self.with_attached(READ_FRAMEBUFFER, object, layer, || {
                            (gl.glReadPixels)(0, 0, width, height, format, kind, to)
                        });
                    }
                }
            }
        }
    }

    /// Writes a renderbuffer, or reads one whose format allows raw copies.
    ///
    /// # Safety
    /// As for [`Self::copy_texels`].
    unsafe fn copy_through_texture(&self, renderbuffer: u32, other: Pixels, handover: Handover) {
        let (Pixels { size: [width, height, _], pixels, .. }, (format, kind)) = (other, other.format.transfer);
        let (gl, acquires, mut name) = (&self.core, handover == Handover::Acquire, 0);
        // SAFETY: by this function's contract, and the texture is like the renderbuffer.
        unsafe {
            (gl.glGenTextures)(1, &mut name);
            (gl.glBindTexture)(TEXTURE_2D, name);
            // Only a complete texture can be copied.
            for filter in [TEXTURE_MIN_FILTER, TEXTURE_MAG_FILTER] {
                (gl.glTexParameteri)(TEXTURE_2D, filter, NEAREST as i32);
            }
            let contents = if acquires { std::ptr::null_mut() } else { pixels };
            (gl.glTexImage2D)(TEXTURE_2D, 0, other.format.internal as i32, width, height, 0, format, kind, contents);
            let texture = Object::Texture { name, target: TEXTURE_2D, level: 0 };
            match self.raw_copies_for(other.format).map(|functions| functions.glCopyImageSubData) {
                Some(copy) if acquires => {
                    copy(renderbuffer, RENDERBUFFER, 0, 0, 0, 0, name, TEXTURE_2D, 0, 0, 0, 0, width, height, 1);
                    self.copy_texels(texture, other, handover);
                }
                Some(copy) => {
                    copy(name, TEXTURE_2D, 0, 0, 0, 0, renderbuffer, RENDERBUFFER, 0, 0, 0, 0, width, height, 1)
                }
                None => {
                    let blit =
                        || (gl.glBlitFramebuffer)(0, 0, width, height, 0, 0, width, height, COLOR_BUFFER_BIT, NEAREST);
                    let draw = || self.with_attached(DRAW_FRAMEBUFFER, Object::Renderbuffer(renderbuffer), 0, blit);
                    self.with_attached(READ_FRAMEBUFFER, texture, 0, draw);
                }
            }
            (gl.glDeleteTextures)(1, &name);
        }
    }
}
