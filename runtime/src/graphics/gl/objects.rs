//! Checks and describes buffers, textures and renderbuffers.

use clinker_translator::abi::ImageShape;

use super::formats::Format;
use super::functions::*;
use crate::error::{Result, ensure, error};
use crate::graphics::Contents;
use crate::sys::*;
use crate::vk::TexelBox;

/// What the application names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Object {
    Buffer(u32),
    Renderbuffer(u32),
    /// A negative level stands for the whole mipmap.
    Texture {
        name: u32,
        target: u32,
        level: i32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Description {
    pub contents: Contents,
    /// Of the contents without gaps.
    pub len: u64,
    pub store: Store,
}

/// Where OpenGL keeps the contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Store {
    Buffer { name: u32, offset: u64 },
    Texels { format: Format, size: [i32; 3] },
}

const CUBE_FACES: std::ops::RangeInclusive<u32> = TEXTURE_CUBE_MAP_POSITIVE_X..=TEXTURE_CUBE_MAP_NEGATIVE_Z;

impl Object {
    /// The shape of the image that a texture target gives, and its `cl_gl_object_type`.
    pub fn kind_of_target(target: u32) -> Result<(ImageShape, cl_gl_object_type)> {
        Ok(match target {
            TEXTURE_1D => (ImageShape::Line, CL_GL_OBJECT_TEXTURE1D),
            TEXTURE_1D_ARRAY => (ImageShape::LineArray, CL_GL_OBJECT_TEXTURE1D_ARRAY),
            TEXTURE_BUFFER => (ImageShape::Buffer, CL_GL_OBJECT_TEXTURE_BUFFER),
            TEXTURE_2D_ARRAY => (ImageShape::PlaneArray, CL_GL_OBJECT_TEXTURE2D_ARRAY),
            TEXTURE_3D => (ImageShape::Volume, CL_GL_OBJECT_TEXTURE3D),
            TEXTURE_2D | TEXTURE_RECTANGLE => (ImageShape::Plane, CL_GL_OBJECT_TEXTURE2D),
            face if CUBE_FACES.contains(&face) => (ImageShape::Plane, CL_GL_OBJECT_TEXTURE2D),
            _ => return Err(error!(CL_INVALID_VALUE, "textures of that target cannot be shared")),
        })
    }
}

impl Description {
    fn of_texels(shape: ImageShape, size: [i32; 3], format: Format) -> Self {
        Self {
            contents: Contents::Texels { shape, size: size.map(|side| side as u32), format: format.opencl },
            len: size.iter().fold(format.texel_bytes, |len, &side| len * side as u64),
            store: Store::Texels { format, size },
        }
    }
}

fn binding_point(target: u32) -> u32 {
    if CUBE_FACES.contains(&target) { TEXTURE_CUBE_MAP } else { target }
}

impl Gl {
    /// Runs `work` while `object` is bound. A binding that stayed would keep a deleted object alive.
    pub(super) fn with_bound<T>(&self, object: Object, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let gl = &self.core;
        let (exists, bind, point, name) = match object {
            Object::Buffer(name) => (gl.glIsBuffer, gl.glBindBuffer, COPY_READ_BUFFER, name),
            Object::Renderbuffer(name) => (gl.glIsRenderbuffer, gl.glBindRenderbuffer, RENDERBUFFER, name),
            Object::Texture { name, target, .. } => (gl.glIsTexture, gl.glBindTexture, binding_point(target), name),
        };
        self.take_error();
        // SAFETY: OpenGL checks names.
        unsafe {
            // Binding an unused name would create the object.
            ensure!(exists(name) != 0, CL_INVALID_GL_OBJECT, "OpenGL has no object of that kind and name");
            bind(point, name);
            ensure!(self.take_error().is_none(), CL_INVALID_GL_OBJECT, "the texture is of another target");
            let outcome = work();
            bind(point, 0);
            outcome
        }
    }

    /// `object` is bound. Gives itself, or for a whole mipmap each level up to the first that does not fit.
    pub(super) fn describe_levels(&self, object: Object) -> Result<Vec<(Object, Description)>> {
        let (name, target) = match object {
            Object::Texture { name, target, level: ..0 } if target != TEXTURE_BUFFER => (name, target),
            _ => return Ok(vec![(object, self.describe(object, true)?)]),
        };
        let (base, shape) = (*self.allowed_levels(target).start(), Object::kind_of_target(target)?.0);
        let at = |level: u32| Object::Texture { name, target, level: base + level as i32 };
        let first = self.describe(at(0), true)?;
        let Store::Texels { format, size } = first.store else { unreachable!("only a buffer texture has no texels") };
        let fitting = |level| {
            let halved = TexelBox::of_level(shape, size.map(|side| side as u32), level).extent;
            let expected = Description::of_texels(shape, halved.map(|side| side as i32), format);
            self.describe(at(level), false).is_ok_and(|found| found == expected).then_some((at(level), expected))
        };
        Ok([(at(0), first)].into_iter().chain((1..u32::BITS).map_while(fitting)).collect())
    }

    /// `object` is bound.
    pub(super) fn describe(&self, object: Object, must_be_complete: bool) -> Result<Description> {
        let description = match object {
            Object::Buffer(name) => self.describe_buffer(name),
            Object::Renderbuffer(_) => self.describe_renderbuffer(),
            Object::Texture { target: TEXTURE_BUFFER, level, .. } => self.describe_buffer_texture(level),
            Object::Texture { target, level, .. } => self.describe_texture(target, level, must_be_complete),
        };
        let description = description.and_then(|description| match description.store {
            Store::Texels { format, .. } => self.check_readable(object, format).map(|()| description),
            Store::Buffer { .. } => Ok(description),
        });
        // Older versions refuse some queries, whose answers are then zero.
        self.take_error();
        description
    }

    fn describe_buffer(&self, name: u32) -> Result<Description> {
        let mut len = 0;
        // SAFETY: the answer is one value.
        unsafe { (self.core.glGetBufferParameteri64v)(COPY_READ_BUFFER, BUFFER_SIZE, &mut len) };
        ensure!(len > 0, CL_INVALID_GL_OBJECT, "the buffer has no data store");
        Ok(Description {
            contents: Contents::Bytes(len as u64),
            len: len as u64,
            store: Store::Buffer { name, offset: 0 },
        })
    }

    fn describe_renderbuffer(&self) -> Result<Description> {
        let get = |name| {
            let mut value = 0;
            // SAFETY: each answer is one value.
            unsafe { (self.core.glGetRenderbufferParameteriv)(RENDERBUFFER, name, &mut value) };
            value
        };
        let size = [get(RENDERBUFFER_WIDTH), get(RENDERBUFFER_HEIGHT), 1];
        ensure!(!size.contains(&0), CL_INVALID_GL_OBJECT, "the renderbuffer has no storage");
        ensure!(get(RENDERBUFFER_SAMPLES) == 0, CL_INVALID_OPERATION, "the renderbuffer is multisampled");
        let format = Format::new(get(RENDERBUFFER_INTERNAL_FORMAT) as u32, get(RENDERBUFFER_RED_SIZE))?;
        Ok(Description::of_texels(ImageShape::Plane, size, format))
    }

    fn of_level(&self, target: u32, level: i32, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers ask only for single values.
        unsafe { (self.core.glGetTexLevelParameteriv)(target, level, name, &mut value) };
        value
    }

    fn describe_buffer_texture(&self, level: i32) -> Result<Description> {
        ensure!(level == 0, CL_INVALID_MIP_LEVEL, "a buffer texture has only level 0");
        let get = |name| self.of_level(TEXTURE_BUFFER, 0, name);
        let (name, width) = (get(TEXTURE_BUFFER_DATA_STORE_BINDING) as u32, get(TEXTURE_WIDTH));
        ensure!(name != 0 && width > 0, CL_INVALID_GL_OBJECT, "the texture has no buffer, or an empty one");
        let format = Format::new(get(TEXTURE_INTERNAL_FORMAT) as u32, 0)?;
        let store = Store::Buffer { name, offset: get(TEXTURE_BUFFER_OFFSET) as u64 };
        Ok(Description { store, ..Description::of_texels(ImageShape::Buffer, [width, 1, 1], format) })
    }

    fn of_texture(&self, target: u32, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: callers ask only for single values.
        unsafe { (self.core.glGetTexParameteriv)(binding_point(target), name, &mut value) };
        value
    }

    /// By the texture's parameters, whatever its size.
    fn allowed_levels(&self, target: u32) -> std::ops::RangeInclusive<i32> {
        let get = |name| self.of_texture(target, name);
        let last_stored = Some(get(TEXTURE_IMMUTABLE_LEVELS)).filter(|&levels| levels > 0).unwrap_or(i32::MAX) - 1;
        let base = get(TEXTURE_BASE_LEVEL).min(last_stored);
        base..=get(TEXTURE_MAX_LEVEL).clamp(base, last_stored)
    }

    fn describe_texture(&self, target: u32, level: i32, must_be_complete: bool) -> Result<Description> {
        let (shape, (base, last_allowed)) =
            (Object::kind_of_target(target)?.0, self.allowed_levels(target).into_inner());
        let size_of =
            |face, level| [TEXTURE_WIDTH, TEXTURE_HEIGHT, TEXTURE_DEPTH].map(|name| self.of_level(face, level, name));
        let base_size = size_of(target, base);
        ensure!(!base_size.contains(&0), CL_INVALID_GL_OBJECT, "the texture has no image");

        // The layers of an array are not halved.
        let axes = match shape {
            ImageShape::Line | ImageShape::LineArray => 1,
            ImageShape::Volume => 3,
            _ => 2,
        };
        let halvings = base_size[..axes].iter().map(|side| side.ilog2() as i32).max();
        let last = base + halvings.filter(|_| target != TEXTURE_RECTANGLE).unwrap_or(0);
        let last = last.min(last_allowed);
        ensure!((base..=last).contains(&level), CL_INVALID_MIP_LEVEL, "the level is not among the texture's");
        let size = size_of(target, level);
        ensure!(!size.contains(&0), CL_INVALID_GL_OBJECT, "the level has no image");

        let internal_of = |face, level| self.of_level(face, level, TEXTURE_INTERNAL_FORMAT);
        let fits = |face, level| {
            let halved =
                std::array::from_fn(|axis| (base_size[axis] >> if axis < axes { level - base } else { 0 }).max(1));
            size_of(face, level) == halved && internal_of(face, level) == internal_of(target, base)
        };
        let filter = self.of_texture(target, TEXTURE_MIN_FILTER) as u32;
        let last_sampled = if [NEAREST, LINEAR].contains(&filter) { base } else { last };
        let mut faces = if CUBE_FACES.contains(&target) { CUBE_FACES } else { target..=target };
        let complete = !must_be_complete || faces.all(|face| (base..=last_sampled).all(|level| fits(face, level)));
        ensure!(complete, CL_INVALID_GL_OBJECT, "the texture lacks a face, or mipmaps that its minifying filter needs");
        ensure!(self.of_level(target, level, TEXTURE_BORDER) == 0, CL_INVALID_OPERATION, "the texture has a border");
        let format = Format::new(internal_of(target, level) as u32, self.of_level(target, level, TEXTURE_RED_SIZE))?;
        Ok(Description::of_texels(shape, size, format))
    }
}
