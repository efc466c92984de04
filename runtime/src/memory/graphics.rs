//! Memory objects that stand for objects of OpenGL or Direct3D.
//!
//! Neither API gives up the memory of an existing object. So a memory object has memory of its own, and acquiring and
//! releasing it copy the contents.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use clinker_translator::abi::ImageShape;
use parking_lot::Mutex;

use super::image::{Format, Geometry, Request};
use super::{Buffer, Image, MemoryObject};
use crate::config;
use crate::error::{ClError, Result, ensure};
#[cfg(windows)]
use crate::graphics::direct3d;
use crate::graphics::{Contents, Handover, gl};
use crate::object::Context;
use crate::os::HostSpan;
use crate::sys::*;
use crate::vk::Memory;

/// What a context shares with.
pub enum Graphics {
    Gl {
        binding: gl::Binding,
        /// It is open only while the application has the context or a shared object. Our own references to the context
        /// may outlast the application's display.
        group: Mutex<Weak<gl::ShareGroup>>,
        for_the_context: Mutex<Option<Arc<gl::ShareGroup>>>,
    },
    #[cfg(windows)]
    Direct3d(Arc<direct3d::Device>),
}

pub enum Resource {
    Gl(gl::Shared),
    #[cfg(windows)]
    Direct3d(direct3d::Shared),
}

/// What the contents pass through.
pub enum Route {
    /// The memory that a map of the object returns.
    Host,
    /// Device memory that both APIs reach: the object's own,
    Exported,
    /// or, for an image in the device's own tiling, this buffer's.
    Relay(Arc<Buffer>),
}

/// Ties a memory object to the other API's.
pub struct Link {
    pub resource: Resource,
    pub route: Route,
    /// As the calls so far have left it, which their commands may not have yet.
    pub acquired: AtomicBool,
    /// Whether an acquisition has run since the last release.
    pub has_contents: AtomicBool,
}

impl Graphics {
    pub fn with_gl(binding: gl::Binding) -> Result<Self> {
        let open = gl::ShareGroup::open(binding)?;
        Ok(Self::Gl { binding, group: Mutex::new(Arc::downgrade(&open)), for_the_context: Mutex::new(Some(open)) })
    }
}

impl Context {
    pub fn gl_share_group(&self) -> Result<Arc<gl::ShareGroup>> {
        let Some(Graphics::Gl { binding, group, .. }) = &self.graphics else {
            return Err(ClError::new(CL_INVALID_CONTEXT, "the context was not made from an OpenGL context"));
        };
        let mut group = group.lock();
        let open = group.upgrade().map_or_else(|| gl::ShareGroup::open(*binding), Ok)?;
        *group = Arc::downgrade(&open);
        Ok(open)
    }

    /// Follows the application's last release.
    pub fn leave_share_group(&self) {
        if let Some(Graphics::Gl { for_the_context, .. }) = &self.graphics {
            for_the_context.lock().take();
        }
    }
}

impl Resource {
    fn contents(&self) -> Contents {
        match self {
            Self::Gl(shared) => shared.contents(),
            #[cfg(windows)]
            Self::Direct3d(shared) => shared.contents,
        }
    }

    fn mip_levels(&self) -> u32 {
        match self {
            Self::Gl(shared) => shared.mip_levels(),
            #[cfg(windows)]
            Self::Direct3d(_) => 0,
        }
    }

    /// Copies to or from `host` on [`Route::Host`], and otherwise the exported memory.
    pub fn copy(&self, handover: Handover, host: Option<HostSpan>) -> Result<()> {
        match self {
            Self::Gl(shared) => shared.copy(handover, host),
            #[cfg(windows)]
            Self::Direct3d(shared) => shared.copy(handover, host.expect("Direct3D imports nothing")),
        }
    }

    /// A buffer for the contents, in memory that both APIs reach, if they can.
    fn export(&mut self, context: &Arc<Context>, flags: cl_mem_flags) -> Option<Buffer> {
        let (shared, device) = match (self, &context.devices[..]) {
            (Self::Gl(shared), [device]) if shared.can_import_from(device.caps()) => (shared, device),
            _ => return None,
        };
        let mut attempt = || {
            let (buffer, executor) = (Buffer::checked(context, flags, shared.len(), None)?, context.executor(device)?);
            let (memory, export) = executor.stream.all.allocate(|gpu| Memory::exported(gpu, buffer.len))?;
            shared.import(export)?;
            buffer.storage.provide(&executor, memory);
            config::log(format_args!("sharing {:?} with OpenGL through device memory", shared.object));
            Ok::<_, ClError>(buffer)
        };
        attempt().inspect_err(|error| config::log(format_args!("sharing through the host: {error}"))).ok()
    }
}

impl MemoryObject {
    /// `describe` is called once the flags have been checked.
    pub fn linked(
        context: Arc<Context>,
        flags: cl_mem_flags,
        describe: impl FnOnce() -> Result<Resource>,
    ) -> Result<Self> {
        let known = [0, CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_READ_ONLY].contains(&flags);
        ensure!(known, CL_INVALID_VALUE, "a shared object takes only a flag for the kernels' access");
        let mut resource = describe()?;
        let exported = resource.export(&context, flags);
        let mut route = if exported.is_some() { Route::Exported } else { Route::Host };
        let buffer = |exported: Option<_>, len| {
            exported.map_or_else(|| Buffer::new(&context, flags, len, None), Ok).map(Arc::new)
        };
        let create = || match resource.contents() {
            Contents::Bytes(len) => buffer(exported, len).map(Self::Buffer),
            Contents::Texels { shape, size, format } => {
                let format = Format::new(format.0, format.1)?;
                let geometry =
                    Geometry { shape, size, texel_bytes: format.texel.bytes(), given_levels: resource.mip_levels() };
                let parent = if shape == ImageShape::Buffer {
                    Some(Self::Buffer(buffer(exported, u64::from(size[0]) * geometry.texel_bytes)?))
                } else {
                    route = exported.map_or(Route::Host, |relay| Route::Relay(Arc::new(relay)));
                    None
                };
                let request =
                    Request { properties: Vec::new(), flags, format, geometry, pitches: [0; 2], parent, import: None };
                Image::new(context.clone(), request, None::<fn(u64) -> HostSpan>).map(Self::Image)
            }
        };
        // These calls have fewer error codes than those that create ordinary objects.
        let this = create().map_err(|error| match error.code {
            CL_IMAGE_FORMAT_NOT_SUPPORTED => error.with_code(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR),
            CL_OUT_OF_HOST_MEMORY => error,
            _ => error.with_code(CL_OUT_OF_RESOURCES),
        })?;
        let link =
            Box::new(Link { resource, route, acquired: AtomicBool::new(false), has_contents: AtomicBool::new(false) });
        match &this {
            Self::Buffer(buffer) => buffer.link.get_or_init(|| link),
            Self::Image(image) => image.link.get_or_init(|| link),
        };
        Ok(this)
    }

    pub fn link(&self) -> Option<&Link> {
        match self {
            Self::Buffer(buffer) => buffer.link.get(),
            Self::Image(image) => image.link.get(),
        }
        .map(|link| &**link)
    }
}
